//! The fast path: turns 64-byte masks of quotes, delimiters and line ends into field ends.

use fearless_simd::Simd;
use tamis_scan::vector::{Window, low_bits};
use tamis_scan::{Block, Fields};

use super::record::Syntax;

/// Each bit, xored with all the bits below it: for quotes, the bytes that are inside a pair.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// Indexes from the record at `start` until the block ends or a quote stands where the masks
/// cannot be trusted. Adds to `rows`, for each line end, the number of fields up to it.
/// Returns false if it stopped short, for the plain parser to take the next record.
#[inline(always)]
pub(super) fn index<S: Simd>(
    simd: S,
    syntax: Syntax,
    block: &Block,
    start: usize,
    fields: &mut Fields,
    rows: &mut Vec<u32>,
) -> bool {
    // What the byte before the window was, each as bit 0.
    let (mut inside, mut after_break, mut after_closer, mut after_return, mut after_line) =
        (0u64, 1, 0, 0, 1);
    for base in (start..block.len).step_by(64) {
        let (window, present) = (Window::at(simd, block.bytes, base), low_bits(block.len - base));
        let (returns, feeds, quotes) =
            (window.equal(b'\r'), window.equal(b'\n'), window.equal(syntax.quote));
        let mut line_ends = returns | feeds;
        let mut breaks = line_ends | window.equal(syntax.delimiter);
        let (mut strays, mut doubled) = (syntax.escape.map_or(0, |escape| window.equal(escape)), 0);
        if quotes | inside | after_closer != 0 {
            let quoted = prefix_xor(quotes) ^ inside;
            let (openers, closers) = (quotes & quoted, quotes & !quoted);
            (breaks, line_ends) = (breaks & !quoted, line_ends & !quoted);
            let follows_closer = closers << 1 | after_closer;
            doubled = openers & follows_closer;
            strays |= (openers & !(breaks << 1 | after_break | follows_closer))
                | (follows_closer & !(breaks | openers));
            (inside, after_closer) = (((quoted as i64) >> 63) as u64, closers >> 63);
            fields.quote = Some(syntax.quote);
        }
        if let Some(comment) = syntax.comment {
            strays |= window.equal(comment) & (line_ends << 1 | after_line);
        }
        (after_break, after_line) = (breaks >> 63, line_ends >> 63);
        // The line feed of a CRLF ends nothing.
        let ends = breaks & !(feeds & (returns << 1 | after_return));
        after_return = returns >> 63;

        strays &= present;
        let trusted = present & strays.wrapping_sub(1) & !strays;
        let (ends, before) = (ends & trusted, fields.ends.len());
        let fields_before = |bit: u64| before + (ends & (bit - 1)).count_ones() as usize;
        let mut line_ends = line_ends & ends;
        while line_ends != 0 {
            rows.push(fields_before(line_ends & line_ends.wrapping_neg()) as u32 + 1);
            line_ends &= line_ends - 1;
        }
        doubled &= trusted;
        while doubled != 0 {
            fields.mark_escaped(fields_before(doubled & doubled.wrapping_neg()));
            doubled &= doubled - 1;
        }
        tamis_scan::vector::push_positions(simd, &mut fields.ends, base as u32, ends);
        if strays != 0 {
            return false;
        }
    }
    true
}
