//! The summary of one path, with those of the paths below it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Fields};
use tamis_expr::maps;
use tamis_run::{Error, Result};

use crate::values::Values;

/// A list has the path of its items, and a map is a list of its entries.
#[derive(Default)]
pub(crate) struct PathSummary {
    /// Values that are not null.
    pub count: u64,
    /// Parents that have any value here, or any item.
    pub filled: u64,
    /// The longest list.
    pub most_repeats: u64,
    pub values: Values,
    pub members: Vec<PathSummary>,
}

/// Those of a struct, or of the structs inside lists or a map. Any other type has none.
pub(crate) fn members_of(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(members) => members.clone(),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => members_of(item.data_type()),
        _ => Fields::empty(),
    }
}

impl PathSummary {
    pub(crate) fn new(data_type: &DataType) -> Self {
        let members = members_of(data_type);
        let members = members.iter().map(|member| Self::new(member.data_type()));
        Self { members: members.collect(), ..Self::default() }
    }

    /// Takes one value for each parent.
    pub(crate) fn add(&mut self, array: &ArrayRef, batch: u64) -> Result<()> {
        let mut values = without_nulls(array)?;
        let mut filled = None;
        while let Some(list) = as_list(&values)? {
            let lengths = || list.offsets().lengths();
            filled.get_or_insert_with(|| lengths().filter(|length| *length > 0).count());
            self.most_repeats = self.most_repeats.max(lengths().max().unwrap_or(0) as u64);
            let (first, end) = (list.offsets()[0] as usize, list.offsets()[list.len()] as usize);
            values = without_nulls(&list.values().slice(first, end - first))?;
        }
        self.most_repeats = self.most_repeats.max(u64::from(!values.is_empty()));
        self.filled += filled.unwrap_or(values.len()) as u64;
        self.count += values.len() as u64;
        let Some(all) = values.as_struct_opt() else { return self.values.add(&values, batch) };
        let mut members = self.members.iter_mut().zip(all.columns());
        members.try_for_each(|(member, column)| member.add(column, batch))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.filled += other.filled;
        self.most_repeats = self.most_repeats.max(other.most_repeats);
        self.values.merge(other.values);
        self.members.iter_mut().zip(other.members).for_each(|(own, other)| own.merge(other));
    }
}

fn without_nulls(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(Arc::clone(array));
    };
    filter(array, &BooleanArray::new(nulls.into_inner(), None)).map_err(Error::from)
}

pub(crate) fn as_list(array: &ArrayRef) -> Result<Option<ListArray>> {
    Ok(match array.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let list = cast(array, &DataType::List(Arc::clone(item)))?;
            Some(list.as_list().clone())
        }
        DataType::Map(..) => Some(maps::entries(array.as_map())),
        _ => None,
    })
}
