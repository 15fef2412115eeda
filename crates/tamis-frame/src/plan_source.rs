//! Physical plans as the sources of pipelines.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_plan::displayable;
use tamis_error::Phrase;
use tamis_plan::{Layout, Program};
use tamis_run::schemas::plain;
use tamis_run::{Chunks, Knowledge, Piece, Reader, Result, Run, Scan, Source, chunks_of};

use crate::executor::Executor;
use crate::frame::NAME;
use crate::long_text::with_usual_types;
use crate::operators::{Plan, Stream};

/// The schema in which a plan's rows leave DataFusion.
pub(crate) fn result_schema(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(plain(schema.fields())))
}

/// What a scan of a source with that name makes of its rows.
pub(crate) fn chunks(name: Arc<str>, rows: Stream, scan: Scan) -> Chunks {
    scan.apply(chunks_of(name, 0, rows.map(|batch| batch.map(Piece::Rows))))
}

/// A part of a frame's plan, for the stages that only a pipeline has.
#[derive(Clone)]
pub(crate) struct PlanSource {
    pub plan: Plan,
    pub executor: Arc<Executor>,
}

impl Source for PlanSource {
    fn describe(&self) -> String {
        NAME.to_owned()
    }

    fn open(&self, _: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Reader for PlanSource {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(Layout::from(result_schema(&self.plan.schema())))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let rows = with_usual_types(
            self.executor.rows_anew(&self.plan),
            result_schema(&self.plan.schema()),
        );
        Ok(chunks(self.name(), rows, scan))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        displayable(&*self.plan).indent(false).to_string().lines().map(Phrase::from).collect()
    }
}
