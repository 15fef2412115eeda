//! What a cast may be told about how its values are written.

use std::sync::Arc;

use arrow::datatypes::TimeUnit;
use tamis_error::{OptionValue, Remedy, phrase};

use super::date_format::DateFormat;
use super::{Mark, Marks};
use crate::PlanError;

/// Which of the two times is meant where a clock change repeats a local time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ambiguous {
    Earliest,
    Latest,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CastOptions {
    /// A value that fails becomes null instead of a bad record.
    pub null_on_error: bool,
    /// Characters to ignore around a value, beside spaces.
    pub strip: String,
    pub decimal: Option<Mark>,
    /// Whether a number may end in `%`, which divides it by 100.
    pub percent: Option<bool>,
    /// What stands before or after a negative number, such as `DR`.
    pub negative: Option<String>,
    pub dayfirst: Option<bool>,
    /// The first of the hundred years that a two-digit year can mean.
    pub first_year: Option<u16>,
    /// A `strptime` pattern.
    pub date_format: Option<String>,
    /// Dates and times are numbers that count this unit from 1970 in UTC.
    pub unit: Option<TimeUnit>,
    /// The zone of the result, and of times that name none.
    pub time_zone: Option<String>,
    pub ambiguous: Option<Ambiguous>,
    /// A cast to datetime keeps the one offset that its column must have, and nanoseconds.
    pub like_pandas: bool,
    /// The input comes from where `1.234` may well mean 1234, so a point is not assumed.
    pub decimal_comma_likely: bool,
    /// The decimal marks that any column shows near the start of the input.
    pub marks_nearby: Marks,
    /// The input is a flat format, which holds lists and structs as JSON text.
    pub nested_as_json: bool,
    /// The input's values are elements, which in another file may repeat or have attributes.
    pub has_elements: bool,
    /// The names of the elements that are members beside a `#text` in the input, sorted.
    pub child_elements: Arc<[String]>,
}

impl CastOptions {
    /// These options, with what they leave open taken from the source's.
    pub fn or(&self, source: &CastOptions) -> CastOptions {
        // A pattern and a unit exclude each other, so they come from one place.
        let dates = if self.date_format.is_some() || self.unit.is_some() { self } else { source };
        CastOptions {
            null_on_error: self.null_on_error,
            strip: format!("{}{}", self.strip, source.strip),
            decimal: self.decimal.or(source.decimal),
            percent: self.percent.or(source.percent),
            negative: self.negative.clone().or_else(|| source.negative.clone()),
            dayfirst: self.dayfirst.or(source.dayfirst),
            first_year: self.first_year.or(source.first_year),
            date_format: dates.date_format.clone(),
            unit: dates.unit,
            time_zone: self.time_zone.clone().or_else(|| source.time_zone.clone()),
            ambiguous: self.ambiguous.or(source.ambiguous),
            like_pandas: self.like_pandas,
            decimal_comma_likely: source.decimal_comma_likely,
            marks_nearby: source.marks_nearby,
            nested_as_json: self.nested_as_json || source.nested_as_json,
            has_elements: source.has_elements,
            child_elements: Arc::clone(&source.child_elements),
        }
    }

    /// Refuses options that can mean nothing.
    pub fn check(&self) -> Result<(), PlanError> {
        if let Some(year) = self.first_year.filter(|year| !(1000..=9900).contains(year)) {
            let given = Remedy::setting("first_year", OptionValue::number(year));
            let example = Remedy::setting("first_year", 1950_usize);
            return Err(PlanError::new(phrase![given, " is not a year from 1000 to 9900"])
                .hint(phrase![example, " reads two-digit years as 1950 to 2049"]));
        }
        let is_no_mark =
            |mark: &&str| mark.trim().is_empty() || mark.contains(|c: char| c.is_ascii_digit());
        if let Some(mark) = self.negative.as_deref().filter(is_no_mark) {
            let given = Remedy::setting("negative", mark);
            let example = Remedy::setting("negative", "DR");
            return Err(PlanError::new(phrase![given, " is not a mark of sign"])
                .hint(phrase!["name what stands beside a negative number, such as ", example]));
        }
        let is_no_pattern = |pattern: &&str| !DateFormat::new(pattern, None, false).is_valid();
        if let Some(pattern) = self.date_format.as_deref().filter(is_no_pattern) {
            let given = Remedy::setting("date_format", pattern);
            return Err(PlanError::new(phrase![given, " has an unknown directive"])
                .hint("use those of strptime, such as %Y, %m, %d, %H, %M and %S"));
        }
        if self.unit.is_some() && self.date_format.is_some() {
            let [unit, format] = ["unit", "date_format"].map(Remedy::option);
            return Err(PlanError::new(phrase![unit, " and ", format, " exclude each other"])
                .hint("cast the numbers and the other dates in separate stages"));
        }
        Ok(())
    }

    /// Without spaces and the characters of `strip`, unless another option gives them a meaning.
    pub(super) fn trim<'a>(&self, text: &'a str) -> &'a str {
        let is_invisible = |c: char| matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}');
        let has_meaning = |c: char| {
            (c == '%' && self.percent == Some(true))
                || self.negative.as_ref().is_some_and(|mark| mark.contains(c))
        };
        text.trim_matches(|c: char| {
            c.is_whitespace() || is_invisible(c) || (self.strip.contains(c) && !has_meaning(c))
        })
    }
}
