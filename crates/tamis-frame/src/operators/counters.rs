//! Each row's place among the rows before it that have the same keys.
//!
//! Many different keys miss the cache at every row. They are dealt out by their hash to shards,
//! which several threads then count.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use tamis_run::{Pool, Result, Run, lock};

use super::groups::Groups;
use crate::functions::order::comparable;
use crate::session::failed;

const SHARDS: usize = 16;
/// A first batch of this many different keys shows that there are many.
const MANY_KEYS: usize = 8192;
/// The most rows that the shards count between two waits for one another.
const ROWS_OF_A_ROUND: usize = 1 << 18;

#[derive(Default)]
struct Shard {
    groups: Groups,
    counts: Vec<i64>,
}

impl Shard {
    fn count(&mut self, keys: &[ArrayRef]) -> Result<Vec<i64>> {
        let numbers = self.groups.of(keys, keys[0].len())?;
        self.counts.resize(self.groups.count(), 0);
        let next = |group: usize| {
            self.counts[group] += 1;
            self.counts[group] - 1
        };
        Ok(numbers.into_iter().map(next).collect())
    }
}

/// The rows of a batch that one shard counts.
struct Share {
    rows: UInt32Array,
    keys: Vec<ArrayRef>,
}

fn dealt_out(keys: Vec<ArrayRef>) -> Result<Vec<Share>> {
    let keys = keys.iter().map(comparable).collect::<Result<Vec<_>>>()?;
    let mut hashes = vec![0; keys[0].len()];
    create_hashes(&keys, &RandomState::with_seed(1), &mut hashes).map_err(failed)?;
    let mut rows = vec![Vec::new(); SHARDS];
    (0..).zip(hashes).for_each(|(row, hash)| rows[(hash >> 32) as usize % SHARDS].push(row));
    let share = |rows: UInt32Array| Ok(Share { keys: take_arrays(&keys, &rows, None)?, rows });
    rows.into_iter().map(UInt32Array::from).map(share).collect()
}

pub(super) struct Counters {
    /// There is at least one.
    keys: Vec<usize>,
    shards: Vec<Arc<Mutex<Shard>>>,
    rows_counted: usize,
    run: Run,
}

impl Counters {
    pub(super) fn new(keys: &[usize], run: &Run) -> Self {
        Self {
            keys: keys.to_vec(),
            shards: vec![Arc::default()],
            rows_counted: 0,
            run: run.clone(),
        }
    }

    /// How many rows it would like at once. That grows, so that a limit above it can stop early.
    pub(super) fn rows_wanted(&self) -> usize {
        if self.shards.len() == 1 { 1 } else { self.rows_counted.min(ROWS_OF_A_ROUND) }
    }

    /// The places, from 0, of the rows of each batch.
    pub(super) fn count(&mut self, batches: &[RecordBatch]) -> Result<Vec<Int64Array>> {
        let keys_of = |batch: &RecordBatch| Ok(batch.project(&self.keys)?.columns().to_vec());
        let keys = batches.iter().map(keys_of).collect::<Result<Vec<_>>>()?;
        let is_first = self.rows_counted == 0;
        self.rows_counted += batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        if let [only] = &self.shards[..] {
            let mut only = lock(only);
            let places = keys.iter().map(|keys| Ok(only.count(keys)?.into())).collect();
            if !is_first || only.counts.len() < MANY_KEYS || self.run.threads() == 1 {
                return places;
            }
            drop(only);
            self.shards = (0..SHARDS).map(|_| Arc::default()).collect();
        }
        self.count_in_shards(keys)
    }

    fn count_in_shards(&self, keys: Vec<Vec<ArrayRef>>) -> Result<Vec<Int64Array>> {
        let mut places: Vec<_> = keys.iter().map(|keys| vec![0; keys[0].len()]).collect();
        let dealt: Arc<[_]> =
            Pool::each(&self.run, true, keys.into_iter(), dealt_out).collect::<Result<_>>()?;
        let all = Arc::clone(&dealt);
        let count = move |(number, shard): (usize, Arc<Mutex<Shard>>)| -> Result<Vec<_>> {
            all.iter().map(|shares| lock(&shard).count(&shares[number].keys)).collect()
        };
        let counted = Pool::each(&self.run, true, self.shards.iter().cloned().enumerate(), count);
        for (number, of_batches) in counted.enumerate() {
            for ((own, shares), places) in of_batches?.iter().zip(&*dealt).zip(&mut places) {
                let rows = shares[number].rows.values().iter();
                rows.zip(own).for_each(|(row, place)| places[*row as usize] = *place);
            }
        }
        Ok(places.into_iter().map(Int64Array::from).collect())
    }
}
