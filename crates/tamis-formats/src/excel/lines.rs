//! Reads the lines that [`super::cells`] makes of a sheet.

use std::sync::Arc;

use tamis_run::{Error, Result};
use tamis_scan::input::Document;
use tamis_scan::{Block, Dialect, Kind, Malformed, NodeId, Parsed, Parser, Spans, Start, Style};

use super::Excel;
use super::cells::{ERROR, UNCALCULATED, kind_of, unescape};
use crate::header::{self, Header, SAMPLE_ROWS};

pub(super) struct SheetDialect {
    sheet: String,
    /// The sheet's column that has the first name.
    left: usize,
    names: Vec<String>,
    null_values: Vec<String>,
    header_line: Option<usize>,
    start: Start,
}

fn cell_text(cell: &[u8]) -> String {
    let mut text = Vec::new();
    match cell {
        [b'\\', escaped @ ..] => unescape(escaped, &mut text),
        _ => text.extend(cell.iter().skip(1)),
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn is_filled(cell: impl AsRef<str>) -> bool {
    let cell = cell.as_ref();
    !cell.trim().is_empty()
}

/// The first rows after those skipped, each with where its line starts, and then where the last ends.
fn sample(document: &Document, skip: usize) -> Result<(String, Vec<Vec<String>>, Vec<usize>)> {
    let mut wanted = 64 << 10;
    loop {
        let text = document.head(wanted)?;
        let is_all = text.len() < wanted;
        let mut lines = text.split_inclusive(|byte| *byte == b'\n');
        let name = lines.next().unwrap_or_default();
        let skipped: usize = lines.by_ref().take(skip).map(<[u8]>::len).sum();
        let (mut rows, mut starts, mut filled) = (Vec::new(), vec![name.len() + skipped], 0);
        for line in lines.filter(|line| is_all || line.ends_with(b"\n")) {
            let cells = line.strip_suffix(b"\n").unwrap_or(line).split(|byte| *byte == b'\t');
            let row: Vec<_> = cells.map(cell_text).collect();
            filled += usize::from(row.iter().any(is_filled));
            starts.push(starts[rows.len()] + line.len());
            rows.push(row);
            if filled == SAMPLE_ROWS {
                break;
            }
        }
        if is_all || filled == SAMPLE_ROWS || (filled > 1 && wanted >= 16 << 20) {
            return Ok((cell_text(&name[..name.len() - 1]), rows, starts));
        }
        wanted *= 8;
    }
}

/// The columns from the first to the last that hold something in these rows.
fn used(rows: &[Vec<String>]) -> std::ops::Range<usize> {
    let left = rows.iter().filter_map(|row| row.iter().position(is_filled)).min();
    let right = rows.iter().filter_map(|row| row.iter().rposition(is_filled)).max();
    left.zip(right).map_or(0..0, |(left, right)| left..right + 1)
}

impl SheetDialect {
    pub(super) fn find(options: &Excel, document: &Document) -> Result<Self> {
        let skip = options.skip_rows.unwrap_or(0);
        let (sheet, mut rows, starts) = sample(document, skip)?;
        let all = used(&rows);
        rows.iter_mut().for_each(|row| row.resize(all.end, String::new()));
        let first = rows.iter().position(|row| row.iter().any(is_filled)).unwrap_or(rows.len());
        let margin = used(&rows[(first + rows.len()) / 2..]).start;
        let table: Vec<_> = rows.iter().map(|row| row[margin..].to_vec()).collect();
        let found = (options.header && options.skip_rows.is_none()).then(|| header::find(&table));
        let at = match found.flatten() {
            Some(Header::At(at)) => at,
            Some(Header::Doubtful(row)) => {
                let error = Error::parse("cannot tell whether this row is the header, or data");
                return Err(error.at_line(row as u64 + 1).hint(format!(
                    "pass skip_rows={row} if it is the header, or skip_rows={first} if row {} is",
                    first + 1
                )));
            }
            None => first,
        };
        let columns = used(&rows[at..]);
        let columns = if options.keeps_margin { 0..columns.end } else { columns };
        let header = rows.get(at).filter(|_| options.header);
        let names = match (&options.names, header) {
            (Some(names), Some(_)) if names.len() != columns.len() => {
                let message =
                    format!("names= has {} names for {} columns", names.len(), columns.len());
                return Err(Error::parse(message).hint("give one name for each column"));
            }
            (Some(names), _) => header::column_names(names),
            (None, Some(cells)) => {
                header::column_names(&cells[..columns.end]).split_off(columns.start)
            }
            (None, None) => (0..columns.len()).map(|column| column.to_string()).collect(),
        };
        let data = at + usize::from(header.is_some());
        Ok(Self {
            sheet,
            left: columns.start,
            names,
            null_values: options.null_values.clone(),
            header_line: header.map(|_| skip + data),
            start: Start {
                offset: starts[data] as u64,
                lines: (skip + data) as u64,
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
            nodes.push(Some(spans.declare(name, Style::Cell).map_err(|failure| failure.error)?));
        }
        Ok(Box::new(Rows { dialect: self, nodes, cells: Vec::new() }))
    }

    fn explain(&self) -> Vec<String> {
        let header =
            self.header_line.map_or("no header".to_owned(), |row| format!("header in row {row}"));
        vec![format!("format: workbook, sheet {:?}, {header}", self.sheet)]
    }

    fn decode(&self, raw: &[u8], _: Kind, out: &mut Vec<u8>) {
        unescape(raw, out);
    }

    /// As if the row had been copied.
    fn shown(&self, record: &[u8]) -> Option<String> {
        let cells: Vec<_> = record.split(|byte| *byte == b'\t').map(cell_text).collect();
        Some(cells.join("\t"))
    }

    fn has_typed_names(&self) -> bool {
        true
    }
}

struct Rows {
    dialect: Arc<SheetDialect>,
    /// By the sheet's column. One outside the header is made when a value turns up in it.
    nodes: Vec<Option<NodeId>>,
    /// The current row's cells that are not empty: the column, and the range with its letter.
    cells: Vec<(usize, usize, usize)>,
}

impl Rows {
    fn add(
        &mut self,
        text: &[u8],
        start: usize,
        end: usize,
        spans: &mut Spans,
    ) -> Result<(), Malformed> {
        self.cells.clear();
        let ends = memchr::memchr_iter(b'\t', &text[start..end]).map(|at| start + at).chain([end]);
        let cells = ends
            .enumerate()
            .scan(start, |from, (column, to)| Some((column, std::mem::replace(from, to + 1), to)));
        self.cells.extend(cells.filter(|(_, from, to)| from < to));
        if self.cells.iter().all(|(_, from, to)| from + 1 == *to) {
            spans.skipped.push(start as u32);
            return Ok(());
        }
        let is_null = |cell: &[u8]| {
            self.dialect.null_values.iter().any(|null| null.as_bytes() == cell.trim_ascii())
        };
        self.cells.retain(|(_, from, to)| !is_null(&text[from + 1..*to]));
        if let Some(&(column, from, to)) =
            self.cells.iter().find(|(_, from, _)| text[*from] == ERROR)
        {
            let shown = cell_text(&text[from..to]);
            let hint = match shown.as_str() {
                UNCALCULATED => {
                    "open the workbook in a spreadsheet program, and save it".to_owned()
                }
                _ => format!(
                    "null_values={shown:?} makes such cells null, and rejects= sets their rows aside"
                ),
            };
            let error = Error::parse(format!("the cell holds {shown}"))
                .in_column(self.dialect.name_of(column))
                .hint(hint);
            spans.bad.push((start..end, error.text(shown)));
            return Ok(());
        }
        spans.push(NodeId::ROOT, start..end, Kind::OBJECT);
        for &(column, from, to) in &self.cells {
            self.nodes.resize(self.nodes.len().max(column + 1), None);
            let node = match self.nodes[column] {
                Some(node) => node,
                None => spans.child(NodeId::ROOT, &self.dialect.name_of(column), Style::Cell)?,
            };
            self.nodes[column] = Some(node);
            // A formula's empty result must not make a column of numbers text.
            spans.push(
                node,
                from + 1..to,
                if text[from + 1..to].trim_ascii().is_empty() && text[from] == b's' {
                    Kind::TEXT
                } else {
                    kind_of(text[from])
                },
            );
        }
        // Inference has to see the gaps.
        for node in self.nodes.iter().flatten().filter(|_| self.cells.len() < self.nodes.len()) {
            if spans.entries(*node).last().is_none_or(|last| (last.start as usize) < start) {
                spans.push(*node, start..start, Kind::NULL);
            }
        }
        Ok(())
    }
}

impl Parser for Rows {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let (text, mut parsed) = (block.text(), Parsed::default());
        while parsed.consumed < text.len() && parsed.malformed.is_none() {
            let start = parsed.consumed;
            parsed.reached_stop = start >= block.stop;
            let end = memchr::memchr(b'\n', &text[start..]).map(|len| start + len);
            let Some(end) =
                end.or(block.is_last.then_some(text.len())).filter(|_| !parsed.reached_stop)
            else {
                break;
            };
            parsed.malformed = self.add(text, start, end, spans).err();
            parsed.consumed = text.len().min(end + 1);
        }
        parsed
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        (from.max(1)..bytes.len()).find(|at| bytes[at - 1] == b'\n')
    }
}
