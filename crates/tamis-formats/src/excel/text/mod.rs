//! Text under a workbook's name, which many programs export since Excel opens it: Excel 2003 XML,
//! the tables of an HTML page, or delimited text.

mod html;
mod xml2003;

use std::io::Read;
use std::sync::Arc;

use calamine::{DataRef, Dimensions};
use encoding_rs::Encoding;
use tamis_io::{Document, Sequential, Stored};
use tamis_run::{Error, Result};
use tamis_scan::encoding_hint;

use super::cells::LineWriter;
use super::{ListedSheet, unreadable};
use crate::{csv, header, xml};

/// How much of a text tells which kind it is.
const HEAD_BYTES: usize = 64 << 10;
/// Excel takes any text for an xls file, but for none of these.
const ZIPPED_EXTENSIONS: [&str; 4] = [".xlsx", ".xlsm", ".xlsb", ".ods"];

/// A sheet in memory.
#[derive(Default)]
pub(super) struct Grid {
    name: String,
    is_hidden: bool,
    /// Each with its row and column, in their order.
    cells: Vec<((u32, u32), DataRef<'static>)>,
    merges: Vec<Dimensions>,
}

pub(super) enum TextWorkbook {
    Xml2003(Vec<Grid>),
    Page(html::Page),
    Delimited(String),
}

impl TextWorkbook {
    pub(super) fn open(
        stored: &Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let document = Document::new(Arc::clone(stored), encoding, |head| {
            Ok(xml::prolog::declared_encoding(head)?.or_else(|| html::declared_encoding(head)))
        })?;
        let head = document.head(HEAD_BYTES)?;
        let start = head.trim_ascii_start();
        let name = stored.name().to_lowercase();
        let is_named_as_zip = ZIPPED_EXTENSIONS.iter().any(|extension| name.ends_with(extension));
        if start.is_empty() {
            return Err(unreadable("it is empty"));
        }
        if start.starts_with(b"MIME-Version:") {
            return Err(unreadable("it is a web archive")
                .hint("open it in a spreadsheet program, and save it as xlsx"));
        }
        if start.starts_with(b"<") && xml2003::is_start(start) {
            Ok(Self::Xml2003(xml2003::read(&whole_text(&document)?)?))
        } else if is_page(start) && is_named_as_zip {
            Err(unreadable("it is a web page")
                .hint("if its tables are the data, give the file the extension .xls"))
        } else if is_page(start) {
            Ok(Self::Page(html::Page::read(&whole_text(&document)?)?))
        } else if is_delimited(start) && !is_named_as_zip {
            Ok(Self::Delimited(whole_text(&document)?))
        } else {
            Err(unreadable("it is not an xlsx, xlsb, xls or ods file")
                .hint("exports of text often have such a name: scan() tells what it is"))
        }
    }

    fn grids(&self) -> &[Grid] {
        match self {
            Self::Xml2003(grids) => grids,
            Self::Page(page) => &page.tables,
            Self::Delimited(_) => &[],
        }
    }

    fn grid(&self, name: &str) -> Option<&Grid> {
        self.grids().iter().find(|grid| grid.name == name)
    }

    pub(super) fn sheets(&self) -> Vec<ListedSheet> {
        let listed = |name: &str, is_hidden: bool| ListedSheet {
            name: name.to_owned(),
            is_hidden,
            has_cells: true,
        };
        match self {
            Self::Delimited(_) => vec![listed("Sheet1", false)],
            _ => self.grids().iter().map(|grid| listed(&grid.name, grid.is_hidden)).collect(),
        }
    }

    pub(super) fn write(&self, name: &str, lines: &mut LineWriter) -> Result<()> {
        if let Self::Delimited(text) = self {
            return csv::each_cell(text.as_bytes(), |place, cell| {
                lines.add(place, &DataRef::SharedString(cell))
            });
        }
        let mut cells = self.grid(name).into_iter().flat_map(|grid| &grid.cells);
        cells.try_for_each(|(place, value)| lines.add(*place, value))
    }

    pub(super) fn merges(&self, name: &str) -> Vec<Dimensions> {
        self.grid(name).map(|grid| grid.merges.clone()).unwrap_or_default()
    }
}

/// A title may come before the first tag, but a header of delimited text may not.
fn is_page(start: &[u8]) -> bool {
    let first_mark = start.iter().find(|byte| b"<\t,;|".contains(byte));
    let has_table = || start.windows(6).any(|tag| tag.eq_ignore_ascii_case(b"<table"));
    start.starts_with(b"<") || (first_mark == Some(&b'<') && has_table())
}

/// Lines of text, and not a server's message, JSON or a PDF that was saved in place of a download.
fn is_delimited(start: &[u8]) -> bool {
    let text = start.trim_ascii_end();
    !text.contains(&0)
        && !text.starts_with(b"{")
        && csv::other_kind(text, true).is_none()
        && text.iter().any(|byte| b"\t,;|\r\n".contains(byte))
}

/// Sheets are found by name, and nothing keeps a program from writing one twice.
fn named_apart(mut grids: Vec<Grid>) -> Vec<Grid> {
    let names: Vec<_> = grids.iter().map(|grid| grid.name.clone()).collect();
    grids.iter_mut().zip(header::column_names(&names)).for_each(|(grid, name)| grid.name = name);
    grids
}

fn whole_text(document: &Document) -> Result<String> {
    let mut text = Vec::new();
    Sequential { bytes: document.open()?, offset: document.start() }.read_to_end(&mut text)?;
    String::from_utf8(text).map_err(|failure| {
        let line = line_at(failure.as_bytes(), failure.utf8_error().valid_up_to());
        Error::parse("the text is not valid UTF-8").at_line(line).hint(encoding_hint())
    })
}

fn line_at(text: &[u8], at: usize) -> u64 {
    memchr::memchr_iter(b'\n', &text[..at.min(text.len())]).count() as u64 + 1
}
