//! Makes text of content that has been checked, or of an attribute's value.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use memchr::memmem;
use quick_xml::parser::{ElementParser, Parser};
use tamis_expr::simd::level;
use tamis_scan::Kind;
use tamis_scan::vector::{PADDING, Window, low_bits};

use super::checker::{CDATA_END, CDATA_START, cdata_end};
use super::short_references;
use super::text::{Entities, QUOTED, Referent, TOKENS, is_space};

/// How much is decoded at once. Its text is no longer, so the room for that can be made first.
const STRETCH: usize = 512;

impl Entities {
    /// Appends the text of the first `len` bytes: content, without its tags, or an attribute's value.
    /// It is quicker if [`PADDING`] more follow them.
    pub(crate) fn decode(&self, bytes: &[u8], len: usize, kind: Kind, out: &mut Vec<u8>) {
        if bytes.len() < len + PADDING {
            return self.decode(&[&bytes[..len], &[0; PADDING]].concat(), len, kind, out);
        }
        let start = out.len();
        dispatch!(level(), simd => self.unescape(simd, bytes, len, kind.has(QUOTED), out));
        if kind.has(TOKENS) {
            let value = out.split_off(start);
            let tokens = value.split(|byte| *byte == b' ').filter(|token| !token.is_empty());
            out.extend(tokens.collect::<Vec<_>>().join(&b' '));
        }
    }

    #[inline(always)]
    fn unescape<S: Simd>(
        &self,
        simd: S,
        padded: &[u8],
        len: usize,
        is_attribute: bool,
        out: &mut Vec<u8>,
    ) {
        let mut from = 0;
        while from < len {
            if padded[from..len].starts_with(CDATA_START) {
                let start = from + CDATA_START.len();
                let end = cdata_end(simd, padded, start, len).unwrap_or(len);
                copy_lines(&padded[start..end], out);
                from = end + CDATA_END.len();
                continue;
            }
            let end = len.min(from + STRETCH);
            from = unescape_short(simd, padded, from..end, is_attribute, out);
            if from < end && !padded[from..len].starts_with(CDATA_START) {
                from += self.unescape_rarer(&padded[from..len], is_attribute, out);
            }
        }
    }

    /// Appends what the start of `raw` stands for, and returns the length of that start.
    fn unescape_rarer(&self, raw: &[u8], is_attribute: bool, out: &mut Vec<u8>) -> usize {
        let until = |from: usize, end: &[u8]| {
            memmem::find(&raw[from..], end).map_or(raw.len(), |at| from + at + end.len())
        };
        let shown = |byte: u8| if is_attribute && is_space(byte) { b' ' } else { byte };
        match raw {
            [b'\r', b'\n', ..] => {}
            [b'\r', ..] => out.push(shown(b'\n')),
            [b'&', ..] => match self.reference(raw, 0) {
                Ok((Referent::Text(text), len)) => {
                    out.extend(text.bytes().map(shown));
                    return len;
                }
                Ok((Referent::Char(c), len)) => {
                    out.extend(c.encode_utf8(&mut [0; 4]).bytes());
                    return len;
                }
                Err(_) => {}
            },
            [b'<', b'!', b'-', b'-', ..] => return until(4, b"-->"),
            [b'<', b'?', ..] => return until(2, b"?>"),
            [b'<', ..] => return ElementParser::default().feed(raw).map_or(raw.len(), |at| at + 1),
            _ => out.push(shown(raw[0])),
        }
        1
    }
}

/// Appends plain text and short references, and returns where those end. Whole vectors are written,
/// and then overwritten.
#[inline(always)]
fn unescape_short<S: Simd>(
    simd: S,
    padded: &[u8],
    stretch: Range<usize>,
    is_attribute: bool,
    out: &mut Vec<u8>,
) -> usize {
    let (mut from, mut to) = (stretch.start, out.len());
    out.resize(to + stretch.len() + 64, 0);
    let text = out.as_mut_slice();
    'windows: while from < stretch.end {
        let (base, end) = (from, stretch.end.min(from + 64));
        let Window(bytes) = Window::at(simd, padded, base);
        let spaces = if is_attribute { bytes.simd_lt(b' ') } else { bytes.simd_eq(b'\r') };
        let mut found = (spaces | bytes.simd_eq(b'&') | bytes.simd_eq(b'<')).to_bitmask()
            & low_bits(end - base);
        while found != 0 {
            let at = base + found.trailing_zeros() as usize;
            text[to..to + 64].copy_from_slice(&padded[from..from + 64]);
            (to, from) = (to + at - from, at);
            let Some(reference) = short_references::at(padded, at) else { break 'windows };
            text[to] = reference.byte;
            (to, from) = (to + 1, at + reference.len);
            found &= found - 1;
        }
        text[to..to + 64].copy_from_slice(&padded[from..from + 64]);
        (to, from) = (to + end.saturating_sub(from), from.max(end));
    }
    out.truncate(to);
    from
}

/// Appends text with a line feed for each line end.
fn copy_lines(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\r', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        out.extend((!text.starts_with(b"\n")).then_some(b'\n'));
    }
    out.extend_from_slice(text);
}
