//! What elements mean. The grammar asks once for each path, and remembers.

use tamis_error::Phrase;
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{Block, Kind, Malformed, NodeId, Prepare, Several, Spans};

use super::naming;
use super::prolog::Prolog;
use super::text::Entities;
use tamis_scan::DeclaredShape;

pub(crate) type Asked<T> = std::result::Result<T, Malformed>;

/// A start tag. It has only those attributes that its role may depend on, such as `xmlns`.
pub(crate) struct Tag<'a> {
    pub name: &'a str,
    pub attributes: &'a [(&'a str, String)],
}

impl Tag<'_> {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(other, _)| *other == name).map(|(_, value)| value.as_str())
    }
}

/// What to do with an element.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Role<M> {
    pub meaning: M,
    /// It is never split between blocks: a record, or something that holds records.
    pub whole: bool,
    /// A morsel may end before it.
    pub starts_record: bool,
    /// An occurrence from its start tag to its end tag.
    pub span: (NodeId, Kind),
    pub content: Content,
    /// The path that its attributes are children of.
    pub attributes: NodeId,
    /// Its start and end are among [`Spans::marks`], with this number.
    pub mark: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// Text between its children only makes this path's occurrence mixed.
    Children(NodeId),
    /// An occurrence of this path, or with `replaces` a new value for the latest.
    Value { node: NodeId, replaces: bool },
    /// Its text names something, and is given to [`Vocabulary::after`].
    Constant,
}

impl<M> Role<M> {
    /// An element that only holds others.
    pub(crate) fn container(meaning: M) -> Self {
        let (span, content) = ((NodeId::SKIP, Kind::NULL), Content::Children(NodeId::SKIP));
        Self {
            meaning,
            whole: false,
            starts_record: false,
            span,
            content,
            attributes: NodeId::SKIP,
            mark: None,
        }
    }

    /// An element that is an occurrence of `node`, with its attributes and children below it.
    pub(crate) fn value(meaning: M, node: NodeId) -> Self {
        Self {
            content: Content::Value { node, replaces: false },
            attributes: node,
            ..Self::container(meaning)
        }
    }

    pub(crate) fn spanning(meaning: M, node: NodeId, kind: Kind) -> Self {
        Self { span: (node, kind), ..Self::container(meaning) }
    }
}

/// Each parser gets a clone.
pub(crate) trait Vocabulary: Clone + Send + Sync + 'static {
    /// Whether the numbers that are read share their spelling with the rest of the document.
    const HAS_TYPED_NUMBERS: bool = false;

    type Meaning: Copy + Send;

    /// The meaning of the document, whose child is the root element.
    fn begin(&mut self, spans: &mut Spans) -> Asked<Self::Meaning>;

    /// Whether an element's role depends on its attributes, which are then not values.
    fn reads_attributes(&self, _parent: Self::Meaning) -> bool {
        false
    }

    /// Whether this is one of the attributes that a role depends on.
    fn is_significant(&self, _attribute: &str) -> bool {
        false
    }

    fn element(
        &mut self,
        parent: Self::Meaning,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<Self::Meaning>>;

    /// Whether a worker should guess that its morsel starts at an element in this role.
    fn may_start_morsel(role: &Role<Self::Meaning>) -> bool {
        role.starts_record
    }

    /// Where an attribute's value goes.
    fn attribute(
        &mut self,
        role: &Role<Self::Meaning>,
        name: &str,
        spans: &mut Spans,
    ) -> Asked<NodeId> {
        spans.child(role.attributes, &format!("@{name}"), naming::ATTRIBUTE)
    }

    /// The role that an element takes once this child has ended, if it changes. `text` is that
    /// of a [`Content::Constant`].
    fn after(
        &mut self,
        _parent: &Role<Self::Meaning>,
        _child: Self::Meaning,
        _text: &str,
        _spans: &mut Spans,
    ) -> Asked<Option<Role<Self::Meaning>>> {
        Ok(None)
    }

    /// See [`tamis_scan::TextFormat::makes_fragments`].
    fn makes_fragments(&self) -> bool {
        false
    }

    /// Hears of an element in an earlier fragment, whose tag this parser may never have met.
    fn note_earlier_element(&mut self, _node: NodeId, _spans: &Spans) {}

    fn record_name(&self) -> Option<String> {
        None
    }

    /// See [`tamis_scan::Dialect::declared_shape`].
    fn declared_shape(&self, _document: &Document) -> Option<DeclaredShape> {
        None
    }

    /// Completes the records of a parsed block.
    fn finish(&mut self, _block: &Block, _entities: &Entities, _spans: &mut Spans) -> Asked<()> {
        Ok(())
    }

    /// Takes what is particular to another document from its vocabulary; see
    /// [`tamis_scan::Parser::adopt`].
    fn adopt(&mut self, _other: &Self) -> bool {
        false
    }

    fn explain(&self, _document: &Document, _prolog: &Prolog) -> Vec<Phrase> {
        Vec::new()
    }

    /// See [`tamis_scan::Dialect::correction`].
    fn correction(
        &self,
        _read: Option<u64>,
        _document: &Document,
        _prolog: &Prolog,
        _all: &Several,
    ) -> Result<Option<Prepare>> {
        Ok(None)
    }

    fn check_whole(&self, _document: &Document, _prolog: &Prolog, _run: &Run) -> Result<()> {
        Ok(())
    }

    fn check_all(&self, _all: &Several) -> Result<()> {
        Ok(())
    }

    fn check_empty(&self, _document: &Document, _prolog: &Prolog, _run: &Run) -> Result<()> {
        Ok(())
    }
}
