//! A number for each value of any type, by which a change is noticed. It is no proof against intent.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use foldhash::quality::FixedState;

/// So few that the checksums of billions of rows can be added up.
const BITS: u32 = 30;

pub(crate) fn takes(data_type: &DataType) -> bool {
    RowConverter::supports_fields(&[SortField::new(data_type.clone())])
}

pub(crate) fn of_each(values: &ArrayRef) -> ArrayRef {
    let rows = RowConverter::new(vec![SortField::new(values.data_type().clone())])
        .and_then(|converter| converter.convert_columns(std::slice::from_ref(values)))
        .expect("typed as one that has a checksum");
    let hasher = FixedState::default();
    let sums = rows.iter().map(|row| (hasher.hash_one(row.data()) >> (64 - BITS)) as i64);
    Arc::new(Int64Array::from_iter_values(sums))
}
