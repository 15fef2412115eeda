//! Decides how much of the input to survey, and binds the stages to what that finds.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tamis_expr::convert::{Spelling, Spellings};
use tamis_plan::{Layout, Lowered, Nulls, Plan, Stage, bind, optimize};

use crate::probes::Probes;
use crate::{
    Chunks, Combining, Error, ErrorKind, Extent, Pipeline, Purpose, Reader, Result, Run, Scan,
    Spool, Survey, Tracking, later,
};

/// Each makes a source of what comes before it, which holds its own rows.
const MOST_FUNCTIONS: usize = 200;

/// A reader and the stages that can be planned over it: those after the last [`Stage::Map`].
pub(crate) struct Planner {
    pub run: Run,
    pub reader: Arc<dyn Reader>,
    pub stages: Vec<Stage>,
}

/// Stages bound to a closed schema.
pub(crate) struct Bound {
    pub survey: Survey,
    pub plan: Plan,
    pub lowered: Lowered,
    pub probes: Probes,
    /// The records that the schema holds for, if it is not all of them.
    pub records: Option<u64>,
    pub combining: Option<Combining>,
    /// See [`Scan::is_kept`].
    pub is_kept: bool,
}

impl Bound {
    pub(crate) fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    pub(crate) fn has_probes(&self) -> bool {
        !self.probes.answers().is_empty()
    }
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
        let reader = pipeline.source.open(run)?;
        let mut planner = Self { run: run.clone(), reader, stages: Vec::from_iter(declared) };
        for stage in &pipeline.stages {
            let Stage::Map(function) = stage else {
                planner.stages.push(stage.clone());
                continue;
            };
            let bound = planner.settle()?;
            let layout = bound.survey.layout.clone();
            let reads_json = function.reads_json() && layout.records_are_json;
            let tracking = if reads_json { Tracking::LinesAndRaw } else { Tracking::Lines };
            let chunks = planner.start(&bound, Purpose::Rows, tracking, true)?;
            let chunks = later::mapped(chunks, Arc::clone(function), &bound, run);
            let nulls = if layout.nulls == Nulls::Either { Nulls::Absent } else { layout.nulls };
            let layout = Layout {
                schema: bound.schema(),
                json_text: Vec::new(),
                withheld: Vec::new(),
                nulls,
                records_are_json: false,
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

    /// Whether running the stages twice could be noticed, or give other rows.
    pub(crate) fn must_settle(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, Stage::Limit { .. } | Stage::FilterWith(_)))
    }

    /// Binds to the start of the input, or to all of it if a name is not found there.
    pub(crate) fn guess(&self) -> Result<Bound> {
        self.bind_within(Extent::Sample)
    }

    /// Binds to every record that the run will read.
    pub(crate) fn settle(&self) -> Result<Bound> {
        self.bind_within(self.needed_records()?.map_or(Extent::Whole, Extent::Records))
    }

    pub(crate) fn bind_within(&self, extent: Extent) -> Result<Bound> {
        match self.bind(&self.stages, extent) {
            Err(error) if error.kind == ErrorKind::Plan && extent != Extent::Whole => {
                self.bind(&self.stages, Extent::Whole)
            }
            other => other,
        }
    }

    fn bind(&self, stages: &[Stage], extent: Extent) -> Result<Bound> {
        let survey = self.reader.survey(extent)?;
        let records = if let Extent::Records(records) = extent { Some(records) } else { None };
        let (plan, probes) = self.bind_to(stages, &survey.layout, records).map_err(|error| {
            // The column may well be in the part that could not be read.
            let stopped = survey.stopped_by.clone().filter(|_| error.kind == ErrorKind::Plan);
            stopped.unwrap_or(error).in_file(self.reader.name())
        })?;
        if !plan.as_written.is_empty() && self.reader.keep_as_written(&plan.as_written) {
            let mut bound = self.bind(stages, extent)?;
            bound.survey.reinterprets = true;
            return Ok(bound);
        }
        let plan = if self.run.options().optimize { optimize(plan) } else { plan };
        Ok(Bound {
            lowered: plan.lower(),
            plan,
            probes,
            records,
            survey,
            combining: None,
            is_kept: false,
        })
    }

    /// A decimal's scale or a time's zone can change what later stages mean, so binding repeats
    /// until it has asked no new question of that kind.
    fn bind_to(
        &self,
        stages: &[Stage],
        layout: &Layout,
        records: Option<u64>,
    ) -> Result<(Plan, Probes)> {
        let (mut types, mut answers) = (Vec::<Spelling>::new(), Vec::new());
        loop {
            let (plan, asked, error) = match bind(stages, layout, &types) {
                Ok((plan, asked)) => (plan, asked, None),
                Err(unbound) => (unbound.plan, unbound.probes, Some(unbound.error)),
            };
            let is_final =
                !asked.iter().skip(types.len()).any(|probe| probe.question.shapes_type());
            let probes = Probes::new(&self.run, &self.reader, plan.clone(), asked, &answers);
            if is_final {
                return error.map_or(Ok((plan, probes)), |error| Err(Error::from(error)));
            }
            types.extend(probes.find_types(types.len(), records)?);
            answers = probes.answers();
        }
    }

    /// How many records it takes to fill the first limit; None if all may be needed.
    fn needed_records(&self) -> Result<Option<u64>> {
        let limit = self.stages.iter().enumerate().find_map(|(at, stage)| match stage {
            Stage::Limit { rows, offset } => Some((at, rows.saturating_add(*offset).max(1))),
            _ => None,
        });
        let Some((at, rows)) = limit else { return Ok(None) };
        let before = &self.stages[..at];
        let filters = |stage: &Stage| matches!(stage, Stage::Filter(..) | Stage::FilterField(..));
        let sample = self.reader.survey(Extent::Sample)?;
        if before.iter().any(|stage| matches!(stage, Stage::FilterWith(_))) {
            return Ok(None);
        }
        if !before.iter().any(filters) && !self.run.is_rejecting() && !sample.one_pass {
            return Ok(Some(rows));
        }
        if sample.complete {
            return Ok(None);
        }
        // Only running the filters can tell, so they are tried on ever more of the input.
        let trial = [before, &[Stage::Limit { rows, offset: 0 }]].concat();
        for records in std::iter::successors(Some(rows.max(1024)), |records| records.checked_mul(8))
        {
            let bound = match self.bind(&trial, Extent::Records(records)) {
                Err(error) if error.kind == ErrorKind::Plan => return Ok(None),
                other => other?,
            };
            let (mut found, mut read) = (0, 0);
            for chunk in
                self.start(&bound, Purpose::Probe, Tracking::Lines, false)?.map_while(Result::ok)
            {
                found += chunk.batch.num_rows() as u64;
                read += chunk.counts.records;
            }
            self.run.check()?;
            if found == rows || read < records {
                return Ok((found == rows).then_some(read));
            }
        }
        Ok(None)
    }

    /// Starts the scan and everything after it.
    pub(crate) fn start(
        &self,
        bound: &Bound,
        purpose: Purpose,
        tracking: Tracking,
        is_last: bool,
    ) -> Result<Chunks> {
        bound.probes.look_at_first_records()?;
        let tracking = match tracking > Tracking::Faults || bound.lowered.needs_origins() {
            true if self.run.is_rejecting() => Tracking::LinesAndRaw,
            true => tracking.max(Tracking::Lines),
            false => Tracking::Faults,
        };
        let spellings: Arc<dyn Spellings> = Arc::new(bound.probes.clone());
        let scan = Scan {
            run: self.run.clone(),
            program: Arc::new(bound.lowered.scan.clone()),
            spellings: Arc::clone(&spellings),
            purpose,
            tracking,
            records: bound.records,
            is_last: is_last && bound.probes.are_settled(),
            is_kept: bound.is_kept,
            combining: bound.combining.clone().filter(|_| bound.lowered.later.is_empty()),
        };
        let passes_faults = scan.passes_faults();
        let mut chunks = later::until_stopped(Arc::clone(&self.reader).scan(scan)?, passes_faults);
        for (barrier, program) in bound.lowered.later.clone() {
            chunks = later::follow(
                chunks,
                barrier,
                program,
                Arc::clone(&spellings),
                &self.run,
                passes_faults,
            );
        }
        Ok(chunks)
    }
}
