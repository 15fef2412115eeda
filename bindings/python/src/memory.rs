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
        release_relocations();
        let mut unused = Vec::<u8>::with_capacity(48 << 20);
        let skipped = unused.as_ptr().align_offset(64 << 10);
        let pages = &mut unused.spare_capacity_mut()[skipped..];
        // SAFETY: the range is ours, and the advice changes none of its contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_NOHUGEPAGE) };
    });
}

/// The loader has read several megabytes of them, which nothing needs again. They are in the
/// module's first segment, whose other pages come back when they are used.
#[cfg(target_os = "linux")]
fn release_relocations() {
    unsafe extern "C" {
        /// The linker puts this at the module's start.
        static __ehdr_start: libc::Elf64_Ehdr;
    }
    let start = &raw const __ehdr_start;
    // SAFETY: the headers are mapped for as long as the module is. A segment that cannot be
    // written is the same as its file, so the advice changes none of its contents.
    unsafe {
        if usize::from((*start).e_phentsize) != size_of::<libc::Elf64_Phdr>() {
            return;
        }
        let first = start.byte_add((*start).e_phoff as usize).cast::<libc::Elf64_Phdr>();
        let segments = std::slice::from_raw_parts(first, (*start).e_phnum.into());
        let loaded = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD);
        if let Some(segment) = loaded.filter(|s| s.p_flags == libc::PF_R && s.p_vaddr == 0) {
            libc::madvise(start.cast_mut().cast(), segment.p_filesz as usize, libc::MADV_DONTNEED);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prepare_for_streaming() {}
