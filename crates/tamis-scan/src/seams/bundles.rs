//! Deals small files out in bundles, and takes their results in order.

use std::ops::Range;
use std::sync::Arc;

use tamis_io::SMALL_FILE;
use tamis_run::{Error, Result};

use super::{Attempt, Bundle, BundleResult, Confirmed, InFlight, Morsels, Pass};
use crate::State;
use crate::blocks::Position;

/// What opening a file costs, as bytes of text.
const COST_OF_A_FILE: u64 = 256;

impl<P: Pass> Morsels<P> {
    pub(super) fn is_bundled(&self, file: usize) -> bool {
        let morsel = self.pass.run().options().tuning.run_size.map_or(u64::MAX, |size| size as u64);
        self.files.count() > 1
            && (self.alone_until..self.until.file).contains(&file)
            && self.files.stored_len(file).is_some_and(|len| len <= SMALL_FILE.min(morsel))
    }

    /// The bundle that starts at that file, and ends before `limit`.
    fn bundle_from(&self, first: usize, limit: usize) -> Range<usize> {
        let (most, mut bytes) = (self.size.bundle_bytes(self.stored_total), 0);
        let fitting = (first..limit).take_while(|file| {
            let fits = (bytes < most || *file == first) && self.is_bundled(*file);
            bytes += self.files.stored_len(*file).unwrap_or(0) + COST_OF_A_FILE;
            fits
        });
        first..first + fitting.count()
    }

    pub(super) fn submit_bundle(&mut self, first: usize) -> Result<()> {
        let bundle = Bundle { files: self.bundle_from(first, self.until.file), most_records: None };
        let (next_file, state) = (bundle.files.end, State::default());
        self.in_flight.push_back(InFlight { file: first, next_file, stop: u64::MAX, state });
        let (pass, files) = (Arc::clone(&self.pass), Arc::clone(&self.files));
        self.pool.submit(move |worker| Attempt::Bundle(pass.read_bundle(worker, &*files, bundle)))
    }

    /// The bundle at the cursor; None if the cursor's file has to be read alone.
    pub(super) fn next_bundle(&mut self, room: Option<u64>) -> Result<Option<Confirmed<P::Found>>> {
        let first = self.cursor.file;
        self.discard_while(|morsel| morsel.file < first);
        // With nothing to do meanwhile, this thread reads the last bundle itself.
        let is_last = self.in_flight.is_empty()
            && self.bundle_from(first, self.until.file).end == self.until.file;
        if self.is_worth_sharing(room) && !is_last {
            self.hand_out_whole_files(self.size.bytes(None))?;
        }
        if self.in_flight.pop_front_if(|morsel| morsel.file == first).is_some()
            && let Some(Attempt::Bundle(Ok(result))) = self.pool.take()?
        {
            // A worker does not know how many records are still wanted.
            let records = result.outcome.as_ref().map_or(0, |outcome| outcome.end.records);
            if room.is_none_or(|room| records < room) {
                return self.confirm(result);
            }
        }
        let limit = self.in_flight.front().map_or(self.until.file, |next| next.file);
        self.read_here(Bundle { files: self.bundle_from(first, limit), most_records: room })
    }

    /// The cursor's file, which has failed with `error`, as one bad record.
    pub(super) fn reject_file(&mut self, error: Error) -> Result<Confirmed<P::Found>> {
        let file = self.cursor.file;
        self.read_here(Bundle { files: file..file + 1, most_records: None })?.ok_or(error)
    }

    fn read_here(&mut self, bundle: Bundle) -> Result<Option<Confirmed<P::Found>>> {
        let result = self.pass.read_bundle(&mut self.own_worker, &*self.files, bundle)?;
        self.confirm(result)
    }

    /// Moves the cursor past a bundle.
    fn confirm(&mut self, result: BundleResult<P::Found>) -> Result<Option<Confirmed<P::Found>>> {
        self.alone_until = self.alone_until.max(result.alone_until);
        let Some(outcome) = result.outcome else { return Ok(None) };
        let from = self.cursor.clone();
        self.cursor.records += outcome.end.records;
        self.count(&result.files);
        self.move_to_file(result.next_file)?;
        self.pass.show_progress(self.stored_before, self.stored_total);
        Ok(Some(Confirmed { from, position: Position::default(), outcome }))
    }
}
