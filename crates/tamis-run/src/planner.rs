//! Decides how much of the input to survey, and binds the stages to what that finds.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tamis_expr::convert::Spelling;
use tamis_plan::{Layout, Lowered, Nulls, Plan, Stage, bind, optimize};

use crate::probes::Probes;
use crate::{
    Chunks, Combining, Cursor, Error, ErrorKind, Extent, Knowledge, Needs, Pipeline, Reader,
    Result, Run, Scan, Spool, Tracking, later, user_code,
};

/// Each makes a source of what comes before it, which holds its own rows.
const MOST_FUNCTIONS: usize = 200;

/// A reader and the stages that can be planned over it: those after the last [`Stage::Map`].
pub(crate) struct Planner {
    pub run: Run,
    pub reader: Arc<dyn Reader>,
    pub stages: Vec<Stage>,
    /// The source's own reader, before any user code.
    pub origin: Arc<dyn Reader>,
}

/// Stages bound to a closed schema.
pub(crate) struct Bound {
    pub knowledge: Knowledge,
    pub layout: Layout,
    pub plan: Plan,
    pub lowered: Lowered,
    pub probes: Probes,
    /// The records that the schema holds for, if it is not all of them.
    pub records: Option<u64>,
}

impl Bound {
    pub(crate) fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    /// The columns before any user code that ends the plan.
    fn schema_before_user_code(&self) -> SchemaRef {
        match &self.plan.precomputed {
            Some(Ok(precomputed)) => Arc::clone(&precomputed.input),
            _ => self.schema(),
        }
    }
}

/// What a consumer wants of one scan. The fields are those of [`Scan`].
#[derive(Clone, Default)]
pub(crate) struct ScanRequest {
    pub from: Option<Cursor>,
    pub is_probe: bool,
    pub tracking: Tracking,
    pub is_last: bool,
    pub is_kept: bool,
    pub combining: Option<Combining>,
}

impl Planner {
    /// What comes before user code becomes a source of its own, which runs as it is read.
    pub(crate) fn open(pipeline: &Pipeline, run: &Run) -> Result<Self> {
        let declared = pipeline.source.declared_schema().map(Stage::Conform);
        let functions = pipeline.stages.iter().filter(|stage| matches!(stage, Stage::Map(_)));
        if functions.count() > MOST_FUNCTIONS {
            let limit =
                format!("the limit of {MOST_FUNCTIONS} stages that make rows with user code");
            return Err(Error::plan(format!("the pipeline is past {limit}"))
                .hint("call the functions one after another in a single stage"));
        }
        if pipeline.has_limit() {
            run.refuse_ledger("needs whole files, and a limit would leave a part of one unread")?;
        }
        let reader = pipeline.source.open(run)?;
        let (origin, stages) = (Arc::clone(&reader), Vec::from_iter(declared));
        let mut planner = Self { run: run.clone(), reader, stages, origin };
        for stage in &pipeline.stages {
            let Stage::Map(function) = stage else {
                planner.stages.push(stage.clone());
                continue;
            };
            planner.stages.extend(function.compiler().map(|_| stage.clone()));
            let bound = planner.bind_to_needed()?;
            let layout = bound.layout.clone();
            let reads_json = function.reads_json() && layout.records_are_json;
            let tracking = if reads_json { Tracking::LinesAndRaw } else { Tracking::Lines };
            let chunks = planner
                .start(&bound, ScanRequest { tracking, is_last: true, ..ScanRequest::default() })?;
            let chunks = user_code::mapped(chunks, Arc::clone(function), &bound, run);
            let nulls = if layout.nulls == Nulls::Either { Nulls::Absent } else { layout.nulls };
            let layout = Layout {
                schema: bound.schema_before_user_code(),
                json_text: Vec::new(),
                withheld: Vec::new(),
                nulls,
                records_are_json: false,
                values_are_json: false,
                ..layout
            };
            let spool = Spool::new(planner.reader.name(), chunks, function.output_schema());
            planner.reader = Arc::new(
                spool.made_by(function, layout, run).with_receipts(planner.reader.receipts()),
            );
            planner.stages.clear();
        }
        Ok(planner)
    }

    /// Whether a stage counts rows or calls user code that may have effects, so that running it
    /// twice would show.
    pub(crate) fn has_stateful_stage(&self) -> bool {
        let filters_are_compiled = || {
            let sample = || self.learn(&Knowledge::default(), Extent::Sample);
            let bound = || self.bind(&self.stages, sample()?, None);
            !self.reader.is_one_pass() && bound().is_ok_and(|b| !b.plan.has_uncompiled_filter())
        };
        self.stages.iter().any(|stage| matches!(stage, Stage::Limit { .. }))
            || self.stages.iter().any(|stage| matches!(stage, Stage::FilterWith(_)))
                && !filters_are_compiled()
    }

    /// What is `known`, with a survey if that covers less than `extent`.
    pub(crate) fn learn(&self, known: &Knowledge, extent: Extent) -> Result<Knowledge> {
        if known.extent >= Some(extent) {
            return Ok(known.clone());
        }
        if let Extent::Records(_) = extent {
            self.reader.confirm()?;
        }
        known.merged(&self.reader.survey(extent, Needs::of(&self.stages, &self.run))?)
    }

    /// Binds to every record that the run will read.
    pub(crate) fn bind_to_needed(&self) -> Result<Bound> {
        let extent = self.needed_records()?.map_or(Extent::Whole, Extent::Records);
        self.bind_within(&Knowledge::default(), extent)
    }

    /// Binds to that much of the input, or to all of it if the stages do not fit that part: a name
    /// may come later, and types may only clash in a guess.
    pub(crate) fn bind_within(&self, known: &Knowledge, extent: Extent) -> Result<Bound> {
        let records = if let Extent::Records(records) = extent { Some(records) } else { None };
        let learnt = self.learn(known, extent);
        match learnt.and_then(|knowledge| self.bind(&self.stages, knowledge, records)) {
            Err(error)
                if extent != Extent::Whole
                    && matches!(error.kind, ErrorKind::Plan | ErrorKind::Outgrown) =>
            {
                self.bind_within(known, Extent::Whole)
            }
            other => other,
        }
    }

    pub(crate) fn bind(
        &self,
        stages: &[Stage],
        mut knowledge: Knowledge,
        records: Option<u64>,
    ) -> Result<Bound> {
        let mut layout = self.layout(&knowledge)?;
        loop {
            let (plan, probes) =
                self.bind_with_probes(stages, &knowledge, &layout, records).map_err(|error| {
                    // The column may well be in the part that could not be read.
                    let cause = match &knowledge.stopped_by {
                        Some(stopped_by) if error.kind == ErrorKind::Plan => stopped_by.clone(),
                        _ => error,
                    };
                    cause.in_file(self.reader.name())
                })?;
            let as_written = knowledge.as_written.merged(&plan.as_written);
            if as_written != knowledge.as_written {
                knowledge.as_written = as_written;
                let before = std::mem::replace(&mut layout, self.layout(&knowledge)?);
                if layout.withheld.len() > before.withheld.len() || layout.schema != before.schema {
                    continue;
                }
            }
            let plan = if self.run.options().optimize { optimize(plan) } else { plan };
            return Ok(Bound { lowered: plan.lower(), knowledge, layout, plan, probes, records });
        }
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        let rejects_show_columns = self.run.is_rejecting() && !self.reader.has_record_text();
        let follows_loaded_files =
            self.run.has_loaded_before() && Arc::ptr_eq(&self.reader, &self.origin);
        Ok(Layout { rejects_show_columns, follows_loaded_files, ..self.reader.layout(knowledge)? })
    }

    /// A decimal's scale or a time's zone can change what later stages mean, so binding repeats
    /// until it has asked no new question of that kind.
    fn bind_with_probes(
        &self,
        stages: &[Stage],
        knowledge: &Knowledge,
        layout: &Layout,
        records: Option<u64>,
    ) -> Result<(Plan, Probes)> {
        let mut knowledge = knowledge.clone();
        let mut types = Vec::<Spelling>::new();
        loop {
            let (plan, asked, error) = match bind(stages, layout, &types) {
                Ok((plan, asked)) => (plan, asked, None),
                Err(unbound) => (unbound.plan, unbound.probes, Some(unbound.error)),
            };
            let is_final =
                !asked.iter().skip(types.len()).any(|probe| probe.question.shapes_type());
            let probes = Probes::new(&self.run, &self.reader, knowledge, plan.clone(), asked);
            if is_final {
                return error.map_or(Ok((plan, probes)), |error| Err(Error::from(error)));
            }
            types.extend(probes.find_types(types.len(), records)?);
            knowledge = probes.knowledge();
        }
    }

    /// Starts the scan and everything after it.
    pub(crate) fn start(&self, bound: &Bound, pass: ScanRequest) -> Result<Chunks> {
        bound.probes.look_at_first_records()?;
        let tracking = match pass.tracking > Tracking::Faults || bound.lowered.needs_origins() {
            true if self.run.is_rejecting() => Tracking::LinesAndRaw,
            true => pass.tracking.max(Tracking::Lines),
            false => Tracking::Faults,
        };
        let scan = Scan {
            run: self.run.clone(),
            program: Arc::new(bound.lowered.scan.clone()),
            spellings: Arc::new(bound.probes.clone()),
            knowledge: bound.knowledge.clone(),
            from: pass.from,
            is_probe: pass.is_probe,
            tracking,
            records: bound.records,
            is_last: pass.is_last && bound.probes.are_settled(),
            is_paced: tracking == Tracking::LinesAndRaw
                || bound.plan.has_uncompiled_filter()
                || bound.lowered.has_limit()
                || pass.tracking > Tracking::Faults
                    && !matches!(bound.plan.precomputed, Some(Ok(_))),
            is_kept: pass.is_kept,
            combining: pass.combining,
        };
        let later = bound.lowered.later.clone();
        // Only the last program's rows are combined.
        let combining = if later.is_empty() { scan.combining.clone() } else { None };
        let chunks = Arc::clone(&self.reader).scan(Scan { combining, ..scan.clone() })?;
        let chunks = later::until_stopped(chunks, scan.passes_faults());
        let chunks = later::follow(chunks, later, &scan, self.reader.can_read_ahead());
        Ok(bound.probes.unless_failed(chunks))
    }
}
