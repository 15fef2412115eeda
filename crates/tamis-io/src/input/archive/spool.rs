//! Keeps members that can only be unpacked in sequence, so that they can be read at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use tamis_error::{Result, lock};

use crate::input::file::{read_exact_at, write_all_at};
use crate::input::stream::damaged;
use crate::input::{InMemory, ReadAt, Stored, Version};
use crate::temporary;

/// A spool needs no file for its first bytes.
const IN_MEMORY: u64 = 1 << 20;
const PIECE: u64 = 256 << 10;

/// All its members share one temporary file, which goes with the last of them.
#[derive(Default)]
pub(crate) struct Spool(Mutex<Space>);

#[derive(Default)]
struct Space {
    in_memory: u64,
    file: Option<SpoolFile>,
}

struct SpoolFile {
    bytes: Arc<TemporaryBytes>,
    /// Where the next member goes.
    end: u64,
    /// A forked child must not write where its parent will.
    process: u32,
}

impl Spool {
    /// Takes all that `reader` gives, which has to be `len` bytes.
    pub(crate) fn add(&self, reader: &mut dyn Read, len: u64) -> Result<Arc<dyn ReadAt>> {
        let place = self.reserve(len)?;
        let mut piece = vec![0; if place.is_some() { len.min(PIECE) } else { len } as usize];
        let mut done = 0;
        while done < len {
            piece.truncate((len - done).min(piece.len() as u64) as usize);
            reader.read_exact(&mut piece).map_err(damaged)?;
            if let Some((file, start)) = &place {
                write_all_at(&file.0, start + done, &piece).map_err(temporary::failed)?;
            }
            done += piece.len() as u64;
        }
        // A checksum may only be verified at the end.
        io::copy(&mut reader.take(1), &mut io::sink()).map_err(damaged)?;
        Ok(match place {
            Some((file, start)) => Arc::new(Slice { bytes: file, start, len }),
            None => Arc::new(InMemory(piece.into())),
        })
    }

    /// The file and the offset for that many bytes; None if they can stay in memory.
    fn reserve(&self, len: u64) -> Result<Option<(Arc<TemporaryBytes>, u64)>> {
        let mut space = lock(&self.0);
        if len <= IN_MEMORY - space.in_memory {
            space.in_memory += len;
            return Ok(None);
        }
        let process = std::process::id();
        space.file.take_if(|file| file.process != process);
        let file = match &mut space.file {
            Some(file) => file,
            none => {
                let bytes = Arc::new(TemporaryBytes(temporary::file()?));
                none.insert(SpoolFile { bytes, end: 0, process })
            }
        };
        let start = file.end;
        file.end += len;
        Ok(Some((Arc::clone(&file.bytes), start)))
    }
}

/// It is only read where it has been written.
struct TemporaryBytes(File);

impl ReadAt for TemporaryBytes {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        read_exact_at(&self.0, offset, buffer).map_err(temporary::failed)?;
        Ok(buffer.len())
    }

    fn len(&self) -> Option<u64> {
        None
    }
}

/// Some consecutive bytes of others.
pub(super) struct Slice {
    pub bytes: Arc<dyn ReadAt>,
    pub start: u64,
    pub len: u64,
}

impl ReadAt for Slice {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        match self.len.saturating_sub(offset).min(buffer.len() as u64) as usize {
            0 => Ok(0),
            len => self.bytes.read_at(self.start + offset, &mut buffer[..len]),
        }
    }

    fn len(&self) -> Option<u64> {
        Some(self.len)
    }
}

/// All that `reader` gives, in a temporary file of its own.
pub(super) fn copy_of(name: Arc<str>, reader: &mut dyn Read) -> Result<Arc<dyn Stored>> {
    let (file, mut piece, mut len) = (temporary::file()?, vec![0; PIECE as usize], 0);
    while let more @ 1.. = reader.read(&mut piece).map_err(damaged)? {
        write_all_at(&file, len, &piece[..more]).map_err(temporary::failed)?;
        len += more as u64;
    }
    let bytes = Arc::new(Slice { bytes: Arc::new(TemporaryBytes(file)), start: 0, len });
    Ok(Arc::new(Copied { name, bytes }))
}

/// A file whose bytes are at hand.
pub(super) struct Copied {
    pub name: Arc<str>,
    pub bytes: Arc<dyn ReadAt>,
}

impl Stored for Copied {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn version(&self) -> Option<Version> {
        None
    }

    fn len(&self) -> Option<u64> {
        self.bytes.len()
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::clone(&self.bytes))
    }
}
