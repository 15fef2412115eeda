//! The first rows of a sheet, and the columns that its table stands in.

use std::ops::Range;

use tamis_io::Document;
use tamis_run::Result;

use super::cells::{COPY_FROM_ABOVE, CellType, cell_text, is_copy};
use crate::header::{SAMPLE_ROWS, is_filled};

/// A stretch of empty columns this long ends the table, whatever lies beyond it.
const WIDEST_GAP: usize = 256;

/// Where a row of the sample is.
pub(super) struct RowPlace {
    /// The sheet's rows above it.
    pub above: usize,
    /// Its line, with the line feed.
    pub line: Range<usize>,
}

pub(super) struct Sample {
    pub sheet: String,
    pub text: Vec<u8>,
    /// A stretch of empty rows is one here, so that a far cell costs no memory. The copies that
    /// fill a merged range are empty.
    pub rows: Vec<Vec<String>>,
    /// That of each row, and then an empty one where the sample ends.
    pub places: Vec<RowPlace>,
}

impl Sample {
    /// Leaves out `skip` rows at the start of the sheet, and `footer` rows at its end.
    pub(super) fn take(document: &Document, skip: usize, footer: usize) -> Result<Self> {
        let mut wanted = 64 << 10;
        loop {
            let text = document.head(wanted)?;
            let is_all = text.len() < wanted;
            let mut lines = text.split_inclusive(|byte| *byte == b'\n');
            let name = lines.next().unwrap_or_default();
            let skipped: usize = lines.by_ref().take(skip).map(<[u8]>::len).sum();
            let most =
                if is_all { lines.clone().count().saturating_sub(footer) } else { usize::MAX };
            let (mut rows, mut places) = (Vec::<Vec<String>>::new(), Vec::new());
            let (mut above, mut start, mut filled) = (skip, name.len() + skipped, 0);
            let mut follows_empty = false;
            for line in lines.take(most).filter(|line| is_all || line.ends_with(b"\n")) {
                let mut row = Vec::<String>::new();
                if let cells @ [_, ..] = line.strip_suffix(b"\n").unwrap_or(line) {
                    row.extend(cells.split(|byte| *byte == b'\t').map(own_text));
                    while row.pop_if(|cell| !is_filled(cell)).is_some() {}
                }
                let holds_something = !row.is_empty() || has_only_copies(line);
                filled += usize::from(holds_something);
                if holds_something || !follows_empty {
                    rows.push(row);
                    places.push(RowPlace { above, line: start..start + line.len() });
                }
                follows_empty = !holds_something;
                above += 1;
                start += line.len();
                if filled == SAMPLE_ROWS {
                    break;
                }
            }
            if is_all || filled == SAMPLE_ROWS || (filled > 1 && wanted >= 16 << 20) {
                places.push(RowPlace { above, line: start..start });
                let sheet = cell_text(&name[..name.len() - 1]);
                return Ok(Self { sheet, text, rows, places });
            }
            wanted *= 8;
        }
    }

    /// Whether the sheet has no cell, in the skipped rows either.
    pub(super) fn is_blank(&self) -> bool {
        !self.text.trim_ascii_end().contains(&b'\n')
    }

    /// A row's line, without its line feed.
    pub(super) fn line(&self, row: usize) -> &[u8] {
        let line = &self.text[self.places[row].line.clone()];
        line.strip_suffix(b"\n").unwrap_or(line)
    }

    /// A row's cells with the copies among them.
    pub(super) fn with_copies(&self, row: usize) -> Vec<String> {
        let mut cells: Vec<_> =
            self.line(row).split(|byte| *byte == b'\t').map(cell_text).collect();
        while cells.pop_if(|cell| !is_filled(cell)).is_some() {}
        cells
    }

    pub(super) fn types(&self, row: usize) -> impl Iterator<Item = Option<CellType>> {
        self.line(row).split(|byte| *byte == b'\t').map(CellType::of)
    }

    /// Whether a row is only the lower part of cells that are merged with the row above it.
    pub(super) fn continues_above(&self, row: usize) -> bool {
        row < self.rows.len() && has_only_copies(self.line(row))
    }

    /// The columns that most rows use, and their neighbours. Stray cells lie outside them.
    pub(super) fn table(&self) -> Range<usize> {
        let width = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let (mut counts, mut has_company) = (vec![0usize; width], vec![false; width]);
        for row in &self.rows {
            let is_lone = filled_columns(row).nth(1).is_none();
            for column in filled_columns(row) {
                counts[column] += 1;
                has_company[column] |= !is_lone;
            }
        }
        let most = counts.iter().copied().max().unwrap_or(0);
        let is_usual = |count: &usize| *count >= most.min(2) && 4 * count >= most;
        let (Some(first), Some(last)) =
            (counts.iter().position(is_usual), counts.iter().rposition(is_usual))
        else {
            return 0..0;
        };
        let left = has_company[..first].iter().rev().take_while(|has| **has).count();
        let right = has_company[last + 1..].iter().take_while(|has| **has).count();
        first - left..last + 1 + right
    }

    /// The columns that the rows from `first` on use, but for lone cells below and beside `table`,
    /// and cells far beyond it. Those get a column only if they turn out to be data.
    pub(super) fn columns(&self, first: usize, table: &Range<usize>) -> Range<usize> {
        let is_stray = |row: &&Vec<String>| {
            filled_columns(row).nth(1).is_none()
                && !filled_columns(row).any(|column| table.contains(&column))
        };
        let below = self.rows.iter().skip(first + 1).rev().skip_while(is_stray);
        let top = self.rows.get(first);
        let mut used: Vec<_> =
            top.into_iter().chain(below).flat_map(|row| filled_columns(row)).collect();
        used.sort_unstable();
        let named = top.map_or(0, Vec::len);
        let is_near = |left: &usize, right: &usize| *right < named || right - left <= WIDEST_GAP;
        used.chunk_by(is_near).next().map_or(0..0, |near| near[0]..near[near.len() - 1] + 1)
    }
}

fn own_text(cell: &[u8]) -> String {
    if is_copy(cell) { String::new() } else { cell_text(cell) }
}

fn has_only_copies(line: &[u8]) -> bool {
    let mut cells = line.trim_ascii().split(|byte| *byte == b'\t');
    !line.trim_ascii().is_empty() && cells.all(|cell| matches!(cell, [] | [COPY_FROM_ABOVE, ..]))
}

fn filled_columns(row: &[String]) -> impl Iterator<Item = usize> {
    (0..row.len()).filter(move |column| is_filled(&row[*column]))
}

/// A row's cells in these columns, empty ones included.
pub(super) fn cells_in(row: &[String], columns: Range<usize>) -> Vec<String> {
    columns.map(|column| row.get(column).cloned().unwrap_or_default()).collect()
}
