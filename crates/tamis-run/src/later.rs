//! What follows the scan. Limits and user code see the rows in file order, on the consuming thread.
//! The rest runs on the workers, and its chunks come back in that order.

use std::sync::Arc;

use arrow::array::{UInt32Array, UInt64Array};
use arrow::datatypes::SchemaRef;
use tamis_expr::convert::Spellings;
use tamis_expr::with_stack;
use tamis_plan::{
    Barrier, BatchFunction, Program, Records, Refusal, RowPredicate, UserError, Verdicts,
};

use crate::explode::{Explode, Portion};
use crate::planner::Bound;
use crate::sizes::bytes_in;
use crate::steps::{self, batch_of};
use crate::{Chunk, Chunks, Combining, Error, ErrorKind, Interruption, Pool, Result, Run, Scan};

/// The most rows that user code is handed as objects at once.
const PREDICATE_ROWS: usize = 2048;
/// A smaller chunk takes less time than handing it to a worker does.
const LEAST_SHARED_BYTES: usize = 16 << 10;

/// Chains each barrier and the program after it onto `input`, which is what `scan` gives. The last
/// program's rows go to the scan's combiner.
///
/// Keeping the workers busy takes several chunks at once, so they are used only for as long as the
/// input can be read ahead unnoticed: see [`crate::Reader::can_read_ahead`].
pub(crate) fn follow(
    input: Chunks,
    later: Vec<(Barrier, Program)>,
    scan: &Scan,
    can_read_ahead: bool,
) -> Chunks {
    let (run, rejecting) = (&scan.run, scan.passes_faults());
    let mut uses_workers = can_read_ahead && run.threads() > 1;
    let mut chunks = input;
    let mut later = later.into_iter().peekable();
    while let Some((barrier, program)) = later.next() {
        let mut programs = vec![program];
        // The end of a stage needs no order, so a chunk stays on its thread.
        while let Some((_, next)) = later.next_if(|(next, _)| matches!(next, Barrier::StageEnd(_)))
        {
            programs.push(next);
        }
        let row_work = RowWork {
            programs,
            spellings: Arc::clone(&scan.spellings),
            rejecting,
            combining: if later.peek().is_none() { scan.combining.clone() } else { None },
        };
        let output = match barrier {
            Barrier::StageEnd(_) => row_work.after(chunks, run, uses_workers),
            Barrier::Limit { rows, offset } => {
                row_work.after(limit(chunks, rows, offset), run, uses_workers)
            }
            Barrier::Explode { column, keep_list } => {
                let schema = Arc::clone(&row_work.programs[0].source);
                let explode = Explode { column, keep_list, schema };
                row_work.after_explode(chunks, explode, run, uses_workers)
            }
            Barrier::FilterWith { function, columns, schema } => {
                // Reading ahead would call it for rows that may never be asked for.
                uses_workers = false;
                let kept = filtered(chunks, function, columns, schema, scan);
                row_work.after(kept, run, uses_workers)
            }
        };
        chunks = until_stopped(output, rejecting);
    }
    chunks
}

/// What is done to rows between two barriers. Any thread can do it, to chunks in any order.
struct RowWork {
    programs: Vec<Program>,
    spellings: Arc<dyn Spellings>,
    rejecting: bool,
    combining: Option<Combining>,
}

impl RowWork {
    fn apply(&self, mut chunk: Chunk) -> Result<Chunk> {
        for program in &self.programs {
            chunk = steps::apply(program, chunk, &*self.spellings, self.rejecting)?;
        }
        match &self.combining {
            Some(combining) => combining.apply_to(chunk),
            None => Ok(chunk),
        }
    }

    fn after(self, input: Chunks, run: &Run, uses_workers: bool) -> Chunks {
        let has_steps = self.programs.iter().any(|program| !program.steps.is_empty());
        let is_shared = move |chunk: &Chunk| uses_workers && has_steps && is_large(chunk);
        Box::new(Pool::try_each(run, input, is_shared, move |chunk| self.apply(chunk)))
    }

    /// Two rounds of jobs, so that the portions of a single chunk are shared out too.
    fn after_explode(
        self,
        input: Chunks,
        explode: Explode,
        run: &Run,
        uses_workers: bool,
    ) -> Chunks {
        let cutter = explode.clone();
        let is_shared = move |chunk: &Chunk| uses_workers && is_large(chunk);
        let cut = Pool::try_each(run, input, is_shared, move |chunk| Ok(cutter.cut(chunk)));
        let portions = cut.flat_map(|cut| {
            let failure = cut.as_ref().err().cloned();
            cut.into_iter().flatten().map(Ok).chain(failure.map(Err))
        });
        Box::new(Pool::try_each(
            run,
            portions,
            move |portion: &Portion| is_shared(&portion.parents),
            move |portion| self.apply(explode.make_rows(portion)?),
        ))
    }
}

fn is_large(chunk: &Chunk) -> bool {
    bytes_in(&chunk.batch) >= LEAST_SHARED_BYTES
}

/// The rows that a user's function keeps, when it is shown `columns` as `schema`.
fn filtered(
    input: Chunks,
    function: Arc<dyn RowPredicate>,
    columns: Vec<usize>,
    schema: SchemaRef,
    scan: &Scan,
) -> Chunks {
    let rejecting = scan.passes_faults();
    Box::new(in_pieces(input, PREDICATE_ROWS, &scan.run).map(move |chunk| {
        let mut chunk = chunk?;
        let seen = columns.iter().map(|at| Arc::clone(chunk.batch.column(*at))).collect();
        let seen = batch_of(&schema, seen, chunk.batch.num_rows())?;
        let verdicts = function.test(&seen, !rejecting);
        let verdicts = verdicts.map_err(|cause| Error::user("FilterRows", cause))?;
        let kept = note_failures(&mut chunk, "FilterRows", verdicts);
        chunk.take(&kept);
        Ok(chunk)
    }))
}

/// A stage's input. Each stage holds the one before it, so a user's loop can make the chain as deep
/// as it likes.
struct Link(Chunks);

impl Drop for Link {
    fn drop(&mut self) {
        with_stack(|| self.0 = Box::new(std::iter::empty()));
    }
}

/// Ends the stream after an error, or a fault that will become one.
pub(crate) fn until_stopped(input: Chunks, rejecting: bool) -> Chunks {
    let mut input = Some(Link(input));
    Box::new(std::iter::from_fn(move || {
        let mut chunk = with_stack(|| input.as_mut()?.0.next())?;
        if let Ok(chunk) = &mut chunk {
            chunk.order_faults(rejecting);
        }
        input.take_if(|_| chunk.as_ref().map_or(true, |chunk| chunk.stops_run(rejecting)));
        Some(chunk)
    }))
}

fn limit(input: Chunks, mut wanted: u64, mut offset: u64) -> Chunks {
    let mut input = Some(input);
    Box::new(std::iter::from_fn(move || {
        // Dropping the input stops its threads.
        input.take_if(|_| wanted == 0);
        Some(input.as_mut()?.next()?.map(|mut chunk| {
            let rows = chunk.batch.num_rows() as u64;
            let skip = offset.min(rows);
            let keep = wanted.min(rows - skip);
            (offset, wanted) = (offset - skip, wanted - keep);
            if wanted == 0 {
                chunk = chunk.split_front((skip + keep) as usize);
            }
            chunk.slice(skip as usize, keep as usize);
            chunk
        }))
    }))
}

/// The chunks that a user's function makes of `input`. Their schemas may differ.
pub(crate) fn mapped(
    input: Chunks,
    function: Arc<dyn BatchFunction>,
    bound: &Bound,
    run: &Run,
) -> Chunks {
    let (rejecting, layout) = (run.is_rejecting(), Arc::new(bound.layout.clone()));
    let keys: Arc<[_]> = bound.plan.passed_through().into();
    let name = format!("{}({function:?})", function.name());
    let (failed, ended) =
        (move |cause: UserError| Error::user(&name, cause), Arc::clone(&function));
    let failed_at_end = failed.clone();
    let finish = std::iter::once_with(move || {
        ended.finish().err().map(|cause| Err(failed_at_end(cause).into()))
    });
    let chunks = in_pieces(input, function.batch_rows(), run).map(move |chunk| {
        let mut chunk = chunk?;
        let before = chunk.batch.num_rows();
        if before == 0 {
            chunk.batch =
                arrow::array::RecordBatch::new_empty(Arc::new(arrow::datatypes::Schema::empty()));
            return Ok(chunk);
        }
        let origins = chunk.origins.as_ref().expect("lines are tracked");
        let records = Records {
            batch: chunk.batch.clone(),
            numbers: origins.records.clone(),
            json: if layout.records_are_json { origins.raw.clone() } else { None },
            layout: Arc::clone(&layout),
            keys: Arc::clone(&keys),
            stop_at_failure: !rejecting,
        };
        let mapped = function.call(records).map_err(&failed)?;
        let after = mapped.batch.num_rows();
        match mapped.verdicts {
            Some(verdicts) => {
                chunk.counts.added += verdicts.added;
                let kept = note_failures(&mut chunk, function.name(), verdicts);
                chunk.origins = chunk.origins.map(|origins| origins.take(&kept));
            }
            None => {
                chunk.counts.added += after.saturating_sub(before) as u64;
                // No row can be traced, so each counts as the batch's last and has no line.
                let last = UInt32Array::from_value(before as u32 - 1, after);
                chunk.origins = chunk.origins.map(|origins| crate::Origins {
                    lines: UInt64Array::new_null(after),
                    ..crate::Origins { raw: None, ..origins }.take(&last)
                });
            }
        }
        chunk.batch = mapped.batch;
        Ok(chunk)
    });
    until_stopped(Box::new(chunks.chain(finish.flatten())), rejecting)
}

fn note_failures(chunk: &mut Chunk, stage: &'static str, verdicts: Verdicts) -> UInt32Array {
    for Refusal { failure, is_verdict, cause, raw } in verdicts.refusals {
        let (row, fatal) = (failure.row, failure.fatal);
        let mut error = Error::from(failure);
        error.kind = if is_verdict { ErrorKind::Validation } else { ErrorKind::User };
        error.text.take_if(|text| text.is_empty());
        error.cause = cause;
        chunk.add_fault(row, stage, error, fatal);
        chunk.faults.last_mut().into_iter().zip(raw).for_each(|(fault, raw)| fault.raw = raw);
    }
    verdicts.kept.into()
}

fn in_pieces(
    mut input: Chunks,
    rows: usize,
    run: &Run,
) -> impl Iterator<Item = Result<Chunk, Interruption>> + use<> {
    let (mut rest, run) = (None, run.clone());
    std::iter::from_fn(move || {
        let chunk = rest.take().map(Ok).or_else(|| input.next())?;
        // The input's error comes first, since it may be what has cancelled the run.
        let chunk = chunk.and_then(|chunk| Ok(run.check().map(|()| chunk)?));
        Some(chunk.map(|mut chunk: Chunk| {
            if chunk.batch.num_rows() <= rows {
                return chunk;
            }
            let front = chunk.split_front(rows);
            rest = Some(chunk);
            front
        }))
    })
}
