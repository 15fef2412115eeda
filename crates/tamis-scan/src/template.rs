//! Learned templates: a plain parser, and a memory of what it did.
//!
//! A [`Grammar`] reads the constant bytes from the end of one value to the start of the next,
//! and says what they mean as an [`Edge`]. Edges are kept under the state that they start from:
//!
//! ```text
//!  state --- `</Value></Field>\n<Field Name="City"><Value>` --- text ---> state
//!        `-- `</Value></Field>\n</Section></Details><Details>…` -- … --> state
//! ```
//!
//! The same bytes in the same state mean the same thing and are known to be well-formed, so one
//! wide compare both validates and parses them. A miss costs one plain step, anywhere in a record.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use crate::vector::{Window, low_bits};
use crate::{Block, Kind, Malformed, NodeId, Parsed, Spans};

/// Past these, a state is irregular enough that searching its edges would not pay.
const MOST_EDGES_PER_STATE: usize = 32;
const MOST_LITERAL_BYTES: usize = 2 << 20;
/// Grammars end a step early, without a value, once it is this long.
pub const LONGEST_LITERAL: usize = 2048;
/// A token that looks wrong this near the end of a block may only be cut short.
const CUT_SHORT: usize = 16;

pub type StateId = u32;
const NO_EDGE: u32 = u32::MAX;

/// Something that a literal does. `at` is counted from the literal's start.
#[derive(Debug, Clone, Copy)]
pub enum Op {
    /// Adds an empty occurrence.
    Open {
        node: NodeId,
        parent: NodeId,
        kind: Kind,
        at: u32,
    },
    /// Makes the latest occurrence an empty one of this kind, here.
    Reset {
        node: NodeId,
        kind: Kind,
        at: u32,
    },
    /// Extends the latest occurrence up to here.
    Close {
        node: NodeId,
        at: u32,
    },
    /// The latest occurrence has children, and is mixed if the value before was not blank.
    Promote {
        node: NodeId,
    },
    /// A place outside any record, where a block may end. A run may end if a record starts here.
    Rest {
        state: StateId,
        at: u32,
        starts_record: bool,
    },
    /// Starts a group in which each `Once` may come only once.
    Group,
    Once {
        id: u32,
        at: u32,
    },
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

/// One plain step.
#[derive(Debug)]
pub struct Edge<C> {
    pub len: usize,
    pub ops: Vec<Op>,
    /// Only an edge that leads up to a value is remembered.
    pub capture: Option<Capture<C>>,
    pub to: StateId,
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
    /// A kind of value.
    type Class: Copy;

    /// Reads one token at `start + edge.len` in state `edge.to`, and adds it to `edge`. On an
    /// error it must leave `edge` as it was. What it adds may depend on the bytes that it reads
    /// and on the state, but on no others unless any outcome would be right.
    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<Self::Class>,
        spans: &mut Spans,
    ) -> Result<(), Stop>;

    /// Whether a value of this class can start with these bytes, of which there are at least two.
    #[inline(always)]
    fn admits(_class: Self::Class, _next: &[u8]) -> bool {
        true
    }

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
    fn is_blank(&self, _value: &[u8], _kind: Kind) -> bool {
        true
    }

    /// For [`Op::Once`].
    fn repeated(&self, _id: u32, at: usize) -> Malformed {
        Malformed::new(at, "a name is repeated")
    }

    /// Whether each line is a record, so that reading can go on after a bad one.
    fn recovers_at_line_end(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy)]
struct Learned<C> {
    literal: u32,
    len: u32,
    first_op: u32,
    ops: u32,
    capture: Capture<C>,
    to: StateId,
    /// The next edge to try from the same state.
    sibling: u32,
}

/// The last place at which the block could end.
#[derive(Debug, Clone, Copy)]
struct Checkpoint {
    at: usize,
    state: StateId,
    records: usize,
    scratch: usize,
}

enum Halt {
    ReachedStop,
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Halt {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

/// Runs a grammar over blocks.
pub struct Machine<G: Grammar> {
    pub grammar: G,
    pub state: StateId,
    memory: Memory<G::Class>,
    effects: Effects,
    draft: Edge<G::Class>,
    plain_bytes: usize,
}

struct Memory<C> {
    /// Each state's first edge, and how many it has.
    states: Vec<(u32, u32)>,
    edges: Vec<Learned<C>>,
    ops: Vec<Op>,
    /// Always ends in padding, so that any literal can be loaded whole.
    literals: Vec<u8>,
}

/// What ops read and write, beside the spans.
struct Effects {
    checkpoint: Checkpoint,
    group: u64,
    /// The group in which each `Once` last came.
    once: Vec<u64>,
}

impl<G: Grammar> Machine<G> {
    pub fn new(grammar: G, state: StateId) -> Self {
        let memory = Memory {
            states: Vec::new(),
            edges: Vec::new(),
            ops: Vec::new(),
            literals: vec![0; 64],
        };
        let checkpoint = Checkpoint { at: 0, state, records: 0, scratch: 0 };
        let draft = Edge { len: 0, ops: Vec::new(), capture: None, to: state };
        Self {
            grammar,
            state,
            memory,
            effects: Effects { checkpoint, group: 1, once: Vec::new() },
            draft,
            plain_bytes: 0,
        }
    }

    pub fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        self.plain_bytes = 0;
        let mut parsed = Parsed::default();
        loop {
            self.effects.rest(parsed.consumed, self.state, spans);
            let halt =
                dispatch!(block.level, simd => self.run(simd, block, parsed.consumed, spans));
            let failure = match halt {
                Halt::ReachedStop => {
                    parsed.reached_stop = true;
                    None
                }
                Halt::Stop(Stop::Incomplete) if block.is_last => self.finish(block, spans).err(),
                Halt::Stop(Stop::Malformed(found))
                    if block.is_last || found.at + CUT_SHORT < block.len =>
                {
                    Some(*found)
                }
                Halt::Stop(_) => None,
            };
            let Checkpoint { at, state, records, scratch } = self.effects.checkpoint;
            spans.truncate(records, scratch);
            (parsed.consumed, self.state, parsed.plain_bytes) = (at, state, self.plain_bytes);
            let Some(mut failure) = failure else { return parsed };
            failure.error.text.get_or_insert_with(|| snippet(block, failure.at));
            if !self.grammar.recovers_at_line_end() || failure.error.message.contains("limit") {
                return Parsed { malformed: Some(failure), ..parsed };
            }
            let Some(line) = bad_line(block, at) else { return parsed };
            if line.start >= block.stop {
                return Parsed { consumed: line.start, reached_stop: true, ..parsed };
            }
            let column = failure.at.clamp(line.start, line.end) - line.start + 1;
            failure.error.column = Some(tamis_run::Column::Position(column as u64));
            parsed.consumed = line.end;
            spans.bad.push((line, failure.error));
        }
    }

    /// Ends the document, if the last token did and the grammar agrees.
    fn finish(&mut self, block: &Block, spans: &mut Spans) -> Result<(), Malformed> {
        self.draft.ops.clear();
        self.draft.to = self.state;
        self.grammar.end(self.state, block, &mut self.draft)?;
        let ops = std::mem::take(&mut self.draft.ops);
        _ = self.effects.apply(&ops, &self.grammar, block, 0, (0..0, Kind::NULL), spans);
        self.effects.rest(block.len, self.draft.to, spans);
        Ok(())
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, block: &Block, mut at: usize, spans: &mut Spans) -> Halt {
        let mut state = self.state;
        let mut value = (at..at, Kind::NULL);
        let halt = loop {
            let (len, ops, capture, to) = match self.memory.find::<S, G>(simd, state, block, at) {
                Some(edge) => {
                    let edge = &self.memory.edges[edge];
                    let ops = if edge.ops == 0 {
                        &[]
                    } else {
                        &self.memory.ops[edge.first_op as usize..][..edge.ops as usize]
                    };
                    (edge.len as usize, ops, Some(edge.capture), edge.to)
                }
                None => match self.step(block, at, state, spans) {
                    Ok(()) => (
                        self.draft.len,
                        self.draft.ops.as_slice(),
                        self.draft.capture,
                        self.draft.to,
                    ),
                    Err(stop) => break stop.into(),
                },
            };
            if let Err(halt) =
                self.effects.apply(ops, &self.grammar, block, at, value.clone(), spans)
            {
                break halt;
            }
            (at, state) = (at + len, to);
            let Some(capture) = capture else { continue };
            let (end, kind) = match self.grammar.value(simd, capture.class, block, at) {
                Ok(found) => found,
                Err(stop) => break stop.into(),
            };
            if !capture.replaces {
                spans.push_under(capture.parent, capture.node, at..end, kind);
            } else if let Some(entry) = spans.last_mut(capture.node) {
                (entry.start, entry.len, entry.kind) = (at as u32, (end - at) as u32, kind);
            }
            (value, at) = ((at..end, kind), end);
        };
        self.state = state;
        self.draft.len = at;
        halt
    }

    /// Has the grammar read up to the next value, and remembers what it found.
    #[inline(never)]
    fn step(
        &mut self,
        block: &Block,
        start: usize,
        state: StateId,
        spans: &mut Spans,
    ) -> Result<(), Stop> {
        let edge = &mut self.draft;
        (edge.len, edge.capture, edge.to) = (0, None, state);
        edge.ops.clear();
        while edge.capture.is_none() && edge.len < LONGEST_LITERAL {
            match self.grammar.token(block, start, edge, spans) {
                Ok(()) => {}
                // The tokens before it count, and the next step meets the problem again.
                Err(_) if edge.len > 0 => break,
                Err(stop) => return Err(stop),
            }
        }
        self.plain_bytes += if block.plain { block.len } else { edge.len };
        if !block.plain {
            self.memory.learn(state, &block.bytes[start..start + edge.len], edge);
        }
        Ok(())
    }
}

impl<C: Copy> Memory<C> {
    #[inline(always)]
    fn find<S: Simd, G: Grammar<Class = C>>(
        &mut self,
        simd: S,
        state: StateId,
        block: &Block,
        at: usize,
    ) -> Option<usize> {
        let mut index = self.states.get(state as usize)?.0 as usize;
        loop {
            let edge = self.edges.get(index)?;
            if self.matches(simd, edge, block.bytes, at)
                && G::admits(edge.capture.class, &block.bytes[at + edge.len as usize..])
            {
                return Some(index);
            }
            index = edge.sibling as usize;
        }
    }

    /// No literal holds a zero, so none matches into a block's padding.
    #[inline(always)]
    fn matches<S: Simd>(&self, simd: S, edge: &Learned<C>, bytes: &[u8], at: usize) -> bool {
        use fearless_simd::prelude::*;
        let (literal, len) = (edge.literal as usize, edge.len as usize);
        let mut done = 0;
        loop {
            let known = Window::at(simd, &self.literals, literal + done).0;
            let different = !Window::at(simd, bytes, at + done).0.simd_eq(known).to_bitmask();
            if len - done <= 64 {
                return different & low_bits(len - done) == 0;
            }
            if different != 0 {
                return false;
            }
            done += 64;
        }
    }

    fn learn(&mut self, state: StateId, literal: &[u8], edge: &Edge<C>) {
        // An empty literal would match anything, and hide the edges after it.
        let Some(capture) = edge.capture.filter(|_| !literal.is_empty()) else { return };
        if self.states.len() <= state as usize {
            self.states.resize(state as usize + 1, (NO_EDGE, 0));
        }
        let (first, count) = &mut self.states[state as usize];
        if *count as usize >= MOST_EDGES_PER_STATE
            || self.literals.len() + literal.len() > MOST_LITERAL_BYTES
        {
            return;
        }
        *count += 1;
        // Edges are tried in the order in which they were met, which tends to be that of their use.
        let id = self.edges.len() as u32;
        let siblings =
            std::iter::successors(Some(*first), |at| Some(self.edges.get(*at as usize)?.sibling));
        match siblings.take_while(|at| *at != NO_EDGE).last() {
            Some(last) => self.edges[last as usize].sibling = id,
            None => *first = id,
        }
        let start = self.literals.len() - 64;
        self.literals.splice(start..start, literal.iter().copied());
        let (first_op, ops) = (self.ops.len() as u32, edge.ops.len() as u32);
        self.ops.extend_from_slice(&edge.ops);
        self.edges.push(Learned {
            literal: start as u32,
            len: literal.len() as u32,
            first_op,
            ops,
            capture,
            to: edge.to,
            sibling: NO_EDGE,
        });
    }
}

impl Effects {
    #[inline(always)]
    fn rest(&mut self, at: usize, state: StateId, spans: &Spans) {
        let (records, scratch) = (spans.records().len(), spans.entries(NodeId::SCRATCH).len());
        self.checkpoint = Checkpoint { at, state, records, scratch };
    }

    #[inline(always)]
    fn apply<G: Grammar>(
        &mut self,
        ops: &[Op],
        grammar: &G,
        block: &Block,
        start: usize,
        (value, value_kind): (Range<usize>, Kind),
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
                    let blank = grammar.is_blank(&block.bytes[value.clone()], value_kind);
                    if let Some(entry) = spans.last_mut(node) {
                        let mixed = if blank && !entry.kind.has(Kind::MIXED) {
                            Kind::NULL
                        } else {
                            Kind::MIXED
                        };
                        entry.kind = Kind::OBJECT | Kind::ESCAPED | mixed;
                    }
                }
                Op::Rest { state, at, starts_record } => {
                    self.rest(start + at as usize, state, spans);
                    if starts_record && self.checkpoint.at >= block.stop {
                        return Err(Halt::ReachedStop);
                    }
                }
                Op::Group => self.group += 1,
                Op::Once { id, at } => {
                    if self.once.len() <= id as usize {
                        self.once.resize(id as usize + 1, 0);
                    }
                    if std::mem::replace(&mut self.once[id as usize], self.group) == self.group {
                        return Err(grammar.repeated(id, start + at as usize).into());
                    }
                }
            }
        }
        Ok(())
    }
}

/// The few bytes at `at`, no more than every block that reports an error there holds.
fn snippet(block: &Block, at: usize) -> String {
    let rest = &block.text()[at.min(block.len)..];
    let rest = rest[..rest.len().min(CUT_SHORT)].split(|byte| matches!(byte, b'\n' | b'\r')).next();
    rest.and_then(|rest| rest.utf8_chunks().next())
        .map(|chunk| chunk.valid().to_owned())
        .unwrap_or_default()
}

/// The first line with text from `at` on; None if the block ends before it does.
fn bad_line(block: &Block, at: usize) -> Option<Range<usize>> {
    let start = block.len - block.text()[at..].trim_ascii_start().len();
    let end = memchr::memchr2(b'\n', b'\r', &block.text()[start..]).map(|len| start + len);
    Some(start..end.or(block.is_last.then_some(block.len))?).filter(|line| !line.is_empty())
}
