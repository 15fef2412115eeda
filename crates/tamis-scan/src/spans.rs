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
use tamis_plan::loose;
use tamis_run::Error;

use crate::shape::Facts;
use crate::{Kind, Malformed, Style};

pub const MAX_COLUMNS: usize = 20_000;
pub const MAX_DEPTH: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// Its occurrences are the records.
    pub const ROOT: NodeId = NodeId(0);
    /// A second root, for what a parser notes but that is no column.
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

#[derive(Debug)]
pub(crate) struct Node {
    pub key: Arc<str>,
    pub parent: NodeId,
    pub children: Vec<NodeId>,
    by_key: HashMap<Arc<str>, NodeId>,
    pub style: Style,
    pub wanted: bool,
    /// It is under [`NodeId::SCRATCH`].
    pub hidden: bool,
    /// Its place among the columns that exist before any record is read.
    pub declared: Option<usize>,
    /// Its position in each record of [`Fields`].
    pub field: Option<usize>,
    /// What the scan was planned on, and that with what this run has seen. None if unknown.
    pub expected: Option<Facts>,
    pub seen: Option<Facts>,
    /// In this block, occurrence `n` belongs to owner `n`, for every owner.
    pub dense: bool,
    /// The kinds of its occurrences in this block.
    pub kinds: Kind,
}

/// Delimited records, as the position after each field. A record's `owner` is the index of its
/// first field, so that a column is a strided view and needs no entries.
#[derive(Debug, Default)]
pub struct Fields {
    pub ends: Vec<u32>,
    /// Set if any field of the block may start with this quote.
    pub quote: Option<u8>,
    pub escaped: Escaped,
    /// Set if a field can need decoding without being in quotes.
    pub escapes_unquoted: bool,
    /// Spaces at the start of a field are not part of it.
    pub skips_spaces: bool,
    /// Record `n` starts at field `n * stride`, for every record.
    pub stride: Option<usize>,
}

/// The fields that need decoding, as a bit set.
#[derive(Debug, Default)]
pub struct Escaped(Vec<u64>);

impl Fields {
    /// Keeps the first `count` fields.
    pub fn truncate(&mut self, count: usize) {
        self.ends.truncate(count);
        self.escaped.0.truncate(count / 64 + 1);
        if let Some(bits) = self.escaped.0.get_mut(count / 64) {
            *bits &= crate::vector::low_bits(count % 64);
        }
    }
}

impl Escaped {
    #[inline]
    pub fn insert(&mut self, field: usize) {
        if self.0.len() <= field / 64 {
            self.0.resize(field / 64 + 64, 0);
        }
        self.0[field / 64] |= 1 << (field % 64);
    }

    #[inline(always)]
    pub fn contains(&self, field: usize) -> bool {
        self.0.get(field / 64).is_some_and(|bits| bits >> (field % 64) & 1 != 0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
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
    /// Where rows without values were passed over, in order.
    pub skipped: Vec<u32>,
    columns: usize,
    declared: usize,
}

impl Default for Spans {
    fn default() -> Self {
        let (nodes, entries, fields, side, bad, skipped) = Default::default();
        let mut spans =
            Self { nodes, entries, fields, side, bad, skipped, columns: 0, declared: 0 };
        spans.add_node(NodeId::SKIP, "".into(), Style::Element, false);
        spans.add_node(NodeId::SKIP, "".into(), Style::Element, true);
        spans
    }
}

impl Spans {
    /// The key of an array's items.
    pub const ITEMS: &str = "[]";

    /// Spans that take nothing but the records themselves.
    pub(crate) fn unread() -> Self {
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
        let (children, by_key, declared, field, expected, seen, dense, kinds) = Default::default();
        let wanted = true;
        self.nodes.push(Node {
            key,
            parent,
            children,
            by_key,
            style,
            wanted,
            hidden,
            declared,
            field,
            expected,
            seen,
            dense,
            kinds,
        });
        self.entries.push(Vec::new());
        id
    }

    pub fn find(&self, parent: NodeId, key: &str) -> Option<NodeId> {
        self.nodes.get(parent.index())?.by_key.get(key).copied()
    }

    /// The path `key` under `parent`, made if it is new; [`NodeId::SKIP`] if nothing reads it.
    pub fn child(&mut self, parent: NodeId, key: &str, style: Style) -> Result<NodeId, Malformed> {
        let Some(hidden) = self
            .nodes
            .get(parent.index())
            .filter(|parent| parent.wanted)
            .map(|parent| parent.hidden)
        else {
            return Ok(NodeId::SKIP);
        };
        match self.find(parent, key) {
            Some(id) => Ok(if self.nodes[id.index()].wanted { id } else { NodeId::SKIP }),
            None if self.columns >= MAX_COLUMNS || self.nodes.len() > 4 * MAX_COLUMNS => {
                Err(Self::too_many_columns())
            }
            None => Ok(self.add_node(parent, key.into(), style, hidden)),
        }
    }

    pub fn too_many_columns() -> Malformed {
        Malformed::new(
            0,
            "the input has more than the limit of 20,000 columns, nested ones included",
        )
        .hint("if its names are data, such as ids, make rows of what they name with row_tag= or records=, and leave out keyed=")
    }

    pub fn too_deep(at: usize) -> Malformed {
        Malformed::new(at, format!("the input is nested past the limit of depth {MAX_DEPTH}"))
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

    /// Declares the columns that are the fields of each record in [`Spans::fields`]. A name that
    /// differs from another file's only in case or padding is the same column.
    pub fn declare_fields(&mut self, names: &[String]) -> Result<(), Malformed> {
        let own: foldhash::HashSet<_> = names.iter().map(String::as_str).collect();
        let others = self.children(NodeId::ROOT).iter().map(|id| self.key(*id));
        let others = others.filter(|key| !own.contains(&***key));
        let mut others: HashMap<_, _> = others.map(|key| (loose(key), Arc::clone(key))).collect();
        for (field, name) in names.iter().enumerate() {
            let is_new = !others.is_empty() && self.find(NodeId::ROOT, name).is_none();
            let alike = is_new.then(|| others.remove(&loose(name))).flatten();
            let id = self.declare(alike.as_deref().unwrap_or(name), Style::Numbered)?;
            if let Some(node) = self.nodes.get_mut(id.index()) {
                node.field = Some(field);
            }
        }
        Ok(())
    }

    /// Forgets what runs before this one saw. `file` is the number of the file being read.
    pub(crate) fn start_run(&mut self, file: usize) {
        for node in &mut self.nodes {
            let first =
                |place| Facts { first: (file, i64::MIN + place as i64), ..Facts::default() };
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
        let Some(entries) = self.entries.get_mut(node.index()).filter(|_| !new.is_empty()) else {
            return;
        };
        let moved = |(index, old): (usize, &Entry)| {
            index + new.partition_point(|new| new.start < old.start)
        };
        let places: Vec<_> = entries.iter().enumerate().map(moved).collect();
        entries.extend(new);
        entries.sort_by_key(|entry| entry.start);
        for child in &self.nodes[node.index()].children {
            self.entries[child.index()]
                .iter_mut()
                .for_each(|e| e.owner = places[e.owner as usize] as u32);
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
        let lacking: Vec<_> =
            lacking.map(|owner| Entry { owner: owner as u32, ..filler }).collect();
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

    /// Keeps the first `count` records, good and bad ones counted alike.
    pub(crate) fn keep_first(&mut self, count: usize) {
        let (mut good, mut bad, mut end) = (0, 0, 0);
        for _ in 0..count {
            match (self.records().get(good), self.bad.get(bad)) {
                (Some(record), next)
                    if next.is_none_or(|(r, _)| r.start > record.start as usize) =>
                {
                    (good, end) = (good + 1, record.start as usize);
                }
                (_, Some((range, _))) => (bad, end) = (bad + 1, range.start),
                (_, None) => return,
            }
        }
        self.bad.truncate(bad);
        self.skipped.retain(|at| (*at as usize) < end);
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

    pub(crate) fn clear(&mut self) {
        self.entries.iter_mut().for_each(Vec::clear);
        self.fields.ends.clear();
        self.fields.escaped.0.clear();
        (self.fields.quote, self.fields.stride) = (None, None);
        self.side.clear();
        self.bad.clear();
        self.skipped.clear();
    }
}
