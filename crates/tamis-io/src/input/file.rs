//! One version of a local file. It is read with `pread`: a mapped file that shrinks kills the
//! process.

use std::fmt::Write;
use std::fs::{File, Metadata};
use std::hash::BuildHasher;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use tamis_error::{Error, Result};
use tamis_locks::InputFile;

use super::listing::Unreadable;
use super::{InMemory, ReadAt, Stored, Version};
use crate::FileId;

/// A file's times advance in ticks of up to this long, so a second write can leave them the same.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// A larger file is not written twice within a tick.
const QUICKLY_WRITTEN: u64 = 256 << 10;

/// What the system tells of a file, as far as it shows a change of content.
#[derive(Debug, Clone, PartialEq)]
struct FileState {
    len: u64,
    modified: Option<SystemTime>,
    inode: u64,
    /// When its content or its `attributes` last changed, in nanoseconds since 1970. Unlike
    /// `modified`, nobody can set it.
    changed: i128,
    attributes: FileAttributes,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct FileAttributes {
    links: u64,
    mode: u32,
    owner: u32,
    group: u32,
}

impl FileState {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            inode: metadata.ino(),
            changed: i128::from(metadata.ctime()) * 1_000_000_000
                + i128::from(metadata.ctime_nsec()),
            attributes: FileAttributes {
                links: metadata.nlink(),
                mode: metadata.mode(),
                owner: metadata.uid(),
                group: metadata.gid(),
            },
        }
    }

    #[cfg(not(unix))]
    fn of(metadata: &Metadata) -> Self {
        let (len, modified) = (metadata.len(), metadata.modified().ok());
        Self { len, modified, inode: 0, changed: 0, attributes: FileAttributes::default() }
    }

    /// An open file that another replaces loses a link, and is still whole.
    fn has_content_of(&self, earlier: &Self) -> bool {
        (self.len, self.modified, self.inode) == (earlier.len, earlier.modified, earlier.inode)
            && (self.changed == earlier.changed || self.attributes != earlier.attributes)
    }

    fn could_change_unseen(&self) -> bool {
        let age = self.modified.and_then(|modified| modified.elapsed().ok());
        self.len <= QUICKLY_WRITTEN && age.is_some_and(|age| age < CLOCK_TICK)
    }
}

pub(super) struct LocalFile {
    path: PathBuf,
    /// The folder that it is in, if that is kept open.
    folder: Option<Arc<File>>,
    id: FileId,
    state: FileState,
    name: Arc<str>,
    /// Of its bytes, if its state does not tell them from others.
    hash: Option<u64>,
    /// Its bytes, where the path could give others without that being noticed, or no longer has them.
    held: OnceLock<Arc<dyn ReadAt>>,
}

impl LocalFile {
    pub(super) fn stored(
        name: Arc<str>,
        path: PathBuf,
        metadata: &Metadata,
    ) -> Result<Arc<dyn Stored>> {
        Self::in_folder(None, name, path, metadata)
    }

    fn in_folder(
        folder: Option<Arc<File>>,
        name: Arc<str>,
        path: PathBuf,
        metadata: &Metadata,
    ) -> Result<Arc<dyn Stored>> {
        let state = FileState::of(metadata);
        let id = FileId::of_file(&path, metadata);
        let mut file = Self { path, folder, id, state, name, hash: None, held: OnceLock::new() };
        if file.state.could_change_unseen() {
            file.copy_to_memory()?;
        }
        Ok(Arc::new(file))
    }

    /// A file that was listed, and whose failure is not that of the others.
    pub(super) fn among_others(
        folder: Option<Arc<File>>,
        name: Arc<str>,
        path: PathBuf,
        metadata: io::Result<Metadata>,
    ) -> Arc<dyn Stored> {
        let stored = |metadata| Self::in_folder(folder, Arc::clone(&name), path, &metadata);
        let stored = metadata.map_err(Error::from).and_then(stored);
        stored.unwrap_or_else(|error| Arc::new(Unreadable { name, version: None, error }))
    }

    /// Looking up each step of a path takes a small file longer than reading it does.
    fn open_file(&self) -> io::Result<InputFile> {
        match self.folder.as_ref().zip(self.path.file_name()) {
            #[cfg(unix)]
            Some((folder, name)) => InputFile::open_with(&self.path, || {
                use rustix::fs::{Mode, OFlags, openat};
                Ok(openat(folder, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
            }),
            _ => InputFile::open(&self.path),
        }
    }

    fn copy_to_memory(&mut self) -> Result<()> {
        let mut bytes = vec![0; self.state.len as usize];
        self.open()?.read_at(0, &mut bytes).map_err(|error| error.in_file(self.name()))?;
        // What was found out about other bytes with the same times must not be used for these.
        self.hash = Some(foldhash::fast::FixedState::default().hash_one(&bytes));
        self.held = OnceLock::from(Arc::new(InMemory(bytes.into())) as Arc<dyn ReadAt>);
        Ok(())
    }
}

impl Stored for LocalFile {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn id(&self) -> Option<FileId> {
        Some(self.id.clone())
    }

    fn place(&self) -> Arc<str> {
        self.path.to_string_lossy().into()
    }

    fn version(&self) -> Option<Version> {
        let FileState { len, modified, inode, changed, .. } = self.state;
        let mut tag = String::with_capacity(40);
        _ = write!(tag, "{inode:x} {:x} {:x}", changed as u64, self.hash.unwrap_or_default());
        Some(Version { name: self.name(), len, modified, tag: tag.into(), entry: 0 })
    }

    fn has_version(&self) -> bool {
        true
    }

    fn len(&self) -> Option<u64> {
        Some(self.state.len)
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        if let Some(held) = self.held.get() {
            return Ok(Arc::clone(held));
        }
        let file = self.open_file().map_err(|e| Error::from(e).in_file(self.name()))?;
        // Each read checks that it is still this version.
        Ok(Arc::new(OpenFile { file, state: self.state.clone(), name: self.name() }))
    }

    fn hold(&self) {
        _ = self.open().map(|open| self.held.set(open));
    }
}

/// It gives the bytes of one version, or an error.
struct OpenFile {
    file: InputFile,
    state: FileState,
    name: Arc<str>,
}

impl OpenFile {
    fn check_unchanged(&self) -> Result<()> {
        match FileState::of(&self.file.metadata()?).has_content_of(&self.state) {
            true => Ok(()),
            false => Err(Error::changed().in_file(Arc::clone(&self.name))),
        }
    }
}

impl ReadAt for OpenFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.state.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        #[cfg(unix)]
        let read = self.file.read_exact_at(&mut buffer[..len], offset);
        #[cfg(not(unix))]
        let read = read_exact_at(&self.file, offset, &mut buffer[..len]);
        // A write sets the times before it changes any byte, so these are the old ones.
        self.check_unchanged()?;
        Ok(read.map(|()| len)?)
    }

    fn len(&self) -> Option<u64> {
        Some(self.state.len)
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

#[cfg(unix)]
pub(super) fn write_all_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub(super) fn write_all_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        done +=
            std::os::windows::fs::FileExt::seek_write(file, &bytes[done..], offset + done as u64)?;
    }
    Ok(())
}
