//! DataFusion holds every row for a window whose frame reaches the end of its partition. One that
//! only reaches back to the start holds none, so such a window is given that form.

use arrow::datatypes::DataType::Int64;
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf};
use datafusion::functions_window::rank::dense_rank_udwf;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, Window, WindowFrame, WindowFrameBound,
    WindowFrameUnits, cast, ident,
};

use super::{Names, UNORDERED, columns_of, ignores_nulls, is_whole, places};

/// The same window without a frame that reaches the end, if any of its calls can do without.
pub(super) fn from_the_start(
    window: &Window,
    names: &mut Names,
) -> DataFusionResult<Option<LogicalPlan>> {
    let mut rows = LogicalPlanBuilder::from(window.input.clone());
    let (mut outputs, mut has_changed) = (columns_of(&window.input), false);
    for expr in &window.window_expr {
        let name = expr.schema_name().to_string();
        let calls = match expr.clone().unalias() {
            Expr::WindowFunction(call) if call.params.window_frame.end_bound.is_unbounded() => {
                shortened(&call).map(|call| (None, call)).or_else(|| reversed(*call, names))
            }
            _ => None,
        };
        has_changed |= calls.is_some();
        rows = match calls {
            Some((Some(numbers), call)) => {
                rows.window([numbers])?.window([Expr::from(call).alias(&name)])?
            }
            Some((None, call)) => rows.window([Expr::from(call).alias(&name)])?,
            None => rows.window([expr.clone()])?,
        };
        outputs.push(ident(name));
    }
    has_changed.then(|| rows.project(outputs)?.build()).transpose()
}

/// The nth value of a partition is no more than n - 1 rows after any of its rows.
fn shortened(call: &WindowFunction) -> Option<WindowFunction> {
    let rows_after = match (call.fun.name(), &call.params.args[..]) {
        _ if !is_whole(&call.params.window_frame) || ignores_nulls(&call.params) => return None,
        ("first_value", _) => 0,
        ("nth_value", [_, Expr::Literal(ScalarValue::Int64(Some(n @ 1..)), _)]) => *n as u64 - 1,
        _ => return None,
    };
    let mut call = call.clone();
    call.params.window_frame = WindowFrame::new_bounds(
        WindowFrameUnits::Rows,
        WindowFrameBound::Preceding(ScalarValue::UInt64(None)),
        WindowFrameBound::Following(ScalarValue::UInt64(Some(rows_after))),
    );
    Some(call)
}

/// The call over the rows in the opposite order, after the one that numbers them for it.
fn reversed(mut call: WindowFunction, names: &mut Names) -> Option<(Option<Expr>, WindowFunction)> {
    let is_whole = is_whole(&call.params.window_frame);
    call.fun = match call.fun.name() {
        "last_value" if is_whole && !ignores_nulls(&call.params) => {
            call.params.window_frame = WindowFrame::new(Some(true)).reverse();
            first_value_udwf().into()
        }
        _ if is_whole => return None,
        "first_value" => last_value_udwf().into(),
        "last_value" => first_value_udwf().into(),
        name if UNORDERED.contains(&name) => call.fun.clone(),
        _ => return None,
    };
    let params = &mut call.params;
    params.window_frame = params.window_frame.reverse();
    let numbering = match (params.window_frame.units, &params.window_frame.end_bound) {
        (WindowFrameUnits::Rows, _) => row_number_udwf(),
        (WindowFrameUnits::Groups, _) | (_, WindowFrameBound::CurrentRow) => dense_rank_udwf(),
        // A distance is between the values themselves.
        _ => {
            params.order_by = params.order_by.iter().map(SortExpr::reverse).collect();
            return Some((None, call));
        }
    };
    // Numbers turn ties round too. They are negated, which is checked and so hidden from the
    // optimizer: it would save a descending sort by turning the frame back.
    let place = names.fresh();
    let backward = Expr::Negative(Box::new(cast(ident(&place), Int64))).sort(true, false);
    let order = std::mem::replace(&mut params.order_by, vec![backward]);
    let numbers = places(numbering, params.partition_by.clone(), order).alias(place);
    Some((Some(numbers), call))
}
