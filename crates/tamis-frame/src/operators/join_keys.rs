//! The keys of the side that a join holds. With them, the scan of the other side drops the rows that
//! would find no match, on the threads that parse.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, max, min};
use arrow::datatypes::{Int64Type, SchemaRef};
use tamis_run::Result;

use super::{Operator, Stream};
use crate::executor::Executor;

/// A wider range of keys takes a set that is no quicker than the join's own table.
const WIDEST: u64 = 1 << 26;

/// The first key of each side, which is its first column, and of 64-bit integers.
#[derive(Default)]
pub(crate) struct JoinKeys(OnceLock<KeySet>);

struct KeySet {
    least: i64,
    /// A bit for each key from the least, and then one that is clear.
    bits: BooleanBuffer,
}

impl KeySet {
    fn of(parts: &[Int64Array]) -> Option<Self> {
        let least = parts.iter().filter_map(min).min().unwrap_or(0);
        let range = parts.iter().filter_map(max).max().unwrap_or(0).abs_diff(least);
        let len = Some(range).filter(|range| *range < WIDEST)? as usize + 2;
        let mut bits = BooleanBufferBuilder::new(len);
        bits.append_n(len, false);
        parts.iter().flatten().flatten().for_each(|key| bits.set_bit((key - least) as usize, true));
        Some(Self { least, bits: bits.finish() })
    }

    fn has(&self, key: i64) -> bool {
        let place = (key.wrapping_sub(self.least) as u64).min(self.bits.len() as u64 - 1);
        self.bits.value(place as usize)
    }
}

impl JoinKeys {
    /// At least the rows that have a match.
    pub(crate) fn matching(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let Some(set) = self.0.get() else { return Ok(batch.clone()) };
        let keys = batch.column(0).as_primitive::<Int64Type>();
        let values = keys.values();
        let mut is_kept = BooleanBuffer::collect_bool(values.len(), |row| set.has(values[row]));
        // Null matches null.
        if let Some(nulls) = keys.nulls() {
            is_kept = &is_kept | &!nulls.inner();
        }
        match is_kept.count_set_bits() > keys.len() / 2 {
            true => Ok(batch.clone()),
            false => Ok(filter_record_batch(batch, &BooleanArray::new(is_kept, None))?),
        }
    }
}

/// Passes on the side that is held, whose keys are known once it ends.
pub(crate) struct NotingKeys(pub Arc<JoinKeys>, pub SchemaRef);

impl Operator for NotingKeys {
    fn describe(&self) -> String {
        "JoinKeysExec".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.1)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, _: &Arc<Executor>) -> Result<Stream> {
        let batches: Vec<_> = inputs.into_iter().flatten().collect::<Result<_>>()?;
        let keys = batches.iter().map(|batch| batch.column(0).as_primitive().clone());
        _ = KeySet::of(&Vec::from_iter(keys)).map(|set| self.0.0.set(set));
        Ok(Box::new(batches.into_iter().map(Ok)))
    }
}
