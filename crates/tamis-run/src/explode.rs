//! A row for each item of a list. The other columns are repeated, so a small chunk can make any
//! number of bytes, and is exploded a piece at a time.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{SchemaRef, UInt32Type};

use crate::sizes::{BATCH_BYTES, bytes_of};
use crate::steps::batch_of;
use crate::{Chunk, Chunks, Origins, Result, Stop, take_rows};

/// Chunks of `schema`: the columns of `chunk`, and then the items of its list in `column`.
pub(crate) fn explode(
    mut chunk: Chunk,
    column: usize,
    keep_list: bool,
    schema: SchemaRef,
) -> Chunks {
    let list = chunk.batch.column(column).as_list::<i32>().clone();
    let mut rows = chunk.batch.clone();
    if !keep_list {
        // Repeating each list once per item would take quadratic time.
        let mut columns = rows.columns().to_vec();
        columns[column] = new_null_array(list.data_type(), list.len());
        rows = batch_of(rows.schema_ref(), columns, list.len()).expect("the same types");
    }
    let raw = chunk.origins.as_mut().and_then(|origins| origins.raw.take());
    let (parents, items) = positions(&list);
    let mut repeated = rows.columns().to_vec();
    repeated.extend(raw.clone().map(|raw| Arc::new(raw) as _));
    let mut lengths = piece_lengths(&repeated, &parents).into_iter();

    // Until its turn comes, a row is only the numbers of its parent and its item.
    chunk.counts.added += (parents.len() - list.len()) as u64;
    chunk.origins = chunk.origins.map(|origins| origins.take(&parents));
    let numbers = [("parent", Arc::new(parents) as _), ("item", Arc::new(items) as _)];
    chunk.batch = RecordBatch::try_from_iter(numbers).expect("one length");
    let mut rest = Some(chunk);
    let fill = move |mut piece: Chunk| -> Result<Chunk, Stop> {
        let numbers = piece.batch.clone();
        let [parents, items] = [0, 1].map(|at| numbers.column(at).as_primitive::<UInt32Type>());
        let mut columns = take_rows(&rows, parents).columns().to_vec();
        columns.push(take(list.values(), items, None)?);
        piece.batch = batch_of(&schema, columns, parents.len())?;
        let raw = raw.as_ref().map(|raw| take(raw, parents, None)).transpose()?;
        let raw = raw.map(|raw| raw.as_string().clone());
        Ok(Chunk { origins: piece.origins.map(|origins| Origins { raw, ..origins }), ..piece })
    };
    let pieces = std::iter::from_fn(move || match lengths.next() {
        Some(length) => Some(rest.as_mut()?.split_front(length)),
        None => rest.take(),
    });
    Box::new(pieces.map(fill))
}

/// For each row that comes out, its parent and its item. An empty list gives one null.
fn positions(list: &ListArray) -> (UInt32Array, UInt32Array) {
    let (mut parents, mut items) = (Vec::new(), Vec::new());
    for (row, ends) in list.value_offsets().windows(2).enumerate() {
        match list.is_valid(row) && ends[0] < ends[1] {
            true => items.extend((ends[0]..ends[1]).map(|item| Some(item as u32))),
            false => items.push(None),
        }
        parents.resize(items.len(), row as u32);
    }
    (parents.into(), items.into())
}

/// The rows in each piece but the last.
fn piece_lengths(repeated: &[Arc<dyn Array>], parents: &UInt32Array) -> Vec<usize> {
    // A dictionary is repeated as its keys alone.
    let copied: Vec<_> = repeated.iter().filter(|a| a.as_any_dictionary_opt().is_none()).collect();
    let (mut lengths, mut length, mut bytes) = (Vec::new(), 0, 0);
    for siblings in parents.values().chunk_by(|a, b| a == b) {
        let row = siblings[0] as usize;
        let each: usize = copied.iter().map(|array| bytes_of(array, row..row + 1)).sum();
        for _ in siblings {
            if length > 0 && bytes + each > BATCH_BYTES {
                lengths.push(length);
                (length, bytes) = (0, 0);
            }
            length += 1;
            bytes += each;
        }
    }
    lengths
}
