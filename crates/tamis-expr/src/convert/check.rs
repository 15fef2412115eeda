//! Tests that vouch for plainly spelled values, so that only the rest need a validator's verdict.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray,
    StringArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type, TimeUnit};
use regex::Regex;

use super::temporal::{DAYS, iso_date};
use super::{Conversion, conform};
use crate::kernels::Value;
use crate::kernels::compare::{ValueSet, compare};
use crate::text::{Span, Texts};
use crate::{Function, Literal, PlanError};

const EXACT_IN_FLOAT: i64 = 1 << 53;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Expected {
    Str,
    Int,
    Float,
    Bool,
    Date,
    Datetime,
    Decimal,
}

/// What one field must be.
#[derive(Debug)]
pub struct Check {
    pub expected: Expected,
    /// Text is not read as another type, nor a float as an integer.
    pub strict: bool,
    pub bounds: Vec<(Function, Literal)>,
    /// In characters.
    pub lengths: RangeInclusive<usize>,
    /// The most digits of a decimal.
    pub max_digits: usize,
    /// The most of those after its point.
    pub max_places: usize,
    /// White space at either end would be removed, so such a value is left to the model.
    pub trimmed: bool,
    pub choices: Option<ArrayRef>,
    pattern: Option<Regex>,
}

impl Check {
    pub fn new(expected: Expected, pattern: Option<&str>) -> Result<Self, PlanError> {
        let pattern = pattern.map(Regex::new).transpose();
        Ok(Self {
            expected,
            strict: false,
            bounds: Vec::new(),
            lengths: 0..=usize::MAX,
            max_digits: usize::MAX,
            max_places: usize::MAX,
            trimmed: false,
            choices: None,
            pattern: pattern.map_err(|error| PlanError::new(error.to_string()))?,
        })
    }

    /// Each value in the expected type where it surely passes, and null everywhere else.
    pub fn vouch(&self, array: &ArrayRef, is_json_text: bool) -> ArrayRef {
        let vouched = || {
            let values = match array.as_string_opt::<i32>() {
                Some(texts) if is_json_text => self.of_json(texts)?,
                _ => self.of_values(array)?,
            };
            let passing = self.passing(&values)?;
            nullif(&values, &BooleanArray::new(!&passing, None)).ok()
        };
        vouched().unwrap_or_else(|| Arc::new(NullArray::new(array.len())))
    }

    fn of_json(&self, texts: &StringArray) -> Option<ArrayRef> {
        match self.expected {
            Expected::Int | Expected::Float => self.of_text(texts),
            Expected::Bool => {
                Some(Arc::new(each::<_, BooleanArray>(texts, |text| text.parse().ok())))
            }
            _ => {
                let inner = |text| str::strip_prefix(text, '"')?.strip_suffix('"');
                let plain = |text| inner(text).filter(|inner| !inner.contains('\\'));
                self.of_values(&(Arc::new(each::<_, StringArray>(texts, plain)) as _))
            }
        }
    }

    fn of_values(&self, array: &ArrayRef) -> Option<ArrayRef> {
        use {DataType as T, Expected as E};
        let whole = || cast(array, &T::Int64).ok();
        Some(match (array.data_type(), self.expected) {
            (T::Dictionary(_, values), _) => self.of_values(&cast(array, values).ok()?)?,
            (T::Utf8, E::Str) | (T::Boolean, E::Bool) => Arc::clone(array),
            (T::Utf8, _) if !self.strict => self.of_text(array.as_string())?,
            (from, E::Int) if from.is_integer() => whole()?,
            (from, E::Float) if from.is_integer() => {
                let exact = |value: i64| (value.unsigned_abs() <= 1 << 53).then_some(value as f64);
                Arc::new(whole()?.as_primitive::<Int64Type>().unary_opt::<_, Float64Type>(exact))
            }
            (T::Float64, E::Float) => Arc::new(
                (array.as_primitive::<Float64Type>())
                    .unary_opt::<_, Float64Type>(|value| value.is_finite().then_some(value)),
            ),
            (T::Float64, E::Int) if !self.strict => {
                let is_whole =
                    |value: f64| value.fract() == 0.0 && value.abs() < EXACT_IN_FLOAT as f64;
                let floats = array.as_primitive::<Float64Type>();
                Arc::new(floats.unary_opt::<_, Int64Type>(|v| is_whole(v).then_some(v as i64)))
            }
            (T::Date32, E::Date) => Arc::new(
                (array.as_primitive::<Date32Type>())
                    .unary_opt::<_, Date32Type>(|days| DAYS.contains(&days).then_some(days)),
            ),
            (T::Timestamp(TimeUnit::Microsecond, zone), E::Datetime)
                if zone.as_deref().is_none_or(|zone| zone == "UTC") =>
            {
                Arc::clone(array)
            }
            (T::Decimal128(_, scale @ 0..), E::Decimal)
                if self.max_digits == usize::MAX && self.max_places == usize::MAX =>
            {
                conform(array, &T::Decimal128(38, *scale)).ok()?
            }
            _ => return None,
        })
    }

    fn of_text(&self, texts: &StringArray) -> Option<ArrayRef> {
        let read = |is_plain: &dyn Fn(&str) -> bool, to: DataType| {
            let plain = each::<_, StringArray>(texts, |text| is_plain(text).then_some(text));
            Conversion::new(to).apply(&(Arc::new(plain) as _), &(), &mut Vec::new())
        };
        Some(match self.expected {
            Expected::Str => Arc::new(texts.clone()),
            Expected::Int => Arc::new(each::<_, Int64Array>(texts, |text| {
                (decimals(text)? == 0).then(|| text.parse().ok())?
            })),
            Expected::Float => Arc::new(each::<_, Float64Array>(texts, |text| {
                decimals(text).and_then(|_| fast_float2::parse(text).ok())
            })),
            Expected::Bool => Arc::new(each::<_, BooleanArray>(texts, truth)),
            Expected::Date => Arc::new(each::<_, Date32Array>(texts, |text| {
                iso_date(text.as_bytes()).filter(|days| DAYS.contains(days))
            })),
            Expected::Datetime => {
                let in_utc = texts.iter().flatten().find_map(is_in_utc)?;
                let to = DataType::Timestamp(TimeUnit::Microsecond, in_utc.then(|| "UTC".into()));
                read(&|text| is_in_utc(text) == Some(in_utc), to)
            }
            Expected::Decimal => {
                let (all, after) = (self.max_digits, self.max_places);
                let places = |text: &str| {
                    let places = decimals(text).filter(|places| *places <= after.min(9))?;
                    let before = text.bytes().filter(u8::is_ascii_digit).count() - places;
                    (before + if after == usize::MAX { places } else { after } <= all)
                        .then_some(places)
                };
                let scale = texts.iter().flatten().filter_map(places).max()?;
                read(&|text| places(text).is_some(), DataType::Decimal128(38, scale as i8))
            }
        })
    }

    /// None if a constraint cannot be applied to these values.
    fn passing(&self, values: &ArrayRef) -> Option<BooleanBuffer> {
        let mut passing =
            values.nulls().map_or(BooleanBuffer::new_set(values.len()), |n| n.inner().clone());
        for (function, bound) in &self.bounds {
            let array = conform(bound.array(), values.data_type()).ok()?;
            let is_zoned = matches!(values.data_type(), DataType::Timestamp(_, Some(_)));
            let bound = (!is_zoned).then_some(Value { array, scalar: true })?;
            let column = Value { array: Arc::clone(values), scalar: false };
            passing = &passing & &compare(*function, &column, &bound);
        }
        let texts = values.as_string_opt::<i32>();
        if let Some(choices) = &self.choices {
            let mut set = ValueSet::default();
            set.extend(Some(choices).filter(|given| given.data_type() == values.data_type())?);
            let chosen = texts.map_or_else(
                || set.test(values),
                |texts| {
                    set.test_texts(Texts { bytes: texts.values(), spans: &Span::of_array(texts) })
                },
            );
            passing = &passing & &chosen;
        }
        let is_free = self.lengths == (0..=usize::MAX) && !self.trimmed && self.pattern.is_none();
        if !is_free && let Some(texts) = texts {
            let fits = BooleanBuffer::collect_bool(texts.len(), |row| self.fits(texts.value(row)));
            passing = &passing & &fits;
        }
        Some(passing)
    }

    fn fits(&self, text: &str) -> bool {
        // A character takes one to four bytes, so the count of bytes mostly decides.
        let within = |length| self.lengths.contains(&length);
        ((within(text.len()) && within(text.len().div_ceil(4))) || within(text.chars().count()))
            && !(self.trimmed && text.trim().len() < text.len())
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    }
}

fn each<'a, T, A: FromIterator<Option<T>>>(
    texts: &'a StringArray,
    read: impl Fn(&'a str) -> Option<T>,
) -> A {
    texts.iter().map(|text| read(text?)).collect()
}

/// The decimal places of a short `-?digits(.digits)?`; None for any other spelling.
#[inline]
fn decimals(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let are_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    match digits.iter().position(|byte| !byte.is_ascii_digit()) {
        _ if digits.is_empty() || digits.len() > 24 => None,
        None => Some(0),
        Some(at) => (at > 0 && digits[at] == b'.' && are_digits(&digits[at + 1..]))
            .then(|| digits.len() - at - 1),
    }
}

fn truth(text: &str) -> Option<bool> {
    let any = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match any(["true", "1", "yes", "y", "t", "on"]) {
        true => Some(true),
        false => any(["false", "0", "no", "n", "f", "off"]).then_some(false),
    }
}

/// Whether `2025-03-04T05:06:07[.ffffff][Z]` has its `Z`; None for any other spelling.
fn is_in_utc(text: &str) -> Option<bool> {
    let local = text.strip_suffix('Z').unwrap_or(text).as_bytes();
    let (
        date,
        [
            b'T' | b' ',
            h @ b'0'..=b'2',
            h2 @ b'0'..=b'9',
            b':',
            b'0'..=b'5',
            b'0'..=b'9',
            b':',
            b'0'..=b'5',
            b'0'..=b'9',
            fraction @ ..,
        ],
    ) = local.split_at_checked(10)?
    else {
        return None;
    };
    let is_fraction = match fraction {
        [] => true,
        [b'.', digits @ ..] => {
            (1..=6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    (is_fraction && (*h, *h2) < (b'2', b'4') && DAYS.contains(&iso_date(date)?))
        .then_some(local.len() < text.len())
}
