//! A quantile of a window whose rows leave in the order in which they entered.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::{Contents, Point};

/// What a quantile is that lies between two values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Interpolation {
    Linear,
    Lower,
    Higher,
    Midpoint,
    Nearest,
}

/// The values in two heaps that meet at the quantile, so that a row takes logarithmic time.
///
/// A heap can only give up its top. So a value that leaves stays where it is, uncounted, until it
/// comes to the top or such values are most of the heap.
#[derive(Clone)]
pub(super) struct RollingQuantile {
    q: f64,
    between: Interpolation,
    lower: BinaryHeap<Entry>,
    upper: BinaryHeap<Reverse<Entry>>,
    /// How many of each heap's values are in the window. The lower has those up to the quantile.
    lower_count: usize,
    upper_count: usize,
    /// The rows before this one have left.
    first_row: usize,
    next_row: usize,
}

/// Equal values are ordered by their rows, so that comparing an entry shows which heap has it.
#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    row: usize,
}

impl Contents for RollingQuantile {
    fn enter(&mut self, point: Point) {
        if point.is_null() {
            return;
        }
        let entry = Entry { value: point.value, row: self.next_row };
        self.next_row += 1;
        if self.belongs_to_lower(entry) {
            self.lower.push(entry);
            self.lower_count += 1;
        } else {
            self.upper.push(Reverse(entry));
            self.upper_count += 1;
        }
        self.balance();
    }

    fn leave(&mut self, points: &[Point]) {
        if points[0].is_null() {
            return;
        }
        if self.belongs_to_lower(Entry { value: points[0].value, row: self.first_row }) {
            self.lower_count -= 1;
        } else {
            self.upper_count -= 1;
        }
        self.first_row += 1;
        self.drop_old_entries();
        self.balance();
    }

    fn result(&self) -> f64 {
        let Some(low) = self.lower.peek().map(|top| top.value) else { return f64::NAN };
        let past = self.place() - (self.lower_count - 1) as f64;
        let Some(high) = self.upper.peek().filter(|_| past > 0.0).map(|top| top.0.value) else {
            return low;
        };
        match self.between {
            Interpolation::Linear => low + (high - low) * past,
            Interpolation::Midpoint => low.midpoint(high),
            Interpolation::Lower => low,
            Interpolation::Nearest if self.place().round_ties_even() < self.place() => low,
            Interpolation::Higher | Interpolation::Nearest => high,
        }
    }

    fn bytes(&self) -> usize {
        (self.lower.capacity() + self.upper.capacity()) * size_of::<Entry>()
    }
}

impl RollingQuantile {
    pub(super) fn new(q: f64, between: Interpolation) -> Self {
        Self {
            q: q.clamp(0.0, 1.0),
            between,
            lower: BinaryHeap::new(),
            upper: BinaryHeap::new(),
            lower_count: 0,
            upper_count: 0,
            first_row: 0,
            next_row: 0,
        }
    }

    /// Where the quantile is among the values in order, from 0.
    fn place(&self) -> f64 {
        (self.lower_count + self.upper_count).saturating_sub(1) as f64 * self.q
    }

    fn belongs_to_lower(&self, entry: Entry) -> bool {
        self.lower.peek().is_none_or(|top| entry <= *top)
    }

    /// Restores the counts, after one value has entered or left.
    fn balance(&mut self) {
        let wanted = (self.place() as usize + 1).min(self.lower_count + self.upper_count);
        if self.lower_count > wanted {
            self.upper.extend(self.lower.pop().map(Reverse));
            self.lower_count -= 1;
            self.upper_count += 1;
        } else if self.lower_count < wanted {
            self.lower.extend(self.upper.pop().map(|top| top.0));
            self.upper_count -= 1;
            self.lower_count += 1;
        }
        self.drop_old_entries();
    }

    /// Makes sure that both tops are in the window.
    fn drop_old_entries(&mut self) {
        let first_row = self.first_row;
        drop_old(&mut self.lower, self.lower_count, |entry| entry.row < first_row);
        drop_old(&mut self.upper, self.upper_count, |entry| entry.0.row < first_row);
    }
}

/// `count` of the heap's entries are not old.
fn drop_old<T: Ord>(heap: &mut BinaryHeap<T>, count: usize, is_old: impl Fn(&T) -> bool) {
    if heap.len() > 2 * count {
        heap.retain(|entry| !is_old(entry));
    }
    while heap.peek().is_some_and(&is_old) {
        heap.pop();
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.value.total_cmp(&other.value).then(self.row.cmp(&other.row))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
