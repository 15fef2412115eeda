use std::fmt::Write;
use std::time::Instant;

use tamis_plan::Stage;

use crate::execution::Execution;
use crate::{Pipeline, Policy, Result, Run};

impl Pipeline {
    /// The stages as written, the fused scan, and what is left outside it and why. User code is
    /// not called unless `analyze` asks for a run, whose counts and time are then added.
    pub fn explain(&self, analyze: bool, run: &Run) -> Result<String> {
        let planned = self.stages.iter().take_while(|stage| !matches!(stage, Stage::Map(_)));
        let native = Pipeline { stages: planned.cloned().collect(), ..self.clone() };
        let execution = Execution::plan(&native, run, Policy::SurveyNeeded)?;
        execution.check_survey()?;
        let lowered = &execution.bound().lowered;
        let (steps, mut outside) = lowered.describe();
        let mut inside =
            execution.planner().reader.explain(&lowered.scan, execution.bound().records);
        let clashing = &execution.bound().layout.json_text;
        if !clashing.is_empty() {
            inside.push(format!("JSON text, as their types clash: {}", clashing.join(", ")));
        }
        inside.extend(steps);
        let unplanned = &self.stages[native.stages.len()..];
        outside.extend(unplanned.iter().map(|stage| match stage {
            Stage::Map(function) => format!("{stage}: {}", function.explain().join("\n    ")),
            Stage::FilterWith(_) => format!("{stage}: calls user code"),
            _ => format!("{stage}: runs natively, after user code"),
        }));
        if unplanned.is_empty() {
            let last = if outside.is_empty() { &mut inside } else { &mut outside };
            last.push(format!("output: {}", lowered.describe_output()));
        }

        let stages = self.stages.iter().map(|stage| format!("| {stage}"));
        let mut text = section("Pipeline", [self.source.describe()].into_iter().chain(stages));
        text += &section("Fused scan", inside);
        text += &match outside.is_empty() {
            true => "Outside the scan: nothing\n".to_owned(),
            false => section("Outside the scan", outside),
        };
        if analyze {
            text += &section("Analysis", self.analyze(run)?);
        }
        Ok(text)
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

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().fold(format!("{title}\n"), |mut text, line| {
        _ = writeln!(text, "  {line}");
        text
    })
}
