use arrow::array::RecordBatch;
use tamis_expr::excerpt;
use tamis_expr::render::value_text;
use tamis_run::Error;

/// The error for a value that a format cannot hold.
pub(crate) fn unwritable(batch: &RecordBatch, column: usize, row: usize, why: &str) -> Error {
    let text = value_text(batch.column(column), row);
    Error::sink(format!("cannot write {}: {why}", excerpt(&text)))
        .in_column(batch.schema_ref().field(column).name())
        .text(text)
}
