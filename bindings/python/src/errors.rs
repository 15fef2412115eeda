//! Errors in both directions. The exception classes are defined in Python.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tamis::run::Column;
use tamis::{Error, ErrorKind};

/// The error of a call into Python, which a run then carries as its cause.
pub(crate) fn from_python(what: &str) -> impl Fn(PyErr) -> Error {
    move |error| Error::user(what, Arc::new(error))
}

pub(crate) fn to_python(py: Python, error: &Error) -> PyErr {
    build(py, error).unwrap_or_else(|failure| failure)
}

fn build(py: Python, error: &Error) -> PyResult<PyErr> {
    // Ctrl-C during a read may only have shown as an interrupted system call.
    if error.kind == ErrorKind::Cancelled {
        py.check_signals()?;
    }
    let errors = py.import("tamis.errors")?;
    let cause =
        error.cause.as_ref().and_then(|cause| match cause.downcast_ref::<std::io::Error>() {
            Some(io) => Some(
                io.raw_os_error()
                    .map_or_else(
                        || std::io::Error::from(io.kind()),
                        std::io::Error::from_raw_os_error,
                    )
                    .into(),
            ),
            None => Some(cause.downcast_ref::<PyErr>()?.clone_ref(py)),
        });
    if let Some(cause) = &cause {
        let is_ours = error.line.is_none() && cause.is_instance(py, &errors.getattr("TamisError")?);
        if is_ours || !cause.is_instance_of::<PyException>(py) {
            return Ok(cause.clone_ref(py));
        }
    }
    let (kind, number) = match error.kind {
        ErrorKind::Io(kind, number) => (format!("{kind:?}"), number),
        ErrorKind::Frame(name) => (name.to_owned(), None),
        ErrorKind::Outgrown => ("Parse".to_owned(), None),
        other => (format!("{other:?}"), None),
    };
    let column = match &error.column {
        Some(Column::Name(name)) => name.into_pyobject(py)?.into_any(),
        Some(Column::Position(position)) => position.into_pyobject(py)?.into_any(),
        None => py.None().into_bound(py),
    };
    let details = (
        kind,
        number,
        error.to_string(),
        &error.message,
        error.file.as_deref(),
        error.line,
        column,
        &error.text,
        &error.hint,
    );
    let raised = PyErr::from_value(errors.call_method1("_from_native", details)?);
    raised.set_cause(py, cause);
    Ok(raised)
}

/// Runs native work without the GIL.
pub(crate) fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> tamis::Result<T> + Send,
) -> PyResult<T> {
    let result = py.detach(|| catch_unwind(AssertUnwindSafe(work)));
    let result =
        result.unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "an internal check failed")));
    result.map_err(|error| to_python(py, &error))
}

pub(crate) fn plan_error(py: Python, message: impl Into<String>) -> PyErr {
    to_python(py, &Error::plan(message))
}
