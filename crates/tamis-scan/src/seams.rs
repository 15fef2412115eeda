//! Hands morsels to workers and joins them in order.
//!
//! A *morsel* is about 2 MiB of a file, and a *seam* is where two meet. A worker guesses where its
//! morsel's first record starts, and in what parser state. Its result counts only if the morsel
//! before ended at that very offset in that state. Otherwise it is a *miss*, and is parsed again.

mod pass;
mod size;

use std::collections::VecDeque;
use std::sync::Arc;

use tamis_io::{Document, ReadAt};
use tamis_run::{Pool, Result};

use self::pass::{FileWorker, work};
pub(crate) use self::pass::{MorselResult, Pass};
pub(crate) use self::size::MorselSize;
use crate::blocks::{Position, Stretch};
use crate::{Dialect, State};

/// With this many wrong guesses, and more than right ones, the rest of a file is read in sequence.
const MOST_MISSES: u32 = 8;
/// Fewer records than this are not worth handing out.
const FEW_RECORDS: u64 = 10_000;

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

impl OpenFile {
    fn start(&self) -> Seam {
        let start = self.dialect.start();
        let position = Position { lines: start.lines, bytes: 0 };
        Seam { offset: start.offset, state: start.state, position }
    }
}

/// A confirmed place between two records of a file.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seam {
    offset: u64,
    state: State,
    position: Position,
}

/// How far the input has been read.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct TextCursor {
    pub file: usize,
    /// None at the start of the file.
    pub within: Option<Seam>,
    pub records: u64,
    pub records_in_file: u64,
}

/// A byte of the input. Earlier ones compare as less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct InputOffset {
    file: usize,
    offset: u64,
}

impl TextCursor {
    fn input_offset(&self) -> InputOffset {
        InputOffset { file: self.file, offset: self.within.as_ref().map_or(0, |seam| seam.offset) }
    }
}

/// A morsel that is known to be right, and the place that its positions are counted from.
pub(crate) struct Confirmed<T> {
    pub from: TextCursor,
    pub position: Position,
    pub outcome: MorselResult<T>,
}

/// A morsel that the workers have been given.
struct InFlight {
    file: usize,
    stop: u64,
    /// The state that it is taken to start in.
    state: State,
}

/// How guessing has gone in the cursor's file.
#[derive(Default)]
struct Guesses {
    hits: u32,
    misses: u32,
}

impl Guesses {
    fn are_worthwhile(&self) -> bool {
        self.misses < MOST_MISSES || self.misses <= self.hits
    }
}

/// What a worker makes of a morsel; None if it finds no record to start at.
type Attempt<P> = Result<Option<MorselResult<<P as Pass>::Found>>>;

/// The morsels of one pass over the input, in order.
pub(crate) struct Morsels<P: Pass> {
    pass: Arc<P>,
    files: Arc<dyn Files>,
    cursor: TextCursor,
    most_records: Option<u64>,
    /// Where reading ends.
    until: InputOffset,
    size: MorselSize,
    /// The cursor's file, and those after it that have morsels in flight.
    open: VecDeque<Arc<OpenFile>>,
    uses_workers: bool,
    pool: Pool<Option<FileWorker<P>>, Attempt<P>>,
    /// One for each job in the pool, in the same order.
    in_flight: VecDeque<InFlight>,
    /// For what is parsed on the consuming thread.
    own_worker: Option<FileWorker<P>>,
    guesses: Guesses,
    /// For progress: the stored size of the files before the cursor's, and of all of them.
    stored_before: u64,
    stored_total: Option<u64>,
}

impl<P: Pass> Morsels<P> {
    pub(crate) fn new(
        pass: P,
        files: Arc<dyn Files>,
        cursor: TextCursor,
        most_records: Option<u64>,
    ) -> Self {
        Self {
            until: InputOffset { file: files.count(), offset: 0 },
            size: pass.morsel_size(files.count()),
            open: VecDeque::new(),
            uses_workers: pass.run().threads() > 1,
            pool: Pool::new(pass.run()),
            in_flight: VecDeque::new(),
            own_worker: None,
            guesses: Guesses::default(),
            stored_before: (0..cursor.file).filter_map(|index| files.stored_len(index)).sum(),
            stored_total: (0..files.count()).map(|index| files.stored_len(index)).sum(),
            pass: Arc::new(pass),
            files,
            cursor,
            most_records,
        }
    }

    /// Reads on this thread only, in small morsels, for a consumer that wants the first few.
    pub(crate) fn in_small_steps(mut self) -> Self {
        self.size.keep_small();
        self.on_this_thread()
    }

    pub(crate) fn on_this_thread(self) -> Self {
        Self { uses_workers: false, ..self }
    }

    /// Ends at the first seam from that offset on, in the first file.
    pub(crate) fn within_first_file(self, offset: u64) -> Self {
        Self { until: InputOffset { file: 0, offset }, ..self }
    }

    /// Sizes the next morsels for records with that many paths.
    pub(crate) fn fit_to_paths(&mut self, paths: usize) {
        self.size.fit_to_paths(paths);
    }

    /// Ends at a seam that an earlier pass has confirmed.
    pub(crate) fn until(self, seam: Option<&TextCursor>) -> Self {
        Self { until: seam.map_or(self.until, TextCursor::input_offset), ..self }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.cursor.input_offset() >= self.until
    }

    /// The next morsel; None at the end of the input, or of the records that were asked for.
    pub(crate) fn next(&mut self) -> Result<Option<Confirmed<P::Found>>> {
        let room = self.most_records.map(|most| most.saturating_sub(self.cursor.records));
        if self.is_at_end() || room == Some(0) {
            return Ok(None);
        }
        let file = self.file(self.cursor.file)?;
        let Seam { offset: from, state, position } =
            self.cursor.within.clone().unwrap_or_else(|| file.start());
        let stop = self.limit(&file).min(from + self.size.bytes(file.bytes.len()));
        let stretch = Stretch { from, stop, state, speculative: false, most_records: room };
        let mut outcome = self.parse(&file, stretch)?;
        if self.cursor.within.is_none() {
            outcome.end.skipped += file.dialect.start().skipped;
        }

        self.size.fit_to(&outcome);
        if outcome.end.offset < outcome.stretch.stop && !outcome.end.is_end_of_document {
            // It ended early, so those that were to follow it start in the wrong places.
            self.discard_while(|morsel| morsel.file == file.index);
        }
        let confirmed = Confirmed { from: self.cursor.clone(), position, outcome };
        self.advance(&file, &confirmed)?;
        Ok(Some(confirmed))
    }

    /// What comes of `next`, the stretch at the cursor: from a worker, if one guessed right.
    fn parse(&mut self, file: &Arc<OpenFile>, mut next: Stretch) -> Result<MorselResult<P::Found>> {
        let cursor = InputOffset { file: file.index, offset: next.from };
        self.discard_while(|morsel| {
            InputOffset { file: morsel.file, offset: morsel.stop } <= cursor
        });

        // A change of state, as from one enclosing element to the next, makes every guess in flight
        // wrong. They are all handed out again in the new state, and count as one miss.
        let is_outdated =
            |morsel: &InFlight| morsel.file == file.index && morsel.state != next.state;
        let mut is_miss = self.in_flight.front().is_some_and(is_outdated);
        self.discard_while(is_outdated);

        let wants_few = next.most_records.is_some_and(|room| room < FEW_RECORDS);
        if self.uses_workers && !wants_few && self.guesses.are_worthwhile() {
            self.hand_out(file, &mut next)?;
        }

        let mut guessed = None;
        if let Some(morsel) = self.in_flight.pop_front_if(|morsel| morsel.file == file.index) {
            // Whoever parses it has to end where the one after it was cut.
            next.stop = morsel.stop;
            let result = self.pool.take()?.expect("a morsel is in flight");
            guessed = result.ok().flatten().filter(|outcome| outcome.stretch.from == next.from);
            is_miss |= guessed.is_none();
        }
        // A worker does not know how many records are still wanted.
        let fits = |outcome: &MorselResult<_>| {
            next.most_records.is_none_or(|room| outcome.end.records < room)
        };
        let outcome = match guessed.filter(fits) {
            Some(outcome) => outcome,
            None => {
                work(&mut self.own_worker, &*self.pass, file, next)?.expect("a confirmed start")
            }
        };

        if is_miss {
            self.guesses.misses += 1;
            self.pass.run().count_reparsed(outcome.end.offset - outcome.stretch.from);
        } else if outcome.stretch.speculative {
            self.guesses.hits += 1;
        }
        Ok(outcome)
    }

    /// Keeps the workers busy with `next`, the stretch at the cursor, and what follows it.
    fn hand_out(&mut self, file: &Arc<OpenFile>, next: &mut Stretch) -> Result<()> {
        if self.cursor.within.is_some() {
            return self.hand_out_guesses(file, next);
        }
        let morsel_bytes = self.size.bytes(file.bytes.len());
        let is_small = self.is_small(file.index, morsel_bytes);
        if is_small && self.files.count() > 1 {
            return self.hand_out_whole_files(morsel_bytes);
        }
        if !(is_small && self.ends_by(file, next.stop)) {
            // Guesses need the state at a record, so the first morsel is a short one.
            next.stop = next.stop.min(next.from + P::FIRST_MORSEL_BYTES);
        }
        Ok(())
    }

    /// Small files need no guess.
    fn hand_out_whole_files(&mut self, morsel_bytes: u64) -> Result<()> {
        let first = self.in_flight.back().map_or(self.cursor.file, |last| last.file + 1);
        for index in first..self.until.file {
            if self.is_window_full() || !self.is_small(index, morsel_bytes) {
                break;
            }
            let file = match self.file(index) {
                Ok(file) => file,
                // The error may be why the run was cancelled, which nothing else would say.
                Err(error) if self.pass.run().check_cancelled().is_err() => return Err(error),
                // One that cannot be opened fails when its turn comes.
                Err(_) => break,
            };
            let Seam { offset: from, state, .. } = file.start();
            let stop = from + 4 * morsel_bytes;
            self.submit(
                &file,
                Stretch { from, stop, state, speculative: false, most_records: None },
            )?;
        }
        Ok(())
    }

    /// The morsels after those in flight, each taken to start in the state that `next` does.
    fn hand_out_guesses(&mut self, file: &Arc<OpenFile>, next: &Stretch) -> Result<()> {
        let mut from = match self.in_flight.back() {
            // With nothing to do meanwhile, this thread reads the last morsel itself.
            None if self.ends_by(file, next.stop) => return Ok(()),
            None => next.from,
            Some(last) if last.file == file.index => last.stop,
            // This file was taken for a small one, and those after it are already in flight.
            Some(_) => return Ok(()),
        };
        let morsel_bytes = self.size.bytes(file.bytes.len());
        while !self.is_window_full() && !self.ends_by(file, from) {
            let stop = self.limit(file).min(from + morsel_bytes);
            let state = State::clone(&next.state);
            let speculative = from != next.from;
            self.submit(file, Stretch { from, stop, state, speculative, most_records: None })?;
            from = stop;
        }
        Ok(())
    }

    fn submit(&mut self, file: &Arc<OpenFile>, stretch: Stretch) -> Result<()> {
        let state = State::clone(&stretch.state);
        self.in_flight.push_back(InFlight { file: file.index, stop: stretch.stop, state });
        let (pass, file) = (Arc::clone(&self.pass), Arc::clone(file));
        self.pool.submit(move |worker| work(worker, &*pass, &file, stretch))
    }

    /// Gives up the oldest morsels in flight, without waiting for them.
    fn discard_while(&mut self, is_useless: impl Fn(&InFlight) -> bool) {
        while self.in_flight.pop_front_if(|morsel| is_useless(morsel)).is_some() {
            self.pool.discard_oldest();
        }
    }

    fn is_window_full(&self) -> bool {
        self.in_flight.len() >= 2 * self.pass.run().threads()
    }

    fn is_small(&self, file: usize, morsel_bytes: u64) -> bool {
        self.files.stored_len(file).is_some_and(|len| len <= 2 * morsel_bytes)
    }

    /// The offset in a file that no morsel may pass.
    fn limit(&self, file: &OpenFile) -> u64 {
        if file.index == self.until.file { self.until.offset } else { u64::MAX }
    }

    /// Whether nothing is to be read of a file from that offset on.
    fn ends_by(&self, file: &OpenFile, offset: u64) -> bool {
        self.limit(file).min(file.bytes.len().unwrap_or(u64::MAX)) <= offset
    }

    fn file(&mut self, index: usize) -> Result<Arc<OpenFile>> {
        if let Some(file) = self.open.iter().find(|file| file.index == index) {
            return Ok(Arc::clone(file));
        }
        let (document, dialect) = self.files.prepared(index)?;
        let bytes = document.open().map_err(|error| error.in_file(document.name()))?;
        if index == self.cursor.file {
            bytes.release(self.cursor.input_offset().offset);
        }
        let file = Arc::new(OpenFile { index, document, dialect, bytes });
        self.open.push_back(Arc::clone(&file));
        Ok(file)
    }

    /// Moves the cursor past a morsel.
    fn advance(&mut self, file: &OpenFile, morsel: &Confirmed<P::Found>) -> Result<()> {
        let end = &morsel.outcome.end;
        self.cursor.within = Some(Seam {
            offset: end.offset,
            state: State::clone(&end.state),
            position: morsel.position.then(end.position),
        });
        self.cursor.records += end.records;
        self.cursor.records_in_file += end.records;
        file.bytes.release(end.offset);
        let done = self.stored_before + file.bytes.stored_offset(end.offset);
        self.pass.show_progress(done, self.stored_total);
        if end.is_end_of_document {
            self.finish_file(file)?;
        }
        Ok(())
    }

    fn finish_file(&mut self, file: &OpenFile) -> Result<()> {
        let checked = self.pass.check_file(file, self.cursor.records_in_file);
        checked.map_err(|error| error.in_file(file.document.name()))?;
        self.stored_before += self.files.stored_len(file.index).unwrap_or(0);
        self.cursor = TextCursor {
            file: file.index + 1,
            records: self.cursor.records,
            ..TextCursor::default()
        };
        self.open.pop_front();
        self.guesses = Guesses::default();
        Ok(())
    }
}
