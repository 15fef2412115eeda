//! Finds the table in a sheet: its header, its columns, and what tells its footer.

use std::ops::Range;

use tamis_error::{Remedy, phrase};
use tamis_expr::excerpt;
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::Start;

use super::Excel;
use super::cells::CellType;
use super::range::letters_of;
use super::sample::{Sample, cells_in};
use crate::footer::{CellSyntax, Footer, TableProfile};
use crate::header::{self, GivenRows, Header, Heading, is_filled, looks_like_value};
use crate::wording::words;

pub(super) struct Layout {
    pub sheet: String,
    /// The sheet's column that has the first name.
    pub left: usize,
    pub names: Vec<String>,
    pub heading: Heading,
    pub footer: Footer,
    pub header_line: Option<usize>,
    pub start: Start,
}

impl Layout {
    pub(super) fn find(options: &Excel, document: &Document) -> Result<Self> {
        let header_rows = if options.header { &options.header_rows[..] } else { &[] };
        let range = &options.range;
        let skip_rows = match range.top {
            Some(top) => Some(top.saturating_add(options.skip_rows.unwrap_or(0))),
            None => options.skip_rows,
        };
        let skip_footer = options.skip_footer.or(range.bottom.map(|_| 0));
        let given = GivenRows { skip_rows, header_rows };
        given.check()?;
        let sample = Sample::take(document, given.above().unwrap_or(0), skip_footer.unwrap_or(0))?;
        let (rows, places) = (&sample.rows, &sample.places);
        let at = match options.header && given.above().is_none() {
            true => under_titles(options, &sample)?,
            false => rows.iter().position(|row| !row.is_empty()).unwrap_or(rows.len()),
        };
        let header_rows = match header_rows {
            [] => Vec::from_iter((options.header && at < rows.len()).then_some(at)),
            _ if sample.is_blank() => Vec::new(),
            _ => given.find(rows, |row| places[row].above)?,
        };
        let labels: Vec<_> = header_rows.iter().map(|row| sample.with_copies(*row)).collect();
        let labels: Vec<_> = labels.iter().map(Vec::as_slice).collect();
        let header = (!labels.is_empty()).then(|| header::joined(&labels));
        let columns = columns(options, &sample, at);
        let names = names(options, header.as_deref(), &columns)?;

        let mut data = header_rows.last().map_or(at, |last| last + 1);
        while header.is_some() && sample.continues_above(data) {
            data += 1;
        }
        let has_rule =
            header.as_ref().zip(rows.get(data)).is_some_and(|(h, row)| header::is_rule(row, h));
        let lines = header_rows.iter().map(|row| sample.line(*row));
        let lines: Vec<_> = labels.into_iter().zip(lines).collect();
        let first_rows = &rows[data + usize::from(has_rule)..];
        let unskipped = header_rows.len() + range.rows().start;
        Ok(Self {
            sheet: sample.sheet.clone(),
            left: columns.start,
            names,
            heading: Heading::new(&lines, has_rule.then(|| sample.line(data))),
            footer: Footer::new(skip_footer, header.is_some(), || {
                let rule = has_rule.then(|| &rows[data]);
                TableProfile::new(CellSyntax::Sheet, columns, rule, first_rows)
            }),
            header_line: header.map(|_| places[at].above + 1),
            start: Start {
                offset: places[data].line.start as u64,
                lines: places[data].above as u64,
                skipped: if rows.is_empty() { 0 } else { (places[data].above - unskipped) as u64 },
                ..Start::default()
            },
        })
    }
}

/// The sample's row that is the header; its end if it has none.
fn under_titles(options: &Excel, sample: &Sample) -> Result<usize> {
    let table = sample.table();
    let within: Vec<_> = sample.rows.iter().map(|row| cells_in(row, table.clone())).collect();
    let above = |row: usize| sample.places[row].above;
    let shown = |row: usize| {
        let cells = within[row].iter().filter(|cell| is_filled(cell));
        cells.map(|cell| cell.trim()).collect::<Vec<_>>().join(" | ")
    };
    let found = if table.len() == 1 { over_one_column(&within) } else { None };
    match found.or_else(|| header::find(&within)) {
        Some(Header::At(at)) if !options.trusts_header && is_like_next(options, sample, at) => {
            let message = format!("the header looks like data: {:?}", excerpt(&shown(at)));
            let skip = Remedy::setting("skip_rows", above(at));
            let no_header = match at {
                0 => phrase![Remedy::setting("header", false)],
                _ => phrase![skip.clone(), " with ", Remedy::setting("header", false)],
            };
            let hint = phrase!["pass ", no_header, " if it is, or ", skip, " if it is the header"];
            Err(Error::parse(message).at_line(above(at) as u64 + 1).hint(hint))
        }
        Some(Header::At(at)) => Ok(at),
        Some(Header::Uncertain(at)) => {
            let mut error = header::question(&within, at, above, shown);
            let (left, right) = (letters_of(table.start), letters_of(table.end - 1));
            let cells = format!("{left}{}:{right}", above(at) + 1);
            error.hint = error.hint.take().map(|choices| {
                let range = Remedy::setting("range", cells.as_str());
                phrase![choices, phrase!["; these count from 0, and ", range, " as the sheet does"]]
            });
            Err(error.at_line(above(at) as u64 + 1))
        }
        None => Ok(sample.rows.iter().position(|row| !row.is_empty()).unwrap_or(within.len())),
    }
}

/// A title is as wide as a table of one column, so it takes more to tell them apart: an empty row,
/// and then a word over values.
fn over_one_column(rows: &[Vec<String>]) -> Option<Header> {
    let cells: Vec<_> = rows.iter().map(|row| row[0].as_str()).collect();
    let at = cells.iter().position(|cell| looks_like_value(cell))?.checked_sub(1)?;
    let title = cells[..at].iter().find(|cell| is_filled(cell))?;
    let are_values = cells[at + 1..].iter().all(|cell| !is_filled(cell) || looks_like_value(cell));
    (is_filled(cells[at]) && !is_filled(cells[at - 1]) && are_values).then(|| {
        let is_phrase = words(title).count() > words(cells[at]).count();
        if is_phrase { Header::At(at) } else { Header::Uncertain(at) }
    })
}

/// Whether a row's cells have the types of those under them, and some would be odd as names.
fn is_like_next(options: &Excel, sample: &Sample, at: usize) -> bool {
    use CellType::{Date, Fraction, Text, Whole};
    if at + 1 == sample.rows.len() {
        return false;
    }
    let pairs = || sample.types(at).zip(sample.types(at + 1));
    // A matrix leaves the corner over the labels of its rows empty.
    let corner = pairs().find(|pair| *pair != (None, None));
    if corner == Some((None, Some(Text))) && options.names.is_none() {
        return false;
    }
    let pairs: Vec<_> = pairs().filter_map(|(own, below)| own.zip(below)).collect();
    let agrees = |(own, below): &(CellType, CellType)| {
        own == below || matches!((own, below), (Whole, Fraction) | (Fraction, Whole))
    };
    let has = |wanted: CellType| pairs.iter().any(|(own, _)| *own == wanted);
    // Years and other numbers do name columns, but `names=` more often means that nothing does.
    pairs.iter().all(agrees)
        && (has(Date)
            || (has(Fraction) && !has(Text))
            || (options.names.is_some() && (has(Whole) || has(Fraction))))
}

/// The sheet's columns that the table has, if it starts at the sample's row `at`.
fn columns(options: &Excel, sample: &Sample, at: usize) -> Range<usize> {
    // Without a header nothing is a stray cell.
    let table = if options.header { sample.table() } else { 0..usize::MAX };
    let mut used = sample.columns(at, &table);
    if options.fills_merged {
        let rows = (at..sample.rows.len()).take(if options.header { 1 } else { usize::MAX });
        used.end = rows.map(|row| sample.with_copies(row).len()).fold(used.end, usize::max);
    }
    let stated = options.range.columns();
    match options.range.left {
        _ if options.names.as_ref().is_some_and(|names| names.len() == stated.len()) => stated,
        Some(left) if options.keeps_margin || !options.header => left..used.end.max(left),
        None if options.keeps_margin => 0..used.end,
        _ => used,
    }
}

fn names(
    options: &Excel,
    header: Option<&[String]>,
    columns: &Range<usize>,
) -> Result<Vec<String>> {
    Ok(match (&options.names, header) {
        (Some(names), Some(_)) if names.len() != columns.len() => {
            let message = header::miscounted_names(names.len(), columns.len());
            return Err(Error::parse(message).hint("give one name for each column"));
        }
        (Some(names), _) => header::column_names(names),
        (None, Some(cells)) => {
            header::column_names(&cells_in(cells, 0..columns.end)).split_off(columns.start)
        }
        (None, None) => (0..columns.len()).map(|column| column.to_string()).collect(),
    })
}
