//! A folder that a sink fills with files, on disk or in a store.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tamis_error::{Error, Result};

use super::local::sync_folder;
use super::{Output, permissions};
use crate::Check;

/// Paths are relative to the folder, and their parts are joined by slashes.
pub trait Folder: Send + Sync {
    /// Without secrets.
    fn name(&self) -> Arc<str>;

    fn file(&self, path: &str) -> Output;

    /// The files at any depth below `prefix`, which is empty or ends in a slash, in order.
    fn list(&self, prefix: &str) -> Result<Vec<String>>;

    /// It replaces any file at `to`.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// A file that is not there is no error.
    fn remove(&self, path: &str) -> Result<()>;

    /// Waits until no other writer has the folder, and keeps them out until the result is dropped.
    /// None where there are no locks.
    fn lock(&self, _check: Check) -> Result<Option<Box<dyn Send + Sync>>> {
        Ok(None)
    }

    /// Makes a folder in it that only its owner can read, where folders have to be made.
    fn make_private(&self, _prefix: &str) -> Result<()> {
        Ok(())
    }

    /// Lets whoever can read the file at `replaced` read the one at `path`, and nobody else.
    fn inherit_permissions(&self, _path: &str, _replaced: &str) -> Result<()> {
        Ok(())
    }

    /// Makes these files survive a loss of power; or, for one that is gone, its absence.
    fn sync(&self, _paths: &[String]) -> Result<()> {
        Ok(())
    }
}

pub(super) struct LocalFolder {
    pub name: Arc<str>,
    pub path: PathBuf,
}

impl LocalFolder {
    fn failed(&self, error: io::Error) -> Error {
        Error::sink(format!("cannot write: {error}"))
            .caused_by(Arc::new(error))
            .in_file(self.name())
    }

    fn walk(&self, prefix: &str, found: &mut Vec<String>) -> io::Result<()> {
        let entries = match self.path.join(prefix).read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match entry.file_type()?.is_dir() {
                true => self.walk(&format!("{path}/"), found)?,
                false => found.push(path),
            }
        }
        Ok(())
    }

    /// The folders that `path` is in, from the innermost up to this one, which is left out.
    fn folders_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        path.rmatch_indices('/').map(move |(end, _)| self.path.join(&path[..end]))
    }

    fn remove_empty_folders_of(&self, path: &str) {
        _ = self.folders_of(path).try_for_each(fs::remove_dir);
    }
}

impl Folder for LocalFolder {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn file(&self, path: &str) -> Output {
        Output::named(self.name(), self.path.join(path))
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        self.walk(prefix, &mut found).map_err(|error| self.failed(error))?;
        found.sort();
        Ok(found)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let made = self.folders_of(to).next().map_or(Ok(()), fs::create_dir_all);
        let renamed = made.and_then(|()| fs::rename(self.path.join(from), self.path.join(to)));
        self.remove_empty_folders_of(if renamed.is_ok() { from } else { to });
        renamed.map_err(|error| self.failed(error))
    }

    fn remove(&self, path: &str) -> Result<()> {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        let removed = fs::remove_file(self.path.join(path));
        self.remove_empty_folders_of(path);
        match removed {
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => {
                Err(self.failed(error))
            }
            _ => Ok(()),
        }
    }

    fn lock(&self, check: Check) -> Result<Option<Box<dyn Send + Sync>>> {
        loop {
            let is_new = !self.path.exists();
            fs::create_dir_all(&self.path).map_err(|error| self.failed(error))?;
            // Not every system can open a folder, or lock one.
            let Ok(folder) = File::open(&self.path) else { return Ok(None) };
            match folder.try_lock() {
                Ok(()) => {
                    let made = is_new.then(|| self.path.clone());
                    return Ok(Some(Box::new(Lock { folder, made })));
                }
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
            check()?;
        }
    }

    fn make_private(&self, prefix: &str) -> Result<()> {
        let (path, mut private) = (self.path.join(prefix), fs::DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        let above = path.parent().map_or(Ok(()), fs::create_dir_all);
        above.and_then(|()| private.create(&path)).map_err(|error| self.failed(error))
    }

    fn inherit_permissions(&self, path: &str, replaced: &str) -> Result<()> {
        let inherit = |replaced: &Path| {
            permissions::inherit(
                &File::open(self.path.join(path))?,
                replaced,
                &replaced.metadata()?,
            )
        };
        inherit(&self.path.join(replaced)).map_err(|error| self.failed(error))
    }

    fn sync(&self, paths: &[String]) -> Result<()> {
        let mut folders: Vec<_> = paths.iter().flat_map(|path| self.folders_of(path)).collect();
        folders.push(self.path.clone());
        folders.sort();
        folders.dedup();
        let mut files = paths.iter().map(|path| self.path.join(path)).filter(|path| path.exists());
        let synced = files.try_for_each(|file| File::open(file)?.sync_all()).and_then(|()| {
            folders.iter().filter(|folder| folder.exists()).try_for_each(|own| sync_folder(own))
        });
        synced.map_err(|error| self.failed(error))
    }
}

struct Lock {
    folder: File,
    /// The folder, if it was only made for the lock. It goes again unless it has been filled.
    made: Option<PathBuf>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = self.made.as_ref().map(fs::remove_dir);
        // A forked child shares the lock, and would keep it.
        _ = self.folder.unlock();
    }
}
