//! A query's text as a statement that is shallow enough to plan.

use std::ops::ControlFlow;

use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr, VisitMut, VisitorMut};
use tamis_run::{Error, Result};

use crate::session::failed;

/// DataFusion plans and evaluates by recursion, and in more than linear time.
const DEEPEST_EXPRESSION: usize = 256;
const MOST_TABLES: usize = 256;
/// A chain of operators is as deep as it is long, and even dropping it recurses.
const STACK_PER_BYTE: usize = 512;

pub(super) struct Select {
    pub statement: Statement,
    pub is_ordered: bool,
    /// Table functions, such as `range(3)`, which DataFusion lists among the tables.
    pub calls: Vec<String>,
}

/// Calls `work` with the stack that a query of this length can need.
pub(super) fn with_stack_for<T>(query: &str, work: impl FnOnce() -> T) -> T {
    let needed = (query.len() * STACK_PER_BYTE).clamp(256 << 10, 1 << 30);
    stacker::maybe_grow(needed, needed + (8 << 20), work)
}

pub(super) fn parse(query: &str) -> Result<Select> {
    let no_select = || Error::plan("only a single SELECT can be run");
    let mut statements = DFParser::parse_sql(query).map_err(failed)?;
    if statements.len() > 1 {
        return Err(no_select());
    }
    let mut statement = statements.pop_front().ok_or_else(no_select)?;
    let Statement::Statement(inner) = &mut statement else { return Err(no_select()) };
    let ast::Statement::Query(query) = &mut **inner else { return Err(no_select()) };
    let mut walk = Walk::default();
    if let ControlFlow::Break(limit) = query.visit(&mut walk) {
        return Err(Error::plan(format!("the query is past the limit of {limit}"))
            .hint("register a part of it as a table, and query that"));
    }
    Ok(Select { is_ordered: query.order_by.is_some(), statement, calls: walk.calls })
}

#[derive(Default)]
struct Walk {
    depth: usize,
    tables: usize,
    calls: Vec<String>,
}

impl Walk {
    fn count_tables(&mut self, count: usize) -> ControlFlow<String> {
        self.tables += count;
        match self.tables > MOST_TABLES {
            true => ControlFlow::Break(format!("{MOST_TABLES} tables, subqueries and unions")),
            false => ControlFlow::Continue(()),
        }
    }
}

impl VisitorMut for Walk {
    /// The limit that was passed.
    type Break = String;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<String> {
        let unions = std::iter::successors(Some(&*query.body), |body| match body {
            ast::SetExpr::SetOperation { left, .. } => Some(&**left),
            _ => None,
        });
        self.count_tables(unions.count() - 1)
    }

    fn pre_visit_table_factor(&mut self, table: &mut ast::TableFactor) -> ControlFlow<String> {
        if let ast::TableFactor::Table { name, args: Some(_), .. } = table {
            self.calls.push(name.to_string());
        }
        self.count_tables(1)
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        self.depth += 1;
        if self.depth > DEEPEST_EXPRESSION {
            return ControlFlow::Break(format!("{DEEPEST_EXPRESSION} operations on one another"));
        }
        balance(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// Makes a long chain of `AND` or of `OR` a tree of the same terms in the same order.
fn balance(expr: &mut Expr) {
    const LONG: usize = 32;
    let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = expr else {
        return;
    };
    let op = op.clone();
    let chain = std::iter::successors(Some(&*expr), |link| match link {
        Expr::BinaryOp { left, op: own, .. } if *own == op => Some(&**left),
        _ => None,
    });
    if chain.take(LONG).count() < LONG {
        return;
    }
    let (mut rest, mut terms) =
        (std::mem::replace(expr, Expr::value(ast::Value::Null)), Vec::new());
    loop {
        match rest {
            Expr::BinaryOp { left, op: own, right } if own == op => {
                terms.push(*right);
                rest = *left;
            }
            first => break terms.push(first),
        }
    }
    terms.reverse();
    *expr = tree(terms, &op);
}

fn tree(mut terms: Vec<Expr>, op: &BinaryOperator) -> Expr {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let right = Box::new(tree(terms.split_off(terms.len() / 2), op));
    Expr::BinaryOp { left: Box::new(tree(terms, op)), op: op.clone(), right }
}
