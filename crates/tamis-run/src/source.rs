use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tamis_expr::convert::{Spellings, Target};
use tamis_plan::{AsWritten, Layout, Program};

use crate::steps::{self, Text};
use crate::{Chunk, Chunks, Error, Result, Run, Shard};

/// Something to read rows from, any number of times. Making one reads nothing.
pub trait Source: Send + Sync {
    /// The source as a user would write it, without secrets.
    fn describe(&self) -> String;

    /// The columns and types that the user asked for, if they did.
    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        None
    }

    /// The size of its files, if it has any.
    fn stored_bytes(&self) -> Option<u64> {
        None
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>>;
}

impl fmt::Debug for dyn Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

/// A source, opened for one run. Scans may overlap.
pub trait Reader: Send + Sync {
    /// The name that errors about the whole input carry.
    fn name(&self) -> Arc<str>;

    /// Asks for values to be kept as text from the next survey on, and says whether that may
    /// change it.
    fn keep_as_written(&self, _values: &AsWritten) -> bool {
        false
    }

    /// The columns of that much of the input. Later scans are checked against them.
    fn survey(&self, extent: Extent) -> Result<Survey>;

    /// The rows that pass `scan.program`. A reader that cannot fuse it reads the program's
    /// columns and calls [`Scan::apply`].
    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks>;

    /// Lines for `explain`: the format, whatever was detected, and what it takes of a scan with
    /// this program and [`Scan::records`].
    fn explain(&self, program: &Program, records: Option<u64>) -> Vec<String>;

    /// Up to `most` parts for [`crate::Options::shard`]; none if the input cannot be cut.
    fn split(&self, _most: usize) -> Result<Vec<Shard>> {
        Ok(Vec::new())
    }

    /// Where the input wants to hear which of its records are safe.
    fn receipts(&self) -> Option<Arc<dyn Receipts>> {
        None
    }
}

/// An input that has to be told what it may forget, such as a queue.
pub trait Receipts: Send + Sync {
    /// The first `records` of the run are durable in a sink.
    fn acknowledge(&self, records: u64) -> Result<()>;

    /// Whether to acknowledge along the way, since the run may never end.
    fn is_endless(&self) -> bool;

    /// Whether a record that is acknowledged will not be read again by a later run.
    fn forgets(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The start of the input, and whatever outgrew an earlier scan.
    Sample,
    Records(u64),
    Whole,
}

#[derive(Debug, Clone)]
pub struct Survey {
    pub layout: Layout,
    /// No more of the input could change the layout.
    pub complete: bool,
    /// The error that ended the survey early. A scan meets it too, if it reads that far.
    pub stopped_by: Option<Error>,
    /// Reading ahead runs user code or waits for data, so it is avoided where it can be.
    pub one_pass: bool,
    /// Rows read under the survey before this one would now have other values, not just more
    /// null columns.
    pub reinterprets: bool,
}

impl From<Layout> for Survey {
    fn from(layout: Layout) -> Self {
        Self { layout, complete: true, stopped_by: None, one_pass: false, reinterprets: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracking {
    /// Only faults say where they are.
    Faults,
    Lines,
    LinesAndRaw,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The run's rows, from the start.
    Rows,
    /// The run's rows, from where the last scan was outgrown.
    Resume,
    /// A look at some values. It passes over bad records and is never outgrown.
    Probe,
}

/// Shrinks a chunk's rows for a consumer that wants only a summary of them, on any thread.
pub trait Combiner: Send + Sync {
    fn schema(&self, input: &Schema) -> SchemaRef;

    /// Makes rows of that schema. Text may come as a dictionary, where the input has one.
    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch>;
}

/// A combiner with the schema that it gives.
pub type Combining = (Arc<dyn Combiner>, SchemaRef);

#[derive(Clone)]
pub struct Scan {
    pub run: Run,
    pub program: Arc<Program>,
    pub spellings: Arc<dyn Spellings>,
    pub purpose: Purpose,
    pub tracking: Tracking,
    /// No record past this many is needed, and none may be checked.
    pub records: Option<u64>,
    /// No other scan will follow, so nothing need be kept for one.
    pub is_last: bool,
    /// The consumer keeps every row, so reading far ahead costs it no memory.
    pub is_kept: bool,
    /// For [`Scan::combine`]. A reader need not call it.
    pub combining: Option<Combining>,
}

impl Scan {
    /// Whether reading goes on after a bad record.
    pub fn passes_faults(&self) -> bool {
        self.purpose == Purpose::Probe || self.run.is_rejecting()
    }

    /// Runs the program on chunks that hold at least the columns it reads.
    pub fn apply(self, chunks: Chunks) -> Chunks {
        Box::new(chunks.map(move |chunk| self.apply_to(chunk?)))
    }

    /// [`Scan::apply`] for one chunk, on any thread.
    pub fn apply_to(&self, chunk: Chunk) -> Result<Chunk> {
        self.run.check()?;
        let text = if self.combining.is_some() { Text::AsGiven } else { Text::Plain };
        self.combine(steps::apply_giving(
            text,
            &self.program,
            chunk,
            &*self.spellings,
            self.passes_faults(),
        )?)
    }

    /// Hands the program's rows to the consumer's combiner, while they are in cache.
    pub fn combine(&self, chunk: Chunk) -> Result<Chunk> {
        let Some((combiner, schema)) = &self.combining else { return Ok(chunk) };
        Ok(Chunk { batch: combiner.combine(&chunk.batch, schema)?, origins: None, ..chunk })
    }
}
