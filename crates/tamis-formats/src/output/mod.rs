//! Where sinks put their bytes. A file appears whole or not at all.

mod text;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use tamis_expr::excerpt;
use tamis_expr::render::value_text;
use tamis_run::{Error, Result};
use tempfile::NamedTempFile;

pub use text::{TextEncoder, TextSink};

pub trait Destination: Send + Sync {
    /// Without secrets. Its extension chooses the compression.
    fn name(&self) -> Arc<str>;

    fn create(&self) -> io::Result<Box<dyn Upload>>;

    /// Whether nothing can be seen before the commit.
    fn is_atomic(&self) -> bool;
}

/// Dropped without a commit, an atomic one leaves nothing behind.
pub trait Upload: Write + Send {
    fn commit(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone)]
pub struct Output(pub Arc<dyn Destination>);

impl Output {
    pub fn create(&self) -> Result<Box<dyn Upload>> {
        self.0.create().map_err(|error| self.failed(error))
    }

    /// A failure to write, as a sink's error, unless it is the run's own.
    pub fn failed(&self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let error = error.into();
        let causes =
            std::iter::successors(Some(&*error as &dyn std::error::Error), |error| match error
                .downcast_ref::<io::Error>(
            ) {
                Some(error) => error.get_ref().map(|inner| inner as _),
                None => error.source(),
            });
        let own = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next().cloned();
        own.unwrap_or_else(|| Error::sink(format!("cannot write: {error}")).caused_by(error.into()))
            .in_file(self.0.name())
    }
}

impl<P: Into<PathBuf>> From<P> for Output {
    fn from(path: P) -> Self {
        Self(Arc::new(LocalFile(path.into())))
    }
}

/// The error for a value that a format cannot hold.
pub fn unwritable(batch: &RecordBatch, column: usize, row: usize, why: &str) -> Error {
    let text = value_text(batch.column(column), row);
    Error::sink(format!("cannot write {}: {why}", excerpt(&text)))
        .in_column(batch.schema_ref().field(column).name())
        .text(text)
}

struct LocalFile(PathBuf);

impl Destination for LocalFile {
    fn name(&self) -> Arc<str> {
        self.0.to_string_lossy().into()
    }

    fn create(&self) -> io::Result<Box<dyn Upload>> {
        if !self.is_atomic() {
            return Ok(Box::new(File::options().append(true).open(&self.0)?));
        }
        // Through a link, it is the file that is replaced.
        let target = fs::canonicalize(&self.0).unwrap_or_else(|_| self.0.clone());
        let folder = target
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let existing = target.metadata().ok().map(|metadata| metadata.permissions());
        if existing.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let file = tempfile::Builder::new()
            .prefix(".tamis-")
            .suffix(".partial")
            .make_in(folder, create)?;
        existing.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
        Ok(Box::new(Replacement { file, target }))
    }

    /// A pipe or a device is written in place, and so is a standard stream that leads to a file.
    fn is_atomic(&self) -> bool {
        let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
            .iter()
            .any(|stream| self.0.starts_with(stream));
        !is_stream && self.0.metadata().map_or(true, |metadata| metadata.is_file())
    }
}

impl Upload for File {
    fn commit(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

struct Replacement {
    file: NamedTempFile,
    target: PathBuf,
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Replacement {
    fn commit(self: Box<Self>) -> io::Result<()> {
        self.file.persist(self.target).map(drop).map_err(|failure| failure.error)
    }
}
