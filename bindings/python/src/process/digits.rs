//! A column of decimals has one scale, so its values share 38 digits between them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type};
use pyo3::prelude::*;
use pyo3::types::PyString;
use tamis::expr::Failure;

use crate::from_objects::array_of;
use crate::to_objects::objects;

const MOST: i32 = DECIMAL128_MAX_PRECISION as i32;

/// The most digits that some decimals have had on each side of their point.
#[derive(Clone, Copy, Default)]
struct Width {
    before: i32,
    after: i32,
}

/// The width so far of each decimal, by its path.
#[derive(Clone, Default)]
pub(super) struct Digits(HashMap<String, Width>);

impl Digits {
    /// Counts the array's decimals, unless they do not fit with those before them.
    pub(super) fn admit(&mut self, name: &str, array: &ArrayRef) -> bool {
        self.with(name, array).map(|wider| self.0.extend(wider)).is_some()
    }

    /// The column, with a null and a failure for each value that does not fit with those before it.
    pub(super) fn fitted(
        &self,
        py: Python,
        name: &str,
        array: &ArrayRef,
        failures: &mut Vec<Failure>,
    ) -> PyResult<ArrayRef> {
        if self.with(name, array).is_some() {
            return Ok(Arc::clone(array));
        }
        let trimmed = py.import("tamis.validation.plain")?.getattr("without_trailing_zeros")?;
        let (key, mut so_far, mut kept) = (PyString::new(py, name), self.clone(), Vec::new());
        for (row, value) in objects(py, array)?.into_iter().enumerate() {
            let value = trimmed.call1((value,))?;
            let own = (!value.is_none()).then(|| value.clone());
            let fits = so_far.admit(name, &array_of(&key, std::slice::from_ref(&own))?);
            if !fits {
                let shown = format!("{value:?}");
                let text = tamis::expr::excerpt(&shown).into_owned();
                let message = format!("with {text}, a column of decimals would pass {MOST} digits");
                let failure = Failure::new(row, text, message);
                failures.push(Failure { column: Some(name.to_owned()), ..failure });
            }
            kept.push(if fits { own } else { None });
        }
        array_of(&key, &kept)
    }

    /// The digits that the array's paths would then have; None if any would have too many.
    fn with(&self, path: &str, array: &ArrayRef) -> Option<Vec<(String, Width)>> {
        match array.data_type() {
            DataType::Decimal128(_, scale) => {
                let (values, scale) = (array.as_primitive::<Decimal128Type>(), i32::from(*scale));
                let largest = values.iter().flatten().map(i128::unsigned_abs).max();
                let digits = largest.and_then(u128::checked_ilog10).map_or(0, |log| log as i32 + 1);
                let Width { before, after } = self.0.get(path).copied().unwrap_or_default();
                let (before, after) = (before.max(digits - scale), after.max(scale));
                (before + after <= MOST).then(|| vec![(path.to_owned(), Width { before, after })])
            }
            DataType::Decimal256(..) => None,
            DataType::List(_) => self.with(path, array.as_list::<i32>().values()),
            DataType::Map(..) => self.with(path, array.as_map().values()),
            DataType::Struct(fields) => {
                let mut all = Vec::new();
                for (field, member) in fields.iter().zip(array.as_struct().columns()) {
                    all.extend(self.with(&format!("{path}\0{}", field.name()), member)?);
                }
                Some(all)
            }
            _ => Some(Vec::new()),
        }
    }
}
