//! Calls user code on the consuming thread, with the rows in file order.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array, UInt64Array};
use arrow::datatypes::SchemaRef;
use tamis_plan::{BatchFunction, Records, Refusal, RowPredicate, UserError, Verdicts};

use crate::later::until_stopped;
use crate::planner::Bound;
use crate::precomputed::{self, open_rows, rows_of, with_decided};
use crate::steps::batch_of;
use crate::{Chunk, Chunks, Error, ErrorKind, Interruption, Result, Run, Scan};

/// The most rows that user code is handed as objects at once.
const PREDICATE_ROWS: usize = 2048;

/// A user's filter, which is shown `columns` as `schema`.
pub(crate) struct Filter {
    pub function: Arc<dyn RowPredicate>,
    pub columns: Vec<usize>,
    pub schema: SchemaRef,
    /// If it is compiled, the column that is null in the rows that it still has to see.
    pub verdict: Option<usize>,
}

impl Filter {
    pub(crate) fn after(self, input: Chunks, scan: &Scan) -> Chunks {
        let (stop_at_failure, verdict) = (!scan.passes_faults(), self.verdict);
        let is_decided = move |batch: &RecordBatch| {
            verdict.is_some_and(|column| batch.column(column).null_count() == 0)
        };
        let rows = move |batch: &_| if is_decided(batch) { usize::MAX } else { PREDICATE_ROWS };
        Box::new(in_pieces(input, rows, &scan.run).map(move |chunk| {
            let mut chunk = chunk?;
            if !is_decided(&chunk.batch) {
                let seen = self.columns.iter().map(|at| Arc::clone(chunk.batch.column(*at)));
                let seen = batch_of(&self.schema, seen.collect(), chunk.batch.num_rows())?;
                let verdicts = self.test(&chunk.batch, &seen, stop_at_failure)?;
                // A reject shows the columns by the names that the function knows.
                let all = std::mem::replace(&mut chunk.batch, seen);
                let kept = note_failures(&mut chunk, "FilterRows", verdicts);
                chunk.batch = all;
                chunk.take(&kept);
            }
            Ok(chunk)
        }))
    }

    fn test(
        &self,
        batch: &RecordBatch,
        seen: &RecordBatch,
        stop_at_failure: bool,
    ) -> Result<Verdicts> {
        let test = |rows: &RecordBatch| {
            let verdicts = self.function.test(rows, stop_at_failure);
            verdicts.map_err(|cause| Error::user("FilterRows", cause))
        };
        let Some(verdict) = self.verdict.map(|column| batch.column(column)) else {
            return test(seen);
        };
        let open = open_rows(verdict);
        let verdicts = test(&rows_of(seen, &open)?)?;
        Ok(with_decided(verdicts, &open, verdict, stop_at_failure))
    }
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
    let precomputed = bound.plan.precomputed.clone().and_then(Result::ok);
    let (is_compiled, most_rows) = (precomputed.is_some(), function.batch_rows());
    let rows = move |batch: &RecordBatch| match batch.columns().last() {
        Some(verdict) if is_compiled && verdict.null_count() == 0 => usize::MAX,
        _ => most_rows,
    };
    let chunks = in_pieces(input, rows, run).map(move |chunk| {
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
        let mapped = match &precomputed {
            Some(precomputed) => {
                chunk.batch = precomputed::shown(precomputed, &chunk.batch);
                precomputed::finish(precomputed, &*function, records)
            }
            None => function.call(records),
        };
        let mapped = mapped.map_err(&failed)?;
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

fn in_pieces<F: Fn(&RecordBatch) -> usize>(
    mut input: Chunks,
    most_rows: F,
    run: &Run,
) -> impl Iterator<Item = Result<Chunk, Interruption>> + use<F> {
    let (mut rest, run) = (None, run.clone());
    std::iter::from_fn(move || {
        let chunk = rest.take().map(Ok).or_else(|| input.next())?;
        // The input's error comes first, since it may be what has cancelled the run.
        let chunk = chunk.and_then(|chunk| Ok(run.check().map(|()| chunk)?));
        Some(chunk.map(|mut chunk: Chunk| {
            let rows = most_rows(&chunk.batch);
            if chunk.batch.num_rows() <= rows {
                return chunk;
            }
            let front = chunk.split_front(rows);
            rest = Some(chunk);
            front
        }))
    })
}
