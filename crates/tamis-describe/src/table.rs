//! Summaries as a table, with each path before those below it.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use tamis_expr::render::value_text;
use tamis_expr::type_name;
use tamis_run::tables::OPEN_PATH;
use tamis_run::{Error, Result};

use crate::path::{PathSummary, members_of};
use crate::values::Values;

struct Row<'a> {
    path: String,
    type_name: String,
    parents: u64,
    summary: &'a PathSummary,
    /// None where there are no plain values.
    distinct: Option<(u64, bool)>,
}

fn add_members<'a>(
    rows: &mut Vec<Row<'a>>,
    prefix: &str,
    parent: &'a PathSummary,
    data_type: &DataType,
) {
    for (member, summary) in members_of(data_type).iter().zip(&parent.members) {
        let path = format!("{prefix}{}", member.name());
        let below = format!("{path}.");
        let distinct = summary.values.first.as_ref().map(|_| summary.values.distinct.count());
        rows.push(Row {
            path,
            type_name: type_name(member.data_type()),
            parents: parent.count,
            summary,
            distinct: distinct.map(|(count, is_estimate)| (count.min(summary.count), is_estimate)),
        });
        add_members(rows, &below, summary, member.data_type());
    }
}

pub(crate) fn of(all: &PathSummary, row_type: &DataType) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    add_members(&mut rows, "", all, row_type);
    rows.retain(|row| row.path != OPEN_PATH);
    let texts = |of: &dyn Fn(&Row) -> Option<String>| -> ArrayRef {
        Arc::new(StringArray::from_iter(rows.iter().map(of)))
    };
    let counts = |of: fn(&Row) -> Option<u64>| -> ArrayRef {
        Arc::new(Int64Array::from_iter(rows.iter().map(|row| of(row).map(|count| count as i64))))
    };
    let values = |of: fn(&Values) -> Option<&ArrayRef>| {
        texts(&|row| of(&row.summary.values).map(|value| value_text(value, 0)))
    };
    let filled =
        |row: &Row| (row.parents > 0).then(|| row.summary.filled as f64 / row.parents as f64);
    let is_estimate = |row: &Row| row.distinct.map(|(_, is_estimate)| is_estimate);
    let columns = [
        ("path", texts(&|row| Some(row.path.clone()))),
        ("type", texts(&|row| Some(row.type_name.clone()))),
        ("count", counts(|row| Some(row.summary.count))),
        ("filled", Arc::new(Float64Array::from_iter(rows.iter().map(filled)))),
        ("most_repeats", counts(|row| Some(row.summary.most_repeats))),
        ("distinct", counts(|row| row.distinct.map(|(count, _)| count))),
        ("is_estimate", Arc::new(BooleanArray::from_iter(rows.iter().map(is_estimate)))),
        ("least", values(|values| values.least.as_ref())),
        ("greatest", values(|values| values.greatest.as_ref())),
        ("example", values(|values| values.first.as_ref().map(|(_, first)| first))),
    ];
    let nullable = columns.map(|(name, column)| (name, column, true));
    RecordBatch::try_from_iter_with_nullable(nullable).map_err(Error::from)
}
