//! The sorted runs that a sort has put on disk, and their stable merge.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::row::{RowConverter, Rows, SortField};
use tamis_run::{Result, Run, lock};

use super::{Sorted, Stream, deferred};
use crate::executor::Executor;
use crate::functions::order::comparable;
use crate::spill::Spill;

/// A batch of each is in memory while they are merged.
const MOST_RUNS: usize = 16;

pub(super) struct SortedRuns {
    sort: Arc<Sorted>,
    executor: Arc<Executor>,
    batch_bytes: usize,
    spill: Spill,
    /// The offsets of each run's batches. An earlier run has earlier rows of the input.
    runs: Vec<VecDeque<u64>>,
}

impl SortedRuns {
    pub(super) fn new(sort: Arc<Sorted>, executor: &Arc<Executor>, batch_bytes: usize) -> Self {
        Self {
            sort,
            executor: Arc::clone(executor),
            batch_bytes,
            spill: executor.spill(),
            runs: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn add(&mut self, rows: Stream) -> Result<()> {
        let run = rows.map(|batch| self.spill.put(&batch?)).collect::<Result<_>>()?;
        self.runs.push(run);
        Ok(())
    }

    pub(super) fn merged(self) -> Result<Stream> {
        let Self { sort, executor, batch_bytes, spill, runs } = self;
        let spill = Arc::new(Mutex::new(spill));
        let merge = |runs: &[VecDeque<u64>]| {
            let mut merge = Merge {
                sort: Arc::clone(&sort),
                run: executor.run.clone(),
                batch_bytes,
                spill: Arc::clone(&spill),
                converter: None,
                cursors: runs
                    .iter()
                    .map(|rest| Cursor { rest: rest.clone(), front: None })
                    .collect(),
            };
            let rounds = std::iter::from_fn(move || merge.round().transpose());
            Box::new(rounds.flat_map(|round| deferred(|| round))) as Stream
        };
        if runs.len() <= MOST_RUNS {
            return Ok(merge(&runs));
        }
        let mut longer = Self::new(Arc::clone(&sort), &executor, batch_bytes);
        runs.chunks(MOST_RUNS).try_for_each(|neighbours| longer.add(merge(neighbours)))?;
        drop(spill);
        longer.merged()
    }
}

struct Merge {
    sort: Arc<Sorted>,
    run: Run,
    batch_bytes: usize,
    spill: Arc<Mutex<Spill>>,
    converter: Option<RowConverter>,
    cursors: Vec<Cursor>,
}

struct Cursor {
    rest: VecDeque<u64>,
    front: Option<Front>,
}

/// A batch of a run, whose rows before `row` have gone out.
struct Front {
    batch: RecordBatch,
    keys: Rows,
    row: usize,
}

impl Merge {
    fn front(&mut self, offset: u64) -> Result<Front> {
        let batch = lock(&self.spill).get(offset)?;
        let keys = self.sort.keys.iter().map(|(at, _)| comparable(batch.column(*at)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let fields = keys.iter().zip(&self.sort.keys);
        let fields = fields.map(|(key, (_, options))| {
            SortField::new_with_options(key.data_type().clone(), *options)
        });
        let converter = match &mut self.converter {
            Some(converter) => converter,
            none => none.insert(RowConverter::new(fields.collect())?),
        };
        Ok(Front { keys: converter.convert_columns(&keys)?, batch, row: 0 })
    }

    /// Sorts the rows in memory that no row on disk comes before.
    fn round(&mut self) -> Result<Option<Stream>> {
        self.run.check()?;
        for number in 0..self.cursors.len() {
            let cursor = &mut self.cursors[number];
            cursor.front.take_if(|front| front.row == front.batch.num_rows());
            if cursor.front.is_none()
                && let Some(offset) = cursor.rest.pop_front()
            {
                self.cursors[number].front = Some(self.front(offset)?);
            }
        }
        let mut fronts: Vec<_> =
            self.cursors.iter_mut().filter_map(|own| own.front.as_mut()).collect();
        let lasts = fronts.iter().map(|front| front.keys.row(front.batch.num_rows() - 1));
        let Some((bar, bar_run)) = lasts.zip(0..).min().map(|(key, run)| (key.owned(), run)) else {
            return Ok(None);
        };
        let mut held = self.sort.hold();
        for (front, run) in fronts.iter_mut().zip(0..) {
            let rest = front.row..front.batch.num_rows();
            let rows =
                rest.take_while(|row| (front.keys.row(*row), run) <= (bar.row(), bar_run)).count();
            self.sort.add(&mut held, front.batch.slice(front.row, rows))?;
            front.row += rows;
        }
        self.sort.whole_rows(held, self.batch_bytes, &self.run).map(Some)
    }
}
