//! Bytes that arrive in sequence, made readable at an offset.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use tamis_error::{Error, ErrorKind, Result, lock};

use super::ahead::{SEGMENT, Segment, Segments, USUALLY_AHEAD, made_ahead, segments};
use super::file::read_exact_at;
use super::{FileKind, Located, Location, ReadAt, Stored, Version};
use crate::{FileId, Workers, temporary};

/// A signal that arrives while a pipe is silent is almost always Ctrl-C.
pub(super) fn of_pipe(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::Interrupted => Error::new(ErrorKind::Cancelled, "reading was interrupted"),
        _ => error.into(),
    }
}

/// A stream that can be read only once, copied to a temporary file as far as it is read.
#[derive(Clone)]
pub(super) struct CopiedStream(Arc<SharedStream>);

struct SharedStream {
    name: Arc<str>,
    id: Option<FileId>,
    len: OnceLock<u64>,
    state: Mutex<CopyState>,
}

struct CopyState {
    reader: Box<dyn Read + Send>,
    /// It is made at the first read.
    file: Option<File>,
    /// How many bytes are in the file.
    copied: u64,
}

impl CopiedStream {
    pub(super) fn new(name: Arc<str>, id: Option<FileId>, reader: Box<dyn Read + Send>) -> Self {
        let state = Mutex::new(CopyState { reader, file: None, copied: 0 });
        Self(Arc::new(SharedStream { name, id, len: OnceLock::new(), state }))
    }
}

impl Location for CopiedStream {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.0.name)
    }

    fn resolve(&self, _: &FileKind) -> Result<Located> {
        Ok(Located::one(Arc::new(self.clone())))
    }
}

impl Stored for CopiedStream {
    fn name(&self) -> Arc<str> {
        Location::name(self)
    }

    fn id(&self) -> Option<FileId> {
        self.0.id.clone()
    }

    fn version(&self) -> Option<Version> {
        None
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(self.clone()))
    }
}

impl ReadAt for CopiedStream {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let CopyState { reader, file, copied } = &mut *lock(&self.0.state);
        let file = match file {
            Some(file) => file,
            none => none.insert(temporary::file()?),
        };
        let mut piece = Vec::new();
        while *copied < offset + buffer.len() as u64 && self.0.len.get().is_none() {
            piece.resize(SEGMENT, 0);
            match reader.read(&mut piece) {
                Ok(0) => _ = self.0.len.set(*copied),
                Ok(len) => {
                    file.seek(SeekFrom::Start(*copied))?;
                    file.write_all(&piece[..len]).map_err(temporary::failed)?;
                    *copied += len as u64;
                }
                Err(error) => return Err(of_pipe(error)),
            }
        }
        let len = copied.saturating_sub(offset).min(buffer.len() as u64) as usize;
        read_exact_at(file, offset, &mut buffer[..len])?;
        Ok(len)
    }

    fn len(&self) -> Option<u64> {
        self.0.len.get().copied()
    }
}

/// A decoder's output, from what has been released up to the furthest read. Whichever thread
/// needs more does the decoding, while the others parse what is already there, until some
/// have to wait for it.
pub(super) struct Decoded {
    window: Mutex<DecodedWindow>,
    grown: Condvar,
    /// How much of the stored file the decoder has taken, unless its output is that file.
    stored_offset: Option<Arc<AtomicU64>>,
}

#[derive(Default)]
struct DecodedWindow {
    /// Taken by the thread that is decoding.
    decoder: Option<Segments>,
    /// The decoder reads a plain file, and may still be given a thread of its own.
    may_run_ahead: bool,
    /// Threads have had to wait for the decoder.
    is_contended: bool,
    /// Full segments from number `first` on, but for the very last.
    segments: VecDeque<Arc<Vec<u8>>>,
    first: u64,
    /// Segments before this one are dropped as soon as they are decoded.
    released: u64,
    end: Option<DecodedEnd>,
}

/// How a decoder's output ended.
struct DecodedEnd {
    len: u64,
    /// What cut it short.
    error: Option<Error>,
}

impl Decoded {
    pub(super) fn new(
        decoder: Box<dyn Read + Send>,
        stored_offset: Option<Arc<AtomicU64>>,
        may_run_ahead: bool,
    ) -> Self {
        let window = Mutex::new(DecodedWindow {
            decoder: Some(segments(decoder)),
            may_run_ahead,
            ..DecodedWindow::default()
        });
        Self { window, grown: Condvar::new(), stored_offset }
    }

    /// Segment `number`; None if the bytes end before it.
    fn segment(&self, number: u64) -> Result<Option<Arc<Vec<u8>>>> {
        let mut window = lock(&self.window);
        loop {
            let index = number
                .checked_sub(window.first)
                .ok_or_else(|| Error::internal("decoded bytes were read after their release"))?;
            let segment = window.segments.get(index as usize).cloned();
            if segment.is_some() || window.end.is_some() {
                return Ok(segment);
            }
            let Some(mut decoder) = window.decoder.take() else {
                window.is_contended = true;
                // The decoder may have pieces for the worker that takes this one's place.
                let wait = || self.grown.wait(window).unwrap_or_else(PoisonError::into_inner);
                window = Workers::while_waiting(wait);
                continue;
            };
            if window.is_contended
                && let Some(workers) = Workers::of_this_thread()
                && std::mem::take(&mut window.may_run_ahead)
            {
                decoder = made_ahead(decoder, USUALLY_AHEAD, workers);
            }
            drop(window);
            let Segment { bytes: segment, failure } = decoder();
            let len = segment.len();
            window = lock(&self.window);
            if len < SEGMENT {
                let before = (window.first + window.segments.len() as u64) * SEGMENT as u64;
                window.end =
                    Some(DecodedEnd { len: before + len as u64, error: failure.map(damaged) });
            }
            window.decoder = Some(decoder);
            window.segments.push_back(Arc::new(segment));
            window.trim();
            self.grown.notify_all();
        }
    }
}

impl DecodedWindow {
    fn trim(&mut self) {
        while self.first < self.released && self.segments.pop_front().is_some() {
            self.first += 1;
        }
    }
}

pub(super) fn damaged(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(own) => own,
        Err(error) => Error::parse(format!("the compressed data is truncated or damaged: {error}")),
    }
}

impl ReadAt for Decoded {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < buffer.len() {
            let at = offset + done as u64;
            let segment = self.segment(at / SEGMENT as u64)?;
            let rest = segment.as_ref().and_then(|segment| segment.get(at as usize % SEGMENT..));
            match rest.unwrap_or_default().read(&mut buffer[done..])? {
                0 => {
                    let window = lock(&self.window);
                    let error = window.end.as_ref().and_then(|end| end.error.clone());
                    return error.map_or(Ok(done), Err);
                }
                len => done += len,
            }
        }
        Ok(done)
    }

    fn len(&self) -> Option<u64> {
        lock(&self.window).end.as_ref().filter(|end| end.error.is_none()).map(|end| end.len)
    }

    fn release(&self, offset: u64) {
        let mut window = lock(&self.window);
        // A worker that guesses where its morsel's first record is also reads a little before it.
        window.released = (offset / SEGMENT as u64).saturating_sub(1);
        window.trim();
    }

    fn is_decoded(&self) -> bool {
        true
    }

    fn decode_ahead(&self, most: usize, workers: Arc<Workers>) {
        let window = &mut *lock(&self.window);
        if window.end.is_none()
            && window.decoder.is_some()
            && std::mem::take(&mut window.may_run_ahead)
        {
            window.decoder =
                window.decoder.take().map(|decoder| made_ahead(decoder, most, workers));
        }
    }

    fn stored_offset(&self, offset: u64) -> u64 {
        self.stored_offset.as_ref().map_or(offset, |taken| taken.load(Relaxed))
    }
}
