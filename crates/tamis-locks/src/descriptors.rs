//! Descriptors that are only closed while nobody else holds a lock on their file.
//!
//! Until then they are *parked*. Opening the file again takes a parked one, so they do not pile up.
//! The locks here belong to an open file description, and so conflict with this process's POSIX
//! locks as they do with another's.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// What tells one file from another, whatever its path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Inode {
    device: u64,
    number: u64,
}

fn id_of(metadata: &Metadata) -> Inode {
    Inode { device: metadata.dev(), number: metadata.ino() }
}

pub(crate) struct Descriptor {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
    pub(crate) is_writable: bool,
}

pub(crate) struct Descriptors {
    /// Those that the built-in SQLite has open.
    pub(crate) lent: BTreeMap<RawFd, Descriptor>,
    parked: BTreeMap<Inode, Vec<Descriptor>>,
}

static DESCRIPTORS: Mutex<Descriptors> =
    Mutex::new(Descriptors { lent: BTreeMap::new(), parked: BTreeMap::new() });

pub(crate) fn descriptors() -> MutexGuard<'static, Descriptors> {
    static WATCH_FORKS: Once = Once::new();
    // SAFETY: the handlers are functions of this module, which is never unloaded.
    WATCH_FORKS.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
    DESCRIPTORS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Descriptors {
    pub(crate) fn unpark(&mut self, path: &Path, is_writable: bool) -> Option<Descriptor> {
        if self.parked.is_empty() {
            return None;
        }
        let parked = self.parked.get_mut(&id_of(&path.metadata().ok()?))?;
        let at = parked.iter().position(|descriptor| descriptor.is_writable == is_writable)?;
        Some(parked.swap_remove(at))
    }

    /// Closes or parks it, and closes those that need wait no longer.
    pub(crate) fn close(&mut self, descriptor: Descriptor) {
        let Some(metadata) = descriptor.file.metadata().ok().filter(Metadata::is_file) else {
            return;
        };
        _ = lock_whole(&descriptor.file, libc::F_OFD_SETLK, libc::F_UNLCK as _);
        self.parked.entry(id_of(&metadata)).or_default().push(descriptor);
        self.parked.retain(|&id, parked| !prepare_to_close(id, parked));
    }
}

/// Whether a file's descriptors may be closed. If so, the last one locks the whole file, so that
/// no other thread can take a lock that their closing would release.
fn prepare_to_close(id: Inode, parked: &mut Vec<Descriptor>) -> bool {
    let Some(first) = parked.first() else { return true };
    if first.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0) {
        return true;
    }
    if is_locked_by_another(&first.file) {
        return false;
    }
    if !parked.iter().any(|descriptor| descriptor.is_writable) {
        // If the process cannot write to the file by that name, neither can its other libraries.
        let Some(writable) = reopened(id, &first.path) else { return true };
        parked.push(writable);
    }
    parked.sort_by_key(|descriptor| descriptor.is_writable);
    let last = &parked[parked.len() - 1];
    let locked = lock_whole(&last.file, libc::F_OFD_SETLK, libc::F_WRLCK as _);
    !locked.is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)))
}

/// For writing, without which a lock cannot keep readers out.
fn reopened(id: Inode, path: &Path) -> Option<Descriptor> {
    if id_of(&path.metadata().ok()?) != id {
        return None;
    }
    let file = OpenOptions::new().read(true).write(true).open(path).ok()?;
    Some(Descriptor { file, path: path.to_owned(), is_writable: true })
}

/// Through any descriptor but this one, in any process.
pub(crate) fn is_locked_by_another(file: &File) -> bool {
    let found = lock_whole(file, libc::F_OFD_GETLK, libc::F_WRLCK as _);
    found.is_ok_and(|kind| kind != libc::F_UNLCK as LockKind)
}

type LockKind = libc::c_short;

/// Gives the kind that `fcntl` leaves, which for a query is that of a lock in the way.
fn lock_whole(file: &File, command: c_int, kind: LockKind) -> io::Result<LockKind> {
    // SAFETY: a `flock` is made of integers. Zeros stand for the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    // SAFETY: the descriptor is open, and each command given here takes a `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type),
    }
}

thread_local! {
    /// Held across a fork, which must not fall between locking a file and closing it.
    static FORKING: Cell<Option<MutexGuard<'static, Descriptors>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    FORKING.set(Some(DESCRIPTORS.lock().unwrap_or_else(PoisonError::into_inner)));
}

extern "C" fn in_parent() {
    drop(FORKING.take());
}

/// A child's copies would keep its parent's locks alive. It has none of its own to lose yet.
extern "C" fn in_child() {
    if let Some(mut descriptors) = FORKING.take() {
        descriptors.lent.clear();
        descriptors.parked.clear();
    }
}
