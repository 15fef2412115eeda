//! Runs one query's physical plans. Each has a runtime of its own, so a forked child works.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation,
    UnboundedMemoryPool,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use futures::StreamExt;
use tamis_expr::with_stack;
use tamis_run::{Error, ErrorKind, Result, Run, lock};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::Settings;
use crate::operators::{OperatorExec, Plan, Stream, deferred};
use crate::session::failed;
use crate::spill::{DiskRoom, Spill, SpillFolder};

/// DataFusion's nodes size their work and their memory by the batch.
const BATCH_ROWS: usize = 65_536;
const WATCH_EVERY: Duration = Duration::from_millis(50);

/// Of a memory limit, half is for the nodes' reservations, an eighth for rows that wait for a second
/// reader, and a quarter for kept columns. The rest is for the batches on their way.
pub(crate) struct Executor {
    pub run: Run,
    pub settings: Settings,
    /// So little is read that sharing DataFusion's work would cost more than it saves.
    is_small: AtomicBool,
    pool: Arc<dyn MemoryPool>,
    waiting_rows: OnceLock<MemoryReservation>,
    /// What windows hold that cannot go to disk.
    window_rows: OnceLock<MemoryReservation>,
    /// A plan of Tamis's own nodes needs none.
    engine: OnceLock<Result<Engine>>,
    spill_folder: Mutex<Option<SpillFolder>>,
    disk_room: Arc<DiskRoom>,
    _thrift: Option<Box<dyn Send + Sync>>,
}

struct Engine {
    runtime: Option<Runtime>,
    context: Arc<TaskContext>,
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Ends the query when it is dropped, without waiting for the threads that still work on it.
pub(crate) struct Owner(pub Arc<Executor>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.run.cancel();
        lock(&self.0.spill_folder).take();
    }
}

impl Owner {
    pub(crate) fn new(settings: &Settings, run: &Run) -> Self {
        let (run, pool): (_, Arc<dyn MemoryPool>) = match settings.memory_limit {
            Some(limit) => {
                (run.child_in_morsels_of(limit / 128), Arc::new(FairSpillPool::new(limit / 2)))
            }
            None => (run.child(), Arc::new(UnboundedMemoryPool::default())),
        };
        Self(Arc::new(Executor {
            run,
            settings: settings.clone(),
            is_small: AtomicBool::new(false),
            pool,
            waiting_rows: OnceLock::new(),
            window_rows: OnceLock::new(),
            engine: OnceLock::new(),
            spill_folder: Mutex::default(),
            disk_room: DiskRoom::new(settings.max_temp_directory_size),
            _thrift: settings.memory_limit.and(settings.thrift).map(|start| start()),
        }))
    }

    /// The query ends with these rows.
    pub(crate) fn until_end_of(self, rows: Stream) -> Stream {
        Box::new(rows.inspect(move |_| _ = &self))
    }
}

/// Memory for what a window cannot put on disk. Sorts and groupbys make way for it.
pub(crate) struct WindowRoom {
    among_windows: MemoryReservation,
    among_nodes: MemoryReservation,
}

impl WindowRoom {
    pub(crate) fn resize(&self, bytes: usize) -> Result<()> {
        if self.among_windows.try_resize(bytes).is_err() {
            let message = "the query needs more memory than memory_limit allows: \
                           a window has to hold too many rows at once";
            let hint = "raise memory_limit, or use a shorter window or smaller groups";
            return Err(Error::new(ErrorKind::Internal, message).hint(hint));
        }
        self.among_nodes.resize(bytes);
        Ok(())
    }
}

/// Stops a task when nothing waits for it.
struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Executor {
    pub(crate) fn of(context: &TaskContext) -> Result<Arc<Self>> {
        let own = context.session_config().get_extension::<Weak<Self>>();
        own.and_then(|own| own.upgrade()).ok_or_else(|| Error::internal("the query has ended"))
    }

    pub(crate) fn limit(&self) -> Option<usize> {
        self.settings.memory_limit
    }

    /// About how much a batch may hold under the limit.
    pub(crate) fn batch_bytes(&self) -> Option<usize> {
        self.limit().map(|limit| (limit / 256).max(4096))
    }

    pub(crate) fn set_small(&self, is_small: bool) {
        self.is_small.store(is_small, Relaxed);
    }

    pub(crate) fn threads(&self) -> usize {
        if self.is_small.load(Relaxed) { 1 } else { self.run.threads() }
    }

    pub(crate) fn reservation(&self, name: &str) -> MemoryReservation {
        MemoryConsumer::new(name).with_can_spill(true).register(&self.pool)
    }

    /// Room for rows that wait for another reader, unless too many do.
    pub(crate) fn room_to_wait(&self, bytes: usize) -> Option<MemoryReservation> {
        let all = self.waiting_rows.get_or_init(|| {
            let pool: Arc<dyn MemoryPool> =
                Arc::new(GreedyMemoryPool::new(self.settings.memory() / 8));
            MemoryConsumer::new("shared rows").register(&pool)
        });
        Some(all.new_empty()).filter(|room| room.try_grow(bytes).is_ok())
    }

    pub(crate) fn room_for_window(&self) -> WindowRoom {
        let all = self.window_rows.get_or_init(|| {
            let most = self.limit().unwrap_or(usize::MAX) / 2;
            let pool: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(most));
            MemoryConsumer::new("windows").register(&pool)
        });
        let among_nodes = MemoryConsumer::new("window").register(&self.pool);
        WindowRoom { among_windows: all.new_empty(), among_nodes }
    }

    pub(crate) fn spill(&self) -> Spill {
        Spill::within(self.settings.temp_directory.as_deref(), Arc::clone(&self.disk_room))
    }

    /// A batch as DataFusion's nodes can take it. Under a limit the pieces are copies, since a slice
    /// is charged for all of its buffers.
    pub(crate) fn pieces(&self, batch: Result<RecordBatch>) -> Vec<Result<RecordBatch>> {
        let Ok(batch) = batch else { return vec![batch] };
        let parts =
            self.batch_bytes().map_or(1, |most| batch.get_array_memory_size().div_ceil(most));
        let rows = batch.num_rows();
        let step = rows.div_ceil(parts.max(1)).clamp(1, BATCH_ROWS);
        let piece = |start: usize| match (parts, rows.min(start + step)) {
            (..=1, end) => Ok(batch.slice(start, end - start)),
            (_, end) => Ok(take_record_batch(
                &batch,
                &UInt64Array::from_iter_values(start as u64..end as u64),
            )?),
        };
        (0..rows).step_by(step).map(piece).collect()
    }

    fn engine(self: &Arc<Self>) -> Result<&Engine> {
        self.engine.get_or_init(|| self.start_engine()).as_ref().map_err(Error::clone)
    }

    fn start_engine(self: &Arc<Self>) -> Result<Engine> {
        // DataFusion needs tokio's threads. While one is awake, the run has one worker fewer.
        let (workers, shared) = (self.run.workers(), self.run.workers());
        let release = move || shared.release_this_thread();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(self.threads())
            .on_thread_unpark(move || workers.count_this_thread())
            .on_thread_park(release.clone())
            .on_thread_stop(release)
            .thread_name("tamis-query")
            .thread_stack_size(16 << 20)
            .build()?;
        let folder =
            self.limit().map(|_| SpillFolder::within(self.settings.temp_directory.as_deref()));
        let folder = folder.transpose()?;
        let mode = folder.as_ref().map_or(DiskManagerMode::Disabled, |own| {
            DiskManagerMode::Directories(vec![own.path()])
        });
        *lock(&self.spill_folder) = folder;
        let disks =
            DiskManagerBuilder::default().with_mode(mode).with_max_temp_directory_size(u64::MAX);
        // A merge would otherwise open files until it had all the memory.
        let disks = disks.with_max_spill_merge_fan_in(8);
        let environment = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&self.pool));
        let environment =
            environment.with_disk_manager_builder(disks).build_arc().map_err(failed)?;
        self.disk_room.share_with(&environment.disk_manager);
        let config =
            self.settings.config(self.threads()).with_extension(Arc::new(Arc::downgrade(self)));
        let context = TaskContext::default().with_session_config(config).with_runtime(environment);
        Ok(Engine { runtime: Some(runtime), context: Arc::new(context) })
    }

    fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) -> Result<Task> {
        Ok(Task(self.engine()?.runtime.as_ref().expect("not dropped").spawn(work)))
    }

    /// Waits for a task's next result, while watching for the run to be stopped.
    fn wait<T>(&self, results: &Receiver<Result<T>>) -> Result<T> {
        loop {
            self.run.check()?;
            match results.recv_timeout(WATCH_EVERY) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal("a query failed"));
                }
            }
        }
    }

    /// Does `work` on DataFusion's threads, whose stacks are deep, and stays free to be stopped.
    pub(crate) fn complete<T: Send + 'static, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<TaskContext>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = DataFusionResult<T>> + Send + 'static,
    {
        let (work, (sender, result)) = (work(Arc::clone(&self.engine()?.context)), mpsc::channel());
        let _task = self.spawn(async move { _ = sender.send(work.await.map_err(failed)) })?;
        self.wait(&result)
    }

    /// The plan's batches, in order if it has one partition. It starts when the first is asked for.
    pub(crate) fn rows(self: &Arc<Self>, plan: &Plan) -> Stream {
        let (this, plan) = (Arc::clone(self), Arc::clone(plan));
        match plan.downcast_ref::<OperatorExec>() {
            Some(own) => own.rows(self),
            None => deferred(move || this.on_engine(plan)),
        }
    }

    /// The same for a plan that may have run before.
    pub(crate) fn rows_anew(self: &Arc<Self>, plan: &Plan) -> Stream {
        let (this, plan) = (Arc::clone(self), Arc::clone(plan));
        deferred(move || Ok(this.rows(&with_stack(|| reset_plan_states(plan)).map_err(failed)?)))
    }

    /// It runs a little ahead of the consumer.
    fn on_engine(self: Arc<Self>, plan: Plan) -> Result<Stream> {
        let context = Arc::clone(&self.engine()?.context);
        let ((sender, batches), (tickets, mut used)) =
            (mpsc::channel(), tokio::sync::mpsc::channel(4));
        let mut task = Some(self.spawn(async move {
            let all = async {
                let mut stream = execute_stream(plan, context)?;
                while tickets.send(()).await.is_ok()
                    && let Some(batch) = stream.next().await
                {
                    _ = sender.send(Ok(Some(batch?)));
                }
                Ok(None)
            };
            _ = sender.send(all.await.map_err(failed));
        })?);
        Ok(Box::new(std::iter::from_fn(move || {
            task.as_ref()?;
            let batch = self.wait(&batches).map_err(|error| {
                lock(&self.spill_folder).iter().fold(error, |error, own| own.blamed_for(error))
            });
            _ = used.try_recv();
            task.take_if(|_| !matches!(batch, Ok(Some(_))));
            batch.transpose()
        })))
    }
}
