//! The threads that talk to stores, and waiting for them from any other.

use std::future::Future;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use tamis_error::{Error, ErrorKind, Result, lock};
use tokio::runtime::{Builder, Runtime};

static INTERRUPT: OnceLock<fn() -> Result<()>> = OnceLock::new();

/// Sets what a thread calls now and then while it waits for a store. An error ends the wait.
pub fn interrupt_with(check: fn() -> Result<()>) {
    _ = INTERRUPT.set(check);
}

/// A forked child has none of its parent's threads, so it starts its own.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static STARTED: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let (mut started, process) = (lock(&STARTED), std::process::id());
    if let Some((_, runtime)) = started.filter(|(owner, _)| *owner == process) {
        return Ok(runtime);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime = Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("tamis-store")
        .enable_all()
        .build()?;
    Ok(started.insert((process, Box::leak(Box::new(runtime)))).1)
}

/// An interruption stops the work too, or a write that was cancelled could still take place.
pub(crate) fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let (reply, result) = mpsc::channel();
    let task = runtime()?.spawn(async move { _ = reply.send(work.await) });
    loop {
        match result.recv_timeout(Duration::from_millis(100)) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {
                INTERRUPT.get().map_or(Ok(()), |check| check()).inspect_err(|_| task.abort())?
            }
            Err(RecvTimeoutError::Disconnected) => return Err(lost()),
        }
    }
}

/// Waits for work that tidies up after a failure or an interruption, and so cannot be interrupted.
pub(crate) fn tidy_up<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) {
    let (reply, done) = mpsc::channel();
    if let Ok(runtime) = runtime() {
        runtime.spawn(async move {
            work.await;
            _ = reply.send(());
        });
        _ = done.recv_timeout(Duration::from_secs(10));
    }
}

pub(crate) fn lost() -> Error {
    Error::new(ErrorKind::Internal, "a request to the store was lost")
}
