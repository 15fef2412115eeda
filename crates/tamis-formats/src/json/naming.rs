//! The columns that JSON's keys make. Each has the type that its values share.

use arrow::datatypes::DataType;
use tamis_scan::{ColumnSpec, Kind, Pick, Reading, Shape, Spans};

/// An integer that a float would round.
pub(super) const PAST_FLOAT: Kind = Kind::detail(0);
/// An integer that needs over 64 bits.
pub(super) const PAST_INT: Kind = Kind::detail(1);
/// A number that only text holds.
pub(super) const PAST_DECIMAL: Kind = Kind::detail(2);
/// A number of at most four decimals that a float would round.
pub(super) const LONG_AMOUNT: Kind = Kind::detail(3);
/// A float with more decimals than that, an exponent, or too many digits for a decimal.
pub(super) const PAST_AMOUNT: Kind = Kind::detail(4);

pub(super) fn columns(object: &Shape) -> Vec<ColumnSpec> {
    object.columns(reading)
}

fn reading(value: &Shape) -> Reading {
    let kinds = value.facts.kinds;
    // PHP and Lua write an empty map as `[]`.
    let has_items = || value.children.iter().any(|child| &*child.key == Spans::ITEMS);
    let arrays_are_maps = value.style.is_map && kinds.has(Kind::OBJECT) && !has_items();
    let is_present =
        |family: &Kind| kinds.has(*family) && !(arrays_are_maps && *family == Kind::ARRAY);
    let numbers = Kind::INT | Kind::FLOAT;
    let families = [Kind::TEXT, numbers, Kind::BOOL, Kind::OBJECT, Kind::ARRAY];
    let mut present = families.into_iter().filter(is_present);
    let assumed = value.style.is_map.then_some(Kind::OBJECT);
    let Some(family) = present.next().or(assumed) else { return Reading::Null { objects: false } };
    if present.next().is_some() {
        return Reading::JsonText { quote_len: 1 };
    }
    match family {
        Kind::TEXT => Reading::Text(Kind::TEXT, None),
        Kind::BOOL => Reading::converted(Kind::BOOL, DataType::Boolean),
        Kind::ARRAY => Reading::items(value, reading),
        Kind::OBJECT if value.style.is_map => Reading::map(value, Pick::Last, reading),
        Kind::OBJECT => Reading::Struct(columns(value)),
        _ => match number_type(kinds) {
            Some(to) => Reading::converted(numbers, to),
            None => Reading::JsonText { quote_len: 1 },
        },
    }
}

/// The type that holds numbers of all these kinds without changing any.
fn number_type(kinds: Kind) -> Option<DataType> {
    if kinds.has(PAST_DECIMAL) {
        None
    } else if kinds.has(LONG_AMOUNT) {
        (!kinds.has(PAST_AMOUNT | PAST_INT)).then_some(DataType::Decimal128(38, 4))
    } else if kinds.has(Kind::FLOAT) {
        (!kinds.has(PAST_FLOAT)).then_some(DataType::Float64)
    } else if kinds.has(PAST_INT) {
        Some(DataType::Decimal128(38, 0))
    } else {
        Some(DataType::Int64)
    }
}
