//! The rules for telling a decimal point from a decimal comma.
//!
//! `2.5` and `1.234,5` show their mark. `1.234` does not: it is in *doubt*, since its point may
//! group thousands. [`MarkRule`] says when such a number may be read anyway. Type inference and
//! casts both go by it.

use super::CastOptions;
use super::amount::Amount;

/// The decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mark {
    Point = b'.',
    Comma = b',',
}

impl Mark {
    /// The mark that a number shows, by being readable with that one alone.
    pub(super) fn shown(reads_with_point: bool, reads_with_comma: bool) -> Option<Self> {
        match (reads_with_point, reads_with_comma) {
            (true, false) => Some(Self::Point),
            (false, true) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Whether a plain number, with this many digits after its one mark, could also be a whole number
/// whose mark groups thousands.
#[inline(always)]
pub(super) fn is_doubtful(text: &[u8], decimals: usize) -> bool {
    if decimals != 3 {
        return false;
    }
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    (5..=7).contains(&digits.len()) && digits[0] != b'0'
}

/// Which decimal marks some numbers show. They settle no column, but they can put its
/// assumed mark in doubt: beside `2,50`, `1.000` is hardly one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks {
    pub point: bool,
    pub comma: bool,
}

impl Marks {
    pub fn among<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let options = CastOptions::default();
        let mut marks = Self::default();
        for value in values {
            marks.point = marks.point || shows(value, Mark::Point, &options);
            marks.comma = marks.comma || shows(value, Mark::Comma, &options);
        }
        marks
    }
}

fn shows(value: &str, mark: Mark, options: &CastOptions) -> bool {
    let is_before_digit = |pair: &[u8]| pair[0] == mark as u8 && pair[1].is_ascii_digit();
    if !value.as_bytes().windows(2).any(is_before_digit) {
        return false;
    }
    let Some(amount) = Amount::read(value, options) else { return false };
    let reads_with = |mark| amount.number(mark).is_some();
    Mark::shown(reads_with(Mark::Point), reads_with(Mark::Comma)) == Some(mark)
}

/// How readily a mark is taken for a column's decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    /// Even if all of the column's numbers are in doubt.
    Presumed,
    /// Only if one of the column's numbers shows it.
    IfShown,
    /// Inference never takes it. A cast does, if a number shows it and no option gives the other.
    Unexpected,
}

/// What the options and the rest of the input say of each mark, before a column is looked at.
#[derive(Clone, Copy)]
pub(super) struct MarkRule {
    pub point: Trust,
    pub comma: Trust,
}

impl MarkRule {
    pub(super) fn of(options: &CastOptions) -> Self {
        use Trust::{IfShown, Presumed, Unexpected};
        let nearby = options.marks_nearby;
        let comma_likely = options.decimal_comma_likely;
        match options.decimal {
            Some(Mark::Point) => Self { point: Presumed, comma: Unexpected },
            Some(Mark::Comma) => Self { point: Unexpected, comma: Presumed },
            None if comma_likely && nearby.point => Self { point: IfShown, comma: IfShown },
            None if comma_likely => Self { point: IfShown, comma: Presumed },
            None if nearby.comma => Self { point: IfShown, comma: Unexpected },
            None => Self { point: Presumed, comma: Unexpected },
        }
    }

    /// Whether `1.234` is a little over one, unless its column shows otherwise.
    pub(super) fn presumes_point(self) -> bool {
        self.point == Trust::Presumed
    }
}
