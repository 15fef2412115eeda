//! A source with stages, and the terminals that run it.

use std::ops::BitOr;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_plan::{Missing, Stage, Stages};

use crate::execution::{Event, Execution};
use crate::schemas::widen;
use crate::{Batches, Error, Policy, Recovery, Report, Result, Run, Sink, Source};

/// Immutable and reusable. Each terminal takes the [`Run`] that it is to be.
#[derive(Debug, Clone)]
pub struct Pipeline {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) stages: Vec<Stage>,
}

/// All of a result's rows. It has its columns even if there are none.
#[derive(Debug, Clone)]
pub struct Table {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Table {
    pub fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}

impl<T: Into<Stages>> BitOr<T> for Pipeline {
    type Output = Pipeline;

    fn bitor(mut self, stages: T) -> Pipeline {
        self.stages.extend(stages.into().0);
        self
    }
}

impl<S: Source + 'static> From<S> for Pipeline {
    fn from(source: S) -> Self {
        Self::new(Arc::new(source))
    }
}

impl Pipeline {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { source, stages: Vec::new() }
    }

    pub fn has_limit(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, Stage::Limit { .. }))
    }

    pub fn calls_user_code(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, Stage::Map(_) | Stage::FilterWith(_)))
    }

    /// The size of the source's files, if it has any.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.source.stored_bytes()
    }

    /// How many rows it gives, if it is nothing but a table in memory.
    pub fn rows_in_memory(&self) -> Option<u64> {
        self.source.rows_in_memory().filter(|_| self.stages.is_empty())
    }

    /// Whether two runs could give other rows even if no file has changed.
    pub fn may_change(&self) -> bool {
        let is_held = self.source.rows_in_memory().is_some() || self.stored_bytes().is_some();
        !is_held || self.calls_user_code()
    }

    /// Batches for a consumer with a policy of its own, such as an engine that reads this pipeline as
    /// one of its inputs. It must be one that keeps the rows so far, or reports.
    pub fn to_batches_with(&self, policy: Policy, run: &Run) -> Result<Batches> {
        if let Policy::Guess(Recovery::Restart | Recovery::Widen) = policy {
            return Err(Error::plan("batches that have been given out cannot be taken back"));
        }
        Execution::plan(self, run, policy).map(Batches::new)
    }

    pub fn to_arrow(&self, run: &Run) -> Result<Table> {
        self.table(run, Policy::Guess(Recovery::Widen))
    }

    /// The first rows, in the schema that the other terminals give.
    pub fn head(&self, rows: u64, run: &Run) -> Result<Table> {
        let policy = if self.has_limit() { Policy::SurveyNeeded } else { Policy::SurveyWhole };
        (self.clone() | Stage::Limit { rows, offset: 0 }).table(run, policy)
    }

    fn table(&self, run: &Run, policy: Policy) -> Result<Table> {
        let mut execution = Execution::plan(self, run, policy)?;
        let (mut batches, mut narrow) = (Vec::new(), 0);
        while let Some(event) = execution.next()? {
            match event {
                Event::Rows(batch) => batches.push(batch),
                Event::Idle => {}
                Event::Widened => narrow = batches.len(),
                Event::Restarted => (batches, narrow) = (Vec::new(), 0),
            }
        }
        let schema = execution.schema();
        for batch in &mut batches[..narrow] {
            *batch = widen(batch, &schema)?;
        }
        Ok(Table { schema, batches })
    }

    /// Batches that all have one schema.
    pub fn to_batches(&self, run: &Run) -> Result<Batches> {
        self.to_batches_with(Policy::SurveyNeeded, run)
    }

    /// Batches for a consumer of single rows. Where user code makes the rows, each batch has
    /// the columns seen so far, so that none is held back.
    pub fn to_row_batches(&self, run: &Run) -> Result<Batches> {
        self.to_batches_with(Policy::Guess(Recovery::Continue), run)
    }

    /// Adds every batch to a state that `start` makes, and makes anew if the run starts over. Unlike
    /// a write, it acknowledges nothing to the source.
    pub fn fold<T>(
        &self,
        run: &Run,
        start: impl Fn(&SchemaRef) -> T,
        mut add: impl FnMut(&mut T, RecordBatch) -> Result<()>,
    ) -> Result<T> {
        let mut execution = Execution::plan(self, run, Policy::Guess(Recovery::Restart))?;
        let mut state = start(&execution.schema());
        while let Some(event) = execution.next()? {
            match event {
                Event::Rows(batch) => add(&mut state, batch)?,
                Event::Idle | Event::Widened => {}
                Event::Restarted => state = start(&execution.schema()),
            }
        }
        Ok(state)
    }

    pub fn count(&self, run: &Run) -> Result<u64> {
        let nothing = self.clone() | Stage::Select(Vec::new(), Missing::Raise);
        Ok(nothing.to_arrow(run)?.num_rows() as u64)
    }

    pub fn schema(&self, run: &Run) -> Result<SchemaRef> {
        let execution = Execution::plan(self, run, Policy::SurveyNeeded)?;
        execution.check_survey().map(|()| execution.schema())
    }

    pub fn write(&self, sink: &dyn Sink, run: &Run) -> Result<Report> {
        self.write_new_files(sink, None, run, || self.write_rows(sink, run))
    }

    fn write_rows(&self, sink: &dyn Sink, run: &Run) -> Result<Report> {
        let mut execution = Execution::plan(self, run, Policy::for_sink(sink))?;
        execution.await_output();
        let open = |execution: &Execution| -> Result<_> {
            let mut writer = run.open_output(sink, &execution.schema())?;
            writer.note_json_text(&execution.bound().plan.json_text);
            Ok(writer)
        };
        let mut writer = open(&execution)?;
        while let Some(event) = execution.next()? {
            match event {
                Event::Rows(batch) => {
                    writer.write(batch)?;
                    execution.checkpoint(&mut *writer)?;
                }
                Event::Idle => execution.checkpoint(&mut *writer)?,
                Event::Widened => {}
                Event::Restarted => {
                    // It may hold a lock that the next one needs.
                    drop(writer);
                    writer = open(&execution)?;
                }
            }
        }
        run.check_now()?;
        writer.commit()?;
        execution.acknowledge().map(|()| run.report())
    }
}
