//! Excel 2003 XML, or SpreadsheetML: sheets of rows of cells, each of which states its type.

use std::ops::RangeInclusive;

use calamine::{CellErrorType, DataRef, Dimensions, ExcelDateTime, ExcelDateTimeType};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use foldhash::HashMap;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use tamis_run::Result;

use super::{Grid, line_at, named_apart};
use crate::excel::cells::{MOST_COLUMNS, UNCALCULATED};
use crate::excel::codes::CodeFormat;
use crate::excel::unreadable;

/// Whether the root element is a workbook. A page that Excel saved has the same namespaces.
pub(super) fn is_start(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let mut reader = Reader::from_str(&text);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                return tag.local_name().into_inner() == "Workbook";
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

/// By its name without a prefix, since programs choose their own or leave it out.
fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let mut attributes = tag.attributes();
    let mut all = attributes.with_checks(false).flatten();
    let found = all.find(|attribute| attribute.key.local_name().into_inner() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn count(tag: &BytesStart, name: &str) -> u32 {
    attribute(tag, name).and_then(|count| count.trim().parse().ok()).unwrap_or(0)
}

/// The rows or columns that an element takes: from its `Index` or else from `next`, and so many
/// more as its attribute `more` says.
fn extent(tag: &BytesStart, next: u32, more: &str) -> RangeInclusive<u32> {
    let first = count(tag, "Index").checked_sub(1).unwrap_or(next);
    first..=first.saturating_add(count(tag, more))
}

/// What a style's number format makes of a number.
enum Format {
    Plain,
    Code(CodeFormat),
    Days(ExcelDateTimeType),
}

impl Format {
    fn of(code: &str) -> Self {
        const NAMED: [&str; 8] = [
            "General",
            "General Number",
            "Currency",
            "Euro Currency",
            "Fixed",
            "Standard",
            "Percent",
            "Scientific",
        ];
        if NAMED.contains(&code) || ["Yes/No", "True/False", "On/Off"].contains(&code) {
            return Self::Plain;
        }
        let (mut letters, lower) = (String::new(), code.to_lowercase());
        let mut chars = lower.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' | '_' | '*' => _ = chars.next(),
                '"' => _ = chars.find(|c| *c == '"'),
                '[' => {
                    let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                    if matches!(inside.as_str(), "h" | "hh" | "m" | "mm" | "s" | "ss") {
                        return Self::Days(ExcelDateTimeType::TimeDelta);
                    }
                }
                _ => letters.push(c),
            }
        }
        // Names such as `Short Date` and `Long Time` have these letters too.
        let up_to_fraction = letters.split_once("s.0").map_or(&*letters, |(before, _)| before);
        if letters.contains(['y', 'm', 'd', 'h', 's']) && !up_to_fraction.contains(['#', '0']) {
            return Self::Days(ExcelDateTimeType::DateTime);
        }
        CodeFormat::of(code).map_or(Self::Plain, Self::Code)
    }
}

fn number(text: &str, format: &Format, is_1904: bool) -> Option<DataRef<'static>> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let is_whole = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    // Programs write long ids as numbers, whose last digits a float would change.
    if is_whole && number.abs() >= (1u64 << 53) as f64 {
        return text.parse().ok().map(DataRef::Int);
    }
    let value = DataRef::Float(number);
    Some(match format {
        Format::Plain => value,
        Format::Code(code) => code.text(&value).map_or(value, DataRef::String),
        Format::Days(kind) => DataRef::DateTime(ExcelDateTime::new(number, *kind, is_1904)),
    })
}

/// A time of day or an elapsed time is written as a moment that long after the calendar's start.
fn moment(text: &str, format: &Format) -> DataRef<'static> {
    let Ok(moment) = text.parse::<NaiveDateTime>() else {
        return DataRef::DateTimeIso(text.to_owned());
    };
    let kind = match format {
        Format::Days(ExcelDateTimeType::TimeDelta) => ExcelDateTimeType::TimeDelta,
        _ if (moment.year(), moment.month()) == (1899, 12) && moment.day() >= 30 => {
            return DataRef::DateTimeIso(moment.time().to_string());
        }
        _ if moment.time() == NaiveTime::MIN => {
            return DataRef::DateTimeIso(moment.date().to_string());
        }
        _ => return DataRef::DateTimeIso(format!("{}T{}", moment.date(), moment.time())),
    };
    // Excel counts a 29 February 1900.
    let first_day = if (moment.year(), moment.month()) < (1900, 3) { 31 } else { 30 };
    let start = NaiveDate::from_ymd_opt(1899, 12, first_day).unwrap_or_default();
    let millis = (moment - start.and_time(NaiveTime::MIN)).num_milliseconds();
    DataRef::DateTime(ExcelDateTime::new(millis as f64 / 86_400_000.0, kind, false))
}

#[derive(Default)]
struct Cell {
    place: (u32, u32),
    style: Option<String>,
    has_formula: bool,
    /// None without a `Data` element.
    data_type: Option<String>,
    text: String,
}

/// The workbook so far, as its tags pass by.
#[derive(Default)]
struct Builder {
    grids: Vec<Grid>,
    /// By a style's id.
    formats: HashMap<String, Format>,
    /// The id of the latest style, and the format codes that later ones may inherit.
    style: String,
    codes: HashMap<String, String>,
    is_1904: bool,
    column_styles: Vec<Option<String>>,
    row_style: Option<String>,
    row: u32,
    next_row: u32,
    next_column: u32,
    cell: Cell,
    is_in_data: bool,
    /// A comment has a `Data` element of its own.
    is_in_comment: bool,
}

impl Builder {
    fn set_format(&mut self, code: Option<String>) {
        let code = code.unwrap_or_default();
        self.formats.insert(self.style.clone(), Format::of(&code));
        self.codes.insert(self.style.clone(), code);
    }

    fn start(&mut self, tag: &BytesStart) {
        match tag.local_name().into_inner() {
            _ if self.is_in_data || self.is_in_comment => {}
            "Date1904" => self.is_1904 = true,
            "Style" => {
                self.style = attribute(tag, "ID").unwrap_or_default();
                let inherited =
                    attribute(tag, "Parent").and_then(|id| self.codes.get(&id).cloned());
                self.set_format(inherited);
            }
            "NumberFormat" => self.set_format(attribute(tag, "Format")),
            "Worksheet" => {
                let unnamed = || format!("Sheet{}", self.grids.len() + 1);
                let name = attribute(tag, "Name").unwrap_or_else(unnamed);
                self.grids.push(Grid { name, ..Grid::default() });
                (self.column_styles, self.next_row) = (Vec::new(), 0);
            }
            "Column" => {
                let columns = extent(tag, self.column_styles.len() as u32, "Span");
                let within = |column: u32| column.min(MOST_COLUMNS) as usize;
                self.column_styles.resize(within(*columns.start()), None);
                self.column_styles.resize(within(*columns.end()) + 1, attribute(tag, "StyleID"));
            }
            "Row" => {
                let rows = extent(tag, self.next_row, "Span");
                (self.row, self.next_row) = (*rows.start(), rows.end().saturating_add(1));
                (self.row_style, self.next_column) = (attribute(tag, "StyleID"), 0);
            }
            "Cell" => self.start_cell(tag),
            "Comment" => self.is_in_comment = true,
            "Data" => {
                self.cell.data_type = Some(attribute(tag, "Type").unwrap_or_default());
                self.is_in_data = true;
            }
            _ => {}
        }
    }

    fn start_cell(&mut self, tag: &BytesStart) {
        let columns = extent(tag, self.next_column, "MergeAcross");
        let place = (self.row, *columns.start());
        let last = (self.row.saturating_add(count(tag, "MergeDown")), *columns.end());
        if let Some(grid) = self.grids.last_mut().filter(|_| last != place) {
            grid.merges.push(Dimensions::new(place, last));
        }
        self.next_column = last.1.saturating_add(1);
        let of_column = || self.column_styles.get(place.1 as usize).cloned().flatten();
        let style = attribute(tag, "StyleID").or_else(|| self.row_style.clone()).or_else(of_column);
        let has_formula = attribute(tag, "Formula").is_some_and(|formula| !formula.is_empty());
        self.cell = Cell { place, style, has_formula, ..Cell::default() };
    }

    fn add_text(&mut self, text: &str) {
        match self.grids.last_mut() {
            _ if self.is_in_data => self.cell.text.push_str(text),
            Some(grid) if !self.is_in_comment => {
                grid.is_hidden |= matches!(text.trim(), "SheetHidden" | "SheetVeryHidden");
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "Data" => self.is_in_data = false,
            "Comment" => self.is_in_comment = false,
            "Cell" if !self.is_in_data => {
                let cell = std::mem::take(&mut self.cell);
                let (place, value) = (cell.place, self.value(cell));
                if let Some(grid) = self.grids.last_mut().filter(|_| value != DataRef::Empty) {
                    grid.cells.push((place, value));
                }
            }
            _ => {}
        }
    }

    /// A value that is not of the type that it states stays text.
    fn value(&self, Cell { style, has_formula, data_type, text, .. }: Cell) -> DataRef<'static> {
        let error = |text: &str| DataRef::Error(CellErrorType::Other(text.to_owned()));
        let format = self.formats.get(style.as_deref().unwrap_or("Default"));
        let format = format.unwrap_or(&Format::Plain);
        let typed = match (data_type.as_deref(), text.trim()) {
            (None | Some("Number"), "") if has_formula => Some(error(UNCALCULATED)),
            (None | Some("Number" | "Boolean" | "DateTime" | "Error"), "") => Some(DataRef::Empty),
            (Some("Number"), text) => number(text, format, self.is_1904),
            (Some("Boolean"), "1" | "true") => Some(DataRef::Bool(true)),
            (Some("Boolean"), "0" | "false") => Some(DataRef::Bool(false)),
            (Some("DateTime"), text) => Some(moment(text, format)),
            (Some("Error"), text) => Some(error(text)),
            _ if text.is_empty() => Some(DataRef::Empty),
            _ => None,
        };
        typed.unwrap_or(DataRef::String(text))
    }
}

pub(super) fn read(xml: &str) -> Result<Vec<Grid>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut builder, mut depth) = (Builder::default(), 0usize);
    let failure = |problem: &dyn std::fmt::Display, at: u64| {
        unreadable(problem).at_line(line_at(xml.as_bytes(), at as usize))
    };
    loop {
        let event = reader.read_event();
        match event.map_err(|problem| failure(&problem, reader.error_position()))? {
            Event::Start(tag) => {
                depth += 1;
                builder.start(&tag);
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                builder.end(tag.local_name().into_inner());
            }
            Event::Text(text) => builder.add_text(&text.xml10_content()),
            Event::CData(text) => builder.add_text(&text.xml10_content()),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", name.xml10_content());
                let text = unescape(&reference);
                builder.add_text(&text.map_err(|bad| failure(&bad, reader.buffer_position()))?);
            }
            Event::Eof if depth > 0 => {
                return Err(failure(&"its XML ends early", reader.buffer_position())
                    .hint("the file may have been cut off: export it again"));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    Ok(named_apart(builder.grids))
}
