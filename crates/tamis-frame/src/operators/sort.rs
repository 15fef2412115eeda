//! A stable sort on every thread. What its reservation cannot hold goes to disk in sorted runs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{SortOptions, concat, interleave};
use arrow::datatypes::{Schema, SchemaRef};
use tamis_run::sizes::bytes_in;
use tamis_run::steps::batch_of;
use tamis_run::{Pool, Result, Run, gathered};

use super::merge::SortedRuns;
use super::{Operator, Stream};
use crate::combiners::TopK;
use crate::executor::Executor;
use crate::functions::order::{KeyedRow, Order};

const BATCH_BYTES: usize = 4 << 20;
/// A column up to this size is joined into one array, which is quicker to take rows from.
const MOST_JOINED: usize = 1 << 30;
/// A sort for the first rows lets at least this many gather before it drops the others.
const ROWS_WORTH_THINNING: usize = 65_536;

#[derive(Clone)]
pub(crate) struct Key {
    pub column: String,
    pub options: SortOptions,
}

impl Key {
    pub(crate) fn ascending(column: impl Into<String>) -> Self {
        Self { column: column.into(), options: SortOptions::new(false, false) }
    }
}

pub(crate) struct Sorted {
    input: SchemaRef,
    pub(super) keys: Vec<(usize, SortOptions)>,
    /// The columns that come out.
    kept: Vec<usize>,
    /// No row after this many is needed.
    fetch: usize,
    schema: SchemaRef,
}

impl Sorted {
    /// There is at least one key.
    pub(crate) fn new(
        input: SchemaRef,
        keys: &[Key],
        is_kept: impl Fn(&str) -> bool,
        fetch: Option<u64>,
    ) -> Result<Self> {
        let keys = keys.iter().map(|key| Ok((input.index_of(&key.column)?, key.options)));
        let kept: Vec<_> =
            (0..input.fields().len()).filter(|at| is_kept(input.field(*at).name())).collect();
        let (keys, schema) = (keys.collect::<Result<_>>()?, Arc::new(input.project(&kept)?));
        let fetch = fetch.and_then(|fetch| fetch.try_into().ok()).unwrap_or(usize::MAX);
        Ok(Self { input, keys, kept, fetch, schema })
    }

    pub(super) fn hold(&self) -> Held {
        let order = Order::new(self.keys.iter().map(|(_, options)| *options).collect());
        Held { order, batches: Vec::new(), rows: 0, bytes: 0 }
    }

    pub(super) fn add(&self, held: &mut Held, batch: RecordBatch) -> Result<()> {
        held.order.add(self.keys.iter().map(|(at, _)| batch.column(*at)))?;
        held.rows += batch.num_rows();
        // Each column is copied once, and a row has its key and its place beside it.
        held.bytes += 3 * bytes_in(&batch) + 24 * batch.num_rows();
        held.batches.push(batch);
        Ok(())
    }

    /// The rows in order with all of their columns, in batches of about `bytes`.
    pub(super) fn whole_rows(&self, held: Held, bytes: usize, run: &Run) -> Result<Stream> {
        let all = Vec::from_iter(0..self.input.fields().len());
        held.in_order((&self.input, &all), self.fetch, bytes, run)
    }
}

impl Operator for Sorted {
    fn describe(&self) -> String {
        let name = |at: &usize| self.input.field(*at).name();
        let keys: Vec<_> =
            self.keys.iter().map(|(at, options)| format!("{} {options}", name(at))).collect();
        let first =
            if self.fetch < usize::MAX { format!(", first {}", self.fetch) } else { String::new() };
        format!("StableSortExec: [{}]{first}", keys.join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let (run, bytes) = (&executor.run, executor.batch_bytes().unwrap_or(BATCH_BYTES));
        let (mut held, mut runs) =
            (self.hold(), SortedRuns::new(Arc::clone(&self), executor, bytes));
        // This much is held whatever others have reserved, or runs would be tiny.
        let (least, mut reservation) = (bytes * 16, None);
        for batch in inputs.into_iter().flatten() {
            let (batch, (key, options)) = (batch?, self.keys[0]);
            self.add(&mut held, TopK::new(options, self.fetch).of(&batch, batch.column(key)))?;
            if held.rows / 2 > self.fetch.max(ROWS_WORTH_THINNING) {
                let all = std::mem::replace(&mut held, self.hold());
                self.whole_rows(all, bytes, run)?
                    .try_for_each(|batch| self.add(&mut held, batch?))?;
            }
            // A sort that is still waiting for its first rows takes no share from the others.
            let reservation = reservation.get_or_insert_with(|| executor.reservation("sort"));
            if reservation.try_resize(held.bytes).is_err() && held.bytes > least {
                runs.add(self.whole_rows(
                    std::mem::replace(&mut held, self.hold()),
                    bytes,
                    run,
                )?)?;
            }
        }
        // The nodes above need the room while they take the rows.
        if runs.is_empty() && (executor.limit().is_none() || held.bytes <= least) {
            return held.in_order((&self.input, &self.kept), self.fetch, bytes, run);
        }
        runs.add(self.whole_rows(held, bytes, run)?)?;
        Ok(Box::new(runs.merged()?.map(move |batch| Ok(batch?.project(&self.kept)?))))
    }
}

/// The rows that are in memory.
pub(super) struct Held {
    order: Order,
    batches: Vec<RecordBatch>,
    rows: usize,
    /// What sorting them takes.
    bytes: usize,
}

impl Held {
    fn in_order(
        self,
        (input, kept): (&Schema, &[usize]),
        fetch: usize,
        batch_bytes: usize,
        run: &Run,
    ) -> Result<Stream> {
        let Self { order, batches, rows, .. } = self;
        let column =
            |at: &usize| Vec::from_iter(batches.iter().map(|own| Arc::clone(own.column(*at))));
        let columns: Vec<_> = kept.iter().map(column).collect();
        let start = |next: &mut usize, own: &RecordBatch| {
            Some(std::mem::replace(next, *next + own.num_rows()))
        };
        let starts = batches.iter().scan(0, start).collect();
        drop(batches);

        let (places, bytes) = (order.finish(run)?, columns.iter().map(|parts| size(parts)).sum());
        let step = (rows * batch_bytes / usize::max(bytes, 1)).clamp(1, 65_536);
        let wanted = rows.min(fetch);
        let is_shared = wanted > step;
        let columns = match wanted < rows / 8 {
            true => columns,
            false => {
                Pool::each(run, is_shared, columns.into_iter(), joined).collect::<Result<_>>()?
            }
        };
        let held = SortInput { places, columns, starts, schema: Arc::new(input.project(kept)?) };
        let gather = move |first: usize| held.gather(&held.places[first..wanted.min(first + step)]);
        Ok(Box::new(Pool::each(run, is_shared, (0..wanted).step_by(step), gather)))
    }
}

fn size(parts: &[ArrayRef]) -> usize {
    parts.iter().map(|part| part.to_data().get_slice_memory_size().unwrap_or(MOST_JOINED)).sum()
}

fn borrowed(parts: &[ArrayRef]) -> Vec<&dyn Array> {
    parts.iter().map(AsRef::as_ref).collect()
}

fn joined(parts: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
    match parts.len() > 1 && size(&parts) <= MOST_JOINED {
        true => Ok(vec![concat(&borrowed(&parts))?]),
        false => Ok(parts),
    }
}

struct SortInput {
    places: Vec<KeyedRow>,
    /// Each as one array, or as one for each batch.
    columns: Vec<Vec<ArrayRef>>,
    /// The number of each batch's first row.
    starts: Vec<usize>,
    schema: SchemaRef,
}

impl SortInput {
    fn gather(&self, places: &[KeyedRow]) -> Result<RecordBatch> {
        let rows: Vec<_> = places.iter().map(|place| place.row() as u32).collect();
        let in_batch = |place: &KeyedRow| {
            let batch = self.starts.partition_point(|start| *start <= place.row()) - 1;
            (batch, place.row() - self.starts[batch])
        };
        let columns = self.columns.iter().map(|parts| match &parts[..] {
            [only] => Ok(gathered(only, &rows)),
            _ => interleave(&borrowed(parts), &places.iter().map(in_batch).collect::<Vec<_>>()),
        });
        batch_of(&self.schema, columns.collect::<Result<_, _>>()?, rows.len())
    }
}
