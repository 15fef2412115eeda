//! DataFusion's expressions over a chunk whose text is as its source gave it.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{and_kleene, cast, take};
use arrow::datatypes::{DataType, Schema};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use tamis_run::Result;

use super::unnamed;
use crate::session::failed;

/// A plain column stays as it is.
pub(super) fn values(
    expr: &PhysicalExprRef,
    batch: &RecordBatch,
    schema: &Schema,
) -> Result<ArrayRef> {
    if let Some(column) = expr.downcast_ref::<Column>() {
        return Ok(batch.column(column.index()).clone());
    }
    let read: Vec<_> = collect_columns(expr).iter().map(Column::index).collect();
    let evaluate = |column: &dyn Fn(usize) -> ArrayRef, rows: usize| -> Result<ArrayRef> {
        let mut columns = vec![new_null_array(&DataType::Null, rows); schema.fields().len()];
        for at in &read {
            columns[*at] = cast(&column(*at), schema.field(*at).data_type())?;
        }
        expr.evaluate(&unnamed(columns, rows)?).and_then(|own| own.into_array(rows)).map_err(failed)
    };
    // Each text of a dictionary is looked at once. One that fails may be in no row.
    if let [only] = read[..]
        && let Some(coded) = batch.column(only).as_any_dictionary_opt()
        && coded.null_count() == 0
        && coded.values().len() < coded.len()
        && !is_volatile(expr)
        && let Ok(results) = evaluate(&|_| coded.values().clone(), coded.values().len())
    {
        return Ok(take(&results, coded.keys(), None)?);
    }
    evaluate(&|at| batch.column(at).clone(), batch.num_rows())
}

/// The same in the type that the expression has.
pub(super) fn typed_values(
    expr: &PhysicalExprRef,
    batch: &RecordBatch,
    schema: &Schema,
) -> Result<ArrayRef> {
    Ok(cast(&values(expr, batch, schema)?, &expr.data_type(schema).map_err(failed)?)?)
}

pub(super) fn mask(
    condition: &PhysicalExprRef,
    batch: &RecordBatch,
    schema: &Schema,
) -> Result<BooleanArray> {
    let of =
        |expr| Ok(cast(&values(expr, batch, schema)?, &DataType::Boolean)?.as_boolean().clone());
    let both =
        |one: Result<BooleanArray>, other: Result<BooleanArray>| Ok(and_kleene(&one?, &other?)?);
    match split_conjunction(condition).into_iter().map(of).reduce(both) {
        Some(Ok(mask)) => Ok(mask),
        // Taken whole, an earlier part may keep a later one from the rows on which it fails.
        _ => of(condition),
    }
}
