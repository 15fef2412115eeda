//! Python's arithmetic, except that an integer or a decimal that overflows fails its row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, new_null_array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::nullif;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type};
use fearless_simd::dispatch;

use super::Value;
use super::vectors::{self, Operand};
use crate::convert::relabel;
use crate::render::value_text;
use crate::simd::level;
use crate::{Failure, Function as F};

const DECIMAL_BOUND: i128 = 10i128.pow(38);

/// Dispatches on the function once, outside the loop.
macro_rules! checked {
    ($function:expr, $pairs:expr, $type:ty, $keep:expr) => {
        match $function {
            F::Add => $pairs.map::<$type>(|a, b| a.checked_add(b).filter($keep)),
            F::Subtract => $pairs.map::<$type>(|a, b| a.checked_sub(b).filter($keep)),
            F::Multiply => $pairs.map::<$type>(|a, b| a.checked_mul(b).filter($keep)),
            F::FloorDivide => $pairs.map::<$type>(|a, b| {
                let (quotient, rest) = (a.checked_div(b)?, a.checked_rem(b)?);
                Some(if rest != 0 && (rest < 0) != (b < 0) { quotient - 1 } else { quotient })
            }),
            F::Modulo => $pairs.map::<$type>(|a, b| {
                let rest = (b != 0).then(|| a.wrapping_rem(b))?;
                Some(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
            }),
            _ => $pairs.map::<$type>(|a, b| a.checked_pow(u32::try_from(b).ok()?)),
        }
    };
}

pub(crate) fn binary(
    function: F,
    left: &Value,
    right: &Value,
    rows: usize,
    result: &DataType,
    failures: &mut Vec<Failure>,
) -> ArrayRef {
    if [left, right].iter().any(|side| side.scalar && side.array.is_null(0)) {
        return new_null_array(result, rows);
    }
    let pairs = Pairs { left, right, rows };
    let (array, failed) = match result {
        DataType::Float64 => match function {
            F::Add => pairs.map::<Float64Type>(|a, b| Some(a + b)),
            F::Subtract => pairs.map::<Float64Type>(|a, b| Some(a - b)),
            F::Multiply => pairs.map::<Float64Type>(|a, b| Some(a * b)),
            F::Divide => pairs.map::<Float64Type>(|a, b| Some(a / b)),
            F::FloorDivide => pairs.map::<Float64Type>(|a, b| Some(floor_divide(a, b))),
            F::Modulo => pairs.map::<Float64Type>(|a, b| Some(modulo(a, b))),
            _ => pairs.map::<Float64Type>(|a, b| {
                Some(if b == 0.5 && a > 0.0 { a.sqrt() } else { a.powf(b) })
            }),
        },
        DataType::Decimal128(..) => {
            checked!(function, pairs, Decimal128Type, |value| value.abs() < DECIMAL_BOUND)
        }
        _ if let Some(array) = pairs.small_integers(function) => (array, Vec::new()),
        _ => checked!(function, pairs, Int64Type, |_| true),
    };
    let side = |side: &Value, row| value_text(&side.array, if side.scalar { 0 } else { row });
    let array = if array.data_type() == result { array } else { relabel(&array, result.clone()) };
    report(array, &failed, failures, |row| {
        let (left, right) = (side(left, row), side(right, row));
        let why = match function {
            F::FloorDivide | F::Modulo if right.parse() == Ok(0.0) => "divides by zero",
            F::Power if right.starts_with('-') => "is not a whole number",
            _ => "overflows",
        };
        (format!("{left} {function} {right}"), why)
    })
}

pub(crate) fn unary(
    function: F,
    array: &ArrayRef,
    digits: i64,
    failures: &mut Vec<Failure>,
) -> ArrayRef {
    let exact = |value: i128, scale: i8| match function {
        F::Negate => Some(-value),
        F::Abs => Some(value.abs()),
        F::Truncate => Some(value - value % 10i128.pow(scale.max(0) as u32)),
        _ => round_half_even(value, i64::from(scale).saturating_sub(digits)),
    };
    let value = Value { array: Arc::clone(array), scalar: false };
    let each = Pairs { left: &value, right: &value, rows: array.len() };
    let (result, failed) = match *array.data_type() {
        DataType::Float64 => each.map::<Float64Type>(|value, _| match function {
            F::Negate => Some(-value),
            F::Abs => Some(value.abs()),
            F::Truncate => Some(value.trunc()),
            F::RoundScaled if digits > 0 => {
                let unit = 10f64.powi(digits.min(308) as i32);
                Some(
                    Some((value * unit).round_ties_even() / unit)
                        .filter(|near| near.is_finite())
                        .unwrap_or(value),
                )
            }
            _ => Some(round_float(value, digits)),
        }),
        DataType::Decimal128(_, scale) => each.map::<Decimal128Type>(|value, _| {
            exact(value, scale).filter(|value| value.abs() < DECIMAL_BOUND)
        }),
        _ => each.map::<Int64Type>(|value, _| exact(value.into(), 0)?.try_into().ok()),
    };
    report(relabel(&result, array.data_type().clone()), &failed, failures, |row| {
        (format!("{function}({})", value_text(array, row)), "overflows")
    })
}

pub(crate) fn nan_to_null(array: ArrayRef) -> ArrayRef {
    let Ok(floats) = arrow::compute::cast(&array, &DataType::Float64) else { return array };
    let floats = floats.as_primitive::<Float64Type>();
    if !floats.values().iter().fold(false, |any, value| any | value.is_nan()) {
        return array;
    }
    nullif(&array, &BooleanArray::from_unary(floats, f64::is_nan)).unwrap_or(array)
}

fn report(
    array: ArrayRef,
    failed: &[usize],
    failures: &mut Vec<Failure>,
    describe: impl Fn(usize) -> (String, &'static str),
) -> ArrayRef {
    if failed.is_empty() {
        return array;
    }
    let mut mask = vec![false; array.len()];
    for &row in failed {
        let (text, why) = describe(row);
        failures.push(Failure::new(row, &text, format!("{text} {why}")));
        mask[row] = true;
    }
    nullif(&array, &BooleanArray::from(mask)).expect("one length")
}

struct Pairs<'a> {
    left: &'a Value,
    right: &'a Value,
    rows: usize,
}

impl Pairs<'_> {
    /// Checks the operands' sizes once instead of each result, which vectors can do. None if
    /// that leaves an overflow possible.
    fn small_integers(&self, function: F) -> Option<ArrayRef> {
        let bits = || {
            self.operands::<Int64Type>().map(|values| {
            let sizes = dispatch!(level(), _ => values.iter().fold(0, |all, value| all | (value ^ (value >> 63))));
            64 - sizes.leading_zeros()
        })
        };
        let divisor =
            if self.right.scalar { self.right.array.as_primitive_opt::<Int64Type>() } else { None };
        let array = match function {
            F::Add if bits().iter().all(|bits| *bits < 62) => {
                self.each::<Int64Type>(i64::wrapping_add)
            }
            F::Subtract if bits().iter().all(|bits| *bits < 62) => {
                self.each::<Int64Type>(i64::wrapping_sub)
            }
            F::Multiply if bits().iter().sum::<u32>() < 63 => {
                self.each::<Int64Type>(i64::wrapping_mul)
            }
            F::Modulo if u64::try_from(divisor?.value(0)).ok()?.is_power_of_two() => {
                self.each::<Int64Type>(|a, b| a & (b - 1))
            }
            _ => return None,
        };
        Some(Arc::new(array))
    }

    fn operands<T: ArrowPrimitiveType>(&self) -> [ScalarBuffer<T::Native>; 2] {
        [self.left, self.right].map(|side| match side.array.as_primitive_opt::<T>() {
            Some(array) => array.values().clone(),
            None => relabel(&side.array, T::DATA_TYPE).as_primitive::<T>().values().clone(),
        })
    }

    #[inline(always)]
    fn each<T: ArrowPrimitiveType>(
        &self,
        apply: impl FnMut(T::Native, T::Native) -> T::Native,
    ) -> PrimitiveArray<T> {
        let [a, b] = self.operands::<T>();
        let (a, b) = (Operand::new(&a, self.left.scalar), Operand::new(&b, self.right.scalar));
        let values = vectors::map(self.rows, a, b, apply);
        PrimitiveArray::new(
            values.into(),
            NullBuffer::union(self.left.column_nulls(), self.right.column_nulls()),
        )
    }

    /// The results, and the rows that have none.
    fn map<T: ArrowPrimitiveType>(
        &self,
        apply: impl Fn(T::Native, T::Native) -> Option<T::Native>,
    ) -> (ArrayRef, Vec<usize>) {
        let mut all_fit = true;
        let array = self.each::<T>(|a, b| {
            let result = apply(a, b);
            all_fit &= result.is_some();
            result.unwrap_or_default()
        });
        let ([a, b], at) =
            (self.operands::<T>(), |side: &Value, row| if side.scalar { 0 } else { row });
        let fails = |&row: &usize| {
            array.is_valid(row) && apply(a[at(self.left, row)], b[at(self.right, row)]).is_none()
        };
        let failed = if all_fit { Vec::new() } else { (0..self.rows).filter(fails).collect() };
        (Arc::new(array), failed)
    }
}

fn modulo(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

/// Taken from the remainder, so that `1 // 0.1` is 9 as in Python.
fn floor_divide(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if b == 0.0 {
        return a / b;
    }
    let borrow = if rest != 0.0 && (rest < 0.0) != (b < 0.0) { 1.0 } else { 0.0 };
    ((a - rest) / b - borrow).round()
}

/// Rounds to a multiple of `10^zeros`.
fn round_half_even(value: i128, zeros: i64) -> Option<i128> {
    if zeros <= 0 {
        return Some(value);
    }
    let Some(unit) = 10i128.checked_pow(zeros.min(99) as u32) else { return Some(0) };
    let (quotient, rest) = (value.div_euclid(unit), value.rem_euclid(unit));
    let up = rest > unit / 2 || (rest == unit / 2 && quotient % 2 != 0);
    (quotient + i128::from(up)).checked_mul(unit)
}

fn round_float(value: f64, digits: i64) -> f64 {
    let unit = 10f64.powi(digits.unsigned_abs().min(308) as i32);
    if digits <= 0 {
        return (value / unit).round_ties_even() * unit;
    }
    let scaled = value * unit;
    // Scaling rounds too, so near a tie only the exact decimal expansion can decide.
    let clear = scaled.abs() < 1e9 && digits <= 22 && (scaled.fract().abs() - 0.5).abs() > 1e-6;
    if clear {
        return scaled.round() / unit;
    }
    format!("{value:.*}", digits.min(400) as usize).parse().unwrap_or(value)
}
