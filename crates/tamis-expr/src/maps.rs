//! Arrow's maps. Most work on one is done on its *entries*: a list of keys, each with its value.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, Scalar, StringArray, StructArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use crate::render::to_text;

/// The members of an entry.
pub const KEY: &str = "key";
pub const VALUE: &str = "value";

fn entry_fields(key: &DataType, value: &DataType, key_may_be_null: bool) -> Fields {
    let key = Field::new(KEY, key.clone(), key_may_be_null);
    vec![key, Field::new(VALUE, value.clone(), true)].into()
}

fn entry_field(members: Fields) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(members), false))
}

/// The type that pyarrow's `map_` gives.
pub fn map_type(key: &DataType, value: &DataType) -> DataType {
    DataType::Map(entry_field(entry_fields(key, value, false)), false)
}

pub(crate) fn entries_type(key: &DataType, value: &DataType) -> DataType {
    DataType::new_list(DataType::Struct(entry_fields(key, value, true)), true)
}

/// The type of a map's [`entries`]. None for any other type.
pub fn as_entries(data_type: &DataType) -> Option<DataType> {
    key_and_value(data_type).map(|(key, value)| entries_type(key, value))
}

/// The type of the map whose [`entries`] have this type.
pub(crate) fn of_entries_type(entries: &DataType) -> DataType {
    let DataType::List(entry) = entries else { unreachable!("a list of entries") };
    let DataType::Struct(members) = entry.data_type() else { unreachable!("an entry") };
    map_type(members[0].data_type(), members[1].data_type())
}

/// The types of a map's keys and values. None for any other type.
pub fn key_and_value(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entry, _) = data_type else { return None };
    let DataType::Struct(members) = entry.data_type() else { return None };
    Some((members[0].data_type(), members[1].data_type()))
}

/// A map of `keys`, none of which may be null, and as many `values`.
pub fn new_map(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> MapArray {
    let members = entry_fields(keys.data_type(), values.data_type(), false);
    let entries = StructArray::new(members.clone(), vec![keys, values], None);
    MapArray::new(entry_field(members), offsets, entries, nulls, false)
}

/// Each map as a list of structs, without those of rows that were sliced away.
pub fn entries(map: &MapArray) -> ListArray {
    let (first, end) = (map.offsets()[0], map.offsets()[map.len()]);
    let own = map.entries().slice(first as usize, (end - first) as usize);
    let members = entry_fields(map.key_type(), map.value_type(), true);
    let own = StructArray::new(members, own.columns().to_vec(), None);
    let item = Arc::new(Field::new_list_field(own.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(map.offsets().lengths());
    ListArray::new(item, offsets, Arc::new(own), map.nulls().cloned())
}

/// Each map's value for the key that is spelled so; null where it has none.
pub(crate) fn get(map: &MapArray, key: &str) -> ArrayRef {
    let entries = entries(map);
    let pairs = entries.values().as_struct();
    let spelled = match pairs.column(0).as_string_opt::<i32>() {
        Some(keys) => keys.clone(),
        None => to_text(pairs.column(0), |_, _| {}),
    };
    let is_wanted = eq(&spelled, &Scalar::new(StringArray::from(vec![key]))).expect("both text");
    let found = entries.offsets().windows(2).enumerate().map(|(row, ends)| {
        let mut own = ends[0] as u32..ends[1] as u32;
        own.rfind(|at| is_wanted.value(*at as usize)).filter(|_| entries.is_valid(row))
    });
    take(pairs.column(1), &found.collect::<UInt32Array>(), None).expect("in bounds")
}
