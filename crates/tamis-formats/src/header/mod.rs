//! Finds the header among the first rows of a table that people laid out.

mod comments;
mod given;
mod heading;
mod names;
mod question;

use foldhash::{HashMap, HashSet};

use crate::wording::{has_usual_names, is_placeholder, is_unit, words};
pub(crate) use comments::{data_under_comments, is_comment};
use comments::{is_marked, under_comments};
pub(crate) use given::GivenRows;
pub(crate) use heading::{Heading, is_rule, repeatable};
pub(crate) use names::{column_names, joined, miscounted_names};
pub(crate) use question::question;

/// How many rows that hold values are looked at.
pub(crate) const SAMPLE_ROWS: usize = 100;
const MOST_HEADER_ROWS: usize = 4;
const MOST_TITLE_ROWS: usize = 20;

/// What the first rows suggest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Header {
    /// This row, with only titles and empty rows above it.
    At(usize),
    /// This row looks like a header in its width but it may be data, or only a part of one.
    Uncertain(usize),
}

pub(crate) fn is_filled(cell: &str) -> bool {
    !cell.trim().is_empty()
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| is_filled(cell)).count()
}

/// One past the last cell that holds something.
fn extent(row: &[String]) -> usize {
    row.iter().rposition(|cell| is_filled(cell)).map_or(0, |last| last + 1)
}

/// A number or a date, which a header rarely is unless it is a year.
pub(crate) fn looks_like_value(cell: &str) -> bool {
    let cell = cell.trim();
    let is_year = cell.parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic) && !is_year
}

fn has_values(row: &[String]) -> bool {
    row.iter().any(|cell| looks_like_value(cell))
}

/// The rows after `at` that hold something, but for a rule under it and for its repeats.
fn rows_below(rows: &[Vec<String>], at: usize) -> Vec<&Vec<String>> {
    let has_rule = rows.get(at + 1).is_some_and(|row| is_rule(row, &rows[at]));
    let below = rows[at + 1 + usize::from(has_rule)..].iter();
    below.filter(|row| filled(row) > 0 && **row != rows[at]).collect()
}

fn has_mostly_values(column: usize, rows: &[&Vec<String>]) -> bool {
    let cells = || rows.iter().filter_map(|row| row.get(column)).filter(|cell| is_filled(cell));
    let values = cells().filter(|cell| looks_like_value(cell)).count();
    values > 0 && 2 * values >= cells().count()
}

/// Whether `row` has a word in this column, where the rows below it mostly have values.
fn labels_values(row: &[String], column: usize, below: &[&Vec<String>]) -> bool {
    row[column].contains(char::is_alphanumeric)
        && !is_placeholder(&row[column])
        && has_mostly_values(column, below)
}

/// How many different words `row` has over columns of values.
fn count_labels(row: &[String], below: &[&Vec<String>]) -> usize {
    let columns = (0..row.len()).filter(|column| labels_values(row, *column, below));
    columns.map(|column| &row[column]).collect::<HashSet<_>>().len()
}

/// Whether a cell starts with a capital; None unless it starts with a letter that has a case.
fn is_capitalised(cell: &str) -> Option<bool> {
    let first = cell.trim_start().chars().next()?;
    (first.is_uppercase() || first.is_lowercase()).then_some(first.is_uppercase())
}

/// Names share a case. `Ann,Oslo,absent` mixes them, and in the way of the row below it.
fn is_cased_like_data(row: &[String], below: &[&Vec<String>]) -> bool {
    let has = |case: bool| row.iter().any(|cell| is_capitalised(cell) == Some(case));
    let agrees = |(cell, under): (&String, &String)| {
        is_capitalised(cell).zip(is_capitalised(under)).is_none_or(|(one, other)| one == other)
    };
    has(true) && has(false) && below.first().is_some_and(|next| row.iter().zip(*next).all(agrees))
}

/// Whether a row shows by itself that it is a header, and not the first row of the data.
fn stands_out(row: &[String], below: &[&Vec<String>]) -> bool {
    // One word among numbers may only say why a number is missing.
    let labels = match count_labels(row, below) {
        0 => false,
        1 => {
            let of_values = (0..row.len()).filter(|column| has_mostly_values(*column, below));
            of_values.count() <= 2 && !is_cased_like_data(row, below)
        }
        _ => true,
    };
    !has_values(row) && (labels || has_usual_names(row)) && !recurs(row, below)
}

/// Whether a sparse row is written as a header is, not as a title: in words such as `unit_price`,
/// or over the last column only.
fn looks_like_names(row: &[String], width: usize) -> bool {
    let is_name = |cell: &str| cell.chars().all(|c| c.is_lowercase() || c == '_');
    row.iter().all(|cell| is_name(cell.trim()))
        || (row[0].trim().is_empty() && extent(row) == width)
}

/// Whether a cell of this row comes again in its column, other than in a copy of the whole row.
fn recurs(row: &[String], below: &[&Vec<String>]) -> bool {
    below.iter().filter(|other| other.as_slice() != row).any(|other| {
        row.iter().zip(other.iter()).any(|(cell, again)| cell == again && !cell.trim().is_empty())
    })
}

/// The width that most rows have, among those with more than one cell.
fn usual_width(rows: &[Vec<String>]) -> Option<usize> {
    let mut counts = HashMap::<usize, usize>::default();
    rows.iter()
        .filter(|row| row.len() > 1 && filled(row) > 0)
        .for_each(|row| *counts.entry(row.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(width, count)| (*count, *width)).map(|(width, _)| width)
}

/// None if no row holds anything.
pub(crate) fn find(rows: &[Vec<String>]) -> Option<Header> {
    let first = rows.iter().position(|row| filled(row) > 0)?;
    Some(match under_comments(rows).unwrap_or_else(|| under_titles(rows, first)) {
        Header::At(at) => rival_below(rows, at)
            .or_else(|| under_false_header(rows, at))
            .map_or(Header::At(at), Header::Uncertain),
        found => found,
    })
}

/// The last row before `at` that holds something.
pub(crate) fn row_before(rows: &[Vec<String>], at: usize) -> usize {
    rows[..at].iter().rposition(|row| filled(row) > 0).unwrap_or(0)
}

/// A row that stands out as the header under one that only passes for it: a title that holds
/// delimiters, labels with their values, or a comment with no space after its `#`.
fn under_false_header(rows: &[Vec<String>], at: usize) -> Option<usize> {
    let (first, width) = (&rows[at], usual_width(&rows[at + 1..]).unwrap_or(1));
    let is_labelled = has_values(first) || first[0].trim_end().ends_with(':');
    let is_true_header = |next: &usize, is_nearest: bool| {
        if has_values(&rows[*next]) {
            return false;
        }
        let (row, below) = (&rows[*next], rows_below(rows, *next));
        let (labels, has_names) = (count_labels(row, &below), has_usual_names(row));
        let is_set_apart =
            filled(&rows[next - 1]) == 0 && rows.get(next + 1).is_some_and(|row| filled(row) > 0);
        let is_better =
            !has_usual_names(first) && (has_names || labels > 2) && (labels > 0 || is_set_apart);
        let is_suspect = is_better
            || (is_marked(first) && !is_marked(row))
            || (extent(first) > width && below.iter().all(|row| row.len() <= width));
        ((is_nearest && is_suspect) || (is_labelled && is_set_apart)) && stands_out(row, &below)
    };
    let may_be_header = |next: &usize| {
        let row = &rows[*next];
        row.len() == width && filled(row) > 0 && row != first
    };
    let mut others = (at + 1..rows.len()).take(MOST_TITLE_ROWS).filter(may_be_header);
    let nearest = others.next().filter(|next| is_true_header(next, true));
    nearest.or_else(|| others.filter(|_| is_labelled).find(|next| is_true_header(next, false)))
}

/// A row of words between the header at `at` and the first values, which labels those values and
/// so may be the header, or a part of it: it names what that leaves unnamed, or gives the units.
fn rival_below(rows: &[Vec<String>], at: usize) -> Option<usize> {
    let header = &rows[at];
    let is_rival = |other: &usize| {
        let (row, below) = (&rows[*other], rows_below(rows, *other));
        let labels = |column: usize| labels_values(row, column, &below);
        let columns = || (0..row.len().min(header.len())).filter(|column| is_filled(&row[*column]));
        let names_more = columns().any(|c| c > 0 && !is_filled(&header[c]) && labels(c))
            || (columns().count() > filled(header) && columns().any(labels));
        let has_units = *other == at + 1
            && columns().all(|c| is_unit(&row[c]) || labels(c))
            && columns().any(|c| is_unit(&row[c]) && has_mostly_values(c, &below));
        names_more || has_units
    };
    let next_rows = (at + 1..rows.len()).take(MOST_HEADER_ROWS);
    next_rows.take_while(|other| !has_values(&rows[*other])).find(is_rival)
}

/// A phrase or a stray value may be a title, if the only gap in a lone column sets it apart.
fn in_one_column(rows: &[Vec<String>], first: usize) -> Header {
    let rest: Vec<_> = (first + 1..rows.len()).filter(|at| filled(&rows[*at]) > 0).collect();
    let [next, .., last] = rest[..] else { return Header::At(first) };
    let is_set_apart = next > first + 1 && last - next + 1 == rest.len();
    let count_words = |at: usize| words(&rows[at][0]).count();
    let is_title = has_values(&rows[first]) || count_words(first) > count_words(next).max(2);
    match is_set_apart && is_title && !has_values(&rows[next]) {
        true => Header::Uncertain(next),
        false => Header::At(first),
    }
}

/// `first` is the first row that holds something.
fn under_titles(rows: &[Vec<String>], first: usize) -> Header {
    let Some(width) = usual_width(rows) else { return in_one_column(rows, first) };
    let in_use =
        rows.iter().filter(|row| row.len() == width).map(|row| extent(row)).max().unwrap_or(0);
    // Empty columns that only space the others out are no part of the width.
    let is_used =
        |column: &usize| rows.iter().any(|row| row.len() == width && is_filled(&row[*column]));
    let used = (0..in_use).filter(is_used).count();
    let is_sparse = |row: &[String]| 2 * filled(row) < used;
    // A lone cell over a table of two columns is half of it, but no header either.
    let is_lone = |row: &[String]| in_use == 2 && extent(row) == 1;
    let fits = |row: &Vec<String>| row.len() >= in_use && !is_sparse(row) && !is_lone(row);
    let mostly_values = |rows: &[&Vec<String>]| {
        !rows.is_empty() && 2 * rows.iter().filter(|row| has_values(row)).count() >= rows.len()
    };
    // Labels with their values, padded to the table's width, fill half of a narrow one.
    let full = rows.iter().position(|row| extent(row) >= in_use || filled(row) > 2).filter(|at| {
        *at > first
            && filled(&rows[*at]) == in_use
            && !has_values(&rows[*at])
            && (mostly_values(&rows_below(rows, *at)) || filled(&rows[*at - 1]) == 0)
            && rows[first].len() >= in_use
    });
    if let Some(at) = full.filter(|at| rows[..*at].iter().any(fits)) {
        // Rows below that are no wider than those above may be more of one table.
        let above = rows[..at].iter().map(|row| extent(row)).max().unwrap_or(0);
        let below = rows_below(rows, at);
        let widens = 2 * below.iter().filter(|row| extent(row) > above).count() > below.len();
        let is_plain = filled(&rows[at - 1]) == 0 && widens && mostly_values(&below);
        return if is_plain { Header::At(at) } else { Header::Uncertain(at) };
    }
    let Some(at) = rows.iter().position(fits).filter(|at| *at > first) else {
        return Header::At(first);
    };

    // The row before may be a header that names few columns, so it takes a sign to pass over it.
    let (before, below) = (&rows[row_before(rows, at)], rows_below(rows, at));
    let is_double_spaced = below.len() > 1
        && rows[at..].windows(2).all(|pair| filled(&pair[0]).min(filled(&pair[1])) == 0);
    let set_apart = filled(&rows[at - 1]) == 0
        && !is_double_spaced
        && below.iter().all(|row| row.len() >= in_use);
    // A header would have a delimiter for each column.
    let is_phrase = matches!(&before[..], [only] if only.trim().contains(' '))
        && !below.is_empty()
        && !recurs(&rows[at], &below);
    // A row of headings is part of the header if it names columns that this one leaves blank, or
    // tells apart those that this one gives the same name.
    let is_blank = |column: usize| rows[at].get(column).is_some_and(|cell| !is_filled(cell));
    let heads_blanks = |row: &[String]| (0..row.len()).any(|c| is_blank(c) && is_filled(&row[c]));
    let mut names = HashSet::default();
    let repeats_names = !rows[at].iter().all(|cell| !is_filled(cell) || names.insert(cell));
    let has_headings = rows[at - 1].iter().skip(1).any(|cell| is_filled(cell));
    let is_split = rows[..at].iter().any(|row| filled(row) > 3 && heads_blanks(row))
        || (has_headings && (repeats_names || heads_blanks(&rows[at - 1])));
    let is_data = has_values(&rows[at]) || (at == first + 1 && looks_like_names(before, in_use));
    match !is_data && !is_split && (set_apart || is_phrase || stands_out(&rows[at], &below)) {
        true => Header::At(at),
        false => Header::Uncertain(at),
    }
}
