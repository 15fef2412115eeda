//! DataFusion's windows reserve no memory. What one holds is what has gone in and not yet come out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_run::Result;
use tamis_run::sizes::bytes_in;

use super::{Operator, Stream};
use crate::executor::Executor;

/// Passes on the input of a window, and fails once too much of it is held.
pub(crate) struct Entering {
    /// The rows that are in the window.
    pub held: Arc<AtomicUsize>,
    pub schema: SchemaRef,
}

/// Passes on the window's result.
pub(crate) struct Leaving {
    pub held: Arc<AtomicUsize>,
    pub schema: SchemaRef,
}

impl Operator for Entering {
    fn describe(&self) -> String {
        "TallyExec: in".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let (room, mut rows, mut bytes) = (executor.room_for_window(), 0, 0);
        Ok(Box::new(inputs.into_iter().flatten().map(move |batch| -> Result<RecordBatch> {
            let batch = batch?;
            (rows, bytes) = (rows + batch.num_rows(), bytes + bytes_in(&batch));
            let earlier = self.held.fetch_add(batch.num_rows(), Relaxed);
            // The window copies its batches into one.
            room.resize(2 * earlier * usize::div_ceil(bytes, usize::max(rows, 1)))?;
            Ok(batch)
        })))
    }
}

impl Operator for Leaving {
    fn describe(&self) -> String {
        "TallyExec: out".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, _: &Arc<Executor>) -> Result<Stream> {
        Ok(Box::new(inputs.into_iter().flatten().inspect(move |batch| {
            self.held.fetch_sub(batch.as_ref().map_or(0, RecordBatch::num_rows), Relaxed);
        })))
    }
}
