//! Small reads at any place, for the libraries that parse an archive's headers.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use tamis_error::Result;

use super::{is_remote, len_of};
use crate::{ReadAt, Stored};

/// Unlike a `BufReader`, it keeps what it has read when it seeks.
pub(super) struct Window {
    bytes: Arc<dyn ReadAt>,
    len: u64,
    offset: u64,
    held: Vec<u8>,
    /// The offset of `held`.
    start: u64,
    step: usize,
}

impl Window {
    pub(super) fn on(stored: &dyn Stored) -> Result<Self> {
        let step = if is_remote(stored) { 1 << 20 } else { 32 << 10 };
        let (bytes, len) = (stored.open_ranges(&[])?, len_of(stored)?);
        Ok(Self { bytes, len, offset: 0, held: Vec::new(), start: 0, step })
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset >= self.len {
            return Ok(0);
        }
        if !(self.start..self.start + self.held.len() as u64).contains(&self.offset) {
            let mut held = std::mem::take(&mut self.held);
            held.resize((self.len - self.offset).min(self.step as u64) as usize, 0);
            let len = self.bytes.read_at(self.offset, &mut held).map_err(io::Error::other)?;
            held.truncate(len);
            (self.held, self.start) = (held, self.offset);
        }
        let len = (&self.held[(self.offset - self.start) as usize..]).read(buffer)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
