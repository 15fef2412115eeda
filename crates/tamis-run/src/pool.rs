//! Threads that belong to one run and give their results back in the order of the jobs.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak};

use crate::lock;
use crate::run::WATCH_EVERY;
use crate::{Error, ErrorKind, Result, Run};

type Job<S, T> = Box<dyn FnOnce(&mut S) -> T + Send>;

struct Queued<S, T> {
    job: Job<S, T>,
    reply: Sender<T>,
    wanted: Weak<()>,
}

struct Pending<T> {
    result: Receiver<T>,
    /// The job is only started while this lives.
    _wanted: Arc<()>,
}

/// Each thread keeps one `S` between jobs. Dropping the pool drops the jobs not yet started and
/// does not wait for the others, which may be blocked on a pipe.
pub struct Pool<S, T> {
    run: Run,
    submit: Sender<Queued<S, T>>,
    queue: Arc<Mutex<Receiver<Queued<S, T>>>>,
    pending: VecDeque<Pending<T>>,
    threads: usize,
    process: u32,
}

impl<S: Default + 'static, T: Send + 'static> Pool<S, T> {
    pub fn new(run: &Run) -> Self {
        let (submit, queue) = mpsc::channel();
        let (queue, process) = (Arc::new(Mutex::new(queue)), std::process::id());
        Self { run: run.clone(), submit, queue, pending: VecDeque::new(), threads: 0, process }
    }

    /// Jobs whose results have not been taken.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn submit(&mut self, job: impl FnOnce(&mut S) -> T + Send + 'static) -> Result<()> {
        let (reply, result) = mpsc::channel();
        let wanted = Arc::new(());
        let queued = Queued { job: Box::new(job), reply, wanted: Arc::downgrade(&wanted) };
        self.pending.push_back(Pending { result, _wanted: wanted });
        if self.threads < self.run.threads().min(self.pending.len()) {
            self.spawn()?;
        }
        self.submit.send(queued).map_err(|_| lost())
    }

    fn spawn(&mut self) -> Result<()> {
        let queue = Arc::clone(&self.queue);
        let work = move || {
            let mut state = S::default();
            let next = || lock(&queue).recv().ok();
            while let Some(Queued { job, reply, wanted }) = next() {
                if wanted.strong_count() > 0 {
                    _ = reply.send(job(&mut state));
                }
            }
        };
        std::thread::Builder::new().name("tamis".to_owned()).stack_size(8 << 20).spawn(work)?;
        self.threads += 1;
        Ok(())
    }

    /// Gives up the oldest job, which is not started if it has not been.
    pub fn discard_oldest(&mut self) {
        self.pending.pop_front();
    }

    /// The result of the oldest job, waited for; None if there is no job.
    pub fn take(&mut self) -> Result<Option<T>> {
        let Some(oldest) = self.pending.pop_front() else { return Ok(None) };
        loop {
            self.run.check()?;
            match oldest.result.recv_timeout(WATCH_EVERY) {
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

fn lost() -> Error {
    Error::new(ErrorKind::Internal, "a worker thread failed")
}
