//! Pipelines, their runs, and their terminals.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tamis::plan::Stages;
use tamis::run::{Policy, Progress, Recovery, lock};
use tamis::{Error, ErrorKind, Options, Report};

use crate::arrow_ffi::{Schema, Table};
use crate::cancellation::calling_run;
use crate::errors::{detached, from_python};
use crate::phrases::phrase_to_python;
use crate::sinks::Sink;
use crate::sources::{Input, Source};
use crate::stages::{Spec, stage};

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Run(pub tamis::Run);

#[derive(FromPyObject, Clone, Copy)]
pub(crate) enum MostErrors {
    Count(u64),
    Share(f64),
}

#[pymethods]
impl Run {
    /// `watcher` is called now and then with the bytes done, their total and the rows read.
    #[new]
    #[pyo3(signature = (threads, optimize, rejects, max_errors, watcher, is_shard=false, is_part=false))]
    pub(crate) fn new(
        threads: Option<usize>,
        optimize: bool,
        rejects: Option<&Sink>,
        max_errors: Option<MostErrors>,
        watcher: Option<Py<PyAny>>,
        is_shard: bool,
        is_part: bool,
    ) -> Self {
        let watch = move |Progress { done, total, report }| {
            let watched = Python::try_attach(|py| {
                // A survey passes over other kinds of error, which would lose the signal.
                py.check_signals().map_err(|cause| {
                    Error::new(ErrorKind::Cancelled, "the run was interrupted")
                        .caused_by(Arc::new(cause))
                })?;
                let call = |watcher: &Py<PyAny>| {
                    watcher.call1(py, (done, total, report.rows_read)).map(drop)
                };
                watcher.iter().try_for_each(call).map_err(from_python("progress="))
            });
            watched.unwrap_or(Ok(()))
        };
        let (defaults, rejects) = (Options::default(), rejects.map(|sink| Arc::clone(&sink.0)));
        let threads = threads.unwrap_or(defaults.threads);
        let run = tamis::Run::new(Options {
            threads,
            optimize,
            rejects,
            max_errors: if let Some(MostErrors::Count(n)) = max_errors { Some(n) } else { None },
            max_error_share: if let Some(MostErrors::Share(x)) = max_errors {
                Some(x)
            } else {
                None
            },
            watcher: Some(Arc::new(watch)),
            is_shard,
            is_part,
            ..defaults
        });
        if let Some(caller) = calling_run() {
            run.reads_for(caller);
        }
        Self(run)
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    /// Notes the files of an input that other processes read for this run.
    fn reads(&self, py: Python, input: &Input) -> PyResult<()> {
        detached(py, || self.0.open_input(&input.0).map(drop))
    }

    /// Each file's name, its rows read, its rows rejected and its size.
    fn files(&self) -> Vec<(String, u64, u64, u64)> {
        let files = self.0.files().into_iter();
        files
            .map(|own| (own.name.to_string(), own.rows_read, own.rows_rejected, own.bytes))
            .collect()
    }

    fn files_already_loaded(&self) -> u64 {
        self.0.files_already_loaded()
    }

    fn rows_scanned(&self) -> u64 {
        self.0.rows_scanned()
    }

    fn counts(&self) -> HashMap<&'static str, u64> {
        let Report {
            rows_read,
            rows_added,
            rows_skipped,
            rows_filtered,
            rows_rejected,
            rows_written,
            bytes_read,
            files_skipped,
            ..
        } = self.0.report();
        HashMap::from([
            ("rows_read", rows_read),
            ("rows_added", rows_added),
            ("rows_skipped", rows_skipped),
            ("rows_filtered", rows_filtered),
            ("rows_rejected", rows_rejected),
            ("rows_written", rows_written),
            ("bytes_read", bytes_read),
            ("files_skipped", files_skipped),
        ])
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Pipeline(pub tamis::Pipeline);

#[pymethods]
impl Pipeline {
    #[new]
    fn new(source: &Source, stages: Vec<Spec>) -> PyResult<Self> {
        let stages = Stages(stages.into_iter().map(stage).collect::<PyResult<_>>()?);
        Ok(Self(tamis::Pipeline::new(Arc::clone(&source.0)) | stages))
    }

    /// Raises if a stage's options are not valid.
    #[staticmethod]
    fn check_stage(spec: Spec) -> PyResult<()> {
        stage(spec).map(drop)
    }

    fn to_table(&self, py: Python, run: &Run) -> PyResult<Table> {
        detached(py, || self.0.to_arrow(&run.0)).map(Table)
    }

    fn head(&self, py: Python, rows: u64, run: &Run) -> PyResult<Table> {
        detached(py, || self.0.head(rows, &run.0)).map(Table)
    }

    fn to_batches(&self, py: Python, run: &Run, batch_size: Option<usize>) -> PyResult<Batches> {
        let batches = detached(py, || self.0.to_batches(&run.0))?;
        Ok(Batches::new(match batch_size {
            Some(rows) => batches.with_batch_size(rows),
            None => batches,
        }))
    }

    fn to_row_batches(&self, py: Python, run: &Run) -> PyResult<Batches> {
        detached(py, || self.0.to_row_batches(&run.0)).map(|batches| Batches {
            most_rows: crate::user_code::DICT_BATCH_ROWS,
            ..Batches::new(batches)
        })
    }

    fn count(&self, py: Python, run: &Run) -> PyResult<u64> {
        detached(py, || self.0.count(&run.0))
    }

    fn describe(&self, py: Python, run: &Run) -> PyResult<Table> {
        detached(py, || tamis::describe(&self.0, &run.0)).map(Table::from)
    }

    fn schema(&self, py: Python, run: &Run) -> PyResult<Schema> {
        detached(py, || self.0.schema(&run.0)).map(Schema)
    }

    fn guess(&self, py: Python, run: &Run) -> PyResult<Schema> {
        detached(py, || self.0.to_batches_with(Policy::Guess(Recovery::Report), &run.0))
            .map(|batches| Schema(batches.schema()))
    }

    fn write(&self, py: Python, sink: &Sink, run: &Run) -> PyResult<()> {
        crate::memory::prepare_for_streaming();
        detached(py, || self.0.write(&*sink.0, &run.0)).map(drop)
    }

    fn explain(&self, py: Python, analyze: bool, run: &Run) -> PyResult<Explanation> {
        detached(py, || self.0.explanation(analyze, &run.0)).map(Explanation)
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Explanation(pub tamis::run::Explanation);

#[pymethods]
impl Explanation {
    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        phrase_to_python(py, &self.0.to_phrase())
    }

    #[getter]
    fn input<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.input.iter().map(|line| phrase_to_python(py, line)).collect()
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Batches {
    schema: arrow::datatypes::SchemaRef,
    /// The batches, and what is left of one that was too long.
    state: Mutex<(tamis::Batches, Option<arrow::array::RecordBatch>)>,
    most_rows: usize,
}

impl Batches {
    fn new(batches: tamis::Batches) -> Self {
        Self { schema: batches.schema(), state: Mutex::new((batches, None)), most_rows: usize::MAX }
    }
}

#[pymethods]
impl Batches {
    fn schema(&self) -> Schema {
        Schema(Arc::clone(&self.schema))
    }

    /// A table of one batch; None at the end.
    fn read(&self, py: Python) -> PyResult<Option<Table>> {
        detached(py, || {
            let (batches, rest) = &mut *lock(&self.state);
            let Some(batch) = rest.take().map(Ok).or_else(|| batches.next()).transpose()? else {
                return Ok(None);
            };
            let rows = batch.num_rows().min(self.most_rows);
            *rest =
                Some(batch.slice(rows, batch.num_rows() - rows)).filter(|rest| rest.num_rows() > 0);
            Ok(Some(batch.slice(0, rows).into()))
        })
    }
}
