//! Where a query puts what does not fit in memory.

use std::io;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use tamis_error::{Remedy, phrase};
use tamis_io::{OnTermination, temporary};
use tamis_run::spill_file::SpillFile;
use tamis_run::{Error, Result};
use tempfile::TempDir;

/// DataFusion's. Only its owner can enter it, and it goes with the query or with the process.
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

/// A file without a name, for Tamis's own nodes. It is made when it is first needed.
pub(crate) struct Spill {
    folder: PathBuf,
    file: Option<SpillFile>,
}

impl Spill {
    pub(crate) fn within(folder: Option<&Path>) -> Self {
        Self { folder: folder.map_or_else(std::env::temp_dir, Path::to_owned), file: None }
    }

    fn file(&mut self) -> Result<&mut SpillFile> {
        if self.file.is_none() {
            std::fs::create_dir_all(&self.folder)?;
            self.file = Some(tempfile::tempfile_in(&self.folder)?.into());
        }
        Ok(self.file.get_or_insert_default())
    }

    /// Returns the batch's offset.
    pub(crate) fn put(&mut self, batch: &RecordBatch) -> Result<u64> {
        self.file()
            .and_then(|file| file.append(batch))
            .map_err(|error| failed_in(&self.folder, error))
    }

    pub(crate) fn get(&mut self, offset: u64) -> Result<RecordBatch> {
        self.file()?.get(offset)
    }
}

fn failed_in(folder: &Path, error: Error) -> Error {
    let hint =
        phrase!["give ", Remedy::option("temp_directory"), ", or TMPDIR, a folder with room"];
    temporary::failed_in(folder, hint, error)
}
