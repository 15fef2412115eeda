//! The files that a run reads, and what that forbids it to write.

use std::collections::hash_map::Entry;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use tamis_io::{FileId, Input, Listing, Output, Skipped, Stored, Upload};

use crate::{Error, Result, Run, Sink, Writer, lock};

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
    named: Vec<Input>,
    /// The run whose source or sink started this one, and so reads what this one does.
    caller: Option<Run>,
    /// Some input forgets its records once they are written, as a queue does.
    forgets: bool,
}

/// The files that an output could replace.
fn whole_files(listing: &Listing) -> impl Iterator<Item = &Arc<dyn Stored>> {
    listing.files.iter().chain(&listing.archives)
}

impl Run {
    /// The files of `input`, which the run notes as read.
    pub fn open_input(&self, input: &Input) -> Result<Arc<Listing>> {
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

    fn reads_of(&self, file: Option<&FileId>) -> Vec<FileRead> {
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
    fn check_not_matched(&self, file: Option<&FileId>, content: &str) -> Result<()> {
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

    /// Starts a sink's file, whose writing stops when the run does.
    pub fn create_file(&self, output: &Output) -> Result<Box<dyn Upload>> {
        if self.is_awaited() && output.0.existing()?.is_some_and(|file| !file.is_empty()) {
            return Err(Error::sink("the file exists, and a run that commits offsets replaces none")
                .hint("its rows will not be read again; use a new name for each run, or append to a database")
                .in_file(output.0.name()));
        }
        loop {
            match output.0.create() {
                Ok(upload) => return Ok(Box::new(Watched { upload, run: self.clone() })),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => self.check_now()?,
                Err(error) => return Err(output.failed(error)),
            }
        }
    }

    /// Opens the sink of the run's rows, such that they replace no input that is still wanted.
    pub fn open_output(&self, sink: &dyn Sink, schema: &SchemaRef) -> Result<Box<dyn Writer>> {
        let guard = Guard { file: sink.file(), run: self.clone(), has_rows: false };
        guard.replaced()?;
        Ok(Box::new(Guarded { writer: sink.open(schema, self)?, guard }))
    }
}

/// An upload that stops when its run does, up to the last moment.
struct Watched {
    upload: Box<dyn Upload>,
    run: Run,
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.run.check().map_err(io::Error::other)?;
        let written = self.upload.write(bytes);
        // A signal has ended the wait for a full pipe, and the caller is about to wait again.
        if !written.as_ref().is_ok_and(|len| *len == bytes.len()) {
            self.run.check_now().map_err(io::Error::other)?;
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

impl Upload for Watched {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.upload.prepare(self.run.is_awaited())?;
        self.run.check_now().map_err(io::Error::other)?;
        self.upload.commit()
    }
}

struct Guard {
    file: Option<FileId>,
    run: Run,
    has_rows: bool,
}

impl Guard {
    /// The reads of the file that the output would replace. A stream opens its inputs as it goes,
    /// so they are looked at again before the commit.
    fn replaced(&self) -> Result<Vec<FileRead>> {
        let reads = self.run.reads_of(self.file.as_ref());
        if reads.is_empty() {
            self.run.check_not_matched(self.file.as_ref(), "the output")?;
        }
        if let Some(file) = reads.iter().find(|file| file.is_one_of_several) {
            let message = format!("the output {:?} is one of the inputs", file.name);
            return Err(Error::plan(message).hint(
                "give it a name that the input does not match, or each run would read its rows again",
            ));
        }
        if let Some(file) = reads.iter().find(|file| file.is_database) {
            let message = format!("the output would replace the database {:?}", file.name);
            return Err(Error::plan(message).hint("write to another file, or to a table of it"));
        }
        Ok(reads)
    }
}

struct Guarded {
    writer: Box<dyn Writer>,
    guard: Guard,
}

impl Writer for Guarded {
    fn note_json_text(&mut self, paths: &[String]) {
        self.writer.note_json_text(paths);
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.guard.has_rows |= batch.num_rows() > 0 && batch.num_columns() > 0;
        self.writer.write(batch)
    }

    fn checkpoint(&mut self) -> Result<bool> {
        self.writer.checkpoint()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let reads = self.guard.replaced()?;
        if !self.guard.has_rows
            && let Some(file) = reads.first()
        {
            return Err(Error::sink("the output has no rows, and would replace its own input")
                .hint(
                    "check the filters and that MapRows returns its row, or write to another file",
                )
                .in_file(Arc::clone(&file.name)));
        }
        reads.iter().for_each(|file| (file.before_replacing)());
        self.writer.commit()
    }
}
