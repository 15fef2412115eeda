//! numpy's functions of numbers, under numpy's names.

use std::f64::consts::LN_2;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, PrimitiveArray};
use arrow::compute::binary;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type};

#[derive(Clone, Copy)]
pub(crate) enum Math {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    Bitwise(fn(i64, i64) -> i64),
}

impl Math {
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Math::{Binary, Bitwise, Unary};
        Some(match name {
            "sqrt" => Unary(f64::sqrt),
            "cbrt" => Unary(f64::cbrt),
            "exp" => Unary(f64::exp),
            "exp2" => Unary(f64::exp2),
            "expm1" => Unary(f64::exp_m1),
            "log" => Unary(f64::ln),
            "log2" => Unary(f64::log2),
            "log10" => Unary(f64::log10),
            "log1p" => Unary(f64::ln_1p),
            "sin" => Unary(f64::sin),
            "cos" => Unary(f64::cos),
            "tan" => Unary(f64::tan),
            "arcsin" => Unary(f64::asin),
            "arccos" => Unary(f64::acos),
            "arctan" => Unary(f64::atan),
            "sinh" => Unary(f64::sinh),
            "cosh" => Unary(f64::cosh),
            "tanh" => Unary(f64::tanh),
            "arcsinh" => Unary(f64::asinh),
            "arccosh" => Unary(f64::acosh),
            "arctanh" => Unary(f64::atanh),
            "floor" => Unary(f64::floor),
            "ceil" => Unary(f64::ceil),
            "trunc" => Unary(f64::trunc),
            "rint" => Unary(f64::round_ties_even),
            "arctan2" => Binary(f64::atan2),
            "hypot" => Binary(f64::hypot),
            "copysign" => Binary(f64::copysign),
            "fmod" => Binary(|a, b| a % b),
            "logaddexp" => Binary(log_of_sum),
            "bitwise_and" => Bitwise(|a, b| a & b),
            "bitwise_or" => Bitwise(|a, b| a | b),
            "bitwise_xor" => Bitwise(|a, b| a ^ b),
            "left_shift" => Bitwise(|a, by| if (0..64).contains(&by) { a << by } else { 0 }),
            "right_shift" => Bitwise(|a, by| a >> (by as u64).min(63)),
            "gcd" => Bitwise(greatest_divisor),
            _ => return None,
        })
    }

    /// How many operands it takes, and the type of those and of the result.
    pub(crate) fn signature(self) -> (usize, DataType) {
        match self {
            Math::Unary(_) => (1, DataType::Float64),
            Math::Binary(_) => (2, DataType::Float64),
            Math::Bitwise(_) => (2, DataType::Int64),
        }
    }

    pub(crate) fn apply(self, operands: &[ArrayRef]) -> ArrayRef {
        match self {
            Math::Unary(of) => {
                Arc::new(operands[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(of))
            }
            Math::Binary(of) => of_pairs::<Float64Type>(operands, of),
            Math::Bitwise(of) => of_pairs::<Int64Type>(operands, of),
        }
    }
}

fn of_pairs<T: ArrowPrimitiveType>(
    operands: &[ArrayRef],
    of: fn(T::Native, T::Native) -> T::Native,
) -> ArrayRef {
    let (left, right) = (operands[0].as_primitive::<T>(), operands[1].as_primitive::<T>());
    let results: PrimitiveArray<T> = binary(left, right, of).expect("one length");
    Arc::new(results)
}

/// `ln(exp(a) + exp(b))`, without the overflow.
fn log_of_sum(a: f64, b: f64) -> f64 {
    if a == b { a + LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

fn greatest_divisor(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a as i64
}
