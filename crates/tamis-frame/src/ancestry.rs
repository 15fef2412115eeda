//! What rows and values are made from, and what that tells of them without a run.

use std::collections::HashSet;

use crate::rows::Op;
use crate::value::Kind;
use crate::{Rows, Value};

/// Some rows and values with all that they are made from, each once.
#[derive(Default)]
pub(crate) struct Ancestry<'a> {
    pub rows: Vec<&'a Rows>,
    pub values: Vec<&'a Value>,
}

impl<'a> Ancestry<'a> {
    pub(crate) fn of(rows: &'a Rows, mut values: Vec<&'a Value>) -> Self {
        // Rows and values are numbered together, so one set serves both.
        let (mut seen, mut found, mut all_rows) = (HashSet::new(), Self::default(), vec![rows]);
        loop {
            if let Some(value) = values.pop() {
                if seen.insert(value.0.id) {
                    found.values.push(value);
                    values.extend(value.0.kind.inputs());
                    all_rows.push(&value.0.home);
                    if let Kind::Lookup { other, .. } = &value.0.kind {
                        all_rows.push(other);
                    }
                }
            } else if let Some(rows) = all_rows.pop() {
                if seen.insert(rows.0.id) {
                    found.rows.push(rows);
                    add_inputs(&rows.0.op, &mut all_rows, &mut values);
                }
            } else {
                return found;
            }
        }
    }
}

impl Rows {
    /// Whether two runs could give other rows or values. Pinned files and tables in memory cannot.
    pub fn may_change(&self, values: &[Value]) -> bool {
        let is_read_anew =
            |rows: &&Rows| matches!(&rows.0.op, Op::Scan(pipeline, _) if pipeline.may_change());
        Ancestry::of(self, values.iter().collect()).rows.iter().any(is_read_anew)
    }

    /// How many rows there are, if that takes no run.
    pub fn known_count(&self) -> Option<u64> {
        // The first and the last of the scan's rows that are left, as if no sort had moved them.
        let (mut rows, mut start, mut end) = (self, 0u64, u64::MAX);
        loop {
            rows = match &rows.0.op {
                Op::Scan(pipeline, _) => {
                    return Some(pipeline.rows_in_memory()?.min(end).saturating_sub(start));
                }
                Op::Sort(input, _) => input,
                Op::Slice { input, offset, count } => {
                    start = start.saturating_add(*offset);
                    end = end.min(count.unwrap_or(u64::MAX)).saturating_add(*offset);
                    input
                }
                _ => return None,
            };
        }
    }
}

fn add_inputs<'a>(op: &'a Op, rows: &mut Vec<&'a Rows>, values: &mut Vec<&'a Value>) {
    match op {
        Op::Scan(..) => {}
        Op::Filter(input, value) | Op::Explode(input, value) => {
            rows.push(input);
            values.push(value);
        }
        Op::FirstOfEach(input, keys) | Op::Group { input, keys, .. } => {
            rows.push(input);
            values.extend(keys);
        }
        Op::Sort(input, keys) => {
            rows.push(input);
            values.extend(keys.iter().map(|key| &key.value));
        }
        Op::Slice { input, .. } => rows.push(input),
        Op::Require { input, empty, .. } => rows.extend([input, empty]),
        Op::Join(join) => {
            rows.extend(&join.sides);
            values.extend(join.keys.iter().flatten());
        }
        Op::Concat(parts) => rows.extend(parts),
    }
}
