//! Settles how columns spell their numbers and dates, by looking at the input before any filter.
//!
//! The first rows nearly always tell. A column that is still open after them (say, one of plain
//! integers) is only read further if a conversion meets a value that depends on the answer.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::AsArray;
use tamis_expr::Op;
use tamis_expr::convert::{Evidence, Spelling, Spellings};
use tamis_expr::text::{Span, Texts};
use tamis_plan::{Plan, Probe};

use crate::lock;
use crate::{ErrorKind, Purpose, Reader, Result, Run, Scan, Tracking, later};

const FIRST_RECORDS: u64 = 64;

#[derive(Clone)]
pub(crate) struct Probes(Arc<Shared>);

struct Shared {
    run: Run,
    reader: Arc<dyn Reader>,
    /// As written.
    plan: Plan,
    probes: Vec<Probe>,
    answers: Mutex<Vec<Option<Spelling>>>,
    /// Lets one thread read for an answer while the others that need it wait.
    settling: Vec<OnceLock<()>>,
    was_outgrown: AtomicBool,
}

impl Spellings for Probes {
    fn known(&self, probe: usize) -> Option<Spelling> {
        lock(&self.0.answers)[probe]
    }

    fn settle(&self, probe: usize) -> Spelling {
        self.0.settling[probe].get_or_init(|| {
            // An error leaves the column in doubt, and the run's own scan will meet it too.
            let looked = self.look(&[probe], None, Evidence::is_settled);
            let is_outgrown = looked.is_err_and(|error| error.kind == ErrorKind::Outgrown);
            self.0.was_outgrown.fetch_or(is_outgrown, Relaxed);
        });
        self.known(probe).unwrap_or_default()
    }
}

impl Probes {
    pub(crate) fn new(
        run: &Run,
        reader: &Arc<dyn Reader>,
        plan: Plan,
        probes: Vec<Probe>,
        known: &[Option<Spelling>],
    ) -> Self {
        let answers = (0..probes.len()).map(|probe| known.get(probe).copied().flatten());
        let (answers, settling) =
            (Mutex::new(answers.collect()), vec![OnceLock::new(); probes.len()]);
        Self(Arc::new(Shared {
            run: run.clone(),
            reader: Arc::clone(reader),
            plan,
            probes,
            answers,
            settling,
            was_outgrown: AtomicBool::new(false),
        }))
    }

    pub(crate) fn answers(&self) -> Vec<Option<Spelling>> {
        lock(&self.0.answers).clone()
    }

    /// Whether a column is in doubt only because a source outgrew a guess of its own, as one that
    /// reads other pipelines can.
    pub(crate) fn was_outgrown(&self) -> bool {
        self.0.was_outgrown.load(Relaxed)
    }

    pub(crate) fn are_settled(&self) -> bool {
        lock(&self.0.answers).iter().all(Option::is_some)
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
            for (probe, evidence) in self.look(&wanted, records, Evidence::knows_type)? {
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
    ) -> Result<Vec<(usize, Evidence)>> {
        let Shared { run, reader, plan, probes, answers, .. } = &*self.0;
        // A probe that itself converts text could wait for the very answer being looked for.
        let independent = |probe: &Probe| !needs_spelling(&plan.probing([probe].into_iter()));
        let direct =
            |probe: &Probe| probe.input.as_slot().is_some_and(|slot| slot < plan.inputs.len());
        let known = self.answers();
        let watched = probes.iter().enumerate().filter(|(number, probe)| {
            let open = known[*number].is_none() && (direct(probe) || independent(probe));
            open || (wanted.contains(number)
                && (known[*number].is_none() || probe.question.shapes_type()))
        });
        let start = |(number, probe): (usize, &Probe)| {
            (number, Evidence::new(probe.question, probe.options.clone()))
        };
        let mut watched: Vec<_> = watched.map(start).collect();
        if watched.is_empty()
            || !(wanted.is_empty() || watched.iter().any(|(n, _)| wanted.contains(n)))
        {
            return Ok(Vec::new());
        }

        let lowered = plan.probing(watched.iter().map(|(number, _)| &probes[*number])).lower();
        let spellings: Arc<dyn Spellings> = Arc::new(self.clone());
        let mut chunks = Arc::clone(reader).scan(Scan {
            run: run.clone(),
            program: Arc::new(lowered.scan),
            spellings: Arc::clone(&spellings),
            purpose: Purpose::Probe,
            tracking: Tracking::Faults,
            records,
            is_last: false,
            is_kept: false,
            combining: None,
        })?;
        for (barrier, program) in lowered.later {
            chunks = later::follow(chunks, barrier, program, Arc::clone(&spellings), run, true);
        }
        let (mut read, mut saw_all) = (0, true);
        for chunk in chunks {
            let chunk = match chunk {
                Err(error) if error.kind == ErrorKind::Parse => break,
                other => other?,
            };
            for ((_, evidence), column) in watched.iter_mut().zip(chunk.batch.columns()) {
                let column = column.as_string::<i32>();
                if !evidence.is_settled() {
                    evidence
                        .observe(Texts { bytes: column.values(), spans: &Span::of_array(column) });
                }
            }
            read += chunk.counts.records;
            let done = |(number, evidence): &(usize, Evidence)| {
                !wanted.contains(number) || enough(evidence)
            };
            if records.is_some_and(|most| read >= most)
                || (!wanted.is_empty() && watched.iter().all(done))
            {
                saw_all = false;
                break;
            }
        }
        let mut answers = lock(answers);
        for (number, evidence) in watched.iter().filter(|(_, e)| saw_all || e.is_settled()) {
            answers[*number] = Some(evidence.conclude());
        }
        Ok(watched)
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
