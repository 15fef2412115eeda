use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, NullBufferBuilder,
    PrimitiveArray, RecordBatch,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Field, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType,
};

use super::{EPOCH_DAYS, EPOCH_MICROS, HEADER, TRAILER};
use crate::{Error, Result, batch_of, text_if_valid};

/// Whole rows, with or without the header and the trailer. An infinite date or time stays far
/// outside the calendar.
pub fn decode(bytes: &[u8], types: &[DataType]) -> Result<RecordBatch> {
    let mut rest = bytes.strip_prefix(HEADER).unwrap_or(bytes);
    let share = bytes.len() / types.len().max(1);
    let mut columns: Vec<_> = types.iter().map(|kind| RawColumn::new(kind, share)).collect();
    while !rest.is_empty() && rest != TRAILER {
        if usize::from(u16::from_be_bytes(take(&mut rest)?)) != types.len() {
            return Err(Error::Malformed);
        }
        for column in &mut columns {
            column.add(&mut rest)?;
        }
    }
    batch_of(columns.into_iter().map(RawColumn::finish).collect::<Result<Vec<_>>>()?)
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let Some((head, rest)) = bytes.split_first_chunk() else { return Err(Error::Malformed) };
    *bytes = rest;
    Ok(*head)
}

/// Values as the server sent them. Those of a fixed width have no offsets.
struct RawColumn<'a> {
    kind: &'a DataType,
    width: Option<usize>,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl<'a> RawColumn<'a> {
    fn new(kind: &'a DataType, room: usize) -> Self {
        let width = kind.primitive_width().or((*kind == DataType::Boolean).then_some(1));
        let (bytes, nulls) = (Vec::with_capacity(room), NullBufferBuilder::new(0));
        Self { kind, width, bytes, offsets: vec![0], nulls }
    }

    /// Takes a length and a value from the start of `rest`.
    #[inline(always)]
    fn add(&mut self, rest: &mut &[u8]) -> Result<()> {
        let len = usize::try_from(i32::from_be_bytes(take(rest)?)).ok();
        self.nulls.append(len.is_some());
        match (len, self.width) {
            (Some(8), Some(8)) => self.bytes.extend(take::<8>(rest)?),
            (Some(4), Some(4)) => self.bytes.extend(take::<4>(rest)?),
            (None, Some(width)) => self.bytes.extend_from_slice(&[0; 8][..width.min(8)]),
            (Some(len), Some(width)) if len != width => return Err(Error::Malformed),
            (len, _) => {
                let Some(value) = rest.split_off(..len.unwrap_or(0)) else {
                    return Err(Error::Malformed);
                };
                self.bytes.extend_from_slice(value);
                self.offsets.push(self.bytes.len() as i32);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        Ok(match self.kind {
            DataType::Int16 => self.fixed::<Int16Type, _>(nulls, i16::from_be_bytes),
            DataType::Int32 => self.fixed::<Int32Type, _>(nulls, i32::from_be_bytes),
            DataType::Int64 => self.fixed::<Int64Type, _>(nulls, i64::from_be_bytes),
            DataType::Float32 => self.fixed::<Float32Type, _>(nulls, f32::from_be_bytes),
            DataType::Float64 => self.fixed::<Float64Type, _>(nulls, f64::from_be_bytes),
            DataType::Time64(_) => {
                self.fixed::<Time64MicrosecondType, _>(nulls, i64::from_be_bytes)
            }
            DataType::Date32 => self.fixed::<Date32Type, _>(nulls, |bytes| {
                i32::from_be_bytes(bytes).saturating_add(EPOCH_DAYS)
            }),
            DataType::Timestamp(..) => self.fixed::<TimestampMicrosecondType, _>(nulls, |bytes| {
                i64::from_be_bytes(bytes).saturating_add(EPOCH_MICROS)
            }),
            DataType::Boolean => Arc::new(BooleanArray::new(
                self.bytes.iter().map(|byte| *byte != 0).collect(),
                nulls,
            )),
            DataType::Binary => Arc::new(self.binary(nulls)),
            DataType::Utf8 => text_if_valid(self.binary(nulls)),
            DataType::List(item) => lists(&self.binary(nulls), item.data_type())?,
            other => return Err(Error::Unsupported(other.clone())),
        })
    }

    fn fixed<T: ArrowPrimitiveType, const N: usize>(
        &self,
        nulls: Option<NullBuffer>,
        read: impl Fn([u8; N]) -> T::Native,
    ) -> ArrayRef {
        let numbers = self.bytes.as_chunks().0.iter().copied().map(read).collect();
        Arc::new(PrimitiveArray::<T>::new(numbers, nulls).with_data_type(self.kind.clone()))
    }

    fn binary(mut self, nulls: Option<NullBuffer>) -> BinaryArray {
        self.bytes.shrink_to_fit();
        BinaryArray::new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), nulls)
    }
}

fn lists(values: &BinaryArray, kind: &DataType) -> Result<ArrayRef> {
    let (mut items, mut offsets) = (RawColumn::new(kind, 0), vec![0]);
    for list in values {
        if let Some(mut rest) = list {
            // The count of dimensions, a flag and a type; then a length and a start for each.
            match take::<12>(&mut rest)? {
                [0, 0, 0, 0, ..] => {}
                [0, 0, 0, 1, ..] => _ = take::<8>(&mut rest)?,
                _ => return Err(Error::Changed),
            }
            while !rest.is_empty() {
                items.add(&mut rest)?;
            }
        }
        offsets.push(items.nulls.len() as i32);
    }
    let items = items.finish()?;
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let (offsets, nulls) = (OffsetBuffer::new(offsets.into()), values.nulls().cloned());
    Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls)?))
}
