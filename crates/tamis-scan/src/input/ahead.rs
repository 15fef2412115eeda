//! Reading on a thread of its own, so that a decoder does not rest while its output is parsed.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};

const PIECE: usize = 256 << 10;
const PIECES_AHEAD: usize = 16;

pub(super) struct ReadAhead {
    pieces: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// The thread ends with the input, or when this is dropped.
    pub(super) fn new(mut reader: Box<dyn Read + Send>) -> Self {
        let (sender, pieces) = sync_channel(PIECES_AHEAD);
        let read_on = move || {
            loop {
                let mut piece = vec![0; PIECE];
                let outcome = reader.read(&mut piece);
                let is_last = !matches!(outcome, Ok(1..));
                piece.truncate(*outcome.as_ref().unwrap_or(&0));
                if sender.send(outcome.map(|_| piece)).is_err() || is_last {
                    break;
                }
            }
        };
        // If it cannot start, the first read says so.
        _ = std::thread::Builder::new().name("tamis".to_owned()).spawn(read_on);
        Self { pieces, current: Cursor::default() }
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            let lost = |_| io::Error::other("the thread that decodes it has stopped");
            self.current = Cursor::new(self.pieces.recv().map_err(lost)??);
        }
        self.current.read(buffer)
    }
}
