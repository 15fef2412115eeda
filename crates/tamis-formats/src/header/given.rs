//! A header whose rows the user has numbered.

use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};

use super::{SAMPLE_ROWS, filled};

/// How far apart the first and the last row of a header may be.
const TALLEST: usize = SAMPLE_ROWS / 2;

/// The options that say where a table starts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GivenRows<'a> {
    pub skip_rows: Option<usize>,
    /// Counted from 0, after the skipped rows.
    pub header_rows: &'a [usize],
}

impl GivenRows<'_> {
    pub(crate) fn check(self) -> Result<()> {
        let rows = self.header_rows;
        let problem = match rows {
            _ if !rows.is_sorted_by(|one, next| one < next) => {
                " must list rows from the top down, each once".to_owned()
            }
            [first, .., last] if last - first >= TALLEST => {
                format!(" spans more than the limit of {TALLEST} rows")
            }
            _ => return Ok(()),
        };
        Err(Error::plan(phrase![Remedy::option("header"), problem]))
    }

    /// How many rows come before the header; None if titles are to be found.
    pub(crate) fn above(self) -> Option<usize> {
        self.header_rows.first().map(|row| self.in_file(*row)).or(self.skip_rows)
    }

    fn in_file(self, row: usize) -> usize {
        row.saturating_add(self.skip_rows.unwrap_or(0))
    }

    /// Where the header's rows are in a sample. `above` counts the file's rows before one of those.
    pub(crate) fn find(
        self,
        sample: &[Vec<String>],
        above: impl Fn(usize) -> usize,
    ) -> Result<Vec<usize>> {
        let find = |row: &usize| {
            let found = (0..sample.len()).find(|at| above(*at) == self.in_file(*row));
            found.filter(|at| filled(&sample[*at]) > 0).ok_or_else(|| {
                let error =
                    Error::parse(format!("row {row} is empty or past the end, so no header"));
                error.hint(phrase![
                    Remedy::option("header"),
                    " counts rows from 0, empty ones included"
                ])
            })
        };
        self.header_rows.iter().map(find).collect()
    }
}
