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

mod effects;
mod grammar;
mod memory;

use std::ops::Range;

pub use fearless_simd::Simd;
use fearless_simd::dispatch;

use crate::{Block, Malformed, Parsed, Spans};
use effects::{Checkpoint, Effects, Halt};
pub use grammar::{Capture, Edge, Grammar, LONGEST_LITERAL, Op, StateId, Stop};
use memory::Memory;

/// A token that looks wrong this near the end of a block may only be cut short.
const CUT_SHORT: usize = 16;

/// Runs a grammar over blocks.
pub struct Machine<G: Grammar> {
    pub grammar: G,
    pub state: StateId,
    memory: Memory<G::Class>,
    effects: Effects,
    draft: Edge<G::Class>,
    plain_bytes: usize,
}

impl<G: Grammar> Machine<G> {
    pub fn new(grammar: G, state: StateId) -> Self {
        Self {
            grammar,
            state,
            memory: Memory::default(),
            effects: Effects::default(),
            draft: Edge::new(state),
            plain_bytes: 0,
        }
    }

    /// Drops what it has learned, for a block in which the same bytes may mean something else.
    pub fn forget(&mut self) {
        self.memory = Memory::default();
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
            if !self.grammar.recovers_at_line_end() || failure.error.is_past_limit() {
                return Parsed { malformed: Some(failure), ..parsed };
            }
            let Some(line) = bad_line(block, at) else { return parsed };
            if line.start >= block.stop {
                return Parsed { consumed: line.start, reached_stop: true, ..parsed };
            }
            let column = failure.at.clamp(line.start, line.end) - line.start + 1;
            failure.error.column = Some(tamis_run::Column::Position(column as u64));
            parsed.consumed = line.end;
            failure.error = failure.error.quoting_text();
            spans.bad.push((line, failure.error));
        }
    }

    /// Ends the document, if the last token did and the grammar agrees.
    fn finish(&mut self, block: &Block, spans: &mut Spans) -> Result<(), Malformed> {
        self.draft.ops.clear();
        self.draft.to = self.state;
        self.grammar.end(self.state, block, &mut self.draft)?;
        let ops = std::mem::take(&mut self.draft.ops);
        _ = self.effects.apply(&ops, &self.grammar, block, 0, spans);
        self.effects.rest(block.len, self.draft.to, spans);
        Ok(())
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, block: &Block, mut at: usize, spans: &mut Spans) -> Halt {
        let halt = loop {
            let followed = self.memory.follow(
                simd,
                &mut self.grammar,
                &mut self.effects,
                block,
                &mut at,
                &mut self.state,
                spans,
            );
            if let Err(halt) = followed.and_then(|()| self.step(block, &mut at, spans)) {
                break halt;
            }
        };
        self.draft.len = at;
        halt
    }

    /// Has the grammar read up to the next value, remembers what it found, and takes the value.
    #[inline(never)]
    fn step(&mut self, block: &Block, at: &mut usize, spans: &mut Spans) -> Result<(), Halt> {
        let (start, from, edge) = (*at, self.state, &mut self.draft);
        edge.ops.clear();
        *edge = Edge { ops: std::mem::take(&mut edge.ops), ..Edge::new(from) };
        while edge.capture.is_none() && edge.len < LONGEST_LITERAL {
            match self.grammar.token(block, start, edge, spans) {
                Ok(()) => {}
                // The tokens before it count, and the next step meets the problem again.
                Err(_) if edge.len > 0 => break,
                Err(stop) => return Err(stop.into()),
            }
        }
        self.plain_bytes += if block.plain { block.len } else { edge.len };
        if !block.plain && !edge.looks_ahead {
            self.memory.learn(from, &block.bytes[start..start + edge.len], edge);
        }
        self.effects.apply(&edge.ops, &self.grammar, block, start, spans)?;
        (*at, self.state) = (start + edge.len, edge.to);
        if !self.effects.admit(edge.starts_group, edge.member) {
            return Err(self.grammar.repeated(edge.to, block.text(), *at).into());
        }
        if let Some(capture) = edge.capture {
            let (end, kind) = dispatch!(block.level, simd => self.grammar.value(simd, capture.class, block, *at))?;
            capture.take(*at..end, kind, spans);
            (self.effects.value_start, *at) = (*at, end);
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
    // Unlike for `trim_ascii`, a form feed is text, since no grammar passes over it.
    let blanks = block.text()[at..].iter().take_while(|byte| b" \t\r\n".contains(byte));
    let start = at + blanks.count();
    let end = memchr::memchr2(b'\n', b'\r', &block.text()[start..]).map(|len| start + len);
    Some(start..end.or(block.is_last.then_some(block.len))?).filter(|line| !line.is_empty())
}
