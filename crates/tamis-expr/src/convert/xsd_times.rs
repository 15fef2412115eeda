//! The dates and times of XML Schema, which allows more than a column's type can hold.

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use chrono::NaiveDate;

use super::Conversion;
use crate::Failure;
use crate::text::{Span, Texts};

/// The time of day at which the next day starts.
const END_OF_DAY: &str = "24:00:00";

impl Conversion {
    /// Reads values whose type an XML schema has given. A date is the day that is written, and a time
    /// of day may be in UTC.
    pub fn read_xsd_text(&self, texts: Texts) -> (ArrayRef, Vec<Failure>) {
        let read = |texts: Texts<'_>| {
            let mut failures = Vec::new();
            let array = self.read_text(texts, &(), &mut failures);
            (array, failures)
        };
        let (array, failures) = read(texts);
        if failures.is_empty() || !self.to.is_temporal() {
            return (array, failures);
        }
        let respelt = |span: &Span| {
            let text = texts.str_of(*span);
            plain(text.trim(), &self.to).unwrap_or_else(|| text.to_owned())
        };
        let respelt = StringArray::from_iter_values(texts.spans.iter().map(respelt));
        let spans = Span::of_array(&respelt);
        read(Texts { bytes: respelt.value_data(), spans: &spans })
    }
}

/// The value in a spelling that any cast to that type reads.
fn plain(text: &str, to: &DataType) -> Option<String> {
    let (local, zone) = split_zone(text);
    match to {
        DataType::Date32 => Some(local.to_owned()),
        DataType::Time64(_) if ["", "Z", "+00:00", "-00:00"].contains(&zone) => {
            Some(plain_clock(local).0.to_owned())
        }
        DataType::Timestamp(..) => {
            let (day, clock) = local.split_once('T')?;
            let (clock, is_next_day) = plain_clock(clock);
            let day = match is_next_day {
                true => day.parse::<NaiveDate>().ok()?.succ_opt()?.to_string(),
                false => day.to_owned(),
            };
            Some(format!("{day}T{clock}{zone}"))
        }
        _ => None,
    }
}

/// Splits off a `Z` or an offset such as `+02:00`, if it follows a digit.
fn split_zone(text: &str) -> (&str, &str) {
    let zone_len = match text.as_bytes() {
        [.., b'0'..=b'9', b'Z'] => 1,
        [
            ..,
            b'0'..=b'9',
            b'+' | b'-',
            b'0'..=b'1',
            b'0'..=b'9',
            b':',
            b'0'..=b'5',
            b'0'..=b'9',
        ] => 6,
        _ => 0,
    };
    text.split_at(text.len() - zone_len)
}

/// A time of day without zeros past a microsecond, and whether it is of the next day.
fn plain_clock(clock: &str) -> (&str, bool) {
    let (whole, fraction) = clock.split_once('.').unwrap_or((clock, ""));
    if whole == END_OF_DAY && fraction.bytes().all(|digit| digit == b'0') {
        return ("00:00:00", true);
    }
    let excess = fraction.bytes().skip(6).rev().take_while(|digit| *digit == b'0').count();
    (&clock[..clock.len() - excess], false)
}
