//! A quantile of each list, by linear interpolation. DataFusion's own rounds the weight to six digits.

use std::borrow::Cow;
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
    let all: Cow<[f64]> = match list.null_count() {
        0 => list.values()[..].into(),
        _ => list.iter().flatten().collect(),
    };
    let place = all.len().checked_sub(1)? as f64 * q.clamp(0.0, 1.0);
    let (below, mut values) = around(&all, place as usize).unwrap_or_else(|| (0, all.into_owned()));
    let (_, &mut low, above) =
        values.select_nth_unstable_by(place as usize - below, f64::total_cmp);
    let high =
        if place.fract() > 0.0 { above.iter().copied().min_by(f64::total_cmp) } else { None };
    // A median beside an infinity is that infinity, which interpolating would lose.
    let between =
        |high: f64| if q == 0.5 { low.midpoint(high) } else { low + (high - low) * place.fract() };
    Some(high.map_or(low, between)).filter(|q| !q.is_nan())
}

/// A few of many values, among which are those at `place` and after it in their order, and how many
/// are lower than those. A sample tells where to look, and None says that it was wrong.
fn around(values: &[f64], place: usize) -> Option<(usize, Vec<f64>)> {
    const SAMPLE: usize = 8192;
    const MARGIN: usize = 192;
    let step = Some(values.len() / SAMPLE).filter(|step| *step >= 8)?;
    let mut sample: Vec<_> = values.iter().copied().step_by(step).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let low = (place / step).checked_sub(MARGIN).map_or(f64::NEG_INFINITY, |at| sample[at]);
    let high = sample.get(place / step + MARGIN).copied().unwrap_or(f64::INFINITY);
    let (mut below, mut near) = (0, Vec::new());
    for some in values.chunks(256) {
        // Without a branch, which would be as hard to predict as the values.
        let (mut found, mut count) = ([0.0; 256], 0);
        for &value in some {
            below += usize::from(value < low);
            found[count % 256] = value;
            count += usize::from(low <= value) & usize::from(value <= high);
        }
        near.extend_from_slice(&found[..count]);
    }
    (below <= place && place + 1 < below + near.len()).then_some((below, near))
}
