//! Where a query puts what does not fit in memory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::execution::disk_manager::DiskManager;
use tamis_error::{Remedy, phrase};
use tamis_io::{OnTermination, temporary};
use tamis_run::spill_file::SpillFile;
use tamis_run::{Error, ErrorKind, Result};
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

/// One query's limit on disk, which Tamis's own nodes share with DataFusion's.
pub(crate) struct DiskRoom {
    limit: u64,
    /// What Tamis's own nodes have taken.
    taken: AtomicU64,
    others: OnceLock<Arc<DiskManager>>,
}

impl DiskRoom {
    pub(crate) fn new(limit: Option<u64>) -> Arc<Self> {
        let limit = limit.unwrap_or(u64::MAX);
        Arc::new(Self { limit, taken: AtomicU64::new(0), others: OnceLock::new() })
    }

    pub(crate) fn share_with(&self, others: &Arc<DiskManager>) {
        self.others.get_or_init(|| Arc::clone(others));
        self.leave_the_rest();
    }

    fn leave_the_rest(&self) {
        if let Some(others) = self.others.get() {
            let rest = self.limit.saturating_sub(self.taken.load(Relaxed));
            _ = others.set_max_temp_directory_size(rest);
        }
    }

    /// The bytes are taken even if they are too many.
    fn take(&self, bytes: u64) -> Result<()> {
        let taken = self.taken.fetch_add(bytes, Relaxed) + bytes;
        self.leave_the_rest();
        let by_others = self.others.get().map_or(0, |others| others.used_disk_space());
        if taken + by_others > self.limit { Err(past_disk_limit()) } else { Ok(()) }
    }

    fn give_back(&self, bytes: u64) {
        self.taken.fetch_sub(bytes, Relaxed);
        self.leave_the_rest();
    }
}

pub(crate) fn past_disk_limit() -> Error {
    let message = "the query needs more disk than max_temp_directory_size allows";
    Error::new(ErrorKind::Internal, message).hint("raise that limit, or memory_limit")
}

/// A file without a name, for Tamis's own nodes. It is made when it is first needed.
pub(crate) struct Spill {
    folder: PathBuf,
    file: Option<SpillFile>,
    room: Arc<DiskRoom>,
    /// What it has taken of that.
    size: u64,
}

impl Spill {
    pub(crate) fn within(folder: Option<&Path>, room: Arc<DiskRoom>) -> Self {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        Self { folder, file: None, room, size: 0 }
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
        let written = self.file().and_then(|file| Ok((file.append(batch)?, file.size()?)));
        let (offset, size) = written.map_err(|error| failed_in(&self.folder, error))?;
        let more = size - std::mem::replace(&mut self.size, size);
        self.room.take(more).map(|()| offset)
    }

    pub(crate) fn get(&mut self, offset: u64) -> Result<RecordBatch> {
        self.file()?.get(offset)
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        self.room.give_back(self.size);
    }
}

fn failed_in(folder: &Path, error: Error) -> Error {
    let hint =
        phrase!["give ", Remedy::option("temp_directory"), ", or TMPDIR, a folder with room"];
    temporary::failed_in(folder, hint, error)
}
