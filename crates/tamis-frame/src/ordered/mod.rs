//! Operators that keep rows in their order. Each is a source that reads other pipelines.
//!
//! DataFusion promises no order, so it would number the rows, and sort or merge by those numbers
//! afterwards. Here rows stay where they are, and what follows is still a pipeline.

mod concat;
mod groups;
mod join;
mod sort;
mod window;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis_error::Phrase;
use tamis_plan::{Layout, Program};
use tamis_run::{
    Batches, Chunks, Error, Knowledge, Piece, Pipeline, Policy, Reader, Result, Run, Scan, Source,
    chunks_of,
};

use crate::frame::NAME;
pub(crate) use concat::Concatenated;
pub(crate) use join::{Joined, Taken};
pub(crate) use sort::Sorted;
pub(crate) use window::Windowed;

pub(crate) type Stream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Chunks that only `start` when they are first asked for, so that its error is one of them.
pub(crate) fn deferred(
    scan: Scan,
    start: impl FnOnce(&Scan) -> Result<Stream> + Send + 'static,
) -> Chunks {
    let own = scan.clone();
    let rows = std::iter::once_with(move || start(&own)).flat_map(or_error);
    scan.apply(chunks_of(NAME, 0, rows.map(|batch| batch.map(Piece::Rows))))
}

fn or_error(rows: Result<Stream>) -> Stream {
    rows.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

fn schema_of<'a>(columns: impl Iterator<Item = (&'a str, &'a DataType)>) -> SchemaRef {
    let fields = columns.map(|(name, data_type)| Field::new(name, data_type.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

pub(crate) struct OperatorInput {
    pub pipeline: Pipeline,
    pub policy: Policy,
    /// The pipeline's, when the operator was planned.
    pub schema: SchemaRef,
}

impl OperatorInput {
    fn batches(&self, run: &Run) -> Result<Batches> {
        let batches = self.pipeline.to_batches_with(self.policy, &run.child())?;
        if batches.schema() == self.schema { Ok(batches) } else { Err(Error::outgrown()) }
    }

    pub(crate) fn type_of(&self, name: &str) -> Result<&DataType> {
        Ok(self.schema.field_with_name(name)?.data_type())
    }
}

pub(crate) trait Operator: Send + Sync {
    /// For `explain`.
    fn describe(&self) -> String;

    fn schema(&self) -> SchemaRef;

    fn rows(self: Arc<Self>, run: &Run) -> Result<Stream>;
}

#[derive(Clone)]
pub(crate) struct OperatorSource {
    pub operator: Arc<dyn Operator>,
    /// A rough guess at the size of its rows.
    pub bytes: u64,
}

impl Source for OperatorSource {
    fn describe(&self) -> String {
        self.operator.describe()
    }

    fn stored_bytes(&self) -> Option<u64> {
        Some(self.bytes)
    }

    fn open(&self, _: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Reader for OperatorSource {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(Layout::from(self.operator.schema()))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        Ok(deferred(scan, move |scan| Arc::clone(&self.operator).rows(&scan.run)))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        Vec::new()
    }
}
