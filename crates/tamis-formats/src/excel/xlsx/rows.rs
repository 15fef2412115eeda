//! Makes lines of the spans of a sheet's rows.

use calamine::{CellErrorType, DataRef, ExcelDateTime, ExcelDateTimeType};
use tamis_expr::excerpt;
use tamis_run::{Error, Result, Run};
use tamis_scan::{NodeId, Spans};

use super::Context;
use super::rich_text::{BlockText, Owned, Strings, TextNodes, unescape};
use super::styles::NumberStyle;
use crate::excel::cells::{LineWriter, UNCALCULATED};
use crate::excel::unreadable;

/// The paths of a row's parts.
#[derive(Clone, Copy)]
pub(super) struct Nodes {
    pub row_number: NodeId,
    pub cell: NodeId,
    pub address: NodeId,
    pub style: NodeId,
    pub cell_type: NodeId,
    pub value: NodeId,
    pub formula: NodeId,
    pub string: TextNodes,
}

/// The rows of one morsel. A row or a cell need not say where it is, and then follows the last.
pub(super) struct Rows {
    /// Those before the first that says so, counted from the morsel's start.
    unplaced: LineWriter,
    placed: LineWriter,
    is_placed: bool,
    next_row: u32,
}

/// What a cell has, as it is written.
struct Cell<'a> {
    place: (u32, u32),
    style: &'a [u8],
    cell_type: &'a [u8],
    value: Option<&'a [u8]>,
    has_formula: bool,
}

impl Rows {
    pub(super) fn new(run: &Run) -> Self {
        let (unplaced, placed) = (LineWriter::new(run), LineWriter::new(run));
        Self { unplaced, placed, is_placed: false, next_row: 0 }
    }

    /// Takes the number of the row that is next in `lines`, and returns it as it is afterwards.
    pub(super) fn append_to(self, lines: &mut LineWriter, next_row: u32) -> Result<u32> {
        lines.append(self.unplaced, next_row)?;
        lines.append(self.placed, 0)?;
        Ok(self.next_row.saturating_add(if self.is_placed { 0 } else { next_row }))
    }

    pub(super) fn add(
        &mut self,
        context: &Context,
        nodes: Nodes,
        text: BlockText,
        spans: &Spans,
    ) -> Result<()> {
        let owned = |node| Owned(spans.entries(node));
        let (mut numbers, mut cells) = (owned(nodes.row_number), owned(nodes.cell));
        let (mut addresses, mut styles) = (owned(nodes.address), owned(nodes.style));
        let (mut types, mut values) = (owned(nodes.cell_type), owned(nodes.value));
        let (mut formulas, mut strings) =
            (owned(nodes.formula), Strings::new(nodes.string, text, spans));
        let (mut number, mut room) = (0, Vec::new());
        let raw = |entry: &tamis_scan::Entry| &text.bytes[entry.range()];
        for record in 0..spans.records().len() {
            if let Some(written) = numbers.next_of(record).map(raw) {
                let row = whole_number(written).and_then(|row| row.checked_sub(1));
                self.next_row = row.ok_or_else(|| no_such("row", written))?;
                self.is_placed = true;
            }
            let mut column = 0;
            while cells.next_of(record).is_some() {
                if let Some(written) = addresses.next_of(number).map(raw) {
                    (self.next_row, column) =
                        place_of(written).ok_or_else(|| no_such("cell", written))?;
                    self.is_placed = true;
                }
                let cell = Cell {
                    place: (self.next_row, column),
                    style: styles.next_of(number).map_or(b"0", raw),
                    cell_type: types.next_of(number).map_or(b"", raw),
                    value: values.last_of(number).map(|value| text.of(value, &mut room)),
                    has_formula: formulas.last_of(number).is_some(),
                };
                let lines = if self.is_placed { &mut self.placed } else { &mut self.unplaced };
                match strings.of(number) {
                    Some(string) => lines.add_text(cell.place, string)?,
                    None => cell.write(context, lines)?,
                }
                (number, column) = (number + 1, column.saturating_add(1));
            }
            self.next_row = self.next_row.saturating_add(1);
        }
        Ok(())
    }
}

impl Cell<'_> {
    #[inline(always)]
    fn write(&self, context: &Context, lines: &mut LineWriter) -> Result<()> {
        match (self.cell_type, self.value) {
            (b"" | b"n", Some(value @ [_, ..])) => match fast_float2::parse(value.trim_ascii()) {
                Ok(number) => self.write_number(number, context, lines),
                Err(_) if self.cell_type.is_empty() => lines.add_text(self.place, value),
                Err(_) => Err(no_such("number", value)),
            },
            (b"s", Some(value @ [_, ..])) => {
                let cell = whole_number(value).and_then(|number| context.strings.cell(number));
                lines.add_cell(self.place, cell.ok_or_else(|| no_such("shared string", value))?)
            }
            _ => self.write_rarer(lines),
        }
    }

    #[inline(always)]
    fn write_number(&self, number: f64, context: &Context, lines: &mut LineWriter) -> Result<()> {
        let moment = |kind| DataRef::DateTime(ExcelDateTime::new(number, kind, context.is_1904));
        let style = whole_number(self.style).ok_or_else(|| no_such("style", self.style))?;
        match context.styles.get(style)? {
            NumberStyle::Moment => lines.add(self.place, &moment(ExcelDateTimeType::DateTime)),
            NumberStyle::Duration => lines.add(self.place, &moment(ExcelDateTimeType::TimeDelta)),
            NumberStyle::Code(format) if let Some(code) = format.text(&DataRef::Float(number)) => {
                lines.add_text(self.place, code.as_bytes())
            }
            NumberStyle::Plain | NumberStyle::Code(_) => lines.add_number(self.place, number),
        }
    }

    fn write_rarer(&self, lines: &mut LineWriter) -> Result<()> {
        let owned = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
        let value = match (self.cell_type, self.value) {
            (b"b", Some(value)) if !value.trim_ascii().is_empty() => match value.trim_ascii() {
                b"0" => DataRef::Bool(false),
                b"1" => DataRef::Bool(true),
                word => DataRef::Bool(
                    owned(word).to_lowercase().parse().map_err(|_| no_such("boolean", word))?,
                ),
            },
            // The value of an inline string belongs in `<is>`, but some programs put it here.
            (b"str" | b"inlineStr" | b"is", Some(value)) => {
                let mut text = Vec::new();
                unescape(value, &mut text);
                return lines.add_text(self.place, &text);
            }
            (b"d", Some(value)) => DataRef::DateTimeIso(owned(value)),
            (b"e", Some(value)) => DataRef::Error(CellErrorType::Other(owned(value))),
            (b"" | b"n" | b"s" | b"b", _) | (_, None) => match self.has_formula {
                true => DataRef::Error(CellErrorType::Other(UNCALCULATED.to_owned())),
                false => DataRef::Empty,
            },
            (other, _) => return Err(no_such("type of cell", other)),
        };
        lines.add(self.place, &value)
    }
}

#[cold]
fn no_such(what: &str, written: &[u8]) -> Error {
    unreadable(format!("there is no {what} {:?}", excerpt(&String::from_utf8_lossy(written))))
}

#[inline(always)]
fn whole_number(text: &[u8]) -> Option<u32> {
    let digits = Some(text.trim_ascii()).filter(|digits| (1..=9).contains(&digits.len()))?;
    let add = |number: u32, digit: &u8| {
        digit.is_ascii_digit().then(|| 10 * number + u32::from(digit - b'0'))
    };
    digits.iter().try_fold(0, add)
}

/// The row and the column of an address such as `B7`, from 0.
#[inline(always)]
pub(super) fn place_of(address: &[u8]) -> Option<(u32, u32)> {
    let letters = address.iter().take(6).take_while(|byte| byte.is_ascii_alphabetic());
    let (count, column) = letters.fold((0, 0u32), |(count, column), letter| {
        (count + 1, 26 * column + u32::from(letter & 31))
    });
    Some((whole_number(&address[count..])?.checked_sub(1)?, column.checked_sub(1)?))
}
