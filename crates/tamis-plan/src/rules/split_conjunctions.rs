//! Turns a filter on `a & b` into two, so that `b` only sees the rows that `a` keeps and each
//! can move alone. Errors are the same, since `b` can only fail where `a` holds.

use tamis_expr::{Function, Op, Typed};

use crate::{Action, Plan, Step};

pub(super) fn apply(plan: &mut Plan) {
    for step in std::mem::take(&mut plan.steps) {
        match step.action {
            Action::Filter(condition) => split(condition, step.stage, &mut plan.steps),
            _ => plan.steps.push(step),
        }
    }
}

fn split(condition: Typed, stage: &'static str, steps: &mut Vec<Step>) {
    match condition.op {
        Op::Call(Function::And) => condition.args.into_iter().for_each(|c| split(c, stage, steps)),
        _ => steps.push(Step { stage, action: Action::Filter(condition) }),
    }
}
