//! The values of each group in the order of their rows. Threads gather them in any order, each
//! with its position, which is far cheaper than DataFusion's own ordered aggregate.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Int64Array, ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};

/// `lists` of `item`, each ordered by its list of `positions`. A group of no rows has an empty one.
pub(crate) fn in_order(lists: Expr, positions: Expr, item: &DataType) -> Expr {
    let each = |arguments: &[ColumnarValue]| -> DataFusionResult<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(arguments)?;
        let (lists, positions) = (arguments[0].as_list::<i32>(), arguments[1].as_list::<i32>());
        let all_positions = positions.values().as_primitive::<Int64Type>().values();
        let (mut order, mut lengths) = (Vec::<u32>::new(), Vec::with_capacity(lists.len()));
        for row in 0..lists.len() {
            let length = if lists.is_valid(row) { lists.value_length(row) as u32 } else { 0 };
            let start = lists.value_offsets()[row] as u32;
            let own = &all_positions[positions.value_offsets()[row] as usize..];
            let before = order.len();
            order.extend(start..start + length);
            order[before..].sort_by_key(|at| own[(at - start) as usize]);
            lengths.push(length as usize);
        }
        let items = take(lists.values(), &UInt32Array::from(order), None)?;
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(ColumnarValue::Array(Arc::new(ListArray::new(field, offsets, items, None))))
    };
    let list = DataType::new_list(item.clone(), true);
    let input = vec![list.clone(), DataType::new_list(DataType::Int64, true)];
    create_udf("in_order", input, list, Volatility::Immutable, Arc::new(each))
        .call(vec![lists, positions])
}

/// Of each list of floats: in how many pairs the earlier item is the greater. Nulls are left out.
pub(crate) fn inversions(lists: Expr) -> Expr {
    let each = |arguments: &[ColumnarValue]| -> DataFusionResult<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(arguments)?;
        let counts = arguments[0].as_list::<i32>().iter().map(|list| {
            let mut values: Vec<_> = list?.as_primitive::<Float64Type>().iter().flatten().collect();
            Some(sort_counting_inversions(&mut values, &mut Vec::new()))
        });
        Ok(ColumnarValue::Array(Arc::new(counts.collect::<Int64Array>())))
    };
    let input = vec![DataType::new_list(DataType::Float64, true)];
    create_udf("inversions", input, DataType::Int64, Volatility::Immutable, Arc::new(each))
        .call(vec![lists])
}

/// A merge sort, in which a value that moves ahead was inverted with each one that it passes.
fn sort_counting_inversions(values: &mut [f64], first_half: &mut Vec<f64>) -> i64 {
    if values.len() < 2 {
        return 0;
    }
    let middle = values.len() / 2;
    let mut count = sort_counting_inversions(&mut values[..middle], first_half)
        + sort_counting_inversions(&mut values[middle..], first_half);
    first_half.clear();
    first_half.extend_from_slice(&values[..middle]);
    let (mut left, mut right) = (0, middle);
    while left < middle {
        let to = left + right - middle;
        if right < values.len() && values[right] < first_half[left] {
            values[to] = values[right];
            count += (middle - left) as i64;
            right += 1;
        } else {
            values[to] = first_half[left];
            left += 1;
        }
    }
    count
}
