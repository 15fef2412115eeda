//! Settles how columns spell their numbers and dates, by looking at the input before any filter.
//!
//! The first rows nearly always tell. A column that is still open after them (say, one of plain
//! integers) is only read further if a conversion meets a value that depends on the answer.

use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{AsArray, RecordBatch};
use tamis_expr::Op;
use tamis_expr::convert::{Evidence, Spelling, Spellings};
use tamis_expr::text::{Span, Texts};
use tamis_plan::{Plan, Probe};

use crate::{
    Chunks, ErrorKind, Interruption, Knowledge, Reader, Result, Run, Scan, Tracking, later, lock,
};

const FIRST_RECORDS: u64 = 64;

/// The probes of one bound plan. Clones share their answers.
#[derive(Clone)]
pub(crate) struct Probes(Arc<Shared>);

struct Shared {
    run: Run,
    reader: Arc<dyn Reader>,
    /// As written.
    plan: Plan,
    probes: Vec<Probe>,
    knowledge: Mutex<Knowledge>,
    /// How reading on for each answer ended. One thread reads, and others that need it wait.
    readings: Vec<OnceLock<Result<()>>>,
}

/// A probe whose column is being read.
struct Watched {
    probe: usize,
    evidence: Evidence,
}

impl Spellings for Probes {
    fn known(&self, probe: usize) -> Option<Spelling> {
        lock(&self.0.knowledge).spelling(probe)
    }

    fn settle(&self, probe: usize) -> Spelling {
        self.0.readings[probe]
            .get_or_init(|| self.look(&[probe], None, Evidence::is_settled).map(drop));
        self.known(probe).unwrap_or_default()
    }
}

impl Probes {
    pub(crate) fn new(
        run: &Run,
        reader: &Arc<dyn Reader>,
        knowledge: Knowledge,
        plan: Plan,
        probes: Vec<Probe>,
    ) -> Self {
        Self(Arc::new(Shared {
            run: run.clone(),
            reader: Arc::clone(reader),
            plan,
            readings: vec![OnceLock::new(); probes.len()],
            probes,
            knowledge: Mutex::new(knowledge),
        }))
    }

    /// What the plan was bound to, with the spellings that have been found since.
    pub(crate) fn knowledge(&self) -> Knowledge {
        lock(&self.0.knowledge).clone()
    }

    pub(crate) fn exist(&self) -> bool {
        !self.0.probes.is_empty()
    }

    pub(crate) fn are_settled(&self) -> bool {
        (0..self.0.probes.len()).all(|probe| self.known(probe).is_some())
    }

    /// Where a column could not be read for its spelling, gives that failure in place of the doubt
    /// that it leaves.
    pub(crate) fn unless_failed(&self, chunks: Chunks) -> Chunks {
        let probes = self.clone();
        Box::new(chunks.map(move |chunk| {
            let chunk = chunk?;
            probes.0.readings.iter().filter_map(OnceLock::get).try_for_each(Clone::clone)?;
            Ok(chunk)
        }))
    }

    pub(crate) fn look_at_first_records(&self) -> Result<()> {
        self.look(&[], Some(FIRST_RECORDS), |_| false).map(drop)
    }

    /// Finds what the result's types depend on, within `records`, for the probes from `first` on.
    /// Returns a spelling for each of those, good for its type if not for its values.
    pub(crate) fn find_types(&self, first: usize, records: Option<u64>) -> Result<Vec<Spelling>> {
        let shaping = |probe: &usize| self.0.probes[*probe].question.shapes_type();
        let wanted: Vec<_> = (first..self.0.probes.len()).filter(shaping).collect();
        let mut found = vec![Spelling::default(); self.0.probes.len()];
        if !wanted.is_empty() {
            for Watched { probe, evidence } in self.look(&wanted, records, Evidence::knows_type)? {
                found[probe] = evidence.conclude();
            }
        }
        Ok(found.split_off(first.min(found.len())))
    }

    /// Reads until `enough` holds for each of `wanted`, watching every other open probe as well.
    fn look(
        &self,
        wanted: &[usize],
        records: Option<u64>,
        enough: impl Fn(&Evidence) -> bool,
    ) -> Result<Vec<Watched>> {
        let mut watched = self.to_watch(wanted);
        let is_wanted = |each: &Watched| wanted.contains(&each.probe);
        if watched.is_empty() || !(wanted.is_empty() || watched.iter().any(is_wanted)) {
            return Ok(Vec::new());
        }
        let (mut read, mut saw_all) = (0, true);
        for chunk in self.scan(&watched, records)? {
            let chunk = match chunk.map_err(Interruption::into_error) {
                // The run's own scan meets it too, after the rows that come before it.
                Err(error) if error.kind == ErrorKind::Parse => break,
                other => other?,
            };
            observe(&mut watched, &chunk.batch);
            read += chunk.counts.records;
            let is_done = |each: &Watched| !is_wanted(each) || enough(&each.evidence);
            if records.is_some_and(|most| read >= most)
                || (!wanted.is_empty() && watched.iter().all(is_done))
            {
                saw_all = false;
                break;
            }
        }
        let mut answers = vec![None; self.0.probes.len()];
        for each in watched.iter().filter(|each| saw_all || each.evidence.is_settled()) {
            answers[each.probe] = Some(each.evidence.conclude());
        }
        let mut knowledge = lock(&self.0.knowledge);
        *knowledge = Knowledge::of_spellings(answers).merged(&knowledge)?;
        Ok(watched)
    }

    fn to_watch(&self, wanted: &[usize]) -> Vec<Watched> {
        let Shared { plan, probes, .. } = &*self.0;
        // A probe that itself converts text could wait for the very answer being looked for.
        let is_independent = |probe: &Probe| {
            probe.input.as_slot().is_some_and(|slot| slot < plan.inputs.len())
                || !needs_spelling(&plan.probing([probe].into_iter()))
        };
        let mut watched = Vec::new();
        for (number, probe) in probes.iter().enumerate() {
            let is_open = self.known(number).is_none();
            let is_watched = match wanted.contains(&number) {
                true => is_open || probe.question.shapes_type(),
                false => is_open && is_independent(probe),
            };
            if is_watched {
                let evidence = Evidence::new(probe.question, probe.options.clone());
                watched.push(Watched { probe: number, evidence });
            }
        }
        watched
    }

    /// The text of the watched probes, a column for each.
    fn scan(&self, watched: &[Watched], records: Option<u64>) -> Result<Chunks> {
        let Shared { run, reader, plan, probes, .. } = &*self.0;
        let lowered = plan.probing(watched.iter().map(|each| &probes[each.probe])).lower();
        let scan = Scan {
            run: run.clone(),
            program: Arc::new(lowered.scan),
            spellings: Arc::new(self.clone()),
            knowledge: self.knowledge(),
            from: None,
            is_probe: true,
            tracking: Tracking::Faults,
            records,
            is_last: false,
            is_paced: false,
            is_kept: false,
            combining: None,
        };
        let chunks = Arc::clone(reader).scan(scan.clone())?;
        let reads_ahead = records.is_none() && reader.can_read_ahead();
        Ok(later::follow(chunks, lowered.later, &scan, reads_ahead))
    }
}

fn observe(watched: &mut [Watched], batch: &RecordBatch) {
    for (each, column) in watched.iter_mut().zip(batch.columns()) {
        let column = column.as_string::<i32>();
        if !each.evidence.is_settled() {
            each.evidence.observe(Texts { bytes: column.values(), spans: &Span::of_array(column) });
        }
    }
}

fn needs_spelling(plan: &Plan) -> bool {
    let mut found = false;
    for step in &plan.steps {
        if let tamis_plan::Action::Compute { expr, .. } = &step.action {
            expr.walk(&mut |node| found |= matches!(&node.op, Op::Convert(c) if c.probe.is_some()));
        }
    }
    found
}
