//! Text as spans into a byte buffer: what a parser finds, and what conversions and filters read.

#![allow(unsafe_code)]

use std::sync::Arc;

use crate::simd::level;
use arrow::array::{Array, DictionaryArray, Int32Array, NullBufferBuilder, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::Int32Type;
use fearless_simd::dispatch;
use foldhash::HashMap;

/// A stretch of a buffer, or null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    start: u32,
    len_or_null: u32,
}

impl Span {
    const NULL_BIT: u32 = 1 << 31;
    /// Null has length zero, so copy loops need no branch for it.
    pub const NULL: Span = Span { start: 0, len_or_null: Self::NULL_BIT };

    #[inline(always)]
    pub fn new(start: u32, len: u32) -> Self {
        Self { start, len_or_null: len }
    }

    /// The bytes between two separators; null if there are none.
    #[inline(always)]
    pub fn between(before: u32, after: u32) -> Self {
        let len = after - before - 1;
        Self { start: before + 1, len_or_null: len | (len.wrapping_sub(1) & Self::NULL_BIT) }
    }

    /// Without `count` bytes at each end, which it must have.
    #[inline(always)]
    pub fn shrunk(self, count: u32) -> Self {
        Self { start: self.start + count, len_or_null: self.len_or_null - 2 * count }
    }

    /// An empty span that is null when `null` holds, without a branch.
    #[inline(always)]
    pub fn null_if(self, null: bool) -> Self {
        Self { start: self.start, len_or_null: self.len_or_null | (u32::from(null) << 31) }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.len_or_null & Self::NULL_BIT != 0
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start as usize
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.len_or_null & !Self::NULL_BIT) as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn of_array(array: &StringArray) -> Vec<Span> {
        let ends = array.value_offsets();
        let span = |(start, end): (&i32, &i32)| Span::new(*start as u32, (end - start) as u32);
        let mut spans: Vec<_> = ends.iter().zip(&ends[1..]).map(span).collect();
        if let Some(nulls) = array.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| spans[row] = Span::NULL);
        }
        spans
    }
}

/// A column of text. Each span must cover whole UTF-8 characters of `bytes`.
#[derive(Debug, Clone, Copy)]
pub struct Texts<'a> {
    pub bytes: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Texts<'a> {
    /// The bytes of a span; none for null.
    #[inline(always)]
    pub fn bytes_of(&self, span: Span) -> &'a [u8] {
        &self.bytes[span.start()..span.start() + span.len()]
    }

    pub fn str_of(&self, span: Span) -> &'a str {
        std::str::from_utf8(self.bytes_of(span)).unwrap_or("\u{fffd}")
    }

    /// `N` bytes from `start`, which may run past a value's end but not the buffer's.
    #[inline(always)]
    pub fn window<const N: usize>(&self, start: usize) -> Option<[u8; N]> {
        self.bytes.get(start..start + N).and_then(|bytes| bytes.try_into().ok())
    }

    #[inline(always)]
    pub fn nulls(&self) -> Option<NullBuffer> {
        let flags = self.spans.iter().fold(0, |flags, span| flags | span.len_or_null);
        if flags & Span::NULL_BIT == 0 {
            None
        } else {
            Some(self.test(|span| !span.is_null()).into())
        }
    }

    #[inline(always)]
    pub fn test(&self, mut holds: impl FnMut(Span) -> bool) -> BooleanBuffer {
        let mut words = Vec::with_capacity(self.spans.len().div_ceil(64));
        for spans in self.spans.chunks(64) {
            let mut word = 0u64;
            for (bit, span) in spans.iter().enumerate() {
                word |= u64::from(holds(*span)) << bit;
            }
            words.push(word.to_le());
        }
        BooleanBuffer::new(words.into(), 0, self.spans.len())
    }

    pub fn to_array(&self) -> StringArray {
        let mut builder = TextBuilder::default();
        builder.extend(*self);
        builder.finish()
    }

    /// Each value once, in the order of first appearance.
    pub fn to_dictionary(&self) -> DictionaryArray<Int32Type> {
        let (mut short, mut long, mut distinct) =
            (HashMap::default(), HashMap::default(), Vec::new());
        let key = |&span: &Span| {
            let add = || {
                distinct.push(span);
                distinct.len() as i32 - 1
            };
            match self.word_of(span) {
                _ if span.is_null() => 0,
                Some(word) => *short.entry(word).or_insert_with(add),
                None => *long.entry(self.bytes_of(span)).or_insert_with(add),
            }
        };
        let keys = Int32Array::new(self.spans.iter().map(key).collect(), self.nulls());
        DictionaryArray::new(keys, Arc::new(Texts { spans: &distinct, ..*self }.to_array()))
    }

    /// Short text as one number, which spares a call to compare it.
    #[inline(always)]
    fn word_of(&self, span: Span) -> Option<u128> {
        let len = Some(span.len()).filter(|len| *len < 16)?;
        let word = self.window(span.start()).map(u128::from_le_bytes);
        let word = word.unwrap_or_else(|| padded_word(self.bytes_of(span)));
        Some(word & ((1 << (8 * len)) - 1) | (len as u128) << 120)
    }
}

/// Inlined, it would have the usual case load its bytes one by one too.
#[cold]
#[inline(never)]
fn padded_word(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)))
}

/// Builds a string array from spans, with one wide copy for each short value.
#[derive(Debug)]
pub struct TextBuilder {
    offsets: Vec<i32>,
    values: Vec<u8>,
    nulls: NullBufferBuilder,
}

const WIDE: usize = 64;

impl Default for TextBuilder {
    fn default() -> Self {
        Self { offsets: vec![0], values: Vec::new(), nulls: NullBufferBuilder::new(0) }
    }
}

impl TextBuilder {
    /// Makes room for `factor` times what is held now.
    pub fn reserve_times(&mut self, factor: f64) {
        let more = |len: usize| (len as f64 * (factor - 1.0)) as usize + WIDE;
        self.offsets.reserve_exact(more(self.offsets.len()));
        self.values.reserve_exact(more(self.values.len()));
    }

    pub fn extend(&mut self, texts: Texts) {
        dispatch!(level(), _ => self.extend_with_any_vectors(texts));
    }

    #[inline(always)]
    fn extend_with_any_vectors(&mut self, texts: Texts) {
        let (mut total, mut furthest, mut longest) = (0, 0, 0);
        for span in texts.spans {
            total += span.len();
            longest = longest.max(span.len() as u32);
            furthest = furthest.max(span.start() + span.len());
        }
        let end = self.values.len();
        assert!(furthest <= texts.bytes.len(), "a span is outside its buffer");
        assert!(end + total <= i32::MAX as usize, "one batch holds over 2 GiB of text");
        match texts.nulls() {
            Some(nulls) => self.nulls.append_buffer(&nulls),
            None => self.nulls.append_n_non_nulls(texts.spans.len()),
        }
        if total == 0 {
            return self.offsets.resize(self.offsets.len() + texts.spans.len(), end as i32);
        }
        self.values.reserve(total + WIDE);
        self.offsets.reserve(texts.spans.len());
        // A wider copy than the values need crosses more cache lines.
        // SAFETY: the spans have been checked, and the room reserved.
        unsafe {
            match longest {
                ..=16 => self.copy::<16>(texts),
                17..=32 => self.copy::<32>(texts),
                _ => self.copy::<WIDE>(texts),
            }
        }
        self.check_last(texts.spans.len());
    }

    /// # Safety
    ///
    /// Every span is within `texts.bytes`. There is room for their offsets, and for their bytes
    /// and `WIDTH` more.
    #[inline(always)]
    unsafe fn copy<const WIDTH: usize>(&mut self, texts: Texts) {
        // Short values are only copied wide if there is room to read past them.
        let wide_before = (texts.bytes.len() + 1).saturating_sub(WIDTH);
        let (from, to) = (texts.bytes.as_ptr(), self.values.as_mut_ptr());
        let mut end = self.values.len();
        for (span, offset) in texts.spans.iter().zip(self.offsets.spare_capacity_mut()) {
            // SAFETY: there are `WIDTH` bytes to read where that many are, and room to write them.
            unsafe {
                let (from, to) = (from.add(span.start()), to.add(end));
                match span.len() <= WIDTH && span.start() < wide_before {
                    true => to.cast::<[u8; WIDTH]>().write(from.cast::<[u8; WIDTH]>().read()),
                    false => to.copy_from_nonoverlapping(from, span.len()),
                }
            }
            end += span.len();
            offset.write(end as i32);
        }
        // SAFETY: the loop wrote every byte below `end`, and an offset for every span.
        unsafe {
            self.values.set_len(end);
            self.offsets.set_len(self.offsets.len() + texts.spans.len());
        }
    }

    /// Any safe code can make spans, so each value is checked to be UTF-8 while it is in cache.
    #[inline(always)]
    fn check_last(&mut self, count: usize) {
        let starts = &self.offsets[self.offsets.len() - count - 1..];
        let added = &self.values[starts[0] as usize..];
        // Empty values at the end start past the last byte.
        let last = self.values.len().saturating_sub(1);
        let starts = &starts[..starts.partition_point(|start| *start as usize <= last)];
        let splits =
            |found: bool, start: &i32| found | (self.values[*start as usize] & 0xc0 == 0x80);
        if !added.is_ascii()
            && (simdutf8::basic::from_utf8(added).is_err() || starts.iter().fold(false, splits))
        {
            // The panic may be caught, and the builder finished.
            *self = Self::default();
            panic!("a span does not cover whole UTF-8 characters");
        }
    }

    pub fn finish(mut self) -> StringArray {
        // SAFETY: offsets start at zero and only grow, and each value was checked as it was added.
        let array = unsafe {
            let offsets = OffsetBuffer::new_unchecked(self.offsets.into());
            StringArray::new_unchecked(offsets, self.values.into(), self.nulls.finish())
        };
        debug_assert!(array.to_data().validate_full().is_ok());
        array
    }
}
