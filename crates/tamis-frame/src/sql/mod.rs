//! SQL over frames.

mod casts;
mod ordered;
mod overflow;
mod physical;
mod source;
mod spilling;
mod syntax;
mod table;
mod zeros;

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::{DFSchema, TableReference};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{SQLOptions, SessionContext};
use futures::FutureExt;
use tamis_run::{Error, Policy, Result, Run, Source};

use crate::session::failed;
use crate::uncast::{Checker, Language, check_days};
use crate::{Frame, Settings};
use source::QuerySource;
use syntax::{Select, parse, with_stack_for};
use table::Table;

/// The names that a query reads from.
pub fn tables_in(query: &str) -> Result<Vec<String>> {
    with_stack_for(query, || {
        let Select { statement, calls, .. } = parse(query)?;
        let tables = state(&Settings::default(), 1).resolve_table_references(&statement);
        let names = tables.map_err(failed)?.into_iter().map(|table| table.to_string());
        Ok(names.filter(|name| !calls.contains(name)).collect())
    })
}

/// One SELECT as a source, and whether it has an ORDER BY.
pub fn sql(
    query: &str,
    tables: Vec<(String, Frame)>,
    settings: Settings,
) -> Result<(Arc<dyn Source>, bool)> {
    let is_ordered = with_stack_for(query, || parse(query).map(|select| select.is_ordered))?;
    Ok((Arc::new(QuerySource { text: query.to_owned(), tables, settings }), is_ordered))
}

/// With the functions that SQL can name. A plan holds its own, and so runs without them.
fn state(settings: &Settings, threads: usize) -> SessionState {
    SessionStateBuilder::new().with_config(settings.config(threads)).with_default_features().build()
}

fn planned(
    query: &str,
    tables: &[(String, Frame)],
    settings: &Settings,
    run: &Run,
) -> Result<LogicalPlan> {
    let context = SessionContext::new_with_state(state(settings, run.threads()));
    for (name, frame) in tables {
        let table = Arc::new(Table::of(frame, run)?);
        context.register_table(TableReference::bare(name.as_str()), table).map_err(failed)?;
    }
    let state = context.state();
    // Planning over tables in memory never waits.
    let plan = state.statement_to_plan(parse(query)?.statement).now_or_never();
    let plan = plan.ok_or_else(|| Error::plan("the query cannot be planned"))?.map_err(failed)?;
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(failed)?;
    let mut checker = Checker::new(Language::Sql, run);
    for usage in ordered::uses(&plan, tables).map_err(failed)? {
        checker.check(&usage, Policy::SurveyWhole)?;
    }
    check_days(&ordered::times_with_days(&plan, tables).map_err(failed)?, run)?;
    let plan = if settings.memory_limit.is_some() {
        spilling::rewritten(plan, &state).map_err(failed)?
    } else {
        plan
    };
    let plan = with_exact_values(plan, &state).and_then(with_distinct_names).map_err(failed)?;
    match plan.schema().fields().is_empty() {
        true => Err(Error::plan("the query selects no column").hint("start it with SELECT *")),
        false => Ok(plan),
    }
}

/// The analyzed plan, in which no arithmetic wraps and no cast cuts a value.
fn with_exact_values(plan: LogicalPlan, state: &SessionState) -> DataFusionResult<LogicalPlan> {
    let analyzed = |plan: LogicalPlan| {
        state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})
    };
    let plan = analyzed(plan.transform_up_with_subqueries(overflow::checked)?.data)?;
    let plan = plan.transform_up_with_subqueries(zeros::joined)?.data;
    // The analyzer adds casts of its own, and renews the schemas after a change.
    let plan = plan.transform_up_with_subqueries(casts::corrected)?;
    if plan.transformed { analyzed(plan.data) } else { Ok(plan.data) }
}

/// The fields that a projection can pass on. A ROLLUP also has a number for each of its sets, which
/// the analyzer takes away where `grouping` is called.
fn lasting(schema: &DFSchema) -> impl Iterator<Item = (Option<&TableReference>, &FieldRef)> {
    schema.iter().filter(|(_, field)| field.name() != Aggregate::INTERNAL_GROUPING_ID)
}

/// Columns of two tables may share a name, which a frame's cannot.
fn with_distinct_names(plan: LogicalPlan) -> DataFusionResult<LogicalPlan> {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    let columns = plan.schema().columns().into_iter().map(|column| {
        let repeats = *seen.entry(column.name.clone()).and_modify(|count| *count += 1).or_default();
        let name =
            if repeats == 0 { column.name.clone() } else { format!("{}_{repeats}", column.name) };
        Expr::Column(column).alias(name)
    });
    LogicalPlanBuilder::new(plan.clone()).project(columns.collect::<Vec<_>>())?.build()
}
