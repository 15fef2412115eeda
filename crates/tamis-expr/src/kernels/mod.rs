//! The loops behind functions. Typing has already given their arguments the types they expect.

pub(crate) mod arithmetic;
pub(crate) mod calendar;
pub(crate) mod checksum;
pub(crate) mod compare;
mod letter_case;
pub(crate) mod lists;
pub(crate) mod math;
mod plain_pattern;
pub(crate) mod strings;
pub(crate) mod temporal;
pub(crate) mod text_methods;
mod vectors;

use arrow::array::{Array, ArrayRef, Datum};
use arrow::buffer::NullBuffer;

use crate::Typed;

/// A column, or one value that stands for every row.
pub(crate) struct Value {
    pub array: ArrayRef,
    pub scalar: bool,
}

impl Value {
    /// The null rows of a column. A scalar has no rows of its own.
    fn column_nulls(&self) -> Option<&NullBuffer> {
        if self.scalar { None } else { self.array.nulls() }
    }
}

impl Datum for Value {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.scalar)
    }
}

fn text_option(options: &[Typed], index: usize) -> Option<&str> {
    options.get(index)?.as_literal()?.as_str()
}

/// The positions that Python's slice takes from `length` items. `options` are its three parts.
fn slice_positions(length: usize, options: &[Typed]) -> impl Iterator<Item = usize> {
    let (length, step) = (length as i64, int_option(options, 2).unwrap_or(1));
    let (first, end) = if step < 0 { (length - 1, -1) } else { (0, length) };
    let place = |index: i64| {
        (if index < 0 { index + length } else { index }).clamp(first.min(end), first.max(end))
    };
    let start = int_option(options, 0).map_or(first, place);
    let stop = int_option(options, 1).map_or(end, place);
    std::iter::successors(Some(start), move |at| at.checked_add(step))
        .take_while(move |at| (stop - at).signum() * step.signum() > 0)
        .map(|at| at as usize)
}

fn int_option(options: &[Typed], index: usize) -> Option<i64> {
    options.get(index)?.as_literal()?.as_int()
}
