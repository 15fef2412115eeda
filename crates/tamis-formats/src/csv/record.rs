//! The plain parser: csv-core finds where fields end, and their quoting is judged here.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

/// Stands for a delimiter or a quote that a file does not have: UTF-8 never holds it.
pub(super) const NONE: u8 = 0xff;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quote: u8,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub skips_spaces: bool,
}

/// What is wrong with a field's quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Misquoted {
    Unclosed,
    TextAfterQuote,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    /// The position after each field, and whether its text needs decoding.
    pub fields: Vec<(usize, bool)>,
    /// The first field with bad quotes.
    pub misquoted: Option<(usize, Misquoted)>,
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

/// Where the line that ends at `end` is over.
#[inline(always)]
pub(super) fn after_line_end(text: &[u8], end: usize) -> usize {
    text.len().min(end + 1 + usize::from(text.get(end..end + 2) == Some(b"\r\n")))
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
        let line_end = || {
            memchr::memchr2(b'\n', b'\r', &text[start..])
                .map(|len| start + len)
                .or(is_last.then_some(text.len()))
        };
        self.record.fields.clear();
        self.record.misquoted = None;
        let first = *text.get(start)?;
        let end = match is_line_end(first) || Some(first) == self.syntax.comment {
            true => line_end()?,
            false => self.read_fields(text, start, is_last)?,
        };
        let end = if self.record.misquoted.is_some() { line_end()? } else { end };
        self.record.next = after_line_end(text, end);
        Some(&self.record)
    }

    fn read_fields(&mut self, text: &[u8], mut start: usize, is_last: bool) -> Option<usize> {
        let Syntax { delimiter, quote, escape, .. } = self.syntax;
        // A line without quotes or escapes is not worth building a reader for.
        let stop = memchr::memchr3(b'\n', b'\r', quote, &text[start..]).map(|len| start + len);
        if let Some(end) = stop.filter(|end| text[*end] != quote && escape.is_none()) {
            let ends = memchr::memchr_iter(delimiter, &text[start..end]).map(|len| start + len);
            self.record.fields.extend(ends.chain([end]).map(|end| (end, false)));
            return Some(end);
        }
        let reader = self.reader.get_or_insert_with(|| {
            ReaderBuilder::new().nfa(true).delimiter(delimiter).quote(quote).escape(escape).build()
        });
        // A fresh reader would take a field's leading U+FEFF for a byte order mark.
        reader.reset();
        reader.read_field(b"\n", &mut self.discard);
        start += self.syntax.spaces(&text[start..]);
        let mut at = start;
        loop {
            let (result, read, _) = reader.read_field(&text[at..], &mut self.discard);
            let is_cut = at == text.len();
            at += read;
            let (end, is_final) = match result {
                _ if is_cut && !is_last => return None,
                _ if is_cut => (at, true),
                ReadFieldResult::Field { record_end } => (at - 1, record_end),
                _ => continue,
            };
            let raw = &text[start..end];
            let escapes =
                raw.iter().rev().take_while(|byte| Some(**byte) == self.syntax.escape).count();
            if escapes % 2 == 1 && raw[0] != self.syntax.quote && !is_cut {
                // csv-core only knows escapes inside quotes.
                continue;
            }
            match self.syntax.judge(raw) {
                Ok(needs_decoding) => self.record.fields.push((end, needs_decoding)),
                Err(problem) => {
                    self.record.misquoted = Some((self.record.fields.len(), problem));
                    return Some(end);
                }
            }
            if is_final {
                return Some(end);
            }
            at += self.syntax.spaces(&text[at..]);
            start = at;
        }
    }
}

impl Syntax {
    /// How many bytes at the start of a field are not part of it.
    fn spaces(&self, field: &[u8]) -> usize {
        field.iter().take_while(|byte| self.skips_spaces && **byte == b' ').count()
    }

    /// Whether a field needs decoding. A quote inside an unquoted one is text.
    fn judge(&self, raw: &[u8]) -> Result<bool, Misquoted> {
        let Some(inner) = raw.strip_prefix(&[self.quote]) else {
            return Ok(self.escape.is_some_and(|escape| raw.contains(&escape)));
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
