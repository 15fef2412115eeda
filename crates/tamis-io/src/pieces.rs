//! Decoding on several threads: one cuts the input into pieces, and any may decode each.
//!
//! A decoder is a plain `Read`, and knows no run. It finds the workers through the thread that
//! reads it, and on any other thread does all the work itself.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use crate::{Job, Workers};

/// Jobs whose results are taken in order. Whoever waits for one does any that has not started, so
/// nothing depends on a worker being free.
pub(crate) struct Ahead<T> {
    pending: VecDeque<(Arc<Job>, Receiver<T>)>,
}

impl<T> Default for Ahead<T> {
    fn default() -> Self {
        Self { pending: VecDeque::new() }
    }
}

fn helpers() -> Option<Arc<Workers>> {
    Workers::of_this_thread().filter(|workers| workers.threads() > 1)
}

impl<T: Send + 'static> Ahead<T> {
    pub(crate) fn has_room(&self) -> bool {
        self.pending.len() < helpers().map_or(1, |workers| 2 * workers.threads())
    }

    pub(crate) fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let (reply, result) = mpsc::channel();
        let job = Arc::new(Job::new(move || _ = reply.send(work())));
        helpers().inspect(|workers| workers.enqueue(&job));
        self.pending.push_back((job, result));
    }

    /// The oldest result; None if there is no job.
    pub(crate) fn pop(&mut self) -> Option<io::Result<T>> {
        let (oldest, result) = self.pending.pop_front()?;
        let mut jobs = [&oldest].into_iter().chain(self.pending.iter().map(|(job, _)| job));
        loop {
            if let Ok(outcome) = result.try_recv() {
                return Some(Ok(outcome));
            }
            let Some(work) = jobs.find_map(|job| job.claim()) else {
                let outcome = Workers::while_waiting(|| result.recv());
                return Some(
                    outcome.map_err(|_| io::Error::other("a thread that decodes it has failed")),
                );
            };
            work();
        }
    }
}

/// Decodes one piece.
pub(crate) type Piece = Box<dyn FnOnce() -> io::Result<Vec<u8>> + Send>;

pub(crate) trait Cutter {
    /// None at the end of the input.
    fn cut(&mut self) -> io::Result<Option<Piece>>;
}

/// What a cutter's pieces decode to, in order.
pub(crate) struct InPieces<C> {
    /// None once it has ended or failed.
    cutter: Option<C>,
    decoded: Ahead<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl<C> InPieces<C> {
    pub(crate) fn new(cutter: C) -> Self {
        Self { cutter: Some(cutter), decoded: Ahead::default(), current: Cursor::default() }
    }
}

impl<C: Cutter> Read for InPieces<C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.current.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            while self.decoded.has_room()
                && let Some(cutter) = &mut self.cutter
            {
                match cutter.cut() {
                    Ok(Some(piece)) => self.decoded.push(piece),
                    Ok(None) => self.cutter = None,
                    // It comes after the text of the pieces before it.
                    Err(error) => {
                        self.cutter = None;
                        self.decoded.push(|| Err(error));
                    }
                }
            }
            let Some(text) = self.decoded.pop() else { return Ok(0) };
            self.current = Cursor::new(text??);
        }
    }
}
