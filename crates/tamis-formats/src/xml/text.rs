//! XML's characters, names and references.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use quick_xml::escape::resolve_html5_entity;
use quick_xml::events::Event;
use quick_xml::{Error, Reader};
use tamis_error::{Remedy, phrase};
use tamis_scan::template::Stop;
use tamis_scan::vector::BlockCensus;
use tamis_scan::{Entry, Kind, Malformed, Spans};

pub(crate) const EXPANSION_LIMIT: &str = "entities expand past the limit (1 MiB each, and about 20 times the size of the text around them)";

/// The value of an attribute, whose white space is all spaces once it is decoded.
pub(crate) const QUOTED: Kind = Kind::encoding(0);
/// The value of an attribute whose declared type is not `CDATA`, which loses its extra spaces.
pub(crate) const TOKENS: Kind = Kind::encoding(1);

/// The first character that XML does not allow: a control, U+FFFE or U+FFFF. The `census` may be of
/// more than `text`.
pub(super) fn first_forbidden(text: &[u8], census: &BlockCensus) -> Option<usize> {
    let is_control = |byte: &u8| *byte < 0x20 && !matches!(byte, b'\t' | b'\n' | b'\r');
    let control = if census.controls { text.iter().position(is_control) } else { None };
    let is_non_character =
        |at: &usize| matches!(text.get(at + 1..at + 3), Some([0xbf, 0xbe | 0xbf]));
    let leads = |part: &Range<usize>| {
        let start = part.start.min(text.len());
        memchr::memchr_iter(0xef, &text[start..part.end.min(text.len())]).map(move |at| start + at)
    };
    let non_character = census.non_ascii.iter().flat_map(leads).find(is_non_character);
    control.into_iter().chain(non_character).min()
}

/// `how` says what `strict=False` does about the fault.
pub(super) fn unless_strict(fault: Malformed, how: &str) -> Malformed {
    fault.hint(phrase!["pass ", Remedy::setting("strict", false), " to ", how])
}

pub(super) fn control_character(at: usize) -> Malformed {
    unless_strict(Malformed::new(at, "XML does not allow this control character"), "read it")
}

/// What is read beyond XML's own rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rules {
    pub html_entities: bool,
    /// If false, control characters are read and a broken DTD is passed over.
    pub strict: bool,
}

/// The entities that a document may refer to, beside XML's five.
#[derive(Debug, Clone)]
pub(crate) struct Entities {
    /// Each declared entity's text, or why it cannot be used.
    pub declared: HashMap<String, Result<Arc<str>, Unusable>>,
    pub rules: Rules,
}

/// Why a declared entity cannot be expanded. It is an error only where the entity is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unusable {
    PastLimit,
    Because(&'static str),
}

pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

pub(crate) fn skip_space(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| is_space(**byte)).count()
}

fn starts_name(c: char) -> bool {
    matches!(c, 'A'..='Z' | 'a'..='z' | '_' | ':' | '\u{c0}'..='\u{d6}' | '\u{d8}'..='\u{f6}' | '\u{f8}'..='\u{2ff}'
        | '\u{370}'..='\u{37d}' | '\u{37f}'..='\u{1fff}' | '\u{200c}'..='\u{200d}' | '\u{2070}'..='\u{218f}'
        | '\u{2c00}'..='\u{2fef}' | '\u{3001}'..='\u{d7ff}' | '\u{f900}'..='\u{fdcf}' | '\u{fdf0}'..='\u{fffd}'
        | '\u{10000}'..='\u{effff}')
}

fn continues_name(c: char) -> bool {
    starts_name(c)
        || matches!(c, '0'..='9' | '-' | '.' | '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}'..='\u{2040}')
}

pub(super) fn is_name_without_prefix(name: &str) -> bool {
    name.starts_with(starts_name) && name.chars().all(continues_name) && !name.contains(':')
}

/// The name at `at`, which something must follow.
pub(crate) fn name_at(text: &[u8], at: usize) -> Result<&str, Stop> {
    let may_be_name = |byte: &&u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'-' | b'.' | 0x80..)
    };
    let end = at + text[at..].iter().take_while(may_be_name).count();
    if end == text.len() {
        return Err(Stop::Incomplete);
    }
    let name = std::str::from_utf8(&text[at..end]).unwrap_or_default();
    match name.starts_with(starts_name) && (name.is_ascii() || name.chars().all(continues_name)) {
        true => Ok(name),
        false => Err(Malformed::new(at, "expected a name").into()),
    }
}

pub(crate) fn local_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The prefix that an `xmlns` attribute binds, which is empty for the default namespace.
pub(crate) fn declared_prefix(attribute: &str) -> Option<&str> {
    if attribute == "xmlns" { Some("") } else { attribute.strip_prefix("xmlns:") }
}

/// The length of the comment, CDATA section or processing instruction at `at`.
pub(crate) fn markup_len(text: &[u8], at: usize, allows_cdata: bool) -> Result<usize, Stop> {
    let rest = &text[at..];
    let opens = |start: &[u8]| start.starts_with(&rest[..rest.len().min(start.len())]);
    if !(opens(b"<?") || opens(b"<!--") || (allows_cdata && opens(b"<![CDATA["))) {
        return Err(Malformed::new(at, "this kind of markup is not allowed here").into());
    }
    if rest.starts_with(b"<?") {
        let target = name_at(text, at + 2)?;
        let after = &rest[2 + target.len()..];
        if target.eq_ignore_ascii_case("xml") {
            return Err(Malformed::new(
                at,
                "an XML declaration must be the very first thing in a document",
            )
            .into());
        }
        if !is_space(after[0]) && !b"?>".starts_with(&after[..after.len().min(2)]) {
            return Err(Malformed::new(at, "a processing instruction has a bad name").into());
        }
    }
    let mut reader = Reader::from_reader(rest);
    reader.config_mut().check_comments = true;
    match reader.read_event() {
        Ok(Event::Comment(_) | Event::CData(_) | Event::PI(_)) => {
            Ok(reader.buffer_position() as usize)
        }
        Err(Error::IllFormed(error)) => Err(Malformed::new(at, error.to_string()).into()),
        _ => Err(Stop::Incomplete),
    }
}

/// What a reference stands for.
pub(crate) enum Referent<'a> {
    Char(char),
    Text(&'a str),
}

impl Entities {
    /// The reference that starts with the `&` at `at`, and its length.
    #[inline]
    pub(crate) fn reference<'a>(
        &'a self,
        text: &[u8],
        at: usize,
    ) -> Result<(Referent<'a>, usize), Stop> {
        let (c, len) = match text[at + 1..] {
            [b'a', b'm', b'p', b';', ..] => ('&', 5),
            [b'l', b't', b';', ..] => ('<', 4),
            [b'g', b't', b';', ..] => ('>', 4),
            [b'q', b'u', b'o', b't', b';', ..] => ('"', 6),
            [b'a', b'p', b'o', b's', b';', ..] => ('\'', 6),
            [b'#', ..] => character_reference(text, at, self.rules.strict)?,
            _ => return self.named(text, at),
        };
        Ok((Referent::Char(c), len))
    }

    fn named<'a>(&'a self, text: &[u8], at: usize) -> Result<(Referent<'a>, usize), Stop> {
        let name = match name_at(text, at + 1) {
            Ok(name) if text[at + 1 + name.len()] == b';' => name,
            Err(Stop::Incomplete) => return Err(Stop::Incomplete),
            _ => return Err(Malformed::new(at, "a bare & must be written &amp;").into()),
        };
        let found = match (self.declared.get(name), resolve_html5_entity(name)) {
            (Some(Ok(text)), _) => text,
            (Some(Err(Unusable::PastLimit)), _) => {
                let message = format!("cannot expand &{name};: {EXPANSION_LIMIT}");
                return Err(Malformed::past_limit(at, message).into());
            }
            (Some(Err(Unusable::Because(why))), _) => {
                return Err(Malformed::new(at, format!("cannot expand &{name};: {why}")).into());
            }
            (None, Some(text)) if self.rules.html_entities => text,
            (None, html) => {
                let hint = if html.is_some() {
                    phrase!["pass ", Remedy::setting("entities", "html")]
                } else {
                    phrase!["only the DTD at the start of the file is read, never an external one"]
                };
                return Err(Malformed::new(at, format!("the entity &{name}; is not declared"))
                    .hint(hint)
                    .into());
            }
        };
        Ok((Referent::Text(found), name.len() + 2))
    }

    pub(crate) fn decoded(&self, raw: &[u8], kind: Kind) -> String {
        let mut out = Vec::with_capacity(raw.len());
        match kind.has(Kind::ESCAPED) {
            true => self.decode(raw, raw.len(), kind, &mut out),
            false => out.extend_from_slice(raw),
        }
        String::from_utf8(out).unwrap_or_default()
    }

    /// The text of an occurrence, which is in `block` unless it is a default.
    pub(crate) fn text_of(&self, entry: Entry, block: &[u8], spans: &Spans) -> String {
        let bytes = if entry.kind.has(Kind::SIDE) { spans.side.as_slice() } else { block };
        self.decoded(&bytes[entry.range()], entry.kind)
    }
}

pub(crate) fn character_reference(
    text: &[u8],
    at: usize,
    strict: bool,
) -> Result<(char, usize), Stop> {
    let rest = &text[at + 2..];
    let len = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let closed = *rest.get(len).ok_or(Stop::Incomplete)? == b';';
    let (digits, radix) =
        rest[..len].strip_prefix(b"x").map_or((&rest[..len], 10), |hex| (hex, 16));
    let add = |code: u32, digit: &u8| {
        code.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?)
    };
    let code = digits.iter().try_fold(0, add).filter(|_| !digits.is_empty());
    let allowed = |c: &char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    match code.and_then(char::from_u32) {
        Some(c) if closed && (allowed(&c) || !strict) => Ok((c, len + 3)),
        Some(_) if closed => Err(control_character(at).into()),
        _ => {
            Err(Malformed::new(at, "a character reference names no character that XML allows")
                .into())
        }
    }
}
