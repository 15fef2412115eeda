//! A sink that records what happens to it, and ways to look at rows.

use std::sync::{Arc, Mutex};

use tamis::arrow::array::RecordBatch;
use tamis::arrow::datatypes::SchemaRef;
use tamis::arrow::util::display::array_value_to_string;
use tamis::run::{Tuning, Writer};
use tamis::{Error, Options, Result, Run, Sink};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Open,
    Write,
    Commit,
    /// A writer was dropped without a commit.
    Abandon,
}

/// Keeps its rows in memory. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Recorder {
    can_restart: bool,
    fails_at: Option<Call>,
    cancels_at: Option<Call>,
    calls: Arc<Mutex<Vec<Call>>>,
    committed: Arc<Mutex<Vec<RecordBatch>>>,
}

impl Recorder {
    pub(crate) fn restartable() -> Self {
        Self { can_restart: true, ..Self::default() }
    }

    pub(crate) fn failing_at(call: Call) -> Self {
        Self { fails_at: Some(call), ..Self::default() }
    }

    pub(crate) fn cancelling_at(call: Call) -> Self {
        Self { cancels_at: Some(call), ..Self::default() }
    }

    pub(crate) fn count(&self, call: Call) -> usize {
        self.calls.lock().unwrap().iter().filter(|made| **made == call).count()
    }

    /// A column of the committed rows.
    pub(crate) fn column(&self, name: &str) -> Vec<String> {
        column(&self.committed.lock().unwrap(), name)
    }

    fn note(&self, call: Call, run: &Run) -> Result<()> {
        self.calls.lock().unwrap().push(call);
        if self.cancels_at == Some(call) {
            run.cancel();
        }
        if self.fails_at == Some(call) { Err(Error::sink("the shelf is full")) } else { Ok(()) }
    }
}

impl Sink for Recorder {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        self.note(Call::Open, run)?;
        Ok(Box::new(Recording {
            sink: self.clone(),
            run: run.clone(),
            schema: Arc::clone(schema),
            pending: Some(Vec::new()),
        }))
    }

    fn can_restart(&self) -> bool {
        self.can_restart
    }
}

struct Recording {
    sink: Recorder,
    run: Run,
    schema: SchemaRef,
    /// None once the rows are committed.
    pending: Option<Vec<RecordBatch>>,
}

impl Writer for Recording {
    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        assert_eq!(batch.schema(), self.schema, "a writer gets the schema that it was opened with");
        self.sink.note(Call::Write, &self.run)?;
        self.pending.as_mut().unwrap().push(batch);
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.sink.note(Call::Commit, &self.run)?;
        let rows = self.pending.take().unwrap();
        *self.sink.committed.lock().unwrap() = rows;
        Ok(())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.pending.is_some() {
            self.sink.calls.lock().unwrap().push(Call::Abandon);
        }
    }
}

/// Each value of a column as text, which is empty for a null.
pub(crate) fn column(batches: &[RecordBatch], name: &str) -> Vec<String> {
    let mut values = Vec::new();
    for batch in batches {
        let array = batch.column_by_name(name).expect("a column of that name");
        values.extend((0..batch.num_rows()).map(|row| array_value_to_string(array, row).unwrap()));
    }
    values
}

pub(crate) fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

/// Options under which a few kilobytes make many batches, on several threads.
pub(crate) fn finely_cut() -> Options {
    let tuning = Tuning { block_size: Some(100), run_size: Some(300), ..Tuning::default() };
    Options { threads: 3, tuning, ..Options::default() }
}

pub(crate) fn run() -> Run {
    Run::new(finely_cut())
}

pub(crate) fn run_with_rejects(rejects: &Recorder) -> Run {
    Run::new(Options { rejects: Some(Arc::new(rejects.clone())), ..finely_cut() })
}

/// JSON Lines whose key `n` counts from 1, so that it is also the line's number.
pub(crate) fn numbered_lines(count: usize) -> String {
    (1..=count).map(|n| format!("{{\"n\":{n}}}\n")).collect()
}
