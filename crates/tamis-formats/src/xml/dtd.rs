//! The document type declaration. All of it is checked; only entities and attribute lists are kept.

use std::collections::HashMap;

use tamis_scan::Malformed;
use tamis_scan::template::Stop;

use super::text::{
    EXPANSION_LIMIT, character_reference, markup_len, name_at, skip_space, unless_strict,
};

const DEEPEST_PARAMETER: usize = 32;
const MOST_INCLUDED_BYTES: usize = 16 << 20;

/// Each entity's replacement text; None if it is external.
pub(super) type Replacements = HashMap<String, Option<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Declared {
    pub entities: Replacements,
    pub attributes: Vec<DeclaredAttribute>,
    /// The entities that hold declarations, and how much of their text has been read.
    parameters: Replacements,
    included_bytes: usize,
}

pub(super) struct DeclaredAttribute {
    pub element: String,
    pub name: String,
    /// Its type is not `CDATA`.
    pub holds_tokens: bool,
    /// As written.
    pub default: Option<Vec<u8>>,
}

/// The end of the `<!DOCTYPE` at `at`. `is_whole` says that no more text is to come.
pub(super) fn document_type(
    text: &[u8],
    at: usize,
    is_whole: bool,
    strict: bool,
    declared: &mut Declared,
) -> Parsed<usize> {
    let mut parser = Parser { text, at: at + "<!DOCTYPE".len(), declared, depth: 0, strict };
    let fault = match parser.document_type() {
        Ok(()) => return Ok(parser.at),
        Err(Stop::Malformed(fault)) if !fault.error.is_past_limit() => *fault,
        Err(Stop::Incomplete) if is_whole && apparent_end(text, at).is_some() => parser.fault(),
        Err(stop) => return Err(stop),
    };
    if strict {
        return Err(unless_strict(fault, "pass over the DTD").into());
    }
    // Only some of the defaults are known, so none is applied.
    declared.attributes.clear();
    apparent_end(text, at).ok_or(Stop::Incomplete)
}

/// Where a broken `<!DOCTYPE` ends: at its first `>` if it has no subset, or else at the first `]>`
/// that is followed by what may follow a DTD.
fn apparent_end(text: &[u8], at: usize) -> Option<usize> {
    let first = at + memchr::memchr2(b'[', b'>', &text[at..])?;
    if text[first] == b'>' {
        return Some(first + 1);
    }
    memchr::memchr_iter(b']', &text[first..]).find_map(|bracket| {
        let close = skip_space(text, first + bracket + 1);
        let after = text[close..].strip_prefix(b">")?.trim_ascii_start();
        let is_end = matches!(after, [b'<', b'?', ..] | [b'<', b'!', b'-', ..])
            || (after.starts_with(b"<") && name_at(after, 1).is_ok());
        (is_end && text[first + bracket - 1] != b']').then_some(close + 1)
    })
}

type Parsed<T = ()> = Result<T, Stop>;

struct Parser<'a, 'd> {
    text: &'a [u8],
    at: usize,
    declared: &'d mut Declared,
    /// How many parameter entities the text is inside.
    depth: usize,
    strict: bool,
}

impl<'a> Parser<'a, '_> {
    fn document_type(&mut self) -> Parsed {
        self.spaced_name()?;
        if self.space()? && !matches!(self.peek()?, b'[' | b'>') {
            self.external_id(false)?;
            self.space()?;
        }
        if self.take(b'[')? {
            self.internal_subset()?;
        }
        self.close()
    }

    fn fault(&self) -> Malformed {
        Malformed::new(self.at, "the document type declaration is ill-formed")
    }

    fn require(&self, holds: bool) -> Parsed {
        if holds { Ok(()) } else { Err(self.fault().into()) }
    }

    fn peek(&self) -> Parsed<u8> {
        self.text.get(self.at).copied().ok_or(Stop::Incomplete)
    }

    fn take(&mut self, byte: u8) -> Parsed<bool> {
        let is_next = self.peek()? == byte;
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    fn expect(&mut self, byte: u8) -> Parsed {
        self.take(byte).and_then(|found| self.require(found))
    }

    /// Whether there was any.
    fn space(&mut self) -> Parsed<bool> {
        let from = self.at;
        self.at = skip_space(self.text, from);
        self.peek().map(|_| self.at > from)
    }

    fn some_space(&mut self) -> Parsed {
        self.space().and_then(|found| self.require(found))
    }

    fn close(&mut self) -> Parsed {
        self.space()?;
        self.expect(b'>')
    }

    fn name(&mut self) -> Parsed<&'a str> {
        name_at(self.text, self.at).inspect(|name| self.at += name.len())
    }

    fn spaced_name(&mut self) -> Parsed<&'a str> {
        self.some_space()?;
        self.name()
    }

    /// Where the text between quotes starts, and that text.
    fn literal(&mut self) -> Parsed<(usize, &'a [u8])> {
        let (quote, start) = (self.peek()?, self.at + 1);
        self.require(matches!(quote, b'"' | b'\''))?;
        let len = memchr::memchr(quote, &self.text[start..]).ok_or(Stop::Incomplete)?;
        self.at = start + len + 1;
        Ok((start, &self.text[start..start + len]))
    }

    /// A literal without `banned`, whose every `&` starts a reference.
    fn value(&mut self, banned: u8) -> Parsed<(usize, &'a [u8])> {
        let (start, value) = self.literal()?;
        self.require(!value.contains(&banned))?;
        for at in memchr::memchr_iter(b'&', value).map(|at| start + at) {
            if self.text[at + 1] == b'#' {
                character_reference(self.text, at, self.strict)?;
            } else {
                self.require(self.text[at + 1 + name_at(self.text, at + 1)?.len()] == b';')?;
            }
        }
        Ok((start, value))
    }

    fn external_id(&mut self, may_lack_system: bool) -> Parsed {
        let keyword = self.name()?;
        self.require(matches!(keyword, "SYSTEM" | "PUBLIC"))?;
        self.some_space()?;
        let (_, id) = self.literal()?;
        if keyword == "PUBLIC" {
            let marks = b" \r\n-'()+,./:=?;!*#@$_%";
            self.require(id.iter().all(|c| c.is_ascii_alphanumeric() || marks.contains(c)))?;
            let is_spaced = self.space()?;
            if !may_lack_system || self.peek()? != b'>' {
                self.require(is_spaced)?;
                self.literal()?;
            }
        }
        Ok(())
    }

    fn internal_subset(&mut self) -> Parsed {
        loop {
            self.space()?;
            match self.text[self.at..] {
                [b'<'] | [b'<', b'!'] => return Err(Stop::Incomplete),
                [b'<', b'?', ..] | [b'<', b'!', b'-', ..] => {
                    self.at += markup_len(self.text, self.at, false)?;
                }
                [b'<', b'!', ..] => {
                    self.at += 2;
                    match self.name()? {
                        "ENTITY" => self.entity()?,
                        "ATTLIST" => self.attribute_list()?,
                        "ELEMENT" => self.element()?,
                        other => {
                            self.require(other == "NOTATION")?;
                            self.spaced_name()?;
                            self.some_space()?;
                            self.external_id(true)?;
                        }
                    }
                    self.close()?;
                }
                [b'%', ..] => {
                    self.at += 1;
                    let name = self.name()?;
                    self.expect(b';')?;
                    self.include(name)?;
                }
                _ => return self.expect(b']'),
            }
        }
    }

    /// Reads the declarations that a parameter entity holds, unless it is external.
    fn include(&mut self, name: &str) -> Parsed {
        let Some(Some(replacement)) = self.declared.parameters.get(name) else { return Ok(()) };
        let text = [replacement.as_slice(), b"]".as_slice()].concat();
        self.declared.included_bytes += text.len();
        if self.depth >= DEEPEST_PARAMETER || self.declared.included_bytes > MOST_INCLUDED_BYTES {
            return Err(Malformed::past_limit(self.at, EXPANSION_LIMIT).into());
        }
        let (depth, strict) = (self.depth + 1, self.strict);
        let mut inner = Parser { text: &text, at: 0, declared: &mut *self.declared, depth, strict };
        match inner.internal_subset().map(|()| inner.at) {
            Err(Stop::Malformed(failure)) => Err(Malformed { at: self.at, ..*failure }.into()),
            outcome => self.require(outcome.is_ok_and(|end| end == text.len())),
        }
    }

    fn element(&mut self) -> Parsed {
        self.spaced_name()?;
        self.some_space()?;
        if !self.take(b'(')? {
            return self.name().and_then(|word| self.require(matches!(word, "EMPTY" | "ANY")));
        }
        self.space()?;
        if !self.take(b'#')? {
            return self.content_model();
        }
        self.name().and_then(|word| self.require(word == "PCDATA"))?;
        let has_elements = self.alternatives(|parser| parser.name().map(drop))?;
        self.take(b'*').and_then(|repeats| self.require(repeats || !has_elements))
    }

    /// The rest of a list of choices after its first, and whether it had more.
    fn alternatives(&mut self, choice: impl Fn(&mut Self) -> Parsed) -> Parsed<bool> {
        let mut has_more = false;
        while self.space().and_then(|_| self.take(b'|'))? {
            self.space()?;
            choice(self)?;
            has_more = true;
        }
        self.expect(b')').map(|()| has_more)
    }

    /// Nested sequences and choices, from inside the outermost.
    fn content_model(&mut self) -> Parsed {
        let mut separators = vec![None];
        loop {
            while self.space().and_then(|_| self.take(b'('))? {
                separators.push(None);
            }
            self.name()?;
            loop {
                self.at += usize::from(b"?*+".contains(&self.peek()?));
                let Some(separator) = separators.last_mut() else { return Ok(()) };
                self.space()?;
                if self.take(b')')? {
                    separators.pop();
                    continue;
                }
                let next = self.peek()?;
                self.require(b"|,".contains(&next) && *separator.get_or_insert(next) == next)?;
                self.at += 1;
                break;
            }
        }
    }

    fn attribute_list(&mut self) -> Parsed {
        let element = self.spaced_name()?;
        while self.space()? && self.peek()? != b'>' {
            let name = self.name()?;
            self.some_space()?;
            let holds_tokens = self.attribute_type()?;
            self.some_space()?;
            let default = self.attribute_default()?;
            let (element, name) = (element.to_owned(), name.to_owned());
            self.declared.attributes.push(DeclaredAttribute {
                element,
                name,
                holds_tokens,
                default,
            });
        }
        Ok(())
    }

    fn attribute_default(&mut self) -> Parsed<Option<Vec<u8>>> {
        if self.take(b'#')? {
            match self.name()? {
                "REQUIRED" | "IMPLIED" => return Ok(None),
                other => self.require(other == "FIXED").and_then(|()| self.some_space())?,
            }
        }
        Ok(Some(self.value(b'<')?.1.to_vec()))
    }

    /// Whether it is a type of tokens, as all but `CDATA` are.
    fn attribute_type(&mut self) -> Parsed<bool> {
        if self.peek()? != b'(' {
            match self.name()? {
                "CDATA" => return Ok(false),
                "ID" | "IDREF" | "IDREFS" | "ENTITY" | "ENTITIES" | "NMTOKEN" | "NMTOKENS" => {
                    return Ok(true);
                }
                other => self.require(other == "NOTATION").and_then(|()| self.some_space())?,
            }
        }
        let token = |parser: &mut Self| {
            let is_part = |c: &&u8| c.is_ascii_alphanumeric() || b"._-:".contains(c) || **c > 127;
            let len = parser.text[parser.at..].iter().take_while(is_part).count();
            parser.at += len;
            parser.require(len > 0)
        };
        self.expect(b'(')?;
        self.space()?;
        token(self)?;
        self.alternatives(token).map(|_| true)
    }

    /// Of two entities with one name, the first counts.
    fn entity(&mut self) -> Parsed {
        self.some_space()?;
        let is_parameter = self.take(b'%')?;
        let name = if is_parameter { self.spaced_name()? } else { self.name()? };
        self.some_space()?;
        let replacement = if matches!(self.peek()?, b'"' | b'\'') {
            Some(self.replacement()?)
        } else {
            self.external_id(false)?;
            if !is_parameter && self.space()? && self.peek()? != b'>' {
                self.name().and_then(|word| self.require(word == "NDATA"))?;
                self.spaced_name()?;
            }
            None
        };
        let Declared { entities, parameters, .. } = &mut *self.declared;
        let known = if is_parameter { parameters } else { entities };
        known.entry(name.to_owned()).or_insert(replacement);
        Ok(())
    }

    /// An entity's value, with its character references and line ends resolved.
    fn replacement(&mut self) -> Parsed<Vec<u8>> {
        let (mut at, _) = self.value(b'%')?;
        let mut replacement = Vec::new();
        while at + 1 < self.at {
            let (c, len) = match self.text[at..] {
                [b'&', b'#', ..] => character_reference(self.text, at, self.strict)?,
                [b'\r', next, ..] => ('\n', 1 + usize::from(next == b'\n')),
                _ => {
                    replacement.push(self.text[at]);
                    at += 1;
                    continue;
                }
            };
            replacement.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            at += len;
        }
        Ok(replacement)
    }
}
