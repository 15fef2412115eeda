//! What summaries get wrong where a large document is cut into fragments, each of which is a row:
//! a value that goes on is counted again, and a list is only as long as its longest piece.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::DataType;
use tamis_run::Result;
use tamis_run::tables::open_paths;

use crate::path::{PathSummary, as_list, members_of};

/// For a value, the ways to the innermost ones that go on from the row before, and in the next.
/// Each is None if the value itself does not.
#[derive(Clone, Copy)]
struct Cuts<'a> {
    before: Option<&'a [String]>,
    after: Option<&'a [String]>,
}

impl<'a> Cuts<'a> {
    /// Those of what lies one step further in, where that step `fits`.
    fn within(self, fits: impl Fn(&str) -> bool) -> Self {
        let step = |path: &'a [String]| {
            path.split_first().filter(|(first, _)| fits(first.as_str())).map(|(_, rest)| rest)
        };
        Self { before: self.before.and_then(step), after: self.after.and_then(step) }
    }
}

/// It takes every batch, in order, and only looks at the rows beside a cut.
pub(crate) struct Seams {
    root: PathSeams,
    open_path: Option<Vec<String>>,
}

impl Seams {
    pub(crate) fn new(row_type: &DataType) -> Self {
        Self { root: PathSeams::new(row_type), open_path: None }
    }

    pub(crate) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut paths = Vec::from_iter(self.open_path.take().map(|path| (0, path)));
        paths.extend(open_paths(batch));
        let cut_before =
            |row: usize| paths.iter().find(|(at, _)| *at == row).map(|(_, path)| path.as_slice());
        let mut beside: Vec<usize> =
            paths.iter().flat_map(|(at, _)| [at.saturating_sub(1), *at]).collect();
        beside.dedup();
        for row in beside.into_iter().filter(|row| *row < batch.num_rows()) {
            let cuts = Cuts { before: cut_before(row), after: cut_before(row + 1) };
            let value: ArrayRef = Arc::new(StructArray::from(batch.slice(row, 1)));
            self.root.add_value(&value, 0, cuts.before.is_some(), cuts)?;
        }
        self.open_path = paths.pop_if(|(at, _)| *at == batch.num_rows()).map(|(_, path)| path);
        Ok(())
    }

    pub(crate) fn mend(&self, all: &mut PathSummary) {
        self.root.mend(all);
    }
}

#[derive(Default)]
struct PathSeams {
    counted_again: u64,
    filled_again: u64,
    most_repeats: u64,
    /// Whether the parent that is open has had a value here.
    is_filled: bool,
    /// The items so far of its list, and of each open list inside that.
    lengths: Vec<u64>,
    members: Vec<PathSeams>,
}

impl PathSeams {
    fn new(data_type: &DataType) -> Self {
        let members = members_of(data_type);
        let members = members.iter().map(|member| Self::new(member.data_type()));
        Self { members: members.collect(), ..Self::default() }
    }

    /// Takes what one fragment of a parent has at this path.
    fn add_member(&mut self, value: &ArrayRef, parent_goes_on: bool, cuts: Cuts<'_>) -> Result<()> {
        self.is_filled &= parent_goes_on;
        let is_null = value.logical_null_count() > 0;
        if is_null || as_list(value)?.is_some_and(|list| list.value_length(0) == 0) {
            return Ok(());
        }
        let goes_on = std::mem::replace(&mut self.is_filled, true);
        self.filled_again += u64::from(goes_on);
        self.add_value(value, 0, goes_on, cuts)
    }

    /// Takes one value, which is inside `depth` lists of this path.
    fn add_value(
        &mut self,
        value: &ArrayRef,
        depth: usize,
        goes_on: bool,
        cuts: Cuts<'_>,
    ) -> Result<()> {
        if value.logical_null_count() > 0 {
            return Ok(());
        }
        if let Some(list) = as_list(value)? {
            return self.add_items(&list.value(0), depth, goes_on, cuts.within(|_| true));
        }
        self.counted_again += u64::from(goes_on);
        let Some(all) = value.as_struct_opt() else { return Ok(()) };
        for ((member, field), column) in
            self.members.iter_mut().zip(all.fields().iter()).zip(all.columns())
        {
            member.add_member(
                column,
                goes_on,
                cuts.within(|step| step == field.name().as_str()),
            )?;
        }
        Ok(())
    }

    /// Takes a piece of a list. The `cuts` are those of its first and its last item.
    fn add_items(
        &mut self,
        items: &ArrayRef,
        depth: usize,
        goes_on: bool,
        cuts: Cuts<'_>,
    ) -> Result<()> {
        self.lengths.resize(self.lengths.len().max(depth + 1), 0);
        let (count, first_goes_on) = (items.len(), cuts.before.is_some());
        let earlier = if goes_on { self.lengths[depth] } else { 0 };
        self.lengths[depth] = earlier + count.saturating_sub(usize::from(first_goes_on)) as u64;
        self.most_repeats = self.most_repeats.max(self.lengths[depth]);
        match count {
            0 => Ok(()),
            1 => self.add_value(items, depth + 1, first_goes_on, cuts),
            _ => {
                let (first, last) = (items.slice(0, 1), items.slice(count - 1, 1));
                self.add_value(&first, depth + 1, first_goes_on, Cuts { after: None, ..cuts })?;
                self.add_value(&last, depth + 1, false, Cuts { before: None, ..cuts })
            }
        }
    }

    fn mend(&self, summary: &mut PathSummary) {
        summary.count = summary.count.saturating_sub(self.counted_again);
        summary.filled = summary.filled.saturating_sub(self.filled_again);
        summary.most_repeats = summary.most_repeats.max(self.most_repeats);
        self.members.iter().zip(&mut summary.members).for_each(|(own, member)| own.mend(member));
    }
}
