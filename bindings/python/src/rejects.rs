//! Judges the rejects of several shards as those of one run.

use pyo3::prelude::*;
use tamis::{Report, run};

use crate::errors::to_python;

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct TooManyRejects(run::TooManyRejects);

/// The fields of a `tamis.Report` that the judgement needs.
#[derive(FromPyObject)]
struct Counts {
    rows_read: u64,
    rows_skipped: u64,
    rows_filtered: u64,
    rows_rejected: u64,
    rows_written: u64,
}

#[pymethods]
impl TooManyRejects {
    #[staticmethod]
    fn more_than(most: u64) -> Self {
        Self(run::TooManyRejects::Count { most })
    }

    #[staticmethod]
    fn at_end(counts: Counts, max_share: Option<f64>) -> Option<Self> {
        let report = Report {
            rows_read: counts.rows_read,
            rows_skipped: counts.rows_skipped,
            rows_filtered: counts.rows_filtered,
            rows_rejected: counts.rows_rejected,
            rows_written: counts.rows_written,
            ..Report::default()
        };
        run::TooManyRejects::at_end(&report, max_share).map(Self)
    }

    fn raise_at(&self, py: Python, details: &str) -> PyResult<()> {
        Err(to_python(py, &self.0.error_at(details)))
    }
}
