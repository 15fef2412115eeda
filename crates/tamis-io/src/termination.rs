//! Removes unfinished work when a signal ends the process, as `timeout` and `docker stop` do.
//!
//! The handler is only in place while there is something to remove, and only for a signal that
//! would have killed the process. One that the program handles unwinds in the usual way.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use tamis_error::lock;

type Remover = Box<dyn FnOnce() + Send>;

struct Registry {
    /// A forked child must not remove its parent's work.
    process: u32,
    removers: BTreeMap<u64, Remover>,
    next: u64,
    listener: Option<signals::Listener>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { process: 0, removers: BTreeMap::new(), next: 0, listener: None });

/// Until it is dropped, its function is called before a signal kills the process.
pub struct OnTermination(u64);

impl OnTermination {
    pub fn call(remove: impl FnOnce() + Send + 'static) -> Self {
        let mut registry = lock(&REGISTRY);
        if registry.process != std::process::id() {
            registry.process = std::process::id();
            std::mem::forget(std::mem::take(&mut registry.removers));
            std::mem::forget(registry.listener.take());
        }
        if registry.listener.is_none() {
            // Without a thread or a pipe to spare, the work itself can still succeed.
            registry.listener = signals::Listener::start().ok();
        }
        registry.next += 1;
        let number = registry.next;
        registry.removers.insert(number, Box::new(remove));
        Self(number)
    }

    /// Removes a folder, to which other threads or processes may still be adding files.
    pub fn remove_folder(path: PathBuf) -> Self {
        Self::call(move || _ = (0..10).find(|_| std::fs::remove_dir_all(&path).is_ok()))
    }
}

impl Drop for OnTermination {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        if registry.process == std::process::id() {
            registry.removers.remove(&self.0);
            if registry.removers.is_empty() {
                registry.listener = None;
            }
        }
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod signals {
    use std::io::{self, PipeWriter, Read, Write};
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

    use libc::{SIG_DFL, c_int, sighandler_t};

    use super::{REGISTRY, lock};

    const SIGNALS: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
    /// Tells the thread to end. A forked child may hold the pipe open.
    const NO_SIGNAL: u8 = 0;

    static PIPE: AtomicI32 = AtomicI32::new(-1);
    static PROCESS: AtomicU32 = AtomicU32::new(0);

    /// A handler can do next to nothing, so it wakes a thread through a pipe.
    pub(super) struct Listener(PipeWriter);

    impl Listener {
        pub(super) fn start() -> io::Result<Self> {
            let (mut reader, writer) = io::pipe()?;
            crate::new_thread("signals").spawn(move || {
                let mut signal = [NO_SIGNAL];
                if reader.read_exact(&mut signal).is_ok() && signal != [NO_SIGNAL] {
                    // The lock is never released, so other threads start and report nothing more.
                    let mut registry = lock(&REGISTRY);
                    std::mem::take(&mut registry.removers)
                        .into_values()
                        .for_each(|remove| remove());
                    die_of(signal[0].into());
                }
            })?;
            PIPE.store(writer.as_raw_fd(), SeqCst);
            PROCESS.store(std::process::id(), SeqCst);
            SIGNALS.iter().for_each(|signal| swap(*signal, SIG_DFL, handler()));
            Ok(Self(writer))
        }
    }

    impl Drop for Listener {
        fn drop(&mut self) {
            SIGNALS.iter().for_each(|signal| swap(*signal, handler(), SIG_DFL));
            PIPE.store(-1, SeqCst);
            _ = self.0.write(&[NO_SIGNAL]);
        }
    }

    fn handler() -> sighandler_t {
        extern "C" fn handle(signal: c_int) {
            let byte = signal as u8;
            // SAFETY: `write` may be called in a handler, and reads the one byte.
            let wake = || unsafe { libc::write(PIPE.load(SeqCst), (&raw const byte).cast(), 1) };
            if PROCESS.load(SeqCst) != std::process::id() || wake() != 1 {
                die_of(signal);
            }
        }
        handle as *const () as sighandler_t
    }

    /// Sets what `signal` does, unless the program has given it a meaning of its own.
    fn swap(signal: c_int, expected: sighandler_t, new: sighandler_t) {
        // SAFETY: zeros are a valid `sigaction`, and `new` is the default or our handler.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == expected {
                action.sa_sigaction = new;
                action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }

    fn die_of(signal: c_int) {
        // SAFETY: all three may be called at any time, in a handler too.
        unsafe {
            libc::signal(signal, SIG_DFL);
            libc::raise(signal);
            // The first process of a container is not killed by a signal's default.
            libc::_exit(128 + signal);
        }
    }
}

/// Windows ends a process without a signal.
#[cfg(not(unix))]
mod signals {
    pub(super) struct Listener;

    impl Listener {
        pub(super) fn start() -> std::io::Result<Self> {
            Ok(Self)
        }
    }
}
