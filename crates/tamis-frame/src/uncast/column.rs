//! Reads a column that is text only because its format has no other type.

use arrow::array::{AsArray, StringArray};
use tamis_plan::{Missing, Stage};
use tamis_run::{Pipeline, Policy, Result, Run};

use crate::Value;
use crate::rows::Op;
use crate::value::Kind;

/// Real text shows itself within these, which spares it a scan.
const FIRST_ROWS: u64 = 64;

/// The scan and the name of the column, if the value is one.
pub(super) fn read_by(value: &Value) -> Option<(&Pipeline, &str)> {
    match (&value.0.kind, &value.0.home.0.op) {
        (Kind::Column { name, .. }, Op::Scan(pipeline, _)) => Some((pipeline, name.as_str())),
        _ => None,
    }
}

pub(super) struct Uncast {
    pub value: Value,
    pub name: String,
    /// The texts in its first rows.
    pub first: Vec<String>,
    pipeline: Pipeline,
    policy: Policy,
}

impl Uncast {
    /// None if the value is anything else.
    pub(super) fn find(value: &Value, policy: Policy, run: &Run) -> Result<Option<Self>> {
        if !matches!(value.0.kind, Kind::Column { may_be_uncast: true, .. }) {
            return Ok(None);
        }
        let scan = read_by(value).filter(|(pipeline, _)| !pipeline.calls_user_code());
        let Some((pipeline, name)) = scan else { return Ok(None) };
        let column = pipeline.clone() | Stage::Select(vec![name.to_owned()], Missing::Raise);
        let policy = if pipeline.has_limit() { Policy::SurveyNeeded } else { policy };
        if !column.to_batches_with(policy, &run.child())?.is_uncast(name) {
            return Ok(None);
        }
        let start = column | Stage::Limit { rows: FIRST_ROWS, offset: 0 };
        let mut first = Vec::new();
        for batch in start.to_batches_with(Policy::SurveyNeeded, &run.child())? {
            // The first rows alone may have another type.
            if let Some(texts) = batch?.column(0).as_string_opt::<i32>() {
                first.extend(texts.iter().flatten().map(str::to_owned));
            }
        }
        let (value, name, pipeline) = (value.clone(), name.to_owned(), pipeline.clone());
        Ok(Some(Self { value, name, first, pipeline, policy }))
    }

    /// Passes each batch to `goes_on`, until that is false.
    pub(super) fn read(
        &self,
        run: &Run,
        mut goes_on: impl FnMut(&StringArray) -> bool,
    ) -> Result<()> {
        self.read_with(self, run, |texts, _| goes_on(texts))
    }

    /// The same, beside a column of the same scan.
    pub(super) fn read_with(
        &self,
        other: &Self,
        run: &Run,
        mut goes_on: impl FnMut(&StringArray, &StringArray) -> bool,
    ) -> Result<()> {
        let mut names = vec![self.name.clone(), other.name.clone()];
        names.dedup();
        let columns = self.pipeline.clone() | Stage::Select(names, Missing::Raise);
        for batch in columns.to_batches_with(self.policy, &run.child())? {
            let batch = batch?;
            let texts = |at: usize| batch.column(at).as_string_opt::<i32>();
            if let (Some(own), Some(others)) = (texts(0), texts(batch.num_columns() - 1))
                && !goes_on(own, others)
            {
                break;
            }
        }
        Ok(())
    }
}
