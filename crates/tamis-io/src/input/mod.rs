//! Where bytes come from, and how they become UTF-8 that any thread can read at any offset.

mod ahead;
mod archive;
mod choice;
mod document;
mod ending;
mod file;
mod folder;
mod kept;
mod keys;
mod listing;
mod local;
mod locations;
mod stream;
mod transcode;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use tamis_error::Result;

use crate::{FileId, Workers};

pub use archive::Package;
pub use choice::{Choice, Container, FileKind, is_junk};
pub use document::{Document, SMALL_FILE};
pub use ending::looks_cut;
pub use kept::KeptTexts;
pub use keys::{FolderKey, FolderValue, NULL_FOLDER, Partitioning};
pub use listing::{Found, Listing, Located, MATCHING, Skipped, fixed_start, splits};
pub use locations::Input;

/// Fails if long work should stop.
pub type Check<'a> = &'a dyn Fn() -> Result<()>;

/// Bytes that several threads can read at once.
pub trait ReadAt: Send + Sync {
    /// Fills `buffer` unless the bytes end first, and returns how much was read.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// None until it is known.
    fn len(&self) -> Option<u64>;

    fn is_empty(&self) -> bool {
        self.len() == Some(0)
    }

    /// All of them, if that takes no copy.
    fn in_memory(&self) -> Option<Bytes> {
        None
    }

    /// Says that little before `offset` will be read again.
    fn release(&self, _offset: u64) {}

    /// Whether one thread has to make the bytes, in order, as for a compressed file.
    fn is_decoded(&self) -> bool {
        false
    }

    /// Has up to `most` of such bytes made before they are asked for, in place of one of `workers`.
    fn decode_ahead(&self, _most: usize, _workers: Arc<Workers>) {}

    /// About how much of the stored file it takes to get to `offset`.
    fn stored_offset(&self, offset: u64) -> u64 {
        offset
    }
}

/// What tells one state of a file from another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    pub name: Arc<str>,
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// An inode with its change time, or an entity tag.
    pub tag: Arc<str>,
    /// Its place in an archive, in which two members may have one name.
    pub entry: usize,
}

impl Version {
    /// What every process, and every machine that shares the file, sees alike.
    pub fn fingerprint(&self) -> String {
        let since_1970 =
            self.modified.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        format!(
            "{} {}",
            self.len,
            since_1970.map_or(self.tag.to_string(), |time| format!("{time:?}"))
        )
    }
}

/// One file, object or member of an archive.
pub trait Stored: Send + Sync {
    fn name(&self) -> Arc<str>;

    /// The sheet that was named after a `#`, if it is taken for a workbook.
    fn sheet(&self) -> Option<&str> {
        None
    }

    /// None if no output could replace it.
    fn id(&self) -> Option<FileId> {
        None
    }

    /// Where it was found, whatever the working folder is.
    fn place(&self) -> Arc<str> {
        self.name()
    }

    /// None if nothing found out about it may be kept for another run.
    fn version(&self) -> Option<Version>;

    /// It is quicker than making the version, where there are many files.
    fn has_version(&self) -> bool {
        self.version().is_some()
    }

    fn len(&self) -> Option<u64> {
        self.version().map(|version| version.len)
    }

    fn is_empty(&self) -> bool {
        self.len() == Some(0)
    }

    /// Whether a transfer that broke off would look like its end.
    fn may_be_cut(&self) -> bool {
        false
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>>;

    /// For a reader that does not go back to what it has released, which spares a compressed
    /// member a temporary copy.
    fn open_in_sequence(&self) -> Result<Arc<dyn ReadAt>> {
        self.open()
    }

    /// For a reader that will need just these ranges, which a remote store fetches at once.
    fn open_ranges(&self, _ranges: &[Range<u64>]) -> Result<Arc<dyn ReadAt>> {
        self.open()
    }

    /// Keeps this version readable, if it can, since another is about to take its place.
    fn hold(&self) {}
}

/// A path, a pattern or a URL: something that names files anew at each run.
pub trait Location: Send + Sync {
    /// Without secrets.
    fn name(&self) -> Arc<str>;

    /// At least one file. Of a folder's files, it is those of that `kind`.
    fn resolve(&self, kind: &FileKind) -> Result<Located>;

    /// The same, for a look ahead of a run. What should be fetched only once is kept for that run.
    fn preview(&self, kind: &FileKind) -> Result<Located> {
        self.resolve(kind)
    }

    /// Whether it is a folder or a pattern that is in order, but has no file at present.
    fn has_no_files(&self) -> bool {
        false
    }

    /// Whether it is a folder or a pattern that would name this file too, once it has been made.
    fn would_match(&self, _file: &FileId, _kind: &FileKind) -> bool {
        false
    }
}

#[derive(Clone)]
struct InMemory(Bytes);

impl Location for InMemory {
    fn name(&self) -> Arc<str> {
        "<bytes>".into()
    }

    fn resolve(&self, _: &FileKind) -> Result<Located> {
        Ok(Located::one(Arc::new(self.clone())))
    }
}

impl Stored for InMemory {
    fn name(&self) -> Arc<str> {
        Location::name(self)
    }

    fn version(&self) -> Option<Version> {
        Some(Version {
            // Other bytes of a list may have the same length.
            name: format!("<bytes at {:p}>", self.0.as_ptr()).into(),
            len: self.0.len() as u64,
            modified: None,
            tag: Arc::default(),
            entry: 0,
        })
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(self.clone()))
    }
}

impl ReadAt for InMemory {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        Ok(self.0.get(offset as usize..).unwrap_or_default().read(buffer)?)
    }

    fn len(&self) -> Option<u64> {
        Some(self.0.len() as u64)
    }

    fn in_memory(&self) -> Option<Bytes> {
        Some(self.0.clone())
    }
}

/// Reads a [`ReadAt`] in sequence.
#[derive(Clone)]
pub struct Sequential {
    pub bytes: Arc<dyn ReadAt>,
    pub offset: u64,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = self.bytes.read_at(self.offset, buffer).map_err(std::io::Error::other)?;
        self.offset += len as u64;
        self.bytes.release(self.offset);
        Ok(len)
    }
}

impl std::io::Seek for Sequential {
    fn seek(&mut self, to: std::io::SeekFrom) -> std::io::Result<u64> {
        use std::io::SeekFrom::{Current, End, Start};
        let offset = match to {
            Start(offset) => Some(offset),
            Current(step) => self.offset.checked_add_signed(step),
            End(step) => {
                while self.bytes.len().is_none() && self.read(&mut [0; 1 << 16])? > 0 {}
                self.bytes.len().and_then(|len| len.checked_add_signed(step))
            }
        };
        self.offset = offset.ok_or(std::io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
