//! Delimited text as a spreadsheet program opens it: cells by row and column, in rows of any width.

use tamis_run::{Error, Result};

use super::record::Splitter;
use super::{Csv, detect, sniff};

/// How much of the text the delimiter is chosen by.
const SAMPLE_BYTES: usize = 256 << 10;

/// Visits each cell that holds something, with its row and column from 0.
pub(crate) fn each_cell(
    text: &[u8],
    mut visit: impl FnMut((u32, u32), &str) -> Result<()>,
) -> Result<()> {
    let refusal = |message: &str, at: usize| {
        Error::parse(message.to_owned())
            .at_line(sniff::line_at(text, at))
            .hint("it is delimited text: scan() reads it as CSV, which has options for that")
    };
    let head = &text[..text.len().min(SAMPLE_BYTES)];
    let sample = detect::choose(&Csv::default(), head, head.len() == text.len())
        .map_err(|error| refusal(&error.message.to_string(), 0))?;
    let (syntax, mut at) = (sample.syntax, sample.starts[0]);
    let (mut splitter, mut row, mut width) = (Splitter::new(syntax.clone()), 0, 0);
    while let Some(record) = splitter.split(text, at, true) {
        if record.misquoted.is_some() {
            return Err(refusal("a quote is not closed properly", at));
        }
        let is_unended = record.fields.last().is_some_and(|last| last.place.end == text.len());
        if is_unended && record.fields.len() < width {
            return Err(refusal("the last row is short, as if the file had been cut off", at));
        }
        for (field, column) in record.fields.iter().zip(0..) {
            let cell = syntax.cell(&text[field.place.clone()]);
            let is_blank_line = record.fields.len() == 1 && cell.trim().is_empty();
            if !cell.is_empty() && !is_blank_line {
                visit((row, column), &cell)?;
            }
        }
        (at, row, width) = (record.next, row + 1, record.fields.len());
    }
    Ok(())
}
