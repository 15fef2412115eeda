//! A zip whose members are parts of one document, as those of a workbook are.

use std::sync::Arc;

use tamis_error::Result;

use super::members::{Members, Shared};
use super::{Archive, Work, zip};
use crate::Stored;

/// Its parts are found by path, and are read and checked as any archive's members are.
pub struct Package {
    archive: Arc<Archive>,
    shared: Arc<Shared>,
}

impl Package {
    pub fn open(stored: &Arc<dyn Stored>) -> Result<Self> {
        let directory = zip::directory(&**stored)?;
        let archive = Archive { stored: Arc::clone(stored), version: stored.version(), directory };
        Ok(Self { archive: Arc::new(archive), shared: Arc::default() })
    }

    /// Letter case does not matter.
    pub fn part(&self, path: &str) -> Result<Option<Arc<dyn Stored>>> {
        let mut entries = self.archive.directory.entries.iter();
        let Some(entry) = entries.rposition(|entry| entry.path.eq_ignore_ascii_case(path)) else {
            return Ok(None);
        };
        let work = Work::on(&*self.archive.stored, &|| Ok(()), &self.shared.spool)?;
        let members = Members::prepare(Arc::clone(&self.archive), &[entry], &self.shared, &work)?;
        Ok(Some(members.member(entry)))
    }
}
