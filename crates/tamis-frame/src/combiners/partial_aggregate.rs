//! The first half of a groupby: a chunk's rows as one for each key, with its aggregates' states.
//! Where that would not pay, each row stands for itself. Keys keep the order of their first rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{filter, take};
use arrow::datatypes::Schema;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use tamis_run::Result;

use super::codes::Codes;
use super::{evaluate, unnamed};
use crate::session::failed;

/// After a chunk of mostly different keys, this many are not even tried.
const CHUNKS_OF_REST: u32 = 8;

pub(crate) struct PartialAggregate {
    keys: Vec<PhysicalExprRef>,
    /// Each with the condition on the rows that it takes.
    aggregates: Vec<(Arc<AggregateFunctionExpr>, Option<PhysicalExprRef>)>,
    /// How many more chunks are not to be tried.
    resting: AtomicU32,
}

enum Grouping {
    AllInOne,
    EachAlone,
    Groups { of_rows: Vec<usize>, first_rows: UInt32Array },
}

impl PartialAggregate {
    /// What the node does, if it is such a half.
    pub(super) fn of(node: &AggregateExec) -> Option<Self> {
        let keys: Vec<_> =
            node.group_expr().expr().iter().map(|(key, _)| Arc::clone(key)).collect();
        let fits = |own: &Arc<AggregateFunctionExpr>| {
            own.order_bys().is_empty() && (keys.is_empty() || own.groups_accumulator_supported())
        };
        let is_plain = *node.mode() == AggregateMode::Partial && node.group_expr().is_single();
        let aggregates =
            node.aggr_expr().iter().cloned().zip(node.filter_expr().iter().cloned()).collect();
        (is_plain && node.aggr_expr().iter().all(fits)).then_some(Self {
            keys,
            aggregates,
            resting: AtomicU32::new(0),
        })
    }

    pub(super) fn apply(&self, batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
        let keys = self.keys.iter().map(|key| evaluate::values(key, batch, schema));
        let mut columns = keys.collect::<Result<Vec<_>>>()?;
        let grouping = self.grouping(&columns, batch.num_rows());
        let rows = match &grouping {
            Grouping::AllInOne => 1,
            Grouping::EachAlone => batch.num_rows(),
            Grouping::Groups { first_rows, .. } => {
                columns = columns
                    .iter()
                    .map(|key| take(key, first_rows, None))
                    .collect::<Result<_, _>>()?;
                first_rows.len()
            }
        };
        for (aggregate, condition) in &self.aggregates {
            let values = aggregate.expressions();
            let values = values.iter().map(|value| evaluate::typed_values(value, batch, schema));
            let mask =
                condition.as_ref().map(|own| evaluate::mask(own, batch, schema)).transpose()?;
            let values = values.collect::<Result<Vec<_>>>()?;
            columns.extend(grouping.states(aggregate, &values, mask.as_ref()).map_err(failed)?);
        }
        unnamed(columns, rows)
    }

    fn grouping(&self, keys: &[ArrayRef], rows: usize) -> Grouping {
        if keys.is_empty() {
            return Grouping::AllInOne;
        }
        if self.resting.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return Grouping::EachAlone;
        }
        let Some(codes) = Codes::of_keys(keys.iter(), rows, rows / 2) else {
            self.resting.store(if rows > 1000 { CHUNKS_OF_REST } else { 0 }, Relaxed);
            return Grouping::EachAlone;
        };
        let (mut numbers, mut first_rows) = (vec![usize::MAX; codes.bound], Vec::new());
        let number = |(row, code): (usize, &u32)| {
            let number = &mut numbers[*code as usize];
            if *number == usize::MAX {
                *number = first_rows.len();
                first_rows.push(row as u32);
            }
            *number
        };
        let of_rows = codes.of_rows.iter().enumerate().map(number).collect();
        Grouping::Groups { of_rows, first_rows: first_rows.into() }
    }
}

impl Grouping {
    fn states(
        &self,
        aggregate: &AggregateFunctionExpr,
        values: &[ArrayRef],
        mask: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        match self {
            Self::AllInOne => {
                let taken =
                    |own: &ArrayRef| mask.map_or(Ok(Arc::clone(own)), |mask| filter(own, mask));
                let mut state = aggregate.create_accumulator()?;
                state.update_batch(&values.iter().map(taken).collect::<Result<Vec<_>, _>>()?)?;
                state.state()?.iter().map(|part| part.to_array()).collect()
            }
            Self::EachAlone => {
                aggregate.create_groups_accumulator()?.convert_to_state(values, mask)
            }
            Self::Groups { of_rows, first_rows } => {
                let mut states = aggregate.create_groups_accumulator()?;
                states.update_batch(values, of_rows, mask, first_rows.len())?;
                states.state(EmitTo::All)
            }
        }
    }
}
