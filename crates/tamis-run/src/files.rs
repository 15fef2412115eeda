//! The files that a run reads, and what that forbids it to write.

use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use tamis_io::{FileId, Input, Listing, Skipped, Stored};

use crate::file_counts::CountsByFile;
use crate::ledger::Ledger;
use crate::{Error, Result, Run, lock};

/// Where a file was found, and in what version.
#[derive(Clone)]
pub struct VersionRead {
    pub place: Arc<str>,
    pub fingerprint: String,
}

/// A file, as a source tells its run of it.
#[derive(Clone)]
pub struct FileRead {
    pub id: FileId,
    pub name: Arc<str>,
    /// A run refuses to read two versions of one place.
    pub version: Option<VersionRead>,
    /// Its source has other files too.
    pub is_one_of_several: bool,
    /// The run reads only a table of it, so no output may replace it.
    pub is_database: bool,
    /// Called just before the run's output replaces it, so that a source can hold on to it.
    pub before_replacing: Arc<dyn Fn() + Send + Sync>,
}

impl FileRead {
    /// A file whose own locks keep it consistent.
    pub fn database(path: &Path) -> Self {
        let file = Self::unversioned(FileId::of_path(path), path.to_string_lossy().into());
        Self { is_database: true, ..file }
    }

    /// A table, by an address that has no secret.
    pub fn table(address: Arc<str>) -> Self {
        Self::unversioned(FileId::Address(Arc::clone(&address)), address)
    }

    fn of_listed(stored: &Arc<dyn Stored>, listing: &Listing) -> Option<Self> {
        let (id, held) = (stored.id()?, Arc::clone(stored));
        Some(Self {
            is_database: false,
            id,
            name: stored.name(),
            version: stored.version().map(|version| VersionRead {
                place: stored.place(),
                fingerprint: version.fingerprint(),
            }),
            is_one_of_several: listing.files.len() > 1 || !listing.archives.is_empty(),
            before_replacing: Arc::new(move || held.hold()),
        })
    }

    fn unversioned(id: FileId, name: Arc<str>) -> Self {
        Self {
            id,
            name,
            version: None,
            is_one_of_several: false,
            is_database: false,
            before_replacing: Arc::new(|| {}),
        }
    }
}

/// What a run and all of its parts read.
#[derive(Default)]
pub(crate) struct Inputs {
    files: HashMap<FileId, Vec<FileRead>>,
    versions: HashMap<Arc<str>, String>,
    /// The first input. Most runs have no other, and need not enter each of its files above.
    first: Option<Arc<Listing>>,
    /// What each input leaves unread, by its name, and how many files that is in all.
    skipped: HashMap<Arc<str>, Skipped>,
    pub files_skipped: u64,
    /// A guess from the start of some input has proved wrong.
    pub was_misled: bool,
    /// As they were named, which tells what the next run will read.
    pub named: Vec<Input>,
    /// The run whose source or sink started this one, and so reads what this one does.
    caller: Option<Run>,
    /// Some input forgets its records once they are written, as a queue does.
    forgets: bool,
    pub ledger: Option<Ledger>,
    pub counts: Option<CountsByFile>,
}

/// The files that an output could replace.
fn whole_files(listing: &Listing) -> impl Iterator<Item = &Arc<dyn Stored>> {
    listing.files.iter().chain(&listing.archives)
}

impl Run {
    /// The files of `input` that the sink has not loaded before. The run notes them all as read.
    pub fn open_input(&self, input: &Input) -> Result<Arc<Listing>> {
        let listing = match self.list_input(input) {
            Err(error) if self.is_empty_inbox(input, &error) => Arc::default(),
            listed => listed?,
        };
        self.without_loaded(input.name(), listing)
    }

    fn list_input(&self, input: &Input) -> Result<Arc<Listing>> {
        let listing = input.list(&|| self.check())?;
        self.names(input);
        let mut inputs = lock(self.inputs());
        if listing.skipped.count > 0
            && inputs.skipped.insert(input.name(), listing.skipped.clone()).is_none()
        {
            inputs.files_skipped += listing.skipped.count;
        }
        let first = match &inputs.first {
            Some(first) if Arc::ptr_eq(first, &listing) => return Ok(listing),
            None if inputs.files.is_empty() && inputs.caller.is_none() => {
                inputs.first = Some(Arc::clone(&listing));
                return Ok(listing);
            }
            _ => inputs.first.take(),
        };
        drop(inputs);
        for listing in first.iter().chain([&listing]) {
            let mut files =
                whole_files(listing).filter_map(|file| FileRead::of_listed(file, listing));
            files.try_for_each(|file| self.reads(file))?;
        }
        Ok(listing)
    }

    /// A line for `explain`, if the input of that name has files that are not read.
    pub(crate) fn explain_skipped(&self, input: &str) -> Option<String> {
        let Skipped { count, examples } = lock(self.inputs()).skipped.get(input)?.clone();
        let more = if count > examples.len() as u64 { ", ..." } else { "" };
        Some(format!("files skipped: {count} ({}{more})", examples.join(", ")))
    }

    /// Makes `caller` spare the files that this run reads, as it does its own.
    pub fn reads_for(&self, caller: Run) {
        lock(self.inputs()).caller = Some(caller);
    }

    fn caller(&self) -> Option<Run> {
        lock(self.inputs()).caller.clone()
    }

    fn names(&self, input: &Input) {
        lock(self.inputs()).named.push(input.clone());
        if let Some(caller) = self.caller() {
            caller.names(input);
        }
    }

    /// Notes that the run reads `file`, which its rejects and its output must then spare.
    pub fn reads(&self, file: FileRead) -> Result<()> {
        if let Some(caller) = self.caller() {
            // Each of the runs that it starts may find another version.
            caller.reads(FileRead { version: None, ..file.clone() })?;
        }
        let mut inputs = lock(self.inputs());
        if let Some(VersionRead { place, fingerprint: version }) = file.version.clone() {
            match inputs.versions.entry(place) {
                Entry::Vacant(entry) => _ = entry.insert(version),
                Entry::Occupied(entry) if *entry.get() == version => {}
                Entry::Occupied(_) => return Err(Error::changed().in_file(file.name)),
            }
        }
        inputs.files.entry(file.id.clone()).or_default().push(file);
        Ok(())
    }

    /// Notes that an input will forget the records that are written, so their file must stay.
    pub fn reads_a_queue(&self) {
        lock(self.inputs()).forgets = true;
    }

    /// Whether an input is waiting to hear that the output is on disk.
    pub fn is_awaited(&self) -> bool {
        lock(self.inputs()).forgets
    }

    pub(crate) fn reads_of(&self, file: Option<&FileId>) -> Vec<FileRead> {
        let Some(file) = file else { return Vec::new() };
        let inputs = lock(self.inputs());
        let mut reads = inputs.files.get(file).cloned().unwrap_or_default();
        if let Some(listing) = &inputs.first {
            let same = whole_files(listing).filter(|stored| stored.id().as_ref() == Some(file));
            reads.extend(same.filter_map(|stored| FileRead::of_listed(stored, listing)));
        }
        reads
    }

    /// Fails if the rejects would go to a file that the run reads.
    pub fn check_rejects(&self) -> Result<()> {
        let Some(sink) = &self.options().rejects else { return Ok(()) };
        let file = sink.database().or_else(|| sink.file());
        if let Some(file) = self.reads_of(file.as_ref()).first() {
            let message = format!("the rejects cannot go to {:?}, which is an input", file.name);
            return Err(Error::plan(message).hint("give them a name that the input does not match"));
        }
        self.check_not_matched(file.as_ref(), "the rejects")
    }

    /// Fails if a file that is not an input yet would be one of the next run, by a glob or a folder.
    pub(crate) fn check_not_matched(&self, file: Option<&FileId>, content: &str) -> Result<()> {
        let Some(file) = file else { return Ok(()) };
        let named = lock(self.inputs()).named.clone();
        match named.iter().find(|input| input.would_match(file)) {
            None => Ok(()),
            Some(input) => {
                let message = format!("the next run would read {content} as a part of {input}");
                Err(Error::plan(message)
                    .hint("choose a name or a folder that the input does not match"))
            }
        }
    }
}
