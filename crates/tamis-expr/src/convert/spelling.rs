//! How a column writes its numbers or dates, and the evidence that settles it.

use super::amount::Amount;
use super::date_format::DateFormat;
use super::decimal_mark::{Mark, MarkRule, is_doubtful};
use super::number::ShortNumber;
use super::temporal::{possible_years, read_moment_from, separator_of};
use super::zone::{self, WrittenZone};
use super::{CastOptions, lanes};
use crate::text::Texts;

/// How many times pandas' kind of cast looks at to choose between microseconds and nanoseconds.
const TIMES_FOR_UNIT: usize = 64;

/// In dates such as `24/03/25`, the year is last for certain once the first number has had this many
/// more values than the last.
const LEAD_OF_DAYS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    YearFirst,
    DayFirst,
    MonthFirst,
    MonthName,
}

impl DateOrder {
    pub(super) const ALL: [Self; 4] =
        [Self::YearFirst, Self::DayFirst, Self::MonthFirst, Self::MonthName];
}

/// What is known of a column. None means that no value could tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Spelling {
    pub mark: Option<Mark>,
    /// The sign or code that the first number has.
    pub currency: Option<&'static str>,
    pub order: Option<DateOrder>,
    /// What parts the day from the month in the date that showed the order.
    pub separator: Option<u8>,
    /// Dates such as `24/03/25` vary most in their last number, as days do and years do not.
    pub year_may_lead: bool,
    /// The most decimal places of any value.
    pub scale: i8,
    /// That of the first time.
    pub zone: Option<WrittenZone>,
    /// One of the first times has a fraction of a microsecond.
    pub has_nanos: bool,
    /// No value was looked at, so one in another spelling may be the rule rather than a stray.
    pub is_assumed: bool,
}

/// The order that one date shows.
#[derive(Debug, Clone, Copy)]
struct ShownOrder {
    order: DateOrder,
    separator: Option<u8>,
}

impl Spelling {
    fn settle_order(&mut self, shown: Option<ShownOrder>) {
        if let Some(shown) = shown {
            self.order = Some(shown.order);
            self.separator = shown.separator;
        }
    }
}

/// What a cast needs to know about its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// The decimal mark, and the currency.
    Mark,
    MarkAndScale,
    Order,
    OrderAndZone,
}

impl Question {
    /// Whether the answer is part of the result's type, and so is needed before any row is.
    pub fn shapes_type(self) -> bool {
        matches!(self, Self::MarkAndScale | Self::OrderAndZone)
    }
}

/// The spellings of one run's columns, by probe number.
pub trait Spellings: Send + Sync {
    /// The spelling, if it is known without reading on.
    fn known(&self, probe: usize) -> Option<Spelling>;
    /// The spelling, reading as much of the input as it takes.
    fn settle(&self, probe: usize) -> Spelling;
}

/// For conversions that have no probe.
impl Spellings for () {
    fn known(&self, _: usize) -> Option<Spelling> {
        None
    }

    fn settle(&self, _: usize) -> Spelling {
        Spelling::default()
    }
}

/// Watches a column's values, in order, until they answer a [`Question`].
#[derive(Debug, Clone)]
pub struct Evidence {
    question: Question,
    options: CastOptions,
    found: Spelling,
    /// The most decimal places if the mark is a point, and if it is a comma.
    scales: [i64; 2],
    /// Some number has two readings, of which neither is the usual one.
    saw_doubt: bool,
    saw_number: bool,
    dates: usize,
    /// The values of the first and of the last number in dates such as `24/03/25`, a bit for each.
    possible_years: [u128; 2],
    /// The order that one of those dates shows if its year is last.
    if_year_is_last: Option<ShownOrder>,
}

impl Evidence {
    pub fn new(question: Question, options: CastOptions) -> Self {
        let found = Spelling { mark: options.decimal, ..Spelling::default() };
        Self {
            question,
            options,
            found,
            scales: [0; 2],
            saw_doubt: false,
            saw_number: false,
            dates: 0,
            possible_years: [0; 2],
            if_year_is_last: None,
        }
    }

    /// Whether more values could change nothing.
    pub fn is_settled(&self) -> bool {
        match self.question {
            Question::Mark => self.found.mark.is_some() && self.saw_number,
            Question::MarkAndScale => false,
            Question::Order | Question::OrderAndZone => {
                self.found.order.is_some() && self.knows_type()
            }
        }
    }

    /// Whether the result's type is known, though the spelling may not be.
    pub fn knows_type(&self) -> bool {
        let needed = if self.options.like_pandas { TIMES_FOR_UNIT } else { 1 };
        !self.question.shapes_type() || self.dates >= needed
    }

    pub fn observe(&mut self, texts: Texts) {
        let numbers = matches!(self.question, Question::Mark | Question::MarkAndScale);
        let mut others = None;
        if let (Question::MarkAndScale, Some(mark), true) =
            (self.question, self.found.mark, self.saw_number)
        {
            let lanes::Bulk { values: packed, missed } = lanes::decimals(&texts, mark as u8);
            self.note_scale(mark, packed.iter().fold(0, |most, packed| most.max(packed & 7)));
            others = Some(missed.into_iter().map(|row| texts.spans[row]).collect::<Vec<_>>());
        }
        for &span in others.as_deref().unwrap_or(texts.spans).iter().filter(|span| !span.is_empty())
        {
            if self.is_settled() {
                return;
            }
            if !numbers {
                self.observe_date(self.options.trim(texts.str_of(span)));
                continue;
            }
            // A bare zero tells nothing: it is written without a currency in any column.
            if texts.bytes_of(span) == b"0" {
                continue;
            }
            let mark = self.found.mark.unwrap_or(Mark::Point);
            match ShortNumber::read(&texts, span, mark as u8) {
                Some(short) if !short.has_mark || self.found.mark.is_some() => {
                    self.saw_number = true;
                    self.note_scale(mark, short.decimals as i64);
                }
                // `12.345` is the doubt that fills whole columns, so it skips the grammar.
                Some(short) if is_doubtful(texts.bytes_of(span), short.decimals) => {
                    self.saw_number = true;
                    self.note_scale(Mark::Point, 3);
                }
                _ => self.observe_number(texts.str_of(span)),
            }
        }
    }

    fn note_scale(&mut self, mark: Mark, scale: i64) {
        let most = &mut self.scales[usize::from(mark == Mark::Comma)];
        // A value with more places than any decimal holds fails alone.
        *most = if scale <= 38 { scale.max(*most) } else { *most };
    }

    fn observe_number(&mut self, text: &str) {
        let Some(amount) = Amount::read(text, &self.options) else { return };
        let [point, comma] = [Mark::Point, Mark::Comma].map(|mark| {
            amount.number(mark).inspect(|number| self.note_scale(mark, number.scale()))
        });
        if point.is_none() && comma.is_none() {
            return;
        }
        match Mark::shown(point.is_some(), comma.is_some()) {
            Some(mark) => self.found.mark = self.found.mark.or(Some(mark)),
            None => self.saw_doubt |= amount.needs_evidence(),
        }
        if !self.saw_number {
            self.saw_number = true;
            self.found.currency = amount.currency;
        }
    }

    fn observe_date(&mut self, text: &str) {
        let first_year = self.options.first_year;
        let format = self.options.date_format.as_deref();
        let format = format.map(|pattern| DateFormat::new(pattern, first_year, false));
        let (readings, name) = match &format {
            Some(format) => {
                let Some((moment, name)) = format.read(text) else { return };
                (vec![(DateOrder::YearFirst, moment)], name)
            }
            None => {
                let (time, name) = zone::split_name(text);
                let read =
                    |order| Some((order, read_moment_from(time.as_bytes(), order, first_year)?));
                (DateOrder::ALL.into_iter().filter_map(read).collect(), name)
            }
        };
        let Some(&(order, moment)) = readings.first() else { return };
        self.dates += 1;
        let is_first = self.dates == 1;
        if is_first {
            self.found.zone = WrittenZone::of(moment, name);
        }
        self.found.has_nanos |= self.dates <= TIMES_FOR_UNIT && moment.clock.nanos % 1000 != 0;
        if self.found.order.is_some() {
            return;
        }
        let numeric = matches!(order, DateOrder::DayFirst | DateOrder::MonthFirst);
        // After a doubtful `03/04/2025`, only another date of that kind can tell.
        let shown = (readings.len() == 1 && (numeric || is_first)).then_some(order);
        let with_separator = |order| ShownOrder { order, separator: separator_of(text) };
        match (self.options.dayfirst, possible_years(text, first_year)) {
            _ if !numeric => self.found.order = shown,
            (Some(true), _) => self.found.order = Some(DateOrder::DayFirst),
            (Some(false), _) => self.found.order = Some(DateOrder::MonthFirst),
            (None, None) => self.found.settle_order(shown.map(with_separator)),
            (None, Some([first, last])) => {
                self.possible_years[0] |= 1 << first;
                self.possible_years[1] |= 1 << last;
                let shown = shown.map(with_separator);
                self.if_year_is_last = self.if_year_is_last.or(shown);
                let [firsts, lasts] = self.possible_years.map(u128::count_ones);
                if firsts >= lasts + LEAD_OF_DAYS {
                    self.found.settle_order(self.if_year_is_last);
                }
            }
        }
    }

    /// The answer, if the values seen are all there are.
    pub fn conclude(&self) -> Spelling {
        let plain = !self.saw_doubt && MarkRule::of(&self.options).presumes_point();
        let mark = self.found.mark.or(plain.then_some(Mark::Point));
        let scale = self.scales[usize::from(mark == Some(Mark::Comma))] as i8;
        let mut found = Spelling { mark, scale, ..self.found };
        let [firsts, lasts] = self.possible_years.map(u128::count_ones);
        match found.order {
            Some(_) => {}
            None if lasts > firsts => found.year_may_lead = true,
            None => found.settle_order(self.if_year_is_last),
        }
        found
    }
}
