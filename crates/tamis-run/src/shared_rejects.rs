//! One rejects sink and one `max_errors` for a run with several inputs, as a stream may have.

use std::sync::{Arc, Mutex};

use crate::execution::Execution;
use crate::rejects::Rejects;
use crate::{Batches, Fault, Pipeline, Policy, Report, Result, Run, lock};

/// Clones share the sink. The run's report holds the counts that the limits are judged by.
#[derive(Clone)]
pub struct SharedRejects {
    run: Run,
    rejects: Arc<Mutex<Rejects>>,
}

impl SharedRejects {
    pub fn new(run: &Run) -> Self {
        Self { run: run.clone(), rejects: Arc::new(Mutex::new(Rejects::new(run))) }
    }

    /// Whether the run goes on after a bad record.
    pub fn is_rejecting(&self) -> bool {
        self.run.is_rejecting()
    }

    /// The batches of one input, whose bad records come here.
    pub fn read(&self, pipeline: &Pipeline) -> Result<Batches> {
        let run = self.run.child_with_rejects();
        let mut execution = Execution::plan(pipeline, &run, Policy::SurveyNeeded)?;
        execution.share_rejects(self.clone());
        Ok(Batches::new(execution))
    }

    pub fn count_read(&self, rows: u64) {
        self.count(|report| report.rows_read += rows);
    }

    /// Rows that have reached a sink.
    pub fn count_written(&self, rows: u64) {
        self.count(|report| report.rows_written += rows);
    }

    /// Writes `faults` as rejects, or fails with the one that stops the run.
    pub fn take(&self, faults: Vec<Fault>) -> Result<()> {
        self.count(|report| report.rows_rejected += faults.len() as u64);
        lock(&self.rejects).take(faults)
    }

    /// Commits the rejects, and fails if there were too many.
    pub fn finish(&self) -> Result<()> {
        lock(&self.rejects).finish()
    }

    fn count(&self, add: impl FnOnce(&mut Report)) {
        self.run.update_report(|report| {
            add(report);
            let accounted = report.rows_rejected + report.rows_written;
            report.rows_filtered = report.rows_read.saturating_sub(accounted);
        });
    }
}
