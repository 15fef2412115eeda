//! Where the values of one block are: a tree of paths, each with a list of its occurrences.
//!
//! ```text
//! <r><a>1</a><b>x</b><b>y</b></r>     ROOT  [record 0] [record 1]
//! <r><b>z</b></r>                      a    [owner 0: "1"]
//!                                      b    [owner 0: "x"] [owner 0: "y"] [owner 1: "z"]
//! ```
//!
//! An occurrence names the parent's occurrence that owns it, so an absent value costs nothing
//! and nothing is allocated per field.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use tamis_error::Phrase;
use tamis_plan::loose;
use tamis_run::Error;

use crate::crowding::Asked;
use crate::maps::{self, MapPaths};
use crate::shape::{Facts, FirstSeen};
use crate::{Fields, Kind, Malformed, Style};

pub const MAX_COLUMNS: usize = 20_000;
pub const MAX_DEPTH: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// Its occurrences are the records.
    pub const ROOT: NodeId = NodeId(0);
    /// A second root, for what a parser notes but that is no column. Its occurrences are [`ElementMark`]s.
    pub const SCRATCH: NodeId = NodeId(1);
    /// A path that nothing reads. Its children are the same, and adding to it does nothing.
    pub const SKIP: NodeId = NodeId(u32::MAX);

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub owner: u32,
    pub start: u32,
    pub len: u32,
    pub kind: Kind,
}

impl Entry {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// The start or the end of something that a format has numbered, such as an element around rows.
#[derive(Debug, Clone, Copy)]
pub struct ElementMark {
    pub number: u32,
    pub is_end: bool,
    /// Where it is in the block.
    pub at: u32,
}

/// A value of a flat record that cannot be read, as an error cell of a sheet. It has no occurrence.
#[derive(Debug, Clone)]
pub struct BadValue {
    /// Its place among [`Spans::records`].
    pub record: usize,
    pub node: NodeId,
    pub error: Error,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub key: Arc<str>,
    pub parent: NodeId,
    pub children: Vec<NodeId>,
    by_key: HashMap<Arc<str>, NodeId>,
    pub style: Style,
    pub wanted: bool,
    /// Its column takes each occurrence as one text, so none may be cut.
    pub is_whole: bool,
    /// Its column is a list of its occurrences.
    pub is_list: bool,
    /// It is under [`NodeId::SCRATCH`].
    pub hidden: bool,
    /// Its place among the columns that exist before any record is read.
    pub declared: Option<usize>,
    /// Its position in each record of [`Fields`].
    pub field: Option<usize>,
    /// What the scan was planned on, and that with what this morsel has seen. None if unknown.
    pub expected: Option<Facts>,
    pub seen: Option<Facts>,
    /// In this block, occurrence `n` belongs to owner `n`, for every owner.
    pub dense: bool,
    /// The kinds of its occurrences in this block.
    pub kinds: Kind,
}

#[derive(Debug)]
pub struct Spans {
    pub(crate) nodes: Vec<Node>,
    pub(crate) entries: Vec<Vec<Entry>>,
    pub fields: Fields,
    /// Values that are not in the block.
    pub side: Vec<u8>,
    /// Records that are bad, though reading can go on after them, in order.
    pub bad: Vec<(Range<usize>, Error)>,
    /// Values that make their records bad only if their columns are read, in order.
    pub bad_values: Vec<BadValue>,
    /// Where rows without values were passed over, in order.
    pub skipped: Vec<u32>,
    /// The lists that the [reopened](Self::reopen) values have had in earlier fragments. Unlike
    /// other paths they get no null to stand for that, since it would be an item.
    pub earlier_lists: Vec<NodeId>,
    /// [`Self::flag_earlier`] has changed some facts since they were last gathered.
    pub(crate) has_news: bool,
    /// The format's [`crate::Traits::many_columns_hint`].
    pub(crate) many_columns_hint: Option<fn() -> Phrase>,
    /// The paths that options say are maps.
    pub maps: Arc<MapPaths>,
    /// The columns that a record may add.
    pub(crate) asked: Asked,
    /// A new path past the limit is passed over, and is no error.
    pub(crate) skips_excess: bool,
    /// In this morsel, a path was refused for the limit.
    pub(crate) is_crowded: bool,
    /// A part of a record that a block of this size does not hold may be cut.
    pub(crate) longest_whole: usize,
    columns: usize,
    declared: usize,
}

impl Default for Spans {
    fn default() -> Self {
        let mut spans = Self {
            nodes: Vec::new(),
            entries: Vec::new(),
            fields: Fields::default(),
            side: Vec::new(),
            bad: Vec::new(),
            bad_values: Vec::new(),
            skipped: Vec::new(),
            earlier_lists: Vec::new(),
            has_news: false,
            many_columns_hint: None,
            maps: Arc::default(),
            asked: Asked::All,
            skips_excess: false,
            is_crowded: false,
            longest_whole: 0,
            columns: 0,
            declared: 0,
        };
        spans.add_node(NodeId::SKIP, "".into(), Style::TYPED, false);
        spans.add_node(NodeId::SKIP, "".into(), Style::TYPED, true);
        spans
    }
}

impl Spans {
    /// The key of an array's items.
    pub const ITEMS: &str = "[]";
    /// The keys of the two children of a [map](Style::is_map).
    pub const KEYS: &str = "#";
    pub const VALUES: &str = "*";

    /// Spans that take nothing but the records themselves.
    pub fn unread() -> Self {
        let mut spans = Self::default();
        spans.nodes[0].wanted = false;
        spans
    }

    pub(crate) fn add_node(
        &mut self,
        parent: NodeId,
        key: Arc<str>,
        style: Style,
        hidden: bool,
    ) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        if let Some(parent) = self.nodes.get_mut(parent.index()) {
            parent.children.push(id);
            parent.by_key.insert(Arc::clone(&key), id);
            self.columns += usize::from(!hidden);
        }
        self.nodes.push(Node {
            key,
            parent,
            children: Vec::new(),
            by_key: HashMap::default(),
            style,
            wanted: true,
            is_whole: false,
            is_list: false,
            hidden,
            declared: None,
            field: None,
            expected: None,
            seen: None,
            dense: false,
            kinds: Kind::NULL,
        });
        self.entries.push(Vec::new());
        id
    }

    pub fn find(&self, parent: NodeId, key: &str) -> Option<NodeId> {
        self.nodes.get(parent.index())?.by_key.get(key).copied()
    }

    /// The path `key` under `parent`, made if it is new; [`NodeId::SKIP`] if nothing reads it.
    pub fn child(&mut self, parent: NodeId, key: &str, style: Style) -> Result<NodeId, Malformed> {
        let hidden = match self.nodes.get(parent.index()) {
            Some(parent) if parent.wanted => parent.hidden,
            _ => return Ok(NodeId::SKIP),
        };
        match self.find(parent, key) {
            Some(id) => Ok(if self.nodes[id.index()].wanted { id } else { NodeId::SKIP }),
            None if parent == NodeId::ROOT && !self.asked.includes(key, style) => Ok(NodeId::SKIP),
            None if self.columns >= MAX_COLUMNS || self.nodes.len() > 4 * MAX_COLUMNS => {
                if self.skips_excess {
                    return Ok(NodeId::SKIP);
                }
                self.is_crowded = true;
                Err(Self::too_many_columns().maybe_hint(self.many_columns_hint))
            }
            None => {
                let is_named = style == Style::TYPED
                    && !self.maps.is_empty()
                    && self.maps.contains(&self.path(parent), key);
                let style = if is_named { style.of_maps() } else { style };
                Ok(self.add_node(parent, key.into(), style, hidden))
            }
        }
    }

    /// As [`MapPaths`] spells it.
    fn path(&self, node: NodeId) -> String {
        match self.nodes.get(node.index()) {
            Some(node) => maps::joined(&self.path(node.parent), &node.key),
            None => String::new(),
        }
    }

    pub fn too_many_columns() -> Malformed {
        Malformed::past_limit(
            0,
            "the input has more than the limit of 20,000 columns, nested ones included",
        )
    }

    pub fn too_deep(at: usize) -> Malformed {
        Malformed::past_limit(
            at,
            format!("the input is nested past the limit of depth {MAX_DEPTH}"),
        )
    }

    /// A column of every record that exists even if no record has it. These come first.
    pub fn declare(&mut self, key: &str, style: Style) -> Result<NodeId, Malformed> {
        let id = self.child(NodeId::ROOT, key, style)?;
        if let Some(node) = self.nodes.get_mut(id.index()) {
            node.declared = Some(self.declared);
        }
        self.declared += 1;
        Ok(id)
    }

    /// Declares the columns of a header. A name that differs from another file's only in case or
    /// padding is the same column.
    pub fn declare_header(
        &mut self,
        names: &[String],
        style: Style,
    ) -> Result<Vec<NodeId>, Malformed> {
        let own: foldhash::HashSet<_> = names.iter().map(String::as_str).collect();
        let others = self.children(NodeId::ROOT).iter().map(|id| self.key(*id));
        let others = others.filter(|key| !own.contains(&***key));
        let mut others: HashMap<_, _> = others.map(|key| (loose(key), Arc::clone(key))).collect();
        let declare = |name: &String| {
            let is_new = !others.is_empty() && self.find(NodeId::ROOT, name).is_none();
            let alike = is_new.then(|| others.remove(&loose(name))).flatten();
            self.declare(alike.as_deref().unwrap_or(name), style)
        };
        names.iter().map(declare).collect()
    }

    /// Declares a header whose columns are the fields of each record in [`Spans::fields`].
    pub fn declare_fields(&mut self, names: &[String]) -> Result<(), Malformed> {
        for (field, id) in self.declare_header(names, Style::TEXT)?.into_iter().enumerate() {
            if let Some(node) = self.nodes.get_mut(id.index()) {
                node.field = Some(field);
            }
        }
        Ok(())
    }

    /// Forgets what morsels before this one saw. `file` is the number of the file being read.
    pub(crate) fn start_morsel(&mut self, file: usize) {
        self.is_crowded = false;
        for node in &mut self.nodes {
            let first = |place| Facts {
                first: FirstSeen { file, offset: i64::MIN + place as i64 },
                ..Facts::default()
            };
            node.seen = node.expected.or(node.declared.map(first));
        }
    }

    pub fn parent(&self, node: NodeId) -> NodeId {
        self.nodes.get(node.index()).map_or(NodeId::SKIP, |node| node.parent)
    }

    pub fn children(&self, node: NodeId) -> &[NodeId] {
        self.nodes.get(node.index()).map_or(&[], |node| &node.children)
    }

    pub fn key(&self, node: NodeId) -> &Arc<str> {
        &self.nodes[node.index()].key
    }

    pub fn style(&self, node: NodeId) -> Style {
        self.nodes[node.index()].style
    }

    pub fn entries(&self, node: NodeId) -> &[Entry] {
        self.entries.get(node.index()).map_or(&[], Vec::as_slice)
    }

    /// `node` must not be [`NodeId::SKIP`].
    pub fn entries_mut(&mut self, node: NodeId) -> &mut Vec<Entry> {
        &mut self.entries[node.index()]
    }

    /// The occurrences of `node` that belong to occurrence `owner` of its parent.
    pub fn owned_by(&self, node: NodeId, owner: usize) -> Range<usize> {
        let before =
            |owner| self.entries(node).partition_point(|entry| (entry.owner as usize) < owner);
        before(owner)..before(owner + 1)
    }

    pub fn records(&self) -> &[Entry] {
        &self.entries[0]
    }

    pub fn records_mut(&mut self) -> &mut Vec<Entry> {
        &mut self.entries[0]
    }

    /// The block's marks, in order. An occurrence of a child of [`NodeId::SCRATCH`] is owned by the
    /// last mark before it.
    pub fn marks(&self) -> impl Iterator<Item = ElementMark> {
        let mark = |entry: &Entry| ElementMark {
            number: entry.owner,
            is_end: entry.kind == Kind::NULL,
            at: entry.start,
        };
        self.entries(NodeId::SCRATCH).iter().map(mark)
    }

    /// A root's occurrences have no owner, which leaves room for the number.
    #[inline(always)]
    pub(crate) fn push_mark(&mut self, ElementMark { number, is_end, at }: ElementMark) {
        let kind = if is_end { Kind::NULL } else { Kind::OBJECT };
        self.add(NodeId::SCRATCH, Entry { owner: number, start: at, len: 0, kind });
    }

    /// Adds an occurrence of `node` to the latest of its parent.
    #[inline(always)]
    pub fn push(&mut self, node: NodeId, range: Range<usize>, kind: Kind) {
        self.push_under(self.parent(node), node, range, kind);
    }

    #[inline(always)]
    pub(crate) fn push_under(
        &mut self,
        parent: NodeId,
        node: NodeId,
        range: Range<usize>,
        kind: Kind,
    ) {
        let owner =
            self.entries.get(parent.index()).map_or(0, |owners| owners.len().wrapping_sub(1));
        let (start, len) = (range.start as u32, (range.end - range.start) as u32);
        self.add(node, Entry { owner: owner as u32, start, len, kind });
    }

    /// Adds an occurrence whose owner is no earlier than the last one's.
    #[inline(always)]
    pub fn add(&mut self, node: NodeId, entry: Entry) {
        if let Some(entries) = self.entries.get_mut(node.index()) {
            entries.push(entry);
        }
    }

    /// Adds occurrences among those that `node` has, in the order of their starts.
    pub fn insert(&mut self, node: NodeId, new: &[Entry]) {
        if new.is_empty() {
            return;
        }
        let Some(entries) = self.entries.get_mut(node.index()) else { return };
        let moved = |(index, old): (usize, &Entry)| {
            index + new.partition_point(|new| new.start < old.start)
        };
        let new_indices: Vec<_> = entries.iter().enumerate().map(moved).collect();
        entries.extend(new);
        entries.sort_by_key(|entry| entry.start);
        for child in &self.nodes[node.index()].children {
            for entry in &mut self.entries[child.index()] {
                entry.owner = new_indices[entry.owner as usize] as u32;
            }
        }
    }

    /// Adds occurrence `index` of `from`, with all that it owns, to occurrence `owner` of the
    /// parent of `to`.
    pub fn copy(
        &mut self,
        from: NodeId,
        index: usize,
        to: NodeId,
        owner: usize,
    ) -> Result<(), Malformed> {
        let copied = self.entries(to).len();
        self.add(to, Entry { owner: owner as u32, ..self.entries(from)[index] });
        for child in self.children(from).to_vec() {
            for index in self.owned_by(child, index) {
                let target = self.child(to, &Arc::clone(self.key(child)), self.style(child))?;
                self.copy(child, index, target, copied)?;
            }
        }
        Ok(())
    }

    /// Gives `text` as an occurrence of `node` to each owner that `needs` one and has none.
    pub fn fill(&mut self, node: NodeId, text: &str, needs: impl Fn(&Entry) -> bool) {
        let (filler, owners) = (self.side_entry(text), self.entries(self.parent(node)));
        let lacks =
            |owner: &usize| self.owned_by(node, *owner).is_empty() && needs(&owners[*owner]);
        let lacking = (0..owners.len()).filter(lacks);
        let kind = filler.kind | Kind::IMPLIED;
        let lacking: Vec<_> =
            lacking.map(|owner| Entry { owner: owner as u32, kind, ..filler }).collect();
        if let Some(entries) = self.entries.get_mut(node.index()) {
            entries.extend(lacking);
            entries.sort_by_key(|entry| entry.owner);
        }
    }

    /// Text that is not in the block, as an occurrence that still needs its owner.
    pub fn side_entry(&mut self, text: &str) -> Entry {
        let (start, len) = (self.side.len() as u32, text.len() as u32);
        self.side.extend_from_slice(text.as_bytes());
        Entry { owner: 0, start, len, kind: Kind::TEXT | Kind::SIDE }
    }

    #[inline(always)]
    pub(crate) fn last_mut(&mut self, node: NodeId) -> Option<&mut Entry> {
        self.entries.get_mut(node.index())?.last_mut()
    }

    /// Keeps that many occurrences of the two roots, and whatever they own.
    pub(crate) fn truncate(&mut self, records: usize, scratch: usize) {
        if records >= self.entries[0].len() && scratch >= self.entries[1].len() {
            return;
        }
        self.entries[0].truncate(records);
        self.entries[1].truncate(scratch);
        for (id, node) in self.nodes.iter().enumerate().skip(2) {
            let owners = self.entries[node.parent.index()].len();
            let entries = &mut self.entries[id];
            while entries.pop_if(|entry| entry.owner as usize >= owners).is_some() {}
        }
    }

    /// Makes bad records of those with a bad value in a column that `is_read`. The facts have been
    /// gathered by then, so that no column's type depends on which others are read.
    pub(crate) fn fail_bad_values(&mut self, is_read: impl Fn(&str) -> bool) {
        let mut failed = Vec::new();
        for BadValue { record, node, error } in std::mem::take(&mut self.bad_values) {
            let Some(range) = self.records().get(record).map(Entry::range) else { break };
            if failed.last() != Some(&record) && is_read(self.key(node)) {
                failed.push(record);
                self.bad.push((range, error));
            }
        }
        self.remove_bad(&failed);
    }

    /// Takes out the records at these places, in order, which have been added to the bad ones.
    pub(crate) fn remove_bad(&mut self, failed: &[usize]) {
        if failed.is_empty() {
            return;
        }
        self.bad.sort_by_key(|(range, _)| range.start);
        // For each path, the places of the occurrences that go. A parent comes before its children.
        let mut gone = vec![Vec::new(); self.nodes.len()];
        gone[0] = failed.to_vec();
        let mut places = 0..;
        self.entries[0]
            .retain(|_| places.next().is_some_and(|at| failed.binary_search(&at).is_err()));
        for (id, node) in self.nodes.iter().enumerate().skip(1).filter(|(_, node)| !node.hidden) {
            let (owners, mut own, mut at) = (&gone[node.parent.index()], Vec::new(), 0);
            self.entries[id].retain_mut(|entry| {
                let gone_before = owners.binary_search(&(entry.owner as usize)).err();
                entry.owner -= gone_before.unwrap_or(0) as u32;
                own.extend(gone_before.is_none().then_some(at));
                at += 1;
                gone_before.is_some()
            });
            gone[id] = own;
        }
    }

    /// Keeps the first `count` records, good and bad ones counted alike.
    pub(crate) fn keep_first(&mut self, count: usize) {
        let mut good = 0;
        let mut bad = 0;
        let mut last_start = 0;
        for _ in 0..count {
            let next_good = self.records().get(good).map(|record| record.start as usize);
            let next_bad = self.bad.get(bad).map(|(range, _)| range.start);
            match (next_good, next_bad) {
                (Some(start), _) if next_bad.is_none_or(|other| start < other) => {
                    good += 1;
                    last_start = start;
                }
                (_, Some(start)) => {
                    bad += 1;
                    last_start = start;
                }
                (_, None) => return,
            }
        }
        self.bad.truncate(bad);
        self.skipped.retain(|at| (*at as usize) < last_start);
        self.truncate(good, usize::MAX);
    }

    /// About how much the block's values take as arrays, beside their own text. An absent value
    /// takes no room here but does there, and a value from elsewhere is repeated for each row.
    pub(crate) fn bytes_as_arrays(&self) -> usize {
        let columns =
            self.nodes.iter().zip(&self.entries).filter(|(node, _)| node.wanted && !node.hidden);
        let of_column = |(node, entries): (&Node, &Vec<Entry>)| {
            let from_elsewhere = entries.iter().filter(|entry| entry.kind.has(Kind::SIDE));
            let repeated = match self.side.is_empty() {
                true => 0,
                false => from_elsewhere.map(|entry| entry.len as usize).sum(),
            };
            size_of::<u64>() * self.entries(node.parent).len() + repeated
        };
        columns.map(of_column).sum()
    }

    pub fn clear(&mut self) {
        self.entries.iter_mut().for_each(Vec::clear);
        self.fields.clear();
        self.side.clear();
        self.bad.clear();
        self.bad_values.clear();
        self.skipped.clear();
        self.earlier_lists.clear();
    }
}
