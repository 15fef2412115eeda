//! Reading dates and times: a fixed-position path for ISO, and the spellings that people use.

use std::ops::RangeInclusive;

use arrow::datatypes::{Date32Type, TimeUnit};
use chrono::NaiveDate;

use super::DateOrder;
use super::number::POWERS_OF_TEN;

pub(super) const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(super) const SECONDS_PER_DAY: i64 = 86_400;
/// The days from 1970 of the years 1 to 9999.
pub(super) const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
/// Two-digit years that Python puts in the 2000s, and Oracle and SQL Server in the 1900s.
const DISPUTED_YEARS: RangeInclusive<u32> = 50..=68;

/// A time of day, with its offset from UTC in seconds if one was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Clock {
    pub nanos: i64,
    pub offset: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Moment {
    /// Days since 1970-01-01.
    pub days: i32,
    pub clock: Clock,
    /// The year has two digits, and tools disagree on its century.
    pub is_disputed: bool,
}

impl Moment {
    #[inline(always)]
    pub(super) fn new(days: i32, clock: Clock) -> Self {
        Self { days, clock, is_disputed: false }
    }

    /// What a clock at `offset` shows, which is 1970 plus `nanos`; None outside [`DAYS`].
    pub(super) fn from_epoch(nanos: i128, offset: Option<i32>) -> Option<Self> {
        let day = i128::from(SECONDS_PER_DAY * NANOS_PER_SECOND);
        let days = i32::try_from(nanos.div_euclid(day)).ok().filter(|days| DAYS.contains(days))?;
        Some(Self::new(days, Clock { nanos: nanos.rem_euclid(day) as i64, offset }))
    }

    /// The seconds since 1970 on its own clock.
    pub(super) fn wall_seconds(self) -> i64 {
        i64::from(self.days) * SECONDS_PER_DAY + self.clock.nanos / NANOS_PER_SECOND
    }
}

/// A year as it is written.
#[derive(Clone, Copy)]
enum Year {
    Full(u32),
    Short(u32),
}

/// The numbers of a date as it is written, which may not exist.
struct WrittenDate {
    year: Year,
    month: u32,
    day: u32,
}

/// The year that ends in two digits, among the hundred from `first_year` or else Python's.
pub(super) fn full_year(digits: u32, first_year: Option<u16>) -> u32 {
    let first = u32::from(first_year.unwrap_or(1969));
    first + (digits + 100 - first % 100) % 100
}

pub(super) fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

pub(super) fn is_utc(word: &[u8]) -> bool {
    position_of(word, &["z", "utc", "gmt", "ut"]).is_some()
}

#[inline(always)]
pub(super) fn days_since_epoch(year: u32, month: u32, day: u32) -> Option<i32> {
    const LENGTHS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if year == 0 {
        return None;
    }
    if day.wrapping_sub(1) >= u32::from(*LENGTHS.get(month as usize)?) {
        // Only a leap day can still be valid, and it is rare enough for the calendar.
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        return Some(Date32Type::from_naive_date(date));
    }
    Some(day_number(year, month, day))
}

/// Days since 1970, for a date that exists.
#[inline(always)]
pub(super) fn day_number(year: u32, month: u32, day: u32) -> i32 {
    // Years that start in March put the leap day last.
    let early = u32::from(month < 3);
    let (year, month) = (year.saturating_sub(early), month + 12 * early - 3);
    // Both products divide, exactly for these ranges: by 100, and 153 * month + 2 by 5.
    let (centuries, before_month) = ((year * 5243) >> 19, (979 * month + 15) >> 5);
    (year * 365 + year / 4 - centuries + centuries / 4 + before_month + day) as i32 - 719_469
}

/// Exactly `YYYY-MM-DD`.
#[inline(always)]
pub(super) fn iso_date(text: &[u8]) -> Option<i32> {
    let (head, &[tens, ones]) = text.split_first_chunk::<8>()? else { return None };
    let word = u64::from_le_bytes(*head) ^ u64::from_le_bytes(*b"0000-00-");
    // Adding these overflows a byte's seven low bits unless it is a digit, or the dash.
    let non_digits = (word.wrapping_add(0x7f76_767f_7676_7676) | word) & 0x8080_8080_8080_8080;
    let (tens, ones) = (u32::from(tens ^ b'0'), u32::from(ones ^ b'0'));
    if non_digits != 0 || tens > 9 || ones > 9 {
        return None;
    }
    let pairs = word.wrapping_mul(10) + (word >> 8);
    let pair = |at: u32| (pairs >> (8 * at)) as u32 & 0xff;
    days_since_epoch(pair(0) * 100 + pair(2), pair(5), tens * 10 + ones)
}

/// An ISO date, with or without a time.
#[inline(always)]
pub(super) fn iso_moment(text: &[u8]) -> Option<Moment> {
    let (date, time) = text.split_at_checked(10)?;
    let clock = match time {
        [] => Clock::default(),
        [b'T' | b' ', time @ ..] => read_clock(time)?,
        _ => return None,
    };
    Some(Moment::new(iso_date(date)?, clock))
}

/// Exactly `HH:MM:SS`, with any fraction and `Z`.
#[inline(always)]
fn iso_clock(text: &[u8]) -> Option<Clock> {
    let (text, offset) = text.strip_suffix(b"Z").map_or((text, None), |text| (text, Some(0)));
    let (head, rest) = text.split_first_chunk::<8>()?;
    let word = u64::from_le_bytes(*head) ^ u64::from_le_bytes(*b"00:00:00");
    // Adding these overflows a byte's seven low bits unless it is a colon, or a digit in range.
    let mut non_digits = (word.wrapping_add(0x767a_7f76_7a7f_767d) | word) & 0x8080_8080_8080_8080;
    let pairs = word.wrapping_mul(10).wrapping_add(word >> 8);
    let pair = |at: u32| (pairs >> (8 * at)) as i64 & 0xff;
    let nanos = match rest {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) => {
            let add = |value: u64, digit: &u8| {
                non_digits |= u64::from(!digit.is_ascii_digit());
                value * 10 + u64::from(digit & 15)
            };
            digits.iter().fold(0, add) * POWERS_OF_TEN[9 - digits.len()]
        }
        _ => return None,
    };
    let nanos = (pair(0) * 3600 + pair(3) * 60 + pair(6)) * NANOS_PER_SECOND + nanos as i64;
    (non_digits == 0 && pair(0) < 24).then_some(Clock { nanos, offset })
}

/// `H:MM[:SS[.fff]] [AM|PM] [zone]`.
#[inline(always)]
pub(super) fn read_clock(text: &[u8]) -> Option<Clock> {
    iso_clock(text).or_else(|| any_clock(text))
}

#[inline(never)]
fn any_clock(text: &[u8]) -> Option<Clock> {
    let mut text = Unread(text);
    let mut hour = text.number(1, 2)?;
    let minute = text.eat(b":").then(|| text.number(2, 2))??;
    let (mut second, mut nanos) = (0, 0);
    if text.eat(b":") {
        second = text.number(2, 2)?;
        if text.eat(b".,") {
            let before = text.0.len();
            nanos = text.number(1, 9)? * 10u32.pow(9 - (before - text.0.len()) as u32);
        }
    }
    let mut offset = None;
    if !text.0.is_empty() {
        text.skip(b" ");
        let mut word = text.word();
        if let Some(half) = position_of(word, &["am", "pm"]) {
            hour = (1..=12).contains(&hour).then(|| hour % 12 + 12 * half as u32)?;
            text.skip(b" ");
            word = text.word();
        }
        if !word.is_empty() {
            offset = Some(is_utc(word).then_some(0)?);
        }
        if let Some(&sign @ (b'+' | b'-')) = text.0.first() {
            text.eat(b"+-");
            let hours = text.fixed_pair().filter(|hours| *hours < 24)?;
            let minutes = if text.eat(b":") || !text.0.is_empty() { text.fixed_pair()? } else { 0 };
            let seconds = (minutes < 60).then_some(hours * 3600 + minutes * 60)? as i32;
            offset = Some(if sign == b'-' { -seconds } else { seconds });
        }
    }
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    (text.0.is_empty() && hour < 24 && minute < 60 && second < 60)
        .then_some(Clock { nanos: seconds * NANOS_PER_SECOND + i64::from(nanos), offset })
}

/// Reads trimmed text whose date is written in `order`.
pub(super) fn read_moment(text: impl AsRef<[u8]>, order: DateOrder) -> Option<Moment> {
    read_moment_from(text.as_ref(), order, None)
}

/// The same, with two-digit years that count from `first_year`.
pub(super) fn read_moment_from(
    text: &[u8],
    order: DateOrder,
    first_year: Option<u16>,
) -> Option<Moment> {
    let mut text = Unread(text);
    let WrittenDate { year, month, day } = match order {
        DateOrder::YearFirst => text.year_first()?,
        DateOrder::DayFirst => text.day_first()?,
        DateOrder::MonthFirst => text.month_first()?,
        DateOrder::MonthName => text.with_month_name()?,
    };
    let (year, is_disputed) = match year {
        Year::Full(year) => (year, false),
        Year::Short(digits) => (
            full_year(digits, first_year),
            first_year.is_none() && DISPUTED_YEARS.contains(&digits),
        ),
    };
    let days = days_since_epoch(year, month, day)?;
    let clock = match text.0 {
        [] => Clock::default(),
        _ => text.skip(b"Tt ,").then(|| read_clock(text.0))??,
    };
    Some(Moment { days, clock, is_disputed })
}

/// The first and last numbers of a date such as `24/03/25`, which is also valid with its year first.
pub(super) fn possible_years(text: &str, first_year: Option<u16>) -> Option<[u32; 2]> {
    let [first, month, last] = Unread(text.as_bytes()).three_short_numbers()?;
    days_since_epoch(full_year(first, first_year), month, last).map(|_| [first, last])
}

/// What follows the first number of a date.
pub(super) fn separator_of(text: impl AsRef<[u8]>) -> Option<u8> {
    text.as_ref().iter().copied().find(|byte| !byte.is_ascii_digit())
}

/// ISO's `-P1DT2H3M4.5S` or `-26:03:04.5`, as seconds and nanoseconds of the same sign.
pub(super) fn read_duration(text: &str) -> Option<(i64, i64)> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    if let [hours, minutes, seconds] = text.split(':').collect::<Vec<_>>()[..] {
        let is_clock = minutes.len() == 2
            && minutes < "60"
            && seconds.get(..2).is_some_and(|whole| whole < "60");
        let (seconds, nanos) =
            is_clock.then(|| read_duration(&format!("PT{hours}H{minutes}M{seconds}S")))??;
        return Some((sign * seconds, sign * nanos));
    }
    let (days, time) =
        text.strip_prefix('P').map(|rest| rest.split_once('T').unwrap_or((rest, "")))?;
    let (mut seconds, mut nanos) = (0i64, 0);
    for (mut rest, units) in
        [(days, &[('D', 86_400)][..]), (time, &[('H', 3600), ('M', 60), ('S', 1)])]
    {
        for &(letter, unit) in units {
            let Some((count, after)) = rest.split_once(letter) else { continue };
            let (whole, fraction) = match count.split_once('.') {
                // Only seconds may have a fraction.
                Some(parts) if unit == 1 => parts,
                _ => (count, "0"),
            };
            if fraction.starts_with('+') {
                return None;
            }
            let whole = i64::try_from(whole.parse::<u64>().ok()?).ok()?;
            seconds = seconds.checked_add(whole.checked_mul(unit)?)?;
            let missing_digits = 9u32.checked_sub(fraction.len() as u32)?;
            nanos = i64::from(fraction.parse::<u32>().ok()?) * 10i64.pow(missing_digits);
            rest = after;
        }
        if !rest.is_empty() {
            return None;
        }
    }
    (days.len() + time.len() > 0).then_some((sign * seconds, sign * nanos))
}

fn position_of(word: &[u8], names: &[&str]) -> Option<usize> {
    names.iter().position(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

/// The position of the name that `word` spells out or shortens to three letters or more.
fn position_by_prefix(word: &[u8], names: &[&str]) -> Option<usize> {
    let starts = |name: &&str| {
        name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    (word.len() >= 3).then(|| names.iter().position(starts))?
}

/// The text that is still to be read.
struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    #[inline(always)]
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline(always)]
    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn skip(&mut self, any_of: &[u8]) -> bool {
        !self.take_while(|byte| any_of.contains(byte)).is_empty()
    }

    fn word(&mut self) -> &'a [u8] {
        self.take_while(u8::is_ascii_alphabetic)
    }

    #[inline(always)]
    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let digits = self.take_while(u8::is_ascii_digit);
        (fewest..=most)
            .contains(&digits.len())
            .then(|| digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')))
    }

    fn fixed_pair(&mut self) -> Option<u32> {
        let (pair, rest) = self.0.split_at_checked(2)?;
        self.0 = rest;
        Unread(pair).number(2, 2)
    }

    fn year(&mut self, allow_short: bool) -> Option<Year> {
        let before = self.0.len();
        match (self.number(2, 4)?, before - self.0.len()) {
            (year, 4) => Some(Year::Full(year)),
            (year, 2) if allow_short => Some(Year::Short(year)),
            _ => None,
        }
    }

    fn separator(&mut self) -> Option<u8> {
        let separator = *self.0.first()?;
        self.eat(b"-/.").then_some(separator)
    }

    fn year_first(&mut self) -> Option<WrittenDate> {
        let year = Year::Full(self.fixed_pair()? * 100 + self.fixed_pair()?);
        let Some(separator) = self.separator() else {
            return Some(WrittenDate { year, month: self.fixed_pair()?, day: self.fixed_pair()? });
        };
        let month = self.number(1, 2)?;
        if !self.eat(&[separator]) {
            return None;
        }
        Some(WrittenDate { year, month, day: self.number(1, 2)? })
    }

    /// Those of a date such as `24/03/25`, in their order.
    fn three_short_numbers(&mut self) -> Option<[u32; 3]> {
        let first = self.number(2, 2)?;
        let separator = self.separator()?;
        let second = self.number(1, 2)?;
        if !self.eat(&[separator]) {
            return None;
        }
        Some([first, second, self.number(2, 2)?])
    }

    fn day_first(&mut self) -> Option<WrittenDate> {
        let day = self.number(1, 2)?;
        let separator = self.separator()?;
        let month = self.number(1, 2)?;
        if !self.eat(&[separator]) {
            return None;
        }
        // `25-03-04` is as often year first as last, so dashes need the whole year.
        Some(WrittenDate { year: self.year(separator != b'-')?, month, day })
    }

    fn month_first(&mut self) -> Option<WrittenDate> {
        let swapped = self.day_first()?;
        Some(WrittenDate { year: swapped.year, month: swapped.day, day: swapped.month })
    }

    /// `4 March 2025`, `Mar 4th, 2025`, `04-MAR-25` or `2025-Mar-04`, after any weekday.
    fn with_month_name(&mut self) -> Option<WrittenDate> {
        const GAP: &[u8] = b" ,.-/";
        const WEEKDAYS: &[&str] =
            &["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        #[rustfmt::skip]
        const MONTHS: &[&str] = &[
            "january", "february", "march", "april", "may", "june", "july", "august", "september",
            "october", "november", "december",
        ];
        let month = |text: &mut Self| {
            let month = position_by_prefix(text.word(), MONTHS)?;
            text.skip(GAP);
            Some(month as u32 + 1)
        };
        let day = |text: &mut Self| {
            let day = text.number(1, 2)?;
            position_of(text.word(), &["", "st", "nd", "rd", "th"])?;
            text.skip(GAP);
            Some(day)
        };
        if position_by_prefix(Unread(self.0).word(), WEEKDAYS).is_some() {
            self.word();
            self.skip(GAP);
        }
        match Unread(self.0).take_while(u8::is_ascii_digit).len() {
            0 => {
                let month = month(self)?;
                let day = day(self)?;
                Some(WrittenDate { year: self.year(true)?, month, day })
            }
            4 => {
                let year = self.year(false)?;
                self.skip(GAP);
                Some(WrittenDate { year, month: month(self)?, day: self.number(1, 2)? })
            }
            _ => {
                let day = day(self)?;
                let month = month(self)?;
                Some(WrittenDate { year: self.year(true)?, month, day })
            }
        }
    }
}
