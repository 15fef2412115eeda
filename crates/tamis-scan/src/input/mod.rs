//! Where bytes come from, and how they become UTF-8 that any thread can read at any offset.

mod ahead;
mod document;
mod file;
mod stream;

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use tamis_run::{Error, Result};

pub use document::{Compression, Document};
pub use file::derived;

/// Bytes that several threads can read at once.
pub trait ReadAt: Send + Sync {
    /// Fills `buffer` unless the bytes end first, and returns how much was read.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// None until it is known.
    fn len(&self) -> Option<u64>;

    fn is_empty(&self) -> bool {
        self.len() == Some(0)
    }

    /// Says that little before `offset` will be read again.
    fn release(&self, _offset: u64) {}

    /// About how much of the stored file it takes to get to `offset`.
    fn stored_offset(&self, offset: u64) -> u64 {
        offset
    }
}

/// What tells one state of a file from another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    pub name: Arc<str>,
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// An inode with its change time, or an entity tag.
    pub tag: String,
}

/// One file or object.
pub trait Stored: Send + Sync {
    fn name(&self) -> Arc<str>;

    /// None if nothing found out about it may be kept for another run.
    fn version(&self) -> Option<Version>;

    fn len(&self) -> Option<u64> {
        self.version().map(|version| version.len)
    }

    fn is_empty(&self) -> bool {
        self.len() == Some(0)
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>>;

    /// For a reader that will need just these ranges, which a remote store fetches at once.
    fn open_ranges(&self, _ranges: &[Range<u64>]) -> Result<Arc<dyn ReadAt>> {
        self.open()
    }
}

/// A path, a pattern or a URL: something that names files anew at each run.
pub trait Location: Send + Sync {
    /// Without secrets.
    fn name(&self) -> Arc<str>;

    /// At least one file.
    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>>;
}

/// The files of a source, in order.
#[derive(Clone, Default)]
pub struct Input(Vec<Arc<dyn Location>>);

impl Input {
    pub fn at(location: impl Location + 'static) -> Self {
        Self(vec![Arc::new(location)])
    }

    /// A stream that can be read once. What is read is spooled to a temporary file.
    pub fn from_reader(name: impl Into<Arc<str>>, reader: impl Read + Send + 'static) -> Self {
        Self::at(stream::Spooled::new(name.into(), Box::new(reader)))
    }

    pub fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        let found = self.0.iter().map(|location| location.resolve()).collect::<Result<Vec<_>>>()?;
        if found.is_empty() {
            Err(Error::plan("the list of inputs is empty"))
        } else {
            Ok(found.concat())
        }
    }

    pub fn stored_bytes(&self) -> Option<u64> {
        self.resolve().ok()?.iter().map(|stored| stored.len()).sum()
    }

    pub fn name(&self) -> Arc<str> {
        match self.0.as_slice() {
            [] => "".into(),
            [only] => only.name(),
            [first, rest @ ..] => format!("{} and {} more", first.name(), rest.len()).into(),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name())
    }
}

impl FromIterator<Input> for Input {
    fn from_iter<T: IntoIterator<Item = Input>>(inputs: T) -> Self {
        Self(inputs.into_iter().flat_map(|input| input.0).collect())
    }
}

/// A file, or a glob if no file has that name.
impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::at(file::Local::new(path))
    }
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<&str> for Input {
    fn from(path: &str) -> Self {
        PathBuf::from(path).into()
    }
}

impl From<Bytes> for Input {
    fn from(bytes: Bytes) -> Self {
        Self::at(InMemory(bytes))
    }
}

impl From<Vec<u8>> for Input {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

#[derive(Clone)]
struct InMemory(Bytes);

impl Location for InMemory {
    fn name(&self) -> Arc<str> {
        "<bytes>".into()
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        Ok(vec![Arc::new(self.clone())])
    }
}

impl Stored for InMemory {
    fn name(&self) -> Arc<str> {
        Location::name(self)
    }

    fn version(&self) -> Option<Version> {
        Some(Version {
            name: Location::name(self),
            len: self.0.len() as u64,
            modified: None,
            tag: String::new(),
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
