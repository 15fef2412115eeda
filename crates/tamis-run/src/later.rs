//! What follows the scan, on the consuming thread and in file order.

use std::sync::Arc;

use arrow::array::{UInt32Array, UInt64Array};
use tamis_expr::convert::Spellings;
use tamis_expr::with_stack;
use tamis_plan::{Barrier, BatchFunction, Program, Records, Refusal, UserError, Verdicts};

use crate::explode::explode;
use crate::planner::Bound;
use crate::steps::{self, batch_of};
use crate::{Chunk, Chunks, Error, ErrorKind, Result, Run, Stop};

/// The most rows that user code is handed as objects at once.
const PREDICATE_ROWS: usize = 2048;

/// Chains a barrier and the program after it onto `input`.
pub(crate) fn follow(
    input: Chunks,
    barrier: Barrier,
    program: Program,
    spellings: Arc<dyn Spellings>,
    run: &Run,
    rejecting: bool,
) -> Chunks {
    let source = Arc::clone(&program.source);
    let chunks: Chunks = match barrier {
        Barrier::StageEnd(_) => input,
        Barrier::Limit { rows, offset } => limit(input, rows, offset),
        Barrier::Explode { column, keep_list } => {
            Box::new(input.flat_map(move |chunk| match chunk {
                Ok(chunk) => explode(chunk, column, keep_list, Arc::clone(&source)),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }))
        }
        Barrier::FilterWith { function, columns, schema } => {
            Box::new(in_pieces(input, PREDICATE_ROWS, run).map(move |chunk| {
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
    };
    let chunks =
        chunks.map(move |chunk| Ok(steps::apply(&program, chunk?, &*spellings, rejecting)?));
    until_stopped(Box::new(chunks), rejecting)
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
            chunk.settle_faults(rejecting);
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
) -> impl Iterator<Item = Result<Chunk, Stop>> + use<> {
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
