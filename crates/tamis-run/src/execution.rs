//! One run of a pipeline: pulls chunks, routes faults, keeps the counts, and recovers when the
//! input outgrows a guessed schema.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields, SchemaRef};
use tamis_expr::with_stack;

use crate::planner::{Bound, Planner, ScanRequest};
use crate::rejects::Rejects;
use crate::shared_rejects::SharedRejects;
use crate::tables::OPEN_PATH;
use crate::{
    Chunk, Chunks, Combining, Cursor, Error, ErrorKind, Extent, Interruption, Knowledge, Outgrown,
    Pipeline, Policy, Recovery, Report, Result, Run, Writer,
};

/// After this many late columns, one survey is cheaper than stopping for each.
const MOST_WIDENINGS: usize = 4;

pub(crate) enum Event {
    Rows(RecordBatch),
    /// An endless source has given records, or time has passed, but no row has come of it.
    Idle,
    /// The schema has new columns, which are null in the rows so far.
    Widened,
    /// The rows so far are void, and the schema may be new.
    Restarted,
}

/// Does `work` once more if a source that it opens was misled.
pub(crate) fn again_if_misled<T>(work: impl Fn() -> Result<T>) -> Result<T> {
    work().or_else(|error| if error.kind == ErrorKind::Misled { work() } else { Err(error) })
}

pub(crate) struct Execution {
    pipeline: Pipeline,
    planner: Planner,
    policy: Policy,
    bound: Bound,
    /// The next scan to start, when there is no `chunks`.
    pass: ScanRequest,
    chunks: Option<Chunks>,
    rejects: Rejects,
    /// In place of `rejects`, where this is one input of a larger run.
    shared_rejects: Option<SharedRejects>,
    widenings: usize,
}

impl Execution {
    pub(crate) fn plan(pipeline: &Pipeline, run: &Run, asked: Policy) -> Result<Self> {
        again_if_misled(|| Self::plan_once(pipeline, run, asked))
    }

    fn plan_once(pipeline: &Pipeline, run: &Run, asked: Policy) -> Result<Self> {
        let planner = with_stack(|| Planner::open(pipeline, run))?;
        run.check_rejects()?;
        let policy = asked.applied_to(&planner)?;
        if policy == Policy::Guess(Recovery::Verify) {
            planner.reader.confirm()?;
        }
        let bound = match policy {
            Policy::SurveyNeeded => planner.bind_to_needed()?,
            Policy::SurveyWhole => planner.bind_within(&Knowledge::default(), Extent::Whole)?,
            Policy::Guess(_) => planner.bind_within(&Knowledge::default(), Extent::Sample)?,
        };
        Ok(Self {
            pipeline: pipeline.clone(),
            planner,
            policy,
            bound,
            pass: ScanRequest {
                is_kept: asked == Policy::Guess(Recovery::Widen),
                ..ScanRequest::default()
            },
            chunks: None,
            rejects: Rejects::new(run),
            shared_rejects: None,
            widenings: 0,
        })
    }

    pub(crate) fn bound(&self) -> &Bound {
        &self.bound
    }

    /// Only before any row is asked for, and for a consumer whose schema stays the same.
    pub(crate) fn combine_with(&mut self, combining: Combining) {
        self.pass.combining = Some(combining);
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
        match &self.bound.knowledge.stopped_by {
            Some(error) if !self.planner.run.is_rejecting() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// What follows if the input outgrows the schema. None if that is no guess.
    fn recovery(&self) -> Option<Recovery> {
        match self.policy {
            Policy::Guess(recovery) if !self.bound.knowledge.is_complete() => Some(recovery),
            _ => None,
        }
    }

    /// Whether the consumer may yet be told that the schema is outgrown.
    pub(crate) fn may_report(&self) -> bool {
        self.recovery() == Some(Recovery::Report)
    }

    /// The next event; None once every row is out and the rejects are written.
    pub(crate) fn next(&mut self) -> Result<Option<Event>> {
        // Together with those of earlier shards, these rejects may be what ends the whole run.
        let is_part = self.planner.run.options().is_shard;
        let event = self.advance().or_else(|error| match error.kind {
            ErrorKind::Misled => self.reopen().map(Some),
            _ => Err(error),
        });
        event.inspect_err(|_| _ = is_part.then(|| self.rejects.close()))
    }

    /// Starts over with a reader that knows better.
    fn reopen(&mut self) -> Result<Event> {
        self.chunks = None;
        if !matches!(self.recovery(), Some(Recovery::Restart | Recovery::Widen)) {
            return Err(Error::outgrown());
        }
        self.planner.run.forget_counts_by_file();
        self.planner = Planner::open(&self.pipeline, &self.planner.run)?;
        self.restart(self.planner.bind_within(&Knowledge::default(), Extent::Whole)?)
    }

    /// The one loop in which a run goes on, widens its schema or starts over.
    fn advance(&mut self) -> Result<Option<Event>> {
        loop {
            self.planner.run.check()?;
            let chunk = match self.pull() {
                Ok(Some(chunk)) => chunk,
                Ok(None) if self.shared_rejects.is_some() => return Ok(None),
                Ok(None) => return self.rejects.finish().map(|()| None),
                Err(Interruption::Outgrown(outgrown)) => return self.recover(*outgrown).map(Some),
                Err(Interruption::Failed(error)) => return Err(error),
            };
            match self.account(chunk) {
                Ok(batch) if batch.num_rows() > 0 => return Ok(Some(Event::Rows(batch))),
                Ok(_) if self.is_endless() => return Ok(Some(Event::Idle)),
                Ok(_) => {}
                Err(error) if error.kind == ErrorKind::Cast => {
                    return self.restart_if_misled(error).map(Some);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn pull(&mut self) -> Result<Option<Chunk>, Interruption> {
        if self.chunks.is_none() {
            // After a scan that is resumed, only its probes would read the first records again.
            let is_last = match self.recovery() {
                None => true,
                Some(Recovery::Continue) => !self.bound.probes.exist(),
                Some(_) => false,
            };
            let pass = ScanRequest { is_last, ..self.pass.clone() };
            self.chunks = Some(self.planner.start(&self.bound, pass)?);
        }
        let chunk = self.chunks.as_mut().and_then(Iterator::next).transpose();
        chunk.map_err(|stop| stop.map_error(|error| error.in_file(self.planner.reader.name())))
    }

    fn recover(&mut self, Outgrown { found, resume }: Outgrown) -> Result<Event> {
        self.chunks = None;
        self.widenings += 1;
        let reader = &self.planner.reader;
        let recovery = match self.recovery() {
            None | Some(Recovery::Report) => return Err(Error::outgrown().in_file(reader.name())),
            Some(recovery) => recovery,
        };
        let known = self.bound.knowledge.merged(&found)?;
        let one_by_one = self.widenings <= MOST_WIDENINGS || reader.is_one_pass();
        let extent = if one_by_one && resume.is_some() { Extent::Sample } else { Extent::Whole };
        let next = self.planner.bind_within(&known, extent)?;
        match resume {
            Some(cursor) if self.rows_stand(recovery, &next)? => Ok(self.resume(next, cursor)),
            Some(cursor) if recovery == Recovery::Verify => {
                let whole = self.bound_to_whole(next)?;
                let records = self.records_read();
                self.planner.verify(&self.bound.knowledge, &whole.knowledge, records)?;
                Ok(self.resume(whole, cursor))
            }
            _ => self.restart(self.bound_to_whole(next)?),
        }
    }

    fn bound_to_whole(&self, bound: Bound) -> Result<Bound> {
        if bound.knowledge.is_complete() {
            return Ok(bound);
        }
        self.planner.bind_within(&bound.knowledge, Extent::Whole)
    }

    fn records_read(&self) -> u64 {
        let report = self.planner.run.report();
        report.rows_read - report.rows_skipped
    }

    /// Whether the consumer can keep the rows that it has, when the rest are bound as `next`.
    fn rows_stand(&self, recovery: Recovery, next: &Bound) -> Result<bool> {
        let (old, new) = (self.schema(), next.schema());
        let takes_schema = match recovery {
            Recovery::Continue => return Ok(true),
            Recovery::Widen => only_adds_nulls(old.fields(), new.fields()),
            Recovery::Restart | Recovery::Report | Recovery::Verify => old == new,
        };
        Ok(takes_schema
            && next.plan.inspected() == self.bound.plan.inspected()
            && next.plan.followed.is_superset(&self.bound.plan.followed)
            && !self.planner.reader.reinterprets(&self.bound.knowledge, &next.knowledge)?)
    }

    /// A value may only be bad because the guess was, and its column has another type further on.
    fn restart_if_misled(&mut self, error: Error) -> Result<Event> {
        let may_restart =
            !matches!(self.recovery(), None | Some(Recovery::Continue | Recovery::Verify));
        if !may_restart || self.planner.reader.is_one_pass() || self.rejects.is_closed() {
            return Err(error);
        }
        self.chunks = None;
        let whole = self.planner.bind_within(&self.bound.knowledge, Extent::Whole)?;
        match whole.plan.inspected() == self.bound.plan.inspected() {
            true => Err(error),
            false => self.restart(whole),
        }
    }

    fn resume(&mut self, next: Bound, cursor: Cursor) -> Event {
        self.bound = next;
        self.pass.from = Some(cursor);
        Event::Widened
    }

    fn restart(&mut self, whole: Bound) -> Result<Event> {
        if let Some(Recovery::Report | Recovery::Continue | Recovery::Verify) = self.recovery() {
            return Err(Error::outgrown());
        }
        self.bound = whole;
        self.policy = Policy::SurveyWhole;
        self.pass.from = None;
        self.rejects = Rejects::new(&self.planner.run);
        self.planner.run.update_report(|report| *report = Report::default());
        self.planner.run.forget_rejects_by_file();
        Ok(Event::Restarted)
    }

    /// Says that the source will be told when its records are written.
    pub(crate) fn await_output(&self) {
        if self.planner.reader.receipts().is_some_and(|receipts| receipts.forgets()) {
            self.planner.run.reads_a_queue();
        }
    }

    /// Tells the source that the records so far are durable.
    pub(crate) fn acknowledge(&self) -> Result<()> {
        let records = self.records_read();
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

    /// Counts a chunk and sets its faults aside.
    fn account(&mut self, mut chunk: Chunk) -> Result<RecordBatch> {
        let (faults, counts) = (std::mem::take(&mut chunk.faults), chunk.counts);
        let (rejected, written) = (faults.len() as u64, chunk.batch.num_rows() as u64);
        // Of a document's fragments, only the last counts.
        let last = chunk.batch.schema_ref().fields().last();
        let open_paths =
            last.filter(|last| last.name() == OPEN_PATH).and(chunk.batch.columns().last());
        let whole = open_paths.map_or(written, |paths| paths.null_count() as u64);
        if rejected > 0 {
            self.planner.run.count_rejected(&faults);
        }
        self.planner.run.update_report(|report| {
            report.rows_read += counts.records + counts.skipped;
            report.rows_added += counts.added;
            report.rows_skipped += counts.skipped;
            report.rows_rejected += rejected;
            report.rows_written += whole;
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
        match &self.pass.combining {
            Some(combining) if written > 0 && !chunk.is_combined => {
                Ok(combining.apply_to(chunk)?.batch)
            }
            _ => Ok(chunk.batch),
        }
    }
}

/// Whether rows read as `old` become what they would have been as `new` by adding nulls.
fn only_adds_nulls(old: &Fields, new: &Fields) -> bool {
    fn grows(old: &DataType, new: &DataType) -> bool {
        match (old, new) {
            (DataType::Null, _) => true,
            (DataType::Struct(old), DataType::Struct(new)) => only_adds_nulls(old, new),
            (DataType::List(old), DataType::List(new)) => grows(old.data_type(), new.data_type()),
            (DataType::Map(old, _), DataType::Map(new, _)) => {
                grows(old.data_type(), new.data_type())
            }
            _ => old == new,
        }
    }
    let new: foldhash::HashMap<_, _> = new.iter().map(|f| (f.name(), f.data_type())).collect();
    old.iter().all(|field| new.get(field.name()).is_some_and(|new| grows(field.data_type(), new)))
}
