//! Python's binary file objects as readers and destinations.

use std::io::{self, Read, Write};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use tamis::io::{Destination, Upload};

use crate::errors::from_python;

pub(crate) struct FileObject(pub Arc<Py<PyAny>>);

fn call<T>(what: &str, work: impl FnOnce(Python) -> PyResult<T>) -> io::Result<T> {
    let result =
        Python::try_attach(work).ok_or_else(|| io::Error::other("Python is shutting down"))?;
    result.map_err(|error| io::Error::other(from_python(what)(error)))
}

impl Read for FileObject {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes: PyBackedBytes = call("reading the file object", |py| {
            Ok(self.0.bind(py).call_method1("read", (buffer.len(),))?.extract()?)
        })?;
        let target = buffer
            .get_mut(..bytes.len())
            .ok_or_else(|| io::Error::other("read() gave more than it was asked for"))?;
        target.copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl Write for FileObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written: Option<usize> = call("writing the file object", |py| {
            self.0.bind(py).call_method1("write", (PyBytes::new(py, bytes),))?.extract()
        })?;
        Ok(written.unwrap_or(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        call("writing the file object", |py| self.0.call_method0(py, "flush").map(drop))
    }
}

impl Upload for FileObject {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

impl Destination for FileObject {
    fn name(&self) -> Arc<str> {
        "<file object>".into()
    }

    fn create(&self) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(Self(Arc::clone(&self.0))))
    }

    fn is_atomic(&self) -> bool {
        false
    }
}
