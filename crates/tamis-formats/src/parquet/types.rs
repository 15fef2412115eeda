//! The types that Parquet has no form for, or whose usual reading would change a value.

use std::sync::Arc;

use ::parquet::basic::Type as PhysicalType;
use ::parquet::schema::types::SchemaDescriptor;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};

/// Readers refuse a schema past 100 levels, of which a list takes two.
pub(super) const DEEPEST: usize = 49;

/// `data_type` with what `change` makes of each of its leaves, in the order of a file's columns.
fn with_leaves(data_type: &DataType, change: &mut impl FnMut(&DataType) -> DataType) -> DataType {
    let mut field = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(with_leaves(field.data_type(), change)))
    };
    match data_type {
        DataType::Struct(members) if !members.is_empty() => {
            DataType::Struct(members.iter().map(field).collect())
        }
        DataType::List(item) => DataType::List(field(item)),
        DataType::LargeList(item) => DataType::LargeList(field(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(field(item), *len),
        DataType::Map(entries, is_sorted) => DataType::Map(field(entries), *is_sorted),
        leaf => change(leaf),
    }
}

fn fields_with_leaves(fields: &Fields, mut change: impl FnMut(&DataType) -> DataType) -> Fields {
    let changed = |field: &FieldRef| {
        Field::clone(field).with_data_type(with_leaves(field.data_type(), &mut change))
    };
    fields.iter().map(changed).collect()
}

/// Parquet has no seconds and no `date64`, and other readers would see bare integers. Nor has it
/// a struct without members, which becomes its JSON.
pub(super) fn as_written(fields: &Fields) -> Fields {
    fn written(leaf: &DataType) -> DataType {
        match leaf {
            DataType::Timestamp(TimeUnit::Second, zone) => {
                DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
            DataType::Date64 => DataType::Date32,
            DataType::Struct(_) => DataType::Utf8,
            DataType::Dictionary(_, values) if written(values) != **values => written(values),
            other => other.clone(),
        }
    }
    fields_with_leaves(fields, written)
}

/// The fields with their INT96 timestamps in `unit`.
pub(super) fn with_int96_as(unit: TimeUnit, fields: &Fields, file: &SchemaDescriptor) -> Fields {
    let mut stored_as = file.columns().iter().map(|leaf| leaf.physical_type());
    fields_with_leaves(fields, |leaf| match (stored_as.next(), leaf) {
        (Some(PhysicalType::INT96), DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(unit, zone.clone())
        }
        _ => leaf.clone(),
    })
}

pub(super) fn depth(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(members) => {
            1 + members.iter().map(|member| depth(member.data_type())).max().unwrap_or(0)
        }
        DataType::List(inner)
        | DataType::LargeList(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::Map(inner, _) => 1 + depth(inner.data_type()),
        _ => 0,
    }
}
