//! Writes a sheet as text: its name, then a line for each row, with tabs between the cells. A cell
//! is a letter for its type, then its value in the spelling that casts read.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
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

pub(super) struct LineWriter {
    file: BufWriter<File>,
    /// The row of the first line. Unless it is set, that of the first cell.
    top: Option<u32>,
    row: u32,
    column: u32,
    has_cell: bool,
    run: Run,
}

impl LineWriter {
    pub(super) fn new(run: &Run) -> Result<Self> {
        let file = BufWriter::with_capacity(64 << 10, temporary::file()?);
        Ok(Self { file, top: None, row: 0, column: 0, has_cell: false, run: run.clone() })
    }

    pub(super) fn of_sheet(name: &str, run: &Run) -> Result<Self> {
        let mut lines = Self { top: Some(0), ..Self::new(run)? };
        lines.text(name)?;
        lines.file.write_all(b"\n")?;
        Ok(lines)
    }

    pub(super) fn into_file(self) -> Result<File> {
        Ok(self.file.into_inner().map_err(|failure| failure.into_error())?)
    }

    pub(super) fn append(&mut self, later: Self) -> Result<()> {
        let Some(top) = later.top else { return Ok(()) };
        self.move_to(top, 0)?;
        self.row = later.row;
        self.column = later.column;
        let mut file = later.into_file()?;
        file.rewind()?;
        Ok(std::io::copy(&mut file, &mut self.file).map(drop)?)
    }

    pub(super) fn add(&mut self, (row, column): (u32, u32), value: &DataRef) -> Result<()> {
        if matches!(value, DataRef::Empty) {
            return Ok(());
        }
        if self.top.is_none() {
            self.top = Some(row);
            self.row = row;
        }
        self.move_to(row, column)?;
        Ok(self.value(value)?)
    }

    fn move_to(&mut self, row: u32, column: u32) -> Result<()> {
        if row >= MOST_ROWS || column >= MOST_COLUMNS {
            return Err(past_the_last_cell());
        }
        if (row, column) < (self.row, self.column + u32::from(self.has_cell)) {
            return Err(unreadable("its cells are out of order")
                .at_line(u64::from(row) + 1)
                .hint("open it in a spreadsheet program, and save it again"));
        }
        if row / 1024 > self.row / 1024 {
            self.run.check()?;
        }
        for _ in self.row..row {
            self.file.write_all(b"\n")?;
            self.column = 0;
        }
        (self.column..column).try_for_each(|_| self.file.write_all(b"\t"))?;
        self.row = row;
        self.column = column;
        self.has_cell = true;
        Ok(())
    }

    fn value(&mut self, value: &DataRef) -> std::io::Result<()> {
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
            DataRef::Empty => Ok(()),
        }
    }

    fn cell(&mut self, letter: u8, text: &str) -> std::io::Result<()> {
        self.file.write_all(&[letter])?;
        self.file.write_all(text.as_bytes())
    }

    fn text(&mut self, text: &str) -> std::io::Result<()> {
        if memchr::memchr3(b'\t', b'\n', b'\r', text.as_bytes()).is_none() {
            return self.cell(b's', text);
        }
        let escaped = text.replace('\\', "\\\\").replace('\t', "\\t");
        self.cell(b'\\', &escaped.replace('\n', "\\n").replace('\r', "\\r"))
    }

    fn number(&mut self, value: f64) -> std::io::Result<()> {
        match value == (value as i64) as f64 && value.abs() < (1u64 << 53) as f64 {
            true => self.cell(b'i', itoa::Buffer::new().format(value as i64)),
            false => {
                let mut buffer = zmij::Buffer::new();
                let text = buffer.format(value);
                // Among text that has decimal commas, 1.234 would be read as thousands.
                let may_be_grouped = (1.0..1000.0).contains(&value.abs())
                    && text.len() > 4
                    && text.as_bytes()[text.len() - 4] == b'.';
                self.cell(b'f', text)?;
                self.file.write_all(if may_be_grouped { b"0" } else { b"" })
            }
        }
    }

    /// A number of days, which the cell's format makes a date, a time or a duration.
    fn serial(&mut self, moment: &ExcelDateTime) -> std::io::Result<()> {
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
        let time = chrono::NaiveTime::from_hms_milli_opt(
            hour.into(),
            minute.into(),
            second.into(),
            milli.into(),
        );
        // calamine gives the last day of the year 9999 for any later one.
        let is_1904 = *moment == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
        let year_10000 = if is_1904 { 2_957_004 } else { 2_958_466 };
        let is_in_calendar = days > 0.0 && millis < year_10000 * MILLIS_A_DAY;
        match date.zip(time) {
            Some((date, chrono::NaiveTime::MIN)) if is_in_calendar => write!(self.file, "d{date}"),
            Some((date, time)) if is_in_calendar => write!(self.file, "m{date}T{time}"),
            _ => write!(self.file, "{}{days}{NO_DATE}", char::from(ERROR)),
        }
    }

    fn clock(&mut self, micros: i64, is_time: bool) -> std::io::Result<()> {
        let letter = if is_time {
            "t"
        } else if micros < 0 {
            "p-"
        } else {
            "p"
        };
        let (seconds, fraction) =
            (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
        write!(
            self.file,
            "{letter}{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )?;
        if fraction == 0 { Ok(()) } else { write!(self.file, ".{fraction:06}") }
    }
}

fn read_as(text: &str, to: &DataType) -> Option<ArrayRef> {
    conform(&(Arc::new(StringArray::from(vec![text])) as _), to)
        .ok()
        .filter(|read| read.is_valid(0))
}
