//! Several files as one input. Nearly any text splits into rows, so one of another kind, such as a
//! failed download leaves, has to be known by its look.

use std::sync::Arc;

use tamis_error::{Remedy, excerpt, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Dialect, Prepare, Several};

use super::sniff::sniff;
use super::{Csv, CsvDialect};

/// How much of a file tells its kind.
const HEAD_BYTES: usize = 1024;
/// How many files are looked at for one with several columns.
const FIRST_FILES: usize = 16;

pub(super) fn settle(options: &Csv, all: &Several) -> Result<Prepare> {
    options.check()?;
    let first = all.documents().take(FIRST_FILES);
    let mut headers = first.filter_map(|document| Some(table(options, &document).ok()?.names));
    let usual_names = headers.find(|names| names.len() > 1);
    all.run().check()?;
    let options = options.clone();
    Ok(Arc::new(move |document: &Document, _: &Run| {
        let dialect = table(&options, document)?;
        if let (Some(usual), [name]) = (&usual_names, &dialect.names[..])
            && options.header
            && !usual.contains(name)
            && is_message(name, document, &dialect)?
        {
            return Err(refusal(&format!("the one line {:?}", excerpt(name))));
        }
        Ok(Arc::new(dialect) as Arc<dyn Dialect>)
    }))
}

fn table(options: &Csv, document: &Document) -> Result<CsvDialect> {
    match other_kind(&document.head(HEAD_BYTES)?, options.header) {
        Some(kind) => Err(refusal(kind)),
        None => sniff(options, document),
    }
}

fn refusal(kind: &str) -> Error {
    let set_aside = phrase![", or set it aside with ", Remedy::option("rejects")];
    let hint = phrase!["take it out of the input", set_aside];
    Error::parse(format!("the file holds {kind}, and not a table")).hint(hint)
}

/// Whether a header of one `name` has no rows below it, and is several words or lacks a line end.
fn is_message(name: &str, document: &Document, dialect: &CsvDialect) -> Result<bool> {
    let mut rest = [0; HEAD_BYTES];
    let len = document.open()?.read_at(dialect.start.offset, &mut rest)?;
    let has_rows = len == rest.len() || !rest[..len].trim_ascii().is_empty();
    Ok(!has_rows && (name.contains(' ') || dialect.start.lines == 0))
}

/// What starts with these bytes, if it is not delimited text. Without a header, the first cell may
/// well hold markup or JSON.
pub(crate) fn other_kind(head: &[u8], has_header: bool) -> Option<&'static str> {
    let text = head.trim_ascii_start();
    let starts_with = |start: &str| {
        text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
    };
    // A header such as `<DATE>,<CLOSE>` closes no tag.
    let closes_tag = || text.windows(2).any(|pair| matches!(pair, b"</" | b"/>"));
    let is_json = || {
        let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
    };
    match text.first()? {
        b'%' if starts_with("%PDF-") => Some("a PDF document"),
        b'{' if starts_with("{\\rtf") => Some("an RTF document"),
        b'<' if starts_with("<!doctype html") || starts_with("<html") => Some("a web page"),
        b'<' if starts_with("<?xml") => Some("XML"),
        b'<' if has_header && (starts_with("<!") || closes_tag()) => Some("markup"),
        b'{' | b'[' if has_header && is_json() => Some("JSON"),
        _ => None,
    }
}
