//! The rows of one input after another.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, SchemaRef};
use tamis_run::Result;
use tamis_run::steps::batch_of;

use super::{Operator, Stream, schema_of};
use crate::executor::Executor;

pub(crate) struct Concatenated {
    /// For each input, the place of every column in it, or none for nulls.
    places: Vec<Vec<Option<usize>>>,
    schema: SchemaRef,
}

impl Concatenated {
    pub(crate) fn new<'a>(
        places: Vec<Vec<Option<usize>>>,
        columns: impl Iterator<Item = (&'a str, &'a DataType)>,
    ) -> Self {
        Self { places, schema: schema_of(columns) }
    }

    /// Of inputs that all have these columns.
    pub(crate) fn of_alike(inputs: usize, schema: SchemaRef) -> Self {
        Self { places: vec![(0..schema.fields().len()).map(Some).collect(); inputs], schema }
    }

    fn lined_up(&self, part: usize, batch: &RecordBatch) -> Result<RecordBatch> {
        let exactly = CastOptions { safe: false, ..CastOptions::default() };
        let columns =
            self.schema.fields().iter().zip(&self.places[part]).map(|(field, place)| match place {
                Some(at) => cast_with_options(batch.column(*at), field.data_type(), &exactly),
                None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            });
        batch_of(&self.schema, columns.collect::<Result<_, _>>()?, batch.num_rows())
    }
}

impl Operator for Concatenated {
    fn describe(&self) -> String {
        format!("ConcatExec: {} parts", self.places.len())
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, _: &Arc<Executor>) -> Result<Stream> {
        Ok(Box::new(inputs.into_iter().enumerate().flat_map(move |(part, batches)| {
            let this = Arc::clone(&self);
            batches.map(move |batch| this.lined_up(part, &batch?))
        })))
    }
}
