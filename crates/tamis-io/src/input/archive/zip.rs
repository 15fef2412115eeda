//! Zip. The library reads the directory. Its readers borrow the archive and make a new decoder
//! each, so members are read here, on any thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flate2::Crc;
use libdeflater::{DecompressionError, Decompressor};
use tamis_error::{Error, Result, lock};
use zip::CompressionMethod as Method;
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;

use super::members::ArchiveBytes;
use super::window::Window;
use super::{
    Contents, Directory, Entry, MemberBytes, Work, encrypted, tidied, unreadable, unsupported,
};
use crate::input::InMemory;
use crate::input::stream::damaged;
use crate::{Compression, SMALL_FILE, Stored};

/// The fixed part of the header before a member's bytes.
const LOCAL_HEADER: usize = 30;
/// Nearly always enough for the name and the extra fields that follow it.
const HEADER_REST: usize = 256;
const READ_AHEAD: usize = 32 << 10;
const MOST_RECENT_READS: usize = 16;

pub(super) fn directory(stored: &dyn Stored) -> Result<Directory> {
    let failed = |error: ZipError| match error {
        ZipError::Io(error) => unreadable("zip", error),
        other => unreadable("zip", io::Error::other(other)),
    };
    let mut archive =
        ZipIterable::try_new(Window::on(stored)?, Default::default()).map_err(failed)?;
    let (mut entries, mut left_out, mut members) = (Vec::new(), Vec::new(), Vec::new());
    for file in archive.files().map_err(failed)? {
        let file = file.map_err(failed)?;
        let path = tidied(&file.name().map_err(failed)?);
        if file.is_symlink() {
            left_out.push(path);
        } else if !file.is_dir() {
            entries.push(Entry { path, len: file.size() });
            members.push(Packed {
                header: file.header_start(),
                packed_len: file.compressed_size(),
                len: file.size(),
                crc: file.crc32(),
                method: file.compression(),
                is_encrypted: file.encrypted(),
            });
        }
    }
    let contents = Box::new(Zip { members, recent: Mutex::default() });
    Ok(Directory { entries, left_out, contents })
}

pub(super) fn is_workbook(entries: &[Entry]) -> bool {
    let has = |path: &str| entries.iter().any(|entry| entry.path.eq_ignore_ascii_case(path));
    let is_of_excel = |entry: &Entry| {
        let path = entry.path.to_ascii_lowercase();
        path.starts_with("xl/") || path.ends_with("workbook.xml")
    };
    has("xl/workbook.xml")
        || has("xl/workbook.bin")
        || (has("[Content_Types].xml") && entries.iter().any(is_of_excel))
        || (has("content.xml") && (has("mimetype") || has("META-INF/manifest.xml")))
}

struct Zip {
    members: Vec<Packed>,
    /// The latest reads, each with its offset. A thread goes through neighbouring members.
    recent: Mutex<VecDeque<(u64, Bytes)>>,
}

impl Zip {
    /// That many bytes, or those up to the end. A read for each tiny member would take a tenth of
    /// the time that it takes to parse them.
    fn read_near(&self, archive: &ArchiveBytes, offset: u64, len: usize) -> Result<Bytes> {
        let within = |(start, bytes): &(u64, Bytes)| {
            let first = usize::try_from(offset.checked_sub(*start)?).ok()?;
            (first.checked_add(len)? <= bytes.len()).then(|| bytes.slice(first..first + len))
        };
        if let Some(bytes) = lock(&self.recent).iter().find_map(within) {
            return Ok(bytes);
        }
        let mut bytes = vec![0; len.max(READ_AHEAD)];
        let read = archive.at_offsets()?.read_at(offset, &mut bytes)?;
        let bytes = Bytes::from(bytes).slice(..read);
        if len < READ_AHEAD {
            let mut recent = lock(&self.recent);
            recent.truncate(MOST_RECENT_READS - 1);
            recent.push_front((offset, bytes.clone()));
        }
        Ok(bytes.slice(..len.min(read)))
    }
}

/// What the directory says of a member.
struct Packed {
    header: u64,
    packed_len: u64,
    len: u64,
    crc: u32,
    method: Method,
    is_encrypted: bool,
}

impl Contents for Zip {
    /// No member gives more than its stated size.
    fn prepare(&self, entries: &[usize], _: &ArchiveBytes, work: &Work) -> Result<()> {
        entries.iter().try_for_each(|entry| work.spend(self.members[*entry].len))
    }

    fn read(&self, entry: usize, archive: &ArchiveBytes) -> Result<MemberBytes> {
        let member = &self.members[entry];
        if member.is_encrypted {
            return Err(encrypted());
        }
        let is_small = member.len.max(member.packed_len) <= SMALL_FILE;
        let packed_len = if is_small { member.packed_len as usize } else { 0 };
        let mut start =
            self.read_near(archive, member.header, LOCAL_HEADER + HEADER_REST + packed_len)?;
        let header_len = header_len(&start)?;
        if !is_small {
            let packed = archive.in_sequence(member.header + header_len as u64)?;
            let packed = BufReader::with_capacity(128 << 10, packed.take(member.packed_len));
            return Ok(MemberBytes::InSequence(member.reader(packed)?));
        }
        if start.len() < header_len + packed_len {
            start = self.read_near(archive, member.header, header_len + packed_len)?;
        }
        let unpacked = member.unpacked(start.get(header_len..).ok_or_else(cut_short)?)?;
        Ok(MemberBytes::AtOffsets(Arc::new(InMemory(unpacked.into()))))
    }
}

fn header_len(header: &[u8]) -> Result<usize> {
    if header.len() < LOCAL_HEADER || !header.starts_with(b"PK\x03\x04") {
        return Err(broken("it is not where the directory says"));
    }
    let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
    let (name_len, extra_len) = (field(26), field(28));
    Ok(LOCAL_HEADER + name_len + extra_len)
}

fn broken(why: impl std::fmt::Display) -> Error {
    Error::parse(format!("this member of the zip archive is damaged: {why}"))
}

fn cut_short() -> Error {
    broken("it is shorter than the directory says")
}

fn wrong_checksum() -> Error {
    broken("its checksum is wrong")
}

thread_local! {
    /// It cannot stream, but builds its tables far sooner, which is most of a small document's time.
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

impl Packed {
    /// All of a small member, from its packed bytes and any that follow them.
    fn unpacked(&self, from_start: &[u8]) -> Result<Vec<u8>> {
        let packed = from_start.get(..self.packed_len as usize).ok_or_else(cut_short)?;
        let len = self.len as usize;
        // The inflater's fast loop stops a little before the end of its input or of its room.
        let mut bytes = Vec::with_capacity(len + 512);
        if self.method == Method::DEFLATE && len > 0 {
            bytes.resize(bytes.capacity(), 0);
            match INFLATER
                .with_borrow_mut(|inflater| inflater.deflate_decompress(from_start, &mut bytes))
            {
                Ok(len) => bytes.truncate(len),
                Err(DecompressionError::InsufficientSpace) => return Err(wrong_checksum()),
                Err(DecompressionError::BadData) => return Err(broken("it cannot be inflated")),
            }
        } else if self.method == Method::STORE {
            bytes.extend_from_slice(packed);
        } else {
            self.reader(io::Cursor::new(packed.to_vec()))?
                .read_to_end(&mut bytes)
                .map_err(damaged)?;
        }
        let mut crc = Crc::new();
        crc.update(&bytes);
        match bytes.len() {
            short if short < len => Err(cut_short()),
            all if all > len || crc.sum() != self.crc => Err(wrong_checksum()),
            _ => Ok(bytes),
        }
    }

    fn reader(&self, mut packed: impl BufRead + Send + 'static) -> Result<Box<dyn Read + Send>> {
        let decoder: Box<dyn Read + Send> = match self.method {
            Method::STORE => Box::new(packed),
            Method::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(packed)),
            Method::DEFLATE64 => Box::new(deflate64::Deflate64Decoder::with_buffer(packed)),
            Method::BZIP2 => Compression::Bzip2.decoder(packed)?,
            Method::ZSTD => Compression::Zstd.decoder(packed)?,
            Method::XZ => Compression::Xz.decoder(packed)?,
            Method::LZMA => {
                // Zip has a version and a length before the properties; a .lzma file has the size
                // after them.
                let mut start = [0; 9];
                packed.read_exact(&mut start).map_err(damaged)?;
                let header = [&start[4..], &self.len.to_le_bytes()[..]].concat();
                let stream = liblzma::stream::Stream::new_lzma_decoder(u64::MAX).map_err(broken)?;
                let input = io::Cursor::new(header).chain(packed);
                Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
            }
            other => return Err(unsupported(other)),
        };
        Ok(Box::new(Verified { bytes: decoder.take(self.len), found: Crc::new(), crc: self.crc }))
    }
}

/// Gives the last bytes only if the checksum is right.
struct Verified {
    bytes: io::Take<Box<dyn Read + Send>>,
    found: Crc,
    crc: u32,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        self.found.update(&buffer[..len]);
        match self.bytes.limit() {
            0 if self.found.sum() != self.crc => Err(io::Error::other(wrong_checksum())),
            1.. if len == 0 && !buffer.is_empty() => Err(io::Error::other(cut_short())),
            _ => Ok(len),
        }
    }
}
