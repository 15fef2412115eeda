//! Paths and addresses as users give them, and what is removed if the process is ended.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use tamis::io::{OnTermination, redact, redact_about, redact_around_data, redact_within};
use tamis::run::lock;

/// A path, a URL or a connection string. Its text never shows a secret, even if it is malformed.
#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Location(String);

#[pymethods]
impl Location {
    #[new]
    fn new(text: &Bound<pyo3::types::PyString>) -> Self {
        Self(text.to_string_lossy().into_owned())
    }

    fn __str__(&self) -> String {
        redact(&self.0).into_owned()
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(self.__str__().into_pyobject(py)?.repr()?.to_string())
    }

    fn __getnewargs__(&self) -> (&str,) {
        (&self.0,)
    }

    /// What a client said about it, without its secrets in any spelling.
    fn hide_in(&self, message: &Bound<pyo3::types::PyString>) -> String {
        redact_about(&self.0, &message.to_string_lossy())
    }

    /// A message or a query, without the secrets of any location in it.
    #[staticmethod]
    fn hide_all_in(text: &Bound<pyo3::types::PyString>) -> String {
        redact_within(&text.to_string_lossy()).into_owned()
    }

    /// A message that quotes data, without secrets, but with the rest of a link's query.
    #[staticmethod]
    fn hide_around_data(message: &Bound<pyo3::types::PyString>) -> String {
        redact_around_data(&message.to_string_lossy()).into_owned()
    }
}

/// A folder that is removed if a signal kills the process before `release` is called.
#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct TemporaryFolder(Mutex<Option<OnTermination>>);

#[pymethods]
impl TemporaryFolder {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self(Mutex::new(Some(OnTermination::remove_folder(std::path::absolute(path)?)))))
    }

    fn release(&self) {
        lock(&self.0).take();
    }
}
