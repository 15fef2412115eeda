//! How much of a file a worker takes at once.

use tamis_run::Run;
use tamis_run::sizes::BATCH_BYTES;

use super::MorselResult;

const USUAL: u64 = 2 << 20;
const SMALLEST: u64 = 256 << 10;
const LARGEST: u64 = 16 << 20;
/// Small files cost more for each byte, so a bundle of them holds less than a morsel does.
const LARGEST_BUNDLE: u64 = 512 << 10;
const SMALLEST_BUNDLE: u64 = 32 << 10;
/// A single file is cut finely enough to give each thread this many morsels.
const MORSELS_PER_THREAD: u64 = 4;

pub(crate) struct MorselSize {
    /// Set by a test, or for a consumer that wants only the first few.
    fixed: Option<u64>,
    /// Where rows take far more than their text, how much input makes a batch of them.
    of_sparse_rows: Option<u64>,
    /// How many morsels an input of one file is to make, if several threads read it.
    parts: Option<u64>,
    threads: u64,
    paths: u64,
    /// See [`tamis_run::Scan::is_paced`].
    pub is_paced: bool,
}

impl MorselSize {
    pub(crate) fn new(run: &Run, files: usize) -> Self {
        let threads = run.threads() as u64;
        Self {
            fixed: run.options().tuning.run_size.map(|size| size as u64),
            of_sparse_rows: None,
            parts: (files == 1 && threads > 1).then_some(MORSELS_PER_THREAD * threads),
            threads,
            paths: 0,
            is_paced: false,
        }
    }

    pub(crate) fn fit_to_paths(&mut self, paths: usize) {
        self.paths = paths as u64;
    }

    pub(crate) fn keep_small(&mut self) {
        self.fixed.get_or_insert(SMALLEST);
    }

    /// The size of the next morsels of a file of that length.
    pub(crate) fn bytes(&self, file_len: Option<u64>) -> u64 {
        let bytes = self.fixed.unwrap_or_else(|| self.preferred(file_len));
        bytes.min(self.of_sparse_rows.unwrap_or(u64::MAX))
    }

    /// The stored size of the next bundles of an input of that size.
    pub(crate) fn bundle_bytes(&self, input_len: Option<u64>) -> u64 {
        let input_len = input_len.unwrap_or(u64::MAX);
        let share = input_len / (MORSELS_PER_THREAD * self.threads);
        let bytes = self.fixed.unwrap_or(share.clamp(SMALLEST_BUNDLE, LARGEST_BUNDLE));
        bytes.min(self.bytes(None))
    }

    fn preferred(&self, file_len: Option<u64>) -> u64 {
        // Each column costs a little for each morsel, so wide records get larger ones.
        let least_for_width = self.paths * 1024;
        let ample_for_width = (self.paths * 4096).min(LARGEST);
        let share = file_len.zip(self.parts).map(|(len, parts)| len / parts);
        let bytes = match share {
            _ if self.is_paced => SMALLEST,
            Some(share) => share.clamp(SMALLEST, USUAL).max(ample_for_width.min(2 * share)),
            None => USUAL,
        };
        bytes.max(least_for_width)
    }

    /// Sizes the next morsels by what the rows of this one take.
    pub(crate) fn fit_to<T>(&mut self, MorselResult { stretch, end, .. }: &MorselResult<T>) {
        if end.records == 0 {
            return;
        }
        let input = end.offset - stretch.from;
        let held = end.bytes_held as u64;
        let is_sparse = held > 8 * input;
        self.of_sparse_rows = is_sparse.then(|| (input * BATCH_BYTES as u64 / held).max(1));
    }
}
