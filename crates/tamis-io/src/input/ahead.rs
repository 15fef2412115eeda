//! A decoder's output in segments, made on demand or by a thread of its own.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{TrySendError, sync_channel};

use crate::Workers;

pub(super) const SEGMENT: usize = 256 << 10;
/// Enough to keep a decoder busy whose output is being parsed.
pub(super) const USUALLY_AHEAD: usize = 16 * SEGMENT;

pub(super) struct Segment {
    /// Fewer than [`SEGMENT`] only in the last one.
    pub bytes: Vec<u8>,
    /// What cut it short.
    pub failure: Option<io::Error>,
}

/// Gives the next segment at each call.
pub(super) type Segments = Box<dyn FnMut() -> Segment + Send>;

pub(super) fn segments(mut decoder: Box<dyn Read + Send>) -> Segments {
    Box::new(move || {
        let mut bytes = vec![0; SEGMENT];
        let mut len = 0;
        let mut failure = None;
        while len < SEGMENT {
            match decoder.read(&mut bytes[len..]) {
                Ok(more @ 1..) => len += more,
                other => {
                    failure = other.err();
                    break;
                }
            }
        }
        bytes.truncate(len);
        Segment { bytes, failure }
    })
}

/// Keeps the decoder from resting while its output is parsed. Its thread takes the place of one of
/// `workers`, except while it is far enough ahead. It ends with the input, or when the result is
/// dropped.
pub(super) fn made_ahead(mut next: Segments, most_bytes: usize, workers: Arc<Workers>) -> Segments {
    let (sender, made) = sync_channel(most_bytes / SEGMENT);
    let make = move || {
        workers.count_this_thread();
        loop {
            let segment = next();
            let is_last = segment.bytes.len() < SEGMENT;
            let is_sent = match sender.try_send(segment) {
                Err(TrySendError::Full(segment)) => {
                    Workers::while_waiting(|| sender.send(segment).is_ok())
                }
                sent => sent.is_ok(),
            };
            if !is_sent || is_last {
                break;
            }
        }
        workers.release_this_thread();
    };
    // If it cannot start, the first segment says so.
    _ = crate::new_thread("decoder").spawn(make);
    let lost = |_| Segment {
        bytes: Vec::new(),
        failure: Some(io::Error::other("the thread that decodes it has stopped")),
    };
    Box::new(move || {
        let segment = made.try_recv().or_else(|_| Workers::while_waiting(|| made.recv()));
        segment.unwrap_or_else(lost)
    })
}
