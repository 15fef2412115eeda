//! What is done once for each row, where pyo3's own way costs too much.

#![allow(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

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

/// Spares the garbage collector a visit to a tuple that can be in no cycle.
#[inline]
pub(crate) fn untrack(tuple: &Bound<PyTuple>) {
    // SAFETY: a tuple is a collected object, and one that is not tracked is left as it is.
    unsafe { ffi::PyObject_GC_UnTrack(tuple.as_ptr().cast()) }
}
