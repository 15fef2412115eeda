//! Keeps the notes and totals under a table out of its rows.
//!
//! A file is read as a stream, so its end is not known in advance. Lines that would be a footer
//! if the file ended there are held back, until more rows show them to be data or the file ends.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tamis_error::{Remedy, phrase};
use tamis_expr::excerpt;
use tamis_scan::{Block, Dialect, Malformed, Parsed, Parser, Spans};

use crate::csv::Syntax;
use crate::excel::is_copy;
use crate::header::is_filled;
use crate::wording::{
    TotalLabel, is_closing, is_placeholder, is_quantity, is_row_count, is_stroke, is_value, words,
};

/// How far from the end a footer is looked for: in bytes, in remarks, and in rows above those.
const MOST_BYTES: usize = 2 << 20;
const MOST_REMARKS: usize = 50;
const LAST_ROWS: usize = 3;

/// A block ends early once this many missing cells have been filled in, since each takes memory.
pub(crate) const MOST_PADDING: usize = 1 << 21;

/// The parser of a table's rows.
pub(crate) trait RowParser: Send {
    /// As [`Parser::parse`], for the rows from `start` on. It may be called again where it ended.
    fn parse_from(&mut self, block: &Block, start: usize, spans: &mut Spans) -> Parsed;

    /// Where the row after the one at `start` begins; None unless that one is whole.
    fn next_row(&mut self, block: &Block, start: usize) -> Option<usize>;

    /// As [`Parser::guess`].
    fn guess(&mut self, bytes: &[u8], from: usize) -> Option<usize>;

    /// As [`Parser::adopt`]. If it could, it gives the other document's footer.
    fn adopt(&mut self, _dialect: &Arc<dyn Dialect>) -> Option<Footer> {
        None
    }
}

/// How a line is cut into cells.
#[derive(Debug, Clone)]
pub(crate) enum CellSyntax {
    /// A line with fewer than `required` fields is a bad record, and so needs no question.
    Delimited { syntax: Syntax, required: usize },
    /// Between tabs, each after a letter for its type.
    Sheet,
}

/// The cells of a row that hold something, each with its column.
type FilledCells<'a> = Vec<(usize, &'a str)>;

struct Line<'a> {
    fields: usize,
    filled: FilledCells<'a>,
}

impl CellSyntax {
    /// None if the line ends inside quotes, and so is only a part of a row.
    fn split<'a>(&self, line: &'a [u8]) -> Option<Line<'a>> {
        let cells = match self {
            // Its spaces are no delimiters, even if those of the table are.
            Self::Delimited { .. } if str::from_utf8(line).is_ok_and(is_row_count) => vec![line],
            Self::Delimited { syntax, .. } => syntax.split_line(line)?,
            Self::Sheet => {
                let cells = line.split(|byte| *byte == b'\t');
                cells
                    .map(|cell| cell.get(1..).filter(|_| !is_copy(cell)).unwrap_or_default())
                    .collect()
            }
        };
        let mut filled = Vec::with_capacity(32);
        for (column, cell) in cells.iter().enumerate() {
            let text = str::from_utf8(cell).ok()?.trim_matches(|c: char| c <= ' ');
            if !text.is_empty() {
                filled.push((column, text));
            }
        }
        Some(Line { fields: cells.len(), filled })
    }
}

/// What the first rows have in one column.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    texts: usize,
    values: usize,
}

/// What a table's rows are like, which tells a footer from them.
#[derive(Debug, Clone)]
pub(crate) struct TableProfile {
    cells: CellSyntax,
    columns: Range<usize>,
    tallies: Vec<Tally>,
    /// Rows of one cell are among its data.
    has_lone_cells: bool,
    /// An empty row follows each of its rows.
    is_double_spaced: bool,
    /// The cells of the rule under its header, which is skipped wherever it comes again.
    rule: Vec<String>,
    /// The columns in which a word for a total is one of the values, as beside `Men` and `Women`.
    total_categories: Vec<(usize, String)>,
}

impl TableProfile {
    /// `sample` has the first rows under the header and its `rule`.
    pub(crate) fn new(
        cells: CellSyntax,
        columns: Range<usize>,
        rule: Option<&Vec<String>>,
        sample: &[Vec<String>],
    ) -> Self {
        let rule = rule.into_iter().flatten().filter(|cell| is_filled(cell));
        let mut table = Self {
            cells,
            tallies: vec![Tally::default(); columns.end],
            columns,
            has_lone_cells: false,
            is_double_spaced: false,
            rule: rule.map(|cell| cell.trim().to_owned()).collect(),
            total_categories: Vec::new(),
        };
        let mut rows: Vec<FilledCells> = Vec::new();
        for row in sample {
            let cells = row.iter().map(String::as_str).enumerate();
            rows.push(cells.filter(|(_, cell)| is_filled(cell)).collect());
        }
        // The sample of a small table has the footer too.
        while rows.pop_if(|row| row.is_empty() || table.is_remark(row)).is_some() {}
        let empty = rows.iter().filter(|row| row.is_empty()).count();
        table.is_double_spaced = empty > 1 && 2 * empty + 1 >= rows.len();
        // The few rows under its last gap may be one as well.
        let gap = rows.iter().rposition(Vec::is_empty).filter(|_| !table.is_double_spaced);
        if let Some(gap) = gap.filter(|gap| *gap > 1 && rows.len() - gap <= LAST_ROWS + 1) {
            rows.truncate(gap);
        }
        table.has_lone_cells = rows.iter().any(|row| row.len() == 1);
        let upper = &rows[..rows.len().saturating_sub(LAST_ROWS)];
        let labels = upper.iter().filter_map(|row| table.total_within(row));
        table.total_categories = labels.map(|(column, label)| (column, label.to_owned())).collect();
        let is_label =
            |cell: &str| TotalLabel::of(cell).is_some() || is_closing(cell) || is_stroke(cell);
        rows.retain(|row| row.first().is_none_or(|(_, cell)| !is_label(cell)));
        for (column, cell) in rows.into_iter().flatten() {
            match table.tallies.get_mut(column) {
                Some(tally) if is_value(cell) => tally.values += 1,
                Some(tally) => tally.texts += 1,
                None => {}
            }
        }
        table
    }

    fn is_text_column(&self, column: usize) -> bool {
        self.tallies.get(column).is_some_and(|tally| tally.texts > tally.values)
    }

    fn has_only_values(&self, column: usize) -> bool {
        self.tallies.get(column).is_some_and(|tally| tally.texts == 0 && tally.values > 0)
    }

    /// The label of a total that follows the values of its own in a full row: `2021,Total,30`.
    fn total_within<'a>(&self, row: &[(usize, &'a str)]) -> Option<(usize, &'a str)> {
        let at = row.iter().position(|(_, cell)| words(cell).next().is_some())?;
        let (column, label) = row[at];
        (at > 0 && row.len() == self.columns.len() && TotalLabel::of(label).is_some())
            .then(|| (column, label.trim()))
    }

    fn has_total_category(&self, row: &[(usize, &str)]) -> bool {
        let known = || self.total_categories.iter().map(|(column, label)| (*column, &label[..]));
        self.total_within(row).is_some_and(|own| known().any(|category| category == own))
    }

    /// A line across the table, other than that under the header.
    fn is_closing_rule(&self, row: &[(usize, &str)]) -> bool {
        let cells = || row.iter().map(|(_, cell)| *cell);
        row.len() >= self.columns.len().max(2)
            && cells().all(is_stroke)
            && !cells().eq(self.rule.iter().map(String::as_str))
    }

    /// Words, in one cell or in few, or any one cell outside the table.
    fn is_remark(&self, row: &[(usize, &str)]) -> bool {
        let is_sparse = match row {
            [(_, text)] if is_row_count(text) => return true,
            [(column, _)] if !self.columns.contains(column) => return true,
            [_] => self.columns.len() > 1,
            _ => 2 * row.len() < self.columns.len(),
        };
        is_sparse && !row.iter().any(|(_, cell)| is_value(cell))
    }

    /// A remark that cannot be a row of the table.
    fn is_note(&self, line: &Line, follows_gap: bool) -> bool {
        let [(column, text)] = line.filled[..] else { return false };
        self.is_remark(&line.filled)
            && match self.cells {
                CellSyntax::Delimited { .. } => line.fields == 1,
                CellSyntax::Sheet if self.columns.contains(&column) => self.has_only_values(column),
                // Numbers under one another may be a list of their own.
                CellSyntax::Sheet => follows_gap || !is_value(text),
            }
    }

    /// A remark that could be a row of the table, but is unlike those seen.
    fn is_odd_remark(&self, line: &Line, follows_gap: bool) -> bool {
        let [(column, text)] = line.filled[..] else { return false };
        let is_sentence = self.columns.len() > 2 && words(text).nth(3).is_some();
        let is_undelimited = line.fields == 1 && !self.is_sheet() && !is_placeholder(text);
        if !self.columns.contains(&column) {
            return follows_gap && self.is_sheet();
        }
        (self.has_only_values(column) && (text.contains(' ') || is_undelimited))
            || (is_undelimited && !text.contains(char::is_alphanumeric))
            || is_row_count(text)
            || (is_closing(text) && text.contains(' ') && !self.has_lone_cells)
            || (!self.has_lone_cells && (follows_gap || is_sentence))
    }

    /// A row that has the table's shape, but says something else: a rule, `Average` in a column of
    /// dates, or after a gap any words among values, a source, or amounts that belong to nothing.
    fn is_misfit(&self, row: &[(usize, &str)], follows_gap: bool) -> bool {
        let Some(&(first, label)) = row.first() else { return false };
        let is_words = |cell: &str| {
            words(cell).next().is_some()
                && !is_value(cell)
                && !is_quantity(cell)
                && !is_placeholder(cell)
        };
        let displaces_value =
            |(column, cell): &(usize, &str)| self.has_only_values(*column) && is_words(cell);
        let is_bare_sum = || {
            first > self.columns.start + 1
                && row.iter().all(|(column, cell)| self.has_only_values(*column) && is_value(cell))
        };
        let is_stray_value = || {
            let is_odd = self.columns.len() > 1 && !self.has_lone_cells;
            self.is_sheet() && row.len() == 1 && is_odd && is_value(label)
        };
        match follows_gap {
            _ if self.is_closing_rule(row) => true,
            true => {
                row.iter().any(displaces_value)
                    || (is_closing(label) && label.contains(':'))
                    || is_bare_sum()
                    || is_stray_value()
            }
            false => displaces_value(&row[0]) && is_closing(label),
        }
    }

    /// Labelled as a total, with nothing in the other columns of text.
    fn is_total(&self, row: &[(usize, &str)]) -> bool {
        // A dash stands for an empty cell.
        let cells = || row.iter().copied().filter(|(_, cell)| cell.contains(char::is_alphanumeric));
        let labelled = cells().find(|(_, cell)| words(cell).next().is_some());
        let Some((own, Some(label))) = labelled.map(|(own, cell)| (own, TotalLabel::of(cell)))
        else {
            return false;
        };
        let others = || cells().filter(|(column, _)| *column != own);
        let is_other_text = |column: usize| column != own && self.is_text_column(column);
        let is_unlike_rows = !self.is_text_column(own) || self.columns.clone().any(is_other_text);
        // After an id or a date of its own, "Total Wine" is a name.
        let starts_row = others().all(|(column, _)| column > own);
        // Beside a plain label, a number in a column of text counts it or has slipped into it.
        let is_amount =
            |cell: &str| is_quantity(cell) || (label == TotalLabel::Plain && is_value(cell));
        let has_amount = others().any(|(_, cell)| is_value(cell) || is_quantity(cell));
        // A plain label needs none: its sums may be formulas, or have been left out.
        let has_amounts_above = || self.columns.clone().any(|column| self.has_only_values(column));
        (has_amount || (label == TotalLabel::Plain && has_amounts_above()))
            && !self.has_total_category(row)
            && !others().any(|(column, cell)| is_other_text(column) && !is_amount(cell))
            && match label {
                TotalLabel::Plain => true,
                TotalLabel::Phrase => starts_row || is_unlike_rows,
                TotalLabel::Title => starts_row,
                TotalLabel::Mention => starts_row && is_unlike_rows,
            }
    }

    /// None for a line that is data whatever follows it.
    fn split<'a>(&self, line: &'a [u8]) -> Option<Line<'a>> {
        let longest = 1024 + 16 * self.columns.end + if self.is_sheet() { 1 << 14 } else { 0 };
        (line.len() <= longest).then(|| self.cells.split(line)).flatten()
    }

    /// A sheet's line has a tab for each column before its last cell, however far that is.
    fn is_sheet(&self) -> bool {
        matches!(self.cells, CellSyntax::Sheet)
    }

    /// Where the lines start that would need a look if the file ended with `text`.
    fn ending(&self, text: &[u8]) -> Option<usize> {
        let (mut ending, mut remarks, mut rows, mut below) = (None, 0, 0, text.len());
        for range in lines_backward(text).take_while(|line| text.len() - line.start <= MOST_BYTES) {
            let start = range.start;
            match self.split(&text[range]).map(|line| line.filled) {
                Some(row) if row.is_empty() => {
                    // The gap above a row is a part of what it is judged by.
                    if rows == 0 || ending == Some(below) {
                        ending = Some(start);
                    }
                }
                _ if rows == LAST_ROWS => break,
                Some(row) if rows == 0 && remarks < MOST_REMARKS && self.is_remark(&row) => {
                    (ending, remarks) = (Some(start), remarks + 1);
                }
                row => {
                    if row.is_some_and(|row| self.is_total(&row) || self.is_misfit(&row, true)) {
                        ending = Some(start);
                    }
                    rows += 1;
                }
            }
            below = start;
        }
        ending
    }

    /// Where the footer starts among the file's last lines, which begin at `from`.
    fn footer(&self, text: &[u8], from: usize) -> Result<usize, Malformed> {
        let required = match self.cells {
            CellSyntax::Delimited { required, .. } => required,
            CellSyntax::Sheet => 0,
        };
        // The lines that hold something, from the last, each with the number from it to the end.
        let lines = lines_backward(&text[from..]).zip(1..);
        let lines = lines.map(|(line, count)| (from + line.start..from + line.end, count));
        let (mut last, mut all) = (Vec::<(Range<usize>, usize, Option<Line>)>::new(), 0);
        for (range, count) in lines {
            let line = self.split(&text[range.clone()]);
            if line.as_ref().is_none_or(|line| !line.filled.is_empty()) {
                last.push((range, count, line));
            }
            all = count;
        }
        let follows_gap = |at: usize| {
            let above = last.get(at + 1).map_or(all + 1, |(_, count, _)| *count);
            above > last[at].1 + 1 && !self.is_double_spaced
        };
        let holds = |at: usize, test: &dyn Fn(&Line) -> bool| last[at].2.as_ref().is_some_and(test);
        let is_good = |line: &Line| line.fields >= required;

        let is_note = |at: usize| holds(at, &|line| self.is_note(line, follows_gap(at)));
        let notes = (0..last.len()).take_while(|at| is_note(*at));
        let notes = notes.filter(|at| follows_gap(*at)).last().map_or(0, |at| at + 1);
        let remarks =
            (notes..last.len()).take_while(|at| holds(*at, &|line| self.is_remark(&line.filled)));
        let is_odd =
            |at| holds(at, &|line| is_good(line) && self.is_odd_remark(line, follows_gap(at)));
        let remark = if remarks.clone().any(is_odd) { remarks.last() } else { None };
        let sums_up = |line: &Line, at: usize| {
            self.is_total(&line.filled) || self.is_misfit(&line.filled, follows_gap(at))
        };
        let total =
            (notes..last.len()).rfind(|at| holds(*at, &|line| is_good(line) && sums_up(line, *at)));
        if let Some((range, count, Some(line))) = total.max(remark).map(|at| &last[at]) {
            let cells: Vec<_> = line.filled.iter().map(|(_, cell)| *cell).collect();
            let message = format!(
                "cannot tell whether this row is data, or starts a footer: {:?}",
                excerpt(&cells.join(" | "))
            );
            return Err(Malformed::new(range.start, message).hint(phrase![
                "pass ",
                Remedy::setting("skip_footer", *count),
                " to leave it out with the rows after it, or ",
                Remedy::setting("skip_footer", 0_usize),
                " to keep them"
            ]));
        }
        Ok(match last.get(notes) {
            _ if notes == 0 => text.len(),
            Some((above, ..)) => after_line_end(text, above.end),
            None => from,
        })
    }
}

/// Where the line that ends at `end` is over.
#[inline(always)]
pub(crate) fn after_line_end(text: &[u8], end: usize) -> usize {
    text.len().min(end + 1 + usize::from(text.get(end..end + 2) == Some(b"\r\n")))
}

/// The lines of `text` without their ends, from the last to the first.
fn lines_backward(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let line = match rest {
            [] => return None,
            [line @ .., b'\r', b'\n'] | [line @ .., b'\r' | b'\n'] => line,
            line => line,
        };
        let start = memchr::memrchr2(b'\n', b'\r', line).map_or(0, |end| end + 1);
        rest = &text[..start];
        Some(start..line.len())
    })
}

/// Which of a file's last rows are no data.
#[derive(Debug, Clone)]
pub(crate) enum Footer {
    /// This many, empty ones included.
    Rows(usize),
    /// Notes are left out, and any other row that is unlike the table's is asked about.
    Unlike(TableProfile),
}

impl Footer {
    /// Without a header there is no telling what the table is like, so every row is data.
    pub(crate) fn new(
        given: Option<usize>,
        header: bool,
        table: impl FnOnce() -> TableProfile,
    ) -> Self {
        match given {
            None if header => Self::Unlike(table()),
            given => Self::Rows(given.unwrap_or(0)),
        }
    }
}

/// Parses the rows above the footer.
pub(crate) struct AboveFooter<R> {
    pub rows: R,
    pub footer: Footer,
}

impl<R: RowParser> AboveFooter<R> {
    /// Where the rows start that have to wait for the end of the file.
    fn ending(&mut self, block: &Block) -> Option<usize> {
        match &self.footer {
            Footer::Rows(0) => None,
            Footer::Rows(count) => {
                let (mut starts, mut at) = (VecDeque::new(), 0);
                while let Some(next) = self.rows.next_row(block, at) {
                    starts.push_back(std::mem::replace(&mut at, next));
                    if starts.len() > *count {
                        starts.pop_front();
                    }
                }
                starts.front().copied()
            }
            Footer::Unlike(table) if block.is_last => table.ending(block.text()),
            Footer::Unlike(table) => {
                let last_line_end = memchr::memrchr2(b'\n', b'\r', block.text())?;
                table.ending(&block.text()[..=last_line_end])
            }
        }
    }
}

impl<R: RowParser> Parser for AboveFooter<R> {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let Some(ending) = self.ending(block).filter(|ending| *ending < block.stop) else {
            return self.rows.parse_from(block, 0, spans);
        };
        let before = self.rows.parse_from(&Block { stop: ending, ..*block }, 0, spans);
        if before.consumed < ending || before.consumed >= block.stop || before.malformed.is_some() {
            return before;
        }
        if !block.is_last {
            return Parsed { reached_stop: false, ..before };
        }
        // The morsel that gets this far reads to the end, past its stop, to judge the ending whole.
        let footer = match &self.footer {
            Footer::Rows(_) => Ok(before.consumed),
            Footer::Unlike(table) => table.footer(block.text(), before.consumed),
        };
        let stop = footer.as_ref().map_or_else(|failure| failure.at, |start| *start);
        let mut parsed = self.rows.parse_from(&Block { stop, ..*block }, before.consumed, spans);
        parsed.plain_bytes += before.plain_bytes;
        if parsed.reached_stop && parsed.consumed < stop {
            return parsed;
        }
        parsed.reached_stop = false;
        parsed.malformed = parsed.malformed.or(footer.err());
        while parsed.malformed.is_none()
            && let Some(next) = self.rows.next_row(block, parsed.consumed)
        {
            spans.skipped.push(parsed.consumed as u32);
            parsed.consumed = next;
        }
        parsed
    }

    fn adopt(&mut self, dialect: &Arc<dyn Dialect>) -> bool {
        self.rows.adopt(dialect).map(|footer| self.footer = footer).is_some()
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        self.rows.guess(bytes, from)
    }
}
