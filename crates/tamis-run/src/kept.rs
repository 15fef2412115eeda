//! Keeps the columns of a source that are parsed a second time, so that later scans need not.
//!
//! It stands between the driver and the source's reader, and changes nothing but where a scan's
//! columns come from. The source has to give the same rows each time, or fail.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use foldhash::{HashMap, HashSet};
use tamis_error::Phrase;
use tamis_expr::convert::Target;
use tamis_expr::text::{Span, Texts};
use tamis_plan::{Layout, Program};

use crate::steps::named_batch;
use crate::{
    Chunk, Chunks, Combiner, Combining, Error, Extent, Fault, Interruption, Knowledge, Needs,
    Pipeline, Pool, Reader, Result, Run, Scan, Source, Tracking, lock,
};

/// What all sources of the process have kept.
static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Fewer rows are done sooner than a worker wakes.
const ROWS_WORTH_SHARING: usize = 2048;

/// How many rows make a batch where only their number is wanted.
const ROWS_WITHOUT_COLUMNS: usize = 65_536;

/// What one source has parsed, and what is kept of it.
#[derive(Default)]
pub struct KeptColumns {
    parsed: Mutex<HashSet<String>>,
    /// The columns for which there was no room, or which could not be read whole.
    refused: Mutex<HashSet<String>>,
    columns: Mutex<HashMap<String, Vec<Arc<KeptColumn>>>>,
    /// How many rows there are, once a scan has come to the end.
    rows: OnceLock<u64>,
}

struct KeptColumn {
    field: FieldRef,
    /// What it was read with, which the columns of one pass share.
    knowledge: Arc<Knowledge>,
    parts: Vec<ArrayRef>,
    bytes: usize,
}

impl Drop for KeptColumn {
    fn drop(&mut self) {
        KEPT_BYTES.fetch_sub(self.bytes, Relaxed);
    }
}

impl Pipeline {
    /// The same pipeline with `kept`, which only this source may use. No column is added to it while
    /// the process would then keep more than `most_bytes`.
    pub fn keeping(&self, kept: &Arc<KeptColumns>, most_bytes: usize) -> Self {
        let source =
            Keeping { inner: Arc::clone(&self.source), kept: Arc::clone(kept), most_bytes };
        Self { source: Arc::new(source), stages: self.stages.clone() }
    }
}

struct Keeping<T> {
    inner: T,
    kept: Arc<KeptColumns>,
    most_bytes: usize,
}

impl Source for Keeping<Arc<dyn Source>> {
    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.inner.declared_schema()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.inner.stored_bytes()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        let inner = self.inner.open(run)?;
        // A ledger leaves some of the source's files out.
        if inner.is_one_pass() || run.has_ledger() {
            return Ok(inner);
        }
        Ok(Arc::new(Keeping { inner, kept: Arc::clone(&self.kept), most_bytes: self.most_bytes }))
    }
}

impl Reader for Keeping<Arc<dyn Reader>> {
    fn name(&self) -> Arc<str> {
        self.inner.name()
    }

    fn record_name(&self) -> Option<String> {
        self.inner.record_name()
    }

    fn is_part(&self) -> bool {
        self.inner.is_part()
    }

    fn can_read_ahead(&self) -> bool {
        self.inner.can_read_ahead()
    }

    fn has_record_text(&self) -> bool {
        self.inner.has_record_text()
    }

    fn survey(&self, extent: Extent, needs: Needs) -> Result<Knowledge> {
        self.inner.survey(extent, needs)
    }

    fn confirm(&self) -> Result<()> {
        self.inner.confirm()
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        self.inner.layout(knowledge)
    }

    fn reinterprets(&self, old: &Knowledge, new: &Knowledge) -> Result<bool> {
        self.inner.reinterprets(old, new)
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let needed = needed_by(&scan.program);
        let name = |at: &usize| scan.program.source.field(*at).name();
        let may_stop_early = scan.is_paced || scan.records.is_some();
        // Such a scan parses only the first rows, but the survey before it has parsed them all.
        if may_stop_early && scan.knowledge.has_shape() && scan.knowledge.is_complete() {
            lock(&self.kept.parsed).extend(needed.iter().map(name).cloned());
        }
        let is_plain = scan.from.is_none()
            && !scan.passes_faults()
            && scan.tracking == Tracking::Faults
            && scan.knowledge.as_written.twins.is_empty()
            && (scan.knowledge.is_complete() || !scan.program.sees_new_columns);
        if !is_plain {
            return Arc::clone(&self.inner).scan(scan);
        }
        let mut compared = Compared::new();
        let mut find =
            |at: &usize| self.find(scan.program.source.field(*at), &scan.knowledge, &mut compared);
        let missing: Vec<_> = needed.iter().copied().filter(|at| find(at).is_none()).collect();
        let is_due = |at: &usize| {
            lock(&self.kept.parsed).contains(name(at))
                && !lock(&self.kept.refused).contains(name(at))
        };
        if !missing.is_empty()
            && !may_stop_early
            && missing.iter().all(is_due)
            && !self.keep(&missing, &scan)?
        {
            lock(&self.kept.refused).extend(missing.iter().map(name).cloned());
        }
        let columns: Option<Vec<_>> = needed.iter().map(find).collect();
        match (columns, self.kept.rows.get()) {
            (Some(columns), Some(rows)) => Ok(self.scan_kept(&columns, *rows, scan)),
            _ => self.scan_and_note(needed.iter().map(name).cloned().collect(), scan),
        }
    }

    fn explain(&self, program: &Program, records: Option<u64>) -> Vec<Phrase> {
        let mut lines = self.inner.explain(program, records);
        let kept = lock(&self.kept.columns);
        let names =
            needed_by(program).into_iter().map(|at| program.source.field(at).name().as_str());
        let names: Vec<_> = names.filter(|name| kept.contains_key(*name)).collect();
        if !names.is_empty() {
            lines.push(format!("kept in memory: {}", names.join(", ")).into());
        }
        lines
    }
}

fn needed_by(program: &Program) -> BTreeSet<usize> {
    program.columns().into_iter().chain(program.watched.iter().copied()).collect()
}

/// Whether a scan reads values as each earlier pass did. To find that out takes a look at every
/// column, so it is not done again for each.
type Compared = Vec<(Arc<Knowledge>, bool)>;

impl Keeping<Arc<dyn Reader>> {
    /// The column, if it is kept with the values that `knowledge` would give it.
    fn find(
        &self,
        field: &Field,
        knowledge: &Knowledge,
        compared: &mut Compared,
    ) -> Option<Arc<KeptColumn>> {
        let mut reads_alike = |old: &Arc<Knowledge>| {
            if let Some((_, alike)) = compared.iter().find(|(own, _)| Arc::ptr_eq(own, old)) {
                return *alike;
            }
            let alike = self.inner.reinterprets(old, knowledge).is_ok_and(|differs| !differs);
            compared.push((Arc::clone(old), alike));
            alike
        };
        let as_written = |knowledge: &Knowledge| {
            [&knowledge.as_written.decimals, &knowledge.as_written.texts].map(|paths| {
                let name = tamis_expr::path_step(field.name());
                BTreeSet::from_iter(paths.iter().filter(|path| path.starts_with(&*name)).cloned())
            })
        };
        let fits = |own: &&Arc<KeptColumn>| {
            *own.field == *field
                && as_written(&own.knowledge) == as_written(knowledge)
                && reads_alike(&own.knowledge)
        };
        lock(&self.kept.columns).get(field.name())?.iter().find(fits).cloned()
    }

    /// The source's own scan. If that comes to the end, its columns have been parsed once.
    fn scan_and_note(&self, names: Vec<String>, scan: Scan) -> Result<Chunks> {
        // With a condition, a source may pass over rows without counting them.
        let counts_all = scan.program.conditions().is_empty();
        // A source that needs no survey has its values typed, and decodes few of those that it drops.
        let names = if counts_all || scan.knowledge.has_shape() { names } else { Vec::new() };
        let (mut rows, kept) = (scan.records.is_none().then_some(0), Arc::clone(&self.kept));
        let mut chunks = Arc::clone(&self.inner).scan(scan)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let chunk = chunks.next();
            match (&chunk, rows.take()) {
                (Some(Ok(chunk)), Some(before)) if chunk.faults.is_empty() => {
                    rows = Some(before + chunk.counts.records)
                }
                (None, Some(all)) => {
                    lock(&kept.parsed).extend(names.iter().cloned());
                    _ = counts_all.then(|| kept.rows.set(all));
                }
                _ => {}
            }
            chunk
        })))
    }

    /// Reads these columns whole. If that fails, so may the source's own scan, which then says why.
    fn keep(&self, missing: &[usize], scan: &Scan) -> Result<bool> {
        let program = Program {
            sees_new_columns: false,
            watched: missing.iter().copied().collect(),
            ..Program::selecting(&scan.program.source, missing)
        };
        let coding = Combining { combiner: Arc::new(Coder), schema: Arc::clone(&program.schema) };
        let knowledge = Arc::new(scan.knowledge.clone());
        let empty = |field: &FieldRef| KeptColumn {
            field: Arc::clone(field),
            knowledge: Arc::clone(&knowledge),
            parts: Vec::new(),
            bytes: 0,
        };
        let mut columns: Vec<_> = program.schema.fields().iter().map(empty).collect();
        let (program, combining) = (Arc::new(program), Some(coding.clone()));
        let whole = Scan { program, combining, is_last: false, is_paced: false, ..scan.clone() };
        let mut own_bytes = 0;
        for chunk in Arc::clone(&self.inner).scan(whole)? {
            scan.run.check()?;
            let chunk = match chunk {
                Ok(chunk) if chunk.faults.is_empty() && chunk.batch.num_rows() == 0 => continue,
                Ok(chunk) if chunk.faults.is_empty() && chunk.is_combined => chunk,
                Ok(chunk) if chunk.faults.is_empty() => coding.apply_to(chunk)?,
                _ => return Ok(false),
            };
            for (column, part) in columns.iter_mut().zip(chunk.batch.columns()) {
                let bytes = part.get_array_memory_size();
                KEPT_BYTES.fetch_add(bytes, Relaxed);
                (column.bytes, own_bytes) = (column.bytes + bytes, own_bytes + bytes);
                column.parts.push(Arc::clone(part));
            }
            // It is better to give up early than to fill the room for nothing.
            let progress = scan.run.progress();
            let left = progress
                .total
                .filter(|_| progress.done > 0)
                .map_or(0.0, |total| total as f64 / progress.done as f64 - 1.0);
            if KEPT_BYTES.load(Relaxed) as f64 + own_bytes as f64 * left > self.most_bytes as f64 {
                return Ok(false);
            }
        }
        _ = self.kept.rows.set(columns[0].parts.iter().map(|part| part.len() as u64).sum());
        let mut kept = lock(&self.kept.columns);
        for column in columns {
            kept.entry(column.field.name().clone()).or_default().push(Arc::new(column));
        }
        Ok(true)
    }

    fn scan_kept(self: &Arc<Self>, columns: &[Arc<KeptColumn>], rows: u64, scan: Scan) -> Chunks {
        let (this, own, run) = (Arc::clone(self), scan.clone(), scan.run.clone());
        let apply = move |(batch, first): (RecordBatch, u64)| {
            let chunk = scan.apply_to(Chunk::untraced(batch.clone(), first))?;
            // Only numbered rows can be cut at a fault.
            match chunk.faults.is_empty() {
                true => Ok(chunk),
                false => scan.apply_to(Chunk::numbered(batch, &"".into(), first, first)),
            }
        };
        let is_shared = |(batch, _): &(RecordBatch, u64)| batch.num_rows() >= ROWS_WORTH_SHARING;
        let batches = side_by_side(columns, own.records.map_or(rows, |most| most.min(rows)));
        Box::new(Pool::try_each(&run, batches, is_shared, apply).map(move |chunk| {
            let mut chunk = chunk?;
            if let Some(fault) = chunk.faults.first_mut() {
                *fault = Fault { record: fault.record, ..this.first_fault(own.clone())? };
            }
            Ok(chunk)
        }))
    }

    /// Only the source knows the line of a value that a cast refuses.
    fn first_fault(&self, scan: Scan) -> Result<Fault, Interruption> {
        for chunk in Arc::clone(&self.inner).scan(scan)? {
            if let Some(fault) = chunk?.faults.into_iter().next() {
                return Ok(fault);
            }
        }
        Err(Error::changed().into())
    }
}

/// The first `most` rows as batches, each with the number of its first row. Columns that were read in
/// different passes may be cut in different places.
fn side_by_side(
    columns: &[Arc<KeptColumn>],
    most: u64,
) -> impl Iterator<Item = Result<(RecordBatch, u64)>> + use<> {
    let names: Vec<_> = columns.iter().map(|column| column.field.name().clone()).collect();
    let mut rests: Vec<_> =
        columns.iter().map(|column| VecDeque::from(column.parts.clone())).collect();
    let mut done = 0;
    std::iter::from_fn(move || {
        let shortest = rests
            .iter()
            .map(|rest| rest.front().map(|part| part.len()))
            .min()
            .unwrap_or(Some(ROWS_WITHOUT_COLUMNS))?;
        let rows = Some((shortest as u64).min(most - done) as usize).filter(|rows| *rows > 0)?;
        let front = |rest: &mut VecDeque<ArrayRef>| {
            let part = rest.pop_front().expect("it has the shortest or more");
            if part.len() > rows {
                rest.push_front(part.slice(rows, part.len() - rows));
            }
            part.slice(0, rows)
        };
        let first = done;
        done += rows as u64;
        Some(
            named_batch(names.iter(), rests.iter_mut().map(front).collect(), rows)
                .map(|batch| (batch, first)),
        )
    })
}

/// Makes a dictionary of text that repeats, which is smaller and quicker to group or to compare.
struct Coder;

impl Combiner for Coder {
    fn schema(&self, input: &Schema) -> SchemaRef {
        Arc::new(input.clone())
    }

    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        const SAMPLE: usize = 1024;
        let coded = |array: &ArrayRef| -> Option<ArrayRef> {
            let texts = array.as_string_opt::<i32>().filter(|texts| texts.len() >= SAMPLE)?;
            let dictionary = |rows: usize| {
                let spans = Span::of_array(&texts.slice(0, rows));
                let coded = Texts { bytes: texts.values(), spans: &spans }.to_dictionary();
                Some(coded).filter(|coded| coded.values().len() < rows / 2)
            };
            Some(Arc::new(dictionary(SAMPLE).and_then(|_| dictionary(texts.len()))?))
        };
        let columns =
            batch.columns().iter().map(|array| coded(array).unwrap_or_else(|| Arc::clone(array)));
        named_batch(
            schema.fields().iter().map(|field| field.name()),
            columns.collect(),
            batch.num_rows(),
        )
    }
}
