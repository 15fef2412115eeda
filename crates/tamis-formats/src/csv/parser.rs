//! Checks each row's width, for the fast path and the plain one alike.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::excerpt;
use tamis_run::Error;
use tamis_scan::{Block, Dialect, Entry, Kind, Parsed, Spans, as_dialect};

use super::CsvDialect;
use super::index::{Indexed, index};
use super::record::{Field, Misquoted, MisquotedField, Splitter, compact, is_line_end};
use crate::footer::{Footer, MOST_PADDING, RowParser, after_line_end};
use crate::wording::may_start_footer;

const DOS_END_OF_FILE: u8 = 0x1a;

pub(super) struct CsvParser {
    dialect: Arc<CsvDialect>,
    splitter: Splitter,
    short: Vec<ShortRecord>,
}

/// A record with too few fields, which is padded when its block has been parsed.
struct ShortRecord {
    record: usize,
    fields: usize,
}

impl CsvParser {
    pub(super) fn new(dialect: Arc<CsvDialect>) -> Self {
        Self { splitter: Splitter::new(dialect.syntax.clone()), dialect, short: Vec::new() }
    }

    fn has_room(&self) -> bool {
        self.short.len() * self.dialect.names.len() < MOST_PADDING
    }

    /// Takes the indexed rows from `start` on that come before the stop, and returns their end.
    /// `first` is the index of their first field.
    fn take_indexed(
        &mut self,
        block: &Block,
        start: usize,
        first: usize,
        lines: usize,
        spans: &mut Spans,
    ) -> usize {
        let (columns, trailing) = (self.dialect.names.len().max(1), self.dialect.trailing);
        let (width, kept) = (columns + trailing, spans.records().len());
        let (ends, mut records) =
            (std::mem::take(&mut spans.fields.ends), std::mem::take(spans.records_mut()));
        let (mut at, mut is_regular) = (start, ends.len() - first >= lines * width);
        // An input without columns has only blank lines, which are no rows.
        is_regular &= !self.dialect.names.is_empty();
        // If every line ends where it would if each row had the right width, then each has.
        let heading = &self.dialect.heading;
        let rows = ends[first..].chunks_exact(width).take(lines).enumerate();
        records.extend(rows.map(|(row, fields)| {
            let (start, end) = (at, fields[width - 1] as usize);
            let len = end.wrapping_sub(start);
            let after = &block.bytes[end..end + 2];
            // A row of nothing but delimiters is shorter than its width.
            is_regular &= is_line_end(after[0]) & (len >= width);
            is_regular &= end - fields[columns - 1] as usize == trailing;
            if heading.may_have(block.bytes[start], len as u32) && is_regular {
                is_regular = !heading.has(&block.bytes[start..end]);
            }
            at = end + 1 + usize::from(after == b"\r\n");
            let owner = (first + row * width) as u32;
            Entry { owner, start: start as u32, len: len as u32, kind: Kind::OBJECT }
        }));
        let wanted = records.partition_point(|record| (record.start as usize) < block.stop);
        at = records.get(wanted).map_or(at, |next| next.start as usize);
        records.truncate(if is_regular { wanted } else { kept });
        let mut field = first + (records.len() - kept) * width;
        spans.fields.ends = ends;
        *spans.records_mut() = records;
        spans.fields.stride =
            (is_regular && first == kept * width && (kept == 0 || spans.fields.stride.is_some()))
                .then_some(width);

        if !is_regular {
            at = start;
            let ends_line = |end: &u32| is_line_end(block.bytes[*end as usize]);
            while at < block.stop
                && self.has_room()
                && let Some(count) = spans.fields.ends[field..].iter().position(ends_line)
            {
                let end = spans.fields.ends[field + count] as usize;
                self.take_row(block.text(), at, field..field + count + 1, spans);
                at = after_line_end(block.text(), end);
                field += count + 1;
            }
        }
        spans.fields.truncate(field);
        at
    }

    /// Takes the record at `at` by the plain parser, and returns its end; None if it is not whole.
    fn take_plain(&mut self, block: &Block, at: usize, spans: &mut Spans) -> Option<usize> {
        let (text, first) = (block.text(), spans.fields.ends.len());
        let record = self.splitter.split(text, at, block.is_last)?;
        let next = record.next;
        if let Some(MisquotedField { field, problem }) = record.misquoted {
            let message = match problem {
                Misquoted::Unclosed => "a quote is never closed",
                Misquoted::TextAfterQuote => {
                    "a quoted value is never closed, or has text after its closing quote"
                }
                Misquoted::EscapesNothing => "the file ends with an escape character",
            };
            let hint = phrase![
                "inside quotes a quote is doubled; ",
                Remedy::option("escapechar"),
                " and ",
                Remedy::option("quotechar"),
                " set other rules"
            ];
            let end = at + text[at..next].iter().take_while(|byte| !is_line_end(**byte)).count();
            self.reject(text, at..end, field, Error::parse(message).hint(hint), spans);
        } else if record.fields.is_empty() {
            spans.skipped.push(at as u32);
        } else {
            spans.fields.has_markup = true;
            spans.fields.stride = None;
            if self.dialect.syntax.delimiter.byte().is_none() {
                let starts = record.fields.iter().map(|field| field.place.start as u32);
                spans.fields.starts.extend(starts);
            }
            for Field { place, needs_decoding } in &record.fields {
                if *needs_decoding {
                    spans.fields.escaped.insert(spans.fields.ends.len());
                }
                spans.fields.ends.push(place.end as u32);
            }
            self.take_row(text, at, first..spans.fields.ends.len(), spans);
        }
        Some(next)
    }

    #[inline(never)]
    fn take_row(&mut self, text: &[u8], start: usize, fields: Range<usize>, spans: &mut Spans) {
        let CsvDialect { names, required, trailing, heading, .. } = &*self.dialect;
        let ends = &spans.fields.ends[fields.clone()];
        let starts = spans.fields.starts.get(fields.clone());
        let field = |at: usize| match (starts, at) {
            (Some(starts), _) => starts[at] as usize..ends[at] as usize,
            (None, 0) => start..ends[0] as usize,
            (None, _) => ends[at - 1] as usize + 1..ends[at] as usize,
        };
        let (count, width) = (ends.len(), names.len());
        let (end, all) = (ends[count - 1] as usize, || (0..count).map(field));
        let is_space = |byte: &u8| *byte == DOS_END_OF_FILE || byte.is_ascii_whitespace();
        let is_blank = |field: Range<usize>| {
            field.is_empty() || (count != width && text[field].iter().all(is_space))
        };
        let is_empty = all().all(is_blank)
            && !(self.dialect.keeps_empty_rows && (2..=width + trailing).contains(&count));
        let is_heading = || match starts {
            None => heading.has(&text[start..end]),
            Some(_) => {
                let len = all().map(|field| field.len() + 1).sum::<usize>() - 1;
                let first = text[field(0)].first().unwrap_or(&b'\n');
                heading.may_have(*first, len as u32) && heading.has(&compact(text, all()))
            }
        };
        if is_empty || is_heading() {
            return spans.skipped.push(start as u32);
        }
        let has_extra = count > width
            && (width == 0 || count > width + trailing || all().skip(width).any(|f| !f.is_empty()));
        if has_extra && self.dialect.skips_long_rows {
            return spans.skipped.push(start as u32);
        }
        let is_ended = || memchr::memchr2(b'\n', b'\r', &text[end..]).is_some();
        if has_extra || (count < *required && !(self.dialect.pads_ended_rows && is_ended())) {
            let hint = self.hint_for(&text[start..end], &text[field(0)], count);
            let error = Error::parse(format!("expected {width} fields, found {count}")).hint(hint);
            return self.reject(text, start..end, count, error, spans);
        }
        if count < width {
            self.short.push(ShortRecord { record: spans.records().len(), fields: count });
        }
        let (owner, len) = (fields.start as u32, (end - start) as u32);
        spans.records_mut().push(Entry { owner, start: start as u32, len, kind: Kind::OBJECT });
    }

    /// What to do about a row that has `count` fields, which is too many or too few.
    #[cold]
    fn hint_for(&self, row: &[u8], first_field: &[u8], count: usize) -> Phrase {
        let CsvDialect { names, syntax, pads_ended_rows, .. } = &*self.dialect;
        if row.starts_with(b"#") {
            return phrase!["if it is a comment, pass ", Remedy::setting("comment", "#")];
        }
        let is_spaced =
            |bytes: &[u8]| syntax.delimiter.byte() == Some(bytes[0]) && bytes.ends_with(b" \"");
        let hint = match count > names.len() {
            true if row.windows(3).any(is_spaced) => phrase![
                "a space before a quote makes it text: pass ",
                Remedy::setting("skipinitialspace", true)
            ],
            true if syntax.escape.is_none()
                && row
                    .windows(2)
                    .any(|pair| pair[0] == b'\\' && syntax.delimiter.may_have(pair[1])) =>
            {
                phrase![
                    "if a backslash escapes the delimiter, pass ",
                    Remedy::setting("escapechar", "\\")
                ]
            }
            true => phrase![
                "quote a value that holds the delimiter; if the header is wrong, set ",
                Remedy::option("delimiter"),
                " or ",
                Remedy::option("skip_rows")
            ],
            false if *pads_ended_rows => phrase![
                "the file may be cut short; if it is whole, ",
                Remedy::setting("short_rows", "pad"),
                " fills the row with nulls"
            ],
            false => phrase![
                Remedy::setting("short_rows", "pad"),
                " fills short rows with nulls",
                phrase![", and ", Remedy::option("rejects"), " sets them aside"]
            ],
        };
        if !may_start_footer(&String::from_utf8_lossy(first_field)) {
            return hint;
        }
        let option = Remedy::option("skip_footer");
        phrase![hint, phrase!["; if it starts a footer, ", option, " leaves out the last rows"]]
    }

    fn reject(
        &self,
        text: &[u8],
        range: Range<usize>,
        field: usize,
        mut error: Error,
        spans: &mut Spans,
    ) {
        let line = String::from_utf8_lossy(&text[range.start..range.end.min(range.start + 400)]);
        error.message += format!(", in {:?}", excerpt(&line)).as_str();
        let names = &self.dialect.names;
        error.column = names.get(field).or(names.last()).cloned().map(tamis_run::Column::Name);
        spans.bad.push((range, error.text(line)));
    }

    /// Moves each short record's ends to where they can be followed by copies of the last.
    fn pad(&mut self, spans: &mut Spans) {
        for ShortRecord { record, fields: count } in self.short.drain(..) {
            let (first, moved) = (spans.records()[record].owner as usize, spans.fields.ends.len());
            spans.records_mut()[record].owner = moved as u32;
            let fields = &mut spans.fields;
            fields.ends.extend_from_within(first..first + count);
            fields.ends.resize(moved + self.dialect.names.len(), fields.ends[first + count - 1]);
            if !fields.starts.is_empty() {
                fields.starts.extend_from_within(first..first + count);
                fields.starts.resize(fields.ends.len(), fields.ends[first + count - 1]);
            }
            for field in 0..count {
                if fields.escaped.contains(first + field) {
                    fields.escaped.insert(moved + field);
                }
            }
        }
    }
}

impl RowParser for CsvParser {
    fn parse_from(&mut self, block: &Block, start: usize, spans: &mut Spans) -> Parsed {
        let (mut at, mut plain_bytes) = (start, 0);
        let uses_masks = !block.plain && self.dialect.syntax.delimiter.byte().is_some();
        while at < block.len.min(block.stop) && self.has_room() {
            if uses_masks {
                let (first, syntax) = (spans.fields.ends.len(), &self.dialect.syntax);
                let Indexed { lines, is_whole } = match syntax.escape.is_some()
                    || syntax.comment.is_some()
                {
                    true => {
                        dispatch!(block.level, simd => index::<_, true>(simd, syntax, block, at, &mut spans.fields))
                    }
                    false => {
                        dispatch!(block.level, simd => index::<_, false>(simd, syntax, block, at, &mut spans.fields))
                    }
                };
                at = self.take_indexed(block, at, first, lines, spans);
                if at >= block.stop || !self.has_room() || (is_whole && !block.is_last) {
                    break;
                }
            }
            let Some(next) = self.take_plain(block, at, spans) else { break };
            plain_bytes += next - at;
            at = next;
        }
        let has_stopped = at >= block.stop || !self.has_room();
        self.pad(spans);
        let reached_stop = has_stopped && !(block.is_last && at == block.len);
        Parsed { consumed: at, reached_stop, plain_bytes, malformed: None }
    }

    fn next_row(&mut self, block: &Block, start: usize) -> Option<usize> {
        Some(self.splitter.split(block.text(), start, block.is_last)?.next)
    }

    fn adopt(&mut self, dialect: &Arc<dyn Dialect>) -> Option<Footer> {
        let other = as_dialect::<CsvDialect>(dialect)?;
        if (&other.syntax, &other.names) != (&self.dialect.syntax, &self.dialect.names) {
            return None;
        }
        self.dialect = other;
        Some(self.dialect.footer.clone())
    }

    /// A quote with text on one side only shows whether the bytes before it are inside quotes.
    fn guess(&mut self, bytes: &[u8], from: usize) -> Option<usize> {
        let syntax = &self.dialect.syntax;
        let is_edge = |byte: u8| syntax.delimiter.may_have(byte) || is_line_end(byte);
        let from = from.checked_sub(1)?;
        let quotes = || memchr::memchr_iter(syntax.quote, &bytes[from..]).map(|at| from + at);
        // Of the two possibilities, take the one that fewer of the next quotes contradict.
        let mut objections = [0; 2];
        for (nth, at) in quotes().take(64).enumerate() {
            let fits = |neighbour: Option<&u8>| {
                neighbour.is_none_or(|byte| is_edge(*byte) || *byte == syntax.quote)
            };
            let (opens, closes) = (fits(bytes[..at].last()), fits(bytes.get(at + 1)));
            if opens != closes {
                objections[(nth + usize::from(opens)) % 2] += 1;
            }
        }
        let mut inside = objections[1] < objections[0];
        let marks =
            memchr::memchr3_iter(syntax.quote, b'\n', b'\r', &bytes[from..]).map(|at| from + at);
        for at in marks {
            let is_text = |neighbour: Option<&u8>| {
                neighbour.is_some_and(|byte| !is_edge(*byte) && *byte != syntax.quote)
            };
            match bytes[at] == syntax.quote {
                true if !inside && is_text(bytes[..at].last()) => {}
                true => inside = !inside,
                false if !inside => {
                    return Some(after_line_end(bytes, at)).filter(|start| *start < bytes.len());
                }
                false => {}
            }
        }
        None
    }
}
