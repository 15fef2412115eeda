//! Text that was slow to decompress, kept by one pass for the next. It is in zstd, in one temporary
//! file, and goes with the run.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use tamis_error::lock;

use super::archive::Spool;
use super::{ReadAt, Version};
use crate::pieces::{Ahead, Cutter, InPieces, Piece};

const PIECE: usize = 1 << 20;
/// The most that a run keeps. Any text past that is decompressed again.
const MOST_BYTES: u64 = 4 << 30;

/// The texts of one run.
#[derive(Default)]
pub struct KeptTexts {
    spool: Spool,
    bytes: AtomicU64,
    whole: Mutex<foldhash::HashMap<Version, Arc<[KeptPiece]>>>,
}

#[derive(Clone)]
struct KeptPiece {
    packed: Arc<dyn ReadAt>,
    len: usize,
}

impl KeptTexts {
    /// The text of that file, if all of it has been kept. `taken` follows it through the file.
    pub(super) fn open(
        &self,
        version: &Version,
        taken: &Arc<AtomicU64>,
    ) -> Option<Box<dyn Read + Send>> {
        let pieces = Arc::clone(lock(&self.whole).get(version)?);
        let again = Again { pieces, next: 0, stored_len: version.len, taken: Arc::clone(taken) };
        Some(Box::new(InPieces::new(again)))
    }

    /// None if there is no room for it.
    fn add(&self, text: &[u8]) -> Option<KeptPiece> {
        let packed = zstd::bulk::compress(text, -1).ok()?;
        let len = packed.len() as u64;
        let fits = self.bytes.fetch_add(len, Relaxed) + len <= MOST_BYTES;
        let packed = fits.then(|| self.spool.add(&mut packed.as_slice(), len).ok())??;
        Some(KeptPiece { packed, len: text.len() })
    }
}

/// Hands a text on, and keeps it if it is read to its end.
pub(super) struct Keeper {
    text: Box<dyn Read + Send>,
    version: Version,
    /// It points to nothing once the text is kept, or cannot be.
    texts: Weak<KeptTexts>,
    unpacked: Vec<u8>,
    packing: Ahead<Option<KeptPiece>>,
    pieces: Vec<KeptPiece>,
}

impl Keeper {
    pub(super) fn new(
        text: Box<dyn Read + Send>,
        version: Version,
        texts: Weak<KeptTexts>,
    ) -> Self {
        let (unpacked, pieces) = (Vec::new(), Vec::new());
        Self { text, version, texts, unpacked, packing: Ahead::default(), pieces }
    }

    /// Takes the next bytes, which are none at the end. None if it takes no more.
    fn take_in(&mut self, bytes: &[u8]) -> Option<()> {
        let (texts, is_last) = (self.texts.upgrade()?, bytes.is_empty());
        self.unpacked.extend_from_slice(bytes);
        if is_last || self.unpacked.len() >= PIECE {
            let (text, texts) = (std::mem::take(&mut self.unpacked), Arc::clone(&texts));
            self.packing.push(move || texts.add(&text));
        }
        while (is_last || !self.packing.has_room())
            && let Some(piece) = self.packing.pop()
        {
            self.pieces.push(piece.ok()??);
        }
        if is_last {
            lock(&texts.whole)
                .insert(self.version.clone(), std::mem::take(&mut self.pieces).into());
        }
        (!is_last).then_some(())
    }
}

impl Read for Keeper {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer).inspect_err(|_| self.texts = Weak::new())?;
        if !buffer.is_empty() && self.take_in(&buffer[..len]).is_none() {
            self.texts = Weak::new();
        }
        Ok(len)
    }
}

struct Again {
    pieces: Arc<[KeptPiece]>,
    next: usize,
    stored_len: u64,
    taken: Arc<AtomicU64>,
}

impl Cutter for Again {
    fn cut(&mut self) -> io::Result<Option<Piece>> {
        let Some(KeptPiece { packed, len }) = self.pieces.get(self.next).cloned() else {
            return Ok(None);
        };
        self.next += 1;
        self.taken.store(self.stored_len * self.next as u64 / self.pieces.len() as u64, Relaxed);
        Ok(Some(Box::new(move || {
            let mut bytes = vec![0; packed.len().unwrap_or(0) as usize];
            packed.read_at(0, &mut bytes).map_err(io::Error::other)?;
            zstd::bulk::decompress(&bytes, len)
        })))
    }
}
