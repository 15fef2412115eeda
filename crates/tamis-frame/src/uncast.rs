//! Refuses to order text that nobody has said is text, where it spells values in another order.

use arrow::array::AsArray;
use tamis_expr::convert::TextOrder;
use tamis_plan::{Missing, Stage};
use tamis_run::{Error, Pipeline, Planning, Result, Run};

use crate::rows::Op;
use crate::value::Kind;
use crate::{Aggregate, Value};

/// Real text shows itself within these, which spares it a scan.
const FIRST_ROWS: u64 = 64;

/// Who orders the value.
#[derive(Clone, Copy)]
pub(crate) enum Language {
    /// It orders dates as text too, and has a hint of its own.
    Pandas,
    Sql,
}

pub(crate) fn check_order(
    value: &Value,
    language: Language,
    planning: Planning,
    run: &Run,
) -> Result<()> {
    let mut values = vec![value];
    while let Some(value) = values.pop() {
        match (&value.0.kind, &value.0.home.0.op) {
            (Kind::Column(name), Op::Scan(pipeline)) if !pipeline.calls_user_code() => {
                check_column(pipeline, name, language, planning, run)?;
            }
            (Kind::Left(inner) | Kind::Right(inner), _) => values.push(inner),
            (Kind::Key(number), Op::Group { keys, .. }) => values.push(&keys[*number]),
            (Kind::Key(number), Op::Join(join)) => values.push(&join.keys[0][*number]),
            (Kind::Stack(parts), _) => values.extend(parts.iter().flatten()),
            (Kind::Aggregate { function: Aggregate::First | Aggregate::Last, value, .. }, _) => {
                values.extend(value);
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_column(
    pipeline: &Pipeline,
    name: &str,
    language: Language,
    planning: Planning,
    run: &Run,
) -> Result<()> {
    let column = pipeline.clone() | Stage::Select(vec![name.to_owned()], Missing::Raise);
    let planning = if pipeline.has_limit() { Planning::AsNeeded } else { planning };
    let all = column.to_planned_batches(planning, &run.child())?;
    if !all.is_uncast(name) {
        return Ok(());
    }
    let (mut order, hint) = match language {
        Language::Pandas => (
            TextOrder::of_plain_numbers(),
            "convert it with to_numeric; if text is meant, read it with dtype=str",
        ),
        Language::Sql => (
            TextOrder::of_numbers_or_dates(),
            "give the column its type where it is read; if text is meant, write CAST(… AS TEXT)",
        ),
    };
    let first = (column | Stage::Limit { rows: FIRST_ROWS, offset: 0 })
        .to_planned_batches(Planning::AsNeeded, &run.child())?;
    for batch in first.chain(all) {
        // The first rows alone may have another type.
        if let Some(texts) = batch?.column(0).as_string_opt::<i32>()
            && !order.observe(texts.iter().flatten())
        {
            return Ok(());
        }
    }
    order.doubt().map_or(Ok(()), |doubt| Err(Error::from(doubt).in_column(name).hint(hint)))
}
