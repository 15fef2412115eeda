//! A description of a pipeline's rows: what is at each of their paths, in flat memory.

mod distinct;
mod path;
mod seams;
mod table;
mod values;

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use arrow::datatypes::{DataType, SchemaRef};
use tamis_run::{Error, Pipeline, Pool, Result, Run, lock};

use path::PathSummary;
use seams::Seams;

/// A row for each path of the pipeline's rows, inside structs, lists and maps too. Where it
/// cannot be told what the input's rows are, they are its documents.
pub fn describe(pipeline: &Pipeline, run: &Run) -> Result<RecordBatch> {
    describe_rows(pipeline, run).or_else(|error| match pipeline.in_fragments() {
        Some(documents) if has_rival_rows(&error) => describe_rows(&documents, run),
        _ => Err(error),
    })
}

/// Only that error advises related tables.
fn has_rival_rows(error: &Error) -> bool {
    error.hint.iter().flat_map(|hint| hint.remedies()).any(|remedy| remedy.option == "tables")
}

fn describe_rows(pipeline: &Pipeline, run: &Run) -> Result<RecordBatch> {
    let start = |schema: &SchemaRef| Summaries::new(schema, run);
    let mut summaries = pipeline.fold(run, start, Summaries::add)?;
    summaries.wait_until(0)?;
    let mut all = PathSummary::new(&summaries.row_type);
    for part in std::mem::take(&mut *lock(&summaries.idle)) {
        all.merge(part);
    }
    summaries.seams.mend(&mut all);
    table::of(&all, &summaries.row_type)
}

/// Each job adds its batch to a summary that no other is using, so there is one for each worker.
struct Summaries {
    row_type: DataType,
    seams: Seams,
    idle: Arc<Mutex<Vec<PathSummary>>>,
    pool: Pool<(), Result<()>>,
    threads: usize,
    batches: u64,
}

impl Summaries {
    fn new(schema: &SchemaRef, run: &Run) -> Self {
        let row_type = DataType::Struct(schema.fields().clone());
        Self {
            seams: Seams::new(&row_type),
            row_type,
            idle: Arc::default(),
            pool: Pool::new(run),
            threads: run.threads(),
            batches: 0,
        }
    }

    fn add(&mut self, batch: RecordBatch) -> Result<()> {
        self.seams.add(&batch)?;
        let (idle, row_type, number) =
            (Arc::clone(&self.idle), self.row_type.clone(), self.batches);
        self.batches += 1;
        self.pool.submit(move |()| {
            let spare = lock(&idle).pop();
            let mut summary = spare.unwrap_or_else(|| PathSummary::new(&row_type));
            let rows: ArrayRef = Arc::new(StructArray::from(batch));
            summary.add(&rows, number).map(|()| lock(&idle).push(summary))
        })?;
        self.wait_until(self.threads + 1)
    }

    fn wait_until(&mut self, pending: usize) -> Result<()> {
        while self.pool.pending() > pending {
            self.pool.take()?.transpose()?;
        }
        Ok(())
    }
}
