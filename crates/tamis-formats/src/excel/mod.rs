//! Workbooks. A sheet is unpacked once into lines of typed cells, which the fused scan then reads
//! like any other text: line `n` is the sheet's row `n`.

mod cells;
mod codes;
mod lines;
mod naming;
mod parts;
mod sample;
mod spill;
mod writer;

use std::sync::{Arc, Mutex};

use tamis_io::{Document, Stored, Version, temporary};
use tamis_run::{Error, Result, Run, lock};
use tamis_scan::{ColumnSpec, Dialect, Shape, TextFormat, TextSource, Typing};

pub use cells::sheet_names;
pub use writer::ExcelSink;

pub type ExcelSource = TextSource<Excel>;

#[derive(Debug, Clone, Default)]
pub enum Sheet {
    #[default]
    FirstVisible,
    Named(String),
    /// From 0, hidden ones included.
    Number(usize),
}

pub struct Excel {
    pub sheet: Sheet,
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
    /// The source's `null_values`. Such text and error cells leave a column its type.
    pub null_values: Vec<String>,
    /// The latest sheets, which later runs need not unpack again.
    unpacked: Mutex<Vec<UnpackedSheet>>,
    spill: spill::Spill,
}

/// The lines that were made of one version of a workbook.
struct UnpackedSheet {
    version: Version,
    lines: Arc<dyn Stored>,
}

impl Excel {
    pub fn new(sheet: Sheet) -> Self {
        Self {
            sheet,
            header: true,
            header_rows: Vec::new(),
            names: None,
            skip_rows: None,
            skip_footer: None,
            keeps_empty_rows: false,
            keeps_margin: false,
            null_values: Vec::new(),
            unpacked: Mutex::default(),
            spill: spill::Spill::default(),
        }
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

impl TextFormat for Excel {
    fn name(&self) -> &'static str {
        "ExcelSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::WORKBOOKS
    }

    fn unpack(&self, stored: &Arc<dyn Stored>, run: &Run) -> Result<Arc<dyn Stored>> {
        const KEPT: usize = 16;
        let version = stored.version();
        let is_same = |sheet: &&UnpackedSheet| Some(&sheet.version) == version.as_ref();
        if let Some(UnpackedSheet { lines, .. }) = lock(&self.unpacked).iter().find(is_same) {
            return Ok(Arc::clone(lines));
        }
        let named = stored.sheet().map(|name| Sheet::Named(name.to_owned()));
        let lines = cells::unpack(&**stored, named.as_ref().unwrap_or(&self.sheet), run)
            .and_then(|lines| self.spill.add(stored.name(), lines))
            .map_err(temporary::failed)?;
        let mut unpacked = lock(&self.unpacked);
        unpacked.truncate(KEPT);
        unpacked.splice(
            ..0,
            version.map(|version| UnpackedSheet { version, lines: Arc::clone(&lines) }),
        );
        Ok(lines)
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        naming::columns(root, typing)
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        Ok(Arc::new(lines::SheetDialect::find(self, document)?))
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::parse(format!("cannot read it as a workbook: {error}"))
}
