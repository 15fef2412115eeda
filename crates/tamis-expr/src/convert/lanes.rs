//! Reads the plainest numbers, dates and booleans 64 at a time.
//!
//! Each reader loads a word or two for every value, and then does the same branch-free arithmetic
//! on all of them, which the compiler turns into vector code for each CPU level.

use fearless_simd::dispatch;

use crate::simd::level;
use crate::text::{Span, Texts};

const LANES: usize = 64;
pub(super) const ONES: u64 = u64::MAX / 0xff;

/// What one of these readers made of a column.
pub(super) struct Bulk<T> {
    /// One for each span. That of a missed row means nothing.
    pub values: Vec<T>,
    /// The rows that have to be read another way, in order.
    pub missed: Vec<usize>,
}

/// Whether the first values are mostly too long for these readers.
pub(super) fn are_long(texts: &Texts) -> bool {
    texts.spans.iter().take(8).filter(|span| span.len() > 15).count() > 4
}

/// For each value: the 16 bytes that end where it does, its length, and its first byte.
struct Words {
    high: [u64; LANES],
    low: [u64; LANES],
    len: [u64; LANES],
    first: [u64; LANES],
}

/// `read` is given a lane of [`Words`], in the order of its fields. It returns the value, and
/// whether it could read it.
#[inline(always)]
fn read_all<T: Copy + Default>(
    texts: &Texts,
    read: impl Fn(u64, u64, u64, u64) -> (T, bool),
) -> Bulk<T> {
    let (mut values, mut missed) = (Vec::with_capacity(texts.spans.len()), Vec::new());
    let mut words = Words { high: [0; LANES], low: [0; LANES], len: [0; LANES], first: [0; LANES] };
    let (mut found, mut good) = ([T::default(); LANES], [0u64; LANES]);
    for spans in texts.spans.chunks(LANES) {
        load(texts.bytes, spans, &mut words);
        if words.len.iter().fold(0, |all, len| all | len) < 8 {
            // Told that the values fit the low word, the compiler leaves out half of the work.
            for lane in 0..LANES {
                let (value, is_good) =
                    read(0, words.low[lane], words.len[lane] & 7, words.first[lane]);
                (found[lane], good[lane]) = (value, u64::from(is_good));
            }
        } else {
            for lane in 0..LANES {
                let (value, is_good) =
                    read(words.high[lane], words.low[lane], words.len[lane], words.first[lane]);
                (found[lane], good[lane]) = (value, u64::from(is_good));
            }
        }
        if good[..spans.len()].iter().fold(1, |all, good| all & good) == 0 {
            let mut bad = (0..spans.len()).fold(0, |bad, lane| bad | (good[lane] ^ 1) << lane);
            while bad != 0 {
                missed.push(values.len() + bad.trailing_zeros() as usize);
                bad &= bad - 1;
            }
        }
        values.extend_from_slice(&found[..spans.len()]);
    }
    Bulk { values, missed }
}

#[inline(always)]
fn load(bytes: &[u8], spans: &[Span], words: &mut Words) {
    for (lane, span) in spans.iter().enumerate().take(LANES) {
        // A value too near the start of the buffer gets a length that nothing accepts.
        let window = bytes
            .get((span.start() + span.len()).wrapping_sub(16)..)
            .and_then(<[u8]>::first_chunk::<16>);
        let (window, len) = window.map_or((&[0; 16], 0), |window| (window, span.len()));
        let word = u128::from_le_bytes(*window);
        (words.high[lane], words.low[lane]) = (word as u64, (word >> 64) as u64);
        (words.len[lane], words.first[lane]) =
            (len as u64, window[16usize.wrapping_sub(len) % 16].into());
    }
}

/// The top bit of each byte that does not hold 0 to 9.
#[inline(always)]
pub(super) fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80)
}

/// The value of eight bytes that each hold 0 to 9, the most significant first in memory.
#[inline(always)]
pub(super) fn eight_digits(word: u64) -> u64 {
    let pairs = word.wrapping_mul(10).wrapping_add(word >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = pairs.wrapping_mul(100).wrapping_add(pairs >> 16);
    (quads & 0xffff) * 10_000 + ((quads >> 32) & 0xffff)
}

#[inline(always)]
fn sixteen_digits(high: u64, low: u64) -> i64 {
    (eight_digits(high) as u32 as u64 * 100_000_000 + eight_digits(low)) as i64
}

/// The last `count` bytes as digits, with zeros before them.
#[inline(always)]
fn digits(high: u64, low: u64, count: u64) -> (u64, u64) {
    let last = |word: u64, count: u64| {
        (word ^ (ONES * 0x30)) & !u64::MAX.unbounded_shr((count * 8) as u32)
    };
    (last(high, count.saturating_sub(8).min(8)), last(low, count.min(8)))
}

/// `-?digits`, up to 16 bytes.
pub(super) fn integers(texts: &Texts) -> Bulk<i64> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, first| {
        let negative = u64::from(first == u64::from(b'-'));
        let (high, low) = digits(high, low, len.saturating_sub(negative));
        let value = sixteen_digits(high, low);
        let is_good = (non_digits(high) | non_digits(low) == 0) & (len > negative) & (len <= 16);
        (if negative == 1 { -value } else { value }, is_good)
    }))
}

/// `-?digits(mark digits)?`, up to 15 bytes with up to 7 decimals.
struct Marked {
    negative: u64,
    /// The digits without the mark.
    high: u64,
    low: u64,
    /// A 1 in the byte of the mark, if there is one.
    unit: u64,
    is_good: bool,
}

#[inline(always)]
fn marked(high: u64, low: u64, len: u64, first: u64, mark: u8) -> Marked {
    let negative = u64::from(first == u64::from(b'-'));
    let (high, low) = digits(high, low, len.saturating_sub(negative));
    let unit = (non_digits(low) & non_digits(low).wrapping_neg()) >> 7;
    let (before, at) = (unit.wrapping_sub(1), unit.wrapping_mul(0xff));
    let is_mark = (low ^ (ONES * u64::from(mark ^ 0x30))) & at == 0;
    let joined = (high << 8, (low & before) << 8 | high >> 56 | low & !(before | at));
    let (high, low) = if unit == 0 { (high, low) } else { joined };
    let has_digits = len > negative + u64::from(unit != 0);
    let is_good = is_mark & (non_digits(high) | non_digits(low) == 0) & has_digits & (len <= 15);
    Marked { negative, high, low, unit, is_good }
}

/// Both sides of the one division are exact, so it is correctly rounded.
pub(super) fn floats(texts: &Texts, mark: u8) -> Bulk<f64> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, first| {
        let Marked { negative, high, low, unit, is_good } = marked(high, low, len, first, mark);
        let exact = |word: u64| f64::from(eight_digits(word) as i32);
        let value = (exact(high) * 1e8 + exact(low)) / exact(if unit == 0 { 1 << 56 } else { unit });
        (f64::from_bits(value.to_bits() | negative << 63), is_good)
    }))
}

/// Each number's digits, shifted over three bits that count its decimals. A missed one is zero.
pub(super) fn decimals(texts: &Texts, mark: u8) -> Bulk<i64> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, first| {
        let Marked { negative, high, low, unit, is_good } = marked(high, low, len, first, mark);
        let value = sixteen_digits(high, low);
        let places = (unit.wrapping_mul(0x0706_0504_0302_0100) >> 56) as i64;
        let signed = if negative == 1 { -value } else { value };
        (if is_good { signed << 3 | places } else { 0 }, is_good)
    }))
}

/// `true` and `false` in any case, as 1 and 0; with `digits`, also those.
pub(super) fn booleans(texts: &Texts, digits: bool) -> Bulk<u8> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |_, low, len, _| {
        let lower = low | (ONES * 0x20);
        let is_true = (len == 4) & (lower >> 32 == u64::from_le_bytes(*b"true\0\0\0\0"));
        let is_false = (len == 5) & (lower >> 24 == u64::from_le_bytes(*b"false\0\0\0"));
        let is_digit = digits & (len == 1) & (low >> 57 == u64::from(b'0' >> 1));
        (u8::from(is_true | (is_digit & (low >> 56 & 1 == 1))), is_true | is_false | is_digit)
    }))
}

/// The rows that are not up to 15 digits without a leading zero. With `signed` they may have a
/// minus, and with `scale` a point before at most that many decimals, or seven.
pub(super) fn unusual_numbers(texts: &Texts, signed: bool, scale: Option<u8>) -> Vec<usize> {
    let minus = if signed { u64::from(b'-') } else { u64::MAX };
    // A point in each byte that may hold one. The others are zero, which matches no mark.
    let marks =
        scale.map_or(0, |scale| (ONES * u64::from(b'.' ^ 0x30)) << (8 * (7 - scale.min(7))));
    let checked = dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, first| {
        let count = len.wrapping_sub(u64::from(first == minus));
        let (high, low) = digits(high, low, count);
        let mark = ((non_digits(low) & non_digits(low).wrapping_neg()) >> 7).wrapping_mul(0xff);
        let byte = |from_end: u64| (if from_end > 8 { high } else { low }) >> (16u64.wrapping_sub(from_end) % 8 * 8) & 0xff;
        let is_padded = (count > 1) & (byte(count) == 0) & (byte(count.wrapping_sub(1)) < 10);
        let is_plain = ((low ^ marks) & mark == 0) & (non_digits(high) | non_digits(low & !mark) == 0);
        ((), is_plain & !is_padded & (count > u64::from(mark != 0)) & (len <= 15) & (len > 0))
    }));
    checked.missed
}

/// `HH:MM:SS` with up to six decimals, in microseconds.
pub(super) fn times(texts: &Texts) -> Bulk<i64> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, _| {
        let before = 16u64.wrapping_sub(len).wrapping_mul(8) as u32;
        let clock = high.unbounded_shr(before) | low.unbounded_shl(64u32.wrapping_sub(before));
        let clock = clock ^ u64::from_le_bytes(*b"00:00:00");
        let rest = low.unbounded_shr(before) ^ u64::from_le_bytes(*b".0000000").unbounded_shl(before).unbounded_shr(before);
        let pair = |at: u64| (clock >> at & 0xf) * 10 + (clock >> (at + 8) & 0xf);
        let (hour, minute, second) = (pair(0), pair(24), pair(48));
        let is_laid_out = non_digits(clock) | non_digits(rest) | clock & 0x0000_ff00_00ff_0000 | rest & 0xff == 0;
        let fits = (hour < 24) & (minute < 60) & (second < 60) & ((len == 8) | (len.wrapping_sub(10) < 6));
        (((hour * 3600 + minute * 60 + second) * 1_000_000 + eight_digits(rest << 8)) as i64, is_laid_out & fits)
    }))
}

/// A date and a time, as [`dates`] and [`times`] read them, in microseconds since 1970.
pub(super) fn datetimes(texts: &Texts) -> Bulk<i64> {
    let cut = |span: &Span| match texts.bytes_of(*span).get(10) {
        Some(b'T' | b' ') => {
            let start = span.start() as u32;
            (Span::new(start, 10), Span::new(start + 11, span.len() as u32 - 11))
        }
        _ => (Span::NULL, Span::NULL),
    };
    let (days, clocks): (Vec<_>, Vec<_>) = texts.spans.iter().map(cut).unzip();
    let Bulk { values: days, mut missed } = dates(&Texts { spans: &days, ..*texts });
    let Bulk { values: mut micros, missed: others } = times(&Texts { spans: &clocks, ..*texts });
    for (micros, days) in micros.iter_mut().zip(days) {
        *micros = micros.wrapping_add(i64::from(days).wrapping_mul(86_400_000_000));
    }
    missed.extend(others);
    missed.sort();
    missed.dedup();
    Bulk { values: micros, missed }
}

/// `YYYY-MM-DD` as days since 1970, but for leap days.
pub(super) fn dates(texts: &Texts) -> Bulk<i32> {
    dispatch!(level(), _ => read_all(texts, #[inline(always)] |high, low, len, _| {
        let (century, rest) = ((high >> 48) ^ 0x3030, low ^ u64::from_le_bytes(*b"00-00-00"));
        let is_laid_out = (non_digits(century) | non_digits(rest) | rest & 0x0000_ff00_00ff_0000 == 0) & (len == 10);
        let pair = |word: u64| (word as u32 & 0xf) * 10 + ((word >> 8) as u32 & 0xf);
        let (year, month, day) = (pair(century) * 100 + pair(rest), pair(rest >> 24), pair(rest >> 48));
        let length = if month == 2 { 28 } else { 30 + ((month ^ month >> 3) & 1) };
        let exists = (year > 0) & (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < length);
        (super::temporal::day_number(year, month, day), is_laid_out & exists)
    }))
}
