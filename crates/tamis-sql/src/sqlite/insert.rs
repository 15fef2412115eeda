//! Inserts Arrow rows, in SQLite's four types.

#![allow(unsafe_code)]

use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::error::ArrowError;
use rusqlite::types::{Assign, Null};
use rusqlite::{CachedStatement, Connection, Statement, ToSql, ffi};

use crate::{Error, Result};

/// Rows that share a statement share the cost of starting it.
const VALUES_PER_STATEMENT: usize = 1024;

/// Text of the batch that is being inserted, which SQLite need not copy twice.
struct Lent<'a>(&'a str);

impl ToSql for Lent<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        // SAFETY: only `insert` binds these, to a `Borrower` that it drops while it still borrows
        // the batch.
        unsafe { assign.assign_text(self.0, ffi::SQLITE_STATIC()) }
    }
}

/// A statement that lets go of what it was lent when it is dropped.
struct Borrower<'a>(CachedStatement<'a>);

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        self.0.clear_bindings();
    }
}

pub(super) fn insert(connection: &Connection, head: &str, batch: &RecordBatch) -> Result<()> {
    let (width, mut next) = (batch.num_columns(), 0);
    if width == 0 {
        let cause = "a row needs at least one column".to_owned();
        return Err(ArrowError::InvalidArgumentError(cause).into());
    }
    let places = format!("({})", vec!["?"; width].join(","));
    for together in [VALUES_PER_STATEMENT.div_ceil(width), 1] {
        if next + together > batch.num_rows() {
            continue;
        }
        let statement = format!("{head} VALUES {}", vec![places.as_str(); together].join(","));
        let mut borrower = Borrower(connection.prepare_cached(&statement)?);
        while next + together <= batch.num_rows() {
            for (at, column) in batch.columns().iter().enumerate() {
                let rows = next..next + together;
                ColumnBinder { statement: &mut borrower.0, column, rows, at, width }.bind()?;
            }
            borrower.0.raw_execute()?;
            next += together;
        }
    }
    Ok(())
}

/// Binds some rows of the column `at` of `width`.
struct ColumnBinder<'a, 'b> {
    statement: &'a mut Statement<'b>,
    column: &'a dyn Array,
    rows: Range<usize>,
    at: usize,
    width: usize,
}

impl ColumnBinder<'_, '_> {
    fn bind(self) -> Result<()> {
        let column = self.column;
        match column.data_type() {
            DataType::Int64 => {
                let integers = column.as_primitive::<Int64Type>();
                self.each(|row| integers.value(row))
            }
            DataType::Float64 => {
                let reals = column.as_primitive::<Float64Type>();
                self.each(|row| reals.value(row))
            }
            DataType::Utf8 => {
                let texts = column.as_string::<i32>();
                self.each(|row| Lent(texts.value(row)))
            }
            DataType::Binary => {
                let blobs = column.as_binary::<i32>();
                self.each(|row| blobs.value(row))
            }
            other => Err(Error::Unsupported(other.clone())),
        }
    }

    fn each<T: ToSql>(self, value: impl Fn(usize) -> T) -> Result<()> {
        let nulls = self.column.nulls();
        for (row, place) in self.rows.zip((self.at + 1..).step_by(self.width)) {
            match nulls {
                Some(nulls) if nulls.is_null(row) => self.statement.raw_bind_parameter(place, Null),
                _ => self.statement.raw_bind_parameter(place, value(row)),
            }?;
        }
        Ok(())
    }
}
