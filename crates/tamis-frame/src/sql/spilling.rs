//! Rewrites what DataFusion holds in memory a whole partition or group at a time, as sorts, groups
//! and joins, which can use the disk. It works from the top down, so one rewrite may give work to
//! the next: a median needs a count over its partition, which in turn becomes a join.

mod frames;
mod grouping_sets;
mod spooled;

use std::sync::Arc;

use arrow::datatypes::DataType::{Float32, Float64, Int64, UInt64};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, NullEquality, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::functions_aggregate::count::{count, count_udaf};
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::functions_window::lead_lag::lead_udwf;
use datafusion::functions_window::rank::rank_udwf;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{
    Aggregate, AggregateUDF, Distinct, Expr, ExprSchemable, JoinType, LogicalPlan,
    LogicalPlanBuilder, SortExpr, Window, WindowFrame, WindowFunctionDefinition, WindowUDF, cast,
    ident, lit, when,
};

use super::lasting;

/// The aggregates that the order of the rows in a frame means nothing to.
const UNORDERED: [&str; 13] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "median",
    "percentile_cont",
    "var",
    "var_pop",
    "stddev",
    "stddev_pop",
    "bool_and",
    "bool_or",
];
/// The aggregates whose result is the same to the last bit, in whatever order the rows come.
const REPEATABLE: [&str; 3] = ["count", "min", "max"];

/// Takes a plan that is not analyzed yet, so that what it adds is coerced and checked too.
pub(super) fn rewritten(plan: LogicalPlan, state: &SessionState) -> DataFusionResult<LogicalPlan> {
    rewritten_with(plan, &mut Names { count: 0, state })
}

fn rewritten_with(plan: LogicalPlan, names: &mut Names) -> DataFusionResult<LogicalPlan> {
    let plan = plan.transform_down_with_subqueries(|node| {
        let new = match &node {
            // Its working table can be read only once in a turn.
            LogicalPlan::RecursiveQuery(_) => {
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Jump));
            }
            LogicalPlan::Window(window) if is_plain(&node)? => match joined(window, names)? {
                None => frames::from_the_start(window, names)?,
                join => join,
            },
            LogicalPlan::Aggregate(groups) if is_plain(&node)? => match &groups.group_expr[..] {
                [Expr::GroupingSet(sets)] => grouping_sets::united(groups, sets, names)?,
                _ => numbered(groups, names)?,
            },
            _ => None,
        };
        Ok(new.map_or(Transformed::no(node), Transformed::yes))
    })?;
    Ok(plan.data)
}

/// Names for the columns that are added.
struct Names<'a> {
    count: usize,
    /// For the parts of the query that are planned apart.
    state: &'a SessionState,
}

impl Names<'_> {
    fn fresh(&mut self) -> String {
        self.count += 1;
        format!("__spilling_{}", self.count)
    }
}

/// What a window function needs of its whole partition.
enum Whole {
    Aggregate(Box<Expr>),
    PercentRank,
    CumeDist,
    Ntile(i64),
}

fn whole_of(expr: &Expr) -> Option<(Whole, WindowFunctionParams)> {
    let Expr::WindowFunction(call) = expr.clone().unalias() else { return None };
    let WindowFunction { fun, params } = *call;
    let is_whole = is_whole(&params.window_frame);
    let aggregate = |function: Arc<AggregateUDF>, order: &[SortExpr]| {
        Whole::Aggregate(Box::new(Expr::AggregateFunction(AggregateFunction::new_udf(
            function,
            params.args.clone(),
            params.distinct,
            params.filter.clone(),
            order.to_vec(),
            params.null_treatment,
        ))))
    };
    let whole = match (&fun, fun.name(), &params.args[..]) {
        (WindowFunctionDefinition::AggregateUDF(function), name, _)
            if is_whole && (params.order_by.is_empty() || UNORDERED.contains(&name)) =>
        {
            aggregate(Arc::clone(function), &[])
        }
        (_, "first_value", _) if is_whole && ignores_nulls(&params) => {
            aggregate(first_value_udaf(), &params.order_by)
        }
        (_, "last_value", _) if is_whole && ignores_nulls(&params) => {
            aggregate(last_value_udaf(), &params.order_by)
        }
        (_, "percent_rank", []) => Whole::PercentRank,
        (_, "cume_dist", []) => Whole::CumeDist,
        (_, "ntile", [Expr::Literal(ScalarValue::Int64(Some(tiles)), _)]) if *tiles > 0 => {
            Whole::Ntile(*tiles)
        }
        _ => return None,
    };
    Some((whole, params))
}

fn is_whole(frame: &WindowFrame) -> bool {
    frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded()
}

fn ignores_nulls(params: &WindowFunctionParams) -> bool {
    params.null_treatment == Some(NullTreatment::IgnoreNulls)
}

/// The window as a join of its rows with one row of totals for each partition.
fn joined(window: &Window, names: &mut Names) -> DataFusionResult<Option<LogicalPlan>> {
    let Some((_, first)) = window.window_expr.iter().find_map(whole_of) else { return Ok(None) };
    // Windows only add columns, so the totals need not wait for those beneath.
    let mut source = &window.input;
    while let LogicalPlan::Window(beneath) = &**source {
        source = &beneath.input;
    }
    let (input, source) = if is_repeatable(source)? {
        (Arc::clone(&window.input), Arc::clone(source))
    } else {
        let Some(input) = repeatable(&window.input, names)? else { return Ok(None) };
        (Arc::clone(&input), input)
    };
    let mut rows = LogicalPlanBuilder::from(input);
    let (mut outputs, mut totals) = (columns_of(&window.input), Vec::new());
    for expr in &window.window_expr {
        let name = expr.schema_name().to_string();
        let whole = whole_of(expr).filter(|(_, own)| own.partition_by == first.partition_by);
        let Some((whole, WindowFunctionParams { partition_by, order_by, .. })) = whole else {
            rows = rows.window([expr.clone()])?;
            outputs.push(ident(name));
            continue;
        };
        let (total_name, place_name) = (names.fresh(), names.fresh());
        let (size, place) = (ident(&total_name), cast(ident(&place_name), Int64));
        let (function, order, value) = match whole {
            Whole::Aggregate(aggregate) => {
                totals.push((*aggregate).alias(&total_name));
                outputs.push(ident(total_name).alias(name));
                continue;
            }
            Whole::PercentRank => {
                let share = ratio(place - lit(1i64), size.clone() - lit(1i64));
                (rank_udwf(), order_by, when(size.gt(lit(1i64)), share).otherwise(lit(0f64))?)
            }
            // The rank from the end tells how many rows come later, without holding a row's peers.
            Whole::CumeDist => {
                let reversed: Vec<_> = order_by.iter().map(SortExpr::reverse).collect();
                (rank_udwf(), reversed, ratio(size.clone() - place + lit(1i64), size))
            }
            Whole::Ntile(tiles) => (row_number_udwf(), order_by, tile(place, size, tiles)?),
        };
        rows = rows.window([places(function, partition_by, order).alias(place_name)])?;
        totals.push(count(lit(1i64)).alias(total_name));
        outputs.push(value.alias(name));
    }
    let (mut keyed, mut groups) = (columns_of(rows.plan()), Vec::new());
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for key in first.partition_by.iter().filter(|key| !matches!(key, Expr::Literal(..))) {
        let (of_row, of_total) = (names.fresh(), names.fresh());
        keyed.push(key.clone().alias(&of_row));
        groups.push(key.clone().alias(&of_total));
        left.push(of_row);
        right.push(of_total);
    }
    let totals = LogicalPlanBuilder::from(source).aggregate(groups, totals)?;
    let both = match left.is_empty() {
        // A cross join holds its left side.
        true => totals.cross_join(rows.build()?)?,
        false => rows.project(keyed)?.join_detailed(
            totals.build()?,
            JoinType::Left,
            (left, right),
            None,
            NullEquality::NullEqualsNull,
        )?,
    };
    both.project(outputs)?.build().map(Some)
}

/// The aggregate over numbered rows, of which a median sees only the middle one or two, a
/// percentile only the one at its place, and a DISTINCT function only the first with each value.
fn numbered(aggregate: &Aggregate, names: &mut Names) -> DataFusionResult<Option<LogicalPlan>> {
    let Aggregate { input, group_expr, aggr_expr, .. } = aggregate;
    // DataFusion makes a GROUP BY of a lone count(DISTINCT column), which is faster than a sort.
    if let [Expr::AggregateFunction(call)] = &aggr_expr[..]
        && call.func.name() == "count"
        && call.params.filter.is_none()
        && matches!(&call.params.args[..], [Expr::Column(_)])
    {
        return Ok(None);
    }
    let keys: Vec<_> = group_expr.iter().map(|key| key.clone().unalias()).collect();
    let mut rows = LogicalPlanBuilder::from(Arc::clone(input));
    let (mut calls, mut sizes) = (aggr_expr.clone(), Vec::new());
    for expr in &mut calls {
        let Expr::AggregateFunction(mut call) = expr.clone().unalias() else { continue };
        let [argument, others @ ..] = &call.params.args[..] else { continue };
        let mut value = match &call.params.filter {
            Some(filter) => when((**filter).clone(), argument.clone()).end()?,
            None => argument.clone(),
        };
        let place_name = names.fresh();
        let place = cast(ident(&place_name), Int64);
        let (size_name, next_name) = (names.fresh(), names.fresh());
        let mut count_values = |value: &Expr| {
            let mut size = WindowFunction::new(count_udaf(), vec![value.clone()]);
            size.params.partition_by = keys.clone();
            sizes.push(Expr::from(size).alias(&size_name));
            ident(&size_name)
        };
        let (order, own_type) =
            (vec![value.clone().sort(true, false)], value.get_type(input.schema())?);
        let (numbers, is_seen) = match (call.func.name(), call.params.distinct, others) {
            ("median", false, []) if !is_correlated(input) => {
                let (twice, size) = (place * lit(2i64), count_values(&value));
                let is_middle = twice.between(size.clone(), size + lit(2i64));
                (places(row_number_udwf(), keys.clone(), order), is_middle)
            }
            ("percentile_cont", false, [Expr::Literal(ScalarValue::Float64(Some(share)), _)])
                if (own_type.is_integer() || matches!(own_type, Float32 | Float64))
                    && !is_correlated(input) =>
            {
                let is_descending = call.params.order_by.iter().any(|key| !key.asc);
                let share = if is_descending { 1.0 - share } else { *share };
                let last = cast(count_values(&value) - lit(1i64), Float64);
                // How far the percentile is from this row towards the next.
                let past = last * lit(share) - cast(place - lit(1i64), Float64);
                let low = cast(value, Float64);
                let next = in_order(lead_udwf(), vec![low.clone()], keys.clone(), order.clone());
                rows = rows.window([next.alias(&next_name)])?;
                let between = low.clone() + (ident(next_name) - low.clone()) * past.clone();
                let result = when(past.clone().gt(lit(0f64)), between).otherwise(low)?;
                value = if own_type == Float32 { cast(result, Float32) } else { result };
                let is_at = past.clone().gt_eq(lit(0f64)).and(past.lt(lit(1f64)));
                (places(row_number_udwf(), keys.clone(), order), is_at)
            }
            ("count" | "sum" | "avg", true, []) => {
                let alike = keys.iter().chain([&value]).cloned().collect();
                (places(row_number_udwf(), alike, Vec::new()), place.eq(lit(1i64)))
            }
            _ => continue,
        };
        rows = rows.window([numbers.alias(place_name)])?;
        call.params.args[0] = value;
        call.params.order_by.clear();
        call.params.distinct = false;
        call.params.filter = Some(Box::new(is_seen));
        let name = expr.schema_name().to_string();
        *expr = Expr::AggregateFunction(call).alias(name);
    }
    if calls == *aggr_expr {
        return Ok(None);
    }
    let rows = if sizes.is_empty() { rows } else { rows.window(sizes)? };
    rows.aggregate(group_expr.clone(), calls)?.build().map(Some)
}

/// A call of `rank` or `row_number`, which hold no rows.
fn places(function: Arc<WindowUDF>, keys: Vec<Expr>, order: Vec<SortExpr>) -> Expr {
    in_order(function, Vec::new(), keys, order)
}

fn in_order(
    function: Arc<WindowUDF>,
    arguments: Vec<Expr>,
    keys: Vec<Expr>,
    order: Vec<SortExpr>,
) -> Expr {
    let mut call = WindowFunction::new(function, arguments);
    call.params.partition_by = keys;
    call.params.order_by = order;
    call.params.window_frame = WindowFrame::new(Some(true));
    Expr::from(call)
}

fn ratio(part: Expr, whole: Expr) -> Expr {
    cast(part, Float64) / cast(whole, Float64)
}

/// The rows that are left over go one each to the first tiles.
fn tile(place: Expr, size: Expr, tiles: i64) -> DataFusionResult<Expr> {
    let (short, left_over) = (size.clone() / lit(tiles), size % lit(tiles));
    let (before, long) = (place - lit(1i64), short.clone() + lit(1i64));
    let is_long = before.clone().lt(left_over.clone() * long.clone());
    let index = when(is_long, before.clone() / long).otherwise((before - left_over) / short)?;
    Ok(cast(index + lit(1i64), UInt64))
}

fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    lasting(plan.schema()).map(Expr::from).collect()
}

/// The plan with the names and tables that the columns of `schema` have, in their order.
fn named_as(plan: LogicalPlanBuilder, schema: &DFSchema) -> DataFusionResult<LogicalPlan> {
    let columns = columns_of(plan.plan()).into_iter().zip(lasting(schema));
    let columns = columns
        .map(|(column, (table, field))| column.alias_qualified(table.cloned(), field.name()));
    plan.project(columns.collect::<Vec<_>>())?.build()
}

/// Whether it is a subquery that reads the row of an outer query.
fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

/// The plan in a form that gives the same rows at each reading, if it has one.
fn repeatable(
    plan: &Arc<LogicalPlan>,
    names: &mut Names,
) -> DataFusionResult<Option<Arc<LogicalPlan>>> {
    if is_correlated(plan) {
        return Ok(None);
    }
    let is_same = is_repeatable(plan)?;
    Ok(Some(if is_same { Arc::clone(plan) } else { Arc::new(spooled::spooled(plan, names)?) }))
}

/// Whether the node's own expressions depend on nothing but its input, and so can be copied.
fn is_plain(node: &LogicalPlan) -> DataFusionResult<bool> {
    let has_subquery = node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))?;
    Ok(has_subquery != TreeNodeRecursion::Stop && !varies(node))
}

fn varies(node: &LogicalPlan) -> bool {
    node.expressions().iter().any(|expr| expr.is_volatile() || expr.contains_outer())
}

/// Whether a second reading is sure to give the same rows. A LIMIT or a window may break ties
/// another way, and a sum of floats may round another way.
fn is_repeatable(plan: &LogicalPlan) -> DataFusionResult<bool> {
    let is_exact = |expr: &Expr| match expr {
        Expr::AggregateFunction(call) => REPEATABLE.contains(&call.func.name()),
        _ => false,
    };
    let walk = plan.apply_with_subqueries(|node| {
        let is_same = match node {
            LogicalPlan::Aggregate(groups) => groups.aggr_expr.iter().all(is_exact),
            LogicalPlan::Sort(sort) => sort.fetch.is_none(),
            LogicalPlan::TableScan(_)
            | LogicalPlan::Values(_)
            | LogicalPlan::EmptyRelation(_)
            | LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Subquery(_)
            | LogicalPlan::SubqueryAlias(_) => true,
            _ => false,
        };
        Ok(if is_same && !varies(node) {
            TreeNodeRecursion::Continue
        } else {
            TreeNodeRecursion::Stop
        })
    })?;
    Ok(walk != TreeNodeRecursion::Stop)
}
