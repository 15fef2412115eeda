//! An input's rows with one more column: their place in their group, or their rank in it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use tamis_run::steps::batch_of;
use tamis_run::{Result, Run};

use super::counters::Counters;
use super::groups::{joined, runs_of};
use super::{Operator, Stream, deferred, extended};
use crate::RankMethod;
use crate::executor::Executor;

pub(crate) struct Numbered {
    schema: SchemaRef,
    keys: Vec<usize>,
    counting: Counting,
}

enum Counting {
    /// From 0. Unless the rows are sorted by the keys, each group has a counter in memory.
    Position { is_sorted: bool },
    /// Of rows that are sorted by the keys and then by `value`.
    Rank { method: RankMethod, value: usize, ranks_nulls: bool },
}

/// Where the last row of sorted input stands in its group, from 1.
#[derive(Default, Clone, Copy)]
struct Place {
    row: i64,
    first_tie: i64,
    distinct: i64,
}

impl Numbered {
    fn new(
        input: &Schema,
        keys: &[&str],
        counting: Counting,
        added: (&str, &DataType),
    ) -> Result<Self> {
        let keys = keys.iter().map(|key| input.index_of(key)).collect::<Result<_, _>>()?;
        Ok(Self { schema: extended(input, [added].into_iter()), keys, counting })
    }

    pub(crate) fn positions(
        input: &Schema,
        keys: &[&str],
        is_sorted: bool,
        name: &str,
    ) -> Result<Self> {
        Self::new(input, keys, Counting::Position { is_sorted }, (name, &DataType::Int64))
    }

    /// The method is one that needs no later row: `First`, `Min` or `Dense`.
    pub(crate) fn ranks(
        input: &Schema,
        keys: &[&str],
        (method, value, ranks_nulls): (RankMethod, &str, bool),
        name: &str,
    ) -> Result<Self> {
        let counting = Counting::Rank { method, value: input.index_of(value)?, ranks_nulls };
        Self::new(input, keys, counting, (name, &DataType::Float64))
    }

    fn with(&self, batch: &RecordBatch, added: ArrayRef) -> Result<RecordBatch> {
        batch_of(&self.schema, [batch.columns(), &[added]].concat(), batch.num_rows())
    }

    fn counted_by_keys(self: Arc<Self>, input: Stream, run: &Run) -> Stream {
        let (mut counters, mut input) = (Counters::new(&self.keys, run), input.fuse());
        let mut round = move || -> Result<Option<Stream>> {
            let (mut batches, mut rows) = (Vec::new(), 0);
            while rows < counters.rows_wanted()
                && let Some(batch) = input.next().transpose()?
            {
                rows += batch.num_rows();
                batches.push(batch);
            }
            let places = batches.iter().zip(counters.count(&batches)?);
            let made = Vec::from_iter(places.map(|(batch, own)| self.with(batch, Arc::new(own))));
            Ok((rows > 0).then(|| Box::new(made.into_iter()) as Stream))
        };
        let rounds = std::iter::from_fn(move || round().transpose());
        Box::new(rounds.flat_map(|round| deferred(|| round)))
    }

    /// `before` is the row before the batch, or no row.
    fn placed(
        &self,
        batch: &RecordBatch,
        before: &RecordBatch,
        place: &mut Place,
    ) -> Result<ArrayRef> {
        let (first, end) = (before.num_rows(), before.num_rows() + batch.num_rows());
        let starts = |columns: &[usize]| -> Result<Vec<bool>> {
            let columns = columns.iter().map(|at| joined([before.column(*at), batch.column(*at)]));
            let mut is_start = vec![false; end + 1];
            runs_of(&columns.collect::<Result<Vec<_>>>()?, end)?
                .into_iter()
                .for_each(|row| is_start[row] = true);
            Ok(is_start)
        };
        let new_groups = starts(&self.keys)?;
        let new_values = match self.counting {
            Counting::Rank { value, .. } => starts(&[value])?,
            Counting::Position { .. } => starts(&[])?,
        };
        let places = (first..end).map(|row| {
            if new_groups[row] {
                *place = Place::default();
            }
            place.row += 1;
            if new_groups[row] || new_values[row] {
                (place.first_tie, place.distinct) = (place.row, place.distinct + 1);
            }
            *place
        });
        let Counting::Rank { method, value, ranks_nulls } = self.counting else {
            return Ok(Arc::new(Int64Array::from_iter_values(places.map(|place| place.row - 1))));
        };
        let ranks = places.map(|place| match method {
            RankMethod::First => place.row as f64,
            RankMethod::Dense => place.distinct as f64,
            _ => place.first_tie as f64,
        });
        let nulls = batch.column(value).logical_nulls().filter(|_| !ranks_nulls);
        Ok(Arc::new(Float64Array::new(ranks.collect(), nulls)))
    }
}

impl Operator for Numbered {
    fn describe(&self) -> String {
        let keys: Vec<_> =
            self.keys.iter().map(|at| self.schema.field(*at).name().as_str()).collect();
        let what = if matches!(self.counting, Counting::Rank { .. }) { "Rank" } else { "Position" };
        format!("OrderedWindowExec: {what}, by [{}]", keys.join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn ascending_column(&self) -> Option<usize> {
        let is_plain = self.keys.is_empty() && matches!(self.counting, Counting::Position { .. });
        is_plain.then(|| self.schema.fields().len() - 1)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let input: Stream = Box::new(inputs.into_iter().flatten());
        if matches!(self.counting, Counting::Position { is_sorted: false }) && !self.keys.is_empty()
        {
            return Ok(self.counted_by_keys(input, &executor.run));
        }
        let (mut rows, mut last, mut place) = (0, None, Place::default());
        Ok(Box::new(input.map(move |batch| {
            let batch = batch?;
            if self.ascending_column().is_some() {
                let first = rows;
                rows += batch.num_rows() as i64;
                return self.with(&batch, Arc::new(Int64Array::from_iter_values(first..rows)));
            }
            let before = last.get_or_insert_with(|| batch.slice(0, 0));
            let added = self.placed(&batch, before, &mut place)?;
            if let Some(row) = batch.num_rows().checked_sub(1) {
                *before = batch.slice(row, 1);
            }
            self.with(&batch, added)
        })))
    }
}

/// The first rows of each chunk, whose positions in their chunks become those in the whole. It has the
/// schema that it gives.
pub(crate) struct Renumbered(pub SchemaRef);

impl Renumbered {
    /// Each batch that it reads is of one chunk, and says how many rows that had.
    pub(crate) fn input(&self) -> SchemaRef {
        extended(&self.0, [("rows of chunk", &DataType::Int64)].into_iter())
    }
}

impl Operator for Renumbered {
    fn describe(&self) -> String {
        "OrderedWindowExec: Position, from those in each chunk".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, _: &Arc<Executor>) -> Result<Stream> {
        let mut before = 0;
        Ok(Box::new(inputs.into_iter().flatten().map(move |batch| {
            let batch = batch?;
            let [columns @ .., positions, sizes] = batch.columns() else {
                unreachable!("it has both")
            };
            let positions =
                positions.as_primitive::<Int64Type>().unary::<_, Int64Type>(|own| before + own);
            before += sizes.as_primitive::<Int64Type>().value(0);
            batch_of(&self.0, [columns, &[Arc::new(positions)]].concat(), batch.num_rows())
        })))
    }
}
