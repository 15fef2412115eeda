//! The loops over a database's rows. Which statements to send is the caller's business, and so is
//! the connection to PostgreSQL.

pub mod mysql;
pub mod postgres;
pub mod sqlite;

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", without_statement(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the table changed while it was read")]
    Changed,
    #[error("the server sent a malformed row")]
    Malformed,
    #[error("a column of {0} must be converted first")]
    Unsupported(DataType),
}

/// The statement is one that was written around the user's, and would only confuse.
fn without_statement(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}

/// Otherwise it stays bytes, among which the caller can find the bad rows.
fn text_if_valid(bytes: BinaryArray) -> ArrayRef {
    StringArray::try_from_binary(bytes.clone())
        .map_or_else(|_| Arc::new(bytes) as _, |text| Arc::new(text) as _)
}

/// Columns are named by their positions.
fn batch_of(columns: impl IntoIterator<Item = ArrayRef>) -> Result<RecordBatch> {
    let named = columns.into_iter().enumerate().map(|(at, column)| (at.to_string(), column, true));
    Ok(RecordBatch::try_from_iter_with_nullable(named)?)
}
