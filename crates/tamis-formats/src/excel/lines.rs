//! Reads the lines that [`super::cells`] makes of a sheet.

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::{
    BadValue, Block, Dialect, Kind, Malformed, NodeId, Parsed, Parser, SheetName, Spans, Start,
    Style, Traits,
};

use super::Excel;
use super::cells::{ERROR, NO_DATE, UNCALCULATED, cell_text, is_copy, kind_of, unescape};
use super::layout::Layout;
use crate::footer::{AboveFooter, MOST_PADDING, RowParser};

pub(super) struct SheetDialect {
    sheet: SheetName,
    layout: Layout,
    null_values: Vec<String>,
    keeps_empty_rows: bool,
    gives_types: bool,
}

impl SheetDialect {
    pub(super) fn new(options: &Excel, document: &Document, layout: Layout) -> Self {
        let (name, suffix) = (document.name(), format!("#{}", layout.sheet));
        let workbook = name.strip_suffix(&suffix).unwrap_or(&name).to_owned();
        Self {
            sheet: SheetName { workbook, name: layout.sheet.clone() },
            layout,
            null_values: options.null_values.clone(),
            keeps_empty_rows: options.keeps_empty_rows,
            gives_types: options.gives_types,
        }
    }

    fn name_of(&self, column: usize) -> String {
        let named = column.checked_sub(self.layout.left).and_then(|at| self.layout.names.get(at));
        named.cloned().unwrap_or_else(|| format!("Unnamed: {column}"))
    }
}

impl Dialect for SheetDialect {
    fn start(&self) -> Start {
        self.layout.start.clone()
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        let mut nodes = vec![None; self.layout.left];
        let named = spans.declare_header(&self.layout.names, Style::CELL);
        nodes.extend(named.map_err(|failure| failure.error)?.into_iter().map(Some));
        let footer = self.layout.footer.clone();
        let rows = SheetRows { dialect: self, nodes, cells: Vec::new(), padding: 0 };
        Ok(Box::new(AboveFooter { rows, footer }))
    }

    fn explain(&self) -> Vec<Phrase> {
        let header = self
            .layout
            .header_line
            .map_or("no header".to_owned(), |row| format!("header in row {row}"));
        vec![format!("format: workbook, sheet {:?}, {header}", self.sheet.name).into()]
    }

    fn sheet(&self) -> Option<&SheetName> {
        Some(&self.sheet)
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
                let from = from + usize::from(is_copy(&text[from..to]));
                self.cells.push(CellSpan { column, from, to });
            }
            from = to + 1;
        }
        let is_empty = self.cells.iter().all(|cell| cell.from + 1 == cell.to)
            && !(self.dialect.keeps_empty_rows && start == end);
        if is_empty || self.dialect.layout.heading.has(&text[start..end]) {
            spans.skipped.push(start as u32);
            return Ok(());
        }
        let is_null = |cell: &[u8]| {
            self.dialect.null_values.iter().any(|null| null.as_bytes() == cell.trim_ascii())
        };
        spans.push(NodeId::ROOT, start..end, Kind::OBJECT);
        let mut has_error = false;
        for &CellSpan { column, from, to } in &self.cells {
            self.nodes.resize(self.nodes.len().max(column + 1), None);
            let node = match self.nodes[column] {
                Some(node) => node,
                None => spans.child(NodeId::ROOT, &self.dialect.name_of(column), Style::CELL)?,
            };
            self.nodes[column] = Some(node);
            if self.dialect.gives_types {
                spans.push(node, from..from + 1, kind_of(b's'));
                continue;
            }
            // Neither a null value nor a formula's empty result may make a column of numbers text.
            let value = &text[from + 1..to];
            if text[from] == ERROR && !is_null(value) {
                has_error = true;
                if node != NodeId::SKIP {
                    let error = error_in(&text[from..to]).in_column(self.dialect.name_of(column));
                    spans.bad_values.push(BadValue {
                        record: spans.records().len() - 1,
                        node,
                        error,
                    });
                }
                continue;
            }
            let has_no_type =
                is_null(value) || (text[from] == b's' && value.trim_ascii().is_empty());
            spans.push(
                node,
                from + 1..to,
                if has_no_type { Kind::TEXT } else { kind_of(text[from]) },
            );
        }
        if self.cells.len() >= self.nodes.len() && !has_error {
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

/// What is wrong with an error cell, and what to do about it.
fn error_in(cell: &[u8]) -> Error {
    let shown = cell_text(cell);
    let hint = match shown.as_str() {
        UNCALCULATED => phrase!["open the workbook in a spreadsheet program, and save it"],
        days if days.ends_with(NO_DATE) => phrase![
            "correct the cell or its date format",
            phrase!["; ", Remedy::option("rejects"), " sets such rows aside"]
        ],
        _ => phrase![
            Remedy::setting("null_values", shown.as_str()),
            " makes such cells null",
            phrase![", and ", Remedy::option("rejects"), " sets their rows aside"]
        ],
    };
    Error::parse(format!("the cell holds {shown}")).hint(hint).text(shown)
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
