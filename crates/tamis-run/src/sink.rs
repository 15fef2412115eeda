use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_io::FileId;

use crate::{LoadedFile, RelatedTable, Result, Run};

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

    /// A writer for related tables, if it can hold several.
    fn open_tables(&self, _tables: &[RelatedTable], _run: &Run) -> Result<Box<dyn TablesWriter>> {
        Err(crate::tables::cannot_hold_tables())
    }

    /// For each name, whether it has such a table that a run would add rows to.
    fn has_tables(&self, names: &[String], _run: &Run) -> Result<Vec<bool>> {
        Ok(vec![false; names.len()])
    }

    /// Whether it keeps a ledger of the files that it has loaded, which a run then leaves out.
    fn skips_loaded(&self) -> bool {
        false
    }

    /// That ledger: of its one table, or of the related tables whose root has this name.
    fn loaded_files(&self, _root: Option<&str>, _run: &Run) -> Result<Vec<LoadedFile>> {
        Ok(Vec::new())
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

    /// Hears, just before the commit, what its ledger is to gain with it.
    fn note_loaded(&mut self, _files: Vec<LoadedFile>) {}

    fn commit(self: Box<Self>) -> Result<()>;
}

/// The same for related tables, which go by their places in the list that it was opened with.
pub trait TablesWriter: Send {
    /// The greatest id that each table has already. It may be empty if none has any.
    fn last_ids(&mut self) -> Result<Vec<i64>> {
        Ok(Vec::new())
    }

    /// A row may come before that of its parent.
    fn write(&mut self, table: usize, batch: RecordBatch) -> Result<()>;

    fn note_loaded(&mut self, _files: Vec<LoadedFile>) {}

    fn commit(self: Box<Self>) -> Result<()>;
}
