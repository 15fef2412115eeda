//! Reads a slot in place of its copies, so that text stays in spans until it is needed.

use tamis_expr::Op;

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    let mut original: Vec<usize> = (0..plan.slots.len()).collect();
    plan.steps.retain_mut(|step| {
        let resolve = |slot: &mut usize| *slot = original[*slot];
        match &mut step.action {
            Action::Compute { expr, .. } | Action::Filter(expr) => expr.rewrite(&mut |node| {
                if let Op::Slot(slot) = &mut node.op {
                    resolve(slot);
                }
            }),
            Action::Materialize(slots) => slots.iter_mut().for_each(resolve),
            Action::Explode { list, .. } => resolve(list),
            Action::FilterWith { columns, verdict, .. } => {
                columns.iter_mut().map(|(_, slot)| slot).chain(verdict).for_each(resolve);
            }
            Action::Limit { .. } => {}
        }
        let Action::Compute { slot, expr } = &step.action else { return true };
        expr.as_slot().map(|copied| original[*slot] = copied).is_none()
    });
    plan.outputs.iter_mut().for_each(|(_, slot)| *slot = original[*slot]);
}
