//! Rewrites what DataFusion holds in memory a whole partition or group at a time, as sorts, groups
//! and joins, which can use the disk. It works from the top down, so one rewrite may give work to
//! the next: a median needs a count over its partition, which in turn becomes a join.

use std::sync::Arc;

use arrow::datatypes::DataType::{Float64, Int64, UInt64};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{NullEquality, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_aggregate::count::{count, count_udaf};
use datafusion::functions_window::rank::rank_udwf;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, JoinType, LogicalPlan, LogicalPlanBuilder, SortExpr, Window,
    WindowFrame, WindowFunctionDefinition, WindowUDF, cast, ident, lit, when,
};

/// The aggregates that a window's ORDER BY means nothing to, once its frame is the partition.
const UNORDERED: [&str; 6] = ["count", "sum", "avg", "min", "max", "median"];
/// The aggregates whose result is the same to the last bit, in whatever order the rows come.
const REPEATABLE: [&str; 3] = ["count", "min", "max"];

/// Takes a plan that is not analyzed yet, so that what it adds is coerced and checked too.
pub(super) fn rewritten(plan: LogicalPlan) -> DataFusionResult<LogicalPlan> {
    let mut names = Names(0);
    let plan = plan.transform_down_with_subqueries(|node| {
        let new = match &node {
            // Its working table can be read only once in a turn.
            LogicalPlan::RecursiveQuery(_) => {
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Jump));
            }
            LogicalPlan::Window(window) if is_plain(&node)? => joined(window, &mut names)?,
            LogicalPlan::Aggregate(groups) if is_plain(&node)? => numbered(groups, &mut names)?,
            _ => None,
        };
        Ok(new.map_or(Transformed::no(node), Transformed::yes))
    })?;
    Ok(plan.data)
}

/// Names for the columns that are added.
struct Names(usize);

impl Names {
    fn fresh(&mut self) -> String {
        self.0 += 1;
        format!("__spilling_{}", self.0)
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
    let frame = &params.window_frame;
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    let whole = match (&fun, fun.name(), &params.args[..]) {
        (WindowFunctionDefinition::AggregateUDF(function), name, arguments)
            if is_whole && (params.order_by.is_empty() || UNORDERED.contains(&name)) =>
        {
            Whole::Aggregate(Box::new(Expr::AggregateFunction(AggregateFunction::new_udf(
                Arc::clone(function),
                arguments.to_vec(),
                params.distinct,
                params.filter.clone(),
                Vec::new(),
                params.null_treatment,
            ))))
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

/// The window as a join of its rows with one row of totals for each partition.
fn joined(window: &Window, names: &mut Names) -> DataFusionResult<Option<LogicalPlan>> {
    let Some((_, first)) = window.window_expr.iter().find_map(whole_of) else { return Ok(None) };
    // Windows only add columns, so the totals need not wait for those beneath.
    let mut source = &window.input;
    while let LogicalPlan::Window(beneath) = &**source {
        source = &beneath.input;
    }
    if !is_repeatable(source)? {
        return Ok(None);
    }
    let mut rows = LogicalPlanBuilder::from(Arc::clone(&window.input));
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
    let totals = LogicalPlanBuilder::from(Arc::clone(source)).aggregate(groups, totals)?;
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

/// The aggregate over numbered rows, of which a median sees only the middle one or two, and a
/// DISTINCT function only the first with each value.
fn numbered(aggregate: &Aggregate, names: &mut Names) -> DataFusionResult<Option<LogicalPlan>> {
    let Aggregate { input, group_expr, aggr_expr, .. } = aggregate;
    if group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
        return Ok(None);
    }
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
        let [argument] = &call.params.args[..] else { continue };
        let value = match &call.params.filter {
            Some(filter) => when((**filter).clone(), argument.clone()).end()?,
            None => argument.clone(),
        };
        let place_name = names.fresh();
        let place = cast(ident(&place_name), Int64);
        let (numbers, is_seen) = match (call.func.name(), call.params.distinct) {
            ("median", false) if is_repeatable(input)? => {
                let mut size = WindowFunction::new(count_udaf(), vec![value.clone()]);
                size.params.partition_by = keys.clone();
                let size_name = names.fresh();
                sizes.push(Expr::from(size).alias(&size_name));
                let (twice, size) = (place * lit(2i64), ident(size_name));
                let order = vec![value.clone().sort(true, false)];
                let is_middle = twice.between(size.clone(), size + lit(2i64));
                (places(row_number_udwf(), keys.clone(), order), is_middle)
            }
            ("count" | "sum" | "avg", true) => {
                let alike = keys.iter().chain([&value]).cloned().collect();
                (places(row_number_udwf(), alike, Vec::new()), place.eq(lit(1i64)))
            }
            _ => continue,
        };
        rows = rows.window([numbers.alias(place_name)])?;
        call.params.args = vec![value];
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
    let mut call = WindowFunction::new(function, Vec::new());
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
    plan.schema().columns().into_iter().map(Expr::Column).collect()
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
