//! Reading dates and times by a `strptime` pattern.

use arrow::datatypes::Date32Type;
use chrono::format::{Item, Numeric, Parsed, StrftimeItems};

use super::temporal::{Clock, Moment, NANOS_PER_SECOND, days_since_epoch};

pub(super) struct DateFormat {
    items: Vec<Item<'static>>,
    /// Empty unless the pattern is only numbers and the text between them.
    padded: Vec<Place>,
}

/// What a byte is where every number has all of its digits.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Byte(u8),
    /// Of the part of this number, from the year to the second.
    Digit(u8),
}

impl DateFormat {
    pub(super) fn new(pattern: &str) -> Self {
        // Python's `%f` is a fraction of a second, which chrono writes `%.f`.
        let pattern = pattern.replace(".%f", "%.f");
        let items: Vec<_> = StrftimeItems::new(&pattern).map(Item::to_owned).collect();
        Self { padded: places(&items).unwrap_or_default(), items }
    }

    /// The same as `read`, for only some of the text that it reads.
    #[inline]
    pub(super) fn read_padded(&self, text: &[u8]) -> Option<Moment> {
        if text.len() != self.padded.len() {
            return None;
        }
        let (mut parts, mut fits) = ([0u32; 8], true);
        for (place, byte) in self.padded.iter().zip(text) {
            match *place {
                Place::Byte(wanted) => fits &= *byte == wanted,
                Place::Digit(part) => {
                    fits &= byte.is_ascii_digit();
                    let part = &mut parts[usize::from(part & 7)];
                    *part = *part * 10 + u32::from(byte & 15);
                }
            }
        }
        let [year, month, day, hour, minute, second, ..] = parts;
        let nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND;
        (fits && year >= 100 && hour < 24 && minute < 60 && second < 60).then_some(())?;
        let clock = Clock { nanos, offset: None };
        Some(Moment { days: days_since_epoch(year, month, day)?, clock })
    }

    /// What the pattern leaves out is the first, or zero.
    pub(super) fn read(&self, text: &str) -> Option<Moment> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.items.iter()).ok()?;
        if parsed.ordinal().is_none() && parsed.day().is_none() {
            parsed.set_day(1).ok()?;
            parsed.set_month(parsed.month().unwrap_or(1).into()).ok()?;
        }
        // `%Y` takes any number of digits, which would read `25` as a year of antiquity.
        let date =
            parsed.to_naive_date().ok().filter(|_| parsed.year().is_none_or(|y| y >= 100))?;
        let mut nanos = 0;
        if parsed.hour_mod_12().is_some() {
            parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
            nanos = (parsed.to_naive_time().ok()? - chrono::NaiveTime::MIN).num_nanoseconds()?;
        }
        let clock = Clock { nanos, offset: parsed.offset() };
        Some(Moment { days: Date32Type::from_naive_date(date), clock })
    }
}

fn places(items: &[Item]) -> Option<Vec<Place>> {
    use Numeric::{Day, Hour, Minute, Month, Second, Year};
    let (mut places, mut seen) = (Vec::new(), 0u8);
    for item in items {
        match item {
            Item::OwnedLiteral(text) | Item::OwnedSpace(text) => {
                places.extend(text.bytes().map(Place::Byte));
            }
            Item::Numeric(number, _) => {
                let parts = [Year, Month, Day, Hour, Minute, Second];
                let part = parts.iter().position(|part| part == number)? as u8;
                (seen & 1 << part == 0).then_some(())?;
                seen |= 1 << part;
                places.extend(vec![Place::Digit(part); if part == 0 { 4 } else { 2 }]);
            }
            _ => return None,
        }
    }
    // No part may be missing before one that is there.
    (seen + 1).is_power_of_two().then_some(places)
}
