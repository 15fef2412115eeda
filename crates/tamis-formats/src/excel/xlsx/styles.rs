//! What a cell's style makes of its number.

use foldhash::HashMap;
use tamis_io::Package;
use tamis_run::Result;

use super::contents::visit_tags;
use crate::excel::codes::{CodeFormat, attribute};
use crate::excel::unreadable;

pub(super) enum NumberStyle {
    Plain,
    /// A date, a time of day, or both.
    Moment,
    Duration,
    Code(CodeFormat),
}

pub(super) struct Styles {
    /// By their numbers. None if the workbook lists a part for them, and does not have it.
    all: Option<Vec<NumberStyle>>,
}

impl Styles {
    pub(super) fn read(package: &Package, path: Option<&str>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self { all: Some(Vec::new()) }) };
        let (mut format_codes, mut ids) = (HashMap::default(), Vec::new());
        let exists = visit_tags(package, path, |parent, tag| {
            let id = || attribute(tag, "numFmtId").and_then(|id| id.trim().parse::<u32>().ok());
            match (parent, tag.local_name().as_ref()) {
                ("numFmts", "numFmt") => {
                    format_codes.extend(id().zip(attribute(tag, "formatCode")))
                }
                ("cellXfs", "xf") => ids.push(id().unwrap_or(0)),
                _ => {}
            }
            Ok(())
        })?;
        let style = |id: u32| match format_codes.get(&id) {
            Some(format_code) => NumberStyle::of(format_code),
            None => NumberStyle::built_in(id),
        };
        Ok(Self { all: exists.then(|| ids.into_iter().map(style).collect()) })
    }

    pub(super) fn get(&self, number: u32) -> Result<&NumberStyle> {
        match &self.all {
            Some(all) => Ok(all.get(number as usize).unwrap_or(&NumberStyle::Plain)),
            None if number == 0 => Ok(&NumberStyle::Plain),
            // Its dates would be read as numbers.
            None => Err(unreadable("the list of its parts is damaged: it lacks the styles")),
        }
    }
}

impl NumberStyle {
    /// Those past 22 are for East Asia and Thailand, but for 45 to 47.
    fn built_in(id: u32) -> Self {
        match id {
            46 | 79 => Self::Duration,
            14..=22 | 27..=36 | 45 | 47 | 50..=58 | 71..=81 => Self::Moment,
            _ => Self::Plain,
        }
    }

    fn of(format_code: &str) -> Self {
        let (tokens, counts_time) = first_section(format_code);
        let tokens = tokens.replace("general", "#").replace("s.0", "s").replace("s,0", "s");
        let shows_a_number = tokens.contains(['#', '?'])
            || tokens.contains("0.0")
            || tokens.trim_start().starts_with('0');
        // The others are eras and weekdays, whose letters also stand for exponents and currencies.
        let shows_a_moment = tokens.contains(['y', 'm', 'd', 'h', 's'])
            || !tokens.contains('0')
                && (tokens.contains(['e', 'g', 'b']) || tokens.contains("aaa"));
        match CodeFormat::of(format_code) {
            _ if counts_time => Self::Duration,
            _ if shows_a_moment && !shows_a_number => Self::Moment,
            Some(code) => Self::Code(code),
            None => Self::Plain,
        }
    }
}

/// The part of a format for positive numbers, in lower case and without literal text or brackets.
/// And whether it counts time that has passed, as `[h]` does.
fn first_section(format_code: &str) -> (String, bool) {
    let (mut chars, mut tokens, mut counts_time) = (format_code.chars(), String::new(), false);
    while let Some(c) = chars.next() {
        match c {
            ';' => break,
            '"' => _ = chars.find(|c| *c == '"'),
            '\\' | '_' | '*' => _ = chars.next(),
            '[' => {
                let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                let is_unit = |unit: char| inside.chars().all(|c| c.eq_ignore_ascii_case(&unit));
                counts_time |= !inside.is_empty() && ['h', 'm', 's'].into_iter().any(is_unit);
            }
            _ => tokens.push(c.to_ascii_lowercase()),
        }
    }
    (tokens, counts_time)
}
