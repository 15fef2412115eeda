//! Checks the characters of values, and finds their ends.

use std::sync::Arc;

use fearless_simd::prelude::*;
use tamis_scan::template::Stop;
use tamis_scan::vector::Window;
use tamis_scan::{Block, Kind, Malformed};

use super::short_references;
use super::text::{Entities, QUOTED, markup_len};

pub(super) const CDATA_START: &[u8] = b"<![CDATA[";
pub(super) const CDATA_END: &[u8] = b"]]>";

/// Where the first `]]>` from `at` on starts, if it is within `len` bytes of `padded`.
#[inline(always)]
pub(super) fn cdata_end<S: Simd>(
    simd: S,
    padded: &[u8],
    mut at: usize,
    len: usize,
) -> Option<usize> {
    while at < len {
        let found = Window::at(simd, padded, at).equal(b']')
            & Window::at(simd, padded, at + 1).equal(b']')
            & Window::at(simd, padded, at + 2).equal(b'>');
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize)
                .filter(|end| end + CDATA_END.len() <= len);
        }
        at += 64;
    }
    None
}

/// The first of a window's `found` bytes that starts no short reference. Those that do are noted in
/// `kind`, as `escaped`.
#[inline(always)]
fn past_references(
    padded: &[u8],
    start: usize,
    mut found: u64,
    escaped: Kind,
    kind: &mut Kind,
) -> Option<usize> {
    while found != 0 {
        let at = start + found.trailing_zeros() as usize;
        if short_references::at(padded, at).is_none() {
            return Some(at);
        }
        *kind |= escaped;
        found &= found - 1;
    }
    None
}

#[derive(Debug, Clone)]
pub(super) struct Checker {
    pub entities: Arc<Entities>,
}

impl Checker {
    /// Character data up to the next tag, through any comments and CDATA sections.
    #[inline(always)]
    pub(super) fn content<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        start: usize,
    ) -> Result<(usize, Kind), Stop> {
        let (mut at, mut kind) = (start, Kind::TEXT);
        loop {
            // Zero is a block's padding.
            let Window(bytes) = Window::at(simd, block.bytes, at);
            let markup = bytes.simd_eq(b'<') | bytes.simd_eq(b'>') | bytes.simd_eq(b'&');
            let found = (markup | bytes.simd_eq(b'\r') | bytes.simd_eq(0)).to_bitmask();
            let Some(special) = past_references(block.bytes, at, found, Kind::ESCAPED, &mut kind)
            else {
                at += 64;
                continue;
            };
            at = special;
            at += match block.bytes[at..at + 2] {
                [b'<', next] if !matches!(next, b'!' | b'?' | 0) => return Ok((at, kind)),
                [b'>', _] if block.bytes[start..=at].ends_with(CDATA_END) => {
                    return Err(Malformed::new(at - 2, "]]> is not allowed in text").into());
                }
                [b'>', _] => {
                    at += 1;
                    continue;
                }
                [b'\r', _] => 1,
                _ if block.bytes[at..].starts_with(CDATA_START) => {
                    let end = cdata_end(simd, block.bytes, at + CDATA_START.len(), block.len);
                    end.ok_or(Stop::Incomplete)? + CDATA_END.len() - at
                }
                _ => self.special(block.text(), at)?,
            };
            kind |= Kind::ESCAPED;
        }
    }

    /// An attribute's value, up to its closing quote.
    #[inline(always)]
    pub(super) fn attribute<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        mut at: usize,
        quote: u8,
    ) -> Result<(usize, Kind), Stop> {
        let (mut kind, escaped) = (Kind::TEXT, Kind::ESCAPED | QUOTED);
        loop {
            let Window(bytes) = Window::at(simd, block.bytes, at);
            let markup = bytes.simd_eq(quote) | bytes.simd_eq(b'<') | bytes.simd_eq(b'&');
            let found = (markup | bytes.simd_lt(b' ')).to_bitmask();
            let Some(special) = past_references(block.bytes, at, found, escaped, &mut kind) else {
                at += 64;
                continue;
            };
            at = match block.bytes[special] {
                byte if byte == quote => return Ok((special, kind)),
                b'<' => {
                    return Err(Malformed::new(
                        special,
                        "a < in an attribute's value must be written &lt;",
                    )
                    .into());
                }
                _ => special + self.special(block.text(), special)?,
            };
            kind |= escaped;
        }
    }

    /// The length of whatever else stopped a scan short of its terminator.
    #[inline(never)]
    fn special(&self, text: &[u8], at: usize) -> Result<usize, Stop> {
        match text[at..] {
            [] | [b'<'] => Err(Stop::Incomplete),
            [b'<', ..] => markup_len(text, at, true),
            [b'&', ..] => Ok(self.entities.reference(text, at)?.1),
            _ => Ok(1),
        }
    }
}
