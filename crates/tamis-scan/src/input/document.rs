//! A stored file as UTF-8 text: decompressed and, if need be, decoded.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::GzDecoder;
use tamis_run::{Error, Result};

use super::ending::CheckedEnding;
use super::stream::Decoded;
use super::{ReadAt, Sequential, Stored};
use crate::{Dialect, TextFormat};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Zip,
}

impl Compression {
    fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..]
            | [b'B', b'Z', b'h', _, 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => None,
        }
    }

    fn reader(self, bytes: Arc<dyn ReadAt>, taken: Arc<AtomicU64>) -> Result<Box<dyn Read + Send>> {
        let input =
            BufReader::with_capacity(128 << 10, Counted(Sequential { bytes, offset: 0 }, taken));
        Ok(match self {
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(input)))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input)),
            Self::Zip => only_member(input)?,
        })
    }
}

/// One member after another. Tapes and some tools pad them with zeros, which gzip passes over.
struct GzipMembers(Option<GzDecoder<BufReader<Counted>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let input = member.get_mut();
            while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count()
            {
                input.consume(zeros);
            }
            let has_more = !input.fill_buf()?.is_empty();
            let ended = self.0.take().filter(|_| has_more);
            self.0 = ended.map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// The one file in a zip archive. Its reader borrows the archive, so a thread holds both.
fn only_member(input: BufReader<Counted>) -> Result<Box<dyn Read + Send>> {
    let damaged = |error| Error::parse(format!("cannot read the zip archive: {error}"));
    let mut archive = zip::ZipArchive::new(input).map_err(damaged)?;
    let name = |index| {
        archive
            .name_for_index(index)
            .and_then(|name| Some(name.ok()?.into_owned()))
            .unwrap_or_default()
    };
    let is_data =
        |(_, name): &(usize, String)| !name.ends_with('/') && !name.starts_with("__MACOSX/");
    let members: Vec<_> =
        (0..archive.len()).map(|index| (index, name(index))).filter(is_data).collect();
    let [(index, _)] = members[..] else {
        let names: Vec<_> = members.iter().take(5).map(|(_, name)| name.as_str()).collect();
        let message =
            format!("the zip archive holds {} files, not one: {}", members.len(), names.join(", "));
        return Err(Error::parse(message).hint("extract the file that you want"));
    };
    archive.by_index(index).map_err(damaged)?;
    let (output, mut feed) = io::pipe()?;
    let copier =
        std::thread::spawn(move || io::copy(&mut archive.by_index(index)?, &mut feed).map(drop));
    Ok(Box::new(output.chain(Verdict(Some(copier)))))
}

/// Holds no bytes, only the error of the thread that produced those before it.
struct Verdict(Option<std::thread::JoinHandle<io::Result<()>>>);

impl Read for Verdict {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let Some(copier) = self.0.take() else { return Ok(0) };
        copier.join().map_err(|_| io::Error::other("the reader failed"))?.map(|()| 0)
    }
}

/// Tells how far into a stored file a decoder is.
struct Counted(Sequential, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| self.1.store(self.0.offset, Relaxed))
    }
}

impl io::Seek for Counted {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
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

#[derive(Clone)]
pub struct Document {
    stored: Arc<dyn Stored>,
    compression: Option<Compression>,
    encoding: &'static Encoding,
    start: u64,
    /// What judges the last byte, if the text may have been cut.
    ending: Option<Arc<dyn Dialect>>,
}

impl Document {
    /// A byte order mark outranks `encoding`, which outranks what the format declares.
    pub fn new(
        stored: Arc<dyn Stored>,
        encoding: Option<&'static Encoding>,
        format: &dyn TextFormat,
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
            None => format.declared_encoding(&head)?.unwrap_or(UTF_8),
        };
        document.start = if marked.is_some() { "\u{feff}".len() as u64 } else { 0 };
        Ok(document)
    }

    /// Makes it an error to read to an end that looks cut. Compression shows a cut by itself.
    pub(crate) fn checking_its_end(self, dialect: &Arc<dyn Dialect>) -> Self {
        let is_in_doubt = self.stored.may_be_cut() && self.compression.is_none();
        Self { ending: is_in_doubt.then(|| Arc::clone(dialect)), ..self }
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
        let mut reader: Box<dyn Read + Send> = match self.compression {
            Some(compression) => compression.reader(bytes, Arc::clone(&taken))?,
            None if self.encoding == UTF_8 && self.ending.is_none() => return Ok(bytes),
            None => Box::new(Counted(Sequential { bytes, offset: 0 }, Arc::clone(&taken))),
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
        if let Some(dialect) = self.ending.clone() {
            reader = Box::new(CheckedEnding { text: reader, dialect, last: None });
        }
        Ok(Arc::new(Decoded::new(reader, taken, self.stored.version().is_some())))
    }

    pub(crate) fn explain(&self) -> impl Iterator<Item = String> {
        let encoding =
            (self.encoding != UTF_8).then(|| format!("encoding: {}", self.encoding.name()));
        let compression =
            self.compression.map(|kind| format!("compression: {kind:?}").to_lowercase());
        encoding.into_iter().chain(compression)
    }
}
