//! Running a DataFusion plan. Each execution has a runtime of its own, so a forked child works.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use tamis_expr::PlanError;
use tamis_run::schemas::{plain, widened};
use tamis_run::sizes::{BATCH_BYTES, in_slices_of_bytes};
use tamis_run::steps::batch_of;
use tamis_run::{Column, Error, ErrorKind, Result, Run};
use tokio::runtime::Runtime;

use crate::long_text::usual;
use crate::spill::SpillFolder;
use crate::value::with_labels;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Bytes that sorts, groups and joins may hold before they spill to disk.
    pub memory_limit: Option<usize>,
    pub temp_directory: Option<PathBuf>,
}

/// An error of ours on its way through DataFusion.
pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn failed(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => {
            own.clone()
        }
        DataFusionError::IoError(cause) => of_system(cause),
        DataFusionError::ArrowError(cause, _) if let ArrowError::IoError(_, cause) = &**cause => {
            of_system(cause)
        }
        DataFusionError::ResourcesExhausted(why) => Error::new(
            ErrorKind::Internal,
            format!("the query needs more memory than memory_limit allows: {why}"),
        ),
        DataFusionError::SchemaError(cause, _)
            if let SchemaError::FieldNotFound { field, valid_fields } = &**cause =>
        {
            let mut known: Vec<_> = valid_fields.iter().map(|field| field.name()).collect();
            let mut seen = foldhash::HashSet::default();
            known.retain(|name| seen.insert(*name));
            match known.contains(&field.name()) {
                true => Error::plan(format!("no column named {}", field.quoted_flat_name()))
                    .hint("check the name of its table"),
                false => PlanError::unknown("column", field.name(), known.into_iter()).into(),
            }
        }
        DataFusionError::ArrowError(cause, _) if let Some(why) = only_in_text::bad_string(cause) => {
            Error::new(ErrorKind::Cast, format!("text does not fit the type that it is used as: {why}"))
                .hint("give the column its type where it is read; in SQL, TRY_CAST makes such values null")
        }
        DataFusionError::Plan(why) if let Some(call) = only_in_text::unmatched_call(why) => {
            Error::plan(format!("no function takes these types: {call}"))
                .hint("cast the arguments; Utf8 is text, whose type can be given where it is read")
        }
        DataFusionError::ArrowError(cause, _) => Error::new(
            ErrorKind::Cast,
            format!("a result overflows, or does not fit its type: {cause}"),
        ),
        other => Error::plan(other.strip_backtrace()),
    }
}

/// The failures that Arrow and DataFusion tell from others by nothing but their wording. Should
/// that change, the error is still raised, in their words and without a hint.
mod only_in_text {
    use arrow::error::ArrowError;

    /// Why a string could not be cast, if that is the failure.
    pub(super) fn bad_string(error: &ArrowError) -> Option<&str> {
        match error {
            ArrowError::CastError(why) | ArrowError::ParseError(why) if why.contains("string") => {
                Some(why.as_str())
            }
            _ => None,
        }
    }

    /// The call that fits no signature of its function, if that is the failure.
    pub(super) fn unmatched_call(message: &str) -> Option<&str> {
        let (why, _) = message.split_once("Candidate functions")?;
        let call = why.split_once("argument types '").and_then(|(_, call)| call.split('\'').next());
        Some(call.unwrap_or(why.trim()))
    }
}

fn of_system(error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Io(error.kind(), error.raw_os_error()), error.to_string())
}

/// The error with labels in place of the plan's own column names.
pub(crate) fn labelled(mut error: Error) -> Error {
    error.message = error.message.map_prose(&with_labels);
    error.hint = error.hint.as_ref().map(|hint| hint.map_prose(&with_labels));
    if let Some(Column::Name(name)) = &mut error.column {
        *name = with_labels(name);
    }
    error
}

pub(crate) fn schema_of(plan: &LogicalPlan) -> SchemaRef {
    Arc::new(Schema::new(plain(plan.schema().fields())))
}

fn with_usual_types(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(array, field)| widened(&usual(array)?, field.data_type()));
    batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

impl Settings {
    /// With the functions that SQL can name. A plan holds its own, and so runs without them.
    pub(crate) fn state(&self, threads: usize) -> Result<SessionState> {
        Ok(self.bare_state(threads, None)?.with_default_features().build())
    }

    fn bare_state(
        &self,
        threads: usize,
        spill: Option<&SpillFolder>,
    ) -> Result<SessionStateBuilder> {
        let (mut config, mut environment) = (
            SessionConfig::new().with_target_partitions(threads).with_batch_size(32_768),
            RuntimeEnvBuilder::new(),
        );
        let options = config.options_mut();
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.map_string_types_to_utf8view = false;
        options.optimizer.prefer_existing_sort = true;
        options.optimizer.repartition_joins = self.memory_limit.is_some();
        options.optimizer.repartition_windows = false;
        if let Some(limit) = self.memory_limit {
            // Hash joins cannot spill, and a merge join is only planned for several partitions.
            options.optimizer.prefer_hash_join = false;
            options.execution.sort_spill_reservation_bytes = limit / 64;
            config =
                config.with_target_partitions(2).with_batch_size((limit >> 16).clamp(64, 8192));
            environment = environment.with_memory_pool(Arc::new(FairSpillPool::new(limit)));
        }
        let mode = spill.map_or(DiskManagerMode::Disabled, |spill| {
            DiskManagerMode::Directories(vec![spill.path()])
        });
        let disks =
            DiskManagerBuilder::default().with_mode(mode).with_max_temp_directory_size(u64::MAX);
        let environment =
            environment.with_disk_manager_builder(disks).build_arc().map_err(failed)?;
        Ok(SessionStateBuilder::new().with_config(config).with_runtime_env(environment))
    }
}

/// A runtime that is dropped without waiting for its tasks.
pub(crate) struct Executor {
    runtime: Option<Runtime>,
    pub state: SessionState,
    spill: Option<SpillFolder>,
    run: Run,
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Executor {
    pub(crate) fn new(settings: &Settings, is_small: bool, run: &Run) -> Result<Self> {
        let threads = if is_small { 1 } else { run.threads() };
        // DataFusion needs tokio's threads. While one is awake, the run has one worker fewer.
        let (workers, shared) = (run.workers(), run.workers());
        let release = move || shared.release_this_thread();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .on_thread_unpark(move || workers.count_this_thread())
            .on_thread_park(release.clone())
            .on_thread_stop(release)
            .thread_name("tamis-query")
            .thread_stack_size(16 << 20)
            .enable_time()
            .build()?;
        let spill =
            settings.memory_limit.map(|_| SpillFolder::within(settings.temp_directory.as_deref()));
        let spill = spill.transpose()?;
        Ok(Self {
            runtime: Some(runtime),
            state: settings.bare_state(threads, spill.as_ref())?.build(),
            spill,
            run: run.clone(),
        })
    }

    /// Waits for `work`, while watching for the run to be stopped.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let (runtime, mut work) =
            (self.runtime.as_ref().expect("not dropped"), std::pin::pin!(work));
        loop {
            self.run.check()?;
            if let Ok(done) = runtime.block_on(async {
                tokio::time::timeout(Duration::from_millis(50), &mut work).await
            }) {
                return Ok(done);
            }
        }
    }

    pub(crate) fn physical(&self, plan: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let (state, plan) = (self.state.clone(), plan.clone());
        let task = self
            .runtime
            .as_ref()
            .expect("not dropped")
            .spawn(async move { state.create_physical_plan(&plan).await });
        self.wait(task)?
            .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?
            .map_err(failed)
    }

    /// The plan's batches in order, in `schema`. It runs a little ahead of the consumer.
    pub(crate) fn stream(
        self,
        plan: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let (sender, mut batches) = tokio::sync::mpsc::channel(4);
        let context = self.state.task_ctx();
        let mut task = Some(self.runtime.as_ref().expect("not dropped").spawn(async move {
            let mut stream = execute_stream(plan, context)?;
            while let Some(batch) = stream.next().await {
                for slice in in_slices_of_bytes(batch?, 16 * BATCH_BYTES) {
                    if sender.send(slice).await.is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        }));
        std::iter::from_fn(move || match self.wait(batches.recv()) {
            Ok(Some(batch)) => Some(with_usual_types(&batch, &schema)),
            Ok(None) => {
                let lost = |error: tokio::task::JoinError| {
                    Error::new(ErrorKind::Internal, error.to_string())
                };
                self.wait(task.take()?)
                    .and_then(|joined| joined.map_err(lost)?.map_err(failed))
                    .err()
                    .map(|error| {
                        Err(self.spill.iter().fold(error, |error, spill| spill.blamed_for(error)))
                    })
            }
            Err(error) => Some(Err(error)),
        })
    }
}
