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
struct Outline {
    /// Where it ends, if the text read holds all of it.
    end: Option<usize>,
    /// The paths of its arrays of objects, and of all its arrays and objects.
    tables: Vec<String>,
    containers: Vec<String>,
}

fn outline(text: &[u8], with_paths: bool) -> Outline {
    let (mut outline, mut open) = (Outline::default(), Vec::<(u8, &[u8])>::new());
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
                let paths = if is_table { &mut outline.tables } else { &mut outline.containers };
                if with_paths && (is_table || !in_array) && paths.len() < 200 {
                    let keys = open
                        .iter()
                        .filter(|(_, key)| !key.is_empty())
                        .map(|(_, key)| String::from_utf8_lossy(key));
                    let path = keys.collect::<Vec<_>>().join(".");
                    paths.extend((!paths.contains(&path)).then_some(path));
                }
            }
            b'{' | b'[' => return outline,
            b'}' | b']' if open.pop().is_none() || open.is_empty() => {
                return Outline { end: Some(at), ..outline };
            }
            _ => {}
        }
    }
    outline
}

fn offer(tables: &[String]) -> Phrase {
    let records = |path: &str| Remedy::setting("records", path);
    let choice = |path: &String| PhrasePart::Clause(phrase![records(path), ", "]);
    let choices: Phrase = tables.iter().take(12).map(choice).collect();
    let or = if tables.is_empty() { "" } else { "or " };
    phrase!["pass ", choices, or, records("."), " for one row"]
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

    fn framing(document: &Document, takes_lone_object: bool) -> Result<Framing> {
        let name = document.name().to_lowercase();
        let named_lines = name.contains(".jsonl") || name.contains(".ndjson");
        let mut wanted = 16 << 10;
        loop {
            let head = document.head(wanted)?;
            let (text, is_all) = (head.trim_ascii_start(), head.len() < wanted);
            let mut lines = text
                .split(|byte| *byte == b'\n')
                .map(<[u8]>::trim_ascii)
                .filter(|line| !line.is_empty());
            let (first, second) = (lines.next().unwrap_or_default(), lines.next());
            let is_value = |line: &[u8]| {
                line.starts_with(b"{") && outline(line, false).end == Some(line.len())
            };
            let Outline { end, tables, .. } = outline(text, text.starts_with(b"{"));
            let has_more = end.is_some_and(|end| !text[end..].trim_ascii().is_empty());
            // An array's first record, at the latest its first megabyte, shows that it is one.
            let is_array =
                text.starts_with(b"[") && end.is_none() && (second.is_some() || wanted >= 1 << 20);
            // A whole object on the second line may also be a part of the first one.
            let third_line_continues =
                lines.next().is_some_and(|third| matches!(third[0], b',' | b']' | b'}'));
            let is_cut_line = text.starts_with(b"{")
                && !is_value(first)
                && first.len() > 1
                && second.is_some_and(is_value)
                && !third_line_continues
                && !first.ends_with(b"[");
            return Ok(match text.first() {
                Some(b'[' | b'{') if has_more && end > Some(first.len()) && !is_cut_line => {
                    if text[0] == b'[' { Framing::Array } else { Framing::Values }
                }
                Some(b'[') if has_more && end != Some(first.len()) => Framing::Array,
                Some(b'[' | b'{') if has_more || is_cut_line => Framing::Lines,
                Some(b'[' | b'{') | None if !is_all && !is_array && wanted < LONGEST_FIRST_LINE => {
                    wanted *= 4;
                    continue;
                }
                Some(b'[' | b'{')
                    if named_lines && second.is_none() && (is_all || text[0] == b'{') =>
                {
                    Framing::Lines
                }
                Some(b'[') => Framing::Array,
                Some(b'{')
                    if takes_lone_object || tables.is_empty() || (is_all && end.is_none()) =>
                {
                    Framing::Values
                }
                Some(b'{') => {
                    return Err(Error::parse(
                        "the document is one object that holds arrays of objects",
                    )
                    .hint(offer(&tables)));
                }
                _ => Framing::Lines,
            });
        }
    }

    /// With no records, `records=` either names an empty array or is wrong.
    pub(super) fn check_empty(&self, document: &Document) -> Result<()> {
        let Some(path) = &self.records else { return Ok(()) };
        let head = document.head(LONGEST_FIRST_LINE)?;
        let Outline { tables, containers, .. } = outline(&head, true);
        if containers.contains(path) || head.trim_ascii().is_empty() {
            return Ok(());
        }
        let given = Remedy::setting("records", path.as_str());
        Err(Error::parse(phrase!["there is no array at ", given]).hint(offer(&tables)))
    }
}
