//! Work that shrinks each chunk on the thread that scanned it, so that a query engine sees few rows.
//! A chunk may yet be thrown away, so no result depends on any other chunk.

mod codes;
mod leaders;
mod total;
mod totals;

pub use leaders::Leaders;
pub use total::Total;
pub use totals::{Part, Totals};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};

/// Integers in the order of the values, for types that are whole numbers underneath.
fn as_whole(array: &ArrayRef) -> Option<Int64Array> {
    let found = array.data_type();
    let is_whole = (found.is_integer() && found != &DataType::UInt64)
        || matches!(
            found,
            DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::Duration(_)
        );
    Some(
        cast(is_whole.then_some(array)?, &DataType::Int64)
            .ok()?
            .as_primitive::<Int64Type>()
            .clone(),
    )
}

/// The rows of one group after another, and where each group starts and ends among them.
/// Each of `numbers` turns from a row's group into its place there.
pub fn together(numbers: &mut [usize], groups: usize) -> (Vec<u64>, Vec<usize>) {
    let mut bounds = vec![0; groups + 1];
    numbers.iter().for_each(|group| bounds[group + 1] += 1);
    (1..bounds.len()).for_each(|group| bounds[group] += bounds[group - 1]);
    let (mut next, mut rows) = (bounds.clone(), vec![0; numbers.len()]);
    for (row, number) in (0..).zip(numbers) {
        let place = &mut next[*number];
        (rows[*place], *number) = (row, *place);
        *place += 1;
    }
    (rows, bounds)
}
