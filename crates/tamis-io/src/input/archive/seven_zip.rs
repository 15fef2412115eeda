//! 7z. A member with a block to itself is read on demand. The members of a solid block can only be
//! unpacked one after another, so that is done once, and they are kept.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read, Seek};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use sevenz_rust2::{Archive, ArchiveEntry, BlockDecoder, EncoderMethod, Password};
use tamis_error::{Error, ErrorKind, Result};

use super::members::ArchiveBytes;
use super::window::Window;
use super::{
    Contents, Directory, Entry, MemberBytes, Work, encrypted, tidied, unreadable, unsupported,
};
use crate::input::InMemory;
use crate::{ReadAt, SMALL_FILE, Stored};

/// For a decoder's dictionary. 7-Zip's own largest is 1.5 GiB.
const MOST_KIB: usize = 2 << 20;

pub(super) fn directory(stored: &dyn Stored) -> Result<Directory> {
    let archive =
        Archive::read_with_memory_limit(&mut Window::on(stored)?, &Password::empty(), MOST_KIB);
    let archive = Arc::new(archive.map_err(failed)?);
    let (mut entries, mut left_out, mut files) = (Vec::new(), Vec::new(), Vec::new());
    for (at, file) in archive.files.iter().enumerate() {
        if is_link(file) {
            left_out.push(tidied(&file.name));
        } else if !file.is_directory && !file.is_anti_item {
            entries.push(Entry { path: tidied(&file.name), len: file.size });
            files.push(at);
        }
    }
    let mut blocks: Vec<_> = archive.blocks.iter().map(|_| Block::default()).collect();
    for (at, block) in archive.stream_map.file_block_index.iter().enumerate() {
        if let Some(block) = block.filter(|_| archive.files[at].has_stream) {
            blocks[block].files.push(at);
        }
    }
    Ok(Directory { entries, left_out, contents: Box::new(SevenZip { archive, files, blocks }) })
}

/// The upper half of the attributes holds a Unix mode, if a bit of the lower half says so.
fn is_link(file: &ArchiveEntry) -> bool {
    file.has_windows_attributes && file.windows_attributes & 0xf000_8000 == 0xa000_8000
}

fn failed(error: sevenz_rust2::Error) -> Error {
    use sevenz_rust2::Error::*;
    match error {
        PasswordRequired | MaybeBadPassword(_) => encrypted(),
        UnsupportedCompressionMethod(method) if method == EncoderMethod::AES256_SHA256.name() => {
            encrypted()
        }
        UnsupportedCompressionMethod(method) => unsupported(method),
        Io(error, _) => unreadable("7z", error),
        other => unreadable("7z", io::Error::other(other.to_string())),
    }
}

struct SevenZip {
    archive: Arc<Archive>,
    /// For each entry, its position among the archive's files, which include folders.
    files: Vec<usize>,
    blocks: Vec<Block>,
}

#[derive(Default)]
struct Block {
    /// Those that are not empty.
    files: Vec<usize>,
    /// One for each of them, if there are several.
    unpacked: OnceLock<Vec<Result<Arc<dyn ReadAt>>>>,
}

/// Hands each of a block's files that is not empty to `take`, with its size.
fn unpack(
    archive: &Archive,
    block: usize,
    mut bytes: impl Read + Seek,
    mut take: impl FnMut(&mut dyn Read, u64) -> io::Result<()>,
) -> Result<()> {
    let password = Password::empty();
    let decoder =
        BlockDecoder::new_with_memory_limit(1, MOST_KIB, block, archive, &password, &mut bytes);
    let mut each =
        |file: &ArchiveEntry, reader: &mut dyn Read| -> Result<bool, sevenz_rust2::Error> {
            if file.has_stream {
                take(reader, file.size)?;
            }
            Ok(true)
        };
    decoder.for_each_entries(&mut each).map(drop).map_err(failed)
}

impl SevenZip {
    /// None for an empty file.
    fn block_of(&self, file: usize) -> Option<usize> {
        self.archive.stream_map.file_block_index[file]
            .filter(|_| self.archive.files[file].has_stream)
    }

    /// Damage fails the member that it is in, and those after it that cannot be reached.
    fn unpack_solid(
        &self,
        block: usize,
        bytes: &ArchiveBytes,
        work: &Work,
    ) -> Result<Vec<Result<Arc<dyn ReadAt>>>> {
        let is_damage = |error: &Error| error.kind == ErrorKind::Parse;
        let mut members = Vec::new();
        let packed = BufReader::with_capacity(128 << 10, bytes.in_sequence(0)?);
        let ended = unpack(&self.archive, block, packed, |reader, len| {
            match work.spool.add(&mut work.watched(reader), len) {
                Err(error) if !is_damage(&error) => return Err(io::Error::other(error)),
                member => members.push(member),
            }
            Ok(())
        });
        let count = self.blocks[block].files.len();
        match ended {
            Ok(()) => {}
            Err(error) if !is_damage(&error) => return Err(error),
            // No member has owned up to it, so none can be trusted.
            Err(error) if members.len() == count && members.iter().all(Result::is_ok) => {
                members.fill(Err(error));
            }
            Err(error) => members.resize(count, Err(error)),
        }
        Ok(members)
    }
}

impl Contents for SevenZip {
    fn prepare(&self, entries: &[usize], bytes: &ArchiveBytes, work: &Work) -> Result<()> {
        let blocks: BTreeSet<_> =
            entries.iter().filter_map(|entry| self.block_of(self.files[*entry])).collect();
        for file in blocks.iter().flat_map(|block| &self.blocks[*block].files) {
            work.spend(self.archive.files[*file].size)?;
        }
        for at in blocks {
            let block = &self.blocks[at];
            if block.files.len() > 1 && block.unpacked.get().is_none() {
                _ = block.unpacked.set(self.unpack_solid(at, bytes, work)?);
            }
        }
        Ok(())
    }

    fn read(&self, entry: usize, bytes: &ArchiveBytes) -> Result<MemberBytes> {
        let in_memory = |bytes: Vec<u8>| MemberBytes::AtOffsets(Arc::new(InMemory(bytes.into())));
        let file = self.files[entry];
        let Some(block) = self.block_of(file) else { return Ok(in_memory(Vec::new())) };
        if self.archive.is_file_encrypted(file) {
            return Err(encrypted());
        }
        let Block { files, unpacked } = &self.blocks[block];
        if let Some(unpacked) = unpacked.get() {
            return unpacked[files.partition_point(|other| *other < file)]
                .clone()
                .map(MemberBytes::AtOffsets);
        }
        if self.archive.files[file].size <= SMALL_FILE {
            let mut member = Vec::new();
            let packed = Window::on(&*bytes.stored)?;
            unpack(&self.archive, block, packed, |reader, _| {
                reader.read_to_end(&mut member).map(drop)
            })?;
            return Ok(in_memory(member));
        }
        // The library calls its reader back, so a thread has to wait in that call.
        let (archive, (output, mut feed)) = (Arc::clone(&self.archive), io::pipe()?);
        let packed = BufReader::with_capacity(128 << 10, bytes.in_sequence(0)?);
        let copy = move || {
            unpack(&archive, block, packed, |reader, _| {
                io::copy(&mut BufReader::with_capacity(64 << 10, reader), &mut feed).map(drop)
            })
        };
        let copier = crate::new_thread("7z").spawn(copy)?;
        Ok(MemberBytes::InSequence(Box::new(output.chain(Outcome(Some(copier))))))
    }
}

/// Holds no bytes, only the error of the thread that produced those before it.
struct Outcome(Option<JoinHandle<Result<()>>>);

impl Read for Outcome {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let Some(copier) = self.0.take() else { return Ok(0) };
        let outcome = copier.join().map_err(|_| io::Error::other("its decoder failed"))?;
        outcome.map(|()| 0).map_err(io::Error::other)
    }
}
