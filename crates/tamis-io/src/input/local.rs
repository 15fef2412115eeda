//! A path on this machine: a file, a pipe or a pattern.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use tamis_error::{Error, ErrorKind, Result, lock};

use super::file::LocalFile;
use super::stream::{CopiedStream, of_pipe};
use super::{Location, Stored};
use crate::{FileId, redact};

const MATCHING: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub(super) struct Local {
    /// As it was written, which is how its files are named.
    path: PathBuf,
    /// What a relative path starts from, whatever the working folder is later.
    folder: PathBuf,
    /// A pipe gives its bytes once, so every run shares them.
    pipe: Mutex<Option<CopiedStream>>,
}

impl Local {
    pub(super) fn new(folder: PathBuf, path: PathBuf) -> Self {
        let folder = if path.is_absolute() { PathBuf::new() } else { folder };
        Self { path, folder, pipe: Mutex::default() }
    }

    /// The files that the path matches as a pattern, by name.
    fn matches(&self) -> Vec<PathBuf> {
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let pattern = Path::new(&folder).join(&self.path);
        let paths = pattern.to_str().and_then(|pattern| glob::glob_with(pattern, MATCHING).ok());
        // A folder that cannot be listed stays in, to fail when it is read.
        let found = paths.into_iter().flatten().filter_map(|path| match path {
            Ok(path) => (!path.is_dir()).then_some(path),
            Err(error) => Some(error.path().to_owned()),
        });
        found.collect()
    }

    fn matched(&self, path: PathBuf) -> Result<Arc<dyn Stored>> {
        let name: Arc<str> =
            path.strip_prefix(&self.folder).unwrap_or(&path).to_string_lossy().into();
        let metadata = path.metadata().map_err(|error| Error::from(error).in_file(&*name))?;
        LocalFile::stored(name, path, &metadata)
    }

    fn failed(&self, error: impl Into<Error>) -> Error {
        error.into().in_file(self.name())
    }

    fn as_pipe(&self, path: &Path) -> Result<Vec<Arc<dyn Stored>>> {
        match &mut *lock(&self.pipe) {
            Some(pipe) => pipe.resolve(),
            none => {
                let pipe = open_pipe(path).map_err(|error| self.failed(of_pipe(error)))?;
                none.insert(CopiedStream::new(self.name(), None, Box::new(pipe))).resolve()
            }
        }
    }
}

fn has_no_wildcard(part: &Component<'_>) -> bool {
    !part.as_os_str().to_string_lossy().contains(['*', '?', '['])
}

/// Opening waits for a writer, and the standard library would go on waiting after Ctrl-C.
#[cfg(unix)]
fn open_pipe(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
}

#[cfg(not(unix))]
fn open_pipe(path: &Path) -> io::Result<File> {
    File::open(path)
}

impl Location for Local {
    /// It may be an address that was given in the wrong place.
    fn name(&self) -> Arc<str> {
        redact(&self.path.to_string_lossy()).into()
    }

    fn would_match(&self, file: &FileId) -> bool {
        let FileId::Path(file) = file else { return false };
        let start: PathBuf = self.path.components().take_while(has_no_wildcard).collect();
        let rest: PathBuf = self.path.components().skip_while(has_no_wildcard).collect();
        if rest.as_os_str().is_empty() || self.folder.join(&self.path).exists() {
            return false;
        }
        // The file's own folder has had its links resolved too.
        let Ok(start) = self.folder.join(start).canonicalize() else { return false };
        let Ok(within) = file.strip_prefix(&start) else { return false };
        glob::Pattern::new(&rest.to_string_lossy())
            .is_ok_and(|pattern| pattern.matches_path_with(within, MATCHING))
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        let is_empty = self.path.as_os_str().is_empty();
        let path = if is_empty { PathBuf::new() } else { self.folder.join(&self.path) };
        match path.metadata() {
            Ok(metadata) if metadata.is_file() => {
                Ok(vec![LocalFile::stored(self.path.to_string_lossy().into(), path, &metadata)?])
            }
            Ok(metadata) if metadata.is_dir() => {
                let kind = ErrorKind::Io(io::ErrorKind::IsADirectory, None);
                Err(self
                    .failed(Error::new(kind, "is a folder"))
                    .hint("name its files with a pattern, such as folder/*.csv"))
            }
            Ok(_) => self.as_pipe(&path),
            Err(error) => {
                let files = self.matches().into_iter().map(|path| self.matched(path));
                let files = files.collect::<Result<Vec<_>>>()?;
                if files.is_empty() { Err(self.failed(error)) } else { Ok(files) }
            }
        }
    }
}
