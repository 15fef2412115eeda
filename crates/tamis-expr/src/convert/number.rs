//! Reading numbers: a word-at-a-time path for short plain ones, and the full grammar behind it.

use super::Mark;
use super::lanes::{ONES, eight_digits, non_digits};
use crate::text::{Span, Texts};

/// A number of up to 16 digits, as `±mantissa / 10^decimals`.
#[derive(Debug, Clone, Copy)]
pub(super) struct ShortNumber {
    pub negative: bool,
    pub mantissa: u64,
    pub decimals: usize,
    pub has_mark: bool,
}

pub(super) const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The hyphen, the minus sign, and the dashes that stand in for one.
pub(super) const MINUS_SIGNS: [char; 9] = [
    '-', '\u{2212}', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{fe63}',
    '\u{ff0d}',
];

/// A `mark` that matches nothing, since only bytes that are no digits are compared with it.
pub(super) const NO_MARK: u8 = b'0';

impl ShortNumber {
    /// Reads `-?digits(mark digits)?` if it fits 16 bytes after its sign.
    #[inline(always)]
    pub(super) fn read(texts: &Texts, span: Span, mark: u8) -> Option<ShortNumber> {
        const ONES: u128 = u128::MAX / 0xff;
        let non_digits = |word: u128| (word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80);
        let value = |word: u128| {
            eight_digits(word as u64) * 100_000_000 + eight_digits((word >> 64) as u64)
        };

        let negative = *texts.bytes.get(span.start())? == b'-';
        let len = span.len().wrapping_sub(usize::from(negative));
        if len.wrapping_sub(1) >= 16 {
            return None;
        }
        let window = texts.window::<16>(span.start() + usize::from(negative))?;
        // The shift drops what follows the number and pads it with leading zeros.
        let word = (u128::from_le_bytes(window) ^ (ONES * 0x30)) << (8 * (16 - len));
        if non_digits(word) == 0 {
            return Some(ShortNumber {
                negative,
                mantissa: value(word),
                decimals: 0,
                has_mark: false,
            });
        }
        let at = non_digits(word).trailing_zeros() as usize / 8;
        let joined = (word & ((1 << (8 * at)) - 1)) << 8 | word & ((u128::MAX << 8) << (8 * at));
        let is_mark = (word >> (8 * at)) as u8 == mark ^ 0x30;
        (is_mark && non_digits(joined) == 0 && len > 1).then(|| ShortNumber {
            negative,
            mantissa: value(joined),
            decimals: 15 - at,
            has_mark: true,
        })
    }

    /// Reads the same with the other mark between thousands, if it has up to 15 digits.
    #[inline(never)]
    pub(super) fn read_grouped(text: &[u8], mark: u8) -> Option<ShortNumber> {
        let group_mark = (mark != NO_MARK).then_some(mark ^ b'.' ^ b',')?;
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let whole = unsigned.iter().position(|byte| *byte == mark).unwrap_or(unsigned.len());
        let (mut mantissa, mut digits) = (0u64, 0);
        for (at, &byte) in unsigned.iter().enumerate() {
            if at < whole && (whole - at) % 4 == 0 {
                if byte != group_mark {
                    return None;
                }
            } else if at != whole {
                if !byte.is_ascii_digit() || digits >= 15 {
                    return None;
                }
                mantissa = mantissa * 10 + u64::from(byte - b'0');
                digits += 1;
            }
        }
        (whole > 4 && matches!(unsigned[0], b'1'..=b'9')).then(|| ShortNumber {
            negative: unsigned.len() < text.len(),
            mantissa,
            decimals: unsigned.len().saturating_sub(whole + 1),
            has_mark: whole < unsigned.len(),
        })
    }

    #[inline(always)]
    pub(super) fn to_int(self) -> Option<i64> {
        let mut value = self.mantissa;
        if self.has_mark {
            let unit = POWERS_OF_TEN[self.decimals & 15];
            value = value.is_multiple_of(unit).then(|| value / unit)?;
        }
        Some(if self.negative { -(value as i64) } else { value as i64 })
    }

    /// Both operands are exact below 2^53, so the one division is correctly rounded.
    #[inline(always)]
    pub(super) fn to_float(self) -> Option<f64> {
        let value = self.mantissa as i64 as f64 / POWERS_OF_TEN[self.decimals & 15] as i64 as f64;
        let signed = f64::from_bits(value.to_bits() | u64::from(self.negative) << 63);
        (self.mantissa < 1 << 53).then_some(signed)
    }

    #[inline(always)]
    pub(super) fn to_decimal(self, scale: i8) -> Option<i128> {
        let unit = POWERS_OF_TEN.get((scale as usize).checked_sub(self.decimals)?)?;
        let value = i128::from(self.mantissa) * i128::from(*unit);
        Some(if self.negative { -value } else { value })
    }
}

/// A float with all of its digits: up to 7, a mark, and 8 to 16 more, but at most 19 in all.
#[inline(always)]
pub(super) fn read_long_float(texts: &Texts, span: Span, mark: u8) -> Option<f64> {
    let word = |start| Some(u64::from_le_bytes(texts.window(start)?) ^ (ONES * 0x30));
    let negative = *texts.bytes.get(span.start())? == b'-';
    let (start, end) = (span.start() + usize::from(negative), span.start() + span.len());
    let head = word(start)?;
    let whole = non_digits(head).trailing_zeros() as usize / 8;
    let decimals = end.wrapping_sub(start + whole + 1);
    if !(1..8).contains(&whole) || !(8..=16).contains(&decimals) || whole + decimals > 19 {
        return None;
    }
    let high = word(start + whole + 1)?.unbounded_shl(8 * (16 - decimals as u32));
    let low = word(end - 8)?;
    if (head >> (8 * whole)) as u8 != mark ^ 0x30 || non_digits(high) | non_digits(low) != 0 {
        return None;
    }
    let mantissa = eight_digits(head << (64 - 8 * whole)) * POWERS_OF_TEN[decimals]
        + (eight_digits(high) * 100_000_000 + eight_digits(low));
    let shift = std::num::NonZero::new(mantissa)?.leading_zeros();
    // The quotient has 63 bits or more, so its last can stand for the remainder when it is rounded.
    let unit = POWERS_OF_TEN[decimals];
    let (dividend, divisor) = (u128::from(mantissa << shift) << 63, unit << unit.leading_zeros());
    let quotient = (dividend / u128::from(divisor)) as u64;
    let has_rest = (dividend as u64).wrapping_sub(quotient.wrapping_mul(divisor)) != 0;
    let exponent = 1023 + unit.leading_zeros() - shift - 63;
    let scale = f64::from_bits(u64::from(negative) << 63 | u64::from(exponent) << 52);
    Some((quotient | u64::from(has_rest)) as f64 * scale)
}

/// A number in any spelling, as `±digits × 10^exponent`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Number {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Number {
    /// Reads trimmed text whose decimal mark is `mark`; the other mark may group thousands.
    pub(super) fn read(text: &str, mark: Mark) -> Option<Number> {
        let (negative, text) = split_sign(text);
        let (text, exponent) = match text.split_once(['e', 'E']) {
            Some((text, exponent)) => (text, read_exponent(exponent)?),
            None => (text, 0),
        };
        let (whole, fraction) = text.split_once(char::from(mark as u8)).unwrap_or((text, ""));
        let mut digits = ungroup(whole)?;
        digits.push_str(fraction);
        let valid = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        valid.then(|| Number { negative, digits, exponent: exponent - fraction.len() as i64 })
    }

    pub(super) fn negated(self) -> Number {
        Number { negative: !self.negative, ..self }
    }

    pub(super) fn hundredth(self) -> Number {
        Number { exponent: self.exponent - 2, ..self }
    }

    /// The number of decimal places written.
    pub(super) fn scale(&self) -> i64 {
        (-self.exponent).max(0)
    }

    pub(super) fn significant_digits(&self) -> usize {
        self.digits.trim_matches('0').len()
    }

    /// None if the number is too large or too small for a float to hold.
    pub(super) fn to_float<F: fast_float2::FastFloat + Into<f64>>(&self) -> Option<F> {
        let sign = if self.negative { "-" } else { "" };
        let value: F =
            fast_float2::parse(format!("{sign}{}e{}", self.digits, self.exponent)).ok()?;
        let lost =
            value.into().is_infinite() || (value.into() == 0.0 && self.significant_digits() > 0);
        (!lost).then_some(value)
    }

    /// The number times `10^scale`, if that is whole.
    pub(super) fn to_scaled(&self, scale: i8) -> Result<i128, Misfit> {
        let digits = self.digits.trim_end_matches('0');
        if digits.is_empty() {
            return Ok(0);
        }
        let zeros = self.exponent + i64::from(scale) + (self.digits.len() - digits.len()) as i64;
        let zeros = u32::try_from(zeros).map_err(|_| Misfit::Fraction)?;
        let value = digits.parse::<i128>().ok().zip(10i128.checked_pow(zeros));
        let value = value.and_then(|(value, unit)| value.checked_mul(unit)).ok_or(Misfit::Range)?;
        Ok(if self.negative { -value } else { value })
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Misfit {
    Fraction,
    Range,
}

/// Whether the text starts with a minus, and what follows its sign.
fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix(MINUS_SIGNS) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// An exponent of any length. Past the cap only a zero fits any type, so the rest is not needed.
fn read_exponent(text: &str) -> Option<i64> {
    const CAP: i64 = 1_000_000_000;
    let (negative, digits) = split_sign(text);
    let add = |size: i64, digit: char| Some((size * 10 + i64::from(digit.to_digit(10)?)).min(CAP));
    if digits.is_empty() {
        return None;
    }
    let size = digits.chars().try_fold(0, add)?;
    Some(if negative { -size } else { size })
}

/// The digits of `1,234,567`, `1 234 567`, `1'234'567` or the Indian `12,34,567`.
fn ungroup(whole: &str) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return Some(whole.to_owned());
    };
    let is_space = |c: char| c.is_whitespace() && !c.is_control();
    let groups: Vec<_> = whole.split(|c| c == mark || (is_space(c) && is_space(mark))).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let thousands = middle.iter().all(|group| group.len() == 3);
    let lakhs = mark == ',' && first.len() < 3 && middle.iter().all(|group| group.len() == 2);
    let valid = (matches!(mark, ',' | '.' | '\'' | '’') || is_space(mark))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (thousands || lakhs);
    valid.then(|| groups.concat())
}

/// `inf`, `infinity` and `nan`, in any case.
pub(super) fn read_non_finite(text: &str) -> Option<f64> {
    let word = text.strip_prefix(['-', '+']).unwrap_or(text);
    word.starts_with(char::is_alphabetic).then(|| text.parse().ok())?
}
