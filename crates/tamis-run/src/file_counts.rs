//! A run's counts for each of its files.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{Fault, Run, lock};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileCounts {
    pub name: Arc<str>,
    /// With the rows that were skipped or rejected.
    pub rows_read: u64,
    pub rows_skipped: u64,
    pub rows_rejected: u64,
    /// Its size as it is stored.
    pub bytes: u64,
}

/// In the order in which the files were read.
#[derive(Default)]
pub(crate) struct CountsByFile {
    files: Vec<FileCounts>,
    places: HashMap<Arc<str>, usize>,
}

impl CountsByFile {
    fn of(&mut self, name: &Arc<str>) -> &mut FileCounts {
        let place = *self.places.entry(Arc::clone(name)).or_insert(self.files.len());
        if place == self.files.len() {
            self.files.push(FileCounts { name: Arc::clone(name), ..FileCounts::default() });
        }
        &mut self.files[place]
    }
}

impl Run {
    /// Starts the counts, which only a run that gives a report needs.
    pub(crate) fn count_by_file(&self) {
        lock(self.inputs()).counts = Some(CountsByFile::default());
    }

    /// For a run that will find other records in its files.
    pub(crate) fn forget_counts_by_file(&self) {
        lock(self.inputs()).counts.iter_mut().for_each(|counts| *counts = CountsByFile::default());
    }

    /// For a run that starts over. Its rows may be kept ones, whose files are not read again.
    pub(crate) fn forget_rejects_by_file(&self) {
        let Some(all) = &mut lock(self.inputs()).counts else { return };
        all.files.iter_mut().for_each(|counts| counts.rows_rejected = 0);
    }

    /// Notes how far some files have been read. A file that is read twice counts once.
    pub fn has_read(&self, files: impl IntoIterator<Item = FileCounts>) {
        let Some(all) = &mut lock(self.inputs()).counts else { return };
        for so_far in files {
            let counts = all.of(&so_far.name);
            if so_far.rows_read >= counts.rows_read {
                *counts = FileCounts { rows_rejected: counts.rows_rejected, ..so_far };
            }
        }
    }

    pub(crate) fn count_rejected(&self, faults: &[Fault]) {
        let mut inputs = lock(self.inputs());
        // The errors of a source without files have its description for a file's name.
        let has_files = !inputs.named.is_empty();
        let Some(all) = inputs.counts.as_mut().filter(|_| has_files) else { return };
        for name in faults.iter().filter_map(|fault| fault.error.file.as_ref()) {
            let counts = all.of(name);
            counts.rows_rejected += 1;
            counts.rows_read = counts.rows_read.max(counts.rows_rejected);
        }
    }

    /// The counts so far of a run that writes to a sink.
    pub fn files(&self) -> Vec<FileCounts> {
        lock(self.inputs()).counts.as_ref().map(|counts| counts.files.clone()).unwrap_or_default()
    }
}
