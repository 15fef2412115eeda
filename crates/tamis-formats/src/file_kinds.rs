//! The extensions by which each format's files are picked from a folder or an archive.

use std::borrow::Cow;

use tamis_io::FileKind;

pub const CSV: FileKind = FileKind::with_extensions(&["csv", "tsv", "psv", "tab"]);
pub const JSON: FileKind = FileKind::with_extensions(&["json", "jsonl", "ndjson", "geojson"]);
pub const XML: FileKind = FileKind::with_extensions(&["xml", "atom", "rss", "gpx", "kml", "osm"]);
pub const WORKBOOKS: FileKind = FileKind {
    extensions: Cow::Borrowed(&["xlsx", "xlsm", "xlsb", "xls", "ods"]),
    has_sheets: true,
};
pub const PARQUET: FileKind = FileKind::with_extensions(&["parquet", "parq", "pq"]);
pub const ARROW: FileKind = FileKind::with_extensions(&["arrow", "arrows", "feather", "ipc"]);

/// By the name of their format.
pub const ALL: [(&str, FileKind); 6] = [
    ("csv", CSV),
    ("json", JSON),
    ("xml", XML),
    ("excel", WORKBOOKS),
    ("parquet", PARQUET),
    ("arrow", ARROW),
];

/// The files of any of these formats.
pub fn any() -> FileKind {
    let extensions = ALL.into_iter().flat_map(|(_, kind)| kind.extensions.into_owned()).collect();
    FileKind { extensions, has_sheets: true }
}
