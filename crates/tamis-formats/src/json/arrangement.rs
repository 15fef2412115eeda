//! Tells lines from an array from one big object, by the start of a document. It only follows
//! brackets and quotes; the grammar judges the rest.

use tamis_error::{Phrase, PhrasePart, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::MAX_DEPTH;

/// A first value that is longer than this is taken to be the whole document.
const LONGEST_FIRST_LINE: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// One value on each line.
    Lines,
    /// Values that may span lines, each starting on a new one.
    Values,
    /// One value: an array of records, or whatever holds `records=`.
    Array,
}

/// Where the records of a document are.
#[derive(Debug, Clone)]
pub(super) struct Arrangement {
    pub framing: Framing,
    /// Keys joined by dots.
    pub records: Option<String>,
}

/// What the first value of a document holds.
#[derive(Debug, Default)]
struct FirstValue {
    /// Where it ends, if the text read holds all of it.
    end: Option<usize>,
    /// The paths of its arrays of objects, and of all its arrays and objects.
    tables: Vec<String>,
    containers: Vec<String>,
}

fn first_value(text: &[u8], with_paths: bool) -> FirstValue {
    let (mut found, mut open) = (FirstValue::default(), Vec::<(u8, &[u8])>::new());
    let (mut at, mut key) = (0, &text[..0]);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let start = at;
                while let Some(step) =
                    text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
                {
                    at += step + 1;
                    if text[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
                key = text.get(start..at - 1).unwrap_or_default();
            }
            b'{' | b'[' if open.len() <= MAX_DEPTH => {
                let in_array = open.last().is_none_or(|(bracket, _)| *bracket == b'[');
                open.push((byte, if in_array { b"" } else { key }));
                let arrays = open.iter().filter(|(bracket, _)| *bracket == b'[').count();
                let is_table = byte == b'{' && in_array && arrays == 1;
                let paths = if is_table { &mut found.tables } else { &mut found.containers };
                if with_paths && (is_table || !in_array) && paths.len() < 200 {
                    let keys = open
                        .iter()
                        .filter(|(_, key)| !key.is_empty())
                        .map(|(_, key)| String::from_utf8_lossy(key));
                    let path = keys.collect::<Vec<_>>().join(".");
                    paths.extend((!paths.contains(&path)).then_some(path));
                }
            }
            b'{' | b'[' => return found,
            b'}' | b']' if open.pop().is_none() || open.is_empty() => {
                return FirstValue { end: Some(at), ..found };
            }
            _ => {}
        }
    }
    found
}

fn offer(tables: &[String]) -> Phrase {
    let records = |path: &str| Remedy::setting("records", path);
    let choice = |path: &String| PhrasePart::Clause(phrase![records(path), ", "]);
    let choices: Phrase = tables.iter().take(12).map(choice).collect();
    let or = if tables.is_empty() { "" } else { "or " };
    phrase!["pass ", choices, or, records("."), " for one row"]
}

/// The start of a document.
struct Head<'a> {
    /// Without leading white space.
    text: &'a [u8],
    /// How many bytes were asked for.
    wanted: usize,
    /// It is the whole document.
    is_all: bool,
    /// The first three lines that are not blank, trimmed.
    lines: Vec<&'a [u8]>,
    value: FirstValue,
}

impl<'a> Head<'a> {
    fn new(bytes: &'a [u8], wanted: usize) -> Self {
        let text = bytes.trim_ascii_start();
        let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        Self {
            text,
            wanted,
            is_all: bytes.len() < wanted,
            lines: lines.filter(|line| !line.is_empty()).take(3).collect(),
            value: first_value(text, text.starts_with(b"{")),
        }
    }

    fn is_array(&self) -> bool {
        self.text.starts_with(b"[")
    }

    fn is_object(&self) -> bool {
        self.text.starts_with(b"{")
    }

    /// Whether the first line is a broken record, with a whole one below it.
    fn starts_with_cut_line(&self) -> bool {
        let [first, second, ..] = self.lines[..] else { return false };
        let is_whole_object = |line: &[u8]| {
            line.starts_with(b"{") && first_value(line, false).end == Some(line.len())
        };
        // A whole object on the second line may also be a part of the first one.
        let third_continues =
            self.lines.get(2).is_some_and(|third| matches!(third[0], b',' | b']' | b'}'));
        self.is_object()
            && !is_whole_object(first)
            && first.len() > 1
            && is_whole_object(second)
            && !third_continues
            && !first.ends_with(b"[")
    }

    /// None unless the first value is an array or an object, and something is seen to follow it.
    fn framing_of_several_values(&self) -> Option<Framing> {
        if !self.is_array() && !self.is_object() {
            return None;
        }
        if self.starts_with_cut_line() {
            return Some(Framing::Lines);
        }
        let end = self.value.end?;
        if self.text[end..].trim_ascii().is_empty() {
            return None;
        }
        let first_line = self.lines[0].len();
        if self.is_array() && end != first_line {
            Some(Framing::Array)
        } else if end > first_line {
            Some(Framing::Values)
        } else {
            Some(Framing::Lines)
        }
    }

    /// Whether more of the document has to be read to tell its framing.
    fn is_too_short(&self) -> bool {
        let may_be_container = self.is_array() || self.is_object() || self.text.is_empty();
        // An array's first record, at the latest its first megabyte, shows that it is one.
        let is_long_array = self.is_array()
            && self.value.end.is_none()
            && (self.lines.len() > 1 || self.wanted >= 1 << 20);
        may_be_container && !self.is_all && !is_long_array && self.wanted < LONGEST_FIRST_LINE
    }

    fn framing_of_one_value(
        &self,
        is_named_lines: bool,
        takes_lone_object: bool,
    ) -> Result<Framing> {
        if !self.is_array() && !self.is_object() {
            return Ok(Framing::Lines);
        }
        if is_named_lines && self.lines.len() == 1 && (self.is_all || self.is_object()) {
            return Ok(Framing::Lines);
        }
        if self.is_array() {
            return Ok(Framing::Array);
        }
        let is_cut_short = self.is_all && self.value.end.is_none();
        if takes_lone_object || self.value.tables.is_empty() || is_cut_short {
            return Ok(Framing::Values);
        }
        let error = Error::parse("the document is one object that holds arrays of objects");
        Err(error.hint(offer(&self.value.tables)))
    }
}

impl Arrangement {
    pub(super) fn detect(document: &Document, records: Option<&str>) -> Result<Self> {
        let path = records
            .map(|path| path.strip_prefix("$.").unwrap_or(path))
            .filter(|path| !matches!(*path, "." | "$" | ""));
        if let Some(path) = path {
            return Ok(Self { framing: Framing::Values, records: Some(path.to_owned()) });
        }
        let framing = Self::framing(document, records.is_some())?;
        Ok(Self { framing, records: None })
    }

    /// Reads more and more of the document's start, until that shows its framing.
    fn framing(document: &Document, takes_lone_object: bool) -> Result<Framing> {
        let name = document.name().to_lowercase();
        let is_named_lines = name.contains(".jsonl") || name.contains(".ndjson");
        let mut wanted = 16 << 10;
        loop {
            let bytes = document.head(wanted)?;
            let head = Head::new(&bytes, wanted);
            if let Some(framing) = head.framing_of_several_values() {
                return Ok(framing);
            }
            if !head.is_too_short() {
                return head.framing_of_one_value(is_named_lines, takes_lone_object);
            }
            wanted *= 4;
        }
    }

    /// With no records, `records=` either names an empty array or is wrong.
    pub(super) fn check_empty(&self, document: &Document) -> Result<()> {
        let Some(path) = &self.records else { return Ok(()) };
        let head = document.head(LONGEST_FIRST_LINE)?;
        let FirstValue { tables, containers, .. } = first_value(&head, true);
        if containers.contains(path) || head.trim_ascii().is_empty() {
            return Ok(());
        }
        let given = Remedy::setting("records", path.as_str());
        Err(Error::parse(phrase!["there is no array at ", given]).hint(offer(&tables)))
    }
}
