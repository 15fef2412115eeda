//! The rows of a query, as batches. It is a prepared statement, so that numbers are not spelt out.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{
    ArrayRef, BinaryBuilder, Float32Builder, Float64Builder, Int64Builder, RecordBatch,
    UInt64Builder,
};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Value};

use super::{Result, within};
use crate::batch_of;

const BATCH_BYTES: usize = 1 << 20;
/// What a value takes in a batch, apart from any text.
const VALUE_BYTES: usize = 8;

/// Stops early if `give` returns false.
pub(super) async fn read(
    server: &mut Conn,
    query: String,
    limit: Option<Duration>,
    give: impl Fn(RecordBatch) -> bool,
) -> Result<()> {
    let mut result = within(limit, server.exec_iter(query, ())).await?;
    let mut builders: Vec<Builder> = result.columns_ref().iter().map(Builder::new).collect();
    let mut held_bytes = 0;
    while let Some(row) = within(limit, result.next()).await? {
        for (builder, value) in builders.iter_mut().zip(&row.unwrap()) {
            held_bytes += builder.add(value)?;
        }
        if held_bytes >= BATCH_BYTES {
            held_bytes = 0;
            if !give(batch_of(builders.iter_mut().map(Builder::finish))?) {
                return Ok(());
            }
        }
    }
    if held_bytes > 0 {
        give(batch_of(builders.iter_mut().map(Builder::finish))?);
    }
    Ok(())
}

/// Dates and times become text, since they may not exist.
enum Builder {
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Date(BinaryBuilder),
    Bytes(BinaryBuilder),
}

impl Builder {
    fn new(column: &Column) -> Self {
        match column.column_type() {
            ColumnType::MYSQL_TYPE_TINY
            | ColumnType::MYSQL_TYPE_SHORT
            | ColumnType::MYSQL_TYPE_YEAR
            | ColumnType::MYSQL_TYPE_INT24
            | ColumnType::MYSQL_TYPE_LONG
            | ColumnType::MYSQL_TYPE_LONGLONG => {
                match column.flags().contains(ColumnFlags::UNSIGNED_FLAG) {
                    true => Self::Unsigned(UInt64Builder::new()),
                    false => Self::Signed(Int64Builder::new()),
                }
            }
            ColumnType::MYSQL_TYPE_FLOAT => Self::Float(Float32Builder::new()),
            ColumnType::MYSQL_TYPE_DOUBLE => Self::Double(Float64Builder::new()),
            ColumnType::MYSQL_TYPE_DATE | ColumnType::MYSQL_TYPE_NEWDATE => {
                Self::Date(BinaryBuilder::new())
            }
            _ => Self::Bytes(BinaryBuilder::new()),
        }
    }

    /// Gives roughly how many bytes that took.
    #[inline]
    fn add(&mut self, value: &Value) -> crate::Result<usize> {
        match (self, value) {
            (Self::Bytes(all), Value::Bytes(bytes)) => {
                all.append_value(bytes);
                return Ok(VALUE_BYTES + bytes.len());
            }
            (Self::Signed(all), &Value::Int(number)) => all.append_value(number),
            // The client gives an unsigned number as a signed one wherever it fits.
            (Self::Unsigned(all), &Value::Int(number)) => all.append_value(number as u64),
            (Self::Unsigned(all), &Value::UInt(number)) => all.append_value(number),
            (Self::Float(all), &Value::Float(number)) => all.append_value(number),
            (Self::Double(all), &Value::Double(number)) => all.append_value(number),
            (Self::Date(all), &Value::Date(year, month, day, ..)) => {
                all.append_value(date(year, month, day));
            }
            (Self::Bytes(all), &Value::Date(year, month, day, hour, minute, second, micros)) => {
                let mut text = [b' '; 26];
                text[..10].copy_from_slice(&date(year, month, day));
                text[11..].copy_from_slice(&clock(hour.into(), minute, second, micros));
                all.append_value(if micros == 0 { &text[..19] } else { &text[..] });
            }
            (Self::Bytes(all), &Value::Time(is_negative, days, hour, minute, second, micros)) => {
                let hours = days * 24 + u32::from(hour);
                let sign = if is_negative { "-" } else { "" };
                let hundreds = if hours < 100 { String::new() } else { (hours / 100).to_string() };
                let rest = clock(hours, minute, second, micros);
                all.append_value([sign.as_bytes(), hundreds.as_bytes(), &rest[..]].concat());
            }
            (builder, Value::NULL) => builder.add_null(),
            _ => return Err(crate::Error::Malformed),
        }
        Ok(VALUE_BYTES)
    }

    fn add_null(&mut self) {
        match self {
            Self::Signed(all) => all.append_null(),
            Self::Unsigned(all) => all.append_null(),
            Self::Float(all) => all.append_null(),
            Self::Double(all) => all.append_null(),
            Self::Date(all) | Self::Bytes(all) => all.append_null(),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Signed(all) => Arc::new(all.finish()),
            Self::Unsigned(all) => Arc::new(all.finish()),
            Self::Float(all) => Arc::new(all.finish()),
            Self::Double(all) => Arc::new(all.finish()),
            Self::Date(all) | Self::Bytes(all) => Arc::new(all.finish()),
        }
    }
}

/// The last two digits.
fn two_digits(value: u32) -> [u8; 2] {
    [value / 10 % 10, value % 10].map(|digit| b'0' + digit as u8)
}

fn date(year: u16, month: u8, day: u8) -> [u8; 10] {
    let parts = [u32::from(year / 100), u32::from(year), u32::from(month), u32::from(day)];
    let [[a, b], [c, d], [e, f], [g, h]] = parts.map(two_digits);
    [a, b, c, d, b'-', e, f, b'-', g, h]
}

fn clock(hours: u32, minute: u8, second: u8, micros: u32) -> [u8; 15] {
    let [[a, b], [c, d], [e, f]] = [hours, u32::from(minute), u32::from(second)].map(two_digits);
    let [[g, h], [i, j], [k, l]] = [micros / 10_000, micros / 100, micros].map(two_digits);
    [a, b, b':', c, d, b':', e, f, b'.', g, h, i, j, k, l]
}
