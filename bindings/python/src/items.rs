//! An iterator of rows that threads can share.

use std::sync::Mutex;
use std::thread::ThreadId;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyIterator;
use tamis::run::lock;

/// The items of one list after another. `itertools.chain` does the same, but crashes if another
/// thread enters it while the lists are waited for.
#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Items {
    ready: Mutex<std::vec::IntoIter<Py<PyAny>>>,
    lists: Mutex<Py<PyIterator>>,
    /// The thread that is waiting for the next list.
    fetcher: Mutex<Option<ThreadId>>,
}

#[pymethods]
impl Items {
    #[new]
    fn new(lists: Py<PyIterator>) -> Self {
        Self { ready: Mutex::default(), lists: Mutex::new(lists), fetcher: Mutex::default() }
    }

    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        if let Some(item) = lock(&self.ready).next() {
            return Ok(Some(item));
        }
        let thread = Some(std::thread::current().id());
        if *lock(&self.fetcher) == thread {
            return Err(PyValueError::new_err("a pipeline's function cannot read its own rows"));
        }
        let lists =
            self.lists.lock_py_attached(py).unwrap_or_else(|poisoned| poisoned.into_inner());
        *lock(&self.fetcher) = thread;
        let item = self.fetch(lists.bind(py).clone());
        *lock(&self.fetcher) = None;
        item
    }
}

impl Items {
    fn fetch(&self, mut lists: Bound<PyIterator>) -> PyResult<Option<Py<PyAny>>> {
        loop {
            // Another thread may have fetched some meanwhile.
            if let Some(item) = lock(&self.ready).next() {
                return Ok(Some(item));
            }
            let Some(list) = lists.next().transpose()? else { return Ok(None) };
            *lock(&self.ready) = list.extract::<Vec<Py<PyAny>>>()?.into_iter();
        }
    }
}
