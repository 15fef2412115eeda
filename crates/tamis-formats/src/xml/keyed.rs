//! `keyed=`: makes columns of elements that are name and value pairs.

use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_scan::{Block, ElementMark, Entry, Kind, Malformed, NodeId, Spans};

use super::Xml;
use super::keyed_map::{KeyCounts, PairMap, name_of_map, names_tag};
use super::namespaces::Name;
use super::naming::{self, OWN_TEXT};
use super::pattern::name_matches;
use super::spelling::Spelling;
use super::text::Entities;
use super::trail::Trail;
use super::vocabulary::Asked;

/// A path whose elements are pairs. Its number is their mark.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pairs {
    /// Where they are kept as written, and whose columns they become.
    pub written: NodeId,
    pub owner: NodeId,
    pub rule: usize,
    /// Its number in the trail.
    pub path: usize,
}

/// The attributes and children of such a path, by what they are to a pair.
#[derive(Default)]
struct Parts {
    keys: Vec<NodeId>,
    values: Vec<NodeId>,
    others: Vec<NodeId>,
    /// How many of the path's children are sorted into those, and how many pairs are spread.
    sorted: usize,
    spread: usize,
    is_map: bool,
}

/// A path's key without the mark of an attribute or of a pair's column.
fn name_of(spans: &Spans, node: NodeId) -> &str {
    let key = spans.key(node);
    match spans.style(node) {
        naming::KEYED => &key[1..],
        naming::ATTRIBUTE => Name::of(&key[1..]).written,
        _ => Name::of(key).written,
    }
}

impl Parts {
    /// A pair inside a pair adds a child while they are spread.
    fn catch_up(&mut self, pairs: Pairs, spreader: &Spreader, spans: &Spans) {
        let (_, key, value) = &spreader.options.keyed[pairs.rule];
        for &node in &spans.children(pairs.written)[self.sorted..] {
            let respelt = spreader.part_name(pairs, node, spans);
            let is = |wanted: &str| {
                let wanted = spreader.options.namespaces.shown(wanted).trim_start_matches('@');
                name_matches(wanted, name_of(spans, node)) || wanted == respelt
            };
            self.keys.extend(is(key).then_some(node));
            self.values.extend(is(value).then_some(node));
            self.others.extend((!is(key) && !is(value)).then_some(node));
            self.sorted += 1;
        }
    }
}

/// The occurrences of `nodes` in pair number `index`.
fn within(spans: &Spans, nodes: &[NodeId], index: usize) -> Vec<(NodeId, usize)> {
    nodes.iter().flat_map(|&node| spans.owned_by(node, index).map(move |at| (node, at))).collect()
}

/// Spreads the pairs of one block.
pub(super) struct Spreader<'a> {
    pub options: &'a Xml,
    pub spelling: &'a Spelling,
    pub trail: &'a Trail,
    pub block: &'a Block<'a>,
    pub entities: &'a Entities,
}

/// How many pairs of each name an occurrence of a path has had.
#[derive(Default)]
struct Repeats {
    pairs: HashMap<(NodeId, usize, String), usize>,
    keys: KeyCounts,
}

/// Where one owner's values of one name go: to a column, or under that key of a map.
struct Column {
    node: NodeId,
    owner: usize,
    map: Option<(PairMap, String)>,
}

impl Column {
    fn len(&self, counts: &KeyCounts, spans: &Spans) -> usize {
        match &self.map {
            Some((map, key)) => map.count(key, counts),
            None => spans.owned_by(self.node, self.owner).len(),
        }
    }

    fn add(&self, value: Entry, counts: &mut KeyCounts, spans: &mut Spans) {
        spans.add(self.node, Entry { owner: self.owner as u32, ..value });
        self.add_key(counts, spans);
    }

    fn copy(&self, from: (NodeId, usize), counts: &mut KeyCounts, spans: &mut Spans) -> Asked<()> {
        spans.copy(from.0, from.1, self.node, self.owner)?;
        self.add_key(counts, spans);
        Ok(())
    }

    fn add_key(&self, counts: &mut KeyCounts, spans: &mut Spans) {
        if let Some((map, key)) = &self.map {
            map.add_key(key, counts, spans);
        }
    }
}

impl Spreader<'_> {
    pub(super) fn spread_all(&self, all: &[Pairs], spans: &mut Spans) -> Asked<()> {
        let parts_of = |pairs: &Pairs| {
            let tag = &self.options.keyed[pairs.rule].0;
            Parts { is_map: spans.maps.iter().any(|path| names_tag(path, tag)), ..Parts::default() }
        };
        let mut parts: Vec<_> = all.iter().map(parts_of).collect();
        let (mut open, mut repeats) = (Vec::new(), Repeats::default());
        // At their ends, since a pair inside a pair's value must be in place before that is copied.
        let marks = spans.marks().filter(|mark| (mark.number as usize) < all.len());
        for ElementMark { number, is_end, at } in marks.collect::<Vec<_>>() {
            if !is_end {
                open.push(at);
                continue;
            }
            let (number, start) = (number as usize, open.pop().unwrap_or(0));
            self.spread(all[number], &mut parts[number], start, &mut repeats, spans)
                .map_err(|failure| Malformed { at: start as usize, ..failure })?;
        }
        Ok(())
    }

    /// Spreads the next pair of a path, which starts at `start`.
    fn spread(
        &self,
        pairs: Pairs,
        parts: &mut Parts,
        start: u32,
        repeats: &mut Repeats,
        spans: &mut Spans,
    ) -> Asked<()> {
        let (tag, key, value) = &self.options.keyed[pairs.rule];
        parts.catch_up(pairs, self, spans);
        let index = parts.spread;
        parts.spread += 1;
        let own = spans.entries(pairs.written)[index];
        let mut others = within(spans, &parts.others, index);
        let name = match within(spans, &parts.keys, index)[..] {
            _ if key == OWN_TEXT => own,
            [(node, at)] => {
                if !within(spans, spans.children(node), at).is_empty() {
                    others.push((node, at));
                }
                spans.entries(node)[at]
            }
            _ => {
                let message = phrase![
                    format!("<{tag}> needs exactly one {key}, which "),
                    Remedy::option("keyed"),
                    " takes its name from"
                ];
                return Err(Malformed::new(0, message));
            }
        };
        let name = self.entities.text_of(name, self.block.bytes, spans);
        let owners = spans.entries(pairs.owner);
        let owner = owners.partition_point(|owner| owner.start <= start).saturating_sub(1);
        let null = Entry { owner: owner as u32, start, len: 0, kind: Kind::NULL };
        let has_text = key != OWN_TEXT
            && own.kind.has(Kind::TEXT)
            && !self.block.bytes[own.range()].trim_ascii().is_empty();

        let (is_map, counts) = (parts.is_map, &mut repeats.keys);
        let column_of = |mark: char, name: &str, spans: &mut Spans| match is_map {
            true => self.map_column(pairs, null, name, spans),
            false => {
                let node = self.column(pairs, mark, name, spans)?;
                Ok(Column { node, owner, map: None })
            }
        };
        let (column, values) = (column_of('^', &name, spans)?, within(spans, &parts.values, index));
        if value == OWN_TEXT {
            column.add(own, counts, spans);
        } else if values.is_empty() && has_text {
            let message = phrase![
                format!("<{tag}> has text but no {value}; in "),
                Remedy::option("keyed"),
                ", \"#text\" names that text"
            ];
            return Err(Malformed::new(0, message));
        } else if values.is_empty() {
            column.add(null, counts, spans);
        }
        values.into_iter().try_for_each(|value| column.copy(value, counts, spans))?;

        // Whatever else the pair holds gets a column beside its own. Where a name repeats, nulls
        // keep the items of both lists in step.
        let place = (pairs.owner, owner, name);
        let has_more_text =
            value != OWN_TEXT && (has_text || (key != OWN_TEXT && own.kind.has(Kind::MIXED)));
        let beside = |part: &str, counts: &mut KeyCounts, spans: &mut Spans| -> Asked<Column> {
            let column = column_of('+', &format!("{}.{part}", place.2), spans)?;
            let earlier = repeats.pairs.get(&place).copied().unwrap_or(0);
            for _ in column.len(counts, spans)..earlier {
                column.add(null, counts, spans);
            }
            Ok(column)
        };
        for (node, at) in others {
            let part = self.part_name(pairs, node, spans);
            beside(&part, counts, spans)?.copy((node, at), counts, spans)?;
        }
        if has_more_text {
            beside(OWN_TEXT, counts, spans)?.add(own, counts, spans);
        }
        *repeats.pairs.entry(place).or_default() += 1;
        Ok(())
    }

    /// The name of an attribute or a child of a pair, with its namespace's first prefix.
    fn part_name(&self, pairs: Pairs, node: NodeId, spans: &Spans) -> String {
        let (name, style) = (name_of(spans, node), spans.style(node));
        let namespace = match style {
            naming::ATTRIBUTE => Name::of(spans.key(node)).namespace,
            naming::ELEMENT | naming::LIST => {
                Name::of(spans.key(node)).namespace.or(Some(self.trail.namespace(pairs.path)))
            }
            _ => None,
        };
        let is_attribute = style == naming::ATTRIBUTE;
        let respelt = namespace.and_then(|own| self.spelling.respelt(name, own, is_attribute));
        respelt.unwrap_or_else(|| name.to_owned())
    }

    /// `at` says where the pair is, and what owns it.
    fn map_column(&self, pairs: Pairs, at: Entry, key: &str, spans: &mut Spans) -> Asked<Column> {
        let name = name_of_map(&self.options.keyed[pairs.rule].0);
        if pairs.owner == NodeId::ROOT {
            self.options.check_not_added(name)?;
        }
        let map = PairMap::of(pairs.owner, name, at, spans)?;
        Ok(Column { node: map.values, owner: map.index, map: Some((map, key.to_owned())) })
    }

    /// `mark` keeps a pair named `a.b` apart from the attribute `b` of a pair named `a`.
    fn column(&self, pairs: Pairs, mark: char, name: &str, spans: &mut Spans) -> Asked<NodeId> {
        if pairs.owner == NodeId::ROOT {
            self.options.check_not_added(name)?;
        }
        spans.child(pairs.owner, &format!("{mark}{name}"), naming::KEYED)
    }
}
