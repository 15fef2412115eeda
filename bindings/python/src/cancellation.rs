//! Lets a source or a sink that waits, as for a lock or a slow query, see that it should stop.

use std::cell::RefCell;

use pyo3::prelude::*;
use tamis::Run;

use crate::errors::to_python;

thread_local! {
    /// The run for which this thread has called into Python.
    static CURRENT: RefCell<Option<Run>> = const { RefCell::new(None) };
}

/// Without a run, only Ctrl-C stops the work.
pub(crate) fn on_behalf_of<T>(run: Option<&Run>, work: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(run.cloned());
    let result = work();
    CURRENT.set(outer);
    result
}

/// The run whose source or sink this thread is in, if any.
pub(crate) fn calling_run() -> Option<Run> {
    CURRENT.with_borrow(Option::clone)
}

/// Raises after Ctrl-C, or if the run that called this thread's source or sink is cancelled.
#[pyfunction]
pub(crate) fn check_cancelled(py: Python) -> PyResult<()> {
    py.check_signals()?;
    let checked = CURRENT.with_borrow(|run| run.iter().try_for_each(Run::check_cancelled));
    checked.map_err(|error| to_python(py, &error))
}
