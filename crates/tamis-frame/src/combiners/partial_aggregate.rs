//! A chunk's rows as one for each key, with its counts, sums, bounds or values. Where that would
//! not pay, each row stands for itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, RecordBatch, UInt32Array,
    UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};
use tamis_run::{Combiner, Result};

use super::codes::Codes;
use super::{as_whole, conformed};
use crate::by_group::ByGroup;
use crate::functions::compensated::CompensatedSum;

/// After a chunk of mostly different keys, this many are not even tried.
const CHUNKS_OF_REST: u32 = 8;

/// What an aggregate is later finished from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AggregatePart {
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

/// A key of the result, and the column of the input that it comes from.
pub(crate) struct KeyColumn {
    pub name: String,
    pub input: String,
}

/// A part in the result, and the column of the input that it sums up, if it needs one.
pub(crate) struct PartColumn {
    pub name: String,
    pub part: AggregatePart,
    pub input: Option<String>,
}

impl PartColumn {
    fn input_in<'a>(&self, batch: &'a RecordBatch) -> Option<&'a ArrayRef> {
        self.input.as_deref().map(|input| &batch[input])
    }
}

pub(crate) struct PartialAggregate {
    keys: Vec<KeyColumn>,
    parts: Vec<PartColumn>,
    /// How many more chunks are not to be tried.
    resting: AtomicU32,
}

/// The result's columns, before they are given its types.
struct Combined {
    columns: Vec<ArrayRef>,
    rows: usize,
}

impl PartialAggregate {
    pub(crate) fn new(keys: Vec<KeyColumn>, parts: Vec<PartColumn>) -> Self {
        Self { keys, parts, resting: AtomicU32::new(0) }
    }

    /// None if grouping would not pay, or has to be left to the consumer.
    fn grouped(&self, batch: &RecordBatch) -> Option<Combined> {
        let keys = || self.keys.iter().map(|key| &batch[key.input.as_str()]);
        let codes = Codes::of_keys(keys(), batch.num_rows(), batch.num_rows() / 4)?;
        let mut groups = Groups::new(codes);
        let members = groups.one_row_of_each();
        let mut columns: Vec<_> =
            keys().map(|key| take(key, &members, None).ok()).collect::<Option<_>>()?;
        for column in &self.parts {
            columns.push(groups.part(column.part, column.input_in(batch))?);
        }
        Some(Combined { columns, rows: members.len() })
    }

    fn each_alone(&self, batch: &RecordBatch) -> Combined {
        let rows = batch.num_rows();
        let keys = self.keys.iter().map(|key| Arc::clone(&batch[key.input.as_str()]));
        let part = |column: &PartColumn| -> ArrayRef {
            match (column.part, column.input_in(batch).cloned()) {
                (AggregatePart::Count, Some(values))
                    if let Some(nulls) = values.logical_nulls() =>
                {
                    Arc::new(Int64Array::from_iter_values(nulls.iter().map(i64::from)))
                }
                (AggregatePart::SumError, _) => Arc::new(Float64Array::from_value(0.0, rows)),
                (AggregatePart::Sum | AggregatePart::Min | AggregatePart::Max, Some(values)) => {
                    values
                }
                (AggregatePart::Values, Some(values)) => {
                    in_lists(values, std::iter::repeat_n(1, rows))
                }
                _ => Arc::new(Int64Array::from_value(1, rows)),
            }
        };
        Combined { columns: keys.chain(self.parts.iter().map(part)).collect(), rows }
    }

    fn combined(&self, batch: &RecordBatch) -> Combined {
        let rests = self.resting.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if !rests && batch.num_rows() > 0 {
            if let Some(grouped) = self.grouped(batch) {
                return grouped;
            }
            if batch.num_rows() > 1000 {
                self.resting.store(CHUNKS_OF_REST, Relaxed);
            }
        }
        self.each_alone(batch)
    }
}

impl Combiner for PartialAggregate {
    fn schema(&self, input: &Schema) -> SchemaRef {
        let type_of = |name: &String| {
            input.field_with_name(name).map_or(DataType::Null, |field| field.data_type().clone())
        };
        let keys = self.keys.iter().map(|key| Field::new(&key.name, type_of(&key.input), true));
        let parts = self.parts.iter().map(|column| {
            let data_type = match (column.part, column.input.as_ref().map(type_of)) {
                (AggregatePart::Sum, Some(found)) if is_small_whole(&found) => DataType::Int64,
                (AggregatePart::Sum | AggregatePart::Min | AggregatePart::Max, Some(found)) => {
                    found
                }
                (AggregatePart::Values, Some(found)) => DataType::new_list(found, true),
                (AggregatePart::SumError, _) => DataType::Float64,
                _ => DataType::Int64,
            };
            Field::new(&column.name, data_type, true)
        });
        Arc::new(Schema::new(keys.chain(parts).collect::<Vec<_>>()))
    }

    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let Combined { columns, rows } = self.combined(batch);
        conformed(&columns, rows, schema)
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
    float_sums: Option<FloatSums>,
}

/// Each used group's sum of one column.
struct FloatSums {
    of: ArrayRef,
    sums: Vec<CompensatedSum>,
}

impl Groups {
    fn new(Codes { of_rows, bound }: Codes) -> Self {
        // Four counts for each code, so that a row need not wait for the one before it.
        let mut counts = vec![[0u32; 4]; bound];
        let (fours, rest) = of_rows.as_chunks::<4>();
        for codes in fours {
            (0..4).for_each(|lane| counts[codes[lane] as usize][lane] += 1);
        }
        for code in rest {
            counts[*code as usize][0] += 1;
        }
        let sizes: Vec<i64> = counts.iter().map(|four| four.iter().sum::<u32>().into()).collect();
        let used = (0..bound).filter(|code| sizes[*code] > 0).collect();
        Self { of_rows, sizes, used, float_sums: None }
    }

    /// A row of each used group, to take its keys from.
    fn one_row_of_each(&self) -> UInt32Array {
        let mut members = vec![u32::MAX; self.sizes.len()];
        let mut unmet = self.used.len();
        for (row, code) in (0..).zip(&self.of_rows) {
            let member = &mut members[*code as usize];
            unmet -= usize::from(*member == u32::MAX);
            *member = row;
            if unmet == 0 {
                break;
            }
        }
        UInt32Array::from_iter_values(self.used.iter().map(|code| members[*code]))
    }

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
    fn part(&mut self, part: AggregatePart, input: Option<&ArrayRef>) -> Option<ArrayRef> {
        let array = match (part, input) {
            (AggregatePart::Size | AggregatePart::Count, _) | (_, None) => {
                return Some(Arc::new(self.counts(input)));
            }
            (_, Some(array)) => array,
        };
        match array.as_primitive_opt::<Float64Type>() {
            _ if part == AggregatePart::Values => self.listed(array),
            Some(floats) => Some(Arc::new(self.of_floats(part, array, floats.values()))),
            None => self.of_whole(part, array),
        }
    }

    /// Each used group's rows, less those that are null in `input`.
    fn counts(&self, input: Option<&ArrayRef>) -> Int64Array {
        let mut counts = self.sizes.clone();
        if let Some(nulls) = input.and_then(|array| array.logical_nulls()) {
            let is_null = !nulls.inner();
            for row in is_null.set_indices() {
                counts[self.of_rows[row] as usize] -= 1;
            }
        }
        Int64Array::from_iter_values(self.used.iter().map(|code| counts[*code]))
    }

    fn listed(&self, array: &ArrayRef) -> Option<ArrayRef> {
        let mut codes: Vec<_> = self.of_rows.iter().map(|code| *code as usize).collect();
        let rows = ByGroup::sort(&mut codes, self.sizes.len()).rows;
        let values = take(array, &UInt64Array::from(rows), None).ok()?;
        Some(in_lists(values, self.used.iter().map(|code| self.sizes[*code] as usize)))
    }

    fn of_floats(&mut self, part: AggregatePart, array: &ArrayRef, values: &[f64]) -> Float64Array {
        if matches!(part, AggregatePart::Min | AggregatePart::Max) {
            let keep = |best: &mut Option<f64>, value: f64| {
                let is_better =
                    |best: f64| value.total_cmp(&best).is_lt() == (part == AggregatePart::Min);
                *best = best.filter(|best| !is_better(*best)).or(Some(value));
            };
            return self.fold(array, values, None, keep).into();
        }
        let sums = match self.float_sums.take() {
            Some(known) if Arc::ptr_eq(&known.of, array) => known.sums,
            _ => self.fold(array, values, CompensatedSum::default(), CompensatedSum::add),
        };
        let column =
            sums.iter().map(|sum| if part == AggregatePart::Sum { sum.sum } else { sum.error() });
        let column = Float64Array::from_iter_values(column);
        self.float_sums = Some(FloatSums { of: Arc::clone(array), sums });
        column
    }

    fn of_whole(&self, part: AggregatePart, array: &ArrayRef) -> Option<ArrayRef> {
        if part == AggregatePart::SumError {
            return Some(Arc::new(Float64Array::from_value(0.0, self.used.len())));
        }
        let whole = as_whole(array)?;
        let column: Int64Array = match part {
            AggregatePart::Sum if is_small_whole(array.data_type()) => {
                let sums =
                    self.fold(array, whole.values(), 0i128, |sum, value| *sum += i128::from(value));
                sums.into_iter()
                    .map(|sum| i64::try_from(sum).ok())
                    .collect::<Option<Vec<_>>>()?
                    .into()
            }
            AggregatePart::Min => self
                .fold(array, whole.values(), None, |best, value| {
                    *best = Some(value.min(best.unwrap_or(value)))
                })
                .into(),
            AggregatePart::Max => self
                .fold(array, whole.values(), None, |best: &mut Option<i64>, value| {
                    *best = (*best).max(Some(value))
                })
                .into(),
            _ => return None,
        };
        Some(Arc::new(column))
    }
}
