//! Writes many Parquet files at once, within one budget of memory and of open files.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use tamis_io::Transaction;
use tamis_run::sizes::{bytes_in, in_slices_of_bytes};
use tamis_run::{Error, Result, Run, Writer};

use super::DatasetSink;
use crate::parquet::ParquetSink;
use crate::parquet::writer::{ParquetWriter, ROW_GROUP_BYTES};

const USUAL_FILE_SIZE: u64 = 512_000_000;
/// The rows that may wait for their row groups. Partitions get more, or their groups would be tiny.
const HELD_FOR_TABLES: usize = ROW_GROUP_BYTES;
const HELD_FOR_PARTITIONS: usize = 8 * ROW_GROUP_BYTES;
/// What an array takes beside its values.
const ARRAY_BYTES: usize = 256;
/// About the most that a column of a row group adds to a file beside its values.
const CHUNK_BYTES: u64 = 200;
const MOST_OPEN_FILES: usize = 128;
const MOST_PLACES: usize = 100_000;

/// Where some rows go.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// To as many files as they need. It is empty or ends in a slash.
    Folder(String),
    File(String),
}

/// The rows of one place.
struct Part {
    place: Place,
    schema: SchemaRef,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    file: Option<OpenFile>,
    has_files: bool,
}

struct OpenFile {
    writer: ParquetWriter,
    /// Its length will be no more than this, and its footer.
    bytes: u64,
    footer_bytes: u64,
}

pub(super) struct Files {
    sink: ParquetSink,
    run: Run,
    max_file_size: u64,
    most_held: usize,
    parts: Vec<Part>,
    numbers: HashMap<Place, usize>,
    held_bytes: usize,
    /// The parts whose groups are being encoded, and those with an open file in a folder: oldest first.
    encoding: VecDeque<usize>,
    open: VecDeque<usize>,
    files_made: usize,
    /// Last, so that its files are closed before it removes them.
    pub transaction: Transaction,
}

impl Files {
    pub(super) fn new(sink: &DatasetSink, transaction: Transaction, run: &Run) -> Self {
        Self {
            sink: sink.files.clone(),
            run: run.clone(),
            max_file_size: sink.max_file_size.unwrap_or(USUAL_FILE_SIZE),
            most_held: if sink.partition_by.is_empty() {
                HELD_FOR_TABLES
            } else {
                HELD_FOR_PARTITIONS
            },
            parts: Vec::new(),
            numbers: HashMap::default(),
            held_bytes: 0,
            encoding: VecDeque::new(),
            open: VecDeque::new(),
            files_made: 0,
            transaction,
        }
    }

    /// Gives a place a file, even if it gets no rows. It returns the number of its part.
    pub(super) fn expect(&mut self, place: Place, schema: &SchemaRef) -> Result<usize> {
        if let Some(number) = self.numbers.get(&place) {
            return Ok(*number);
        }
        if self.parts.len() == MOST_PLACES {
            return Err(Error::sink("the rows make more than the limit of 100,000 partitions")
                .hint("partition by columns that have fewer values")
                .in_file(self.sink.output.0.name()));
        }
        self.numbers.insert(place.clone(), self.parts.len());
        let (schema, held) = (Arc::clone(schema), Vec::new());
        self.parts.push(Part { place, schema, held, held_bytes: 0, file: None, has_files: false });
        Ok(self.parts.len() - 1)
    }

    pub(super) fn write(
        &mut self,
        place: Place,
        schema: &SchemaRef,
        rows: RecordBatch,
    ) -> Result<()> {
        let number = self.expect(place, schema)?;
        // A file ends between groups, so small files need small ones.
        let group_bytes = ROW_GROUP_BYTES.min((self.max_file_size / 4) as usize);
        for rows in in_slices_of_bytes(rows, group_bytes) {
            let bytes = bytes_in(&rows) + ARRAY_BYTES * rows.num_columns();
            if self.parts[number].held_bytes + bytes > group_bytes {
                self.add_group(number)?;
            }
            self.parts[number].held.push(rows);
            self.parts[number].held_bytes += bytes;
            self.held_bytes += bytes;
        }
        if self.held_bytes > self.most_held {
            let mut largest: Vec<_> = (0..self.parts.len()).collect();
            largest.sort_by_key(|number| self.parts[*number].held_bytes);
            while self.held_bytes > self.most_held / 2
                && let Some(number) = largest.pop()
            {
                self.add_group(number)?;
            }
        }
        Ok(())
    }

    /// Makes a row group of the rows that a part holds.
    fn add_group(&mut self, number: usize) -> Result<()> {
        let part = &mut self.parts[number];
        self.held_bytes -= std::mem::take(&mut part.held_bytes);
        let rows = std::mem::take(&mut part.held);
        if rows.is_empty() {
            return Ok(());
        }
        let overhead = CHUNK_BYTES * part.schema.fields().len() as u64;
        let bytes = rows.iter().map(bytes_in).sum::<usize>() as u64;
        if let (Some(file), Place::Folder(_)) = (&mut part.file, &part.place) {
            let room = self.max_file_size.saturating_sub(file.footer_bytes + bytes + overhead);
            if file.bytes > room {
                file.bytes = file.writer.catch_up()?;
            }
            if file.bytes > room {
                self.close(number)?;
            }
        }
        let file = self.open_file(number)?;
        file.bytes += bytes;
        file.footer_bytes += overhead;
        file.writer.add_group(&rows)?;
        self.encoding.push_back(number);
        if self.encoding.len() > self.run.threads()
            && let Some(file) =
                self.encoding.pop_front().and_then(|at| self.parts[at].file.as_mut())
        {
            file.writer.write_oldest()?;
        }
        Ok(())
    }

    fn open_file(&mut self, number: usize) -> Result<&mut OpenFile> {
        let path = match (&self.parts[number].file, &self.parts[number].place) {
            (Some(_), _) => None,
            (None, Place::File(path)) => Some(path.clone()),
            (None, Place::Folder(folder)) => {
                self.open.push_back(number);
                Some(format!(
                    "{folder}part-{}-{:06}.parquet",
                    self.transaction.id(),
                    self.files_made
                ))
            }
        };
        if self.open.len() > MOST_OPEN_FILES {
            self.close(self.open[0])?;
        }
        let part = &mut self.parts[number];
        if let Some(path) = path {
            let mut sink = self.sink.clone();
            sink.output = self.transaction.add(path);
            let (writer, columns) =
                (sink.writer(&part.schema, &self.run)?, part.schema.fields().len());
            part.file =
                Some(OpenFile { writer, bytes: 0, footer_bytes: CHUNK_BYTES * columns as u64 });
            part.has_files = true;
            self.files_made += 1;
        }
        Ok(part.file.as_mut().expect("it has just been opened"))
    }

    fn close(&mut self, number: usize) -> Result<()> {
        self.open.retain(|open| *open != number);
        self.encoding.retain(|encoding| *encoding != number);
        self.parts[number].file.take().map_or(Ok(()), |file| Box::new(file.writer).commit())
    }

    /// Ends every file, none of which can be seen before the transaction's commit.
    pub(super) fn finish(mut self) -> Result<Transaction> {
        for number in 0..self.parts.len() {
            self.add_group(number)?;
            if !self.parts[number].has_files {
                self.open_file(number)?;
            }
            // The part before it has had its time to be encoded.
            number.checked_sub(1).map_or(Ok(()), |before| self.close(before))?;
        }
        self.parts.len().checked_sub(1).map_or(Ok(()), |last| self.close(last))?;
        Ok(self.transaction)
    }
}
