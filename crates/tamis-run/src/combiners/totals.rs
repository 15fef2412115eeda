//! A chunk's rows as one for each key, with its counts, sums, bounds or values. Where that would
//! not pay, each row stands for itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::steps::batch_of;
use crate::{Combiner, Result};
use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, RecordBatch, UInt32Array,
    UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};

use super::Total;
use super::codes::Codes;
use super::{as_whole, together};

/// After a chunk of mostly different keys, this many are not even tried.
const CHUNKS_OF_REST: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Size,
    Count,
    /// In the input's type, or as `Int64` for a narrower whole number.
    Sum,
    /// What rounding has left out of a float's sum.
    SumError,
    Min,
    Max,
    /// A list of them all.
    Values,
}

pub struct Totals {
    /// Each result's name, with that of its input.
    keys: Vec<(String, String)>,
    parts: Vec<(String, Part, Option<String>)>,
    resting: AtomicU32,
}

impl Totals {
    pub fn new(keys: Vec<(String, String)>, parts: Vec<(String, Part, Option<String>)>) -> Self {
        Self { keys, parts, resting: AtomicU32::new(0) }
    }

    fn grouped(&self, batch: &RecordBatch) -> Option<(Vec<ArrayRef>, usize)> {
        let keys = || self.keys.iter().map(|(_, input)| &batch[input.as_str()]);
        let Codes { of_rows, bound } =
            Codes::of_keys(keys(), batch.num_rows(), batch.num_rows() / 4)?;
        // Four counts for each code, so that a row need not wait for the one before it.
        let mut counts = vec![[0u32; 4]; bound];
        let (fours, rest) = of_rows.as_chunks::<4>();
        for codes in fours {
            (0..4).for_each(|lane| counts[codes[lane] as usize][lane] += 1);
        }
        rest.iter().for_each(|code| counts[*code as usize][0] += 1);
        let sizes: Vec<i64> = counts.iter().map(|four| four.iter().sum::<u32>().into()).collect();
        let used: Vec<_> = (0..bound).filter(|code| sizes[*code] > 0).collect();
        let (mut members, mut unmet) = (vec![u32::MAX; bound], used.len());
        for (row, code) in (0..).zip(&of_rows) {
            unmet -= usize::from(std::mem::replace(&mut members[*code as usize], row) == u32::MAX);
            if unmet == 0 {
                break;
            }
        }
        let members = UInt32Array::from_iter_values(used.iter().map(|code| members[*code]));
        let mut columns: Vec<_> =
            keys().map(|key| take(key, &members, None).ok()).collect::<Option<_>>()?;
        let mut groups = Groups { of_rows, sizes, used, float_sums: None };
        for (_, part, input) in &self.parts {
            columns.push(groups.part(*part, input.as_ref().map(|input| &batch[input.as_str()]))?);
        }
        Some((columns, members.len()))
    }

    fn each_alone(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        let (column, rows) = (|name: &String| Arc::clone(&batch[name.as_str()]), batch.num_rows());
        let parts =
            self.parts.iter().map(|(_, part, input)| match (part, input.as_ref().map(column)) {
                (Part::Count, Some(values)) if let Some(nulls) = values.logical_nulls() => {
                    Arc::new(Int64Array::from_iter_values(nulls.iter().map(i64::from))) as _
                }
                (Part::SumError, _) => Arc::new(Float64Array::from_value(0.0, rows)) as _,
                (Part::Sum | Part::Min | Part::Max, Some(values)) => values,
                (Part::Values, Some(values)) => in_lists(values, std::iter::repeat_n(1, rows)),
                _ => Arc::new(Int64Array::from_value(1, rows)) as _,
            });
        self.keys.iter().map(|(_, input)| column(input)).chain(parts).collect()
    }
}

impl Combiner for Totals {
    fn schema(&self, input: &Schema) -> SchemaRef {
        let type_of = |name: &String| {
            input.field_with_name(name).map_or(DataType::Null, |field| field.data_type().clone())
        };
        let keys = self.keys.iter().map(|(name, input)| Field::new(name, type_of(input), true));
        let parts = self.parts.iter().map(|(name, part, input)| {
            let data_type = match (part, input.as_ref().map(type_of)) {
                (Part::Sum, Some(found)) if is_small_whole(&found) => DataType::Int64,
                (Part::Sum | Part::Min | Part::Max, Some(found)) => found,
                (Part::Values, Some(found)) => DataType::new_list(found, true),
                (Part::SumError, _) => DataType::Float64,
                _ => DataType::Int64,
            };
            Field::new(name, data_type, true)
        });
        Arc::new(Schema::new(keys.chain(parts).collect::<Vec<_>>()))
    }

    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let rests = self.resting.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let grouped = (!rests && batch.num_rows() > 0).then(|| self.grouped(batch));
        if matches!(grouped, Some(None)) && batch.num_rows() > 1000 {
            self.resting.store(CHUNKS_OF_REST, Relaxed);
        }
        let (columns, rows) =
            grouped.flatten().unwrap_or_else(|| (self.each_alone(batch), batch.num_rows()));
        let typed = columns
            .iter()
            .zip(schema.fields())
            .map(|(array, field)| cast(array, field.data_type()));
        batch_of(schema, typed.collect::<Result<_, _>>()?, rows)
    }
}

fn in_lists(values: ArrayRef, lengths: impl Iterator<Item = usize>) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), values, None))
}

fn is_small_whole(data_type: &DataType) -> bool {
    (data_type.is_integer() && data_type != &DataType::UInt64) || data_type == &DataType::Boolean
}

struct Groups {
    of_rows: Vec<u32>,
    sizes: Vec<i64>,
    /// The codes that some row has.
    used: Vec<usize>,
    /// The latest, whose errors are asked for next.
    float_sums: Option<(ArrayRef, Vec<Total>)>,
}

impl Groups {
    /// Each used group's state after `add` has seen its values that are not null.
    #[inline(always)]
    fn fold<V: Copy, S: Copy>(
        &self,
        array: &dyn Array,
        values: &[V],
        start: S,
        mut add: impl FnMut(&mut S, V),
    ) -> Vec<S> {
        let mut states = vec![start; self.sizes.len()];
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => nulls
                .valid_indices()
                .for_each(|row| add(&mut states[self.of_rows[row] as usize], values[row])),
            None => self
                .of_rows
                .iter()
                .zip(values)
                .for_each(|(code, value)| add(&mut states[*code as usize], *value)),
        }
        self.used.iter().map(|code| states[*code]).collect()
    }

    /// None if the values' type, or an overflow, leaves it to the consumer.
    fn part(&mut self, part: Part, input: Option<&ArrayRef>) -> Option<ArrayRef> {
        let Some(array) = input.filter(|_| !matches!(part, Part::Size | Part::Count)) else {
            let mut counts = self.sizes.clone();
            let nulls = input.and_then(|array| array.logical_nulls()).map(|nulls| !nulls.inner());
            nulls
                .iter()
                .flat_map(|nulls| nulls.set_indices())
                .for_each(|row| counts[self.of_rows[row] as usize] -= 1);
            return Some(Arc::new(Int64Array::from_iter_values(
                self.used.iter().map(|code| counts[*code]),
            )));
        };
        match array.as_primitive_opt::<Float64Type>() {
            _ if part == Part::Values => self.listed(array),
            Some(floats) => Some(Arc::new(self.of_floats(part, array, floats.values()))),
            None => self.of_whole(part, array),
        }
    }

    fn listed(&self, array: &ArrayRef) -> Option<ArrayRef> {
        let mut codes: Vec<_> = self.of_rows.iter().map(|code| *code as usize).collect();
        let (rows, _) = together(&mut codes, self.sizes.len());
        let values = take(array, &UInt64Array::from(rows), None).ok()?;
        Some(in_lists(values, self.used.iter().map(|code| self.sizes[*code] as usize)))
    }

    fn of_floats(&mut self, part: Part, array: &ArrayRef, values: &[f64]) -> Float64Array {
        if matches!(part, Part::Min | Part::Max) {
            let keep = |best: &mut Option<f64>, value: f64| {
                let is_better = |best: f64| value.total_cmp(&best).is_lt() == (part == Part::Min);
                *best = best.filter(|best| !is_better(*best)).or(Some(value));
            };
            return self.fold(array, values, None, keep).into();
        }
        let known = self.float_sums.take().filter(|(of, _)| Arc::ptr_eq(of, array));
        let totals = known.map_or_else(
            || self.fold(array, values, Total::default(), Total::add),
            |(_, totals)| totals,
        );
        let column =
            totals.iter().map(|total| if part == Part::Sum { total.sum } else { total.error() });
        let column = Float64Array::from_iter_values(column);
        self.float_sums = Some((Arc::clone(array), totals));
        column
    }

    fn of_whole(&self, part: Part, array: &ArrayRef) -> Option<ArrayRef> {
        if part == Part::SumError {
            return Some(Arc::new(Float64Array::from_value(0.0, self.used.len())));
        }
        let whole = as_whole(array)?;
        let column: Int64Array = match part {
            Part::Sum if is_small_whole(array.data_type()) => {
                let sums =
                    self.fold(array, whole.values(), 0i128, |sum, value| *sum += i128::from(value));
                sums.into_iter()
                    .map(|sum| i64::try_from(sum).ok())
                    .collect::<Option<Vec<_>>>()?
                    .into()
            }
            Part::Min => self
                .fold(array, whole.values(), None, |best, value| {
                    *best = Some(value.min(best.unwrap_or(value)))
                })
                .into(),
            Part::Max => self
                .fold(array, whole.values(), None, |best: &mut Option<i64>, value| {
                    *best = (*best).max(Some(value))
                })
                .into(),
            _ => return None,
        };
        Some(Arc::new(column))
    }
}
