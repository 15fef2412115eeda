//! JSON's values: checking strings and numbers, and decoding escapes.

use std::hint::select_unpredictable;

use fearless_simd::{dispatch, prelude::*, u8x32};
use tamis_expr::convert::is_long_amount;
use tamis_scan::template::Stop;
use tamis_scan::vector::{Window, low_bits};
use tamis_scan::{Block, Kind, Malformed};

use super::naming::{LONG_AMOUNT, PAST_AMOUNT, PAST_DECIMAL, PAST_FLOAT, PAST_INT};
use tamis_expr::simd::level;

/// The rest of a string that starts at `at`, up to its closing quote.
#[inline(always)]
pub(super) fn string<S: Simd>(
    simd: S,
    block: &Block,
    mut at: usize,
) -> Result<(usize, Kind), Stop> {
    let mut kind = Kind::TEXT;
    loop {
        let window = Window::at(simd, block.bytes, at);
        let (mut found, mut next) =
            (window.equal(b'"') | window.equal(b'\\') | window.below(b' '), 64);
        while found != 0 {
            let offset = found.trailing_zeros() as usize;
            let stop = at + offset;
            match block.bytes[stop] {
                b'\\' if let Some((_, len)) = escape(&block.bytes[stop..]) => {
                    found &= !low_bits(offset + len);
                    next = next.max(offset + len);
                    kind |= Kind::ESCAPED;
                }
                b'"' => return Ok((stop, kind)),
                b'\\' => {
                    return Err(malformed(
                        stop,
                        "a string has a bad escape, or half a surrogate pair",
                    ));
                }
                _ if stop >= block.len => return Err(Stop::Incomplete),
                _ => {
                    return Err(malformed(
                        stop,
                        "a string is not closed, or holds a raw control character",
                    ));
                }
            }
        }
        at += next;
    }
}

#[cold]
fn malformed(at: usize, message: &str) -> Stop {
    Malformed::new(at, message).into()
}

/// The code point of the escape at the start of `text`, which is padded, and the escape's length.
/// Which kind comes next cannot be foreseen, so both are worked out.
#[inline(always)]
fn escape(text: &[u8]) -> Option<(u32, usize)> {
    const WRONG: u32 = u32::MAX;
    const SIMPLE: [u32; 256] = {
        let (mut table, pairs, mut at) = ([WRONG; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t", 0);
        while at < pairs.len() {
            table[pairs[at] as usize] = pairs[at + 1] as u32;
            at += 2;
        }
        table
    };
    const HEX: [u32; 256] = {
        let (mut table, mut byte) = ([WRONG; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                table[byte] = value;
            }
            byte += 1;
        }
        table
    };
    let text = text.first_chunk::<12>()?;
    let unit = |at: usize| {
        (0..4).fold(0, |unit, nth| unit | HEX[usize::from(text[at + nth])] << (12 - 4 * nth))
    };
    let is_long = text[1] == b'u';
    match select_unpredictable(is_long, unit(2), SIMPLE[usize::from(text[1])]) {
        code if code & !0x7ff != 0xd800 && code <= 0xffff => {
            Some((code, 2 + 4 * usize::from(is_long)))
        }
        high @ 0xd800..0xdc00 if text[6..8] == *b"\\u" && (0xdc00..0xe000).contains(&unit(8)) => {
            Some((0x10000 + ((high - 0xd800) << 10) + (unit(8) - 0xdc00), 12))
        }
        _ => None,
    }
}

/// A code point's UTF-8 in one word, and its length.
#[inline(always)]
fn utf8(code: u32) -> ([u8; 4], usize) {
    let tail = |shift: u32| 0x80 | (code >> shift) & 0x3f;
    if code > 0xffff {
        return ([0xf0 | code >> 18, tail(12), tail(6), tail(0)].map(|byte| byte as u8), 4);
    }
    let (two, three) =
        (0xc0 | code >> 6 | tail(0) << 8, 0xe0 | code >> 12 | tail(6) << 8 | tail(0) << 16);
    let word =
        select_unpredictable(code < 0x80, code, select_unpredictable(code < 0x800, two, three));
    (word.to_le_bytes(), 1 + usize::from(code >= 0x80) + usize::from(code >= 0x800))
}

/// Appends the text of the checked string that is the first `len` bytes of `padded`.
pub(super) fn decode(padded: &[u8], len: usize, out: &mut Vec<u8>) {
    let start = out.len();
    // The text is no longer than its spelling, so whole vectors can be written and overwritten.
    out.resize(start + len + 64, 0);
    let text = &mut out[start..];
    let written = dispatch!(level(), simd => {
        let (mut from, mut to) = (0, 0);
        while from < len {
            let (base, end) = (from, len.min(from + 64));
            let mut escapes = Window::at(simd, padded, base).equal(b'\\') & low_bits(end - base);
            while escapes != 0 {
                let at = base + escapes.trailing_zeros() as usize;
                text[to..to + 64].copy_from_slice(&padded[from..from + 64]);
                to += at - from;
                let (code, spelled) = escape(&padded[at..]).unwrap_or((b'\\'.into(), 1));
                let (bytes, count) = utf8(code);
                text[to..to + 4].copy_from_slice(&bytes);
                from = at + spelled;
                to += count;
                escapes &= !low_bits(from - base);
            }
            text[to..to + 64].copy_from_slice(&padded[from..from + 64]);
            to += end.saturating_sub(from);
            from = from.max(end);
        }
        to
    });
    out.truncate(start + written);
}

#[inline(always)]
pub(super) fn starts_scalar(byte: u8) -> bool {
    byte.is_ascii_digit() || matches!(byte, b'-' | b't' | b'f' | b'n' | b'N' | b'I')
}

/// Whether a float may round a number with that many digits before its point and bytes in all,
/// even if it has only an amount's four decimals. A float holds any 15 digits.
#[inline(always)]
fn may_be_long_amount(whole_digits: usize, len: usize) -> bool {
    (whole_digits >= 12) & (len >= 17)
}

/// A word, or a number of up to 15 digits before its fraction and with no exponent.
#[inline(always)]
pub(super) fn short_scalar<S: Simd>(simd: S, bytes: &[u8; 64]) -> Option<(usize, Kind)> {
    let (window, sign) = (u8x32::from_slice(simd, &bytes[..32]), usize::from(bytes[0] == b'-'));
    let others = !(window - b'0').simd_lt(10).to_bitmask() & !(sign as u64);
    let whole = others.trailing_zeros() as usize & 63;
    let digits = whole.wrapping_sub(sign);
    if digits.wrapping_sub(1) >= 15 {
        return word(bytes);
    }
    // A fraction is as common in a column as it is rare in another, so this branch is foreseen.
    let (end, kind) = match bytes[whole] {
        b'.' => {
            let end = (others & (others - 1)).trailing_zeros() as usize & 63;
            (end, select_unpredictable(end > whole + 5, Kind::FLOAT | PAST_AMOUNT, Kind::FLOAT))
        }
        _ => (whole, Kind::INT),
    };
    let is_sound = (bytes[sign] != b'0' || digits == 1) & (end != whole + 1) & (end < 32);
    let is_sound = is_sound & !may_be_long_amount(digits, end.wrapping_sub(sign));
    (is_sound && bytes[end] | 0x20 != b'e' && bytes[end] != 0).then_some((end, kind))
}

#[inline(always)]
fn word(bytes: &[u8]) -> Option<(usize, Kind)> {
    match bytes {
        [b'n', b'u', b'l', b'l', ..] => Some((4, Kind::NULL)),
        [b't', b'r', b'u', b'e', ..] => Some((4, Kind::BOOL)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((5, Kind::BOOL)),
        _ => None,
    }
}

/// The length of a float that JSON lacks, but that Python writes.
fn non_finite(bytes: &[u8]) -> Option<usize> {
    let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
    words.find(|word| bytes.starts_with(word.as_bytes())).map(str::len)
}

/// A number, `true`, `false` or `null`.
pub(super) fn scalar(block: &Block, start: usize) -> Result<(usize, Kind), Stop> {
    let (end, kind) = scalar_in(block.bytes, start)?;
    let may_go_on = end == block.len && !block.is_last && block.bytes[end - 1].is_ascii_digit();
    if may_go_on { Err(Stop::Incomplete) } else { Ok((end, kind)) }
}

/// The kind of such a value on its own; null if it is malformed.
pub(super) fn kind_of_scalar(text: &[u8]) -> Kind {
    scalar_in(&[text, &[0; 2]].concat(), 0).map_or(Kind::NULL, |(_, kind)| kind)
}

/// The end and the kind of the value at `start`, in bytes that end with zeros.
#[inline(always)]
fn scalar_in(bytes: &[u8], start: usize) -> Result<(usize, Kind), Stop> {
    if let Some((len, kind)) = word(&bytes[start..]) {
        return Ok((start + len, kind));
    }
    if let Some(len) = non_finite(&bytes[start..]) {
        return Ok((start + len, Kind::FLOAT | PAST_AMOUNT));
    }
    let digits =
        |at: usize| match bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => Err(malformed(at, "expected a value")),
            count => Ok(at + count),
        };
    let first = start + usize::from(bytes[start] == b'-');
    let whole = digits(first)?;
    if bytes[first] == b'0' && whole > first + 1 {
        return Err(malformed(start, "a number must not start with 0"));
    }
    let fraction = if bytes[whole] == b'.' { digits(whole + 1)? } else { whole };
    let has_exponent = bytes[fraction] | 0x20 == b'e';
    let end = if has_exponent {
        digits(fraction + 1 + usize::from(matches!(bytes[fraction + 1], b'+' | b'-')))?
    } else {
        fraction
    };
    let text = || std::str::from_utf8(&bytes[start..end]).unwrap_or_default();
    let kind = if end == whole {
        match text().parse::<i64>() {
            Ok(value) if value.unsigned_abs() <= 1 << 53 => Kind::INT,
            Ok(_) => Kind::INT | PAST_FLOAT,
            Err(_) if whole - first <= 38 => Kind::INT | PAST_FLOAT | PAST_INT,
            Err(_) => Kind::INT | PAST_DECIMAL,
        }
    } else {
        let is_zero = || bytes[first..fraction].iter().all(|byte| matches!(byte, b'0' | b'.'));
        let in_range = |value: f64| value.is_finite() && (value != 0.0 || is_zero());
        let surely_fits = end - fraction < 4 && end - start < 200;
        let is_plain = !has_exponent && end - first <= 35;
        if is_plain && may_be_long_amount(whole - first, end - first) && is_long_amount(text()) {
            Kind::FLOAT | LONG_AMOUNT
        } else if is_plain && end - whole <= 5 {
            Kind::FLOAT
        } else if surely_fits || text().parse().is_ok_and(in_range) {
            Kind::FLOAT | PAST_AMOUNT
        } else {
            Kind::FLOAT | PAST_DECIMAL
        }
    };
    Ok((end, kind))
}
