//! A workbook of any kind: its sheets, their lines and their merged ranges.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::sync::Arc;

use calamine::{CellErrorType, Data, DataRef, Dimensions, Ods, Reader, Sheets, Xls, Xlsb, Xlsx};
use encoding_rs::Encoding;
use tamis_io::{Sequential, Stored};
use tamis_run::{Result, Run};

use super::cells::{LineWriter, UNCALCULATED};
use super::codes::{Codes, ods, xls, xlsb};
use super::text::TextWorkbook;
use super::{ListedSheet, Sheet, ods_merges, unreadable};

pub(super) enum Workbook {
    /// One that calamine reads, with its bytes.
    Binary(Box<Sheets<BufReader<Sequential>>>, Sequential),
    Text(TextWorkbook),
}

impl Workbook {
    /// `encoding` is for a workbook that is text.
    pub(super) fn open(
        stored: &Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let bytes = Sequential { bytes: stored.open()?, offset: 0 };
        Ok(match open_binary(&bytes)? {
            Some(sheets) => Self::Binary(Box::new(sheets), bytes),
            None => Self::Text(TextWorkbook::open(stored, encoding)?),
        })
    }

    pub(super) fn is_xlsx(&self) -> bool {
        matches!(self, Self::Binary(sheets, _) if matches!(**sheets, Sheets::Xlsx(_)))
    }

    pub(super) fn sheets(&self) -> Vec<ListedSheet> {
        match self {
            Self::Binary(sheets, _) => ListedSheet::all_of(sheets.sheets_metadata()),
            Self::Text(workbook) => workbook.sheets(),
        }
    }

    pub(super) fn choose(&self, sheet: &Sheet) -> Result<Vec<String>> {
        match (self, sheet) {
            (Self::Text(TextWorkbook::Page(page)), Sheet::FirstVisible | Sheet::First) => {
                Ok(vec![page.main_table()?])
            }
            _ => sheet.among(&self.sheets()),
        }
    }

    /// A sheet's lines, in a temporary file.
    pub(super) fn lines(&mut self, name: &str, run: &Run) -> Result<File> {
        let mut lines = LineWriter::of_sheet(name, run)?;
        match self {
            Self::Text(workbook) => workbook.write(name, &mut lines)?,
            Self::Binary(sheets, bytes) => match &mut **sheets {
                Sheets::Xlsx(workbook) => write_xlsx(workbook, name, &mut lines)?,
                other => write_whole(other, bytes.clone(), name, &mut lines)?,
            },
        }
        lines.into_file()
    }

    pub(super) fn merges(&mut self, name: &str) -> Result<Vec<Dimensions>> {
        match self {
            Self::Text(workbook) => Ok(workbook.merges(name)),
            Self::Binary(sheets, bytes) => match &mut **sheets {
                Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).map_err(unreadable),
                Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).map_err(unreadable),
                Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(unreadable),
                Sheets::Ods(_) => ods_merges::find(BufReader::new(bytes.clone()), name),
            },
        }
    }
}

/// None unless it starts as an xlsx, xlsb, xls or ods file does.
fn open_binary(bytes: &Sequential) -> Result<Option<Sheets<BufReader<Sequential>>>> {
    let reader = || BufReader::with_capacity(64 << 10, bytes.clone());
    let mut head = Vec::new();
    bytes.clone().take(128).read_to_end(&mut head)?;
    if head.starts_with(b"\xd0\xcf\x11\xe0") {
        return match Xlsx::new(reader()) {
            Err(locked @ calamine::XlsxError::Password) => Err(unreadable(locked)),
            _ => Ok(Some(Sheets::Xls(Xls::new(reader()).map_err(unreadable)?))),
        };
    }
    if !head.starts_with(b"PK\x03\x04") {
        return Ok(None);
    }
    if memchr::memmem::find(&head, b"opendocument").is_some() {
        return Ok(Some(Sheets::Ods(Ods::new(reader()).map_err(unreadable)?)));
    }
    let xlsx = Xlsx::new(reader()).map(Sheets::Xlsx).map_err(unreadable);
    if xlsx.as_ref().is_ok_and(|workbook| !workbook.sheets_metadata().is_empty()) {
        return xlsx.map(Some);
    }
    let xlsb = Xlsb::new(reader()).map(Sheets::Xlsb).ok();
    xlsb.or_else(|| Ods::new(reader()).map(Sheets::Ods).ok()).map_or(xlsx, Ok).map(Some)
}

pub(super) fn write_xlsx(
    workbook: &mut Xlsx<impl Read + Seek>,
    name: &str,
    lines: &mut LineWriter,
) -> Result<()> {
    let codes = Codes::in_xlsx(workbook, name)?;
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let uncalculated = DataRef::Error(CellErrorType::Other(UNCALCULATED.to_owned()));
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
        let has_no_result = matches!(cell.value, DataRef::Empty) && cell.formula.is_some();
        match codes.text(cell.pos, &cell.value) {
            Some(code) => lines.add(cell.pos, &DataRef::String(code))?,
            None => lines.add(cell.pos, if has_no_result { &uncalculated } else { &cell.value })?,
        }
    }
    Ok(())
}

/// For the kinds of workbook of which calamine holds a whole sheet in memory.
fn write_whole(
    workbook: &mut Sheets<BufReader<Sequential>>,
    bytes: Sequential,
    name: &str,
    lines: &mut LineWriter,
) -> Result<()> {
    let range = workbook.worksheet_range(name).map_err(unreadable)?;
    let bytes = BufReader::new(bytes);
    let codes = match &*workbook {
        Sheets::Ods(_) => ods::find(bytes, name, range.end().unwrap_or_default())?,
        Sheets::Xlsb(_) => xlsb::find(bytes, name)?,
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
    Ok(())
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
