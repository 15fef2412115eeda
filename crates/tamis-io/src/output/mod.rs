//! Where sinks put their bytes. A file appears whole or not at all.

mod local;
mod permissions;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tamis_error::{Error, Result};

use crate::{FileId, Stored};
use local::LocalDestination;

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
        Self(Arc::new(LocalDestination::new(&folder.into(), path.into())))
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
