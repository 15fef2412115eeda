//! Related tables, and their terminals.

use std::sync::Arc;

use pyo3::prelude::*;
use tamis::run::RelatedTable;

use crate::arrow_ffi::{Schema, Table};
use crate::errors::detached;
use crate::pipeline::{Explanation, Pipeline, Run};
use crate::sinks::Sink;
use crate::sources::Source;

/// The fields of each [`RelatedTable`].
type Layout = Vec<(String, Option<usize>, Schema, Vec<String>, String)>;

pub(crate) fn layout_to_python(tables: &[RelatedTable]) -> Layout {
    let fields = |RelatedTable { name, parent, schema, json_text, path }| {
        (name, parent, Schema(schema), json_text, path)
    };
    tables.iter().cloned().map(fields).collect()
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Tables(tamis::Tables);

#[pymethods]
impl Tables {
    #[new]
    fn new(pipeline: &Pipeline, name: Option<String>) -> Self {
        Self(pipeline.0.tables(name))
    }

    fn layout(&self, py: Python, run: &Run) -> PyResult<Layout> {
        detached(py, || self.0.layout(&run.0)).map(|tables| layout_to_python(&tables))
    }

    fn names_at_start(&self, py: Python, run: &Run) -> PyResult<Vec<String>> {
        detached(py, || self.0.names_at_start(&run.0))
    }

    fn explain(&self, py: Python, run: &Run) -> PyResult<Explanation> {
        detached(py, || self.0.explanation(&run.0)).map(Explanation)
    }

    fn source(&self, name: &str) -> Source {
        Source(Arc::new(self.0.source(name)))
    }

    fn to_tables(&self, py: Python, run: &Run) -> PyResult<Vec<(String, Table)>> {
        let tables = detached(py, || self.0.to_arrow(&run.0))?;
        Ok(tables.into_iter().map(|(name, table)| (name, Table(table))).collect())
    }

    fn write(&self, py: Python, sink: &Sink, run: &Run) -> PyResult<()> {
        crate::memory::prepare_for_streaming();
        detached(py, || self.0.write(&*sink.0, &run.0)).map(drop)
    }
}
