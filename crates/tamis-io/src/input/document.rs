//! A stored file as UTF-8 text: decompressed and, if need be, decoded.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use tamis_error::{Error, Result};

use super::archive::{self, sole_member};
use super::ending::{CheckedEnding, MayEndWith};
use super::stream::Decoded;
use super::{InMemory, ReadAt, Sequential, Stored};
use crate::Compression;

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

/// Decodes to UTF-8. Where the input is malformed it writes a byte that UTF-8 never holds, not a
/// replacement character, so that the scan stops there and names the line.
struct Transcoder {
    input: BufReader<Box<dyn Read + Send>>,
    decoder: Decoder,
    output: io::Cursor<Vec<u8>>,
    finished: bool,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty() && !self.finished {
            let (input, mut text) = (self.input.fill_buf()?, std::mem::take(self.output.get_mut()));
            text.resize(3 * input.len() + 16, 0);
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(input, &mut text, input.is_empty());
            let malformed = matches!(result, DecoderResult::Malformed(..));
            text.truncate(written);
            text.extend(malformed.then_some(0xff));
            (self.output, self.finished) = (io::Cursor::new(text), input.is_empty());
            self.input.consume(read);
        }
        self.output.read(buffer)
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
    let mut bytes = vec![0; len as usize];
    let len = stored.open()?.read_at(0, &mut bytes)?;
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
        let mut document =
            Self { stored, compression: None, encoding: UTF_8, start: 0, ending: None, held };
        let mut head = document.head(1024)?;
        document.compression = Compression::of_content(&head);
        if document.compression.is_some() {
            head = document.head(1024)?;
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

    /// The length of its text, if all of that is at hand.
    pub fn len_in_memory(&self) -> Option<usize> {
        match self.held.as_ref()? {
            Held::Stored(_) if self.compression.is_some() || self.encoding != UTF_8 => None,
            Held::Stored(text) | Held::Text(text) => Some(text.0.len()),
        }
    }

    /// The same document with nothing in memory, for whoever keeps many.
    pub fn let_go(self) -> Self {
        Self { held: None, ..self }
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
        let bytes = self.open()?;
        let mut head = vec![0; bytes.len().map_or(len, |all| len.min(all as usize))];
        let len = bytes.read_at(self.start, &mut head)?;
        head.truncate(len);
        Ok(head)
    }

    pub fn open(&self) -> Result<Arc<dyn ReadAt>> {
        let bytes: Arc<dyn ReadAt> = match &self.held {
            Some(Held::Text(text)) => return Ok(Arc::new(text.clone())),
            Some(Held::Stored(bytes)) => Arc::new(bytes.clone()),
            None => self.stored.open_in_sequence()?,
        };
        if self.compression.is_none() && self.encoding == UTF_8 && self.ending.is_none() {
            return Ok(bytes);
        }
        let taken = Arc::default();
        let reader = self.reader(bytes, &taken)?;
        Ok(Arc::new(Decoded::new(reader, Some(taken), self.stored.version().is_some())))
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
            let (input, decoder) = (
                BufReader::with_capacity(64 << 10, reader),
                self.encoding.new_decoder_without_bom_handling(),
            );
            reader = Box::new(Transcoder {
                input,
                decoder,
                output: io::Cursor::default(),
                finished: false,
            });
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
