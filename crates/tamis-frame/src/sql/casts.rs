//! Makes casts give what they do in DuckDB and PostgreSQL. DataFusion cuts off a fraction, and
//! takes the day that a time with an offset has in UTC.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeStringArray};
use arrow::compute::kernels::cast_utils::Parser;
use arrow::datatypes::{DataType, Date32Type, Float64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlan, TryCast, Volatility, cast, create_udf,
    lit,
};

pub(super) fn corrected(plan: LogicalPlan) -> DataFusionResult<Transformed<LogicalPlan>> {
    let schema = merge_schema(&plan.inputs());
    let names = NamePreserver::new(&plan);
    plan.map_expressions(|expr| {
        let name = names.save(&expr);
        let corrected = expr.transform_up(|expr| Ok(corrected_cast(expr, &schema)))?;
        Ok(corrected.update_data(|expr| name.restore(expr)))
    })
}

fn corrected_cast(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let (input, to) = match &mut expr {
        Expr::Cast(Cast { expr: input, field }) | Expr::TryCast(TryCast { expr: input, field }) => {
            (&mut **input, field.data_type().clone())
        }
        Expr::ScalarFunction(call) if call.name() == "to_date" && call.args.len() == 1 => {
            (&mut call.args[0], DataType::Date32)
        }
        _ => return Transformed::no(expr),
    };
    let Some(prepared) = prepared_for(&to, input, schema) else { return Transformed::no(expr) };
    *input = prepared;
    Transformed::yes(expr)
}

/// What to cast in place of `input`; None if DataFusion's cast of it is right.
fn prepared_for(to: &DataType, input: &Expr, schema: &DFSchema) -> Option<Expr> {
    let from = input.get_type(schema).ok()?;
    if to == &DataType::Date32 && from.is_string() {
        return Some(applied("written_day", written_day, input, DataType::LargeUtf8));
    }
    if !to.is_integer() {
        return None;
    }
    // A decimal's half goes away from zero, as in a cast to fewer digits. So does that of a
    // constant, which is a decimal in other databases.
    match (input, &from) {
        (Expr::Literal(ScalarValue::Float64(Some(value)), _), _) => Some(lit(value.round())),
        (_, DataType::Decimal256(..)) => Some(cast(input.clone(), DataType::Decimal256(76, 0))),
        _ if from.is_decimal() => Some(cast(input.clone(), DataType::Decimal128(38, 0))),
        _ if from.is_floating() => {
            Some(applied("round_half_even", round_half_even, input, DataType::Float64))
        }
        _ => None,
    }
}

/// A call of `kernel`, which takes and gives values of `data_type`.
fn applied(
    name: &str,
    kernel: fn(&ArrayRef) -> ArrayRef,
    input: &Expr,
    data_type: DataType,
) -> Expr {
    let invoke = move |arguments: &[ColumnarValue]| -> DataFusionResult<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        Ok(ColumnarValue::Array(kernel(&arrays[0])))
    };
    let takes = vec![data_type.clone()];
    create_udf(name, takes, data_type.clone(), Volatility::Immutable, Arc::new(invoke))
        .call(vec![cast(input.clone(), data_type)])
}

fn round_half_even(floats: &ArrayRef) -> ArrayRef {
    Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::round_ties_even))
}

/// Cuts the time off each text that has one. Other text is left for the cast to read or refuse.
fn written_day(texts: &ArrayRef) -> ArrayRef {
    const DAY: usize = "2025-03-31".len();
    let days = texts.as_string::<i64>().iter().map(|text| {
        let text = text?;
        let has_time = text.len() > DAY
            && text.as_bytes()[0].is_ascii_digit()
            && Date32Type::parse(text).is_some();
        if has_time { text.get(..DAY) } else { Some(text) }
    });
    Arc::new(days.collect::<LargeStringArray>())
}
