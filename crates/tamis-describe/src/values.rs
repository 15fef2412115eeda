//! What is noted of a path's plain values: how many differ, the extremes and the first.

use std::cmp::Ordering;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, UInt64Array, downcast_primitive_array, make_comparator,
};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{ArrowNativeTypeOp, DataType, ToByteSlice};
use tamis_expr::render;
use tamis_run::{Error, Result};

use crate::distinct::Distinct;

/// Each value is an array of one row, which holds on to no batch.
#[derive(Default)]
pub(crate) struct Values {
    pub distinct: Distinct,
    pub least: Option<ArrayRef>,
    pub greatest: Option<ArrayRef>,
    /// With the number of its batch.
    pub first: Option<(u64, ArrayRef)>,
}

impl Values {
    /// The array has no nulls.
    pub(crate) fn add(&mut self, array: &ArrayRef, batch: u64) -> Result<()> {
        let plain: &dyn Array = array;
        let extremes = downcast_primitive_array!(
            plain => {
                self.scan(plain.values().iter(), ToByteSlice::to_byte_slice, |one, other| one.compare(**other))
            }
            DataType::Utf8 => {
                let texts = array.as_string::<i32>().iter().flatten().map(str::as_bytes);
                self.scan(texts, |text| text, compare_texts)
            }
            DataType::Boolean => self.scan(array.as_boolean().values().iter(), |flag| flag, Ord::cmp),
            // Binary values have no text, and are only counted.
            _ => {
                let texts = render::to_text(array, |_, _| {});
                let has_text = texts.null_count() == 0;
                return if has_text { self.add(&(Arc::new(texts) as _), batch) } else { Ok(()) };
            }
        );
        let Some([least, greatest]) = extremes else { return Ok(()) };
        let one = |row: usize| {
            take(array, &UInt64Array::from(vec![row as u64]), None).map_err(Error::from)
        };
        self.note(Some(one(least)?), Some(one(greatest)?), Some((batch, one(0)?)));
        Ok(())
    }

    /// Counts the values by their keys, and finds the rows of the least and the greatest.
    #[inline(always)]
    fn scan<T: Copy, K: Hash>(
        &mut self,
        values: impl Iterator<Item = T>,
        key: impl Fn(T) -> K,
        order: impl Fn(&T, &T) -> Ordering,
    ) -> Option<[usize; 2]> {
        let mut values = values.enumerate().peekable();
        let first = *values.peek()?;
        let (mut least, mut greatest) = (first, first);
        for (row, value) in values {
            self.distinct.add(key(value));
            if order(&value, &least.1).is_lt() {
                least = (row, value);
            } else if order(&value, &greatest.1).is_gt() {
                greatest = (row, value);
            }
        }
        Some([least.0, greatest.0])
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.distinct.merge(other.distinct);
        self.note(other.least, other.greatest, other.first);
    }

    fn note(
        &mut self,
        least: Option<ArrayRef>,
        greatest: Option<ArrayRef>,
        first: Option<(u64, ArrayRef)>,
    ) {
        let order = |one: &ArrayRef, other: &ArrayRef| {
            let compare = make_comparator(one, other, SortOptions::default());
            compare.expect("a path's values have one plain type")(0, 0)
        };
        self.least = self.least.take().into_iter().chain(least).min_by(order);
        self.greatest = self.greatest.take().into_iter().chain(greatest).max_by(order);
        self.first = self.first.take().into_iter().chain(first).min_by_key(|(batch, _)| *batch);
    }
}

/// The first bytes nearly always tell, which spares a call.
#[inline(always)]
fn compare_texts(one: &&[u8], other: &&[u8]) -> Ordering {
    one.first().cmp(&other.first()).then_with(|| one.cmp(other))
}
