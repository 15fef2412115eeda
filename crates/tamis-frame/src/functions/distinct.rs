//! Counts different integers as bits. Near ones share a word, so the table stays in the cache.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Accumulator, Expr, Volatility, create_udaf};
use foldhash::HashMap;

pub(crate) fn count_of(integers: Expr) -> Expr {
    let function = create_udaf(
        "distinct_integers",
        vec![DataType::Int64],
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(|_| Ok(Box::<Words>::default())),
        Arc::new(vec![DataType::new_list(DataType::Int64, true)]),
    );
    function.call(vec![integers])
}

/// For each run of 64 integers, those that have been seen. Its state is a list of both, in turn.
#[derive(Debug, Default)]
struct Words(HashMap<i64, i64>);

impl Accumulator for Words {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        for value in values[0].as_primitive::<Int64Type>().iter().flatten() {
            *self.0.entry(value >> 6).or_default() |= 1 << (value & 63);
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        for state in states[0].as_list::<i32>().iter().flatten() {
            for pair in state.as_primitive::<Int64Type>().values().chunks_exact(2) {
                *self.0.entry(pair[0]).or_default() |= pair[1];
            }
        }
        Ok(())
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        let pairs = self.0.iter().flat_map(|(run, seen)| [Some(*run), Some(*seen)]);
        let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(pairs)]);
        Ok(vec![ScalarValue::List(Arc::new(list))])
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        Ok(self.0.values().map(|seen| i64::from(seen.count_ones())).sum::<i64>().into())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.capacity() * size_of::<(i64, i64)>()
    }
}
