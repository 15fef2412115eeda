//! The process's exit status, which Python gives an exit handler no way to set.

#![allow(unsafe_code)]

use pyo3::exceptions::PyRuntimeError;
use pyo3::ffi;
use pyo3::prelude::*;

/// Makes the status 1 once Python has run every exit handler and flushed every file.
#[pyfunction]
pub(crate) fn fail_at_exit() -> PyResult<()> {
    extern "C" fn fail() {
        std::process::exit(1)
    }
    // SAFETY: the thread is attached, and `fail` uses nothing of Python's, which is gone by then.
    match unsafe { ffi::Py_AtExit(Some(fail)) } {
        0 => Ok(()),
        _ => Err(PyRuntimeError::new_err("Python has no room for another exit handler")),
    }
}
