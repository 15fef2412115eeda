//! The lines of a header, which are no data where they come again.

use super::{filled, has_values};
use crate::wording::STROKES;

/// Whether a row only underlines the header above it, as `--,----` and `---+-----` do `id,name`.
pub(crate) fn is_rule(row: &[String], header: &[String]) -> bool {
    let cells = || row.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
    let strokes = |cell: &str| cell.chars().filter(|c| STROKES.contains(*c)).count();
    let joints = |cell: &str| cell.chars().filter(|c| "+:| ┼".contains(*c)).count();
    // Short dashes may stand for missing values, unless they are as long as the names.
    let fits = row.iter().zip(header).all(|(cell, name)| cell.len() == name.len());
    let is_one_stroke = filled(row) == 1 && strokes(&row[0]) > 4;
    (filled(row) >= filled(header) || is_one_stroke)
        && cells().all(|cell| strokes(cell) + joints(cell) == cell.chars().count())
        && cells().any(|cell| strokes(cell) > if fits { 1 } else { 2 })
}

/// Which of a header's rows are no data where they come again. A header of a single column, or
/// without a letter as `0,1` is, could well be a row too.
pub(crate) fn repeatable(rows: &[&[String]]) -> impl Iterator<Item = usize> {
    let has_words = |row: &[String]| row.iter().any(|cell| cell.contains(char::is_alphabetic));
    let is_wide = rows.iter().any(|row| filled(row) > 1);
    (0..rows.len()).filter(move |at| {
        is_wide && (has_words(rows[*at]) || (rows.len() > 1 && !has_values(rows[*at])))
    })
}

/// The lines that are no data wherever they come: the header, which is repeated where pages or
/// files were joined, and the rule under it.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    lines: Vec<Vec<u8>>,
    /// For each first byte, a bit for the length of each such line, modulo 64.
    lengths: Box<[u64; 256]>,
}

impl Default for Heading {
    fn default() -> Self {
        Self { lines: Vec::new(), lengths: Box::new([0; 256]) }
    }
}

impl Heading {
    const BOM: &[u8] = "\u{feff}".as_bytes();

    /// `rows` has the cells of each row of the header, with its line as written.
    pub(crate) fn new(rows: &[(&[String], &[u8])], rule: Option<&[u8]>) -> Self {
        let cells: Vec<_> = rows.iter().map(|(cells, _)| *cells).collect();
        Self::of_lines(repeatable(&cells).map(|at| rows[at].1).chain(rule).map(<[u8]>::to_vec))
    }

    pub(crate) fn of_lines(lines: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut heading = Self::default();
        for line in lines {
            heading.lengths[usize::from(line[0])] |= 1 << (line.len() % 64);
            heading.lengths[usize::from(Self::BOM[0])] |=
                1 << ((Self::BOM.len() + line.len()) % 64);
            heading.lines.push(line);
        }
        heading
    }

    pub(crate) fn has(&self, line: &[u8]) -> bool {
        let line = line.strip_prefix(Self::BOM).unwrap_or(line);
        self.lines.iter().any(|own| own == line)
    }

    /// A test that is cheap enough for every row, and that nearly all rows fail.
    #[inline(always)]
    pub(crate) fn may_have(&self, first_byte: u8, len: u32) -> bool {
        self.lengths[usize::from(first_byte)] >> (len % 64) & 1 == 1
    }
}
