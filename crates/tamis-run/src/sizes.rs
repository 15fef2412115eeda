//! How much rows hold, for whatever can multiply them and has to keep its batches small.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

/// About how much a batch should hold.
pub const BATCH_BYTES: usize = 16 << 20;
/// What no batch may hold, with room to spare: one column has 32-bit offsets.
pub const MOST_BATCH_BYTES: usize = 1 << 30;

/// The bytes that a batch's rows take, whatever they are a slice of.
pub fn bytes_in(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| bytes_of(array, 0..array.len())).sum()
}

/// The bytes that some rows would take as a copy, with any dictionary spelled out.
pub fn bytes_of(array: &dyn Array, rows: Range<usize>) -> usize {
    fn between<O: OffsetSizeTrait>(ends: &OffsetBuffer<O>, rows: &Range<usize>) -> Range<usize> {
        ends[rows.start].as_usize()..ends[rows.end].as_usize()
    }
    let own = match array.data_type() {
        DataType::Utf8 => between(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => between(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::Binary => between(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeBinary => between(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            bytes_of(list.values(), between(list.offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            bytes_of(list.values(), between(list.offsets(), &rows))
        }
        DataType::Map(..) => {
            bytes_of(array.as_map().entries(), between(array.as_map().offsets(), &rows))
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|member| bytes_of(member, rows.clone())).sum()
        }
        DataType::Dictionary(..) => rows.len() * longest(array.as_any_dictionary().values()),
        DataType::Null => return 0,
        other => match other.primitive_width() {
            Some(width) => return rows.len() * width,
            None => array.get_buffer_memory_size() / array.len().max(1) * rows.len(),
        },
    };
    own + rows.len() * size_of::<i32>()
}

fn longest(values: &ArrayRef) -> usize {
    match values.as_string_opt::<i32>() {
        Some(texts) => texts.offsets().lengths().max().unwrap_or(0),
        None => bytes_of(values, 0..values.len()) / values.len().max(1),
    }
}

/// The batch in slices that hold about `most` bytes or fewer, or else one row.
pub fn in_slices_of_bytes(batch: RecordBatch, most: usize) -> impl Iterator<Item = RecordBatch> {
    let mut waiting = vec![batch];
    std::iter::from_fn(move || {
        let mut batch = waiting.pop()?;
        while batch.num_rows() > 1 && bytes_in(&batch) > most {
            let half = batch.num_rows() / 2;
            waiting.push(batch.slice(half, batch.num_rows() - half));
            batch = batch.slice(0, half);
        }
        Some(batch)
    })
}
