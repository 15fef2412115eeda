//! What flows between stages: rows, where they came from, and the records that did not make it.

use std::sync::Arc;

use arrow::array::{
    Array, AsArray, RecordBatch, RecordBatchOptions, StringArray, UInt32Array, UInt64Array,
};
use arrow::compute::take_arrays;
use arrow::datatypes::{Schema, UInt64Type};
use tamis_expr::render::JsonText;

use crate::{Additions, Error, Interruption, Result};

pub type Chunks = Box<dyn Iterator<Item = Result<Chunk, Interruption>> + Send>;

/// Consecutive records of one input.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub batch: RecordBatch,
    pub origins: Option<Origins>,
    /// In the order of their records.
    pub faults: Vec<Fault>,
    pub counts: Counts,
    pub additions: Additions,
    /// The batch is what the consumer's combiner has made of the rows.
    pub is_combined: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    /// The number of the first record, counting good and bad ones from zero over all inputs.
    pub first_record: u64,
    pub records: u64,
    pub skipped: u64,
    pub added: u64,
    pub bytes: u64,
    pub fast_bytes: u64,
}

/// For each row, the record that it came from.
#[derive(Debug, Clone)]
pub struct Origins {
    /// The names of the inputs that the rows are from.
    pub sources: Arc<[Arc<str>]>,
    /// Each row's place among those, if there are several.
    pub source_numbers: Option<UInt32Array>,
    pub records: UInt64Array,
    pub lines: UInt64Array,
    /// The record as written, when rejects may need it.
    pub raw: Option<StringArray>,
}

/// A bad record.
#[derive(Debug, Clone)]
pub struct Fault {
    pub record: u64,
    pub stage: &'static str,
    pub error: Error,
    pub raw: String,
    /// It stops the run even where there are rejects.
    pub fatal: bool,
}

impl Origins {
    pub(crate) fn to_batch(&self) -> RecordBatch {
        let raw = self.raw.iter().map(|raw| ("raw", Arc::new(raw.clone()) as _));
        let sources = self.source_numbers.iter().map(|at| ("source", Arc::new(at.clone()) as _));
        let numbers = [("record", &self.records), ("line", &self.lines)];
        let columns = numbers.map(|(name, array)| (name, Arc::new(array.clone()) as _));
        RecordBatch::try_from_iter(columns.into_iter().chain(raw).chain(sources))
            .expect("one length")
    }

    pub(crate) fn from_batch(sources: &Arc<[Arc<str>]>, batch: &RecordBatch) -> Self {
        let [records, lines] =
            [0, 1].map(|at| batch.column(at).as_primitive::<UInt64Type>().clone());
        let raw = batch.column_by_name("raw").map(|raw| raw.as_string().clone());
        let source_numbers = batch.column_by_name("source").map(|at| at.as_primitive().clone());
        Self { sources: Arc::clone(sources), source_numbers, records, lines, raw }
    }

    fn source_of(&self, row: usize) -> Arc<str> {
        let number = self.source_numbers.as_ref().map_or(0, |numbers| numbers.value(row));
        Arc::clone(&self.sources[number as usize])
    }

    fn map(&self, change: impl FnOnce(&RecordBatch) -> RecordBatch) -> Self {
        Self::from_batch(&self.sources, &change(&self.to_batch()))
    }

    pub(crate) fn take(&self, rows: &UInt32Array) -> Self {
        self.map(|batch| take_rows(batch, rows))
    }
}

pub fn take_rows(batch: &RecordBatch, rows: &UInt32Array) -> RecordBatch {
    let columns = take_arrays(batch.columns(), rows, None).expect("rows of this batch");
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(batch.schema(), columns, &options).expect("the same types")
}

/// None if there are no rows.
pub fn in_slices(batch: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let starts = (0..batch.num_rows()).step_by(most_rows);
    starts.map(move |start| batch.slice(start, most_rows.min(batch.num_rows() - start)))
}

/// What a source of batches gives.
#[derive(Debug)]
pub enum Piece {
    Rows(RecordBatch),
    /// One bad record, whose text is the error's.
    Bad(Error),
}

/// Chunks for a source of batches, whose rows have numbers, after `first`, instead of lines.
pub fn chunks_of(
    source: impl Into<Arc<str>>,
    mut first: u64,
    pieces: impl Iterator<Item = Result<Piece>> + Send + 'static,
) -> Chunks {
    let source = source.into();
    Box::new(pieces.map(move |piece| {
        let (batch, bad) = match piece.map_err(|error| error.in_file(Arc::clone(&source)))? {
            Piece::Rows(batch) => (batch, None),
            Piece::Bad(error) => (RecordBatch::new_empty(Arc::new(Schema::empty())), Some(error)),
        };
        let mut chunk = Chunk::numbered(batch, &source, first, first);
        if let Some(mut error) = bad {
            error.line.get_or_insert(first + 1);
            let (raw, error) =
                (error.text.clone().unwrap_or_default(), error.in_file(Arc::clone(&source)));
            chunk.faults.push(Fault { record: first, stage: "parse", error, raw, fatal: false });
            chunk.counts.records = 1;
        }
        first += chunk.counts.records;
        Ok(chunk)
    }))
}

impl Chunk {
    /// A batch whose first row is record `first_record` of the run and `first_row` of `source`.
    pub fn numbered(
        batch: RecordBatch,
        source: &Arc<str>,
        first_record: u64,
        first_row: u64,
    ) -> Self {
        let rows = batch.num_rows() as u64;
        let origins = Origins {
            sources: [Arc::clone(source)].into(),
            source_numbers: None,
            records: UInt64Array::from_iter_values(first_record..first_record + rows),
            lines: UInt64Array::from_iter_values(first_row + 1..=first_row + rows),
            raw: None,
        };
        Self { origins: Some(origins), ..Self::untraced(batch, first_record) }
    }

    /// A batch whose faults will not say where they are.
    pub fn untraced(batch: RecordBatch, first_record: u64) -> Self {
        let counts = Counts { first_record, records: batch.num_rows() as u64, ..Counts::default() };
        Self {
            batch,
            origins: None,
            faults: Vec::new(),
            counts,
            additions: Additions::default(),
            is_combined: false,
        }
    }

    pub(crate) fn record_of(&self, row: usize) -> u64 {
        self.origins.as_ref().map_or(self.counts.first_record, |origins| origins.records.value(row))
    }

    /// Records that `row` failed. The caller removes the row.
    pub(crate) fn add_fault(
        &mut self,
        row: usize,
        stage: &'static str,
        mut error: Error,
        fatal: bool,
    ) {
        let mut raw = None;
        if let Some(origins) = &self.origins {
            error = error.in_file(origins.source_of(row));
            error.line = origins.lines.is_valid(row).then(|| origins.lines.value(row));
            raw = origins.raw.as_ref().map(|raw| raw.value(row).to_owned());
        }
        let raw = raw.unwrap_or_else(|| {
            let (schema, mut json) = (self.batch.schema(), Vec::new());
            let names = schema.fields().iter().map(|field| field.name().as_str());
            _ = JsonText::default().object(names.zip(self.batch.columns()))(row, &mut json);
            String::from_utf8_lossy(&json).into_owned()
        });
        self.faults.push(Fault { record: self.record_of(row), stage, error, raw, fatal });
    }

    /// Puts the faults in order, and drops whatever follows one that will stop the run.
    pub(crate) fn order_faults(&mut self, rejecting: bool) {
        self.faults.sort_by_key(|fault| fault.record);
        let Some(last) = self.faults.iter().position(|fault| fault.fatal || !rejecting) else {
            return;
        };
        self.faults.truncate(last + 1);
        if let Some(origins) = &self.origins {
            let rows = origins.records.values().partition_point(|r| *r < self.faults[last].record);
            self.slice(0, rows);
        }
    }

    pub(crate) fn stops_run(&self, rejecting: bool) -> bool {
        self.faults.iter().any(|fault| fault.fatal || !rejecting)
    }

    pub(crate) fn slice(&mut self, offset: usize, rows: usize) {
        self.batch = self.batch.slice(offset, rows);
        self.origins = self.origins.as_ref().map(|o| o.map(|batch| batch.slice(offset, rows)));
    }

    pub(crate) fn take(&mut self, rows: &UInt32Array) {
        self.batch = take_rows(&self.batch, rows);
        self.origins = self.origins.as_ref().map(|origins| origins.take(rows));
    }

    /// Splits off the first `rows` rows, with the faults and counts of the records up to there.
    pub(crate) fn split_front(&mut self, rows: usize) -> Chunk {
        let front = self.copy_front(rows);
        self.slice(rows, self.batch.num_rows() - rows);
        front
    }

    /// As [`Chunk::split_front`], but the rows stay here too.
    pub(crate) fn copy_front(&mut self, rows: usize) -> Chunk {
        // Without origins, no record is known to have ended before the last row.
        let end = match &self.origins {
            Some(origins) => origins.records.value(rows - 1) + 1,
            None => self.counts.first_record,
        };
        let faults = self.faults.drain(..self.faults.partition_point(|fault| fault.record < end));
        let records = end.saturating_sub(self.counts.first_record).min(self.counts.records);
        let additions = self.additions.split_before(end);
        let added_later = self.additions.total();
        let mut front = Chunk {
            faults: faults.collect(),
            counts: Counts { records, added: self.counts.added - added_later, ..self.counts },
            additions,
            batch: self.batch.clone(),
            origins: self.origins.clone(),
            is_combined: self.is_combined,
        };
        front.slice(0, rows);
        let first_record = self.counts.first_record + records;
        self.counts = Counts {
            first_record,
            records: self.counts.records - records,
            added: added_later,
            ..Counts::default()
        };
        front
    }
}
