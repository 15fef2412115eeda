//! Writes a sheet as text: its name, then a line for each row, with tabs between the cells. A cell
//! is a letter for its type, then its value in the spelling that casts read.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::sync::{Arc, mpsc};

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, DurationMicrosecondType, TimeUnit};
use calamine::{
    CellErrorType, Data, DataRef, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Sheets, Xls,
    Xlsb, Xlsx,
};
use tamis_expr::PlanError;
use tamis_expr::convert::conform;
use tamis_run::{Error, Result, Run};
use tamis_scan::Kind;
use tamis_scan::input::{self, Sequential, Stored};

use super::{Sheet, unreadable};

pub(super) const ERROR: u8 = b'e';
pub(super) const UNCALCULATED: &str = "a formula with no saved result";
const MILLIS_A_DAY: i64 = 86_400_000;

/// The kind of a cell that starts with `letter`.
pub(super) fn kind_of(letter: u8) -> Kind {
    Kind::TEXT
        | match letter {
            b'i' => Kind::INT,
            b'f' => Kind::FLOAT,
            b'b' => Kind::BOOL,
            b'd' => Kind::DATE,
            b'm' => Kind::DATETIME,
            b't' => Kind::TIME,
            b'p' => Kind::DURATION,
            b'\\' => Kind::WORDS | Kind::ESCAPED,
            _ => Kind::WORDS,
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

pub(super) fn unpack(stored: &dyn Stored, sheet: &Sheet, run: &Run) -> Result<Arc<dyn Stored>> {
    let mut workbook = open(stored)?;
    let name = choose(&workbook, sheet)?;
    let file = BufWriter::with_capacity(64 << 10, tempfile::tempfile()?);
    let mut lines = Lines { file, row: 0, column: 0, has_cell: false };
    lines.text(&name)?;
    lines.file.write_all(b"\n")?;
    match &mut workbook {
        Sheets::Xlsx(workbook) => {
            let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
            let next = || {
                let cell = cells.next_cell_with_formula_metadata().map_err(unreadable)?;
                Ok(cell.map(|cell| match (cell.value, cell.formula) {
                    (DataRef::Empty, Some(_)) => {
                        (cell.pos, DataRef::Error(CellErrorType::Other(UNCALCULATED.to_owned())))
                    }
                    (value, _) => (cell.pos, value),
                }))
            };
            lines.add_all(next, run)?;
        }
        whole => {
            let range = whole.worksheet_range(&name).map_err(unreadable)?;
            let (top, left) = range.start().unwrap_or_default();
            let mut cells = range.used_cells().map(|(row, column, value)| {
                ((top + row as u32, left + column as u32), borrowed(value))
            });
            lines.add_all(|| Ok(cells.next()), run)?;
        }
    }
    input::derived(stored, lines.file.into_inner().map_err(|failure| failure.into_error())?)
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
        return Err(unreadable("it is not an xlsx, xlsb, xls or ods file")
            .hint("exports of text often have such a name: scan() tells what it is"));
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

fn choose<R: Read + Seek>(workbook: &Sheets<R>, wanted: &Sheet) -> Result<String> {
    let all = workbook.sheets_metadata();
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
            let loose = |name: &str| name.trim().to_lowercase();
            let found = names().find(|other| other == name);
            let found = found.or_else(|| names().find(|other| loose(other) == loose(name)));
            Some(found.ok_or_else(|| PlanError::unknown("sheet", name, names()))?)
        }
    };
    found.map(str::to_owned).ok_or_else(|| {
        let sheets = names().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
        Error::plan("the workbook has no such sheet").hint(format!("pass sheet=, one of {sheets}"))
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

type Cell<'a> = ((u32, u32), DataRef<'a>);

struct Lines {
    file: BufWriter<std::fs::File>,
    row: u32,
    column: u32,
    has_cell: bool,
}

impl Lines {
    /// Writes on another thread, while this one reads.
    fn add_all<'a>(
        &mut self,
        mut next: impl FnMut() -> Result<Option<Cell<'a>>>,
        run: &Run,
    ) -> Result<()> {
        const TOGETHER: usize = 4096;
        let (give, given) = mpsc::sync_channel::<Vec<Cell>>(4);
        let mut read = move || loop {
            run.check()?;
            let mut cells = Vec::with_capacity(TOGETHER);
            while cells.len() < TOGETHER
                && let Some(cell) = next()?
            {
                cells.push(cell);
            }
            let is_last = cells.len() < TOGETHER;
            if give.send(cells).is_err() || is_last {
                return Ok(());
            }
        };
        std::thread::scope(|scope| {
            let write =
                || given.into_iter().flatten().try_for_each(|(at, cell)| self.add(at, &cell));
            let (writer, outcome) =
                (std::thread::Builder::new().spawn_scoped(scope, write)?, read());
            drop(read);
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(outcome)
        })
    }

    fn add(&mut self, (row, column): (u32, u32), value: &DataRef) -> Result<()> {
        const PLACES: (u32, u32) = (1 << 24, 1 << 14);
        if matches!(value, DataRef::Empty) {
            return Ok(());
        }
        if row >= PLACES.0 || column >= PLACES.1 {
            return Err(unreadable("a cell is past the limit of a sheet's rows or columns"));
        }
        if (row, column) < (self.row, self.column + u32::from(self.has_cell)) {
            return Err(unreadable("its cells are out of order")
                .at_line(u64::from(row) + 1)
                .hint("open it in a spreadsheet program, and save it again"));
        }
        for _ in self.row..row {
            self.file.write_all(b"\n")?;
            self.column = 0;
        }
        (self.column..column).try_for_each(|_| self.file.write_all(b"\t"))?;
        (self.row, self.column, self.has_cell) = (row, column, true);
        Ok(self.value(value)?)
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
        match date.zip(time).filter(|_| days > 0.0 && year <= 9999) {
            Some((date, chrono::NaiveTime::MIN)) => write!(self.file, "d{date}"),
            Some((date, time)) => write!(self.file, "m{date}T{time}"),
            None => write!(self.file, "{}{days}, which is no date", char::from(ERROR)),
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
