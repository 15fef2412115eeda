//! Rows that wait at a junction: in memory, and past a small amount on disk.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use tamis_run::Result;
use tamis_run::sizes::bytes_in;
use tamis_run::spill_file::{IN_MEMORY, SpillFile};

#[derive(Default)]
pub(crate) struct Queue {
    /// The oldest batches, with their sizes. The spilled ones follow them.
    held: VecDeque<(RecordBatch, usize)>,
    bytes: usize,
    spilled: VecDeque<u64>,
    spill_file: SpillFile,
    rows: usize,
}

impl Queue {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn batches(&self) -> usize {
        self.held.len() + self.spilled.len()
    }

    pub(crate) fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        match batch.num_rows() {
            0 => {}
            _ if self.bytes > IN_MEMORY || !self.spilled.is_empty() => {
                self.spilled.push_back(self.spill_file.put(&batch)?)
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
        if let Some(offset) = self.held.is_empty().then(|| self.spilled.pop_front()).flatten() {
            self.held.push_back((self.spill_file.get(offset)?, 0));
            if self.spilled.is_empty() {
                self.spill_file = SpillFile::default();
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
