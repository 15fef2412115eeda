//! Skips a computed column that nothing reads. One that can fail still checks every row.

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    plan.retain_live(|action| match action {
        Action::Compute { expr, .. } => expr.can_fail(),
        _ => true,
    });
}
