//! The learned edges, and the loop that follows them. Most of a scan's time is spent here.

#![allow(unsafe_code)]

use fearless_simd::{prelude::*, u8x32, u8x64};

use super::effects::{Effects, Halt};
use super::{Capture, Edge, Grammar, Op, StateId};
use crate::vector::{PADDING, low_bits};
use crate::{Block, Entry, Kind, NodeId, Spans};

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
    /// It has no ops, or only the one that `opens` an element.
    is_simple: bool,
    opens: Option<Opening>,
    /// What it keeps of the group's members so far, and the member that it adds.
    keeps: u64,
    member: u64,
    ops: Box<[Op]>,
    /// What lies between `head` and `last`.
    middle: Box<[[u8; 64]]>,
    /// On the first of a state's many edges, in place of a sibling.
    switch: Option<Box<Switch>>,
}

/// An [`Op::Open`].
#[derive(Debug, Clone, Copy)]
struct Opening {
    node: NodeId,
    parent: NodeId,
    kind: Kind,
    at: u32,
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
        let none = Learned {
            // UTF-8 never holds this byte, so nothing matches.
            head: [0xff; 64],
            last: [0; 64],
            mask: 1,
            len: 0,
            next: NONE,
            sibling: NONE,
            to: 0,
            capture,
            is_simple: false,
            opens: None,
            keeps: 0,
            member: 0,
            ops: Box::default(),
            middle: Box::default(),
            switch: None,
        };
        Self { edges: vec![none], states: Vec::new(), literal_bytes: 0 }
    }
}

/// 64 bytes of a block.
///
/// # Safety
/// `at` must be at most 64 past the block's length, and the block must have its padding.
#[inline(always)]
unsafe fn window(bytes: &[u8], at: usize) -> &[u8; 64] {
    debug_assert!(at + 64 <= bytes.len());
    const { assert!(PADDING >= 2 * 64) };
    // SAFETY: the padding is as long as two windows.
    unsafe { &*bytes.as_ptr().add(at).cast() }
}

#[inline(always)]
fn differences<S: Simd>(simd: S, one: &[u8; 64], other: &[u8; 64]) -> u64 {
    u8x64::load_array_ref(simd, one).simd_ne(u8x64::load_array_ref(simd, other)).to_bitmask()
}

#[inline(always)]
fn head_matches<S: Simd, C>(simd: S, edge: &Learned<C>, here: &[u8; 64]) -> bool {
    // Most literals are short, and narrower vectors would compare the second half for nothing.
    if size_of::<S::u8s>() < 64 && edge.len <= 32 {
        let half = |bytes: &[u8; 64]| u8x32::from_slice(simd, &bytes[..32]);
        return half(here).simd_ne(half(&edge.head)).to_bitmask() & edge.mask == 0;
    }
    differences(simd, here, &edge.head) & edge.mask == 0
}

/// Adds an occurrence under the last of `parent`, unless that would take a call to make room.
#[inline(always)]
fn push_if_room(entries: &mut [Vec<Entry>], parent: NodeId, node: NodeId, entry: Entry) -> bool {
    let owner = entries.get(parent.index()).map_or(0, |owners| owners.len().wrapping_sub(1));
    let Some(own) = entries.get_mut(node.index()) else { return false };
    let Some(slot) = own.spare_capacity_mut().first_mut() else { return false };
    slot.write(Entry { owner: owner as u32, ..entry });
    // SAFETY: the new entry has just been written.
    unsafe { own.set_len(own.len() + 1) };
    true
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

/// Where a walk along the edges is.
struct WalkPlace<'a, C> {
    at: usize,
    /// The edge to try next, and the one that was last taken.
    edge: &'a Learned<C>,
    before: Option<&'a Learned<C>>,
}

impl<C: Copy> Memory<C> {
    #[inline(always)]
    fn edge(&self, index: u32) -> &Learned<C> {
        // SAFETY: every link is the index of an edge.
        unsafe { self.edges.get_unchecked(index as usize) }
    }

    /// The first edge from `edge` on whose literal is at `at`, with where its value starts.
    ///
    /// # Safety
    /// `at` must be at most the block's length, and the block must have its padding.
    #[inline(always)]
    unsafe fn matching<'a, S: Simd, G: Grammar<Class = C>>(
        &'a self,
        simd: S,
        block: &Block,
        at: usize,
        mut edge: &'a Learned<C>,
    ) -> Option<(&'a Learned<C>, usize)> {
        // SAFETY: `at` is within the block.
        let here = unsafe { window(block.bytes, at) };
        loop {
            let start = at + edge.len as usize;
            // SAFETY: a short literal ends within 64 bytes, and the padding holds a window after
            // that; a long one's end is checked, and its windows lie before that.
            let matches = unsafe {
                head_matches(simd, edge, here)
                    && (edge.len <= 64
                        || start <= block.len && ends_match(simd, edge, block.bytes, at, start))
                    && G::admits(edge.capture.class, window(block.bytes, start))
            };
            if matches {
                return Some((edge, start));
            }
            let other = edge
                .switch
                .as_ref()
                .map_or(edge.sibling, |switch| switch.buckets[switch.bucket(here)]);
            edge = self.edge(Some(other).filter(|other| *other != NONE)?);
        }
    }

    /// Takes simple edges with plain values. It calls nothing, so its state stays in registers.
    #[inline(never)]
    fn sprint<'a, S: Simd, G: Grammar<Class = C>>(
        &'a self,
        simd: S,
        effects: &mut Effects,
        block: &Block,
        place: &mut WalkPlace<'a, C>,
        spans: &mut Spans,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (block, entries) = (*block, spans.entries.as_mut_slice());
                assert!(place.at <= block.len && block.len + PADDING <= block.bytes.len());
                let (mut at, mut next, mut members) = (place.at, place.edge, effects.members);
                while let Some((edge, start)) =
                    // SAFETY: `at` starts within the block, and moves to the end of a value in it.
                    unsafe { self.matching::<S, G>(simd, &block, at, next) }
                {
                    next = edge;
                    if !edge.is_simple
                        || (G::HAS_MEMBERS && members & edge.keeps & edge.member != 0)
                    {
                        break;
                    }
                    let Some((end, kind)) = G::plain_value(simd, edge.capture.class, &block, start)
                    else {
                        break;
                    };
                    if end > block.len {
                        break;
                    }
                    if let Some(Opening { node, parent, kind, at: offset }) = edge.opens {
                        let entry = Entry { owner: 0, start: at as u32 + offset, len: 0, kind };
                        if !push_if_room(entries, parent, node, entry) {
                            break;
                        }
                    }
                    let Capture { node, parent, replaces, .. } = edge.capture;
                    let entry =
                        Entry { owner: 0, start: start as u32, len: (end - start) as u32, kind };
                    let is_taken = if node == NodeId::SKIP {
                        true
                    } else if replaces {
                        let last = entries.get_mut(node.index()).and_then(|own| own.last_mut());
                        last.map(|last| *last = Entry { owner: last.owner, ..entry }).is_some()
                    } else {
                        push_if_room(entries, parent, node, entry)
                    };
                    if !is_taken {
                        // The caller takes the whole edge again.
                        edge.opens.inspect(|opening| _ = entries[opening.node.index()].pop());
                        break;
                    }
                    if G::HAS_MEMBERS {
                        members = members & edge.keeps | edge.member;
                    }
                    (effects.value_start, place.before) = (start, Some(edge));
                    (at, next) = (end, self.edge(edge.next));
                }
                (place.at, place.edge, effects.members) = (at, next, members);
            },
        );
    }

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
        assert!(*position <= block.len && block.len.saturating_add(PADDING) <= block.bytes.len());
        let edge = self.edge(self.states.get(*state as usize).map_or(NONE, Choices::first));
        let mut place = WalkPlace { at: *position, edge, before: None };
        let outcome = loop {
            if place.edge.is_simple {
                self.sprint::<S, G>(simd, effects, block, &mut place, spans);
            }
            // SAFETY: the place is the block's start, or the end of a value in it.
            let Some((edge, start)) =
                (unsafe { self.matching::<S, G>(simd, block, place.at, place.edge) })
            else {
                break Ok(());
            };
            // A repeated member is left for the plain step to report.
            if effects.members & edge.keeps & edge.member != 0 {
                break Ok(());
            }
            effects.members = effects.members & edge.keeps | edge.member;
            if let Err(halt) = effects.apply(&edge.ops, grammar, block, place.at, spans) {
                break Err(halt);
            }
            (place.at, effects.value_start, place.before) = (start, start, Some(edge));
            let (end, kind) = match G::plain_value(simd, edge.capture.class, block, start) {
                Some(found) => found,
                None => match any_value(simd, grammar, edge.capture.class, block, start) {
                    Ok(found) => found,
                    Err(stop) => break Err(stop.into()),
                },
            };
            assert!(end <= block.len, "a grammar's value ends past its block");
            if edge.capture.node != NodeId::SKIP {
                edge.capture.take(start..end, kind, spans);
            }
            (place.at, place.edge) = (end, self.edge(edge.next));
        };
        (*position, *state) = (place.at, place.before.map_or(*state, |edge| edge.to));
        outcome
    }

    pub(super) fn learn(&mut self, state: StateId, literal: &[u8], edge: &Edge<C>) {
        // An empty literal would match anything, and hide the edges after it.
        if literal.is_empty() {
            return;
        }
        let Some(capture) = edge.capture else { return };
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
        let opens = match edge.ops[..] {
            [Op::Open { node, parent, kind, at }] => Some(Opening { node, parent, kind, at }),
            _ => None,
        };
        self.edges.push(Learned {
            head,
            last: literal.last_chunk().copied().unwrap_or(head),
            is_simple: edge.ops.is_empty() || opens.is_some(),
            opens,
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
