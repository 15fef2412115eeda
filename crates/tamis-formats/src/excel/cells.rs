//! Writes a sheet as text: its name, then a line for each row, with tabs between the cells. A cell
//! is a letter for its type, then its value in the spelling that casts read.

use std::fs::File;
use std::io::{Seek, Write};
use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, DurationMicrosecondType, TimeUnit};
use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use tamis_expr::convert::conform;
use tamis_io::temporary;
use tamis_run::{Error, Result, Run};
use tamis_scan::Kind;

use super::{naming, unreadable};

pub(super) const MOST_ROWS: u32 = 1 << 24;
pub(super) const MOST_COLUMNS: u32 = 1 << 14;
/// One of these precedes a cell that `merged="fill"` has copied. Headers and footers are found as
/// if it were empty, since a title that is merged across the table is no row of it.
pub(super) const COPY_FROM_LEFT: u8 = b'<';
pub(super) const COPY_FROM_ABOVE: u8 = b'^';
pub(super) const ERROR: u8 = b'e';
pub(super) const UNCALCULATED: &str = "a formula with no saved result";
/// Follows a number of days that the calendar does not have.
pub(super) const NO_DATE: &str = ", which is no date";
const MILLIS_A_DAY: i64 = 86_400_000;

/// The kind of a cell that starts with `letter`.
pub(super) fn kind_of(letter: u8) -> Kind {
    Kind::TEXT
        | match letter {
            b'i' => Kind::INT,
            b'f' => Kind::FLOAT,
            b'b' => Kind::BOOL,
            b'd' => naming::DATE,
            b'm' => naming::DATETIME,
            b't' => naming::TIME,
            b'p' => naming::DURATION,
            b'\\' => naming::WORDS | Kind::ESCAPED,
            _ => naming::WORDS,
        }
}

/// What tells a row of data from a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellType {
    Text,
    Whole,
    Fraction,
    Date,
    Other,
}

impl CellType {
    /// None for an empty cell.
    pub(super) fn of(cell: &[u8]) -> Option<Self> {
        Some(match cell.get(usize::from(is_copy(cell)))? {
            b's' | b'\\' => Self::Text,
            b'i' => Self::Whole,
            b'f' => Self::Fraction,
            b'd' | b'm' => Self::Date,
            _ => Self::Other,
        })
    }
}

pub(super) fn unescape(raw: &[u8], out: &mut Vec<u8>) {
    let mut bytes = raw.iter();
    while let Some(byte) = bytes.next() {
        out.push(match (*byte == b'\\').then(|| bytes.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            _ => *byte,
        });
    }
}

pub(crate) fn is_copy(cell: &[u8]) -> bool {
    matches!(cell, [COPY_FROM_LEFT | COPY_FROM_ABOVE, ..])
}

/// The value of a cell, which starts with its letter or with the mark of a copy.
pub(super) fn cell_text(cell: &[u8]) -> String {
    let mut text = Vec::new();
    let cell = &cell[usize::from(is_copy(cell))..];
    match cell {
        [b'\\', escaped @ ..] => unescape(escaped, &mut text),
        _ => text.extend(cell.iter().skip(1)),
    }
    String::from_utf8_lossy(&text).into_owned()
}

pub(super) fn past_the_last_cell() -> Error {
    unreadable("a cell is past the limit of a sheet's rows or columns").past_limit()
}

/// Appends a cell of text.
pub(super) fn write_text(text: &[u8], out: &mut Vec<u8>) {
    if !text.iter().fold(false, |found, byte| found | (*byte <= b'\r')) {
        out.push(b's');
        return out.extend_from_slice(text);
    }
    let is_escaped = memchr::memchr3(b'\t', b'\n', b'\r', text).is_some();
    out.push(if is_escaped { b'\\' } else { b's' });
    for byte in text {
        match byte {
            b'\\' if is_escaped => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(*byte),
        }
    }
}

/// Lines past this size go to a temporary file.
const MOST_HELD: usize = 4 << 20;

pub(super) struct LineWriter {
    /// What comes before `held`.
    file: Option<File>,
    held: Vec<u8>,
    /// The row and the column that it starts at. Unless they are set, those of the first cell.
    start: Option<(u32, u32)>,
    row: u32,
    column: u32,
    has_cell: bool,
    run: Run,
}

impl LineWriter {
    pub(super) fn new(run: &Run) -> Self {
        let (held, run) = (Vec::new(), run.clone());
        Self { file: None, held, start: None, row: 0, column: 0, has_cell: false, run }
    }

    pub(super) fn of_sheet(name: &str, run: &Run) -> Self {
        let mut lines = Self { start: Some((0, 0)), ..Self::new(run) };
        lines.text(name);
        lines.held.push(b'\n');
        lines
    }

    pub(super) fn into_file(mut self) -> Result<File> {
        self.flush()?;
        Ok(self.file.expect("it has been flushed"))
    }

    fn flush(&mut self) -> Result<&mut File> {
        self.run.check()?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(temporary::file()?),
        };
        file.write_all(&self.held)?;
        self.held.clear();
        Ok(file)
    }

    /// Adds lines whose rows are counted from `first_row`.
    pub(super) fn append(&mut self, later: Self, first_row: u32) -> Result<()> {
        let Some((top, left)) = later.start else { return Ok(()) };
        self.move_to((first_row.saturating_add(top), left))?;
        (self.row, self.column) = (first_row.saturating_add(later.row), later.column);
        let own = self.flush()?;
        if let Some(mut file) = later.file {
            file.rewind()?;
            std::io::copy(&mut file, own)?;
        }
        Ok(own.write_all(&later.held)?)
    }

    pub(super) fn add(&mut self, place: (u32, u32), value: &DataRef) -> Result<()> {
        if matches!(value, DataRef::Empty) {
            return Ok(());
        }
        self.move_to(place).map(|()| self.value(value))
    }

    #[inline(always)]
    pub(super) fn add_number(&mut self, place: (u32, u32), number: f64) -> Result<()> {
        self.move_to(place).map(|()| self.number(number))
    }

    pub(super) fn add_text(&mut self, place: (u32, u32), text: &[u8]) -> Result<()> {
        self.move_to(place).map(|()| write_text(text, &mut self.held))
    }

    /// Adds a cell as [`write_text`] has written it.
    #[inline(always)]
    pub(super) fn add_cell(&mut self, place: (u32, u32), cell: &[u8]) -> Result<()> {
        self.move_to(place).map(|()| self.held.extend_from_slice(cell))
    }

    #[inline(always)]
    fn move_to(&mut self, (row, column): (u32, u32)) -> Result<()> {
        let is_next = (row, column) == (self.row, self.column + 1) && column < MOST_COLUMNS;
        if !(is_next && self.has_cell && self.held.len() < MOST_HELD) {
            return self.jump_to(row, column);
        }
        self.held.push(b'\t');
        self.column = column;
        Ok(())
    }

    fn jump_to(&mut self, row: u32, column: u32) -> Result<()> {
        if row >= MOST_ROWS || column >= MOST_COLUMNS {
            return Err(past_the_last_cell());
        }
        if self.start.is_none() {
            (self.start, self.row, self.column) = (Some((row, column)), row, column);
        }
        if (row, column) < (self.row, self.column + u32::from(self.has_cell)) {
            return Err(unreadable("its cells are out of order")
                .at_line(u64::from(row) + 1)
                .hint("open it in a spreadsheet program, and save it again"));
        }
        if self.held.len() >= MOST_HELD {
            self.flush()?;
        }
        let from = if row > self.row { 0 } else { self.column };
        self.held.extend(repeat_n(b'\n', (row - self.row) as usize));
        self.held.extend(repeat_n(b'\t', (column - from) as usize));
        (self.row, self.column, self.has_cell) = (row, column, true);
        Ok(())
    }

    fn value(&mut self, value: &DataRef) {
        match value {
            DataRef::SharedString(text) => self.text(text),
            DataRef::String(text) => self.text(text),
            DataRef::Int(value) => self.cell(b'i', itoa::Buffer::new().format(*value)),
            DataRef::Float(value) => self.number(*value),
            DataRef::Bool(value) => self.cell(b'b', if *value { "true" } else { "false" }),
            DataRef::DateTime(moment) => self.serial(moment),
            DataRef::DateTimeIso(text) => {
                let types = [
                    (b'm', DataType::Timestamp(TimeUnit::Microsecond, None)),
                    (b't', DataType::Time64(TimeUnit::Microsecond)),
                ];
                match types.iter().find(|(_, to)| read_as(text, to).is_some()) {
                    Some((b'm', _)) if text.len() == 10 => self.cell(b'd', text),
                    Some((letter, _)) => self.cell(*letter, text),
                    None => self.text(text),
                }
            }
            DataRef::DurationIso(text) => {
                match read_as(text, &DataType::Duration(TimeUnit::Microsecond)) {
                    Some(span) => {
                        let micros = span.as_primitive::<DurationMicrosecondType>().value(0);
                        self.clock(micros, (0..MILLIS_A_DAY * 1000).contains(&micros))
                    }
                    None => self.text(text),
                }
            }
            DataRef::Error(error) => {
                self.cell(ERROR, &error.to_string().escape_debug().to_string())
            }
            DataRef::Empty => {}
        }
    }

    fn cell(&mut self, letter: u8, text: &str) {
        self.held.push(letter);
        self.held.extend_from_slice(text.as_bytes());
    }

    fn text(&mut self, text: &str) {
        write_text(text.as_bytes(), &mut self.held);
    }

    fn number(&mut self, value: f64) {
        if value == (value as i64) as f64 && value.abs() < (1u64 << 53) as f64 {
            return self.cell(b'i', itoa::Buffer::new().format(value as i64));
        }
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format(value);
        // Among text that has decimal commas, 1.234 would be read as thousands.
        let may_be_grouped = (1.0..1000.0).contains(&value.abs())
            && text.len() > 4
            && text.as_bytes()[text.len() - 4] == b'.';
        self.cell(b'f', text);
        self.held.extend(may_be_grouped.then_some(b'0'));
    }

    /// A number of days, which the cell's format makes a date, a time or a duration.
    fn serial(&mut self, moment: &ExcelDateTime) {
        let days = moment.as_f64();
        let millis = (days * MILLIS_A_DAY as f64).round() as i64;
        let is_time = moment.is_datetime() && (0..MILLIS_A_DAY).contains(&millis);
        if days.abs() > 3e6 {
            return self.number(days);
        }
        if is_time || moment.is_duration() {
            return self.clock(millis * 1000, is_time);
        }
        let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
        let date = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
        // calamine gives the last day of the year 9999 for any later one.
        let is_1904 = *moment == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
        let year_10000 = if is_1904 { 2_957_004 } else { 2_958_466 };
        let is_in_calendar = days > 0.0 && millis < year_10000 * MILLIS_A_DAY;
        if date.is_none() || hour > 23 || !is_in_calendar {
            return self.cell(ERROR, &format!("{days}{NO_DATE}"));
        }
        let has_time = (hour, minute, second, milli) != (0, 0, 0, 0);
        self.digits::<4>(if has_time { b'm' } else { b'd' }, year.into());
        self.digits::<2>(b'-', month.into());
        self.digits::<2>(b'-', day.into());
        if has_time {
            self.digits::<2>(b'T', hour.into());
            self.digits::<2>(b':', minute.into());
            self.digits::<2>(b':', second.into());
        }
        if milli > 0 {
            self.digits::<3>(b'.', milli.into());
        }
    }

    fn clock(&mut self, micros: i64, is_time: bool) {
        let (seconds, fraction) =
            (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
        self.cell(if is_time { b't' } else { b'p' }, if micros < 0 { "-" } else { "" });
        self.held.extend((seconds < 36_000).then_some(b'0'));
        self.held.extend(itoa::Buffer::new().format(seconds / 3600).bytes());
        self.digits::<2>(b':', seconds / 60 % 60);
        self.digits::<2>(b':', seconds % 60);
        if fraction > 0 {
            self.digits::<6>(b'.', fraction);
        }
    }

    /// A mark, and then a number with leading zeros. `write!` would take most of a date's time.
    fn digits<const COUNT: u32>(&mut self, mark: u8, number: u64) {
        self.held.push(mark);
        self.held
            .extend((0..COUNT).rev().map(|place| b'0' + (number / 10u64.pow(place) % 10) as u8));
    }
}

fn read_as(text: &str, to: &DataType) -> Option<ArrayRef> {
    conform(&(Arc::new(StringArray::from(vec![text])) as _), to)
        .ok()
        .filter(|read| read.is_valid(0))
}
