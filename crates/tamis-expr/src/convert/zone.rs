//! Time zones: the one that a cast is given, and those that values name.

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;
use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeZone};
use chrono_tz::OffsetName;

use super::number::Misfit;
use super::problem::Problem;
use super::temporal::{Moment, is_utc};
use super::{Ambiguous, Conversion};

/// The zone that a time gives without the help of a local one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WrittenZone {
    Offset(FixedOffset),
    Name(&'static str),
}

impl WrittenZone {
    pub(super) fn of(moment: Moment, name: Option<&str>) -> Option<Self> {
        let named = name.filter(|name| !is_abbreviation(name));
        if let Some(zone) = named.and_then(|name| name.parse::<chrono_tz::Tz>().ok()) {
            return Some(Self::Name(zone.name()));
        }
        let by_name = || in_named_zone(moment, name?, None, None).ok()?.clock.offset;
        match moment.clock.offset.or_else(by_name)? {
            0 => Some(Self::Name("UTC")),
            offset => FixedOffset::east_opt(offset).map(Self::Offset),
        }
    }

    /// As Arrow's types have it.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Offset(offset) => offset.to_string(),
            Self::Name(name) => name.to_owned(),
        }
    }
}

/// Times are in seconds since 1970, and offsets in seconds east of UTC.
#[derive(Debug, Clone, Copy)]
pub(super) struct Zone {
    offsets: Tz,
    /// Arrow's zone does not tell its abbreviations. A fixed offset has none.
    abbreviations: Option<chrono_tz::Tz>,
    ambiguous: Option<Ambiguous>,
}

impl Zone {
    fn new(name: &str, ambiguous: Option<Ambiguous>) -> Option<Self> {
        Some(Self { offsets: name.parse().ok()?, abbreviations: name.parse().ok(), ambiguous })
    }

    pub(super) fn offset_at(self, instant: i64) -> Result<i32, Problem> {
        Ok(self.offsets.offset_from_utc_datetime(&naive(instant)?).fix().local_minus_utc())
    }

    /// Whether the zone has `offset` at the instant that it makes of `wall`.
    pub(super) fn has_offset(self, wall: i64, offset: i32) -> bool {
        self.offset_at(wall - i64::from(offset)).is_ok_and(|own| own == offset)
    }

    /// The offset in force when the zone's clocks show `wall`.
    pub(super) fn offset_of_local(self, wall: i64) -> Result<i32, Problem> {
        let (one, other) = self.candidates(wall)?;
        match self.ambiguous {
            _ if one == other => Ok(one),
            Some(Ambiguous::Earliest) => Ok(one.max(other)),
            Some(Ambiguous::Latest) => Ok(one.min(other)),
            None => Err(Problem::RepeatedTime),
        }
    }

    /// The same, of those offsets that the zone then calls `abbreviation`.
    fn offset_called(self, abbreviation: &str, wall: i64) -> Result<i32, Problem> {
        let names = self.abbreviations.ok_or(Problem::UnknownZone)?;
        let is_so_called = |offset: i32| {
            naive(wall - i64::from(offset)).is_ok_and(|instant| {
                let offset = names.offset_from_utc_datetime(&instant);
                offset.abbreviation() == Some(abbreviation)
            })
        };
        let (one, other) = self.candidates(wall)?;
        match (is_so_called(one), is_so_called(other)) {
            (true, true) => self.offset_of_local(wall),
            (true, false) => Ok(one),
            (false, true) => Ok(other),
            (false, false) => Err(Problem::UnknownZone),
        }
    }

    /// Two offsets, which differ only where a clock change repeats the time.
    fn candidates(self, wall: i64) -> Result<(i32, i32), Problem> {
        let found = self.offsets.offset_from_local_datetime(&naive(wall)?);
        let found = found.map(|offset| offset.fix().local_minus_utc());
        found.earliest().zip(found.latest()).ok_or(Problem::SkippedTime)
    }
}

impl Conversion {
    /// The zone of times that name none.
    pub(super) fn local_zone(&self) -> Option<Zone> {
        let own = match &self.to {
            DataType::Timestamp(_, zone) => zone.as_deref(),
            DataType::Date32 | DataType::Date64 => None,
            _ => return None,
        };
        Zone::new(self.options.time_zone.as_deref().or(own)?, self.options.ambiguous)
    }
}

/// `moment` with the offset that the zone's `name` gives it. An abbreviation means different
/// offsets in different countries, so it is only looked up in the `local` zone.
pub(super) fn in_named_zone(
    mut moment: Moment,
    name: &str,
    local: Option<Zone>,
    ambiguous: Option<Ambiguous>,
) -> Result<Moment, Problem> {
    let wall = moment.wall_seconds();
    let named = if is_abbreviation(name) { None } else { Zone::new(name, ambiguous) };
    let offset = match (moment.clock.offset, named) {
        (Some(written), Some(zone)) if !zone.has_offset(wall, written) => {
            return Err(Problem::OtherOffset);
        }
        (Some(written), _) => written,
        (None, _) if is_utc(name.as_bytes()) => 0,
        (None, Some(zone)) => zone.offset_of_local(wall)?,
        (None, None) => local.ok_or(Problem::UnknownZone)?.offset_called(name, wall)?,
    };
    moment.clock.offset = Some(offset);
    Ok(moment)
}

/// Parts a time from the zone's name after it, as in `12:00 EST` or `12:00[Europe/Paris]`.
pub(super) fn split_name(text: &str) -> (&str, Option<&str>) {
    let Some((time, name)) = text.rsplit_once([' ', '[', '(']) else { return (text, None) };
    let name = name.trim_end_matches([']', ')']);
    if time.contains(':') && is_name(name) { (time.trim_end(), Some(name)) } else { (text, None) }
}

/// Whether the word is the name of a zone, or has the form of an abbreviation.
pub(super) fn is_name(word: &str) -> bool {
    is_abbreviation(word) || word.parse::<chrono_tz::Tz>().is_ok()
}

fn is_abbreviation(word: &str) -> bool {
    (2..=5).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_uppercase())
        && !matches!(word, "AM" | "PM")
}

fn naive(seconds: i64) -> Result<NaiveDateTime, Problem> {
    let time = DateTime::from_timestamp(seconds, 0).ok_or(Problem::Misfit(Misfit::Range))?;
    Ok(time.naive_utc())
}
