//! The median of a window whose rows leave in the order in which they entered.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

/// The values in two heaps that meet at the median, so that a row takes logarithmic time.
///
/// A heap can only give up its top. So a value that leaves stays where it is, uncounted, until it
/// comes to the top or such values are most of the heap.
#[derive(Default)]
pub(super) struct RollingMedian {
    lower: BinaryHeap<Entry>,
    upper: BinaryHeap<Reverse<Entry>>,
    /// How many of each heap's values are in the window. The lower has as many, or one more.
    lower_count: usize,
    upper_count: usize,
    /// The rows before this one have left.
    first_row: usize,
}

/// Equal values are ordered by their rows, so that comparing an entry shows which heap has it.
#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    row: usize,
}

impl RollingMedian {
    pub(super) fn enter(&mut self, row: usize, value: f64) {
        let entry = Entry { value, row };
        if self.belongs_to_lower(entry) {
            self.lower.push(entry);
            self.lower_count += 1;
        } else {
            self.upper.push(Reverse(entry));
            self.upper_count += 1;
        }
        self.balance();
    }

    /// The row has to be the oldest that has not left.
    pub(super) fn leave(&mut self, row: usize, value: f64) {
        if self.belongs_to_lower(Entry { value, row }) {
            self.lower_count -= 1;
        } else {
            self.upper_count -= 1;
        }
        self.first_row = row + 1;
        self.drop_old_entries();
        self.balance();
    }

    /// None if the window has no values.
    pub(super) fn get(&self) -> Option<f64> {
        let below = self.lower.peek()?.value;
        if self.lower_count > self.upper_count {
            return Some(below);
        }
        Some(below.midpoint(self.upper.peek()?.0.value))
    }

    fn belongs_to_lower(&self, entry: Entry) -> bool {
        self.lower.peek().is_none_or(|top| entry <= *top)
    }

    /// Restores the counts, after one value has entered or left.
    fn balance(&mut self) {
        if self.lower_count > self.upper_count + 1 {
            self.upper.extend(self.lower.pop().map(Reverse));
            self.lower_count -= 1;
            self.upper_count += 1;
        } else if self.upper_count > self.lower_count {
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
