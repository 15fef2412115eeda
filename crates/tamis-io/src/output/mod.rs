//! Where sinks put their bytes. A file appears whole or not at all.

mod folder;
mod local;
mod permissions;
mod transaction;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tamis_error::{Error, Result};

use crate::{FileId, Sequential, Stored, redact};
pub use folder::Folder;
use local::LocalDestination;
pub use transaction::Transaction;

pub trait Destination: Send + Sync {
    /// Without secrets.
    fn name(&self) -> Arc<str>;

    /// The path as it is, whose extension chooses the compression. It is never shown.
    fn path(&self) -> &Path {
        Path::new("")
    }

    fn create(&self) -> io::Result<Box<dyn Upload>>;

    /// Whether nothing can be seen before the commit.
    fn is_atomic(&self) -> bool;

    /// None if no source could read it.
    fn id(&self) -> Option<FileId> {
        None
    }

    /// The folder of this name. None if it cannot be one, as a stream cannot.
    fn as_folder(&self) -> Option<Arc<dyn Folder>> {
        None
    }

    /// The file that a commit would replace.
    fn existing(&self) -> Result<Option<Arc<dyn Stored>>> {
        Ok(None)
    }
}

/// Dropped without a commit, an atomic one leaves nothing behind.
pub trait Upload: Write + Send {
    /// Does the slow part of a commit, which can still be undone. With `is_awaited`, even a new
    /// file has to survive a loss of power.
    fn prepare(&mut self, _is_awaited: bool) -> io::Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone)]
pub struct Output(pub Arc<dyn Destination>);

impl Output {
    /// A file. A relative path starts from `folder`.
    pub fn from_path_in(folder: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        // It may be an address that was given in the wrong place.
        Self::named(redact(&path.to_string_lossy()).into(), folder.into().join(path))
    }

    fn named(name: Arc<str>, path: PathBuf) -> Self {
        Self(Arc::new(LocalDestination { name, path }))
    }

    /// The bytes of a small file; None if there is no such file.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let Some(stored) = self.0.existing()? else { return Ok(None) };
        let mut bytes = vec![0; stored.len().unwrap_or_default() as usize];
        stored.open()?.read_at(0, &mut bytes).map(|_| Some(bytes))
    }

    /// Writes all of a small file.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut upload = self.0.create()?;
            upload.write_all(bytes).and_then(|()| upload.commit())
        };
        write().map_err(|error| self.failed(error))
    }

    /// Writes a copy of a file of any size.
    pub fn copy_from(&self, source: &dyn Stored) -> Result<()> {
        let bytes = Sequential { bytes: source.open()?, offset: 0 };
        let copy = || {
            let mut upload = self.0.create()?;
            io::copy(&mut io::BufReader::with_capacity(1 << 20, bytes), &mut upload)?;
            upload.commit()
        };
        copy().map_err(|error| self.failed(error))
    }

    /// In lower case, and without its dot.
    pub fn extension(&self) -> String {
        self.0.path().extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// A failure to write, as a sink's error, unless it is the run's own.
    pub fn failed(&self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let error = error.into();
        let causes =
            std::iter::successors(Some(&*error as &dyn std::error::Error), |error| match error
                .downcast_ref::<io::Error>(
            ) {
                Some(error) => error.get_ref().map(|inner| inner as _),
                None => error.source(),
            });
        let own = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next().cloned();
        own.unwrap_or_else(|| Error::sink(format!("cannot write: {error}")).caused_by(error.into()))
            .in_file(self.0.name())
    }
}

/// A relative path starts from the working folder of this moment.
impl<P: Into<PathBuf>> From<P> for Output {
    fn from(path: P) -> Self {
        Self::from_path_in(std::env::current_dir().unwrap_or_default(), path)
    }
}
