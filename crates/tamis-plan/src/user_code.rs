//! What stages that call user code are given, and give back.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, UInt64Array};
use arrow::datatypes::{Fields, SchemaRef};
use tamis_error::UserError;
use tamis_expr::{Expr, Failure};

use crate::Layout;

/// User code that may be able to say what it does as expressions, which the scan then runs.
pub trait Compiler: fmt::Debug + Send + Sync {
    /// What the code does to rows with these columns, or why expressions cannot say that.
    fn compile(&self, columns: &Fields) -> Result<Compiled, String>;
}

/// User code as expressions. The code itself is still called for each row in which `verdict` is
/// null or any expression fails, so it must have no effects.
#[derive(Debug, Clone)]
pub struct Compiled {
    /// The only columns that the code is shown.
    pub reads: Vec<String>,
    /// Whether the row is kept.
    pub verdict: Expr,
    /// The columns of the new row, if the code makes one.
    pub fields: Vec<(String, Expr)>,
}

/// User code that keeps or drops each row.
pub trait RowPredicate: fmt::Debug + Send + Sync {
    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    /// With `stop_at_failure`, rows after the first that fails must not be looked at.
    fn test(&self, batch: &RecordBatch, stop_at_failure: bool) -> Result<Verdicts, UserError>;
}

/// The input rows that passed, in order, and those that failed.
#[derive(Debug, Default)]
pub struct Verdicts {
    pub kept: Vec<u32>,
    pub refusals: Vec<Refusal>,
    /// The rows that were made beside those given.
    pub added: u64,
}

#[derive(Debug)]
pub struct Refusal {
    pub failure: Failure,
    /// The row is invalid, as opposed to the code having failed on it.
    pub is_verdict: bool,
    pub cause: Option<UserError>,
    /// Stands in for the text of the row's record.
    pub raw: Option<String>,
}

/// Rows, with what is known of the records that they came from.
#[derive(Debug, Clone)]
pub struct Records {
    pub batch: RecordBatch,
    /// The number of each row's record in the input, from 0.
    pub numbers: UInt64Array,
    /// Each row's record, if the input is JSON and the function [`BatchFunction::reads_json`].
    pub json: Option<StringArray>,
    /// Of the source.
    pub layout: Arc<Layout>,
    /// For each column that is as the source gave it, its name there.
    pub keys: Arc<[Option<String>]>,
    /// Rows after the first that fails must not be looked at.
    pub stop_at_failure: bool,
}

impl Records {
    /// Rows that are their own records.
    pub fn of_batch(batch: RecordBatch) -> Self {
        Self {
            numbers: UInt64Array::from_iter_values(0..batch.num_rows() as u64),
            json: None,
            layout: Arc::new(batch.schema().into()),
            keys: vec![None; batch.num_columns()].into(),
            stop_at_failure: true,
            batch,
        }
    }
}

/// User code from batch to batch.
pub trait BatchFunction: fmt::Debug + Send + Sync {
    /// The stage's name in messages and rejects.
    fn name(&self) -> &'static str;

    /// Only for code that makes at most one row of each.
    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    /// What `explain` says that it does.
    fn explain(&self) -> Vec<String> {
        vec!["calls user code".to_owned()]
    }

    /// The columns that it is known to look for, as a model does for its fields.
    fn keys(&self) -> &[String] {
        &[]
    }

    /// The schema of every result, if it is declared. Otherwise the results' schemas are merged.
    fn output_schema(&self) -> Option<SchemaRef> {
        None
    }

    /// Columns that every result has, with the types that hold where no value tells another.
    fn least_schema(&self) -> Option<SchemaRef> {
        None
    }

    /// Whether no later result can add to those with these fields.
    fn is_settled_by(&self, _fields: &Fields) -> bool {
        false
    }

    /// The most rows that one call is given.
    fn batch_rows(&self) -> usize {
        usize::MAX
    }

    fn reads_json(&self) -> bool {
        false
    }

    fn call(&self, records: Records) -> Result<Mapped, UserError>;

    /// Called when the input has ended well, before anything is committed.
    fn finish(&self) -> Result<(), UserError> {
        Ok(())
    }
}

#[derive(Debug)]
pub struct Mapped {
    pub batch: RecordBatch,
    /// For each row of `batch`, the input row that it came from; None if that is not known.
    pub verdicts: Option<Verdicts>,
}
