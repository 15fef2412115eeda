//! The rows of one input after another.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use tamis_run::steps::batch_of;
use tamis_run::{Result, Run};

use super::{Operator, OperatorInput, Stream, cast, or_error, schema_of};

pub(crate) struct Concatenated {
    /// Each with its name for every column, or none for nulls.
    parts: Vec<(OperatorInput, Vec<Option<String>>)>,
    schema: SchemaRef,
}

impl Concatenated {
    pub(crate) fn new<'a>(
        parts: Vec<(OperatorInput, Vec<Option<String>>)>,
        columns: impl Iterator<Item = (&'a str, &'a DataType)>,
    ) -> Self {
        Self { parts, schema: schema_of(columns) }
    }

    fn lined_up(&self, part: usize, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.schema.fields().iter().zip(&self.parts[part].1).map(|(field, own)| {
            let nulls = || Ok(new_null_array(field.data_type(), batch.num_rows()));
            own.as_deref().map_or_else(nulls, |own| cast(&batch[own], field.data_type()))
        });
        batch_of(&self.schema, columns.collect::<Result<_>>()?, batch.num_rows())
    }
}

impl Operator for Concatenated {
    fn describe(&self) -> String {
        format!("Concat({} parts)", self.parts.len())
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, run: &Run) -> Result<Stream> {
        let run = run.clone();
        Ok(Box::new((0..self.parts.len()).flat_map(move |part| {
            let (batches, this) = (self.parts[part].0.batches(&run), Arc::clone(&self));
            let line_up = move |batch: Result<RecordBatch>| this.lined_up(part, &batch?);
            or_error(batches.map(|batches| Box::new(batches.map(line_up)) as Stream))
        })))
    }
}
