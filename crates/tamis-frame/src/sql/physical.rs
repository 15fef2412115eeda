//! From the logical plan of a query to a physical one, with Tamis's nodes in it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use crate::combiners::with_combiners;
use crate::operators::{Concatenated, Entering, Key, Leaving, Plan, Sorted, in_place_of, node};
use crate::session::external;
use crate::value::fresh_name;

pub(super) async fn planned(
    plan: LogicalPlan,
    context: Arc<TaskContext>,
    has_limit: bool,
) -> DataFusionResult<Plan> {
    let rules = if has_limit { vec![Arc::new(WithinLimit) as _] } else { with_combiners() };
    let state = SessionStateBuilder::new()
        .with_config(context.session_config().clone())
        .with_runtime_env(context.runtime_env())
        .with_physical_optimizer_rules(rules)
        .build();
    state.create_physical_plan(&plan).await
}

/// The usual rules for one partition, since each would take a share of the memory.
#[derive(Debug)]
struct WithinLimit;

impl PhysicalOptimizerRule for WithinLimit {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> DataFusionResult<Plan> {
        let mut options = options.clone();
        options.execution.target_partitions = 1;
        let plan = plan.transform_up(|plan| Ok(with_parts_in_turn(plan)))?.data;
        let plan =
            with_combiners().iter().try_fold(plan, |plan, rule| rule.optimize(plan, &options))?;
        Ok(plan.transform_up(with_own_sort)?.data.transform_up(with_tally)?.data)
    }

    fn name(&self) -> &str {
        "WithinLimit"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The parts of a union would all run at once.
fn with_parts_in_turn(plan: Plan) -> Transformed<Plan> {
    if plan.downcast_ref::<UnionExec>().is_none() {
        return Transformed::no(plan);
    }
    let parts: Vec<Plan> = plan.children().into_iter().cloned().collect();
    Transformed::yes(node(Concatenated::of_alike(parts.len(), plan.schema()), parts))
}

/// A window between two nodes that count what it holds.
fn with_tally(plan: Plan) -> DataFusionResult<Transformed<Plan>> {
    let is_window = plan.downcast_ref::<WindowAggExec>().is_some()
        || plan.downcast_ref::<BoundedWindowAggExec>().is_some();
    if !is_window || plan.output_partitioning().partition_count() != 1 {
        return Ok(Transformed::no(plan));
    }
    let (input, held) = (Arc::clone(plan.children()[0]), Arc::<AtomicUsize>::default());
    let entering = Entering { held: Arc::clone(&held), schema: input.schema() };
    let input = in_place_of(&input, entering, Arc::clone(&input));
    let window = replace_children_if_necessary(plan, vec![input])?;
    let leaving = Leaving { held, schema: window.schema() };
    Ok(Transformed::yes(in_place_of(&window, leaving, Arc::clone(&window))))
}

/// DataFusion's sort fails where another has left it no memory, and that of frames makes do.
fn with_own_sort(plan: Plan) -> DataFusionResult<Transformed<Plan>> {
    let is_plain = plan.fetch().is_none() && plan.output_partitioning().partition_count() == 1;
    let Some(sort) = plan.downcast_ref::<SortExec>().filter(|_| is_plain) else {
        return Ok(Transformed::no(plan));
    };
    let keys: Vec<_> = sort
        .expr()
        .iter()
        .map(|key| Key { column: fresh_name("key"), options: key.options })
        .collect();
    let schema = plan.schema();
    let own = schema.fields().iter().enumerate().map(|(at, field)| {
        (Arc::new(Column::new(field.name(), at)) as PhysicalExprRef, field.name().clone())
    });
    let added =
        sort.expr().iter().zip(&keys).map(|(by, key)| (Arc::clone(&by.expr), key.column.clone()));
    let input: Plan =
        Arc::new(ProjectionExec::try_new(own.chain(added), Arc::clone(sort.input()))?);
    let is_kept = |name: &str| keys.iter().all(|key| key.column != name);
    let sorted = Sorted::new(input.schema(), &keys, is_kept, None).map_err(external)?;
    Ok(Transformed::yes(in_place_of(&plan, sorted, input)))
}
