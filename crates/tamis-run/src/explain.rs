//! A pipeline's plan, as data and as text.

use std::time::Instant;

use tamis_error::{Phrase, PhrasePart, phrase};
use tamis_plan::Stage;

use crate::execution::Execution;
use crate::planner::Bound;
use crate::{Pipeline, Policy, Result, Run};

/// The types that user code gives are not known without calling it.
const LATER: &str = "calls user code, unless it compiles for the rows that it is given";

/// What [`Pipeline::explain`] says, part by part. Each item of a list is a line.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// The source as written.
    pub source: String,
    /// The stages as written.
    pub stages: Vec<String>,
    /// What is known of the input: its format, and whatever was detected.
    pub input: Vec<Phrase>,
    /// The work that is fused into the scan.
    pub in_scan: Vec<String>,
    /// The rest of the work, with why it is not fused.
    pub outside_scan: Vec<String>,
    /// The counts and time of a run, if one was asked for.
    pub analysis: Option<Vec<String>>,
}

impl Explanation {
    /// The whole text.
    pub fn to_phrase(&self) -> Phrase {
        let stages = self.stages.iter().map(|stage| format!("| {stage}"));
        let written = section("Pipeline", [self.source.clone()].into_iter().chain(stages));
        phrase![written, self.how_it_runs("Fused scan")]
    }

    /// The text without the pipeline as written, and with this title over the scan.
    pub fn how_it_runs(&self, scan_title: &str) -> Phrase {
        let in_scan = self.in_scan.iter().map(Phrase::from);
        let scan = section(scan_title, self.input.iter().cloned().chain(in_scan));
        let outside = if self.outside_scan.is_empty() {
            Phrase::from("Outside the scan: nothing\n")
        } else {
            section("Outside the scan", &self.outside_scan)
        };
        match &self.analysis {
            Some(analysis) => phrase![scan, outside, section("Analysis", analysis)],
            None => phrase![scan, outside],
        }
    }
}

impl Pipeline {
    /// The stages as written, the fused scan, and what is left outside it and why. User code is
    /// not called unless `analyze` asks for a run, whose counts and time are then added.
    pub fn explain(&self, analyze: bool, run: &Run) -> Result<String> {
        Ok(self.explanation(analyze, run)?.to_phrase().to_string())
    }

    /// What [`explain`](Self::explain) says, as data.
    pub fn explanation(&self, analyze: bool, run: &Run) -> Result<Explanation> {
        let planned = self.stages.iter().take_while(|stage| !matches!(stage, Stage::Map(_)));
        let native = Pipeline { stages: planned.cloned().collect(), ..self.clone() };
        let execution = Execution::plan(&native, run, Policy::SurveyNeeded)?;
        execution.check_survey()?;
        let unplanned = &self.stages[native.stages.len()..];
        let precomputed = match unplanned.first() {
            Some(stage @ Stage::Map(function)) if function.compiler().is_some() => {
                let (planner, bound) = (execution.planner(), execution.bound());
                let stages = [planner.stages.as_slice(), std::slice::from_ref(stage)].concat();
                Some(planner.bind(&stages, bound.knowledge.clone(), bound.records)?)
            }
            _ => None,
        };
        let Bound { plan, lowered, .. } = precomputed.as_ref().unwrap_or(execution.bound());
        let (mut inside, mut outside) = lowered.describe();
        inside.extend_from_slice(&plan.compiled);
        let mut input =
            execution.planner().reader.explain(&lowered.scan, execution.bound().records);
        input.extend(run.explain_skipped(&execution.planner().reader.name()).map(Phrase::from));
        let clashing = &execution.bound().layout.json_text;
        if !clashing.is_empty() {
            input.push(phrase!["JSON text, as their types clash: ", clashing.join(", ")]);
        }
        let mut of_first = plan.describe_precomputed();
        outside.extend(unplanned.iter().map(|stage| match stage {
            Stage::Map(_) if let Some(work) = of_first.take() => format!("{stage}: {work}"),
            Stage::Map(function) if function.compiler().is_some() => format!("{stage}: {LATER}"),
            Stage::FilterWith(_) => format!("{stage}: {LATER}"),
            Stage::Map(function) => format!("{stage}: {}", function.explain().join("\n    ")),
            _ => format!("{stage}: runs natively, after user code"),
        }));
        if unplanned.is_empty() {
            let last = if outside.is_empty() { &mut inside } else { &mut outside };
            last.push(format!("output: {}", lowered.describe_output()));
        }

        Ok(Explanation {
            source: self.source.describe(),
            stages: self.stages.iter().map(Stage::to_string).collect(),
            input,
            in_scan: inside,
            outside_scan: outside,
            analysis: analyze.then(|| self.analyze(run)).transpose()?,
        })
    }

    fn analyze(&self, run: &Run) -> Result<Vec<String>> {
        let started = Instant::now();
        self.to_batches(run)?.try_for_each(|batch| batch.map(drop))?;
        let (seconds, report) = (started.elapsed().as_secs_f64(), run.report());
        let mut lines = vec![format!(
            "rows: {} read, {} skipped, {} filtered, {} rejected, {} out",
            report.rows_read,
            report.rows_skipped,
            report.rows_filtered,
            report.rows_rejected,
            report.rows_written
        )];
        lines.push(format!("time: {seconds:.3} s on {} threads", run.threads()));
        if report.bytes_read > 0 {
            let bytes = report.bytes_read as f64;
            lines.push(format!("bytes: {} ({:.0} MB/s)", report.bytes_read, bytes / 1e6 / seconds));
            lines.push(format!(
                "fast path: {:.1}% of bytes",
                100.0 * report.fast_bytes as f64 / bytes
            ));
            lines.push(format!("reparsed: {} bytes", report.reparsed_bytes));
        }
        Ok(lines)
    }
}

fn section(title: &str, lines: impl IntoIterator<Item = impl Into<Phrase>>) -> Phrase {
    let mut parts = vec![PhrasePart::from(format!("{title}\n"))];
    for line in lines {
        let line: Phrase = line.into();
        parts.push(phrase!["  ", line, "\n"].into());
    }
    parts.into_iter().collect()
}
