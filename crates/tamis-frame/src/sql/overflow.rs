//! Makes integer arithmetic and sums fail on overflow, where DataFusion would wrap.

mod chain;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Window,
    binary_expr, cast, lit, when,
};
use tamis_expr::{Function, col};
use tamis_plan::{Missing, Stage};
use tamis_run::BatchProgram;

use super::lasting;
use crate::session::external;

pub(super) fn checked(plan: LogicalPlan) -> DataFusionResult<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let plan = plan.map_expressions(|expr| {
        let name = names.save(&expr);
        let checked = expr.transform_up(|expr| checked_arithmetic(expr, &schema))?;
        Ok(checked.update_data(|expr| name.restore(expr)))
    })?;
    let wide = match &plan.data {
        LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. }) => {
            let Some(sums) = with_wide_sums(aggr_expr, &schema)? else { return Ok(plan) };
            LogicalPlan::Aggregate(Aggregate::try_new(Arc::clone(input), group_expr.clone(), sums)?)
        }
        LogicalPlan::Window(Window { input, window_expr, .. }) => {
            let Some(sums) = with_wide_sums(window_expr, &schema)? else { return Ok(plan) };
            LogicalPlan::Window(Window::try_new(sums, Arc::clone(input))?)
        }
        _ => return Ok(plan),
    };
    // Casting a sum back to its type is the check.
    let columns = lasting(plan.data.schema()).zip(lasting(wide.schema()));
    let columns = columns.map(|((table, field), column)| {
        cast(Expr::from(column), field.data_type().clone())
            .alias_qualified(table.cloned(), field.name())
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::new(wide).project(columns)?.build().map(Transformed::yes)
}

/// The expressions, adding 64-bit integers as decimals; None if none does.
fn with_wide_sums(exprs: &[Expr], schema: &DFSchema) -> DataFusionResult<Option<Vec<Expr>>> {
    let widen = |mut expr: Expr| {
        let argument = match &mut expr {
            Expr::AggregateFunction(call) if call.func.name() == "sum" => {
                call.params.args.first_mut()
            }
            Expr::WindowFunction(call) if call.fun.name() == "sum" => call.params.args.first_mut(),
            _ => None,
        };
        let can_wrap = |argument: &&mut Expr| {
            matches!(argument.get_type(schema), Ok(DataType::Int64 | DataType::UInt64))
        };
        let Some(argument) = argument.filter(can_wrap) else { return Ok(Transformed::no(expr)) };
        *argument = cast(argument.clone(), DataType::Decimal128(20, 0));
        Ok(Transformed::yes(expr))
    };
    let (mut wide, mut has_changed) = (Vec::new(), false);
    for expr in exprs {
        let Transformed { data, transformed, .. } = expr.clone().transform_up(widen)?;
        wide.push(if transformed {
            data.unalias().alias(expr.schema_name().to_string())
        } else {
            data
        });
        has_changed |= transformed;
    }
    Ok(has_changed.then_some(wide))
}

/// A shift by the integer's whole width leaves 0, where DataFusion would wrap the count.
fn shifted_right(
    shift: &Expr,
    sides: [&Expr; 2],
    schema: &DFSchema,
) -> DataFusionResult<Transformed<Expr>> {
    let ([value, count], result) = (sides, shift.get_type(schema)?);
    let Some(bytes) = result.primitive_width() else { return Ok(Transformed::no(shift.clone())) };
    let is_beyond = count.clone().not_between(lit(0i64), lit(8 * bytes as i64 - 1));
    let zero = binary_expr(value.clone(), Operator::BitwiseAnd, cast(lit(0i64), result));
    when(is_beyond, zero).otherwise(shift.clone()).map(Transformed::yes)
}

fn checked_arithmetic(expr: Expr, schema: &DFSchema) -> DataFusionResult<Transformed<Expr>> {
    let zero = lit(0i64);
    let (function, sides) = match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Plus => (Function::Add, [&**left, &**right]),
            Operator::Minus => (Function::Subtract, [&**left, &**right]),
            Operator::Multiply => (Function::Multiply, [&**left, &**right]),
            Operator::BitwiseShiftLeft => (Function::Power, [&**left, &**right]),
            Operator::BitwiseShiftRight => {
                return shifted_right(&expr, [&**left, &**right], schema);
            }
            _ => return Ok(Transformed::no(expr)),
        },
        Expr::Negative(input) => (Function::Subtract, [&zero, &**input]),
        _ => return Ok(Transformed::no(expr)),
    };
    let Some(result) = integer_result(&expr, schema) else { return Ok(Transformed::no(expr)) };
    // A narrow result is worked out in 64 bits, and casting it back is the check.
    let is_shift = function == Function::Power;
    let wide =
        if result == DataType::UInt64 && !is_shift { DataType::UInt64 } else { DataType::Int64 };
    let name = match expr.column_refs().iter().map(|column| &column.name).min() {
        Some(column) => column.clone(),
        None => "a constant".to_owned(),
    };
    let [left, right] = [name.clone(), format!("{name}'")];
    let computed = match is_shift {
        true => {
            col(&left).call(Function::Multiply, [tamis_expr::lit(2).call(function, [col(&right)])])
        }
        false => col(&left).call(function, [col(&right)]),
    };
    let stages = [
        Stage::With(vec![(name.clone(), computed.cast(result))]),
        Stage::Select(vec![name], Missing::Raise),
    ];
    let inputs =
        Schema::new([left, right].map(|name| Field::new(name, wide.clone(), true)).to_vec());
    let program = BatchProgram::bind(&stages, Arc::new(inputs)).map_err(external)?;
    Ok(Transformed::yes(chain::call(program, sides.map(Expr::clone))))
}

/// The type of an operation on integers, if it is an integer too.
fn integer_result(operation: &Expr, schema: &DFSchema) -> Option<DataType> {
    let integer = |side: &Expr| {
        chain::result_of(side).or_else(|| side.get_type(schema).ok()).filter(DataType::is_integer)
    };
    match operation {
        Expr::Negative(input) => integer(input.as_ref()),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            // The right side is the short one in a long sum, so it is the first to be asked.
            let right = integer(right.as_ref())?;
            let left = integer(left.as_ref())?;
            let result = BinaryTypeCoercer::new(&left, op, &right).get_result_type().ok();
            result.filter(DataType::is_integer)
        }
        _ => None,
    }
}
