//! Finds which rows have equal keys. Null equals null.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{concat, partition};
use arrow::datatypes::{Field, Schema};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use tamis_run::Result;

use crate::functions::order::comparable;
use crate::long_text::long;
use crate::session::failed;

/// Numbers the combinations of keys in the order that they first occur.
#[derive(Default)]
pub(super) struct Groups(Option<Box<dyn GroupValues>>);

impl Groups {
    pub(super) fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |known| known.len())
    }

    /// There is at least one key.
    pub(super) fn of<'a>(
        &mut self,
        keys: impl IntoIterator<Item = &'a ArrayRef>,
        rows: usize,
    ) -> Result<Vec<usize>> {
        let mut numbers = vec![0; rows];
        let keys =
            keys.into_iter().map(|key| long(&comparable(key)?)).collect::<Result<Vec<_>>>()?;
        let known = match &mut self.0 {
            Some(known) => known,
            none => {
                let fields = keys.iter().map(|key| Field::new("", key.data_type().clone(), true));
                let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
                none.insert(new_group_values(schema, &GroupClustering::None).map_err(failed)?)
            }
        };
        known.intern(&keys, &mut numbers).map_err(failed)?;
        Ok(numbers)
    }
}

/// Where each run of equal keys starts, and where the last ends.
pub(super) fn runs_of(keys: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
    if keys.is_empty() {
        return Ok(vec![0, rows]);
    }
    let runs = partition(&keys.iter().map(comparable).collect::<Result<Vec<_>>>()?)?;
    Ok(runs.ranges().iter().map(|run| run.start).chain([rows]).collect())
}

/// The parts of a column as one array, with long text.
pub(super) fn joined<'a>(parts: impl IntoIterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    let parts = parts.into_iter().map(long).collect::<Result<Vec<_>>>()?;
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}
