//! Findings from the start of a large input, which the scan may yet show to be wrong.
//!
//! Most exports are a heading and then nothing but rows, and for them the start says all that the
//! whole would. So a format marks whatever else could matter, and its parsers watch for those
//! marks. Only if they meet one is the whole input looked at, and the run starts over if that gives
//! another answer.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{Block, Spans};

/// How much of the start is looked at. The second is for a long heading, or for long rows.
const HEADS: [usize; 2] = [128 << 10, 1 << 20];
/// The mark of what is watched. It is above those of XML's pairs, and below those of its rows.
pub(crate) const WATCHED: u32 = 1 << 29;

#[derive(Debug)]
pub(crate) struct Guess<T> {
    pub findings: T,
    /// From here on, it holds while nothing that is watched starts, and no row follows the end of it.
    watched_from: u64,
    /// The offsets of those, among all that the parsers have met.
    first_start: AtomicU64,
    first_end: AtomicU64,
    last_row: AtomicU64,
    sure: OnceLock<T>,
}

impl<T> Guess<T> {
    pub(crate) fn new(findings: T, watched_from: u64) -> Self {
        Self {
            findings,
            watched_from,
            first_start: AtomicU64::new(u64::MAX),
            first_end: AtomicU64::new(u64::MAX),
            last_row: AtomicU64::new(0),
            sure: OnceLock::new(),
        }
    }

    /// What `guess` makes of the document's start. None if it is too short to be worth one, or if
    /// no later run could correct it.
    pub(crate) fn from_start(
        document: &Document,
        run: &Run,
        guess: impl Fn(&Document) -> Result<Option<Self>>,
    ) -> Result<Option<Self>> {
        if !document.has_version() || !run.may_guess() {
            return Ok(None);
        }
        let heads = HEADS.into_iter().map_while(|len| document.cut_after(len).ok().flatten());
        heads.map(|head| guess(&head)).find_map(Result::transpose).transpose()
    }

    /// Looks at the marks of a parsed block.
    pub(crate) fn watch(&self, block: &Block, spans: &Spans) {
        for mark in spans.marks().filter(|mark| mark.number == WATCHED) {
            let offset = block.offset + u64::from(mark.at);
            // An end is marked after its tag, so one at that very offset lies before it.
            if offset >= self.watched_from.saturating_add(u64::from(mark.is_end)) {
                let first = if mark.is_end { &self.first_end } else { &self.first_start };
                first.fetch_min(offset, Relaxed);
            }
        }
        if let Some(row) = spans.records().last() {
            self.last_row.fetch_max(block.offset + u64::from(row.start), Relaxed);
        }
    }

    /// For a format that tells in its own way.
    pub(crate) fn doubt(&self) {
        self.first_start.store(0, Relaxed);
    }

    /// What the whole input says, if it has been looked at.
    pub(crate) fn sure(&self) -> Option<&T> {
        self.sure.get()
    }

    /// The right findings, if these are not; see [`tamis_scan::Dialect::correction`]. `is_right` is
    /// given those, and the offset of the last row that has been read.
    pub(crate) fn correction(
        &self,
        read: Option<u64>,
        find: impl FnOnce() -> Result<T>,
        is_right: impl FnOnce(&T, u64) -> bool,
    ) -> Result<Option<&T>> {
        let last_row = read.map_or(u64::MAX, |read| read.min(self.last_row.load(Relaxed)));
        let is_in_doubt =
            |read| self.first_start.load(Relaxed) < read || self.first_end.load(Relaxed) < last_row;
        if self.sure.get().is_none() && read.is_none_or(is_in_doubt) {
            _ = self.sure.set(find()?);
        }
        Ok(self.sure.get().filter(|sure| !is_right(sure, last_row)))
    }
}
