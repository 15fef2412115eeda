//! Bringing batches of different schemas to one.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use tamis_expr::convert::conform;
use tamis_expr::maps::{key_and_value, map_type};
use tamis_expr::type_name;

use crate::steps::batch_of;
use crate::{Error, ErrorKind, Merge, Result};

/// The shape of an input that comes as batches.
impl Merge for Fields {
    fn merged(&self, other: &Self) -> Result<Self> {
        merge(self, other)
    }
}

/// `batch` in a schema that holds all of its values, with nulls for the columns that it lacks.
pub fn widen(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch_of(schema, widened_columns(batch, schema, false)?, batch.num_rows())
}

/// As [`widen`], but text stays in a dictionary that it comes in, which a program can read.
pub fn widen_for_program(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = widened_columns(batch, schema, true)?;
    batch_of(&retyped(schema, &columns), columns, batch.num_rows())
}

pub(crate) fn is_coded_text(found: &DataType, wanted: &DataType) -> bool {
    wanted == &DataType::Utf8
        && matches!(found, DataType::Dictionary(keys, values) if **keys == DataType::Int32 && **values == *wanted)
}

/// The schema with the types that these columns have.
pub(crate) fn retyped(schema: &SchemaRef, columns: &[ArrayRef]) -> SchemaRef {
    let pairs = || schema.fields().iter().zip(columns);
    if pairs().all(|(field, array)| field.data_type() == array.data_type()) {
        return Arc::clone(schema);
    }
    let fields =
        pairs().map(|(field, array)| Field::new(field.name(), array.data_type().clone(), true));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

fn widened_columns(
    batch: &RecordBatch,
    schema: &Schema,
    keeps_codes: bool,
) -> Result<Vec<ArrayRef>> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let by_name: foldhash::HashMap<_, _> = names.zip(batch.columns()).collect();
    let columns = schema.fields().iter().map(|field| match by_name.get(field.name()) {
        Some(array)
            if keeps_codes
                && is_coded_text(array.data_type(), field.data_type())
                && array.as_any_dictionary().values().null_count() == 0 =>
        {
            Ok(Arc::clone(array))
        }
        Some(array) => widened(array, field.data_type()).map_err(|e| e.in_column(field.name())),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    });
    columns.collect()
}

/// `array` in a type that [`merge_types`] has given, unless a value would change.
pub fn widened(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let wide = conform(array, to)?;
    let from = array.data_type();
    if from.is_integer()
        && to.is_floating()
        && !conform(&wide, from).is_ok_and(|back| *back == **array)
    {
        return Err(Error::new(
            ErrorKind::Cast,
            "holds floats, and integers that a float would round",
        )
        .hint("give the column one type, or declare a schema"));
    }
    Ok(wide)
}

/// The fields of both, lined up by name, in types that hold the values of both.
pub fn merge(known: &Fields, new: &Fields) -> Result<Fields> {
    if known == new {
        return Ok(known.clone());
    }
    let mut merged: Vec<_> = known.iter().map(|field| (**field).clone()).collect();
    for field in new {
        match merged.iter_mut().find(|other| other.name() == field.name()) {
            Some(other) => {
                let both = merge_types(other.data_type(), field.data_type());
                other.set_data_type(both.map_err(|error| error.in_column(field.name()))?);
            }
            None => merged.push(Field::new(field.name(), field.data_type().clone(), true)),
        }
    }
    Ok(merged.into())
}

pub fn merge_types(known: &DataType, new: &DataType) -> Result<DataType> {
    use DataType as T;
    Ok(match (known, new) {
        _ if known == new => known.clone(),
        (T::Null, other) | (other, T::Null) => other.clone(),
        _ if known.is_signed_integer() && new.is_signed_integer() => T::Int64,
        _ if known.is_floating() && new.is_floating() => T::Float64,
        (whole, float) | (float, whole) if whole.is_integer() && float.is_floating() => T::Float64,
        (T::Decimal128(_, a), T::Decimal128(_, b)) => T::Decimal128(38, *a.max(b)),
        (T::Decimal128(_, scale), T::Int64) | (T::Int64, T::Decimal128(_, scale)) => {
            T::Decimal128(38, *scale)
        }
        (T::Timestamp(unit, None), T::Timestamp(other, None)) => {
            T::Timestamp(*unit.max(other), None)
        }
        (T::Duration(unit), T::Duration(other)) => T::Duration(*unit.max(other)),
        (T::Timestamp(unit, Some(_)), T::Timestamp(other, Some(_))) => {
            T::Timestamp(*unit.max(other), Some("UTC".into()))
        }
        (T::List(a), T::List(b)) => T::new_list(merge_types(a.data_type(), b.data_type())?, true),
        _ if let (Some(a), Some(b)) = (key_and_value(known), key_and_value(new)) => {
            map_type(&merge_types(a.0, b.0)?, &merge_types(a.1, b.1)?)
        }
        (T::Struct(a), T::Struct(b)) => T::Struct(merge(a, b)?),
        _ => {
            let (known, new) = (type_name(known), type_name(new));
            return Err(Error::new(
                ErrorKind::Cast,
                format!("holds both {known} and {new} values"),
            )
            .hint("give the column one type, or declare a schema"));
        }
    })
}

/// The fields in the types that pipelines use: one kind of text, one of list, and all nullable.
pub fn plain(fields: &Fields) -> Fields {
    fn plain_type(data_type: &DataType) -> DataType {
        match data_type {
            DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
            DataType::List(item) | DataType::LargeList(item) => {
                DataType::new_list(plain_type(item.data_type()), true)
            }
            DataType::Struct(members) => DataType::Struct(plain(members)),
            map if let Some((key, value)) = key_and_value(map) => {
                map_type(&plain_type(key), &plain_type(value))
            }
            other => other.clone(),
        }
    }
    fields
        .iter()
        .map(|field| Arc::new(Field::new(field.name(), plain_type(field.data_type()), true)))
        .collect()
}
