//! The identity of a file, by which a run keeps its outputs off its inputs.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Tells one file from another, whatever link, pattern or folder leads to it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum FileId {
    Inode {
        device: u64,
        number: u64,
    },
    /// A file that is yet to be made, or any file on a system without inodes.
    Path(PathBuf),
    /// An object in a store, or a table of a database.
    Address(Arc<str>),
}

impl FileId {
    pub fn of_path(path: &Path) -> Self {
        match path.metadata() {
            Ok(metadata) => Self::of_file(path, &metadata),
            Err(_) => {
                let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
                let within = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
                Self::Path(within.unwrap_or_else(|| path.to_owned()))
            }
        }
    }

    #[cfg(unix)]
    pub fn of_file(_path: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self::Inode { device: metadata.dev(), number: metadata.ino() }
    }

    #[cfg(not(unix))]
    pub fn of_file(path: &Path, _metadata: &Metadata) -> Self {
        Self::Path(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }
}
