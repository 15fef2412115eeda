//! Measures that tell a window's values apart.

use foldhash::HashMap;

use super::{Contents, Point, RankMethod};

/// How often each value is in the window.
#[derive(Clone, Default)]
pub(super) struct Distinct(HashMap<u64, usize>);

/// The two zeros are one value.
fn identity(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

impl Contents for Distinct {
    fn enter(&mut self, point: Point) {
        if !point.is_null() {
            *self.0.entry(identity(point.value)).or_default() += 1;
        }
    }

    fn leave(&mut self, points: &[Point]) {
        let value = identity(points[0].value);
        if let Some(count @ 2..) = self.0.remove(&value) {
            self.0.insert(value, count - 1);
        }
    }

    fn result(&self) -> f64 {
        self.0.len() as f64
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<(u64, usize)>()
    }
}

/// A longer block is cut in two, so that a new value moves few others.
const LONGEST_BLOCK: usize = 2048;

#[derive(Clone)]
pub(super) struct RollingRank {
    method: RankMethod,
    ascending: bool,
    percent: bool,
    /// The values in order. No block is empty.
    blocks: Vec<Vec<f64>>,
    count: usize,
    last: f64,
}

impl RollingRank {
    pub(super) fn new(method: RankMethod, ascending: bool, percent: bool) -> Self {
        Self { method, ascending, percent, blocks: Vec::new(), count: 0, last: f64::NAN }
    }

    /// The block and the place in it of the first value that is not before, or else of the end.
    fn find(&self, is_before: impl Fn(f64) -> bool) -> (usize, usize) {
        let block = self.blocks.partition_point(|block| is_before(block[block.len() - 1]));
        let block = block.min(self.blocks.len() - 1);
        (block, self.blocks[block].partition_point(|value| is_before(*value)))
    }

    fn count_of(&self, is_before: impl Fn(f64) -> bool) -> f64 {
        let (block, place) = self.find(is_before);
        (self.blocks[..block].iter().map(Vec::len).sum::<usize>() + place) as f64
    }

    fn signed(&self, point: Point) -> f64 {
        if self.ascending { point.value } else { -point.value }
    }
}

impl Contents for RollingRank {
    fn enter(&mut self, point: Point) {
        let new = self.signed(point);
        self.last = new;
        if point.is_null() {
            return;
        }
        self.count += 1;
        if self.blocks.is_empty() {
            self.blocks.push(vec![new]);
            return;
        }
        let (block, place) = self.find(|value| value <= new);
        self.blocks[block].insert(place, new);
        if self.blocks[block].len() > LONGEST_BLOCK {
            let upper = self.blocks[block].split_off(LONGEST_BLOCK / 2);
            self.blocks.insert(block + 1, upper);
        }
    }

    fn leave(&mut self, points: &[Point]) {
        if points[0].is_null() {
            return;
        }
        let old = self.signed(points[0]);
        let (block, place) = self.find(|value| value < old);
        self.count -= 1;
        self.blocks[block].remove(place);
        if self.blocks[block].is_empty() {
            self.blocks.remove(block);
        }
    }

    fn result(&self) -> f64 {
        if self.last.is_nan() || self.count == 0 {
            return f64::NAN;
        }
        let least = self.count_of(|value| value < self.last) + 1.0;
        let most = self.count_of(|value| value <= self.last);
        let rank = match self.method {
            RankMethod::Min => least,
            RankMethod::Max => most,
            _ => least.midpoint(most),
        };
        if self.percent { rank / self.count as f64 } else { rank }
    }

    fn bytes(&self) -> usize {
        self.blocks.iter().map(Vec::capacity).sum::<usize>() * size_of::<f64>()
    }
}
