//! Keeps unpacked sheets in shared temporary files, since a glob may match more workbooks than a
//! process can have files open.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, Weak};

use tamis_io::{ReadAt, Stored, Version};
use tamis_run::{Result, lock};

/// A file is freed only with the last of its sheets, so it takes no more once it is this long.
const FULL: u64 = 128 << 20;

/// The file that the next sheet is added to.
#[derive(Default, Clone)]
pub(super) struct Spill(Arc<Mutex<Weak<Mutex<File>>>>);

impl Spill {
    /// Takes over the lines of a sheet, which are named after their workbook.
    pub(super) fn add(&self, name: Arc<str>, mut lines: File) -> Result<Arc<dyn Stored>> {
        let (mut current, len) = (lock(&self.0), lines.metadata()?.len());
        if let Some(file) = current.upgrade() {
            let mut shared = lock(&file);
            let start = shared.seek(SeekFrom::End(0))?;
            if start < FULL {
                lines.rewind()?;
                io::copy(&mut lines, &mut *shared)?;
                return Ok(Arc::new(SpilledSheet { name, file: Arc::clone(&file), start, len }));
            }
        }
        let file = Arc::new(Mutex::new(lines));
        *current = Arc::downgrade(&file);
        Ok(Arc::new(SpilledSheet { name, file, start: 0, len }))
    }
}

#[derive(Clone)]
struct SpilledSheet {
    name: Arc<str>,
    file: Arc<Mutex<File>>,
    start: u64,
    len: u64,
}

impl Stored for SpilledSheet {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn version(&self) -> Option<Version> {
        None
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(self.clone()))
    }
}

impl ReadAt for SpilledSheet {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.start + offset.min(self.len)))?;
        file.read_exact(&mut buffer[..len])?;
        Ok(len)
    }

    fn len(&self) -> Option<u64> {
        Some(self.len)
    }
}
