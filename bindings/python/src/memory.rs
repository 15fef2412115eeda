//! The allocator, and keeping a streaming run small.

#![allow(unsafe_code)]

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
