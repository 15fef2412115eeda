//! The plain parser. csv-core finds where fields end, unless there are escapes, which it only knows
//! inside quotes, or comments within lines. Their quoting is judged here.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::footer::after_line_end;

/// Stands for a delimiter or a quote that a file does not have: UTF-8 never holds it.
pub(super) const NONE: u8 = 0xff;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quote: u8,
    pub escape: Option<u8>,
    /// At the start of a line, it makes the whole line a comment.
    pub comment: Option<u8>,
    /// Anywhere outside quotes, it makes the rest of the line a comment.
    pub inline_comment: Option<u8>,
    pub skips_spaces: bool,
}

/// What is wrong with a field's quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Misquoted {
    Unclosed,
    TextAfterQuote,
    /// The file ends with the escape character.
    EscapesNothing,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct FieldEnd {
    /// The position after the field.
    pub end: usize,
    pub needs_decoding: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct MisquotedField {
    pub field: usize,
    pub problem: Misquoted,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub fields: Vec<FieldEnd>,
    /// The first field with bad quotes.
    pub misquoted: Option<MisquotedField>,
    /// Where the next record starts.
    pub next: usize,
}

pub(super) struct Splitter {
    syntax: Syntax,
    /// Built when first needed, which takes longer than reading a small file does.
    reader: Option<Reader>,
    /// Where csv-core writes field contents, which are not used.
    discard: [u8; 512],
    pub record: Record,
}

pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Splitter {
    pub(super) fn new(syntax: Syntax) -> Self {
        Self { syntax, reader: None, discard: [0; 512], record: Record::default() }
    }

    /// Splits the record at `start`; None if `text` ends before it is known to.
    ///
    /// A record with bad quotes ends with its first line, so that it cannot swallow good ones.
    /// An empty line or a comment is a record with no fields.
    pub(super) fn split(&mut self, text: &[u8], start: usize, is_last: bool) -> Option<&Record> {
        let line_end = |from: usize| {
            memchr::memchr2(b'\n', b'\r', &text[from..])
                .map(|len| from + len)
                .or(is_last.then_some(text.len()))
        };
        self.record.fields.clear();
        self.record.misquoted = None;
        let first = *text.get(start)?;
        let end = match is_line_end(first) || Some(first) == self.syntax.comment {
            true => line_end(start)?,
            false => self.read_fields(text, start, is_last)?,
        };
        let end = match text.get(end) {
            _ if self.record.misquoted.is_some() => line_end(start)?,
            Some(&byte) if Some(byte) == self.syntax.inline_comment => line_end(end)?,
            _ => end,
        };
        self.record.next = after_line_end(text, end);
        Some(&self.record)
    }

    fn read_fields(&mut self, text: &[u8], mut start: usize, is_last: bool) -> Option<usize> {
        let Syntax { delimiter, quote, escape, inline_comment, .. } = self.syntax;
        let is_standard = escape.is_none() && inline_comment.is_none();
        // A line without quotes or escapes is not worth building a reader for.
        let stop = memchr::memchr3(b'\n', b'\r', quote, &text[start..]).map(|len| start + len);
        if let Some(end) = stop.filter(|end| text[*end] != quote && is_standard) {
            let ends = memchr::memchr_iter(delimiter, &text[start..end]).map(|len| start + len);
            self.record
                .fields
                .extend(ends.chain([end]).map(|end| FieldEnd { end, needs_decoding: false }));
            return Some(end);
        }
        loop {
            start += self.syntax.spaces(&text[start..]);
            let end = match is_standard {
                true => self.field_end(text, start),
                false => self.syntax.field_end_bytewise(text, start),
            };
            let end = end.or(is_last.then_some(text.len()))?;
            match self.syntax.judge(&text[start..end]) {
                Ok(needs_decoding) => self.record.fields.push(FieldEnd { end, needs_decoding }),
                Err(problem) => {
                    self.record.misquoted =
                        Some(MisquotedField { field: self.record.fields.len(), problem });
                    return Some(end);
                }
            }
            if text.get(end) != Some(&delimiter) {
                return Some(end);
            }
            start = end + 1;
        }
    }

    /// Where the field at `start` meets a delimiter or a line end; None if `text` ends first.
    fn field_end(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let Syntax { delimiter, quote, .. } = self.syntax;
        let reader = self.reader.get_or_insert_with(|| {
            ReaderBuilder::new().nfa(true).delimiter(delimiter).quote(quote).build()
        });
        // At the start of a record, the reader would pass over a line end or U+FEFF.
        reader.reset();
        reader.read_field(&[delimiter], &mut self.discard);
        let mut at = start;
        while at < text.len() {
            let (result, read, _) = reader.read_field(&text[at..], &mut self.discard);
            at += read;
            if matches!(result, ReadFieldResult::Field { .. }) {
                return Some(at - 1);
            }
        }
        None
    }
}

impl Syntax {
    /// As [`Splitter::field_end`], where an escape makes any byte after it text, as in Python's
    /// csv, and an inline comment ends the field.
    fn field_end_bytewise(&self, text: &[u8], start: usize) -> Option<usize> {
        let mut is_quoted = text.get(start) == Some(&self.quote);
        let mut at = start + usize::from(is_quoted);
        loop {
            match *text.get(at)? {
                byte if Some(byte) == self.escape => at += 1,
                byte if is_quoted && byte == self.quote => {
                    is_quoted = text.get(at + 1) == Some(&self.quote);
                    at += usize::from(is_quoted);
                }
                byte if !is_quoted && (byte == self.delimiter || is_line_end(byte)) => {
                    return Some(at);
                }
                byte if !is_quoted && Some(byte) == self.inline_comment => return Some(at),
                _ => {}
            }
            at += 1;
        }
    }

    /// How many bytes at the start of a field are not part of it.
    fn spaces(&self, field: &[u8]) -> usize {
        field.iter().take_while(|byte| self.skips_spaces && **byte == b' ').count()
    }

    /// Whether a field needs decoding. A quote inside an unquoted one is text.
    fn judge(&self, raw: &[u8]) -> Result<bool, Misquoted> {
        let Some(inner) = raw.strip_prefix(&[self.quote]) else {
            let Some(escape) = self.escape else { return Ok(false) };
            let last_escapes = raw.iter().rev().take_while(|byte| **byte == escape).count();
            return match last_escapes % 2 {
                0 => Ok(raw.contains(&escape)),
                _ => Err(Misquoted::EscapesNothing),
            };
        };
        let mut at = 0;
        loop {
            let step = inner.get(at..).and_then(|rest| {
                memchr::memchr2(self.quote, self.escape.unwrap_or(self.quote), rest)
            });
            let found = at + step.ok_or(Misquoted::Unclosed)?;
            match inner[found..] {
                [last] if last == self.quote => return Ok(at > 0),
                [first, second, ..] if first == self.quote && second != self.quote => {
                    return Err(Misquoted::TextAfterQuote);
                }
                _ => at = found + 2,
            }
        }
    }

    /// Appends the text of a field. `raw` is without its outer quotes, if it was `quoted`.
    pub(super) fn decode(&self, mut raw: &[u8], quoted: bool, out: &mut Vec<u8>) {
        let quote = if quoted { self.quote } else { NONE };
        while let Some(at) = memchr::memchr2(quote, self.escape.unwrap_or(quote), raw)
            .filter(|at| at + 1 < raw.len())
        {
            out.extend_from_slice(&raw[..at]);
            out.push(raw[at + 1]);
            raw = &raw[at + 2..];
        }
        out.extend_from_slice(raw);
    }

    pub(super) fn cell(&self, raw: &[u8]) -> String {
        let raw = &raw[self.spaces(raw)..];
        let inner =
            raw.strip_prefix(&[self.quote]).and_then(|rest| rest.strip_suffix(&[self.quote]));
        let mut out = Vec::with_capacity(raw.len());
        self.decode(inner.unwrap_or(raw), inner.is_some(), &mut out);
        String::from_utf8(out).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
    }
}
