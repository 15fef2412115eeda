//! How a connection takes locks, and waits for those of others.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ffi};

use crate::Result;

const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);

/// Keeps this copy of SQLite apart from any other in the process. It comes before any connection.
pub(super) fn replace_system_calls() {
    #[cfg(unix)]
    {
        static REPLACED: std::sync::Once = std::sync::Once::new();
        // SAFETY: no connection is open yet. The default VFS is the unix one, which lasts for ever.
        REPLACED.call_once(|| unsafe {
            let vfs = ffi::sqlite3_vfs_find(std::ptr::null());
            let replace = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall).expect("a unix VFS");
            for (name, function) in tamis_locks::system_calls::replacements() {
                assert_eq!(replace(vfs, name.as_ptr(), Some(function)), ffi::SQLITE_OK);
            }
        });
    }
}

/// A connection's wait for locks. Unlike SQLite's own, another thread can end it.
#[derive(Clone, Default)]
pub(super) struct Wait {
    has_given_up: Arc<AtomicBool>,
}

impl Wait {
    pub(super) fn of(connection: &mut Connection) -> Result<Self> {
        let wait = Self::default();
        let (shared, mut began) = (wait.clone(), Instant::now());
        connection.busy_handler(Some(move |tries: i32| {
            if tries == 0 {
                began = Instant::now();
            }
            if began.elapsed() > LONGEST_WAIT {
                shared.give_up();
            }
            let tries_again = shared.check().is_ok();
            if tries_again {
                std::thread::sleep(PAUSE);
            }
            tries_again
        }))?;
        Ok(wait)
    }

    /// For good: the connection waits for no later lock either.
    pub(super) fn give_up(&self) {
        self.has_given_up.store(true, Ordering::Relaxed);
    }

    /// Fails once it has given up. An insert does not say so, but keeps its pages in memory.
    pub(super) fn check(&self) -> Result<()> {
        if !self.has_given_up.load(Ordering::Relaxed) {
            return Ok(());
        }
        let message = Some("database is locked".to_owned());
        Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), message).into())
    }
}
