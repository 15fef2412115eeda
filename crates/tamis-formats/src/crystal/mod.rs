//! Crystal Reports XML exports, in the current and the legacy dialect.
//!
//! Each `Field` and `Text` of a row is a column. A subreport in a row is a list of structs,
//! never rows of the main report.

mod groups;
mod outline;
mod parts;
mod subreports;
mod vocabulary;

use std::sync::Arc;

use encoding_rs::Encoding;
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{ColumnSpec, Dialect, Shape, TextFormat, TextSource, Typing};

use crate::xml::dialect::XmlDialect;
use crate::xml::naming;
use crate::xml::prolog::{self, Prolog};
use crate::xml::text::Rules;

pub type CrystalXmlSource = TextSource<Crystal>;

#[derive(Debug, Clone)]
pub struct Crystal {
    /// `Details`, `Group`, or the name of any other element.
    pub row_tag: String,
    pub names: Names,
    pub values: Values,
    pub groups: Groups,
    /// Reads the items of the subreports of this name as the rows.
    pub subreport: Option<String>,
    pub html_entities: bool,
    /// If false, control characters are read and a broken DTD is passed over.
    pub strict: bool,
}

/// What names a field's column: its layout label, or its `FieldName`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Names {
    #[default]
    Name,
    Field,
}

/// `Value`, which is neutral, or `FormattedValue`, which follows the report's locale.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Values {
    #[default]
    Raw,
    Formatted,
}

/// What rows take from the headers and footers around them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Groups {
    #[default]
    None,
    /// Every field of the enclosing groups.
    Fields,
    /// These fields or texts, of the groups or of the report itself.
    Named(Vec<String>),
}

impl Default for Crystal {
    fn default() -> Self {
        Self {
            row_tag: "Details".to_owned(),
            names: Names::default(),
            values: Values::default(),
            groups: Groups::default(),
            subreport: None,
            html_entities: false,
            strict: true,
        }
    }
}

impl TextFormat for Crystal {
    fn name(&self) -> &'static str {
        "CrystalXMLSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::XML
    }

    fn declared_encoding(&self, head: &[u8]) -> Result<Option<&'static Encoding>> {
        prolog::declared_encoding(head)
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        naming::columns(root, typing)
    }

    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        let rules = Rules { html_entities: self.html_entities, strict: self.strict };
        let (prolog, mut report) =
            (Prolog::read(document, rules, run)?, vocabulary::Report::new(self, false));
        report.inherited_columns.inherited = Arc::new(groups::find(self, document, &prolog, run)?);
        Ok(XmlDialect::new(document, &prolog, report))
    }
}
