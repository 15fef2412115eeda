//! A pipeline as the leaf of a plan. It is one ordered partition, which is parallel inside.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use tamis_run::{Batches, Error, Pipeline, Policy, Result, Run, lock};

use super::{Operator, Stream};
use crate::combiners::{Absorbed, Step};
use crate::executor::Executor;
use crate::long_text::{long_batch, long_schema};

/// Each batch wakes a thread or two, so the few rows that an aggregate leaves are gathered.
const GATHERED_ROWS: usize = 16_384;
/// It only serves to choose the side of a join to hold, and to tell whether a query is small.
pub(crate) const USUAL_ROW_BYTES: u64 = 32;

#[derive(Clone)]
pub(crate) struct FusedScan {
    pipeline: Pipeline,
    policy: Policy,
    /// What planning made, for the first execution.
    planned: Arc<Mutex<Option<Batches>>>,
    read: SchemaRef,
    /// The nodes above it that are now done on the threads that parse.
    absorbed: Absorbed,
}

impl FusedScan {
    /// `planned` are the pipeline's batches under that policy, of which none has been taken.
    pub(crate) fn new(pipeline: Pipeline, policy: Policy, planned: Batches) -> Self {
        let read = planned.schema();
        let (absorbed, planned) = (Absorbed::nothing(&read), Arc::new(Mutex::new(Some(planned))));
        Self { pipeline, policy, planned, read, absorbed }
    }

    /// The same with long text, for DataFusion's nodes.
    pub(crate) fn with_long_text(self) -> Self {
        Self { absorbed: Absorbed::nothing(&long_schema(&self.read)), ..self }
    }

    /// The scan that also does `step`, whose rows have `schema`. None after a summary.
    pub(crate) fn then(&self, step: Step, schema: SchemaRef) -> Option<Self> {
        Some(Self { absorbed: self.absorbed.then(step, schema)?, ..self.clone() })
    }

    fn batches(&self, run: &Run) -> Result<Batches> {
        let again = || self.pipeline.to_batches_with(self.policy, &run.child());
        let batches = lock(&self.planned).take().map_or_else(again, Ok)?;
        if batches.schema() == self.read { Ok(batches) } else { Err(Error::outgrown()) }
    }
}

impl Operator for FusedScan {
    fn describe(&self) -> String {
        let names: Vec<_> = self.read.fields().iter().map(|field| field.name().as_str()).collect();
        format!("ScanExec: [{}]{}", names.join(", "), self.absorbed)
    }

    fn schema(&self) -> SchemaRef {
        self.absorbed.output()
    }

    fn estimated_rows(&self) -> Option<usize> {
        Some((self.pipeline.stored_bytes()? / USUAL_ROW_BYTES) as usize + 1)
    }

    fn rows(self: Arc<Self>, _: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let (batches, schema) = (self.batches(&executor.run)?, self.schema());
        Ok(match self.absorbed.last() {
            None if schema == self.read => Box::new(batches),
            None => Box::new(batches.map(move |batch| long_batch(&batch?, &schema))),
            Some(step) => {
                let batches = batches.combined(Arc::new(self.absorbed.clone()));
                Box::new(if matches!(step, Step::Aggregate(_)) {
                    batches.with_batch_size(GATHERED_ROWS)
                } else {
                    batches
                })
            }
        })
    }
}
