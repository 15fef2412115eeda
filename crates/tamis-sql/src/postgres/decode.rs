use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryBuilder, BooleanArray, ListArray, NullBufferBuilder,
    PrimitiveArray, RecordBatch,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Field, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType,
};

use super::{EPOCH_DAYS, EPOCH_MICROS, HEADER, TRAILER};
use crate::{Error, Result, batch_of};

type Value<'a> = Option<&'a [u8]>;

/// Whole rows, with or without the header and the trailer. Text is given as unchecked bytes, and an
/// infinite date or time stays far outside the calendar.
pub fn decode(bytes: &[u8], types: &[DataType]) -> Result<RecordBatch> {
    let mut rest = bytes.strip_prefix(HEADER).unwrap_or(bytes);
    let mut columns = vec![Vec::new(); types.len()];
    while !rest.is_empty() && rest != TRAILER {
        if usize::from(u16::from_be_bytes(take(&mut rest)?)) != types.len() {
            return Err(Error::Malformed);
        }
        for column in &mut columns {
            column.push(value(&mut rest)?);
        }
    }
    let arrays = columns.iter().zip(types).map(|(values, kind)| array(values, kind));
    batch_of(arrays.collect::<Result<Vec<_>>>()?)
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let Some((head, rest)) = bytes.split_first_chunk() else { return Err(Error::Malformed) };
    *bytes = rest;
    Ok(*head)
}

#[inline]
fn value<'a>(bytes: &mut &'a [u8]) -> Result<Value<'a>> {
    let Ok(len) = usize::try_from(i32::from_be_bytes(take(bytes)?)) else { return Ok(None) };
    let Some(value) = bytes.split_off(..len) else { return Err(Error::Malformed) };
    Ok(Some(value))
}

fn array(values: &[Value], kind: &DataType) -> Result<ArrayRef> {
    match kind {
        DataType::Int16 => fixed::<Int16Type, _>(values, kind, i16::from_be_bytes),
        DataType::Int32 => fixed::<Int32Type, _>(values, kind, i32::from_be_bytes),
        DataType::Int64 => fixed::<Int64Type, _>(values, kind, i64::from_be_bytes),
        DataType::Float32 => fixed::<Float32Type, _>(values, kind, f32::from_be_bytes),
        DataType::Float64 => fixed::<Float64Type, _>(values, kind, f64::from_be_bytes),
        DataType::Time64(_) => fixed::<Time64MicrosecondType, _>(values, kind, i64::from_be_bytes),
        DataType::Date32 => fixed::<Date32Type, _>(values, kind, |bytes| {
            i32::from_be_bytes(bytes).saturating_add(EPOCH_DAYS)
        }),
        DataType::Timestamp(..) => fixed::<TimestampMicrosecondType, _>(values, kind, |bytes| {
            i64::from_be_bytes(bytes).saturating_add(EPOCH_MICROS)
        }),
        DataType::Boolean => {
            let truths = values.iter().map(|value| value.map(|byte| byte != [0]));
            Ok(Arc::new(truths.collect::<BooleanArray>()))
        }
        DataType::Utf8 | DataType::Binary => {
            let size = values.iter().flatten().map(|value| value.len()).sum();
            let mut builder = BinaryBuilder::with_capacity(values.len(), size);
            builder.extend(values.iter().copied());
            Ok(Arc::new(builder.finish()))
        }
        DataType::List(item) => lists(values, item.data_type()),
        other => Err(Error::Unsupported(other.clone())),
    }
}

fn nulls(values: &[Value]) -> Option<NullBuffer> {
    let mut nulls = NullBufferBuilder::new(values.len());
    values.iter().for_each(|value| nulls.append(value.is_some()));
    nulls.finish()
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    values: &[Value],
    kind: &DataType,
    read: impl Fn([u8; N]) -> T::Native,
) -> Result<ArrayRef> {
    let mut numbers = Vec::with_capacity(values.len());
    for value in values {
        numbers.push(read(value.map_or(Ok([0; N]), <_>::try_from).map_err(|_| Error::Malformed)?));
    }
    let array = PrimitiveArray::<T>::new(numbers.into(), nulls(values));
    Ok(Arc::new(array.with_data_type(kind.clone())))
}

fn lists(values: &[Value], kind: &DataType) -> Result<ArrayRef> {
    let (mut items, mut lengths) = (Vec::new(), Vec::with_capacity(values.len()));
    for list in values {
        let before = items.len();
        if let Some(mut rest) = *list {
            // The count of dimensions, a flag and a type; then a length and a start for each.
            match take::<12>(&mut rest)? {
                [0, 0, 0, 0, ..] => {}
                [0, 0, 0, 1, ..] => _ = take::<8>(&mut rest)?,
                _ => return Err(Error::Changed),
            }
            while !rest.is_empty() {
                items.push(value(&mut rest)?);
            }
        }
        lengths.push(items.len() - before);
    }
    let items = array(&items, kind)?;
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls(values))?))
}
