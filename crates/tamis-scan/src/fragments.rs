//! Records that are too large for a block, as a whole document may be.
//!
//! A parser may end a block between two children of such a record, or of a value in it. The values
//! that are open there are *cut*: each block has an occurrence of them with its own part of their
//! children, and so makes a *fragment* of the record's row. The rows' consumer joins the fragments.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, StringBuilder};
use tamis_run::tables::OPEN_PATH;

use crate::shape::Facts;
use crate::{Block, ColumnSpec, Entry, Kind, NodeId, Parsed, Pick, Reading, Repeats, Spans};

impl Spans {
    /// Whether the value that `block` starts with is too large to be read whole.
    pub fn is_stuck(&self, block: &Block, parsed: &Parsed) -> bool {
        // A block ends a little early rather than inside a character.
        let is_large = block.len + size_of::<char>() >= self.longest_whole;
        let has_ended = parsed.reached_stop || parsed.malformed.is_some() || block.is_last;
        parsed.consumed == 0 && is_large && !has_ended
    }

    pub fn may_cut(&self, node: NodeId) -> bool {
        self.nodes.get(node.index()).is_none_or(|node| !node.is_whole && !node.hidden)
    }

    /// Whether it would be news that the path repeats in one owner.
    pub fn is_taken_for_single(&self, node: NodeId) -> bool {
        let node = &self.nodes[node.index()];
        let repeats = node.is_list || node.expected.is_some_and(|facts| facts.most > 1);
        node.style.repeats == Repeats::List && !node.style.is_map && !repeats
    }

    /// Starts a block inside a record, with an occurrence of each open value from the record down.
    pub fn reopen(&mut self, open: &[(NodeId, Kind)]) {
        for &(node, kind) in open {
            self.add(node, Entry { owner: 0, start: 0, len: 0, kind });
        }
    }

    /// Adds `flags` to the facts of one of the [earlier lists](Self::earlier_lists).
    pub fn flag_earlier(&mut self, node: NodeId, flags: Kind) {
        let seen = &mut self.nodes[node.index()].seen;
        let known = seen.unwrap_or_else(Facts::unseen);
        let flagged = Facts { kinds: known.kinds | flags, ..known };
        self.has_news |= seen.replace(flagged) != Some(flagged);
    }

    /// Removes the nulls with which a parser stood in for occurrences in earlier fragments, from a
    /// path that is a list since it repeats under another of its names.
    pub(crate) fn drop_stand_ins(&mut self, node: NodeId) {
        let is_stand_in =
            |entry: &&Entry| entry.kind == Kind::NULL && (entry.start, entry.len) == (0, 0);
        let count = self.entries(node).iter().take_while(is_stand_in).count();
        if count == 0 || self.style(node).repeats != Repeats::List {
            return;
        }
        self.entries_mut(node).drain(..count);
        self.nodes[node.index()].dense = false;
        for child in self.children(node).to_vec() {
            self.nodes[child.index()].dense = false;
            self.entries_mut(child).iter_mut().for_each(|entry| entry.owner -= count as u32);
        }
    }

    /// Ends a block that was `reopened` or not, and in which these values are still `open`. Values
    /// that start at `first_left` or later are left to the next.
    pub fn cut_at(&mut self, first_left: usize, reopened: bool, open: &[NodeId], parsed: &Parsed) {
        if parsed.consumed == 0 {
            return self.clear();
        }
        if !open.is_empty() {
            let columns = self.nodes.iter().zip(&mut self.entries).skip(1);
            for (_, entries) in columns.filter(|(node, _)| !node.hidden) {
                while entries.pop_if(|entry| entry.start as usize >= first_left).is_some() {}
            }
        }
        for &node in open {
            if let Some(entry) = self.last_mut(node) {
                entry.len = parsed.consumed as u32 - entry.start;
                entry.kind |= Kind::OPEN;
            }
        }
        if let Some(record) = self.records_mut().first_mut().filter(|_| reopened) {
            record.kind |= Kind::CONTINUED;
        }
    }

    /// For each record, the steps to the innermost value that is open in it.
    pub(crate) fn open_paths(&self, columns: &[ColumnSpec], rows: Option<&[u32]>) -> ArrayRef {
        let mut paths = ListBuilder::new(StringBuilder::new());
        for row in 0..rows.map_or(self.records().len(), <[u32]>::len) {
            let record = rows.map_or(row, |rows| rows[row] as usize);
            let is_open = self.records()[record].kind.has(Kind::OPEN);
            if is_open {
                self.add_open_member(columns, (NodeId::ROOT, record), paths.values());
            }
            paths.append(is_open);
        }
        Arc::new(paths.finish())
    }

    /// The occurrence of the path `key` that is open in `owner`.
    fn open_child(&self, (owner, index): Occurrence, key: &str) -> Option<Occurrence> {
        let node = self.find(owner, key)?;
        let last = self.owned_by(node, index).next_back()?;
        self.entries(node)[last].kind.has(Kind::OPEN).then_some((node, last))
    }

    fn add_open_member(&self, columns: &[ColumnSpec], owner: Occurrence, path: &mut StringBuilder) {
        for column in columns.iter().filter(|column| column.pick != Pick::Own) {
            if let Some(open) = self.open_child(owner, &column.key) {
                path.append_value(&column.name);
                if column.pick == Pick::All {
                    path.append_value(Self::ITEMS);
                }
                return self.add_open_within(&column.reading, open, path);
            }
        }
    }

    fn add_open_within(&self, reading: &Reading, value: Occurrence, path: &mut StringBuilder) {
        match reading {
            Reading::Struct(members) => self.add_open_member(members, value, path),
            Reading::Items(item) if let Some(open) = self.open_child(value, Self::ITEMS) => {
                path.append_value(Self::ITEMS);
                self.add_open_within(item, open, path);
            }
            _ => {}
        }
    }
}

/// A path, and a place among its occurrences.
type Occurrence = (NodeId, usize);

/// The column that says how the rows of these columns join.
pub(crate) fn open_path_column(columns: &[ColumnSpec]) -> ColumnSpec {
    let (name, reading) = (OPEN_PATH.to_owned(), Reading::OpenPath(columns.to_vec()));
    ColumnSpec { name, key: "".into(), aliases: Vec::new(), pick: Pick::Last, reading }
}
