//! Rewrites a sheet's lines for `range=` and `merged="fill"`, whatever kind of workbook they came
//! from. Every cell keeps its row and its column.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::ops::Range;

use calamine::Dimensions;
use tamis_error::{Remedy, phrase};
use tamis_io::temporary;
use tamis_run::{Error, Result, Run};

use super::CellRange;
use super::cells::{COPY_FROM_ABOVE, COPY_FROM_LEFT};

/// A few bytes of a workbook can merge billions of cells.
const MOST_COPIED_BYTES: usize = 1 << 30;

/// The part of a merged range that is read, with the first cell of the whole.
struct Fill {
    rows: Range<usize>,
    columns: Range<usize>,
    cell: Vec<u8>,
}

/// The merged ranges, as a sheet's rows pass by.
struct Merges {
    /// From the last to the first.
    waiting: Vec<Dimensions>,
    filling: Vec<Fill>,
    copied_bytes: usize,
}

fn overlap(first: u32, last: u32, within: Range<usize>) -> Range<usize> {
    within.start.max(first as usize)..within.end.min(last as usize + 1)
}

impl Merges {
    fn new(mut waiting: Vec<Dimensions>) -> Self {
        waiting.sort_by_key(|merge| Reverse(merge.start));
        Self { waiting, filling: Vec::new(), copied_bytes: 0 }
    }

    fn move_to(&mut self, row: usize, cells: &[&[u8]], range: &CellRange) -> Result<()> {
        while let Some(Dimensions { start, end }) =
            self.waiting.pop_if(|merge| merge.start.0 as usize <= row)
        {
            let Some(cell) = cells.get(start.1 as usize).filter(|cell| cell.len() > 1) else {
                continue;
            };
            let rows = overlap(start.0, end.0, range.rows());
            let columns = overlap(start.1, end.1, range.columns());
            let bytes = (rows.len() * columns.len()).saturating_mul(cell.len() + 2);
            self.copied_bytes = self.copied_bytes.saturating_add(bytes);
            if self.copied_bytes > MOST_COPIED_BYTES {
                let error = Error::parse("filling the merged cells is past the limit of 1 GiB");
                let hint = phrase!["read less of the sheet with ", Remedy::option("range")];
                return Err(error.past_limit().at_line(row as u64 + 1).hint(hint));
            }
            if bytes > 0 {
                self.filling.push(Fill { rows, columns, cell: cell.to_vec() });
            }
        }
        self.filling.retain(|fill| row < fill.rows.end);
        Ok(())
    }

    /// Gives a cell to each merged place of the row that has none, and marks those that are copies.
    fn fill<'a>(&'a self, row: usize, cells: &mut Vec<&'a [u8]>, marks: &mut Vec<Option<u8>>) {
        for fill in self.filling.iter().filter(|fill| fill.rows.contains(&row)) {
            cells.resize(cells.len().max(fill.columns.end), &[]);
            marks.resize(cells.len(), None);
            for column in fill.columns.clone() {
                if cells[column].len() <= 1 {
                    cells[column] = &fill.cell;
                    marks[column] = match row > fill.rows.start {
                        true => Some(COPY_FROM_ABOVE),
                        false => (column > fill.columns.start).then_some(COPY_FROM_LEFT),
                    };
                }
            }
        }
    }
}

/// Fills the merged ranges, and empties what is outside `range`.
pub(super) fn reshape(
    mut lines: File,
    range: &CellRange,
    merges: Vec<Dimensions>,
    run: &Run,
) -> Result<File> {
    if *range == CellRange::default() && merges.is_empty() {
        return Ok(lines);
    }
    lines.rewind()?;
    let mut lines = BufReader::with_capacity(64 << 10, lines);
    let mut out = BufWriter::with_capacity(64 << 10, temporary::file()?);
    let (mut merges, mut line) = (Merges::new(merges), Vec::new());
    lines.read_until(b'\n', &mut line)?;
    out.write_all(&line)?;
    // Line feeds wait for a cell to follow them, so that the lines end with the last row.
    let mut last_row = 0;
    for row in 0..range.rows().end {
        line.clear();
        if lines.read_until(b'\n', &mut line)? == 0 && merges.filling.is_empty() {
            break;
        }
        if row.is_multiple_of(1024) {
            run.check()?;
        }
        line.pop_if(|byte| *byte == b'\n');
        let mut cells: Vec<&[u8]> = line.split(|byte| *byte == b'\t').collect();
        merges.move_to(row, &cells, range)?;
        if row < range.rows().start {
            continue;
        }
        let (mut marks, mut last_column) = (Vec::new(), 0);
        merges.fill(row, &mut cells, &mut marks);
        let columns = range.columns().start..range.columns().end.min(cells.len());
        for column in columns.filter(|column| !cells[*column].is_empty()) {
            (last_row..row).try_for_each(|_| out.write_all(b"\n"))?;
            (last_column..column).try_for_each(|_| out.write_all(b"\t"))?;
            out.write_all(marks.get(column).copied().flatten().as_slice())?;
            out.write_all(cells[column])?;
            (last_row, last_column) = (row, column);
        }
    }
    Ok(out.into_inner().map_err(|failure| failure.into_error())?)
}
