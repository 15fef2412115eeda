//! The two bridges: a pipeline as a DataFusion table, and a DataFusion plan as a source.

use std::sync::{Arc, Mutex};

use arrow::array::{Int64Array, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use tamis_error::Phrase;
use tamis_io::new_thread;
use tamis_plan::{Layout, Program};
use tamis_run::steps::batch_of;
use tamis_run::{
    Batches, Chunks, Combiner, Error, ErrorKind, Knowledge, Piece, Pipeline, Policy, Reader,
    Result, Run, Scan, Source, chunks_of, lock,
};

use crate::Settings;
use crate::long_text::{long, long_schema};
use crate::session::{Executor, external, failed, schema_of};

/// Locked while it is being started.
type Shared = Arc<Mutex<Option<Batches>>>;

/// One ordered partition, which is parallel inside.
pub(crate) struct Partition {
    pipeline: Pipeline,
    policy: Policy,
    combiner: Option<Arc<dyn Combiner>>,
    /// What planning made, for the first execution.
    planned: Mutex<Option<(Shared, Run)>>,
    /// With the row number last, if there is one.
    schema: SchemaRef,
    read: SchemaRef,
    pub json_text: Vec<String>,
    run: Run,
}

impl std::fmt::Debug for Partition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pipeline.fmt(f)
    }
}

impl Partition {
    /// Has the scan get under way while DataFusion is still planning.
    pub(crate) fn start_early(&self) {
        let Some((batches, _)) = lock(&self.planned).clone() else { return };
        // They are taken out meanwhile, so that a panic leaves none that are half read.
        _ = new_thread("input").spawn(move || {
            let mut batches = lock(&batches);
            *batches = batches.take().map(Batches::started);
        });
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        lock(&self.planned).iter().for_each(|(_, run)| run.cancel());
    }
}

/// A scan of `pipeline`, with a column of row numbers if it is given a name, and whether its
/// schema is a guess.
pub(crate) fn scan(
    pipeline: Pipeline,
    policy: Policy,
    combiner: Option<Arc<dyn Combiner>>,
    row_number: Option<&str>,
    run: &Run,
) -> Result<(LogicalPlan, bool, Arc<Partition>)> {
    let own = run.child();
    let batches = combiner
        .clone()
        .into_iter()
        .fold(pipeline.to_batches_with(policy, &own)?, Batches::combined);
    let (read, is_guess) = (batches.schema(), batches.is_guess());
    let number = row_number.map(|name| Arc::new(Field::new(name, DataType::Int64, false)));
    let schema =
        long_schema(&Schema::new(read.fields().iter().cloned().chain(number).collect::<Vec<_>>()));
    let partition = Arc::new(Partition {
        pipeline,
        policy,
        combiner,
        json_text: batches.json_text().to_vec(),
        planned: Mutex::new(Some((Arc::new(Mutex::new(Some(batches))), own))),
        schema: Arc::clone(&schema),
        read,
        run: run.clone(),
    });
    let table =
        StreamingTable::try_new(schema, vec![Arc::clone(&partition) as _]).map_err(failed)?;
    let table = table.with_sort_order(
        row_number.map(|name| ident(name).sort(true, false)).into_iter().collect(),
    );
    let plan = LogicalPlanBuilder::scan(
        TableReference::bare("scan"),
        provider_as_source(Arc::new(table)),
        None,
    )
    .and_then(LogicalPlanBuilder::build);
    Ok((plan.map_err(failed)?, is_guess, partition))
}

/// Stops a scan when nothing is left to read its rows.
struct Cancels(Run);

impl Drop for Cancels {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Operators size their work and their memory by the batch.
const BATCH_ROWS: usize = 65_536;
const GATHERED_ROWS: usize = 16_384;

/// Under a limit the pieces are copies, since a slice is charged for all of its buffers.
fn pieces(batch: &RecordBatch, limit: &MemoryLimit) -> impl Iterator<Item = Result<RecordBatch>> {
    let rows = batch.num_rows();
    let parts = match limit {
        MemoryLimit::Finite(limit) => batch.get_array_memory_size().div_ceil(limit / 256 + 1),
        _ => 1,
    };
    let step = rows.div_ceil(parts.max(1)).clamp(1, BATCH_ROWS);
    (0..rows).step_by(step).map(move |start| {
        let end = rows.min(start + step);
        if parts <= 1 {
            return Ok(batch.slice(start, end - start));
        }
        Ok(take_record_batch(batch, &UInt64Array::from_iter_values(start as u64..end as u64))?)
    })
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let memory_limit = context.memory_pool().memory_limit();
        let (planned, run) = lock(&self.planned)
            .take()
            .map_or_else(|| (None, self.run.child()), |(batches, run)| (Some(batches), run));
        let (pipeline, policy, read, schema) =
            (self.pipeline.clone(), self.policy, Arc::clone(&self.read), Arc::clone(&self.schema));
        let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
        let (cancels, combiner) = (Cancels(run.clone()), self.combiner.clone());
        let is_combined = combiner.is_some();
        let produce = move |sender: &tokio::sync::mpsc::Sender<Result<RecordBatch>>| -> Result<()> {
            let batches = match planned.and_then(|batches| lock(&batches).take()) {
                Some(batches) => batches,
                None => combiner
                    .into_iter()
                    .fold(pipeline.to_batches_with(policy, &run)?, Batches::combined),
            };
            // Each batch wakes a thread or two, so the few rows that a combiner leaves are gathered.
            let batches =
                if is_combined { batches.with_batch_size(GATHERED_ROWS) } else { batches };
            if batches.schema() != read {
                return Err(Error::outgrown());
            }
            let mut next = 0;
            for batch in batches {
                let (batch, first) = (batch?, next);
                next += batch.num_rows() as i64;
                let numbers = (schema.fields().len() > batch.num_columns())
                    .then(|| Arc::new(Int64Array::from_iter_values(first..next)) as _);
                let columns = batch.columns().iter().map(long).chain(numbers.map(Ok));
                let batch = batch_of(&schema, columns.collect::<Result<_>>()?, batch.num_rows())?;
                for piece in pieces(&batch, &memory_limit) {
                    if sender.blocking_send(Ok(piece?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        // It starts when it is first read, so the far side of a join holds no rows until then. Its
        // thread only passes on what the workers make, and waits for as long as DataFusion likes.
        let mut start = Some(move || {
            let produce = std::panic::AssertUnwindSafe(|| produce(&sender));
            let outcome = std::panic::catch_unwind(produce)
                .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "a scan failed")));
            _ = outcome.map_err(|error| sender.blocking_send(Err(error)));
        });
        let batches = futures::stream::poll_fn(move |context| {
            let _owned = &cancels;
            if let Some(Err(error)) = start.take().map(|start| new_thread("input").spawn(start)) {
                return Some(Err(external(error.into()))).into();
            }
            receiver.poll_recv(context).map(|batch| batch.map(|batch| batch.map_err(external)))
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

pub(crate) fn execute(
    plan: &LogicalPlan,
    settings: &Settings,
    is_small: bool,
    run: &Run,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let executor = Executor::new(settings, is_small, run)?;
    let physical = executor.physical(plan)?;
    Ok(executor.stream(physical, schema_of(plan)))
}

type MakePlan = dyn Fn(&Run) -> Result<LogicalPlan> + Send + Sync;

/// A plan's rows in order. `plan` makes it for each run.
#[derive(Clone)]
pub(crate) struct PlanSource {
    pub name: Arc<str>,
    pub plan: Arc<MakePlan>,
    /// A rough guess at the size of its rows.
    pub bytes: u64,
    pub settings: Settings,
    pub is_small: bool,
}

struct PlanReader(PlanSource, LogicalPlan);

impl Source for PlanSource {
    fn describe(&self) -> String {
        self.name.to_string()
    }

    fn stored_bytes(&self) -> Option<u64> {
        Some(self.bytes).filter(|bytes| *bytes > 0)
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(PlanReader(self.clone(), (self.plan)(run)?)))
    }
}

impl Reader for PlanReader {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.0.name)
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(Layout::from(schema_of(&self.1)))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let batches = execute(&self.1, &self.0.settings, self.0.is_small, &scan.run)?;
        Ok(scan.apply(chunks_of(self.name(), 0, batches.map(|batch| batch.map(Piece::Rows)))))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        self.1.display_indent().to_string().lines().map(Phrase::from).collect()
    }
}
