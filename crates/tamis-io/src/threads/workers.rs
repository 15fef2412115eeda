//! The threads of one run, which its children and its sinks share.
//!
//! A worker starts a job only while fewer than `threads` threads are busy for the run. Workers are
//! started as jobs need them, and end with the run's last pool of jobs.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use tamis_error::{Result, lock};

use super::new_thread;

type Work = Box<dyn FnOnce() + Send>;

/// Work that the first thread to claim it does. The queue does not keep it alive, so dropping a
/// job that has not started cancels it.
pub struct Job(Mutex<Option<Work>>);

impl Job {
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(work))))
    }

    /// None if another thread has it.
    pub fn claim(&self) -> Option<Work> {
        lock(&self.0).take()
    }
}

/// A run's budget of threads, and the jobs that wait for one.
pub struct Workers {
    most_busy: usize,
    process: u32,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Weak<Job>>,
    /// Threads that are at work for the run, whether they are workers or not.
    busy: usize,
    /// Workers without a job.
    idle: usize,
    pools: usize,
}

thread_local! {
    /// The budget that this thread counts against while it is busy.
    static BUDGET: RefCell<Option<Arc<Workers>>> = const { RefCell::new(None) };
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self {
            most_busy: threads,
            process: std::process::id(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.most_busy
    }

    /// The budget that this thread is busy for, if any.
    pub(crate) fn of_this_thread() -> Option<Arc<Self>> {
        BUDGET.with_borrow(Option::clone)
    }

    /// A forked process has none of the threads, and may have been left with their lock held.
    pub fn are_in_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn add_pool(&self) {
        lock(&self.state).pools += 1;
    }

    pub fn remove_pool(&self) {
        let mut state = lock(&self.state);
        state.pools -= 1;
        if state.pools == 0 && state.idle > 0 {
            self.changed.notify_all();
        }
    }

    pub fn enqueue(self: &Arc<Self>, job: &Arc<Job>) {
        let mut state = lock(&self.state);
        state.queue.push_back(Arc::downgrade(job));
        self.wake_a_worker(state);
    }

    /// Called when there is one more job, or room for one.
    fn wake_a_worker(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let startable = state.queue.len().min(self.most_busy.saturating_sub(state.busy));
        if startable == 0 {
            return;
        }
        if state.idle >= startable {
            drop(state);
            self.changed.notify_one();
            return;
        }
        state.idle += 1;
        drop(state);
        let workers = Arc::clone(self);
        if new_thread("worker").spawn(move || workers.work()).is_err() {
            // The job is left to another worker, or to a stand-in, whose failure is reported.
            lock(&self.state).idle -= 1;
        }
    }

    /// The life of a worker.
    fn work(self: Arc<Self>) {
        BUDGET.set(Some(Arc::clone(&self)));
        let mut state = lock(&self.state);
        loop {
            if state.busy < self.most_busy
                && let Some(job) = state.queue.pop_front()
            {
                state.idle -= 1;
                state.busy += 1;
                drop(state);
                if let Some(work) = job.upgrade().and_then(|job| job.claim()) {
                    // After a panic no result comes, which is an error to whoever waits for it.
                    _ = catch_unwind(AssertUnwindSafe(work));
                }
                state = lock(&self.state);
                state.busy -= 1;
                state.idle += 1;
            } else if state.pools == 0 {
                state.idle -= 1;
                return;
            } else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Counts a thread that is not a worker as busy, until [`Workers::release_this_thread`]. It
    /// never waits for room: workers start fewer jobs instead.
    pub fn count_this_thread(self: &Arc<Self>) {
        if BUDGET.replace(Some(Arc::clone(self))).is_none() {
            lock(&self.state).busy += 1;
        }
    }

    /// Lets a worker take this thread's share of the budget, if it has one.
    pub fn release_this_thread(self: &Arc<Self>) {
        if BUDGET.take().is_some() {
            let mut state = lock(&self.state);
            state.busy -= 1;
            self.wake_a_worker(state);
        }
    }

    /// Gives up this thread's share while it waits for other jobs, which may need that share.
    pub fn while_waiting<T>(wait: impl FnOnce() -> T) -> T {
        let Some(workers) = Self::of_this_thread() else { return wait() };
        workers.release_this_thread();
        let outcome = catch_unwind(AssertUnwindSafe(wait));
        workers.count_this_thread();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Does both at once, for work that borrows its data and so cannot be a job. The first gets a
    /// thread that counts against the budget.
    pub fn join(
        self: &Arc<Self>,
        one: impl FnOnce() -> Result<()> + Send,
        other: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let helper = new_thread("helper").spawn_scoped(scope, || {
                self.count_this_thread();
                let outcome = one();
                self.release_this_thread();
                outcome
            })?;
            let outcome = other();
            let helped = Self::while_waiting(|| helper.join());
            outcome.and(helped.unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }
}
