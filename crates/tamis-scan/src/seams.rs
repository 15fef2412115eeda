//! Hands morsels to workers and joins them in order.
//!
//! A *morsel* is about 2 MiB of a file, and a *seam* is where two meet. A worker guesses where its
//! morsel's first record starts, and in what parser state. Its result counts only if the morsel
//! before ended at that very offset in that state. Otherwise it is a *miss*, and is parsed again.
//! Small files need no guess: several of them make one morsel, a *bundle*.

mod ahead;
mod bundles;
mod cursor;
mod pass;
mod size;

use std::collections::VecDeque;
use std::sync::Arc;

use tamis_io::{Document, ReadAt};
use tamis_run::{Error, Pool, Result};

pub(crate) use self::cursor::{InputOffset, Seam, TextCursor};
pub(crate) use self::pass::work;
pub(crate) use self::pass::{
    Bundle, BundleResult, FileWorker, MorselResult, Pass, Rows, RowsOfFile,
};
pub(crate) use self::size::MorselSize;
use crate::blocks::{Position, Stretch};
use crate::{Dialect, State};
use tamis_run::FileCounts;

/// With this many wrong guesses, and more than right ones, the rest of a file is read in sequence.
const MOST_MISSES: u32 = 8;
/// Fewer records than this are not worth handing out.
const FEW_RECORDS: u64 = 10_000;

/// The documents of one reader, each prepared when it is first needed.
pub(crate) trait Files: Send + Sync {
    fn count(&self) -> usize;
    fn name(&self, index: usize) -> Arc<str>;

    fn stored_len(&self, index: usize) -> Option<u64>;
    fn prepared(&self, index: usize) -> Result<(Document, Arc<dyn Dialect>)>;

    /// The same for a small file, which is not kept, and not yet searched for damage.
    fn prepared_for_bundle(&self, index: usize) -> Result<(Document, Arc<dyn Dialect>)> {
        self.prepared(index)
    }

    /// Whether a file's error makes it one bad record, instead of stopping the run.
    fn rejects(&self, _error: &Error) -> bool {
        false
    }

    /// Called after each morsel, with the offset that it ends at.
    fn check_morsel(&self, _file: &OpenFile, _end: u64) -> Result<()> {
        Ok(())
    }

    /// Called at the end of each file, with the number of its records.
    fn check_file(&self, _file: &OpenFile, _records: u64) -> Result<()> {
        Ok(())
    }

    /// Called at the end of the last file, with the number of all records.
    fn check_all(&self, _records: u64) -> Result<()> {
        Ok(())
    }
}

/// The input of a pass over one document.
pub(crate) struct OneFile {
    pub document: Document,
    pub dialect: Arc<dyn Dialect>,
}

impl Files for OneFile {
    fn count(&self) -> usize {
        1
    }

    fn name(&self, _: usize) -> Arc<str> {
        self.document.name()
    }

    fn stored_len(&self, _: usize) -> Option<u64> {
        None
    }

    fn prepared(&self, _: usize) -> Result<(Document, Arc<dyn Dialect>)> {
        Ok((self.document.clone(), Arc::clone(&self.dialect)))
    }
}

pub(crate) struct OpenFile {
    pub index: usize,
    pub document: Document,
    pub dialect: Arc<dyn Dialect>,
    pub bytes: Arc<dyn ReadAt>,
}

impl OpenFile {
    pub(crate) fn new(index: usize, prepared: (Document, Arc<dyn Dialect>)) -> Result<Self> {
        Self::opened_by(Document::open, index, prepared)
    }

    fn opened_by(
        open: fn(&Document) -> Result<Arc<dyn ReadAt>>,
        index: usize,
        (document, dialect): (Document, Arc<dyn Dialect>),
    ) -> Result<Self> {
        let bytes = open(&document).map_err(|error| error.in_file(document.name()))?;
        Ok(Self { index, document, dialect, bytes })
    }

    pub(crate) fn start(&self) -> Seam {
        let start = self.dialect.start();
        let position = Position { lines: start.lines, bytes: 0 };
        Seam { offset: start.offset, state: start.state, position }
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
    /// Its first file, and the one after its last.
    file: usize,
    next_file: usize,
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

/// What a worker makes of a morsel.
enum Attempt<T> {
    /// None if it finds no record to start at.
    Stretch(Result<Option<MorselResult<T>>>),
    Bundle(Result<BundleResult<T>>),
}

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
    pool: Pool<Option<FileWorker<P>>, Attempt<P::Found>>,
    /// One for each job in the pool, in the same order.
    in_flight: VecDeque<InFlight>,
    /// For what is parsed on the consuming thread.
    own_worker: Option<FileWorker<P>>,
    guesses: Guesses,
    /// No file before this one goes into a bundle any more.
    alone_until: usize,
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
            alone_until: 0,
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

    /// Ends at the first seam from there on.
    pub(crate) fn up_to(self, until: InputOffset) -> Self {
        Self { until, ..self }
    }

    pub(crate) fn cursor(&self) -> &TextCursor {
        &self.cursor
    }

    /// Sizes the next morsels for records with that many paths.
    pub(crate) fn fit_to_paths(&mut self, paths: usize) {
        self.size.fit_to_paths(paths);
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
        if self.cursor.within.is_none()
            && self.is_bundled(self.cursor.file)
            && let Some(confirmed) = self.next_bundle(room)?
        {
            return Ok(Some(confirmed));
        }
        let file = match self.file(self.cursor.file) {
            Err(error) if self.files.rejects(&error) => return self.reject_file(error).map(Some),
            file => file?,
        };
        if self.uses_workers && room.is_none() && file.bytes.is_decoded() {
            self.decode_later_files()?;
        }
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

        if self.is_worth_sharing(next.most_records) && self.guesses.are_worthwhile() {
            self.hand_out(file, &mut next)?;
        }

        let mut guessed = None;
        if let Some(morsel) = self.in_flight.pop_front_if(|morsel| morsel.file == file.index) {
            // Whoever parses it has to end where the one after it was cut.
            next.stop = morsel.stop;
            if let Some(Attempt::Stretch(Ok(outcome))) = self.pool.take()? {
                guessed = outcome.filter(|outcome| outcome.stretch.from == next.from);
            }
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

    fn is_worth_sharing(&self, most_records: Option<u64>) -> bool {
        self.uses_workers && most_records.is_none_or(|room| room >= FEW_RECORDS)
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
        while !self.is_window_full() {
            let index = self.in_flight.back().map_or(self.cursor.file, |last| last.next_file);
            if index < self.until.file && self.is_bundled(index) {
                self.submit_bundle(index)?;
                continue;
            }
            if index >= self.until.file || !self.is_small(index, morsel_bytes) {
                break;
            }
            let Some(file) = self.later_file(index)? else { break };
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
        self.in_flight.push_back(InFlight {
            file: file.index,
            next_file: file.index + 1,
            stop: stretch.stop,
            state,
        });
        let (pass, file) = (Arc::clone(&self.pass), Arc::clone(file));
        self.pool.submit(move |worker| Attempt::Stretch(work(worker, &*pass, &file, stretch)))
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
        let is_first = self.pass.rows() == Rows::None;
        let open = if is_first { Document::open_for_first_pass } else { Document::open };
        let file = Arc::new(OpenFile::opened_by(open, index, self.files.prepared(index)?)?);
        if index == self.cursor.file {
            file.bytes.release(self.cursor.input_offset().offset);
        }
        self.open.push_back(Arc::clone(&file));
        Ok(file)
    }

    /// None if it cannot be opened, which is an error when its turn comes.
    fn later_file(&mut self, index: usize) -> Result<Option<Arc<OpenFile>>> {
        match self.file(index) {
            // The error may be why the run was cancelled, which nothing else would say.
            Err(error) if self.pass.run().check_cancelled().is_err() => Err(error),
            file => Ok(file.ok()),
        }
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
        self.cursor.skipped_in_file += end.skipped;
        let TextCursor { records_in_file: records, skipped_in_file: skipped, .. } = self.cursor;
        self.count(&[RowsOfFile { file: file.index, records, skipped }]);
        file.bytes.release(end.offset);
        self.files.check_morsel(file, end.offset)?;
        let done = self.stored_before + file.bytes.stored_offset(end.offset);
        self.pass.show_progress(done, self.stored_total);
        if end.is_end_of_document {
            self.files.check_file(file, self.cursor.records_in_file)?;
            self.move_to_file(file.index + 1)?;
        }
        Ok(())
    }

    fn count(&self, files: &[RowsOfFile]) {
        if self.pass.rows() != Rows::None {
            self.pass.run().has_read(files.iter().map(|own| FileCounts {
                name: self.files.name(own.file),
                rows_read: own.records + own.skipped,
                rows_skipped: own.skipped,
                rows_rejected: 0,
                bytes: self.files.stored_len(own.file).unwrap_or(0),
            }));
        }
    }

    fn move_to_file(&mut self, next: usize) -> Result<()> {
        let passed = (self.cursor.file..next).filter_map(|index| self.files.stored_len(index));
        self.stored_before += passed.sum::<u64>();
        self.cursor =
            TextCursor { file: next, records: self.cursor.records, ..TextCursor::default() };
        self.open.retain(|file| file.index >= next);
        self.guesses = Guesses::default();
        if next == self.files.count() {
            self.files.check_all(self.cursor.records)?;
        }
        Ok(())
    }
}
