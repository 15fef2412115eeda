//! JSON's structure, token by token. Values that nothing reads are checked all the same.

use fearless_simd::{Simd, dispatch};
use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_scan::template::{Edge, Grammar, Machine, StateId, Stop};
use tamis_scan::{Block, Kind, MAX_DEPTH, Malformed, NodeId, Parsed, Parser, Spans, State, Style};

use super::arrangement::{Arrangement, Framing};
use super::text::{self, starts_scalar};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Region {
    /// On the way to the records, this many bytes into their path.
    Path(usize),
    /// What `records=` names: an array of records, or one.
    Target,
    /// Outside the records, and not on the way to them.
    Aside,
    Record,
    Inside,
}

/// How a place is reached from its parent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Link {
    Key(Box<str>),
    AnyKey,
    Item,
    /// A record that is not an object, or a target that is one.
    Same,
}

/// Somewhere that a value can stand.
struct ValuePlace {
    parent: usize,
    link: Link,
    region: Region,
    node: NodeId,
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
}

fn state(place: usize, phase: Phase) -> StateId {
    (place * 3 + phase as usize) as StateId
}

fn place_of(state: StateId) -> (usize, Phase) {
    (state as usize / 3, [Phase::Before, Phase::Quoted, Phase::After][state as usize % 3])
}

pub(super) struct JsonGrammar {
    arrangement: Arrangement,
    places: Vec<ValuePlace>,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn unexpected<T>(text: &[u8], at: usize, expected: &str) -> StepResult<T> {
    Err(match text.get(at) {
        None => Stop::Incomplete,
        Some(b'\n' | b'\r') => {
            Malformed::new(at, format!("the line ends, where there should be {expected}")).into()
        }
        Some(_) => Malformed::new(at, format!("expected {expected}")).into(),
    })
}

impl JsonGrammar {
    fn new(arrangement: Arrangement) -> Self {
        let region = match (&arrangement.records, arrangement.framing) {
            (Some(_), _) => Region::Path(0),
            (None, Framing::Array) => Region::Target,
            (None, _) => Region::Record,
        };
        let node = if region == Region::Record { NodeId::ROOT } else { NodeId::SKIP };
        Self {
            arrangement,
            places: vec![ValuePlace {
                parent: DOCUMENT,
                link: Link::Item,
                region,
                node,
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
        let path = self.arrangement.records.as_deref().unwrap_or_default();
        match (parent, link) {
            (Region::Target, _) => Region::Record,
            (Region::Record | Region::Inside, _) => Region::Inside,
            (Region::Path(done), Link::Item) => Region::Path(done),
            (Region::Path(done), Link::Key(key)) => match path[done..].strip_prefix(&**key) {
                Some("") => Region::Target,
                Some(rest) if rest.starts_with('.') => Region::Path(done + key.len() + 1),
                _ => Region::Aside,
            },
            _ => Region::Aside,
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
        let node = match (&link, region) {
            _ if depth > MAX_DEPTH => return Err(Spans::too_deep(at).into()),
            (_, Region::Record) => Ok(NodeId::ROOT),
            (Link::Key(key), Region::Inside) => spans.child(above.node, key, Style::TYPED),
            (Link::Item, Region::Inside) => spans.child(above.node, Spans::ITEMS, Style::TYPED),
            (Link::Same, _) => spans.child(above.node, "value", Style::TYPED),
            _ => Ok(NodeId::SKIP),
        };
        let node = node.map_err(|failure| Malformed { at, ..failure })?;
        let unread = node == NodeId::SKIP && matches!(region, Region::Inside | Region::Aside);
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
        if text.get(at) != Some(&b'"') {
            return unexpected(text, at, "a key in double quotes");
        }
        let (end, kind) = dispatch!(block.level, simd => text::string(simd, block, at + 1))?;
        let colon = self.skip(text, end + 1, false);
        if text.get(colon) != Some(&b':') {
            return unexpected(text, colon, "a colon");
        }
        let (mut key, mut decoded) = (&text[at + 1..end], Vec::new());
        if kind.has(Kind::ESCAPED) {
            text::decode(&block.bytes[at + 1..], key.len(), &mut decoded);
            key = &decoded;
        }
        Ok((
            self.member(object, std::str::from_utf8(key).unwrap_or_default(), at, spans)?,
            colon + 1,
        ))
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
        if region == Region::Target && first != b'[' && first != b'n' {
            if first != b'{' {
                return Err(Malformed::new(
                    at,
                    phrase![Remedy::option("records"), " must name an array or an object"],
                )
                .into());
            }
            edge.to = state(self.below(place, Link::Same, at, spans)?, Phase::Before);
            return Ok(());
        }
        if region == Region::Record && first != b'{' {
            let value = self.below(place, Link::Same, at, spans)?;
            edge.rest(true);
            edge.open(spans, node, Kind::OBJECT);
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
            _ => return unexpected(text, at, "a value"),
        };
        let next = self.skip(text, at + 1, false);
        let inner = match *text.get(next).ok_or(Stop::Incomplete)? {
            byte if byte == closer => None,
            _ if first == b'{' => Some(self.key(place, block, next, spans)?),
            _ => Some((self.below(place, Link::Item, at, spans)?, next)),
        };
        if region == Region::Record {
            edge.rest(true);
        }
        edge.open(spans, node, kind);
        match inner {
            Some((inner, end)) => (edge.len, edge.to) = (end - start, state(inner, Phase::Before)),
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
                return unexpected(text, at, "nothing after the end of the document");
            }
            _ => return unexpected(text, at, "the line to end after the record"),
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
        let (parent, is_item) = (*parent, *link == Link::Item);
        match (phase, text.get(next)) {
            (Phase::Quoted, _) => {
                edge.len += 1;
                self.after(place, edge);
            }
            (Phase::After, _) if *link == Link::Same => self.after(place, edge),
            (Phase::After, _) if place == DOCUMENT => {
                return self.between_documents(text, start, edge);
            }
            _ if next > at => edge.len += next - at,
            (Phase::Before, _) => return self.value(place, block, start, edge, spans),
            (_, Some(b',')) if is_item => {
                (edge.len, edge.to) = (edge.len + 1, state(place, Phase::Before))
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
            && place_of(edge.to).1 == Phase::Before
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

pub(super) struct JsonParser(Machine<JsonGrammar>);

impl JsonParser {
    pub(super) fn new(arrangement: Arrangement) -> Self {
        Self(Machine::new(JsonGrammar::new(arrangement), state(DOCUMENT, Phase::Before)))
    }
}

impl Parser for JsonParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        self.0.parse(block, spans)
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        let JsonGrammar { arrangement, places } = &self.0.grammar;
        let before = |at: usize| bytes[..at].trim_ascii_end().len();
        if places[DOCUMENT].region == Region::Record {
            let ends =
                memchr::memchr_iter(b'\n', &bytes[before(from)..]).map(|at| before(from) + at);
            let starts = ends.map(|end| (end, bytes.len() - bytes[end..].trim_ascii_start().len()));
            let fits = |&(end, start): &(usize, usize)| {
                arrangement.framing == Framing::Lines
                    || (start == end + 1 && bytes.get(start) == Some(&b'{'))
            };
            return starts
                .filter(fits)
                .map(|(_, start)| start)
                .find(|start| (from..bytes.len()).contains(start));
        }
        let follows = |at: usize, bytes_before: &[u8]| {
            bytes[..before(at)].last().is_some_and(|last| bytes_before.contains(last))
        };
        let opens = memchr::memchr2_iter(b'{', b'[', &bytes[from..]).map(|at| from + at);
        opens
            .filter(|at| follows(*at, b","))
            .find(|at| follows(before(*at) - 1, if bytes[*at] == b'{' { b"}" } else { b"]" }))
    }

    /// The phase, then each link from the document down, each ended by a byte that no key holds.
    fn state(&self) -> State {
        let (places, (place, phase)) = (&self.0.grammar.places, place_of(self.0.state));
        let chain = std::iter::successors(Some(place), |place| Some(places[*place].parent))
            .take_while(|place| *place != DOCUMENT);
        let links = chain.collect::<Vec<_>>().into_iter().rev().map(|place| {
            match (&places[place].link, places[place].region) {
                (Link::Item, _) => vec![b'[', 0xff],
                (Link::Same, _) => vec![b'=', 0xff],
                (Link::Key(key), Region::Path(_) | Region::Target) => {
                    [b"{", key.as_bytes(), &[0xff]].concat()
                }
                _ => vec![b'*', 0xff],
            }
        });
        let is_start = place == DOCUMENT && phase == Phase::Before;
        (!is_start).then_some(phase as u8).into_iter().chain(links.flatten()).collect()
    }

    fn restore(&mut self, saved: &State, spans: &mut Spans) {
        let (json, (phase, links)) =
            (&mut self.0.grammar, saved.split_first().unwrap_or((&0, &[])));
        let place =
            links.split(|byte| *byte == 0xff).try_fold(DOCUMENT, |place, link| match link {
                [] => Ok(place),
                b"[" => json.below(place, Link::Item, 0, spans),
                b"=" => json.below(place, Link::Same, 0, spans),
                [b'{', key @ ..] => json.member(place, &String::from_utf8_lossy(key), 0, spans),
                _ => json.below(place, Link::AnyKey, 0, spans),
            });
        self.0.state = state(place.unwrap_or(DOCUMENT), Phase::Before) + StateId::from(*phase);
    }
}
