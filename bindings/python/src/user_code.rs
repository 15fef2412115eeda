//! Stages that call Python. Each takes the GIL once for a batch.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Fields, SchemaRef};
use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tamis::Error;
use tamis::expr::Failure;
use tamis::plan::{
    BatchFunction, Compiled, Compiler, Mapped, Records, Refusal, RowPredicate, UserError, Verdicts,
};
use tamis::run::schemas::widen;

use crate::arrow_ffi::{Table, import_batch};
use crate::call::call_with;
use crate::from_objects::RowBuilder;
use crate::stages::expression;
use crate::to_objects::each_row;

/// Small enough that a batch of dicts stays in cache.
pub(crate) const DICT_BATCH_ROWS: usize = 2048;

pub(crate) struct Callable {
    function: Py<PyAny>,
    name: String,
}

impl fmt::Debug for Callable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(crate) fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T, UserError> {
    Python::attach(work).map_err(|error| Arc::new(error) as _)
}

/// A column's type, as the translator takes it.
#[derive(IntoPyObject)]
enum ColumnType {
    Named(String),
    Struct(Vec<(String, ColumnType)>),
}

fn described(columns: &Fields) -> Vec<(String, ColumnType)> {
    let describe = |field: &FieldRef| match field.data_type() {
        DataType::Struct(members) => (field.name().clone(), ColumnType::Struct(described(members))),
        other => (field.name().clone(), ColumnType::Named(tamis::expr::type_name(other))),
    };
    columns.iter().map(describe).collect()
}

impl Callable {
    pub(crate) fn new(function: Bound<PyAny>) -> Self {
        let name = function.getattr("__name__").and_then(|name| name.extract());
        Self { name: name.unwrap_or_else(|_| "a function".to_owned()), function: function.unbind() }
    }

    /// The function as expressions, from the package's translator of bytecode.
    fn translate(&self, columns: &Fields, makes_rows: bool) -> Result<Compiled, String> {
        type Nodes<'py> = Option<Vec<(String, Bound<'py, PyAny>)>>;
        let arguments = (&self.function, described(columns), makes_rows);
        let translated = Python::attach(|py| {
            let answer = py.import("tamis._lambdas")?.call_method1("translate", arguments)?;
            if let Ok(reason) = answer.extract::<String>() {
                return Ok(Err(reason));
            }
            let (reads, verdict, fields): (_, Bound<PyAny>, Nodes) = answer.extract()?;
            let fields = fields.into_iter().flatten();
            let fields = fields.map(|(name, node)| Ok((name, expression(&node)?)));
            let fields = fields.collect::<PyResult<_>>()?;
            Ok(Ok(Compiled { reads, verdict: expression(&verdict)?, fields }))
        });
        translated.unwrap_or_else(|error: PyErr| Err(error.to_string()))
    }

    /// Calls the function on each row, and keeps those whose result `keep` takes.
    fn judge<'py>(
        &self,
        py: Python<'py>,
        batch: &RecordBatch,
        stop_at_failure: bool,
        mut keep: impl FnMut(Bound<'py, PyAny>) -> PyResult<bool>,
    ) -> PyResult<Verdicts> {
        let (function, mut verdicts) = (self.function.bind(py), Verdicts::default());
        each_row(py, batch, |row, dict: Bound<PyDict>| {
            match call_with(function, &dict) {
                Ok(result) => verdicts.kept.extend(keep(result)?.then_some(row as u32)),
                Err(error)
                    if !error.is_instance_of::<PyException>(py)
                        || error.is_instance_of::<PyMemoryError>(py) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    let failure = Failure::new(row, "", format!("{} raised {error}", self.name));
                    let cause = stop_at_failure.then(|| Arc::new(error) as _);
                    verdicts.refusals.push(Refusal {
                        failure,
                        is_verdict: false,
                        cause,
                        raw: None,
                    });
                }
            }
            Ok(verdicts.refusals.is_empty() || !stop_at_failure)
        })?;
        Ok(verdicts)
    }
}

impl Compiler for Callable {
    fn compile(&self, columns: &Fields) -> Result<Compiled, String> {
        self.translate(columns, false)
    }
}

impl RowPredicate for Callable {
    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    fn test(&self, batch: &RecordBatch, stop_at_failure: bool) -> Result<Verdicts, UserError> {
        attached(|py| self.judge(py, batch, stop_at_failure, |result| result.is_truthy()))
    }
}

pub(crate) struct MapRows(pub Callable);

impl fmt::Debug for MapRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Compiler for MapRows {
    fn compile(&self, columns: &Fields) -> Result<Compiled, String> {
        self.0.translate(columns, true)
    }
}

impl BatchFunction for MapRows {
    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    fn name(&self) -> &'static str {
        "MapRows"
    }

    fn batch_rows(&self) -> usize {
        DICT_BATCH_ROWS
    }

    fn call(&self, Records { batch, stop_at_failure, .. }: Records) -> Result<Mapped, UserError> {
        attached(|py| {
            let mut rows = RowBuilder::new(py);
            let verdicts = self.0.judge(py, &batch, stop_at_failure, |result| {
                if result.is_none() { Ok(false) } else { rows.push(&result).map(|()| true) }
            })?;
            Ok(Mapped {
                batch: rows.finish(batch.schema_ref().fields())?,
                verdicts: Some(verdicts),
            })
        })
    }
}

pub(crate) struct MapBatches {
    pub function: Callable,
    pub schema: Option<SchemaRef>,
}

impl fmt::Debug for MapBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}

impl BatchFunction for MapBatches {
    fn name(&self) -> &'static str {
        "MapBatches"
    }

    fn output_schema(&self) -> Option<SchemaRef> {
        self.schema.clone()
    }

    fn call(&self, Records { batch, .. }: Records) -> Result<Mapped, UserError> {
        let result = attached(|py| {
            let arguments = (&self.function.function, Table::from(batch));
            import_batch(&py.import("tamis._arrow")?.call_method1("map_batch", arguments)?)
        })?;
        let Some(schema) = &self.schema else {
            return Ok(Mapped { batch: result, verdicts: None });
        };
        let describe = |schema: &SchemaRef| {
            let mut fields: Vec<_> = schema
                .fields()
                .iter()
                .map(|f| format!("{}: {}", f.name(), tamis::expr::type_name(f.data_type())))
                .collect();
            fields.sort();
            fields.join(", ")
        };
        let (found, declared) = (describe(result.schema_ref()), describe(schema));
        if found != declared && result.num_columns() > 0 {
            return Err(Arc::new(Error::plan(format!(
                "MapBatches returned ({found}), but its output_schema is ({declared})"
            ))));
        }
        Ok(Mapped {
            batch: widen(&result, schema).map_err(|error| Arc::new(error) as UserError)?,
            verdicts: None,
        })
    }
}
