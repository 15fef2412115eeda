//! Joins the grammar and the added columns into something that the scan can run.

use std::sync::Arc;

use tamis_run::Result;
use tamis_scan::template::{Machine, StateId};
use tamis_scan::{Block, Dialect, Parsed, Parser, Spans, State, as_dialect};

use super::{DOCUMENT, JsonGrammar, Link, Phase, place_of, state};
use crate::json::added::AddedColumns;
use crate::json::path::Region;
use crate::json::{JsonDialect, Watch, guess};

pub(in crate::json) struct JsonParser {
    machine: Machine<JsonGrammar>,
    watch: Option<Arc<Watch>>,
}

impl JsonParser {
    pub(in crate::json) fn new(dialect: &JsonDialect, spans: &mut Spans) -> Result<Self> {
        let added = AddedColumns::new(&dialect.added, spans)?;
        let mut grammar = JsonGrammar::new(dialect.arrangement.clone(), added);
        grammar.marks_top_values = dialect.watch.is_some();
        let machine = Machine::new(grammar, state(DOCUMENT, Phase::Before));
        Ok(Self { machine, watch: dialect.watch.clone() })
    }

    pub(in crate::json) fn paths(&self) -> usize {
        self.machine.grammar.places.len()
    }
}

impl Parser for JsonParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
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
        let alike = |other: &Arc<JsonDialect>| other.arrangement == json.arrangement;
        let Some(other) = as_dialect(dialect).filter(alike) else { return false };
        json.added.adopt(&other.added);
        true
    }

    /// The phase, then each link from the document down, each ended by a byte that no key holds.
    fn state(&self) -> State {
        let (places, (place, phase)) = (&self.machine.grammar.places, place_of(self.machine.state));
        let chain = std::iter::successors(Some(place), |place| Some(places[*place].parent))
            .take_while(|place| *place != DOCUMENT);
        let links = chain.collect::<Vec<_>>().into_iter().rev().map(|place| {
            match (&places[place].link, places[place].region) {
                (Link::Item, _) => vec![b'[', 0xff],
                (Link::Same, _) => vec![b'=', 0xff],
                (Link::Nth(index), _) => [b"#", index.to_string().as_bytes(), &[0xff]].concat(),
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
                [b'{', key @ ..] => json.member(place, &String::from_utf8_lossy(key), 0, spans),
                _ => json.below(place, Link::AnyKey, 0, spans),
            });
        self.machine.state =
            state(place.unwrap_or(DOCUMENT), Phase::Before) + StateId::from(*phase);
    }
}
