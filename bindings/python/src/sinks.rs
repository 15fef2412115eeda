//! Sinks, from a format's name and its options, or written in Python.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tamis::io::{FileId, Output};
use tamis::run::Writer;
use tamis::{
    CsvSink, CsvWriter, Error, ErrorKind, ExcelSink, IpcSink, JsonSink, JsonWriter, ParquetSink,
    Result, Run, XmlSink, XmlWriter,
};

use crate::arrow_ffi::{Schema, Table};
use crate::cancellation::on_behalf_of;
use crate::errors::{from_python, plan_error, to_python};
use crate::options::Keywords;
use crate::python_io::FileObject;
use crate::sources::{Input, url_of};

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Sink(pub Arc<dyn tamis::Sink>);

#[pymethods]
impl Sink {
    #[staticmethod]
    fn of_file(format: &str, target: Bound<PyAny>, options: Bound<PyDict>) -> PyResult<Self> {
        let (py, given) = (target.py(), Keywords(options));
        let output = match target.hasattr("write")? {
            true => Output(Arc::new(FileObject(Arc::new(target.unbind())))),
            false => match url_of(&target, &given.or_default("storage_options")?)? {
                Some(url) => url.into_output(),
                None => Output::from_path_in(
                    given.or_default::<PathBuf>("folder")?,
                    target.extract::<PathBuf>()?,
                ),
            },
        };
        let compression = given.get::<String>("compression")?.unwrap_or_else(|| "none".to_owned());
        let refused = |error| to_python(py, &error);
        Ok(Self(match format {
            "csv" => {
                let delimiter = given
                    .byte("delimiter")?
                    .filter(|byte| !b"\"\r\n".contains(byte))
                    .ok_or_else(|| given.refuse("delimiter"))?;
                Arc::new(CsvSink::with(
                    output,
                    CsvWriter { delimiter, header: given.or_default("header")? },
                ))
            }
            "json" => Arc::new(JsonSink::with(
                output,
                JsonWriter { array: given.choice("format", &[("lines", false), ("array", true)])? },
            )),
            "xml" => {
                let [root, row_tag] =
                    ["root", "row_tag"].map(|key| given.or_default::<String>(key));
                Arc::new(XmlSink::with(output, XmlWriter::new(&root?, &row_tag?).map_err(refused)?))
            }
            "parquet" => {
                let mut sink =
                    ParquetSink::new(output).with_compression(&compression).map_err(refused)?;
                sink.metadata = given.or_default("metadata")?;
                Arc::new(sink)
            }
            "arrow" => {
                let mut sink =
                    IpcSink::new(output).with_compression(&compression).map_err(refused)?;
                sink.stream = given.or_default("stream")?;
                Arc::new(sink)
            }
            "excel" => {
                let mut sink = ExcelSink::new(output);
                sink.sheet = given.or_default("sheet")?;
                sink.header = given.or_default("header")?;
                sink.discards_sheets =
                    given.choice("mode", &[("fail", false), ("replace", true)])?;
                Arc::new(sink)
            }
            other => return Err(plan_error(py, format!("no format named {other:?}"))),
        }))
    }

    /// `open` takes a schema and returns an object with `write`, `checkpoint`, `commit` and `abort`.
    /// It may have `prepare`, for the part of a commit that can still be cancelled.
    #[staticmethod]
    #[pyo3(signature = (open, *, database = None, replaced_table = None))]
    fn of_python(
        open: Py<PyAny>,
        database: Option<PathBuf>,
        replaced_table: Option<String>,
    ) -> Self {
        Self(Arc::new(PythonSink { open, database, replaced_table }))
    }

    /// Whether both write the same file, by whatever names.
    fn has_file_of(&self, other: &Sink) -> bool {
        self.0.file().is_some_and(|file| Some(file) == other.0.file())
    }

    /// Whether a glob of `input` will match its file, once that has been made.
    fn is_matched_by(&self, py: Python, input: &Input) -> bool {
        py.detach(|| self.0.file().is_some_and(|own| input.0.would_match(&own)))
    }

    /// Whether it would replace a file of `input`, which may have none yet.
    fn replaces(&self, py: Python, input: &Input) -> bool {
        let files = py.detach(|| input.0.unopened().unwrap_or_default());
        self.0.file().is_some_and(|own| files.iter().any(|file| file.id().as_ref() == Some(&own)))
    }
}

/// Cancelling `run` ends any wait in `work`.
fn call<T>(run: Option<&Run>, work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    on_behalf_of(run, || Python::attach(work)).map_err(|cause| {
        let mut error: Error = from_python("the sink")(cause);
        error.kind = ErrorKind::Sink;
        error
    })
}

struct PythonSink {
    open: Py<PyAny>,
    database: Option<PathBuf>,
    replaced_table: Option<String>,
}

impl tamis::Sink for PythonSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        let writer = call(Some(run), |py| self.open.call1(py, (Schema(Arc::clone(schema)),)))?;
        Ok(Box::new(PythonWriter {
            writer,
            run: run.clone(),
            json_text: Vec::new(),
            committed: false,
        }))
    }

    fn file(&self) -> Option<FileId> {
        self.replaced_table.as_deref().map(|address| FileId::Address(address.into()))
    }

    fn database(&self) -> Option<FileId> {
        self.database.as_deref().map(FileId::of_path)
    }
}

struct PythonWriter {
    writer: Py<PyAny>,
    run: Run,
    /// Handed on with the first rows.
    json_text: Vec<String>,
    committed: bool,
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

    fn commit(mut self: Box<Self>) -> Result<()> {
        call(Some(&self.run), |py| {
            let prepare = self.writer.bind(py).getattr_opt("prepare")?;
            prepare.map_or(Ok(()), |prepare| prepare.call0().map(drop))
        })?;
        // If a commit were abandoned, nobody would know whether it had happened.
        call(None, |py| self.writer.call_method0(py, "commit").map(drop))
            .inspect(|()| self.committed = true)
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
