use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_io::FileId;

use crate::{Result, Run};

/// Somewhere to write rows, whole or not at all.
pub trait Sink: Send + Sync {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>>;

    /// Whether a writer can be dropped unseen and another opened. If so, the run need not
    /// survey its input before it starts.
    fn can_restart(&self) -> bool {
        false
    }

    /// The file that it replaces, if it writes one; or the table.
    fn file(&self) -> Option<FileId> {
        None
    }

    /// The file of the database that it writes to, which it does not replace.
    fn database(&self) -> Option<FileId> {
        None
    }
}

/// Dropped without [`Writer::commit`], it leaves the target as it was.
pub trait Writer: Send {
    /// Hears, before any rows, which values are JSON text: by paths such as `a`, `a.b` and `a[]`.
    fn note_json_text(&mut self, _paths: &[String]) {}

    fn write(&mut self, batch: RecordBatch) -> Result<()>;

    /// Makes the rows so far durable, if it can do that and go on, and says whether it did.
    fn checkpoint(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn commit(self: Box<Self>) -> Result<()>;
}
