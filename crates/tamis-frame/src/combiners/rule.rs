//! The physical rule that moves a node into the scan below it, for frames and for SQL.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::{PartialAggregate, Step, TopK};
use crate::operators::{FusedScan, Numbered, Operator, Plan, Renumbered, node, operator_of};
use crate::operators::{JoinKeys, NotingKeys};
use arrow::datatypes::DataType;

/// The scan that does all of `plan`, if that is one node above a scan that can.
pub(crate) fn absorb(plan: &Plan) -> Option<Plan> {
    let scan: &FusedScan = operator_of(plan.children().first()?)?;
    let step = if let Some(filter) =
        plan.downcast_ref::<FilterExec>().filter(|_| plan.fetch().is_none())
    {
        Step::Filter(Arc::clone(filter.predicate()), filter.projection().as_deref().map(Vec::from))
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let columns = projection.expr().iter().map(|own| PhysicalExprRef::clone(&own.expr));
        Step::Project(columns.collect())
    } else {
        Step::Aggregate(PartialAggregate::of(plan.downcast_ref::<AggregateExec>()?)?)
    };
    Some(node(scan.then(step, plan.schema())?, []))
}

/// The input of a sort whose first key is `key`, with no more rows than its first `count` need.
pub(crate) fn with_top_k(input: &Plan, key: &PhysicalSortExpr, count: usize) -> Plan {
    let step = |numbers_rows| Step::TopK {
        key: Arc::clone(&key.expr),
        top_k: TopK::new(key.options, count),
        numbers_rows,
    };
    let plain =
        || Some(node(operator_of::<FusedScan>(input)?.then(step(false), input.schema())?, []));
    // The rows' labels are their positions, which the sort must not be by.
    let numbered = || {
        let position = operator_of::<Numbered>(input)?.ascending_column()?;
        let scan = operator_of::<FusedScan>(input.children()[0])
            .filter(|_| collect_columns(&key.expr).iter().all(|own| own.index() != position))?;
        let renumbered = Renumbered(input.schema());
        let scan = node(scan.then(step(true), renumbered.input())?, []);
        Some(node(renumbered, [scan]))
    };
    plain().or_else(numbered).unwrap_or_else(|| Arc::clone(input))
}

/// The two sides of a join that drops the `probe` rows without a match, so that its scan does too.
pub(crate) fn with_join_keys(build: Plan, probe: Plan) -> [Plan; 2] {
    let keys = Arc::<JoinKeys>::default();
    let scan = operator_of::<FusedScan>(&probe)
        .filter(|_| probe.schema().field(0).data_type() == &DataType::Int64)
        .and_then(|scan| scan.then(Step::Match(Arc::clone(&keys)), probe.schema()));
    match scan {
        Some(scan) => [node(NotingKeys(keys, build.schema()), [build]), node(scan, [])],
        None => [build, probe],
    }
}

/// DataFusion's rules, with ours before the one that puts repartitions between nodes.
pub(crate) fn with_combiners() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    let place = rules.iter().position(|rule| rule.name() == "EnsureRequirements");
    rules.insert(place.unwrap_or(0), Arc::new(Combiners));
    rules
}

#[derive(Debug)]
struct Combiners;

impl PhysicalOptimizerRule for Combiners {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> DataFusionResult<Plan> {
        let combined = plan.transform_up(|plan| {
            if let (Some(sort), Some(count)) = (plan.downcast_ref::<SortExec>(), plan.fetch()) {
                let input = with_top_k(sort.input(), sort.expr().first(), count);
                return replace_children_if_necessary(plan, vec![input]).map(Transformed::yes);
            }
            Ok(absorb(&plan).map_or(Transformed::no(plan), Transformed::yes))
        });
        Ok(combined?.data)
    }

    fn name(&self) -> &str {
        "Combiners"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
