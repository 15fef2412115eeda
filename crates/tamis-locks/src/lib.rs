//! Shares files safely with other libraries in the process, such as Python's `sqlite3`.
//!
//! A POSIX lock belongs to the whole process. So two copies of SQLite do not see each other's, and
//! closing any descriptor of a file releases them all. Either can damage a database. Windows' locks
//! belong to a handle, and need none of this.

#[cfg(unix)]
mod descriptors;
#[cfg(unix)]
mod input;
#[cfg(unix)]
pub mod system_calls;

#[cfg(not(unix))]
pub use std::fs::File as InputFile;

#[cfg(unix)]
pub use input::{InputFile, is_locked};

#[cfg(not(unix))]
pub fn is_locked(_path: &std::path::Path) -> bool {
    false
}
