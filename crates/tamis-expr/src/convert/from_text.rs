//! Text columns to typed arrays: one tight loop per type, and a careful reader for the rest.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type,
    Float64Type, Int64Type, TimeUnit, UInt64Type,
};
use fast_float2::FastFloat;

use super::amount::{Amount, without_word};
use super::date_format::{DateFormat, start_of_span};
use super::decimal_mark::MarkRule;
use super::from_value::relabel;
use super::infer::is_null_word;
use super::lanes::{self, Bulk};
use super::number::{
    Misfit, NO_MARK, Number, POWERS_OF_TEN, ShortNumber, read_long_float, read_non_finite,
};
use super::problem::Problem;
use super::temporal::{self, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, nanos_in};
use super::zone::{self, Zone};
use super::{Conversion, DateOrder, Mark, Spelling, Spellings, Target};
use crate::Failure;
use crate::text::{Span, Texts};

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
                is_assumed: true,
                ..Spelling::default()
            }),
        };
        let zone = self.local_zone();
        let format = match &self.options.date_format {
            Some(pattern) if self.to.is_temporal() => {
                Some(DateFormat::new(pattern, self.options.first_year, zone.is_some()))
            }
            _ => None,
        };
        let format = format.as_ref();
        let mut reader =
            ColumnReader { conversion: self, texts, spellings, spelling, format, zone, failures };
        let array = reader.read();
        // Narrower types are read as their widest kin, then checked like any other value.
        self.convert(&array, spellings, failures)
    }
}

struct ColumnReader<'a> {
    conversion: &'a Conversion,
    texts: Texts<'a>,
    spellings: &'a dyn Spellings,
    spelling: Option<Spelling>,
    format: Option<&'a DateFormat>,
    /// The zone of times that name none.
    zone: Option<Zone>,
    failures: &'a mut Vec<Failure>,
}

impl ColumnReader<'_> {
    fn read(&mut self) -> ArrayRef {
        let (texts, conversion, zone) = (self.texts, self.conversion, self.zone);
        let (format, known) = (self.format, self.spelling.unwrap_or_default());
        let (options, is_guess) = (&conversion.options, self.guesses_mark());
        let mark = match options.decimal.or(known.mark) {
            // Only the careful reader can tell whether a guessed mark leaves a number in doubt.
            Some(_) if is_guess && !MarkRule::of(options).presumes_point() => NO_MARK,
            Some(mark) => mark as u8,
            None => NO_MARK,
        };
        let group_mark = if is_guess { NO_MARK } else { mark };
        let short = move |span| {
            let grouped = || ShortNumber::read_grouped(texts.bytes_of(span), group_mark);
            ShortNumber::read(&texts, span, mark).or_else(grouped)
        };
        let (epoch_unit, first_year) = (options.unit, options.first_year);
        let iso =
            format.is_none() && epoch_unit.is_none() && known.order == Some(DateOrder::YearFirst);
        let moment = move |span| match (texts.bytes_of(span), format, epoch_unit) {
            (text, ..) if iso => temporal::iso_moment(text),
            (text, Some(format), _) => format.read_padded(text),
            (_, None, Some(unit)) => {
                let nanos = i128::from(short(span)?.to_int()?) * i128::from(nanos_in(unit));
                Moment::from_epoch(nanos, zone.map(|_| 0))
            }
            (text, None, None) => {
                read_as(text, known, first_year).filter(|moment| !moment.is_disputed)
            }
        };
        match &conversion.to {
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
                |span| day(moment(span)?, zone).ok(),
                |reader, text| day(reader.moment(text)?, zone),
            ),
            DataType::Timestamp(unit, own) => {
                let is_zoned = own.is_some();
                let local = if conversion.local_times { zone } else { None };
                // pandas keeps the one offset that every time in the column must have.
                let kept = if options.like_pandas && !conversion.local_times { zone } else { None };
                let instant = |moment: Moment| match kept.zip(moment.clock.offset) {
                    Some((zone, offset)) if !zone.has_offset(moment.wall_seconds(), offset) => {
                        Err(Problem::MixedOffsets)
                    }
                    _ => instant(moment, *unit, is_zoned, local),
                };
                let array = self.array::<Int64Type>(
                    (iso && !is_zoned && *unit == TimeUnit::Microsecond)
                        .then(|| lanes::datetimes(&texts)),
                    |span| instant(moment(span)?).ok(),
                    |reader, text| instant(reader.moment(text)?),
                );
                relabel(&array, self.conversion.to.clone())
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                let fine = (*unit).max(TimeUnit::Microsecond);
                // A source's pattern for its dates is not for its times of day.
                let format = format.filter(|format| format.is_for_clocks());
                let array = self.array::<Int64Type>(
                    (format.is_none() && fine == TimeUnit::Microsecond)
                        .then(|| lanes::times(&texts)),
                    |span| time_of_day(texts.bytes_of(span), format, fine).ok(),
                    |_, text| time_of_day(text.as_bytes(), format, fine),
                );
                relabel(&array, DataType::Time64(fine))
            }
            DataType::Duration(unit) => {
                let array = self.array::<Int64Type>(
                    None,
                    |_| None,
                    |reader, text| {
                        let (seconds, nanos) = reader.duration(text)?;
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
        bulk: Option<Bulk<T::Native>>,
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
        bulk: Option<Bulk<N>>,
        quick: impl Fn(Span) -> Option<N>,
        careful: &dyn Fn(&mut Self, &str) -> Result<N, Problem>,
    ) -> (ScalarBuffer<N>, Option<NullBuffer>) {
        let spans = self.texts.spans;
        let Bulk { mut values, missed } = bulk.unwrap_or_else(|| Bulk {
            values: vec![N::default(); spans.len()],
            missed: (0..spans.len()).collect(),
        });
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
        let currency =
            self.spelling.and_then(|known| known.currency).filter(|own| text.contains(*own));
        let bare =
            currency.and_then(|currency| without_word(text, currency)).map_or(text, str::trim);
        let start =
            self.texts.spans[row].start() + (bare.as_ptr().addr() - written.as_ptr().addr());
        let trimmed = (1..written.len())
            .contains(&bare.len())
            .then(|| Span::new(start as u32, bare.len() as u32));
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

    fn is_assumed(&self) -> bool {
        self.spelling.is_some_and(|known| known.is_assumed)
    }

    /// Whether neither an option nor the column's values have given the decimal mark.
    fn guesses_mark(&self) -> bool {
        self.is_assumed() && self.conversion.options.decimal.is_none()
    }

    fn number(&mut self, text: &str) -> Result<Number, Problem> {
        let amount = Amount::read(text, &self.conversion.options).ok_or(Problem::Unreadable)?;
        let number = self.by_mark(amount)?;
        let Some(currency) = amount.currency else { return Ok(number) };
        match self.spelling().currency {
            Some(known) if known == currency => Ok(number),
            Some(_) => Err(Problem::OtherCurrency),
            None => Err(Problem::StrayCurrency(currency)),
        }
    }

    fn by_mark(&mut self, amount: Amount) -> Result<Number, Problem> {
        if !amount.figure.contains(['.', ',']) {
            return amount.number(Mark::Point).ok_or(Problem::Unreadable);
        }
        let conversion = self.conversion;
        let needs_evidence =
            amount.needs_evidence() || !MarkRule::of(&conversion.options).presumes_point();
        match (amount.number(Mark::Point), amount.number(Mark::Comma)) {
            (None, None) => Err(Problem::Unreadable),
            (Some(_), Some(_)) if needs_evidence && self.guesses_mark() => {
                Err(Problem::DoubtfulNumber)
            }
            (point, comma) => match conversion.options.decimal.or_else(|| self.spelling().mark) {
                Some(Mark::Point) => point.ok_or(Problem::OtherMark),
                Some(Mark::Comma) => comma.ok_or(Problem::OtherMark),
                None => Err(Problem::DoubtfulNumber),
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

    /// A number of `unit`, in nanoseconds.
    fn nanos(&mut self, text: &str, unit: TimeUnit) -> Result<i128, Problem> {
        self.number(text)?.to_scaled(nanos_in(unit).ilog10() as i8).map_err(Problem::Misfit)
    }

    /// In seconds and nanoseconds.
    fn duration(&mut self, text: &str) -> Result<(i64, i64), Problem> {
        if let Some(duration) = temporal::read_duration(text) {
            return Ok(duration);
        }
        let unit = self.conversion.options.unit.ok_or(Problem::Unreadable)?;
        let (nanos, second) = (self.nanos(text, unit)?, i128::from(NANOS_PER_SECOND));
        let seconds = i64::try_from(nanos / second).map_err(|_| Problem::Misfit(Misfit::Range))?;
        Ok((seconds, (nanos % second) as i64))
    }

    fn moment(&mut self, text: &str) -> Result<Moment, Problem> {
        let (moment, name) = match (self.format, self.conversion.options.unit) {
            (Some(format), _) => format.read(text).ok_or(Problem::Unreadable)?,
            (None, Some(unit)) => {
                let nanos = self.nanos(text, unit)?;
                let moment = Moment::from_epoch(nanos, self.zone.map(|_| 0));
                (moment.ok_or(Problem::Misfit(Misfit::Range))?, None)
            }
            (None, None) => {
                let (time, name) = zone::split_name(text);
                (self.by_order(time)?, name)
            }
        };
        match name {
            _ if moment.is_disputed => Err(Problem::DoubtfulCentury),
            Some(name) => {
                zone::in_named_zone(moment, name, self.zone, self.conversion.options.ambiguous)
            }
            None => Ok(moment),
        }
    }

    fn by_order(&mut self, text: &str) -> Result<Moment, Problem> {
        let conversion = self.conversion;
        let (dayfirst, first_year) = (conversion.options.dayfirst, conversion.options.first_year);
        let read = |order| temporal::read_moment_from(text.as_bytes(), order, first_year);
        let read_as = |known| read_as(text.as_bytes(), known, first_year);
        if let Some(moment) = self.spelling.and_then(read_as) {
            return Ok(moment);
        }
        if !DateOrder::ALL.into_iter().any(|order| read(order).is_some()) {
            // Where failures become null, pandas makes null of a stray month among whole dates.
            let takes_spans = conversion.options.like_pandas && !conversion.options.null_on_error;
            return takes_spans.then(|| start_of_span(text)).flatten().ok_or(Problem::Unreadable);
        }
        let (known, is_probed) = (self.spelling(), conversion.probe.is_some());
        if is_probed && known.order.is_some() {
            return read_as(known).ok_or(Problem::OtherOrder);
        }
        // No other value tells the order, so this one has to have a single reading.
        let day_first = if dayfirst == Some(false) { None } else { read(DateOrder::DayFirst) };
        let month_first = if dayfirst == Some(true) { None } else { read(DateOrder::MonthFirst) };
        if day_first.zip(month_first).is_some_and(|(one, other)| one != other) {
            return Err(Problem::DoubtfulDate);
        }
        match day_first.or(month_first) {
            Some(_)
                if known.year_may_lead && temporal::possible_years(text, first_year).is_some() =>
            {
                Err(Problem::DoubtfulYear)
            }
            Some(moment) => Ok(moment),
            None if is_probed => Err(Problem::OtherOrder),
            None => read(DateOrder::MonthName).ok_or(Problem::OtherOrder),
        }
    }

    fn fail(&mut self, row: usize, text: &str, problem: Problem) {
        let failure = self.conversion.failure(row, text, problem, self.is_assumed());
        self.failures.extend(failure);
    }
}

fn read_as(text: &[u8], known: Spelling, first_year: Option<u16>) -> Option<Moment> {
    let read = |order| temporal::read_moment_from(text, order, first_year);
    // `03/25/2024` does not tell the order of `03.04.2024`.
    let is_foreign = known.separator.is_some()
        && known.separator != temporal::separator_of(text)
        && read(DateOrder::DayFirst)
            .zip(read(DateOrder::MonthFirst))
            .is_some_and(|(one, other)| one != other);
    if is_foreign { None } else { read(known.order?) }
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
fn scaled(read: Bulk<i64>, scale: i8, bound: i128) -> Bulk<i128> {
    let Bulk { values: packed, mut missed } = read;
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
    Bulk { values, missed }
}

#[inline(always)]
fn time_of_day(text: &[u8], format: Option<&DateFormat>, unit: TimeUnit) -> Result<i64, Problem> {
    let read = match format {
        Some(format) => str::from_utf8(text).ok().and_then(|text| format.read_clock(text)),
        None => temporal::read_clock(text).map(|clock| (clock, None)),
    };
    match read.ok_or(Problem::Unreadable)? {
        (clock, None) if clock.offset.is_none() => in_unit(0, clock.nanos, unit),
        _ => Err(Problem::HasOffset),
    }
}

/// The day as written, or in `zone` if there is one and the time has an offset.
#[inline(always)]
fn day(moment: Moment, zone: Option<Zone>) -> Result<i32, Problem> {
    let (Some(offset), Some(zone)) = (moment.clock.offset, zone) else { return Ok(moment.days) };
    let instant = moment.wall_seconds() - i64::from(offset);
    Ok((instant + i64::from(zone.offset_at(instant)?)).div_euclid(SECONDS_PER_DAY) as i32)
}

/// `local` is the zone of a time without an offset, if the type `is_zoned`.
#[inline(always)]
fn instant(
    moment: Moment,
    unit: TimeUnit,
    is_zoned: bool,
    local: Option<Zone>,
) -> Result<i64, Problem> {
    let offset = match (moment.clock.offset, is_zoned) {
        (None, false) => 0,
        (Some(offset), true) => offset,
        (Some(_), false) => return Err(Problem::HasOffset),
        (None, true) => {
            local.ok_or(Problem::LacksOffset)?.offset_of_local(moment.wall_seconds())?
        }
    };
    let midnight = i64::from(moment.days) * SECONDS_PER_DAY;
    in_unit(midnight - i64::from(offset), moment.clock.nanos, unit)
}
