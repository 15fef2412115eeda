//! A quantile of each list, by linear interpolation. DataFusion's own rounds the weight to six digits.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};

/// `lists` are of floats, and each may have a `q` of its own.
pub(crate) fn of_lists(lists: Expr, q: Expr) -> Expr {
    let each = |arguments: &[ColumnarValue]| {
        let arguments = ColumnarValue::values_to_arrays(arguments)?;
        let pairs =
            arguments[0].as_list::<i32>().iter().zip(arguments[1].as_primitive::<Float64Type>());
        let quantiles = pairs.map(|(list, q)| quantile(&list?, q?));
        Ok(ColumnarValue::Array(Arc::new(quantiles.collect::<Float64Array>())))
    };
    let input = vec![DataType::new_list(DataType::Float64, true), DataType::Float64];
    create_udf("quantile", input, DataType::Float64, Volatility::Immutable, Arc::new(each))
        .call(vec![lists, q])
}

fn quantile(list: &ArrayRef, q: f64) -> Option<f64> {
    let list = list.as_primitive::<Float64Type>();
    let mut values = match list.null_count() {
        0 => list.values().to_vec(),
        _ => list.iter().flatten().collect(),
    };
    let place = values.len().checked_sub(1)? as f64 * q.clamp(0.0, 1.0);
    let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let high =
        if place.fract() > 0.0 { above.iter().copied().min_by(f64::total_cmp) } else { None };
    // A median beside an infinity is that infinity, which interpolating would lose.
    let between =
        |high: f64| if q == 0.5 { low.midpoint(high) } else { low + (high - low) * place.fract() };
    Some(high.map_or(low, between)).filter(|q| !q.is_nan())
}
