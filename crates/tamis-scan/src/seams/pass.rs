//! What a pass over the input does with a morsel, and how a worker finds a morsel's start.

use std::ops::Range;

use tamis_run::{Error, Result, Run};

use super::{Files, MorselSize, OpenFile};
use crate::blocks::{End, Stretch};

/// How often a guessed start is moved before the morsel is left to be read from a confirmed one.
const MOST_MOVES: usize = 256;

/// One pass over the input: a scan, a survey or an outline.
pub(crate) trait Pass: Sized + Send + Sync + 'static {
    /// What a thread keeps from one morsel to the next.
    type Worker: Send;
    /// What it makes of a morsel.
    type Found: Send;

    /// How much of a file is read before any start is guessed. It goes on up to the next record.
    const FIRST_MORSEL_BYTES: u64;

    fn run(&self) -> &Run;

    fn rows(&self) -> Rows {
        Rows::None
    }

    fn morsel_size(&self, files: usize) -> MorselSize;

    fn worker(&self, file: &OpenFile) -> Result<Self::Worker>;

    /// Has a worker go on to another file, and says whether it could.
    fn adopt(&self, _worker: &mut Self::Worker, _file: &OpenFile) -> bool {
        false
    }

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

    /// Reads small files as one morsel. A pass over one document is never asked to.
    fn read_bundle(
        &self,
        _kept: &mut Option<FileWorker<Self>>,
        _files: &dyn Files,
        _bundle: Bundle,
    ) -> Result<BundleResult<Self::Found>> {
        Err(Error::internal("this pass reads only one document"))
    }
}

/// What becomes of the rows of a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    /// It builds none, so a scan is likely to follow it.
    None,
    Streamed,
    Kept,
}

/// Small files that follow one another, and make one morsel.
#[derive(Debug, Clone)]
pub(crate) struct Bundle {
    pub files: Range<usize>,
    /// It ends before a file that would bring it to this many records.
    pub most_records: Option<u64>,
}

/// What came of a bundle. Its offsets count the bytes of all its files, and its errors are placed.
pub(crate) struct BundleResult<T> {
    /// None if it holds no file.
    pub outcome: Option<MorselResult<T>>,
    /// The first file that it does not hold.
    pub next_file: usize,
    /// The files from there up to this one have to be read one by one.
    pub alone_until: usize,
    pub files: Vec<RowsOfFile>,
}

/// What has been read of one file.
pub(crate) struct RowsOfFile {
    pub file: usize,
    pub records: u64,
    pub skipped: u64,
}

/// What came of one morsel.
pub(crate) struct MorselResult<T> {
    pub stretch: Stretch,
    pub end: End,
    pub found: T,
}

/// A worker, with the number of the file that it is ready for.
pub(crate) struct FileWorker<P: Pass> {
    pub file: usize,
    pub worker: P::Worker,
}

/// Reads a stretch. A speculative one first finds its start, and moves it past any error: that
/// usually means it began inside a record, such as in a subreport. None if it finds none.
pub(crate) fn work<P: Pass>(
    kept: &mut Option<FileWorker<P>>,
    pass: &P,
    file: &OpenFile,
    mut stretch: Stretch,
) -> Result<Option<MorselResult<P::Found>>> {
    kept.take_if(|kept| kept.file != file.index && !pass.adopt(&mut kept.worker, file));
    let FileWorker { worker, file: ready_for } = match kept {
        Some(kept) => kept,
        none => none.insert(FileWorker { file: file.index, worker: pass.worker(file)? }),
    };
    *ready_for = file.index;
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
