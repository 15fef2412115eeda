//! The learned edges, and the loop that follows them. Most of a scan's time is spent here.

#![allow(unsafe_code)]

use fearless_simd::{prelude::*, u8x64};

use super::effects::{Effects, Halt};
use super::{Capture, Edge, Grammar, Op, StateId};
use crate::vector::{PADDING, low_bits};
use crate::{Block, NodeId, Spans};

/// Past these, searching a state's edges, or keeping more, would not pay.
const MOST_EDGES_PER_STATE: usize = 32;
const MOST_EDGES: usize = 32_768;
const MOST_LITERAL_BYTES: usize = 2 << 20;

/// The edge that ends every chain. Its literal matches nothing.
const NONE: u32 = 0;

#[derive(Debug, Clone)]
#[repr(C, align(64))]
struct Learned<C> {
    /// The literal's first bytes, and a bit for each that counts.
    head: [u8; 64],
    mask: u64,
    /// What it keeps of the group's members so far, and the member that it adds.
    keeps: u64,
    member: u64,
    len: u32,
    /// The first edge of the state that it leads to, and the next to try from its own.
    next: u32,
    sibling: u32,
    to: StateId,
    capture: Capture<C>,
    ops: Box<[Op]>,
    /// The rest of a long literal. The last window ends where the literal does.
    tail: Box<[[u8; 64]]>,
}

pub(super) struct Memory<C> {
    /// Every link is an index into this, and it always holds [`NONE`].
    edges: Vec<Learned<C>>,
    /// For each state, its first edge and the edges that wait to be linked to one.
    states: Vec<(u32, Vec<u32>)>,
    literal_bytes: usize,
}

impl<C: Default> Default for Memory<C> {
    fn default() -> Self {
        let capture = Capture {
            class: C::default(),
            node: NodeId::SKIP,
            parent: NodeId::SKIP,
            replaces: false,
        };
        let (keeps, member, len, to, ops, tail) = Default::default();
        // UTF-8 never holds this byte.
        let none = Learned {
            head: [0xff; 64],
            mask: 1,
            keeps,
            member,
            len,
            next: NONE,
            sibling: NONE,
            to,
            capture,
            ops,
            tail,
        };
        Self { edges: vec![none], states: Vec::new(), literal_bytes: 0 }
    }
}

/// 64 bytes of a block.
///
/// # Safety
/// `at` must be at most the block's length, and the block must have its padding.
#[inline(always)]
unsafe fn window<'a>(bytes: &'a [u8], at: usize) -> &'a [u8; 64] {
    debug_assert!(at + 64 <= bytes.len());
    // SAFETY: the padding is longer than a window.
    unsafe { &*bytes.as_ptr().add(at).cast() }
}

#[inline(always)]
fn differences<S: Simd>(simd: S, one: &[u8; 64], other: &[u8; 64]) -> u64 {
    u8x64::load_array_ref(simd, one).simd_ne(u8x64::load_array_ref(simd, other)).to_bitmask()
}

impl<C: Copy> Memory<C> {
    /// Follows edges from `state` at `position` until none matches, and leaves both there.
    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    pub(super) fn follow<S: Simd, G: Grammar<Class = C>>(
        &self,
        simd: S,
        grammar: &mut G,
        effects: &mut Effects,
        block: &Block,
        position: &mut usize,
        state: &mut StateId,
        spans: &mut Spans,
    ) -> Result<(), Halt> {
        let (bytes, len) = (block.bytes, block.len);
        assert!(*position <= len && len + PADDING <= bytes.len());
        // SAFETY: every link is the index of an edge.
        let edge_at = |index: u32| unsafe { self.edges.get_unchecked(index as usize) };
        let mut edge = edge_at(self.states.get(*state as usize).map_or(NONE, |(first, _)| *first));
        let (mut at, mut members) = (*position, effects.members);
        let outcome = loop {
            let start = at + edge.len as usize;
            // SAFETY: `at` and `start` are within the block wherever they are used, and every
            // window of the tail lies between them.
            let matches = start <= len
                && unsafe {
                    let mut different =
                        differences(simd, window(bytes, at), &edge.head) & edge.mask;
                    if let Some((last, middle)) = edge.tail.split_last() {
                        different |= differences(simd, window(bytes, start - 64), last);
                        for (number, known) in middle.iter().enumerate() {
                            different |=
                                differences(simd, window(bytes, at + 64 + 64 * number), known);
                        }
                    }
                    different == 0 && G::admits(edge.capture.class, window(bytes, start))
                };
            if !matches {
                if edge.sibling == NONE {
                    break Ok(());
                }
                edge = edge_at(edge.sibling);
                continue;
            }
            // A repeated member is left for the plain step to report.
            if members & edge.keeps & edge.member != 0 {
                break Ok(());
            }
            members = members & edge.keeps | edge.member;
            if !edge.ops.is_empty()
                && let Err(halt) = effects.apply(&edge.ops, grammar, block, at, spans)
            {
                break Err(halt);
            }
            (at, *state) = (start, edge.to);
            // SAFETY: `start` is within the block.
            let (end, kind) =
                match G::short_value(simd, edge.capture.class, unsafe { window(bytes, start) }) {
                    Some((length, kind)) => (start + length, kind),
                    None => match long_value(simd, grammar, edge.capture.class, block, start) {
                        Ok(found) => found,
                        Err(stop) => break Err(stop.into()),
                    },
                };
            effects.take(&edge.capture, start..end, kind, spans);
            (at, edge) = (end, edge_at(edge.next));
        };
        (*position, effects.members) = (at, members);
        outcome
    }

    pub(super) fn learn(&mut self, state: StateId, literal: &[u8], edge: &Edge<C>) {
        // An empty literal would match anything, and hide the edges after it.
        let Some(capture) = edge.capture.filter(|_| !literal.is_empty()) else { return };
        let is_full = self.edges.len() >= MOST_EDGES
            || self.literal_bytes + literal.len() > MOST_LITERAL_BYTES;
        if is_full || edge.member.is_some_and(|member| member >= 63) {
            return;
        }
        self.states
            .resize(self.states.len().max(state.max(edge.to) as usize + 1), (NONE, Vec::new()));
        // Edges are tried in the order in which they were met, which tends to be that of their use.
        let (id, (first, waiting)) = (self.edges.len() as u32, &mut self.states[state as usize]);
        let chain =
            std::iter::successors(Some(*first), |at| Some(self.edges[*at as usize].sibling));
        match chain.take_while(|at| *at != NONE).enumerate().last() {
            Some((count, _)) if count + 1 >= MOST_EDGES_PER_STATE => return,
            Some((_, last)) => self.edges[last as usize].sibling = id,
            None => {
                *first = id;
                waiting.drain(..).for_each(|before| self.edges[before as usize].next = id);
            }
        }
        let (next, waiting) = &mut self.states[edge.to as usize];
        waiting.extend((*next == NONE).then_some(id));

        let mut head = [0; 64];
        head.iter_mut().zip(literal).for_each(|(slot, byte)| *slot = *byte);
        let starts = (64..literal.len()).step_by(64).map(|start| start.min(literal.len() - 64));
        self.literal_bytes += literal.len();
        self.edges.push(Learned {
            head,
            mask: low_bits(literal.len()),
            keeps: if edge.starts_group { 0 } else { u64::MAX },
            member: edge.member.map_or(0, |member| 1 << member),
            len: literal.len() as u32,
            next: *next,
            sibling: NONE,
            to: edge.to,
            capture,
            ops: edge.ops.as_slice().into(),
            tail: starts.filter_map(|start| literal[start..].first_chunk().copied()).collect(),
        });
    }
}

/// Kept out of the loop, whose registers it would take.
#[inline(never)]
fn long_value<S: Simd, G: Grammar>(
    simd: S,
    grammar: &mut G,
    class: G::Class,
    block: &Block,
    start: usize,
) -> Result<(usize, crate::Kind), super::Stop> {
    simd.vectorize(
        #[inline(always)]
        || grammar.value(simd, class, block, start),
    )
}
