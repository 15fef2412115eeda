//! Local files. They are read with `pread`: a mapped file that shrinks kills the process.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tamis_locks::InputFile;
use tamis_run::{Error, ErrorKind, Result, lock};

use super::stream::Spooled;
use super::{Location, ReadAt, Stored, Version};

pub(super) struct Local {
    path: PathBuf,
    /// A pipe gives its bytes once, so every run shares them.
    pipe: Mutex<Option<Spooled>>,
}

impl Local {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, pipe: Mutex::default() }
    }

    /// The files that the path matches as a pattern, by name.
    fn matches(&self) -> Vec<PathBuf> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = self.path.to_str().and_then(|pattern| glob::glob_with(pattern, options).ok());
        // A folder that cannot be listed stays in, to fail when it is read.
        let found = paths.into_iter().flatten().filter_map(|path| match path {
            Ok(path) => (!path.is_dir()).then_some(path),
            Err(error) => Some(error.path().to_owned()),
        });
        found.collect()
    }
}

fn name_of(path: &Path) -> Arc<str> {
    path.to_string_lossy().into()
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::from(error).in_file(name_of(path))
}

impl Location for Local {
    fn name(&self) -> Arc<str> {
        name_of(&self.path)
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        match self.path.metadata() {
            Ok(metadata) if metadata.is_file() => {
                Ok(vec![LocalFile::stored(self.path.clone(), &metadata)])
            }
            Ok(metadata) if metadata.is_dir() => {
                let error =
                    Error::new(ErrorKind::Io(io::ErrorKind::IsADirectory, None), "is a folder");
                Err(error
                    .in_file(self.name())
                    .hint("name its files with a pattern, such as folder/*.csv"))
            }
            Ok(_) => match &mut *lock(&self.pipe) {
                Some(pipe) => pipe.resolve(),
                none => {
                    let pipe = File::open(&self.path).map_err(failed(&self.path))?;
                    none.insert(Spooled::new(self.name(), Box::new(pipe))).resolve()
                }
            },
            Err(error) => {
                let stored = |path: PathBuf| {
                    let metadata = path.metadata().map_err(failed(&path))?;
                    Ok(LocalFile::stored(path, &metadata))
                };
                let files = self.matches().into_iter().map(stored).collect::<Result<Vec<_>>>()?;
                if files.is_empty() { Err(failed(&self.path)(error)) } else { Ok(files) }
            }
        }
    }
}

struct LocalFile {
    path: PathBuf,
    version: Version,
}

impl LocalFile {
    fn stored(path: PathBuf, metadata: &Metadata) -> Arc<dyn Stored> {
        #[cfg(unix)]
        let tag = {
            use std::os::unix::fs::MetadataExt;
            format!("{} {} {}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let tag = String::new();
        let version = Version {
            name: name_of(&path),
            len: metadata.len(),
            modified: metadata.modified().ok(),
            tag,
        };
        Arc::new(Self { path, version })
    }
}

impl Stored for LocalFile {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.version.name)
    }

    fn version(&self) -> Option<Version> {
        Some(self.version.clone())
    }

    fn len(&self) -> Option<u64> {
        Some(self.version.len)
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        let file = InputFile::open(&self.path).map_err(failed(&self.path))?;
        Ok(Arc::new(OpenFile { file, len: self.version.len }))
    }
}

/// Text made from a stored file, which it is named after, in a temporary file.
pub fn derived(from: &dyn Stored, file: File) -> Result<Arc<dyn Stored>> {
    let open = Arc::new(OpenFile { len: file.metadata()?.len(), file: file.into() });
    Ok(Arc::new(Derived { name: from.name(), open }))
}

struct Derived {
    name: Arc<str>,
    open: Arc<OpenFile>,
}

impl Stored for Derived {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn version(&self) -> Option<Version> {
        None
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::clone(&self.open) as _)
    }
}

/// A file as long as it was when the run began.
struct OpenFile {
    file: InputFile,
    len: u64,
}

impl ReadAt for OpenFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        match read_exact_at(&self.file, offset, &mut buffer[..len]) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Error::parse("the file was truncated while it was read"))
            }
            other => Ok(other.map(|()| len)?),
        }
    }

    fn len(&self) -> Option<u64> {
        Some(self.len)
    }
}

#[cfg(unix)]
pub(super) fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
pub(super) fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < buffer.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut buffer[done..],
            offset + done as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => done += len,
        }
    }
    Ok(())
}
