//! Tells the lines that start with `#` from a header that does.

use super::{
    Header, count_labels, extent, filled, has_values, rows_below, stands_out, under_titles,
    usual_width,
};
use crate::wording::{has_usual_names, words};

pub(super) fn is_marked(row: &[String]) -> bool {
    row.first().is_some_and(|cell| cell.starts_with('#'))
}

/// `# made on Monday` is a comment, but `#id,name` and `#,name` are headers.
pub(crate) fn is_comment(row: &[String]) -> bool {
    let text = row.first().and_then(|cell| cell.strip_prefix('#'));
    text.is_some_and(|text| text.starts_with([' ', '\t', '#']) || filled(row) == 1)
}

/// Whether a comment is written as a sentence is, and not as the row under it: with a space after
/// each comma, or in several words if there is one column.
fn is_sentence(comment: &[String], next: &[String]) -> bool {
    let is_spaced = |row: &[String]| row[1..].iter().all(|cell| cell.starts_with(' '));
    match comment {
        [only] => words(only).count() > 1,
        _ => is_spaced(comment) && !is_spaced(next),
    }
}

/// How many rows at the start are comments or empty. A line such as `#made today, by Ann` is a
/// comment too if it is written as a sentence, or cannot be the header of the rows below.
fn count_comments(rows: &[Vec<String>]) -> usize {
    let table = &rows[rows.iter().take_while(|row| filled(row) == 0 || is_marked(row)).count()..];
    let is_remark = |row: &[String]| {
        table.first().is_some_and(|next| {
            let is_misfit = extent(row) > next.len() || row.len() < extent(next);
            let is_next_usual = usual_width(table).is_none_or(|width| width == next.len());
            (is_misfit && is_next_usual) || (row[0].contains(' ') && is_sentence(row, next))
        })
    };
    let is_passed = |row: &&Vec<String>| {
        filled(row) == 0 || is_comment(row) || (is_marked(row) && is_remark(row))
    };
    rows.iter().take_while(is_passed).count()
}

/// Where the data of a table without a header starts, if comments of other widths come first.
pub(crate) fn data_under_comments(rows: &[Vec<String>]) -> Option<usize> {
    let next = count_comments(rows);
    let width = rows.get(next)?.len();
    let may_be_data = |row: &Vec<String>| filled(row) > 0 && row.len() == width;
    Some(rows[..next].iter().position(may_be_data).unwrap_or(next))
}

/// None unless the rows start with comments.
pub(super) fn under_comments(rows: &[Vec<String>]) -> Option<Header> {
    let next = Some(count_comments(rows)).filter(|next| *next < rows.len())?;
    let last = rows[..next].iter().rposition(|row| filled(row) > 0)?;
    let may_be_header =
        rows[last].len() == rows[next].len() && (filled(&rows[last]) > 1 || rows[next].len() == 1);
    // Against a rival of its own width, one word over numbers is too little.
    let wins = |row: &[String], below: &[&Vec<String>]| {
        stands_out(row, below)
            && (is_sentence(&rows[last], row)
                || has_usual_names(row)
                || count_labels(row, below) > 1)
    };
    Some(match (may_be_header, has_values(&rows[next])) {
        (true, true) if is_sentence(&rows[last], &rows[next]) => Header::Uncertain(next),
        (true, true) => Header::At(last),
        (true, false) if wins(&rows[next], &rows_below(rows, next)) => Header::At(next),
        (true, false) | (false, true) => Header::Uncertain(next),
        (false, false) => match under_titles(&rows[next..], 0) {
            Header::At(at) => Header::At(next + at),
            Header::Uncertain(at) => Header::Uncertain(next + at),
        },
    })
}
