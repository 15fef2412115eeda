//! A column of text whose values are all numbers or dates, where sorting or comparing it as text
//! is unlikely to be what was meant.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use super::amount::Amount;
use super::infer::is_null_word;
use super::temporal::{NANOS_PER_SECOND, read_moment};
use super::{CastOptions, DateOrder, Mark};
use crate::{Failure, Function, excerpt};

/// How many values of each length and start are kept to compare the others with.
const KEPT_OF_A_KIND: usize = 4;

/// What a number or a date is ordered by.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct OrderKey {
    /// The number, or the date's seconds since 1970.
    value: f64,
    nanos: i64,
}

impl OrderKey {
    fn of_number(value: f64) -> Self {
        Self { value, nanos: 0 }
    }
}

/// Texts of one length that start with the same two bytes.
#[derive(PartialEq, Eq, Hash)]
struct TextKind {
    len: usize,
    start: Vec<u8>,
}

/// An operation that gives one result for two texts, and another for what they spell.
struct Conflict {
    function: Function,
    texts: [String; 2],
}

/// One way to read text as a number or a date.
#[derive(Clone, Copy)]
enum Interpretation {
    /// What Python's `float` takes.
    Plain,
    Number(Mark),
    Date(DateOrder),
    DateOrIso(DateOrder),
}

impl Interpretation {
    fn noun(self) -> &'static str {
        match self {
            Self::Plain | Self::Number(_) => "numbers",
            Self::Date(_) | Self::DateOrIso(_) => "dates",
        }
    }

    /// None if the text cannot be read in this way.
    fn of(self, text: &str) -> Option<OrderKey> {
        let text = text.trim();
        match self {
            Self::Plain => {
                text.parse().ok().filter(|x: &f64| x.is_finite()).map(OrderKey::of_number)
            }
            Self::Number(mark) => {
                let options = CastOptions { percent: Some(true), ..CastOptions::default() };
                Amount::read(text, &options)?.number(mark)?.to_float().map(OrderKey::of_number)
            }
            Self::Date(order) => {
                let moment = read_moment(text, order)?;
                let seconds = moment.wall_seconds() - i64::from(moment.clock.offset.unwrap_or(0));
                Some(OrderKey {
                    value: seconds as f64,
                    nanos: moment.clock.nanos % NANOS_PER_SECOND,
                })
            }
            Self::DateOrIso(_) if is_iso_date(text) => Self::Date(DateOrder::YearFirst).of(text),
            Self::DateOrIso(order) => Self::Date(order).of(text),
        }
    }
}

/// Whether it is a word such as `N/A`, or only marks such as `-` and `?`.
fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    is_null_word(text) || (!text.is_empty() && text.chars().all(|c| "-–—?.*".contains(c)))
}

/// Whether it starts as `2024-01-31` does.
pub(super) fn is_iso_date(text: &str) -> bool {
    let fits = |(byte, form): (u8, u8)| byte == form || (form == b'0' && byte.is_ascii_digit());
    text.len() >= 10 && text.bytes().zip("0000-00-00".bytes()).all(fits)
}

/// Whether these are ISO dates in forms that `function` compares as text just as it does as dates.
fn compare_alike(function: Function, left: &str, right: &str) -> bool {
    if !is_iso_date(left) || !is_iso_date(right) {
        return false;
    }
    let is_same_form = left.len() == right.len()
        && left.get(10..11) == right.get(10..11)
        && written_offset(left) == written_offset(right);
    // As text, a day comes before its own midnight.
    let day =
        if matches!(function, Function::Less | Function::GreaterOrEqual) { right } else { left };
    is_same_form || day.len() == 10
}

fn written_offset(iso_date: &str) -> Option<&str> {
    let time = &iso_date[10..];
    time.find(['+', '-', 'Z']).map(|at| &time[at..])
}

/// A reading that every value so far has had.
struct Candidate {
    reading: Interpretation,
    kept: BTreeMap<String, OrderKey>,
    /// How many of each kind are kept.
    counts: HashMap<TextKind, usize>,
    conflict: Option<Conflict>,
}

impl Candidate {
    /// False if the text has no such reading.
    fn observe(&mut self, text: &str) -> bool {
        let Some(value) = self.reading.of(text) else { return false };
        if self.conflict.is_some() || self.kept.contains_key(text) {
            return true;
        }
        let before = self.kept.range::<str, _>((Unbounded, Excluded(text))).next_back();
        let after = self.kept.range::<str, _>((Excluded(text), Unbounded)).next();
        let misplaced = match (before, after) {
            (Some((other, greater)), _) if *greater > value => Some([other.clone(), text.into()]),
            (_, Some((other, less))) if *less < value => Some([text.into(), other.clone()]),
            _ => None,
        };
        self.conflict = misplaced.map(|texts| Conflict { function: Function::Less, texts });
        let kind = TextKind { len: text.len(), start: text.bytes().take(2).collect() };
        let count = self.counts.entry(kind).or_default();
        if *count < KEPT_OF_A_KIND {
            *count += 1;
            self.kept.insert(text.to_owned(), value);
        }
        true
    }

    /// False if either text has no such reading.
    fn observe_pair(&mut self, function: Function, texts: [&str; 2]) -> bool {
        let [Some(left), Some(right)] = texts.map(|text| self.reading.of(text)) else {
            return false;
        };
        let as_text = function.holds_for(texts[0].cmp(texts[1]));
        let differs = function == Function::Add
            || left.partial_cmp(&right).is_some_and(|order| function.holds_for(order) != as_text);
        if differs && self.conflict.is_none() {
            self.conflict = Some(Conflict { function, texts: texts.map(str::to_owned) });
        }
        true
    }
}

/// Watches a column's values, in bounded memory.
pub struct TextOrder {
    candidates: Vec<Candidate>,
    /// A placeholder means no value, so it has no place in an order. To pandas it is text.
    refuses_placeholders: bool,
    /// The first one that was ordered.
    placeholder: Option<String>,
    has_values: bool,
}

impl TextOrder {
    /// For a column that pandas would have read as numbers.
    pub fn of_plain_numbers() -> Self {
        Self::of([Interpretation::Plain], false)
    }

    /// For a column that any cast could read.
    pub fn of_numbers_or_dates() -> Self {
        use DateOrder::{DayFirst, MonthFirst, MonthName, YearFirst};
        let numbers = [Mark::Point, Mark::Comma].map(Interpretation::Number);
        let dates = [YearFirst, DayFirst, MonthFirst, MonthName].map(Interpretation::Date);
        Self::of(numbers.into_iter().chain(dates), true)
    }

    fn of(readings: impl IntoIterator<Item = Interpretation>, refuses_placeholders: bool) -> Self {
        let candidate = |reading| Candidate {
            reading,
            kept: BTreeMap::new(),
            counts: HashMap::default(),
            conflict: None,
        };
        let candidates = readings.into_iter().map(candidate).collect();
        Self { candidates, refuses_placeholders, placeholder: None, has_values: false }
    }

    /// Also takes ISO dates among dates of another spelling, which a constant is likely to be.
    pub fn beside_iso_dates(self) -> Self {
        let readings = self.candidates.into_iter().map(|candidate| match candidate.reading {
            Interpretation::Date(order) => Interpretation::DateOrIso(order),
            other => other,
        });
        Self::of(readings, self.refuses_placeholders)
    }

    /// Whether all the values so far are numbers, or all are dates.
    pub fn is_open(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// Such text says nothing of what its column holds.
    fn is_missing(&self, text: &str) -> bool {
        let text = text.trim();
        text.is_empty()
            || if self.refuses_placeholders { is_placeholder(text) } else { is_null_word(text) }
    }

    fn note_placeholder(&mut self, text: &str) {
        if self.refuses_placeholders && self.placeholder.is_none() && is_placeholder(text) {
            self.placeholder = Some(text.to_owned());
        }
    }

    /// As [`Self::observe`], for values that are not compared with one another.
    pub fn admits<'a>(&mut self, mut texts: impl Iterator<Item = &'a str>) -> bool {
        texts.all(|text| {
            if !self.is_missing(text) {
                self.has_values = true;
                self.candidates.retain(|candidate| candidate.reading.of(text).is_some());
            }
            self.is_open()
        })
    }

    /// As [`Self::observe`], for two values that only meet each other, in an ordering or in `+`.
    pub fn observe_pair(&mut self, function: Function, texts: [&str; 2]) -> bool {
        // Most pairs of ISO dates need not be read.
        if self.has_values && compare_alike(function, texts[0], texts[1]) {
            return self.is_open();
        }
        if texts.into_iter().any(|text| self.is_missing(text)) {
            // No comparison with a null is true.
            if function.is_ordering() && function.holds_for(texts[0].cmp(texts[1])) {
                texts.into_iter().for_each(|text| self.note_placeholder(text));
            }
            return self.admits(texts.into_iter());
        }
        self.has_values = true;
        self.candidates.retain_mut(|candidate| candidate.observe_pair(function, texts));
        self.is_open()
    }

    /// False once some value is plainly text, and the rest need no look.
    pub fn observe<'a>(&mut self, mut texts: impl Iterator<Item = &'a str>) -> bool {
        texts.all(|text| {
            if self.is_missing(text) {
                self.note_placeholder(text);
            } else {
                self.has_values = true;
                self.candidates.retain_mut(|candidate| candidate.observe(text));
            }
            self.is_open()
        })
    }

    /// Why the values should not have been treated as text, if there is a reason.
    pub fn objection(self) -> Option<Failure> {
        let fatal =
            |text: &str, message: String| Failure { fatal: true, ..Failure::new(0, text, message) };
        for candidate in &self.candidates {
            if let Some(Conflict { function, texts: [first, second] }) = &candidate.conflict {
                let shown = format!("{:?} {function} {:?}", excerpt(first), excerpt(second));
                let what = candidate.reading.noun();
                let message = format!("{shown} gives one result as text, and another as {what}");
                return Some(fatal(first, message));
            }
        }
        if !self.has_values {
            return None;
        }
        let what = self.candidates.first()?.reading.noun();
        let placeholder = self.placeholder?;
        let shown = excerpt(&placeholder);
        let message =
            format!("{shown:?} means no value among {what}, but would be ordered as text");
        Some(fatal(&placeholder, message))
    }
}
