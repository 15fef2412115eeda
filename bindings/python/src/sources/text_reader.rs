//! A file's text, for the few readers of frames that must change it before it is parsed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use tamis::io::{Document, ReadAt};

use crate::errors::detached;

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct TextReader {
    text: Arc<dyn ReadAt>,
    offset: AtomicU64,
}

impl TextReader {
    pub(super) fn of(document: &Document) -> tamis::Result<Self> {
        Ok(Self { text: document.open()?, offset: document.start().into() })
    }
}

#[pymethods]
impl TextReader {
    fn read(&self, py: Python, size: usize) -> PyResult<Vec<u8>> {
        detached(py, || {
            let mut bytes = vec![0; size];
            let len = self.text.read_at(self.offset.load(Relaxed), &mut bytes)?;
            self.offset.fetch_add(len as u64, Relaxed);
            bytes.truncate(len);
            Ok(bytes)
        })
    }
}
