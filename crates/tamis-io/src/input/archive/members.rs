//! An archive's members as stored files, which any thread can open.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tamis_error::{Result, lock};

use super::spool::{Copied, Spool};
use super::{Archive, Entry, MemberBytes, Work, is_remote, len_of};
use crate::input::stream::Decoded;
use crate::{ReadAt, Sequential, Stored, Version};

/// With more members to read than this, an archive is not opened anew for each.
const FEW_MEMBERS: usize = 16;
/// A pattern may match more archives than a process can have open.
const MOST_OPEN: usize = 4;

/// What all the archives of one listing share.
#[derive(Default)]
pub(super) struct Shared {
    pub spool: Spool,
    /// The archives that were opened last.
    open: Mutex<VecDeque<OpenArchive>>,
}

struct OpenArchive {
    stored: Arc<dyn Stored>,
    bytes: Arc<dyn ReadAt>,
}

/// The ways to the bytes of an archive.
pub(super) struct ArchiveBytes {
    pub stored: Arc<dyn Stored>,
    stays_open: bool,
    shared: Arc<Shared>,
}

impl ArchiveBytes {
    /// For a few reads at any place.
    pub(super) fn at_offsets(&self) -> Result<Arc<dyn ReadAt>> {
        if !self.stays_open {
            return self.stored.open_ranges(&[]);
        }
        let is_this = |open: &&OpenArchive| Arc::ptr_eq(&open.stored, &self.stored);
        if let Some(open) = lock(&self.shared.open).iter().find(is_this) {
            return Ok(Arc::clone(&open.bytes));
        }
        let bytes = self.stored.open_ranges(&[])?;
        let mut open = lock(&self.shared.open);
        open.truncate(MOST_OPEN - 1);
        open.push_front(OpenArchive {
            stored: Arc::clone(&self.stored),
            bytes: Arc::clone(&bytes),
        });
        Ok(bytes)
    }

    /// For a long read, which a store fetches ahead of.
    pub(super) fn in_sequence(&self, offset: u64) -> Result<Sequential> {
        Ok(Sequential { bytes: self.stored.open()?, offset })
    }
}

/// An archive, ready for some of its members to be read.
pub(super) struct Members {
    archive: Arc<Archive>,
    /// Their names start with it.
    prefix: String,
    /// That of their versions.
    tag: Arc<str>,
    bytes: ArchiveBytes,
}

impl Members {
    pub(super) fn prepare(
        archive: Arc<Archive>,
        entries: &[usize],
        shared: &Arc<Shared>,
        work: &Work,
    ) -> Result<Arc<Self>> {
        let (mut stored, stays_open) = (Arc::clone(&archive.stored), entries.len() > FEW_MEMBERS);
        let prefix = format!("{}#", stored.name());
        // One download takes less time than a request for each member.
        if stays_open && is_remote(&*stored) && archive.directory.contents.reads_the_archive() {
            let mut download = work.watched(Sequential { bytes: stored.open()?, offset: 0 });
            let bytes = shared.spool.add(&mut download, len_of(&*stored)?)?;
            stored = Arc::new(Copied { name: stored.name(), bytes });
        }
        let bytes = ArchiveBytes { stored, stays_open, shared: Arc::clone(shared) };
        archive.directory.contents.prepare(entries, &bytes, work)?;
        let tag =
            archive.version.as_ref().map(|own| format!("{} {} {}", own.tag, own.len, own.entry));
        Ok(Arc::new(Self { archive, prefix, tag: tag.unwrap_or_default().into(), bytes }))
    }

    pub(super) fn member(self: &Arc<Self>, entry: usize) -> Arc<dyn Stored> {
        let Entry { path, len } = &self.archive.directory.entries[entry];
        let name = [self.prefix.as_str(), path].concat().into();
        Arc::new(Member { of: Arc::clone(self), entry, name, len: *len, copy: Mutex::default() })
    }
}

struct Member {
    of: Arc<Members>,
    entry: usize,
    name: Arc<str>,
    len: u64,
    /// Made when a large member is first needed at any offset, as a workbook is.
    copy: Mutex<Option<Arc<dyn ReadAt>>>,
}

impl Member {
    fn read(&self) -> Result<MemberBytes> {
        if let Some(copy) = &*lock(&self.copy) {
            return Ok(MemberBytes::AtOffsets(Arc::clone(copy)));
        }
        let contents = &self.of.archive.directory.contents;
        contents.read(self.entry, &self.of.bytes).map_err(|error| error.in_file(self.name()))
    }
}

impl Stored for Member {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn place(&self) -> Arc<str> {
        let archive = &self.of.archive;
        format!("{}#{}", archive.stored.place(), archive.directory.entries[self.entry].path).into()
    }

    fn version(&self) -> Option<Version> {
        let (modified, tag) = (self.of.archive.version.as_ref()?.modified, self.of.tag.clone());
        Some(Version { name: self.name(), len: self.len, modified, tag, entry: self.entry })
    }

    fn has_version(&self) -> bool {
        self.of.archive.version.is_some()
    }

    fn len(&self) -> Option<u64> {
        Some(self.len)
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        let mut reader = match self.read()? {
            MemberBytes::AtOffsets(bytes) => return Ok(bytes),
            MemberBytes::InSequence(reader) => reader,
        };
        match &mut *lock(&self.copy) {
            Some(copy) => Ok(Arc::clone(copy)),
            none => {
                let copy = self.of.bytes.shared.spool.add(&mut reader, self.len);
                Ok(Arc::clone(none.insert(copy.map_err(|error| error.in_file(self.name()))?)))
            }
        }
    }

    fn open_in_sequence(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(match self.read()? {
            MemberBytes::AtOffsets(bytes) => bytes,
            MemberBytes::InSequence(reader) => Arc::new(Decoded::new(reader, None, true)),
        })
    }
}
