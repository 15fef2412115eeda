//! Where a stream's batches start.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, SchemaRef};
use tamis_run::{Error, Pipeline, Result, SharedRejects};

use crate::{Emitted, Emitter, batch_of_elements, schema_of_elements};

/// Few enough integers for a chain of kernels to find them in cache.
const RANGE_ROWS: i128 = 8192;

/// Batches from user code, anew for each run.
pub trait Feed: Send + Sync {
    fn open(&self) -> Result<Emitter>;
}

#[derive(Clone)]
pub enum Origin {
    Range {
        start: i64,
        stop: i64,
        step: i64,
    },
    /// With its schema, if that is known.
    Pipeline(Pipeline, Option<SchemaRef>),
    Feed(Arc<dyn Feed>),
    /// Stands for what a flow will be given, so that it can be checked alone.
    Inlet(Option<SchemaRef>),
}

impl Origin {
    pub(crate) fn schema(&self) -> Option<SchemaRef> {
        match self {
            Origin::Range { .. } => Some(schema_of_elements(DataType::Int64)),
            Origin::Pipeline(_, schema) | Origin::Inlet(schema) => schema.clone(),
            Origin::Feed(_) => None,
        }
    }

    pub(crate) fn open(&self, rejects: &SharedRejects) -> Result<(Emitter, Option<SchemaRef>)> {
        match self {
            Origin::Range { step: 0, .. } => Err(Error::plan("a range's step cannot be zero")),
            &Origin::Range { start, stop, step } => {
                Ok((counted(range(start, stop, step), rejects), self.schema()))
            }
            Origin::Pipeline(pipeline, _) => {
                let batches = rejects.read(pipeline)?;
                let schema = batches.schema();
                Ok((Box::new(batches.map(|batch| batch.map(Emitted::Rows))), Some(schema)))
            }
            Origin::Feed(feed) => Ok((counted(feed.open()?, rejects), None)),
            Origin::Inlet(_) => Err(Error::plan("the stream has no source")),
        }
    }
}

fn counted(source: Emitter, rejects: &SharedRejects) -> Emitter {
    let rejects = rejects.clone();
    Box::new(source.inspect(move |emitted| {
        if let Ok(Emitted::Rows(batch)) = emitted {
            rejects.count_read(batch.num_rows() as u64);
        }
    }))
}

fn range(start: i64, stop: i64, step: i64) -> Emitter {
    let (span, stride) = (i128::from(stop) - i128::from(start), i128::from(step));
    let count = (span + stride - stride.signum()) / stride;
    Box::new((0..count).step_by(RANGE_ROWS as usize).map(move |done| {
        let first = (i128::from(start) + done * stride) as i64;
        let rows = 0..RANGE_ROWS.min(count - done) as usize;
        let values: Vec<_> =
            rows.map(|row| first.wrapping_add(step.wrapping_mul(row as i64))).collect();
        Ok(Emitted::Rows(batch_of_elements(Arc::new(Int64Array::from(values)))))
    }))
}
