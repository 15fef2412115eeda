//! A stream's `map` or `filter` as expressions, for the batches that those can decide whole.

use std::sync::Mutex;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use pyo3::prelude::*;
use tamis::Stage;
use tamis::expr::type_name;
use tamis::run::{BatchProgram, lock};
use tamis::stream::{VALUE, batch_of_elements};

use crate::stages::expression;

/// A function, with what it compiles to for each type of element that has turned up.
pub(super) struct Function {
    pub object: Py<PyAny>,
    programs: Mutex<Vec<(DataType, Option<BatchProgram>)>>,
}

impl Function {
    pub(super) fn new(object: Py<PyAny>) -> Self {
        Self { object, programs: Mutex::default() }
    }

    /// What it makes of these elements. None if it has to be called.
    pub(super) fn apply_compiled(
        &self,
        batch: &RecordBatch,
        is_filter: bool,
    ) -> Option<RecordBatch> {
        let ([elements], Ok(_)) = (batch.columns(), batch.schema_ref().index_of(VALUE)) else {
            return None;
        };
        let is_theirs = |(of, _): &(DataType, _)| of == elements.data_type();
        if !lock(&self.programs).iter().any(is_theirs) {
            let program = Python::attach(|py| self.compile(py, batch, is_filter));
            lock(&self.programs).push((elements.data_type().clone(), program));
        }
        let programs = lock(&self.programs);
        let program = programs.iter().find(|known| is_theirs(known))?.1.as_ref()?;
        let made = program.apply(batch.clone()).ok()?;
        let verdicts = made.column(1).as_boolean_opt().filter(|all| all.null_count() == 0)?;
        filter(made.column(0), verdicts).ok().map(batch_of_elements)
    }

    fn compile(&self, py: Python, batch: &RecordBatch, is_filter: bool) -> Option<BatchProgram> {
        let arguments = (&self.object, type_name(batch.column(0).data_type()), is_filter);
        let translator = py.import("tamis._lambdas.elements").ok()?;
        let answer = translator.call_method1("translate_element", arguments).ok()?;
        let (verdict, value, _): (Bound<PyAny>, Bound<PyAny>, Bound<PyAny>) =
            answer.extract().ok()?;
        let fields = vec![
            (VALUE.to_owned(), expression(&value).ok()?),
            ("verdict".to_owned(), expression(&verdict).ok()?),
        ];
        BatchProgram::bind(&[Stage::With(fields)], batch.schema()).ok()
    }
}
