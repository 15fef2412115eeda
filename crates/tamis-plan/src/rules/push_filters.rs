//! Moves a filter ahead of the computed columns that it does not need. It never passes a step
//! that can fail: a cast written before a filter checks the rows that the filter drops.

use foldhash::HashSet;

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    for mut at in 0..plan.steps.len() {
        let Action::Filter(condition) = &plan.steps[at].action else { continue };
        let mut needed: HashSet<_> = condition.slots().into_iter().collect();
        for before in (0..at).rev() {
            let Action::Compute { slot, expr } = &plan.steps[before].action else { break };
            if needed.contains(slot) || expr.can_fail() {
                needed.extend(expr.slots());
            } else {
                plan.steps[before..=at].rotate_left(1);
                at -= 1;
            }
        }
    }
}
