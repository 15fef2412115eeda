//! Leaves out of the scan every column and member that no step and no output reads.

use foldhash::HashSet;

use crate::Plan;

pub(super) fn apply(plan: &mut Plan) {
    let outputs = plan.outputs.iter().map(|(_, slot)| *slot);
    let read: HashSet<_> =
        plan.steps.iter().flat_map(|s| s.action.reads()).chain(outputs).collect();
    plan.inputs.retain(|input| read.contains(&input.slot));
}
