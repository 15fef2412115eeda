//! What a pass over the input does with a morsel, and how a worker finds a morsel's start.

use tamis_run::{Result, Run};

use super::{MorselSize, OpenFile};
use crate::blocks::{End, Stretch};

/// How often a guessed start is moved before the morsel is left to be read from a confirmed one.
const MOST_MOVES: usize = 256;

/// One pass over the input: a scan, a survey or an outline.
pub(crate) trait Pass: Send + Sync + 'static {
    /// What a thread keeps from one morsel of a file to the next.
    type Worker: Send;
    /// What it makes of a morsel.
    type Found: Send;

    /// How much of a file is read before any start is guessed. It goes on up to the next record.
    const FIRST_MORSEL_BYTES: u64;

    fn run(&self) -> &Run;

    fn morsel_size(&self, files: usize) -> MorselSize;

    fn worker(&self, file: &OpenFile) -> Result<Self::Worker>;

    /// Where the first record of a speculative stretch seems to start.
    fn guess(&self, worker: &mut Self::Worker, file: &OpenFile, stretch: &Stretch) -> Option<u64>;

    fn read(
        &self,
        worker: &mut Self::Worker,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<Self::Found>>;

    /// Called after each morsel, with the stored bytes that have been read and that there are.
    fn show_progress(&self, _done: u64, _total: Option<u64>) {}

    /// Called at the end of each file, with the number of its records.
    fn check_file(&self, _file: &OpenFile, _records: u64) -> Result<()> {
        Ok(())
    }
}

/// What came of one morsel.
pub(crate) struct MorselResult<T> {
    pub stretch: Stretch,
    pub end: End,
    pub found: T,
}

/// A worker, with the number of the file that it was made for.
pub(super) struct FileWorker<P: Pass> {
    file: usize,
    worker: P::Worker,
}

/// Reads a stretch. A speculative one first finds its start, and moves it past any error: that
/// usually means it began inside a record, such as in a subreport. None if it finds none.
pub(super) fn work<P: Pass>(
    kept: &mut Option<FileWorker<P>>,
    pass: &P,
    file: &OpenFile,
    mut stretch: Stretch,
) -> Result<Option<MorselResult<P::Found>>> {
    let FileWorker { worker, .. } = match kept {
        Some(kept) if kept.file == file.index => kept,
        other => other.insert(FileWorker { file: file.index, worker: pass.worker(file)? }),
    };
    for _ in 0..MOST_MOVES {
        if stretch.speculative {
            let Some(start) = pass.guess(worker, file, &stretch) else { return Ok(None) };
            stretch.from = start;
        }
        let outcome = pass.read(worker, file, stretch.clone())?;
        match &outcome.end.stopped_by {
            Some(fatal) if stretch.speculative && fatal.error.is_past_limit() => break,
            Some(fatal) if stretch.speculative => stretch.from = fatal.offset.max(stretch.from + 1),
            _ => return Ok(Some(outcome)),
        }
        pass.run().check()?;
    }
    Ok(None)
}
