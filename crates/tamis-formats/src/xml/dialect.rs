//! Joins the grammar and a vocabulary into something that the scan can run.

use std::sync::{Arc, OnceLock};

use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::convert::Marks;
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::template::{Edge, Grammar, Machine};
use tamis_scan::vector::{BlockCensus, PADDING};
use tamis_scan::{
    Block, Dialect, ElementMark, Kind, Malformed, Parsed, Parser, Prepare, Several, Spans, Start,
    State, Traits, as_dialect,
};

use super::checker::Checker;
use super::fragments::{self, OpenElement};
use super::grammar::Xml;
use super::naming::many_columns_hint;
use super::paths::PathId;
use super::paths::{DOCUMENT, MOST_PATHS_KEPT, Paths, Phase};
use super::prolog::Prolog;
use super::text::{Entities, control_character, first_forbidden};
use super::vocabulary::{Tag, Vocabulary};
use tamis_expr::simd::level;
use tamis_scan::{DeclaredShape, NodeId};

/// The state after the root element. Every other is the markup that leads to it, and then any
/// [`OpenElement`]s.
const AFTER_ROOT: &[u8] = b"$";

pub(crate) struct XmlDialect<V> {
    pub document: Document,
    pub prolog: Prolog,
    pub vocabulary: V,
    marks: OnceLock<Marks>,
}

impl<V: Vocabulary> XmlDialect<V> {
    pub(crate) fn new(document: &Document, prolog: &Prolog, vocabulary: V) -> Arc<Self> {
        Arc::new(Self {
            document: document.clone(),
            prolog: prolog.clone(),
            vocabulary,
            marks: OnceLock::new(),
        })
    }
}

impl<V: Vocabulary> Dialect for XmlDialect<V> {
    fn may_end_with(&self, _: u8) -> bool {
        true
    }

    fn start(&self) -> Start {
        self.prolog.start.clone()
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        Ok(Box::new(XmlParser::new(&self, spans)?))
    }

    fn explain(&self) -> Vec<Phrase> {
        self.vocabulary.explain(&self.document, &self.prolog)
    }

    fn record_name(&self) -> Option<String> {
        self.vocabulary.record_name()
    }

    fn declared_shape(&self) -> Option<DeclaredShape> {
        self.vocabulary.declared_shape(&self.document)
    }

    fn marks_nearby(&self) -> Marks {
        if !V::HAS_TYPED_NUMBERS {
            return Marks::default();
        }
        *self.marks.get_or_init(|| {
            let head = self.document.head(16 << 10).unwrap_or_default();
            Marks::among(String::from_utf8_lossy(&head).split(['<', '>', '"']))
        })
    }

    fn decode_padded(&self, padded: &[u8], len: usize, kind: Kind, out: &mut Vec<u8>) {
        self.prolog.entities.decode(padded, len, kind, out);
    }

    fn traits(&self) -> Traits {
        Traits {
            stop_bytes: Some(b"<>&\"'"),
            long_record_hint: Some(|| {
                phrase![Remedy::option("row_tag"), " can choose smaller records"]
            }),
            many_columns_hint: Some(many_columns_hint),
            has_elements: true,
            ..Traits::default()
        }
    }

    fn check_characters(&self, text: &[u8], census: &BlockCensus) -> Result<(), Malformed> {
        match first_forbidden(text, census) {
            Some(at) if self.prolog.entities.rules.strict => Err(control_character(at)),
            _ => Ok(()),
        }
    }

    fn correction(&self, read: Option<u64>, all: &Several) -> Result<Option<Prepare>> {
        self.vocabulary.correction(read, &self.document, &self.prolog, all)
    }

    fn check_whole(&self, document: &Document, run: &Run) -> Result<()> {
        self.vocabulary.check_whole(document, &self.prolog, run)
    }

    fn check_all(&self, all: &Several) -> Result<()> {
        self.vocabulary.check_all(all)
    }

    fn check_empty(&self, document: &Document, run: &Run) -> Result<()> {
        self.vocabulary.check_empty(document, &self.prolog, run)
    }

    fn check_kind(&self, document: &Document, all: &Several) -> Result<()> {
        super::several::check_root(document, all)
    }
}

pub(super) struct XmlParser<V: Vocabulary> {
    machine: Machine<Xml<V>>,
    /// Where a record is cut, the elements from it down that are open.
    open: Vec<OpenElement>,
    has_cut: bool,
}

impl<V: Vocabulary> XmlParser<V> {
    pub(super) fn new(dialect: &XmlDialect<V>, spans: &mut Spans) -> Result<Self> {
        let lists = Arc::clone(&dialect.prolog.attribute_lists);
        let paths = Paths::new(dialect.vocabulary.clone(), lists, spans)
            .map_err(|failure| failure.error)?;
        let state = paths.state(DOCUMENT, Phase::Between);
        let checker = Checker { entities: Arc::clone(&dialect.prolog.entities) };
        let xml =
            Xml { paths, checker, prolog: dialect.prolog.clone(), unsteady: Default::default() };
        Ok(Self { machine: Machine::new(xml, state), open: Vec::new(), has_cut: false })
    }

    pub(super) fn vocabulary(&self) -> &V {
        &self.machine.grammar.paths.vocabulary
    }

    pub(super) fn prolog(&self) -> &Prolog {
        &self.machine.grammar.prolog
    }

    pub(super) fn paths(&self) -> usize {
        self.machine.grammar.paths.len()
    }

    pub(super) fn entities(&self) -> &Entities {
        &self.machine.grammar.checker.entities
    }

    /// The paths of the spans of the elements that are open, from a record down.
    fn open_nodes(&self) -> Vec<NodeId> {
        let paths = &self.machine.grammar.paths;
        let open = paths.record_down_to(paths.place(self.machine.state).0);
        open.into_iter().map(|path| paths[path].role.attributes).collect()
    }

    fn cut(&mut self, path: PathId) -> bool {
        let is_new = self.machine.grammar.paths.cut(path);
        if is_new {
            self.machine.forget();
            self.has_cut = true;
        }
        is_new
    }

    /// Cuts the element that the block starts with, if it may.
    fn cut_first(&mut self, block: &Block, spans: &Spans) -> bool {
        let xml = &mut self.machine.grammar;
        if !xml.paths.vocabulary.makes_fragments() || !block.text().starts_with(b"<") {
            return false;
        }
        let (parent, _) = xml.paths.place(self.machine.state);
        let Ok(opening) = xml.opening(block, 0, parent) else { return false };
        let path = xml.paths.known_child(parent, opening.key.as_deref().unwrap_or(opening.name));
        path.filter(|path| spans.may_cut(xml.paths[*path].role.attributes))
            .is_some_and(|path| self.cut(path))
    }

    /// Takes the state that it had just before the start of a marked element.
    pub(super) fn go_back_to(&mut self, start: ElementMark) {
        let paths = &self.machine.grammar.paths;
        self.machine.state = paths.state(paths.around_mark(start.number), Phase::Between);
    }
}

/// Calls `read` on text that is not from the scan, and so has no padding yet.
fn as_block<T>(text: &[u8], read: impl FnOnce(&Block) -> T) -> T {
    let bytes = [text, &[0; PADDING]].concat();
    read(&Block {
        bytes: &bytes,
        len: text.len(),
        stops: Default::default(),
        offset: 0,
        stop: usize::MAX,
        is_last: false,
        level: level(),
        plain: true,
    })
}

impl<V: Vocabulary> Parser for XmlParser<V> {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let start = self.state();
        let is_reopened = !self.open.is_empty();
        let mut parsed = loop {
            if is_reopened {
                let nodes = self.open_nodes();
                let vocabulary = &mut self.machine.grammar.paths.vocabulary;
                fragments::reopen(&self.open, &nodes, vocabulary, spans);
            }
            let unsteady = self.machine.grammar.unsteady.len();
            let parsed = self.machine.parse(block, spans);
            if self.machine.grammar.unsteady.len() > unsteady {
                self.machine.forget();
            } else if !(spans.is_stuck(block, &parsed) && self.cut_first(block, spans)) {
                break parsed;
            }
            spans.clear();
            self.restore(&start, spans);
        };
        let open = if self.has_cut { self.open_nodes() } else { Vec::new() };
        if self.has_cut {
            // An empty element that ends the block starts at its very end.
            spans.cut_at(parsed.consumed + 1, is_reopened, &open, &parsed);
        }
        let Xml { paths, checker, .. } = &mut self.machine.grammar;
        let Err(failure) = paths.vocabulary.finish(block, &checker.entities, spans) else {
            if parsed.consumed > 0 {
                self.open = open.iter().map(|node| OpenElement::of(*node, spans)).collect();
            }
            return parsed;
        };
        // The records from the failure on are unfinished, so the block is read again without them.
        let unfinished = spans.records().iter().find(|record| record.range().end > failure.at);
        if let Some(stop) = unfinished.map(|record| record.start as usize)
            && stop < block.stop
        {
            spans.clear();
            self.restore(&start, spans);
            parsed = self.parse(&Block { stop, ..*block }, spans);
            if parsed.malformed.is_some() {
                return parsed;
            }
        }
        Parsed { malformed: Some(failure), reached_stop: false, ..parsed }
    }

    /// The first tag that would start a record if the open elements are those of the state.
    fn guess(&mut self, bytes: &[u8], from: usize, spans: &mut Spans) -> Option<usize> {
        let xml = &mut self.machine.grammar;
        let (parent, _) = xml.paths.place(self.machine.state);
        if !self.open.is_empty() {
            return fragments::guess_child(bytes, from, &xml.paths[parent].name);
        }
        let meaning = xml.paths[parent].role.meaning;
        as_block(bytes, |block| {
            let starts = memchr::memchr_iter(b'<', &bytes[from..]).map(|at| from + at);
            starts.filter(|at| block.bytes[at + 1] != b'/').find(|at| {
                let Ok(opening) = xml.opening(block, *at, parent) else { return false };
                let tag = Tag { name: opening.name, attributes: &opening.attributes };
                let role = xml.paths.vocabulary.element(meaning, &tag, spans);
                role.is_ok_and(|role| V::may_start_morsel(&role))
            })
        })
    }

    fn adopt(&mut self, dialect: &Arc<dyn Dialect>) -> bool {
        let Some(other) = as_dialect::<XmlDialect<V>>(dialect) else { return false };
        self.prolog().fits(&other.prolog)
            && self.paths() < MOST_PATHS_KEPT
            && !self.has_cut
            && self.machine.grammar.paths.vocabulary.adopt(&other.vocabulary)
    }

    fn state(&self) -> State {
        match self.machine.grammar.paths.place(self.machine.state) {
            (DOCUMENT, Phase::Tail) => AFTER_ROOT.into(),
            (path, _) => {
                let mut state = self.machine.grammar.paths.markup(path).into_bytes();
                self.open.iter().for_each(|element| element.save(&mut state));
                state.into()
            }
        }
    }

    fn restore(&mut self, state: &State, spans: &mut Spans) {
        let mut parts = state.split(|byte| *byte == fragments::BEFORE_ELEMENT);
        let markup = parts.next().unwrap_or_default();
        self.open = parts.map(OpenElement::restored).collect();
        let xml = &mut self.machine.grammar;
        let mut edge = Edge::new(xml.paths.state(DOCUMENT, Phase::Between));
        if **state == *AFTER_ROOT {
            self.machine.state = xml.paths.state(DOCUMENT, Phase::Tail);
            return;
        }
        as_block(markup, |block| {
            while edge.len < block.len && xml.token(block, 0, &mut edge, spans).is_ok() {}
        });
        let (path, _) = xml.paths.place(edge.to);
        self.machine.state = xml.paths.state(path, Phase::Between);
        for open in xml.paths.record_down_to(path) {
            self.cut(open);
        }
    }
}
