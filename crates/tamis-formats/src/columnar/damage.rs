//! Finds the damaged files among several, each of which is one reject and gives no rows.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tamis_io::{FileId, ReadAt, Stored, Version};
use tamis_run::{Chunk, Chunks, Error, Fault, Pool, Result, Run, Scan};

use super::{Batches, ColumnarFile, ColumnarFormat, ColumnarReader, FilePart, NamedFile};

/// What is wrong with a file, if anything is.
pub(super) type Damage = Option<Error>;

/// Tells damage from a failure to get a file's bytes, as when a connection breaks or the file
/// changes. The decoders report both alike, so it notes the first such failure on its way to them.
#[derive(Clone, Default)]
pub(crate) struct Screen(Arc<OnceLock<Error>>);

impl Screen {
    /// A file that is too damaged to open gets a stand-in, unless all are.
    pub(super) fn open_all(
        &self,
        format: &impl ColumnarFormat,
        files: &[Arc<dyn Stored>],
        run: &Run,
    ) -> Result<Vec<NamedFile>> {
        let (mut opened, mut first_damage) = (Vec::<NamedFile>::new(), None);
        for stored in files {
            run.check()?;
            let watched: Arc<dyn Stored> = Arc::new(self.watching(Arc::clone(stored)));
            let file: Arc<dyn ColumnarFile> =
                match self.attempt(stored.name(), || format.open(&watched))? {
                    Ok(file) => file,
                    Err(damage) => {
                        first_damage.get_or_insert_with(|| damage.clone());
                        Arc::new(Unreadable(damage))
                    }
                };
            opened.push((stored.name(), file));
        }
        match first_damage {
            Some(damage) if !opened.iter().any(|(_, file)| file.is_readable()) => Err(damage),
            _ => Ok(opened),
        }
    }

    /// The inner error is damage in the named file, and the outer one stops the run.
    fn attempt<T>(&self, name: Arc<str>, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        // The decoders panic at some offsets that lie outside their data.
        let outcome = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::parse("the file is damaged, and cannot be decoded")));
        match (outcome.map_err(|error| error.in_file(name)), self.0.get()) {
            (Err(_), Some(failure)) => Err(failure.clone()),
            (Err(error), None) if !error.is_damage() => Err(error),
            (outcome, _) => Ok(outcome),
        }
    }

    fn watching<T>(&self, inner: T) -> Watched<T> {
        Watched { inner, screen: self.clone() }
    }
}

impl ColumnarReader {
    /// Decodes the columns of a part that the scan reads, if a damaged file is to be a reject.
    pub(super) fn damage_in(&self, part: FilePart, scan: &Scan) -> Result<Damage> {
        let Some(screen) = &self.screen else { return Ok(None) };
        let (name, file) = &self.files[part.file];
        let wanted = self.layout.schema.project(&scan.program.columns())?;
        let decode = || {
            let mut batches = file.read(part.index, &self.own_columns(part.file, &wanted))?;
            batches.try_for_each(|batch| batch.and_then(|_| scan.run.check()))
        };
        Ok(screen.attempt(Arc::clone(name), decode)?.err())
    }

    /// For each `needed` part, the damage in its file, which may lie in any other of `all` parts.
    pub(super) fn damage_around(
        self: &Arc<Self>,
        needed: &[FilePart],
        all: &[FilePart],
        scan: &Scan,
    ) -> Box<dyn Iterator<Item = Result<Damage>> + Send> {
        if self.screen.is_none() {
            return Box::new(std::iter::repeat_with(|| Ok(None)));
        }
        let conditions = scan.program.conditions();
        let (mut checked, mut counts) = (Vec::<FilePart>::new(), Vec::new());
        for own in needed.chunk_by(|one, next| one.file == next.file) {
            let (file, before) = (own[0].file, checked.len());
            let from_file = &all[all.partition_point(|part| part.file < file)..];
            let parts = from_file.iter().take_while(|part| part.file == file).copied();
            checked.extend(parts.filter(|part| part.rows > 0 && self.may_pass(part, &conditions)));
            counts.push((checked.len() - before, own.len()));
        }
        let (reader, own) = (Arc::clone(self), scan.clone());
        let check = move |part: FilePart| reader.damage_in(part, &own);
        let mut found = Pool::each(&scan.run, true, checked.into_iter(), check);
        Box::new(counts.into_iter().flat_map(move |(checked, needed)| {
            let in_parts: Result<Vec<Damage>> = found.by_ref().take(checked).collect();
            std::iter::repeat_n(in_parts.map(|all| all.into_iter().flatten().next()), needed)
        }))
    }
}

/// What takes the place of a part of a damaged file. The first is the file's one bad record.
pub(super) fn rejected(part: FilePart, error: Error, scan: &Scan) -> Chunks {
    let record = part.first_in_run;
    let nothing = RecordBatch::new_empty(Arc::clone(&scan.program.schema));
    let mut chunk = Chunk::numbered(nothing, &error.file.clone().unwrap_or_default(), record, 0);
    chunk.counts.records = 1;
    chunk.faults.push(Fault { record, stage: "parse", error, raw: String::new(), fatal: false });
    Box::new((part.first_in_file == 0).then_some(Ok(chunk)).into_iter())
}

/// Stands in for a file that could not be opened, as one record without columns.
struct Unreadable(Error);

impl ColumnarFile for Unreadable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn parts(&self) -> Vec<u64> {
        vec![1]
    }

    fn is_readable(&self) -> bool {
        false
    }

    fn read(&self, _: usize, _: &[usize]) -> Result<Batches> {
        Err(self.0.clone())
    }
}

/// A file, or its bytes, whose failures a [`Screen`] notes.
struct Watched<T> {
    inner: T,
    screen: Screen,
}

impl<T> Watched<T> {
    fn noted<U>(&self, outcome: Result<U>) -> Result<U> {
        outcome.inspect_err(|error| {
            if !error.is_damage() {
                self.screen.0.get_or_init(|| error.clone());
            }
        })
    }

    fn opened(&self, bytes: Result<Arc<dyn ReadAt>>) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(self.screen.watching(self.noted(bytes)?)))
    }
}

impl Stored for Watched<Arc<dyn Stored>> {
    fn name(&self) -> Arc<str> {
        self.inner.name()
    }

    fn id(&self) -> Option<FileId> {
        self.inner.id()
    }

    fn place(&self) -> Arc<str> {
        self.inner.place()
    }

    fn version(&self) -> Option<Version> {
        self.inner.version()
    }

    fn len(&self) -> Option<u64> {
        self.inner.len()
    }

    fn may_be_cut(&self) -> bool {
        self.inner.may_be_cut()
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        self.opened(self.inner.open())
    }

    fn open_ranges(&self, ranges: &[Range<u64>]) -> Result<Arc<dyn ReadAt>> {
        self.opened(self.inner.open_ranges(ranges))
    }
}

impl ReadAt for Watched<Arc<dyn ReadAt>> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.noted(self.inner.read_at(offset, buffer))
    }

    fn len(&self) -> Option<u64> {
        self.inner.len()
    }

    fn release(&self, offset: u64) {
        self.inner.release(offset);
    }
}
