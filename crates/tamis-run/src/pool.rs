//! Threads that belong to one run and give their results back in the order of the jobs.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::run::WATCH_EVERY;
use crate::{Error, ErrorKind, Result, Run};

type Job<S, T> = Box<dyn FnOnce(&mut S) -> T + Send>;
type Queued<S, T> = (Job<S, T>, Sender<T>);

/// Each thread keeps one `S` between jobs. Dropping the pool drops the jobs not yet started and
/// does not wait for the others, which may be blocked on a pipe.
pub struct Pool<S, T> {
    run: Run,
    submit: Sender<Queued<S, T>>,
    queue: Arc<Mutex<Receiver<Queued<S, T>>>>,
    pending: VecDeque<Receiver<T>>,
    threads: usize,
    dropped: Arc<AtomicBool>,
    process: u32,
}

impl<S: Default + 'static, T: Send + 'static> Pool<S, T> {
    pub fn new(run: &Run) -> Self {
        let (submit, queue) = mpsc::channel();
        let (pending, threads, dropped) = Default::default();
        let (queue, process) = (Arc::new(Mutex::new(queue)), std::process::id());
        Self { run: run.clone(), submit, queue, pending, threads, dropped, process }
    }

    /// Jobs whose results have not been taken.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn submit(&mut self, job: impl FnOnce(&mut S) -> T + Send + 'static) -> Result<()> {
        let (reply, result) = mpsc::channel();
        self.pending.push_back(result);
        if self.threads < self.run.threads().min(self.pending.len()) {
            self.spawn()?;
        }
        self.submit.send((Box::new(job), reply)).map_err(|_| lost())
    }

    fn spawn(&mut self) -> Result<()> {
        let (queue, dropped) = (Arc::clone(&self.queue), Arc::clone(&self.dropped));
        let work = move || {
            let mut state = S::default();
            let next = || lock(&queue).recv().ok().filter(|_| !dropped.load(Relaxed));
            while let Some((job, reply)) = next() {
                _ = reply.send(job(&mut state));
            }
        };
        std::thread::Builder::new().name("tamis".to_owned()).stack_size(8 << 20).spawn(work)?;
        self.threads += 1;
        Ok(())
    }

    /// The result of the oldest job, waited for; None if there is no job.
    pub fn take(&mut self) -> Result<Option<T>> {
        let Some(result) = self.pending.pop_front() else { return Ok(None) };
        loop {
            self.run.check()?;
            match result.recv_timeout(WATCH_EVERY) {
                Ok(result) => return Ok(Some(result)),
                Err(RecvTimeoutError::Disconnected) => return Err(lost()),
                Err(RecvTimeoutError::Timeout) if self.process != std::process::id() => {
                    return Err(Error::plan("a reader cannot continue in a forked process")
                        .hint("run the pipeline again in the child"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}

impl<T: Send + 'static> Pool<(), Result<T>> {
    /// `work` of each item in order: a little ahead on the run's threads if it `is_shared`, and
    /// otherwise on the thread that asks.
    pub fn each<I: Iterator<Item: Send + 'static>, W>(
        run: &Run,
        is_shared: bool,
        mut items: I,
        work: W,
    ) -> impl Iterator<Item = Result<T>> + use<T, I, W>
    where
        W: Fn(I::Item) -> Result<T> + Send + Sync + 'static,
    {
        let (mut pool, work, ahead) = (Self::new(run), Arc::new(work), 2 * run.threads());
        let mut next = move || {
            if !is_shared {
                return items.next().map(&*work).transpose();
            }
            for item in items.by_ref().take(ahead - pool.pending()) {
                let work = Arc::clone(&work);
                pool.submit(move |()| work(item))?;
            }
            pool.take()?.transpose()
        };
        std::iter::from_fn(move || next().transpose())
    }
}

impl<S, T> Drop for Pool<S, T> {
    fn drop(&mut self) {
        self.dropped.store(true, Relaxed);
    }
}

fn lost() -> Error {
    Error::new(ErrorKind::Internal, "a worker thread failed")
}
