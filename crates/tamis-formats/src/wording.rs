//! What the words in a cell suggest about its row: a header, a total, a note or data.

/// Words that stand in for a missing value, by their letters alone.
const PLACEHOLDERS: &str = "na nan nd null nil none unknown tbd tba tbc missing pending blank \
    empty notavailable notapplicable nodata";
const UNITS: &str = "% $ € £ ¥ usd eur gbp kg km cm mm kwh °c";
/// Words that are far more often a column's name than a value.
const USUAL_NAMES: &str = "id name date code description type status category city country email \
    address amount quantity";
/// Words that often end a column's name, but may end a value too.
const LIKELY_NAMES: &str = "first last surname firstname lastname phone title department dept \
    customer employee product item region company state location role gender number price notes \
    comment comments year month key value field setting parameter property attribute metric";
const TOTALS: &str = "total totals subtotal subtotals grandtotal sum totale totaal eindtotaal \
    totalt totaux totales totais suma summa summe gesamt gesamtsumme gesamtbetrag gesamtergebnis \
    zwischensumme insgesamt razem toplam итого итог всего 合計 合计 总计 総計 總計 小計 小计 합계";
/// Words that start a note under a table, or a row that sums it up without being a total.
const CLOSINGS: &str = "source sources note notes quelle fuente fonte copyright generated printed \
    exported downloaded count rowcount rows records average mean trailer footer eof end";
/// The characters that rules are drawn with.
pub(crate) const STROKES: &str = "-=_─━═";

/// `list` is in lower case, with spaces between its words.
fn is_among(list: &str, word: &str) -> bool {
    let word = word.trim().to_lowercase();
    // The end of every block is looked at, and one search turns most words away.
    list.contains(&word) && list.split(' ').any(|listed| listed == word)
}

pub(crate) fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// The words that are no part of a code, as those of `SUM-100` are.
fn free_words(cell: &str) -> impl Iterator<Item = &str> {
    let parts = cell.split(|c: char| c.is_whitespace() || matches!(c, ':' | '('));
    parts.filter(|part| !has_digit(part)).flat_map(words)
}

pub(crate) fn is_placeholder(cell: &str) -> bool {
    !has_digit(cell) && is_among(PLACEHOLDERS, &words(cell).collect::<String>())
}

/// A sign such as `%`, a word in brackets, or a common symbol.
pub(crate) fn is_unit(cell: &str) -> bool {
    let cell = cell.trim();
    (cell.starts_with(['(', '[']) && cell.ends_with([')', ']'])) || is_among(UNITS, cell)
}

/// One name such as `id`, or two such as `Last name`, since `Kansas City` ends like one too.
pub(crate) fn has_usual_names(row: &[String]) -> bool {
    let is_listed = |word: &str| is_among(USUAL_NAMES, word) || is_among(LIKELY_NAMES, word);
    row.iter().any(|cell| is_among(USUAL_NAMES, cell))
        || row.iter().filter(|cell| free_words(cell).last().is_some_and(is_listed)).count() > 1
}

/// Has more to read than a unit, a month or a zone: `Rows: 120345`, or `As of 2024-01-01`.
fn is_phrase(cell: &str) -> bool {
    let after_label = cell.trim_start_matches(char::is_alphabetic);
    (after_label.len() < cell.len() && after_label.starts_with([':', '：']))
        || free_words(cell).any(|word| word.chars().count() > 3)
        || cell.split_whitespace().take_while(|part| !has_digit(part)).flat_map(words).count() > 1
}

/// A number, an amount or a date, as opposed to words.
pub(crate) fn is_value(cell: &str) -> bool {
    let digits = cell.bytes().filter(u8::is_ascii_digit).count();
    digits > 0
        && cell.chars().filter(|c| c.is_alphabetic()).nth(digits).is_none()
        && !is_phrase(cell)
}

/// A number with a word for what it counts: `10 hours`, `5kg` or `EUR 10`.
pub(crate) fn is_quantity(cell: &str) -> bool {
    let number = match cell.split_once(' ') {
        Some((unit, number)) if is_among(UNITS, unit) => number,
        _ => cell.trim_end_matches(char::is_alphabetic),
    };
    number.len() < cell.len() && has_digit(number) && !number.contains(char::is_alphabetic)
}

/// Starts as `Source: ONS`, `Average` or `End of report` does.
pub(crate) fn is_closing(cell: &str) -> bool {
    free_words(cell).next().is_some_and(|word| is_among(CLOSINGS, word))
}

/// `(3 rows affected)` or `(1 row)`, as a database's client ends its output.
pub(crate) fn is_row_count(line: &str) -> bool {
    let inner = line.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.and_then(|inner| inner.split_once(" row")).is_some_and(|(n, _)| n.parse::<u64>().is_ok())
}

/// A line that is drawn through a cell, as `---` or `=====` is.
pub(crate) fn is_stroke(cell: &str) -> bool {
    cell.chars().nth(2).is_some() && cell.chars().all(|c| STROKES.contains(c))
}

/// Whether the first cell of a row that does not fit its table reads like a note or a total.
pub(crate) fn may_start_footer(cell: &str) -> bool {
    is_closing(cell) || TotalLabel::of(cell).is_some() || cell.trim().contains(' ')
}

/// How a cell speaks of a total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TotalLabel {
    /// `Grand total:`, which says nothing else.
    Plain,
    /// `Total for May`, which is not written as names are.
    Phrase,
    /// `Total Sales` or `North Total`, but also `Total Recall`.
    Title,
    /// `The Total Package`.
    Mention,
}

impl TotalLabel {
    pub(crate) fn of(cell: &str) -> Option<Self> {
        let words: Vec<_> = free_words(cell).filter(|word| !is_among("grand sub", word)).collect();
        let means_total = |word: &str| is_among(TOTALS, word);
        let others: Vec<_> = words.iter().filter(|word| !means_total(word)).collect();
        if others.len() == words.len() {
            None
        } else if others.is_empty() {
            Some(Self::Plain)
        } else if cell.contains('_') && !cell.trim().contains(' ') {
            // `total_users` is a program's name for something.
            None
        } else if !means_total(words[0]) && !means_total(words[words.len() - 1]) {
            Some(Self::Mention)
        } else if others[0].starts_with(char::is_lowercase) {
            Some(Self::Phrase)
        } else {
            Some(Self::Title)
        }
    }
}
