//! What comes before the root element: the declaration, comments and the document type.
//! Nothing external is ever opened. Of documents one after another, the first's holds for all.

use std::collections::HashMap;
use std::sync::Arc;

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::escape::resolve_html5_entity;
use quick_xml::events::Event;
use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Column, Error, Result, Run};
use tamis_scan::template::Stop;
use tamis_scan::{Malformed, Start, encoding_hint};

use super::attribute_lists::AttributeLists;
use super::dtd::{Declared, Replacements, document_type};
use super::expansion;
use super::text::{
    Entities, Referent, Rules, Unusable, control_character, is_space, local_name, markup_len,
    name_at, skip_space, unless_strict,
};

const USUAL_PROLOG: usize = 256;
const LONGEST_PROLOG: usize = 16 << 20;
const LONGEST_ENTITY: usize = 1 << 20;
const DEEPEST_ENTITY: usize = 32;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone)]
pub(crate) struct Prolog {
    /// At the root element.
    pub start: Start,
    pub entities: Arc<Entities>,
    pub attribute_lists: Arc<AttributeLists>,
    /// The root element's name, without its prefix.
    pub root: Arc<str>,
    /// None if the declaration names one that is not known, and `encoding=` stands in for it.
    encoding: Option<&'static Encoding>,
}

pub(crate) fn declared_encoding(head: &[u8]) -> Result<Option<&'static Encoding>> {
    match head {
        [0, b'<', 0, b'?', ..] => return Ok(Some(encoding_rs::UTF_16BE)),
        [b'<', 0, b'?', 0, ..] => return Ok(Some(encoding_rs::UTF_16LE)),
        // Parsing it would take a fiftieth of the time of a small document.
        _ if head.starts_with(br#"<?xml version="1.0" encoding="UTF-8""#) => {
            return Ok(Some(encoding_rs::UTF_8));
        }
        _ => {}
    }
    let Ok(Event::Decl(declaration)) = Reader::from_reader(head.trim_ascii_start()).read_event()
    else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    if label.eq_ignore_ascii_case("utf-8") {
        return Ok(Some(encoding_rs::UTF_8));
    }
    // To the decoder ASCII means Windows-1252, which would make two letters of an é in UTF-8.
    if ["us-ascii", "ascii", "ansi_x3.4-1968"].contains(&label.trim().to_lowercase().as_str()) {
        return Ok(Some(encoding_rs::UTF_8));
    }
    match Encoding::for_label_no_replacement(label.replace("latin-", "latin").as_bytes()) {
        // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        Some(encoding) => Ok(Some(encoding.output_encoding())),
        None => Err(Error::parse(format!("the declared encoding {label:?} is not known"))
            .at_line(1)
            .hint(phrase!["pass ", Remedy::option("encoding")])),
    }
}

/// What a document that starts with `text` says that it is in.
fn stated_encoding(text: &[u8]) -> Option<&'static Encoding> {
    declared_encoding(text).ok().map(|declared| declared.unwrap_or(encoding_rs::UTF_8))
}

impl Prolog {
    /// It declares no entities and no attributes.
    pub(crate) fn is_plain(&self) -> bool {
        self.entities.declared.is_empty() && self.attribute_lists.is_empty()
    }

    /// Whether a parser of this document can go on to the other.
    pub(crate) fn fits(&self, other: &Self) -> bool {
        self.is_plain()
            && other.is_plain()
            && (&self.root, self.encoding) == (&other.root, other.encoding)
    }

    pub(crate) fn read(document: &Document, rules: Rules, run: &Run) -> Result<Self> {
        let mut wanted = USUAL_PROLOG;
        loop {
            let (head, mut declared) = (document.head(wanted)?, Declared::default());
            let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let is_forbidden = |byte: u8| rules.strict && byte < b' ' && !is_space(byte);
            let allowed = text.bytes().position(is_forbidden).unwrap_or(text.len());
            let is_whole = head.len() < wanted || wanted >= LONGEST_PROLOG;
            let failure = match root_at(&head[..allowed], is_whole, rules, &mut declared) {
                Ok((root, name)) => {
                    let (offset, lines) =
                        (document.start() + root as u64, end_of(&head[..root]).lines);
                    let entities = Arc::new(expand_all(&declared.entities, rules));
                    expansion::check(document, &entities, run)?;
                    let lists = AttributeLists::new(declared.attributes, &entities)?;
                    return Ok(Self {
                        start: Start { offset, lines, ..Start::default() },
                        entities,
                        attribute_lists: Arc::new(lists),
                        root: local_name(name).into(),
                        encoding: stated_encoding(&head[..root]),
                    });
                }
                // What looks wrong in so little of the text may only be cut short.
                Err(_) if wanted == USUAL_PROLOG => {
                    wanted *= 16;
                    continue;
                }
                Err(Stop::Malformed(failure)) => *failure,
                // Zeros are more likely a sign of UTF-16.
                Err(Stop::Incomplete) if allowed < text.len() && head[allowed] != 0 => {
                    control_character(allowed)
                }
                Err(Stop::Incomplete) if allowed + 4 < head.len() => Malformed::new(
                    allowed,
                    "the text is not valid UTF-8, or holds a control character",
                )
                .hint(encoding_hint()),
                Err(Stop::Incomplete) if head.len() < wanted => {
                    Malformed::new(head.len(), "the document ends before its root element")
                }
                Err(Stop::Incomplete) if wanted >= LONGEST_PROLOG => Malformed::past_limit(
                    0,
                    "what precedes the root element is past the limit of 16 MiB",
                ),
                Err(Stop::Incomplete) => {
                    wanted *= 16;
                    continue;
                }
            };
            let TextEnd { lines, bytes } = end_of(&head[..failure.at]);
            let mut error = failure.error.at_line(lines + 1);
            error.column = Some(Column::Position(bytes + 1));
            return Err(error);
        }
    }

    /// Whether `text`, which follows a root element, starts with the prolog of another document.
    pub(super) fn is_next(text: &[u8]) -> bool {
        text.starts_with(BYTE_ORDER_MARK) || text.starts_with(b"<!D") || has_declaration(text)
    }

    /// The length of such a prolog. It must not change how any value is read.
    pub(super) fn next_len(&self, text: &[u8], is_whole: bool) -> Result<usize, Stop> {
        let (own, rules) =
            (text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text), self.entities.rules);
        let mut declared = Declared::default();
        let (len, _) = root_at(own, is_whole, rules, &mut declared)?;
        let entities = expand_all(&declared.entities, rules);
        let lists = AttributeLists::new(declared.attributes, &entities)
            .map_err(|error| Malformed { at: 0, error })?;
        let is_redefined = |(name, text): (&String, &Result<Arc<str>, Unusable>)| {
            let first = self.entities.declared.get(name).and_then(|first| first.as_deref().ok());
            let html = resolve_html5_entity(name).filter(|_| rules.html_entities);
            first.or(html).is_some_and(|first| text.as_deref().ok() != Some(first))
        };
        let difference = if has_declaration(own) && stated_encoding(own) != self.encoding {
            "its encoding"
        } else if entities.declared.iter().any(is_redefined) {
            "the entities of its DTD"
        } else if !lists.agrees_with(&self.attribute_lists) {
            "the attribute lists of its DTD"
        } else {
            return Ok(text.len() - own.len() + len);
        };
        let message = format!("this document differs from the file's first in {difference}");
        Err(Malformed::new(0, message).hint("put it in a file of its own").into())
    }
}

/// Where some text ends.
struct TextEnd {
    /// How many line ends come before.
    lines: u64,
    /// The bytes after the last of them.
    bytes: u64,
}

fn end_of(text: &[u8]) -> TextEnd {
    let ends_line = |at: &usize| text[*at] == b'\n' || text.get(at + 1) != Some(&b'\n');
    let lines = memchr::memchr2_iter(b'\n', b'\r', text).filter(ends_line).count();
    let bytes = text.iter().rev().take_while(|byte| !matches!(byte, b'\n' | b'\r')).count();
    TextEnd { lines: lines as u64, bytes: bytes as u64 }
}

fn has_declaration(text: &[u8]) -> bool {
    matches!(text, [b'<', b'?', b'x', b'm', b'l', space, ..] if is_space(*space))
}

/// Where the root element starts, and its name. `is_whole` says that no more text is to come.
fn root_at<'a>(
    text: &'a [u8],
    is_whole: bool,
    rules: Rules,
    declared: &mut Declared,
) -> Result<(usize, &'a str), Stop> {
    let mut at = skip_space(text, 0);
    if has_declaration(&text[at..]) {
        if at > 0 && rules.strict {
            let fault = Malformed::new(at, "there is white space before the XML declaration");
            return Err(unless_strict(fault, "pass over it").into());
        }
        at = declaration_end(text, at)?;
    }
    let mut has_type = false;
    loop {
        at = skip_space(text, at);
        at = match &text[at..] {
            [] | [b'<'] => return Err(Stop::Incomplete),
            rest if rest.starts_with(b"<!DOCTYPE") && !std::mem::replace(&mut has_type, true) => {
                document_type(text, at, is_whole, rules.strict, declared)?
            }
            rest if b"<!DOCTYPE".starts_with(rest) => return Err(Stop::Incomplete),
            [b'<', b'!' | b'?', ..] => at + markup_len(text, at, false)?,
            [b'<', ..] => return Ok((at, name_at(text, at + 1)?)),
            _ => {
                return Err(Malformed::new(
                    at,
                    "this is not XML: there is text before the root element",
                )
                .into());
            }
        };
    }
}

fn declaration_end(text: &[u8], from: usize) -> Result<usize, Stop> {
    let end = from + memchr::memmem::find(&text[from..], b"?>").ok_or(Stop::Incomplete)?;
    let first = from + "<?xml".len();
    let (mut at, mut expected) =
        (first, ["version", "encoding", "standalone"].into_iter().enumerate());
    let bad = |at| Stop::from(Malformed::new(at, "the XML declaration is ill-formed"));
    while skip_space(text, at) < end || at == first {
        let (name, start) = super::grammar::attribute_start(text, at).map_err(|_| bad(at))?;
        let len = text
            .get(start..end)
            .and_then(|rest| memchr::memchr(text[start - 1], rest))
            .ok_or(bad(at))?;
        let (place, _) = expected.find(|(_, known)| *known == name).ok_or(bad(at))?;
        let value = &text[start..start + len];
        let plain = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
        if !plain
            || (at == first) != (place == 0)
            || (place == 2 && value != b"yes" && value != b"no")
        {
            return Err(bad(at));
        }
        at = start + len + 1;
    }
    Ok(end + 2)
}

/// An entity that cannot be expanded is only an error where it is used.
fn expand_all(declared: &Replacements, rules: Rules) -> Entities {
    let (mut entities, mut room) = (Entities { declared: HashMap::new(), rules }, LONGEST_PROLOG);
    let mut names: Vec<_> = declared.keys().collect();
    names.sort();
    names.into_iter().for_each(|name| expand(name, declared, &mut entities, &mut room, 0));
    entities
}

fn expand(
    name: &str,
    declared: &Replacements,
    entities: &mut Entities,
    room: &mut usize,
    depth: usize,
) {
    if entities.declared.contains_key(name) {
        return;
    }
    let Some(value) = declared.get(name) else {
        return;
    };
    entities.declared.insert(name.to_owned(), Err(Unusable::Because("it refers to itself")));
    let mut expansion = || {
        let value =
            value.as_deref().ok_or(Unusable::Because("it is external, and is never opened"))?;
        let (mut out, mut at) = (Vec::new(), 0);
        while let Some(&byte) = value.get(at) {
            if out.len() > LONGEST_ENTITY.min(*room) || depth > DEEPEST_ENTITY {
                *room = room.saturating_sub(out.len());
                return Err(Unusable::PastLimit);
            }
            at += match byte {
                b'<' => {
                    return Err(Unusable::Because(
                        "it holds markup, and only text entities are read",
                    ));
                }
                b'&' => {
                    let inner = name_at(value, at + 1).unwrap_or_default();
                    expand(inner, declared, entities, room, depth + 1);
                    if let Some(Err(why)) = entities.declared.get(inner) {
                        return Err(*why);
                    }
                    let (referent, len) = entities
                        .reference(value, at)
                        .map_err(|_| Unusable::Because("it holds a bad reference"))?;
                    match referent {
                        Referent::Char(c) => out.extend_from_slice(c.to_string().as_bytes()),
                        Referent::Text(text) => out.extend_from_slice(text.as_bytes()),
                    }
                    len
                }
                _ => {
                    out.push(byte);
                    1
                }
            };
        }
        *room = room.saturating_sub(out.len());
        Ok(String::from_utf8_lossy(&out).into())
    };
    let expansion = expansion();
    entities.declared.insert(name.to_owned(), expansion);
}
