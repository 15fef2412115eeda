//! The rows of a result in MySQL's text protocol. Every other packet is left to the client.

use std::sync::Arc;

use arrow::array::{BinaryBuilder, RecordBatch};

use crate::{Result, batch_of};

/// A payload of this length goes on in the next packet.
const CONTINUED: usize = 0xff_ffff;
const NULL: u8 = 0xfb;

pub struct RowPackets {
    columns: Vec<BinaryBuilder>,
    /// The bytes after the last row, and the number that their packet should have.
    pub rest: Vec<u8>,
    pub sequence: u8,
    /// The size of the rows that have not been taken.
    pub held_bytes: usize,
}

impl RowPackets {
    pub fn new(columns: usize, sequence: u8) -> Self {
        let columns = (0..columns).map(|_| BinaryBuilder::new()).collect();
        Self { columns, rest: Vec::new(), sequence, held_bytes: 0 }
    }

    /// Reads the next bytes. False once they hold a packet that is not a plain row.
    pub fn add(&mut self, bytes: &[u8]) -> bool {
        self.rest.extend_from_slice(bytes);
        let (mut rest, mut row) = (&self.rest[..], Vec::with_capacity(self.columns.len()));
        let wants_more = loop {
            let Some((&[low, middle, high, number], after)) = rest.split_first_chunk() else {
                break true;
            };
            let len = u32::from_le_bytes([low, middle, high, 0]) as usize;
            if number != self.sequence || len == CONTINUED {
                break false;
            }
            let Some((payload, after)) = after.split_at_checked(len) else { break true };
            row.clear();
            if split(payload, &mut row).is_none() || row.len() != self.columns.len() {
                break false;
            }
            for (column, value) in self.columns.iter_mut().zip(&row) {
                column.append_option(*value);
            }
            (rest, self.sequence) = (after, number.wrapping_add(1));
        };
        let consumed = self.rest.len() - rest.len();
        self.held_bytes += consumed;
        self.rest.drain(..consumed);
        wants_more
    }

    /// The rows so far: the bytes of each value, as the server spelt it.
    pub fn take(&mut self) -> Result<RecordBatch> {
        self.held_bytes = 0;
        batch_of(self.columns.iter_mut().map(|column| Arc::new(column.finish()) as _))
    }
}

/// None for the end of the result or an error, which start with 0xfe and 0xff.
fn split<'a>(mut payload: &'a [u8], values: &mut Vec<Option<&'a [u8]>>) -> Option<()> {
    while let Some((&first, rest)) = payload.split_first() {
        let (len, rest) = match (first, rest) {
            (..NULL, _) => (Some(first.into()), rest),
            (NULL, _) => (None, rest),
            (0xfc, [a, b, rest @ ..]) => (Some(u32::from_le_bytes([*a, *b, 0, 0])), rest),
            (0xfd, [a, b, c, rest @ ..]) => (Some(u32::from_le_bytes([*a, *b, *c, 0])), rest),
            _ => return None,
        };
        let (value, rest) = rest.split_at_checked(len.unwrap_or(0) as usize)?;
        values.push(len.map(|_| value));
        payload = rest;
    }
    Some(())
}
