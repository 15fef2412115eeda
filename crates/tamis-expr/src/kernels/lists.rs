//! Functions of lists. A null list gives a null, except that it contains nothing.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, ListArray, StringBuilder, StructArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Int64Type};

use super::compare::compare;
use super::{Value, int_option, slice_positions, text_option};
use crate::{Failure, Function as F, Typed};

/// The functions whose only other arguments are constants.
pub(crate) fn apply(function: F, list: &ListArray, options: &[Typed], to: &DataType) -> ArrayRef {
    match function {
        F::ListGet => get(list, int_option(options, 0).unwrap_or_default()),
        F::ListJoin => join(list, text_option(options, 0).unwrap_or_default()),
        F::ListSlice => slice(list, options),
        F::ListCount => count(list),
        F::ListFlatten => flatten(list),
        F::ListEnumerate => enumerate(list, to),
        F::ListLength => {
            let lengths = list.offsets().lengths().map(|length| length as i64);
            Arc::new(Int64Array::new(lengths.collect(), list.nulls().cloned()))
        }
        other => unreachable!("{other} takes no list"),
    }
}

/// The same lists, with other items in the places of theirs.
pub(crate) fn with_items(list: &ListArray, items: ArrayRef) -> ArrayRef {
    lists_of(items, list.offsets().clone(), list)
}

/// A list of each value alone.
pub(crate) fn of_one(values: &ArrayRef) -> ArrayRef {
    lists_of(Arc::clone(values), OffsetBuffer::from_repeated_length(1, values.len()), values)
}

/// Whether some item of a row's list equals its value. A constant null equals a null item.
pub(crate) fn contains(list: &ListArray, wanted: Value) -> BooleanBuffer {
    let items = Value { array: Arc::clone(list.values()), scalar: false };
    let is_equal = if wanted.array.data_type() == &DataType::Null {
        let nulls = items.array.logical_nulls().filter(|_| wanted.scalar);
        nulls.map_or(BooleanBuffer::new_unset(items.array.len()), |nulls| !nulls.inner())
    } else if wanted.scalar {
        compare(F::Equal, &items, &wanted)
    } else {
        let mut rows = vec![None; items.array.len()];
        (0..list.len()).for_each(|row| rows[items_of(list, row)].fill(Some(row as u32)));
        let array = picked(&wanted.array, rows.into());
        compare(F::Equal, &items, &Value { array, scalar: false })
    };
    BooleanBuffer::collect_bool(list.len(), |row| items_of(list, row).any(|at| is_equal.value(at)))
}

fn count(list: &ListArray) -> ArrayRef {
    let nulls = list.values().logical_nulls();
    let is_valid = |at: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*at));
    let counts = (0..list.len()).map(|row| items_of(list, row).filter(is_valid).count() as i64);
    Arc::new(Int64Array::new(counts.collect(), list.nulls().cloned()))
}

/// A negative index counts from the end.
fn get(list: &ListArray, index: i64) -> ArrayRef {
    let distance = usize::try_from(if index < 0 { !index } else { index }).unwrap_or(usize::MAX);
    let positions = (0..list.len()).map(|row| {
        let mut items = items_of(list, row);
        let position = if index < 0 { items.nth_back(distance) } else { items.nth(distance) };
        position.map(|at| at as u32)
    });
    picked(list.values(), positions.collect())
}

fn slice(list: &ListArray, options: &[Typed]) -> ArrayRef {
    let (mut positions, mut lengths) = (Vec::new(), Vec::with_capacity(list.len()));
    for row in 0..list.len() {
        let (before, items) = (positions.len(), items_of(list, row));
        positions.extend(slice_positions(items.len(), options).map(|at| (items.start + at) as u32));
        lengths.push(positions.len() - before);
    }
    lists_of(picked(list.values(), positions.into()), OffsetBuffer::from_lengths(lengths), list)
}

/// Null items are left out.
fn join(list: &ListArray, separator: &str) -> ArrayRef {
    let texts = list.values().as_string::<i32>();
    let (mut joined, mut text) = (StringBuilder::new(), String::new());
    for row in 0..list.len() {
        text.clear();
        for (nth, at) in items_of(list, row).filter(|at| texts.is_valid(*at)).enumerate() {
            if nth > 0 {
                text.push_str(separator);
            }
            text.push_str(texts.value(at));
        }
        joined.append_option(list.is_valid(row).then_some(&text));
    }
    Arc::new(joined.finish())
}

fn flatten(outer: &ListArray) -> ArrayRef {
    let inner = outer.values().as_list::<i32>();
    let (mut positions, mut lengths) = (Vec::new(), Vec::with_capacity(outer.len()));
    for row in 0..outer.len() {
        let before = positions.len();
        let items = items_of(outer, row).flat_map(|list| items_of(inner, list));
        positions.extend(items.map(|at| at as u32));
        lengths.push(positions.len() - before);
    }
    lists_of(picked(inner.values(), positions.into()), OffsetBuffer::from_lengths(lengths), outer)
}

/// Pairs each item with its index, as the structs in the lists of type `to`.
fn enumerate(list: &ListArray, to: &DataType) -> ArrayRef {
    let DataType::List(pair) = to else { unreachable!("typed as a list") };
    let DataType::Struct(fields) = pair.data_type() else { unreachable!("typed as pairs") };
    let mut indices = vec![0_i64; list.values().len()];
    for row in 0..list.len() {
        items_of(list, row).zip(0..).for_each(|(at, index)| indices[at] = index);
    }
    let members = vec![Arc::new(Int64Array::from(indices)) as ArrayRef, Arc::clone(list.values())];
    with_items(list, Arc::new(StructArray::new(fields.clone(), members, None)))
}

/// Pairs each item with the one in its place in `other`, as the structs in the lists of type `to`.
pub(crate) fn zip(list: &ListArray, other: &ListArray, to: &DataType) -> ArrayRef {
    let DataType::List(pair) = to else { unreachable!("typed as a list") };
    let DataType::Struct(fields) = pair.data_type() else { unreachable!("typed as pairs") };
    let mut places = vec![None; list.values().len()];
    for row in 0..list.len() {
        items_of(list, row)
            .zip(items_of(other, row))
            .for_each(|(at, its)| places[at] = Some(its as u32));
    }
    let members = vec![Arc::clone(list.values()), picked(other.values(), places.into())];
    with_items(list, Arc::new(StructArray::new(fields.clone(), members, None)))
}

/// Lists of one length, with each item at its place. An item whose place is outside is left out.
pub(crate) fn scatter(
    list: &ListArray,
    places: &ListArray,
    length: usize,
    failures: &mut Vec<Failure>,
) -> ArrayRef {
    let fits = list.len().checked_mul(length).is_some_and(|all| i32::try_from(all).is_ok());
    if !fits {
        let message = format!("{length} columns are too many for so many rows");
        failures.push(Failure::new(0, length.to_string(), message));
    }
    let length = if fits { length } else { 0 };
    let wanted = places.values().as_primitive::<Int64Type>();
    let mut sources = vec![None; list.len() * length];
    for row in 0..list.len() {
        let own = &mut sources[row * length..][..length];
        for (at, its) in items_of(list, row).zip(items_of(places, row)) {
            let place = usize::try_from(wanted.value(its)).unwrap_or(usize::MAX);
            if wanted.is_valid(its) && place < length {
                own[place] = Some(at as u32);
            }
        }
    }
    let offsets = OffsetBuffer::from_lengths(std::iter::repeat_n(length, list.len()));
    lists_of(picked(list.values(), sources.into()), offsets, list)
}

/// Where a row's items are among the values of all the lists.
fn items_of(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    if list.is_valid(row) { offsets[row] as usize..offsets[row + 1] as usize } else { 0..0 }
}

fn picked(values: &ArrayRef, positions: UInt32Array) -> ArrayRef {
    take(values, &positions, None).expect("in bounds")
}

/// Lists that are null where `rows` are.
fn lists_of(items: ArrayRef, offsets: OffsetBuffer<i32>, rows: &dyn Array) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(ListArray::new(field, offsets, items, rows.logical_nulls()))
}
