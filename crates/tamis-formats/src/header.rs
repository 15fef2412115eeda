//! Finds the header among the first rows of a table that people laid out.

use foldhash::{HashMap, HashSet};

/// How many rows that hold values are looked at.
pub(crate) const SAMPLE_ROWS: usize = 100;

/// What the first rows suggest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Header {
    /// This row, with only titles and empty rows above it.
    At(usize),
    /// This row looks like a header in its width but it may be data, or only a part of one.
    Doubtful(usize),
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// One past the last cell that holds something.
fn extent(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
}

/// A number or a date, which a header rarely is unless it is a year.
pub(crate) fn looks_like_value(cell: &str) -> bool {
    let cell = cell.trim();
    let is_year = cell.parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic) && !is_year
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
pub(crate) fn usual_width(rows: &[Vec<String>]) -> Option<usize> {
    let mut counts = HashMap::<usize, usize>::default();
    rows.iter()
        .filter(|row| row.len() > 1 && filled(row) > 0)
        .for_each(|row| *counts.entry(row.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(width, count)| (*count, *width)).map(|(width, _)| width)
}

/// None if no row holds anything.
pub(crate) fn find(rows: &[Vec<String>]) -> Option<Header> {
    let first = rows.iter().position(|row| filled(row) > 0)?;
    let Some(width) = usual_width(rows) else { return Some(Header::At(first)) };
    let in_use =
        rows.iter().filter(|row| row.len() == width).map(|row| extent(row)).max().unwrap_or(0);
    let is_sparse = |row: &[String]| 2 * filled(row) < in_use;
    // A lone cell over a table of two columns is half of it, but no header either.
    let is_lone = |row: &[String]| in_use == 2 && extent(row) == 1;
    let fits = |row: &Vec<String>| row.len() >= in_use && !is_sparse(row) && !is_lone(row);
    let has_values = |row: &[String]| row.iter().any(|cell| looks_like_value(cell));
    let rows_below =
        |at: usize| rows[at + 1..].iter().filter(|row| filled(row) > 0).collect::<Vec<_>>();
    let mostly_values = |rows: &[&Vec<String>]| {
        !rows.is_empty() && 2 * rows.iter().filter(|row| has_values(row)).count() >= rows.len()
    };
    // Labels with their values, padded to the table's width, fill half of a narrow one.
    let full = rows.iter().position(|row| extent(row) >= in_use || filled(row) > 2).filter(|at| {
        *at > first
            && filled(&rows[*at]) == in_use
            && !has_values(&rows[*at])
            && (mostly_values(&rows_below(*at)) || filled(&rows[*at - 1]) == 0)
            && rows[first].len() >= in_use
    });
    if let Some(at) = full.filter(|at| rows[..*at].iter().any(fits)) {
        // Rows below that are no wider than those above may be more of one table.
        let above = rows[..at].iter().map(|row| extent(row)).max().unwrap_or(0);
        let below = rows_below(at);
        let widens = 2 * below.iter().filter(|row| extent(row) > above).count() > below.len();
        let is_plain = filled(&rows[at - 1]) == 0 && widens && mostly_values(&below);
        return Some(if is_plain { Header::At(at) } else { Header::Doubtful(at) });
    }
    let Some(at) = rows.iter().position(fits).filter(|at| *at > first) else {
        return Some(Header::At(first));
    };

    let titles: Vec<_> = rows[..at].iter().filter(|row| filled(row) > 0).collect();
    let below = rows_below(at);
    let set_apart = filled(&rows[at - 1]) == 0 && below.iter().all(|row| row.len() >= in_use);
    let stands_out = set_apart || mostly_values(&below);
    // Several words right above rows of text may be a header that names only the first columns.
    let may_be_header = filled(&rows[at - 1]) > 1 && !has_values(&rows[at - 1]);
    let plainly_titles =
        titles.iter().all(|row| is_sparse(row)) && titles.len() <= below.len() && !may_be_header;
    // A row of headings that names columns which this one leaves blank is part of the header.
    let is_blank = |column: usize| rows[at].get(column).is_some_and(|cell| cell.trim().is_empty());
    let heads_blanks =
        |row: &[String]| (0..row.len()).any(|c| is_blank(c) && !row[c].trim().is_empty());
    let is_split = titles.iter().any(|row| filled(row) > 3 && heads_blanks(row));
    let is_data = (at == first + 1 && looks_like_names(&rows[first], in_use))
        || (!set_apart && !mostly_values(&below) && recurs(&rows[at], &below));
    Some(match !has_values(&rows[at]) && !is_split && !is_data && (stands_out || plainly_titles) {
        true => Header::At(at),
        false => Header::Doubtful(at),
    })
}

/// pandas' names: `Unnamed: 2` for a blank one, and `a.1` for a second `a`.
pub(crate) fn column_names(cells: &[String]) -> Vec<String> {
    let named = |(at, cell): (usize, &String)| {
        if cell.trim().is_empty() { format!("Unnamed: {at}") } else { cell.clone() }
    };
    let names: Vec<_> = cells.iter().enumerate().map(named).collect();
    let (mut taken, mut suffixes): (HashSet<_>, HashMap<_, usize>) =
        (names.iter().cloned().collect(), HashMap::default());
    let unique = names.iter().map(|name| {
        let Some(suffix) = suffixes.get_mut(name) else {
            suffixes.insert(name, 0);
            return name.clone();
        };
        loop {
            *suffix += 1;
            if taken.insert(format!("{name}.{suffix}")) {
                return format!("{name}.{suffix}");
            }
        }
    });
    unique.collect()
}
