//! A pipeline's rows with one more column, a window function of them.
//!
//! DataFusion would sort the rows by their keys, and then back. Here groups are found by hashing,
//! and the rows stay where they are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, UInt64Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use tamis_plan::{Layout, Program};
use tamis_run::steps::batch_of;
use tamis_run::{
    Chunks, Error, Extent, Piece, Pipeline, Planning, Reader, Result, Run, Scan, Source, Survey,
    chunks_of,
};

use crate::Window;
use crate::frame::NAME;
use crate::functions::window::{MOST_CARRIED, WindowFunction, comparable};
use crate::session::failed;

type Rows = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[derive(Clone)]
pub(crate) struct Windowed {
    input: Pipeline,
    planning: Planning,
    /// The input's columns, and then the new one.
    schema: SchemaRef,
    function: WindowFunction,
    value: Option<usize>,
    keys: Vec<usize>,
}

impl Windowed {
    /// `read` is the schema that `input` has when it is planned so.
    pub(crate) fn new<'a>(
        (input, planning, read): (Pipeline, Planning, &Schema),
        (window, value): (Window, Option<&str>),
        keys: impl Iterator<Item = &'a str>,
        name: &str,
    ) -> Result<Self> {
        let value = value.map(|value| read.index_of(value)).transpose()?;
        let keys = keys.map(|key| read.index_of(key)).collect::<Result<_, _>>()?;
        let given = value.map_or(&DataType::Null, |at| read.field(at).data_type());
        let function = WindowFunction::new(window, given)?;
        let added = Arc::new(Field::new(name, function.result_type().clone(), true));
        let fields: Vec<_> = read.fields().iter().cloned().chain([added]).collect();
        Ok(Self { input, planning, schema: Arc::new(Schema::new(fields)), function, value, keys })
    }

    fn rows(self: Arc<Self>, run: &Run) -> Result<Rows> {
        let batches = self.input.to_planned_batches(self.planning, &run.child())?;
        let width = self.schema.fields().len() - 1;
        if batches.schema().fields()[..] != self.schema.fields()[..width] {
            return Err(Error::outgrown());
        }
        let mut groups = Groups::new(&self.keys);
        Ok(match (self.value, self.function.carry().filter(|_| self.keys.is_empty())) {
            (None, _) => {
                let mut counts = Vec::new();
                Box::new(batches.map(move |batch| {
                    let batch = batch?;
                    let numbers = groups.of(&batch)?;
                    counts.resize(groups.count(), 0);
                    let next = |group: &usize| {
                        counts[*group] += 1;
                        counts[*group] - 1
                    };
                    self.with(
                        &batch,
                        Arc::new(Int64Array::from_iter_values(numbers.iter().map(next))),
                    )
                }))
            }
            (Some(value), Some(carry)) => {
                // Where batches end must not depend on the threads, or a sum's last digit would.
                let is_summed = matches!(self.function.window, Window::Rolling { .. });
                let batches =
                    if is_summed { batches.with_batch_size(MOST_CARRIED) } else { batches };
                let (mut held, run) = (self.function.no_values(), run.clone());
                Box::new(batches.map(move |batch| {
                    let batch = batch?;
                    let results =
                        self.function.resume(&mut held, carry, batch.column(value), &run)?;
                    self.with(&batch, results)
                }))
            }
            (Some(value), None) => {
                let batches = batches.collect::<Result<Vec<_>>>()?;
                let (results, mut done) = (self.of_all(&batches, value, groups, run)?, 0);
                Box::new(batches.into_iter().map(move |batch| {
                    done += batch.num_rows();
                    self.with(&batch, results.slice(done - batch.num_rows(), batch.num_rows()))
                }))
            }
        })
    }

    fn with(&self, batch: &RecordBatch, added: ArrayRef) -> Result<RecordBatch> {
        batch_of(&self.schema, [batch.columns(), &[added]].concat(), batch.num_rows())
    }

    fn of_all(
        &self,
        batches: &[RecordBatch],
        value: usize,
        mut groups: Groups,
        run: &Run,
    ) -> Result<ArrayRef> {
        if batches.is_empty() {
            return Ok(new_null_array(self.function.result_type(), 0));
        }
        let values = concat(&batches.iter().map(|b| &**b.column(value)).collect::<Vec<_>>())?;
        if self.keys.is_empty() {
            return self.function.apply(&values, &[0, values.len()], run);
        }
        let mut numbers = Vec::with_capacity(values.len());
        for batch in batches {
            run.check()?;
            numbers.extend(groups.of(batch)?);
        }
        let mut bounds = vec![0; groups.count() + 1];
        numbers.iter().for_each(|group| bounds[group + 1] += 1);
        (1..bounds.len()).for_each(|group| bounds[group] += bounds[group - 1]);
        // Each row's place once the groups are together, and the row at each place.
        let (mut next, mut rows) = (bounds.clone(), vec![0; values.len()]);
        let places = numbers.into_iter().enumerate().map(|(row, group)| {
            rows[next[group]] = row as u64;
            next[group] += 1;
            next[group] as u64 - 1
        });
        let places = UInt64Array::from_iter_values(places);
        let together = take(&values, &UInt64Array::from(rows), None)?;
        Ok(take(&self.function.apply(&together, &bounds, run)?, &places, None)?)
    }
}

/// Numbers the combinations of keys in the order that they first occur.
struct Groups {
    keys: Vec<usize>,
    known: Option<Box<dyn GroupValues>>,
}

impl Groups {
    fn new(keys: &[usize]) -> Self {
        Self { keys: keys.to_vec(), known: None }
    }

    fn count(&self) -> usize {
        self.known.as_ref().map_or(1, |known| known.len())
    }

    fn of(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let mut numbers = vec![0; batch.num_rows()];
        if self.keys.is_empty() {
            return Ok(numbers);
        }
        let keys = self.keys.iter().map(|key| comparable(batch.column(*key)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let known = match &mut self.known {
            Some(known) => known,
            none => {
                let fields = keys.iter().map(|key| Field::new("", key.data_type().clone(), true));
                let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
                none.insert(new_group_values(schema, &GroupClustering::None).map_err(failed)?)
            }
        };
        known.intern(&keys, &mut numbers).map_err(failed)?;
        Ok(numbers)
    }
}

impl Source for Windowed {
    fn describe(&self) -> String {
        NAME.to_owned()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.input.stored_bytes()
    }

    fn open(&self, _: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Reader for Windowed {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn survey(&self, _: Extent) -> Result<Survey> {
        Ok(Layout::from(Arc::clone(&self.schema)).into())
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let rows = self.rows(&scan.run).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        Ok(scan.apply(chunks_of(NAME, 0, rows.map(|batch| batch.map(Piece::Rows)))))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<String> {
        vec![format!("window: {:?}", self.function.window)]
    }
}
