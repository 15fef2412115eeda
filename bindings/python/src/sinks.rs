//! Sinks, from a format's name and its options, or written in Python.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tamis::formats::template::TemplateSink;
use tamis::io::Output;
use tamis::{
    CsvSink, CsvWriter, DatasetMode, DatasetSink, ExcelSink, IpcSink, JsonSink, JsonWriter,
    ParquetSink, XmlSink, XmlWriter,
};

use crate::errors::{plan_error, to_python};
use crate::frame_sinks;
use crate::options::Keywords;
use crate::python_io::FileObject;
use crate::python_sink::PythonSink;
use crate::sources::{Input, url_of};

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Sink(pub Arc<dyn tamis::Sink>);

#[pymethods]
impl Sink {
    #[staticmethod]
    fn of_file(format: &str, target: Bound<PyAny>, options: Bound<PyDict>) -> PyResult<Self> {
        let (py, given) = (target.py(), Keywords(options));
        let output = output_of(target, &given)?;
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
                match given.or_default("is_dataset")? {
                    true => Arc::new(dataset(DatasetSink::new(sink).map_err(refused)?, &given)?),
                    false => Arc::new(sink),
                }
            }
            "arrow" => {
                let mut sink =
                    IpcSink::new(output).with_compression(&compression).map_err(refused)?;
                sink.stream = given.or_default("stream")?;
                sink.metadata = given.or_default("metadata")?;
                Arc::new(sink)
            }
            "excel" => Arc::new(excel(output, &given)?),
            "sheet" => Arc::new(frame_sinks::sole_table(excel(output, &given)?, &given)?),
            "template" => Arc::new(TemplateSink::with(output, frame_sinks::template(&given)?)),
            other => return Err(plan_error(py, format!("no format named {other:?}"))),
        }))
    }

    /// The callbacks are those of [`PythonSink`].
    #[staticmethod]
    #[pyo3(signature = (
        open, *, database = None, replaced_table = None, open_tables = None, has_tables = None,
        loaded_files = None
    ))]
    fn of_python(
        open: Py<PyAny>,
        database: Option<PathBuf>,
        replaced_table: Option<String>,
        open_tables: Option<Py<PyAny>>,
        has_tables: Option<Py<PyAny>>,
        loaded_files: Option<Py<PyAny>>,
    ) -> Self {
        Self(Arc::new(PythonSink {
            open,
            database,
            replaced_table,
            open_tables,
            has_tables,
            loaded_files,
        }))
    }

    fn skips_loaded(&self) -> bool {
        self.0.skips_loaded()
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

pub(crate) fn output_of(target: Bound<PyAny>, given: &Keywords) -> PyResult<Output> {
    if target.hasattr("write")? {
        return Ok(Output(Arc::new(FileObject(Arc::new(target.unbind())))));
    }
    Ok(match url_of(&target, &given.or_default("storage_options")?)? {
        Some(url) => url.into_output(),
        None => Output::from_path_in(
            given.or_default::<PathBuf>("folder")?,
            target.extract::<PathBuf>()?,
        ),
    })
}

pub(crate) fn excel(output: Output, given: &Keywords) -> PyResult<ExcelSink> {
    let mut sink = ExcelSink::new(output);
    sink.sheet = given.or_default("sheet")?;
    sink.header = given.or_default("header")?;
    sink.discards_sheets = given.choice("mode", &[("fail", false), ("replace", true)])?;
    Ok(sink)
}

fn dataset(mut sink: DatasetSink, given: &Keywords) -> PyResult<DatasetSink> {
    use DatasetMode::{Append, Fail, Replace};
    sink.partition_by = given.or_default("partition_by")?;
    sink.max_file_size = given.get("max_file_size")?;
    sink.mode =
        given.choice("mode", &[("fail", Fail), ("append", Append), ("replace", Replace)])?;
    sink.adds_columns = given.choice("new_columns", &[("fail", false), ("add", true)])?;
    sink.skips_loaded = given.or_default("skip_loaded")?;
    Ok(sink)
}
