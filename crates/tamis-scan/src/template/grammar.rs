//! What a grammar provides, and the steps that it describes.

use std::ops::Range;

use fearless_simd::Simd;

use crate::{Block, ElementMark, Kind, Malformed, NodeId, Spans};

/// Grammars end a step early, without a value, once it is this long.
pub const LONGEST_LITERAL: usize = 2048;

pub type StateId = u32;

/// Something that a literal does. `at` is counted from the literal's start.
#[derive(Debug, Clone, Copy)]
pub enum Op {
    /// Adds an empty occurrence.
    Open { node: NodeId, parent: NodeId, kind: Kind, at: u32 },
    /// Makes the latest occurrence an empty one of this kind, here.
    Reset { node: NodeId, kind: Kind, at: u32 },
    /// Extends the latest occurrence up to here.
    Close { node: NodeId, at: u32 },
    /// The latest occurrence has children, and is mixed if the value before was not blank.
    Promote { node: NodeId },
    /// Adds to [`Spans::marks`].
    Mark(ElementMark),
    /// A place outside any record, where a block may end. A morsel may end if a record starts here.
    Rest { state: StateId, at: u32, starts_record: bool },
}

/// The value after a literal, and where it goes.
#[derive(Debug, Clone, Copy)]
pub struct Capture<C> {
    pub class: C,
    pub node: NodeId,
    pub parent: NodeId,
    /// It fills the node's latest occurrence instead of adding one.
    pub replaces: bool,
}

impl<C> Capture<C> {
    #[inline(always)]
    pub(super) fn take(&self, value: Range<usize>, kind: Kind, spans: &mut Spans) {
        if !self.replaces {
            spans.push_under(self.parent, self.node, value, kind);
        } else if let Some(entry) = spans.last_mut(self.node) {
            (entry.start, entry.len, entry.kind) =
                (value.start as u32, (value.end - value.start) as u32, kind);
        }
    }
}

/// One plain step.
#[derive(Debug)]
pub struct Edge<C> {
    pub len: usize,
    pub ops: Vec<Op>,
    /// Only an edge that leads up to a value is remembered.
    pub capture: Option<Capture<C>>,
    pub to: StateId,
    /// It starts a group, such as a tag's attributes, in which each member may come only once.
    pub starts_group: bool,
    /// The number of the member that it leads up to, within its group.
    pub member: Option<u32>,
    /// What it means depends on bytes after it, so it is not remembered.
    pub looks_ahead: bool,
}

impl<C> Edge<C> {
    pub fn new(state: StateId) -> Self {
        Self {
            len: 0,
            ops: Vec::new(),
            capture: None,
            to: state,
            starts_group: false,
            member: None,
            looks_ahead: false,
        }
    }
}

impl<C> Edge<C> {
    pub fn open(&mut self, spans: &Spans, node: NodeId, kind: Kind) {
        if node != NodeId::SKIP {
            self.ops.push(Op::Open { node, parent: spans.parent(node), kind, at: self.len as u32 });
        }
    }

    pub fn reset(&mut self, node: NodeId, kind: Kind) {
        if node != NodeId::SKIP {
            self.ops.push(Op::Reset { node, kind, at: self.len as u32 });
        }
    }

    pub fn promote(&mut self, node: NodeId) {
        if node != NodeId::SKIP {
            self.ops.push(Op::Promote { node });
        }
    }

    pub fn close(&mut self, node: NodeId) {
        if node != NodeId::SKIP {
            self.ops.push(Op::Close { node, at: self.len as u32 });
        }
    }

    pub fn mark(&mut self, number: u32, is_end: bool) {
        self.ops.push(Op::Mark(ElementMark { number, is_end, at: self.len as u32 }));
    }

    /// Marks the present length and state as a place to rest, which makes one just before moot.
    pub fn rest(&mut self, starts_record: bool) {
        self.ops.pop_if(|op| matches!(op, Op::Rest { starts_record: false, .. }));
        self.ops.push(Op::Rest { state: self.to, at: self.len as u32, starts_record });
    }

    pub fn capture(&mut self, spans: &Spans, class: C, node: NodeId, replaces: bool) {
        self.capture = Some(Capture { class, node, parent: spans.parent(node), replaces });
    }
}

#[derive(Debug)]
pub enum Stop {
    /// The block ends before the token does.
    Incomplete,
    Malformed(Box<Malformed>),
}

impl From<Malformed> for Stop {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(Box::new(malformed))
    }
}

pub trait Grammar {
    /// False if no edge has a [`Edge::member`].
    const HAS_MEMBERS: bool = true;

    /// A kind of value.
    type Class: Copy + Default;

    /// Reads one token at `start + edge.len` in state `edge.to`, and adds it to `edge`. On an
    /// error it must leave `edge` as it was. What it adds may depend on the bytes that it reads
    /// and on the state, but on no others unless any outcome would be right, or it sets
    /// [`Edge::looks_ahead`].
    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<Self::Class>,
        spans: &mut Spans,
    ) -> Result<(), Stop>;

    /// Whether a value of this class can start with these bytes.
    #[inline(always)]
    fn admits(_class: Self::Class, _next: &[u8; 64]) -> bool {
        true
    }

    /// The end and the kind of the value at `start`, if it is a plain one.
    fn plain_value<S: Simd>(
        simd: S,
        class: Self::Class,
        block: &Block,
        start: usize,
    ) -> Option<(usize, Kind)>;

    /// Checks the value at `start`, and returns its end and its kind.
    fn value<S: Simd>(
        &mut self,
        simd: S,
        class: Self::Class,
        block: &Block,
        start: usize,
    ) -> Result<(usize, Kind), Stop>;

    /// Whether the document may end in `state`; if it may, the ops that end it.
    fn end(
        &mut self,
        state: StateId,
        block: &Block,
        edge: &mut Edge<Self::Class>,
    ) -> Result<(), Malformed>;

    /// For [`Op::Promote`].
    fn is_blank(&self, _value: &[u8]) -> bool {
        true
    }

    /// The error for a member that its group already has. `state` is that after it.
    fn repeated(&self, _state: StateId, _text: &[u8], at: usize) -> Malformed {
        Malformed::new(at, "a name is repeated")
    }

    /// Whether each line is a record, so that reading can go on after a bad one.
    fn recovers_at_line_end(&self) -> bool {
        false
    }
}
