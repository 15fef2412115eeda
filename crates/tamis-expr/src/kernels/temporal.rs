//! Parts of dates and times, in the column's own time zone.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::compute::{DatePart, cast, date_part};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{plain_pattern, text_option};
use crate::{Function as F, Typed};

pub(crate) fn apply(function: F, array: &ArrayRef, options: &[Typed]) -> ArrayRef {
    let part = match function {
        F::Year => DatePart::Year,
        F::Quarter => DatePart::Quarter,
        F::Month => DatePart::Month,
        F::Day => DatePart::Day,
        F::Weekday => DatePart::DayOfWeekMonday0,
        F::DayOfYear => DatePart::DayOfYear,
        F::Hour => DatePart::Hour,
        F::Minute => DatePart::Minute,
        F::Second => DatePart::Second,
        F::Microsecond => DatePart::Microsecond,
        F::Nanosecond => DatePart::Nanosecond,
        _ => {
            let pattern = text_option(options, 0).unwrap_or_default();
            let plain = plain_pattern::strftime(array, pattern);
            return plain.unwrap_or_else(|| strftime(array, pattern));
        }
    };
    let parts = date_part(array, part).and_then(|parts| cast(&parts, &DataType::Int64));
    parts.expect("typed as having this part")
}

/// Null where the pattern asks for a part that the type lacks; typing rules that out.
pub(crate) fn strftime(array: &ArrayRef, pattern: &str) -> ArrayRef {
    // Python's `%f` is microseconds.
    let pattern = pattern.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>();
    let pattern = pattern.join("%%");
    let options = FormatOptions::new()
        .with_display_error(false)
        .with_timestamp_format(Some(&pattern))
        .with_timestamp_tz_format(Some(&pattern))
        .with_time_format(Some(&pattern));
    let formatter = ArrayFormatter::try_new(array, &options).ok();
    let text = |row| formatter.as_ref()?.value(row).try_to_string().ok();
    Arc::new(StringArray::from_iter(
        (0..array.len()).map(|row| array.is_valid(row).then(|| text(row))?),
    ))
}
