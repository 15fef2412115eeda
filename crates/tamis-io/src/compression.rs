//! Compressed bytes, read and written.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;
use tamis_error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    pub(crate) fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..]
            | [b'B', b'Z', b'h', _, 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub(crate) fn decoder(self, input: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
        let input = BufReader::with_capacity(128 << 10, input);
        Ok(match self {
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(input)))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input)),
        })
    }
}

/// One member after another. Tapes and some tools pad them with zeros, which gzip passes over.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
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
            self.0 = match self.0.take() {
                Some(ended) if has_more => Some(GzDecoder::new(ended.into_inner())),
                _ => None,
            };
        }
        Ok(0)
    }
}

/// Each piece is a whole stream, and each of these formats reads streams end to end as one.
pub fn compress(text: Vec<u8>, compression: Option<Compression>) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let mut reader: Box<dyn Read> = match compression {
        Some(Compression::Gzip) => {
            Box::new(flate2::bufread::GzEncoder::new(&*text, flate2::Compression::default()))
        }
        Some(Compression::Zstd) => {
            let mut compressor = zstd::bulk::Compressor::new(3)?;
            compressor.include_checksum(true)?;
            return Ok(compressor.compress(&text)?);
        }
        Some(Compression::Bzip2) => {
            Box::new(bzip2::bufread::BzEncoder::new(&*text, bzip2::Compression::default()))
        }
        Some(Compression::Xz) => Box::new(liblzma::bufread::XzEncoder::new(&*text, 2)),
        None => return Ok(text),
    };
    reader.read_to_end(&mut out)?;
    Ok(out)
}
