//! Archives, whose members are read as files. No member is ever written under its own name.

mod members;
mod opener;
mod package;
mod pick;
mod seven_zip;
mod spool;
mod tar;
mod window;
mod zip;

use std::cell::Cell;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use tamis_error::{Error, Result};

use self::members::ArchiveBytes;
pub(super) use self::opener::{Opener, sole_member};
pub use self::package::Package;
pub(super) use self::spool::Spool;
use super::choice::has_archive_extension;
use super::stream::damaged;
use super::{Check, ReadAt, Sequential, Stored, Version};
use crate::{Compression, FileId};

/// An archive may expand to this many times its size. Deflate gives 1,030 for one byte repeated.
const MOST_EXPANSION: u64 = 1000;
/// It may expand to this many bytes whatever its size.
const ALWAYS_ALLOWED: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Zip,
    SevenZip,
    Tar,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::SevenZip => "7z",
            Self::Tar => "tar",
        }
    }

    /// It takes the first 512 bytes to tell a tar.
    pub(super) fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..] => {
                Some(Self::Zip)
            }
            [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => Some(Self::SevenZip),
            _ => tar::is_header(head).then_some(Self::Tar),
        }
    }
}

/// What a file's first bytes say of it.
#[derive(Debug, Clone, Copy)]
struct Packing {
    format: Option<Format>,
    compression: Option<Compression>,
}

impl Packing {
    fn of(stored: &dyn Stored) -> Result<Self> {
        let (bytes, mut head) = (stored.open_in_sequence()?, vec![0; tar::BLOCK]);
        let len = bytes.read_at(0, &mut head)?;
        head.truncate(len);
        let compression = Compression::of_content(&head);
        if let Some(compression) = compression {
            head.clear();
            let decoder = compression.decoder(Sequential { bytes, offset: 0 })?;
            decoder.take(tar::BLOCK as u64).read_to_end(&mut head).map_err(damaged)?;
        }
        Ok(Self { format: Format::of_content(&head), compression })
    }

    /// Refuses a file that only has an archive's name, such as an error page that was saved.
    fn fitting(self, name: &str) -> Result<Self> {
        if self.format.is_none() && self.compression.is_none() && has_archive_extension(name) {
            return Err(Error::parse("the archive is damaged, or it is no archive at all")
                .hint("if it is a plain file, give it the extension of its format"));
        }
        Ok(self)
    }
}

/// A file in an archive.
struct Entry {
    path: Box<str>,
    len: u64,
}

/// With slashes between its folders, and nothing before the first.
fn tidied(path: &str) -> Box<str> {
    let mut path = path;
    while let Some(rest) =
        ["/", "./", "\\", ".\\"].iter().find_map(|start| path.strip_prefix(start))
    {
        path = rest;
    }
    if path.contains('\\') { path.replace('\\', "/").into() } else { path.into() }
}

/// What a format finds in an archive.
struct Directory {
    entries: Vec<Entry>,
    /// The paths of links, and of files that a later one replaces.
    left_out: Vec<Box<str>>,
    contents: Box<dyn Contents>,
}

/// How a format gets at the bytes of its entries, which it knows by their positions.
trait Contents: Send + Sync {
    /// Counts what reading these entries will unpack, and unpacks what they can only give together.
    fn prepare(&self, entries: &[usize], bytes: &ArchiveBytes, work: &Work) -> Result<()>;

    /// It may be called on several threads at once.
    fn read(&self, entry: usize, bytes: &ArchiveBytes) -> Result<MemberBytes>;

    /// False if the members were all kept when it was listed.
    fn reads_the_archive(&self) -> bool {
        true
    }
}

enum MemberBytes {
    AtOffsets(Arc<dyn ReadAt>),
    InSequence(Box<dyn Read + Send>),
}

/// One version of an archive, whose directory has been read.
struct Archive {
    /// The archive itself, without any compression around it.
    stored: Arc<dyn Stored>,
    version: Option<Version>,
    directory: Directory,
}

impl Archive {
    /// None if it is a workbook. A format that has to keep its members keeps only those `wanted`.
    fn open(
        mut stored: Arc<dyn Stored>,
        format: Format,
        compression: Option<Compression>,
        wanted: &dyn Fn(&str) -> bool,
        work: &Work,
    ) -> Result<Option<Self>> {
        let version = stored.version();
        if format != Format::Tar
            && let Some(compression) = compression
        {
            let decoder = compression.decoder(Sequential { bytes: stored.open()?, offset: 0 })?;
            stored = spool::copy_of(stored.name(), &mut work.metered(decoder))?;
        }
        let directory = match format {
            Format::Zip => {
                Some(zip::directory(&*stored)?).filter(|zip| !zip::is_workbook(&zip.entries))
            }
            Format::SevenZip => Some(seven_zip::directory(&*stored)?),
            Format::Tar => Some(tar::directory(&*stored, compression, wanted, work)?),
        };
        Ok(directory.map(|directory| Self { stored, version, directory }))
    }
}

/// Whether each read of it may be a request to a server.
fn is_remote(stored: &dyn Stored) -> bool {
    matches!(stored.id(), Some(FileId::Address(_)))
}

/// A pipe has to be read to its end for this.
fn len_of(stored: &dyn Stored) -> Result<u64> {
    match stored.len() {
        Some(len) => Ok(len),
        None => Ok(Sequential { bytes: stored.open()?, offset: 0 }.seek(SeekFrom::End(0))?),
    }
}

/// The unpacking of one archive, and of any within it.
struct Work<'a> {
    check: Check<'a>,
    spool: &'a Spool,
    /// How many more bytes it may expand to.
    allowance: Cell<u64>,
}

impl<'a> Work<'a> {
    fn on(archive: &dyn Stored, check: Check<'a>, spool: &'a Spool) -> Result<Self> {
        let allowance = len_of(archive)?.saturating_mul(MOST_EXPANSION).max(ALWAYS_ALLOWED);
        Ok(Self { check, spool, allowance: Cell::new(allowance) })
    }

    /// Fails unless the archive may expand by this much more.
    fn afford(&self, bytes: u64) -> Result<()> {
        if bytes <= self.allowance.get() {
            return Ok(());
        }
        let limit = format!("the limit of {MOST_EXPANSION} times its size");
        Err(Error::parse(format!("the archive expands past {limit}"))
            .hint("if you trust it, extract it and read the folder")
            .past_limit())
    }

    fn spend(&self, bytes: u64) -> Result<()> {
        self.afford(bytes)?;
        self.allowance.set(self.allowance.get() - bytes);
        Ok(())
    }

    /// The same bytes, which stop when the run does.
    fn watched<R: Read>(&self, reader: R) -> Watched<'_, R> {
        Watched { reader, work: self, spends: false }
    }

    /// The same, and they count as expansion.
    fn metered<R: Read>(&self, reader: R) -> Watched<'_, R> {
        Watched { reader, work: self, spends: true }
    }
}

struct Watched<'a, R> {
    reader: R,
    work: &'a Work<'a>,
    spends: bool,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        (self.work.check)().map_err(std::io::Error::other)?;
        let len = self.reader.read(buffer)?;
        self.work.spend(if self.spends { len as u64 } else { 0 }).map_err(std::io::Error::other)?;
        Ok(len)
    }
}

fn encrypted() -> Error {
    Error::parse("it is encrypted")
        .hint("extract the archive with its password, and read the folder")
}

fn unsupported(method: impl std::fmt::Display) -> Error {
    Error::parse(format!("it is compressed by a method that is not supported: {method}"))
        .hint("extract the archive with the program that made it, and read the folder")
}

/// A library's failure to read an archive, unless it only passes on one of ours.
fn unreadable(format: &str, error: std::io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| {
        Error::parse(format!("the {format} archive is truncated or damaged: {error}"))
    })
}
