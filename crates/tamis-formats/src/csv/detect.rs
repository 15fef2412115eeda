//! Finds a file's delimiter.

use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};

use super::record::{NONE, Syntax};
use super::sample::Sample;
use super::{Csv, Delimiter, Escapes};
use crate::footer::after_line_end;
use crate::header::{Header, looks_like_value};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// Excel's `sep=;` on a first line of its own, with where the next line starts.
pub(super) fn announced(text: &[u8]) -> Option<(u8, usize)> {
    let quotes = usize::from(text.starts_with(b"\""));
    let (start, rest) = text[quotes..].split_at_checked(4)?;
    let end = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let delimiter = *rest.first().filter(|byte| byte.is_ascii() && end > quotes + 4)?;
    let is_alone = text.get(5 + 2 * quotes..end)?.iter().all(|byte| *byte == delimiter);
    (start.eq_ignore_ascii_case(b"sep=") && is_alone)
        .then(|| (delimiter, after_line_end(text, end)))
}

/// The first rows of `text`, split by the delimiter that is given or that fits them best.
pub(super) fn choose(options: &Csv, text: &[u8], is_all: bool) -> Result<Sample> {
    let (announced, at) =
        announced(text).map_or((None, 0), |(delimiter, at)| (Some(delimiter), at));
    let sample = |delimiter: Delimiter| {
        let sample = Sample::new(options, options.syntax(delimiter), text, at, is_all);
        match is_unquoted_dump(&sample, text) {
            true => Sample::new(options, Syntax { quote: NONE, ..sample.syntax }, text, at, is_all),
            false => sample,
        }
    };
    if let Some(delimiter) = options.delimiter.clone().or(announced.map(Delimiter::from)) {
        return Ok(sample(delimiter));
    }
    let present =
        DELIMITERS.into_iter().filter(|delimiter| memchr::memchr(*delimiter, text).is_some());
    let mut samples: Vec<_> = present.map(Delimiter::from).map(sample).collect();
    samples.sort_by_key(|sample| std::cmp::Reverse(sample.score()));
    // A table under a line that may or may not be its title is no table of one column.
    let best = samples.first().and_then(Sample::score).map_or(0, |found| found.rows);
    let uncertain = samples.iter().position(|sample| best < 2 && has_table_below(sample));
    match (samples.first().and_then(Sample::score), samples.get(1).and_then(Sample::score)) {
        _ if let Some(uncertain) = uncertain => Ok(samples.swap_remove(uncertain)),
        (Some(best), Some(next)) if best == next => {
            let [one, other] =
                [0, 1].map(|at| char::from(samples[at].syntax.delimiter.byte().unwrap_or(NONE)));
            Err(Error::parse(format!("the delimiter could be {one:?} or {other:?}"))
                .at_line(1)
                .hint(phrase!["pass ", Remedy::option("delimiter")]))
        }
        (Some(_), _) => Ok(samples.swap_remove(0)),
        (None, _) => Ok(sample(NONE.into())),
    }
}

/// Whether a table starts under the row that would be read as the header.
fn has_table_below(sample: &Sample) -> bool {
    let at = match sample.header {
        Some(Header::Uncertain(at)) => at,
        // Where titles are not looked for, one must not make one column of the table either.
        Some(Header::At(first)) if !sample.finds_titles && sample.rows[first].len() == 1 => {
            let is_prose = |row: &Vec<String>| row.iter().skip(1).any(|cell| cell.starts_with(' '));
            match (first..sample.rows.len()).find(|at| sample.rows[*at].len() > 1) {
                Some(at) if !is_prose(&sample.rows[at]) => at,
                _ => return false,
            }
        }
        _ => return false,
    };
    let is_decimal =
        |row: &Vec<String>| row.len() <= 2 && row.iter().all(|cell| looks_like_value(cell));
    let are_decimals =
        sample.syntax.delimiter.byte() == Some(b',') && sample.rows[at..].iter().all(is_decimal);
    sample.is_table_from(at) && !are_decimals
}

/// Whether a database wrote the rows with tabs between them, and without quoting any. One that is
/// told to quote does so around every text, so otherwise a quote is a part of its value.
fn is_unquoted_dump(sample: &Sample, text: &[u8]) -> bool {
    let Syntax { delimiter, quote, escapes, .. } = &sample.syntax;
    if *escapes != Escapes::C || delimiter.byte() != Some(b'\t') {
        return false;
    }
    let fields = |row: usize| sample.line(row, text).split(|byte| *byte == b'\t');
    let is_word = |field: &[u8]| field.iter().any(u8::is_ascii_alphabetic);
    let is_bare = |field: &[u8]| {
        let is_quoted = field.first() == Some(quote) || field.last() == Some(quote);
        !is_quoted && field != b"\\N" && is_word(field) && !field.iter().any(u8::is_ascii_digit)
    };
    // The first row may be a header, which is often written by hand.
    (sample.first_row() + 1..sample.rows.len()).flat_map(fields).any(is_bare)
}

/// A delimiter that is never chosen unasked, but that splits every row alike.
pub(super) fn unusual_delimiter(sample: &Sample, text: &[u8]) -> Option<String> {
    let rows = (sample.header_row()..sample.rows.len()).map(|row| sample.line(row, text));
    let lines: Vec<_> = rows.filter(|line| !line.trim_ascii().is_empty()).collect();
    if lines.len() < 2 {
        return None;
    }
    if let Some(mark) = long_mark(sample, &lines) {
        return Some(String::from_utf8_lossy(mark).into_owned());
    }
    if sample.syntax.delimiter.byte() != Some(NONE) {
        return None;
    }
    let lines: Vec<_> = lines.into_iter().map_while(|line| str::from_utf8(line).ok()).collect();
    let (first, others) = lines.split_first()?;
    let splits_alike = |mark: &char| {
        let count = first.matches(*mark).count();
        count > 0 && others.iter().all(|line| line.matches(*mark).count() == count)
    };
    let mark = "¦§~^\u{1}\u{1f}".chars().find(splits_alike).map(String::from);
    mark.or_else(|| is_spaced_table(first, others).then(|| "whitespace".to_owned()))
}

/// A mark of several characters, such as `::` or `~|~`.
fn long_mark<'a>(sample: &Sample, lines: &[&'a [u8]]) -> Option<&'a [u8]> {
    let first = lines[0];
    let is_sign = |byte: &u8| b":|~^#@!*$".contains(byte);
    let mut runs = first.chunk_by(|one, next| is_sign(one) && is_sign(next));
    let mark = runs.find(|run| run.len() > 1 && run.first() == run.last())?;
    let count = |line: &[u8]| memchr::memmem::find_iter(line, mark).count();
    let signs = first.iter().filter(|byte| mark.contains(*byte)).count();
    let guess_fits =
        sample.agreement(sample.header_row()).is_some_and(|found| found.rows == lines.len());
    let has_guess = mark.iter().any(|byte| sample.syntax.delimiter.may_have(*byte));
    let is_delimiter = (!guess_fits || has_guess)
        && !first.starts_with(mark)
        && signs == count(first) * mark.len()
        && lines.iter().copied().all(|line| count(line) == count(first));
    is_delimiter.then_some(mark)
}

/// Lines of equally many words, which are aligned by runs of spaces or are three numbers or more.
fn is_spaced_table(first: &str, others: &[&str]) -> bool {
    let width = first.split_ascii_whitespace().count();
    let aligned = others.iter().filter(|line| line.trim().contains("  ")).count();
    let are_numbers = |line: &&str| line.split_ascii_whitespace().all(looks_like_value);
    let has_fractions = others.iter().any(|line| line.contains('.'));
    width > 1
        && others.iter().all(|line| line.split_ascii_whitespace().count() == width)
        && (2 * aligned > others.len()
            || (width > 2 && has_fractions && others.iter().all(are_numbers)))
}
