//! What one execution shares between its threads: options, counts and the way to stop it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tamis_io::Workers;

use crate::files::Inputs;
use crate::{Error, ErrorKind, Result, Sink, lock};

/// Called about every 50 ms on the thread that started the run. An error stops the run.
pub type Watcher = Arc<dyn Fn(Progress) -> Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// How many threads may be busy at once for the run, its children and its sinks, beside those
    /// that take their results.
    pub threads: usize,
    /// Off, each stage runs alone on the output of the one before.
    pub optimize: bool,
    /// Where bad records go. Without it, the first one stops the run.
    pub rejects: Option<Arc<dyn Sink>>,
    pub max_errors: Option<u64>,
    /// The largest share of the records that may be rejected, which is judged at the end.
    pub max_error_share: Option<f64>,
    pub watcher: Option<Watcher>,
    /// It is one of several that are judged together. Rejecting all its rows is then no failure,
    /// and its rejects have one more column, for [`crate::TooManyRejects`].
    pub is_shard: bool,
    /// It reads a part of a larger input, so that rejecting all its rows is no failure.
    pub is_part: bool,
    pub tuning: Tuning,
}

/// Asking reads several files, which takes as long as a small run does.
pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

impl Default for Options {
    fn default() -> Self {
        let threads = cores();
        let tuning = Tuning::from_environment();
        Self {
            threads,
            optimize: true,
            rejects: None,
            max_errors: None,
            max_error_share: None,
            watcher: None,
            is_shard: false,
            is_part: false,
            tuning,
        }
    }
}

/// Settings that change speed and nothing else. Tests turn them to reach every path.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    pub block_size: Option<usize>,
    /// Bytes in a morsel.
    pub run_size: Option<usize>,
    /// The widest vectors for the whole process to use: `baseline`, `sse4.2` or `avx2`.
    pub simd: Option<String>,
    /// Leaves every record to the plain parser.
    pub plain_parser: bool,
}

impl Tuning {
    fn from_environment() -> Self {
        let text = |name| std::env::var(name).ok();
        let size = |name| text(name)?.parse().ok().filter(|size| *size > 0);
        Self {
            block_size: size("TAMIS_BLOCK_SIZE"),
            run_size: size("TAMIS_RUN_SIZE"),
            simd: text("TAMIS_SIMD"),
            plain_parser: text("TAMIS_PLAIN_PARSER").is_some_and(|value| value == "1"),
        }
    }
}

/// Where every row went: `rows_read + rows_added` is the sum of the other four.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Report {
    pub rows_read: u64,
    /// Made by `Explode` or by user code.
    pub rows_added: u64,
    /// Rows of the input that hold no values.
    pub rows_skipped: u64,
    pub rows_filtered: u64,
    pub rows_rejected: u64,
    pub rows_written: u64,
    pub bytes_read: u64,
    /// The part of `bytes_read` that the plain parser was not needed for.
    pub fast_bytes: u64,
    /// What a scan or a survey had to wait for a second time, since a worker had guessed wrongly
    /// where its first record starts, or in what state.
    pub reparsed_bytes: u64,
    /// Files in a folder or an archive that are not of the source's format.
    pub files_skipped: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    /// Bytes of the input's files consumed by the current pass, and their size if it is known.
    pub done: u64,
    pub total: Option<u64>,
    pub report: Report,
}

/// One execution. Clones share it, so any thread can watch or cancel it.
#[derive(Clone)]
pub struct Run(Arc<Shared>);

struct Shared {
    /// The run that this one is a part of.
    parent: Option<Run>,
    options: Options,
    cancelled: AtomicBool,
    done: AtomicU64,
    /// Zero while unknown.
    total: AtomicU64,
    report: Mutex<Report>,
    /// The rows that the runs under this one have read.
    rows_scanned: AtomicU64,
    starter: ThreadId,
    watched: Mutex<Instant>,
    /// Shared with its parent.
    inputs: Arc<Mutex<Inputs>>,
    /// Only a run without a parent has them, from when they are first asked for.
    workers: Mutex<Option<Arc<Workers>>>,
}

pub(crate) const WATCH_EVERY: Duration = Duration::from_millis(50);

impl Default for Run {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl Run {
    pub fn new(options: Options) -> Self {
        tamis_expr::simd::limit_to(options.tuning.simd.as_deref());
        Self::within(None, options)
    }

    /// A run that reads one input of this one. It stops when this does, shows its progress here,
    /// and has counts of its own and no rejects.
    pub fn child(&self) -> Self {
        let options = Options {
            rejects: None,
            max_errors: None,
            max_error_share: None,
            watcher: None,
            is_shard: false,
            ..self.options().clone()
        };
        Self::within(Some(self.clone()), options)
    }

    /// As [`Run::child`], but it has only about this much of its input in each thread's hands.
    pub fn child_in_morsels_of(&self, bytes: usize) -> Self {
        let mut options = self.child().options().clone();
        options.tuning.run_size.get_or_insert(bytes.clamp(64 << 10, 4 << 20));
        Self::within(Some(self.clone()), options)
    }

    /// A run for a look at the input, which leaves no trace in this one but stops with it.
    pub(crate) fn apart(&self) -> Self {
        let mut look = self.child_with_rejects();
        Arc::get_mut(&mut look.0).expect("it has just been made").inputs = Arc::default();
        look
    }

    /// As [`Run::child`], but it goes on after a bad record if this one does.
    pub(crate) fn child_with_rejects(&self) -> Self {
        let rejects = self.options().rejects.clone();
        Self::within(Some(self.clone()), Options { rejects, ..self.child().options().clone() })
    }

    fn within(parent: Option<Run>, options: Options) -> Self {
        Self(Arc::new(Shared {
            inputs: parent.as_ref().map(|parent| Arc::clone(&parent.0.inputs)).unwrap_or_default(),
            parent,
            options,
            cancelled: AtomicBool::new(false),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
            report: Mutex::default(),
            rows_scanned: AtomicU64::new(0),
            starter: thread::current().id(),
            watched: Mutex::new(Instant::now()),
            workers: Mutex::default(),
        }))
    }

    pub(crate) fn inputs(&self) -> &Mutex<Inputs> {
        &self.0.inputs
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn threads(&self) -> usize {
        self.options().threads.max(1)
    }

    /// The threads that this run shares with its parent and its children.
    pub fn workers(&self) -> Arc<Workers> {
        if let Some(parent) = &self.0.parent {
            return parent.workers();
        }
        let mut own = lock(&self.0.workers);
        own.take_if(|workers| !workers.are_in_this_process());
        Arc::clone(own.get_or_insert_with(|| Arc::new(Workers::new(self.threads()))))
    }

    /// Whether a source may go by the start of its input. A run starts over only once.
    pub fn may_guess(&self) -> bool {
        !lock(self.inputs()).was_misled
    }

    pub fn stop_guessing(&self) {
        lock(self.inputs()).was_misled = true;
    }

    /// The error with which a source whose guess was wrong has this run start over.
    pub fn misled(&self) -> Error {
        self.stop_guessing();
        Error::new(ErrorKind::Misled, "the input changed while it was read")
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Fails if the run should stop. Every long loop calls it.
    pub fn check(&self) -> Result<()> {
        self.check_after(WATCH_EVERY)
    }

    /// Like [`Run::check`], but it always asks the watcher, as is due before a step that cannot
    /// be undone.
    pub fn check_now(&self) -> Result<()> {
        self.check_after(Duration::ZERO)
    }

    /// Like [`Run::check`], but it never asks the watcher.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.0.cancelled.load(Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"));
        }
        self.0.parent.iter().try_for_each(|parent| parent.check_cancelled())
    }

    fn check_after(&self, pause: Duration) -> Result<()> {
        self.check_cancelled()?;
        self.0.parent.iter().try_for_each(|parent| parent.check_after(pause))?;
        let Some(watcher) = &self.options().watcher else { return Ok(()) };
        if thread::current().id() != self.0.starter || lock(&self.0.watched).elapsed() < pause {
            return Ok(());
        }
        *lock(&self.0.watched) = Instant::now();
        watcher(self.progress()).inspect_err(|_| self.cancel())
    }

    pub fn set_progress(&self, done: u64, total: Option<u64>) {
        self.0.parent.iter().for_each(|parent| parent.set_progress(done, total));
        self.0.done.store(done, Relaxed);
        self.0.total.store(total.unwrap_or(0), Relaxed);
    }

    pub fn progress(&self) -> Progress {
        let total = Some(self.0.total.load(Relaxed)).filter(|total| *total > 0);
        Progress { done: self.0.done.load(Relaxed), total, report: self.report() }
    }

    /// The counts so far.
    pub fn report(&self) -> Report {
        let files_skipped = lock(self.inputs()).files_skipped;
        Report { files_skipped, ..*lock(&self.0.report) }
    }

    /// Adds to [`Report::reparsed_bytes`].
    pub fn count_reparsed(&self, bytes: u64) {
        self.update_report(|report| report.reparsed_bytes += bytes);
    }

    pub(crate) fn update_report(&self, update: impl FnOnce(&mut Report)) {
        let mut report = lock(&self.0.report);
        let before = report.rows_read;
        update(&mut report);
        let more = report.rows_read.saturating_sub(before);
        for above in std::iter::successors(self.0.parent.as_ref(), |run| run.0.parent.as_ref()) {
            above.0.rows_scanned.fetch_add(more, Relaxed);
        }
    }

    /// The rows that this run's children have read of its inputs, in all their passes.
    pub fn rows_scanned(&self) -> u64 {
        self.0.rows_scanned.load(Relaxed)
    }

    pub fn is_rejecting(&self) -> bool {
        self.options().rejects.is_some()
    }
}
