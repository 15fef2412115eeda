use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;

use crate::execution::{Event, Execution};
use crate::{Combiner, Error, Result};

/// A pipeline's rows as they are read, in bounded memory. Dropping it stops the run.
pub struct Batches {
    execution: Option<Execution>,
    schema: SchemaRef,
    resizer: Option<BatchCoalescer>,
    /// Held back until the rows before it are out.
    failure: Option<Error>,
    ahead: Option<Result<Option<Event>>>,
}

impl Batches {
    pub(crate) fn new(execution: Execution) -> Self {
        Self {
            schema: execution.schema(),
            execution: Some(execution),
            resizer: None,
            failure: None,
            ahead: None,
        }
    }

    /// Makes every batch but the last hold exactly `rows` rows.
    pub fn with_batch_size(self, rows: usize) -> Self {
        Self { resizer: Some(BatchCoalescer::new(self.schema(), rows.max(1))), ..self }
    }

    /// Gives what `combiner` makes of the rows. For [`crate::Pipeline::to_planned_batches`].
    pub fn combined(mut self, combiner: Arc<dyn Combiner>) -> Self {
        self.schema = combiner.schema(&self.schema);
        if let Some(execution) = &mut self.execution {
            execution.combine_with((combiner, Arc::clone(&self.schema)));
        }
        self
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Whether the schema is that of the input's start, so that reading may end in
    /// [`crate::ErrorKind::Outgrown`].
    pub fn is_guess(&self) -> bool {
        self.execution.as_ref().is_some_and(Execution::is_guessing)
    }

    /// Whether at least the names are certain, as they are under a header.
    pub fn has_all_names(&self) -> bool {
        !self.is_guess()
            || self
                .execution
                .as_ref()
                .is_some_and(|execution| execution.bound().survey.layout.typed_names)
    }

    /// Waits for the first rows and keeps them, which sets the scan's threads to work.
    pub fn started(mut self) -> Self {
        let ahead = self.ahead.take().or_else(|| self.execution.as_mut().map(Execution::next));
        Self { ahead, ..self }
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(execution) = &mut self.execution {
            match (self.ahead.take().unwrap_or_else(|| execution.next())?, &mut self.resizer) {
                (Some(Event::Rows(batch)), None) => return Ok(Some(batch)),
                (Some(Event::Rows(batch)), Some(resizer)) => {
                    resizer.push_batch(batch)?;
                    if resizer.has_completed_batch() {
                        return Ok(resizer.next_completed_batch());
                    }
                }
                (Some(Event::Widened | Event::Restarted), _) => self.schema = execution.schema(),
                (Some(Event::Idle), _) => {}
                (None, _) => break,
            }
        }
        Ok(None)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let ready = |this: &mut Self| this.resizer.as_mut()?.next_completed_batch();
        match ready(self).map_or_else(|| self.pull(), |batch| Ok(Some(batch))) {
            Ok(Some(batch)) => return Some(Ok(batch)),
            Ok(None) => {}
            Err(error) => self.failure = Some(error),
        }
        self.execution = None;
        if let Some(Err(error)) = self.resizer.as_mut().map(BatchCoalescer::finish_buffered_batch) {
            return Some(Err(error.into()));
        }
        ready(self).map(Ok).or_else(|| self.failure.take().map(Err))
    }
}
