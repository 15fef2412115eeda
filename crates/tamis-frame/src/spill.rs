//! Where DataFusion puts what does not fit under a memory limit.

use std::io;
use std::path::{Path, PathBuf};

use tamis_error::{Remedy, phrase};
use tamis_io::{OnTermination, temporary};
use tamis_run::{Error, Result};
use tempfile::TempDir;

/// Only its owner can enter it, and it goes with the query or with the process.
pub(crate) struct SpillFolder {
    folder: TempDir,
    _removal: OnTermination,
}

impl SpillFolder {
    pub(crate) fn within(parent: Option<&Path>) -> Result<Self> {
        let parent = parent.map_or_else(std::env::temp_dir, Path::to_owned);
        let make = || -> io::Result<TempDir> {
            std::fs::create_dir_all(&parent)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            builder.prefix("tamis-").tempdir_in(&parent)
        };
        let folder = make().map_err(|error| failed_in(&parent, error.into()))?;
        Ok(Self { _removal: OnTermination::remove_folder(folder.path().to_owned()), folder })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    /// Points an error of the system that names no file to this folder.
    pub(crate) fn blamed_for(&self, error: Error) -> Error {
        failed_in(self.folder.path().parent().unwrap_or(self.folder.path()), error)
    }
}

fn failed_in(folder: &Path, error: Error) -> Error {
    let hint =
        phrase!["give ", Remedy::option("temp_directory"), ", or TMPDIR, a folder with room"];
    temporary::failed_in(folder, hint, error)
}
