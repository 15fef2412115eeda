//! Text whose transfer may have broken off unnoticed.

use std::io::{self, Read};
use std::sync::Arc;

use tamis_error::{Error, ErrorKind};

/// Whether a whole text can end with this byte.
pub(super) type MayEndWith = Arc<dyn Fn(u8) -> bool + Send + Sync>;

/// The error for a file that [may be cut](super::Stored::may_be_cut), and looks it.
pub fn looks_cut(missing: &str) -> Error {
    let message = format!(
        "the download may have broken off: it ends without {missing}, and the server gave no length"
    );
    Error::new(ErrorKind::Io(io::ErrorKind::Other, None), message)
        .hint("try again; if it is whole, download it and read the file")
}

/// Fails at the end of a text that stops in the middle of a record.
pub(super) struct CheckedEnding {
    pub text: Box<dyn Read + Send>,
    pub may_end_with: MayEndWith,
    pub last: Option<u8>,
}

impl Read for CheckedEnding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer)?;
        if len > 0 {
            self.last = Some(buffer[len - 1]);
        } else if !buffer.is_empty() && self.last.is_some_and(|last| !(self.may_end_with)(last)) {
            return Err(io::Error::other(looks_cut("a line end")));
        }
        Ok(len)
    }
}
