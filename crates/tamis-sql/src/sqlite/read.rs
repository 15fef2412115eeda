//! A statement's rows as Arrow, in SQLite's four types.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, Float64Builder, Int64Builder, RecordBatch};
use arrow::datatypes::DataType;
use rusqlite::Rows;
use rusqlite::types::{Type, ValueRef};

use crate::{Error, Result, batch_of, text_if_valid};

const BATCH_BYTES: usize = 2 << 20;

enum Builder {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Bytes(BinaryBuilder, Type),
}

impl Builder {
    fn new(kind: &DataType) -> Result<Self> {
        Ok(match kind {
            DataType::Int64 => Self::Integers(Int64Builder::new()),
            DataType::Float64 => Self::Reals(Float64Builder::new()),
            DataType::Utf8 => Self::Bytes(BinaryBuilder::new(), Type::Text),
            DataType::Binary => Self::Bytes(BinaryBuilder::new(), Type::Blob),
            other => return Err(Error::Unsupported(other.clone())),
        })
    }

    /// Gives about the size that it took.
    #[inline]
    fn add(&mut self, value: ValueRef) -> Result<usize> {
        match (self, value) {
            (Self::Integers(all), ValueRef::Integer(value)) => all.append_value(value),
            (Self::Reals(all), ValueRef::Real(value)) => all.append_value(value),
            (Self::Reals(all), ValueRef::Integer(value)) if value.unsigned_abs() <= 1 << 53 => {
                all.append_value(value as f64);
            }
            (Self::Bytes(all, Type::Text), ValueRef::Text(bytes))
            | (Self::Bytes(all, Type::Blob), ValueRef::Blob(bytes)) => {
                all.append_value(bytes);
                return Ok(4 + bytes.len());
            }
            (Self::Integers(all), ValueRef::Null) => all.append_null(),
            (Self::Reals(all), ValueRef::Null) => all.append_null(),
            (Self::Bytes(all, _), ValueRef::Null) => all.append_null(),
            _ => return Err(Error::Changed),
        }
        Ok(8)
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Integers(all) => Arc::new(all.finish()),
            Self::Reals(all) => Arc::new(all.finish()),
            Self::Bytes(all, Type::Text) => text_if_valid(all.finish()),
            Self::Bytes(all, _) => Arc::new(all.finish()),
        }
    }
}

/// Stops early once `give` says false.
pub(super) fn read(
    mut rows: Rows,
    types: &[DataType],
    give: impl Fn(RecordBatch) -> bool,
) -> Result<()> {
    let mut columns = types.iter().map(Builder::new).collect::<Result<Vec<_>>>()?;
    loop {
        let mut size = 0;
        while size < BATCH_BYTES
            && let Some(row) = rows.next()?
        {
            for (at, column) in columns.iter_mut().enumerate() {
                size += column.add(row.get_ref(at)?)?;
            }
        }
        if size == 0 || !give(batch_of(columns.iter_mut().map(Builder::finish))?) {
            return Ok(());
        }
    }
}
