//! JSON's values: checking strings and numbers, and decoding escapes.

use fearless_simd::{prelude::*, u8x16, u8x32};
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
    let unit = |at: usize| match *text.get(at..at + 6)? {
        [b'\\', b'u', ref digits @ ..] => digits
            .iter()
            .try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?)),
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
pub(super) fn decode(mut raw: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', raw) {
        let (c, len) = escape(&raw[at..]).unwrap_or(('\\', 1));
        out.extend_from_slice(&raw[..at]);
        match u8::try_from(c) {
            Ok(byte @ ..0x80) => out.push(byte),
            _ => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        raw = &raw[at + len..];
    }
    out.extend_from_slice(raw);
}

#[inline(always)]
pub(super) fn starts_scalar(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'-' | b't' | b'f' | b'n')
}

/// A number, `true`, `false` or `null`.
#[inline(always)]
pub(super) fn scalar<S: Simd>(simd: S, block: &Block, start: usize) -> Result<(usize, Kind), Stop> {
    let at = start + usize::from(block.bytes[start] == b'-');
    let text = &block.bytes[at..at + 32];
    let others = !(u8x16::from_slice(simd, &text[..16]) - b'0').simd_lt(10).to_bitmask();
    let whole = others.trailing_zeros() as usize & 31;
    // Short numbers without an exponent need no second look.
    if whole.wrapping_sub(1) < 15 && (text[0] != b'0' || whole == 1) {
        let fraction = (others & (others - 1)).trailing_zeros() as usize & 31;
        match text[whole] {
            b'.' if fraction > whole + 1
                && fraction < 16
                && text[fraction] | 0x20 != b'e'
                && text[fraction] != 0 =>
            {
                return Ok((at + fraction, Kind::FLOAT));
            }
            b'.' | b'e' | b'E' | 0 => {}
            _ => return Ok((at + whole, Kind::INT)),
        }
    }
    match block.bytes[start..] {
        [b'n', b'u', b'l', b'l', ..] => Ok((start + 4, Kind::NULL)),
        [b't', b'r', b'u', b'e', ..] => Ok((start + 4, Kind::BOOL)),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok((start + 5, Kind::BOOL)),
        _ => number(block, start),
    }
}

#[inline(never)]
fn number(block: &Block, start: usize) -> Result<(usize, Kind), Stop> {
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
