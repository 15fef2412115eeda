//! What the SQL connectors move rows with.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use arrow::datatypes::DataType;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyString, PyTuple};
use tamis::run::lock;
use tamis_sql::postgres;
use tamis_sql::sqlite::{Connection, Reply, Value};

use crate::arrow_ffi::{Table, import_table, import_type};
use crate::cancellation::check_cancelled;

pyo3::create_exception!(tamis._native, DatabaseError, PyException);

fn failed(error: impl ToString) -> PyErr {
    DatabaseError::new_err(error.to_string())
}

fn import_types(types: &[Bound<PyAny>]) -> PyResult<Vec<DataType>> {
    types.iter().map(import_type).collect()
}

#[pyclass(frozen, name = "SQLiteConnection", module = "tamis._native")]
pub(crate) struct SqliteConnection(Mutex<Option<Connection>>);

impl SqliteConnection {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Connection) -> T + Send,
    ) -> PyResult<T> {
        py.detach(|| lock(&self.0).as_mut().map(work)).ok_or_else(|| failed("it is closed"))
    }
}

#[pymethods]
impl SqliteConnection {
    #[new]
    fn new(path: PathBuf, writing: bool) -> PyResult<Self> {
        Ok(Self(Mutex::new(Some(Connection::open(&path, writing).map_err(failed)?))))
    }

    fn fetch(&self, py: Python, statement: String, bound: Vec<Bound<PyAny>>) -> PyResult<()> {
        let bound = bound.iter().map(sqlite_value).collect::<PyResult<_>>()?;
        self.with(py, |connection| connection.fetch(statement, bound))
    }

    fn stream(
        &self,
        py: Python,
        query: String,
        bound: Vec<Bound<PyAny>>,
        types: Vec<Bound<PyAny>>,
    ) -> PyResult<()> {
        let bound = bound.iter().map(sqlite_value).collect::<PyResult<_>>()?;
        let types = import_types(&types)?;
        self.with(py, |connection| connection.stream(query, bound, types))
    }

    fn insert(&self, head: String, rows: Bound<PyAny>) -> PyResult<()> {
        let batches = import_table(&rows)?.batches;
        self.with(rows.py(), |connection| connection.insert(head, batches))
    }

    fn reply(&self, py: Python) -> PyResult<Py<PyAny>> {
        loop {
            let reply = self.with(py, |connection| connection.reply(Duration::from_millis(100)))?;
            match reply.map_err(failed)? {
                Reply::Pending => check_cancelled(py)?,
                Reply::Done => return Ok(py.None()),
                Reply::Batch(batch) => return Table::from(batch).into_py_any(py),
                Reply::Rows(rows) => {
                    let tuples = rows.into_iter().map(|row| {
                        let values = row.into_iter().map(|value| python_value(py, value));
                        PyTuple::new(py, values.collect::<PyResult<Vec<_>>>()?)
                    });
                    return tuples.collect::<PyResult<Vec<_>>>()?.into_py_any(py);
                }
            }
        }
    }

    fn close(&self, py: Python) {
        py.detach(|| drop(lock(&self.0).take()));
    }
}

fn sqlite_value(value: &Bound<PyAny>) -> PyResult<Value> {
    Ok(match value {
        _ if value.is_instance_of::<PyString>() => Value::Text(value.extract()?),
        _ if value.is_instance_of::<PyBytes>() => Value::Blob(value.extract()?),
        _ if value.is_instance_of::<PyFloat>() => Value::Real(value.extract()?),
        _ => Value::Integer(value.extract()?),
    })
}

fn python_value(py: Python, value: Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Null => Ok(py.None()),
        Value::Integer(value) => value.into_py_any(py),
        Value::Real(value) => value.into_py_any(py),
        Value::Text(value) => value.into_py_any(py),
        Value::Blob(value) => value.into_py_any(py),
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct PostgresRows;

#[pymethods]
impl PostgresRows {
    #[classattr]
    const HEADER: &[u8] = postgres::HEADER;
    #[classattr]
    const TRAILER: &[u8] = postgres::TRAILER;

    #[staticmethod]
    fn decode(py: Python, data: &[u8], types: Vec<Bound<PyAny>>) -> PyResult<Table> {
        let types = import_types(&types)?;
        py.detach(|| postgres::decode(data, &types)).map(Table::from).map_err(failed)
    }

    #[staticmethod]
    fn encode(rows: Bound<PyAny>) -> PyResult<Vec<Vec<u8>>> {
        let batches = import_table(&rows)?.batches;
        let encode = || batches.iter().map(postgres::encode).collect::<Result<_, _>>();
        rows.py().detach(encode).map_err(failed)
    }
}
