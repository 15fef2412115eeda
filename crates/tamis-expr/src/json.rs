//! Small JSON documents, such as cells, parsed whole by simd-json.
//!
//! Its tape rounds a number to a float or 64 bits. So the tape gives only the structure and the
//! strings, and each value's text is cut from the document at the offsets of its tokens.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use simd_json::{Buffers, ErrorType, Node};

/// A value, or the key of a member.
pub(crate) struct Value<'a> {
    pub written: &'a str,
    /// The text of a string, without its quotes and escapes.
    pub string: Option<Cow<'a, str>>,
    /// How many values it holds at any depth, keys included.
    descendants: usize,
}

/// The values of any number of documents. Each is followed by those that it holds.
#[derive(Default)]
pub(crate) struct Values<'a>(Vec<Value<'a>>);

impl<'a> Values<'a> {
    pub(crate) fn get(&self, index: usize) -> &Value<'a> {
        &self.0[index]
    }

    /// The indexes of an array's items, or of an object's keys and values in turn.
    pub(crate) fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let end = self.after(parent);
        let mut next = parent + 1;
        std::iter::from_fn(move || {
            if next == end {
                return None;
            }
            let child = next;
            next = self.after(child);
            Some(child)
        })
    }

    fn after(&self, index: usize) -> usize {
        index + 1 + self.0[index].descendants
    }
}

/// Keeps its buffers from one document to the next.
pub(crate) struct Parser {
    /// simd-json decodes strings in place, so it is given a copy of the document.
    copy: Vec<u8>,
    buffers: Buffers,
    /// The index and the offset of each array or object that is not yet closed.
    open: Vec<(usize, usize)>,
}

impl Default for Parser {
    fn default() -> Self {
        // Nothing recurses over a document, so any depth is safe.
        let buffers = Buffers::with_max_depth(0, usize::MAX);
        Self { copy: Vec::new(), buffers, open: Vec::new() }
    }
}

impl Parser {
    /// The text of a document that is one string.
    pub(crate) fn string(&mut self, json: &str) -> Option<&str> {
        if !json.starts_with('"') {
            return None;
        }
        self.load(json);
        let tape = simd_json::to_tape_with_buffers(&mut self.copy, &mut self.buffers).ok()?;
        match tape.0[0] {
            Node::String(text) => Some(text),
            _ => None,
        }
    }

    /// Adds a document to `values`, and returns the index of its root. None if it is not JSON.
    pub(crate) fn parse<'a>(&mut self, json: &'a str, values: &mut Values<'a>) -> Option<usize> {
        let root = values.0.len();
        self.load(json);
        let mut result = self.parse_copy(json, &mut values.0);
        // simd-json also refuses a valid number that no float holds, such as 1e999, and the words
        // that Python writes for floats.
        let may_be_number = |error: &simd_json::Error| {
            matches!(error.error(), ErrorType::InvalidNumber)
                || json.contains("NaN")
                || json.contains("Infinity")
        };
        if result.as_ref().is_err_and(may_be_number) {
            self.load_with_zeros(json);
            result = self.parse_copy(json, &mut values.0);
        }
        result.is_ok().then_some(root)
    }

    fn load(&mut self, json: &str) {
        self.copy.clear();
        self.copy.extend_from_slice(json.as_bytes());
    }

    /// Loads the document with a padded zero for each valid number.
    fn load_with_zeros(&mut self, json: &str) {
        fn pattern(written: &str) -> Regex {
            Regex::new(written).expect("a valid pattern")
        }
        static STRING_OR_WORD: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#""([^"\\]|\\.)*"|[^ \t\r\n",:\[\]{}]+"#));
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|NaN|-?Infinity)$")
        });
        self.load(json);
        for token in STRING_OR_WORD.find_iter(json).map(|found| found.range()) {
            if NUMBER.is_match(&json[token.clone()]) {
                self.copy[token.start] = b'0';
                self.copy[token.start + 1..token.end].fill(b' ');
            }
        }
    }

    fn parse_copy<'a>(
        &mut self,
        json: &'a str,
        values: &mut Vec<Value<'a>>,
    ) -> Result<(), simd_json::Error> {
        let tape = simd_json::to_tape_with_buffers(&mut self.copy, &mut self.buffers)?;
        let mut nodes = tape.0.iter();
        for token in tokens(json, &self.buffers) {
            match json.as_bytes()[token.start] {
                b',' | b':' => continue,
                b']' | b'}' => {
                    let (index, start) = self.open.pop().expect("brackets that match");
                    values[index].written = &json[start..token.end];
                    values[index].descendants = values.len() - index - 1;
                    continue;
                }
                b'[' | b'{' => self.open.push((values.len(), token.start)),
                _ => {}
            }
            let written = &json[token];
            let string = match nodes.next() {
                Some(Node::String(text)) => Some(borrowed_if_plain(written, text)),
                _ => None,
            };
            values.push(Value { written, string, descendants: 0 });
        }
        Ok(())
    }
}

/// Where each bracket, comma, colon and scalar is, in the document that `buffers` served last.
fn tokens(json: &str, buffers: &Buffers) -> impl Iterator<Item = Range<usize>> {
    let starts = buffers.structural_indexes().iter().map(|start| *start as usize);
    let next_starts = starts.clone().skip(1).chain([json.len()]);
    starts.zip(next_starts).map(move |(start, next)| start..json[..next].trim_ascii_end().len())
}

/// Every escape is longer than what it stands for, so a string that lost only its quotes has none.
fn borrowed_if_plain<'a>(quoted: &'a str, decoded: &str) -> Cow<'a, str> {
    let inside = &quoted[1..quoted.len() - 1];
    if inside.len() == decoded.len() {
        Cow::Borrowed(inside)
    } else {
        Cow::Owned(decoded.to_owned())
    }
}
