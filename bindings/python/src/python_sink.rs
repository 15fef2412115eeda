//! A sink that is written in Python. `_native.pyi` says what its callbacks take and give.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use tamis::io::FileId;
use tamis::run::{LoadedFile, RelatedTable, TablesWriter, Writer, tables};
use tamis::{Error, ErrorKind, Result, Run};

use crate::arrow_ffi::{Schema, Table};
use crate::cancellation::on_behalf_of;
use crate::errors::from_python;
use crate::tables::layout_to_python;

/// A [`LoadedFile`], field by field.
type LedgerEntry = (String, u64, String, String, u64);

/// Cancelling `run` ends any wait in `work`.
fn call<T>(run: Option<&Run>, work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    on_behalf_of(run, || Python::attach(work)).map_err(|cause| {
        let mut error: Error = from_python("the sink")(cause);
        error.kind = ErrorKind::Sink;
        error
    })
}

pub(crate) struct PythonSink {
    pub open: Py<PyAny>,
    pub database: Option<PathBuf>,
    pub replaced_table: Option<String>,
    pub open_tables: Option<Py<PyAny>>,
    pub has_tables: Option<Py<PyAny>>,
    pub loaded_files: Option<Py<PyAny>>,
}

impl tamis::Sink for PythonSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        let writer = call(Some(run), |py| self.open.call1(py, (Schema(Arc::clone(schema)),)))?;
        Ok(Box::new(PythonWriter::new(writer, run)))
    }

    fn file(&self) -> Option<FileId> {
        self.replaced_table.as_deref().map(|address| FileId::Address(address.into()))
    }

    fn database(&self) -> Option<FileId> {
        self.database.as_deref().map(FileId::of_path)
    }

    fn open_tables(&self, tables: &[RelatedTable], run: &Run) -> Result<Box<dyn TablesWriter>> {
        let open = self.open_tables.as_ref().ok_or_else(tables::cannot_hold_tables)?;
        let writer = call(Some(run), |py| open.call1(py, (layout_to_python(tables),)))?;
        Ok(Box::new(PythonWriter::new(writer, run)))
    }

    fn has_tables(&self, names: &[String], run: &Run) -> Result<Vec<bool>> {
        let Some(has_tables) = &self.has_tables else { return Ok(vec![false; names.len()]) };
        call(Some(run), |py| has_tables.call1(py, (names,))?.extract(py))
    }

    fn skips_loaded(&self) -> bool {
        self.loaded_files.is_some()
    }

    fn loaded_files(&self, root: Option<&str>, run: &Run) -> Result<Vec<LoadedFile>> {
        let Some(loaded_files) = &self.loaded_files else { return Ok(Vec::new()) };
        let entries: Vec<LedgerEntry> =
            call(Some(run), |py| loaded_files.call1(py, (root,))?.extract(py))?;
        let file =
            |(file, size, stamp, digest, rows)| LoadedFile { file, size, stamp, digest, rows };
        Ok(entries.into_iter().map(file).collect())
    }
}

struct PythonWriter {
    writer: Py<PyAny>,
    run: Run,
    /// Handed on with the first rows.
    json_text: Vec<String>,
    /// Handed on before the commit.
    loaded: Option<Vec<LoadedFile>>,
    committed: bool,
}

impl PythonWriter {
    fn new(writer: Py<PyAny>, run: &Run) -> Self {
        Self { writer, run: run.clone(), json_text: Vec::new(), loaded: None, committed: false }
    }
}

impl Writer for PythonWriter {
    fn note_json_text(&mut self, paths: &[String]) {
        self.json_text = paths.to_vec();
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let json_text = std::mem::take(&mut self.json_text);
        call(Some(&self.run), |py| {
            if !json_text.is_empty()
                && let Some(note) = self.writer.bind(py).getattr_opt("note_json_text")?
            {
                note.call1((json_text,))?;
            }
            self.writer.call_method1(py, "write", (Table::from(batch),)).map(drop)
        })
    }

    fn checkpoint(&mut self) -> Result<bool> {
        call(None, |py| self.writer.call_method0(py, "checkpoint")?.extract(py))
    }

    fn note_loaded(&mut self, files: Vec<LoadedFile>) {
        self.loaded = Some(files);
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        let entry =
            |LoadedFile { file, size, stamp, digest, rows }| (file, size, stamp, digest, rows);
        let loaded = self.loaded.take().map(|files| Vec::from_iter(files.into_iter().map(entry)));
        call(Some(&self.run), |py| {
            if let Some(entries) = loaded {
                self.writer.call_method1(py, "note_loaded", (entries,))?;
            }
            let prepare = self.writer.bind(py).getattr_opt("prepare")?;
            prepare.map_or(Ok(()), |prepare| prepare.call0().map(drop))
        })?;
        // If a commit were abandoned, nobody would know whether it had happened.
        call(None, |py| self.writer.call_method0(py, "commit").map(drop))
            .inspect(|()| self.committed = true)
    }
}

impl TablesWriter for PythonWriter {
    fn write(&mut self, table: usize, batch: RecordBatch) -> Result<()> {
        let rows = (table, Table::from(batch));
        call(Some(&self.run), |py| self.writer.call_method1(py, "write", rows).map(drop))
    }

    fn note_loaded(&mut self, files: Vec<LoadedFile>) {
        Writer::note_loaded(self, files);
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Writer::commit(self)
    }
}

impl Drop for PythonWriter {
    fn drop(&mut self) {
        // The run is already failing with a better error than any from here.
        if !self.committed {
            Python::try_attach(|py| self.writer.call_method0(py, "abort").map(drop));
        }
    }
}
