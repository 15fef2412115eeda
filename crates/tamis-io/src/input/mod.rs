//! Where bytes come from, and how they become UTF-8 that any thread can read at any offset.

mod ahead;
mod document;
mod ending;
mod file;
mod local;
mod stream;

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;
use tamis_error::{Error, Result, lock};

use crate::FileId;

pub use document::{Document, SMALL_FILE};
pub use ending::looks_cut;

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

impl Version {
    /// What every process, and every machine that shares the file, sees alike.
    pub fn fingerprint(&self) -> String {
        let since_1970 =
            self.modified.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        format!("{} {}", self.len, since_1970.map_or(self.tag.clone(), |time| format!("{time:?}")))
    }
}

/// One file or object.
pub trait Stored: Send + Sync {
    fn name(&self) -> Arc<str>;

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

    /// At least one file.
    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>>;

    /// The same, for a look ahead of a run. What should be fetched only once is kept for that run.
    fn preview(&self) -> Result<Vec<Arc<dyn Stored>>> {
        self.resolve()
    }

    /// Whether it is a pattern that would name this file too, once the file has been made.
    fn would_match(&self, _file: &FileId) -> bool {
        false
    }
}

/// The files of a source, in order.
#[derive(Clone, Default)]
pub struct Input(Vec<Arc<dyn Location>>);

impl Input {
    pub fn at(location: impl Location + 'static) -> Self {
        Self(vec![Arc::new(location)])
    }

    /// A file, or a glob if no file has that name. A relative path starts from `folder`.
    pub fn from_path_in(folder: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        Self::at(local::Local::new(folder.into(), path.into()))
    }

    /// A stream that can be read once. What is read is spooled to a temporary file. If `name` is
    /// the path of a file, rejects will not replace that.
    pub fn from_reader(name: impl Into<Arc<str>>, reader: impl Read + Send + 'static) -> Self {
        let name: Arc<str> = name.into();
        Self::from_reader_of(Path::new(&*name), Arc::clone(&name), reader)
    }

    /// The same, for a stream whose name does not lead to its `file`, as with standard input.
    pub fn from_reader_of(file: &Path, name: Arc<str>, reader: impl Read + Send + 'static) -> Self {
        let id = file.is_file().then(|| FileId::of_path(file));
        Self::at(stream::CopiedStream::new(name, id, Box::new(reader)))
    }

    /// The files as they are when they are first needed, for every run. Reading one that has
    /// changed since then is an error.
    pub fn pinned(self) -> Self {
        Self::at(Pinned { input: self, files: Mutex::default() })
    }

    /// The same files, which are what `patterns` matched when a folder was listed.
    pub fn listed_by(self, patterns: Input) -> Self {
        Self::at(Listed { files: self, patterns })
    }

    /// See [`Location::would_match`].
    pub fn would_match(&self, file: &FileId) -> bool {
        self.0.iter().any(|location| location.would_match(file))
    }

    pub fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        Self::joined(self.0.iter().map(|location| location.resolve()).collect::<Result<_>>()?)
    }

    /// See [`Location::preview`].
    pub fn preview(&self) -> Result<Vec<Arc<dyn Stored>>> {
        Self::joined(self.0.iter().map(|location| location.preview()).collect::<Result<_>>()?)
    }

    fn joined(found: Vec<Vec<Arc<dyn Stored>>>) -> Result<Vec<Arc<dyn Stored>>> {
        if found.is_empty() {
            Err(Error::plan("the list of inputs is empty"))
        } else {
            Ok(found.concat())
        }
    }

    pub fn stored_bytes(&self) -> Option<u64> {
        self.preview().ok()?.iter().map(|stored| stored.len()).sum()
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

struct Pinned {
    input: Input,
    files: Mutex<Option<Vec<Arc<dyn Stored>>>>,
}

impl Location for Pinned {
    fn name(&self) -> Arc<str> {
        self.input.name()
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        match &mut *lock(&self.files) {
            Some(files) => Ok(files.clone()),
            none => Ok(none.insert(self.input.resolve()?).clone()),
        }
    }

    fn would_match(&self, file: &FileId) -> bool {
        self.input.would_match(file)
    }
}

struct Listed {
    files: Input,
    patterns: Input,
}

impl Location for Listed {
    fn name(&self) -> Arc<str> {
        self.files.name()
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        self.files.resolve()
    }

    fn preview(&self) -> Result<Vec<Arc<dyn Stored>>> {
        self.files.preview()
    }

    fn would_match(&self, file: &FileId) -> bool {
        self.files.would_match(file) || self.patterns.would_match(file)
    }
}

/// A file, or a glob if no file has that name. A relative path starts from the working folder of
/// this moment.
impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::from_path_in(std::env::current_dir().unwrap_or_default(), path)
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
