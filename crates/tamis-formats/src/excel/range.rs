//! A rectangle of cells, as people type it.

use std::ops::Range;
use std::str::FromStr;

use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};

use super::cells::{MOST_COLUMNS, MOST_ROWS};

/// Rows and columns count from 0, and the last ones are included. None leaves that side open.
///
/// It parses from `B4:F90`, `B4:F` (to the last row), `B4` (from that cell on), `B:F` or `4:90`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CellRange {
    pub top: Option<usize>,
    pub left: Option<usize>,
    pub bottom: Option<usize>,
    pub right: Option<usize>,
}

impl CellRange {
    pub(super) fn rows(&self) -> Range<usize> {
        self.top.unwrap_or(0)..self.bottom.map_or(MOST_ROWS as usize, |last| last + 1)
    }

    pub(super) fn columns(&self) -> Range<usize> {
        self.left.unwrap_or(0)..self.right.map_or(MOST_COLUMNS as usize, |last| last + 1)
    }
}

/// The name of a column, which counts from 0: `A`, `Z`, `AA` and so on.
pub(super) fn letters_of(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(letters_of).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

/// A cell such as `$B$4`, a column, a row, or none of them.
struct Corner {
    row: Option<usize>,
    column: Option<usize>,
}

impl Corner {
    fn read(text: &str) -> Option<Self> {
        let text = text.trim().replace('$', "").to_ascii_uppercase();
        let digits = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let letters = &text.as_bytes()[..text.len() - digits.len()];
        if letters.len() > 3 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let column = letters.iter().fold(0, |sum, letter| 26 * sum + usize::from(letter - b'@'));
        let row = match digits {
            "" => None,
            _ => Some(digits.parse::<usize>().ok()?.checked_sub(1)?),
        };
        (column <= MOST_COLUMNS as usize && row < Some(MOST_ROWS as usize))
            .then_some(Self { row, column: column.checked_sub(1) })
    }
}

/// A selection may be dragged from any of its corners.
fn in_order(one: Option<usize>, other: Option<usize>) -> (Option<usize>, Option<usize>) {
    if other.is_some() && other < one { (other, one) } else { (one, other) }
}

impl FromStr for CellRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (from, to) = text.split_once(':').unwrap_or((text, ""));
        let range = Corner::read(from).zip(Corner::read(to)).map(|(from, to)| {
            let (top, bottom) = in_order(from.row, to.row);
            let (left, right) = in_order(from.column, to.column);
            Self { top, left, bottom, right }
        });
        // A lone `B` or `4` could be that column or row, or all from there on.
        let is_clear = |range: &Self| match text.contains(':') {
            true => *range != Self::default(),
            false => range.top.is_some() && range.left.is_some(),
        };
        range.filter(is_clear).ok_or_else(|| {
            let hint = match text.rsplit_once('!') {
                Some((sheet, cells)) => phrase![
                    "pass ",
                    Remedy::setting("sheet", sheet.trim_matches('\'')),
                    " and ",
                    Remedy::setting("range", cells)
                ],
                None => "write it as B4:F90, B4:F, B4, B:F or 4:90".into(),
            };
            Error::plan(phrase![Remedy::setting("range", text), " is not a range of cells"])
                .hint(hint)
        })
    }
}
