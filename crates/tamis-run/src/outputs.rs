//! Opens a run's outputs, such that they stop with it and replace no input that is still wanted.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_error::{Remedy, phrase};
use tamis_io::{FileId, Output, Upload};

use crate::{Error, FileRead, RelatedTable, Result, Run, Sink, TablesWriter, Writer};

impl Run {
    /// Starts a sink's file, whose writing stops when the run does.
    pub fn create_file(&self, output: &Output) -> Result<Box<dyn Upload>> {
        if self.is_awaited() && output.0.existing()?.is_some_and(|file| !file.is_empty()) {
            return Err(Error::sink(
                "the file exists, and a run that commits offsets replaces none",
            )
            .hint(phrase![
                "its rows will not be read again; append to ",
                Remedy::step(
                    "dataset",
                    "a dataset, as with ParquetSink(\"folder/\", mode=\"append\")"
                ),
                ", or to a database, or use a new name for each run"
            ])
            .in_file(output.0.name()));
        }
        loop {
            match output.0.create() {
                Ok(upload) => return Ok(Box::new(Watched { upload, run: self.clone() })),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => self.check_now()?,
                Err(error) => return Err(output.failed(error)),
            }
        }
    }

    /// Opens the sink of the run's rows.
    pub fn open_output(&self, sink: &dyn Sink, schema: &SchemaRef) -> Result<Box<dyn Writer>> {
        let guard = Guard::new(sink, self)?;
        Ok(Box::new(Guarded { writer: sink.open(schema, self)?, guard }))
    }

    pub(crate) fn open_tables(
        &self,
        sink: &dyn Sink,
        tables: &[RelatedTable],
    ) -> Result<Box<dyn TablesWriter>> {
        let guard = Guard::new(sink, self)?;
        Ok(Box::new(Guarded { writer: sink.open_tables(tables, self)?, guard }))
    }
}

/// An upload that stops when its run does, up to the last moment.
struct Watched {
    upload: Box<dyn Upload>,
    run: Run,
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.run.check().map_err(io::Error::other)?;
        let written = self.upload.write(bytes);
        // A signal has ended the wait for a full pipe, and the caller is about to wait again.
        if !written.as_ref().is_ok_and(|len| *len == bytes.len()) {
            self.run.check_now().map_err(io::Error::other)?;
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

impl Upload for Watched {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.upload.prepare(self.run.is_awaited())?;
        self.run.check_now().map_err(io::Error::other)?;
        self.upload.commit()
    }
}

struct Guard {
    file: Option<FileId>,
    run: Run,
    has_rows: bool,
}

impl Guard {
    fn new(sink: &dyn Sink, run: &Run) -> Result<Self> {
        run.check_ledger_of(sink)?;
        let guard = Self { file: sink.file(), run: run.clone(), has_rows: false };
        guard.replaced().map(|_| guard)
    }

    fn note(&mut self, batch: &RecordBatch) {
        self.has_rows |= batch.num_rows() > 0 && batch.num_columns() > 0;
    }

    fn before_commit(&self) -> Result<()> {
        let reads = self.replaced()?;
        if let Some(file) = reads.first().filter(|_| !self.has_rows) {
            return Err(Error::sink("the output has no rows, and would replace its own input")
                .hint(
                    "check the filters and that MapRows returns its row, or write to another file",
                )
                .in_file(Arc::clone(&file.name)));
        }
        reads.iter().for_each(|file| (file.before_replacing)());
        Ok(())
    }

    /// The reads of the file that the output would replace. A stream opens its inputs as it goes,
    /// so they are looked at again before the commit.
    fn replaced(&self) -> Result<Vec<FileRead>> {
        let reads = self.run.reads_of(self.file.as_ref());
        if reads.is_empty() {
            self.run.check_not_matched(self.file.as_ref(), "the output")?;
        }
        if let Some(file) = reads.iter().find(|file| file.is_one_of_several) {
            let message = format!("the output {:?} is one of the inputs", file.name);
            return Err(Error::plan(message).hint(
                "give it a name that the input does not match, or each run would read its rows again",
            ));
        }
        if let Some(file) = reads.iter().find(|file| file.is_database) {
            let message = format!("the output would replace the database {:?}", file.name);
            return Err(Error::plan(message).hint("write to another file, or to a table of it"));
        }
        Ok(reads)
    }
}

struct Guarded<W: ?Sized> {
    writer: Box<W>,
    guard: Guard,
}

impl Writer for Guarded<dyn Writer> {
    fn note_json_text(&mut self, paths: &[String]) {
        self.writer.note_json_text(paths);
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.guard.note(&batch);
        self.writer.write(batch)
    }

    fn checkpoint(&mut self) -> Result<bool> {
        self.writer.checkpoint()
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.guard.before_commit()?;
        self.guard.run.newly_loaded().into_iter().for_each(|files| self.writer.note_loaded(files));
        self.writer.commit()
    }
}

impl TablesWriter for Guarded<dyn TablesWriter> {
    fn last_ids(&mut self) -> Result<Vec<i64>> {
        self.writer.last_ids()
    }

    fn write(&mut self, table: usize, batch: RecordBatch) -> Result<()> {
        self.guard.note(&batch);
        self.writer.write(table, batch)
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.guard.before_commit()?;
        self.guard.run.newly_loaded().into_iter().for_each(|files| self.writer.note_loaded(files));
        self.writer.commit()
    }
}
