//! Where bad records go: into an error, or into the rejects sink in one shape.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis_error::phrase;

use crate::steps::batch_of;
use crate::{Column, Error, ErrorKind, Fault, Result, Run, Writer};

fn reject_schema() -> SchemaRef {
    let field = |name| {
        Field::new(name, if name == "line" { DataType::Int64 } else { DataType::Utf8 }, true)
    };
    Arc::new(Schema::new(["source", "line", "stage", "column", "error", "raw"].map(field).to_vec()))
}

pub(crate) struct Rejects {
    run: Run,
    writer: Option<Box<dyn Writer>>,
    closed: bool,
    count: u64,
    first: Option<Error>,
}

impl Rejects {
    pub(crate) fn new(run: &Run) -> Self {
        Self { run: run.clone(), writer: None, closed: false, count: 0, first: None }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    /// Writes `faults` as rejects, or fails with the one that stops the run.
    pub(crate) fn take(&mut self, mut faults: Vec<Fault>) -> Result<()> {
        let room = self.run.options().max_errors.map_or(u64::MAX, |most| most - self.count);
        faults.truncate(usize::try_from(room.saturating_add(1)).unwrap_or(usize::MAX));
        if let Some(fault) = faults.iter().find(|fault| fault.fatal || !self.run.is_rejecting()) {
            return Err(fault.error.clone());
        }
        let Some(last) = faults.last() else { return Ok(()) };
        self.first.get_or_insert_with(|| faults[0].error.clone());
        self.count += faults.len() as u64;
        let batch = batch_of(&reject_schema(), columns(&faults), faults.len())?;
        self.writer()?.map_or(Ok(()), |writer| writer.write(batch))?;
        if faults.len() as u64 > room {
            self.close()?;
            let most = self.count - 1;
            return Err(summed_up(
                &last.error,
                &format!("more than max_errors={most} rows were rejected; the last"),
            ));
        }
        Ok(())
    }

    /// Whether the rejects so far are durable.
    pub(crate) fn checkpoint(&mut self) -> Result<bool> {
        self.writer.as_mut().map_or(Ok(true), |writer| writer.checkpoint())
    }

    /// Commits the rejects, even if there are none, so that an earlier run's do not linger.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.close()?;
        let report = self.run.report();
        let Some(first) = self.first.as_ref().filter(|_| self.run.options().shard.is_none()) else {
            return Ok(());
        };
        let (count, records) = (self.count, report.rows_read - report.rows_skipped);
        let summary = match self.run.options().max_error_share {
            _ if report.rows_written + report.rows_filtered == 0 => {
                format!("every row was rejected ({count} in all); the first")
            }
            Some(share) if count as f64 / records as f64 > share => format!(
                "more than max_errors={share} of the rows were rejected ({count} of {records}); the first"
            ),
            _ => return Ok(()),
        };
        Err(summed_up(first, &summary))
    }

    fn writer(&mut self) -> Result<Option<&mut Box<dyn Writer>>> {
        if let (None, false, Some(sink)) = (&self.writer, self.closed, &self.run.options().rejects)
        {
            self.writer = Some(sink.open(&reject_schema(), &self.run)?);
        }
        Ok(self.writer.as_mut())
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.run.check_rejects()?;
        self.writer()?;
        self.closed = true;
        self.writer.take().map_or(Ok(()), |writer| writer.commit())
    }
}

fn summed_up(example: &Error, summary: &str) -> Error {
    let kept = "the rejects were kept, and the main output was not";
    // Other hints would advise rejects, which there are.
    let own = example.hint.as_ref().filter(|_| example.kind == ErrorKind::Validation);
    let hint = own.map_or(phrase![kept], |own| phrase![own.clone(), "; ", kept]);
    let mut error = example.clone().hint(hint);
    error.message = phrase![summary, ": ", example.message.clone()];
    error
}

fn columns(faults: &[Fault]) -> Vec<ArrayRef> {
    let text = |of: fn(&Fault) -> Option<&str>| {
        Arc::new(StringArray::from_iter(faults.iter().map(of))) as ArrayRef
    };
    let lines = faults.iter().map(|fault| fault.error.line.map(|line| line as i64));
    vec![
        text(|fault| fault.error.file.as_deref()),
        Arc::new(Int64Array::from_iter(lines)),
        text(|fault| Some(fault.stage)),
        text(
            |fault| {
                if let Some(Column::Name(name)) = &fault.error.column { Some(name) } else { None }
            },
        ),
        Arc::new(StringArray::from_iter_values(
            faults.iter().map(|fault| fault.error.message.to_string()),
        )),
        text(|fault| Some(&fault.raw)),
    ]
}
