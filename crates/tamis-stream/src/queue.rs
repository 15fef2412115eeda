//! Rows that wait at a junction: in memory, and past a small amount on disk.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use tamis_run::Result;
use tamis_run::shelf::{IN_MEMORY, Shelf};
use tamis_run::sizes::bytes_in;

#[derive(Default)]
pub(crate) struct Queue {
    /// The oldest batches, with their sizes. The shelved ones follow them.
    held: VecDeque<(RecordBatch, usize)>,
    bytes: usize,
    shelved: VecDeque<u64>,
    shelf: Shelf,
    rows: usize,
}

impl Queue {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn batches(&self) -> usize {
        self.held.len() + self.shelved.len()
    }

    pub(crate) fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        match batch.num_rows() {
            0 => {}
            _ if self.bytes > IN_MEMORY || !self.shelved.is_empty() => {
                self.shelved.push_back(self.shelf.put(&batch)?)
            }
            _ => {
                // A batch costs something even if its rows do not.
                let bytes = bytes_in(&batch) + 512;
                self.bytes += bytes;
                self.held.push_back((batch, bytes));
            }
        }
        Ok(())
    }

    pub(crate) fn front(&mut self) -> Result<Option<&RecordBatch>> {
        if let Some(place) = self.held.is_empty().then(|| self.shelved.pop_front()).flatten() {
            self.held.push_back((self.shelf.get(place)?, 0));
            if self.shelved.is_empty() {
                self.shelf = Shelf::default();
            }
        }
        Ok(self.held.front().map(|(batch, _)| batch))
    }

    /// Up to `most` rows of the first batch.
    pub(crate) fn pop(&mut self, most: usize) -> Result<Option<RecordBatch>> {
        self.front()?;
        let Some((batch, bytes)) = self.held.pop_front() else { return Ok(None) };
        let rows = most.min(batch.num_rows());
        self.rows -= rows;
        if rows == batch.num_rows() {
            self.bytes -= bytes;
            return Ok(Some(batch));
        }
        self.held.push_front((batch.slice(rows, batch.num_rows() - rows), bytes));
        Ok(Some(batch.slice(0, rows)))
    }
}
