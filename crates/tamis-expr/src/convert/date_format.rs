//! Reading dates and times by a `strptime` pattern.

use std::iter::once;
use std::sync::LazyLock;

use arrow::array::timezone::Tz;
use arrow::datatypes::Date32Type;
use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};

use super::temporal::{Clock, Moment, NANOS_PER_SECOND, days_since_epoch, full_year};
use super::zone;

pub(super) struct DateFormat {
    items: Vec<Item<'static>>,
    /// Empty unless the pattern is only numbers and the text between them.
    padded: Vec<PatternByte>,
    first_year: Option<u16>,
    /// The zone that the pattern spells out, as the `Z` of `%H:%M:%SZ`.
    zone: Option<String>,
}

/// The start of a month or a year that is written alone, as in `2024-03`, `Mar 2024` or `2024`.
pub(super) fn start_of_span(text: &str) -> Option<Moment> {
    static FORMATS: LazyLock<[DateFormat; 7]> = LazyLock::new(|| {
        ["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%B %Y", "%B-%Y", "%Y"]
            .map(|pattern| DateFormat::new(pattern, None, false))
    });
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    numbers.find(|digits| digits.len() == 4)?;
    FORMATS.iter().find_map(|format| format.read(text)).map(|(moment, _)| moment)
}

/// What a pattern expects of one byte, if every number is padded to its full width.
#[derive(Clone, Copy, PartialEq)]
enum PatternByte {
    Literal(u8),
    /// A digit of the part with this index: 0 for the year, up to 5 for the second.
    Digit(u8),
}

impl DateFormat {
    /// A zone that the pattern spells out only matters if a time would otherwise be `local`.
    pub(super) fn new(pattern: &str, first_year: Option<u16>, local: bool) -> Self {
        // chrono's `%.f` is Python's `.%f`, and also reads a time without a fraction.
        let pattern = pattern.replace(".%f", "%.f");
        let items = StrftimeItems::new(&pattern).map(|item| match item {
            // Python's `%z` reads `Z`.
            Item::Fixed(Fixed::TimezoneOffset) => Item::Fixed(Fixed::TimezoneOffsetZ),
            other => other.to_owned(),
        });
        let items: Vec<_> = items.collect();
        let zone = if local { spelled_zone(&items) } else { None };
        let padded = match zone {
            Some(_) => Vec::new(),
            None => padded_bytes(&items).unwrap_or_default(),
        };
        Self { items, padded, first_year, zone }
    }

    /// A fast path for `read`, which only takes text whose numbers are all padded.
    #[inline]
    pub(super) fn read_padded(&self, text: &[u8]) -> Option<Moment> {
        if text.len() != self.padded.len() {
            return None;
        }
        let (mut parts, mut fits) = ([0u32; 8], true);
        for (expected, byte) in self.padded.iter().zip(text) {
            match *expected {
                PatternByte::Literal(wanted) => fits &= *byte == wanted,
                PatternByte::Digit(part) => {
                    fits &= byte.is_ascii_digit();
                    let part = &mut parts[usize::from(part & 7)];
                    *part = *part * 10 + u32::from(byte & 15);
                }
            }
        }
        let [year, month, day, hour, minute, second, ..] = parts;
        let nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND;
        if !fits || year < 100 || hour >= 24 || minute >= 60 || second >= 60 {
            return None;
        }
        let clock = Clock { nanos, offset: None };
        Some(Moment::new(days_since_epoch(year, month, day)?, clock))
    }

    /// Whether every directive in the pattern is known.
    pub(super) fn is_valid(&self) -> bool {
        !self.items.contains(&Item::Error)
    }

    /// Whether the pattern has no year, and so can only be that of a time of day.
    pub(super) fn is_for_clocks(&self) -> bool {
        use Numeric::{IsoYear, IsoYearMod100, Year, YearMod100};
        let is_year = |item: &Item| {
            matches!(item, Item::Numeric(Year | YearMod100 | IsoYear | IsoYearMod100, _))
        };
        !self.items.iter().any(is_year)
    }

    /// A time of day, and the name of its zone.
    pub(super) fn read_clock<'a>(&'a self, text: &'a str) -> Option<(Clock, Option<&'a str>)> {
        let (mut parsed, zone) = self.parse(text)?;
        Some((clock(&mut parsed)?, zone))
    }

    /// A date and a time, and the name of their zone. A missing day or month is the first.
    pub(super) fn read<'a>(&'a self, text: &'a str) -> Option<(Moment, Option<&'a str>)> {
        let (mut parsed, zone) = self.parse(text)?;
        if let (None, None, Some(digits)) =
            (parsed.year(), parsed.year_div_100(), parsed.year_mod_100())
        {
            parsed.set_year(full_year(digits as u32, self.first_year).into()).ok()?;
        }
        if parsed.ordinal().is_none() && parsed.day().is_none() {
            parsed.set_day(1).ok()?;
            parsed.set_month(parsed.month().unwrap_or(1).into()).ok()?;
        }
        // `%Y` takes any number of digits, which would read `25` as a year of antiquity.
        if parsed.year().is_some_and(|year| year < 100) {
            return None;
        }
        let date = parsed.to_naive_date().ok()?;
        Some((Moment::new(Date32Type::from_naive_date(date), clock(&mut parsed)?), zone))
    }

    fn parse<'a>(&'a self, text: &'a str) -> Option<(Parsed, Option<&'a str>)> {
        let (mut parsed, mut rest, mut zone) = (Parsed::new(), text, self.zone.as_deref());
        for item in &self.items {
            rest = match item {
                // chrono would skip the name.
                Item::Fixed(Fixed::TimezoneName) => {
                    let (name, rest) = split_zone_name(rest)?;
                    zone = Some(name);
                    rest
                }
                // chrono would count nanoseconds, where Python reads a fraction.
                Item::Numeric(Numeric::Nanosecond, _) => {
                    let digits = rest.bytes().take(9).take_while(u8::is_ascii_digit).count();
                    let fraction: i64 = rest[..digits].parse().ok()?;
                    parsed.set_nanosecond(fraction * 10i64.pow(9 - digits as u32)).ok()?;
                    &rest[digits..]
                }
                _ => parse_and_remainder(&mut parsed, rest, once(item)).ok()?,
            };
        }
        rest.is_empty().then_some((parsed, zone))
    }
}

/// What the pattern leaves out is zero. A leap second is refused, as no type holds one.
fn clock(parsed: &mut Parsed) -> Option<Clock> {
    if parsed.hour_mod_12().is_none() {
        parsed.set_hour(0).ok()?;
    }
    parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
    if parsed.second() == Some(60) {
        return None;
    }
    let time = parsed.to_naive_time().ok()?;
    let nanos = (time - chrono::NaiveTime::MIN).num_nanoseconds()?;
    Some(Clock { nanos, offset: parsed.offset() })
}

/// `EST`, `America/Port-au-Prince` or `-03`, and what follows it.
fn split_zone_name(text: &str) -> Option<(&str, &str)> {
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let is_longer = text.starts_with(['+', '-']) || text[letters..].starts_with('/');
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
    let end = if is_longer { text.bytes().take_while(is_in_name).count() } else { letters };
    (end > 0).then(|| text.split_at(end))
}

/// The zone in the plain text that ends a pattern.
fn spelled_zone(items: &[Item]) -> Option<String> {
    let Item::OwnedLiteral(text) = items.last()? else { return None };
    let name = text.trim_start_matches(|c: char| matches!(c, '0'..='9' | 'T' | '.' | ':'));
    let name = name.trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    // The `-01` of `%Y-%m-01` is a day.
    let is_offset = name.len() > 3 && name.parse::<Tz>().is_ok();
    (name == "Z" || is_offset || zone::is_name(name)).then(|| name.to_owned())
}

fn padded_bytes(items: &[Item]) -> Option<Vec<PatternByte>> {
    use Numeric::{Day, Hour, Minute, Month, Second, Year};
    let (mut padded_bytes, mut seen) = (Vec::new(), 0u8);
    for item in items {
        match item {
            Item::OwnedLiteral(text) | Item::OwnedSpace(text) => {
                padded_bytes.extend(text.bytes().map(PatternByte::Literal));
            }
            Item::Numeric(number, _) => {
                let parts = [Year, Month, Day, Hour, Minute, Second];
                let part = parts.iter().position(|part| part == number)? as u8;
                if seen & 1 << part != 0 {
                    return None;
                }
                seen |= 1 << part;
                padded_bytes.extend(vec![PatternByte::Digit(part); if part == 0 { 4 } else { 2 }]);
            }
            _ => return None,
        }
    }
    // No part may be missing before one that is there.
    (seen + 1).is_power_of_two().then_some(padded_bytes)
}
