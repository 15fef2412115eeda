//! Moves a filter ahead of the computed columns that it does not read. It never passes a step
//! that can fail: a cast written before a filter checks the rows that the filter drops.

use crate::{Action, Plan, Step};

pub(super) fn apply(plan: &mut Plan) {
    for at in 0..plan.steps.len() {
        let Action::Filter(condition) = &plan.steps[at].action else { continue };
        let reads = condition.slots();
        let passable = |step: &&Step| match &step.action {
            Action::Compute { slot, expr } => !reads.contains(slot) && !expr.can_fail(),
            _ => false,
        };
        let passed = plan.steps[..at].iter().rev().take_while(passable).count();
        plan.steps[at - passed..=at].rotate_right(1);
    }
}
