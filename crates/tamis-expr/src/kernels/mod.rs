//! The loops behind functions. Typing has already given their arguments the types they expect.

pub(crate) mod arithmetic;
pub(crate) mod compare;
pub(crate) mod lists;
pub(crate) mod strings;
pub(crate) mod temporal;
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

fn int_option(options: &[Typed], index: usize) -> Option<i64> {
    options.get(index)?.as_literal()?.as_int()
}
