//! A buffered reader that can look far ahead, and take back what it gave.

use std::io::{self, BufRead, Read};

const STEP: usize = 128 << 10;

pub(super) struct Lookahead {
    rest: Box<dyn Read + Send>,
    held: Vec<u8>,
    /// How much of `held` has been consumed.
    at: usize,
}

impl Lookahead {
    pub(super) fn new(input: impl Read + Send + 'static) -> Self {
        Self { rest: Box::new(input), held: Vec::new(), at: 0 }
    }

    /// What comes next, which is less than `len` only if that is all.
    pub(super) fn at_least(&mut self, len: usize) -> io::Result<&[u8]> {
        let missing = len.saturating_sub(self.held.len() - self.at);
        if missing > 0 {
            self.held.drain(..std::mem::take(&mut self.at));
            let wanted = missing.max(STEP);
            self.held.reserve(wanted);
            self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.held)?;
        }
        Ok(&self.held[self.at..])
    }

    pub(super) fn put_back(&mut self, bytes: &[u8]) {
        self.held.splice(..std::mem::take(&mut self.at), bytes.iter().copied());
    }
}

impl Read for Lookahead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for Lookahead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.at_least(1)
    }

    fn consume(&mut self, len: usize) {
        self.at += len;
    }
}
