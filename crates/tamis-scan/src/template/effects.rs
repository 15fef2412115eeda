//! What steps do to the spans, whether the grammar has just read them or they are remembered.

use foldhash::HashSet;

use super::{Grammar, Op, StateId, Stop};
use crate::{Block, ElementMark, Kind, NodeId, Spans};

/// The last place at which the block could end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Checkpoint {
    pub at: usize,
    pub state: StateId,
    pub records: usize,
    pub scratch: usize,
}

pub(super) enum Halt {
    ReachedStop,
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Halt {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

#[derive(Default)]
pub(super) struct Effects {
    pub checkpoint: Checkpoint,
    /// Where the latest value starts. It ends where the step after it begins.
    pub value_start: usize,
    /// The members of the latest group: a bit for each of the first 63, and one that says that
    /// `more_members` holds its others.
    pub members: u64,
    more_members: HashSet<u32>,
}

impl Effects {
    /// Notes a member of a group; false if the group already has it.
    pub(super) fn admit(&mut self, starts_group: bool, member: Option<u32>) -> bool {
        let before = if starts_group { 0 } else { self.members };
        self.members = before | member.map_or(0, |member| 1 << member.min(63));
        if self.members != before && self.members ^ before == 1 << 63 {
            self.more_members.clear();
        }
        member.is_none_or(|member| {
            if member < 63 { self.members != before } else { self.more_members.insert(member) }
        })
    }

    #[inline(always)]
    pub(super) fn rest(&mut self, at: usize, state: StateId, spans: &Spans) {
        let (records, scratch) = (spans.records().len(), spans.entries(NodeId::SCRATCH).len());
        self.checkpoint = Checkpoint { at, state, records, scratch };
    }

    #[inline(always)]
    pub(super) fn apply<G: Grammar>(
        &mut self,
        ops: &[Op],
        grammar: &G,
        block: &Block,
        start: usize,
        spans: &mut Spans,
    ) -> Result<(), Halt> {
        for op in ops {
            match *op {
                Op::Open { node, parent, kind, at } => {
                    let at = start + at as usize;
                    spans.push_under(parent, node, at..at, kind);
                }
                Op::Reset { node, kind, at } => {
                    if let Some(entry) = spans.last_mut(node) {
                        (entry.start, entry.len, entry.kind) = (start as u32 + at, 0, kind);
                    }
                }
                Op::Close { node, at } => {
                    if let Some(entry) = spans.last_mut(node) {
                        entry.len = start as u32 + at - entry.start;
                    }
                }
                Op::Promote { node } => {
                    let blank = grammar.is_blank(&block.bytes[self.value_start..start]);
                    if let Some(entry) = spans.last_mut(node) {
                        let mixed = if blank && !entry.kind.has(Kind::MIXED) {
                            Kind::NULL
                        } else {
                            Kind::MIXED
                        };
                        entry.kind = Kind::OBJECT | Kind::ESCAPED | mixed;
                    }
                }
                Op::Mark(mark) => {
                    spans.push_mark(ElementMark { at: start as u32 + mark.at, ..mark })
                }
                Op::Rest { state, at, starts_record } => {
                    self.rest(start + at as usize, state, spans);
                    if starts_record && self.checkpoint.at >= block.stop {
                        return Err(Halt::ReachedStop);
                    }
                }
            }
        }
        Ok(())
    }
}
