//! Batches set aside in a temporary file.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tamis_io::temporary;

use crate::{Error, Result};

/// How much a queue of batches holds before it puts the rest in a spill file.
pub const IN_MEMORY: usize = 8 << 20;

#[derive(Default)]
pub struct SpillFile(Option<File>);

impl From<File> for SpillFile {
    fn from(file: File) -> Self {
        Self(Some(file))
    }
}

impl SpillFile {
    /// Returns the batch's offset.
    pub fn put(&mut self, batch: &RecordBatch) -> Result<u64> {
        self.append(batch).map_err(temporary::failed)
    }

    /// The same, for a caller that knows which folder an error is about.
    pub fn append(&mut self, batch: &RecordBatch) -> Result<u64> {
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(temporary::file()?),
        };
        let offset = file.seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new(BufWriter::new(file), batch.schema_ref())?;
        writer.write(batch)?;
        writer.finish()?;
        Ok(offset)
    }

    /// The bytes that it has on disk.
    pub fn size(&self) -> Result<u64> {
        self.0.as_ref().map_or(Ok(0), |file| Ok(file.metadata()?.len()))
    }

    pub fn get(&mut self, offset: u64) -> Result<RecordBatch> {
        let file = self.0.as_mut().ok_or_else(|| Error::internal("nothing was spilled"))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(StreamReader::try_new(BufReader::new(file), None)?
            .next()
            .ok_or_else(|| Error::internal("a spilled batch is missing"))??)
    }
}
