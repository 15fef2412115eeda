//! Text with 64-bit offsets, for work that gathers a whole column in one array. With the usual
//! 32 bits, that could hold only 2 GiB.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tamis_run::Result;
use tamis_run::schemas::widened;
use tamis_run::sizes::{BATCH_BYTES, in_slices_of_bytes};
use tamis_run::steps::batch_of;

use crate::operators::Stream;

pub(crate) fn long_type(data_type: &DataType) -> DataType {
    if data_type == &DataType::Utf8 { DataType::LargeUtf8 } else { data_type.clone() }
}

pub(crate) fn usual_type(data_type: &DataType) -> DataType {
    if data_type == &DataType::LargeUtf8 { DataType::Utf8 } else { data_type.clone() }
}

pub(crate) fn long_schema(schema: &Schema) -> SchemaRef {
    let long = |field: &FieldRef| Field::clone(field).with_data_type(long_type(field.data_type()));
    Arc::new(Schema::new(schema.fields().iter().map(long).collect::<Vec<_>>()))
}

/// It shares the text, and copies the offsets.
pub(crate) fn long(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(cast(array, &long_type(array.data_type()))?)
}

/// `schema` is the [`long_schema`] of the batch's.
pub(crate) fn long_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch_of(schema, batch.columns().iter().map(long).collect::<Result<_>>()?, batch.num_rows())
}

pub(crate) fn usual(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(texts) = array.as_string_opt::<i64>() else { return Ok(Arc::clone(array)) };
    // A slice may start too far into its buffer, and a copy does not.
    let is_far = texts.offsets().last() > i32::MAX.into();
    let copy = || take(array, &UInt64Array::from_iter_values(0..array.len() as u64), None);
    Ok(cast(&if is_far { copy()? } else { Arc::clone(array) }, &DataType::Utf8)?)
}

/// The rows in `schema`, which has no long text, and in batches that it can hold.
pub(crate) fn with_usual_types(
    rows: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    schema: SchemaRef,
) -> Stream {
    let convert = move |batch: RecordBatch| {
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(array, field)| widened(&usual(array)?, field.data_type()));
        batch_of(&schema, columns.collect::<Result<_>>()?, batch.num_rows())
    };
    let slices = rows.flat_map(|batch| match batch {
        Ok(batch) => in_slices_of_bytes(batch, 16 * BATCH_BYTES).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    Box::new(slices.map(move |batch| convert(batch?)))
}
