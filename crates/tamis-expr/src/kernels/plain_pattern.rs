//! A fast path of `strftime`, for patterns of only text, whole numbers and English names.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Int64Type};
use chrono::{DateTime, Datelike, Month, NaiveDateTime, Timelike};

use super::calendar::wall_clock;
use crate::convert::relabel;

const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// None if it takes the general way: for another directive or type, or a year without four digits.
pub(super) fn strftime(array: &ArrayRef, pattern: &str) -> Option<ArrayRef> {
    let DataType::Timestamp(unit, _) = array.data_type() else { return None };
    let walls = relabel(&wall_clock(array), DataType::Int64);
    let per_second = 1000_i64.pow(*unit as u32);
    let (mut text, mut offsets) = (Vec::new(), Vec::with_capacity(array.len() + 1));
    offsets.push(0);
    for ticks in walls.as_primitive::<Int64Type>() {
        if let Some(ticks) = ticks {
            let time = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
            write(time, pattern, &mut text)?;
        }
        offsets.push(i32::try_from(text.len()).ok()?);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    Some(Arc::new(StringArray::try_new(offsets, text.into(), walls.nulls().cloned()).ok()?))
}

fn write(time: NaiveDateTime, pattern: &str, text: &mut Vec<u8>) -> Option<()> {
    let two_digits = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    let year = u32::try_from(time.year()).ok().filter(|year| (1000..10_000).contains(year))?;
    let mut bytes = pattern.bytes();
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        match bytes.next()? {
            b'Y' => text.extend([two_digits(year / 100), two_digits(year % 100)].as_flattened()),
            b'y' => text.extend(two_digits(year % 100)),
            b'm' => text.extend(two_digits(time.month())),
            b'd' => text.extend(two_digits(time.day())),
            b'H' => text.extend(two_digits(time.hour())),
            b'M' => text.extend(two_digits(time.minute())),
            b'S' => text.extend(two_digits(time.second())),
            letter @ (b'A' | b'a' | b'B' | b'b') => {
                let name = match letter {
                    b'A' | b'a' => WEEKDAYS[time.weekday().num_days_from_monday() as usize],
                    _ => Month::try_from(time.month() as u8).ok()?.name(),
                };
                let shown = if letter.is_ascii_uppercase() { name } else { &name[..3] };
                text.extend_from_slice(shown.as_bytes());
            }
            _ => return None,
        }
    }
    Some(())
}
