use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tamis_error::Phrase;
use tamis_expr::convert::{Spellings, Target};
use tamis_plan::{Layout, Program};

use crate::shard::not_of_this_source;
use crate::steps::{self, Text};
use crate::{Chunk, Chunks, Cursor, Extent, Knowledge, Needs, Note, Result, Run, Tasks};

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

    /// How many rows it has, if it holds them all in memory.
    fn rows_in_memory(&self) -> Option<u64> {
        None
    }

    /// The same input with a row for each document. None if it has no documents, or has been told
    /// which part of them a row is.
    fn as_documents(&self, _rows: DocumentRows) -> Option<Arc<dyn Source>> {
        None
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>>;

    /// Up to `most` consecutive shards, each for a [`crate::Part`]. Their runs together give the
    /// rows, types, lines and counts of one. There are none if the input cannot be cut.
    fn split(&self, _most: usize, _tasks: Tasks, _run: &Run) -> Result<Vec<Note>> {
        Ok(Vec::new())
    }

    /// Answers a question that [`Source::split`] has asked.
    fn answer(&self, _question: &Note, _run: &Run) -> Result<Note> {
        Err(not_of_this_source())
    }

    fn open_part(&self, _shard: &Note, _run: &Run) -> Result<Arc<dyn Reader>> {
        Err(not_of_this_source())
    }
}

/// How documents become rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DocumentRows {
    Whole,
    /// A large one is several rows, which say how they join in [`crate::tables::OPEN_PATH`].
    InFragments,
}

impl fmt::Debug for dyn Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

/// A source, opened for one run. It keeps nothing between calls that a later one depends on, so
/// they may come in any order, and scans may overlap.
pub trait Reader: Send + Sync {
    /// The name that errors about the whole input carry.
    fn name(&self) -> Arc<str>;

    /// What the input calls a record, such as its row tag.
    fn record_name(&self) -> Option<String> {
        None
    }

    /// Whether it gives only a [`Part`](crate::Part) of the records, which it numbers as the whole
    /// does.
    fn is_part(&self) -> bool {
        false
    }

    /// Whether the input can be read only once, so that a survey has to keep what it reads.
    fn is_one_pass(&self) -> bool {
        false
    }

    /// Whether chunks may be taken before they are needed, and a scan started on any thread. Not if
    /// that runs user code, or may wait for data while rows are ready.
    fn can_read_ahead(&self) -> bool {
        !self.is_one_pass()
    }

    /// Whether a reject can show its record as it is written.
    fn has_record_text(&self) -> bool {
        false
    }

    /// What that much of the input shows. It only has to hold for the columns that are needed.
    /// The default suits an input that states its own schema.
    fn survey(&self, _extent: Extent, _needs: Needs) -> Result<Knowledge> {
        Ok(Knowledge::complete())
    }

    /// Makes sure of any guess at how the input is to be read, which otherwise only a pass to its
    /// end does. Either fails with [`crate::ErrorKind::Misled`] if the guess was wrong.
    fn confirm(&self) -> Result<()> {
        Ok(())
    }

    /// The columns that follow from what is known.
    fn layout(&self, knowledge: &Knowledge) -> Result<Layout>;

    /// Whether rows that were read with `old` would have other values with `new`, and not just
    /// more columns of nulls.
    fn reinterprets(&self, _old: &Knowledge, _new: &Knowledge) -> Result<bool> {
        Ok(false)
    }

    /// The rows that pass `scan.program`, up to any that outgrow `scan.knowledge`. A reader that
    /// cannot fuse the program reads its columns and calls [`Scan::apply`].
    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks>;

    /// Lines for `explain`: the format, whatever was detected, and what it takes of a scan with
    /// this program and [`Scan::records`].
    fn explain(&self, program: &Program, records: Option<u64>) -> Vec<Phrase>;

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

/// What a chunk says of where its rows came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracking {
    /// Only faults say where they are.
    #[default]
    Faults,
    Lines,
    LinesAndRaw,
}

/// Shrinks a chunk's rows for a consumer that wants only a summary of them, on any thread.
pub trait Combiner: Send + Sync {
    fn schema(&self, input: &Schema) -> SchemaRef;

    /// Makes rows of that schema. Text may come as a dictionary, where the input has one.
    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch>;
}

/// A combiner with the schema that it gives.
#[derive(Clone)]
pub struct Combining {
    pub combiner: Arc<dyn Combiner>,
    pub schema: SchemaRef,
}

impl Combining {
    pub(crate) fn apply_to(&self, chunk: Chunk) -> Result<Chunk> {
        let batch = self.combiner.combine(&chunk.batch, &self.schema)?;
        Ok(Chunk { batch, origins: None, is_combined: true, ..chunk })
    }
}

/// What a reader is asked to do.
#[derive(Clone)]
pub struct Scan {
    pub run: Run,
    pub program: Arc<Program>,
    pub spellings: Arc<dyn Spellings>,
    /// What the program was bound to.
    pub knowledge: Knowledge,
    /// Where an earlier scan was outgrown; None for the start.
    pub from: Option<Cursor>,
    /// It is only a look at some values, which passes over bad records and is never outgrown.
    pub is_probe: bool,
    pub tracking: Tracking,
    /// No record past this many is needed, and none may be checked.
    pub records: Option<u64>,
    /// No other scan will follow, so nothing need be kept for one.
    pub is_last: bool,
    /// The rows wait for a limit, or for user code that is called for each, and should not pile up.
    pub is_paced: bool,
    /// The consumer keeps every row, so reading far ahead costs it no memory.
    pub is_kept: bool,
    /// For [`Scan::combine`]. A reader need not call it.
    pub combining: Option<Combining>,
}

impl Scan {
    /// Whether reading goes on after a bad record.
    pub fn passes_faults(&self) -> bool {
        self.is_probe || self.run.is_rejecting()
    }

    /// Runs the program on chunks that hold at least the columns it reads.
    pub fn apply(self, chunks: Chunks) -> Chunks {
        Box::new(chunks.map(move |chunk| Ok(self.apply_to(chunk?)?)))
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
        match &self.combining {
            Some(combining) => combining.apply_to(chunk),
            None => Ok(chunk),
        }
    }
}
