//! Finds what a query orders, compares or takes the day of, and the tables' columns that this
//! comes from.

use arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, LogicalPlan, Operator, TryCast};
use tamis_expr::Function;

use crate::Frame;
use crate::uncast::{Operand, Use, is_in_utc};

/// The functions that give one of their arguments as it is.
const CHOICES: [&str; 5] = ["coalesce", "nvl", "nullif", "greatest", "least"];
/// With one argument, these only remove spaces, which changes no number or date.
const TRIMS: [&str; 3] = ["btrim", "ltrim", "rtrim"];
/// The functions that give the value which their first argument has in some row.
const PICKS: [&str; 7] = ["min", "max", "first_value", "last_value", "nth_value", "lag", "lead"];
/// How the units of `date_part` and `date_trunc` start that do not depend on the day.
const SHORT_UNITS: [&str; 7] = ["hour", "minute", "second", "millis", "micro", "nano", "epoch"];

pub(super) fn uses(query: &LogicalPlan, tables: &[(String, Frame)]) -> DataFusionResult<Vec<Use>> {
    let mut found = Vec::new();
    query.apply_with_subqueries(|node| {
        let traced = |expr: &Expr| {
            let mut trace = Trace::new(query, tables, DataType::is_string);
            trace.expr(expr, node);
            (trace.operands, trace.route)
        };
        if let LogicalPlan::Sort(sort) = node {
            found.extend(sort.expr.iter().map(|key| Use::Ordered(traced(&key.expr).0)));
        }
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                found.extend(ordered_by(expr).into_iter().map(|key| Use::Ordered(traced(key).0)));
                if let Expr::SetComparison(set) = expr
                    && let Some(function) = ordering(set.op)
                {
                    let others = Expr::ScalarSubquery(set.subquery.clone());
                    let sides = [traced(&set.expr).0, traced(&others).0];
                    found.push(Use::Paired { function, sides, is_same_row: false });
                }
                for (function, sides) in compared_by(expr) {
                    let [(left, route), (right, other_route)] = sides.map(traced);
                    let is_same_row = route.is_some() && route == other_route;
                    found.push(Use::Paired { function, sides: [left, right], is_same_row });
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

/// The columns of times in UTC whose day, or a longer unit, the query takes.
pub(super) fn times_with_days(
    query: &LogicalPlan,
    tables: &[(String, Frame)],
) -> DataFusionResult<Vec<Operand>> {
    let mut trace = Trace::new(query, tables, is_in_utc);
    query.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                if let Some(time) = day_taken_of(expr) {
                    trace.expr(time, node);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(trace.operands)
}

fn day_taken_of(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
            (field.data_type() == &DataType::Date32).then_some(&**expr)
        }
        Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
            ("to_date" | "to_char", [time, ..]) => Some(time),
            ("date_part" | "date_trunc", [Expr::Literal(unit, _), time]) => {
                let unit = unit.try_as_str().flatten()?.to_lowercase();
                let is_short = SHORT_UNITS.iter().any(|short| unit.starts_with(short));
                if is_short { None } else { Some(time) }
            }
            _ => None,
        },
        _ => None,
    }
}

/// What an aggregate or a window sorts, or takes the least or the greatest of.
fn ordered_by(expr: &Expr) -> Vec<&Expr> {
    let (name, arguments, order) = match expr {
        Expr::AggregateFunction(call) => {
            (call.func.name(), &call.params.args, &call.params.order_by)
        }
        Expr::WindowFunction(call) => (call.fun.name(), &call.params.args, &call.params.order_by),
        _ => return Vec::new(),
    };
    let mut compared: Vec<_> = order.iter().map(|key| &key.expr).collect();
    if matches!(name, "min" | "max") {
        compared.extend(arguments);
    }
    compared
}

fn ordering(operator: Operator) -> Option<Function> {
    match operator {
        Operator::Lt => Some(Function::Less),
        Operator::LtEq => Some(Function::LessOrEqual),
        Operator::Gt => Some(Function::Greater),
        Operator::GtEq => Some(Function::GreaterOrEqual),
        _ => None,
    }
}

fn compared_by(expr: &Expr) -> Vec<(Function, [&Expr; 2])> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            ordering(*op).map(|function| (function, [&**left, &**right])).into_iter().collect()
        }
        Expr::Between(range) => vec![
            (Function::GreaterOrEqual, [&*range.expr, &*range.low]),
            (Function::LessOrEqual, [&*range.expr, &*range.high]),
        ],
        Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least") => {
            let mut pairs = Vec::new();
            for (at, later) in call.args.iter().enumerate() {
                pairs.extend(call.args[..at].iter().map(|one| (Function::Greater, [one, later])));
            }
            pairs
        }
        _ => Vec::new(),
    }
}

/// Follows an expression to the columns and texts that it may give unchanged.
struct Trace<'a> {
    query: &'a LogicalPlan,
    tables: &'a [(String, Frame)],
    /// Columns of other types are not followed.
    is_followed: fn(&DataType) -> bool,
    operands: Vec<Operand>,
    /// The input that was taken at each node. Equal routes lead to the same row of a table. None
    /// once a value comes from another row.
    route: Option<Vec<usize>>,
}

impl<'a> Trace<'a> {
    fn new(
        query: &'a LogicalPlan,
        tables: &'a [(String, Frame)],
        is_followed: fn(&DataType) -> bool,
    ) -> Self {
        Self { query, tables, is_followed, operands: Vec::new(), route: Some(Vec::new()) }
    }

    fn expr(&mut self, expr: &Expr, node: &LogicalPlan) {
        match expr {
            Expr::Alias(alias) => self.expr(&alias.expr, node),
            Expr::Column(column) => self.input(column, node),
            Expr::Literal(value, _) => {
                let text = value.try_as_str().flatten();
                self.operands.extend(text.map(|text| Operand::Constant(text.to_owned())));
            }
            Expr::Case(case) => {
                for result in
                    case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr)
                {
                    self.expr(result, node);
                }
            }
            Expr::ScalarFunction(call) if CHOICES.contains(&call.name()) => {
                call.args.iter().for_each(|argument| self.expr(argument, node));
            }
            Expr::ScalarFunction(call) if TRIMS.contains(&call.name()) && call.args.len() == 1 => {
                self.expr(&call.args[0], node);
            }
            Expr::AggregateFunction(call) if PICKS.contains(&call.func.name()) => {
                self.picked(&call.params.args, node);
            }
            Expr::WindowFunction(call) if PICKS.contains(&call.fun.name()) => {
                self.picked(&call.params.args, node);
            }
            Expr::ScalarSubquery(inner) if !inner.subquery.schema().fields().is_empty() => {
                self.route = None;
                self.output(&inner.subquery, 0);
            }
            Expr::OuterReferenceColumn(_, column) => self.outer(column),
            _ => {}
        }
    }

    fn picked(&mut self, arguments: &[Expr], node: &LogicalPlan) {
        self.route = None;
        if let Some(first) = arguments.first() {
            self.expr(first, node);
        }
    }

    /// A column that a subquery takes from a query around it.
    fn outer(&mut self, column: &Column) {
        self.route = None;
        let query = self.query;
        let walk = query.apply_with_subqueries(|node| {
            if node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))? == TreeNodeRecursion::Stop {
                // With no query to look in, a reference that leads back here ends.
                let inner = LogicalPlan::default();
                let mut trace = Trace::new(&inner, self.tables, self.is_followed);
                trace.input(column, node);
                self.operands.append(&mut trace.operands);
            }
            Ok(TreeNodeRecursion::Continue)
        });
        walk.expect("no step fails");
    }

    fn input(&mut self, column: &Column, node: &LogicalPlan) {
        for (number, input) in node.inputs().into_iter().enumerate() {
            if let Some(position) = input.schema().maybe_index_of_column(column) {
                if let Some(route) = &mut self.route {
                    route.push(number);
                }
                self.output(input, position);
            }
        }
    }

    fn output(&mut self, node: &LogicalPlan, position: usize) {
        let (table, field) = node.schema().qualified_field(position);
        if !(self.is_followed)(field.data_type()) {
            return;
        }
        let column = Column::from((table, field));
        match node {
            LogicalPlan::TableScan(scan) => {
                let table = self.tables.iter().find(|(name, _)| name == scan.table_name.table());
                let value = table.and_then(|(_, frame)| frame.column(&column.name));
                self.operands.extend(value.cloned().map(Operand::Value));
            }
            LogicalPlan::Projection(projection) => self.expr(&projection.expr[position], node),
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                node.inputs().into_iter().for_each(|input| self.output(input, position));
            }
            LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => {
                let is_named = |expr: &Expr| expr.schema_name().to_string() == column.name;
                match node.expressions().into_iter().find(is_named) {
                    Some(expr) => self.expr(&expr, node),
                    None => self.input(&column, node),
                }
            }
            _ => self.input(&column, node),
        }
    }
}
