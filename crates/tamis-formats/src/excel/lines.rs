//! Reads the lines that [`super::cells`] makes of a sheet.

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::{
    Block, Dialect, Kind, Malformed, NodeId, Parsed, Parser, Spans, Start, Style, Traits,
};

use super::Excel;
use super::cells::{ERROR, NO_DATE, UNCALCULATED, cell_text, kind_of, unescape};
use super::sample::{Sample, cells_in};
use crate::footer::{AboveFooter, CellSyntax, Footer, MOST_PADDING, RowParser, TableProfile};
use crate::header::{self, GivenRows, Header, Heading};

pub(super) struct SheetDialect {
    sheet: String,
    /// The sheet's column that has the first name.
    left: usize,
    names: Vec<String>,
    null_values: Vec<String>,
    keeps_empty_rows: bool,
    heading: Heading,
    footer: Footer,
    header_line: Option<usize>,
    start: Start,
}

impl SheetDialect {
    pub(super) fn find(options: &Excel, document: &Document) -> Result<Self> {
        let header_rows = if options.header { &options.header_rows[..] } else { &[] };
        let given = GivenRows { skip_rows: options.skip_rows, header_rows };
        given.check()?;
        let sample =
            Sample::take(document, given.above().unwrap_or(0), options.skip_footer.unwrap_or(0))?;
        let (rows, places, table) = (&sample.rows, &sample.places, sample.table());
        let within: Vec<_> = rows.iter().map(|row| cells_in(row, table.clone())).collect();
        let found = (options.header && given.above().is_none()).then(|| header::find(&within));
        let at = match found.flatten() {
            Some(Header::At(at)) => at,
            Some(Header::Uncertain(at)) => {
                let shown = |row: usize| within[row].join(" | ");
                let error = header::question(&within, at, |row| places[row].above, shown);
                return Err(error.at_line(places[at].above as u64 + 1));
            }
            None => rows.iter().position(|row| !row.is_empty()).unwrap_or(rows.len()),
        };
        // Without a header nothing is a stray cell.
        let columns = sample.columns(at, &if options.header { table } else { 0..usize::MAX });
        let columns = if options.keeps_margin { 0..columns.end } else { columns };
        let header_rows = match header_rows {
            [] => Vec::from_iter((options.header && at < rows.len()).then_some(at)),
            _ if sample.is_blank() => Vec::new(),
            _ => given.find(rows, |row| places[row].above)?,
        };
        let labels: Vec<_> = header_rows.iter().map(|row| &rows[*row][..]).collect();
        let joined = header::joined(&labels);
        let header = (!labels.is_empty()).then_some(&joined);
        let names = match (&options.names, header) {
            (Some(names), Some(_)) if names.len() != columns.len() => {
                let message = header::miscounted_names(names.len(), columns.len());
                return Err(Error::parse(message).hint("give one name for each column"));
            }
            (Some(names), _) => header::column_names(names),
            (None, Some(cells)) => {
                header::column_names(&cells_in(cells, 0..columns.end)).split_off(columns.start)
            }
            (None, None) => (0..columns.len()).map(|column| column.to_string()).collect(),
        };
        let data = header_rows.last().map_or(at, |last| last + 1);
        let has_rule = header.zip(rows.get(data)).is_some_and(|(h, row)| header::is_rule(row, h));
        let lines = header_rows.iter().map(|row| sample.line(*row));
        let lines: Vec<_> = labels.into_iter().zip(lines).collect();
        let heading = Heading::new(&lines, has_rule.then(|| sample.line(data)));
        let skipped = if rows.is_empty() { 0 } else { places[data].above - header_rows.len() };
        let footer = Footer::new(options.skip_footer, header.is_some(), || {
            TableProfile::new(
                CellSyntax::Sheet,
                columns.clone(),
                &rows[data + usize::from(has_rule)..],
            )
        });
        Ok(Self {
            sheet: sample.sheet.clone(),
            left: columns.start,
            names,
            null_values: options.null_values.clone(),
            keeps_empty_rows: options.keeps_empty_rows,
            heading,
            footer,
            header_line: header.map(|_| places[at].above + 1),
            start: Start {
                offset: places[data].line.start as u64,
                lines: places[data].above as u64,
                skipped: skipped as u64,
                ..Start::default()
            },
        })
    }

    fn name_of(&self, column: usize) -> String {
        let named = column.checked_sub(self.left).and_then(|at| self.names.get(at));
        named.cloned().unwrap_or_else(|| format!("Unnamed: {column}"))
    }
}

impl Dialect for SheetDialect {
    fn start(&self) -> Start {
        self.start.clone()
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        let mut nodes = vec![None; self.left];
        for name in &self.names {
            nodes.push(Some(spans.declare(name, Style::CELL).map_err(|failure| failure.error)?));
        }
        let footer = self.footer.clone();
        let rows = SheetRows { dialect: self, nodes, cells: Vec::new(), padding: 0 };
        Ok(Box::new(AboveFooter { rows, footer }))
    }

    fn explain(&self) -> Vec<Phrase> {
        let header =
            self.header_line.map_or("no header".to_owned(), |row| format!("header in row {row}"));
        vec![format!("format: workbook, sheet {:?}, {header}", self.sheet).into()]
    }

    fn decode(&self, raw: &[u8], _: Kind, out: &mut Vec<u8>) {
        unescape(raw, out);
    }

    /// As if the row had been copied.
    fn shown(&self, record: &[u8]) -> Option<String> {
        let cells: Vec<_> = record.split(|byte| *byte == b'\t').map(cell_text).collect();
        Some(cells.join("\t"))
    }

    fn traits(&self) -> Traits {
        Traits { has_header: true, loose_names: true, nested_as_json: true, ..Traits::default() }
    }
}

/// Where a cell is in its block. It starts with the letter for its type.
struct CellSpan {
    column: usize,
    from: usize,
    to: usize,
}

struct SheetRows {
    dialect: Arc<SheetDialect>,
    /// By the sheet's column. One outside the header is made when a value turns up in it.
    nodes: Vec<Option<NodeId>>,
    /// The current row's cells that are not empty.
    cells: Vec<CellSpan>,
    /// The empty cells of the block's rows.
    padding: usize,
}

impl SheetRows {
    fn add(
        &mut self,
        text: &[u8],
        start: usize,
        end: usize,
        spans: &mut Spans,
    ) -> Result<(), Malformed> {
        self.cells.clear();
        let ends = memchr::memchr_iter(b'\t', &text[start..end]).map(|at| start + at).chain([end]);
        let mut from = start;
        for (column, to) in ends.enumerate() {
            if from < to {
                self.cells.push(CellSpan { column, from, to });
            }
            from = to + 1;
        }
        let is_empty = self.cells.iter().all(|cell| cell.from + 1 == cell.to)
            && !(self.dialect.keeps_empty_rows && start == end);
        if is_empty || self.dialect.heading.has(&text[start..end]) {
            spans.skipped.push(start as u32);
            return Ok(());
        }
        let is_null = |cell: &[u8]| {
            self.dialect.null_values.iter().any(|null| null.as_bytes() == cell.trim_ascii())
        };
        let is_error =
            |from: usize, to: usize| text[from] == ERROR && !is_null(&text[from + 1..to]);
        if let Some(&CellSpan { column, from, to }) =
            self.cells.iter().find(|cell| is_error(cell.from, cell.to))
        {
            let shown = cell_text(&text[from..to]);
            let hint = match shown.as_str() {
                UNCALCULATED => {
                    phrase!["open the workbook in a spreadsheet program, and save it"]
                }
                days if days.ends_with(NO_DATE) => {
                    phrase![
                        "correct the cell or its date format",
                        phrase!["; ", Remedy::option("rejects"), " sets such rows aside"]
                    ]
                }
                _ => phrase![
                    Remedy::setting("null_values", shown.as_str()),
                    " makes such cells null",
                    phrase![", and ", Remedy::option("rejects"), " sets their rows aside"]
                ],
            };
            let error = Error::parse(format!("the cell holds {shown}"))
                .in_column(self.dialect.name_of(column))
                .hint(hint);
            spans.bad.push((start..end, error.text(shown)));
            return Ok(());
        }
        spans.push(NodeId::ROOT, start..end, Kind::OBJECT);
        for &CellSpan { column, from, to } in &self.cells {
            self.nodes.resize(self.nodes.len().max(column + 1), None);
            let node = match self.nodes[column] {
                Some(node) => node,
                None => spans.child(NodeId::ROOT, &self.dialect.name_of(column), Style::CELL)?,
            };
            self.nodes[column] = Some(node);
            // Neither a null value nor a formula's empty result may make a column of numbers text.
            let value = &text[from + 1..to];
            let has_no_type =
                is_null(value) || (text[from] == b's' && value.trim_ascii().is_empty());
            spans.push(
                node,
                from + 1..to,
                if has_no_type { Kind::TEXT } else { kind_of(text[from]) },
            );
        }
        if self.cells.len() >= self.nodes.len() {
            return Ok(());
        }
        // Inference has to see the gaps.
        for node in self.nodes.iter().flatten() {
            if spans.entries(*node).last().is_none_or(|last| (last.start as usize) < start) {
                spans.push(*node, start..start, Kind::NULL);
                self.padding += 1;
            }
        }
        Ok(())
    }
}

/// Where the line at `start` ends, if it does.
fn line_end(block: &Block, start: usize) -> Option<usize> {
    let end = memchr::memchr(b'\n', &block.text()[start..]).map(|len| start + len);
    end.or((block.is_last && start < block.len).then_some(block.len))
}

impl RowParser for SheetRows {
    fn parse_from(&mut self, block: &Block, start: usize, spans: &mut Spans) -> Parsed {
        self.padding = 0;
        let mut parsed = Parsed { consumed: start, ..Parsed::default() };
        while parsed.consumed < block.len && parsed.malformed.is_none() {
            let start = parsed.consumed;
            parsed.reached_stop = start >= block.stop || self.padding >= MOST_PADDING;
            if parsed.reached_stop {
                break;
            }
            let Some(end) = line_end(block, start) else { break };
            parsed.malformed = self.add(block.text(), start, end, spans).err();
            parsed.consumed = block.len.min(end + 1);
        }
        parsed
    }

    fn next_row(&mut self, block: &Block, start: usize) -> Option<usize> {
        line_end(block, start).map(|end| block.len.min(end + 1))
    }

    fn guess(&mut self, bytes: &[u8], from: usize) -> Option<usize> {
        (from.max(1)..bytes.len()).find(|at| bytes[at - 1] == b'\n')
    }
}
