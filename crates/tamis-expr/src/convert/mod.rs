//! Conversions between types, of which text to value is the heart.
//!
//! Some text can be read in two ways (`1,234`, `03/04/2025`). A column has one [`Spelling`],
//! which its first telling value settles; a [`Conversion`] asks for it only when it meets a
//! value that needs it.

mod amount;
mod check;
mod date_format;
mod decimal_mark;
mod from_json;
mod from_text;
mod from_value;
mod infer;
mod lanes;
mod number;
mod numeral;
mod options;
mod problem;
mod spelling;
mod temporal;
pub(crate) mod text_comparison;
mod text_order;
mod to_map;
mod xsd_times;
mod zone;

use std::fmt;

use arrow::datatypes::DataType;

pub use check::{Check, Expected};
pub use decimal_mark::{Mark, Marks};
pub use from_value::conform;
pub(crate) use from_value::relabel;
pub use infer::{Inference, is_long_amount, is_null_word};
pub(crate) use numeral::are_numerals;
pub use options::{Ambiguous, CastOptions};
pub use spelling::{DateOrder, Evidence, Question, Spelling, Spellings};
pub use text_order::TextOrder;
pub use zone::WrittenZone;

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

    pub fn is_text(&self) -> bool {
        match self {
            Self::Exact(DataType::Dictionary(_, values)) => values.is_string(),
            Self::Exact(to) => to.is_string(),
            _ => false,
        }
    }

    /// Whether it is one value, as opposed to a list or a struct.
    pub fn is_plain(&self) -> bool {
        !matches!(self, Self::Exact(to) if to.is_nested())
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::Exact(DataType::List(_)))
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

/// A cast, bound to its type.
#[derive(Debug, Clone, PartialEq)]
pub struct Conversion {
    pub to: DataType,
    pub options: CastOptions,
    /// The number under which [`Spellings`] knows the input. Without one, each value has to
    /// be plain, to follow the options, or to have only one reading.
    pub probe: Option<usize>,
    /// The column that failures are reported against.
    pub column: Option<String>,
    /// Whether a time without an offset is a local time.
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
        // A doubt about a spelling is never made null.
        let may_doubt = self.probe.is_some() || self.to.is_nested();
        !always_works && (may_doubt || !self.options.null_on_error)
    }
}
