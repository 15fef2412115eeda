//! The first rows of a file, and how well they make a table.

use tamis_scan::MAX_COLUMNS;

use super::Csv;
use super::record::{Splitter, Syntax, compact};
use crate::header::{self, Header, SAMPLE_ROWS};
use crate::wording::has_usual_names;

const SAMPLE_CELLS: usize = 4 * MAX_COLUMNS;

/// The first rows, as one delimiter splits them.
pub(super) struct Sample {
    pub syntax: Syntax,
    pub rows: Vec<Vec<String>>,
    /// Where each row starts, and then where the last ends.
    pub starts: Vec<usize>,
    pub misquoted: Vec<usize>,
    pub header: Option<Header>,
    pub has_given_header: bool,
    pub finds_titles: bool,
}

impl Sample {
    pub(super) fn new(
        options: &Csv,
        syntax: Syntax,
        text: &[u8],
        mut at: usize,
        is_all: bool,
    ) -> Self {
        let (mut splitter, mut rows, mut starts, mut misquoted) =
            (Splitter::new(syntax.clone()), Vec::new(), Vec::new(), Vec::new());
        let (mut skip, mut kept, mut cells) = (options.given_rows().above().unwrap_or(0), 0, 0);
        while kept < SAMPLE_ROWS
            && cells < SAMPLE_CELLS
            && let Some(record) = splitter.split(text, at, is_all)
        {
            if skip == 0 {
                let fields = record.fields.iter().take(MAX_COLUMNS + 1);
                let mut row: Vec<_> =
                    fields.map(|field| syntax.cell(&text[field.place.clone()])).collect();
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
        if syntax.delimiter.is_whitespace() {
            join_comment_marks(&mut rows);
        }
        let first = rows.iter().position(|row| row.iter().any(|cell| !cell.trim().is_empty()));
        let finds_titles = options.given_rows().above().is_none();
        let header = match options.given_rows().header_rows {
            // Its last row is the one with a field for each column.
            [top, .., bottom] if bottom - top < rows.len() => Some(Header::At(bottom - top)),
            _ if finds_titles && options.header => header::find(&rows),
            _ if finds_titles => header::data_under_comments(&rows).or(first).map(Header::At),
            _ => first.map(Header::At),
        };
        let has_given_header = !options.given_rows().header_rows.is_empty();
        Self {
            syntax,
            rows,
            starts,
            misquoted,
            header,
            has_given_header,
            finds_titles: finds_titles && options.header,
        }
    }

    pub(super) fn first_row(&self) -> usize {
        self.rows.iter().position(|row| row.iter().any(|cell| !cell.trim().is_empty())).unwrap_or(0)
    }

    /// The row that would be read as the header.
    pub(super) fn header_row(&self) -> usize {
        if let Some(Header::At(at)) = self.header { at } else { self.first_row() }
    }

    /// A row as it is written, without its line end.
    pub(super) fn line<'a>(&self, row: usize, text: &'a [u8]) -> &'a [u8] {
        let line = &text[self.starts[row]..self.starts[row + 1]];
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// A row as the parser compares it with the lines of a [`header::Heading`].
    pub(super) fn compared(&self, row: usize, text: &[u8]) -> Vec<u8> {
        let (line, mut splitter) = (self.line(row, text), Splitter::new(self.syntax.clone()));
        match splitter.split(line, 0, true) {
            Some(record) if self.syntax.delimiter.byte().is_none() => {
                compact(line, record.fields.iter().map(|field| field.place.clone()))
            }
            _ => line.to_vec(),
        }
    }

    /// The same, and as other programs would quote it, since joined files may come from several.
    pub(super) fn spellings(&self, row: usize, text: &[u8]) -> Vec<Vec<u8>> {
        let Syntax { delimiter, quote, .. } = &self.syntax;
        let (cells, mut lines) = (&self.rows[row], vec![self.compared(row, text)]);
        let between = delimiter.byte().unwrap_or(b'\n');
        let is_special = |byte: u8| [between, *quote, b'\n', b'\r'].contains(&byte);
        if !cells.iter().any(|cell| cell.bytes().any(is_special)) {
            for quote in [&[][..], &[*quote]] {
                let fields = cells.iter().map(|cell| [quote, cell.as_bytes(), quote].concat());
                lines.push(fields.collect::<Vec<_>>().join(&between));
            }
        }
        lines
    }

    /// How well the rows from `at` on agree with that one; None if it has one column.
    pub(super) fn agreement(&self, at: usize) -> Option<Agreement> {
        let width = self.rows.get(at).map(Vec::len).filter(|width| *width > 1)?;
        let agrees = |row: &usize| self.rows[*row].len() == width && !self.misquoted.contains(row);
        Some(Agreement { rows: (at..self.rows.len()).filter(agrees).count(), width })
    }

    /// Whether most rows from `at` on make a table.
    pub(super) fn is_table_from(&self, at: usize) -> bool {
        let rows = self.rows[at..].iter().filter(|row| !row.is_empty()).count();
        self.agreement(at).is_some_and(|found| found.rows > 1 && 2 * found.rows > rows)
    }

    /// An export that found nothing ends with its header.
    fn is_header_without_rows(&self, at: usize) -> bool {
        self.rows[at + 1..].iter().all(Vec::is_empty) && has_usual_names(&self.rows[at])
    }

    pub(super) fn score(&self) -> Option<Agreement> {
        let at = self.header_row();
        let agreement = self.agreement(at)?;
        let starts_table = at == self.first_row()
            || self.is_table_from(at)
            || self.has_given_header
            || self.is_header_without_rows(at)
            || header::is_comment(&self.rows[at - 1])
            || self.rows[at - 1].iter().all(String::is_empty);
        starts_table.then_some(agreement)
    }
}

/// How many rows have one width. More rows are the better sign of a table, and then more columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Agreement {
    pub rows: usize,
    width: usize,
}

/// Between runs of spaces, the `#` of a comment would be a field. It only is one in a header that
/// needs it to name each column of the values below.
fn join_comment_marks(rows: &mut [Vec<String>]) {
    let is_comment = |row: &Vec<String>| row.first().is_none_or(|cell| cell.starts_with('#'));
    let (comments, table) =
        rows.split_at_mut(rows.iter().take_while(|row| is_comment(row)).count());
    let data = table.first().filter(|row| row.iter().any(|cell| header::looks_like_value(cell)));
    for row in comments {
        if row.len() > 1 && row[0] == "#" && data.is_none_or(|data| data.len() != row.len()) {
            let word = row.remove(1);
            row[0] = format!("# {word}");
        }
    }
}
