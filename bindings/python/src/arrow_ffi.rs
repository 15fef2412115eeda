//! Arrow data to and from Python, through the PyCapsule interface.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::to_objects;

pub(crate) fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Schema(pub SchemaRef);

#[pymethods]
impl Schema {
    fn type_names(&self) -> Vec<String> {
        self.0.fields().iter().map(|field| tamis::expr::type_name(field.data_type())).collect()
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(
            py,
            FFI_ArrowSchema::try_from(&*self.0).map_err(invalid)?,
            c"arrow_schema",
        )
    }
}

/// Rows in memory.
#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Table(pub tamis::Table);

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self(tamis::Table { schema: batch.schema(), batches: vec![batch] })
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(data: Bound<PyAny>) -> PyResult<Self> {
        import_batch(&data).map(Self::from)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer answer with its own schema.
        drop(requested_schema);
        let batches = RecordBatchIterator::new(
            self.0.batches.clone().into_iter().map(Ok),
            Arc::clone(&self.0.schema),
        );
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(batches)),
            c"arrow_array_stream",
        )
    }

    fn with_json_in_cells(&self, json_text: Vec<String>) -> Self {
        let json_text = tamis::expr::render::JsonText::at(&json_text);
        let batches: Vec<_> =
            self.0.batches.iter().map(|batch| json_text.in_cells(batch)).collect();
        let schema = batches.first().map_or(Arc::clone(&self.0.schema), RecordBatch::schema);
        Self(tamis::Table { schema, batches })
    }

    fn to_dicts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let rows = PyList::empty(py);
        for batch in &self.0.batches {
            to_objects::each_row(py, batch, |_, row| rows.append(row).map(|()| true))?;
        }
        Ok(rows)
    }
}

/// The type of anything with `__arrow_c_schema__`; a schema is a struct.
pub(crate) fn import_type(object: &Bound<PyAny>) -> PyResult<DataType> {
    let capsule = object.call_method0("__arrow_c_schema__")?.cast_into::<PyCapsule>()?;
    let schema = capsule.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    // SAFETY: a capsule of this name holds an `ArrowSchema`, and outlives this borrow.
    DataType::try_from(unsafe { schema.as_ref() }).map_err(invalid)
}

pub(crate) fn import_schema(object: &Bound<PyAny>) -> PyResult<SchemaRef> {
    match import_type(object)? {
        DataType::Struct(fields) => {
            Ok(Arc::new(arrow::datatypes::Schema::new(tamis::run::schemas::plain(&fields))))
        }
        other => Err(invalid(format!("expected a schema, not {other}"))),
    }
}

/// All the rows of anything with `__arrow_c_stream__`, as they are.
pub(crate) fn import_table(object: &Bound<PyAny>) -> PyResult<tamis::Table> {
    let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream =
        capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`, which this moves out of it.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) }.map_err(invalid)?;
    let schema = reader.schema();
    Ok(tamis::Table {
        schema,
        batches: reader.collect::<Result<_, ArrowError>>().map_err(invalid)?,
    })
}

/// The same as one batch, in the usual types.
pub(crate) fn import_batch(object: &Bound<PyAny>) -> PyResult<RecordBatch> {
    let tamis::Table { schema, mut batches } = import_table(object)?;
    let batch = match batches.len() {
        1 => batches.remove(0),
        _ => arrow::compute::concat_batches(&schema, &batches).map_err(invalid)?,
    };
    let plain = tamis::run::schemas::plain(schema.fields());
    if plain.iter().map(|field| field.name()).collect::<HashSet<_>>().len() == plain.len() {
        return tamis::run::schemas::widen(&batch, &Arc::new(arrow::datatypes::Schema::new(plain)))
            .map_err(invalid);
    }
    Err(invalid("two columns have the same name"))
}
