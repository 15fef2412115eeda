//! Work that shrinks each chunk on the thread that scanned it, so that a query engine sees few rows.
//! A chunk may yet be thrown away, so no result depends on any other chunk.

mod codes;
mod partial_aggregate;
mod top_k;

pub(crate) use partial_aggregate::{AggregatePart, KeyColumn, PartColumn, PartialAggregate};
pub(crate) use top_k::TopK;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use tamis_run::Result;
use tamis_run::steps::batch_of;

/// Integers in the order of the values, for types that are whole numbers underneath.
fn as_whole(array: &ArrayRef) -> Option<Int64Array> {
    let found = array.data_type();
    let is_whole = (found.is_integer() && found != &DataType::UInt64)
        || matches!(
            found,
            DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::Duration(_)
        );
    if !is_whole {
        return None;
    }
    Some(cast(array, &DataType::Int64).ok()?.as_primitive::<Int64Type>().clone())
}

/// A batch of `columns`, which are cast where `schema` has other types for them.
fn conformed(columns: &[ArrayRef], rows: usize, schema: &SchemaRef) -> Result<RecordBatch> {
    let pairs = columns.iter().zip(schema.fields());
    let typed = pairs.map(|(array, field)| cast(array, field.data_type()));
    batch_of(schema, typed.collect::<Result<_, _>>()?, rows)
}
