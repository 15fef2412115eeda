//! The rows of a result in MySQL's binary protocol. Every other packet is left to the client.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Float32Builder, Float64Builder, Int64Builder, RecordBatch,
    UInt64Builder,
};

use crate::{Error, Result, batch_of};

/// A payload of this length goes on in the next packet.
const CONTINUED: usize = 0xff_ffff;

/// Integers have their width in bytes. Dates and times become text, since they may not exist.
enum Column {
    Signed(Int64Builder, usize),
    Unsigned(UInt64Builder, usize),
    Float(Float32Builder),
    Double(Float64Builder),
    Date(BinaryBuilder),
    Datetime(BinaryBuilder),
    Time(BinaryBuilder),
    Bytes(BinaryBuilder),
}

impl Column {
    fn new(code: u8, is_unsigned: bool) -> Self {
        let integers = |width| match is_unsigned {
            true => Self::Unsigned(UInt64Builder::new(), width),
            false => Self::Signed(Int64Builder::new(), width),
        };
        match code {
            1 => integers(1),
            2 | 13 => integers(2),
            3 | 9 => integers(4),
            8 => integers(8),
            4 => Self::Float(Float32Builder::new()),
            5 => Self::Double(Float64Builder::new()),
            10 | 14 => Self::Date(BinaryBuilder::new()),
            7 | 12 => Self::Datetime(BinaryBuilder::new()),
            11 => Self::Time(BinaryBuilder::new()),
            _ => Self::Bytes(BinaryBuilder::new()),
        }
    }

    #[inline]
    fn add(&mut self, rest: &mut &[u8]) -> Option<()> {
        match self {
            Self::Signed(all, width) => {
                let unused = 64 - 8 * *width;
                all.append_value((number(rest, *width)? << unused) as i64 >> unused);
            }
            Self::Unsigned(all, width) => all.append_value(number(rest, *width)?),
            Self::Float(all) => all.append_value(f32::from_bits(number(rest, 4)? as u32)),
            Self::Double(all) => all.append_value(f64::from_bits(number(rest, 8)?)),
            Self::Bytes(all) => all.append_value(sized(rest)?),
            Self::Date(all) => all.append_value(date(&mut sized(rest)?)),
            Self::Datetime(all) => {
                let mut parts = sized(rest)?;
                all.write_all(&date(&mut parts)).ok()?;
                all.write_all(b" ").ok()?;
                clock(0, parts, all)?;
            }
            Self::Time(all) => {
                let mut parts = sized(rest)?;
                let is_negative = number(&mut parts, 1) == Some(1);
                all.write_all(if is_negative { b"-" } else { b"" }).ok()?;
                clock(number(&mut parts, 4).unwrap_or(0), parts, all)?;
            }
        }
        Some(())
    }

    fn add_null(&mut self) {
        match self {
            Self::Signed(all, _) => all.append_null(),
            Self::Unsigned(all, _) => all.append_null(),
            Self::Float(all) => all.append_null(),
            Self::Double(all) => all.append_null(),
            Self::Date(all) | Self::Datetime(all) | Self::Time(all) | Self::Bytes(all) => {
                all.append_null();
            }
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Signed(all, _) => Arc::new(all.finish()),
            Self::Unsigned(all, _) => Arc::new(all.finish()),
            Self::Float(all) => Arc::new(all.finish()),
            Self::Double(all) => Arc::new(all.finish()),
            Self::Date(all) | Self::Datetime(all) | Self::Time(all) | Self::Bytes(all) => {
                Arc::new(all.finish())
            }
        }
    }
}

#[inline(always)]
fn number(rest: &mut &[u8], width: usize) -> Option<u64> {
    Some(rest.split_off(..width)?.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)))
}

#[inline(always)]
fn sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = match number(rest, 1)? {
        0xfc => number(rest, 2)?,
        0xfd => number(rest, 3)?,
        0xfe => number(rest, 8)?,
        short => short,
    };
    rest.split_off(..usize::try_from(len).ok()?)
}

fn two_digits(value: u64) -> [u8; 2] {
    [value / 10 % 10, value % 10].map(|digit| b'0' + digit as u8)
}

/// The server leaves out the last parts of a date or a time if they are zero.
fn date(parts: &mut &[u8]) -> [u8; 10] {
    let [year, month, day] = [2, 1, 1].map(|width| number(parts, width).unwrap_or(0));
    let [[a, b], [c, d], [e, f], [g, h]] = [year / 100, year, month, day].map(two_digits);
    [a, b, c, d, b'-', e, f, b'-', g, h]
}

/// Ends a value of `all`.
fn clock(days: u64, mut parts: &[u8], all: &mut BinaryBuilder) -> Option<()> {
    let [hour, minute, second, micros] = [1, 1, 1, 4].map(|n| number(&mut parts, n).unwrap_or(0));
    let hours = days * 24 + hour;
    if hours >= 100 {
        write!(all, "{}", hours / 100).ok()?;
    }
    let [[a, b], [c, d], [e, f]] = [hours, minute, second].map(two_digits);
    let [[g, h], [i, j], [k, l]] = [micros / 10_000, micros / 100, micros].map(two_digits);
    let text = [a, b, b':', c, d, b':', e, f, b'.', g, h, i, j, k, l];
    all.append_value(if micros == 0 { &text[..8] } else { &text });
    Some(())
}

pub struct RowPackets {
    columns: Vec<Column>,
    /// The bytes after the last row, and the number that their packet should have.
    pub rest: Vec<u8>,
    pub sequence: u8,
    /// The size of the rows that have not been taken.
    pub held_bytes: usize,
}

impl RowPackets {
    /// Each column is the code of its type, and whether it is unsigned.
    pub fn new(columns: &[(u8, bool)], sequence: u8) -> Self {
        let columns = columns.iter().map(|(code, unsigned)| Column::new(*code, *unsigned));
        Self { columns: columns.collect(), rest: Vec::new(), sequence, held_bytes: 0 }
    }

    /// Reads the next bytes. False once they hold a packet that is not a whole row.
    pub fn add(&mut self, bytes: &[u8]) -> Result<bool> {
        let mut buffer = std::mem::take(&mut self.rest);
        buffer.extend_from_slice(bytes);
        let mut rest = &buffer[..];
        let wants_more = loop {
            let Some((&[low, middle, high, number], after)) = rest.split_first_chunk() else {
                break true;
            };
            let len = u32::from_le_bytes([low, middle, high, 0]) as usize;
            if number != self.sequence || len == CONTINUED {
                break false;
            }
            let Some((payload, after)) = after.split_at_checked(len) else { break true };
            if payload.first() != Some(&0) {
                break false;
            }
            self.add_row(payload)?;
            (rest, self.sequence) = (after, number.wrapping_add(1));
        };
        buffer.drain(..buffer.len() - rest.len());
        self.rest = buffer;
        Ok(wants_more)
    }

    pub fn add_row(&mut self, payload: &[u8]) -> Result<()> {
        self.held_bytes += payload.len();
        // After the first byte, and two spare bits, a bit for each column says that it is null.
        let Some((head, mut rest)) = payload.split_at_checked(1 + (self.columns.len() + 9) / 8)
        else {
            return Err(Error::Malformed);
        };
        for (bit, column) in (10..).zip(&mut self.columns) {
            if head[bit / 8] >> (bit % 8) & 1 == 1 {
                column.add_null();
            } else if column.add(&mut rest).is_none() {
                return Err(Error::Malformed);
            }
        }
        if rest.is_empty() { Ok(()) } else { Err(Error::Malformed) }
    }

    /// The rows so far.
    pub fn take(&mut self) -> Result<RecordBatch> {
        self.held_bytes = 0;
        batch_of(self.columns.iter_mut().map(Column::finish))
    }
}
