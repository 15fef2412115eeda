//! A source written in Python, through the adapter in `tamis.source`.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyTuple};
use tamis::plan::{Layout, Nulls, Program};
use tamis::run::schemas::widen;
use tamis::run::{
    Chunk, Chunks, Column, Extent, FileRead, Knowledge, Needs, Piece, Reader, Receipts, Scan,
    Spool, chunks_of,
};
use tamis::{Error, Phrase, Result, Run, Target, TextOptions};

use crate::arrow_ffi::{import_batch, import_schema};
use crate::cancellation::on_behalf_of;
use crate::errors::from_python;
use crate::from_objects::RowBuilder;
use crate::options::Keywords;
use crate::phrases::phrase_from_python;
use crate::to_objects::objects;

#[derive(Clone)]
pub(super) struct PythonSource {
    adapter: Arc<Py<PyAny>>,
    name: Arc<str>,
    options: Arc<TextOptions>,
    /// It is read once in each run, and told which of its records are durable.
    one_pass: bool,
    endless: bool,
    /// What it is told is durable, later runs will not read.
    forgets: bool,
    first_row: u64,
    nulls: Nulls,
    /// Set on the copy that a run reads.
    run: Option<Run>,
}

impl PythonSource {
    pub(super) fn new(
        adapter: Bound<PyAny>,
        options: TextOptions,
        given: &Keywords,
    ) -> PyResult<Self> {
        let name = adapter.getattr("name")?.extract::<String>()?.into();
        Ok(Self {
            adapter: Arc::new(adapter.unbind()),
            name,
            options: Arc::new(options),
            one_pass: given.or_default("one_pass")?,
            endless: given.or_default("endless")?,
            forgets: given.or_default("forgets")?,
            nulls: if given.or_default("nulls_are_absent")? {
                Nulls::Absent
            } else {
                Nulls::Values
            },
            first_row: given.or_default("first_row")?,
            run: None,
        })
    }

    fn call<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        let attached = || Python::attach(|py| work(self.adapter.bind(py)));
        on_behalf_of(self.run.as_ref(), attached).map_err(from_python(&self.name))
    }

    fn layout(&self, schema: SchemaRef) -> Layout {
        Layout {
            cast_options: self.options.cast_options.clone(),
            nulls: self.nulls,
            ..schema.into()
        }
    }

    /// Starts to read for a plan, or with none everything.
    fn start(&self, plan: Option<(&Program, Option<u64>)>) -> Result<Py<PyIterator>> {
        self.call(|adapter| {
            let offer = plan.map_or(Ok(PyTuple::empty(adapter.py())), |(program, limit)| {
                offer(adapter.py(), program, limit)
            })?;
            Ok(adapter.call_method1("read", offer)?.try_iter()?.unbind())
        })
    }

    fn chunks(&self, batches: Py<PyIterator>, schema: Option<SchemaRef>) -> Chunks {
        let source = self.clone();
        let declared = self.options.schema.iter().flatten().filter_map(|(name, target)| {
            let Target::Exact(exact) = target else { return None };
            Some(Arc::new(Field::new(name, exact.clone(), true)))
        });
        let like = schema.as_ref().map_or_else(|| declared.collect(), |own| own.fields().clone());
        let pieces = std::iter::from_fn(move || {
            source.call(|adapter| next_piece(batches.bind(adapter.py()).clone(), &like)).transpose()
        });
        Box::new(chunks_of(Arc::clone(&self.name), self.first_row, pieces).map(move |chunk| {
            let Some(schema) = &schema else { return chunk };
            chunk.and_then(|chunk| Ok(Chunk { batch: widen(&chunk.batch, schema)?, ..chunk }))
        }))
    }
}

/// One run's reading of a source that wants to hear what is durable.
struct Reading(PythonSource, Py<PyIterator>);

impl Receipts for Reading {
    fn acknowledge(&self, records: u64) -> Result<()> {
        self.0.call(|adapter| self.1.call_method1(adapter.py(), "commit", (records,)).map(drop))
    }

    fn is_endless(&self) -> bool {
        self.0.endless
    }

    fn forgets(&self) -> bool {
        self.0.forgets
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        Python::try_attach(|py| self.1.call_method0(py, "close").map(drop));
    }
}

fn next_piece(mut items: Bound<PyIterator>, like: &Fields) -> PyResult<Option<Piece>> {
    let Some(item) = items.next().transpose()? else { return Ok(None) };
    if item.is_instance_of::<PyException>() {
        let text = |name: &str| item.getattr(name)?.extract::<Option<String>>();
        let message = phrase_from_python(&item.getattr("message")?)?;
        let mut error = Error::parse(message.unwrap_or_else(|| "".into()));
        (error.file, error.line) =
            (text("file")?.map(Into::into), item.getattr("line")?.extract()?);
        error.column = text("column")?.map(Column::Name);
        error.text = text("text")?;
        error.hint = phrase_from_python(&item.getattr("hint")?)?;
        return Ok(Some(Piece::Bad(error)));
    }
    let Ok(dicts) = item.cast::<PyList>() else {
        return import_batch(&item).map(|batch| Some(Piece::Rows(batch)));
    };
    let mut rows = RowBuilder::new(item.py());
    dicts.iter().try_for_each(|row| rows.push(&row))?;
    rows.finish(like).map(|batch| Some(Piece::Rows(batch)))
}

/// A program's columns, its conditions and its limit.
fn offer<'py>(
    py: Python<'py>,
    program: &Program,
    limit: Option<u64>,
) -> PyResult<Bound<'py, PyTuple>> {
    let name = |column: usize| program.source.field(column).name();
    let filters = program
        .conditions()
        .into_iter()
        .map(|c| Ok((name(c.column), c.function.to_string(), objects(py, c.value.array())?.pop())));
    let columns: Vec<_> = program.columns().into_iter().map(name).collect();
    (columns, filters.collect::<PyResult<Vec<_>>>()?, limit).into_pyobject(py)
}

impl tamis::Source for PythonSource {
    fn describe(&self) -> String {
        self.name.to_string()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.options.schema.clone()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        let source = Self { run: Some(run.clone()), ..self.clone() };
        let files = source.call(|adapter| {
            adapter.getattr_opt("files")?.map(|files| files.extract()).transpose()
        })?;
        for path in files.unwrap_or_else(Vec::<PathBuf>::new) {
            run.reads(FileRead::database(&path))?;
        }
        let inner = source.call(|adapter| {
            let inner = adapter.getattr_opt("inner")?.and_then(|inner| inner.cast_into().ok());
            Ok(inner.map(|inner: Bound<super::Source>| Arc::clone(&inner.get().0)))
        })?;
        if inner.is_some() {
            run.refuse_ledger("needs a pipeline that reads files, and not the rows of another")?;
        }
        // Its rows come from a run of its own, so only a look at it tells this run of its files.
        // Its errors are left for that run to report.
        _ = inner.map(|inner| inner.open(&run.child())?.survey(Extent::Sample, Needs::default()));
        let schema = source.call(|adapter| {
            adapter.setattr("threads", run.threads())?;
            let schema = adapter.call_method0("columns")?;
            (!schema.is_none()).then(|| import_schema(&schema)).transpose()
        })?;
        // Finding the columns may be what tells it which table it reads.
        let table = source.call(|adapter| {
            adapter
                .getattr_opt("table")?
                .map_or(Ok(None), |table| table.extract::<Option<String>>())
        })?;
        if let Some(address) = table {
            run.reads(FileRead::table(address.into()))?;
        }
        if let (Some(schema), false) = (&schema, source.one_pass) {
            return Ok(Arc::new(PythonReader {
                source: source.clone(),
                schema: Arc::clone(schema),
            }));
        }
        let batches = source.start(None)?;
        let reading = |py: Python| Arc::new(Reading(source.clone(), batches.clone_ref(py))) as _;
        let receipts = source.one_pass.then(|| Python::attach(reading));
        let run = run.clone();
        let chunks = source.chunks(batches, schema.clone()).map(move |chunk| {
            run.check()?;
            chunk
        });
        let spool = Spool::new(Arc::clone(&source.name), Box::new(chunks), schema)
            .with_receipts(receipts)
            .read_as(source.layout(Arc::new(Schema::empty())))
            .explained(vec![format!("source: {}", source.name)]);
        Ok(Arc::new(spool))
    }
}

/// A source that says what its columns are, and so can be offered a plan.
struct PythonReader {
    source: PythonSource,
    schema: SchemaRef,
}

impl Reader for PythonReader {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.source.name)
    }

    fn can_read_ahead(&self) -> bool {
        false
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(self.source.layout(Arc::clone(&self.schema)))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let wanted: Schema = self.schema.project(&scan.program.columns())?;
        let batches = self.source.start(Some((&scan.program, scan.records)))?;
        Ok(scan.apply(self.source.chunks(batches, Some(Arc::new(wanted)))))
    }

    fn explain(&self, program: &Program, records: Option<u64>) -> Vec<Phrase> {
        let lines: Result<Vec<String>> = self.source.call(|adapter| {
            adapter.call_method1("explain", offer(adapter.py(), program, records)?)?.extract()
        });
        lines.unwrap_or_default().into_iter().map(Phrase::from).collect()
    }
}
