//! Where bad records go: into an error, or into the rejects sink in one shape.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis_error::{OptionValue, Phrase, Remedy, phrase};

use crate::steps::batch_of;
use crate::{Column, Error, ErrorKind, Fault, Report, Result, Run, Writer};

/// One more column of a shard's rejects: the error itself, for [`TooManyRejects::error_at`].
const DETAILS: &str = "details";

fn reject_schema(is_shard: bool) -> SchemaRef {
    let field = |name| {
        Field::new(name, if name == "line" { DataType::Int64 } else { DataType::Utf8 }, true)
    };
    let mut fields = ["source", "line", "stage", "column", "error", "raw"].map(field).to_vec();
    if is_shard {
        fields.push(field(DETAILS));
    }
    Arc::new(Schema::new(fields))
}

pub(crate) struct Rejects {
    run: Run,
    writer: Option<Box<dyn Writer>>,
    closed: bool,
    count: u64,
    first: Option<Error>,
    /// None is about a value, or comes from a stage.
    are_all_damage: bool,
}

impl Rejects {
    pub(crate) fn new(run: &Run) -> Self {
        Self {
            run: run.clone(),
            writer: None,
            closed: false,
            count: 0,
            first: None,
            are_all_damage: true,
        }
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
        self.are_all_damage &= faults.iter().all(|fault| fault.error.is_damage());
        let mut columns = columns(&faults);
        if self.is_shard() {
            columns.push(details(&faults));
        }
        let batch = batch_of(&reject_schema(self.is_shard()), columns, faults.len())?;
        self.writer()?.map_or(Ok(()), |writer| writer.write(batch))?;
        if faults.len() as u64 > room {
            self.close()?;
            return Err(TooManyRejects::Count { most: self.count - 1 }.error(&last.error));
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
        if self.is_shard() {
            return Ok(());
        }
        let report = Report { rows_rejected: self.count, ..self.run.report() };
        let max_share = self.run.options().max_error_share;
        let may_reject_all =
            self.run.options().is_part || self.are_only_damaged_files_of_a_later_load();
        if max_share.is_none() && may_reject_all {
            return Ok(());
        }
        match (TooManyRejects::at_end(&report, max_share), &self.first) {
            (Some(too_many), Some(first)) => Err(too_many.error(first)),
            _ => Ok(()),
        }
    }

    /// Damage in each of a few new files says nothing against a pipeline that has worked before.
    fn are_only_damaged_files_of_a_later_load(&self) -> bool {
        self.are_all_damage
            && self.run.has_loaded_before()
            && self.run.files().iter().all(|file| file.rows_rejected <= 1)
    }

    fn is_shard(&self) -> bool {
        self.run.options().is_shard
    }

    fn writer(&mut self) -> Result<Option<&mut Box<dyn Writer>>> {
        if let (None, false, Some(sink)) = (&self.writer, self.closed, &self.run.options().rejects)
        {
            if sink.skips_loaded() {
                let option = Remedy::option("skip_loaded");
                return Err(Error::plan(phrase![
                    option,
                    " is for the rows, and not for the rejects"
                ]));
            }
            self.writer = Some(sink.open(&reject_schema(self.is_shard()), &self.run)?);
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

/// Why its rejects fail a run. The shards of a run are judged together, by whoever joins them.
#[derive(Debug, Clone, Copy)]
pub enum TooManyRejects {
    /// More than [`crate::Options::max_errors`].
    Count { most: u64 },
    /// More than [`crate::Options::max_error_share`].
    Share { share: f64, rejected: u64, records: u64 },
    /// No row was good.
    All { rejected: u64 },
}

impl TooManyRejects {
    /// Judges what can only be judged once every record has been counted.
    pub fn at_end(report: &Report, max_share: Option<f64>) -> Option<Self> {
        let (rejected, records) = (report.rows_rejected, report.rows_read - report.rows_skipped);
        match max_share {
            _ if rejected == 0 => None,
            _ if report.rows_written + report.rows_filtered == 0 => Some(Self::All { rejected }),
            Some(share) if rejected as f64 / records as f64 > share => {
                Some(Self::Share { share, rejected, records })
            }
            _ => None,
        }
    }

    /// The run's error, given the `details` of a shard's reject: the one past the count, or else
    /// the first.
    pub fn error_at(self, details: &str) -> Error {
        match serde_json::from_str(details) {
            Ok(example) => self.error(&example),
            Err(cause) => Error::internal(format!("cannot read a shard's reject: {cause}")),
        }
    }

    fn error(self, example: &Error) -> Error {
        let max_errors = |value| Remedy::setting("max_errors", value);
        let summary = match self {
            Self::Count { most } => {
                let limit = max_errors(OptionValue::number(most));
                phrase!["more than ", limit, " rows were rejected; the last"]
            }
            Self::Share { share, rejected, records } => phrase![
                "more than ",
                max_errors(OptionValue::number(share)),
                format!(" of the rows were rejected ({rejected} of {records}); the first")
            ],
            Self::All { rejected } => {
                format!("every row was rejected ({rejected} in all); the first").into()
            }
        };
        let kept = "the rejects were kept, and the main output was not";
        let hint =
            hint_once_rejected(example).map_or(phrase![kept], |own| phrase![own, "; ", kept]);
        let mut error = example.clone().hint(hint);
        error.message = phrase![summary, ": ", example.message.clone()];
        error
    }
}

/// Only a model's hint is kept. Others would advise rejects, which there are.
fn hint_once_rejected(error: &Error) -> Option<Phrase> {
    error.hint.clone().filter(|_| error.kind == ErrorKind::Validation)
}

/// Each error as JSON, without what is long and would not be shown.
fn details(faults: &[Fault]) -> ArrayRef {
    let as_json = |fault: &Fault| {
        let mut error = fault.error.clone();
        error.hint = hint_once_rejected(&error);
        error.text = None;
        serde_json::to_string(&error).ok()
    };
    Arc::new(StringArray::from_iter(faults.iter().map(as_json)))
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
