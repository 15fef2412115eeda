//! Rows on their way to being a plan. Row-wise stages gather on them, to be fused when they are needed.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::DFSchema;
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, cast, ident};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr, create_physical_expr};
use datafusion::physical_plan::projection::ProjectionExec;
use tamis_plan::{Missing, Stage};
use tamis_run::{BatchProgram, Batches, Pipeline, Policy, Recovery, Result};

use super::Lowering;
use crate::combiners::{absorb, with_top_k};
use crate::long_text::{long_type, usual_type};
use crate::operators::{
    Computed, FusedScan, Key, Numbered, OperatorExec, Plan, Sorted, node, operator_of,
};
use crate::plan_source::PlanSource;
use crate::session::failed;
use crate::value::fresh_name;

pub(crate) struct Relation {
    pub start: Start,
    stages: Vec<Stage>,
    /// A rough guess at the size of its rows, which only chooses the side of a join to hold.
    pub bytes: f64,
}

pub(crate) enum Start {
    /// Unless it `is_exact`, types may be guessed from the start of the input.
    Scan {
        pipeline: Pipeline,
        is_exact: bool,
    },
    Plan(Plan),
}

impl Relation {
    pub(super) fn of_scan(pipeline: Pipeline, is_exact: bool) -> Self {
        let bytes = pipeline.stored_bytes().unwrap_or(0) as f64;
        Self { start: Start::Scan { pipeline, is_exact }, stages: Vec::new(), bytes }
    }

    pub(super) fn of_plan(plan: Plan, bytes: f64) -> Self {
        Self { start: Start::Plan(plan), stages: Vec::new(), bytes }
    }

    pub(crate) fn then(mut self, stages: impl IntoIterator<Item = Stage>) -> Self {
        self.stages.extend(stages);
        self
    }

    pub(crate) fn keep<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.then([Stage::Select(names.into_iter().map(str::to_owned).collect(), Missing::Raise)])
    }

    pub(super) fn scaled(self, share: f64) -> Self {
        Self { bytes: self.bytes * share, ..self }
    }
}

impl Lowering {
    /// The rows as a pipeline, for the stages that only one has.
    pub(super) fn as_pipeline(&mut self, relation: Relation) -> Relation {
        let Start::Plan(plan) = relation.start else { return relation };
        let pipeline = PlanSource { plan, executor: Arc::clone(&self.executor) }.into();
        Relation { start: Start::Scan { pipeline, is_exact: false }, ..relation }
    }

    /// Plans the pipeline of a relation that is one, and notes what it has found.
    pub(crate) fn fused(&mut self, relation: Relation) -> Result<(Pipeline, Policy, Batches)> {
        let Relation { start: Start::Scan { pipeline, is_exact }, stages, .. } =
            self.as_pipeline(relation)
        else {
            unreachable!("it has just been made a pipeline");
        };
        // The user's own limit says what types are found from.
        let has_own_limit = pipeline.has_limit();
        let pipeline = stages.into_iter().fold(pipeline, |pipeline, stage| pipeline | stage);
        let policy = if has_own_limit {
            Policy::SurveyNeeded
        } else if is_exact || pipeline.has_limit() {
            Policy::SurveyWhole
        } else {
            Policy::Guess(Recovery::Report)
        };
        let batches = pipeline.to_batches_with(policy, &self.executor.run.child())?;
        self.has_guessed |= batches.is_guess();
        self.json_text.extend_from_slice(batches.json_text());
        self.scans.push(pipeline.clone());
        Ok((pipeline, policy, batches))
    }

    pub(crate) fn plan(&mut self, relation: Relation) -> Result<Plan> {
        if let Start::Plan(plan) = &relation.start {
            let schema = plan.schema();
            let usual = |own: &FieldRef| Field::new(own.name(), usual_type(own.data_type()), true);
            let input = Schema::new(schema.fields().iter().map(usual).collect::<Vec<_>>());
            let program = BatchProgram::bind(&relation.stages, Arc::new(input))?;
            let names = |schema: &Schema| {
                Vec::from_iter(schema.fields().iter().map(|own| own.name().clone()))
            };
            let only_chooses =
                relation.stages.iter().all(|stage| matches!(stage, Stage::Select(..)));
            if only_chooses && names(program.output()) == names(&schema) {
                return Ok(Arc::clone(plan));
            }
            if only_chooses && !plan.is::<OperatorExec>() {
                return projected(
                    plan,
                    names(program.output()).into_iter().map(|name| (ident(&name), name)),
                );
            }
            // Only a pipeline can look ahead to learn how some text spells its dates or numbers.
            if !program.assumes_spellings() {
                return Ok(node(Computed(program), [Arc::clone(plan)]));
            }
        }
        let (pipeline, policy, batches) = self.fused(relation)?;
        Ok(node(FusedScan::new(pipeline, policy, batches), []))
    }

    /// The same with long text, for DataFusion's nodes.
    pub(crate) fn long_plan(&mut self, relation: Relation) -> Result<Plan> {
        let plan = self.plan(relation)?;
        if let Some(scan) = operator_of::<FusedScan>(&plan) {
            return Ok(node(scan.clone().with_long_text(), []));
        }
        let schema = plan.schema();
        if schema.fields().iter().all(|own| own.data_type() != &DataType::Utf8) {
            return Ok(plan);
        }
        let long = |own: &FieldRef| {
            (cast(ident(own.name()), long_type(own.data_type())), own.name().clone())
        };
        projected(&plan, schema.fields().iter().map(long))
    }
}

pub(super) fn type_of(plan: &Plan, name: &str) -> Result<DataType> {
    Ok(usual_type(plan.schema().field_with_name(name)?.data_type()))
}

/// Turns expressions over a plan's columns into physical ones. Their types have to agree already.
pub(super) struct Binder {
    pub schema: DFSchema,
    pub properties: ExecutionProps,
    pub context: PhysicalPlanningContext,
}

impl Binder {
    pub(super) fn new(schema: Arc<Schema>) -> Result<Self> {
        let schema = DFSchema::try_from(schema).map_err(failed)?;
        Ok(Self {
            schema,
            properties: ExecutionProps::new(),
            context: PhysicalPlanningContext::default(),
        })
    }

    pub(super) fn bind(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        create_physical_expr(expr, &self.schema, &self.properties, &self.context).map_err(failed)
    }
}

pub(super) fn projected(
    plan: &Plan,
    columns: impl IntoIterator<Item = (Expr, String)>,
) -> Result<Plan> {
    let binder = Binder::new(plan.schema())?;
    let columns = columns.into_iter().map(|(expr, name)| Ok((binder.bind(&expr)?, name)));
    let node = ProjectionExec::try_new(columns.collect::<Result<Vec<_>>>()?, Arc::clone(plan));
    let node: Plan = Arc::new(node.map_err(failed)?);
    Ok(absorb(&node).unwrap_or(node))
}

/// The plan with each row's position as its last column, and the name of that.
pub(super) fn positioned(plan: Plan) -> Result<(Plan, String)> {
    let name = fresh_name("position");
    Ok((node(Numbered::positions(&plan.schema(), &[], false, &name)?, [plan]), name))
}

/// A stable sort that gives the columns that are kept, and at least the first `fetch` rows.
pub(super) fn sorted(
    plan: Plan,
    keys: &[Key],
    is_kept: impl Fn(&str) -> bool,
    fetch: Option<u64>,
) -> Result<Plan> {
    let Some(first) = keys.first() else { return Ok(plan) };
    let column = Column::new_with_schema(&first.column, &plan.schema()).map_err(failed)?;
    let first = PhysicalSortExpr::new(Arc::new(column), first.options);
    let plan = match fetch.and_then(|count| count.try_into().ok()) {
        Some(count) => with_top_k(&plan, &first, count),
        None => plan,
    };
    Ok(node(Sorted::new(plan.schema(), keys, is_kept, fetch)?, [plan]))
}
