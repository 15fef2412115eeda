//! Sorts and windows, which are Tamis's own unless they have to spill.

use std::sync::Arc;

use datafusion::functions_window::lead_lag::lag;
use datafusion::logical_expr::ident;
use tamis_run::Result;

use super::{Fused, Lowering, Relation, distinct, names, with_keys};
use crate::ordered::{Operator, OperatorInput, OperatorSource, Sorted, Windowed};
use crate::uncast::Use;
use crate::{SortKey, Value, Window};

impl Lowering<'_> {
    pub(super) fn sort(
        &mut self,
        relation: Relation,
        keys: &[SortKey],
        given: &[Value],
    ) -> Result<Relation> {
        self.note(keys.iter().map(|key| Use::ordered(&key.value)));
        let holds_all = !self.is_top_k && self.settings.memory_limit.is_none();
        match relation.keep(names(&distinct(&with_keys(given, keys))))? {
            Relation::Fused(fused) if holds_all && !keys.is_empty() => {
                let (bytes, input) = (fused.bytes(), self.input(Relation::Fused(fused))?);
                Ok(ordered_relation(Sorted::new(input, keys, names(given))?, bytes))
            }
            other => self.planned(other)?.ordered_by(keys).map(Relation::Planned),
        }
    }

    pub(super) fn window(
        &mut self,
        relation: Relation,
        (function, value): (Window, Option<&str>),
        keys: &[Value],
        name: &str,
    ) -> Result<Relation> {
        // DataFusion can number or shift a group's rows without holding the groups in memory.
        let must_spill = self.settings.memory_limit.is_some();
        let is_plain_count = keys.is_empty() && matches!(relation, Relation::Planned(_));
        let by_sorting = match function {
            Window::Position => is_plain_count || (must_spill && !keys.is_empty()),
            Window::Shift(_) => must_spill,
            _ => false,
        };
        if by_sorting {
            let planned = self.planned(relation)?;
            let keys = names(keys).map(|key| planned.comparable(key)).collect::<Result<_>>()?;
            return Ok(Relation::Planned(match (function, value) {
                (Window::Shift(periods), Some(value)) => {
                    planned.window(lag(ident(value), Some(periods), None), keys, name)?
                }
                _ => planned.with_position(keys, name)?,
            }));
        }
        let (bytes, input) = (relation.bytes(), self.input(relation)?);
        Ok(ordered_relation(Windowed::new(input, (function, value), names(keys), name)?, bytes))
    }

    pub(super) fn input(&mut self, relation: Relation) -> Result<OperatorInput> {
        let fused = self.fused(relation)?;
        let policy = self.policy(&fused);
        let planned = fused.pipeline.to_batches_with(policy, &self.run.child())?;
        self.has_guessed |= planned.is_guess();
        self.json_text.extend_from_slice(planned.json_text());
        self.scans.push(fused.pipeline.clone());
        Ok(OperatorInput { pipeline: fused.pipeline, policy, schema: planned.schema() })
    }
}

/// The rows that an operator gives, as the start of a new pipeline.
pub(super) fn ordered_relation(operator: impl Operator + 'static, bytes: f64) -> Relation {
    let pipeline = OperatorSource { operator: Arc::new(operator), bytes: bytes as u64 }.into();
    Relation::Fused(Fused { pipeline, is_ordered: true, has_own_limit: false, share: 1.0 })
}
