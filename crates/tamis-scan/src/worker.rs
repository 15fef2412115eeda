//! One thread's part of a scan: parses a morsel, checks it against the schema, and builds its rows.

use std::sync::Arc;

use tamis_expr::Literal;
use tamis_expr::convert::CastOptions;
use tamis_plan::{Action, Program};
use tamis_run::{Chunk, ErrorKind, Extent, Result, Run, Scan};

use crate::assemble::{Assembler, Scratch, Setting};
use crate::blocks::{BlockReader, FileLabel, Stretch};
use crate::columns::has_own_text;
use crate::columns::{ColumnSpec, Namer, Pick, Reading};
use crate::declared;
use crate::gathered::Gathered;
use crate::observe::observe;
use crate::output::ChunkBuilder;
use crate::seams::{
    Bundle, BundleResult, FileWorker, Files, MorselResult, MorselSize, OpenFile, Pass, Rows,
};
use crate::shape::Shape;
use crate::{Kind, MapPaths, NodeId, Repeats, Spans, aliases};

/// A record that is cut cannot be a reject, so a run that may need that holds more of one.
const LONGEST_REJECTABLE: usize = 16 << 20;

/// What every morsel of a scan or a survey is to do.
pub(crate) struct PassJob {
    pub run: Run,
    pub namer: Namer,
    pub cast_options: CastOptions,
    pub null_values: Vec<String>,
    pub maps: Arc<MapPaths>,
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

    fn rows(&self) -> Rows {
        match &self.rows {
            Some(rows) if rows.scan.is_probe => Rows::None,
            Some(rows) if rows.scan.is_kept => Rows::Kept,
            Some(_) => Rows::Streamed,
            None => Rows::None,
        }
    }

    fn morsel_size(&self, files: usize) -> MorselSize {
        let mut size = MorselSize::new(&self.run, files);
        size.fit_to_paths(self.shape.paths());
        size.is_paced = self.rows.as_ref().is_some_and(|rows| rows.scan.is_paced);
        size
    }

    fn worker(&self, file: &OpenFile) -> Result<Worker> {
        Worker::new(self, file)
    }

    fn adopt(&self, worker: &mut Worker, file: &OpenFile) -> bool {
        worker.adopt(file)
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

    fn read_bundle(
        &self,
        kept: &mut Option<FileWorker<Self>>,
        files: &dyn Files,
        bundle: Bundle,
    ) -> Result<BundleResult<Found>> {
        crate::bundle::read(self, kept, files, bundle)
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
    /// If the limit on columns ended the morsel, every path that its worker has met.
    pub crowded: Option<Shape>,
}

pub(crate) struct Worker {
    pub reader: BlockReader,
    pub setting: Setting,
    pub scratch: Scratch,
    pub gathered: Gathered,
    /// What constants add to each row, if rows are built.
    constant_bytes: Option<usize>,
    /// Each row has its file's name, or a part of it.
    names_rows: bool,
}

impl Worker {
    pub(crate) fn new(job: &PassJob, file: &OpenFile) -> Result<Self> {
        let mut spans = Spans::default();
        spans.maps = Arc::clone(&job.maps);
        spans.skips_excess = job.rows.as_ref().is_some_and(|rows| rows.scan.is_probe);
        let (mut paths, mut typed_paths) = (Vec::new(), Vec::new());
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
                    want_path(&mut spans, NodeId::ROOT, &columns[column..=column]);
                }
            }
            paths.resize(scan.program.slots.len(), Vec::new());
            for input in &scan.program.inputs {
                paths[input.slot] = path_to(&columns[input.column], &input.members);
                if let Some(last) = paths[input.slot].last_mut()
                    && let Reading::Struct(members) = &mut last.reading
                    && scan.program.slots[input.slot].is_empty_struct()
                {
                    members.clear();
                }
                want_path(&mut spans, NodeId::ROOT, &paths[input.slot]);
            }
            aliases::want_namesakes(&mut spans, NodeId::ROOT, &*job.namer.format);
            spans.nodes[NodeId::ROOT.index()].is_whole = has_own_text(columns);
            declared::typed_paths(&spans, NodeId::ROOT, columns, &mut typed_paths);
            if !typed_paths.is_empty() && job.run.is_rejecting() {
                spans.longest_whole = LONGEST_REJECTABLE;
            }
        }
        let dialect = Arc::clone(&file.dialect);
        let new_parser = |spans: &mut Spans| Arc::clone(&dialect).parser(spans);
        let reader = BlockReader::new(Arc::clone(&dialect), spans, new_parser, &job.run)?;
        let names_rows = paths
            .iter()
            .flatten()
            .any(|column| matches!(column.reading, Reading::FileName | Reading::Partition(..)));
        let (null_values, null_words) = (job.null_values.clone(), job.namer.typing.null_words);
        let makes_fragments = job.namer.format.makes_fragments();
        let setting =
            Setting { dialect, null_values, null_words, paths, typed_paths, makes_fragments };
        let mut worker = Self {
            reader,
            setting,
            scratch: Scratch::default(),
            gathered: Gathered::default(),
            constant_bytes: job.rows.as_ref().map(|rows| constant_bytes(&rows.scan.program)),
            names_rows,
        };
        worker.label(file);
        Ok(worker)
    }

    /// Goes on to another file, if the parser can.
    pub(crate) fn adopt(&mut self, file: &OpenFile) -> bool {
        let is_adopted = self.reader.adopt(&file.dialect);
        if is_adopted {
            self.label(file);
        }
        is_adopted
    }

    fn label(&mut self, file: &OpenFile) {
        let name = file.document.name();
        let added = self.setting.paths.iter().flatten().take_while(|_| self.names_rows);
        let name_bytes: usize = added
            .map(|column| match &column.reading {
                Reading::FileName => name.len(),
                Reading::Partition(partition, _) => partition.bytes_in(file.index),
                _ => 0,
            })
            .sum();
        self.reader.bytes_added_to_rows = self.constant_bytes.map(|bytes| bytes + name_bytes);
        self.reader.file = FileLabel { index: file.index, name };
    }

    fn read(
        &mut self,
        job: &PassJob,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<Found>> {
        self.reader.spans.start_morsel(file.index);
        let mut intake = Intake::new(job);
        let (setting, scratch) = (&self.setting, &mut self.scratch);
        let length =
            stretch.stop.min(file.bytes.len().unwrap_or(u64::MAX)).saturating_sub(stretch.from);

        let end = self.reader.read(&*file.bytes, &stretch, &job.run, &mut |block| {
            let is_first = block.parts[0].offset == stretch.from;
            let share = is_first.then(|| block.len as f64 / length as f64);
            let go_on = intake.take(&mut Assembler { block, setting, scratch, misfit: None })?;
            if let Some(output) = &mut intake.output
                && let Some(share) = share.filter(|share| (0.01..0.9).contains(share))
            {
                output.reserve_times(1.08 / share);
            }
            Ok(go_on)
        });
        // The rows of a block that could not be built hold nulls in place of values.
        if end
            .stopped_by
            .as_ref()
            .is_some_and(|fatal| matches!(fatal.error.kind, ErrorKind::Cast | ErrorKind::Plan))
        {
            intake = Intake::new(job);
        }
        if self.reader.spans.is_crowded
            && end.stopped_by.as_ref().is_some_and(|fatal| fatal.error.is_past_limit())
        {
            intake.note_crowding(&self.reader.spans);
        }
        intake.note_shape(&self.reader.spans);
        Ok(MorselResult { stretch, end, found: intake.finish()? })
    }
}

/// Takes in the blocks of one morsel: gathers their facts, and builds their rows.
pub(crate) struct Intake<'a> {
    job: &'a PassJob,
    /// None in a survey, and once the facts have outgrown the scan.
    pub output: Option<ChunkBuilder<'a>>,
    shape: Option<Shape>,
    crowded: Option<Shape>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(job: &'a PassJob) -> Self {
        let output = job.rows.as_ref().map(|rows| ChunkBuilder::new(&rows.scan));
        Self { job, output, shape: None, crowded: None }
    }

    /// Says whether to go on.
    pub(crate) fn take(&mut self, assembler: &mut Assembler) -> Result<bool> {
        let job = self.job;
        let checked = job.rows.as_ref().filter(|rows| !rows.scan.is_probe);
        let infers = job.namer.typing.infer_types && (job.rows.is_none() || checked.is_some());
        let changed = observe(assembler, infers.then_some(&job.cast_options));
        if changed
            && self.output.is_some()
            && checked.is_some_and(|rows| job.is_outgrown_by(rows, assembler.block.spans))
        {
            self.output = None;
        }
        let Some(output) = &mut self.output else { return Ok(true) };
        let paths = &assembler.setting.paths;
        let is_read = |key: &str| paths.iter().flatten().any(|column| &*column.key == key);
        assembler.block.spans.fail_bad_values(is_read);
        if let Some(rows) = &job.rows {
            aliases::resolve(assembler.block.spans, NodeId::ROOT, &rows.columns);
        }
        assembler.convert_declared();
        output.add(assembler);
        // A probe is not checked against the facts, so its values may well have outgrown them.
        match assembler.misfit.take().filter(|_| checked.is_some()) {
            Some(misfit) => Err(misfit),
            None => Ok(!output.is_stopped()),
        }
    }

    /// The limit on columns has ended the morsel. That outgrows a guess, as a survey may make room.
    fn note_crowding(&mut self, spans: &Spans) {
        self.crowded = Some(Shape::met(spans));
        let is_guess = |rows: &RowJob| rows.scan.knowledge.extent == Some(Extent::Sample);
        if self.job.rows.as_ref().is_some_and(is_guess) {
            self.output = None;
        }
    }

    /// Keeps the facts of a parser that has read its last block, unless there are rows instead.
    pub(crate) fn note_shape(&mut self, spans: &Spans) {
        if self.output.is_some() {
            return;
        }
        let seen = Shape::seen(spans, NodeId::ROOT);
        match &mut self.shape {
            Some(shape) => shape.merge(seen),
            none => *none = Some(seen),
        }
    }

    pub(crate) fn finish(self) -> Result<Found> {
        let chunk = match (self.output, &self.job.rows) {
            (Some(output), Some(rows)) => Some(rows.scan.combine(output.finish()?)?),
            _ => None,
        };
        Ok(Found { chunk, shape: self.shape, crowded: self.crowded })
    }
}

/// What the program's constants and computed values add to each row.
fn constant_bytes(program: &Program) -> usize {
    let mut bytes = 0;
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
        let aliases = column.aliases.clone();
        path.push(ColumnSpec { name: String::new(), key, aliases, pick: column.pick, reading });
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

fn want_path(spans: &mut Spans, owner: NodeId, path: &[ColumnSpec]) {
    let Some((column, rest)) = path.split_first() else { return };
    let column = match &column.reading {
        Reading::Partition(_, Some(own)) => &**own,
        _ => column,
    };
    if column.pick != Pick::Own && !column.reading.is_added() {
        for key in column.keys() {
            let node = want(spans, owner, key, &column.reading);
            if let Some(node) = spans.nodes.get_mut(node.index()) {
                node.is_list = column.pick == Pick::All;
            }
            want_path(spans, node, rest);
        }
    }
}

fn want_below(spans: &mut Spans, owner: NodeId) {
    for child in spans.children(owner).to_vec() {
        if !std::mem::replace(&mut spans.nodes[child.index()].wanted, true) {
            want_below(spans, child);
        }
    }
}

fn want(spans: &mut Spans, owner: NodeId, key: &str, reading: &Reading) -> NodeId {
    let Some(node) = spans.find(owner, key) else { return NodeId::SKIP };
    spans.nodes[node.index()].wanted = true;
    spans.nodes[node.index()].is_whole |= reading.is_text();
    if spans.nodes[node.index()].expected.is_some_and(|facts| facts.kinds.has(Kind::MIXED)) {
        // How mixed content is read depends on every tag in it, so those are watched.
        want_below(spans, node);
    }
    match reading {
        Reading::Struct(members) => {
            for member in members {
                want_path(spans, node, std::slice::from_ref(member));
            }
        }
        Reading::Items(item) => _ = want(spans, node, Spans::ITEMS, item),
        Reading::Map(value, _) => {
            want(spans, node, Spans::KEYS, &Reading::Text(Kind::TEXT, None));
            want(spans, node, Spans::VALUES, value);
        }
        _ => {}
    }
    node
}
