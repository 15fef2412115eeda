//! Temporary files. They have no name, so nobody else can open them and none outlives the process.

use std::fs::File;
use std::io;
use std::path::Path;

use tamis_error::{Error, ErrorKind, Phrase, Result, phrase};

pub fn file() -> Result<File> {
    tempfile::tempfile().map_err(failed)
}

/// The error for a temporary file, which would otherwise seem to be about the input.
pub fn failed(error: impl Into<Error>) -> Error {
    failed_in(&std::env::temp_dir(), "set TMPDIR to a folder with room", error.into())
}

/// The same for a folder that `remedy` can replace.
pub fn failed_in(folder: &Path, remedy: impl Into<Phrase>, error: Error) -> Error {
    match error.kind {
        ErrorKind::Io(kind, _) if kind != io::ErrorKind::Interrupted && error.file.is_none() => {
            error
                .in_file(folder.to_string_lossy())
                .hint(phrase!["temporary files go here; ", Into::<Phrase>::into(remedy)])
        }
        _ => error,
    }
}
