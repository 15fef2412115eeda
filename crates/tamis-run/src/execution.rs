//! One run of a pipeline: pulls chunks, routes faults, keeps the counts, and recovers when the
//! input outgrows a guessed schema.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields, SchemaRef};
use tamis_expr::with_stack;

use crate::planner::{Bound, Planner};
use crate::rejects::Rejects;
use crate::shared_rejects::SharedRejects;
use crate::{
    Chunk, Chunks, Combining, ErrorKind, Extent, Pipeline, Purpose, Report, Result, Run, Tracking,
    Writer,
};

/// After this many late columns, one survey is cheaper than stopping for each.
const MOST_WIDENINGS: usize = 4;

/// What the consumer can do about rows that it has already been given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consumer {
    /// Nothing, so the input is surveyed first.
    Stream,
    /// Like a stream, but with the schema of the whole input even under a limit.
    Preview,
    /// Nothing, but each row stands alone: a one-pass input is not read ahead for its sake.
    Rows,
    /// Its own consumer decides, so it is told when a guess is outgrown.
    Delegate,
    /// Throw them away.
    Restartable,
    /// Throw them away, or give them null columns.
    Table,
}

pub(crate) enum Event {
    Rows(RecordBatch),
    /// An endless source has given records, or time has passed, but no row has come of it.
    Idle,
    /// The schema has new columns, which are null in the rows so far.
    Widened,
    /// The rows so far are void, and the schema may be new.
    Restarted,
}

pub(crate) struct Execution {
    planner: Planner,
    bound: Bound,
    consumer: Consumer,
    /// None until the first rows are asked for.
    chunks: Option<Chunks>,
    rejects: Rejects,
    /// In place of `rejects`, where this is one input of a larger run.
    shared_rejects: Option<SharedRejects>,
    widenings: usize,
}

impl Execution {
    pub(crate) fn plan(pipeline: &Pipeline, run: &Run, mut consumer: Consumer) -> Result<Self> {
        let planner = with_stack(|| Planner::open(pipeline, run))?;
        run.check_rejects()?;
        let one_pass = || Ok::<_, crate::Error>(planner.reader.survey(Extent::Sample)?.one_pass);
        let settles = match consumer {
            Consumer::Stream => true,
            Consumer::Preview => one_pass()?,
            Consumer::Rows => planner.must_settle() || !one_pass()?,
            Consumer::Delegate => planner.must_settle() || one_pass()?,
            Consumer::Restartable | Consumer::Table => {
                let rejects = run.options().rejects.as_ref();
                planner.must_settle() || rejects.is_some_and(|sink| !sink.can_restart())
            }
        };
        let is_kept = consumer == Consumer::Table;
        if settles {
            consumer = Consumer::Stream;
        }
        let mut bound = match consumer {
            Consumer::Stream => planner.settle()?,
            Consumer::Preview => planner.bind_within(Extent::Whole)?,
            _ => planner.guess()?,
        };
        bound.is_kept = is_kept;
        Ok(Self {
            planner,
            bound,
            consumer,
            chunks: None,
            rejects: Rejects::new(run),
            shared_rejects: None,
            widenings: 0,
        })
    }

    pub(crate) fn bound(&self) -> &Bound {
        &self.bound
    }

    /// Only before any row is asked for, and for a consumer that is told when a guess is outgrown.
    pub(crate) fn combine_with(&mut self, combining: Combining) {
        self.bound.combining = Some(combining);
    }

    /// Only before any row is asked for, and for a consumer that never starts over.
    pub(crate) fn share_rejects(&mut self, rejects: SharedRejects) {
        self.shared_rejects = Some(rejects);
    }

    pub(crate) fn planner(&self) -> &Planner {
        &self.planner
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.bound.schema()
    }

    /// Fails if the schema is only that of the input up to an error.
    pub(crate) fn check_survey(&self) -> Result<()> {
        let stopped = self.bound.survey.stopped_by.clone();
        stopped.filter(|_| !self.planner.run.is_rejecting()).map_or(Ok(()), Err)
    }

    pub(crate) fn is_guessing(&self) -> bool {
        !matches!(self.consumer, Consumer::Stream | Consumer::Preview)
            && !self.bound.survey.complete
    }

    fn start(&mut self, purpose: Purpose) -> Result<()> {
        let is_last =
            !self.is_guessing() || (self.consumer == Consumer::Rows && !self.bound.has_probes());
        self.chunks = Some(self.planner.start(&self.bound, purpose, Tracking::Faults, is_last)?);
        Ok(())
    }

    /// The next event; None once every row is out and the rejects are written.
    pub(crate) fn next(&mut self) -> Result<Option<Event>> {
        // Together with those of earlier shards, these rejects may be what ends the whole run.
        let is_part = self.planner.run.options().shard.is_some();
        self.advance().inspect_err(|_| _ = is_part.then(|| self.rejects.close()))
    }

    fn advance(&mut self) -> Result<Option<Event>> {
        if self.chunks.is_none() {
            self.start(Purpose::Rows)?;
        }
        loop {
            self.planner.run.check()?;
            match self.chunks.as_mut().and_then(Iterator::next) {
                None if self.shared_rejects.is_some() => return Ok(None),
                None => return self.rejects.finish().map(|()| None),
                Some(Err(error)) if error.kind == ErrorKind::Outgrown && self.is_guessing() => {
                    return self.recover().map(Some);
                }
                Some(Err(error)) => return Err(error.in_file(self.planner.reader.name())),
                Some(Ok(chunk)) => match self.account(chunk) {
                    Err(_) if self.bound.probes.was_outgrown() => {
                        return Err(crate::Error::outgrown());
                    }
                    // A value may only be bad because the guess was.
                    Err(error) if error.kind == ErrorKind::Cast && self.was_misled()? => {
                        return self.restart().map(Some);
                    }
                    Ok(batch) if batch.num_rows() == 0 && self.is_endless() => {
                        return Ok(Some(Event::Idle));
                    }
                    Ok(batch) if batch.num_rows() == 0 => {}
                    other => return other.map(|batch| Some(Event::Rows(batch))),
                },
            }
        }
    }

    /// Says that the source will be told when its records are written.
    pub(crate) fn await_output(&self) {
        if self.planner.reader.receipts().is_some_and(|receipts| receipts.forgets()) {
            self.planner.run.reads_a_queue();
        }
    }

    /// Tells the source that the records so far are durable.
    pub(crate) fn acknowledge(&self) -> Result<()> {
        let report = self.planner.run.report();
        let records = report.rows_read - report.rows_skipped;
        self.planner.reader.receipts().map_or(Ok(()), |receipts| receipts.acknowledge(records))
    }

    fn is_endless(&self) -> bool {
        self.planner.reader.receipts().is_some_and(|input| input.is_endless())
    }

    /// For an endless source, makes the rows so far durable and says so, where the sinks can.
    pub(crate) fn checkpoint(&mut self, writer: &mut dyn Writer) -> Result<()> {
        if self.is_endless() && writer.checkpoint()? && self.rejects.checkpoint()? {
            self.acknowledge()?;
        }
        Ok(())
    }

    fn account(&mut self, chunk: Chunk) -> Result<RecordBatch> {
        let Chunk { batch, faults, counts, .. } = chunk;
        let (rejected, written) = (faults.len() as u64, batch.num_rows() as u64);
        self.planner.run.update_report(|report| {
            report.rows_read += counts.records + counts.skipped;
            report.rows_added += counts.added;
            report.rows_skipped += counts.skipped;
            report.rows_rejected += rejected;
            report.rows_written += written;
            let entered = report.rows_read + report.rows_added - report.rows_skipped;
            report.rows_filtered =
                entered.saturating_sub(report.rows_rejected + report.rows_written);
            report.bytes_read += counts.bytes;
            report.fast_bytes += counts.fast_bytes;
        });
        match &self.shared_rejects {
            Some(shared) => {
                shared.count_read(counts.records + counts.added);
                shared.take(faults)?;
            }
            None => self.rejects.take(faults)?,
        }
        match &self.bound.combining {
            Some((combiner, schema))
                if batch.num_rows() > 0 && !Arc::ptr_eq(batch.schema_ref(), schema) =>
            {
                combiner.combine(&batch, schema)
            }
            _ => Ok(batch),
        }
    }

    fn was_misled(&self) -> Result<bool> {
        if !self.is_guessing() || self.bound.survey.one_pass || self.rejects.is_closed() {
            return Ok(false);
        }
        let whole = self.planner.bind_within(Extent::Whole)?;
        Ok(whole.plan.inspected() != self.bound.plan.inspected())
    }

    fn recover(&mut self) -> Result<Event> {
        self.chunks = None;
        self.widenings += 1;
        if self.consumer == Consumer::Delegate {
            return Err(crate::Error::outgrown());
        }
        let one_by_one = self.widenings <= MOST_WIDENINGS || self.bound.survey.one_pass;
        let next =
            self.planner.bind_within(if one_by_one { Extent::Sample } else { Extent::Whole })?;
        let same_steps =
            !next.survey.reinterprets && next.plan.inspected() == self.bound.plan.inspected();
        let can_go_on = match self.consumer {
            Consumer::Rows => true,
            Consumer::Table => {
                same_steps && only_adds_nulls(self.schema().fields(), next.schema().fields())
            }
            _ => same_steps && self.schema() == next.schema(),
        };
        if !can_go_on {
            return self.restart();
        }
        self.bound = next;
        self.start(Purpose::Resume)?;
        Ok(Event::Widened)
    }

    fn restart(&mut self) -> Result<Event> {
        self.chunks = None;
        if self.consumer == Consumer::Delegate {
            return Err(crate::Error::outgrown());
        }
        self.bound = self.planner.bind_within(Extent::Whole)?;
        self.consumer = Consumer::Stream;
        self.rejects = Rejects::new(&self.planner.run);
        self.planner.run.update_report(|report| *report = Report::default());
        Ok(Event::Restarted)
    }
}

/// Whether rows read as `old` become what they would have been as `new` by adding nulls.
fn only_adds_nulls(old: &Fields, new: &Fields) -> bool {
    fn grows(old: &DataType, new: &DataType) -> bool {
        match (old, new) {
            (DataType::Null, _) => true,
            (DataType::Struct(old), DataType::Struct(new)) => only_adds_nulls(old, new),
            (DataType::List(old), DataType::List(new)) => grows(old.data_type(), new.data_type()),
            _ => old == new,
        }
    }
    let new: foldhash::HashMap<_, _> = new.iter().map(|f| (f.name(), f.data_type())).collect();
    old.iter().all(|field| new.get(field.name()).is_some_and(|new| grows(field.data_type(), new)))
}
