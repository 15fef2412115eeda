//! Looking at a file that may be a database, which Python cannot do without releasing its locks.

use std::io::{self, Read, Seek};
use std::path::PathBuf;

use pyo3::prelude::*;
use tamis_locks::InputFile;

#[pyfunction]
pub(crate) fn is_locked(py: Python, path: PathBuf) -> bool {
    py.detach(|| tamis_locks::is_locked(&path))
}

/// Unlike an input's head, they are given even while the file is being written.
#[pyfunction]
pub(crate) fn first_bytes(py: Python, path: PathBuf, size: u64) -> Vec<u8> {
    let read = || -> io::Result<Vec<u8>> {
        let (input, mut bytes) = (InputFile::open(&path)?, Vec::new());
        let mut file: &std::fs::File = &input;
        file.rewind()?;
        file.take(size).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    // A pipe would lose them.
    py.detach(|| if path.is_file() { read().unwrap_or_default() } else { Vec::new() })
}
