//! The locations that a source reads.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tamis_error::{Error, Result, lock};

use super::archive::Opener;
use super::local::Local;
use super::stream::CopiedStream;
use super::{Check, FileKind, InMemory, Listing, Location, Stored};
use crate::FileId;

/// The files of a source, in order.
#[derive(Clone, Default)]
pub struct Input {
    parts: Vec<Arc<Part>>,
    kind: FileKind,
}

enum Part {
    At(Box<dyn Location>, Opener),
    /// With what was first found for each kind of file.
    Pinned(Input, Mutex<Vec<(FileKind, Arc<Listing>)>>),
}

/// Why an input is listed.
#[derive(Clone, Copy)]
enum Purpose {
    Run,
    Preview,
}

impl Input {
    pub fn at(location: impl Location + 'static) -> Self {
        Self::of(Part::At(Box::new(location), Opener::default()))
    }

    fn of(part: Part) -> Self {
        Self { parts: vec![Arc::new(part)], kind: FileKind::default() }
    }

    /// A file, a folder, or a glob if nothing has that name. A relative path starts from `folder`.
    pub fn from_path_in(folder: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        Self::at(Local::new(folder.into(), path.into()))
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
        Self::at(CopiedStream::new(name, id, Box::new(reader)))
    }

    /// Takes only that kind of file from folders and archives. A source says this for its format.
    pub fn of_kind(self, kind: FileKind) -> Self {
        Self { kind, ..self }
    }

    /// The files as they are when they are first needed, for every run. Reading one that has
    /// changed since then is an error.
    pub fn pinned(self) -> Self {
        let kind = self.kind.clone();
        Self::of(Part::Pinned(self, Mutex::default())).of_kind(kind)
    }

    /// See [`Location::has_no_files`].
    pub fn has_no_files(&self) -> bool {
        let has_none = |part: &Arc<Part>| match &**part {
            Part::At(location, _) => location.has_no_files(),
            Part::Pinned(input, _) => input.has_no_files(),
        };
        !self.parts.is_empty() && self.parts.iter().all(has_none)
    }

    /// See [`Location::would_match`].
    pub fn would_match(&self, file: &FileId) -> bool {
        self.would_match_as(file, &self.kind)
    }

    fn would_match_as(&self, file: &FileId, kind: &FileKind) -> bool {
        self.parts.iter().any(|part| match &**part {
            Part::At(location, _) => location.would_match(file, kind),
            Part::Pinned(input, _) => input.would_match_as(file, kind),
        })
    }

    /// The files for a run. It may take a pass over an archive, during which `check` is called.
    pub fn list(&self, check: Check) -> Result<Arc<Listing>> {
        self.list_as(&self.kind, Purpose::Run, check)
    }

    /// The same, for a look ahead of a run. See [`Location::preview`].
    pub fn look(&self, check: Check) -> Result<Arc<Listing>> {
        self.list_as(&self.kind, Purpose::Preview, check)
    }

    /// The files of a [`look`](Self::look) that nothing stops.
    pub fn preview(&self) -> Result<Vec<Arc<dyn Stored>>> {
        Ok(self.look(&|| Ok(()))?.files.clone())
    }

    /// The files that the locations name, of which none is read, and so no archive opened.
    pub fn unopened(&self) -> Result<Vec<Arc<dyn Stored>>> {
        let of_part = |part: &Arc<Part>| match &**part {
            Part::At(location, _) => Ok(location
                .preview(&self.kind)?
                .files
                .into_iter()
                .map(|file| file.stored)
                .collect()),
            Part::Pinned(input, listings) => {
                let known = lock(listings).iter().find(|(kind, _)| *kind == self.kind).cloned();
                match known.filter(|(_, listing)| listing.archives.is_empty()) {
                    Some((_, listing)) => Ok(listing.files.clone()),
                    None => input.clone().of_kind(self.kind.clone()).unopened(),
                }
            }
        };
        Ok(self.parts.iter().map(of_part).collect::<Result<Vec<_>>>()?.concat())
    }

    fn list_as(&self, kind: &FileKind, purpose: Purpose, check: Check) -> Result<Arc<Listing>> {
        match self.parts.as_slice() {
            [] => Err(Error::plan("the list of inputs is empty")),
            [only] => only.list(kind, purpose, check),
            several => {
                let mut all = Listing::default();
                for part in several {
                    all.extend(&*part.list(kind, purpose, check)?);
                }
                Ok(Arc::new(all))
            }
        }
    }

    pub fn stored_bytes(&self) -> Option<u64> {
        let is_pinned = |part: &Arc<Part>| matches!(**part, Part::Pinned(..));
        let files = if self.parts.iter().all(is_pinned) { self.preview() } else { self.unopened() };
        files.ok()?.iter().map(|stored| stored.len()).sum()
    }

    pub fn name(&self) -> Arc<str> {
        match self.parts.as_slice() {
            [] => "".into(),
            [only] => only.name(),
            [first, rest @ ..] => format!("{} and {} more", first.name(), rest.len()).into(),
        }
    }
}

impl Part {
    fn name(&self) -> Arc<str> {
        match self {
            Part::At(location, _) => location.name(),
            Part::Pinned(input, _) => input.name(),
        }
    }

    fn list(&self, kind: &FileKind, purpose: Purpose, check: Check) -> Result<Arc<Listing>> {
        match self {
            Part::At(location, opener) => {
                let located = match purpose {
                    Purpose::Run => location.resolve(kind)?,
                    Purpose::Preview => location.preview(kind)?,
                };
                opener.list(located, kind, check).map(Arc::new)
            }
            Part::Pinned(input, listings) => {
                let mut listings = lock(listings);
                if let Some((_, listing)) = listings.iter().find(|(other, _)| other == kind) {
                    return Ok(Arc::clone(listing));
                }
                let listing = input.list_as(kind, purpose, check)?;
                listings.push((kind.clone(), Arc::clone(&listing)));
                Ok(listing)
            }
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
        let parts = inputs.into_iter().flat_map(|input| input.parts).collect();
        Self { parts, kind: FileKind::default() }
    }
}

/// A file, a folder, or a glob if nothing has that name. A relative path starts from the working
/// folder of this moment.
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
