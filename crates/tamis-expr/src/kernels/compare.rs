//! Comparisons. They are never null: a null operand makes them false.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int64Type,
};
use foldhash::fast::FixedState;

use super::Value;
use super::vectors::{self, Operand};
use crate::Function as F;
use crate::text::Texts;

pub(crate) fn true_rows(array: &BooleanArray) -> BooleanBuffer {
    array.nulls().map_or(array.values().clone(), |nulls| array.values() & nulls.inner())
}

/// `left` is a column.
pub(crate) fn compare(function: F, left: &Value, right: &Value) -> BooleanBuffer {
    if right.scalar && right.array.is_null(0) {
        return BooleanBuffer::new_unset(left.array.len());
    }
    let result = match left.array.data_type() {
        other if other != right.array.data_type() => Ok(mixed(function, left, right)),
        // Arrow orders NaN and the two zeros; Python does not.
        DataType::Float64 => Ok(numbers::<Float64Type>(function, left, right)),
        DataType::Int64 => Ok(numbers::<Int64Type>(function, left, right)),
        DataType::Date32 => Ok(numbers::<Date32Type>(function, left, right)),
        _ => match function {
            F::Equal => cmp::eq(left, right),
            F::Less => cmp::lt(left, right),
            F::LessOrEqual => cmp::lt_eq(left, right),
            F::Greater => cmp::gt(left, right),
            _ => cmp::gt_eq(left, right),
        },
    };
    true_rows(&result.expect("typed alike"))
}

/// An integer against a float, exactly.
fn mixed(function: F, left: &Value, right: &Value) -> BooleanArray {
    let flipped = left.array.data_type() == &DataType::Float64;
    let (ints, floats) = if flipped { (right, left) } else { (left, right) };
    let (a, b) =
        (ints.array.as_primitive::<Int64Type>(), floats.array.as_primitive::<Float64Type>());
    let nulls = NullBuffer::union(left.array.nulls(), right.column_nulls());
    let values = BooleanBuffer::collect_bool(left.array.len(), |row| {
        let (a, b) = (
            a.value(if ints.scalar { 0 } else { row }),
            b.value(if floats.scalar { 0 } else { row }),
        );
        let order = (a as f64)
            .partial_cmp(&b)
            .map(|order| order.then_with(|| i128::from(a).cmp(&(b as i128))));
        order
            .map(|order| if flipped { order.reverse() } else { order })
            .is_some_and(|order| function.holds_for(order))
    });
    BooleanArray::new(values, nulls)
}

fn numbers<T: ArrowPrimitiveType>(function: F, left: &Value, right: &Value) -> BooleanArray {
    let [a, b] = [left, right].map(|side| side.array.as_primitive::<T>());
    let nulls = NullBuffer::union(a.nulls(), right.column_nulls());
    let (a, b) = (a.values(), Operand::new(b.values(), right.scalar));
    let values = match function {
        F::Equal => vectors::test(a, b, |a, b| a == b),
        F::Less => vectors::test(a, b, |a, b| a < b),
        F::LessOrEqual => vectors::test(a, b, |a, b| a <= b),
        F::Greater => vectors::test(a, b, |a, b| a > b),
        _ => vectors::test(a, b, |a, b| a >= b),
    };
    BooleanArray::new(values, nulls)
}

/// Compares one masked word per row, so that a rare match costs no mispredicted branch.
pub(crate) fn equal_text(texts: Texts, wanted: &str) -> BooleanBuffer {
    let wanted = wanted.as_bytes();
    let mut padded = [0; 16];
    let Some(head) = padded.get_mut(..wanted.len()).filter(|head| !head.is_empty()) else {
        return texts.test(|span| !span.is_null() && texts.bytes_of(span) == wanted);
    };
    head.copy_from_slice(wanted);
    let (word, mask) = (u128::from_le_bytes(padded), u128::MAX >> (128 - 8 * wanted.len()));
    texts.test(|span| match texts.window(span.start()) {
        Some(window) => (span.len() == wanted.len()) & (u128::from_le_bytes(window) & mask == word),
        None => texts.bytes_of(span) == wanted,
    })
}

/// The right side of `isin`.
#[derive(Debug, Default)]
pub struct ValueSet {
    texts: HashSet<Vec<u8>, FixedState>,
    keys: HashSet<i128, FixedState>,
}

impl ValueSet {
    pub(crate) fn extend(&mut self, values: &ArrayRef) {
        match values.as_string_opt::<i32>() {
            Some(texts) => self.texts.extend(texts.iter().flatten().map(Vec::from)),
            None => self.keys.extend(keys(values).into_iter().flatten()),
        }
    }

    pub(crate) fn test_texts(&self, texts: Texts) -> BooleanBuffer {
        texts.test(|span| !span.is_null() && self.texts.contains(texts.bytes_of(span)))
    }

    pub(crate) fn test(&self, array: &ArrayRef) -> BooleanBuffer {
        keys(array).iter().map(|key| key.is_some_and(|key| self.keys.contains(&key))).collect()
    }
}

/// An integer for each value, equal where the values are.
fn keys(array: &ArrayRef) -> Vec<Option<i128>> {
    match array.data_type() {
        DataType::Float64 => {
            let bits = |value: f64| (!value.is_nan()).then(|| (value + 0.0).to_bits().into());
            array.as_primitive::<Float64Type>().iter().map(|value| bits(value?)).collect()
        }
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().iter().collect(),
        _ => match cast(array, &DataType::Int64) {
            Ok(ints) => {
                ints.as_primitive::<Int64Type>().iter().map(|v| v.map(i128::from)).collect()
            }
            Err(_) => vec![None; array.len()],
        },
    }
}
