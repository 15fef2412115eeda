//! Finding the one type that holds every value of a text column without losing anything.

use arrow::datatypes::{DataType, TimeUnit};

use super::lanes;
use super::number::{Number, Short, read_non_finite};
use super::spelling::is_doubtful;
use super::temporal::{iso_date, iso_moment, read_clock};
use super::{CastOptions, Conversion, Mark};
use crate::text::{Span, Texts};

const BOOL: u16 = 1;
const INT: u16 = 1 << 1;
const POINT: u16 = 1 << 2;
const COMMA: u16 = 1 << 3;
const DATE: u16 = 1 << 4;
const DATETIME: u16 = 1 << 5;
const INSTANT: u16 = 1 << 6;
const TIME: u16 = 1 << 7;
/// Held while no value shows that a point is the decimal mark rather than a group mark.
const POINT_IN_DOUBT: u16 = 1 << 8;
/// Held while there is no value at all.
const BLANK: u16 = 1 << 9;
/// Held while no value is missing.
const COMPLETE: u16 = 1 << 10;
/// As [`POINT_IN_DOUBT`], for a comma.
const COMMA_IN_DOUBT: u16 = 1 << 11;
const IN_DOUBT: u16 = POINT_IN_DOUBT | COMMA_IN_DOUBT;
const WHOLE: u16 = INT | POINT | COMMA | IN_DOUBT;

pub(super) fn is_null_word(text: &str) -> bool {
    const WORDS: [&str; 13] = [
        "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "Null", "None", "NaN", "nan",
        "\\N",
    ];
    WORDS.contains(&text)
}

/// The types that every value so far fits. Two merge in any order or grouping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Inference(u16);

impl Default for Inference {
    fn default() -> Self {
        Self(u16::MAX)
    }
}

impl Inference {
    pub fn merge(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether the column is text whatever else it holds.
    pub fn is_text(self) -> bool {
        self.0 & !(IN_DOUBT | COMPLETE) == 0
    }

    pub fn observe(&mut self, texts: Texts, options: &CastOptions) {
        let allowed = match options.decimal {
            Some(Mark::Point) => !(COMMA | POINT_IN_DOUBT),
            Some(Mark::Comma) => !(POINT | COMMA_IN_DOUBT),
            None if options.decimal_comma_likely && options.marks_nearby.point => u16::MAX,
            None if options.decimal_comma_likely => !COMMA_IN_DOUBT,
            None if options.marks_nearby.comma => !COMMA,
            None => !(COMMA | POINT_IN_DOUBT),
        };
        self.0 &= allowed;
        let mark = if self.0 & POINT == 0 { Mark::Comma } else { Mark::Point };
        // Once a column's type is known, the plain values of it change nothing.
        let is_float = self.0 & (INT | POINT | COMMA | POINT_IN_DOUBT | BLANK) == POINT;
        let is_known = |kind: u16| self.0 & (kind | BLANK) == kind;
        let others = match () {
            () if is_float || is_known(INT) => Some(lanes::unusual_numbers(&texts, is_float)),
            () if is_known(BOOL) => Some(lanes::booleans(&texts, false).1),
            () if is_known(DATE) => Some(lanes::dates(&texts).1),
            () => None,
        };
        let others: Option<Vec<_>> =
            others.map(|rows| rows.into_iter().map(|row| texts.spans[row]).collect());
        for spans in others.as_deref().unwrap_or(texts.spans).chunks(64) {
            if self.is_text() {
                return;
            }
            for &span in spans {
                let fits = match span.is_empty() {
                    true => u16::MAX,
                    false => fit_quickly(&texts, span, mark)
                        .unwrap_or_else(|| fit(texts.str_of(span).trim())),
                };
                self.0 &= if fits == u16::MAX { !COMPLETE } else { fits | COMPLETE };
            }
        }
    }

    /// How to read the column; None if it stays text.
    ///
    /// `like_pandas` leaves dates and times as text, and makes floats of a column that is empty
    /// and of integers with gaps, unless that would round them.
    pub fn conversion(self, like_pandas: bool) -> Option<Conversion> {
        let has = |kind: u16| self.0 & kind != 0;
        let to = match () {
            () if like_pandas
                && (has(BLANK) || (has(INT) && has(POINT | COMMA) && !has(COMPLETE))) =>
            {
                DataType::Float64
            }
            () if has(BLANK) => return None,
            () if has(BOOL) => DataType::Boolean,
            () if has(INT) => DataType::Int64,
            () if (has(COMMA) && !has(COMMA_IN_DOUBT)) || (has(POINT) && !has(POINT_IN_DOUBT)) => {
                DataType::Float64
            }
            () if like_pandas => return None,
            () if has(DATE) => DataType::Date32,
            () if has(DATETIME) => DataType::Timestamp(TimeUnit::Microsecond, None),
            () if has(INSTANT) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            () if has(TIME) => DataType::Time64(TimeUnit::Microsecond),
            () => return None,
        };
        let comma = to == DataType::Float64 && !has(POINT);
        let options = CastOptions { decimal: comma.then_some(Mark::Comma), ..Default::default() };
        Some(Conversion { options, null_words: true, ..Conversion::new(to) })
    }
}

#[inline(always)]
fn fit_quickly(texts: &Texts, span: Span, mark: Mark) -> Option<u16> {
    let text = texts.bytes_of(span);
    let Some(short) = Short::read(texts, span, mark as u8) else {
        return iso_date(text).map(|_| DATE | DATETIME);
    };
    let digits = &text[usize::from(short.negative)..];
    let padded = digits[0] == b'0' && digits.get(1).is_some_and(u8::is_ascii_digit);
    match mark {
        _ if padded || short.mantissa >= 1 << 53 => None,
        _ if !short.has_mark => Some(WHOLE),
        Mark::Comma if short.decimals == 3 && is_doubtful(text) => Some(COMMA | COMMA_IN_DOUBT),
        Mark::Comma => Some(COMMA),
        Mark::Point if short.decimals == 3 && is_doubtful(text) => Some(POINT | POINT_IN_DOUBT),
        Mark::Point => Some(POINT),
    }
}

/// The types that one trimmed value fits.
fn fit(text: &str) -> u16 {
    if text.is_empty() || is_null_word(text) {
        return u16::MAX;
    }
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return BOOL;
    }
    let bytes = text.as_bytes();
    let in_micros = |nanos: i64| nanos % 1000 == 0;
    if let Some(moment) = iso_moment(bytes).filter(|moment| in_micros(moment.clock.nanos)) {
        let date = if bytes.len() == 10 { DATE } else { 0 };
        return if moment.clock.offset.is_some() { INSTANT } else { DATETIME | date };
    }
    // `12:30` may be a score or a duration; with its seconds it is an ISO time.
    if let (Some(clock), Some(b':')) = (read_clock(bytes), bytes.get(5)) {
        return if clock.offset.is_none() && in_micros(clock.nanos) { TIME } else { 0 };
    }
    fit_number(text)
}

fn fit_number(text: &str) -> u16 {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.eq_ignore_ascii_case("inf") && read_non_finite(text).is_some() {
        return POINT | COMMA | IN_DOUBT;
    }
    let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
    if whole.len() > 1 && whole.starts_with('0') {
        return 0;
    }
    if rest.is_empty() {
        return match text.parse::<i64>() {
            Ok(value) if value.unsigned_abs() <= 1 << 53 => WHOLE,
            Ok(_) => INT,
            Err(_) => 0,
        };
    }
    let (mark, kinds) = match rest.as_bytes()[0] {
        b'.' if rest.len() == 4 && is_doubtful(text.as_bytes()) => {
            (Mark::Point, POINT | POINT_IN_DOUBT)
        }
        b'.' if !rest.contains(',') => (Mark::Point, POINT),
        b',' if rest.len() == 4 && is_doubtful(text.as_bytes()) => {
            (Mark::Comma, COMMA | COMMA_IN_DOUBT)
        }
        b',' if !rest.contains('.') => (Mark::Comma, COMMA),
        b'e' | b'E' => (Mark::Point, POINT | COMMA | IN_DOUBT),
        _ => return 0,
    };
    // Seventeen digits is the most that a float's own shortest spelling has.
    let exact =
        |number: Number| number.significant_digits() <= 17 && number.to_float::<f64>().is_some();
    if Number::read(text, mark).is_some_and(exact) { kinds } else { 0 }
}
