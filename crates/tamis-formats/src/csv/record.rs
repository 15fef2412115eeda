//! The plain parser. csv-core finds where fields end, unless there are escapes, which it only knows
//! inside quotes, comments within lines, or a delimiter of several bytes. Quoting is judged here.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{Delimiter, Escapes};
use crate::footer::after_line_end;

/// Stands for a delimiter or a quote that a file does not have: UTF-8 never holds it.
pub(super) const NONE: u8 = 0xff;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Syntax {
    pub delimiter: Delimiter,
    pub quote: u8,
    pub escape: Option<u8>,
    pub escapes: Escapes,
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

#[derive(Debug, Clone)]
pub(super) struct Field {
    /// With its quotes.
    pub place: Range<usize>,
    pub needs_decoding: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct MisquotedField {
    pub field: usize,
    pub problem: Misquoted,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub fields: Vec<Field>,
    /// The first field with bad quotes.
    pub misquoted: Option<MisquotedField>,
    /// Where the next record starts.
    pub next: usize,
}

impl Record {
    /// Adds a field, and says whether it is sound.
    #[inline]
    fn add(&mut self, syntax: &Syntax, text: &[u8], place: Range<usize>) -> bool {
        match syntax.judge(&text[place.clone()]) {
            Ok(needs_decoding) => self.fields.push(Field { place, needs_decoding }),
            Err(problem) => {
                self.misquoted = Some(MisquotedField { field: self.fields.len(), problem });
            }
        }
        self.misquoted.is_none()
    }
}

/// Fields with one byte between them, so that rows compare alike however they are spaced.
pub(super) fn compact(text: &[u8], fields: impl Iterator<Item = Range<usize>>) -> Vec<u8> {
    fields.map(|field| &text[field]).collect::<Vec<_>>().join(&b'\n')
}

/// Where the line that has `from` ends; None if `text` ends before it is known to.
fn line_end(text: &[u8], from: usize, is_last: bool) -> Option<usize> {
    let end = memchr::memchr2(b'\n', b'\r', &text[from..]).map(|len| from + len);
    end.or(is_last.then_some(text.len()))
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
        let line_end = |from: usize| line_end(text, from, is_last);
        self.record.fields.clear();
        self.record.misquoted = None;
        let Syntax { delimiter, escape, comment, inline_comment, .. } = &self.syntax;
        text.get(start)?;
        let first = text.get(start + delimiter.margin(text[start..].iter())).copied();
        let end = match delimiter.byte() {
            _ if first.is_none_or(is_line_end) || first == *comment => line_end(start)?,
            Some(delimiter) if escape.is_none() && inline_comment.is_none() => {
                self.read_standard(delimiter, text, start, is_last)?
            }
            _ => self.syntax.read_fields(text, start, is_last, &mut self.record)?,
        };
        let end = match text.get(end) {
            _ if self.record.misquoted.is_some() => line_end(start)?,
            Some(&byte) if Some(byte) == self.syntax.inline_comment => line_end(end)?,
            _ => end,
        };
        self.record.next = after_line_end(text, end);
        Some(&self.record)
    }

    /// As [`Syntax::read_fields`], for the syntax that csv-core knows.
    fn read_standard(
        &mut self,
        delimiter: u8,
        text: &[u8],
        mut start: usize,
        is_last: bool,
    ) -> Option<usize> {
        // A line without quotes is not worth building a reader for.
        let stop = memchr::memchr3(b'\n', b'\r', self.syntax.quote, &text[start..]);
        if stop.is_some_and(|len| is_line_end(text[start + len])) {
            return self.syntax.read_fields(text, start, is_last, &mut self.record);
        }
        loop {
            start += self.syntax.spaces(&text[start..]);
            let end = self.field_end(delimiter, text, start).or(is_last.then_some(text.len()))?;
            if !self.record.add(&self.syntax, text, start..end) || text.get(end) != Some(&delimiter)
            {
                return Some(end);
            }
            start = end + 1;
        }
    }

    /// Where the field at `start` meets a delimiter or a line end; None if `text` ends first.
    fn field_end(&mut self, delimiter: u8, text: &[u8], start: usize) -> Option<usize> {
        let quote = self.syntax.quote;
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
    /// Adds the fields of the record at `start`, and returns where its line ends or its comment
    /// starts. An escape makes any byte after it text, as in Python's csv.
    fn read_fields(
        &self,
        text: &[u8],
        mut start: usize,
        is_last: bool,
        record: &mut Record,
    ) -> Option<usize> {
        // Where the fields of a line stop, and where the line does.
        let line_from = |from: usize| {
            let end = line_end(text, from, is_last)?;
            Some((end - self.delimiter.margin(text[from..end].iter().rev()), end))
        };
        start += self.delimiter.margin(text[start..].iter());
        let (mut stop, mut end) = line_from(start)?;
        loop {
            start += self.spaces(&text[start..stop]);
            let mut at = self.after_quotes(text, start);
            let mut next = None;
            let field_end = loop {
                if at > stop {
                    (stop, end) = line_from(at)?;
                }
                next = next.filter(|next: &Range<usize>| next.start >= at);
                next = next.or_else(|| self.delimiter.find(text, at..stop));
                let limit = next.as_ref().map_or(stop, |next| next.start);
                match self.find_mark(&text[at..limit]).map(|len| at + len) {
                    Some(mark) if Some(text[mark]) == self.escape => at = text.len().min(mark + 2),
                    Some(comment) => {
                        (next, end) = (None, comment);
                        break comment;
                    }
                    None => break limit,
                }
            };
            let is_sound = record.add(self, text, start..field_end);
            match next {
                Some(next) if is_sound => start = next.end,
                _ => return Some(end),
            }
            if self.delimiter.is_whitespace() && text.get(start).copied() == self.inline_comment {
                return Some(start);
            }
        }
    }

    /// The first escape or inline comment.
    #[inline]
    fn find_mark(&self, unquoted: &[u8]) -> Option<usize> {
        let one = self.escape.or(self.inline_comment)?;
        memchr::memchr2(one, self.inline_comment.unwrap_or(one), unquoted)
    }

    /// Where the quoted part of the field at `start` is over, if it has one, or else `text` is.
    #[inline]
    fn after_quotes(&self, text: &[u8], start: usize) -> usize {
        if text.get(start) != Some(&self.quote) {
            return start;
        }
        let (mut at, escape) = (start + 1, self.escape.unwrap_or(self.quote));
        while let Some(len) =
            text.get(at..).and_then(|rest| memchr::memchr2(self.quote, escape, rest))
        {
            at += len;
            if text[at] == self.quote && text.get(at + 1) != Some(&self.quote) {
                return at + 1;
            }
            at += 2;
        }
        text.len()
    }

    /// The fields of one line, without their quotes. None if it may be only a part of a record.
    pub(crate) fn split_line<'a>(&self, line: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        if line.get(self.delimiter.margin(line.iter())).is_none_or(|at| Some(*at) == self.comment) {
            return Some(Vec::new());
        }
        let mut record = Record::default();
        let end = self.read_fields(line, 0, true, &mut record)?;
        let quotes = memchr::memchr_iter(self.quote, &line[..end]).count();
        let fields = record.fields.into_iter().map(|field| &line[field.place]);
        (record.misquoted.is_none() && quotes.is_multiple_of(2))
            .then(|| fields.map(|raw| self.inside_quotes(raw).unwrap_or(raw)).collect())
    }

    fn inside_quotes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        raw.strip_prefix(&[self.quote])?.strip_suffix(&[self.quote])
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
            let (byte, len) = self.escapes.read(&raw[at..]);
            out.push(byte);
            raw = &raw[at + len..];
        }
        out.extend_from_slice(raw);
    }

    pub(super) fn cell(&self, raw: &[u8]) -> String {
        let inner = self.inside_quotes(raw);
        let mut out = Vec::with_capacity(raw.len());
        self.decode(inner.unwrap_or(raw), inner.is_some(), &mut out);
        String::from_utf8(out).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
    }
}
