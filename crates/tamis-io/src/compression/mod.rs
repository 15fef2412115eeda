//! Compressed bytes, read and written.

mod bzip2_blocks;
mod lookahead;
mod members;

use std::io::{BufReader, Read};

use tamis_error::Result;

use self::bzip2_blocks::Blocks;
use self::lookahead::Lookahead;
use self::members::{Codec, Members};
use crate::pieces::InPieces;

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

    /// Whether text is decompressed more slowly than a copy of it in zstd is written and read.
    pub(crate) fn is_slow(self) -> bool {
        matches!(self, Self::Bzip2 | Self::Xz)
    }

    /// On a thread that works for a run, it shares what work it can with that run's workers.
    pub(crate) fn decoder(self, input: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(Members::new(Codec::Gzip, Lookahead::new(input))?),
            Self::Zstd => Box::new(Members::new(Codec::Zstd, Lookahead::new(input))?),
            Self::Bzip2 => Box::new(InPieces::new(Blocks::new(Lookahead::new(input)))),
            Self::Xz => {
                let input = BufReader::with_capacity(128 << 10, input);
                Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input))
            }
        })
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
