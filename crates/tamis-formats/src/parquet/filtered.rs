//! Decodes a filter's columns first, and the others only for the rows that pass.
//!
//! The parquet crate's `RowFilter` would decode the filter's columns twice, would not say which
//! rows it has kept, and cannot be given up when most rows turn out to pass.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::datatypes::{Fields, Schema};
use tamis_run::sizes::{BATCH_BYTES, bytes_in};
use tamis_run::steps::batch_of;
use tamis_run::{Result, take_rows};

use super::damaged;
use super::row_group::RowGroup;
use crate::columnar::{Batches, Decoded, EarlyFilter};

/// The first rows, which show whether the filter is selective.
const SAMPLE_ROWS: usize = 2048;
/// A jump to a column's next passing row takes about as long as decoding this much of it.
const JUMP_BYTES: usize = 512;
/// Of the rows that have passed, and wait for their other columns.
const MOST_WAITING_BYTES: usize = 2 * BATCH_BYTES;

pub(super) fn decode(
    group: &RowGroup,
    columns: &[usize],
    rows: Range<usize>,
    filter: Option<EarlyFilter>,
) -> Result<Decoded> {
    let all_rows = std::slice::from_ref(&rows);
    let unfiltered = || -> Result<Decoded> {
        Ok(Decoded { batches: group.decode(columns, all_rows)?, kept: None })
    };
    let Some(filter) = filter else { return unfiltered() };
    let others: Vec<usize> =
        columns.iter().copied().filter(|column| !filter.columns.contains(column)).collect();
    if others.is_empty() || rows.len() < 4 * SAMPLE_ROWS {
        return unfiltered();
    }
    // With fewer rows than this for each jump, it is quicker to decode them all.
    let rows_per_jump = (JUMP_BYTES / group.mean_width(&others).max(1)).max(8);

    let mut tested = group.decode(&filter.columns, all_rows)?;
    let Some(first) = tested.next().transpose()? else { return unfiltered() };
    let sample = first.slice(0, first.num_rows().min(SAMPLE_ROWS));
    let is_selective = (filter.passing)(&sample)?.len() * rows_per_jump <= sample.num_rows();
    let tested: Batches = Box::new(std::iter::once(Ok(first)).chain(tested));
    if !is_selective {
        let batches = side_by_side(tested, group.decode(&others, all_rows)?);
        return Ok(Decoded { batches, kept: None });
    }

    // Having come this far, it takes twice as many jumps to make starting over pay.
    let most_ranges = 2 * rows.len() / rows_per_jump;
    let Some(passed) = passed_rows(tested, &filter, rows.start, most_ranges)? else {
        return unfiltered();
    };
    let rest = group.decode(&others, &passed.ranges)?;
    let kept: Vec<u64> =
        passed.ranges.into_iter().flatten().map(|row| (row - rows.start) as u64).collect();
    let waiting: Batches = Box::new(passed.batches.into_iter().map(Ok));
    Ok(Decoded { batches: side_by_side(waiting, rest), kept: Some(kept) })
}

/// The rows that have passed a filter.
#[derive(Default)]
struct Passed {
    /// Where they are in the row group.
    ranges: Vec<Range<usize>>,
    /// Their values in the filter's columns.
    batches: Vec<RecordBatch>,
}

/// None if so many pass after all that they would take too much time or memory.
fn passed_rows(
    tested: Batches,
    filter: &EarlyFilter,
    mut first_row: usize,
    most_ranges: usize,
) -> Result<Option<Passed>> {
    let mut passed = Passed::default();
    let mut bytes = 0;
    for batch in tested {
        let batch = batch?;
        let passing = (filter.passing)(&batch)?;
        for place in &passing {
            let row = first_row + *place as usize;
            match passed.ranges.last_mut() {
                Some(last) if last.end == row => last.end += 1,
                _ => passed.ranges.push(row..row + 1),
            }
        }
        first_row += batch.num_rows();
        if !passing.is_empty() {
            let kept = take_rows(&batch, &UInt32Array::from(passing));
            bytes += bytes_in(&kept) + kept.num_rows() * size_of::<u64>();
            passed.batches.push(kept);
        }
        if passed.ranges.len() > most_ranges || bytes > MOST_WAITING_BYTES {
            return Ok(None);
        }
    }
    Ok(Some(passed))
}

/// The columns of both, which hold the same rows in batches of any sizes.
fn side_by_side(mut left: Batches, mut right: Batches) -> Batches {
    let mut rest_of_left: Option<RecordBatch> = None;
    let mut rest_of_right: Option<RecordBatch> = None;
    let mut next = move || -> Result<Option<RecordBatch>> {
        let one = rest_of_left.take().map(Ok).or_else(|| left.next()).transpose()?;
        let other = rest_of_right.take().map(Ok).or_else(|| right.next()).transpose()?;
        let (one, other) = match (one, other) {
            (Some(one), Some(other)) => (one, other),
            (None, None) => return Ok(None),
            _ => return Err(damaged("its columns differ in length")),
        };
        let rows = one.num_rows().min(other.num_rows());
        rest_of_left = rows_after(&one, rows);
        rest_of_right = rows_after(&other, rows);
        let fields = one.schema_ref().fields().iter().chain(other.schema_ref().fields().iter());
        let schema = Arc::new(Schema::new(fields.cloned().collect::<Fields>()));
        let columns = one.columns().iter().chain(other.columns());
        batch_of(&schema, columns.map(|column| column.slice(0, rows)).collect(), rows).map(Some)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn rows_after(batch: &RecordBatch, rows: usize) -> Option<RecordBatch> {
    (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows))
}
