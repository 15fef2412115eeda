//! Chooses a file's delimiter and header from its first rows.

use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::convert::Marks;
use tamis_expr::excerpt;
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::{MAX_COLUMNS, Spans, Start};

use super::record::{NONE, Splitter, Syntax};
use super::{Csv, CsvDialect};
use crate::footer::{CellSyntax, Footer, TableProfile, after_line_end};
use crate::header::{self, Header, Heading, SAMPLE_ROWS};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Enough for a header, some titles and some rows of the widest table allowed.
const LONGEST_SAMPLE: usize = 16 << 20;
const SAMPLE_CELLS: usize = 4 * MAX_COLUMNS;

/// The first rows, as one delimiter splits them.
struct Sample {
    syntax: Syntax,
    rows: Vec<Vec<String>>,
    /// Where each row starts, and then where the last ends.
    starts: Vec<usize>,
    misquoted: Vec<usize>,
    header: Option<Header>,
    has_given_header: bool,
}

impl Sample {
    fn new(options: &Csv, delimiter: u8, text: &[u8], mut at: usize, is_all: bool) -> Self {
        let syntax = Syntax {
            delimiter,
            quote: options.quote.unwrap_or(NONE),
            escape: options.escape,
            comment: options.comment,
            inline_comment: if options.has_inline_comments { options.comment } else { None },
            skips_spaces: options.skip_spaces,
        };
        let (mut splitter, mut rows, mut starts, mut misquoted) =
            (Splitter::new(syntax), Vec::new(), Vec::new(), Vec::new());
        let (mut skip, mut kept, mut cells) = (options.given_rows().above().unwrap_or(0), 0, 0);
        while kept < SAMPLE_ROWS
            && cells < SAMPLE_CELLS
            && let Some(record) = splitter.split(text, at, is_all)
        {
            if skip == 0 {
                let mut row = Vec::new();
                let mut start = at;
                for field in record.fields.iter().take(MAX_COLUMNS + 1) {
                    row.push(syntax.cell(&text[start..field.end]));
                    start = field.end + 1;
                }
                if record.misquoted.is_some() {
                    misquoted.push(rows.len());
                    row.push("?".to_owned());
                }
                kept += usize::from(!row.is_empty());
                cells += row.len();
                rows.push(row);
                starts.push(at);
            }
            at = record.next;
            skip = skip.saturating_sub(1);
        }
        starts.push(at);
        if is_all && at == text.len() {
            rows.truncate(rows.len().saturating_sub(options.skip_footer.unwrap_or(0)));
            starts.truncate(rows.len() + 1);
            misquoted.retain(|row| *row < rows.len());
        }
        let first = rows.iter().position(|row| row.iter().any(|cell| !cell.trim().is_empty()));
        let finds_titles = options.header && options.given_rows().above().is_none();
        let header = match options.given_rows().header_rows {
            // Its last row is the one with a field for each column.
            [top, .., bottom] if bottom - top < rows.len() => Some(Header::At(bottom - top)),
            _ if finds_titles => header::find(&rows),
            _ => first.map(Header::At),
        };
        let has_given_header = !options.given_rows().header_rows.is_empty();
        Self { syntax, rows, starts, misquoted, header, has_given_header }
    }

    fn first_row(&self) -> usize {
        self.rows.iter().position(|row| row.iter().any(|cell| !cell.trim().is_empty())).unwrap_or(0)
    }

    /// The row that would be read as the header.
    fn header_row(&self) -> usize {
        if let Some(Header::At(at)) = self.header { at } else { self.first_row() }
    }

    /// A row as it is written, without its line end.
    fn line<'a>(&self, row: usize, text: &'a [u8]) -> &'a [u8] {
        let line = &text[self.starts[row]..self.starts[row + 1]];
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// A mark of several characters, such as `::` or `~|~`, that splits every row alike.
    fn long_delimiter<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let rows = (self.header_row()..self.rows.len()).map(|row| self.line(row, text));
        let lines: Vec<_> = rows.filter(|line| !line.trim_ascii().is_empty()).collect();
        let [first, _, ..] = lines[..] else { return None };
        let is_sign = |byte: &u8| b":|~^#@!*$".contains(byte);
        let mut runs = first.chunk_by(|one, next| is_sign(one) && is_sign(next));
        let mark = runs.find(|run| run.len() > 1 && run.first() == run.last())?;
        let count = |line: &[u8]| memchr::memmem::find_iter(line, mark).count();
        let signs = first.iter().filter(|byte| mark.contains(*byte)).count();
        let guess_fits =
            self.agreement(self.header_row()).is_some_and(|found| found.rows == lines.len());
        let is_delimiter = (!guess_fits || mark.contains(&self.syntax.delimiter))
            && !first.starts_with(mark)
            && signs == count(first) * mark.len()
            && lines.iter().copied().all(|line| count(line) == count(first));
        is_delimiter.then_some(mark)
    }

    /// How well the rows from `at` on agree with that one; None if it has one column.
    fn agreement(&self, at: usize) -> Option<Agreement> {
        let width = self.rows.get(at).map(Vec::len).filter(|width| *width > 1)?;
        let agrees = |row: &usize| self.rows[*row].len() == width && !self.misquoted.contains(row);
        Some(Agreement { rows: (at..self.rows.len()).filter(agrees).count(), width })
    }

    /// Whether most rows from `at` on make a table.
    fn is_table_from(&self, at: usize) -> bool {
        let rows = self.rows[at..].iter().filter(|row| !row.is_empty()).count();
        self.agreement(at).is_some_and(|found| found.rows > 1 && 2 * found.rows > rows)
    }

    fn score(&self) -> Option<Agreement> {
        let at = self.header_row();
        let agreement = self.agreement(at)?;
        let starts_table = at == self.first_row()
            || self.is_table_from(at)
            || self.has_given_header
            || self.rows[at - 1].iter().all(String::is_empty);
        starts_table.then_some(agreement)
    }
}

/// How many rows have one width. More rows are the better sign of a table, and then more columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Agreement {
    rows: usize,
    width: usize,
}

fn line_at(text: &[u8], at: usize) -> u64 {
    let ends_line = |end: &usize| after_line_end(text, *end) == end + 1;
    memchr::memchr2_iter(b'\n', b'\r', &text[..at]).filter(ends_line).count() as u64 + 1
}

/// Excel's `sep=;` on a first line of its own, with where the next line starts.
fn announced(text: &[u8]) -> Option<(u8, usize)> {
    let quotes = usize::from(text.starts_with(b"\""));
    let (start, rest) = text[quotes..].split_at_checked(4)?;
    let end = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let delimiter = *rest.first().filter(|byte| byte.is_ascii() && end > quotes + 4)?;
    let is_alone = text.get(5 + 2 * quotes..end)?.iter().all(|byte| *byte == delimiter);
    (start.eq_ignore_ascii_case(b"sep=") && is_alone)
        .then(|| (delimiter, after_line_end(text, end)))
}

fn choose(options: &Csv, text: &[u8], is_all: bool) -> Result<Sample> {
    let (announced, at) =
        announced(text).map_or((None, 0), |(delimiter, at)| (Some(delimiter), at));
    let sample = |delimiter| Sample::new(options, delimiter, text, at, is_all);
    if let Some(delimiter) = options.delimiter.or(announced) {
        return Ok(sample(delimiter));
    }
    let present =
        DELIMITERS.into_iter().filter(|delimiter| memchr::memchr(*delimiter, text).is_some());
    let mut samples: Vec<_> = present.map(sample).collect();
    samples.sort_by_key(|sample| std::cmp::Reverse(sample.score()));
    // A table under a line that may or may not be its title is no table of one column.
    let uncertain = samples.iter().position(|sample| match sample.header {
        Some(Header::Uncertain(at)) => {
            let are_decimals = sample.syntax.delimiter == b','
                && sample.rows[at..].iter().all(|row| {
                    row.len() <= 2 && row.iter().all(|cell| header::looks_like_value(cell))
                });
            let best = samples[0].score().map_or(0, |found| found.rows);
            sample.is_table_from(at) && !are_decimals && best < 2
        }
        _ => false,
    });
    match (samples.first().and_then(Sample::score), samples.get(1).and_then(Sample::score)) {
        _ if let Some(uncertain) = uncertain => Ok(samples.swap_remove(uncertain)),
        (Some(best), Some(next)) if best == next => {
            let [one, other] = [0, 1].map(|at| char::from(samples[at].syntax.delimiter));
            Err(Error::parse(format!("the delimiter could be {one:?} or {other:?}"))
                .at_line(1)
                .hint(phrase!["pass ", Remedy::option("delimiter")]))
        }
        (Some(_), _) => Ok(samples.swap_remove(0)),
        (None, _) => Ok(sample(NONE)),
    }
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
        let enough = |sample: &Sample| rows(sample) >= if wanted < 1 << 20 { 10 } else { 1 };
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
    fn check_header(&self, options: &Csv, offset: usize) -> Result<()> {
        let Self { text, sample } = self;
        let at = sample.header_row();
        let cells = self.header_cells();
        let failure = |row, message, hint| Err(self.error_in(row, message, hint));
        if let Err(cut) = std::str::from_utf8(&text[..offset]) {
            let error = Error::parse("the text is not valid UTF-8")
                .at_line(line_at(text, cut.valid_up_to()));
            return Err(error.hint(phrase![
                "pass its encoding, such as ",
                Remedy::setting("encoding", "cp1252")
            ]));
        }
        let is_guessed = options.delimiter.is_none() && announced(text).is_none();
        if is_guessed && let Some(mark) = sample.long_delimiter(text) {
            let mark = String::from_utf8_lossy(mark);
            return failure(
                at,
                format!("the fields are separated by {mark:?}, but a delimiter is one character")
                    .into(),
                phrase![
                    "replace it in the file by one character, such as a tab; or pass ",
                    Remedy::option("delimiter"),
                    " with one of its characters to split at each of those, ",
                    "or with another to keep the lines whole"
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
            _ if text[..offset].contains(&0) => {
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
                if header::is_comment(cells)
                    || (sample.is_table_from(row)
                        && (cells.len() == 1 || cells.len() >= sample.rows[row].len())) =>
            {
                let shown = |row| String::from_utf8_lossy(sample.line(row, text)).into_owned();
                let mut error = header::question(&sample.rows, row, |row| row, shown);
                if let (1, Some(hint)) = (cells.len(), error.hint.clone()) {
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
            _ if options.header && sample.misquoted.contains(&at) => {
                return failure(
                    at,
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
        false if options.keeps_empty_rows && !cells.is_empty() => 0,
        false => at.min(sample.rows.len()),
    };
    let offset = sample.starts[first_data];
    head.check_header(options, offset)?;
    let names = head.column_names(options, cells)?;
    // A header that ends in a delimiter does not make every row need one.
    let named = if options.header && options.names.is_none() {
        cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    } else {
        names.len()
    };
    let required = if options.pad_short_rows { 0 } else { named };
    let written = |row: usize| sample.line(row, text);
    let has_rule =
        has_header && sample.rows.get(first_data).is_some_and(|row| header::is_rule(row, cells));
    let lines: Vec<_> =
        labels.into_iter().zip(header_rows.iter().map(|row| written(*row))).collect();
    let heading = Heading::new(&lines, has_rule.then(|| written(first_data)));
    let unsampled = options.given_rows().above().filter(|_| !cells.is_empty()).unwrap_or(0);
    let data = &sample.rows[first_data + usize::from(has_rule)..];
    let footer = Footer::new(options.skip_footer, has_header, || {
        let Syntax { delimiter, quote, comment, inline_comment, .. } = sample.syntax;
        let required = if options.pads_ended_rows { 0 } else { required };
        let cells = CellSyntax::Delimited { delimiter, quote, comment, inline_comment, required };
        TableProfile::new(cells, 0..names.len(), data)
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
        syntax: sample.syntax,
        required,
        names,
        pads_ended_rows: options.pads_ended_rows,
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
