//! An xlsx workbook, written row by row in constant memory.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, SchemaRef, TimeUnit};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::conform;
use tamis_expr::render;
use tamis_io::{FileId, Output, Upload, temporary};
use tamis_run::{Error, Result, Run, Sink, Writer};

use crate::unwritable::unwritable;
use std::slice::from_ref;
use tamis_run::tables::fitted_name;
use tamis_run::{RelatedTable, TablesWriter};
use unicode_width::UnicodeWidthStr;

const MOST_ROWS: usize = 1 << 20;
pub(super) const MOST_COLUMNS: usize = 1 << 14;
const LONGEST_SHEET_NAME: usize = 31;
/// A spreadsheet shows and keeps no more of a number.
const MOST_DIGITS: usize = 15;
/// At the usual 6, compressing takes longer than all the rest.
const COMPRESSION_LEVEL: u8 = 2;
/// Columns are as wide as their values in so many rows, up to the second number of characters.
const FITTED_ROWS: usize = 1000;
const WIDEST: usize = 60;
const MILLIS_A_DAY: f64 = 86_400_000.0;
/// 1970-01-01 as a serial number, and the range in which every program agrees on their meaning.
const EPOCH: f64 = 25_569.0;
const DATES: std::ops::Range<f64> = 61.0..2_958_466.0;

pub struct ExcelSink {
    output: Output,
    pub sheet: String,
    pub header: bool,
    /// Writes over a workbook even if that has other sheets.
    pub discards_sheets: bool,
}

impl ExcelSink {
    pub fn new(output: impl Into<Output>) -> Self {
        let sheet = "Sheet1".to_owned();
        Self { output: output.into(), sheet, header: true, discards_sheets: false }
    }

    fn least_width(&self, field: &Field) -> usize {
        // The header's filter has a button.
        let of_name = if self.header { field.name().width() + 2 } else { 0 };
        of_name.max(SheetWriter::least_width(field))
    }

    fn check_no_sheet_is_lost(&self, written: &[String]) -> Result<()> {
        let Some(file) = self.output.0.existing()? else { return Ok(()) };
        let mut head = [0; 8];
        file.open()?.read_at(0, &mut head)?;
        let is_binary = head.starts_with(b"PK") || head.starts_with(b"\xd0\xcf");
        // A workbook that cannot be read, as one with a password, may hold anything.
        let lost = match super::sheets(&file, None) {
            Ok(sheets) if sheets.len() > 1 || is_binary => {
                let names: Vec<_> = sheets.into_iter().map(|sheet| sheet.name).collect();
                let is_other = |name: &&String| {
                    written.iter().all(|own| own.to_lowercase() != name.to_lowercase())
                };
                let others = names.iter().filter(is_other).map(|name| format!("{name:?}"));
                others.collect::<Vec<_>>().join(", ")
            }
            Err(_) if is_binary => "its names cannot be read".to_owned(),
            _ => String::new(),
        };
        if lost.is_empty() {
            return Ok(());
        }
        Err(Error::sink(format!("the workbook has other sheets, which would be lost: {lost}"))
            .hint(phrase![
                "write to another file, or pass ",
                Remedy::setting("mode", "replace"),
                " to discard them"
            ])
            .in_file(self.output.0.name()))
    }
}

pub(super) fn new_workbook() -> Workbook {
    let mut workbook = Workbook::new();
    workbook.set_zip_compression_level(COMPRESSION_LEVEL);
    workbook
}

impl ExcelSink {
    /// Whether a workbook with these sheets may be written there.
    pub(super) fn check_target(&self, names: &[String]) -> Result<()> {
        if ["xls", "xlsb", "xlsm", "ods"].contains(&self.output.extension().as_str()) {
            return Err(self.output.failed("only .xlsx workbooks can be written"));
        }
        if self.discards_sheets { Ok(()) } else { self.check_no_sheet_is_lost(names) }
    }

    pub(super) fn writer_of(
        &self,
        workbook: Workbook,
        sheets: Vec<SheetWriter>,
        run: &Run,
    ) -> Result<Box<dyn Writer>> {
        self.check_target(&Vec::from_iter(sheets.iter().map(|own| own.sheet.name())))?;
        let (upload, output) = (run.create_file(&self.output)?, self.output.clone());
        Ok(Box::new(WorkbookWriter { workbook, sheets, upload, output }))
    }

    fn open_sheets(
        &self,
        names: &[String],
        schemas: &[SchemaRef],
        run: &Run,
    ) -> Result<WorkbookWriter> {
        if schemas.iter().any(|schema| schema.fields().len() > MOST_COLUMNS) {
            return Err(self.output.failed("a sheet holds no more than 16,384 columns"));
        }
        self.check_target(names)?;
        let mut workbook = new_workbook();
        let start = |(name, schema): (&String, &SchemaRef)| -> Result<_, XlsxError> {
            let (mut sheet, bold) =
                (workbook.new_worksheet_with_constant_memory()?, Format::new().set_bold());
            sheet.set_name(name)?;
            if self.header {
                for (column, field) in (0..).zip(schema.fields()) {
                    sheet.write_string_with_format(0, column, field.name(), &bold)?;
                }
                sheet.set_freeze_panes(1, 0)?;
            }
            Ok(SheetWriter {
                rows: self.header.into(),
                has_header: self.header,
                widths: schema.fields().iter().map(|field| self.least_width(field)).collect(),
                ..SheetWriter::new(sheet, run)
            })
        };
        let sheets: Result<_, _> = names.iter().zip(schemas).map(start).collect();
        let sheets = sheets.map_err(|error| match error {
            XlsxError::IoError(error) => temporary::failed(error),
            other => self.output.failed(other),
        })?;
        let (upload, output) = (run.create_file(&self.output)?, self.output.clone());
        Ok(WorkbookWriter { workbook, sheets, upload, output })
    }
}

impl Sink for ExcelSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.open_sheets(from_ref(&self.sheet), from_ref(schema), run)?))
    }

    /// A sheet for each.
    fn open_tables(&self, tables: &[RelatedTable], run: &Run) -> Result<Box<dyn TablesWriter>> {
        let is_allowed = |_, own: char| !own.is_control() && !r"[]:*?/\'".contains(own);
        let name = |table: &RelatedTable| fitted_name(&table.name, LONGEST_SHEET_NAME, is_allowed);
        let names: Vec<_> = tables.iter().map(name).collect();
        let schemas: Vec<_> = tables.iter().map(|table| Arc::clone(&table.schema)).collect();
        let mut writer = self.open_sheets(&names, &schemas, run)?;
        for (sheet, table) in writer.sheets.iter_mut().zip(tables) {
            sheet.json_text = render::JsonText::at(&table.json_text);
        }
        Ok(Box::new(writer))
    }

    fn can_restart(&self) -> bool {
        true
    }

    fn file(&self) -> Option<FileId> {
        self.output.0.id()
    }
}

struct WorkbookWriter {
    workbook: Workbook,
    sheets: Vec<SheetWriter>,
    upload: Box<dyn Upload>,
    output: Output,
}

pub(super) struct SheetWriter {
    pub sheet: Worksheet,
    /// The rows above the next one to be written.
    pub rows: usize,
    /// The columns to the left of those that are written.
    pub left: usize,
    has_header: bool,
    /// In characters.
    pub widths: Vec<usize>,
    pub run: Run,
    pub json_text: render::JsonText,
    /// The text of a null; if it is empty, there is no cell.
    pub null: String,
    /// The text of infinity, which is otherwise refused.
    pub infinity: Option<String>,
}

enum Cell<'a> {
    Number(f64),
    Moment(f64, &'a Format),
    Bool(bool),
    /// The value's usual text.
    Text,
    NotFinite(f64),
    Refused(&'static str),
}

/// How a column's values become cells.
enum CellSource {
    Floats(ArrayRef),
    /// Integers and decimals, which must not be rounded.
    Exact,
    Bools(ArrayRef),
    /// Microseconds, the serial number of their zero, and how they are shown.
    Moments(ArrayRef, f64, Box<Format>),
    Text,
}

impl CellSource {
    fn of(array: &ArrayRef) -> Self {
        use DataType as T;
        let moments = |to: T, zero, shown: &str| {
            let micros = conform(array, &to).ok().and_then(|fine| cast(&fine, &T::Int64).ok());
            let format = Box::new(Format::new().set_num_format(shown));
            micros.map_or(Self::Text, |micros| Self::Moments(micros, zero, format))
        };
        let micro = TimeUnit::Microsecond;
        match array.data_type() {
            T::Boolean => Self::Bools(Arc::clone(array)),
            other if other.is_floating() => {
                cast(array, &T::Float64).map_or(Self::Text, Self::Floats)
            }
            other if other.is_numeric() => Self::Exact,
            T::Date32 | T::Date64 => moments(T::Timestamp(micro, None), EPOCH, "yyyy-mm-dd"),
            T::Timestamp(_, None) => {
                moments(T::Timestamp(micro, None), EPOCH, "yyyy-mm-dd hh:mm:ss")
            }
            T::Time32(_) | T::Time64(_) => moments(T::Time64(micro), 0.0, "hh:mm:ss"),
            T::Duration(_) => moments(T::Duration(micro), 0.0, "[h]:mm:ss"),
            _ => Self::Text,
        }
    }

    /// A moment that a sheet has no number for is ISO text, which loses nothing.
    fn cell(&self, row: usize, text: impl FnOnce() -> String) -> Cell<'_> {
        match self {
            Self::Floats(array) => match array.as_primitive::<Float64Type>().value(row) {
                value if value.is_finite() => Cell::Number(value),
                value => Cell::NotFinite(value),
            },
            Self::Exact => {
                let text = text();
                let digits = text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit);
                let is_kept =
                    |value: &f64| value.abs() < 1e15 || text.starts_with(&format!("{value:.0}"));
                match text.parse().ok().filter(is_kept) {
                    Some(value) if digits.count() <= MOST_DIGITS => Cell::Number(value),
                    _ => Cell::Refused("a sheet would round it to 15 digits; cast it to str"),
                }
            }
            Self::Bools(array) => Cell::Bool(array.as_boolean().value(row)),
            Self::Moments(array, zero, format) => {
                let micros = array.as_primitive::<Int64Type>().value(row);
                let serial = zero + (micros / 1000) as f64 / MILLIS_A_DAY;
                let range = if *zero == EPOCH { DATES } else { 0.0..DATES.end };
                if micros % 1000 == 0 && range.contains(&serial) {
                    Cell::Moment(serial, format)
                } else {
                    Cell::Text
                }
            }
            Self::Text => Cell::Text,
        }
    }
}

impl SheetWriter {
    pub(super) fn new(sheet: Worksheet, run: &Run) -> Self {
        Self {
            sheet,
            rows: 0,
            left: 0,
            has_header: false,
            widths: Vec::new(),
            run: run.clone(),
            json_text: render::JsonText::default(),
            null: String::new(),
            infinity: None,
        }
    }

    /// A date in too narrow a column shows as ####, and the first rows may have none.
    pub(super) fn least_width(field: &Field) -> usize {
        if field.data_type().is_temporal() { 18 } else { 8 }
    }

    pub(super) fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows + batch.num_rows() > MOST_ROWS {
            let error = Error::sink("a sheet holds no more than 1,048,576 rows");
            return Err(error.hint("write CSV or Parquet, or fewer rows"));
        }
        let batch = self.json_text.in_cells(batch);
        self.add(&batch)?;
        self.rows += batch.num_rows();
        Ok(())
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter();
        let columns: Vec<_> = columns
            .map(|array| (CellSource::of(array), render::text(array), array.logical_nulls()))
            .collect();
        for row in 0..batch.num_rows() {
            if row % 1024 == 0 {
                self.run.check()?;
            }
            for (at, (cells, render, nulls)) in columns.iter().enumerate() {
                let (line, column) = ((self.rows + row) as u32, (self.left + at) as u16);
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    if !self.null.is_empty() {
                        let written = self.sheet.write_string(line, column, &self.null);
                        written.map_err(|error| Error::sink(error.to_string()))?;
                    }
                    continue;
                }
                let text = || {
                    let mut text = Vec::new();
                    render(row, &mut text).map(|()| String::from_utf8_lossy(&text).into_owned())
                };
                if self.rows + row < FITTED_ROWS {
                    let text = text().unwrap_or_default();
                    let longest = text.lines().map(str::width).max();
                    if let Some(width) = self.widths.get_mut(self.left + at) {
                        *width = longest.unwrap_or(0).max(*width);
                    }
                }
                let refused = |why: &str| unwritable(batch, at, row, why);
                let sheet = &mut self.sheet;
                let written = match cells.cell(row, || text().unwrap_or_default()) {
                    Cell::Number(value) => sheet.write_number(line, column, value),
                    Cell::Moment(serial, format) => {
                        sheet.write_number_with_format(line, column, serial, format)
                    }
                    Cell::Bool(value) => sheet.write_boolean(line, column, value),
                    Cell::Text => {
                        sheet.write_string(line, column, text().map_err(|why| refused(&why))?)
                    }
                    Cell::NotFinite(value) => match &self.infinity {
                        Some(word) if value.is_infinite() => {
                            let sign = if value < 0.0 { "-" } else { "" };
                            sheet.write_string(line, column, format!("{sign}{word}"))
                        }
                        _ => return Err(refused("a sheet cannot hold NaN or infinity")),
                    },
                    Cell::Refused(why) => return Err(refused(why)),
                };
                written.map_err(|error| match error {
                    XlsxError::IoError(error) => temporary::failed(error),
                    other => refused(&other.to_string()),
                })?;
            }
        }
        Ok(())
    }

    fn fit_and_filter(&mut self) -> Result<(), XlsxError> {
        for (column, width) in (0..).zip(&self.widths).filter(|(_, width)| **width > 0) {
            self.sheet.set_column_width(column, (WIDEST.min(*width) + 2) as f64)?;
        }
        if self.has_header && !self.widths.is_empty() {
            self.sheet.autofilter(0, 0, self.rows as u32 - 1, self.widths.len() as u16 - 1)?;
        }
        Ok(())
    }
}

impl Writer for WorkbookWriter {
    fn note_json_text(&mut self, paths: &[String]) {
        self.sheets[0].json_text = render::JsonText::at(paths);
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        TablesWriter::write(self, 0, batch)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        TablesWriter::commit(self)
    }
}

impl TablesWriter for WorkbookWriter {
    fn write(&mut self, table: usize, batch: RecordBatch) -> Result<()> {
        self.sheets[table].append(&batch).map_err(|error| error.in_file(self.output.0.name()))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let Self { mut workbook, sheets, mut upload, output } = *self;
        for mut own in sheets {
            own.fit_and_filter().map_err(|error| output.failed(error))?;
            workbook.push_worksheet(own.sheet);
        }
        let mut bytes = FailsOnce { bytes: BufWriter::new(&mut upload), failure: None };
        let saved = workbook.save_to_writer(&mut bytes);
        _ = bytes.flush();
        match (bytes.failure.take(), saved) {
            (Some(failure), _) => return Err(output.failed(failure)),
            (None, Err(XlsxError::IoError(error))) => return Err(temporary::failed(error)),
            (None, saved) => saved.map_err(|error| output.failed(error))?,
        }
        drop(bytes);
        upload.commit().map_err(|error| output.failed(error))
    }
}

/// Keeps the first failure, and discards what follows it. A zip writer that is dropped tries to
/// finish its archive, and would print a second failure.
struct FailsOnce<W> {
    bytes: W,
    failure: Option<io::Error>,
}

impl<W: Write> FailsOnce<W> {
    fn attempt(&mut self, work: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
        if self.failure.is_none()
            && let Err(failure) = work(&mut self.bytes)
        {
            self.failure = Some(failure);
            return Err(io::Error::other("the output has failed"));
        }
        Ok(())
    }
}

impl<W: Write> Write for FailsOnce<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|out| out.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush)
    }
}
