//! A file that is read, and that may turn out to be a database in use.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::descriptors::{Descriptor, descriptors, is_locked_by_another};

const SQLITE_HEADER: [u8; 16] = *b"SQLite format 3\0";

/// Dropping it releases no lock of the process. Read it at given offsets, since it may have been
/// read before.
pub struct InputFile {
    /// `None` only while it is dropped.
    file: Option<File>,
    path: PathBuf,
    /// Its first bytes have been read, and are not those of a database.
    is_plain: AtomicBool,
}

impl InputFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::open_with(path, || File::open(path))
    }

    /// For a caller that has a quicker way to that path.
    pub fn open_with(path: &Path, open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let parked = descriptors().unpark(path, false);
        let file = parked.map_or_else(open, |parked| Ok(parked.file))?;
        Ok(Self { file: Some(file), path: path.to_owned(), is_plain: AtomicBool::new(false) })
    }

    /// Fills `buffer`. What it sees of the start of the file need not be read again when that is
    /// closed, which counts among many small files.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        FileExt::read_exact_at(&**self, buffer, offset)?;
        if offset == 0 && buffer.len() >= SQLITE_HEADER.len() {
            self.is_plain.store(!buffer.starts_with(&SQLITE_HEADER), Relaxed);
        }
        Ok(())
    }
}

/// For a temporary file, which has no path.
impl From<File> for InputFile {
    fn from(file: File) -> Self {
        Self { file: Some(file), path: PathBuf::new(), is_plain: AtomicBool::new(false) }
    }
}

impl Deref for InputFile {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("it is open until it is dropped")
    }
}

impl Drop for InputFile {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        let mut head = [0; SQLITE_HEADER.len()];
        // A database may be locked at any moment.
        let is_database = !*self.is_plain.get_mut()
            && file.read_exact_at(&mut head, 0).is_ok()
            && head == SQLITE_HEADER;
        if is_database || is_locked_by_another(&file) {
            let path = std::mem::take(&mut self.path);
            descriptors().close(Descriptor { file, path, is_writable: false });
        }
    }
}

/// Whether anything, in this process or another, holds a lock on the file.
pub fn is_locked(path: &Path) -> bool {
    path.is_file() && InputFile::open(path).is_ok_and(|file| is_locked_by_another(&file))
}
