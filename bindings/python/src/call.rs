//! Calling a function once for each row, without a tuple of arguments for each call.

#![allow(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;

/// pyo3 can only use the vector call of Python 3.12 and later, but this one is as old as Python.
#[inline]
pub(crate) fn call_with<'py>(
    function: &Bound<'py, PyAny>,
    argument: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let end = std::ptr::null_mut::<ffi::PyObject>();
    // SAFETY: both objects are alive, the thread is attached, and null ends the arguments. The
    // result is a new reference, or null with an error set.
    unsafe {
        let result = ffi::PyObject_CallFunctionObjArgs(function.as_ptr(), argument.as_ptr(), end);
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}
