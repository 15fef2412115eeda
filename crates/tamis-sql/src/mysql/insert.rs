//! Inserts Arrow rows as bound values, many to a statement.

use std::time::Duration;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt64Type};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Params, Value};

use super::{Error, Result, within};

const VALUES_PER_STATEMENT: usize = 4096;
/// Well below any usual `max_allowed_packet`. A longer row has a statement to itself.
const BYTES_PER_STATEMENT: u64 = 512 << 10;
/// The server's number for "Data truncated", which even strict mode may give as a mere note.
const TRUNCATED: u16 = 1265;

pub(super) async fn insert(
    server: &mut Conn,
    head: &str,
    batches: &[RecordBatch],
    limit: Option<Duration>,
) -> Result<()> {
    let Some(width) = batches.first().map(RecordBatch::num_columns) else { return Ok(()) };
    let (mut values, mut bytes) = (Vec::new(), 0);
    for batch in batches {
        for at in 0..batch.num_rows() {
            let row = batch.columns().iter().map(|column| value(column.as_ref(), at));
            let row = row.collect::<Result<Vec<Value>>>()?;
            let row_bytes: u64 = row.iter().map(Value::bin_len).sum();
            if values.len() >= VALUES_PER_STATEMENT || bytes + row_bytes > BYTES_PER_STATEMENT {
                within(limit, send(server, head, width, std::mem::take(&mut values))).await?;
                bytes = 0;
            }
            values.extend(row);
            bytes += row_bytes;
        }
    }
    within(limit, send(server, head, width, values)).await
}

async fn send(server: &mut Conn, head: &str, width: usize, values: Vec<Value>) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let places = format!("({})", vec!["?"; width].join(","));
    let rows = vec![places.as_str(); values.len() / width].join(",");
    server.exec_drop(format!("{head} VALUES {rows}"), Params::Positional(values)).await?;
    if server.get_warnings() == 0 {
        return Ok(());
    }
    let warnings: Vec<(Value, u16, Vec<u8>)> = server.query("SHOW WARNINGS").await?;
    match warnings.into_iter().find(|(_, code, _)| *code == TRUNCATED) {
        Some((_, code, message)) => {
            Err(Error { code, message: String::from_utf8_lossy(&message).into_owned() })
        }
        None => Ok(()),
    }
}

fn value(column: &dyn Array, row: usize) -> Result<Value> {
    Ok(match column.data_type() {
        _ if column.is_null(row) => Value::NULL,
        DataType::Int64 => Value::Int(column.as_primitive::<Int64Type>().value(row)),
        DataType::UInt64 => Value::UInt(column.as_primitive::<UInt64Type>().value(row)),
        DataType::Float64 => Value::Double(column.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => Value::Bytes(column.as_string::<i32>().value(row).as_bytes().to_vec()),
        DataType::Binary => Value::Bytes(column.as_binary::<i32>().value(row).to_vec()),
        other => return Err(crate::Error::Unsupported(other.clone()).into()),
    })
}
