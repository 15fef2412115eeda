//! Conversions between types, of which text to value is the heart.
//!
//! Some text can be read in two ways (`1,234`, `03/04/2025`). A column has one [`Spelling`],
//! which its first telling value settles; a [`Conversion`] asks for it only when it meets a
//! value that needs it.

mod check;
mod date_format;
pub(crate) mod doubt;
mod from_json;
mod from_text;
mod from_value;
mod infer;
mod lanes;
mod number;
mod spelling;
mod temporal;

use std::borrow::Cow;
use std::fmt;

use arrow::datatypes::DataType;

pub use check::{Check, Expected};
pub use from_value::conform;
pub(crate) use from_value::relabel;
pub use infer::Inference;
pub use spelling::{DateOrder, Evidence, Mark, Marks, Question, Spelling, Spellings};

/// What a cast asks for. Two targets leave part of their type to the data.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Exact(DataType),
    /// A decimal with the largest scale in the column.
    Decimal,
    /// A timestamp in microseconds, in UTC if the column's times have offsets.
    Datetime,
}

impl Target {
    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal) || matches!(self, Self::Exact(to) if to.is_decimal())
    }

    pub fn category() -> Self {
        DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)).into()
    }
}

impl From<DataType> for Target {
    fn from(data_type: DataType) -> Self {
        Self::Exact(data_type)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(data_type) => f.write_str(&crate::type_name(data_type)),
            Self::Decimal => f.write_str("decimal"),
            Self::Datetime => f.write_str("datetime"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CastOptions {
    /// A value that fails becomes null instead of a bad record.
    pub null_on_error: bool,
    /// Characters to ignore around a value, beside spaces.
    pub strip: String,
    pub decimal: Option<Mark>,
    pub dayfirst: Option<bool>,
    /// A `strptime` pattern.
    pub date_format: Option<String>,
    /// The zone of the result, and of times that name none.
    pub time_zone: Option<String>,
    /// The input comes from where `1.234` may well mean 1234, so a point is not assumed.
    pub decimal_comma_likely: bool,
    /// The decimal marks that any column shows near the start of the input.
    pub marks_nearby: Marks,
    /// The input is a flat format, which holds lists and structs as JSON text.
    pub nested_as_json: bool,
}

impl CastOptions {
    /// These options, with what they leave open taken from the source's.
    pub fn or(&self, source: &CastOptions) -> CastOptions {
        CastOptions {
            null_on_error: self.null_on_error,
            strip: format!("{}{}", self.strip, source.strip),
            decimal: self.decimal.or(source.decimal),
            dayfirst: self.dayfirst.or(source.dayfirst),
            date_format: self.date_format.clone().or_else(|| source.date_format.clone()),
            time_zone: self.time_zone.clone().or_else(|| source.time_zone.clone()),
            decimal_comma_likely: source.decimal_comma_likely,
            marks_nearby: source.marks_nearby,
            nested_as_json: source.nested_as_json,
        }
    }

    /// A number without what surrounds it, and with an accountant's minus in front: `(£5)`,
    /// `-£5` and `5-` are all `-5`.
    fn bare_number<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.trim(text);
        let in_parentheses = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        match in_parentheses.or(text.strip_suffix('-')).or(text.strip_prefix(['-', '−'])) {
            Some(size) if !self.strip.is_empty() => format!("-{}", self.trim(size)).into(),
            Some(size) if !text.starts_with('-') => format!("-{size}").into(),
            _ => text.into(),
        }
    }

    fn trim<'a>(&self, text: &'a str) -> &'a str {
        text.trim_matches(|c: char| c.is_whitespace() || self.strip.contains(c))
    }
}

/// A cast, bound to its type.
#[derive(Debug, Clone, PartialEq)]
pub struct Conversion {
    pub to: DataType,
    pub options: CastOptions,
    /// The number under which [`Spellings`] knows the input. Without one, text is taken to be
    /// in the spelling that the options give, or the plain one.
    pub probe: Option<usize>,
    /// The column that failures are reported against.
    pub column: Option<String>,
    /// Whether a time without an offset is a local time in the zone of `to`.
    pub local_times: bool,
    /// Whether `NA`, `NULL` and the like are null.
    pub null_words: bool,
}

impl Conversion {
    pub fn new(to: DataType) -> Self {
        let options = CastOptions::default();
        Self { to, options, probe: None, column: None, local_times: true, null_words: false }
    }

    pub(crate) fn can_fail(&self, from: &DataType) -> bool {
        let always_works = match (from, &self.to) {
            (DataType::Null, _) | (DataType::Utf8, DataType::Dictionary(..)) => true,
            (from, DataType::Float64) => from.is_numeric(),
            (from, DataType::Int64) => from.is_signed_integer(),
            (from, DataType::Utf8) => from.is_numeric() || from.is_string(),
            _ => false,
        };
        !always_works && (self.probe.is_some() || !self.options.null_on_error)
    }
}
