use arrow::array::{Array, ArrowPrimitiveType, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type,
    Int32Type, Int64Type, Time64MicrosecondType, TimeUnit::Microsecond, TimestampMicrosecondType,
};

use super::{EPOCH_DAYS, EPOCH_MICROS};
use crate::{Error, Result};

/// Appends the value of a row, after its length.
type Put<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// The rows alone. Each column must have the type that stands for its target's.
pub fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let columns = batch.columns().iter().map(|column| Ok((column.nulls(), put(column)?)));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let mut out = Vec::with_capacity(batch.num_rows() * columns.len() * 16);
    for row in 0..batch.num_rows() {
        out.extend((columns.len() as u16).to_be_bytes());
        for (nulls, put) in &columns {
            match nulls {
                Some(nulls) if nulls.is_null(row) => out.extend((-1_i32).to_be_bytes()),
                _ => put(row, &mut out),
            }
        }
    }
    Ok(out)
}

fn put(column: &dyn Array) -> Result<Put<'_>> {
    Ok(match column.data_type() {
        DataType::Int16 => fixed::<Int16Type, _>(column, i16::to_be_bytes),
        DataType::Int32 => fixed::<Int32Type, _>(column, i32::to_be_bytes),
        DataType::Int64 => fixed::<Int64Type, _>(column, i64::to_be_bytes),
        DataType::Float32 => fixed::<Float32Type, _>(column, f32::to_be_bytes),
        DataType::Float64 => fixed::<Float64Type, _>(column, f64::to_be_bytes),
        DataType::Time64(Microsecond) => {
            fixed::<Time64MicrosecondType, _>(column, i64::to_be_bytes)
        }
        DataType::Date32 => {
            fixed::<Date32Type, _>(column, |days| days.saturating_sub(EPOCH_DAYS).to_be_bytes())
        }
        DataType::Timestamp(Microsecond, _) => {
            let write = |micros: i64| micros.saturating_sub(EPOCH_MICROS).to_be_bytes();
            fixed::<TimestampMicrosecondType, _>(column, write)
        }
        DataType::Boolean => {
            let truths = column.as_boolean();
            Box::new(|row, out| sized(&[truths.value(row).into()], out))
        }
        DataType::Utf8 => {
            let texts = column.as_string::<i32>();
            Box::new(|row, out| sized(texts.value(row).as_bytes(), out))
        }
        DataType::Binary => {
            let blobs = column.as_binary::<i32>();
            Box::new(|row, out| sized(blobs.value(row), out))
        }
        DataType::Decimal128(_, scale @ 0..) => {
            let numbers = column.as_primitive::<Decimal128Type>();
            Box::new(|row, out| {
                numeric(itoa::Buffer::new().format(numbers.value(row)), *scale as usize, out);
            })
        }
        DataType::Decimal256(_, scale @ 0..) => {
            let numbers = column.as_primitive::<Decimal256Type>();
            Box::new(|row, out| numeric(&numbers.value(row).to_string(), *scale as usize, out))
        }
        other => return Err(Error::Unsupported(other.clone())),
    })
}

#[inline]
fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

fn fixed<'a, T: ArrowPrimitiveType, const N: usize>(
    column: &'a dyn Array,
    write: impl Fn(T::Native) -> [u8; N] + 'a,
) -> Put<'a> {
    let numbers = column.as_primitive::<T>().values();
    Box::new(move |row, out| sized(&write(numbers[row]), out))
}

/// Digits go in groups of four, counted from the decimal point. The server drops groups of zeros.
fn numeric(unscaled: &str, scale: usize, out: &mut Vec<u8>) {
    let digits = unscaled.trim_start_matches('-').as_bytes();
    let sign = if digits.len() < unscaled.len() { 0x4000 } else { 0 };
    let padding = scale.next_multiple_of(4) - scale;
    let (groups, after_point) = ((digits.len() + padding).div_ceil(4), scale.div_ceil(4));
    out.extend((8 + 2 * groups as u32).to_be_bytes());
    for field in [groups as i16, groups as i16 - after_point as i16 - 1, sign, scale as i16] {
        out.extend(field.to_be_bytes());
    }
    let leading = groups * 4 - padding - digits.len();
    let digit = |at: usize| digits.get(at.wrapping_sub(leading)).map_or(0, |digit| digit - b'0');
    for start in (0..groups * 4).step_by(4) {
        let group = (start..start + 4).fold(0, |sum, at| sum * 10 + u16::from(digit(at)));
        out.extend(group.to_be_bytes());
    }
}
