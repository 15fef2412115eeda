//! Jobs for a run's workers, whose results come back in the order of the jobs.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tamis_io::{Job, Workers, new_thread};

use crate::run::WATCH_EVERY;
use crate::{Error, Result, Run, lock};

/// Each job borrows an `S`, such as a parser, that an earlier one has left. Dropping the pool drops
/// the jobs not yet started and does not wait for the others, which may be blocked on a pipe.
///
/// A job never waits for its result to be taken, so a consumer that pauses holds up no worker.
pub struct Pool<S, T> {
    run: Run,
    workers: Arc<Workers>,
    pending: VecDeque<Pending<T>>,
    spare_states: Arc<Mutex<Vec<S>>>,
    /// No worker came for the last job that was waited for.
    is_starved: bool,
}

struct Pending<T> {
    job: Arc<Job>,
    result: Receiver<T>,
}

impl<S: Default + Send + 'static, T: Send + 'static> Pool<S, T> {
    pub fn new(run: &Run) -> Self {
        let workers = run.workers();
        workers.add_pool();
        Self {
            run: run.clone(),
            workers,
            pending: VecDeque::new(),
            spare_states: Arc::default(),
            is_starved: false,
        }
    }

    /// Jobs whose results have not been taken.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn submit(&mut self, work: impl FnOnce(&mut S) -> T + Send + 'static) -> Result<()> {
        self.check_process()?;
        let (reply, result) = mpsc::channel();
        let spare_states = Arc::clone(&self.spare_states);
        let job = Arc::new(Job::new(move || {
            let spare = lock(&spare_states).pop();
            let mut state = spare.unwrap_or_default();
            let outcome = work(&mut state);
            lock(&spare_states).push(state);
            _ = reply.send(outcome);
        }));
        self.workers.enqueue(&job);
        self.pending.push_back(Pending { job, result });
        Ok(())
    }

    /// Gives up the oldest job, which is not started if it has not been.
    pub fn discard_oldest(&mut self) {
        self.pending.pop_front();
    }

    /// The result of the oldest job, waited for; None if there is no job.
    pub fn take(&mut self) -> Result<Option<T>> {
        let Some(oldest) = self.pending.pop_front() else { return Ok(None) };
        self.run.check()?;
        let patience = if self.is_starved { Duration::ZERO } else { WATCH_EVERY };
        self.is_starved = false;
        match oldest.result.try_recv() {
            Ok(result) => Ok(Some(result)),
            Err(_) => Workers::while_waiting(|| self.wait_for(&oldest, patience)).map(Some),
        }
    }

    /// Every worker may be blocked: on a pipe, or on a lock that this thread holds. So a job that
    /// none has started within `patience` gets a thread that stands in for this one. This one stays
    /// free to notice that the run should stop.
    fn wait_for(&mut self, pending: &Pending<T>, mut patience: Duration) -> Result<T> {
        loop {
            match pending.result.recv_timeout(patience) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => patience = WATCH_EVERY,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal("a worker thread failed"));
                }
            }
            self.run.check()?;
            self.check_process()?;
            if let Some(work) = pending.job.claim() {
                self.is_starved = true;
                new_thread("stand-in").spawn(work)?;
            }
        }
    }

    fn check_process(&self) -> Result<()> {
        if self.workers.are_in_this_process() {
            return Ok(());
        }
        Err(Error::plan("a reader cannot continue in a forked process")
            .hint("run the pipeline again in the child"))
    }
}

impl<T: Send + 'static> Pool<(), Result<T>> {
    /// `work` of each item in order: a little ahead on the run's workers if it `is_shared`, and
    /// otherwise on the thread that asks.
    pub fn each<I: Iterator<Item: Send + 'static>, W>(
        run: &Run,
        is_shared: bool,
        items: I,
        work: W,
    ) -> impl Iterator<Item = Result<T>> + use<T, I, W>
    where
        W: Fn(I::Item) -> Result<T> + Send + Sync + 'static,
    {
        Self::try_each(run, items.map(Ok::<_, Error>), move |_: &I::Item| is_shared, work)
    }

    /// As [`Pool::each`], for items of any size that may end in an error, which keeps its place.
    /// Until one is worth sharing, no item is read ahead.
    pub fn try_each<Item, E, I, P, W>(
        run: &Run,
        items: I,
        is_worth_sharing: P,
        work: W,
    ) -> impl Iterator<Item = Result<T, E>> + use<T, Item, E, I, P, W>
    where
        Item: Send + 'static,
        E: From<Error>,
        I: Iterator<Item = Result<Item, E>>,
        P: Fn(&Item) -> bool,
        W: Fn(Item) -> Result<T> + Send + Sync + 'static,
    {
        let mut pool = Self::new(run);
        let mut items = items.fuse();
        let mut failure = None;
        let work = Arc::new(work);
        let mut next = move || -> Result<Option<T>, E> {
            while failure.is_none() && pool.pending() < 2 * pool.run.threads() {
                match items.next() {
                    None => break,
                    // It may be why the run was cancelled, which `take` would not say.
                    Some(Err(error)) if pool.run.check_cancelled().is_err() => return Err(error),
                    Some(Err(error)) => failure = Some(error),
                    Some(Ok(item)) if pool.pending() == 0 && !is_worth_sharing(&item) => {
                        return Ok(Some(work(item)?));
                    }
                    Some(Ok(item)) => {
                        let work = Arc::clone(&work);
                        pool.submit(move |()| work(item))?;
                    }
                }
            }
            match pool.take()? {
                Some(result) => Ok(Some(result?)),
                None => failure.take().map_or(Ok(None), Err),
            }
        };
        std::iter::from_fn(move || next().transpose())
    }
}

impl<S, T> Drop for Pool<S, T> {
    fn drop(&mut self) {
        if self.workers.are_in_this_process() {
            self.workers.remove_pool();
        }
    }
}
