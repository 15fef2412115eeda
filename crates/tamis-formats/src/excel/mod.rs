//! Workbooks. A sheet is unpacked once into lines of typed cells, which the fused scan then reads
//! like any other text: line `n` is the sheet's row `n`.

mod cells;
mod choice;
mod codes;
mod cover;
mod draft;
mod layout;
mod lines;
mod naming;
mod ods_merges;
mod range;
mod reshape;
mod sample;
mod spill;
mod text;
mod unpacking;
mod workbook;
mod writer;
mod xlsx;

use std::sync::Arc;

use encoding_rs::Encoding;
use tamis_io::{Document, Stored};
use tamis_run::{Error, Result, Run};
use tamis_scan::{ColumnSpec, Dialect, Shape, TextFormat, TextSource, Typing};

pub(crate) use cells::is_copy;
pub use choice::{ListedSheet, Sheet};
pub use draft::{Book, Draft, PlacedSink, Placement};
use layout::Layout;
use lines::SheetDialect;
pub use range::CellRange;
pub use unpacking::KeptSheets;
use workbook::Workbook;
pub use writer::ExcelSink;

pub type ExcelSource = TextSource<Excel>;

#[derive(Clone)]
pub struct Excel {
    pub sheet: Sheet,
    /// The cells that are read. Nothing is guessed of a first or a last row that it states.
    pub range: CellRange,
    /// Every cell of a merged range has its value, and not only the first.
    pub fills_merged: bool,
    /// That of a workbook which is text, unless a byte order mark says otherwise.
    pub encoding: Option<&'static Encoding>,
    pub header: bool,
    /// The rows that make the header, counted from 0 after `skip_rows`. With none, it has one.
    pub header_rows: Vec<usize>,
    /// Replaces the header's names.
    pub names: Option<Vec<String>>,
    /// Rows above the header. With none, titles are found.
    pub skip_rows: Option<usize>,
    /// Rows at the end that are no data. With none, notes are found, and totals are asked about.
    pub skip_footer: Option<usize>,
    /// An empty row within the table is a row of nulls.
    pub keeps_empty_rows: bool,
    /// Empty columns left of the table are columns too.
    pub keeps_margin: bool,
    /// A first row that looks like data is the header all the same, as in pandas.
    pub trusts_header: bool,
    /// The source's `null_values`. Such text and error cells leave a column its type.
    pub null_values: Vec<String>,
    /// In place of its value, a cell gives the letter for its type: `i`, `f`, `b`, `d` for a date,
    /// `m` for one with a time, `t` for a time, `p` for a duration, and any other for text.
    pub gives_types: bool,
    unpacked: unpacking::Unpacked,
}

impl Excel {
    pub fn new(sheet: Sheet) -> Self {
        Self {
            sheet,
            range: CellRange::default(),
            fills_merged: false,
            encoding: None,
            header: true,
            header_rows: Vec::new(),
            names: None,
            skip_rows: None,
            skip_footer: None,
            keeps_empty_rows: false,
            keeps_margin: false,
            trusts_header: false,
            null_values: Vec::new(),
            gives_types: false,
            unpacked: unpacking::Unpacked::default(),
        }
    }

    /// One that is named after a `#` outranks the option.
    fn sheet_of(&self, file: &Arc<dyn Stored>) -> Sheet {
        file.sheet().map_or_else(|| self.sheet.clone(), Sheet::from)
    }
}

impl Default for Excel {
    fn default() -> Self {
        Self::new(Sheet::default())
    }
}

/// Whether a file that starts with these bytes is a workbook, rather than an archive of one file.
pub fn is_workbook(head: &[u8]) -> bool {
    let parts = ["[Content_Types].xml", "_rels/", "docProps/", "xl/", "mimetype", "META-INF/"];
    let first_name = head.strip_prefix(b"PK\x03\x04").and_then(|entry| entry.get(26..));
    first_name.is_some_and(|name| parts.iter().any(|part| name.starts_with(part.as_bytes())))
}

/// A workbook's sheets, hidden ones too. `encoding` is for one that is text.
pub fn sheets(
    stored: &Arc<dyn Stored>,
    encoding: Option<&'static Encoding>,
) -> Result<Vec<ListedSheet>> {
    Ok(Workbook::open(stored, encoding).map_err(|error| error.in_file(stored.name()))?.sheets())
}

impl TextFormat for Excel {
    fn name(&self) -> &'static str {
        "ExcelSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::WORKBOOKS
    }

    fn documents(&self, file: &Arc<dyn Stored>, run: &Run) -> Result<Vec<Arc<dyn Stored>>> {
        match self.sheet_of(file).is_several() {
            true => self.sheets_as_files(file, run),
            false => Ok(vec![Arc::clone(file)]),
        }
    }

    fn unpack(&self, stored: &Arc<dyn Stored>, run: &Run) -> Result<Arc<dyn Stored>> {
        match self.sheet_of(stored).is_several() {
            true => Ok(Arc::clone(stored)),
            false => Ok(self.lines_of(stored, run)?.swap_remove(0)),
        }
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        naming::columns(root, typing)
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        Ok(Arc::new(SheetDialect::new(self, document, Layout::find(self, document)?)))
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::parse(format!("cannot read it as a workbook: {error}"))
}
