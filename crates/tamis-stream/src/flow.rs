//! Nodes with one inlet and one outlet.

use std::any::Any;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_plan::{BatchFunction, Records, Stage};
use tamis_run::{BatchProgram, Error, Result, lock};

use crate::{Emitted, Emitter};

#[derive(Clone)]
pub enum Flow {
    Transform(Arc<dyn Transform>),
    Take(u64),
    Drop(u64),
}

/// What a transform does about a row that fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFault {
    /// The rows before it come first, since a later `Take` may want no more.
    Fail,
    Reject,
    /// It comes between its neighbours, so that it is no reject unless the rows after it are wanted.
    RejectInOrder,
}

/// Makes any number of rows of each row, whatever came before.
pub trait Transform: Any + Send + Sync {
    /// Fails if it cannot take `input`. Either schema is None where only running can tell.
    fn output(&self, input: Option<SchemaRef>) -> Result<Option<SchemaRef>>;

    fn apply(self: Arc<Self>, batch: RecordBatch, on_fault: OnFault) -> Emitter;

    /// Whether it makes exactly one row of each that does not fail.
    fn keeps_count(&self) -> bool {
        false
    }

    /// One transform that does this and then `next`, if that is cheaper than both.
    fn joined(&self, _next: &dyn Transform) -> Option<Arc<dyn Transform>> {
        None
    }

    /// What it is as stages of a pipeline.
    fn stages(&self) -> Option<&[Stage]> {
        None
    }
}

impl Flow {
    /// Stages that treat each row alone, or that call user code with a declared schema.
    pub fn of_stages(stages: &[Stage]) -> Self {
        Self::Transform(transform_of(stages))
    }

    pub(crate) fn output(&self, input: Option<SchemaRef>) -> Result<Option<SchemaRef>> {
        match self {
            Flow::Transform(transform) => transform.output(input),
            Flow::Take(_) | Flow::Drop(_) => Ok(input),
        }
    }
}

fn transform_of(stages: &[Stage]) -> Arc<dyn Transform> {
    match stages {
        [Stage::Map(function)] => Arc::new(ByBatch(Arc::clone(function))),
        _ if stages.iter().any(|stage| matches!(stage, Stage::Map(_))) => Arc::new(InTurn {
            first: transform_of(&stages[..1]),
            second: transform_of(&stages[1..]),
        }),
        _ => Arc::new(ByRow::new(stages.to_vec())),
    }
}

/// Stages, bound to each schema that turns up: user code may change the type of elements.
pub(crate) struct ByRow {
    stages: Vec<Stage>,
    programs: Mutex<Vec<Arc<BatchProgram>>>,
}

impl ByRow {
    pub(crate) fn new(stages: Vec<Stage>) -> Self {
        Self { stages, programs: Mutex::default() }
    }

    pub(crate) fn program(&self, input: &SchemaRef) -> Result<Arc<BatchProgram>> {
        let mut programs = lock(&self.programs);
        if let Some(program) = programs.iter().find(|program| program.input() == input) {
            return Ok(Arc::clone(program));
        }
        let program = Arc::new(BatchProgram::bind(&self.stages, Arc::clone(input))?);
        programs.push(Arc::clone(&program));
        Ok(program)
    }

    fn results(&self, batch: RecordBatch, on_fault: OnFault) -> Result<Vec<Result<Emitted>>> {
        let program = self.program(batch.schema_ref())?;
        if on_fault == OnFault::Fail {
            let (rows, failure) = program.apply_until_failure(batch)?;
            return Ok([Ok(Emitted::Rows(rows))].into_iter().chain(failure.map(Err)).collect());
        }
        let (rows, kept, faults) = program.apply_past_failures(batch)?;
        if on_fault == OnFault::Reject {
            return Ok(vec![Ok(Emitted::Faults(faults)), Ok(Emitted::Rows(rows))]);
        }
        let (mut results, mut done) = (Vec::new(), 0);
        for fault in faults {
            let before = kept.partition_point(|row| *row < fault.record);
            results.push(Ok(Emitted::Rows(rows.slice(done, before - done))));
            results.push(Ok(Emitted::Faults(vec![fault])));
            done = before;
        }
        results.push(Ok(Emitted::Rows(rows.slice(done, kept.len() - done))));
        Ok(results)
    }
}

impl Transform for ByRow {
    fn output(&self, input: Option<SchemaRef>) -> Result<Option<SchemaRef>> {
        input.map(|input| Ok(Arc::clone(self.program(&input)?.output()))).transpose()
    }

    fn apply(self: Arc<Self>, batch: RecordBatch, on_fault: OnFault) -> Emitter {
        Box::new(self.results(batch, on_fault).unwrap_or_else(|error| vec![Err(error)]).into_iter())
    }

    fn keeps_count(&self) -> bool {
        !self.stages.iter().any(|stage| matches!(stage, Stage::Filter(..) | Stage::FilterField(..)))
    }

    fn joined(&self, next: &dyn Transform) -> Option<Arc<dyn Transform>> {
        Some(Arc::new(Self::new([&self.stages, next.stages()?].concat())))
    }

    fn stages(&self) -> Option<&[Stage]> {
        Some(&self.stages)
    }
}

struct ByBatch(Arc<dyn BatchFunction>);

impl Transform for ByBatch {
    fn output(&self, _: Option<SchemaRef>) -> Result<Option<SchemaRef>> {
        Ok(self.0.output_schema())
    }

    fn apply(self: Arc<Self>, batch: RecordBatch, _: OnFault) -> Emitter {
        let mapped =
            self.0.call(Records::of_batch(batch)).map(|mapped| Emitted::Rows(mapped.batch));
        Box::new([mapped.map_err(|cause| Error::user(self.0.name(), cause))].into_iter())
    }
}

/// Two transforms, of which the second is given what the first makes.
struct InTurn {
    first: Arc<dyn Transform>,
    second: Arc<dyn Transform>,
}

impl Transform for InTurn {
    fn output(&self, input: Option<SchemaRef>) -> Result<Option<SchemaRef>> {
        self.second.output(self.first.output(input)?)
    }

    fn apply(self: Arc<Self>, batch: RecordBatch, on_fault: OnFault) -> Emitter {
        Box::new(Arc::clone(&self.first).apply(batch, on_fault).flat_map(
            move |first| match first {
                Ok(Emitted::Rows(batch)) if batch.num_rows() > 0 => {
                    Arc::clone(&self.second).apply(batch, on_fault)
                }
                other => Box::new([other].into_iter()),
            },
        ))
    }
}
