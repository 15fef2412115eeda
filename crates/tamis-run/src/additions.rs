//! Which records a chunk's added rows came from, so that a limit counts only those that it reads.

use std::collections::VecDeque;

/// The part of [`crate::Counts::added`] that can be traced to records.
#[derive(Debug, Clone, Default)]
pub struct Additions {
    /// In the order of their records.
    each: VecDeque<Addition>,
    total: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Addition {
    pub record: u64,
    pub rows: u64,
}

impl Additions {
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn add(&mut self, more: impl Iterator<Item = Addition>) {
        for addition in more.filter(|addition| addition.rows > 0) {
            self.total += addition.rows;
            self.each.push_back(addition);
        }
        self.each.make_contiguous().sort_by_key(|addition| addition.record);
    }

    /// Takes out those of the records before `end`.
    pub(crate) fn split_before(&mut self, end: u64) -> Self {
        let count = self.each.partition_point(|addition| addition.record < end);
        let each: VecDeque<_> = self.each.drain(..count).collect();
        let total = each.iter().map(|addition| addition.rows).sum();
        self.total -= total;
        Self { each, total }
    }
}
