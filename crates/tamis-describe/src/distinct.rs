//! Counts distinct values by their least hashes: the more there are, the closer those lie.

use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::quality::FixedState;

/// Up to so many are counted. Past that, the estimate's standard error is 1 / √KEPT, or 1.6%.
const KEPT: usize = 4096;

#[derive(Default)]
pub(crate) struct Distinct {
    hashes: HashSet<u64>,
    /// The greatest that is kept, once some have been dropped.
    bound: Option<u64>,
}

impl Distinct {
    #[inline(always)]
    pub(crate) fn add(&mut self, value: impl Hash) {
        self.add_hash(FixedState::default().hash_one(value));
    }

    #[inline(always)]
    fn add_hash(&mut self, hash: u64) {
        if hash <= self.bound.unwrap_or(u64::MAX)
            && self.hashes.insert(hash)
            && self.hashes.len() > KEPT + KEPT / 2
        {
            self.keep_the_least();
        }
    }

    #[cold]
    fn keep_the_least(&mut self) {
        self.bound = self.last_kept();
        self.hashes.retain(|hash| Some(*hash) <= self.bound);
    }

    /// None if all fit.
    fn last_kept(&self) -> Option<u64> {
        if self.hashes.len() <= KEPT {
            return self.bound;
        }
        let mut hashes = Vec::from_iter(self.hashes.iter().copied());
        Some(*hashes.select_nth_unstable(KEPT - 1).1)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.hashes.into_iter().for_each(|hash| self.add_hash(hash));
        self.bound = self.bound.into_iter().chain(other.bound).min();
    }

    /// The count, and whether it is an estimate. Neither depends on the order of the values.
    pub(crate) fn count(&self) -> (u64, bool) {
        let Some(last) = self.last_kept() else { return (self.hashes.len() as u64, false) };
        let estimate = (KEPT - 1) as f64 / (last as f64 / u64::MAX as f64);
        ((estimate as u64).max(KEPT as u64 + 1), true)
    }
}
