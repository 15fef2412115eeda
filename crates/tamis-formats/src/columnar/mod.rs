//! A source over files that already hold typed columns. Their parts are decoded, and the program
//! is run on them, on several threads.

mod damage;
mod early_filter;

use std::ops::{BitOr, Range};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, UInt64Array};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use foldhash::HashSet;
use tamis_error::Phrase;
use tamis_expr::convert::Target;
use tamis_io::{FileKind, Input, Stored};
use tamis_plan::{Condition, Layout, Program, Stages};
use tamis_run::schemas::{merge, plain, widen_for_program};
use tamis_run::sizes::{BATCH_BYTES, MOST_BATCH_BYTES, bytes_in, in_slices_of_bytes};
use tamis_run::steps::batch_of;
use tamis_run::{
    Chunk, Chunks, Error, Fingerprint, Interruption, Knowledge, Note, Partition, Pipeline, Pool,
    Reader, Result, Run, Scan, Source, Tasks, Tracking, in_slices,
};
use tamis_scan::TextOptions;

use damage::{Damage, Screen, rejected};
pub use early_filter::{EarlyFilter, Passing};
use tamis_run::FileCounts;

/// Few enough for a program's steps to find them in cache.
const STEP_ROWS: usize = 16_384;

/// How much of a part is decoded before its turn. A row group can be of any size.
const AHEAD_BYTES: usize = 32 << 20;

pub trait ColumnarFormat: Send + Sync + 'static {
    /// The name of its source, and the line for `explain`.
    fn names(&self) -> (&'static str, &'static str);

    /// Which files of a folder or an archive are its own.
    fn file_kind(&self) -> FileKind;

    fn open(&self, stored: &Arc<dyn Stored>) -> Result<Arc<dyn ColumnarFile>>;
}

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Starts to decode, on the thread that calls it.
pub type Decoding = Box<dyn FnOnce() -> Result<Decoded> + Send>;

pub struct Decoded {
    pub batches: Batches,
    /// If a filter has left rows out, the place of each other row among those that were asked for.
    pub kept: Option<Vec<u64>>,
}

pub trait ColumnarFile: Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// The rows in each part that can be read alone; empty if the file is one stream.
    fn parts(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Whether reading a part is no work.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// False for what stands in for a file that could not be opened.
    fn is_readable(&self) -> bool {
        true
    }

    /// False if no row of the part can pass `condition` on the named column.
    fn may_pass(&self, _part: usize, _column: &str, _condition: &Condition) -> bool {
        true
    }

    /// At least these columns of the part. It may start to fetch them, but decodes only on demand.
    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches>;

    /// The rows in each piece, if it pays to decode these columns of the part in pieces. Wanted are
    /// so many `pieces` at least, and of `most_bytes` at most.
    fn piece_rows(
        &self,
        _part: usize,
        _columns: &[usize],
        _pieces: usize,
        _most_bytes: usize,
    ) -> Option<u64> {
        None
    }

    /// As [`ColumnarFile::read`], for rows that are the whole part unless it has pieces. It may
    /// leave out those that do not pass the filter.
    fn read_rows(
        &self,
        part: usize,
        columns: &[usize],
        _rows: Range<u64>,
        _filter: Option<EarlyFilter>,
    ) -> Result<Decoding> {
        let batches = self.read(part, columns)?;
        Ok(Box::new(move || Ok(Decoded { batches, kept: None })))
    }
}

/// Of the options it takes `schema`, `cast_options`, `partitioning` and the two added columns.
pub struct ColumnarSource<F> {
    input: Input,
    format: F,
    options: TextOptions,
}

impl<F: ColumnarFormat> ColumnarSource<F> {
    pub fn new(input: impl Into<Input>) -> Self
    where
        F: Default,
    {
        Self::with(input, F::default(), TextOptions::default())
    }

    pub fn with(input: impl Into<Input>, format: F, options: TextOptions) -> Self {
        Self { input: input.into().of_kind(format.file_kind()), format, options }
    }
}

impl<F: ColumnarFormat, T: Into<Stages>> BitOr<T> for ColumnarSource<F> {
    type Output = Pipeline;

    fn bitor(self, stages: T) -> Pipeline {
        Pipeline::from(self) | stages
    }
}

impl<F: ColumnarFormat> Source for ColumnarSource<F> {
    fn describe(&self) -> String {
        format!("{}({})", self.format.names().0, self.input)
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.options.declared_schema()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.input.stored_bytes()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        reader(self.opened(None, run)?, &self.options)
    }

    /// The files' footers tell all that it takes.
    fn split(&self, most: usize, _: Tasks, run: &Run) -> Result<Vec<Note>> {
        let ColumnarInput { files, fingerprint, .. } = self.opened(None, run)?;
        let (Some(parts), Some(fingerprint)) = (parts_of(&files), fingerprint) else {
            return Ok(Vec::new());
        };
        let all: u64 = parts.iter().map(|part| part.rows).sum();
        let share_of =
            |part: &FilePart| u128::from(part.first_in_run) * most as u128 / u128::from(all.max(1));
        let firsts = parts.chunk_by(|one, next| share_of(one) == share_of(next));
        let mut bounds: Vec<_> = firsts.map(|some| some[0].first_in_run).chain([all]).collect();
        bounds.dedup();
        Ok(bounds.windows(2).map(|ends| Note::of(&(&fingerprint, ends[0]..ends[1]))).collect())
    }

    fn open_part(&self, shard: &Note, run: &Run) -> Result<Arc<dyn Reader>> {
        reader(self.opened(Some(shard.read()?), run)?, &self.options)
    }
}

impl<F: ColumnarFormat> ColumnarSource<F> {
    fn opened(&self, shard: Option<ShardRows>, run: &Run) -> Result<ColumnarInput> {
        let open = |stored: Arc<dyn Stored>| {
            run.check()?;
            let file = self.format.open(&stored).map_err(|error| error.in_file(stored.name()))?;
            Ok((stored.name(), file))
        };
        let listing = run.open_input(&self.input)?;
        let partitions = Partition::all_of(&listing, self.options.partitioning)?;
        let stored = &listing.files;
        shard.iter().try_for_each(|(fingerprint, _)| fingerprint.check(stored))?;
        let screen = (stored.len() > 1 && run.is_rejecting()).then(Screen::default);
        let files = match &screen {
            Some(screen) => screen.open_all(&self.format, stored, run)?,
            None => stored.iter().cloned().map(open).collect::<Result<_>>()?,
        };
        Ok(ColumnarInput {
            name: self.input.name(),
            explanation: self.format.names().1,
            files,
            fingerprint: Fingerprint::of(stored),
            shard: shard.map(|(_, rows)| rows),
            sizes: stored.iter().map(|file| file.len().unwrap_or(0)).collect(),
            partitions,
            screen,
        })
    }
}

type NamedFile = (Arc<str>, Arc<dyn ColumnarFile>);

#[derive(Default)]
pub(crate) struct ColumnarInput {
    pub name: Arc<str>,
    pub explanation: &'static str,
    pub files: Vec<NamedFile>,
    pub fingerprint: Option<Fingerprint>,
    /// The rows to read, if not all.
    pub shard: Option<Range<u64>>,
    /// Empty for rows that are in no file.
    pub sizes: Vec<u64>,
    pub partitions: Vec<Arc<Partition>>,
    /// Only where a damaged file is a reject.
    pub screen: Option<Screen>,
}

pub(crate) fn reader(input: ColumnarInput, options: &TextOptions) -> Result<Arc<dyn Reader>> {
    let ColumnarInput { name, explanation, files, fingerprint, shard, sizes, partitions, screen } =
        input;
    let mut fields = Fields::empty();
    for (name, file) in &files {
        let own = plain(file.schema().fields());
        fields = merge(&fields, &own).map_err(|error| error.in_file(Arc::clone(name)))?;
        if own.iter().map(|field| field.name()).collect::<HashSet<_>>().len() < own.len() {
            return Err(Error::parse("two columns have the same name").in_file(Arc::clone(name)));
        }
    }
    let added =
        [(&options.source_column, DataType::Utf8), (&options.row_number_column, DataType::Int64)];
    let mut fields = fields.to_vec();
    for (name, data_type) in
        added.into_iter().filter_map(|(name, data_type)| Some((name.as_ref()?, data_type)))
    {
        let taken = fields.iter().map(|field| field.name().as_str());
        TextOptions::check_added(name, taken.chain(partitions.iter().map(|key| key.name())))?;
        fields.push(Arc::new(Field::new(name, data_type, true)));
    }
    let mut keyed = Vec::new();
    for partition in partitions {
        let is_own = fields.iter().any(|field| field.name() == partition.name());
        if !is_own {
            fields.push(Arc::new(Field::new(partition.name(), DataType::Null, true)));
        }
        // A column that the files have keeps its type, unless it has none.
        for field in fields.iter_mut().filter(|field| field.name() == partition.name()) {
            if field.data_type().is_null() {
                *field = Arc::new(Field::new(partition.name(), partition.data_type(None), true));
            }
        }
        keyed.push((partition, is_own));
    }
    let layout = Layout {
        cast_options: options.cast_options.clone(),
        json_text: options.json_text.clone(),
        ..SchemaRef::new(Schema::new(fields)).into()
    };
    Ok(Arc::new(ColumnarReader {
        shard,
        name,
        explanation,
        files,
        has_versions: fingerprint.is_some(),
        sizes,
        partitions: keyed,
        screen,
        layout,
        options: options.clone(),
    }))
}

/// The versions of the input's files, and the rows of a shard.
type ShardRows = (Fingerprint, Range<u64>);

struct ColumnarReader {
    shard: Option<Range<u64>>,
    name: Arc<str>,
    explanation: &'static str,
    files: Vec<NamedFile>,
    has_versions: bool,
    sizes: Vec<u64>,
    /// Each with whether some file has a column of its name.
    partitions: Vec<(Arc<Partition>, bool)>,
    screen: Option<Screen>,
    layout: Layout,
    options: TextOptions,
}

/// Rows of a file that are read together, such as a row group or a piece of one.
#[derive(Debug, Clone, Copy)]
struct FilePart {
    file: usize,
    index: usize,
    /// The number of its first row, among those of all files.
    first_in_run: u64,
    first_in_file: u64,
    /// Zero, except in a later piece of the file's part.
    first_in_part: u64,
    rows: u64,
}

/// None if some file is one stream.
fn parts_of(files: &[NamedFile]) -> Option<Vec<FilePart>> {
    let (mut parts, mut record) = (Vec::new(), 0);
    for (file, (_, opened)) in files.iter().enumerate() {
        let (sizes, start) = (Some(opened.parts()).filter(|sizes| !sizes.is_empty())?, record);
        for (index, rows) in sizes.into_iter().enumerate() {
            parts.push(FilePart {
                file,
                index,
                first_in_run: record,
                first_in_file: record - start,
                first_in_part: 0,
                rows,
            });
            record += rows;
        }
    }
    Some(parts)
}

impl ColumnarReader {
    fn may_pass(&self, part: &FilePart, conditions: &[Condition]) -> bool {
        let name = |condition: &Condition| self.layout.schema.field(condition.column).name();
        let passes = conditions.iter().all(|condition| match self.partition(name(condition)) {
            // Only its rows show whether a file's own column agrees with its folder.
            Some((partition, is_own)) => *is_own || partition.may_pass(part.file, condition),
            None => self.files[part.file].1.may_pass(part.index, name(condition), condition),
        });
        passes || !self.files[part.file].1.is_readable()
    }

    fn partition(&self, name: &str) -> Option<&(Arc<Partition>, bool)> {
        self.partitions.iter().find(|(partition, _)| partition.name() == name)
    }

    /// The part whole, or in pieces for several threads if the scan has too few `parts` for them
    /// or this one is too large to be decoded ahead.
    fn pieces(&self, part: FilePart, parts: usize, scan: &Scan) -> Vec<FilePart> {
        let Some(piece_rows) = self.piece_rows(part, parts, scan) else { return vec![part] };
        let piece = |before: u64| FilePart {
            first_in_run: part.first_in_run + before,
            first_in_file: part.first_in_file + before,
            first_in_part: before,
            rows: piece_rows.min(part.rows - before),
            ..part
        };
        (0..part.rows).step_by(piece_rows as usize).map(piece).collect()
    }

    fn piece_rows(&self, part: FilePart, parts: usize, scan: &Scan) -> Option<u64> {
        let (file, threads) = (&self.files[part.file].1, scan.run.threads());
        let pieces = (2 * threads).div_ceil(parts.max(1));
        // Rows that are kept or combined are decoded ahead however many they are.
        let has_no_bound = scan.is_kept || scan.combining.is_some();
        if threads == 1
            || (pieces == 1 && has_no_bound)
            || file.is_in_memory()
            || self.screen.is_some()
            || may_stop_early(scan)
            || !self.may_pass(&part, &scan.program.conditions())
        {
            return None;
        }
        let wanted = self.layout.schema.project(&scan.program.columns()).ok()?;
        let most_bytes = if has_no_bound { usize::MAX } else { AHEAD_BYTES / 2 };
        file.piece_rows(part.index, &self.own_columns(part.file, &wanted), pieces, most_bytes)
    }

    /// Where the file has the `wanted` columns, as far as it has them.
    fn own_columns(&self, file: usize, wanted: &Schema) -> Vec<usize> {
        let own = self.files[file].1.schema();
        wanted.fields().iter().filter_map(|field| own.index_of(field.name()).ok()).collect()
    }

    /// Notes that so many of a file's rows have been read or passed over.
    fn count(&self, file: usize, rows_read: u64, scan: &Scan) {
        let (name, bytes) = (Arc::clone(&self.files[file].0), self.sizes.get(file).copied());
        let counts = bytes.map(|bytes| FileCounts { name, rows_read, bytes, ..Default::default() });
        scan.run.has_read(counts);
    }

    fn read_or_reject(
        self: &Arc<Self>,
        part: FilePart,
        damage: Result<Damage>,
        scan: &Scan,
    ) -> Result<Chunks> {
        match damage? {
            Some(error) => Ok(rejected(part, error, scan)),
            None => self.read(part, scan),
        }
    }

    fn read(self: &Arc<Self>, part: FilePart, scan: &Scan) -> Result<Chunks> {
        let (name, file) = self.files[part.file].clone();
        let wanted = Arc::new(self.layout.schema.project(&scan.program.columns())?);
        let columns = self.own_columns(part.file, &wanted);
        let rows = part.first_in_part..part.first_in_part + part.rows;
        let decoding = file
            .read_rows(part.index, &columns, rows, self.early_filter(part.file, scan))
            .map_err(|error| error.in_file(Arc::clone(&name)))?;
        let (reader, scan) = (Arc::clone(self), scan.clone());
        let chunks = move || -> Chunks {
            match decoding() {
                Ok(decoded) => reader.chunks(part, wanted, decoded, scan),
                Err(error) => {
                    Box::new(std::iter::once(Err(Interruption::from(error.in_file(name)))))
                }
            }
        };
        Ok(Box::new(std::iter::once_with(chunks).flatten()))
    }

    /// What the program makes of the `wanted` columns of a part.
    fn chunks(
        self: Arc<Self>,
        part: FilePart,
        wanted: SchemaRef,
        decoded: Decoded,
        scan: Scan,
    ) -> Chunks {
        let Decoded { batches, kept } = decoded;
        let (name, file) = self.files[part.file].clone();
        // No batch stands for the rows that a filter has left out after the last that it kept.
        let end = kept.as_ref().map_or(part.rows, |kept| kept.last().map_or(0, |last| last + 1));
        let rest = (end < part.rows).then(|| (Arc::clone(&self), scan.clone()));
        let rest = rest.into_iter().map(move |(reader, scan)| -> Result<Chunk, Interruption> {
            reader.count(part.file, part.first_in_file + part.rows, &scan);
            Ok(reader.passed_over(part.first_in_run + end, part.rows - end, &scan))
        });
        let reader = self;
        // The part's rows so far, and how many of those the file has given.
        let (mut done, mut given) = (0u64, 0usize);
        let most_rows = if scan.program.steps.is_empty() { usize::MAX } else { STEP_ROWS };
        // Text that is in a dictionary may yet be spelled out.
        let most_bytes = if file.is_in_memory() { MOST_BATCH_BYTES } else { 2 * BATCH_BYTES };
        let slices = batches.flat_map(move |batch| {
            let failure = batch.as_ref().err().cloned().map(Err);
            batch
                .into_iter()
                .flat_map(move |batch| in_slices(batch, most_rows))
                .flat_map(move |batch| in_slices_of_bytes(batch, most_bytes))
                .map(Ok)
                .chain(failure)
        });
        let chunks = slices.map(move |batch| -> Result<Chunk, Interruption> {
            let batch = batch
                .and_then(|batch| widen_for_program(&batch, &wanted))
                .map_err(|error| error.in_file(Arc::clone(&name)))?;
            let (first, rows) = (part.first_in_file + done, batch.num_rows());
            let places: Option<&[u64]> = kept.as_ref().map(|kept| &kept[given..given + rows]);
            let place = move |row: usize| places.map_or(done + row as u64, |places| places[row]);
            let numbers_from = move |start: u64| (0..rows).map(move |row| start + place(row));
            let columns = wanted.fields().iter().zip(batch.columns()).map(|(field, array)| {
                if let Some((partition, is_own)) = reader.partition(field.name()) {
                    let files = vec![part.file as u32; rows].into();
                    let column = partition.column(&files, is_own.then_some(array))?;
                    let to = if *is_own { array.data_type() } else { field.data_type() };
                    return Ok(arrow::compute::cast(&column, to)?);
                }
                Ok(match Some(field.name()) {
                    column if column == reader.options.source_column.as_ref() => {
                        Arc::new(StringArray::new_repeated(&name, rows)) as ArrayRef
                    }
                    column if column == reader.options.row_number_column.as_ref() => {
                        let numbers = numbers_from(part.first_in_file + 1);
                        Arc::new(Int64Array::from_iter_values(numbers.map(|number| number as i64)))
                    }
                    _ => Arc::clone(array),
                })
            });
            let batch = batch_of(batch.schema_ref(), columns.collect::<Result<_>>()?, rows)?;
            let records = place(rows - 1) + 1 - done;
            let chunk = |is_traced: bool| {
                let mut chunk = match is_traced {
                    true => Chunk::numbered(batch.clone(), &name, part.first_in_run + done, first),
                    false => Chunk::untraced(batch.clone(), part.first_in_run + done),
                };
                chunk.counts.records = records;
                if places.is_some()
                    && let Some(origins) = &mut chunk.origins
                {
                    origins.records =
                        UInt64Array::from_iter_values(numbers_from(part.first_in_run));
                    origins.lines =
                        UInt64Array::from_iter_values(numbers_from(part.first_in_file + 1));
                }
                chunk
            };
            // Rows are only numbered once it is clear that the numbers are needed.
            let is_traced = scan.tracking > Tracking::Faults;
            let mut result = scan.apply_to(chunk(is_traced))?;
            if !is_traced && !result.faults.is_empty() {
                result = scan.apply_to(chunk(true))?;
            }
            done += records;
            given += rows;
            reader.count(part.file, part.first_in_file + done, &scan);
            Ok(result)
        });
        Box::new(chunks.chain(rest))
    }

    /// What stands for rows that are known not to pass the program's filters.
    fn passed_over(&self, first_in_run: u64, rows: u64, scan: &Scan) -> Chunk {
        let nothing = RecordBatch::new_empty(Arc::clone(&scan.program.schema));
        let mut chunk = Chunk::numbered(nothing, &self.name, first_in_run, 0);
        chunk.counts.records = rows;
        chunk
    }

    /// One file after another, on the calling thread.
    fn read_streams(self: Arc<Self>, scan: Scan) -> Chunks {
        let (mut files, mut record, mut current) = (0..self.files.len(), 0, None::<Chunks>);
        Box::new(std::iter::from_fn(move || {
            loop {
                if let Some(chunk) = current.as_mut().and_then(Iterator::next) {
                    return Some(chunk.inspect(|chunk| record += chunk.counts.records));
                }
                let part = FilePart {
                    file: files.next()?,
                    index: 0,
                    first_in_run: record,
                    first_in_file: 0,
                    first_in_part: 0,
                    rows: 0,
                };
                match self.read_or_reject(part, self.damage_in(part, &scan), &scan) {
                    Ok(chunks) => current = Some(chunks),
                    Err(error) => return Some(Err(error.into())),
                }
            }
        }))
    }
}

/// Whether rows that are decoded before they are asked for may never be wanted.
fn may_stop_early(scan: &Scan) -> bool {
    scan.is_paced || scan.is_probe || scan.records.is_some()
}

/// The same chunks, of which about `most` bytes are made at once, and the rest on demand.
fn begun(
    chunks: impl Iterator<Item = Result<Chunk, Interruption>> + Send + 'static,
    most: usize,
) -> Chunks {
    let (mut rest, mut made, mut bytes) = (chunks.fuse(), Vec::new(), 0);
    while bytes < most {
        let Some(chunk) = rest.next() else { return Box::new(made.into_iter()) };
        bytes += chunk.as_ref().map_or(0, |chunk| bytes_in(&chunk.batch));
        made.push(chunk);
    }
    Box::new(made.into_iter().chain(rest))
}

impl Reader for ColumnarReader {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn is_part(&self) -> bool {
        self.shard.is_some()
    }

    fn can_read_ahead(&self) -> bool {
        // A stream without a version may be a pipe.
        self.has_versions || parts_of(&self.files).is_some()
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(self.layout.clone())
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let Some(all) = parts_of(&self.files) else { return Ok(self.read_streams(scan)) };
        // A rejected file is one record whatever its rows, so no part is known to be past a bound.
        let scan = Scan { records: scan.records.filter(|_| self.screen.is_none()), ..scan };
        let (conditions, total) =
            (scan.program.conditions(), all.last().map(|last| last.first_in_run + last.rows));
        let shard = if scan.is_probe { None } else { self.shard.clone() };
        let is_needed = |part: &FilePart| {
            part.rows > 0
                && shard.as_ref().is_none_or(|rows| rows.contains(&part.first_in_run))
                && scan.records.is_none_or(|most| part.first_in_run < most)
        };
        let parts = all.iter().copied().filter(is_needed).collect::<Vec<_>>().into_iter();
        if let [only] = parts.as_slice()
            && self.screen.is_none()
            && self.may_pass(only, &conditions)
            && self.piece_rows(*only, 1, &scan).is_none()
        {
            return self.read(*only, &scan);
        }
        if scan.program.steps.is_empty()
            && scan.combining.is_none()
            && self.files[0].1.is_in_memory()
        {
            let read = move |part: FilePart| {
                scan.run.set_progress(part.first_in_run, total);
                self.read(part, &scan)
                    .unwrap_or_else(|error| Box::new([Err(error.into())].into_iter()))
            };
            return Ok(Box::new(parts.flat_map(read)));
        }
        let (run, reader, own) = (scan.run.clone(), Arc::clone(&self), scan.clone());
        let damage = self.damage_around(parts.as_slice(), &all, &scan);
        let to_decode = parts.as_slice().iter().filter(|part| self.may_pass(part, &conditions));
        let to_decode = to_decode.take(2 * run.threads()).count();
        // Parts stay whole wherever there can be damage, so it still lines up with them.
        let (cutter, cut_for) = (Arc::clone(&self), scan.clone());
        let parts = parts.flat_map(move |part| cutter.pieces(part, to_decode, &cut_for));
        let started = parts.zip(damage).map(move |(part, damage)| {
            let is_passed_over = matches!(damage, Ok(None)) && !self.may_pass(&part, &conditions);
            if is_passed_over {
                self.count(part.file, part.first_in_file + part.rows, &own);
            }
            (part, (!is_passed_over).then(|| self.read_or_reject(part, damage, &own)))
        });
        let decode = move |(part, chunks): (FilePart, Option<Result<Chunks>>)| {
            scan.run.set_progress(part.first_in_run, total);
            let Some(chunks) = chunks else {
                let chunk = reader.passed_over(part.first_in_run, part.rows, &scan);
                return Ok(Box::new([Ok(chunk)].into_iter()) as Chunks);
            };
            let records = scan.records;
            let is_within = move |chunk: &Result<Chunk, Interruption>| {
                let bounded = records.zip(chunk.as_ref().ok());
                bounded.is_none_or(|(most, chunk)| chunk.counts.first_record < most)
            };
            let mut failed = false;
            let goes_on = move |chunk: &Result<Chunk, Interruption>| {
                !std::mem::replace(&mut failed, chunk.is_err())
            };
            let most = if scan.is_kept { usize::MAX } else { AHEAD_BYTES };
            Ok(begun(chunks?.take_while(is_within).take_while(goes_on), most))
        };
        let parts = Pool::each(&run, true, started, decode);
        Ok(Box::new(parts.flat_map(|chunks| {
            chunks.unwrap_or_else(|error| Box::new([Err(error.into())].into_iter()))
        })))
    }

    fn explain(&self, program: &Program, _: Option<u64>) -> Vec<Phrase> {
        let (conditions, parts) = (program.conditions(), parts_of(&self.files).unwrap_or_default());
        let kept = parts.iter().filter(|part| self.may_pass(part, &conditions)).count();
        let groups = (!parts.is_empty()).then(|| format!("row groups: {kept} of {}", parts.len()));
        [format!("format: {}", self.explanation)]
            .into_iter()
            .chain(groups)
            .map(Phrase::from)
            .collect()
    }
}
