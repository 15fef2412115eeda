//! What comes before the root element: the declaration, comments and the document type.
//! Nothing external is ever opened.

use std::collections::HashMap;
use std::sync::Arc;

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::events::Event;
use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Column, Error, Result, Run};
use tamis_scan::template::Stop;
use tamis_scan::{Malformed, Start};

use super::attribute_lists::AttributeLists;
use super::dtd::{Declared, Replacements, document_type};
use super::expansion;
use super::text::{Entities, Referent, Unusable, is_space, markup_len, name_at, skip_space};

const LONGEST_PROLOG: usize = 16 << 20;
const LONGEST_ENTITY: usize = 1 << 20;
const DEEPEST_ENTITY: usize = 32;

#[derive(Debug, Clone)]
pub(crate) struct Prolog {
    /// At the root element.
    pub start: Start,
    pub entities: Arc<Entities>,
    pub attribute_lists: Arc<AttributeLists>,
}

pub(crate) fn declared_encoding(head: &[u8]) -> Result<Option<&'static Encoding>> {
    match head {
        [0, b'<', 0, b'?', ..] => return Ok(Some(encoding_rs::UTF_16BE)),
        [b'<', 0, b'?', 0, ..] => return Ok(Some(encoding_rs::UTF_16LE)),
        _ => {}
    }
    let Ok(Event::Decl(declaration)) = Reader::from_reader(head).read_event() else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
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

impl Prolog {
    /// It declares no entities and no attributes, so a parser of any other such document fits.
    pub(crate) fn is_plain(&self) -> bool {
        self.entities.declared.is_empty() && self.attribute_lists.is_empty()
    }

    pub(crate) fn read(document: &Document, html: bool, run: &Run) -> Result<Self> {
        let mut wanted = 4096;
        loop {
            let (head, mut declared) = (document.head(wanted)?, Declared::default());
            let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let allowed = text.find(|c: char| c < ' ' && !is_space(c as u8)).unwrap_or(text.len());
            let failure = match root_at(&head[..allowed], &mut declared) {
                Ok(root) => {
                    let (offset, lines) =
                        (document.start() + root as u64, end_of(&head[..root]).lines);
                    let start = Start { offset, lines, ..Start::default() };
                    let entities = Arc::new(expand_all(&declared.entities, html));
                    expansion::check(document, &entities, run)?;
                    let lists = AttributeLists::new(declared.attributes, &entities)?;
                    return Ok(Self { start, entities, attribute_lists: Arc::new(lists) });
                }
                Err(Stop::Malformed(failure)) => *failure,
                Err(Stop::Incomplete) if allowed + 4 < head.len() => Malformed::new(
                    allowed,
                    "the text is not valid UTF-8, or holds a control character",
                )
                .hint(phrase![
                    "pass its encoding, such as ",
                    Remedy::setting("encoding", "cp1252")
                ]),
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

fn root_at(text: &[u8], declared: &mut Declared) -> Result<usize, Stop> {
    let mut at = match text {
        [b'<', b'?', b'x', b'm', b'l', space, ..] if is_space(*space) => declaration_len(text)?,
        _ => 0,
    };
    let mut has_type = false;
    loop {
        at = skip_space(text, at);
        at = match &text[at..] {
            [] | [b'<'] => return Err(Stop::Incomplete),
            rest if rest.starts_with(b"<!DOCTYPE") && !std::mem::replace(&mut has_type, true) => {
                document_type(text, at, declared)?
            }
            rest if b"<!DOCTYPE".starts_with(rest) => return Err(Stop::Incomplete),
            [b'<', b'!' | b'?', ..] => at + markup_len(text, at, false)?,
            [b'<', ..] => return Ok(at),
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

fn declaration_len(text: &[u8]) -> Result<usize, Stop> {
    let end = memchr::memmem::find(text, b"?>").ok_or(Stop::Incomplete)?;
    let (mut at, mut expected) = (5, ["version", "encoding", "standalone"].into_iter().enumerate());
    let bad = |at| Stop::from(Malformed::new(at, "the XML declaration is ill-formed"));
    while skip_space(text, at) < end || at == 5 {
        let (name, start) = super::grammar::attribute_start(text, at).map_err(|_| bad(at))?;
        let len = text
            .get(start..end)
            .and_then(|rest| memchr::memchr(text[start - 1], rest))
            .ok_or(bad(at))?;
        let (place, _) = expected.find(|(_, known)| *known == name).ok_or(bad(at))?;
        let value = &text[start..start + len];
        let plain = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
        if !plain || (at == 5) != (place == 0) || (place == 2 && value != b"yes" && value != b"no")
        {
            return Err(bad(at));
        }
        at = start + len + 1;
    }
    Ok(end + 2)
}

/// An entity that cannot be expanded is only an error where it is used.
fn expand_all(declared: &Replacements, html: bool) -> Entities {
    let (mut entities, mut room) = (Entities { declared: HashMap::new(), html }, LONGEST_PROLOG);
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
