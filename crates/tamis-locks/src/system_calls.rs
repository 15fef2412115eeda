//! Replacements for the system calls of the built-in SQLite, with which each of its connections
//! locks as if it were a process of its own.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::descriptors::{Descriptor, descriptors};

// SQLite's `flock` and `stat` have offsets of 64 bits, and must be the same as libc's.
const _: () = assert!(size_of::<libc::off_t>() == 8);

/// As SQLite keeps a function of any signature.
pub type SystemCall = unsafe extern "C" fn();

/// By SQLite's names for them.
pub fn replacements() -> [(&'static CStr, SystemCall); 4] {
    let functions = [
        (c"open", open as *const ()),
        (c"close", close as *const ()),
        (c"fcntl", fcntl as *const ()),
        (c"fstat", fstat as *const ()),
    ];
    functions.map(|(name, function)| {
        // SAFETY: it is a function, which SQLite casts back to the signature that its name has.
        (name, unsafe { std::mem::transmute::<*const (), SystemCall>(function) })
    })
}

unsafe extern "C" fn open(name: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a C string.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let is_writable = flags & libc::O_ACCMODE != libc::O_RDONLY;
    let must_be_new = flags & (libc::O_EXCL | libc::O_TRUNC) != 0;
    let mut descriptors = descriptors();
    let parked = if must_be_new { None } else { descriptors.unpark(path, is_writable) };
    let file = match parked {
        Some(parked) => parked.file,
        // SAFETY: these are the arguments that SQLite has for this very call.
        None => match unsafe { libc::open(name, flags, mode as c_uint) } {
            -1 => return -1,
            // SAFETY: it has just been opened, and has no other owner.
            number => unsafe { File::from_raw_fd(number) },
        },
    };
    let number = file.as_raw_fd();
    descriptors.lent.insert(number, Descriptor { file, path: path.to_owned(), is_writable });
    number
}

extern "C" fn close(number: c_int) -> c_int {
    let mut descriptors = descriptors();
    if let Some(descriptor) = descriptors.lent.remove(&number) {
        descriptors.close(descriptor);
    }
    0
}

/// Stable Rust cannot define a variadic function. This one takes its argument where a variadic
/// call puts it: in the next register, or on Apple's arm64 on the stack, after all eight of them.
unsafe extern "C" fn fcntl(
    number: c_int,
    command: c_int,
    #[cfg(all(target_vendor = "apple", target_arch = "aarch64"))] _x2_x3: Registers,
    #[cfg(all(target_vendor = "apple", target_arch = "aarch64"))] _x4_x5: Registers,
    #[cfg(all(target_vendor = "apple", target_arch = "aarch64"))] _x6_x7: Registers,
    argument: *mut c_void,
) -> c_int {
    let command = match command {
        libc::F_GETLK => libc::F_OFD_GETLK,
        libc::F_SETLK => libc::F_OFD_SETLK,
        libc::F_SETLKW => libc::F_OFD_SETLKW,
        // SAFETY: the call is passed on as it came.
        _ => return unsafe { libc::fcntl(number, command, argument) },
    };
    // SAFETY: these commands come with a `flock`. Its process must be zero, and SQLite sets none.
    unsafe {
        (*argument.cast::<libc::flock>()).l_pid = 0;
        libc::fcntl(number, command, argument)
    }
}

#[cfg(all(target_vendor = "apple", target_arch = "aarch64"))]
#[repr(C)]
struct Registers(usize, usize);

/// SQLite's connections to one device and inode share their locks, as POSIX locks make them. These
/// locks belong to a descriptor, so each connection is told of a device of its own.
unsafe extern "C" fn fstat(number: c_int, status: *mut libc::stat) -> c_int {
    static NEXT_DEVICE: AtomicU32 = AtomicU32::new(0);
    // SAFETY: SQLite passes room for a `stat`.
    unsafe {
        let result = libc::fstat(number, status);
        (*status).st_dev = NEXT_DEVICE.fetch_add(1, Ordering::Relaxed) as _;
        result
    }
}
