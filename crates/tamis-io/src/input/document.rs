//! A stored file as UTF-8 text: decompressed and, if need be, decoded.

use std::borrow::Cow;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use encoding_rs::{Encoding, UTF_8};
use tamis_error::{Error, Result};

use super::ahead::SEGMENT;
use super::archive::{self, sole_member};
use super::ending::{CheckedEnding, MayEndWith};
use super::kept::{Keeper, KeptTexts};
use super::stream::Decoded;
use super::transcode::Transcoder;
use super::{InMemory, ReadAt, Sequential, Stored};
use crate::Compression;
use crate::pieces::InPieces;

/// A file of up to this size is read once and whole, since each look at it costs system calls.
pub const SMALL_FILE: u64 = 256 << 10;
/// The most of a small file's decompressed or decoded text that is kept in memory.
const SMALL_TEXT: u64 = 2 << 20;

/// Tells how far into a stored file a decoder is.
struct CountingReader {
    stored: Sequential,
    taken: Arc<AtomicU64>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stored.read(buffer)?;
        self.taken.store(self.stored.offset, Relaxed);
        Ok(len)
    }
}

/// One file as text, which can be opened any number of times.
#[derive(Clone)]
pub struct Document {
    stored: Arc<dyn Stored>,
    compression: Option<Compression>,
    encoding: &'static Encoding,
    start: u64,
    /// What judges the last byte, if the text may have been cut.
    ending: Option<MayEndWith>,
    held: Option<Held>,
    /// Under a slow compression, the first segment of its bytes, which several looks need.
    first_segment: Option<Arc<OnceLock<Vec<u8>>>>,
    kept: Weak<KeptTexts>,
}

/// What a small document has in memory.
#[derive(Clone)]
enum Held {
    Stored(InMemory),
    Text(InMemory),
}

/// All the bytes of a small file; None for a large one.
fn bytes_if_small(stored: &dyn Stored) -> Result<Option<InMemory>> {
    let Some(len) = stored.len().filter(|len| *len <= SMALL_FILE && !stored.may_be_cut()) else {
        return Ok(None);
    };
    let opened = stored.open()?;
    if let Some(bytes) = opened.in_memory() {
        return Ok(Some(InMemory(bytes)));
    }
    let mut bytes = vec![0; len as usize];
    let len = opened.read_at(0, &mut bytes)?;
    bytes.truncate(len);
    Ok(Some(InMemory(bytes.into())))
}

impl Document {
    /// A byte order mark outranks `encoding`, which outranks what the first bytes declare.
    pub fn new(
        stored: Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
        declared_encoding: impl FnOnce(&[u8]) -> Result<Option<&'static Encoding>>,
    ) -> Result<Self> {
        let held = bytes_if_small(&*stored)?.map(Held::Stored);
        let mut document = Self {
            stored,
            compression: None,
            encoding: UTF_8,
            start: 0,
            ending: None,
            held,
            first_segment: None,
            kept: Weak::new(),
        };
        let mut head = document.peek(1024)?;
        if let Some(compression) = Compression::of_content(&head) {
            document.compression = Some(compression);
            document.first_segment = compression.is_slow().then(Arc::default);
            head = document.peek(1024)?;
        }
        if archive::Format::of_content(&head).is_some() {
            let member = sole_member(&document.stored)?;
            return Self::new(member, encoding, declared_encoding);
        }
        if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
            return Err(Error::parse("the encoding is UTF-32, which is not supported")
                .hint("save the file as UTF-8"));
        }
        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        document.encoding = match marked.or(encoding) {
            Some(encoding) => encoding,
            None => declared_encoding(&head)?.unwrap_or(UTF_8),
        };
        document.start = if marked.is_some() { "\u{feff}".len() as u64 } else { 0 };
        document.hold_text();
        Ok(document)
    }

    /// Decodes a small file once. One that fails is left to do so at its place in the text.
    fn hold_text(&mut self) {
        let Some(Held::Stored(bytes)) = &self.held else { return };
        if self.compression.is_none() && self.encoding == UTF_8 {
            return;
        }
        let mut text = Vec::new();
        let Ok(reader) = self.reader(Arc::new(bytes.clone()), &Arc::default()) else { return };
        if reader.take(SMALL_TEXT).read_to_end(&mut text).is_ok_and(|len| (len as u64) < SMALL_TEXT)
        {
            self.held = Some(Held::Text(InMemory(text.into())));
        }
    }

    fn text_in_memory(&self) -> Option<&[u8]> {
        match self.held.as_ref()? {
            Held::Stored(_) if self.compression.is_some() || self.encoding != UTF_8 => None,
            Held::Stored(text) | Held::Text(text) => Some(&text.0),
        }
    }

    /// The length of its text, if all of that is at hand.
    pub fn len_in_memory(&self) -> Option<usize> {
        self.text_in_memory().map(<[u8]>::len)
    }

    /// The same document with nothing in memory, for whoever keeps many.
    pub fn let_go(self) -> Self {
        Self { held: None, first_segment: self.first_segment.map(|_| Arc::default()), ..self }
    }

    /// Lets [`Document::open_for_first_pass`] keep its text, for as long as `texts` lasts.
    pub fn keeping_in(self, texts: &Arc<KeptTexts>) -> Self {
        match self.compression {
            Some(_) => Self { kept: Arc::downgrade(texts), ..self },
            None => self,
        }
    }

    /// Whether a later run can tell that it reads the same text.
    pub fn has_version(&self) -> bool {
        self.stored.has_version()
    }

    /// The document as if it ended after `len` bytes of text. None if it is less than twice as long.
    pub fn cut_after(&self, len: usize) -> Result<Option<Self>> {
        if self.len_in_memory().is_some_and(|all| all < 2 * len) {
            return Ok(None);
        }
        let mut text = self.read(0, 2 * len)?;
        let is_long = text.len() == 2 * len;
        text.truncate(len);
        Ok(is_long.then(|| Self { held: Some(Held::Text(InMemory(text.into()))), ..self.clone() }))
    }

    /// Makes it an error to read to an end that looks cut. Compression shows a cut by itself.
    pub fn checking_its_end(
        self,
        may_end_with: impl Fn(u8) -> bool + Send + Sync + 'static,
    ) -> Self {
        let needs_check = self.stored.may_be_cut() && self.compression.is_none();
        Self { ending: needs_check.then(|| Arc::new(may_end_with) as MayEndWith), ..self }
    }

    pub fn name(&self) -> Arc<str> {
        self.stored.name()
    }

    /// Where the text starts, after any byte order mark.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Up to `len` bytes from the start of the text; fewer only if that is all of it.
    pub fn head(&self, len: usize) -> Result<Vec<u8>> {
        self.peek(len).map(Cow::into_owned)
    }

    /// The same, without a copy of what is at hand.
    pub fn peek(&self, len: usize) -> Result<Cow<'_, [u8]>> {
        let wanted = self.start as usize..len.saturating_add(self.start as usize);
        let from_segment = || (wanted.end <= SEGMENT).then(|| self.first_segment()).flatten();
        match self.text_in_memory().or_else(from_segment) {
            Some(text) => Ok(text[wanted.start.min(text.len())..wanted.end.min(text.len())].into()),
            None => self.read(self.start, len).map(Cow::from),
        }
    }

    /// None if it is damaged, since the bytes that are wanted may yet be whole.
    fn first_segment(&self) -> Option<&[u8]> {
        let segment = self.first_segment.as_ref().filter(|_| self.encoding == UTF_8)?;
        if segment.get().is_none() {
            _ = segment.set(self.read(0, SEGMENT).ok()?);
        }
        segment.get().map(Vec::as_slice)
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let bytes = self.open()?;
        let mut text = vec![0; bytes.len().map_or(len, |all| len.min(all as usize))];
        let len = bytes.read_at(offset, &mut text)?;
        text.truncate(len);
        Ok(text)
    }

    pub fn open(&self) -> Result<Arc<dyn ReadAt>> {
        self.open_text(false)
    }

    /// For a pass that another is likely to follow, which is then spared a slow decompression.
    pub fn open_for_first_pass(&self) -> Result<Arc<dyn ReadAt>> {
        self.open_text(true)
    }

    fn open_text(&self, keeps: bool) -> Result<Arc<dyn ReadAt>> {
        let bytes: Arc<dyn ReadAt> = match &self.held {
            Some(Held::Text(text)) => return Ok(Arc::new(text.clone())),
            Some(Held::Stored(bytes)) => Arc::new(bytes.clone()),
            None => self.stored.open_in_sequence()?,
        };
        if self.compression.is_none() && self.encoding == UTF_8 && self.ending.is_none() {
            return Ok(bytes);
        }
        let (taken, version) = (Arc::default(), self.stored.version());
        let may_run_ahead = version.is_some();
        let version = version.filter(|_| self.compression.is_some_and(Compression::is_slow));
        let kept = self.kept.upgrade().zip(version.as_ref());
        let reader = match (kept.and_then(|(texts, version)| texts.open(version, &taken)), version)
        {
            (Some(kept), _) => kept,
            (None, Some(version)) if keeps => {
                Box::new(Keeper::new(self.reader(bytes, &taken)?, version, self.kept.clone()))
            }
            (None, _) => self.reader(bytes, &taken)?,
        };
        Ok(Arc::new(Decoded::new(reader, Some(taken), may_run_ahead)))
    }

    /// The text of the stored `bytes`, of which it notes how many it has `taken`.
    fn reader(
        &self,
        bytes: Arc<dyn ReadAt>,
        taken: &Arc<AtomicU64>,
    ) -> Result<Box<dyn Read + Send>> {
        let counted =
            CountingReader { stored: Sequential { bytes, offset: 0 }, taken: Arc::clone(taken) };
        let mut reader: Box<dyn Read + Send> = match self.compression {
            Some(compression) => compression.decoder(counted)?,
            None => Box::new(counted),
        };
        if self.encoding != UTF_8 {
            reader = Box::new(InPieces::new(Transcoder::new(reader, self.encoding)));
        }
        if let Some(may_end_with) = self.ending.clone() {
            reader = Box::new(CheckedEnding { text: reader, may_end_with, last: None });
        }
        Ok(reader)
    }

    pub fn explain(&self) -> impl Iterator<Item = String> {
        let encoding =
            (self.encoding != UTF_8).then(|| format!("encoding: {}", self.encoding.name()));
        let compression =
            self.compression.map(|kind| format!("compression: {kind:?}").to_lowercase());
        encoding.into_iter().chain(compression)
    }
}
