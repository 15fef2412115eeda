//! The nodes above a scan that are done instead on the threads that parse, while each chunk is in
//! cache, so that DataFusion sees few rows. A chunk may yet be thrown away, so no result depends on
//! any other chunk.

mod codes;
mod evaluate;
mod partial_aggregate;
mod rule;
mod top_k;

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExprRef;
use tamis_run::steps::{batch_of, named_batch};
use tamis_run::{Combiner, Result};

use crate::operators::JoinKeys;
use partial_aggregate::PartialAggregate;
pub(crate) use rule::{absorb, with_combiners, with_join_keys, with_top_k};
pub(crate) use top_k::TopK;

pub(crate) enum Step {
    /// The rows where the condition holds, and of those only some columns.
    Filter(PhysicalExprRef, Option<Vec<usize>>),
    Project(Vec<PhysicalExprRef>),
    /// Leaves out rows that a join would.
    Match(Arc<JoinKeys>),
    Aggregate(PartialAggregate),
    /// With `numbers_rows`, there are two more columns: each row's position in its chunk, and how
    /// many rows that had.
    TopK {
        key: PhysicalExprRef,
        top_k: TopK,
        numbers_rows: bool,
    },
}

impl Step {
    /// Whether it leaves only a few rows of each chunk.
    fn is_summary(&self) -> bool {
        matches!(self, Self::Aggregate(_) | Self::TopK { .. })
    }

    /// The batch stands for one of `schema`, but its text may be short or a dictionary.
    fn apply(&self, batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
        let values = |expr| evaluate::values(expr, batch, schema);
        match self {
            Self::Filter(condition, kept) => {
                let mask = evaluate::mask(condition, batch, schema)?;
                let kept = kept.as_ref().map_or(Ok(batch.clone()), |kept| batch.project(kept))?;
                Ok(filter_record_batch(&kept, &mask)?)
            }
            Self::Project(columns) => {
                unnamed(columns.iter().map(values).collect::<Result<_>>()?, batch.num_rows())
            }
            Self::Match(keys) => keys.matching(batch),
            Self::Aggregate(aggregate) => aggregate.apply(batch, schema),
            Self::TopK { key, top_k, numbers_rows: false } => Ok(top_k.of(batch, &values(key)?)),
            Self::TopK { key, top_k, numbers_rows: true } => {
                let rows = batch.num_rows();
                let positions = Arc::new(Int64Array::from_iter_values(0..rows as i64));
                let first = top_k
                    .of(&unnamed([batch.columns(), &[positions]].concat(), rows)?, &values(key)?);
                let sizes = Arc::new(Int64Array::from_value(rows as i64, first.num_rows()));
                unnamed([first.columns(), &[sizes]].concat(), first.num_rows())
            }
        }
    }
}

/// What a scan does after its pipeline.
#[derive(Clone)]
pub(crate) struct Absorbed {
    input: SchemaRef,
    /// Each with the schema that it gives.
    steps: Vec<(Arc<Step>, SchemaRef)>,
}

impl Absorbed {
    pub(crate) fn nothing(input: &SchemaRef) -> Self {
        Self { input: Arc::clone(input), steps: Vec::new() }
    }

    /// None after a summary, whose rows are too few to gain.
    pub(crate) fn then(&self, step: Step, schema: SchemaRef) -> Option<Self> {
        let mut next = self.last().is_none_or(|last| !last.is_summary()).then(|| self.clone())?;
        next.steps.push((Arc::new(step), schema));
        Some(next)
    }

    pub(crate) fn last(&self) -> Option<&Step> {
        self.steps.last().map(|(step, _)| &**step)
    }

    pub(crate) fn output(&self) -> SchemaRef {
        Arc::clone(self.steps.last().map_or(&self.input, |(_, schema)| schema))
    }
}

impl Combiner for Absorbed {
    fn schema(&self, _: &Schema) -> SchemaRef {
        self.output()
    }

    fn combine(&self, batch: &RecordBatch, output: &SchemaRef) -> Result<RecordBatch> {
        let (mut batch, mut schema) = (batch.clone(), &self.input);
        for (step, next) in &self.steps {
            if batch.num_rows() == 0 {
                return Ok(RecordBatch::new_empty(Arc::clone(output)));
            }
            (batch, schema) = (step.apply(&batch, schema)?, next);
        }
        let columns = batch.columns().iter().zip(output.fields());
        let columns = columns.map(|(array, field)| cast(array, field.data_type()));
        batch_of(output, columns.collect::<Result<_, _>>()?, batch.num_rows())
    }
}

impl fmt::Display for Absorbed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|(step, _)| match &**step {
            Step::Filter(condition, _) => write!(f, ", then filter {condition}"),
            Step::Project(_) => write!(f, ", then project"),
            Step::Match(_) => write!(f, ", then drop the rows that the join would"),
            Step::Aggregate(_) => write!(f, ", then aggregate each chunk"),
            Step::TopK { key, top_k, .. } => {
                write!(f, ", then the first {} of each chunk by {key}", top_k.count)
            }
        })
    }
}

/// DataFusion's expressions find their columns by place alone.
fn unnamed(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    named_batch(std::iter::repeat(""), columns, rows)
}

/// Integers in the order of the values, for types that are whole numbers underneath.
fn as_whole(array: &ArrayRef) -> Option<Int64Array> {
    let found = array.data_type();
    let is_whole = (found.is_integer() && found != &DataType::UInt64)
        || matches!(
            found,
            DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::Duration(_)
        );
    if !is_whole {
        return None;
    }
    Some(cast(array, &DataType::Int64).ok()?.as_primitive::<Int64Type>().clone())
}
