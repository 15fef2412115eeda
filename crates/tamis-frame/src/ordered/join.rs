//! An inner or left join that holds its right side, and passes the left through in order.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array, UInt64Builder};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{DataType, SchemaRef};
use tamis_run::steps::batch_of;
use tamis_run::{Error, Result, Run};

use super::groups::Groups;
use super::{Operator, OperatorInput, Stream, cast, or_error, schema_of};
use crate::by_group::ByGroup;
use crate::long_text::{long_batch, long_schema, long_type, usual};

/// Where many rows match each, this many come out at a time, or fewer if they are long.
const MOST_ROWS: usize = 65_536;
const MOST_BYTES: usize = 256 << 20;
/// Keys of the left side that match nothing are forgotten once there are this many.
const MOST_STRANGERS: usize = 1 << 20;

/// Where a column of the result comes from.
pub(crate) enum Taken {
    Left(String),
    Right(String),
    Key(usize),
}

pub(crate) struct Joined {
    sides: [OperatorInput; 2],
    /// Each key's name on either side, and the type that they are compared in.
    keys: Vec<([String; 2], DataType)>,
    keeps_unmatched: bool,
    columns: Vec<Taken>,
    schema: SchemaRef,
}

/// The right side, with its rows by group.
struct BuildSide {
    batch: RecordBatch,
    rows: Vec<u64>,
    bounds: Vec<usize>,
    longest_row: usize,
    has_repeats: bool,
}

impl BuildSide {
    fn matches(&self, group: usize) -> &[u64] {
        self.bounds.get(group..group + 2).map_or(&[], |ends| &self.rows[ends[0]..ends[1]])
    }
}

/// About the most bytes that one of the batch's rows has in text and lists.
fn longest_row(batch: &RecordBatch) -> usize {
    let longest = |array: &ArrayRef| match array.as_string_opt::<i32>() {
        Some(texts) => texts.offsets().lengths().max().unwrap_or(0),
        None if let Some(texts) = array.as_string_opt::<i64>() => {
            texts.offsets().lengths().max().unwrap_or(0)
        }
        None if array.data_type().is_primitive() => 0,
        None => array.get_buffer_memory_size() / array.len().max(1),
    };
    batch.columns().iter().map(longest).sum()
}

impl Joined {
    pub(crate) fn new(
        sides: [OperatorInput; 2],
        keys: Vec<([String; 2], DataType)>,
        keeps_unmatched: bool,
        columns: Vec<(&str, Taken)>,
    ) -> Result<Self> {
        let typed = columns.iter().map(|(name, taken)| {
            let data_type = match taken {
                Taken::Left(own) => sides[0].type_of(own)?,
                Taken::Right(own) => sides[1].type_of(own)?,
                Taken::Key(number) => &keys[*number].1,
            };
            Ok((*name, data_type))
        });
        let schema = schema_of(typed.collect::<Result<Vec<_>>>()?.into_iter());
        let columns = columns.into_iter().map(|(_, taken)| taken).collect();
        Ok(Self { sides, keys, keeps_unmatched, columns, schema })
    }

    fn keys_of(&self, side: usize, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.keys
            .iter()
            .map(|(names, to)| cast(&batch[names[side].as_str()], &long_type(to)))
            .collect()
    }

    fn groups_of(&self, right: &RecordBatch) -> Result<(Groups, Vec<usize>)> {
        let mut groups = Groups::default();
        let numbers = groups.of(&self.keys_of(1, right)?, right.num_rows())?;
        Ok((groups, numbers))
    }

    /// The result for one batch of the left side.
    fn probe(
        self: Arc<Self>,
        held: Arc<BuildSide>,
        groups: &mut Groups,
        left: RecordBatch,
    ) -> Result<Stream> {
        if groups.count() > 2 * held.rows.len() + MOST_STRANGERS {
            *groups = self.groups_of(&held.batch)?.0;
        }
        let keys = self.keys_of(0, &left)?;
        let numbers = groups.of(&keys, left.num_rows())?;
        let repeated = held.longest_row + if held.has_repeats { longest_row(&left) } else { 0 };
        let most = (MOST_BYTES / repeated.max(1)).clamp(1, MOST_ROWS.max(numbers.len()));
        let (mut row, mut given) = (0, 0);
        Ok(Box::new(std::iter::from_fn(move || {
            let room = numbers.len().checked_sub(row).filter(|room| *room > 0)?.min(most);
            let (mut lefts, mut rights) =
                (Vec::with_capacity(room), UInt64Builder::with_capacity(room));
            while row < numbers.len() && lefts.len() < most {
                let matches = held.matches(numbers[row]);
                match matches.get(given) {
                    Some(right) => rights.append_value(*right),
                    None if self.keeps_unmatched => rights.append_null(),
                    None => {
                        row += 1;
                        continue;
                    }
                }
                lefts.push(row as u32);
                (row, given) =
                    if given + 1 < matches.len() { (row, given + 1) } else { (row + 1, 0) };
            }
            let is_each_once = lefts.iter().copied().eq(0..numbers.len() as u32);
            let (lefts, rights) = (UInt32Array::from(lefts), rights.finish());
            let of_left = |array: &ArrayRef| match is_each_once {
                true => Ok(Arc::clone(array)),
                false => take(array, &lefts, None),
            };
            let columns = self.columns.iter().map(|taken| match taken {
                Taken::Left(name) => of_left(&left[name.as_str()]),
                Taken::Key(number) => of_left(&keys[*number]),
                Taken::Right(name) => take(&held.batch[name.as_str()], &rights, None),
            });
            let columns = columns.map(|column| usual(&column?)).collect::<Result<_>>();
            Some(columns.and_then(|columns| batch_of(&self.schema, columns, lefts.len())))
        })))
    }
}

impl Operator for Joined {
    fn describe(&self) -> String {
        let keys: Vec<_> = self.keys.iter().map(|([left, _], _)| left.as_str()).collect();
        let kind = if self.keeps_unmatched { "Left" } else { "Inner" };
        format!("{kind}Join({})", keys.join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, run: &Run) -> Result<Stream> {
        let schema = long_schema(&self.sides[1].schema);
        let parts = self.sides[1].batches(run)?.map(|batch| long_batch(&batch?, &schema));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let batch = concat_batches(&schema, &parts).map_err(|cause| {
            Error::plan(format!("cannot hold the right side of a join in memory: {cause}"))
                .hint("with a memory_limit, a join spills to disk")
        })?;
        drop(parts);
        let (mut groups, mut numbers) = self.groups_of(&batch)?;
        let ByGroup { rows, bounds } = ByGroup::sort(&mut numbers, groups.count());
        let (longest_row, has_repeats) = (longest_row(&batch), rows.len() > groups.count());
        let held = Arc::new(BuildSide { batch, rows, bounds, longest_row, has_repeats });
        Ok(Box::new(self.sides[0].batches(run)?.flat_map(move |left| {
            let (this, held) = (Arc::clone(&self), Arc::clone(&held));
            or_error(left.and_then(|left| this.probe(held, &mut groups, left)))
        })))
    }
}
