//! A batch as Python is handed it.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::datatypes::{Field, Schema};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyString};
use tamis::expr::holds_own_text;
use tamis::expr::render::JsonText;
use tamis::formats::json::VALUE_COLUMN;
use tamis::plan::Nulls;
use tamis::run::steps::batch_of;
use tamis::run::take_rows;

use crate::arrow_ffi::invalid;
use crate::to_objects::dicts;

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Records(pub tamis::plan::Records);

/// The columns whose headers were meant to be one of `keys`, with that key.
fn meant_for<'a>(records: &tamis::plan::Records, keys: &'a [String]) -> Vec<(usize, &'a str)> {
    let schema = records.batch.schema_ref();
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let mut found = Vec::new();
    for key in keys.iter().filter(|key| schema.index_of(key).is_err()) {
        let is_free = |at: &usize| {
            !keys.contains(schema.field(*at).name()) && found.iter().all(|(taken, _)| taken != at)
        };
        let fitting: Vec<_> =
            records.layout.loosely_matching(key, names()).filter(is_free).collect();
        if let [at] = fitting[..] {
            found.push((at, key.as_str()));
        }
    }
    found
}

impl Records {
    /// Gives a column the name among `keys` that its header was meant to be.
    pub(super) fn spelled_as(mut records: tamis::plan::Records, keys: &[String]) -> PyResult<Self> {
        let mut fields = records.batch.schema_ref().fields().to_vec();
        for (at, key) in meant_for(&records, keys) {
            fields[at] = Arc::new(Field::clone(&fields[at]).with_name(key));
        }
        let (columns, rows) = (records.batch.columns().to_vec(), records.batch.num_rows());
        records.batch = batch_of(&Arc::new(Schema::new(fields)), columns, rows).map_err(invalid)?;
        Ok(Self(records))
    }

    /// The key in the JSON records of a column that is as they have it.
    pub(super) fn json_key(&self, column: usize) -> Option<&str> {
        if self.0.json.is_some() { self.0.keys[column].as_deref() } else { None }
    }

    /// Whether the source's column of that name comes from around the JSON records.
    pub(super) fn is_outer(&self, key: &str) -> bool {
        self.0.layout.outer_columns.iter().any(|outer| outer == key)
    }

    /// Gives values that clash their own types back, in the columns that no record's text has.
    fn restore_outer(
        &self,
        batch: &RecordBatch,
        dicts: &[Bound<PyDict>],
        decode: &Bound<PyAny>,
    ) -> PyResult<()> {
        if self.0.layout.json_text.is_empty() {
            return Ok(());
        }
        let json_text = JsonText::at(&self.0.layout.json_text);
        for (column, field) in batch.schema_ref().fields().iter().enumerate() {
            let Some(key) = self.json_key(column).filter(|key| self.is_outer(key)) else {
                continue;
            };
            let render = json_text.object([(key, batch.column(column))].into_iter());
            for (row, dict) in dicts.iter().enumerate() {
                let mut text = Vec::new();
                if render(row, &mut text).is_ok()
                    && let Ok(object) = decode.call1((PyBytes::new(dict.py(), &text),))
                {
                    dict.set_item(field.name(), object.get_item(key)?)?;
                }
            }
        }
        Ok(())
    }

    /// Puts back what Arrow's types have lost of a JSON record: absence, and each value's own type.
    fn restore<'py>(
        &self,
        row: usize,
        dict: &Bound<'py, PyDict>,
        record: &Bound<'py, PyDict>,
    ) -> PyResult<()> {
        for (column, field) in self.0.batch.schema_ref().fields().iter().enumerate() {
            let Some(key) = self.json_key(column).filter(|key| !self.is_outer(key)) else {
                continue;
            };
            let array = self.0.batch.column(column);
            let is_null = array.data_type().is_null() || array.is_null(row);
            match record.get_item(key)? {
                None if is_null => dict.del_item(field.name())?,
                // Text is only null by null_values=.
                Some(value) if !(is_null && value.is_instance_of::<PyString>()) => {
                    dict.set_item(field.name(), value)?
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[pymethods]
impl Records {
    fn __len__(&self) -> usize {
        self.0.batch.num_rows()
    }

    #[getter]
    fn nulls_are_absent(&self) -> bool {
        self.0.layout.nulls == Nulls::Absent
    }

    #[getter]
    fn has_elements(&self) -> bool {
        self.0.layout.cast_options.has_elements
    }

    #[getter]
    fn child_elements(&self) -> Option<Vec<String>> {
        let (options, fields) = (&self.0.layout.cast_options, self.0.batch.schema_ref().fields());
        let has_own_text = fields.iter().any(|field| holds_own_text(field.data_type()));
        (options.has_elements && has_own_text).then(|| options.child_elements.to_vec())
    }

    fn misspelt(&self, keys: Vec<String>) -> Vec<(String, String)> {
        let header = |at: usize| self.0.batch.schema_ref().field(at).name().clone();
        meant_for(&self.0, &keys)
            .into_iter()
            .map(|(at, key)| (header(at), key.to_owned()))
            .collect()
    }

    fn positions(&self) -> &[u64] {
        self.0.numbers.values()
    }

    #[pyo3(signature = (rows=None))]
    fn dicts<'py>(
        &self,
        py: Python<'py>,
        rows: Option<Vec<u32>>,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        if rows.iter().flatten().any(|row| *row as usize >= self.__len__()) {
            return Err(invalid("no such row"));
        }
        let chosen: Option<RecordBatch> =
            rows.clone().map(|rows| take_rows(&self.0.batch, &UInt32Array::from(rows)));
        let batch = chosen.as_ref().unwrap_or(&self.0.batch);
        let dicts = dicts(py, batch)?;
        let Some(json) = &self.0.json else { return Ok(dicts) };
        let decode = py.import("json")?.getattr("loads")?;
        self.restore_outer(batch, &dicts, &decode)?;
        for (at, dict) in dicts.iter().enumerate() {
            let row = rows.as_ref().map_or(at, |rows| rows[at] as usize);
            // Python refuses an integer of thousands of digits, which then stays JSON text.
            let Ok(value) = decode.call1((json.value(row),)) else { continue };
            let record = match value.cast::<PyDict>() {
                Ok(object) => object.clone(),
                Err(_) => [(VALUE_COLUMN, &value)].into_py_dict(py)?,
            };
            self.restore(row, dict, &record)?;
        }
        Ok(dicts)
    }
}
