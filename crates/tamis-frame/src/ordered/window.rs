//! An input's rows with one more column, a window function of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt64Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis_run::steps::batch_of;
use tamis_run::{Result, Run};

use super::groups::Groups;
use super::{Operator, OperatorInput, Stream};
use crate::Window;
use crate::by_group::ByGroup;
use crate::functions::window::{MOST_CARRIED, WindowFunction};
use crate::long_text::{long, long_type, usual, usual_type};

pub(crate) struct Windowed {
    input: OperatorInput,
    /// The input's columns, and then the new one.
    schema: SchemaRef,
    function: WindowFunction,
    value: Option<usize>,
    keys: Vec<usize>,
}

impl Windowed {
    pub(crate) fn new<'a>(
        input: OperatorInput,
        (window, value): (Window, Option<&str>),
        keys: impl Iterator<Item = &'a str>,
        name: &str,
    ) -> Result<Self> {
        let read = &input.schema;
        let value = value.map(|value| read.index_of(value)).transpose()?;
        let keys = keys.map(|key| read.index_of(key)).collect::<Result<_, _>>()?;
        let given = value.map_or(&DataType::Null, |at| read.field(at).data_type());
        let function = WindowFunction::new(window, &long_type(given))?;
        let added = Arc::new(Field::new(name, usual_type(function.result_type()), true));
        let fields: Vec<_> = read.fields().iter().cloned().chain([added]).collect();
        Ok(Self { input, schema: Arc::new(Schema::new(fields)), function, value, keys })
    }

    fn with(&self, batch: &RecordBatch, added: ArrayRef) -> Result<RecordBatch> {
        batch_of(&self.schema, [batch.columns(), &[usual(&added)?]].concat(), batch.num_rows())
    }

    fn of_all(
        &self,
        batches: &[RecordBatch],
        value: usize,
        (mut numbers, groups): (Vec<usize>, usize),
        run: &Run,
    ) -> Result<ArrayRef> {
        if batches.is_empty() {
            return Ok(new_null_array(self.function.result_type(), 0));
        }
        let parts =
            batches.iter().map(|batch| long(batch.column(value))).collect::<Result<Vec<_>>>()?;
        let values = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        if self.keys.is_empty() {
            return self.function.apply(&values, &[0, values.len()], run);
        }
        let ByGroup { rows, bounds } = ByGroup::sort(&mut numbers, groups);
        let places = UInt64Array::from_iter_values(numbers.into_iter().map(|place| place as u64));
        let grouped = take(&values, &UInt64Array::from(rows), None)?;
        Ok(take(&self.function.apply(&grouped, &bounds, run)?, &places, None)?)
    }

    fn groups_of(&self, groups: &mut Groups, batch: &RecordBatch) -> Result<Vec<usize>> {
        groups.of(self.keys.iter().map(|key| batch.column(*key)), batch.num_rows())
    }
}

impl Operator for Windowed {
    fn describe(&self) -> String {
        format!("{:?}", self.function.window)
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, run: &Run) -> Result<Stream> {
        let (batches, mut groups) = (self.input.batches(run)?, Groups::default());
        let carry = if self.keys.is_empty() { self.function.carry() } else { None };
        Ok(match (self.value, carry) {
            (None, _) => {
                let mut counts = Vec::new();
                Box::new(batches.map(move |batch| {
                    let batch = batch?;
                    let numbers = self.groups_of(&mut groups, &batch)?;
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
                    let results = self.function.resume(
                        &mut held,
                        carry,
                        &long(batch.column(value))?,
                        &run,
                    )?;
                    self.with(&batch, results)
                }))
            }
            (Some(value), None) => {
                // Groups are found while the scan is still at work.
                let mut numbers = Vec::new();
                let batches = batches.map(|batch| {
                    let batch = batch?;
                    if !self.keys.is_empty() {
                        numbers.extend(self.groups_of(&mut groups, &batch)?);
                    }
                    Ok(batch)
                });
                let batches = batches.collect::<Result<Vec<_>>>()?;
                let results = self.of_all(&batches, value, (numbers, groups.count()), run)?;
                let mut done = 0;
                Box::new(batches.into_iter().map(move |batch| {
                    done += batch.num_rows();
                    self.with(&batch, results.slice(done - batch.num_rows(), batch.num_rows()))
                }))
            }
        })
    }
}
