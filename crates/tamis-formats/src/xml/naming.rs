//! The styles of an XML document's paths, and the columns that they make.

use tamis_scan::{Content, Repeats, Style};

/// Repeats make a list. Children make a struct, with the element's own text in `#text`.
pub(crate) const ELEMENT: Style = Style::new(Content::TextOrMembers, Repeats::List);
/// An element that is a list even if it never repeats.
pub(crate) const LIST: Style = Style::new(Content::TextOrMembers, Repeats::AlwaysList);
/// Its key starts with `@`, which the name keeps only where it would clash.
pub(crate) const ATTRIBUTE: Style = Style::TEXT.marked();
/// Repeats are further columns, with a suffix.
pub(crate) const NUMBERED: Style = Style::new(Content::Text, Repeats::Columns);
/// Like [`NUMBERED`], for a value from outside its owner. Its key starts with `^`, which the name
/// drops; a clash gives it a suffix.
pub(crate) const INHERITED: Style = NUMBERED.marked();
/// Like [`ELEMENT`], but named by the data, and marked as [`INHERITED`] is.
pub(crate) const KEYED: Style = ELEMENT.marked();

pub(super) const OWN_TEXT: &str = "#text";

pub(super) const MANY_COLUMNS_HINT: &str = "if its names are data, such as ids, make rows of what \
     they name with row_tag=, and leave out keyed=";
