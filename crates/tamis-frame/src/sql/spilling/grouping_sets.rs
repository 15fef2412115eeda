//! ROLLUP, CUBE and GROUPING SETS as a union of plain groupbys, whose rows can be numbered.

use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::utils::enumerate_grouping_sets;
use datafusion::logical_expr::{
    Aggregate, Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, cast, ident, lit,
};

use super::{Names, named_as, repeatable};
use crate::sql::lasting;

/// None unless some call holds the values of its group.
pub(super) fn united(
    aggregate: &Aggregate,
    sets: &GroupingSet,
    names: &mut Names,
) -> DataFusionResult<Option<LogicalPlan>> {
    let calls: Vec<_> = aggregate.aggr_expr.iter().map(|call| call.clone().unalias()).collect();
    if !calls.iter().any(holds_values) {
        return Ok(None);
    }
    let Some(input) = repeatable(&aggregate.input, names)? else { return Ok(None) };
    let keys = sets.distinct_expr();
    // The columns are the keys, and then the calls.
    let columns = lasting(&aggregate.schema).zip(keys.iter().copied().chain(&calls));
    let columns: Vec<_> = columns.map(|((_, field), expr)| (field, expr, names.fresh())).collect();
    let mut union: Option<LogicalPlanBuilder> = None;
    for set in each_of(sets)? {
        let (mut groups, mut totals, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for (field, expr, name) in &columns {
            let constant = |value: Expr| cast(value, field.data_type().clone()).alias(name);
            outputs.push(match *expr {
                Expr::AggregateFunction(call) if call.func.name() == "grouping" => {
                    let add_bit = |bits: i64, key: &Expr| 2 * bits + i64::from(!set.contains(key));
                    constant(lit(call.params.args.iter().fold(0, add_bit)))
                }
                key if keys.contains(&key) && !set.contains(key) => {
                    constant(lit(ScalarValue::Null))
                }
                own => {
                    let list = if set.contains(own) { &mut groups } else { &mut totals };
                    list.push(own.clone().alias(name));
                    ident(name)
                }
            });
        }
        let part = LogicalPlanBuilder::from(input.clone()).aggregate(groups, totals)?;
        // A total of no rows is still a row, so a filter on the constants must not move beneath it.
        let part = if set.is_empty() { part.limit(0, Some(1))? } else { part };
        let part = part.project(outputs)?;
        union = Some(match union {
            Some(others) => others.union(part.build()?)?,
            None => part,
        });
    }
    union.map(|union| named_as(union, &aggregate.schema)).transpose()
}

fn holds_values(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(call)
        if call.params.distinct || ["median", "percentile_cont"].contains(&call.func.name()))
}

fn each_of(sets: &GroupingSet) -> DataFusionResult<Vec<Vec<Expr>>> {
    // DataFusion spells out a product of sets, so they are multiplied by the empty one.
    let factors = [sets.clone(), GroupingSet::GroupingSets(vec![Vec::new()])];
    Ok(match enumerate_grouping_sets(factors.map(Expr::GroupingSet).to_vec())?.pop() {
        Some(Expr::GroupingSet(GroupingSet::GroupingSets(each))) => each,
        _ => Vec::new(),
    })
}
