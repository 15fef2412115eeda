//! A column of text whose values are all numbers or dates, where sorting or comparing it as text
//! is unlikely to be what was meant.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use super::amount::Amount;
use super::infer::is_null_word;
use super::temporal::read_moment;
use super::{CastOptions, DateOrder, Mark};
use crate::{Failure, Function, excerpt};

/// How many values of each length and start are kept to compare the others with.
const KEPT_OF_A_KIND: usize = 4;

#[derive(Clone, Copy)]
enum Reading {
    /// What Python's `float` takes.
    Plain,
    Number(Mark),
    Date(DateOrder),
    DateOrIso(DateOrder),
}

impl Reading {
    /// Something that is ordered as the value is.
    fn of(self, text: &str) -> Option<(f64, i64)> {
        let text = text.trim();
        match self {
            Self::Plain => Some((text.parse().ok().filter(|x: &f64| x.is_finite())?, 0)),
            Self::Number(mark) => {
                let options = CastOptions { percent: Some(true), ..CastOptions::default() };
                Some((Amount::read(text, &options)?.number(mark)?.to_float::<f64>()?, 0))
            }
            Self::Date(order) => {
                read_moment(text, order).map(|moment| (f64::from(moment.days), moment.clock.nanos))
            }
            Self::DateOrIso(_) if is_iso_date(text) => Self::Date(DateOrder::YearFirst).of(text),
            Self::DateOrIso(order) => Self::Date(order).of(text),
        }
    }
}

/// Such text says nothing of what its column holds.
fn is_missing(text: &str) -> bool {
    text.trim().is_empty() || is_null_word(text.trim())
}

/// Whether it starts as `2024-01-31` does.
pub(super) fn is_iso_date(text: &str) -> bool {
    let fits = |(byte, form): (u8, u8)| byte == form || (form == b'0' && byte.is_ascii_digit());
    text.len() >= 10 && text.bytes().zip("0000-00-00".bytes()).all(fits)
}

/// Whether these are ISO dates in forms that `function` compares as text just as it does as dates.
pub fn compare_alike(function: Function, left: &str, right: &str) -> bool {
    let is_same_form = left.len() == right.len() && left.get(10..11) == right.get(10..11);
    // As text, a day comes before its own midnight.
    let day =
        if matches!(function, Function::Less | Function::GreaterOrEqual) { right } else { left };
    is_iso_date(left) && is_iso_date(right) && (is_same_form || day.len() == 10)
}

/// A reading that every value so far has had.
struct Candidate {
    reading: Reading,
    kept: BTreeMap<String, (f64, i64)>,
    counts: HashMap<(usize, Vec<u8>), usize>,
    /// An operation that gives one result for two texts, and another for what they spell.
    conflict: Option<(Function, [String; 2])>,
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
        self.conflict = misplaced.map(|pair| (Function::Less, pair));
        let count = self.counts.entry((text.len(), text.bytes().take(2).collect())).or_default();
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
            self.conflict = Some((function, texts.map(str::to_owned)));
        }
        true
    }
}

/// Watches a column's values, in bounded memory.
pub struct TextOrder(Vec<Candidate>);

impl TextOrder {
    /// For a column that pandas would have read as numbers.
    pub fn of_plain_numbers() -> Self {
        Self::of([Reading::Plain])
    }

    /// For a column that any cast could read.
    pub fn of_numbers_or_dates() -> Self {
        use DateOrder::{DayFirst, MonthFirst, MonthName, YearFirst};
        let numbers = [Mark::Point, Mark::Comma].map(Reading::Number);
        Self::of(
            numbers
                .into_iter()
                .chain([YearFirst, DayFirst, MonthFirst, MonthName].map(Reading::Date)),
        )
    }

    fn of(readings: impl IntoIterator<Item = Reading>) -> Self {
        let candidate = |reading| Candidate {
            reading,
            kept: BTreeMap::new(),
            counts: HashMap::default(),
            conflict: None,
        };
        Self(readings.into_iter().map(candidate).collect())
    }

    /// Also takes ISO dates among dates of another spelling, which a constant is likely to be.
    pub fn beside_iso_dates(self) -> Self {
        Self::of(self.0.into_iter().map(|candidate| match candidate.reading {
            Reading::Date(order) => Reading::DateOrIso(order),
            other => other,
        }))
    }

    /// Whether all the values so far are numbers, or all are dates.
    pub fn is_open(&self) -> bool {
        !self.0.is_empty()
    }

    /// As [`Self::observe`], for values that are not compared with one another.
    pub fn admits<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> bool {
        texts.filter(|text| !is_missing(text)).all(|text| {
            self.0.retain(|candidate| candidate.reading.of(text).is_some());
            self.is_open()
        })
    }

    /// As [`Self::observe`], for two values that only meet each other, in an ordering or in `+`.
    pub fn observe_pair(&mut self, function: Function, texts: [&str; 2]) -> bool {
        if texts.into_iter().any(is_missing) {
            return self.admits(texts.into_iter());
        }
        self.0.retain_mut(|candidate| candidate.observe_pair(function, texts));
        self.is_open()
    }

    /// False once some value is plainly text, and the rest need no look.
    pub fn observe<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> bool {
        texts.filter(|text| !is_missing(text)).all(|text| {
            self.0.retain_mut(|candidate| candidate.observe(text));
            self.is_open()
        })
    }

    pub fn doubt(self) -> Option<Failure> {
        let (reading, (function, [first, second])) = self
            .0
            .into_iter()
            .find_map(|candidate| Some((candidate.reading, candidate.conflict?)))?;
        let what = if matches!(reading, Reading::Plain | Reading::Number(_)) {
            "numbers"
        } else {
            "dates"
        };
        let shown = format!("{:?} {function} {:?}", excerpt(&first), excerpt(&second));
        let message = format!("{shown} gives one result as text, and another as {what}");
        Some(Failure { fatal: true, ..Failure::new(0, first, message) })
    }
}
