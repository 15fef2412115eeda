//! Lines for `explain` that travel with a value, such as how a user's function was run.

use std::collections::{BTreeMap, HashSet};

use tamis_expr::col;
use tamis_run::Result;

use crate::rows::Op;
use crate::value::Kind;
use crate::{Rows, Value};

impl Rows {
    /// The same value. `explain` shows `note` for every frame that depends on it.
    pub fn noted(&self, value: &Value, note: &str) -> Result<Value> {
        let same = self.apply(col("0"), std::slice::from_ref(value), value.label())?;
        same.0.note.get_or_init(|| note.to_owned());
        Ok(same)
    }
}

/// The notes of all that these rows and values are made from, oldest first and each once.
pub(crate) fn notes<'a>(rows: &'a Rows, mut values: Vec<&'a Value>) -> Vec<&'a str> {
    // Rows and values are numbered together, so one set serves both.
    let (mut seen, mut found, mut all_rows) = (HashSet::new(), BTreeMap::new(), vec![rows]);
    loop {
        if let Some(value) = values.pop() {
            if seen.insert(value.0.id) {
                found.extend(value.0.note.get().map(|note| (value.0.id, note.as_str())));
                values.extend(value.0.kind.inputs());
                all_rows.push(&value.0.home);
                if let Kind::Lookup { other, .. } = &value.0.kind {
                    all_rows.push(other);
                }
            }
        } else if let Some(rows) = all_rows.pop() {
            if seen.insert(rows.0.id) {
                add_inputs(&rows.0.op, &mut all_rows, &mut values);
            }
        } else {
            let mut shown = HashSet::new();
            return found.into_values().filter(|note| shown.insert(*note)).collect();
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
