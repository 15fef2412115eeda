//! Finishes the work of compiled user code: the rows that its expressions have left open go to the
//! code itself, and its answers are put among theirs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{interleave_record_batch, take, take_arrays};
use tamis_plan::{BatchFunction, Mapped, Precomputed, Records, UserError, Verdicts};

use crate::schemas::{merge, widen};
use crate::steps::batch_of;

/// The rows whose verdict is null.
pub(crate) fn open_rows(verdict: &ArrayRef) -> UInt32Array {
    let Some(nulls) = verdict.nulls() else { return UInt32Array::from_iter_values([]) };
    UInt32Array::from_iter_values((!nulls.inner()).set_indices_u32())
}

/// The verdicts on all rows, from those on the `open` ones. The others were kept by expressions.
pub(crate) fn with_decided(
    mut verdicts: Verdicts,
    open: &UInt32Array,
    verdict: &ArrayRef,
    stop_at_failure: bool,
) -> Verdicts {
    for refusal in &mut verdicts.refusals {
        refusal.failure.row = open.value(refusal.failure.row) as usize;
    }
    let first_failure = verdicts.refusals.first().filter(|_| stop_at_failure);
    let end = first_failure.map_or(verdict.len(), |refusal| refusal.failure.row);
    let mut kept = verdicts.kept.iter().map(|at| open.value(*at as usize)).peekable();
    let is_kept = |row: &u32| verdict.is_valid(*row as usize) || kept.next_if_eq(row).is_some();
    Verdicts { kept: (0..end as u32).filter(is_kept).collect(), ..verdicts }
}

/// What `function` makes of records whose columns are as [`Precomputed`] describes.
pub(crate) fn finish(
    precomputed: &Precomputed,
    function: &dyn BatchFunction,
    records: Records,
) -> Result<Mapped, UserError> {
    let schema = &precomputed.schema;
    let failed = |error: crate::Error| Arc::new(error) as UserError;
    let (verdict, rest) = records.batch.columns().split_last().expect("a verdict");
    let (rows, reads) = (verdict.len(), rest.len() - schema.fields().len());
    let made = batch_of(schema, rest[reads..].to_vec(), rows).map_err(failed)?;
    let open = open_rows(verdict);
    if open.is_empty() {
        let verdicts = Verdicts { kept: (0..rows as u32).collect(), ..Verdicts::default() };
        return Ok(Mapped { batch: made, verdicts: Some(verdicts) });
    }
    let seen = shown(precomputed, &records.batch);
    let all = Records { batch: seen, keys: records.keys[..reads].into(), ..records.clone() };
    let fits = |called: &Mapped| {
        merge(schema.fields(), called.batch.schema_ref().fields())
            .is_ok_and(|all| all == *schema.fields())
    };
    let called = function.call(only(&all, &open).map_err(failed)?).ok().filter(fits);
    let called = called.and_then(|called| called.verdicts.zip(widen(&called.batch, schema).ok()));
    let Some((verdicts, answers)) = called else {
        // Such as an integer that has outgrown 64 bits, after which the column has another type.
        return function.call(all);
    };
    let verdicts = with_decided(verdicts, &open, verdict, records.stop_at_failure);
    let mut answered = 0..;
    let places = verdicts.kept.iter().map(|row| match verdict.is_valid(*row as usize) {
        true => (0, *row as usize),
        false => (1, answered.next().expect("endless")),
    });
    let places: Vec<_> = places.collect();
    let batch = match schema.fields().is_empty() {
        true => batch_of(schema, Vec::new(), places.len()),
        false => interleave_record_batch(&[&made, &answers], &places).map_err(Into::into),
    };
    Ok(Mapped { batch: batch.map_err(failed)?, verdicts: Some(verdicts) })
}

/// The columns that the code itself is shown.
pub(crate) fn shown(precomputed: &Precomputed, batch: &RecordBatch) -> RecordBatch {
    let reads = batch.num_columns() - precomputed.schema.fields().len() - 1;
    batch.project(&Vec::from_iter(0..reads)).expect("its own columns")
}

/// These rows, even of a batch without columns.
pub(crate) fn rows_of(batch: &RecordBatch, rows: &UInt32Array) -> crate::Result<RecordBatch> {
    batch_of(batch.schema_ref(), take_arrays(batch.columns(), rows, None)?, rows.len())
}

fn only(records: &Records, rows: &UInt32Array) -> crate::Result<Records> {
    Ok(Records {
        batch: rows_of(&records.batch, rows)?,
        numbers: take(&records.numbers, rows, None)?.as_primitive().clone(),
        json: None,
        ..records.clone()
    })
}
