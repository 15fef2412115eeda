//! Asks where the header is, when the first rows do not tell.

use std::ops::RangeInclusive;

use tamis_error::{OptionValue, Remedy, phrase};
use tamis_expr::excerpt;
use tamis_run::Error;

use super::{
    MOST_HEADER_ROWS, count_labels, filled, has_values, is_comment, is_filled, row_before,
    rows_below,
};

/// The rows around `before` and `uncertain` that would make one header with them.
fn header_around(rows: &[Vec<String>], before: usize, uncertain: usize) -> RangeInclusive<usize> {
    // A title has only its first cell.
    let has_headings = |at: &usize| {
        let row = &rows[*at];
        row.iter().skip(1).any(|cell| is_filled(cell)) && !has_values(row) && !is_comment(row)
    };
    let labels_values =
        |at: &usize| has_headings(at) && count_labels(&rows[*at], &rows_below(rows, *at)) > 0;
    let more = MOST_HEADER_ROWS - 2;
    let first = (0..before).rev().take(more).take_while(has_headings).last();
    let last = (uncertain + 1..rows.len()).take(more).take_while(labels_values).last();
    first.unwrap_or(before)..=last.unwrap_or(uncertain)
}

/// The error for a [`super::Header::Uncertain`] row, without its place. `above` counts the file's
/// rows before one of `rows`, and `shown` gives its text.
pub(crate) fn question(
    rows: &[Vec<String>],
    uncertain: usize,
    above: impl Fn(usize) -> usize,
    shown: impl Fn(usize) -> String,
) -> Error {
    let before = row_before(rows, uncertain);
    let around: Vec<_> =
        header_around(rows, before, uncertain).filter(|at| filled(&rows[*at]) > 0).collect();
    let show = |at: &usize| format!("row {} is {:?}", above(*at), excerpt(&shown(*at)));
    let listed: Vec<_> = around.iter().map(show).collect();

    let (lower, upper) = (above(uncertain), above(before));
    let skip = |rows: usize| Remedy::setting("skip_rows", rows);
    let mut hint = phrase!["pass ", skip(lower), format!(" if row {lower} is the header, ")];
    // The rows under a shorter one would all be bad records.
    if rows[before].len() >= rows[uncertain].len() {
        hint = phrase![hint, skip(upper), format!(" if row {upper} is, ")];
    }
    let numbers = OptionValue::Numbers(around.into_iter().map(&above).collect());
    Error::parse(format!("cannot tell where the header is: {}", listed.join(", "))).hint(phrase![
        hint,
        Remedy::setting("header", numbers),
        " to join those rows, or ",
        skip(lower),
        " with ",
        Remedy::setting("header", false),
        " if the data has no header"
    ])
}
