//! A workbook of any kind: its sheets, their lines and their merged ranges.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use calamine::{Data, DataRef, Dimensions, Ods, Reader, Sheets, Xls, Xlsb};
use encoding_rs::Encoding;
use tamis_io::{Sequential, Stored};
use tamis_run::{Result, Run};

use super::cells::LineWriter;
use super::codes::{ods, xls, xlsb};
use super::text::TextWorkbook;
use super::xlsx::Xlsx;
use super::{ListedSheet, Sheet, ods_merges, unreadable};

pub(super) enum Workbook {
    Xlsx(Arc<Xlsx>),
    /// An xls, xlsb or ods file, which calamine reads, with its bytes.
    Binary(Box<Sheets<BufReader<Sequential>>>, Sequential),
    Text(TextWorkbook),
}

/// A sheet, unpacked.
pub(super) struct SheetLines {
    pub file: File,
    /// Empty unless they were asked for.
    pub merges: Vec<Dimensions>,
}

impl Workbook {
    /// `encoding` is for a workbook that is text.
    pub(super) fn open(
        stored: &Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let bytes = Sequential { bytes: stored.open()?, offset: 0 };
        let reader = || BufReader::with_capacity(64 << 10, bytes.clone());
        let mut head = Vec::new();
        bytes.clone().take(128).read_to_end(&mut head)?;
        let sheets = if head.starts_with(b"\xd0\xcf\x11\xe0") {
            if cfb::CompoundFile::open(reader()).is_ok_and(|file| file.exists("EncryptedPackage")) {
                return Err(unreadable("it is password protected"));
            }
            Sheets::Xls(Xls::new(reader()).map_err(unreadable)?)
        } else if !head.starts_with(b"PK\x03\x04") {
            return TextWorkbook::open(stored, encoding).map(Self::Text);
        } else if memchr::memmem::find(&head, b"opendocument").is_some() {
            Sheets::Ods(Ods::new(reader()).map_err(unreadable)?)
        } else if let Some(workbook) = Xlsx::open(stored)? {
            return Ok(Self::Xlsx(Arc::new(workbook)));
        } else {
            let xlsb = Xlsb::new(reader()).map(Sheets::Xlsb).ok();
            let other = xlsb.or_else(|| Ods::new(reader()).map(Sheets::Ods).ok());
            other.ok_or_else(|| unreadable("it is a zip archive without sheets"))?
        };
        Ok(Self::Binary(Box::new(sheets), bytes))
    }

    pub(super) fn sheets(&self) -> Vec<ListedSheet> {
        match self {
            Self::Xlsx(workbook) => workbook.sheets(),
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

    pub(super) fn lines(&mut self, name: &str, with_merges: bool, run: &Run) -> Result<SheetLines> {
        let mut lines = LineWriter::of_sheet(name, run);
        let merges = match self {
            Self::Xlsx(workbook) => Some(workbook.write(name, &mut lines, run)?),
            Self::Text(workbook) => {
                workbook.write(name, &mut lines)?;
                Some(workbook.merges(name))
            }
            Self::Binary(sheets, bytes) => {
                write_whole(sheets, bytes.clone(), name, &mut lines)?;
                with_merges.then(|| merges_in(sheets, bytes.clone(), name)).transpose()?
            }
        };
        let merges = merges.filter(|_| with_merges).unwrap_or_default();
        Ok(SheetLines { file: lines.into_file()?, merges })
    }
}

fn merges_in(
    workbook: &mut Sheets<BufReader<Sequential>>,
    bytes: Sequential,
    name: &str,
) -> Result<Vec<Dimensions>> {
    match workbook {
        Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).map_err(unreadable),
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(unreadable),
        _ => ods_merges::find(BufReader::new(bytes), name),
    }
}

/// calamine holds a whole sheet in memory.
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
