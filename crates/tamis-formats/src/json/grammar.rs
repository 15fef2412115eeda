//! JSON's structure, token by token. Values that nothing reads are checked all the same.

mod earlier_keys;
mod parser;

use fearless_simd::{Simd, dispatch};
use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};
use tamis_scan::template::{Edge, Grammar, Op, StateId, Stop};
use tamis_scan::{Block, ElementMark, Kind, MAX_DEPTH, Malformed, NodeId, Spans, Style};

pub(super) use self::parser::JsonParser;
use super::added::{AddedColumns, no_keys};
use super::arrangement::{Arrangement, Framing};
use super::path::{Path, Region, Step, Via};
use super::syntax::{after_array, after_record, check_key_start, is_space, no_value, unexpected};
use super::text::{self, starts_scalar};
use super::{VALUE_COLUMN, offers};
use crate::guess::WATCHED;

/// Past this many, keys that nothing reads share one place.
const MOST_UNREAD_PLACES: usize = 20_000;
const DOCUMENT: usize = 0;

type StepResult<T = ()> = Result<T, Stop>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Class {
    #[default]
    String,
    Scalar,
}

/// How a place is reached from its parent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Link {
    Key(Box<str>),
    AnyKey,
    /// Any key of a map, which is itself a value to be read.
    Pair,
    Item,
    /// An item that is counted, since the records' path has an index here.
    Nth(usize),
    /// A record that is not an object, or a target that is one.
    Same,
}

/// Somewhere that a value can stand.
struct ValuePlace {
    parent: usize,
    link: Link,
    region: Region,
    node: NodeId,
    /// Its objects' keys are data, and so make no places.
    is_map: bool,
    /// Although it is a record or in one, a block may end between its items or its members.
    is_cut: bool,
    depth: usize,
    keys: HashMap<Box<str>, usize>,
    others: HashMap<Link, usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Before,
    /// At the closing quote of a string.
    Quoted,
    After,
    /// Before a key that is data. It is read as a value is, so that no template holds it.
    Key,
    /// At the closing quote of such a key.
    KeyQuoted,
}

const PHASES: [Phase; 5] =
    [Phase::Before, Phase::Quoted, Phase::After, Phase::Key, Phase::KeyQuoted];

fn state(place: usize, phase: Phase) -> StateId {
    (place * PHASES.len() + phase as usize) as StateId
}

fn place_of(state: StateId) -> (usize, Phase) {
    (state as usize / PHASES.len(), PHASES[state as usize % PHASES.len()])
}

pub(super) struct JsonGrammar {
    arrangement: Arrangement,
    /// The path of the records, which has no steps without `records=`.
    path: Path,
    added: AddedColumns,
    places: Vec<ValuePlace>,
    /// The start of each document, and of each value directly in it, is [`WATCHED`].
    marks_top_values: bool,
}

fn refused(at: usize, error: Error) -> Stop {
    Malformed { at, error }.into()
}

impl JsonGrammar {
    fn new(arrangement: Arrangement, added: AddedColumns) -> Self {
        let region = match (&arrangement.records, arrangement.framing) {
            (Some(_), _) => Region::Path(0),
            (None, Framing::Array) => Region::Target,
            (None, _) => Region::Record,
        };
        let node = if region == Region::Record { NodeId::ROOT } else { NodeId::SKIP };
        Self {
            path: arrangement.records.clone().unwrap_or_default(),
            arrangement,
            added,
            marks_top_values: false,
            places: vec![ValuePlace {
                parent: DOCUMENT,
                link: Link::Item,
                region,
                node,
                is_map: false,
                is_cut: false,
                depth: 0,
                keys: HashMap::default(),
                others: HashMap::default(),
            }],
        }
    }

    /// Skips space. Where each line is a record, a line end inside one is not space.
    fn skip(&self, text: &[u8], at: usize, between_records: bool) -> usize {
        let spans_lines = between_records || self.arrangement.framing != Framing::Lines;
        let stops =
            |at: usize| !spans_lines && (text[at] == b'\n' || text[at..].starts_with(b"\r\n"));
        (at..text.len()).find(|at| !is_space(text[*at]) || stops(*at)).unwrap_or(text.len())
    }

    fn region_below(&self, parent: Region, link: &Link) -> Region {
        let via = match link {
            Link::Key(key) => Via::Key(key),
            Link::AnyKey | Link::Pair => Via::AnyKey,
            Link::Nth(index) => Via::Item(*index),
            Link::Item | Link::Same => Via::AnyItem,
        };
        self.path.region_below(parent, via)
    }

    /// The step that the records' path takes from the value at `place`.
    fn step_from(&self, place: usize) -> Option<&Step> {
        self.path.step_from(self.places[place].region)
    }

    /// The link to the item with this index. Past the index in the path, none is counted.
    fn item(&self, array: usize, index: usize) -> Link {
        match self.step_from(array) {
            Some(Step::Index(wanted)) if index <= *wanted => Link::Nth(index),
            _ => Link::Item,
        }
    }

    /// Refuses a new place that is at odds with the columns that options add.
    fn check_added(&self, above: Region, link: &Link, region: Region) -> Result<()> {
        match (above, link, region) {
            (Region::Record, Link::Key(key), _) => self.added.check_not_added(key),
            (Region::Record, Link::Same, _) => self.added.check_not_added(VALUE_COLUMN),
            (Region::Path(_), Link::Item, Region::Record)
                if self.added.key_node().is_some() && self.path.wildcards() == 1 =>
            {
                Err(no_keys(&self.path))
            }
            _ => Ok(()),
        }
    }

    fn below(
        &mut self,
        parent: usize,
        link: Link,
        at: usize,
        spans: &mut Spans,
    ) -> StepResult<usize> {
        let above = &self.places[parent];
        if let Some(known) = above.others.get(&link) {
            return Ok(*known);
        }
        let (region, depth) =
            (self.region_below(above.region, &link), above.depth + usize::from(link != Link::Same));
        self.check_added(above.region, &link, region).map_err(|error| refused(at, error))?;
        let node = match (&link, region) {
            _ if depth > MAX_DEPTH => return Err(Spans::too_deep(at).into()),
            (_, Region::Record) => Ok(NodeId::ROOT),
            (Link::Key(key), Region::Inside) => spans.child(above.node, key, Style::TYPED),
            (Link::Item, Region::Inside) => spans.child(above.node, Spans::ITEMS, Style::TYPED),
            (Link::Pair, _) => spans
                .child(above.node, Spans::KEYS, Style::TYPED)
                .and_then(|_| spans.child(above.node, Spans::VALUES, Style::TYPED)),
            (Link::Same, _) => spans.child(above.node, VALUE_COLUMN, Style::TYPED),
            _ => Ok(NodeId::SKIP),
        };
        let node = node.map_err(|failure| match above.region {
            Region::Record => {
                let are_items =
                    self.places[above.parent].region == Region::Target && above.link != Link::Same;
                Malformed { at, ..failure }.hint(offers::values_of_records(&self.path, are_items))
            }
            _ => Malformed { at, ..failure },
        })?;
        let unread = node == NodeId::SKIP && matches!(region, Region::Inside | Region::Aside);
        // A path that nothing reads may still be known to be a map.
        let known = match &link {
            Link::Key(key) if unread => spans.find(above.node, key),
            _ => Some(node).filter(|node| *node != NodeId::SKIP),
        };
        let is_map = known.is_some_and(|known| spans.style(known).is_map);
        let place = self.places.len();
        match link.clone() {
            Link::Key(_) if unread && place > MOST_UNREAD_PLACES => {
                return self.below(parent, Link::AnyKey, at, spans);
            }
            Link::Key(key) => self.places[parent].keys.insert(key, place),
            other => self.places[parent].others.insert(other, place),
        };
        self.places.push(ValuePlace {
            parent,
            link,
            region,
            node,
            is_map,
            is_cut: false,
            depth,
            keys: HashMap::default(),
            others: HashMap::default(),
        });
        Ok(place)
    }

    fn member(
        &mut self,
        object: usize,
        key: &str,
        at: usize,
        spans: &mut Spans,
    ) -> StepResult<usize> {
        let known = self.places[object].keys.get(key).copied();
        known.map_or_else(|| self.below(object, Link::Key(key.into()), at, spans), Ok)
    }

    /// Reads `"key":` at `at`, and returns the place of its value and where the colon ends.
    fn key(
        &mut self,
        object: usize,
        block: &Block,
        at: usize,
        spans: &mut Spans,
    ) -> StepResult<(usize, usize)> {
        let text = block.text();
        check_key_start(text, at)?;
        let (end, kind) = dispatch!(block.level, simd => text::string(simd, block, at + 1))?;
        let after_colon = self.after_colon(text, end + 1)?;
        let (mut key, mut decoded) = (&text[at + 1..end], Vec::new());
        if kind.has(Kind::ESCAPED) {
            text::decode(&block.bytes[at + 1..], key.len(), &mut decoded);
            key = &decoded;
        }
        Ok((
            self.member(object, std::str::from_utf8(key).unwrap_or_default(), at, spans)?,
            after_colon,
        ))
    }

    /// Where the colon that has to follow a key ends.
    fn after_colon(&self, text: &[u8], key_end: usize) -> StepResult<usize> {
        let colon = self.skip(text, key_end, false);
        if text.get(colon) == Some(&b':') {
            Ok(colon + 1)
        } else {
            unexpected(text, colon, "a colon")
        }
    }

    /// Reads the opening quote of a key that is data. A record starts with its key.
    fn data_key(&self, place: usize, edge: &mut Edge<Class>, spans: &Spans) {
        let mut node = NodeId::SKIP;
        if self.is_in_cut(place) {
            edge.rest(true);
        }
        if self.places[place].region == Region::Record {
            edge.rest(true);
            edge.open(spans, NodeId::ROOT, Kind::OBJECT);
            node = self.added.key_node().unwrap_or(node);
        } else if self.places[place].link == Link::Pair && self.places[place].node != node {
            let map = self.places[self.places[place].parent].node;
            node = spans.find(map, Spans::KEYS).unwrap_or(node);
        }
        (edge.len, edge.to) = (edge.len + 1, state(place, Phase::KeyQuoted));
        edge.capture(spans, Class::String, node, false);
    }

    /// Starts the span of the record at `place`, which leaves out any key before it.
    fn open_record(&self, place: usize, edge: &mut Edge<Class>, spans: &Spans) {
        if self.places[place].link == Link::AnyKey {
            edge.reset(NodeId::ROOT, Kind::OBJECT);
        } else {
            edge.rest(true);
            edge.open(spans, NodeId::ROOT, Kind::OBJECT);
        }
    }

    /// Whether the records' path ends at the value at `place`, or with a `*` after its key.
    fn holds_records(&self, place: usize) -> bool {
        let ValuePlace { region, link, .. } = &self.places[place];
        *region == Region::Target
            || matches!(link, Link::Key(_))
                && self.path.region_below(*region, Via::AnyKey) == Region::Record
    }

    fn is_in_cut(&self, place: usize) -> bool {
        place != DOCUMENT && self.places[self.places[place].parent].is_cut
    }

    fn is_in_record(&self, place: usize) -> bool {
        self.places[place].region == Region::Inside
            || (self.arrangement.framing == Framing::Lines
                && self.places[DOCUMENT].region == Region::Record)
    }

    /// Goes on after the value at `place`, and after any record that is that same value.
    fn after(&self, mut place: usize, edge: &mut Edge<Class>) {
        while self.places[place].link == Link::Same {
            place = self.places[place].parent;
            edge.close(self.places[place].node);
        }
        edge.to = state(place, Phase::After);
        if !self.is_in_record(place) {
            edge.rest(false);
        }
    }

    fn value(
        &mut self,
        place: usize,
        block: &Block,
        start: usize,
        edge: &mut Edge<Class>,
        spans: &mut Spans,
    ) -> StepResult {
        let (text, at) = (block.text(), start + edge.len);
        let ValuePlace { region, node, .. } = self.places[place];
        let Some(&first) = text.get(at) else { return Err(Stop::Incomplete) };
        if self.holds_records(place) && !matches!(first, b'[' | b'{' | b'n') {
            let message = phrase![Remedy::option("records"), " must name an array or an object"];
            return Err(Malformed::new(at, message).into());
        }
        // A map's value stays with its key.
        if self.is_in_cut(place) && self.places[place].link != Link::Pair {
            edge.rest(true);
        }
        if region == Region::Target && first == b'{' {
            edge.to = state(self.below(place, Link::Same, at, spans)?, Phase::Before);
            return Ok(());
        }
        if region == Region::Record && first != b'{' {
            let value = self.below(place, Link::Same, at, spans)?;
            self.open_record(place, edge, spans);
            edge.to = state(value, Phase::Before);
            return Ok(());
        }
        let (kind, closer) = match first {
            b'{' => (Kind::OBJECT, b'}'),
            b'[' => (Kind::ARRAY, b']'),
            b'"' => {
                (edge.len, edge.to) = (edge.len + 1, state(place, Phase::Quoted));
                edge.capture(spans, Class::String, node, false);
                return Ok(());
            }
            _ if starts_scalar(first) => {
                edge.to = state(place, Phase::After);
                edge.capture(spans, Class::Scalar, node, false);
                return Ok(());
            }
            _ => {
                let is_item = place != DOCUMENT
                    && !matches!(self.places[place].link, Link::Key(_) | Link::AnyKey);
                return Err(no_value(text, at, is_item));
            }
        };
        let next = self.skip(text, at + 1, false);
        let inner = match *text.get(next).ok_or(Stop::Incomplete)? {
            byte if byte == closer => None,
            _ if first == b'[' => {
                let item = self.below(place, self.item(place, 0), at, spans)?;
                Some((state(item, Phase::Before), next))
            }
            _ if self.places[place].is_map => {
                Some((state(self.below(place, Link::Pair, at, spans)?, Phase::Key), next))
            }
            _ if self.step_from(place) == Some(&Step::Any) => {
                Some((state(self.below(place, Link::AnyKey, at, spans)?, Phase::Key), next))
            }
            _ => {
                let (member, end) = self.key(place, block, next, spans)?;
                Some((state(member, Phase::Before), end))
            }
        };
        if region == Region::Record {
            self.open_record(place, edge, spans);
        } else {
            edge.open(spans, node, kind);
        }
        match inner {
            Some((to, end)) => (edge.len, edge.to) = (end - start, to),
            None => {
                edge.len = next + 1 - start;
                edge.close(node);
                self.after(place, edge);
            }
        }
        Ok(())
    }

    /// What follows a whole document: a line end, and then perhaps another.
    fn between_documents(&self, text: &[u8], start: usize, edge: &mut Edge<Class>) -> StepResult {
        let at = start + edge.len;
        match text.get(at) {
            Some(b'\n' | b'\r') if self.arrangement.framing != Framing::Array => {
                edge.to = state(DOCUMENT, Phase::Before)
            }
            Some(byte) if is_space(*byte) => {}
            _ if self.arrangement.framing == Framing::Array => {
                return Err(after_array(text, at));
            }
            _ => return Err(after_record(text, at)),
        }
        // A rest between a carriage return and its line feed would count the line twice.
        edge.len += 1 + usize::from(text[at..].starts_with(b"\r\n"));
        if edge.to == state(DOCUMENT, Phase::Before) || !self.is_in_record(DOCUMENT) {
            edge.rest(false);
        }
        Ok(())
    }
}

impl Grammar for JsonGrammar {
    const HAS_MEMBERS: bool = false;

    type Class = Class;

    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<Class>,
        spans: &mut Spans,
    ) -> StepResult {
        let (text, at) = (block.text(), start + edge.len);
        let (place, phase) = place_of(edge.to);
        let next = self.skip(text, at, place == DOCUMENT);
        let ValuePlace { parent, link, .. } = &self.places[place];
        let (parent, is_item) = (*parent, matches!(link, Link::Item | Link::Nth(_)));
        match (phase, text.get(next)) {
            (Phase::Quoted, _) => {
                edge.len += 1;
                self.after(place, edge);
            }
            (Phase::KeyQuoted, _) => {
                edge.len = self.after_colon(text, at + 1)? - start;
                edge.to = state(place, Phase::Before);
            }
            (Phase::After, _) if *link == Link::Same => self.after(place, edge),
            (Phase::After, _) if place == DOCUMENT => {
                return self.between_documents(text, start, edge);
            }
            _ if next > at => edge.len += next - at,
            (Phase::Before, _) if self.marks_top_values && parent == DOCUMENT => {
                let mark = ElementMark { number: WATCHED, is_end: false, at: edge.len as u32 };
                self.value(place, block, start, edge, spans)?;
                // Ahead of any place to rest in the value, or a block that ends there would lose it.
                edge.ops.insert(0, Op::Mark(mark));
                return Ok(());
            }
            (Phase::Before, _) => return self.value(place, block, start, edge, spans),
            (Phase::Key, _) => {
                check_key_start(text, at)?;
                self.data_key(place, edge, spans);
            }
            (_, Some(b',')) if is_item => {
                let item = match *link {
                    Link::Nth(index) => {
                        self.below(parent, self.item(parent, index + 1), at, spans)?
                    }
                    _ => place,
                };
                (edge.len, edge.to) = (edge.len + 1, state(item, Phase::Before))
            }
            (_, Some(b','))
                if *link == Link::Pair || self.step_from(parent) == Some(&Step::Any) =>
            {
                (edge.len, edge.to) = (edge.len + 1, state(place, Phase::Key))
            }
            (_, Some(b',')) => {
                let (member, end) =
                    self.key(parent, block, self.skip(text, at + 1, false), spans)?;
                (edge.len, edge.to) = (end - start, state(member, Phase::Before));
            }
            (_, Some(closer)) if *closer == if is_item { b']' } else { b'}' } => {
                edge.len += 1;
                edge.close(self.places[parent].node);
                self.after(parent, edge);
            }
            _ => {
                return unexpected(text, at, if is_item { "a comma or ]" } else { "a comma or }" });
            }
        }
        // A long stretch of scalars outside the records needs places to rest, too.
        if phase == Phase::After
            && matches!(place_of(edge.to).1, Phase::Before | Phase::Key)
            && !self.is_in_record(place)
        {
            edge.rest(false);
        }
        Ok(())
    }

    #[inline(always)]
    fn admits(class: Class, next: &[u8; 64]) -> bool {
        class == Class::String || starts_scalar(next[0])
    }

    #[inline(always)]
    fn plain_value<S: Simd>(
        simd: S,
        class: Class,
        block: &Block,
        start: usize,
    ) -> Option<(usize, Kind)> {
        match class {
            Class::String => block
                .stops
                .next(start)
                .filter(|end| block.bytes.get(*end) == Some(&b'"'))
                .map(|end| (end, Kind::TEXT)),
            Class::Scalar => {
                let (len, kind) =
                    text::short_scalar(simd, block.bytes.get(start..)?.first_chunk()?)?;
                Some((start + len, kind))
            }
        }
    }

    #[inline(always)]
    fn value<S: Simd>(
        &mut self,
        simd: S,
        class: Class,
        block: &Block,
        start: usize,
    ) -> StepResult<(usize, Kind)> {
        match class {
            Class::String => text::string(simd, block, start),
            Class::Scalar => text::scalar(block, start),
        }
    }

    fn end(&mut self, _: StateId, block: &Block, edge: &mut Edge<Class>) -> Result<(), Malformed> {
        if let (place, Phase::After) = place_of(edge.to) {
            self.after(place, edge);
        }
        match place_of(edge.to) {
            (DOCUMENT, Phase::Before | Phase::After) if edge.len == block.len => Ok(()),
            _ => Err(Malformed::new(block.len, "the JSON is truncated: it ends inside a value")),
        }
    }

    fn recovers_at_line_end(&self) -> bool {
        self.is_in_record(DOCUMENT)
    }
}
