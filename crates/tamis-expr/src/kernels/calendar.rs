//! What frames build their calendar from. Days and months are counted from the start of 1970.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Int64Type};
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};

use crate::Failure;
use crate::convert::relabel;

/// 1970-01-01, as chrono numbers the days.
const FIRST_DAY: i64 = 719_163;
/// More numbers than this are a mistake, such as a bin for each microsecond of a year.
const MOST_COUNTED: i64 = 1 << 28;

/// What the clocks of their zone show at these instants, as times without a zone.
pub(crate) fn wall_clock(array: &ArrayRef) -> ArrayRef {
    let DataType::Timestamp(unit, Some(zone)) = array.data_type() else { return Arc::clone(array) };
    let (zone, per_second) = (zone.parse::<Tz>().ok(), 1000_i64.pow(*unit as u32));
    let walls = each(&relabel(array, DataType::Int64), |ticks| {
        let instant = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
        let ahead = zone?.offset_from_utc_datetime(&instant).fix().local_minus_utc();
        ticks.checked_add(i64::from(ahead) * per_second)
    });
    relabel(&walls, DataType::Timestamp(*unit, None))
}

/// The month that each day is in.
pub(crate) fn month_of_day(days: &ArrayRef) -> ArrayRef {
    each(days, |day| {
        let date =
            NaiveDate::from_num_days_from_ce_opt(day.checked_add(FIRST_DAY)?.try_into().ok()?)?;
        Some(i64::from(date.year() - 1970) * 12 + i64::from(date.month0()))
    })
}

/// The day that starts each month.
pub(crate) fn first_of_month(months: &ArrayRef) -> ArrayRef {
    each(months, |month| {
        let year = (month.div_euclid(12) + 1970).try_into().ok()?;
        let date = NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1)?;
        Some(i64::from(date.num_days_from_ce()) - FIRST_DAY)
    })
}

/// For each count, a list of that many numbers from 0. That of a null is empty.
pub(crate) fn count_up(counts: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
    let (mut numbers, mut lengths) = (Vec::<i64>::new(), Vec::new());
    for (row, count) in counts.as_primitive::<Int64Type>().iter().enumerate() {
        let mut count = count.unwrap_or(0).max(0);
        if count > MOST_COUNTED - numbers.len() as i64 {
            let message = format!("a range of {count} rows is too long");
            failures.push(Failure::new(row, count.to_string(), message));
            count = 0;
        }
        numbers.extend(0..count);
        lengths.push(count as usize);
    }
    let item = Arc::new(Field::new_list_field(DataType::Int64, true));
    let numbers = Arc::new(Int64Array::from(numbers));
    Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), numbers, None))
}

fn each(numbers: &ArrayRef, change: impl Fn(i64) -> Option<i64>) -> ArrayRef {
    Arc::new(numbers.as_primitive::<Int64Type>().unary_opt::<_, Int64Type>(change))
}
