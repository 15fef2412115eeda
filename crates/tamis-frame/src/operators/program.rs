//! Row-wise steps, on the pipelines' own evaluator.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_run::{BatchProgram, Pool, Result};

use super::{Operator, Stream};
use crate::executor::Executor;
use crate::long_text::with_usual_types;

/// Fewer rows are done sooner than a worker wakes.
const ROWS_WORTH_SHARING: usize = 4096;

pub(crate) struct Computed(pub BatchProgram);

impl Operator for Computed {
    fn describe(&self) -> String {
        let names: Vec<_> =
            self.0.output().fields().iter().map(|own| own.name().as_str()).collect();
        format!("ProgramExec: [{}]", names.join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(self.0.output())
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let batches = with_usual_types(inputs.into_iter().flatten(), Arc::clone(self.0.input()));
        // What is read ahead takes memory.
        let may_share = self.0.has_steps() && executor.limit().is_none();
        let is_shared =
            move |batch: &RecordBatch| may_share && batch.num_rows() >= ROWS_WORTH_SHARING;
        Ok(Box::new(Pool::try_each(&executor.run, batches, is_shared, move |batch| {
            self.0.apply(batch)
        })))
    }
}
