//! A row for each item of a list.
//!
//! The other columns are repeated, so a small chunk can make any number of bytes. It is first cut
//! into *portions*, which copies nothing. Any thread can then make the rows of any portion.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;

use crate::additions::Addition;
use crate::sizes::{BATCH_BYTES, bytes_of};
use crate::steps::batch_of;
use crate::{Chunk, Result};

/// Less than a batch may hold, since two portions are in flight for each thread.
const PORTION_BYTES: usize = BATCH_BYTES / 4;
/// About what a row takes beside its repeated columns: its item, and where it came from.
const ROW_BYTES: usize = 32;

#[derive(Clone)]
pub(crate) struct Explode {
    /// The position of the list.
    pub column: usize,
    pub keep_list: bool,
    /// The columns that come in, and then the items.
    pub schema: SchemaRef,
}

/// Consecutive rows of the result, before they are made.
pub(crate) struct Portion {
    /// The rows that they come from. The first and the last may be in other portions too.
    pub parents: Chunk,
    /// The item of the first parent that they start with.
    first_item: usize,
    rows: usize,
}

/// A place between two rows of the result.
#[derive(Clone, Copy, Default)]
struct Cut {
    /// The parent and the item of the row after it.
    parent: usize,
    item: usize,
    rows_before: usize,
}

impl Explode {
    /// At least one portion, so that the faults and counts of a chunk without rows are passed on.
    pub(crate) fn cut(&self, mut chunk: Chunk) -> impl Iterator<Item = Portion> + Send + use<> {
        let list = self.list_in(&chunk).clone();
        let all_rows: usize = (0..list.len()).map(|parent| rows_from(&list, parent)).sum();
        chunk.counts.added += (all_rows - list.len()) as u64;
        if let Some(origins) = &chunk.origins {
            let records = origins.records.values().iter().enumerate();
            chunk.additions.add(records.map(|(parent, &record)| Addition {
                record,
                rows: rows_from(&list, parent) as u64 - 1,
            }));
        }

        let mut cuts = self.find_cuts(&chunk).into_iter();
        let mut start = Cut::default();
        let mut remaining = Some(chunk);
        std::iter::from_fn(move || {
            let Some(end) = cuts.next() else {
                let rows = all_rows - start.rows_before;
                return Some(Portion { parents: remaining.take()?, first_item: start.item, rows });
            };
            let rest = remaining.as_mut()?;
            let finished = end.parent - start.parent;
            let parents = rest.copy_front(if end.item == 0 { finished } else { finished + 1 });
            rest.slice(finished, rest.batch.num_rows() - finished);
            let rows = end.rows_before - start.rows_before;
            let portion = Portion { parents, first_item: start.item, rows };
            start = end;
            Some(portion)
        })
    }

    pub(crate) fn make_rows(&self, portion: Portion) -> Result<Chunk> {
        let list = self.list_in(&portion.parents);
        let (parents, items) = positions(list, portion.first_item, portion.rows);
        let mut columns = Vec::new();
        for (at, column) in portion.parents.batch.columns().iter().enumerate() {
            columns.push(match self.repeats(at) {
                true => take(column, &parents, None)?,
                false => new_null_array(column.data_type(), portion.rows),
            });
        }
        columns.push(take(list.values(), &items, None)?);

        let mut chunk = portion.parents;
        chunk.batch = batch_of(&self.schema, columns, portion.rows)?;
        chunk.origins = chunk.origins.map(|origins| origins.take(&parents));
        Ok(chunk)
    }

    fn list_in<'a>(&self, chunk: &'a Chunk) -> &'a ListArray {
        chunk.batch.column(self.column).as_list()
    }

    /// Repeating each list once for each of its items takes quadratic time, so it is avoided.
    fn repeats(&self, column: usize) -> bool {
        self.keep_list || column != self.column
    }

    /// What is copied for each item. A dictionary is repeated as its keys alone.
    fn copied_arrays<'a>(&self, chunk: &'a Chunk) -> Vec<&'a dyn Array> {
        let mut arrays: Vec<&dyn Array> = Vec::new();
        for (at, column) in chunk.batch.columns().iter().enumerate() {
            if self.repeats(at) && column.as_any_dictionary_opt().is_none() {
                arrays.push(Arc::as_ref(column));
            }
        }
        if let Some(raw) = chunk.origins.as_ref().and_then(|origins| origins.raw.as_ref()) {
            arrays.push(raw);
        }
        arrays
    }

    /// Where each portion but the first starts.
    ///
    /// A fault that stops the run takes the rows of its record out of its own portion. So a record
    /// is cut only if it is too large for one, and then at places that depend on nothing before it.
    /// Whether a later limit meets the fault is thus the same wherever chunks start.
    fn find_cuts(&self, chunk: &Chunk) -> Vec<Cut> {
        let list = self.list_in(chunk);
        let copied = self.copied_arrays(chunk);
        let bytes_once = |parents: Range<usize>| {
            let values: usize = copied.iter().map(|array| bytes_of(*array, parents.clone())).sum();
            values + parents.len() * ROW_BYTES
        };
        let longest = (0..list.len()).map(|parent| rows_from(list, parent)).max().unwrap_or(0);
        if bytes_once(0..list.len()).saturating_mul(longest) <= PORTION_BYTES {
            return Vec::new();
        }

        let row_bytes: Vec<_> = (0..list.len()).map(|at| bytes_once(at..at + 1)).collect();
        let bytes_from = |parent: usize| row_bytes[parent] * rows_from(list, parent);
        let mut cuts = Vec::new();
        let mut rows_before = 0;
        let mut held = 0;
        for record in rows_by_record(chunk) {
            if held > 0 && held + record.clone().map(bytes_from).sum::<usize>() > PORTION_BYTES {
                cuts.push(Cut { parent: record.start, item: 0, rows_before });
                held = 0;
            }
            for parent in record {
                for item in 0..rows_from(list, parent) {
                    if held > 0 && held + row_bytes[parent] > PORTION_BYTES {
                        cuts.push(Cut { parent, item, rows_before });
                        held = 0;
                    }
                    held += row_bytes[parent];
                    rows_before += 1;
                }
            }
        }
        cuts
    }
}

/// The rows of each record. One has several after an earlier `Explode`.
fn rows_by_record(chunk: &Chunk) -> Vec<Range<usize>> {
    let Some(origins) = &chunk.origins else {
        return (0..chunk.batch.num_rows()).map(|row| row..row + 1).collect();
    };
    let mut ranges = Vec::new();
    let mut start = 0;
    for siblings in origins.records.values().chunk_by(|a, b| a == b) {
        ranges.push(start..start + siblings.len());
        start += siblings.len();
    }
    ranges
}

/// Where a parent's items are among the values of the list.
fn items_of(list: &ListArray, parent: usize) -> Range<u32> {
    let offsets = list.value_offsets();
    if list.is_valid(parent) { offsets[parent] as u32..offsets[parent + 1] as u32 } else { 0..0 }
}

/// An empty list gives one row, with a null.
fn rows_from(list: &ListArray, parent: usize) -> usize {
    items_of(list, parent).len().max(1)
}

/// The parent and the item of each of the rows of a portion.
fn positions(list: &ListArray, first_item: usize, rows: usize) -> (UInt32Array, UInt32Array) {
    let mut parents = Vec::with_capacity(rows);
    let mut items = Vec::with_capacity(rows);
    for parent in 0..list.len() {
        let own = items_of(list, parent);
        if own.is_empty() {
            items.push(None);
        } else {
            let skipped = if parent == 0 { first_item } else { 0 };
            let room = rows - items.len();
            items.extend(own.skip(skipped).take(room).map(Some));
        }
        parents.resize(items.len(), parent as u32);
    }
    (parents.into(), items.into())
}
