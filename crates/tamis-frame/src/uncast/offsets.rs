//! Refuses to take the day of times that were written with an offset, and that inference holds in
//! UTC, where that is another day.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, TimeUnit};
use tamis_expr::{Function, col};
use tamis_plan::{Missing, Stage};
use tamis_run::{Error, ErrorKind, Policy, Result, Run};

use super::column::read_by;
use super::uses::{Operand, Origins};

/// `times` are the operands of which a query takes the day, or a longer unit.
pub(crate) fn check_days(times: &[Operand], run: &Run) -> Result<()> {
    for value in Origins::of(times).columns {
        let Some((pipeline, name)) = read_by(&value) else { continue };
        if pipeline.calls_user_code() {
            continue;
        }
        // A cast of the column itself sees it as it was written.
        let written_day = col(name).cast(DataType::Date32);
        let in_utc = col(name).cast(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
        let differs = written_day.call(Function::NotEqual, [in_utc.cast(DataType::Date32)]);
        let column = pipeline.clone() | Stage::Select(vec![name.to_owned()], Missing::Raise);
        // A column that became times later, or that has a zone of its own, cannot be misread.
        let schema = column.schema(&run.child())?;
        if !is_in_utc(schema.field(0).data_type()) {
            continue;
        }
        let suspects = column
            | Stage::Filter(differs, Missing::Raise)
            | Stage::With(vec![(name.to_owned(), col(name).cast(DataType::Utf8))]);
        for batch in suspects.to_batches_with(Policy::SurveyWhole, &run.child())? {
            let batch = batch?;
            let texts = batch.column(0).as_string_opt::<i32>();
            if let Some(text) = texts.and_then(|texts| texts.iter().flatten().next()) {
                let message = format!("{text:?} is on one day as written, and on another in UTC");
                return Err(Error::new(ErrorKind::Cast, message).text(text).in_column(name).hint(
                    "say whose day is meant, as in CAST(… AT TIME ZONE 'UTC' AS DATE); \
                     for the day that is written, read the column as text",
                ));
            }
        }
    }
    Ok(())
}

pub(crate) fn is_in_utc(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(zone)) if &**zone == "UTC")
}
