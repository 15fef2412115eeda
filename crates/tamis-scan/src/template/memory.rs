//! The learned edges, and the loop that follows them. Most of a scan's time is spent here.

#![allow(unsafe_code)]

use fearless_simd::{prelude::*, u8x64};

use super::effects::{Effects, Halt};
use super::{Capture, Edge, Grammar, Op, StateId};
use crate::vector::{PADDING, low_bits};
use crate::{Block, NodeId, Spans};

/// Past these, searching a state's edges, or keeping more, would not pay.
const MOST_EDGES_PER_STATE: usize = 64;
const MOST_EDGES: usize = 32_768;
const MOST_LITERAL_BYTES: usize = 2 << 20;

/// The edge that ends every chain. Its literal matches nothing.
const NONE: u32 = 0;

#[derive(Debug, Clone)]
#[repr(C, align(64))]
struct Learned<C> {
    /// The literal's first bytes, and a bit for each that counts.
    head: [u8; 64],
    /// The bytes that end a literal which is longer than that.
    last: [u8; 64],
    mask: u64,
    len: u32,
    /// The first edge of the state that it leads to, and the next to try from its own.
    next: u32,
    sibling: u32,
    to: StateId,
    capture: Capture<C>,
    /// It has ops or a member, or starts a group.
    does_more: bool,
    /// What it keeps of the group's members so far, and the member that it adds.
    keeps: u64,
    member: u64,
    ops: Box<[Op]>,
    /// What lies between `head` and `last`.
    middle: Box<[[u8; 64]]>,
    /// On the first of a state's many edges, in place of a sibling.
    switch: Option<Box<Switch>>,
}

/// Finds the edges that may match by a hash of eight bytes, since trying each in turn costs a
/// mispredicted branch where fields come in any order.
#[derive(Debug, Clone)]
struct Switch {
    offset: usize,
    mask: u64,
    /// The first of each bucket's chain of siblings.
    buckets: [u32; 128],
}

impl Switch {
    /// Looks where the literals start to differ.
    fn over<'a>(literals: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let shortest = literals.clone().min_by_key(|literal| literal.len()).unwrap_or_default();
        let differs = |at: &usize| literals.clone().any(|literal| literal[*at] != shortest[*at]);
        let offset = (0..shortest.len()).find(differs).unwrap_or(0).min(56);
        Self { offset, mask: low_bits(8 * (shortest.len() - offset)), buckets: [NONE; 128] }
    }

    #[inline(always)]
    fn bucket(&self, bytes: &[u8; 64]) -> usize {
        let word = bytes[self.offset.min(56)..].first_chunk().copied().unwrap_or_default();
        ((u64::from_le_bytes(word) & self.mask).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as usize
    }
}

#[derive(Clone, Default)]
struct Choices {
    /// In the order in which they were met, which tends to be that of their use.
    edges: Vec<u32>,
    /// The edges that lead here, while there is none to link them to.
    waiting: Vec<u32>,
}

impl Choices {
    fn first(&self) -> u32 {
        self.edges.first().copied().unwrap_or(NONE)
    }
}

pub(super) struct Memory<C> {
    /// Every link is an index into this, and it always holds [`NONE`].
    edges: Vec<Learned<C>>,
    states: Vec<Choices>,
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
        let (len, to, does_more, keeps, member, ops, middle) = Default::default();
        // UTF-8 never holds this byte.
        let (head, last, mask, next, sibling) = ([0xff; 64], [0; 64], 1, NONE, NONE);
        let none = Learned {
            head,
            last,
            mask,
            len,
            next,
            sibling,
            to,
            capture,
            does_more,
            keeps,
            member,
            ops,
            middle,
            switch: None,
        };
        Self { edges: vec![none], states: Vec::new(), literal_bytes: 0 }
    }
}

/// 64 bytes of a block.
///
/// # Safety
/// `at` must be at most the block's length, and the block must have its padding.
#[inline(always)]
unsafe fn window(bytes: &[u8], at: usize) -> &[u8; 64] {
    debug_assert!(at + 64 <= bytes.len());
    // SAFETY: the padding is longer than a window.
    unsafe { &*bytes.as_ptr().add(at).cast() }
}

#[inline(always)]
fn differences<S: Simd>(simd: S, one: &[u8; 64], other: &[u8; 64]) -> u64 {
    u8x64::load_array_ref(simd, one).simd_ne(u8x64::load_array_ref(simd, other)).to_bitmask()
}

/// Whether all but the head of a long literal is at `at..end`.
///
/// # Safety
/// `end` must be at most the block's length.
#[inline(always)]
unsafe fn ends_match<S: Simd, C>(
    simd: S,
    edge: &Learned<C>,
    bytes: &[u8],
    at: usize,
    end: usize,
) -> bool {
    // SAFETY: each window starts before `end`.
    let mut different = differences(simd, unsafe { window(bytes, end - 64) }, &edge.last);
    if edge.len > 128 {
        for (number, known) in edge.middle.iter().enumerate() {
            // SAFETY: as above.
            different |= differences(simd, unsafe { window(bytes, at + 64 + 64 * number) }, known);
        }
    }
    different == 0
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
        // A copy that nothing else can see stays in registers.
        let (local, bytes) = (*block, block.bytes);
        assert!(*position <= local.len && local.len + PADDING <= bytes.len());
        let edges = self.edges.as_slice();
        // SAFETY: every link is the index of an edge.
        let edge_at = move |index: u32| unsafe { edges.get_unchecked(index as usize) };
        let mut edge = edge_at(self.states.get(*state as usize).map_or(NONE, Choices::first));
        let (mut at, mut value_start, mut before) = (*position, effects.value_start, None);
        let outcome = loop {
            let start = at + edge.len as usize;
            // SAFETY: `at` is within the block. No literal holds a zero, so one that matches ends
            // before the padding; a long one's end is checked, and its windows lie before that.
            let matches = unsafe {
                differences(simd, window(bytes, at), &edge.head) & edge.mask == 0
                    && (edge.len <= 64
                        || start <= local.len && ends_match(simd, edge, bytes, at, start))
                    && G::admits(edge.capture.class, window(bytes, start))
            };
            if !matches {
                let other = match &edge.switch {
                    // SAFETY: `at` is within the block.
                    Some(switch) => switch.buckets[switch.bucket(unsafe { window(bytes, at) })],
                    None => edge.sibling,
                };
                if other == NONE {
                    break Ok(());
                }
                edge = edge_at(other);
                continue;
            }
            if edge.does_more {
                // A repeated member is left for the plain step to report.
                let members = effects.members & edge.keeps;
                if members & edge.member != 0 {
                    break Ok(());
                }
                (effects.members, effects.value_start) = (members | edge.member, value_start);
                if let Err(halt) = effects.apply(&edge.ops, grammar, block, at, spans) {
                    break Err(halt);
                }
            }
            (at, value_start, before) = (start, start, Some(edge));
            let (end, kind) = match G::plain_value(simd, edge.capture.class, &local, start) {
                Some(found) => found,
                None => match any_value(simd, grammar, edge.capture.class, block, start) {
                    Ok(found) => found,
                    Err(stop) => break Err(stop.into()),
                },
            };
            if edge.capture.node != NodeId::SKIP {
                edge.capture.take(start..end, kind, spans);
            }
            (at, edge) = (end, edge_at(edge.next));
        };
        (*position, effects.value_start) = (at, value_start);
        *state = before.map_or(*state, |edge| edge.to);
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
            .resize(self.states.len().max(state.max(edge.to) as usize + 1), Choices::default());
        let (id, choices) = (self.edges.len() as u32, &mut self.states[state as usize]);
        if choices.edges.len() >= MOST_EDGES_PER_STATE {
            return;
        }
        choices.edges.push(id);
        choices.waiting.drain(..).for_each(|before| self.edges[before as usize].next = id);
        let next = self.states[edge.to as usize].first();
        self.states[edge.to as usize].waiting.extend((next == NONE).then_some(id));

        let mut head = [0; 64];
        head.iter_mut().zip(literal).for_each(|(slot, byte)| *slot = *byte);
        let starts = (64..literal.len().saturating_sub(64)).step_by(64);
        self.literal_bytes += literal.len();
        self.edges.push(Learned {
            head,
            last: literal.last_chunk().copied().unwrap_or(head),
            does_more: !edge.ops.is_empty() || edge.starts_group || edge.member.is_some(),
            mask: low_bits(literal.len()),
            keeps: if edge.starts_group { 0 } else { u64::MAX },
            member: edge.member.map_or(0, |member| 1 << member),
            len: literal.len() as u32,
            next,
            sibling: NONE,
            to: edge.to,
            capture,
            ops: edge.ops.as_slice().into(),
            middle: starts.filter_map(|start| literal[start..].first_chunk().copied()).collect(),
            switch: None,
        });
        self.link(state);
    }

    /// Makes each of a state's edges reachable from its first.
    fn link(&mut self, state: StateId) {
        let (edges, ids) = (&mut self.edges, &self.states[state as usize].edges);
        if ids.len() <= 3 {
            return ids.windows(2).for_each(|pair| edges[pair[0] as usize].sibling = pair[1]);
        }
        let others = ids[1..].iter().map(|id| &edges[*id as usize]);
        let mut switch = Switch::over(others.map(|edge| &edge.head[..edge.len.min(64) as usize]));
        for &id in ids[1..].iter().rev() {
            let edge = &mut edges[id as usize];
            let bucket = switch.bucket(&edge.head);
            edge.sibling = std::mem::replace(&mut switch.buckets[bucket], id);
        }
        edges[ids[0] as usize].switch = Some(Box::new(switch));
    }
}

/// Kept out of the loop, whose registers it would take.
#[inline(never)]
fn any_value<S: Simd, G: Grammar>(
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
