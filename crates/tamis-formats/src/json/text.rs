//! JSON's values: checking strings and numbers, and decoding escapes.

use fearless_simd::{prelude::*, u8x32};
use tamis_scan::template::Stop;
use tamis_scan::{Block, Kind, Malformed};

/// The rest of a string that starts at `at`, up to its closing quote.
#[inline(always)]
pub(super) fn string<S: Simd>(
    simd: S,
    block: &Block,
    mut at: usize,
) -> Result<(usize, Kind), Stop> {
    let mut kind = Kind::TEXT;
    loop {
        let window = u8x32::from_slice(simd, &block.bytes[at..at + 32]);
        let found =
            (window.simd_eq(b'"') | window.simd_eq(b'\\') | window.simd_lt(b' ')).to_bitmask();
        if found == 0 {
            at += 32;
            continue;
        }
        at += found.trailing_zeros() as usize;
        match block.bytes[at] {
            b'"' => return Ok((at, kind)),
            b'\\' => match escape(&block.bytes[at..]) {
                Some((_, len)) => (at, kind) = (at + len, kind | Kind::ESCAPED),
                None => {
                    return Err(malformed(
                        at,
                        "a string has a bad escape, or half a surrogate pair",
                    ));
                }
            },
            _ if at >= block.len => return Err(Stop::Incomplete),
            _ => {
                return Err(malformed(
                    at,
                    "a string is not closed, or holds a raw control character",
                ));
            }
        }
    }
}

#[cold]
fn malformed(at: usize, message: &str) -> Stop {
    Malformed::new(at, message).into()
}

/// What the escape at the start of `text` stands for, and its length.
#[inline(always)]
fn escape(text: &[u8]) -> Option<(char, usize)> {
    const SIMPLE: [u8; 256] = {
        let (mut table, pairs, mut at) = ([0; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t", 0);
        while at < pairs.len() {
            table[pairs[at] as usize] = pairs[at + 1];
            at += 2;
        }
        table
    };
    // A table, since a branch on digit or letter cannot be foreseen.
    const HEX: [u8; 256] = {
        let (mut table, mut byte) = ([0xff; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                table[byte] = value as u8;
            }
            byte += 1;
        }
        table
    };
    let unit = |at: usize| match *text.get(at..at + 6)? {
        [b'\\', b'u', ref digits @ ..] => digits.iter().try_fold(0, |unit, digit| {
            Some(unit * 16 + u32::from(Some(HEX[usize::from(*digit)]).filter(|value| *value < 16)?))
        }),
        _ => None,
    };
    match SIMPLE[usize::from(*text.get(1)?)] {
        0 => match unit(0)? {
            high @ 0xd800..0xdc00 => {
                let low = unit(6).filter(|low| (0xdc00..0xe000).contains(low))?;
                Some((char::from_u32(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00))?, 12))
            }
            unit => Some((char::from_u32(unit)?, 6)),
        },
        simple => Some((char::from(simple), 2)),
    }
}

/// Appends the text of a checked string.
pub(super) fn decode(raw: &[u8], out: &mut Vec<u8>) {
    const ONES: u128 = u128::MAX / 0xff;
    // The text is no longer than its spelling, so whole words can be written and then overwritten.
    let (mut from, mut to) = (0, out.len());
    out.resize(to + raw.len(), 0);
    while let Some(&byte) = raw.get(from) {
        if byte == b'\\' {
            let (c, len) = escape(&raw[from..]).unwrap_or(('\\', 1));
            (from, to) = (from + len, to + c.encode_utf8(&mut out[to..]).len());
        } else if let Some(word) = raw[from..].first_chunk::<16>() {
            out[to..to + 16].copy_from_slice(word);
            let word = u128::from_le_bytes(*word) ^ (ONES * u128::from(b'\\'));
            let plain =
                (word.wrapping_sub(ONES) & !word & (ONES * 0x80)).trailing_zeros() as usize / 8;
            (from, to) = (from + plain, to + plain);
        } else {
            out[to] = byte;
            (from, to) = (from + 1, to + 1);
        }
    }
    out.truncate(to);
}

#[inline(always)]
pub(super) fn starts_scalar(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'-' | b't' | b'f' | b'n')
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
        b'.' => ((others & (others - 1)).trailing_zeros() as usize & 63, Kind::FLOAT),
        _ => (whole, Kind::INT),
    };
    let is_sound = (bytes[sign] != b'0' || digits == 1) & (end != whole + 1) & (end < 32);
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

/// A number, `true`, `false` or `null`.
pub(super) fn scalar(block: &Block, start: usize) -> Result<(usize, Kind), Stop> {
    if let Some((len, kind)) = word(&block.bytes[start..]) {
        return Ok((start + len, kind));
    }
    let bytes = block.bytes;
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
    if end == block.len && !block.is_last {
        return Err(Stop::Incomplete);
    }
    let text = || std::str::from_utf8(&bytes[start..end]).unwrap_or_default();
    let kind = if end == whole {
        match text().parse::<i64>() {
            Ok(value) if value.unsigned_abs() <= 1 << 53 => Kind::INT,
            Ok(_) => Kind::INT | Kind::PAST_FLOAT,
            Err(_) if whole - first <= 38 => Kind::INT | Kind::PAST_FLOAT | Kind::PAST_INT,
            Err(_) => Kind::INT | Kind::PAST_DECIMAL,
        }
    } else {
        let is_zero = || bytes[first..fraction].iter().all(|byte| matches!(byte, b'0' | b'.'));
        let in_range = |value: f64| value.is_finite() && (value != 0.0 || is_zero());
        let surely_fits = end - fraction < 4 && end - start < 200;
        if surely_fits || text().parse().is_ok_and(in_range) {
            Kind::FLOAT
        } else {
            Kind::FLOAT | Kind::PAST_DECIMAL
        }
    };
    Ok((end, kind))
}
