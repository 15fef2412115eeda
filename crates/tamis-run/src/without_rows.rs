//! A load whose new files are all empty or damaged.
//!
//! Among good files they would fail no run. On their own they have no columns to plan on, so the
//! run fails, and then they are looked at one by one. The sink is not opened, and so its ledger
//! leaves them to the next run.

use std::sync::Arc;

use tamis_io::Listing;

use crate::execution::again_if_misled;
use crate::planner::{Planner, ScanRequest};
use crate::rejects::Rejects;
use crate::{Error, ErrorKind, Fault, Interruption, Pipeline, Report, Result, Run};

/// What one file holds.
enum Content {
    Nothing,
    Damage(Error),
    /// Rows, bad records, or whatever else the run's own error may be about.
    Other,
}

impl Pipeline {
    /// The outcome of a run over the `new` files that has ended with `error`.
    pub(crate) fn excuse_if_without_rows(
        &self,
        error: Error,
        new: &Listing,
        run: &Run,
    ) -> Result<Report> {
        let has_rejected = run.report().rows_rejected > 0;
        if has_rejected || !(error.kind == ErrorKind::Plan || error.is_damage()) {
            return Err(error);
        }
        let mut faults = Vec::new();
        for file in &new.files {
            run.choose_only(new, file)?;
            match self.content(run) {
                Content::Nothing => {}
                Content::Damage(damage) => {
                    let (record, error) = (faults.len() as u64, damage.in_file(file.name()));
                    let raw = error.text.clone().unwrap_or_default();
                    faults.push(Fault { record, stage: "parse", error, raw, fatal: false });
                }
                Content::Other => return run.check().and(Err(error)),
            }
        }
        let damaged = faults.len() as u64;
        run.update_report(|report| {
            *report = Report { rows_read: damaged, rows_rejected: damaged, ..Report::default() };
        });
        run.forget_counts_by_file();
        run.count_rejected(&faults);
        let mut rejects = Rejects::new(run);
        rejects.take(faults)?;
        rejects.finish().map(|()| run.report())
    }

    /// Reads the source, which has one file, without the stages.
    fn content(&self, run: &Run) -> Content {
        let look = run.child_with_rejects();
        let read = || -> Result<Content> {
            let reader = self.source.open(&look)?;
            let origin = Arc::clone(&reader);
            let planner = Planner { run: look.clone(), reader, stages: Vec::new(), origin };
            let (bound, mut content) = (planner.bind_to_needed()?, Content::Nothing);
            // Damage further on makes a reject of the whole file.
            for chunk in planner.start(&bound, ScanRequest::default())? {
                let chunk = chunk.map_err(Interruption::into_error)?;
                if chunk.counts.records > 0 {
                    content = Content::Other;
                }
            }
            Ok(content)
        };
        match again_if_misled(read) {
            Ok(content) => content,
            Err(error) if error.is_damage() => Content::Damage(error),
            Err(_) => Content::Other,
        }
    }
}
