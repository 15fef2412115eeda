//! Bytes in and out, and the threads that work on them. It knows nothing of rows or formats.
//!
//! ```text
//! Location -> Stored (one version of a file, or of a member) -> Document (decompressed UTF-8) -> ReadAt
//! Destination -> Upload -> commit
//! ```

mod compression;
mod file_id;
mod input;
mod memory;
mod output;
mod pieces;
mod secrets;
pub mod temporary;
mod termination;
mod threads;

pub use compression::{Compression, compress};
pub use file_id::FileId;
pub use input::{
    Check, Choice, Container, Document, FileKind, FolderKey, FolderValue, Found, Input, KeptTexts,
    Listing, Located, Location, MATCHING, NULL_FOLDER, Package, Partitioning, ReadAt, SMALL_FILE,
    Sequential, Skipped, Stored, Version, fixed_start, is_junk, looks_cut, splits,
};
pub use memory::total_memory;
pub use output::{Destination, Folder, Output, Transaction, Upload};
pub use secrets::{redact, redact_about, redact_around_data, redact_within};
pub use termination::OnTermination;
pub use threads::{Job, Workers, new_thread};
