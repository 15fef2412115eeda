//! bzip2's blocks. Their symbols are read in sequence, since only that finds where each ends. The
//! rest of the work, which is most of it, is a piece for any thread.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};

use mibz2::bits::Bits;
use mibz2::block::{END_MAGIC, Item, Symbols, read_item};
use mibz2::{ErrorKind, Kernels, Scratch};

use super::lookahead::Lookahead;
use crate::pieces::{Cutter, Piece};

/// Few blocks are longer than the first, and no program writes one as long as the second.
const USUAL_BLOCK: usize = 512 << 10;
const LONGEST_BLOCK: usize = 32 << 20;
/// Where a block says that it is randomised: after its mark and its checksum.
const RANDOMISED_BIT: u64 = 48 + 32;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub(super) struct Blocks {
    input: Lookahead,
    /// How many bits of the next byte have been read.
    bit: u64,
    /// None between streams.
    stream: Option<Stream>,
}

#[derive(Clone, Copy)]
struct Stream {
    /// Its blocks hold up to this many times 100,000 bytes.
    level: u8,
    /// That of its blocks so far.
    checksum: u32,
}

/// A block or the end of a stream, with the bit after it.
struct Found {
    item: Item,
    end: u64,
    is_randomised: bool,
}

fn damaged(kind: ErrorKind) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, kind.to_string())
}

fn find(bytes: &[u8], bit: u64, level: u8) -> Result<Found, ErrorKind> {
    let mut bits = Bits::at(bytes, bit);
    match read_item(&mut bits, level.into(), Vec::new()) {
        _ if bits.overran() => Err(ErrorKind::Truncated),
        Ok(item) => Ok(Found { item, end: bits.bit_pos(), is_randomised: false }),
        Err((ErrorKind::Randomised, _)) => {
            let (mut plain, flag) = (bytes.to_vec(), bit + RANDOMISED_BIT);
            plain[flag as usize / 8] &= !(0x80 >> (flag % 8));
            Ok(Found { is_randomised: true, ..find(&plain, bit, level)? })
        }
        Err((kind, _)) => Err(kind),
    }
}

impl Blocks {
    pub(super) fn new(input: Lookahead) -> Self {
        Self { input, bit: 0, stream: None }
    }

    fn find_next(&mut self, level: u8) -> io::Result<Found> {
        let mut wanted = USUAL_BLOCK;
        loop {
            let bytes = self.input.at_least(wanted)?;
            match find(bytes, self.bit, level) {
                Err(ErrorKind::Truncated) if (wanted..LONGEST_BLOCK).contains(&bytes.len()) => {
                    wanted = 4 * bytes.len();
                }
                found => return found.map_err(damaged),
            }
        }
    }

    fn move_to(&mut self, bit: u64) {
        self.input.consume(bit as usize / 8);
        self.bit = bit % 8;
    }
}

impl Cutter for Blocks {
    fn cut(&mut self) -> io::Result<Option<Piece>> {
        loop {
            let Some(Stream { level, checksum }) = self.stream else {
                let level = match *self.input.at_least(4)? {
                    [] => return Ok(None),
                    [b'B', b'Z', b'h', digit @ b'1'..=b'9', ..] => digit - b'0',
                    _ => return Err(damaged(ErrorKind::TrailingData)),
                };
                self.move_to(32);
                self.stream = Some(Stream { level, checksum: 0 });
                continue;
            };
            let Found { item, end, is_randomised } = self.find_next(level)?;
            let symbols = match item {
                Item::Block(symbols) => symbols,
                Item::End(stored) if stored == checksum => {
                    self.move_to(end.next_multiple_of(8));
                    self.stream = None;
                    continue;
                }
                Item::End(stored) => {
                    return Err(damaged(ErrorKind::StreamCrc { stored, computed: checksum }));
                }
            };
            self.stream = Some(Stream { level, checksum: checksum.rotate_left(1) ^ symbols.crc });
            let piece: Piece = if is_randomised {
                let stream = stream_of(self.input.fill_buf()?, self.bit..end, symbols.crc);
                Box::new(move || decode_randomised(&stream))
            } else {
                Box::new(move || decode(&symbols))
            };
            self.move_to(end);
            return Ok(Some(piece));
        }
    }
}

fn decode(symbols: &Symbols) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let decode =
        |scratch: &mut Scratch| mibz2::decode_block(symbols, Kernels::detect(), scratch, &mut text);
    SCRATCH.with_borrow_mut(decode).map_err(damaged)?;
    Ok(text)
}

/// Hadoop and bzip2 0.9 randomise some blocks, which only libbzip2 reads.
fn decode_randomised(stream: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    bzip2::bufread::BzDecoder::new(stream).read_to_end(&mut text).map(|_| text)
}

/// A whole stream with the block that is at those bits.
fn stream_of(bytes: &[u8], block: std::ops::Range<u64>, checksum: u32) -> Vec<u8> {
    let own = block.map(|bit| bytes[bit as usize / 8] << (bit % 8) >> 7);
    let ending = u128::from(END_MAGIC) << 32 | u128::from(checksum);
    let bits: Vec<_> = own.chain((0..80).rev().map(|bit| (ending >> bit) as u8 & 1)).collect();
    let byte = |bits: &[u8]| bits.iter().zip((0..8).rev()).map(|(bit, place)| bit << place).sum();
    b"BZh9".iter().copied().chain(bits.chunks(8).map(byte)).collect()
}
