//! SQL over frames. Columns and simple comparisons reach their fused scans.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, TableReference};
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator,
    TableProviderFilterPushDown, TableType, cast,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast;
use tamis_expr::{Function, Literal, col};
use tamis_plan::{Missing, Stage};
use tamis_run::{BatchProgram, Error, Pipeline, Planning, Result, Run, Source};

use crate::functions::program::ProgramFunction;
use crate::provider::{self, PlanSource};
use crate::session::{external, failed};
use crate::{Frame, Settings};

/// The tables that a query reads, and whether it has an ORDER BY.
fn parse(query: &str) -> Result<(Vec<TableReference>, bool)> {
    let mut statements = DFParser::parse_sql(query).map_err(failed)?;
    let statement = statements.pop_front().filter(|_| statements.is_empty());
    let Some(statement @ Statement::Statement(inner)) = &statement else { return Err(no_select()) };
    let ast::Statement::Query(query) = &**inner else { return Err(no_select()) };
    let mut calls = Calls::default();
    _ = ast::Visit::visit(query, &mut calls);
    let mut tables =
        Settings::default().state(1)?.resolve_table_references(statement).map_err(failed)?;
    tables.retain(|table| !calls.0.contains(&table.to_string()));
    Ok((tables, query.order_by.is_some()))
}

fn no_select() -> Error {
    Error::plan("only a single SELECT can be run")
}

/// Table functions, such as `range(3)`, which DataFusion lists among the tables.
#[derive(Default)]
struct Calls(Vec<String>);

impl ast::Visitor for Calls {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::Table { name, args: Some(_), .. } = table {
            self.0.push(name.to_string());
        }
        ControlFlow::Continue(())
    }
}

/// The names that a query reads from.
pub fn tables_in(query: &str) -> Result<Vec<String>> {
    Ok(parse(query)?.0.iter().map(ToString::to_string).collect())
}

/// One SELECT as a source, and whether it has an ORDER BY.
pub fn sql(
    query: &str,
    tables: Vec<(String, Frame)>,
    settings: Settings,
) -> Result<(Arc<dyn Source>, bool)> {
    let (is_ordered, text, own) = (parse(query)?.1, query.to_owned(), settings.clone());
    let plan = move |run: &Run| {
        let context = SessionContext::new_with_state(own.state(run.threads())?);
        for (name, frame) in &tables {
            let table = Table {
                schema: Pipeline::from(frame.clone()).schema(&run.child())?,
                frame: frame.clone(),
                run: run.clone(),
            };
            context
                .register_table(TableReference::bare(name.as_str()), Arc::new(table))
                .map_err(failed)?;
        }
        // Planning over tables in memory never waits.
        let state = context.state();
        let plan = futures::FutureExt::now_or_never(state.create_logical_plan(&text))
            .ok_or_else(|| Error::plan("the query cannot be planned"))?;
        let read_only = SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false);
        let plan = plan
            .and_then(|plan| read_only.verify_plan(&plan).map(|()| plan))
            .and_then(|plan| plan.transform_up_with_subqueries(checked));
        let plan = plan.and_then(|plan| {
            state.analyzer().execute_and_check(plan.data, state.config_options(), |_, _| {})
        });
        let plan = plan.and_then(with_distinct_names).map_err(failed)?;
        match plan.schema().fields().is_empty() {
            true => Err(Error::plan("the query selects no column").hint("start it with SELECT *")),
            false => Ok(plan),
        }
    };
    Ok((
        Arc::new(PlanSource {
            name: "<query>".into(),
            plan: Arc::new(plan),
            bytes: 0,
            settings,
            is_small: false,
        }),
        is_ordered,
    ))
}

/// Columns of two tables may share a name, which a frame's cannot.
fn with_distinct_names(plan: LogicalPlan) -> Outcome<LogicalPlan> {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    let columns = plan.schema().columns().into_iter().map(|column| {
        let repeats = *seen.entry(column.name.clone()).and_modify(|count| *count += 1).or_default();
        let name =
            if repeats == 0 { column.name.clone() } else { format!("{}_{repeats}", column.name) };
        Expr::Column(column).alias(name)
    });
    LogicalPlanBuilder::new(plan.clone()).project(columns.collect::<Vec<_>>())?.build()
}

/// Makes integer arithmetic and sums fail on overflow, where DataFusion would wrap.
fn checked(plan: LogicalPlan) -> Outcome<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let plan = plan.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr
            .transform_up(|expr| checked_arithmetic(expr, &schema))?
            .update_data(|expr| name.restore(expr)))
    })?;
    let LogicalPlan::Aggregate(aggregate) = &plan.data else { return Ok(plan) };
    let widened = aggregate.aggr_expr.iter().map(|expr| {
        let name = expr.schema_name().to_string();
        let wide = expr.clone().transform_up(|expr| match expr {
            Expr::AggregateFunction(mut sum)
                if sum.func.name() == "sum" && is_int(&sum.params.args[0], &schema) =>
            {
                sum.params.args[0] = cast(sum.params.args[0].clone(), DataType::Decimal128(20, 0));
                Ok(Transformed::yes(Expr::AggregateFunction(sum)))
            }
            other => Ok(Transformed::no(other)),
        })?;
        Ok(if wide.transformed { wide.data.unalias().alias(name) } else { wide.data })
    });
    let wide = Aggregate::try_new(
        Arc::clone(&aggregate.input),
        aggregate.group_expr.clone(),
        widened.collect::<Outcome<_>>()?,
    )?;
    if wide.aggr_expr == aggregate.aggr_expr {
        return Ok(plan);
    }
    let columns =
        aggregate.schema.iter().zip(wide.schema.columns()).map(|((table, field), column)| {
            cast(Expr::Column(column), field.data_type().clone())
                .alias_qualified(table.cloned(), field.name())
        });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::new(LogicalPlan::Aggregate(wide))
        .project(columns)?
        .build()
        .map(Transformed::yes)
}

fn is_int(expr: &Expr, schema: &DFSchema) -> bool {
    expr.get_type(schema).is_ok_and(|data_type| data_type == DataType::Int64)
}

fn checked_arithmetic(expr: Expr, schema: &DFSchema) -> Outcome<Transformed<Expr>> {
    let (function, sides) = match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if is_int(&expr, schema) && expr.any_column_refs() =>
        {
            match op {
                Operator::Plus => (Function::Add, [left, right]),
                Operator::Minus => (Function::Subtract, [left, right]),
                Operator::Multiply => (Function::Multiply, [left, right]),
                _ => return Ok(Transformed::no(expr)),
            }
        }
        _ => return Ok(Transformed::no(expr)),
    };
    if !sides.iter().all(|side| side.get_type(schema).is_ok_and(|data_type| data_type.is_integer()))
    {
        return Ok(Transformed::no(expr));
    }
    let name = expr.schema_name().to_string();
    let stages = [
        Stage::With(vec![(name.clone(), col("a").call(function, [col("b")]))]),
        Stage::Select(vec![name], Missing::Raise),
    ];
    let inputs =
        Schema::new(["a", "b"].map(|name| Field::new(name, DataType::Int64, true)).to_vec());
    let arguments = sides.map(|side| cast((**side).clone(), DataType::Int64)).to_vec();
    BatchProgram::bind(&stages, Arc::new(inputs))
        .map(|program| ProgramFunction::call(program, arguments, true))
        .map(Transformed::yes)
        .map_err(external)
}

struct Table {
    frame: Frame,
    schema: SchemaRef,
    run: Run,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.fmt(f)
    }
}

impl Table {
    /// The filter as a column, a comparison and a constant, if it is that plain.
    fn condition(&self, filter: &Expr) -> Option<(usize, Function, Literal)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
        let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else {
            return None;
        };
        let (at, field) = self.schema.column_with_name(&column.name)?;
        let data_type = field.data_type();
        let function = match op {
            _ if value.data_type() != *data_type || data_type.is_nested() || value.is_null() => {
                return None;
            }
            Operator::Eq => Function::Equal,
            Operator::Lt => Function::Less,
            Operator::LtEq => Function::LessOrEqual,
            Operator::Gt => Function::Greater,
            Operator::GtEq => Function::GreaterOrEqual,
            _ => return None,
        };
        Some((at, function, Literal::new(value.to_array().ok()?)))
    }
}

#[async_trait::async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Outcome<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters
            .iter()
            .map(|filter| self.condition(filter).map_or(Unsupported, |_| Inexact))
            .collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Outcome<Arc<dyn ExecutionPlan>> {
        let frame = filters
            .iter()
            .filter_map(|filter| self.condition(filter))
            .try_fold(self.frame.clone(), Frame::filtered);
        let names =
            self.schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>();
        let names = projection
            .map_or(names.clone(), |columns| columns.iter().map(|at| names[*at].clone()).collect());
        let pipeline =
            Pipeline::from(frame.map_err(external)?) | Stage::Select(names, Missing::Raise);
        let (plan, ..) =
            provider::scan(pipeline, Planning::Whole, None, None, &self.run).map_err(external)?;
        state.create_physical_plan(&plan).await
    }
}
