//! A look at all the documents of a source, before any is prepared.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tamis_io::{Document, Stored};
use tamis_run::{Pool, Result, Run};

use crate::documents::Opener;

/// The largest group of documents that one worker takes.
const GROUP_BYTES: u64 = 512 << 10;

/// How many documents show what kind is usual.
const FIRST_DOCUMENTS: usize = 16;

/// All the documents of a source.
pub struct Several {
    stored: Arc<[Arc<dyn Stored>]>,
    opener: Opener,
    usual_kind: OnceLock<Option<String>>,
}

impl Several {
    pub(crate) fn new(stored: Arc<[Arc<dyn Stored>]>, opener: Opener) -> Self {
        Self { stored, opener, usual_kind: OnceLock::new() }
    }

    pub fn run(&self) -> &Run {
        &self.opener.run
    }

    pub fn stored(&self) -> &[Arc<dyn Stored>] {
        &self.stored
    }

    /// Whether a later run can tell that it reads the same, and reads them all.
    pub fn can_be_corrected(&self) -> bool {
        self.run().may_guess() && self.stored.iter().all(|file| file.has_version())
    }

    /// The documents in order, for a look that ends early. One that cannot be opened is left out,
    /// and fails when the scan gets to it.
    pub fn documents(&self) -> impl Iterator<Item = Document> + use<> {
        self.within(0..self.stored.len())
    }

    /// The kind that more than half of the first documents are of. A format always asks with the
    /// same `kind_of`.
    pub fn usual_kind(&self, kind_of: impl Fn(&Document) -> Option<String>) -> Option<&str> {
        let find = || {
            let first = self.documents().take(FIRST_DOCUMENTS);
            let kinds: Vec<_> = first.filter_map(|document| kind_of(&document)).collect();
            let count = |kind: &String| kinds.iter().filter(|other| *other == kind).count();
            kinds.iter().find(|kind| 2 * count(kind) > kinds.len()).cloned()
        };
        self.usual_kind.get_or_init(find).as_deref()
    }

    /// What `look` makes of all those documents, a group at a time, on the run's workers.
    pub fn in_groups<T, L>(&self, look: L) -> impl Iterator<Item = Result<T>> + use<T, L>
    where
        T: Send + 'static,
        L: Fn(&mut dyn Iterator<Item = Document>) -> Result<T> + Send + Sync + 'static,
    {
        let mut groups = Vec::new();
        let (mut start, mut bytes) = (0, 0);
        for (index, stored) in self.stored.iter().enumerate() {
            bytes += stored.len().unwrap_or(GROUP_BYTES);
            if bytes >= GROUP_BYTES || index + 1 == self.stored.len() {
                groups.push(self.within(start..index + 1));
                (start, bytes) = (index + 1, 0);
            }
        }
        let run = self.run().clone();
        let is_shared = groups.len() > 1 && run.threads() > 1;
        Pool::each(self.run(), is_shared, groups.into_iter(), move |mut group| {
            let found = look(&mut group)?;
            run.check().map(|()| found)
        })
    }

    fn within(&self, files: Range<usize>) -> impl Iterator<Item = Document> + Send + use<> {
        let (stored, opener) = (Arc::clone(&self.stored), self.opener.clone());
        files.filter_map(move |index| opener.document(&stored[index]).ok())
    }
}
