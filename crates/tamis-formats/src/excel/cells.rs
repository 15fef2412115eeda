//! Writes a sheet as text: its name, then a line for each row, with tabs between the cells. A cell
//! is a letter for its type, then its value in the spelling that casts read.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, DurationMicrosecondType, TimeUnit};
use calamine::{
    CellErrorType, Data, DataRef, ExcelDateTime, ExcelDateTimeType, Ods, Reader, SheetType,
    SheetVisible, Sheets, Xls, Xlsb, Xlsx,
};
use tamis_error::{Remedy, phrase};
use tamis_expr::PlanError;
use tamis_expr::convert::conform;
use tamis_io::{Sequential, Stored, temporary};
use tamis_plan::loose;
use tamis_run::{Error, Pool, Result, Run};
use tamis_scan::Kind;

use super::codes::{Codes, ods, xls, xlsb};
use super::parts::{Cutter, check_styles_are_listed};
use super::{Sheet, naming, unreadable};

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

/// The value of a cell, which starts with its letter.
pub(super) fn cell_text(cell: &[u8]) -> String {
    let mut text = Vec::new();
    match cell {
        [b'\\', escaped @ ..] => unescape(escaped, &mut text),
        _ => text.extend(cell.iter().skip(1)),
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// The sheet's lines, in a temporary file.
pub(super) fn unpack(stored: &dyn Stored, sheet: &Sheet, run: &Run) -> Result<File> {
    let bytes = Sequential { bytes: stored.open()?, offset: 0 };
    check_styles_are_listed(bytes.clone())?;
    let cutter = Cutter::new(bytes, sheet, run.threads());
    let in_parts = cutter.map_or(Ok(None), |cutter| in_parts(cutter, run))?;
    run.check()?;
    in_parts.map_or_else(|| whole(stored, sheet, run), Ok)?.into_file()
}

fn whole(stored: &dyn Stored, sheet: &Sheet, run: &Run) -> Result<LineWriter> {
    let mut workbook = open(stored)?;
    let name = choose(workbook.sheets_metadata(), sheet)?;
    let mut lines = LineWriter::of_sheet(&name, run)?;
    if let Sheets::Xlsx(workbook) = &mut workbook {
        return lines.add_xlsx(workbook, &name).map(|()| lines);
    }
    let range = workbook.worksheet_range(&name).map_err(unreadable)?;
    let bytes = BufReader::new(Sequential { bytes: stored.open()?, offset: 0 });
    let codes = match &workbook {
        Sheets::Ods(_) => ods::find(bytes, &name, range.end().unwrap_or_default())?,
        Sheets::Xlsb(_) => xlsb::find(bytes, &name)?,
        _ => {
            let before = workbook.sheets_metadata().iter().take_while(|other| other.name != name);
            xls::find(bytes, before.count())?
        }
    };
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        let place = (top + row as u32, left + column as u32);
        let value = borrowed(value);
        let code = codes.text(place, &value).map(DataRef::String);
        lines.add(place, &code.unwrap_or(value))?;
    }
    Ok(lines)
}

/// None if a part cannot be read. The whole workbook then tells whether it is at fault, and where.
fn in_parts(cutter: Cutter<Sequential>, run: &Run) -> Result<Option<LineWriter>> {
    let (name, parts) = (cutter.sheet_name.clone(), cutter.parts as usize);
    let mut pool = Pool::<(), Result<LineWriter>>::new(run);
    let mut last = None;
    cutter.cut(run, |part| {
        // The last is read on this thread, so a small sheet needs no other.
        if pool.pending() + 1 >= parts {
            last = Some(part);
            return Ok(());
        }
        let (name, run) = (name.clone(), run.clone());
        pool.submit(move |()| read_part(part, &name, &run))
    })?;
    let last = match last.map(|part| read_part(part, &name, run)) {
        Some(Err(error)) if run.check_cancelled().is_err() => return Err(error),
        last => last,
    };
    let mut read = Vec::new();
    while let Some(part) = pool.take()? {
        read.push(part);
    }
    let mut all = LineWriter::of_sheet(&name, run)?;
    let appended = read.into_iter().chain(last).try_for_each(|part| all.append(part?));
    Ok(appended.is_ok().then_some(all))
}

fn read_part(part: File, sheet_name: &str, run: &Run) -> Result<LineWriter> {
    let mut workbook = Xlsx::new(BufReader::with_capacity(64 << 10, part)).map_err(unreadable)?;
    let mut lines = LineWriter::new(run)?;
    lines.add_xlsx(&mut workbook, sheet_name).map(|()| lines)
}

/// Hidden ones too.
pub fn sheet_names(stored: &dyn Stored) -> Result<Vec<String>> {
    Ok(open(stored).map_err(|error| error.in_file(stored.name()))?.sheet_names())
}

fn open(stored: &dyn Stored) -> Result<Sheets<BufReader<Sequential>>> {
    let bytes = Sequential { bytes: stored.open()?, offset: 0 };
    let reader = || BufReader::with_capacity(64 << 10, bytes.clone());
    let mut head = Vec::new();
    bytes.clone().take(128).read_to_end(&mut head)?;
    if head.starts_with(b"\xd0\xcf\x11\xe0") {
        return match Xlsx::new(reader()) {
            Err(locked @ calamine::XlsxError::Password) => Err(unreadable(locked)),
            _ => Xls::new(reader()).map(Sheets::Xls).map_err(unreadable),
        };
    }
    if !head.starts_with(b"PK") {
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head.as_slice());
        let hint = match text.trim_ascii_start().starts_with(b"<") {
            true => "it is HTML or XML: open it in a spreadsheet program, and save it as xlsx",
            false => "exports of text often have such a name: scan() tells what it is",
        };
        return Err(unreadable("it is not an xlsx, xlsb, xls or ods file").hint(hint));
    }
    if memchr::memmem::find(&head, b"opendocument").is_some() {
        return Ods::new(reader()).map(Sheets::Ods).map_err(unreadable);
    }
    let xlsx = Xlsx::new(reader()).map(Sheets::Xlsx).map_err(unreadable);
    if xlsx.as_ref().is_ok_and(|workbook| !workbook.sheets_metadata().is_empty()) {
        return xlsx;
    }
    let xlsb = Xlsb::new(reader()).map(Sheets::Xlsb).ok();
    xlsb.or_else(|| Ods::new(reader()).map(Sheets::Ods).ok()).map_or(xlsx, Ok)
}

pub(super) fn choose(all: &[calamine::Sheet], wanted: &Sheet) -> Result<String> {
    let names = || all.iter().map(|sheet| sheet.name.as_str());
    let found = match wanted {
        Sheet::FirstVisible => all
            .iter()
            .find(|sheet| {
                sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
            })
            .map(|sheet| sheet.name.as_str()),
        Sheet::Number(number) => names().nth(*number),
        Sheet::Named(name) => {
            let found = names().find(|other| other == name);
            let found = found.or_else(|| names().find(|other| loose(other) == loose(name)));
            Some(found.ok_or_else(|| PlanError::unknown("sheet", name, names()))?)
        }
    };
    found.map(str::to_owned).ok_or_else(|| {
        let sheets = names().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
        Error::plan("the workbook has no such sheet").hint(phrase![
            "pass ",
            Remedy::option("sheet"),
            ", one of ",
            sheets
        ])
    })
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(value) => DataRef::Int(*value),
        Data::Float(value) => DataRef::Float(*value),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

struct LineWriter {
    file: BufWriter<File>,
    /// The row of the first line. Unless it is set, that of the first cell.
    top: Option<u32>,
    row: u32,
    column: u32,
    has_cell: bool,
    run: Run,
}

impl LineWriter {
    fn new(run: &Run) -> Result<Self> {
        let file = BufWriter::with_capacity(64 << 10, temporary::file()?);
        Ok(Self { file, top: None, row: 0, column: 0, has_cell: false, run: run.clone() })
    }

    fn of_sheet(name: &str, run: &Run) -> Result<Self> {
        let mut lines = Self { top: Some(0), ..Self::new(run)? };
        lines.text(name)?;
        lines.file.write_all(b"\n")?;
        Ok(lines)
    }

    fn into_file(self) -> Result<File> {
        Ok(self.file.into_inner().map_err(|failure| failure.into_error())?)
    }

    fn append(&mut self, later: Self) -> Result<()> {
        let Some(top) = later.top else { return Ok(()) };
        self.move_to(top, 0)?;
        self.row = later.row;
        self.column = later.column;
        let mut file = later.into_file()?;
        file.rewind()?;
        Ok(std::io::copy(&mut file, &mut self.file).map(drop)?)
    }

    fn add_xlsx(&mut self, workbook: &mut Xlsx<impl Read + Seek>, name: &str) -> Result<()> {
        let codes = Codes::in_xlsx(workbook, name)?;
        let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
        let uncalculated = DataRef::Error(CellErrorType::Other(UNCALCULATED.to_owned()));
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
            let has_no_result = matches!(cell.value, DataRef::Empty) && cell.formula.is_some();
            match codes.text(cell.pos, &cell.value) {
                Some(code) => self.add(cell.pos, &DataRef::String(code))?,
                None => {
                    self.add(cell.pos, if has_no_result { &uncalculated } else { &cell.value })?
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, (row, column): (u32, u32), value: &DataRef) -> Result<()> {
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
        const MOST_ROWS: u32 = 1 << 24;
        const MOST_COLUMNS: u32 = 1 << 14;
        if row >= MOST_ROWS || column >= MOST_COLUMNS {
            return Err(
                unreadable("a cell is past the limit of a sheet's rows or columns").past_limit()
            );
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
