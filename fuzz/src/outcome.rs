//! All that a user sees of a run.

use std::sync::{Arc, Mutex};

use arrow::array::{Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use tamis_run::{ErrorKind, Options, Pipeline, Result, Run, Sink, Writer};

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Read { rows: RecordBatch, rejects: Option<RecordBatch> },
    Failed { error: String },
}

impl Outcome {
    /// Runs the pipeline. Panics on an internal error, or on an array that breaks Arrow's rules.
    pub(crate) fn of(pipeline: &Pipeline, mut options: Options, is_rejecting: bool) -> Self {
        let rejects = Rejects::default();
        if is_rejecting {
            options.rejects = Some(Arc::new(rejects.clone()));
        }
        match pipeline.to_arrow(&Run::new(options)) {
            Ok(table) => Self::Read {
                rows: joined(&table.schema, &table.batches),
                rejects: rejects.committed.lock().unwrap().take(),
            },
            Err(error) => {
                let blames_the_input =
                    matches!(error.kind, ErrorKind::Parse | ErrorKind::Cast | ErrorKind::Plan);
                assert!(blames_the_input, "{error:?}");
                Self::Failed { error: error.to_string() }
            }
        }
    }
}

/// Where batches end depends on the size of a run, so they are compared as one.
fn joined(schema: &SchemaRef, batches: &[RecordBatch]) -> RecordBatch {
    for column in batches.iter().flat_map(RecordBatch::columns) {
        column.to_data().validate_full().expect("a valid array");
    }
    concat_batches(schema, batches).expect("batches of the table's schema")
}

#[derive(Clone, Default)]
struct Rejects {
    committed: Arc<Mutex<Option<RecordBatch>>>,
}

impl Sink for Rejects {
    fn open(&self, schema: &SchemaRef, _: &Run) -> Result<Box<dyn Writer>> {
        let schema = Arc::clone(schema);
        Ok(Box::new(RejectsWriter { sink: self.clone(), schema, batches: Vec::new() }))
    }

    fn can_restart(&self) -> bool {
        true
    }
}

struct RejectsWriter {
    sink: Rejects,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Writer for RejectsWriter {
    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.batches.push(batch);
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        *self.sink.committed.lock().unwrap() = Some(joined(&self.schema, &self.batches));
        Ok(())
    }
}
