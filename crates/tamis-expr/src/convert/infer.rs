//! Finding the one type that holds every value of a text column without losing anything.

use arrow::datatypes::{DataType, TimeUnit};

use super::decimal_mark::{MarkRule, Trust, is_doubtful};
use super::lanes;
use super::number::{Number, ShortNumber, read_non_finite};
use super::temporal::{iso_date, iso_moment, read_clock};
use super::{CastOptions, Conversion, Mark};
use crate::text::{Span, Texts};

// Each flag is a claim about a column. All start out held, and a value clears those that it
// disproves. The first eight say that every value is of that kind; `POINT` and `COMMA` are numbers
// with that decimal mark.
const BOOL: u32 = 1;
const INT: u32 = 1 << 1;
const POINT: u32 = 1 << 2;
const COMMA: u32 = 1 << 3;
const DATE: u32 = 1 << 4;
const DATETIME: u32 = 1 << 5;
const INSTANT: u32 = 1 << 6;
const TIME: u32 = 1 << 7;
/// Held while no value shows that a point is the decimal mark rather than a group mark.
const POINT_IN_DOUBT: u32 = 1 << 8;
/// Held while there is no value at all.
const BLANK: u32 = 1 << 9;
/// Held while no value is missing.
const COMPLETE: u32 = 1 << 10;
/// As [`POINT_IN_DOUBT`], for a comma.
const COMMA_IN_DOUBT: u32 = 1 << 11;
/// Held while a float holds every number.
const FLOAT: u32 = 1 << 12;
/// Held while no number has an exponent or is infinite.
const DECIMAL: u32 = 1 << 13;
/// Held while no value is an amount that a float would change.
const NO_LONG_AMOUNT: u32 = 1 << 14;
/// Held while every value is only digits, or a code such as `12E3`.
const DIGITS: u32 = 1 << 15;
/// Held while no value is such a code.
const NO_CODE: u32 = 1 << 16;
const IN_DOUBT: u32 = POINT_IN_DOUBT | COMMA_IN_DOUBT;
/// What an ordinary number leaves held.
const ORDINARY: u32 = FLOAT | DECIMAL | NO_LONG_AMOUNT | NO_CODE;
const WHOLE: u32 = INT | POINT | COMMA | IN_DOUBT | ORDINARY;

/// The most decimals of an amount. A number with more is taken for a measurement.
const AMOUNT_SCALE: i8 = 4;
/// The digits before the mark that the quick readers take without counting them.
const SHORT_WHOLE: u8 = 16;
const DECIMAL_PRECISION: u8 = 38;
/// The most digits that a float's own shortest spelling has.
const FLOAT_DIGITS: usize = 17;

/// Whether the text is a usual word for no value, such as `NA`.
pub fn is_null_word(text: &str) -> bool {
    const WORDS: [&str; 20] = [
        "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "Null", "None",
        "NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "\\N",
    ];
    WORDS.contains(&text)
}

/// The types that every value so far fits. Two merge in any order or grouping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Inference {
    kinds: u32,
    /// The most digits after the decimal mark, and a bound on those before it.
    scale: u8,
    whole: u8,
}

impl Default for Inference {
    fn default() -> Self {
        Self::of(u32::MAX)
    }
}

impl Inference {
    #[inline(always)]
    fn of(kinds: u32) -> Self {
        Self { kinds, scale: 0, whole: SHORT_WHOLE }
    }

    fn of_number(kinds: u32, whole: usize, scale: i64) -> Self {
        let [whole, scale] =
            [whole as i64, scale].map(|count| u8::try_from(count).unwrap_or(u8::MAX));
        Self { kinds, scale, whole: whole.max(SHORT_WHOLE) }
    }

    fn has(self, any_of: u32) -> bool {
        self.kinds & any_of != 0
    }

    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        let (scale, whole) = (self.scale.max(other.scale), self.whole.max(other.whole));
        Self { kinds: self.kinds & other.kinds, scale, whole }
    }

    /// Whether the column is text whatever else it holds.
    pub fn is_text(self) -> bool {
        let may_be_number = self.has(POINT | COMMA) && self.has(FLOAT | DECIMAL);
        !(may_be_number || self.has(BOOL | INT | DATE | DATETIME | INSTANT | TIME | BLANK))
    }

    pub fn observe(&mut self, texts: Texts, options: &CastOptions) {
        let rule = MarkRule::of(options);
        self.kinds &= !ruled_out(rule.point, POINT, POINT_IN_DOUBT);
        self.kinds &= !ruled_out(rule.comma, COMMA, COMMA_IN_DOUBT);
        let mark = if self.has(POINT) { Mark::Point } else { Mark::Comma };
        let others = self.rows_to_look_at(&texts);
        let others: Option<Vec<_>> =
            others.map(|rows| rows.into_iter().map(|row| texts.spans[row]).collect());
        for spans in others.as_deref().unwrap_or(texts.spans).chunks(64) {
            if self.is_text() {
                return;
            }
            for &span in spans {
                let fits = match span.is_empty() {
                    true => Self::default(),
                    false => fit_quickly(&texts, span, mark)
                        .unwrap_or_else(|| fit(texts.str_of(span).trim())),
                };
                let kinds = if fits.has(BLANK) { !COMPLETE } else { fits.kinds | COMPLETE };
                *self = self.merge(Self { kinds, ..fits });
            }
        }
    }

    /// The rows that could change what is known, or None for all of them. Once a column's type is
    /// known, the plain values of that type change nothing.
    fn rows_to_look_at(self, texts: &Texts) -> Option<Vec<usize>> {
        let is_float =
            self.kinds & (INT | POINT | COMMA | POINT_IN_DOUBT | DIGITS | BLANK) == POINT;
        let is_known = |kind: u32| self.kinds & (kind | BLANK) == kind;
        if is_float {
            Some(lanes::unusual_numbers(texts, true, Some(self.scale)))
        } else if is_known(INT) {
            Some(lanes::unusual_numbers(texts, !self.has(DIGITS), None))
        } else if is_known(BOOL) {
            Some(lanes::booleans(texts, false).missed)
        } else if is_known(DATE) {
            Some(lanes::dates(texts).missed)
        } else {
            None
        }
    }

    /// How to read the column; None if it stays text.
    ///
    /// `like_pandas` leaves dates and times as text, and makes floats of a column that is empty
    /// and of integers with gaps, unless that would round them.
    pub fn conversion(self, like_pandas: bool) -> Option<Conversion> {
        let to = self.data_type(like_pandas)?;
        let comma = (to.is_floating() || to.is_decimal()) && !self.has(POINT);
        let options = CastOptions { decimal: comma.then_some(Mark::Comma), ..Default::default() };
        Some(Conversion { options, null_words: true, ..Conversion::new(to) })
    }

    fn data_type(self, like_pandas: bool) -> Option<DataType> {
        let has = |kind: u32| self.has(kind);
        let has_mark = (has(COMMA) && !has(COMMA_IN_DOUBT)) || (has(POINT) && !has(POINT_IN_DOUBT));
        let fits_decimal =
            has(DECIMAL) && self.whole.saturating_add(self.scale) <= DECIMAL_PRECISION;
        let is_integer_with_gaps = has(INT) && has(FLOAT) && !has(COMPLETE);
        let is_codes = has(DIGITS) && !has(NO_CODE);
        if like_pandas && (has(BLANK) || is_integer_with_gaps) {
            Some(DataType::Float64)
        } else if has(BLANK) || is_codes {
            None
        } else if has(BOOL) {
            Some(DataType::Boolean)
        } else if has(INT) {
            Some(DataType::Int64)
        } else if has_mark && has(FLOAT) {
            Some(DataType::Float64)
        } else if has_mark && fits_decimal && !has(NO_LONG_AMOUNT) {
            Some(DataType::Decimal128(DECIMAL_PRECISION, self.scale as i8))
        } else if like_pandas {
            None
        } else if has(DATE) {
            Some(DataType::Date32)
        } else if has(DATETIME) {
            Some(DataType::Timestamp(TimeUnit::Microsecond, None))
        } else if has(INSTANT) {
            Some(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
        } else if has(TIME) {
            Some(DataType::Time64(TimeUnit::Microsecond))
        } else {
            None
        }
    }
}

/// Which of a mark's two flags cannot be held, whatever the values are.
fn ruled_out(trust: Trust, mark: u32, in_doubt: u32) -> u32 {
    match trust {
        Trust::Presumed => in_doubt,
        Trust::IfShown => 0,
        Trust::Unexpected => mark,
    }
}

#[inline(always)]
fn fit_quickly(texts: &Texts, span: Span, mark: Mark) -> Option<Inference> {
    let text = texts.bytes_of(span);
    let Some(short) = ShortNumber::read(texts, span, mark as u8) else {
        let date = iso_date(text).map(|_| Inference::of(DATE | DATETIME));
        return date.or_else(|| fit_measurement(text, mark));
    };
    let digits = &text[usize::from(short.negative)..];
    let padded = digits[0] == b'0' && digits.get(1).is_some_and(u8::is_ascii_digit);
    let kinds = match mark {
        _ if padded => return None,
        _ if short.mantissa >= 1 << 53 => return fit_measurement(text, mark),
        _ if !short.has_mark && short.negative => WHOLE,
        _ if !short.has_mark => WHOLE | DIGITS,
        Mark::Comma if is_doubtful(text, short.decimals) => COMMA | COMMA_IN_DOUBT,
        Mark::Comma => COMMA,
        Mark::Point if is_doubtful(text, short.decimals) => POINT | POINT_IN_DOUBT,
        Mark::Point => POINT,
    };
    Some(Inference { scale: short.decimals as u8, ..Inference::of(kinds | ORDINARY) })
}

/// A float as programs write it, with all of its digits. It has too many decimals for its mark to
/// be in doubt, and too few digits before them to be a long amount.
fn fit_measurement(text: &[u8], mark: Mark) -> Option<Inference> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let whole = digits.iter().position(|byte| !byte.is_ascii_digit())?;
    let fraction = digits[whole..].strip_prefix(&[mark as u8])?;
    let is_plain = (1..=f64::DIGITS as usize - AMOUNT_SCALE as usize).contains(&whole)
        && (AMOUNT_SCALE as usize..DECIMAL_PRECISION as usize).contains(&fraction.len())
        && (whole == 1 || digits[0] != b'0')
        && fraction.iter().all(u8::is_ascii_digit);
    let significant = match digits[0] {
        b'0' => fraction.iter().skip_while(|byte| **byte == b'0').count(),
        _ => whole + fraction.len(),
    };
    let marks = if matches!(mark, Mark::Point) { POINT } else { COMMA };
    (is_plain && significant <= FLOAT_DIGITS)
        .then(|| Inference::of_number(marks | ORDINARY, whole, fraction.len() as i64))
}

/// The types that one trimmed value fits.
fn fit(text: &str) -> Inference {
    if text.is_empty() || is_null_word(text) {
        return Inference::default();
    }
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return Inference::of(BOOL);
    }
    let bytes = text.as_bytes();
    let in_micros = |nanos: i64| nanos % 1000 == 0;
    if let Some(moment) = iso_moment(bytes).filter(|moment| in_micros(moment.clock.nanos)) {
        let date = if bytes.len() == 10 { DATE } else { 0 };
        return Inference::of(if moment.clock.offset.is_some() {
            INSTANT
        } else {
            DATETIME | date
        });
    }
    // `12:30` may be a score or a duration; with its seconds it is an ISO time.
    if let (Some(clock), Some(b':')) = (read_clock(bytes), bytes.get(5)) {
        return Inference::of(if clock.offset.is_none() && in_micros(clock.nanos) {
            TIME
        } else {
            0
        });
    }
    fit_number(text).unwrap_or(Inference::of(0))
}

fn fit_number(text: &str) -> Option<Inference> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_unsigned = digits.len() == text.len();
    if digits.eq_ignore_ascii_case("inf") && read_non_finite(text).is_some() {
        return Some(Inference::of(POINT | COMMA | IN_DOUBT | (ORDINARY & !DECIMAL)));
    }
    let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
    if whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    if rest.is_empty() {
        let is_exact = text.parse::<i64>().ok()?.unsigned_abs() <= 1 << 53;
        let kinds = if is_exact { WHOLE } else { WHOLE & !FLOAT };
        let kinds = if is_unsigned { kinds | DIGITS } else { kinds };
        return Some(Inference::of_number(kinds, whole.len(), 0));
    }
    let (mark, marks) = match rest.as_bytes()[0] {
        b'.' if is_doubtful(text.as_bytes(), rest.len() - 1) => {
            (Mark::Point, POINT | POINT_IN_DOUBT)
        }
        b'.' if !rest.contains(',') => (Mark::Point, POINT),
        b',' if is_doubtful(text.as_bytes(), rest.len() - 1) => {
            (Mark::Comma, COMMA | COMMA_IN_DOUBT)
        }
        b',' if !rest.contains('.') => (Mark::Comma, COMMA),
        b'e' | b'E' => (Mark::Point, POINT | COMMA | IN_DOUBT),
        _ => return None,
    };
    let number = Number::read(text, mark)?;
    let fits_float =
        number.significant_digits() <= FLOAT_DIGITS && number.to_float::<f64>().is_some();
    let held = if fits_float { ORDINARY } else { ORDINARY & !FLOAT };
    if rest.contains(['e', 'E']) {
        let is_code = is_unsigned && digits.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let held = if is_code { (held & !NO_CODE) | DIGITS } else { held };
        return Some(Inference::of(marks | (held & !DECIMAL)));
    }
    let held = if is_rounded_amount(&number) { held & !(FLOAT | NO_LONG_AMOUNT) } else { held };
    Some(Inference::of_number(marks | held, whole.len(), number.scale()))
}

/// Whether a number with a decimal point is an amount that only a decimal holds.
pub fn is_long_amount(text: &str) -> bool {
    Number::read(text, Mark::Point).is_some_and(|number| is_rounded_amount(&number))
}

/// Whether the number has the decimals of an amount, and would be written as another from a float.
fn is_rounded_amount(number: &Number) -> bool {
    let Ok(amount) = number.to_scaled(AMOUNT_SCALE) else { return false };
    let through_float = || {
        let mut buffer = zmij::Buffer::new();
        let shortest = buffer.format(number.to_float::<f64>()?);
        Number::read(shortest, Mark::Point)?.to_scaled(AMOUNT_SCALE).ok()
    };
    number.significant_digits() > f64::DIGITS as usize && through_float() != Some(amount)
}
