//! Hands runs to threads and joins them in order.
//!
//! A worker guesses where its run's first record starts. Its result counts only if the run before
//! ended at that very offset in the same parser state; otherwise the run is parsed again.

use std::collections::VecDeque;
use std::sync::Arc;

use tamis_io::{Document, ReadAt};
use tamis_run::sizes::BATCH_BYTES;
use tamis_run::{Pool, Result, Tracking};

use crate::blocks::{Position, Stretch};
use crate::worker::{Job, Outcome, Worker};
use crate::{Dialect, State};

const RUN_BYTES: u64 = 2 << 20;
const SMALLEST_RUN: u64 = 256 << 10;
/// With this many wrong guesses, and more than right ones, a file is read in sequence.
const MOST_MISSES: u32 = 8;

/// The documents of one reader, each prepared when it is first needed.
pub(crate) trait Files: Send + Sync {
    fn count(&self) -> usize;
    fn stored_len(&self, index: usize) -> Option<u64>;
    fn prepared(&self, index: usize) -> Result<(Document, Arc<dyn Dialect>)>;
}

pub(crate) struct OpenFile {
    pub index: usize,
    pub document: Document,
    pub dialect: Arc<dyn Dialect>,
    pub bytes: Arc<dyn ReadAt>,
}

/// A confirmed place between two records.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Cursor {
    pub file: usize,
    /// None at the start of the file.
    pub within: Option<(u64, State, Position)>,
    pub records: u64,
    pub records_in_file: u64,
}

impl Cursor {
    fn place(&self) -> (usize, u64) {
        (self.file, self.within.as_ref().map_or(0, |(offset, ..)| *offset))
    }
}

/// A run that is known to be right, and the place that its positions are counted from.
pub(crate) struct Confirmed {
    pub from: Cursor,
    pub position: Position,
    pub outcome: Outcome,
}

pub(crate) struct Runs {
    job: Arc<Job>,
    files: Arc<dyn Files>,
    cursor: Cursor,
    most_records: Option<u64>,
    /// The file and the offset at which reading ends.
    until: (usize, u64),
    run_bytes: u64,
    /// Where rows take far more than their text, how much input makes a batch of them.
    sparse_run_bytes: Option<u64>,
    paths: usize,
    /// The cursor's file and those after it that have runs out.
    open: VecDeque<Arc<OpenFile>>,
    pool: Pool<Option<Worker>, Result<Option<Outcome>>>,
    /// The file and the stop of each run in the pool.
    out: VecDeque<(usize, u64)>,
    /// How far runs have been handed out in the cursor's file.
    handed_out: u64,
    own: Option<Worker>,
    guesses: (u32, u32),
    stored: (u64, Option<u64>),
}

fn work(
    worker: &mut Option<Worker>,
    job: &Job,
    file: &OpenFile,
    stretch: Stretch,
) -> Result<Option<Outcome>> {
    let worker = match worker {
        Some(worker) if worker.file == file.index => worker,
        other => other.insert(Worker::new(job, file)?),
    };
    worker.run(job, file, stretch)
}

impl Runs {
    pub(crate) fn new(
        job: Job,
        files: Arc<dyn Files>,
        cursor: Cursor,
        most_records: Option<u64>,
    ) -> Self {
        let total: Option<u64> = (0..files.count()).map(|index| files.stored_len(index)).sum();
        let done = (0..cursor.file).filter_map(|index| files.stored_len(index)).sum();
        let run_bytes = job.run.options().tuning.run_size.map_or(0, |size| size as u64);
        let (open, out, handed_out, own, guesses) = Default::default();
        let (pool, job, stored) = (Pool::new(&job.run), Arc::new(job), (done, total));
        Self {
            paths: job.shape.paths(),
            until: (files.count(), 0),
            job,
            files,
            cursor,
            most_records,
            run_bytes,
            sparse_run_bytes: None,
            open,
            pool,
            out,
            handed_out,
            own,
            guesses,
            stored,
        }
    }

    /// Reads on this thread only, in small runs, for a consumer that wants the first few.
    pub(crate) fn in_small_steps(mut self) -> Self {
        self.guesses = (0, MOST_MISSES);
        self.run_bytes = if self.run_bytes == 0 { SMALLEST_RUN } else { self.run_bytes };
        self
    }

    /// Ends at a seam that an earlier pass has confirmed.
    pub(crate) fn until(self, seam: Option<&Cursor>) -> Self {
        Self { until: seam.map_or(self.until, Cursor::place), ..self }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.cursor.place() >= self.until
    }

    /// The offset in a file that no run may pass.
    fn limit(&self, file: usize) -> u64 {
        if file == self.until.0 { self.until.1 } else { u64::MAX }
    }

    /// The next run; None at the end of the input, or of the records that were asked for.
    pub(crate) fn next(&mut self) -> Result<Option<Confirmed>> {
        let room = self.most_records.map(|most| most.saturating_sub(self.cursor.records));
        if self.is_at_end() || room == Some(0) {
            return Ok(None);
        }
        let file = self.file(self.cursor.file)?;
        let (from, state, position) = self.cursor.within.clone().unwrap_or_else(|| {
            let start = file.dialect.start();
            (start.offset, start.state, Position { lines: start.lines, bytes: 0 })
        });
        let run_bytes = self.run_bytes(&file);
        let stop = self.limit(file.index).min(from + run_bytes);
        let mut stretch = Stretch { from, stop, state, speculative: false, most_records: room };
        let small_job = room.is_some_and(|room| room < 10_000);
        if self.job.run.threads() > 1 && !small_job && !self.is_sequential() {
            self.hand_out(&file, &mut stretch)?;
        }
        let outcome = match self.take_matching(&mut stretch)? {
            Some(outcome) => outcome,
            None => work(&mut self.own, &self.job, &file, stretch)?.expect("a confirmed start"),
        };
        let confirmed = Confirmed { from: self.cursor.clone(), position, outcome };
        self.fit_runs_to(file.index, &confirmed.outcome);
        self.advance(&file, &confirmed)?;
        Ok(Some(confirmed))
    }

    fn is_sequential(&self) -> bool {
        let (hits, misses) = self.guesses;
        misses >= MOST_MISSES && misses > hits
    }

    /// Small files are cut finer, so that every thread gets a share.
    fn run_bytes(&self, file: &OpenFile) -> u64 {
        let parts = 4 * self.job.run.threads() as u64;
        let share = file
            .bytes
            .len()
            .filter(|_| self.files.count() == 1 && parts > 4)
            .map(|len| len / parts);
        let chosen = share.map_or(RUN_BYTES, |share| share.clamp(SMALLEST_RUN, RUN_BYTES));
        // Rows that are traced wait for user code, with their records, and should not pile up.
        let is_traced =
            self.job.rows.as_ref().is_some_and(|rows| rows.scan.tracking > Tracking::Faults);
        let chosen = if is_traced { SMALLEST_RUN } else { chosen };
        // Each column costs a little per run, too.
        let (least, ample) = (self.paths as u64 * 1024, (self.paths as u64 * 4096).min(16 << 20));
        let chosen = chosen
            .max(least)
            .max(share.filter(|_| !is_traced).map_or(0, |share| ample.min(2 * share)));
        let chosen = if self.run_bytes == 0 { chosen } else { self.run_bytes };
        chosen.min(self.sparse_run_bytes.unwrap_or(u64::MAX))
    }

    /// Sizes the next runs by what the rows of this one take.
    fn fit_runs_to(&mut self, file: usize, Outcome { stretch, end, .. }: &Outcome) {
        let input = end.offset - stretch.from;
        if end.records > 0 {
            let is_sparse = end.bytes_held as u64 > 8 * input;
            let fitting = || (input * BATCH_BYTES as u64 / end.bytes_held as u64).max(1);
            self.sparse_run_bytes = is_sparse.then(fitting);
        }
        // After a run that ended early, those that are out start in the wrong places.
        if end.offset < stretch.stop && !end.is_end_of_document {
            self.out.iter_mut().filter(|(of, _)| *of == file).for_each(|(_, stop)| *stop = 0);
            self.handed_out = 0;
        }
    }

    fn file(&mut self, index: usize) -> Result<Arc<OpenFile>> {
        if let Some(file) = self.open.iter().find(|file| file.index == index) {
            return Ok(Arc::clone(file));
        }
        let (document, dialect) = self.files.prepared(index)?;
        let bytes = document.open().map_err(|error| error.in_file(document.name()))?;
        if index == self.cursor.file {
            bytes.release(self.cursor.place().1);
        }
        let file = Arc::new(OpenFile { index, document, dialect, bytes });
        self.open.push_back(Arc::clone(&file));
        Ok(file)
    }

    fn submit(&mut self, file: &Arc<OpenFile>, stretch: Stretch) -> Result<()> {
        self.out.push_back((file.index, stretch.stop));
        let (job, file) = (Arc::clone(&self.job), Arc::clone(file));
        self.pool.submit(move |worker| work(worker, &job, &file, stretch))
    }

    /// Keeps the threads busy with what follows `next`, the stretch at the cursor.
    fn hand_out(&mut self, file: &Arc<OpenFile>, next: &mut Stretch) -> Result<()> {
        let (window, run_bytes) = (2 * self.job.run.threads(), self.run_bytes(file));
        let limit = self.limit(file.index);
        let ends_by = |file: &OpenFile, offset: u64| {
            file.bytes.len().map_or(limit, |len| len.min(limit)) <= offset
        };
        let is_small = self.files.stored_len(file.index).is_some_and(|len| len <= 2 * run_bytes)
            && (self.files.count() > 1 || ends_by(file, next.stop));
        if self.cursor.within.is_none() && is_small {
            // Whole files need no guess. One that cannot be opened fails when its turn comes.
            let mut index = self.out.back().map_or(file.index, |(index, _)| index + 1);
            while self.pool.pending() < window && index < self.until.0 && self.files.count() > 1 {
                let fits = self.files.stored_len(index).is_some_and(|len| len <= 2 * run_bytes);
                let Some(file) = fits.then(|| self.file(index).ok()).flatten() else { break };
                let start = file.dialect.start();
                let stop = start.offset + 4 * run_bytes;
                self.submit(
                    &file,
                    Stretch {
                        from: start.offset,
                        stop,
                        state: start.state,
                        speculative: false,
                        most_records: None,
                    },
                )?;
                index += 1;
            }
        } else if self.cursor.within.is_none() {
            // Guesses need the state at a record, so the first run only goes up to one.
            next.stop = next.from;
        } else if self.out.back().is_none_or(|(index, _)| *index == file.index) {
            self.handed_out = self.handed_out.max(next.from);
            while self.pool.pending() < window && !ends_by(file, self.handed_out) {
                let (from, stop) = (self.handed_out, limit.min(self.handed_out + run_bytes));
                self.submit(
                    file,
                    Stretch {
                        from,
                        stop,
                        speculative: from != next.from,
                        most_records: None,
                        ..next.clone()
                    },
                )?;
                self.handed_out = stop;
            }
        }
        Ok(())
    }

    /// The pool's result for the stretch at the cursor, if it has the right one. If it has a
    /// wrong one, `wanted` is cut to end where that should have.
    fn take_matching(&mut self, wanted: &mut Stretch) -> Result<Option<Outcome>> {
        while let Some((file, stop)) = self.out.pop_front_if(|(file, _)| *file <= self.cursor.file)
        {
            let outcome = self.pool.take()?.expect("a run is out");
            if file < self.cursor.file || stop <= wanted.from {
                continue;
            }
            wanted.stop = stop;
            let joins = |run: &Outcome| {
                run.stretch.from == wanted.from && run.stretch.state == wanted.state
            };
            let outcome = outcome.ok().flatten().filter(joins);
            *(if outcome.is_some() { &mut self.guesses.0 } else { &mut self.guesses.1 }) += 1;
            return Ok(
                outcome.filter(|run| wanted.most_records.is_none_or(|room| run.end.records < room))
            );
        }
        Ok(None)
    }

    fn advance(
        &mut self,
        file: &OpenFile,
        Confirmed { position, outcome, .. }: &Confirmed,
    ) -> Result<()> {
        let (end, cursor) = (&outcome.end, &mut self.cursor);
        cursor.within = Some((end.offset, end.state.clone(), position.then(end.position)));
        cursor.records += end.records;
        cursor.records_in_file += end.records;
        file.bytes.release(end.offset);
        self.job
            .run
            .set_progress(self.stored.0 + file.bytes.stored_offset(end.offset), self.stored.1);
        if end.is_end_of_document {
            if cursor.records_in_file == 0 {
                file.dialect
                    .check_empty(&file.document, &self.job.run)
                    .map_err(|e| e.in_file(file.document.name()))?;
            }
            file.dialect
                .check_whole(&file.document, &self.job.run)
                .map_err(|e| e.in_file(file.document.name()))?;
            self.stored.0 += self.files.stored_len(file.index).unwrap_or(0);
            *cursor = Cursor { file: file.index + 1, records: cursor.records, ..Cursor::default() };
            self.open.pop_front();
            self.handed_out = 0;
        }
        Ok(())
    }
}
