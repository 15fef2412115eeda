//! One block made of several small documents.
//!
//! Each document is parsed alone, as any other is. Its text and its spans are then moved behind
//! those before it, so that facts, steps and assembly cost once for them all.

use std::mem::{swap, take};
use std::ops::Range;

use fearless_simd::Level;
use tamis_run::Error;

use crate::blocks::{BlockPart, ParsedBlock};
use crate::vector::PADDING;
use crate::{BadValue, Entry, Fields, Kind, Spans};

#[derive(Default)]
pub(crate) struct Gathered {
    text: Vec<u8>,
    parts: Vec<BlockPart>,
    /// As in the spans of the one parser that reads these documents.
    entries: Vec<Vec<Entry>>,
    fields: Fields,
    side: Vec<u8>,
    bad: Vec<(Range<usize>, Error)>,
    bad_values: Vec<BadValue>,
    /// How far it is made of documents that were read to their ends.
    kept: Extent,
}

#[derive(Default, Clone, Copy)]
struct Extent {
    parts: usize,
    records: usize,
    bad: usize,
}

impl Gathered {
    pub(crate) fn len(&self) -> usize {
        self.text.len()
    }

    /// Adds a block of the next document, which has `lines` and `records_before` in front of it.
    pub(crate) fn add(&mut self, block: &ParsedBlock, lines: u64, records_before: u64) {
        let own = &block.parts[0];
        match self.parts.get(self.kept.parts) {
            // What the document's last block left unparsed comes again in this one.
            Some(part) => self.text.truncate(part.start + (own.offset - part.offset) as usize),
            None => {
                // A value from elsewhere stands where its record ends, which must not be in the next.
                self.text.extend((!self.parts.is_empty()).then_some(0));
                let start = self.text.len();
                self.parts.push(BlockPart { start, lines, records_before, ..own.clone() });
            }
        }
        self.add_spans(block.spans, self.text.len() as u32);
        self.text.extend_from_slice(&block.buffer[..block.len]);
    }

    fn add_spans(&mut self, spans: &Spans, shift: u32) {
        self.entries.resize_with(spans.entries.len(), Vec::new);
        let (first_field, side_shift) = (self.fields.ends.len(), self.side.len() as u32);
        let records = self.entries[0].len();
        let moved = |bad: &BadValue| BadValue { record: records + bad.record, ..bad.clone() };
        self.bad_values.extend(spans.bad_values.iter().map(moved));
        // From the last path up, so that each parent still has only the earlier occurrences.
        for (id, (new, node)) in spans.entries.iter().zip(&spans.nodes).enumerate().rev() {
            if new.is_empty() || node.hidden {
                continue;
            }
            // A record's owner is its first field.
            let owners = self.entries.get(node.parent.index()).map_or(first_field, Vec::len) as u32;
            self.entries[id].extend(new.iter().map(|entry| Entry {
                owner: entry.owner.wrapping_add(owners),
                start: entry.start + if entry.kind.has(Kind::SIDE) { side_shift } else { shift },
                ..*entry
            }));
        }
        self.fields.append(&spans.fields, shift);
        self.side.extend_from_slice(&spans.side);
        let shifted =
            |range: &Range<usize>| range.start + shift as usize..range.end + shift as usize;
        self.bad.extend(spans.bad.iter().map(|(range, error)| (shifted(range), error.clone())));
    }

    /// Keeps the document that was last added. Until then, it is no part of the block.
    pub(crate) fn keep(&mut self) {
        let records = self.entries.first().map_or(0, Vec::len);
        self.kept = Extent { parts: self.parts.len(), records, bad: self.bad.len() };
    }

    /// Shows the kept documents as a block in the parser's `spans`, and starts anew.
    pub(crate) fn empty_into<T>(
        &mut self,
        spans: &mut Spans,
        level: Level,
        visit: impl FnOnce(&mut ParsedBlock) -> T,
    ) -> Option<T> {
        let kept = take(&mut self.kept);
        spans.clear();
        self.entries.resize_with(spans.entries.len(), Vec::new);
        self.swap_with(spans);
        spans.truncate(kept.records, usize::MAX);
        spans.bad.truncate(kept.bad);
        let len = self.text.len();
        self.text.resize(len + PADDING, 0);
        let parts = &self.parts[..kept.parts];
        let visited = parts.first().map(|first| {
            let first_record = first.records_before;
            visit(&mut ParsedBlock {
                buffer: &mut self.text,
                len,
                spans,
                parts,
                first_record,
                level,
            })
        });
        spans.clear();
        // Assembly may have added paths.
        self.entries.resize_with(spans.entries.len(), Vec::new);
        self.swap_with(spans);
        self.text.clear();
        self.parts.clear();
        visited
    }

    fn swap_with(&mut self, spans: &mut Spans) {
        swap(&mut self.entries, &mut spans.entries);
        swap(&mut self.fields, &mut spans.fields);
        swap(&mut self.side, &mut spans.side);
        swap(&mut self.bad, &mut spans.bad);
        swap(&mut self.bad_values, &mut spans.bad_values);
    }
}
