//! What the MySQL connector reads rows with.

use pyo3::prelude::*;
use tamis::formats::mysql::RowPackets;

use crate::arrow_ffi::{Table, invalid};

#[pyclass(name = "MySQLRows", module = "tamis._native")]
pub(crate) struct MySqlRows(RowPackets);

#[pymethods]
impl MySqlRows {
    #[new]
    fn new(columns: usize, sequence: u8) -> Self {
        Self(RowPackets::new(columns, sequence))
    }

    fn __len__(&self) -> usize {
        self.0.held_bytes
    }

    fn add(&mut self, data: &[u8]) -> bool {
        self.0.add(data)
    }

    fn take(&mut self) -> PyResult<Table> {
        self.0.take().map(Table::from).map_err(invalid)
    }

    fn rest(&self) -> (&[u8], u8) {
        (&self.0.rest, self.0.sequence)
    }
}
