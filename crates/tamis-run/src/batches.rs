use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;

use crate::execution::{Event, Execution};
use crate::sizes::{MOST_BATCH_BYTES, bytes_in};
use crate::{Combiner, Combining, Error, Result};

/// A pipeline's rows as they are read, in bounded memory. Dropping it stops the run.
pub struct Batches {
    execution: Option<Execution>,
    schema: SchemaRef,
    resizer: Option<Resizer>,
    /// Held back until the rows before it are out.
    failure: Option<Error>,
}

impl Batches {
    pub(crate) fn new(execution: Execution) -> Self {
        Self {
            schema: execution.schema(),
            execution: Some(execution),
            resizer: None,
            failure: None,
        }
    }

    /// Makes every batch but the last hold exactly `rows` rows, unless they take over 1 GiB.
    pub fn with_batch_size(self, rows: usize) -> Self {
        Self { resizer: Some(Resizer::new(self.schema(), rows.max(1))), ..self }
    }

    /// Gives what `combiner` makes of the rows. For [`crate::Pipeline::to_batches_with`].
    pub fn combined(mut self, combiner: Arc<dyn Combiner>) -> Self {
        self.schema = combiner.schema(&self.schema);
        if let Some(execution) = &mut self.execution {
            execution.combine_with(Combining { combiner, schema: Arc::clone(&self.schema) });
        }
        self
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Whether the schema is that of the input's start, so that reading may end in
    /// [`crate::ErrorKind::Outgrown`].
    pub fn is_guess(&self) -> bool {
        self.execution.as_ref().is_some_and(Execution::may_report)
    }

    /// Whether at least the names are certain, as they are under a header.
    pub fn has_all_names(&self) -> bool {
        !self.is_guess()
            || self.execution.as_ref().is_some_and(|execution| execution.bound().layout.has_header)
    }

    /// Whether a column is text only because its format has no other type.
    pub fn is_uncast(&self, column: &str) -> bool {
        let plans = self.execution.iter().map(|execution| &execution.bound().plan);
        plans.flat_map(|plan| &plan.uncast).any(|name| name == column)
    }

    /// The values that are JSON text, by paths such as `a`, `a.b` and `a[]`.
    pub fn json_text(&self) -> &[String] {
        self.execution.as_ref().map_or(&[], |execution| &execution.bound().plan.json_text)
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(execution) = &mut self.execution {
            match (execution.next()?, &mut self.resizer) {
                (Some(Event::Rows(batch)), None) => return Ok(Some(batch)),
                (Some(Event::Rows(batch)), Some(resizer)) => {
                    resizer.push(batch)?;
                    if let Some(batch) = resizer.next_ready() {
                        return Ok(Some(batch));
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
        let ready = |this: &mut Self| this.resizer.as_mut()?.next_ready();
        match ready(self).map_or_else(|| self.pull(), |batch| Ok(Some(batch))) {
            Ok(Some(batch)) => return Some(Ok(batch)),
            Ok(None) => {}
            Err(error) => self.failure = Some(error),
        }
        self.execution = None;
        if let Some(Err(error)) = self.resizer.as_mut().map(Resizer::finish) {
            return Some(Err(error));
        }
        ready(self).map(Ok).or_else(|| self.failure.take().map(Err))
    }
}

/// Joins and cuts batches to one number of rows.
struct Resizer {
    schema: SchemaRef,
    wanted: usize,
    /// The start of the next batch, with its rows and its bytes.
    parts: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    ready: VecDeque<RecordBatch>,
}

impl Resizer {
    fn new(schema: SchemaRef, wanted: usize) -> Self {
        Self { schema, wanted, parts: Vec::new(), rows: 0, bytes: 0, ready: VecDeque::new() }
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < batch.num_rows() {
            let part = batch.slice(start, (self.wanted - self.rows).min(batch.num_rows() - start));
            let bytes = bytes_in(&part);
            if self.bytes + bytes > MOST_BATCH_BYTES {
                self.finish()?;
            }
            start += part.num_rows();
            self.rows += part.num_rows();
            self.bytes += bytes;
            self.parts.push(part);
            if self.rows == self.wanted {
                self.finish()?;
            }
        }
        Ok(())
    }

    /// Makes a batch of the rows that are waiting.
    fn finish(&mut self) -> Result<()> {
        if !self.parts.is_empty() {
            self.ready.push_back(concat_batches(&self.schema, &std::mem::take(&mut self.parts))?);
            (self.rows, self.bytes) = (0, 0);
        }
        Ok(())
    }

    fn next_ready(&mut self) -> Option<RecordBatch> {
        self.ready.pop_front()
    }
}
