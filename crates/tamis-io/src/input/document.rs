//! A stored file as UTF-8 text: decompressed and, if need be, decoded.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use tamis_error::{Error, Result};

use super::ending::{CheckedEnding, MayEndWith};
use super::stream::Decoded;
use super::{ReadAt, Sequential, Stored};
use crate::Compression;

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

impl io::Seek for CountingReader {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.stored.seek(to)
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
}

impl Document {
    /// A byte order mark outranks `encoding`, which outranks what the first bytes declare.
    pub fn new(
        stored: Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
        declared_encoding: impl FnOnce(&[u8]) -> Result<Option<&'static Encoding>>,
    ) -> Result<Self> {
        let mut document =
            Self { stored, compression: None, encoding: UTF_8, start: 0, ending: None };
        let mut head = document.head(1024)?;
        document.compression = Compression::of_content(&head);
        if document.compression.is_some() {
            head = document.head(1024)?;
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
        Ok(document)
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
        let (bytes, taken) = (self.stored.open()?, Arc::new(AtomicU64::new(0)));
        let counted = |bytes| CountingReader {
            stored: Sequential { bytes, offset: 0 },
            taken: Arc::clone(&taken),
        };
        let mut reader: Box<dyn Read + Send> = match self.compression {
            Some(compression) => compression.decoder(counted(bytes))?,
            None if self.encoding == UTF_8 && self.ending.is_none() => return Ok(bytes),
            None => Box::new(counted(bytes)),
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
        Ok(Arc::new(Decoded::new(reader, taken, self.stored.version().is_some())))
    }

    pub fn explain(&self) -> impl Iterator<Item = String> {
        let encoding =
            (self.encoding != UTF_8).then(|| format!("encoding: {}", self.encoding.name()));
        let compression =
            self.compression.map(|kind| format!("compression: {kind:?}").to_lowercase());
        encoding.into_iter().chain(compression)
    }
}
