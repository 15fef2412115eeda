//! One thread's part of a scan: parses a morsel, checks it against the schema, and builds its rows.

use std::sync::Arc;

use tamis_expr::Literal;
use tamis_expr::convert::CastOptions;
use tamis_plan::{Action, Program};
use tamis_run::{Chunk, ErrorKind, Result, Run, Scan, Tracking};

use crate::assemble::{Assembler, Scratch, Setting};
use crate::blocks::{BlockReader, Stretch};
use crate::columns::{ColumnSpec, Namer, Pick, Reading};
use crate::observe::observe;
use crate::output::ChunkBuilder;
use crate::seams::{MorselResult, MorselSize, OpenFile, Pass};
use crate::shape::Shape;
use crate::{NodeId, Repeats, Spans};

/// What every morsel of a scan or a survey is to do.
pub(crate) struct PassJob {
    pub run: Run,
    pub namer: Namer,
    pub cast_options: CastOptions,
    pub null_values: Vec<String>,
    /// What is known before the pass.
    pub shape: Arc<Shape>,
    /// The keys of the top-level paths that a survey passes over.
    pub skipped: Vec<Arc<str>>,
    /// None for a survey, which only gathers facts.
    pub rows: Option<RowJob>,
}

impl PassJob {
    /// Whether the facts in `spans` make other columns than those that `rows` are built with.
    fn is_outgrown_by(&self, rows: &RowJob, spans: &Spans) -> bool {
        self.namer.columns(&Shape::seen(spans, NodeId::ROOT)) != rows.columns[..rows.parsed_columns]
    }
}

impl Pass for PassJob {
    type Worker = Worker;
    type Found = Found;

    const FIRST_MORSEL_BYTES: u64 = 0;

    fn run(&self) -> &Run {
        &self.run
    }

    fn morsel_size(&self, files: usize) -> MorselSize {
        let mut size = MorselSize::new(&self.run, files);
        size.fit_to_paths(self.shape.paths());
        size.is_traced =
            self.rows.as_ref().is_some_and(|rows| rows.scan.tracking > Tracking::Faults);
        size
    }

    fn worker(&self, file: &OpenFile) -> Result<Worker> {
        Worker::new(self, file)
    }

    fn guess(&self, worker: &mut Worker, file: &OpenFile, stretch: &Stretch) -> Option<u64> {
        worker.reader.guess(&*file.bytes, stretch)
    }

    fn read(
        &self,
        worker: &mut Worker,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<Found>> {
        worker.read(self, file, stretch)
    }

    fn show_progress(&self, done: u64, total: Option<u64>) {
        self.run.set_progress(done, total);
    }

    fn check_file(&self, file: &OpenFile, records: u64) -> Result<()> {
        if records == 0 {
            file.dialect.check_empty(&file.document, &self.run)?;
        }
        file.dialect.check_whole(&file.document, &self.run)
    }
}

pub(crate) struct RowJob {
    pub scan: Scan,
    /// The columns that the job's shape makes, and after them any that the source adds.
    pub columns: Arc<[ColumnSpec]>,
    pub parsed_columns: usize,
}

/// What a scan or a survey makes of one morsel.
pub(crate) struct Found {
    pub chunk: Option<Chunk>,
    /// The facts that a survey asked for, or that outgrew a scan.
    pub shape: Option<Shape>,
}

pub(crate) struct Worker {
    reader: BlockReader,
    setting: Setting,
    scratch: Scratch,
}

impl Worker {
    fn new(job: &PassJob, file: &OpenFile) -> Result<Self> {
        let mut spans = Spans::default();
        let mut paths = Vec::new();
        job.shape.plant(&mut spans, NodeId::ROOT, job.rows.is_none());
        for key in &job.skipped {
            if let Some(node) = spans.find(NodeId::ROOT, key) {
                spans.nodes[node.index()].wanted = false;
            }
        }
        if let Some(RowJob { scan, columns, .. }) = &job.rows {
            if !file.dialect.traits().fixed_columns {
                if scan.program.sees_new_columns {
                    want_repeatable(&mut spans);
                }
                for &column in &scan.program.watched {
                    want_path(&mut spans, &columns[column..=column]);
                }
            }
            paths.resize(scan.program.slots.len(), Vec::new());
            for input in &scan.program.inputs {
                paths[input.slot] = path_to(&columns[input.column], &input.members);
                want_path(&mut spans, &paths[input.slot]);
            }
        }
        let (dialect, file_name) = (Arc::clone(&file.dialect), file.document.name());
        let new_parser = |spans: &mut Spans| Arc::clone(&dialect).parser(spans);
        let mut reader = BlockReader::new(Arc::clone(&dialect), spans, new_parser, &job.run)?;
        reader.bytes_added_to_rows =
            job.rows.as_ref().map(|rows| bytes_added(&rows.scan.program, &paths, &file_name));
        let (null_values, null_words) = (job.null_values.clone(), job.namer.typing.null_words);
        let setting = Setting { dialect, file_name, null_values, null_words, paths };
        Ok(Self { reader, setting, scratch: Scratch::default() })
    }

    fn read(
        &mut self,
        job: &PassJob,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<Found>> {
        self.reader.spans.start_morsel(file.index);
        let mut output = job.rows.as_ref().map(|rows| ChunkBuilder::new(&rows.scan));
        let checked = job.rows.as_ref().filter(|rows| !rows.scan.is_probe);
        let infers = job.namer.typing.infer_types && (job.rows.is_none() || checked.is_some());
        let (setting, scratch) = (&self.setting, &mut self.scratch);
        let length =
            stretch.stop.min(file.bytes.len().unwrap_or(u64::MAX)).saturating_sub(stretch.from);

        let end = self.reader.read(&*file.bytes, &stretch, &mut |block| {
            let share = (block.offset == stretch.from).then(|| block.len as f64 / length as f64);
            let mut assembler = Assembler { block, setting, scratch, misfit: None };
            let changed = observe(&mut assembler, file.index, infers.then_some(&job.cast_options));
            if changed
                && output.is_some()
                && checked.is_some_and(|rows| job.is_outgrown_by(rows, assembler.block.spans))
            {
                output = None;
            }
            let Some(output) = &mut output else { return Ok(true) };
            output.add(&mut assembler);
            // A probe is not checked against the facts, so its values may well have outgrown them.
            if checked.is_some()
                && let Some(misfit) = assembler.misfit
            {
                return Err(misfit);
            }
            if let Some(share) = share.filter(|share| (0.01..0.9).contains(share)) {
                output.reserve_times(1.08 / share);
            }
            Ok(!output.is_stopped())
        });
        // The rows of a block that could not be built hold nulls in place of values.
        if end.stopped_by.as_ref().is_some_and(|fatal| fatal.error.kind == ErrorKind::Cast) {
            output = job.rows.as_ref().map(|rows| ChunkBuilder::new(&rows.scan));
        }
        let shape = output.is_none().then(|| Shape::seen(&self.reader.spans, NodeId::ROOT));
        let chunk = match (output, &job.rows) {
            (Some(output), Some(rows)) => {
                Some(rows.scan.combine(output.finish(&setting.file_name)?)?)
            }
            _ => None,
        };
        Ok(MorselResult { stretch, end, found: Found { chunk, shape } })
    }
}

/// What each row holds beside its values from the input: its file's name, and constants.
fn bytes_added(program: &Program, paths: &[Vec<ColumnSpec>], file_name: &str) -> usize {
    let is_named = paths.iter().flatten().any(|column| column.reading == Reading::FileName);
    let mut bytes = if is_named { file_name.len() } else { 0 };
    for step in &program.steps {
        if let Action::Compute { expr, .. } = &step.action {
            bytes += size_of::<u64>();
            expr.walk(&mut |node| {
                bytes += node.as_literal().and_then(Literal::as_str).map_or(0, str::len)
            });
        }
    }
    bytes
}

/// The columns from `column` down to one of its members. Only the last keeps what is below it.
fn path_to(mut column: &ColumnSpec, members: &[String]) -> Vec<ColumnSpec> {
    let mut path = Vec::new();
    for member in members {
        let Reading::Struct(columns) = &column.reading else { break };
        let (key, reading) = (Arc::clone(&column.key), Reading::Struct(Vec::new()));
        path.push(ColumnSpec { name: String::new(), key, pick: column.pick, reading });
        column =
            columns.iter().find(|column| &column.name == member).expect("bound to this schema");
    }
    path.push(column.clone());
    path
}

/// Watches the paths whose repeats are columns of their own, even where the first is not read.
fn want_repeatable(spans: &mut Spans) {
    for node in &mut spans.nodes {
        if node.parent == NodeId::ROOT && node.style.repeats == Repeats::Columns {
            node.wanted = true;
        }
    }
}

fn want_path(spans: &mut Spans, path: &[ColumnSpec]) {
    let mut owner = NodeId::ROOT;
    for column in path {
        let is_added = matches!(column.reading, Reading::FileName | Reading::RowNumber);
        if column.pick != Pick::Own && !is_added {
            owner = want(spans, owner, &column.key, &column.reading);
        }
    }
}

fn want(spans: &mut Spans, owner: NodeId, key: &str, reading: &Reading) -> NodeId {
    let Some(node) = spans.find(owner, key) else { return NodeId::SKIP };
    spans.nodes[node.index()].wanted = true;
    match reading {
        Reading::Struct(members) => {
            for member in members.iter().filter(|member| member.pick != Pick::Own) {
                want(spans, node, &member.key, &member.reading);
            }
        }
        Reading::Items(item) => _ = want(spans, node, Spans::ITEMS, item),
        _ => {}
    }
    node
}
