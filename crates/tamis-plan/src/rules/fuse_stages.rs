//! Removes the batches between stages, so that their steps become one program.

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    plan.steps.retain(|step| !matches!(step.action, Action::Materialize(_)));
}
