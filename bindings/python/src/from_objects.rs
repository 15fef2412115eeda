//! Python dicts as Arrow columns. A key that any row has is a column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, RecordBatch,
    StringBuilder,
};
use arrow::datatypes::{Field, Schema};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use crate::arrow_ffi::{import_batch, invalid};
use crate::to_objects::EPOCH_ORDINAL;

type Value<'py> = Option<Bound<'py, PyAny>>;

pub(crate) struct RowBuilder<'py> {
    columns: Vec<(Bound<'py, PyString>, Vec<Value<'py>>)>,
    positions: Bound<'py, PyDict>,
    rows: usize,
}

impl<'py> RowBuilder<'py> {
    pub(crate) fn new(py: Python<'py>) -> Self {
        Self { columns: Vec::new(), positions: PyDict::new(py), rows: 0 }
    }

    pub(crate) fn push(&mut self, row: &Bound<'py, PyAny>) -> PyResult<()> {
        let row = match row.cast::<PyDict>() {
            Ok(row) => row.clone(),
            Err(_) if row.hasattr("keys")? => {
                row.py().get_type::<PyDict>().call1((row,))?.cast_into()?
            }
            Err(_) => {
                return Err(PyTypeError::new_err(format!(
                    "a row must be a dict, not {}",
                    row.get_type().name()?
                )));
            }
        };
        for (at, (key, value)) in row.iter().enumerate() {
            // Rows nearly always have the very same keys in the same order.
            let at = if self.columns.get(at).is_some_and(|(name, _)| name.is(&key)) {
                at
            } else {
                self.position(key)?
            };
            let values = &mut self.columns[at].1;
            values.resize(self.rows, None);
            values.push((!value.is_none()).then_some(value));
        }
        self.rows += 1;
        Ok(())
    }

    fn position(&mut self, key: Bound<'py, PyAny>) -> PyResult<usize> {
        if let Some(known) = self.positions.get_item(&key)? {
            return known.extract();
        }
        let name = key.cast::<PyString>().map_err(|_| {
            PyTypeError::new_err(format!("a column's name must be a str, not {key:?}"))
        })?;
        self.positions.set_item(name, self.columns.len())?;
        self.columns.push((name.clone(), Vec::new()));
        Ok(self.columns.len() - 1)
    }

    pub(crate) fn finish(self) -> PyResult<RecordBatch> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (name, mut values) in self.columns {
            values.resize(self.rows, None);
            let array = array_of(&name, &values)?;
            fields.push(Field::new(name.to_str()?, array.data_type().clone(), true));
            arrays.push(array);
        }
        tamis::run::steps::batch_of(&Arc::new(Schema::new(fields)), arrays, self.rows)
            .map_err(invalid)
    }
}

/// Each value by `read`; None if it refuses one.
fn each<'py, T, A: FromIterator<Option<T>>>(
    values: &[Value<'py>],
    read: impl Fn(&Bound<'py, PyAny>) -> Option<T>,
) -> Option<A> {
    values
        .iter()
        .map(|value| value.as_ref().map_or(Some(None), |value| read(value).map(Some)))
        .collect()
}

/// Columns of one plain type are built here, and pyarrow works out the rest.
pub(crate) fn array_of<'py>(
    name: &Bound<'py, PyString>,
    values: &[Value<'py>],
) -> PyResult<ArrayRef> {
    let py = name.py();
    let Some(first) = values.iter().flatten().next() else {
        return Ok(Arc::new(NullArray::new(values.len())));
    };
    let plain: Option<ArrayRef> = if first.is_exact_instance_of::<PyString>() {
        let mut texts = StringBuilder::with_capacity(values.len(), values.len() * 16);
        let appended = values.iter().try_for_each(|value| {
            let text = value.as_ref().map(|value| value.cast::<PyString>().ok()?.to_str().ok());
            texts.append_option(text.map_or(Some(None), |text| text.map(Some))?);
            Some(())
        });
        appended.map(|()| Arc::new(texts.finish()) as _)
    } else if first.is_exact_instance_of::<PyInt>() {
        each::<i64, Int64Array>(values, |value| value.cast_exact::<PyInt>().ok()?.extract().ok())
            .map(|array| Arc::new(array) as _)
    } else if first.is_exact_instance_of::<PyFloat>() {
        each::<_, Float64Array>(values, |value| Some(value.cast::<PyFloat>().ok()?.value()))
            .map(|array| Arc::new(array) as _)
    } else if first.is_exact_instance_of::<PyBool>() {
        each::<_, BooleanArray>(values, |value| Some(value.cast::<PyBool>().ok()?.is_true()))
            .map(|array| Arc::new(array) as _)
    } else {
        let date = py.import("datetime")?.getattr("date")?;
        let days = |value: &Bound<PyAny>| {
            value
                .get_type()
                .is(&date)
                .then(|| value.call_method0("toordinal").ok()?.extract::<i32>().ok())?
        };
        each::<_, Date32Array>(values, |value| Some(days(value)? - EPOCH_ORDINAL))
            .map(|array| Arc::new(array) as _)
    };
    if let Some(array) = plain {
        return Ok(array);
    }
    let table =
        py.import("tamis._arrow")?.call_method1("from_values", (name, PyList::new(py, values)?))?;
    Ok(Arc::clone(import_batch(&table)?.column(0)))
}
