//! Tells lines from an array from one big object, by the start of a document. It only follows
//! brackets and quotes; the grammar judges the rest.

use tamis_error::{Remedy, excerpt, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::Kind;

use super::offers;
use super::path::Path;
use super::surroundings::Surroundings;
use super::text::kind_of_scalar;
use super::tokens::{Token, Tokens};

/// A first value that is longer than this is taken to be the whole document.
const LONGEST_FIRST_LINE: usize = 16 << 20;
/// An object of fewer objects than this may well be one record, such as a form with its fields.
const MANY_MEMBERS: usize = 1000;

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
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Arrangement {
    pub framing: Framing,
    pub records: Option<Path>,
}

/// What the first value of a document holds.
#[derive(Debug, Default)]
struct FirstValue {
    /// Where it ends, if the text read holds all of it.
    end: Option<usize>,
    /// It has an array of objects that is in no other array.
    holds_table: bool,
    /// How many of its own values are objects.
    objects: usize,
}

fn first_value(text: &[u8]) -> FirstValue {
    let (mut found, mut depth, mut outermost_array) = (FirstValue::default(), 0_usize, None);
    for (at, token) in Tokens::new(text) {
        match token {
            Token::Object => {
                found.holds_table |= outermost_array == Some(depth);
                found.objects += usize::from(depth == 1);
                depth += 1;
            }
            Token::Array => {
                depth += 1;
                outermost_array.get_or_insert(depth);
            }
            Token::End if depth <= 1 => return FirstValue { end: Some(at + 1), ..found },
            Token::End => {
                outermost_array.take_if(|array| *array == depth);
                depth -= 1;
            }
            _ => {}
        }
    }
    found
}

fn is_whole_object(line: &[u8]) -> bool {
    line.starts_with(b"{") && first_value(line).end == Some(line.len())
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
            value: first_value(text),
        }
    }

    fn is_array(&self) -> bool {
        self.text.starts_with(b"[")
    }

    fn is_object(&self) -> bool {
        self.text.starts_with(b"{")
    }

    /// Whether it is text of another kind, such as a web page, rather than lines of which the first
    /// is broken.
    fn is_not_json(&self) -> bool {
        let Some(&first) = self.lines.first() else { return false };
        let is_value = matches!(Tokens::new(first).next(), Some((_, Token::Plain(all))) if all == first)
            && (first[0] == b'"' || first == b"null" || kind_of_scalar(first) != Kind::NULL);
        let is_record = |line: &[u8]| is_whole_object(line) && line.contains(&b'"');
        let mut lines = self.text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        !self.is_array() && !self.is_object() && !is_value && !lines.any(is_record)
    }

    /// Whether the first line is a broken record, with a whole one below it.
    fn starts_with_cut_line(&self) -> bool {
        let [first, second, ..] = self.lines[..] else { return false };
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
        let what = match self.value {
            _ if takes_lone_object || is_cut_short => return Ok(Framing::Values),
            FirstValue { holds_table: true, .. } => "that holds arrays of objects",
            FirstValue { objects: MANY_MEMBERS.., .. } if offers::is_keyed(self.text) => {
                "whose values look like records"
            }
            _ => return Ok(Framing::Values),
        };
        Err(Error::parse(format!("the document is one object {what}"))
            .hint(phrase![offers::hint(self.text), crate::hints::or_tables()]))
    }
}

impl Arrangement {
    /// None for the document itself.
    pub(super) fn path(records: Option<&str>) -> Option<Path> {
        records.map(Path::new).filter(|path| !path.steps.is_empty())
    }

    /// If the source `has_others`, a document that is not JSON is refused whole, not line by line.
    pub(super) fn detect(
        document: &Document,
        records: Option<&str>,
        has_others: bool,
    ) -> Result<Self> {
        if let Some(path) = Self::path(records) {
            return Ok(Self { framing: Framing::Values, records: Some(path) });
        }
        let framing = Self::framing(document, records.is_some(), has_others)?;
        Ok(Self { framing, records: None })
    }

    /// Reads more and more of the document's start, until that shows its framing.
    fn framing(document: &Document, takes_lone_object: bool, has_others: bool) -> Result<Framing> {
        let name = document.name().to_lowercase();
        let is_named_lines = name.contains(".jsonl") || name.contains(".ndjson");
        let mut wanted = 16 << 10;
        loop {
            let bytes = document.head(wanted)?;
            let head = Head::new(&bytes, wanted);
            if has_others && head.is_not_json() {
                let start = String::from_utf8_lossy(head.lines[0]);
                return Err(Error::parse(format!(
                    "the file is not JSON: it starts with {:?}",
                    excerpt(&start)
                )));
            }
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
    pub(super) fn check_empty(&self, document: &Document, run: &Run) -> Result<()> {
        let Some(path) = &self.records else { return Ok(()) };
        if !Surroundings::find(document, path, &[], run)?.lacks_path() {
            return Ok(());
        }
        let given = Remedy::setting("records", path.written.as_str());
        let hint = offers::hint(&document.head(LONGEST_FIRST_LINE)?);
        Err(Error::parse(phrase!["there is no array or object at ", given]).hint(hint))
    }
}
