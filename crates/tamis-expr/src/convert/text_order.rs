//! A column of text whose values are all numbers or dates, where sorting it as text, or taking its
//! least or greatest, is unlikely to be what was meant.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use super::number::Number;
use super::temporal::read_moment;
use super::{DateOrder, Mark};
use crate::{Failure, excerpt};

/// How many values of each length and start are kept to compare the others with.
const KEPT_OF_A_KIND: usize = 4;

#[derive(Clone, Copy)]
enum Reading {
    /// What Python's `float` takes.
    Plain,
    Number(Mark),
    Date(DateOrder),
}

impl Reading {
    /// Something that is ordered as the value is.
    fn of(self, text: &str) -> Option<(f64, i64)> {
        let text = text.trim();
        match self {
            Self::Plain => Some((text.parse().ok().filter(|x: &f64| x.is_finite())?, 0)),
            Self::Number(mark) => Some((Number::read(text, mark)?.to_float::<f64>()?, 0)),
            Self::Date(order) => {
                read_moment(text, order).map(|moment| (f64::from(moment.days), moment.clock.nanos))
            }
        }
    }
}

/// A reading that every value so far has had.
struct Candidate {
    reading: Reading,
    kept: BTreeMap<String, (f64, i64)>,
    counts: HashMap<(usize, Vec<u8>), usize>,
    /// Two values that are in order as text, and not as what they spell.
    conflict: Option<[String; 2]>,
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
        self.conflict = match (before, after) {
            (Some((other, greater)), _) if *greater > value => Some([other.clone(), text.into()]),
            (_, Some((other, less))) if *less < value => Some([text.into(), other.clone()]),
            _ => None,
        };
        let count = self.counts.entry((text.len(), text.bytes().take(2).collect())).or_default();
        if *count < KEPT_OF_A_KIND {
            *count += 1;
            self.kept.insert(text.to_owned(), value);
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

    /// False once some value is plainly text, and the rest need no look.
    pub fn observe<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> bool {
        texts.filter(|text| !text.trim().is_empty()).all(|text| {
            self.0.retain_mut(|candidate| candidate.observe(text));
            !self.0.is_empty()
        })
    }

    pub fn doubt(self) -> Option<Failure> {
        let (reading, [first, second]) = self
            .0
            .into_iter()
            .find_map(|candidate| Some((candidate.reading, candidate.conflict?)))?;
        let what = if matches!(reading, Reading::Date(_)) { "dates" } else { "numbers" };
        let shown = format!("{:?} < {:?}", excerpt(&first), excerpt(&second));
        let message = format!("{shown} gives one result as text, and another as {what}");
        Some(Failure { fatal: true, ..Failure::new(0, first, message) })
    }
}
