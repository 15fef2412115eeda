//! The codes of an ods sheet. A cell holds the text that it shows, so that gives its format.

use std::io::{BufRead, BufReader, Read, Seek};

use foldhash::HashMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use tamis_run::Result;
use zip::ZipArchive;

use super::{Codes, attribute};
use crate::excel::unreadable;

/// `last` is the last row and column that have a value, which bound a cell's repeats.
pub(in crate::excel) fn find(
    workbook: impl Read + Seek,
    sheet: &str,
    last: (u32, u32),
) -> Result<Codes> {
    let mut archive = ZipArchive::new(workbook).map_err(unreadable)?;
    let mut has_padding = false;
    for part in ["styles.xml", "content.xml"] {
        if let Ok(xml) = archive.by_name(part) {
            has_padding |= has_padded_style(BufReader::new(xml))?;
        }
    }
    let mut numbers = Numbers::default();
    if has_padding {
        let xml = archive.by_name("content.xml").map_err(unreadable)?;
        numbers.read(BufReader::new(xml), sheet, last)?;
    }
    Ok(numbers.into_codes())
}

/// Whether some style shows more than one digit whatever the number. Styles precede the sheets.
fn has_padded_style(xml: impl BufRead) -> Result<bool> {
    let mut reader = Reader::from_reader(xml);
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(unreadable)? {
            Event::Start(tag) | Event::Empty(tag) => match tag.name().0 {
                "number:number" if count(&tag, "number:min-integer-digits") > 1 => return Ok(true),
                "office:body" => return Ok(false),
                _ => {}
            },
            Event::Eof => return Ok(false),
            _ => {}
        }
    }
}

/// An attribute that is 1 unless it is given.
pub(in crate::excel) fn count(tag: &BytesStart, name: &str) -> u32 {
    attribute(tag, name).and_then(|count| count.parse().ok()).unwrap_or(1)
}

/// The cells of a column that show their numbers in one way.
#[derive(Default)]
struct Group {
    rows: Vec<u32>,
    has_leading_zero: bool,
}

/// A sheet's whole numbers, by their column and the format code that would show them.
#[derive(Default)]
struct Numbers(HashMap<(u32, String), Group>);

impl Numbers {
    fn read(&mut self, xml: impl BufRead, sheet: &str, last: (u32, u32)) -> Result<()> {
        let mut reader = Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        let mut is_in_sheet = false;
        // The places of the current row and cell, which may be repeated.
        let mut rows = 0..0u32;
        let mut columns = 0..0u32;
        let mut number = None::<u64>;
        let mut shown = String::new();
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer).map_err(unreadable)? {
                Event::Start(tag) => match tag.name().0 {
                    "table:table" if !is_in_sheet => {
                        is_in_sheet = attribute(&tag, "table:name").as_deref() == Some(sheet);
                    }
                    _ if !is_in_sheet => {}
                    "table:table-row" => {
                        let repeats = count(&tag, "table:number-rows-repeated");
                        rows = rows.end..rows.end.saturating_add(repeats);
                        columns = 0..0;
                    }
                    "table:table-cell" | "table:covered-table-cell" => {
                        let repeats = count(&tag, "table:number-columns-repeated");
                        columns = columns.end..columns.end.saturating_add(repeats);
                        number = whole_number(&tag);
                    }
                    // The cell's own paragraph follows those of its comment.
                    "text:p" => shown.clear(),
                    _ => {}
                },
                Event::Text(text) if number.is_some() => shown.push_str(&text),
                Event::End(tag) if is_in_sheet => match tag.name().0 {
                    "table:table-cell" | "table:covered-table-cell" => {
                        let text = shown.trim();
                        if let Some(code) = number.take().and_then(|n| format_code(text, n)) {
                            for column in columns.start..columns.end.min(last.1.saturating_add(1)) {
                                let group = self.0.entry((column, code.clone())).or_default();
                                group
                                    .rows
                                    .extend(rows.start..rows.end.min(last.0.saturating_add(1)));
                                group.has_leading_zero |= has_leading_zero(text);
                            }
                        }
                        shown.clear();
                    }
                    "table:table" => return Ok(()),
                    _ => {}
                },
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    /// `90210-1234` is a code where its column also has `02035-1234`.
    fn into_codes(mut self) -> Codes {
        self.0.retain(|_, group| group.has_leading_zero);
        let groups: Vec<_> = self.0.into_iter().collect();
        let mut codes = Codes::of_styles(groups.iter().map(|((_, code), _)| Some(code.as_str())));
        for (style, ((column, _), group)) in groups.iter().enumerate() {
            for row in &group.rows {
                codes.add((*row, *column), style);
            }
        }
        codes
    }
}

fn whole_number(cell: &BytesStart) -> Option<u64> {
    match attribute(cell, "office:value-type")?.as_str() {
        "float" => attribute(cell, "office:value")?.parse().ok(),
        _ => None,
    }
}

fn digits(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(char::is_ascii_digit)
}

fn has_leading_zero(text: &str) -> bool {
    digits(text).next() == Some('0') && digits(text).count() > 1
}

/// The format that shows `number` as `text`; None if it is no plain run of the number's digits.
fn format_code(text: &str, number: u64) -> Option<String> {
    let from_first_digit_to_last = text.trim_matches(|c: char| !c.is_ascii_digit());
    let is_plain =
        from_first_digit_to_last.chars().all(|c| c.is_ascii_digit() || "- ()".contains(c));
    if !is_plain || digits(text).collect::<String>().parse::<u64>() != Ok(number) {
        return None;
    }
    let mut code = String::new();
    for c in text.chars() {
        match c.is_ascii_digit() {
            true => code.push('0'),
            false => code.extend(['\\', c]),
        }
    }
    Some(code)
}
