//! Asking about a file's locks, which Python cannot do without releasing them.

use std::path::PathBuf;

use pyo3::prelude::*;

#[pyfunction]
pub(crate) fn is_locked(py: Python, path: PathBuf) -> bool {
    py.detach(|| tamis_locks::is_locked(&path))
}
