//! What rolling and exponential windows share: they go over a group's numbers in order, and keep
//! all that they need of the earlier ones.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use tamis_expr::convert::conform;
use tamis_run::{Error, ErrorKind, Result, Run};

/// How many rows are made into points at a time, which then stay in the cache.
const PIECE: usize = 2048;

/// A row as a window sees it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    /// Its time, if the rows have one.
    pub place: i64,
    /// NaN if it is null, or if `other` is.
    pub value: f64,
    /// The second number of a covariance. Otherwise it is the value again.
    pub other: f64,
}

impl Point {
    pub(super) fn is_null(self) -> bool {
        self.value.is_nan()
    }
}

pub(super) trait Scan: Send {
    /// Forgets the rows so far, since another group starts.
    fn restart(&mut self);

    /// Adds a result for each point in turn, with NaN for null. One that needs later rows waits.
    fn extend(&mut self, points: &[Point], results: &mut Vec<f64>) -> Result<()>;

    /// Adds the results that still wait, since the group has ended.
    fn finish(&mut self, _results: &mut Vec<f64>) {}

    /// The memory that it holds.
    fn bytes(&self) -> usize {
        0
    }
}

/// The input of a window. It is one column, or a struct of the values, perhaps the other values,
/// and perhaps the times, which alone are integers.
struct Numbers {
    values: Float64Array,
    others: Option<Float64Array>,
    times: Option<Int64Array>,
}

impl Numbers {
    /// With `only_counts`, a lone column can be of any type.
    fn of(input: &ArrayRef, only_counts: bool) -> Result<Self> {
        let floats = |array: &ArrayRef| -> Result<Float64Array> {
            if only_counts {
                return Ok(Float64Array::new(vec![0.0; array.len()].into(), array.logical_nulls()));
            }
            Ok(conform(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
        };
        let members = input.as_struct_opt().filter(|all| is_tuple(all.data_type()));
        let Some([values, rest @ ..]) = members.map(|all| all.columns()) else {
            return Ok(Self { values: floats(input)?, others: None, times: None });
        };
        let others = rest.iter().find_map(|own| own.as_primitive_opt::<Float64Type>()).cloned();
        let times = rest.iter().find_map(|own| own.as_primitive_opt::<Int64Type>()).cloned();
        if times.as_ref().is_some_and(|times| times.null_count() > 0) {
            return Err(Error::new(ErrorKind::UnfitValues, "the times of a window have a null"));
        }
        Ok(Self { values: floats(values)?, others, times })
    }

    fn point(&self, row: usize) -> Point {
        // pandas leaves infinities out of a window.
        let number = |numbers: &Float64Array| match numbers.value(row) {
            number if number.is_finite() && numbers.is_valid(row) => number,
            _ => f64::NAN,
        };
        let value = number(&self.values);
        let other = self.others.as_ref().map_or(value, number);
        let place = self.times.as_ref().map_or(0, |times| times.value(row));
        Point { place, value: if other.is_nan() { other } else { value }, other }
    }
}

/// Whether it is the type of several inputs, as `Function::Tuple` joins them.
pub(super) fn is_tuple(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(members) if members.find("0").is_some())
}

/// `input` holds one group after another, within `bounds`. The first goes on from the rows that
/// `scan` has seen, and the last goes on later unless `ends_here`.
pub(super) fn over_groups(
    scan: &mut dyn Scan,
    input: &ArrayRef,
    only_counts: bool,
    (bounds, ends_here): (&[usize], bool),
    run: &Run,
) -> Result<ArrayRef> {
    let numbers = Numbers::of(input, only_counts)?;
    let (mut points, mut results) = (Vec::new(), Vec::with_capacity(input.len()));
    for (number, ends) in bounds.windows(2).enumerate() {
        if number > 0 {
            scan.finish(&mut results);
            scan.restart();
        }
        for start in (ends[0]..ends[1]).step_by(PIECE) {
            points.clear();
            points.extend((start..ends[1].min(start + PIECE)).map(|row| numbers.point(row)));
            if number % 1024 == 0 || points.len() > 1024 {
                run.check()?;
            }
            scan.extend(&points, &mut results)?;
        }
    }
    if ends_here {
        scan.finish(&mut results);
    }
    Ok(with_nulls(results))
}

pub(super) fn with_nulls(results: Vec<f64>) -> ArrayRef {
    let valid = BooleanBuffer::collect_bool(results.len(), |row| !results[row].is_nan());
    Arc::new(Float64Array::new(results.into(), Some(NullBuffer::new(valid))))
}
