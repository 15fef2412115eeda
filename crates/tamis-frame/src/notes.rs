//! Lines for `explain` that travel with a value, such as how a user's function was run.

use std::collections::{BTreeMap, HashSet};

use tamis_expr::col;
use tamis_run::Result;

use crate::ancestry::Ancestry;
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
pub(crate) fn notes<'a>(rows: &'a Rows, values: Vec<&'a Value>) -> Vec<&'a str> {
    let noted = |value: &'a Value| Some((value.0.id, value.0.note.get()?.as_str()));
    let found: BTreeMap<_, _> =
        Ancestry::of(rows, values).values.into_iter().filter_map(noted).collect();
    let mut shown = HashSet::new();
    found.into_values().filter(|note| shown.insert(*note)).collect()
}
