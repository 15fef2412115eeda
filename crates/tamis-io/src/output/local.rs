//! A local file, written under another name and renamed once it is whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tamis_error::Result;
use tempfile::NamedTempFile;

use super::folder::{Folder, LocalFolder};
use super::{Destination, Upload, permissions};
use crate::{FileId, Input, OnTermination, Stored};

pub(super) struct LocalDestination {
    pub name: Arc<str>,
    pub path: PathBuf,
}

impl Destination for LocalDestination {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn path(&self) -> &Path {
        &self.path
    }

    fn create(&self) -> io::Result<Box<dyn Upload>> {
        if !self.is_atomic() {
            return Ok(Box::new(open_in_place(&self.path)?));
        }
        // Through a link, it is the file that is replaced.
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        if target.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let mut removal = None;
        let create = |path: &Path| {
            // A signal may come as soon as the file can be seen.
            let owned = path.to_owned();
            removal = Some(OnTermination::call(move || _ = fs::remove_file(owned)));
            permissions::create_private(path)
        };
        let mut names = tempfile::Builder::new();
        let file =
            names.prefix(".tamis-").suffix(".partial").make_in(folder_of(&target), create)?;
        Ok(Box::new(PartialFile { file, target, is_synced: false, _removal: removal }))
    }

    /// A pipe or a device is written in place, and so is a standard stream that leads to a file.
    fn is_atomic(&self) -> bool {
        let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
            .iter()
            .any(|stream| self.path.starts_with(stream));
        !is_stream && self.path.metadata().map_or(true, |metadata| metadata.is_file())
    }

    fn id(&self) -> Option<FileId> {
        Some(FileId::of_path(&self.path))
    }

    fn as_folder(&self) -> Option<Arc<dyn Folder>> {
        Some(Arc::new(LocalFolder { name: self.name(), path: self.path.clone() }))
    }

    fn existing(&self) -> Result<Option<Arc<dyn Stored>>> {
        match self.is_atomic() && self.path.exists() {
            true => Ok(Input::from(self.path.as_path()).unopened()?.pop()),
            false => Ok(None),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Opening a pipe waits for a reader, and the standard library would go on waiting after Ctrl-C.
#[cfg(unix)]
fn open_in_place(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

#[cfg(not(unix))]
fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

impl Upload for File {
    fn commit(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// Only its owner can read it until it is whole.
struct PartialFile {
    file: NamedTempFile,
    target: PathBuf,
    is_synced: bool,
    _removal: Option<OnTermination>,
}

impl Write for PartialFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for PartialFile {
    /// A new file that a loss of power cuts short costs nothing that cannot be written again.
    fn prepare(&mut self, is_awaited: bool) -> io::Result<()> {
        self.is_synced = is_awaited || self.target.exists();
        if self.is_synced { self.file.as_file().sync_all() } else { Ok(()) }
    }

    fn commit(self: Box<Self>) -> io::Result<()> {
        let folder = folder_of(&self.target);
        match self.target.metadata() {
            Ok(replaced) => permissions::inherit(self.file.as_file(), &self.target, &replaced)?,
            Err(_) => permissions::set_usual(self.file.as_file(), folder)?,
        }
        self.file.persist(&self.target).map_err(|failure| failure.error)?;
        if self.is_synced { sync_folder(folder) } else { Ok(()) }
    }
}

/// Makes a rename last. Some file systems cannot sync a folder, and a drop box cannot be opened.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        other => other,
    }
}
