//! The allocator, and keeping a streaming run small.

#![allow(unsafe_code)]

use std::ffi::c_long;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mimalloc::sys::{mi_option_get, mi_option_purge_delay, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How many queries under a memory limit are running.
static THRIFTY: AtomicUsize = AtomicUsize::new(0);
// SAFETY: it only reads a number.
static USUAL_DELAY: LazyLock<c_long> =
    LazyLock::new(|| unsafe { mi_option_get(mi_option_purge_delay) });

struct Thrift;

/// The allocator keeps freed pages for a while, in which a query that spills frees as much as its
/// limit. Until the result is dropped, they go back to the system at once.
pub(crate) fn thrift() -> Box<dyn Send + Sync> {
    LazyLock::force(&USUAL_DELAY);
    THRIFTY.fetch_add(1, Relaxed);
    set_purge_delay(0);
    Box::new(Thrift)
}

impl Drop for Thrift {
    fn drop(&mut self) {
        if THRIFTY.fetch_sub(1, Relaxed) == 1 {
            set_purge_delay(*USUAL_DELAY);
        }
    }
}

fn set_purge_delay(milliseconds: c_long) {
    // SAFETY: the allocator reads the number anew at each use, and works with any.
    unsafe { mi_option_set(mi_option_purge_delay, milliseconds) };
}

/// Huge pages make large tables quick to build, but a run that streams touches a little of many,
/// and would hold twice the memory that it needs. This keeps them out of the part of the heap that
/// is used first.
#[cfg(target_os = "linux")]
pub(crate) fn prepare_for_streaming() {
    static DONE: std::sync::Once = std::sync::Once::new();
    DONE.call_once(|| {
        let mut unused = Vec::<u8>::with_capacity(48 << 20);
        let skipped = unused.as_ptr().align_offset(64 << 10);
        let pages = &mut unused.spare_capacity_mut()[skipped..];
        // SAFETY: the range is ours, and the advice changes none of its contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_NOHUGEPAGE) };
    });
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prepare_for_streaming() {}
