//! A first sheet that is only a cover, which nobody means to read in place of the table behind it.

use std::fs::File;
use std::io::{Read, Seek};

use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result, Run};

use super::cells::{CellType, cell_text};
use super::workbook::Workbook;

/// A cover is shorter than this, and a table shows itself within it.
const HEAD_BYTES: usize = 16 << 10;
const MOST_PHRASES: usize = 10;

/// The start of a sheet's lines.
fn head_of(mut lines: &File) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    lines.rewind()?;
    lines.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// The cells that each row has. The first line is the sheet's name.
fn rows_in(head: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    let lines = head.split(|byte| *byte == b'\n').skip(1);
    lines.map(|line| line.split(|byte| *byte == b'\t').filter(|cell| cell.len() > 1).collect())
}

/// Whether a sheet has nothing, or only a few phrases in rows of their own.
pub(super) fn is_cover(lines: &File) -> Result<bool> {
    let head = head_of(lines)?;
    let is_phrase = |cell: &[u8]| {
        CellType::of(cell) == Some(CellType::Text) && cell_text(cell).split_whitespace().count() > 2
    };
    let rows: Vec<_> = rows_in(&head).filter(|row| !row.is_empty()).collect();
    Ok(head.len() < HEAD_BYTES
        && rows.len() <= MOST_PHRASES
        && rows.iter().all(|row| row.len() == 1 && is_phrase(row[0])))
}

/// Asks which sheet is meant, if a visible one other than `cover` has a table.
pub(super) fn check_no_table_behind(workbook: &mut Workbook, cover: &str, run: &Run) -> Result<()> {
    for sheet in workbook.sheets() {
        if sheet.is_hidden || !sheet.has_cells || sheet.name == cover {
            continue;
        }
        let Ok(lines) = workbook.lines(&sheet.name, false, run) else { continue };
        if rows_in(&head_of(&lines.file)?).any(|row| row.len() > 1) {
            let message = format!("the first sheet has no table, but {:?} has", sheet.name);
            return Err(Error::parse(message).hint(phrase![
                "pass ",
                Remedy::setting("sheet", sheet.name.as_str()),
                ", or ",
                Remedy::setting("sheet", cover),
                " for the first"
            ]));
        }
    }
    run.check()
}
