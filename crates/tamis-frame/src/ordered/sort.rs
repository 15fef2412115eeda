//! A stable sort in memory, on every thread.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{SortOptions, concat, interleave};
use arrow::datatypes::SchemaRef;
use tamis_run::steps::batch_of;
use tamis_run::{Pool, Result, Run, gathered};

use super::{Operator, OperatorInput, Stream};
use crate::SortKey;
use crate::functions::order::{KeyedRow, Order};

const BATCH_BYTES: usize = 4 << 20;
/// A column up to this size is joined into one array, which is quicker to take rows from.
const MOST_JOINED: usize = 1 << 30;

pub(crate) struct Sorted {
    input: OperatorInput,
    keys: Vec<(usize, SortOptions)>,
    /// The columns that come out.
    kept: Vec<usize>,
    schema: SchemaRef,
}

impl Sorted {
    pub(crate) fn new<'a>(
        input: OperatorInput,
        keys: &[SortKey],
        kept: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let read = &input.schema;
        let keys = keys.iter().map(|SortKey { value, ascending, nulls_first }| {
            Ok((read.index_of(value.name())?, SortOptions::new(!ascending, *nulls_first)))
        });
        let kept: Vec<_> = kept.map(|name| read.index_of(name)).collect::<Result<_, _>>()?;
        let (keys, schema) = (keys.collect::<Result<_>>()?, Arc::new(read.project(&kept)?));
        Ok(Self { input, keys, kept, schema })
    }
}

impl Operator for Sorted {
    fn describe(&self) -> String {
        let name = |at: &usize| self.input.schema.field(*at).name();
        let keys = self.keys.iter().map(|(at, options)| format!("{} {options}", name(at)));
        format!("Sort({})", keys.collect::<Vec<_>>().join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, run: &Run) -> Result<Stream> {
        let mut order = Order::new(self.keys.iter().map(|(_, options)| *options).collect());
        let (mut columns, mut starts, mut rows) =
            (vec![Vec::new(); self.kept.len()], Vec::new(), 0);
        for batch in self.input.batches(run)? {
            let batch = batch?;
            order.add(self.keys.iter().map(|(at, _)| batch.column(*at)))?;
            for (parts, at) in columns.iter_mut().zip(&self.kept) {
                parts.push(Arc::clone(batch.column(*at)));
            }
            starts.push(rows);
            rows += batch.num_rows();
        }
        let (places, bytes) = (order.finish(run)?, columns.iter().map(|parts| size(parts)).sum());
        let step = (rows * BATCH_BYTES / usize::max(bytes, 1)).clamp(1, 65_536);
        let is_shared = rows > step;
        let columns =
            Pool::each(run, is_shared, columns.into_iter(), joined).collect::<Result<_>>()?;
        let held = SortInput { places, columns, starts, schema: self.schema() };
        let gather = move |first: usize| held.gather(&held.places[first..rows.min(first + step)]);
        Ok(Box::new(Pool::each(run, is_shared, (0..rows).step_by(step), gather)))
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
