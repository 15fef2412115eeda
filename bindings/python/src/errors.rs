//! Errors in both directions. The exception classes are defined in Python.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pyo3::exceptions::{PyException, PyKeyError, PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tamis::run::Column;
use tamis::{Error, ErrorKind, Phrase, phrase};

use crate::phrases::phrase_to_python;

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
    let cause = error.cause.as_ref().and_then(|cause| match cause.downcast_ref::<io::Error>() {
        Some(io) => Some(
            io.raw_os_error()
                .map_or_else(|| io::Error::from(io.kind()), io::Error::from_raw_os_error)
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
    let raised = exception(py, error)?;
    raised.set_cause(py, cause);
    Ok(raised)
}

/// The one place where a kind of error gets its class.
fn exception(py: Python, error: &Error) -> PyResult<PyErr> {
    let (module, class) = match error.kind {
        ErrorKind::Plan => ("tamis.errors", "PlanError"),
        ErrorKind::Parse | ErrorKind::Outgrown | ErrorKind::Misled => {
            ("tamis.errors", "ParseError")
        }
        ErrorKind::Cast => ("tamis.errors", "CastError"),
        ErrorKind::Validation => ("tamis.errors", "ValidationError"),
        ErrorKind::Sink => ("tamis.errors", "SinkError"),
        ErrorKind::Cancelled => ("tamis.errors", "CancelledError"),
        ErrorKind::Build => ("tamis.stream.errors", "BuildError"),
        ErrorKind::Alignment => ("tamis.frame.errors", "AlignmentError"),
        ErrorKind::Merge => ("tamis.frame.errors", "MergeError"),
        ErrorKind::MissingLabel => return Ok(PyKeyError::new_err(error.message.to_string())),
        ErrorKind::UnfitValues => return Ok(PyValueError::new_err(error.message.to_string())),
        ErrorKind::Io(kind, number) if let Some(number) = errno(py, kind)?.or(number) => {
            return system_error(py, error, number);
        }
        ErrorKind::Io(io::ErrorKind::Other, _) => {
            return Ok(PyOSError::new_err(phrase_to_python(py, &error.to_phrase())?.unbind()));
        }
        ErrorKind::Io(..) | ErrorKind::User | ErrorKind::Internal => ("tamis.errors", "TamisError"),
    };
    let details = PyDict::new(py);
    details.set_item("place", error.place())?;
    details.set_item("stage", error.stage.as_deref())?;
    details.set_item("reason", phrase_to_python(py, &error.message)?)?;
    details.set_item("file", error.file.as_deref())?;
    details.set_item("line", error.line)?;
    match &error.column {
        Some(Column::Name(name)) => details.set_item("column", name)?,
        Some(Column::Position(position)) => details.set_item("column", position)?,
        None => details.set_item("column", py.None())?,
    }
    details.set_item("text", error.text.as_deref())?;
    let hint = error.hint.as_ref().map(|hint| phrase_to_python(py, hint)).transpose()?;
    details.set_item("hint", hint)?;
    let class = py.import(module)?.getattr(class)?;
    Ok(PyErr::from_value(class.call_method("_from_native", (), Some(&details))?))
}

/// The number that makes Python choose the matching subclass of `OSError`. A store gives none.
fn errno(py: Python, kind: io::ErrorKind) -> PyResult<Option<i32>> {
    let name = match kind {
        io::ErrorKind::NotFound => "ENOENT",
        io::ErrorKind::IsADirectory => "EISDIR",
        io::ErrorKind::PermissionDenied => "EACCES",
        _ => return Ok(None),
    };
    py.import("errno")?.getattr(name)?.extract()
}

fn system_error(py: Python, error: &Error, number: i32) -> PyResult<PyErr> {
    let reason: String = py.import("os")?.call_method1("strerror", (number,))?.extract()?;
    let reason = match &error.hint {
        Some(hint) => phrase![reason, " (", hint.clone(), ")"],
        None => reason.into(),
    };
    let arguments = (number, phrase_to_python(py, &reason)?, error.file.as_deref());
    Ok(PyErr::from_value(py.get_type::<PyOSError>().call1(arguments)?))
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

pub(crate) fn plan_error(py: Python, message: impl Into<Phrase>) -> PyErr {
    to_python(py, &Error::plan(message))
}
