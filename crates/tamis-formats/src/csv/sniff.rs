//! Settles how a file is read, from its first rows.

use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::convert::Marks;
use tamis_expr::excerpt;
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::{MAX_COLUMNS, Spans, Start, encoding_hint};

use super::detect::{announced, choose, unusual_delimiter};
use super::record::NONE;
use super::sample::Sample;
use super::{Csv, CsvDialect, Escapes};
use crate::footer::{CellSyntax, Footer, TableProfile, after_line_end};
use crate::header::{self, Header, Heading};

/// Enough for a header, some titles and some rows of the widest table allowed.
const LONGEST_SAMPLE: usize = 16 << 20;
/// PostgreSQL's mark for the end of a table's rows.
const END_OF_COPY: &[u8] = b"\\.";

pub(super) fn line_at(text: &[u8], at: usize) -> u64 {
    let ends_line = |end: &usize| after_line_end(text, *end) == end + 1;
    memchr::memchr2_iter(b'\n', b'\r', &text[..at]).filter(ends_line).count() as u64 + 1
}

/// The start of a document, and its rows.
struct Head {
    text: Vec<u8>,
    sample: Sample,
}

/// Reads more and more of the document, until there are enough rows to judge it by.
fn read_head(options: &Csv, document: &Document) -> Result<Head> {
    let mut wanted = 16 << 10;
    loop {
        let mut text = document.head(wanted)?;
        let is_all = text.len() < wanted;
        text.pop_if(|byte| !is_all && *byte == b'\r');
        let sample = choose(options, &text, is_all);
        let rows = |sample: &Sample| {
            sample.rows.iter().skip(sample.header_row()).filter(|row| !row.is_empty()).count()
        };
        let given = options.given_rows().header_rows;
        let header_span = given.last().map_or(0, |last| last - given[0]);
        let enough = |sample: &Sample| {
            sample.rows.len() > header_span && rows(sample) >= if wanted < 1 << 20 { 10 } else { 1 }
        };
        if is_all || sample.as_ref().is_ok_and(enough) || (sample.is_err() && wanted >= 1 << 20) {
            return Ok(Head { text, sample: sample? });
        }
        if wanted >= LONGEST_SAMPLE {
            let error = Error::parse("the first row is longer than the limit of 16 MiB")
                .past_limit()
                .at_line(1);
            return Err(error.hint("look for a quote that is never closed"));
        }
        wanted *= 4;
    }
}

impl Head {
    /// The cells of the row that would be read as the header.
    fn header_cells(&self) -> &[String] {
        match self.sample.rows.get(self.sample.header_row()) {
            Some(row) if self.sample.header.is_some() => row,
            _ => &[],
        }
    }

    /// An error that quotes a row.
    fn error_in(&self, row: usize, message: Phrase, hint: Phrase) -> Error {
        let (start, end) = (self.sample.starts[row], self.sample.starts[row + 1]);
        let line = String::from_utf8_lossy(self.text[start..end].trim_ascii_end());
        let error = Error::parse(phrase![message, format!(", in {:?}", excerpt(&line))])
            .text(excerpt(&line));
        error.at_line(line_at(&self.text, start)).hint(hint)
    }

    /// Refuses a header that was probably misread. The data starts at `offset`.
    fn check_header(&self, options: &Csv, header_rows: &[usize], offset: usize) -> Result<()> {
        let Self { text, sample } = self;
        let at = sample.header_row();
        let cells = self.header_cells();
        let failure = |row, message, hint| Err(self.error_in(row, message, hint));
        if let Err(cut) = std::str::from_utf8(&text[..offset]) {
            let error = Error::parse("the text is not valid UTF-8")
                .at_line(line_at(text, cut.valid_up_to()));
            return Err(error.hint(encoding_hint()));
        }
        let is_guessed = options.delimiter.is_none() && announced(text).is_none();
        if is_guessed && let Some(mark) = unusual_delimiter(sample, text) {
            let shown =
                if mark == "whitespace" { "spaces".to_owned() } else { format!("{mark:?}") };
            return failure(
                at,
                format!("the fields seem to be separated by {shown}").into(),
                phrase![
                    "pass ",
                    Remedy::setting("delimiter", mark.as_str()),
                    ", or a delimiter that the file does not hold to keep its lines whole"
                ],
            );
        }
        match sample.header {
            _ if cells.len() > MAX_COLUMNS => {
                let hint = phrase![
                    "if the rows are shorter than that, pass the ",
                    Remedy::option("delimiter"),
                    " that they have"
                ];
                return Err(Spans::too_many_columns().error.hint(hint));
            }
            _ if text[..offset].contains(&0) && !sample.syntax.delimiter.may_have(0) => {
                return failure(
                    at,
                    "the header holds zero bytes".into(),
                    phrase![
                        "pass its encoding, such as ",
                        Remedy::setting("encoding", "utf-16-le")
                    ],
                );
            }
            Some(Header::Uncertain(row))
                if cells[0].starts_with('#')
                    || sample.syntax.delimiter.byte() == Some(NONE)
                    || (sample.is_table_from(row)
                        && (cells.len() == 1
                            || cells.len() >= sample.rows[row].len()
                            || sample.rows[row][cells.len()..]
                                .iter()
                                .any(|cell| header::is_filled(cell)))) =>
            {
                let shown = |row| String::from_utf8_lossy(sample.line(row, text)).into_owned();
                let mut error = header::question(&sample.rows, row, |row| row, shown);
                let above = &sample.rows[header::row_before(&sample.rows, row)];
                let is_cut = above.len() == 1 && sample.rows[row].len() > 1;
                if let Some(hint) = error.hint.clone().filter(|_| is_cut) {
                    let delimiter = Remedy::option("delimiter");
                    error = error.hint(phrase![
                        hint,
                        "; a file of one column needs a ",
                        delimiter,
                        " that it does not hold"
                    ]);
                }
                return Err(error.at_line(line_at(text, sample.starts[row])));
            }
            _ if let Some(row) = header_rows.iter().find(|row| sample.misquoted.contains(row)) => {
                return failure(
                    *row,
                    "the header has a quote that is not closed properly".into(),
                    phrase![Remedy::option("quotechar"), " sets the quote"],
                );
            }
            _ if options.header
                && options.names.is_some()
                && cells.iter().any(|cell| header::looks_like_value(cell))
                && options.given_rows().above().is_none() =>
            {
                return failure(
                    at,
                    phrase![
                        Remedy::option("names"),
                        " would replace a header that looks like data"
                    ],
                    phrase![
                        "pass ",
                        Remedy::setting("header", false),
                        " if it is data, or ",
                        Remedy::setting("skip_rows", 0_usize),
                        " if it is not"
                    ],
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Where the header's rows are in the sample.
    fn header_rows(&self, options: &Csv) -> Result<Vec<usize>> {
        let given = options.given_rows();
        match given.above() {
            Some(above) if self.sample.has_given_header && !self.text.trim_ascii().is_empty() => {
                given.find(&self.sample.rows, |row| above.saturating_add(row))
            }
            _ if !options.header || self.header_cells().is_empty() => Ok(Vec::new()),
            _ => Ok(vec![self.sample.header_row()]),
        }
    }

    fn column_names(&self, options: &Csv, cells: &[String]) -> Result<Vec<String>> {
        let has_header = options.header && !cells.is_empty();
        match &options.names {
            Some(names) if has_header && names.len() != cells.len() => {
                let message = header::miscounted_names(names.len(), cells.len());
                let hint = "give one name for each column".into();
                Err(self.error_in(self.sample.header_row(), message, hint))
            }
            Some(names) => Ok(header::column_names(names)),
            None if options.header => Ok(header::column_names(cells)),
            None => Ok((0..cells.len()).map(|column| column.to_string()).collect()),
        }
    }
}

pub(super) fn sniff(options: &Csv, document: &Document) -> Result<CsvDialect> {
    let head = read_head(options, document)?;
    let Head { text, sample } = &head;
    let at = sample.header_row();
    let header_rows = head.header_rows(options)?;
    let has_header = !header_rows.is_empty();
    let labels: Vec<_> = header_rows.iter().map(|row| &sample.rows[*row][..]).collect();
    let joined = header::joined(&labels);
    let cells = if has_header { &joined[..] } else { head.header_cells() };
    let first_data = match has_header {
        true => at + 1,
        false if options.keeps_empty_rows && !cells.is_empty() && at == sample.first_row() => 0,
        false => at.min(sample.rows.len()),
    };
    let offset = sample.starts[first_data];
    head.check_header(options, &header_rows, offset)?;
    let names = head.column_names(options, cells)?;
    // A header that ends in a delimiter does not make every row need one.
    let named = if options.header && options.names.is_none() {
        cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    } else {
        names.len()
    };
    let required = if options.pad_short_rows { 0 } else { named };
    let has_rule =
        has_header && sample.rows.get(first_data).is_some_and(|row| header::is_rule(row, cells));
    let repeats = header::repeatable(&labels).map(|at| header_rows[at]);
    let rule = has_rule.then(|| sample.compared(first_data, text));
    let end_mark = (options.escapes == Escapes::C).then(|| END_OF_COPY.to_vec());
    let repeats = repeats.flat_map(|row| sample.spellings(row, text));
    let heading = Heading::of_lines(repeats.chain(rule).chain(end_mark));
    let unsampled = options.given_rows().above().filter(|_| !cells.is_empty()).unwrap_or(0);
    let data = &sample.rows[first_data + usize::from(has_rule)..];
    let footer = Footer::new(options.skip_footer, has_header, || {
        let required = if options.pads_ended_rows { 0 } else { required };
        let cells = CellSyntax::Delimited { syntax: sample.syntax.clone(), required };
        TableProfile::new(cells, 0..names.len(), has_rule.then(|| &sample.rows[first_data]), data)
    });
    // Only where every row has them: in one row alone, an empty extra field hides a shifted value.
    let is_row = |row: &&Vec<String>| {
        row.iter().any(|cell| !cell.is_empty()) && (row.len() > 1 || names.len() == 1)
    };
    let extra = data.iter().filter(is_row).map(|row| row.len().saturating_sub(names.len()));
    let trailing = extra.min().unwrap_or(0);
    Ok(CsvDialect {
        trailing,
        marks: Marks::among(sample.rows.iter().skip(first_data).flatten().map(String::as_str)),
        syntax: sample.syntax.clone(),
        required,
        names,
        pads_ended_rows: options.pads_ended_rows,
        skips_long_rows: options.skips_long_rows,
        keeps_empty_rows: options.keeps_empty_rows,
        heading,
        footer,
        header_line: header_rows.first().map(|row| line_at(text, sample.starts[*row])),
        start: Start {
            offset: document.start() + offset as u64,
            lines: line_at(text, offset) - 1,
            skipped: (unsampled + first_data - header_rows.len()) as u64,
            ..Start::default()
        },
    })
}
