//! gzip's members and zstd's frames, which follow one another and can be decoded apart.
//!
//! Nothing says where a member ends, so the input is cut where the next seems to start. A piece
//! counts if it decodes to its very end. If one does not, its member is read in sequence.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use memchr::memmem;

use super::lookahead::Lookahead;
use crate::pieces::Ahead;

/// A piece is at least this long, unless the input ends, and a longer member than that is no piece.
const SHORTEST_PIECE: usize = 128 << 10;
const LONGEST_PIECE: usize = 8 << 20;
const MOST_DECODED: u64 = 64 << 20;
/// After this many pieces that came to nothing, the rest is read in sequence.
const MOST_MISSES: u32 = 8;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    fn next_start(self, bytes: &[u8]) -> Option<usize> {
        // Its flags, its time, its level and its system.
        let is_gzip =
            |at: &usize| matches!(bytes[at + 3..], [0..32, _, _, _, _, 0 | 2 | 4, 0..20 | 255, ..]);
        match self {
            Self::Gzip => memmem::find_iter(bytes, b"\x1f\x8b\x08").find(is_gzip),
            Self::Zstd => memmem::find(bytes, b"\x28\xb5\x2f\xfd"),
        }
    }
}

enum State {
    Gzip(Box<GzDecoder<Lookahead>>),
    Zstd(Box<zstd::Decoder<'static, Lookahead>>),
    /// Between members.
    Cutting(Lookahead),
    Ended,
}

pub(super) struct Members {
    codec: Codec,
    state: State,
    misses_left: u32,
    /// The pieces that have been cut, and what comes of each.
    pieces: VecDeque<Bytes>,
    decoded: Ahead<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Members {
    /// The first member is read in sequence, since most files have no other.
    pub(super) fn new(codec: Codec, input: Lookahead) -> io::Result<Self> {
        Self::with_misses(codec, input, MOST_MISSES)
    }

    fn with_misses(codec: Codec, input: Lookahead, misses_left: u32) -> io::Result<Self> {
        let mut members = Self {
            codec,
            state: State::Ended,
            misses_left,
            pieces: VecDeque::new(),
            decoded: Ahead::default(),
            current: Cursor::default(),
        };
        members.start_member(input).map(|()| members)
    }

    fn start_member(&mut self, input: Lookahead) -> io::Result<()> {
        self.state = match self.codec {
            Codec::Gzip => State::Gzip(Box::new(GzDecoder::new(input))),
            Codec::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(31)?;
                State::Zstd(Box::new(if self.misses_left > 0 {
                    decoder.single_frame()
                } else {
                    decoder
                }))
            }
        };
        Ok(())
    }

    /// Called when a member or a piece has given all that it has.
    fn advance(&mut self) -> io::Result<()> {
        let mut input = match std::mem::replace(&mut self.state, State::Ended) {
            State::Gzip(member) => past_zeros(member.into_inner())?,
            State::Zstd(frame) => frame.finish(),
            State::Cutting(input) => input,
            State::Ended => return Ok(()),
        };
        while self.misses_left > 0 && self.decoded.has_room() && self.cut(&mut input)? {}
        match self.decoded.pop().map(Result::flatten) {
            Some(Ok(text)) => {
                self.pieces.pop_front();
                (self.current, self.state) = (Cursor::new(text), State::Cutting(input));
                return Ok(());
            }
            Some(Err(_)) => {
                self.pieces.drain(..).rev().for_each(|piece| input.put_back(&piece));
                self.decoded = Ahead::default();
                self.misses_left -= 1;
            }
            None if input.fill_buf()?.is_empty() => return Ok(()),
            None => {}
        }
        self.start_member(input)
    }

    /// Hands out the next piece, if there is one.
    fn cut(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        let mut searched = SHORTEST_PIECE;
        let len = loop {
            let bytes = input.at_least(2 * searched)?;
            let rest = &bytes[searched.min(bytes.len())..bytes.len().min(2 * searched)];
            match self.codec.next_start(rest) {
                Some(at) => break searched + at,
                None if bytes.is_empty() || 2 * searched >= LONGEST_PIECE => return Ok(false),
                None if bytes.len() < 2 * searched => break bytes.len(),
                None => searched *= 2,
            }
        };
        let (piece, codec) = (Bytes::copy_from_slice(&input.at_least(len)?[..len]), self.codec);
        input.consume(len);
        self.pieces.push_back(piece.clone());
        self.decoded.push(move || {
            let mut text = Vec::with_capacity(6 * len);
            let members = Self::with_misses(codec, Lookahead::new(Cursor::new(piece)), 0)?;
            let len = members.take(MOST_DECODED).read_to_end(&mut text)?;
            if (len as u64) < MOST_DECODED {
                Ok(text)
            } else {
                Err(io::ErrorKind::OutOfMemory.into())
            }
        });
        Ok(true)
    }
}

/// Tapes and some tools pad members with zeros, which gzip passes over.
fn past_zeros(mut input: Lookahead) -> io::Result<Lookahead> {
    while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
        input.consume(zeros);
    }
    Ok(input)
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = match &mut self.state {
                State::Gzip(member) => member.read(buffer)?,
                State::Zstd(frame) => frame.read(buffer)?,
                State::Cutting(_) => self.current.read(buffer)?,
                State::Ended => return Ok(0),
            };
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            self.advance()?;
        }
    }
}
