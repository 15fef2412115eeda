//! XML: its grammar, which Crystal Reports share, and the source that reads any document.

mod attribute_lists;
pub(crate) mod census;
mod checker;
mod counter;
mod decoding;
mod detection;
pub(crate) mod dialect;
mod dtd;
mod expansion;
mod findings;
mod fragments;
mod general;
mod grammar;
mod keyed;
mod keyed_map;
mod largest;
mod line_up;
mod namespaces;
pub(crate) mod naming;
mod nil;
pub(crate) mod outline;
mod parents;
mod paths;
mod pattern;
pub(crate) mod prolog;
pub(crate) mod scopes;
mod several;
mod short_references;
mod slips;
mod spelling;
mod tag_column;
pub(crate) mod text;
mod trail;
pub(crate) mod vocabulary;
mod writer;
mod xsd;

use std::sync::Arc;

use encoding_rs::Encoding;
use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{
    ColumnSpec, Dialect, Malformed, Prepare, Several, Shape, TextFormat, TextSource, Typing,
};

use dialect::XmlDialect;
use findings::{Findings, Watch};
use general::General;
use line_up::LinedUp;
use namespaces::Name;
pub use namespaces::Namespaces;
use pattern::Pattern;
use prolog::Prolog;
use tamis_run::DocumentRows;
use text::Rules;
use vocabulary::Asked;
pub use writer::{XmlSink, XmlWriter};
pub use xsd::{Xsd, XsdMember, XsdText, XsdType};

pub type XmlSource = TextSource<Xml>;

#[derive(Debug, Clone)]
pub struct Xml {
    /// Names or paths. With none, the repeated element is found.
    pub row_tags: Vec<String>,
    /// Adds a column with each row's tag.
    pub tag_column: Option<String>,
    /// Children that are lists even where they never repeat.
    pub lists: Vec<String>,
    /// Elements that are name and value pairs: the tag, and where the name and the value are.
    pub keyed: Vec<(String, String, String)>,
    /// Columns from enclosing elements: a name and a path.
    pub parents: Vec<(String, String)>,
    pub html_entities: bool,
    pub namespaces: Namespaces,
    /// If false, control characters are read and a broken DTD is passed over.
    pub strict: bool,
    /// Fixes the rows' shape and types.
    pub xsd: Option<Xsd>,
    /// Makes a row of each root element, in place of `row_tags`.
    pub document_rows: Option<DocumentRows>,
}

impl Default for Xml {
    fn default() -> Self {
        Self {
            row_tags: Vec::new(),
            tag_column: None,
            lists: Vec::new(),
            keyed: Vec::new(),
            parents: Vec::new(),
            html_entities: false,
            namespaces: Namespaces::default(),
            strict: true,
            xsd: None,
            document_rows: None,
        }
    }
}

impl Xml {
    fn rules(&self) -> Rules {
        Rules { html_entities: self.html_entities, strict: self.strict }
    }

    fn check_paths(&self) -> Result<()> {
        let mut paths = (self.row_tags.iter().chain(&self.lists))
            .chain(self.keyed.iter().map(|(tag, ..)| tag))
            .chain(self.parents.iter().map(|(_, path)| path));
        match paths.find(|path| pattern::skips_steps(path)) {
            Some(path) => Err(Error::plan(format!("the path {path:?} has // between two names"))
                .hint(
                    "name every step, with * for one that varies. A path may start at any depth",
                )),
            None => Ok(()),
        }
    }

    fn check_options(&self) -> Result<()> {
        self.check_paths()?;
        if self.xsd.is_some() && !(self.keyed.is_empty() && self.lists.is_empty()) {
            let other = Remedy::option(if self.keyed.is_empty() { "lists" } else { "keyed" });
            let xsd = Remedy::option("xsd");
            return Err(Error::plan(phrase![
                other,
                " cannot change the shape that ",
                xsd,
                " fixes"
            ]));
        }
        let is_tag_column = |name: &&String| self.tag_column.as_ref() == Some(*name);
        if let Some(name) = self.parents.iter().map(|(name, _)| name).find(is_tag_column) {
            let (tag, parents) = (Remedy::option("tag_column"), Remedy::option("parents"));
            return Err(Error::plan(phrase![tag, " and ", parents, format!(" both add {name:?}")]));
        }
        Ok(())
    }

    /// Refuses a column of the rows that has a name which an option adds.
    fn check_not_added(&self, name: &str) -> Asked<()> {
        let option = if self.tag_column.as_deref() == Some(name) {
            Remedy::option("tag_column")
        } else if self.parents.iter().any(|(added, _)| added == name) {
            Remedy::option("parents")
        } else {
            return Ok(());
        };
        let error = Error::plan(format!("the input already has a column named {name:?}"));
        Err(Malformed {
            at: 0,
            error: error.in_column(name).hint(phrase!["give ", option, " another name"]),
        })
    }
}

impl TextFormat for Xml {
    fn name(&self) -> &'static str {
        "XMLSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::XML
    }

    fn declared_encoding(&self, head: &[u8]) -> Result<Option<&'static Encoding>> {
        prolog::declared_encoding(head)
    }

    fn check_names(&self, root: &Shape) -> Result<()> {
        let lined_up = LinedUp::of(root);
        let elements = naming::elements(&lined_up.shape);
        let pattern = |list: &String| {
            let is_name = elements.iter().any(|name| pattern::name_matches(list, name));
            Pattern::dotted(list).filter(|_| !is_name).unwrap_or_else(|| Pattern::new(list))
        };
        slips::check_lists(&self.lists.iter().map(pattern).collect::<Vec<_>>(), &elements)
    }

    fn check_maps(&self, named: &[String], _: &Shape) -> Result<()> {
        keyed_map::check_named(named, &self.keyed)
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        let lined_up = LinedUp::of(root);
        lined_up.with_sources(match &self.xsd {
            Some(schema) => xsd::columns(schema, &lined_up.shape, typing),
            None => naming::columns(&lined_up.shape, typing),
        })
    }

    fn plain_key(&self, key: &str) -> Option<String> {
        let name = Name::of(key);
        name.namespace.map(|_| name.with_prefix(""))
    }

    fn prefixes(&self, root: &Shape) -> Vec<String> {
        line_up::prefixes(root)
    }

    fn as_documents(&self, rows: DocumentRows) -> Option<Self> {
        // Those options are about rows inside a document.
        let has_rows =
            !self.row_tags.is_empty() || !self.parents.is_empty() || self.tag_column.is_some();
        (!has_rows).then(|| Self { document_rows: Some(rows), ..self.clone() })
    }

    fn makes_fragments(&self) -> bool {
        self.document_rows == Some(DocumentRows::InFragments)
    }

    fn for_several(&self, documents: &Several) -> Result<Option<Prepare>> {
        self.check_options()?;
        several::settle(self, documents)
    }

    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        self.check_options()?;
        let prolog = Prolog::read(document, self.rules(), run)?;
        let watch = Watch::of_one(self, document, &prolog, run)?;
        let findings = match &watch {
            Some(watch) => watch.guess.findings.clone(),
            None => Findings::in_whole(self, document, &prolog, run)?,
        };
        findings.rows.check_for_ledger(run)?;
        let general = General::new(self, &findings, watch, document, &prolog)?;
        Ok(XmlDialect::new(document, &prolog, general))
    }
}
