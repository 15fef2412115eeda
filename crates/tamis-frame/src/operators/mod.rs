//! The nodes that Tamis adds to DataFusion's physical plans. Each gives one partition, in order.
//!
//! They are iterators, which share their work out to the run's workers. One reads another directly,
//! and only where DataFusion reads one does it get a thread.

mod concat;
mod counters;
mod gathered;
mod groups;
mod join_keys;
mod merge;
mod numbered;
mod program;
mod scan;
mod shared;
mod sort;
mod tally;
mod window;

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use tamis_expr::with_stack;
use tamis_io::new_thread;
use tamis_run::{Error, Result};

use crate::executor::Executor;
use crate::session::external;

pub(crate) use concat::Concatenated;
pub(crate) use gathered::Gathered;
pub(crate) use join_keys::{JoinKeys, NotingKeys};
pub(crate) use numbered::{Numbered, Renumbered};
pub(crate) use program::Computed;
pub(crate) use scan::{FusedScan, USUAL_ROW_BYTES};
pub(crate) use shared::SharedInput;
pub(crate) use sort::{Key, Sorted};
pub(crate) use tally::{Entering, Leaving};
pub(crate) use window::Windowed;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Stream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) trait Operator: Any + Send + Sync {
    /// For `explain`.
    fn describe(&self) -> String;

    fn schema(&self) -> SchemaRef;

    /// A guess at how many rows it gives.
    fn estimated_rows(&self) -> Option<usize> {
        None
    }

    /// A column that never decreases.
    fn ascending_column(&self) -> Option<usize> {
        None
    }

    /// It is called when the first rows are asked for. No input is read until its own are.
    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream>;
}

#[derive(Clone)]
pub(crate) struct OperatorExec {
    operator: Arc<dyn Operator>,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

pub(crate) fn node(operator: impl Operator, inputs: impl Into<Vec<Plan>>) -> Plan {
    let schema = operator.schema();
    let ascending = operator.ascending_column().map(|at| {
        [PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(at).name(), at)))]
    });
    let properties = PlanProperties::new(
        EquivalenceProperties::new_with_orderings(schema, ascending),
        Partitioning::UnknownPartitioning(1),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(OperatorExec {
        operator: Arc::new(operator),
        inputs: inputs.into(),
        properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
        metrics: ExecutionPlanMetricsSet::new(),
    })
}

/// A node that takes the place of one of DataFusion's, and makes the same promises.
pub(crate) fn in_place_of(plan: &Plan, operator: impl Operator, input: Plan) -> Plan {
    let (properties, metrics) = (Arc::clone(plan.properties()), ExecutionPlanMetricsSet::new());
    Arc::new(OperatorExec {
        operator: Arc::new(operator),
        inputs: vec![input],
        properties,
        metrics,
    })
}

/// The plan's root, if it is such an operator.
pub(crate) fn operator_of<T: Operator>(plan: &Plan) -> Option<&T> {
    (&*plan.downcast_ref::<OperatorExec>()?.operator as &dyn Any).downcast_ref()
}

/// Rows that only `start` when they are first asked for, so that its error is one of them.
pub(crate) fn deferred(start: impl FnOnce() -> Result<Stream> + Send + 'static) -> Stream {
    let failed = |error| Box::new(std::iter::once(Err(error))) as Stream;
    Box::new(std::iter::once_with(start).flat_map(move |rows| rows.unwrap_or_else(failed)))
}

fn schema_of<'a>(columns: impl Iterator<Item = (&'a str, &'a DataType)>) -> SchemaRef {
    let fields = columns.map(|(name, data_type)| Field::new(name, data_type.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// `schema` with more columns after its own.
fn extended<'a>(
    schema: &'a Schema,
    added: impl Iterator<Item = (&'a str, &'a DataType)>,
) -> SchemaRef {
    let own = schema.fields().iter().map(|field| (field.name().as_str(), field.data_type()));
    schema_of(own.chain(added))
}

impl OperatorExec {
    pub(crate) fn rows(&self, executor: &Arc<Executor>) -> Stream {
        let (this, executor) = (self.clone(), Arc::clone(executor));
        let metrics = BaselineMetrics::new(&self.metrics, 0);
        let mut rows = deferred(move || {
            let inputs = this.inputs.iter().map(|input| executor.rows(input)).collect();
            this.operator.rows(inputs, &executor)
        });
        Box::new(std::iter::from_fn(move || {
            let batch = with_stack(|| rows.next())?;
            Some(batch.inspect(|batch| metrics.record_output(batch.num_rows())))
        }))
    }
}

impl fmt::Debug for OperatorExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.operator.describe())
    }
}

impl DisplayAs for OperatorExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for OperatorExec {
    fn name(&self) -> &str {
        "OperatorExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> DataFusionResult<Plan> {
        Ok(Arc::new(Self { inputs, ..Self::clone(&self) }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> DataFusionResult<Arc<Statistics>> {
        let num_rows = self.operator.estimated_rows().map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }

    fn execute(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let executor = Executor::of(&context).map_err(external)?;
        let (rows, (sender, mut receiver)) = (self.rows(&executor), tokio::sync::mpsc::channel(4));
        let pass_on = move || {
            let mut pieces = rows.flat_map(|batch| executor.pieces(batch));
            let all = AssertUnwindSafe(|| pieces.all(|piece| sender.blocking_send(piece).is_ok()));
            if catch_unwind(all).is_err() {
                _ = sender.blocking_send(Err(Error::internal("an operator failed")));
            }
        };
        // It starts when it is first read, so the far side of a join holds no rows until then.
        let mut start = Some(pass_on);
        let batches = futures::stream::poll_fn(move |context| {
            if let Some(Err(error)) = start.take().map(|start| new_thread("input").spawn(start)) {
                return Some(Err(external(error.into()))).into();
            }
            receiver.poll_recv(context).map(|batch| batch.map(|batch| batch.map_err(external)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
