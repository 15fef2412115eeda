//! Splits nested rows into the rows of their tables. A list's items are already one array, so only
//! the keys are new.
//!
//! A row may be a *fragment* of a document that is too large to hold. Its [`OPEN_PATH`] then leads
//! to the innermost value that goes on in the next row. Each item on that path keeps its id there,
//! and the rows that share an id are joined.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StructArray, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches, filter, nullif, take};
use arrow::datatypes::{DataType, Int64Type};

use super::OPEN_PATH;
use super::layout::{RelatedTable, TableLayout, Target, item_type};
use crate::steps::batch_of;
use crate::{Error, Result};

/// The rows of one table, by its place among them.
pub(super) type TableRows = (usize, RecordBatch);

/// A value that goes on from the one before it.
#[derive(Clone, Copy)]
struct Continued<'a> {
    /// Its place in its array. One past the end, it is the first of the next batch.
    at: usize,
    /// The way to the innermost value that goes on too.
    path: &'a [String],
}

#[derive(Clone, Default)]
struct Progress {
    last_id: i64,
    last_parent_id: i64,
    last_index: i64,
    /// A row that the next batch goes on with.
    open_row: Option<RecordBatch>,
}

/// Where a splitter stands between two batches, but for the values of its open rows.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Numbering {
    /// For each table, its last row's id, that of its parent, and its index.
    last_rows: Vec<[i64; 3]>,
    open_path: Option<Vec<String>>,
    /// Which tables have a row that goes on.
    are_open: Vec<bool>,
}

impl Numbering {
    pub(super) fn is_open(&self, table: usize) -> bool {
        self.are_open.get(table) == Some(&true)
    }

    /// `later`, which was counted from nothing although it began here, as counted from the start.
    pub(super) fn then(&self, later: &Self, parents: &[Option<usize>]) -> Self {
        let last_row = |table: usize| self.last_rows.get(table).copied().unwrap_or_default();
        // A row that goes on has been counted on both sides.
        let shift = |table: usize| last_row(table)[0] - i64::from(self.is_open(table));
        let row = |(table, &[id, parent_id, index]): (usize, &[i64; 3])| match parents[table] {
            _ if id == 0 => last_row(table),
            None => [id + shift(table), 0, 0],
            Some(parent) => {
                let [_, earlier_parent, earlier_index] = last_row(table);
                let parent_id = parent_id + shift(parent);
                let before = earlier_index + 1 - i64::from(self.is_open(table));
                let before = if parent_id == earlier_parent { before } else { 0 };
                [id + shift(table), parent_id, index + before]
            }
        };
        Self { last_rows: later.last_rows.iter().enumerate().map(row).collect(), ..later.clone() }
    }
}

/// The keys of some rows.
struct Keys {
    ids: Int64Array,
    /// The parents' ids and the indexes, unless the table is the root.
    in_parents: Option<[Int64Array; 2]>,
}

pub(super) struct Splitter {
    layout: Arc<TableLayout>,
    progress: Vec<Progress>,
    open_path: Option<Vec<String>>,
    ready: Vec<TableRows>,
}

impl Splitter {
    /// Each table's ids start after the one that is given for it, or else at 1.
    pub(super) fn new(layout: Arc<TableLayout>, last_ids: &[i64]) -> Self {
        let mut progress = vec![Progress::default(); layout.tables.len()];
        progress.iter_mut().zip(last_ids).for_each(|(own, id)| own.last_id = *id);
        Self { layout, progress, open_path: None, ready: Vec::new() }
    }

    /// Goes on from there. A row that is open there lacks its earlier values.
    pub(super) fn resuming(mut self, from: Numbering) -> Self {
        for (own, row) in self.progress.iter_mut().zip(from.last_rows) {
            [own.last_id, own.last_parent_id, own.last_index] = row;
        }
        Self { open_path: from.open_path, ..self }
    }

    pub(super) fn numbering(&self) -> Numbering {
        let last_row = |own: &Progress| [own.last_id, own.last_parent_id, own.last_index];
        Numbering {
            last_rows: self.progress.iter().map(last_row).collect(),
            open_path: self.open_path.clone(),
            are_open: self.progress.iter().map(|own| own.open_row.is_some()).collect(),
        }
    }

    pub(super) fn tables(&self) -> &[RelatedTable] {
        &self.layout.tables
    }

    /// The rows that are complete with this batch.
    pub(super) fn split(&mut self, batch: RecordBatch) -> Result<Vec<TableRows>> {
        let rows = batch.num_rows();
        let mut paths = Vec::from_iter(self.open_path.take().map(|path| (0, path)));
        paths.extend(open_paths(&batch));
        let continued: Vec<_> =
            paths.iter().map(|(at, path)| Continued { at: *at, path }).collect();

        let ids = self.ids(0, rows, &continued);
        let layout = Arc::clone(&self.layout);
        let items: ArrayRef = Arc::new(StructArray::from(batch));
        self.add_rows(0, &layout.root, &items, Keys { ids, in_parents: None }, &continued)?;
        self.open_path = paths.pop_if(|(at, _)| *at == rows).map(|(_, path)| path);
        Ok(std::mem::take(&mut self.ready))
    }

    /// Fails if the last row was left open.
    pub(super) fn finish(&self) -> Result<()> {
        self.open_path.as_ref().map_or(Ok(()), |_| Err(Error::internal("a document has no end")))
    }

    fn ids(&mut self, table: usize, rows: usize, continued: &[Continued]) -> Int64Array {
        let (mut ids, mut last) = (Vec::with_capacity(rows), self.progress[table].last_id);
        for end in continued.iter().map(|own| own.at).filter(|at| *at < rows).chain([rows]) {
            let new = (end - ids.len()) as i64;
            ids.extend(last + 1..last + 1 + new);
            last += new;
            ids.extend((end < rows).then_some(last));
        }
        self.progress[table].last_id = last;
        ids.into()
    }

    /// For the items of lists with these offsets, the ids of their parents and their indexes.
    fn in_parents(
        &mut self,
        table: usize,
        offsets: &OffsetBuffer<i32>,
        parent_ids: &Int64Array,
        ids: &Int64Array,
        id_before: i64,
    ) -> [Int64Array; 2] {
        let progress = &mut self.progress[table];
        // Lists are short and of any length, so a loop for each would mostly be mispredicted.
        let mut marks = vec![0; ids.len() + 1];
        for (start, parent) in offsets.iter().zip(parent_ids.values()) {
            marks[(start - offsets[0]) as usize] = *parent;
        }
        marks.pop();
        // An index is how far an id is past that of its parent's first item. Ids only rise.
        let (mut parent, mut first_id) = (progress.last_parent_id, id_before - progress.last_index);
        let index_of = |(mark, id): (&mut i64, &i64)| {
            first_id = std::hint::select_unpredictable(*mark > parent, *id, first_id);
            parent = parent.max(*mark);
            *mark = parent;
            id - first_id
        };
        let indexes: Vec<_> = marks.iter_mut().zip(ids.values()).map(index_of).collect();
        progress.last_parent_id = parent;
        progress.last_index = indexes.last().copied().unwrap_or(progress.last_index);
        [marks.into(), indexes.into()]
    }

    fn add_rows(
        &mut self,
        table: usize,
        target: &Target,
        items: &ArrayRef,
        Keys { ids, in_parents }: Keys,
        continued: &[Continued],
    ) -> Result<()> {
        let keys = [ids.clone()].into_iter().chain(in_parents.into_iter().flatten());
        let mut columns: Vec<_> = keys.map(|key| Arc::new(key) as ArrayRef).collect();
        let place = self.ready.len();
        self.add_values(target, items, &ids, continued, &mut columns)?;

        let schema = &self.layout.tables[table].schema;
        let (mut rows, open_row) =
            (batch_of(schema, columns, ids.len())?, &mut self.progress[table].open_row);
        if let Some(earlier) = open_row.take() {
            rows = concat_batches(schema, [&earlier, &rows])?;
        }
        if continued.first().is_some_and(|own| own.at < ids.len()) {
            rows = joined(&rows)?;
        }
        if continued.last().is_some_and(|own| own.at == ids.len()) {
            *open_row = Some(rows.slice(rows.num_rows() - 1, 1));
            rows = rows.slice(0, rows.num_rows() - 1);
        }
        if rows.num_rows() > 0 {
            self.ready.insert(place, (table, rows));
        }
        Ok(())
    }

    /// Adds `values`, one for each of the rows with these `ids`, to their columns or to their tables.
    fn add_values(
        &mut self,
        target: &Target,
        values: &ArrayRef,
        ids: &Int64Array,
        continued: &[Continued],
        columns: &mut Vec<ArrayRef>,
    ) -> Result<()> {
        match target {
            Target::Column => columns.push(Arc::clone(values)),
            Target::Members(members) => {
                let owner = values.as_struct();
                for (at, target) in members {
                    let name = owner.fields()[*at].name();
                    let within = continued.iter().filter(|own| own.path.first() == Some(name));
                    let within: Vec<_> =
                        within.map(|own| Continued { path: &own.path[1..], ..*own }).collect();
                    self.add_values(target, &member(owner, *at)?, ids, &within, columns)?;
                }
            }
            Target::Rows { table, item, is_single } => {
                let (offsets, items) =
                    if *is_single { as_lists(values)? } else { items_of(values)? };
                let in_items = |own: &Continued<'_>| (offsets[own.at] - offsets[0]) as usize;
                let steps = usize::from(!is_single);
                let within = continued.iter().filter(|own| own.path.len() >= steps);
                let within: Vec<_> = within
                    .map(|own| Continued { at: in_items(own), path: &own.path[steps..] })
                    .collect();
                let id_before = self.progress[*table].last_id;
                let own_ids = self.ids(*table, items.len(), &within);
                let in_parents = Some(self.in_parents(*table, &offsets, ids, &own_ids, id_before));
                self.add_rows(*table, item, &items, Keys { ids: own_ids, in_parents }, &within)?;
            }
        }
        Ok(())
    }
}

/// The path that each fragment leaves open, with the place of the row after it.
pub fn open_paths(batch: &RecordBatch) -> Vec<(usize, Vec<String>)> {
    let Some(paths) = batch.column_by_name(OPEN_PATH) else { return Vec::new() };
    let steps =
        |path: ArrayRef| path.as_string::<i32>().iter().flatten().map(str::to_owned).collect();
    let paths = (1..).zip(paths.as_list::<i32>().iter());
    paths.filter_map(|(next, path)| Some((next, steps(path?)))).collect()
}

/// A member, which is null wherever its struct is.
fn member(owner: &StructArray, at: usize) -> Result<ArrayRef> {
    let values = owner.column(at);
    match owner.nulls() {
        Some(nulls) if !values.logical_nulls().is_some_and(|own| own.contains(nulls)) => {
            Ok(nullif(values, &BooleanArray::new(!nulls.inner(), None))?)
        }
        _ => Ok(Arc::clone(values)),
    }
}

/// The items of lists or the pairs of maps, and where those of each end. A null has none.
fn items_of(lists: &ArrayRef) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let (offsets, items): (_, ArrayRef) = match lists.data_type() {
        DataType::List(_) => {
            (lists.as_list().offsets(), Arc::clone(lists.as_list::<i32>().values()))
        }
        DataType::Map(..) => (lists.as_map().offsets(), Arc::new(lists.as_map().entries().clone())),
        other => {
            let item = item_type(other).expect("the layout has found a list");
            return items_of(&cast(lists, &DataType::new_list(item.clone(), true))?);
        }
    };
    let has_items = |at: usize| offsets[at] < offsets[at + 1];
    if lists.nulls().is_none_or(|nulls| !(!nulls.inner()).set_indices().any(has_items)) {
        let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
        return Ok((offsets.clone(), items.slice(start, end - start)));
    }
    let shown =
        |at: usize| offsets[at] as u32..offsets[at + usize::from(lists.is_valid(at))] as u32;
    let places = UInt32Array::from_iter_values((0..lists.len()).flat_map(shown));
    let lengths = (0..lists.len()).map(|at| shown(at).len());
    Ok((OffsetBuffer::from_lengths(lengths), take(&items, &places, None)?))
}

/// The same for single values, each of which is a list of one unless it is null.
fn as_lists(values: &ArrayRef) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let is_there = arrow::compute::is_not_null(values)?;
    let offsets = OffsetBuffer::from_lengths(is_there.values().iter().map(usize::from));
    Ok((offsets, filter(values, &is_there)?))
}

/// One row for each id, with the last value that any of its fragments has in each column.
fn joined(rows: &RecordBatch) -> Result<RecordBatch> {
    let ids = rows.column(0).as_primitive::<Int64Type>().values();
    let groups = OffsetBuffer::<i32>::from_lengths(ids.chunk_by(|a, b| a == b).map(<[i64]>::len));
    let join = |column: &ArrayRef| {
        let last = |ends: &[i32]| {
            (ends[0]..ends[1]).rfind(|at| column.is_valid(*at as usize)).unwrap_or(ends[0]) as u32
        };
        take(column, &UInt32Array::from_iter_values(groups.windows(2).map(last)), None)
    };
    let columns = rows.columns().iter().map(join).collect::<Result<_, _>>()?;
    batch_of(rows.schema_ref(), columns, groups.len() - 1)
}
