//! Row-wise stages for batches that come from no source.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_expr::convert::{DateOrder, Mark, Spelling, Spellings};
use tamis_plan::{Probe, Program, Stage, bind, optimize};

use crate::{Chunk, Error, Fault, Result, steps};

#[derive(Debug)]
pub struct BatchProgram {
    program: Program,
    spellings: Given,
}

/// With no input to look ahead in, text is in the spelling that the options give, or the plain one.
#[derive(Debug)]
struct Given(Vec<Probe>);

impl Spellings for Given {
    fn known(&self, probe: usize) -> Option<Spelling> {
        Some(self.settle(probe))
    }

    fn settle(&self, probe: usize) -> Spelling {
        let options = &self.0[probe].options;
        let order = options.dayfirst.map_or(DateOrder::YearFirst, |dayfirst| {
            if dayfirst { DateOrder::DayFirst } else { DateOrder::MonthFirst }
        });
        Spelling {
            mark: options.decimal.or(Some(Mark::Point)),
            order: Some(order),
            is_assumed: true,
            ..Spelling::default()
        }
    }
}

impl BatchProgram {
    pub fn bind(stages: &[Stage], input: SchemaRef) -> Result<Self> {
        let (plan, probes) = bind(stages, &input.into(), &[]).map_err(|unbound| unbound.error)?;
        let lowered = optimize(plan).lower();
        if !lowered.later.is_empty() {
            return Err(Error::plan("only stages that treat each row alone can be used here"));
        }
        Ok(Self { program: lowered.scan, spellings: Given(probes) })
    }

    /// Whether it converts text whose spelling a pipeline would look ahead for.
    pub fn assumes_spellings(&self) -> bool {
        !self.spellings.0.is_empty()
    }

    /// Whether it does more than choose and name columns.
    pub fn has_steps(&self) -> bool {
        !self.program.steps.is_empty()
    }

    pub fn input(&self) -> &SchemaRef {
        &self.program.source
    }

    pub fn output(&self) -> &SchemaRef {
        &self.program.schema
    }

    /// Fails with the first row that does.
    pub fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (rows, failure) = self.apply_until_failure(batch)?;
        failure.map_or(Ok(rows), Err)
    }

    /// What becomes of the rows that do not fail, their numbers in `batch`, and the faults of the
    /// others, whose `record` is their number there.
    pub fn apply_past_failures(
        &self,
        batch: RecordBatch,
    ) -> Result<(RecordBatch, Vec<u64>, Vec<Fault>)> {
        let chunk = Chunk::numbered(batch, &"".into(), 0, 0);
        let Chunk { batch, origins, mut faults, .. } =
            steps::apply(&self.program, chunk, &self.spellings, true)?;
        faults.iter_mut().for_each(|fault| (fault.error.file, fault.error.line) = (None, None));
        let kept = origins.expect("the rows are numbered").records.values().to_vec();
        Ok((batch, kept, faults))
    }

    /// What becomes of the rows before the first that fails, and why it does.
    pub fn apply_until_failure(&self, batch: RecordBatch) -> Result<(RecordBatch, Option<Error>)> {
        let apply = |chunk| steps::apply(&self.program, chunk, &self.spellings, false);
        let done = apply(Chunk::untraced(batch.clone(), 0))?;
        if done.faults.is_empty() {
            return Ok((done.batch, None));
        }
        // Only numbered rows can be cut at a fault, and their numbers mean nothing to the caller.
        let Chunk { batch, faults, .. } = apply(Chunk::numbered(batch, &"".into(), 0, 0))?;
        let mut error = faults.into_iter().next().map(|fault| fault.error);
        error.iter_mut().for_each(|error| (error.file, error.line) = (None, None));
        Ok((batch, error))
    }
}
