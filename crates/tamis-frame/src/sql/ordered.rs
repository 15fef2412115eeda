//! Finds the tables' columns that a query orders.

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// A table's name, and one of its columns.
type TableColumn = (String, String);

/// Those that are sorted, or of which the least or the greatest is taken, as they are.
pub(super) fn ordered_columns(plan: &LogicalPlan) -> Outcome<Vec<TableColumn>> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|node| {
        let mut ordered = Vec::new();
        if let LogicalPlan::Sort(sort) = node {
            ordered.extend(sort.expr.iter().map(|key| key.expr.clone()));
        }
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                let (name, arguments, order) = match expr {
                    Expr::AggregateFunction(call) => {
                        (call.func.name(), &call.params.args, &call.params.order_by)
                    }
                    Expr::WindowFunction(call) => {
                        (call.fun.name(), &call.params.args, &call.params.order_by)
                    }
                    _ => return Ok(TreeNodeRecursion::Continue),
                };
                ordered.extend(order.iter().map(|key| key.expr.clone()));
                if matches!(name, "min" | "max") {
                    ordered.extend(arguments.iter().cloned());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        ordered.iter().for_each(|expr| trace(expr, node, &mut found));
        Ok(TreeNodeRecursion::Continue)
    })?;
    found.sort();
    found.dedup();
    Ok(found)
}

/// Adds where `expr` of `node` comes from, if it only names a column.
fn trace(expr: &Expr, node: &LogicalPlan, found: &mut Vec<TableColumn>) {
    match expr {
        Expr::Alias(alias) => trace(&alias.expr, node, found),
        Expr::Column(column) => {
            for input in node.inputs() {
                if let Some(position) = input.schema().maybe_index_of_column(column) {
                    trace_output(input, position, found);
                }
            }
        }
        _ => {}
    }
}

fn trace_output(node: &LogicalPlan, position: usize, found: &mut Vec<TableColumn>) {
    let column = Column::from(node.schema().qualified_field(position));
    match node {
        LogicalPlan::TableScan(scan) => {
            found.push((scan.table_name.table().to_owned(), column.name))
        }
        LogicalPlan::Projection(projection) => trace(&projection.expr[position], node, found),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            node.inputs().into_iter().for_each(|input| trace_output(input, position, found));
        }
        _ => trace(&Expr::Column(column), node, found),
    }
}
