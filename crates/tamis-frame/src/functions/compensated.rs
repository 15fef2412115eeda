//! A sum of floats that carries its rounding errors along.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Float64Type;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CompensatedSum {
    pub sum: f64,
    error: f64,
}

impl CompensatedSum {
    pub(crate) fn add_all(&mut self, arrays: &[ArrayRef]) {
        let mut total = *self;
        each(arrays, |_, value| total.add(value));
        *self = total;
    }

    pub(crate) fn add_by_group(
        totals: &mut [CompensatedSum],
        arrays: &[ArrayRef],
        groups: &[usize],
    ) {
        each(arrays, |row, value| totals[groups[row]].add(value));
    }

    #[inline(always)]
    fn add(&mut self, value: f64) {
        let sum = self.sum + value;
        let added = sum - self.sum;
        self.error += (self.sum - (sum - added)) + (value - added);
        self.sum = sum;
    }

    /// Beside an infinite sum, the error is NaN.
    pub(crate) fn error(&self) -> f64 {
        if self.sum.is_finite() { self.error } else { 0.0 }
    }

    pub(crate) fn value(&self) -> f64 {
        self.sum + self.error()
    }
}

/// Calls `add` with the row and value of everything in `arrays` that is not null.
#[inline(always)]
fn each(arrays: &[ArrayRef], mut add: impl FnMut(usize, f64)) {
    for array in arrays {
        let values = array.as_primitive::<Float64Type>().values();
        match array.nulls().map(NullBuffer::valid_indices) {
            Some(rows) => rows.for_each(|row| add(row, values[row])),
            None => values.iter().enumerate().for_each(|(row, value)| add(row, *value)),
        }
    }
}
