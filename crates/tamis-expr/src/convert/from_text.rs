//! Text columns to typed arrays: one tight loop per type, and a careful reader for the rest.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type,
    Float64Type, Int64Type, TimeUnit, UInt64Type,
};
use chrono::{DateTime, TimeZone};
use fast_float2::FastFloat;

use super::date_format::DateFormat;
use super::from_value::relabel;
use super::infer::is_null_word;
use super::lanes;
use super::number::{
    Misfit, NO_MARK, Number, POWERS_OF_TEN, Short, read_long_float, read_non_finite,
};
use super::temporal::{self, Moment, NANOS_PER_SECOND};
use super::{Conversion, DateOrder, Mark, Spelling, Spellings, Target};
use crate::text::{Span, Texts};
use crate::{Failure, excerpt, type_name};

/// Why a value cannot be read.
#[derive(Debug, Clone, Copy)]
enum Problem {
    Unreadable,
    OtherMark,
    OtherOrder,
    DoubtfulNumber,
    DoubtfulDate,
    Misfit(Misfit),
    HasOffset,
    LacksOffset,
    NoSuchLocalTime,
}

impl Conversion {
    /// Reads `texts`. Blank text is null, and so is each row that is added to `failures`.
    pub fn read_text(
        &self,
        texts: Texts,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let spelling = match self.probe {
            Some(probe) => spellings.known(probe),
            None => Some(Spelling {
                mark: self.options.decimal.or(Some(Mark::Point)),
                order: Some(DateOrder::YearFirst),
                ..Spelling::default()
            }),
        };
        let format = self.options.date_format.as_deref().filter(|_| self.to.is_temporal());
        let format = format.map(DateFormat::new);
        let format = format.as_ref();
        let mut reader = Reader { conversion: self, texts, spellings, spelling, format, failures };
        let array = reader.read();
        // Narrower types are read as their widest kin, then checked like any other value.
        self.convert(&array, spellings, failures)
    }
}

struct Reader<'a> {
    conversion: &'a Conversion,
    texts: Texts<'a>,
    spellings: &'a dyn Spellings,
    spelling: Option<Spelling>,
    format: Option<&'a DateFormat>,
    failures: &'a mut Vec<Failure>,
}

impl Reader<'_> {
    fn read(&mut self) -> ArrayRef {
        let texts = self.texts;
        let mark = self.spelling.and_then(|known| known.mark).map_or(NO_MARK, |mark| mark as u8);
        let short = move |span| {
            let grouped = || Short::read_grouped(texts.bytes_of(span), mark);
            Short::read(&texts, span, mark).or_else(grouped)
        };
        let (format, known) = (self.format, self.spelling.unwrap_or_default());
        let iso = format.is_none() && known.order == Some(DateOrder::YearFirst);
        let moment = move |span| match (texts.bytes_of(span), format) {
            (text, Some(format)) => format.read_padded(text),
            (text, None) if iso => temporal::iso_moment(text),
            (text, None) => read_as(text, known),
        };
        match &self.conversion.to {
            DataType::Boolean => self.booleans(),
            DataType::UInt64 => self.array::<UInt64Type>(
                None,
                |span| u64::try_from(short(span)?.to_int()?).ok(),
                |reader, text| reader.whole(text),
            ),
            to if to.is_integer() => self.array::<Int64Type>(
                Some(lanes::integers(&texts)),
                |span| short(span)?.to_int(),
                |reader, text| reader.whole(text),
            ),
            DataType::Float32 => self.array::<Float32Type>(
                None,
                |span| long(&texts, span, mark),
                |reader, text| match read_non_finite(text) {
                    Some(value) => Ok(value as f32),
                    None => reader.number(text)?.to_float().ok_or(Problem::Misfit(Misfit::Range)),
                },
            ),
            to if to.is_floating() => self.array::<Float64Type>(
                (!lanes::are_long(&texts)).then(|| lanes::floats(&texts, mark)),
                |span| {
                    read_long_float(&texts, span, mark)
                        .or_else(|| short(span)?.to_float())
                        .or_else(|| long(&texts, span, mark))
                },
                |reader, text| match read_non_finite(text) {
                    Some(value) => Ok(value),
                    None => reader.number(text)?.to_float().ok_or(Problem::Misfit(Misfit::Range)),
                },
            ),
            &(DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale)) => {
                let bound = 10i128.pow(precision.min(38).into());
                let fits = move |value: &i128| value.abs() < bound;
                let array = self.array::<Decimal128Type>(
                    Some(scaled(lanes::decimals(&texts, mark), scale, bound)),
                    |span| short(span)?.to_decimal(scale).filter(fits),
                    |reader, text| {
                        let value =
                            reader.number(text)?.to_scaled(scale).map_err(Problem::Misfit)?;
                        Some(value).filter(fits).ok_or(Problem::Misfit(Misfit::Range))
                    },
                );
                relabel(&array, DataType::Decimal128(precision.min(38), scale))
            }
            DataType::Date32 | DataType::Date64 => self.array::<Date32Type>(
                iso.then(|| lanes::dates(&texts)),
                |span| Some(moment(span)?.days),
                |reader, text| Ok(reader.moment(text)?.days),
            ),
            DataType::Timestamp(unit, zone) => {
                let zone = zone.as_ref().and_then(|zone| zone.parse::<Tz>().ok());
                let local = self.conversion.local_times;
                let instant = |moment| instant(moment, *unit, zone, local);
                let array = self.array::<Int64Type>(
                    (iso && zone.is_none() && *unit == TimeUnit::Microsecond)
                        .then(|| lanes::datetimes(&texts)),
                    |span| instant(moment(span)?).ok(),
                    |reader, text| instant(reader.moment(text)?),
                );
                relabel(&array, self.conversion.to.clone())
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                let fine = (*unit).max(TimeUnit::Microsecond);
                let time = |text: &[u8]| match temporal::read_clock(text) {
                    Some(clock) if clock.offset.is_some() => Err(Problem::HasOffset),
                    Some(clock) => in_unit(0, clock.nanos, fine),
                    None => Err(Problem::Unreadable),
                };
                let array = self.array::<Int64Type>(
                    (fine == TimeUnit::Microsecond).then(|| lanes::times(&texts)),
                    |span| time(texts.bytes_of(span)).ok(),
                    |_, text| time(text.as_bytes()),
                );
                relabel(&array, DataType::Time64(fine))
            }
            DataType::Duration(unit) => {
                let array = self.array::<Int64Type>(
                    None,
                    |_| None,
                    |_, text| {
                        let (seconds, nanos) =
                            temporal::read_duration(text).ok_or(Problem::Unreadable)?;
                        in_unit(seconds, nanos, *unit)
                    },
                );
                relabel(&array, self.conversion.to.clone())
            }
            to if Target::category() == to.clone().into() => Arc::new(texts.to_dictionary()),
            _ => Arc::new(texts.to_array()),
        }
    }

    fn array<T: ArrowPrimitiveType>(
        &mut self,
        bulk: Option<lanes::Read<T::Native>>,
        quick: impl Fn(Span) -> Option<T::Native>,
        careful: impl Fn(&mut Self, &str) -> Result<T::Native, Problem>,
    ) -> ArrayRef {
        let (values, nulls) = self.values(bulk, quick, &careful);
        Arc::new(PrimitiveArray::<T>::new(values, nulls))
    }

    /// Each value by the first of three ways that can read it: in `bulk`, `quick` or `careful`.
    #[inline(never)]
    fn values<N: ArrowNativeType>(
        &mut self,
        bulk: Option<lanes::Read<N>>,
        quick: impl Fn(Span) -> Option<N>,
        careful: &dyn Fn(&mut Self, &str) -> Result<N, Problem>,
    ) -> (ScalarBuffer<N>, Option<NullBuffer>) {
        let spans = self.texts.spans;
        let (mut values, missed) =
            bulk.unwrap_or_else(|| (vec![N::default(); spans.len()], (0..spans.len()).collect()));
        let mut valid = None::<BooleanBufferBuilder>;
        for row in missed {
            let span = spans[row];
            let value = (!span.is_empty())
                .then(|| quick(span).or_else(|| self.carefully(row, &quick, careful)))
                .flatten();
            values[row] = value.unwrap_or_default();
            if value.is_none() {
                let all_valid = || {
                    let mut valid = BooleanBufferBuilder::new(spans.len());
                    valid.append_n(spans.len(), true);
                    valid
                };
                valid.get_or_insert_with(all_valid).set_bit(row, false);
            }
        }
        (values.into(), valid.map(|mut valid| NullBuffer::new(valid.finish())))
    }

    #[inline(never)]
    fn carefully<N>(
        &mut self,
        row: usize,
        quick: &dyn Fn(Span) -> Option<N>,
        read: &dyn Fn(&mut Self, &str) -> Result<N, Problem>,
    ) -> Option<N> {
        let written = self.texts.str_of(self.texts.spans[row]);
        let text = self.conversion.options.trim(written);
        if written.trim().is_empty() || (self.conversion.null_words && is_null_word(text)) {
            return None;
        }
        let start =
            self.texts.spans[row].start() + (text.as_ptr().addr() - written.as_ptr().addr());
        let trimmed = (1..written.len())
            .contains(&text.len())
            .then(|| Span::new(start as u32, text.len() as u32));
        if let Some(value) = trimmed.and_then(quick) {
            return Some(value);
        }
        read(self, text).map_err(|problem| self.fail(row, written, problem)).ok()
    }

    fn booleans(&mut self) -> ArrayRef {
        fn read(text: &[u8]) -> Option<u8> {
            let any = |words: [&[u8]; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
            match any([b"true", b"1", b"yes", b"y", b"t"]) {
                true => Some(1),
                false => any([b"false", b"0", b"no", b"n", b"f"]).then_some(0),
            }
        }
        let texts = self.texts;
        let careful = |_: &mut Self, text: &str| read(text.as_bytes()).ok_or(Problem::Unreadable);
        let (values, nulls) = self.values(
            Some(lanes::booleans(&texts, true)),
            |span| read(texts.bytes_of(span)),
            &careful,
        );
        let values = BooleanBuffer::collect_bool(values.len(), |row| values[row] == 1);
        Arc::new(BooleanArray::new(values, nulls))
    }

    fn spelling(&mut self) -> Spelling {
        let (spellings, probe) = (self.spellings, self.conversion.probe);
        *self.spelling.get_or_insert_with(|| probe.map(|p| spellings.settle(p)).unwrap_or_default())
    }

    fn number(&mut self, text: &str) -> Result<Number, Problem> {
        let text = &self.conversion.options.bare_number(text);
        let read = |mark| Number::read(text, mark);
        if !text.contains(['.', ',']) {
            return read(Mark::Point).ok_or(Problem::Unreadable);
        }
        match (read(Mark::Point), read(Mark::Comma)) {
            (None, None) => Err(Problem::Unreadable),
            (point, comma) => match self.spelling().mark.ok_or(Problem::DoubtfulNumber)? {
                Mark::Point => point.ok_or(Problem::OtherMark),
                Mark::Comma => comma.ok_or(Problem::OtherMark),
            },
        }
    }

    fn whole<N: TryFrom<i128>>(&mut self, text: &str) -> Result<N, Problem> {
        let value = match text.parse::<i128>() {
            Ok(value) => value,
            Err(_) => self.number(text)?.to_scaled(0).map_err(Problem::Misfit)?,
        };
        N::try_from(value).map_err(|_| Problem::Misfit(Misfit::Range))
    }

    fn moment(&mut self, text: &str) -> Result<Moment, Problem> {
        if let Some(format) = self.format {
            return format.read(text).ok_or(Problem::Unreadable);
        }
        let read = |order| temporal::read_moment(text, order);
        let read_as = |known| read_as(text.as_bytes(), known);
        if let Some(moment) = self.spelling.and_then(read_as) {
            return Ok(moment);
        }
        if !DateOrder::ALL.into_iter().any(|order| read(order).is_some()) {
            return Err(Problem::Unreadable);
        }
        let known = self.spelling();
        match known.order {
            Some(_) => read_as(known).ok_or(Problem::OtherOrder),
            None => match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
                (Some(one), Some(other)) if one == other => Ok(one),
                (Some(_), Some(_)) => Err(Problem::DoubtfulDate),
                _ => Err(Problem::OtherOrder),
            },
        }
    }

    fn fail(&mut self, row: usize, text: &str, problem: Problem) {
        const ESCAPES: &str =
            "errors=\"null\" makes such values null, and rejects= sets their rows aside";
        let to = &self.conversion.to;
        let (reason, hint) = match problem {
            Problem::Unreadable if matches!(to, DataType::Date32 | DataType::Timestamp(..)) => {
                ("", "date_format= gives the pattern, and errors=\"null\" makes such values null")
            }
            Problem::Unreadable
                if to.is_numeric() && text.contains(|c: char| c.is_ascii_digit()) =>
            {
                (
                    "",
                    "strip= names characters to ignore around numbers, such as strip=\"£%\", and errors=\"null\" makes such values null",
                )
            }
            Problem::Unreadable => ("", ESCAPES),
            Problem::OtherMark => {
                (": the column has another decimal mark", "decimal= sets the column's mark")
            }
            Problem::OtherOrder => (
                ": the column's dates are written another way",
                "dayfirst= or date_format= sets the column's spelling",
            ),
            Problem::DoubtfulNumber => (
                ": it is ambiguous, and no value tells the decimal mark from a thousands mark",
                "pass decimal=\".\" or decimal=\",\"",
            ),
            Problem::DoubtfulDate => (
                ": it is ambiguous, and no value tells the day from the month",
                "pass dayfirst=True, dayfirst=False or date_format=",
            ),
            Problem::Misfit(Misfit::Fraction)
                if super::spelling::is_doubtful(text.as_bytes())
                    && text.rsplit_once('.').is_some_and(|(_, places)| places.len() == 3) =>
            {
                (
                    ": its fraction would be lost",
                    "pass decimal=\",\" if the point marks thousands, or cast to a type that holds it",
                )
            }
            Problem::Misfit(Misfit::Fraction) => {
                (": its fraction would be lost", "cast to a type that holds it")
            }
            Problem::Misfit(Misfit::Range) => {
                (": it is out of range", "keep it as text, or cast to a type that holds it")
            }
            Problem::HasOffset => (": it has an offset and the type has none", "pass time_zone="),
            Problem::LacksOffset => {
                (": it has no offset, unlike the times before it", "pass time_zone=")
            }
            Problem::NoSuchLocalTime => {
                (": a clock change skips or repeats that local time", ESCAPES)
            }
        };
        let is_assumed = self.spelling.is_some_and(|known| known.is_assumed);
        let fatal = match problem {
            Problem::DoubtfulNumber | Problem::DoubtfulDate => true,
            Problem::OtherMark => is_assumed && self.conversion.options.decimal.is_none(),
            Problem::OtherOrder | Problem::HasOffset => is_assumed,
            _ => false,
        };
        if fatal || !self.conversion.options.null_on_error {
            let message = format!("cannot read {:?} as {}{reason}", excerpt(text), type_name(to));
            let (column, hint) = (self.conversion.column.clone(), Some(hint.to_owned()));
            self.failures.push(Failure { column, hint, fatal, ..Failure::new(row, text, message) });
        }
    }
}

fn read_as(text: &[u8], known: Spelling) -> Option<Moment> {
    let read = |order| temporal::read_moment(text, order);
    // `03/25/2024` does not tell the order of `03.04.2024`.
    let is_foreign = known.separator.is_some()
        && known.separator != temporal::separator_of(text)
        && read(DateOrder::DayFirst)
            .zip(read(DateOrder::MonthFirst))
            .is_some_and(|(one, other)| one != other);
    read(known.order?).filter(|_| !is_foreign)
}

/// A plain float that is too long for one word, by the exact parser.
#[inline]
fn long<F: FastFloat + Into<f64>>(texts: &Texts, span: Span, mark: u8) -> Option<F> {
    let value: F = (mark == b'.').then(|| fast_float2::parse(texts.bytes_of(span)).ok())??;
    value.into().is_normal().then_some(value)
}

#[inline(always)]
fn in_unit(seconds: i64, nanos: i64, unit: TimeUnit) -> Result<i64, Problem> {
    let count = |per_second: i64| {
        let step = NANOS_PER_SECOND / per_second;
        let whole = seconds.checked_mul(per_second).and_then(|n| n.checked_add(nanos / step));
        match nanos % step {
            0 => whole.ok_or(Problem::Misfit(Misfit::Range)),
            _ => Err(Problem::Misfit(Misfit::Fraction)),
        }
    };
    match unit {
        TimeUnit::Second => count(1),
        TimeUnit::Millisecond => count(1_000),
        TimeUnit::Microsecond => count(1_000_000),
        TimeUnit::Nanosecond => count(NANOS_PER_SECOND),
    }
}

/// What [`lanes::decimals`] read, at one scale. A value that does not fit is missed too.
fn scaled((packed, mut missed): lanes::Read<i64>, scale: i8, bound: i128) -> lanes::Read<i128> {
    let unit = |places: usize| POWERS_OF_TEN.get((scale as usize).checked_sub(places)?).copied();
    let (units, known) = (std::array::from_fn::<_, 8, _>(unit), missed.len());
    let values = packed.iter().enumerate().map(|(row, packed)| {
        let value =
            units[*packed as usize & 7].map(|unit| i128::from(packed >> 3) * i128::from(unit));
        value.filter(|value| value.abs() < bound).unwrap_or_else(|| {
            missed.push(row);
            0
        })
    });
    let values = values.collect();
    if missed.len() > known {
        missed.sort_unstable();
        missed.dedup();
    }
    (values, missed)
}

#[inline(always)]
fn instant(moment: Moment, unit: TimeUnit, zone: Option<Tz>, local: bool) -> Result<i64, Problem> {
    let midnight = i64::from(moment.days) * 86_400;
    let offset = match (moment.clock.offset, zone) {
        (None, None) => 0,
        (Some(offset), Some(_)) => i64::from(offset),
        (Some(_), None) => return Err(Problem::HasOffset),
        (None, Some(_)) if !local => return Err(Problem::LacksOffset),
        (None, Some(zone)) => {
            let wall = midnight + moment.clock.nanos / NANOS_PER_SECOND;
            let time = DateTime::from_timestamp(wall, 0).ok_or(Problem::Misfit(Misfit::Range))?;
            let time = zone.from_local_datetime(&time.naive_utc()).single();
            wall - time.ok_or(Problem::NoSuchLocalTime)?.timestamp()
        }
    };
    in_unit(midnight - offset, moment.clock.nanos, unit)
}
