//! Text in another encoding, as UTF-8. Where it is malformed there is a byte that UTF-8 never holds,
//! not a replacement character, so that the scan stops there and names the line.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::pieces::{Cutter, Piece};

const PIECE: usize = 256 << 10;

pub(super) struct Transcoder {
    input: Box<dyn Read + Send>,
    decoder: Decoder,
    /// It comes after the bytes that were read before it.
    failure: Option<io::Error>,
    has_ended: bool,
}

impl Transcoder {
    pub(super) fn new(input: Box<dyn Read + Send>, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Self { input, decoder, failure: None, has_ended: false }
    }
}

impl Cutter for Transcoder {
    fn cut(&mut self) -> io::Result<Option<Piece>> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.has_ended {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(PIECE);
        self.failure = self.input.by_ref().take(PIECE as u64).read_to_end(&mut bytes).err();
        self.has_ended = bytes.len() < PIECE && self.failure.is_none();
        let encoding = self.decoder.encoding();
        // In any other, what a byte means depends on those before it.
        if encoding.is_single_byte() {
            let mut own = encoding.new_decoder_without_bom_handling();
            return Ok(Some(Box::new(move || Ok(decode(&mut own, &bytes, true)))));
        }
        let text = decode(&mut self.decoder, &bytes, self.has_ended);
        Ok(Some(Box::new(|| Ok(text))))
    }
}

fn decode(decoder: &mut Decoder, mut bytes: &[u8], is_last: bool) -> Vec<u8> {
    let (mut text, mut len) = (Vec::new(), 0);
    loop {
        text.resize(text.len().max(len + bytes.len() + bytes.len() / 8 + 16), 0);
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut text[len..], is_last);
        (bytes, len) = (&bytes[read..], len + written);
        match result {
            DecoderResult::OutputFull => text.resize(len + 3 * bytes.len() + 16, 0),
            DecoderResult::Malformed(..) => {
                text.truncate(len);
                // Nothing after it is ever parsed.
                text.push(0xff);
                return text;
            }
            DecoderResult::InputEmpty => {
                text.truncate(len);
                return text;
            }
        }
    }
}
