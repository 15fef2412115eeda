//! Counts the elements of one morsel by path, for the census.

use std::ops::ControlFlow;

use tamis_scan::{Block, ElementMark, Entry, Kind, NodeId, Spans};

use super::naming;
use super::outline::Outliner;
use super::text::{Entities, local_name};
use super::trail::Trail;
use super::vocabulary::{Asked, Role, Tag, Vocabulary};

/// An element that starts this often in one morsel is taken for a record, or for a part of one.
const REPEATS_OF_A_RECORD: u64 = 4;

/// Marks every element with the number of its path, whose names have no prefixes.
#[derive(Clone, Default)]
pub(super) struct Counter {
    pub trail: Trail,
    /// The name of each attribute, with its element's path.
    pub attributes: Vec<(usize, String)>,
    /// Those that the root element declares.
    pub root_namespaces: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub starts: u64,
    /// The offsets of the ends less those of the starts. Over all morsels, the sum of the lengths.
    pub bytes: i64,
    /// The offsets of the first and of the last start or end.
    pub first: Option<i64>,
    pub last: i64,
}

#[derive(Default)]
pub(super) struct Counts {
    /// By the numbers of the counter's trail.
    pub tallies: Vec<Tally>,
    /// The offset of the last start or end.
    pub last_mark: Option<i64>,
    /// The root element holds text, and no children.
    pub is_root_text: bool,
}

impl Vocabulary for Counter {
    type Meaning = usize;

    fn begin(&mut self, _: &mut Spans) -> Asked<usize> {
        Ok(0)
    }

    fn element(&mut self, parent: usize, tag: &Tag, spans: &mut Spans) -> Asked<Role<usize>> {
        let path = self.trail.add(parent, &Tag { name: local_name(tag.name), attributes: &[] });
        let text = if parent == 0 {
            self.root_namespaces.extend(tag.attributes.iter().map(|(_, value)| value.clone()));
            spans.child(NodeId::SCRATCH, "", naming::ELEMENT)?
        } else {
            NodeId::SKIP
        };
        Ok(Role { mark: Some(path as u32), ..Role::value(path, text) })
    }

    fn attribute(&mut self, role: &Role<usize>, name: &str, _: &mut Spans) -> Asked<NodeId> {
        self.attributes.push((role.meaning, name.to_owned()));
        Ok(NodeId::SKIP)
    }

    /// A guess inside a record fails at the record's end tag, and is then moved past it.
    fn may_start_morsel(_: &Role<usize>) -> bool {
        true
    }
}

impl Outliner for Counter {
    type Found = Counts;

    fn add_block(
        &self,
        counts: &mut Counts,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark> {
        let is_text = |entry: &Entry| {
            !entry.kind.has(Kind::OBJECT)
                && !entities.text_of(*entry, block.text(), spans).trim_ascii().is_empty()
        };
        let root = spans.children(NodeId::SCRATCH).iter();
        counts.is_root_text |= root.flat_map(|node| spans.entries(*node)).any(is_text);

        counts.tallies.resize(self.trail.len(), Tally::default());
        for mark in spans.marks() {
            let path = mark.number as usize;
            if mark.at as usize >= block.stop && !mark.is_end && !self.is_in_record(path, counts) {
                return ControlFlow::Break(mark);
            }
            let offset = block.offset as i64 + i64::from(mark.at);
            let tally = &mut counts.tallies[path];
            tally.starts += u64::from(!mark.is_end);
            tally.bytes += if mark.is_end { offset } else { -offset };
            (tally.first, tally.last) = (tally.first.or(Some(offset)), offset);
            counts.last_mark = Some(offset);
        }
        ControlFlow::Continue(())
    }
}

impl Counter {
    /// A morsel could end before any element. But between records the same elements are open each
    /// time, and that is the state which the workers are given to guess with.
    fn is_in_record(&self, path: usize, counts: &Counts) -> bool {
        let mut ancestors = self.trail.upward(path).skip(1);
        ancestors.any(|above| counts.tallies[above].starts >= REPEATS_OF_A_RECORD)
    }
}
