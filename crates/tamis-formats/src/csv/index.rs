//! The fast path: turns 64-byte masks of quotes, delimiters and line ends into field ends.

use fearless_simd::Simd;
use tamis_scan::vector::{Positions, Window};
use tamis_scan::{Block, Fields};

use super::record::{NONE, Syntax};

/// Each bit, xored with all the bits below it: for quotes, the bytes that are inside a pair.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

pub(super) struct Indexed {
    /// How many line ends were found.
    pub lines: usize,
    /// False if it stopped short, for the plain parser to take the next record.
    pub is_whole: bool,
}

/// Indexes from the record at `start` until the block ends or a quote stands where the masks
/// cannot be trusted. `RARE` says that there are escapes or comments.
#[inline(always)]
pub(super) fn index<S: Simd, const RARE: bool>(
    simd: S,
    syntax: &Syntax,
    block: &Block,
    start: usize,
    fields: &mut Fields,
) -> Indexed {
    let Syntax { quote, escape, comment, inline_comment, .. } = *syntax;
    let delimiter = syntax.delimiter.byte().unwrap_or(NONE);
    let (mut positions, mut lines) = (Positions::new(&mut fields.ends), 0);
    // The masks of the window before, of which the top bit matters.
    let (mut last_breaks, mut last_line_ends) = (u64::MAX, u64::MAX);
    let (mut last_closers, mut last_returns, mut inside) = (0u64, 0u64, 0u64);
    let after = |bits: u64, last: u64| bits << 1 | last >> 63;
    let windows = block.bytes[start..].chunks_exact(64).take((block.len - start).div_ceil(64));
    for (number, window) in windows.enumerate() {
        let window = Window::at(simd, window, 0);
        let (returns, feeds, quotes) =
            (window.equal(b'\r'), window.equal(b'\n'), window.equal(quote));
        let mut line_ends = returns | feeds;
        let mut breaks = line_ends | window.equal(delimiter);
        let (mut irregular, mut doubled, mut quoted) = (0, 0, 0);
        if quotes | inside | last_closers >> 63 != 0 {
            quoted = prefix_xor(quotes) ^ inside;
            let (openers, closers) = (quotes & quoted, quotes & !quoted);
            breaks &= !quoted;
            line_ends &= !quoted;
            let follows_closer = after(closers, last_closers);
            doubled = openers & follows_closer;
            irregular = (openers & !(after(breaks, last_breaks) | follows_closer))
                | (follows_closer & !(breaks | openers));
            // All ones if the window ends inside quotes.
            inside = ((quoted as i64) >> 63) as u64;
            last_closers = closers;
            fields.has_markup = true;
        }
        if RARE {
            irregular |= window.equal(escape.unwrap_or(NONE));
            irregular |= window.equal(comment.unwrap_or(NONE)) & after(line_ends, last_line_ends);
            irregular |= window.equal(inline_comment.unwrap_or(NONE)) & !quoted;
        }
        // The line feed of a CRLF ends nothing.
        let mut ends = breaks & !(feeds & after(returns, last_returns));
        last_breaks = breaks;
        last_line_ends = line_ends;
        last_returns = returns;
        if irregular | doubled != 0 {
            let trusted = irregular.wrapping_sub(1) & !irregular;
            ends &= trusted;
            doubled &= trusted;
            while doubled != 0 {
                let before = ends & doubled.wrapping_sub(1) & !doubled;
                fields.escaped.insert(positions.count() + before.count_ones() as usize);
                doubled &= doubled - 1;
            }
        }
        lines += (line_ends & ends).count_ones() as usize;
        positions.push(simd, (start + 64 * number) as u32, ends);
        if irregular != 0 {
            return Indexed { lines, is_whole: false };
        }
    }
    Indexed { lines, is_whole: true }
}
