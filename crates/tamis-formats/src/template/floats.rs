//! Floats as Python spells them.

use std::fmt::LowerExp;
use std::io::Write;

#[derive(Debug, Clone, Copy)]
pub enum Notation {
    /// `%f`
    Fixed,
    /// `%e`
    Scientific,
    /// `%g`
    General,
}

/// A format such as `%.2f`.
#[derive(Debug, Clone, Copy)]
pub struct FloatFormat {
    pub notation: Notation,
    pub precision: usize,
}

impl FloatFormat {
    pub(super) fn write(self, value: f64, out: &mut Vec<u8>) {
        let precision = self.precision;
        match self.notation {
            _ if !value.is_finite() => _ = write!(out, "{value}"),
            Notation::Fixed => _ = write!(out, "{value:.precision$}"),
            Notation::Scientific => {
                let text = format!("{value:.precision$e}");
                let (digits, exponent) = split_exponent(&text);
                with_exponent(digits, exponent, out);
            }
            Notation::General => general(value, precision.max(1), out),
        }
    }
}

fn split_exponent(text: &str) -> (&str, i32) {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    (digits, exponent.parse().unwrap_or(0))
}

/// An exponent has a sign, and at least two digits.
fn with_exponent(digits: &str, exponent: i32, out: &mut Vec<u8>) {
    _ = write!(out, "{digits}e{exponent:+03}");
}

fn without_last_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

fn general(value: f64, significant: usize, out: &mut Vec<u8>) {
    let text = format!("{:.*e}", significant - 1, value);
    let (digits, exponent) = split_exponent(&text);
    if (-4..significant as i32).contains(&exponent) {
        let fixed = format!("{:.*}", (significant as i32 - 1 - exponent) as usize, value);
        out.extend_from_slice(without_last_zeros(&fixed).as_bytes());
    } else {
        with_exponent(without_last_zeros(digits), exponent, out);
    }
}

/// The fewest digits that tell the value apart, with an exponent below 0.0001 and from `large` on.
pub(super) fn shortest<F>(value: F, large: f64, out: &mut Vec<u8>)
where
    F: zmij::Float + Copy + LowerExp + Into<f64>,
{
    let size = Into::<f64>::into(value).abs();
    if size == 0.0 || !size.is_finite() || (1e-4..large).contains(&size) {
        return out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    }
    let text = format!("{value:e}");
    let (digits, exponent) = split_exponent(&text);
    with_exponent(digits, exponent, out);
}

/// A finite value as in pandas' JSON: rounded to at most 15 `decimals`, less any last zeros.
pub(super) fn rounded(value: f64, decimals: u32, out: &mut Vec<u8>) {
    let size = value.abs();
    if size > 1e16 || (size != 0.0 && size < 1e-15) {
        return general(value, decimals.max(1) as usize, out);
    }
    let (mut whole, unit) = (size as u64, 10_u64.pow(decimals));
    let scaled = (size - whole as f64) * unit as f64;
    let mut fraction = scaled as u64;
    let rest = scaled - fraction as f64;
    if rest > 0.5 || (rest == 0.5 && (fraction == 0 || fraction % 2 == 1)) {
        fraction += 1;
    }
    if fraction >= unit {
        (whole, fraction) = (whole + 1, 0);
    }
    if value < 0.0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    out.extend_from_slice(buffer.format(whole).as_bytes());
    if decimals > 0 {
        // The unit in front keeps the zeros that the fraction starts with.
        let digits = buffer.format(unit + fraction)[1..].trim_end_matches('0');
        out.push(b'.');
        out.extend_from_slice(if digits.is_empty() { "0" } else { digits }.as_bytes());
    }
}
