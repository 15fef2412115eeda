//! The rows of a chunk that may be among the first few of a sort, in their order.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;
use tamis_run::take_rows;

use super::as_whole;

/// So many values are tested at once, since most hold none that is wanted.
const STRETCH: usize = 16;

/// It looks at the sort's first key alone, and so keeps every tie.
pub(crate) struct TopK {
    ascending: bool,
    nulls_first: bool,
    pub count: usize,
}

struct Ranked {
    row: u32,
    /// Lower comes first.
    rank: i64,
}

impl TopK {
    pub(crate) fn new(options: SortOptions, count: usize) -> Self {
        Self { ascending: !options.descending, nulls_first: options.nulls_first, count }
    }

    /// The rows that may be among the first by `key`, in their order.
    pub(crate) fn of(&self, batch: &RecordBatch, key: &ArrayRef) -> RecordBatch {
        self.rows(key)
            .map_or_else(|| batch.clone(), |rows| take_rows(batch, &UInt32Array::from(rows)))
    }

    fn rows(&self, key: &ArrayRef) -> Option<Vec<u32>> {
        if key.len() / 4 <= self.count || self.count == 0 {
            return None;
        }
        let flip = if self.ascending { 0 } else { -1 };
        Some(match key.as_primitive_opt::<Float64Type>() {
            Some(floats) => self.least(key, floats.values(), |value| {
                // Adding zero makes one of the two zeros.
                let bits = (value + 0.0).to_bits() as i64;
                bits ^ ((bits >> 63) & i64::MAX) ^ flip
            }),
            None => self.least(key, as_whole(key)?.values(), |value| value ^ flip),
        })
    }

    fn least<V: Copy>(&self, array: &dyn Array, values: &[V], rank: impl Fn(V) -> i64) -> Vec<u32> {
        let of_null = if self.nulls_first { i64::MIN } else { i64::MAX };
        let mut kept = Vec::new();
        // No row of a rank past the bar can be among the first.
        let mut bar = i64::MAX;
        let mut room = 3 * self.count;
        let nulls = array.nulls();
        for (first, values) in (0..).step_by(STRETCH).zip(values.chunks(STRETCH)) {
            let may_have_null = nulls.is_some() && of_null <= bar;
            if !values.iter().fold(may_have_null, |any, value| any | (rank(*value) <= bar)) {
                continue;
            }
            for (row, value) in (first..).zip(values) {
                let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
                let rank = if is_null { of_null } else { rank(*value) };
                kept.extend((rank <= bar).then_some(Ranked { row: row as u32, rank }));
            }
            if kept.len() >= room {
                bar = self.thin(&mut kept);
                room = 3 * kept.len();
            }
        }
        self.thin(&mut kept);
        kept.into_iter().map(|ranked| ranked.row).collect()
    }

    /// Leaves the first `count` rows by rank and their ties, and returns the last rank.
    #[cold]
    fn thin(&self, kept: &mut Vec<Ranked>) -> i64 {
        let mut ranks: Vec<_> = kept.iter().map(|ranked| ranked.rank).collect();
        let bar = *ranks.select_nth_unstable(self.count - 1).1;
        kept.retain(|ranked| ranked.rank <= bar);
        bar
    }
}
