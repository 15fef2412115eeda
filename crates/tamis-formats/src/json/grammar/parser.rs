//! Joins the grammar and the added columns into something that the scan can run.

use std::sync::Arc;

use tamis_run::Result;
use tamis_scan::template::{Machine, StateId};
use tamis_scan::{Block, Dialect, Parsed, Parser, Spans, State, as_dialect};

use super::earlier_keys::{BEFORE_VALUE, EarlierKeys};
use super::{DOCUMENT, JsonGrammar, Link, Phase, place_of, state};
use crate::json::added::AddedColumns;
use crate::json::path::Region;
use crate::json::{JsonDialect, Watch, guess};
use tamis_scan::Kind;

pub(in crate::json) struct JsonParser {
    machine: Machine<JsonGrammar>,
    watch: Option<Arc<Watch>>,
    makes_fragments: bool,
    has_cut: bool,
    earlier_keys: EarlierKeys,
}

impl JsonParser {
    pub(in crate::json) fn new(dialect: &JsonDialect, spans: &mut Spans) -> Result<Self> {
        let added = AddedColumns::new(&dialect.added, spans)?;
        let mut grammar = JsonGrammar::new(dialect.arrangement.clone(), added);
        grammar.marks_top_values = dialect.watch.is_some();
        let machine = Machine::new(grammar, state(DOCUMENT, Phase::Before));
        let (watch, makes_fragments) = (dialect.watch.clone(), dialect.makes_fragments);
        Ok(Self {
            machine,
            watch,
            makes_fragments,
            has_cut: false,
            earlier_keys: EarlierKeys::default(),
        })
    }

    pub(in crate::json) fn paths(&self) -> usize {
        self.machine.grammar.places.len()
    }

    /// The places of the values that are open, from a record down, each with what it is.
    fn open_values(&self) -> Vec<(usize, Kind)> {
        let (places, (mut place, _)) = (&self.machine.grammar.places, place_of(self.machine.state));
        let mut open = Vec::new();
        while places[place].region == Region::Inside {
            let kind = if places[place].link == Link::Item { Kind::ARRAY } else { Kind::OBJECT };
            place = places[place].parent;
            open.insert(0, (place, kind));
        }
        open
    }

    fn cut(&mut self, place: usize) -> bool {
        let is_new = !std::mem::replace(&mut self.machine.grammar.places[place].is_cut, true);
        if is_new {
            self.machine.forget();
            self.has_cut = true;
        }
        is_new
    }

    /// Cuts the object or the array that the block starts with, if it may.
    fn cut_first(&mut self, block: &Block, spans: &Spans) -> bool {
        let (place, phase) = place_of(self.machine.state);
        let own = &self.machine.grammar.places[place];
        let can_hold = match block.text().first() {
            Some(b'{') => matches!(own.region, Region::Record | Region::Inside),
            Some(b'[') => own.region == Region::Inside,
            _ => false,
        };
        phase == Phase::Before && can_hold && spans.may_cut(own.node) && self.cut(place)
    }

    fn parse_in_fragments(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let node = |this: &Self, place: usize| this.machine.grammar.places[place].node;
        let reopened = self.open_values().into_iter();
        let reopened: Vec<_> = reopened.map(|(place, kind)| (node(self, place), kind)).collect();
        let start = self.machine.state;
        let parsed = loop {
            spans.reopen(&reopened);
            let parsed = self.machine.parse(block, spans);
            if !(spans.is_stuck(block, &parsed) && self.cut_first(block, spans)) {
                break parsed;
            }
            spans.clear();
        };
        let open = Vec::from_iter(self.open_values().iter().map(|own| node(self, own.0)));
        spans.cut_at(parsed.consumed, !reopened.is_empty(), &open, &parsed);
        let reopened = Vec::from_iter(reopened.iter().map(|own| own.0));
        if let Err(failure) = self.earlier_keys.check(&reopened, spans) {
            spans.clear();
            self.machine.state = start;
            return Parsed { malformed: Some(failure), ..Parsed::default() };
        }
        if parsed.consumed > 0 {
            self.earlier_keys = self.earlier_keys.after(&reopened, &open, spans);
        }
        parsed
    }
}

impl Parser for JsonParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        if self.makes_fragments {
            return self.parse_in_fragments(block, spans);
        }
        let start = self.machine.state;
        let mut parsed = self.machine.parse(block, spans);
        let most_rows = self.machine.grammar.added.most_rows();
        if let Some(first_left) = most_rows.and_then(|most| spans.records().get(most)) {
            let stop = block.stop.min(first_left.start as usize);
            spans.clear();
            self.machine.state = start;
            parsed = self.machine.parse(&Block { stop, ..*block }, spans);
        }
        self.watch.iter().for_each(|watch| watch.guess.watch(block, spans));
        if let Err(failure) = self.machine.grammar.added.finish(block, spans) {
            spans.clear();
            self.machine.state = start;
            return Parsed { malformed: Some(failure), ..Parsed::default() };
        }
        parsed
    }

    fn guess(&mut self, bytes: &[u8], from: usize, spans: &mut Spans) -> Option<usize> {
        let JsonGrammar { arrangement, added, places, .. } = &self.machine.grammar;
        let (place, phase) = place_of(self.machine.state);
        if places[place].region == Region::Inside {
            return match places[place].link {
                Link::Item => guess::outermost_item(bytes, from, spans),
                Link::Pair => guess::keyed_record(bytes, from, spans, usize::MAX),
                _ => None,
            };
        }
        if phase == Phase::Key {
            return guess::keyed_record(bytes, from, spans, added.count());
        }
        if places[DOCUMENT].region == Region::Record {
            return guess::line(bytes, from, arrangement.framing);
        }
        let key = match &places[places[place].parent].link {
            Link::Key(key) => Some(&**key),
            _ => None,
        };
        guess::item(bytes, from, key, spans)
    }

    fn adopt(&mut self, dialect: &Arc<dyn Dialect>) -> bool {
        let json = &mut self.machine.grammar;
        let alike =
            |other: &Arc<JsonDialect>| other.arrangement == json.arrangement && !self.has_cut;
        let Some(other) = as_dialect(dialect).filter(alike) else { return false };
        json.added.adopt(&other.added);
        true
    }

    /// The phase, then each link from the document down, each ended by a byte that no key holds.
    /// Any [`EarlierKeys`] follow.
    fn state(&self) -> State {
        let (places, (place, phase)) = (&self.machine.grammar.places, place_of(self.machine.state));
        let chain = std::iter::successors(Some(place), |place| Some(places[*place].parent))
            .take_while(|place| *place != DOCUMENT);
        let links = chain.collect::<Vec<_>>().into_iter().rev().map(|place| {
            match (&places[place].link, places[place].region) {
                (Link::Item, _) => vec![b'[', 0xff],
                (Link::Same, _) => vec![b'=', 0xff],
                (Link::Nth(index), _) => [b"#", index.to_string().as_bytes(), &[0xff]].concat(),
                (Link::Pair, _) => vec![b'%', 0xff],
                (Link::Key(key), Region::Path(_) | Region::Target | Region::Inside) => {
                    [b"{", key.as_bytes(), &[0xff]].concat()
                }
                _ => vec![b'*', 0xff],
            }
        });
        let is_start = place == DOCUMENT && phase == Phase::Before;
        let mut saved: Vec<u8> =
            (!is_start).then_some(phase as u8).into_iter().chain(links.flatten()).collect();
        self.earlier_keys.save(&mut saved);
        saved.into()
    }

    fn restore(&mut self, saved: &State, spans: &mut Spans) {
        let mut parts = saved.split(|byte| *byte == BEFORE_VALUE);
        let saved = parts.next().unwrap_or_default();
        self.earlier_keys = EarlierKeys::restored(parts);
        let (json, (phase, links)) =
            (&mut self.machine.grammar, saved.split_first().unwrap_or((&0, &[])));
        let place =
            links.split(|byte| *byte == 0xff).try_fold(DOCUMENT, |place, link| match link {
                [] => Ok(place),
                b"[" => json.below(place, Link::Item, 0, spans),
                b"=" => json.below(place, Link::Same, 0, spans),
                [b'#', index @ ..] => {
                    let index = String::from_utf8_lossy(index).parse().unwrap_or_default();
                    json.below(place, Link::Nth(index), 0, spans)
                }
                // A survey may have made a map of the object since.
                _ if json.places[place].is_map => json.below(place, Link::Pair, 0, spans),
                [b'{', key @ ..] => json.member(place, &String::from_utf8_lossy(key), 0, spans),
                _ => json.below(place, Link::AnyKey, 0, spans),
            });
        self.machine.state =
            state(place.unwrap_or(DOCUMENT), Phase::Before) + StateId::from(*phase);
        for (place, _) in self.open_values() {
            self.cut(place);
        }
    }
}
