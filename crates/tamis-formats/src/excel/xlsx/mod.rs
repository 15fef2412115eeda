//! xlsx, which is a zip of XML. Its sheets and its shared strings are read with XML's grammar and
//! templates, on every thread, through vocabularies of their own.

mod contents;
mod rich_text;
mod rows;
mod sheet;
mod strings;
mod styles;

use std::sync::{Arc, OnceLock};

use calamine::Dimensions;
use tamis_io::{Document, Package, Stored};
use tamis_run::{Error, ErrorKind, Result, Run};

use self::contents::Contents;
use self::strings::SharedStrings;
use self::styles::Styles;
use super::cells::LineWriter;
use super::{ListedSheet, unreadable};
use crate::xml::outline::{Outliner, outline};
use crate::xml::prolog::{Prolog, declared_encoding};
use crate::xml::text::Rules;

pub(super) struct Xlsx {
    package: Package,
    contents: Contents,
    /// It is read when the first sheet is.
    context: OnceLock<Result<Arc<Context>>>,
}

/// What the cells of every sheet refer to.
struct Context {
    strings: SharedStrings,
    styles: Styles,
    is_1904: bool,
}

impl Xlsx {
    /// None if the zip holds another kind of workbook.
    pub(super) fn open(stored: &Arc<dyn Stored>) -> Result<Option<Self>> {
        let package = Package::open(stored).map_err(|error| match error.kind {
            ErrorKind::Parse => unreadable(&error.message),
            _ => error,
        })?;
        let contents = Contents::of(&package).map_err(of_workbook)?;
        Ok(contents.map(|contents| Self { package, contents, context: OnceLock::new() }))
    }

    pub(super) fn sheets(&self) -> Vec<ListedSheet> {
        self.contents.sheets.iter().map(|(sheet, _)| sheet.clone()).collect()
    }

    /// Reads what all sheets share, so that no thread has to wait for another to.
    pub(super) fn prepare(&self, run: &Run) -> Result<()> {
        self.context(run).map(drop)
    }

    /// Writes a sheet's cells, and returns its merged ranges.
    pub(super) fn write(
        &self,
        name: &str,
        lines: &mut LineWriter,
        run: &Run,
    ) -> Result<Vec<Dimensions>> {
        let listed = self.contents.sheets.iter().find(|(sheet, _)| sheet.name == name);
        let path = listed.map_or("", |(_, path)| path);
        let part = self.package.part(path).map_err(of_workbook)?;
        let part = part.ok_or_else(|| unreadable(format!("its sheet {name:?} is missing")))?;
        sheet::write(&part, self.context(run)?, lines, run)
    }

    fn context(&self, run: &Run) -> Result<Arc<Context>> {
        let read = || {
            let strings = match self.package.part(&self.contents.strings)? {
                Some(part) => SharedStrings::read(&part, run)?,
                None => SharedStrings::default(),
            };
            let styles = Styles::read(&self.package, self.contents.styles.as_deref())?;
            Ok(Arc::new(Context { strings, styles, is_1904: self.contents.is_1904 }))
        };
        self.context.get_or_init(|| read().map_err(of_workbook)).clone()
    }
}

fn document(part: &Arc<dyn Stored>) -> Result<Document> {
    Document::new(Arc::clone(part), None, declared_encoding)
}

/// What a vocabulary finds in each morsel of a part, in order.
fn findings<V: Outliner>(
    part: &Arc<dyn Stored>,
    vocabulary: V,
    run: &Run,
) -> Result<impl Iterator<Item = Result<V::Found>>> {
    let document = document(part).map_err(of_workbook)?;
    let rules = Rules { html_entities: false, strict: false };
    let prolog = Prolog::read(&document, rules, run).map_err(of_workbook)?;
    let summaries = outline(&document, &prolog, vocabulary, run);
    Ok(summaries.map(|summary| summary.map(|summary| summary.found).map_err(of_workbook)))
}

/// A fault of a part as one of its workbook. Its line and its hint would be about XML.
fn of_workbook(error: Error) -> Error {
    match (&error.kind, &error.file) {
        (ErrorKind::Parse, Some(part)) => {
            let path = part.rsplit('#').next().unwrap_or_default();
            let own = unreadable(format!("{}, in {path}", error.message));
            if error.is_past_limit() { own.past_limit() } else { own }
        }
        _ => error,
    }
}
