//! A lookup by position, which needs no hashing and leaves the rows that look as they are.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt64Array, new_null_array,
};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use foldhash::HashMap;
use tamis_run::Result;
use tamis_run::steps::batch_of;

use super::{Operator, Stream, schema_of};
use crate::executor::Executor;

/// The first column of each of its two inputs is a position, and is left out of the result. It holds
/// the second input, in which no position is null or occurs twice.
pub(crate) struct Gathered {
    held: SchemaRef,
    schema: SchemaRef,
}

/// Which of the held rows has each position.
enum Places {
    /// The positions count up from `first`.
    Consecutive {
        first: i64,
        count: usize,
    },
    /// By position, with `ABSENT` for one that no row has.
    Dense(Vec<u64>),
    Sparse(HashMap<i64, u64>),
}

const ABSENT: u64 = u64::MAX;
/// With more positions than this for each row, a table of them all would be mostly gaps.
const MOST_SPREAD: usize = 16;

fn counts_up(positions: &[i64]) -> bool {
    positions.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
}

impl Places {
    fn of(positions: &[i64]) -> Self {
        if counts_up(positions) {
            let first = positions.first().copied().unwrap_or(0);
            return Self::Consecutive { first, count: positions.len() };
        }
        let last = positions.iter().copied().max().unwrap_or(0) as usize;
        if last / MOST_SPREAD > positions.len() {
            return Self::Sparse(positions.iter().copied().zip(0..).collect());
        }
        let mut places = vec![ABSENT; last + 1];
        for (&position, place) in positions.iter().zip(0..) {
            places[position as usize] = place;
        }
        Self::Dense(places)
    }

    fn find(&self, position: i64) -> Option<u64> {
        match self {
            Self::Consecutive { first, count } => {
                let place = u64::try_from(position.checked_sub(*first)?).ok()?;
                (place < *count as u64).then_some(place)
            }
            Self::Dense(places) => {
                let place = *places.get(usize::try_from(position).ok()?)?;
                (place != ABSENT).then_some(place)
            }
            Self::Sparse(places) => places.get(&position).copied(),
        }
    }

    /// Where the rows for `wanted` start, if they lie side by side and so need no copy.
    fn run(&self, wanted: &Int64Array) -> Option<usize> {
        let positions: &[i64] = wanted.values();
        let is_consecutive = matches!(self, Self::Consecutive { .. });
        if !is_consecutive || wanted.null_count() > 0 || !counts_up(positions) {
            return None;
        }
        self.find(*positions.last()?)?;
        Some(self.find(positions[0])? as usize)
    }

    fn gather(&self, columns: &[ArrayRef], wanted: &Int64Array) -> Result<Vec<ArrayRef>> {
        if let Some(start) = self.run(wanted) {
            return Ok(columns.iter().map(|column| column.slice(start, wanted.len())).collect());
        }
        let places: UInt64Array = wanted.iter().map(|position| self.find(position?)).collect();
        let taken = |column: &ArrayRef| -> Result<ArrayRef> {
            if places.null_count() == places.len() {
                return Ok(new_null_array(column.data_type(), places.len()));
            }
            Ok(take(column.as_ref(), &places, None)?)
        };
        columns.iter().map(taken).collect()
    }
}

impl Gathered {
    pub(crate) fn new(looking: &Schema, held: SchemaRef) -> Self {
        let fields = looking.fields().iter().skip(1).chain(held.fields().iter().skip(1));
        let schema = schema_of(fields.map(|field| (field.name().as_str(), field.data_type())));
        Self { held, schema }
    }
}

impl Operator for Gathered {
    fn describe(&self) -> String {
        "GatherExec: by position".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, mut inputs: Vec<Stream>, _: &Arc<Executor>) -> Result<Stream> {
        let batches = inputs.remove(1).collect::<Result<Vec<RecordBatch>>>()?;
        let held = concat_batches(&self.held, &batches)?;
        drop(batches);
        let places = Places::of(held.column(0).as_primitive::<Int64Type>().values());
        Ok(Box::new(inputs.remove(0).map(move |batch| -> Result<RecordBatch> {
            let batch = batch?;
            let mut columns = batch.columns()[1..].to_vec();
            columns.extend(places.gather(&held.columns()[1..], batch.column(0).as_primitive())?);
            batch_of(&self.schema, columns, batch.num_rows())
        })))
    }
}
