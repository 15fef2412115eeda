//! XML's structure, token by token. Every rule of well-formedness inside the root element is
//! checked here or in [`super::text`], for general XML and Crystal Reports alike.

use fearless_simd::{Simd, dispatch};
use tamis_scan::template::{Edge, Grammar, LONGEST_LITERAL, StateId, Stop};
use tamis_scan::{Block, Kind, Malformed, NodeId, Spans};

use super::checker::Checker;
use super::paths::{DOCUMENT, MOST_PREFIXES, PathId, Paths, Phase};
use super::prolog::Prolog;
use super::text::{
    QUOTED, TOKENS, declared_prefix, is_space, local_name, markup_len, name_at, skip_space,
};
use super::vocabulary::{Content, Tag, Vocabulary};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Class {
    /// What follows a start tag.
    #[default]
    Content,
    /// Text among children, which may start with a comment or the like.
    Stray {
        is_markup: bool,
    },
    Attribute(u8),
    /// An attribute whose declared type is not `CDATA`.
    Tokens(u8),
}

type Step<T = ()> = Result<T, Stop>;

pub(super) struct Xml<V: Vocabulary> {
    pub paths: Paths<V>,
    pub checker: Checker,
    pub prolog: Prolog,
    /// A template ends at a tag's first value, and takes the `xmlns` attributes after that to be as
    /// they were. These are the elements, by parent and name, for which that has proved wrong.
    pub unsteady: foldhash::HashSet<(PathId, String)>,
}

/// How a start tag goes on: with an attribute, or with its end.
#[derive(Clone, Copy)]
enum Next<'a> {
    /// The name, and where the value starts.
    Attribute(&'a str, usize),
    End {
        after: usize,
        is_empty: bool,
    },
}

/// The name of the attribute that follows `at`, and where its value starts.
pub(super) fn attribute_start(text: &[u8], at: usize) -> Step<(&str, usize)> {
    let start = skip_space(text, at);
    let name = name_at(text, start)?;
    let equals = skip_space(text, start + name.len());
    let quote = skip_space(text, text.len().min(equals + 1));
    match (text.get(equals), text.get(quote)) {
        _ if start == at => Err(Malformed::new(at, "expected a space before the attribute").into()),
        (Some(b'='), Some(b'"' | b'\'')) => Ok((name, quote + 1)),
        (None, _) | (Some(b'='), None) => Err(Stop::Incomplete),
        _ => {
            Err(Malformed::new(equals, format!("the attribute {name} needs a value in quotes"))
                .into())
        }
    }
}

fn next_in_tag(text: &[u8], at: usize) -> Step<Next<'_>> {
    let end = skip_space(text, at);
    match text[end..] {
        [] | [b'/'] => Err(Stop::Incomplete),
        [b'>', ..] => Ok(Next::End { after: end + 1, is_empty: false }),
        [b'/', b'>', ..] => Ok(Next::End { after: end + 2, is_empty: true }),
        _ => attribute_start(text, at).map(|(name, value)| Next::Attribute(name, value)),
    }
}

/// Where the end tag at `at` ends, if it closes `name`.
fn end_tag(text: &[u8], at: usize, name: &str) -> Step<usize> {
    let found = name_at(text, at + 2)?;
    let end = skip_space(text, at + 2 + found.len());
    match *text.get(end).ok_or(Stop::Incomplete)? {
        _ if name.is_empty() => {
            Err(Malformed::new(at, format!("</{found}> closes nothing")).into())
        }
        _ if found != name => {
            Err(Malformed::new(at, format!("expected </{name}>, found </{found}>")).into())
        }
        b'>' => Ok(end + 1),
        _ => Err(Malformed::new(end, "expected >").into()),
    }
}

fn repeated(name: &str, at: usize) -> Malformed {
    Malformed::new(at, format!("the attribute {name} is repeated"))
}

fn as_written(attribute: &str, quoted: &[u8]) -> String {
    format!("{attribute}={}", String::from_utf8_lossy(quoted))
}

fn after_the_root(at: usize) -> Malformed {
    Malformed::new(at, "there is more after the root element")
}

/// A token being added to an edge.
struct Draft<'a, 'b> {
    block: &'a Block<'b>,
    start: usize,
    edge: &'a mut Edge<Class>,
    spans: &'a mut Spans,
}

impl Draft<'_, '_> {
    fn move_to(&mut self, at: usize) {
        self.edge.len = at - self.start;
    }

    fn mark(&mut self, number: Option<u32>, is_end: bool) {
        if let Some(number) = number {
            self.edge.mark(number, is_end);
        }
    }
}

/// A start tag as far as its role depends on it.
pub(super) struct Opening<'a> {
    pub name: &'a str,
    pub attributes: Vec<(&'a str, String)>,
    /// The name with the significant attributes, if there are any.
    pub key: Option<String>,
    /// Its `xmlns` attributes as written, unless all its attributes have been read.
    declarations: Vec<String>,
    /// The block ends in it, or it is ill-formed, so more of those may have been meant to come.
    is_cut: bool,
    next: Next<'a>,
}

impl<V: Vocabulary> Xml<V> {
    pub(super) fn opening<'a>(
        &mut self,
        block: &Block<'a>,
        at: usize,
        parent: PathId,
    ) -> Step<Opening<'a>> {
        let (text, vocabulary) = (block.text(), &self.paths.vocabulary);
        let name = name_at(text, at + 1)?;
        if parent == DOCUMENT && local_name(name) != &*self.prolog.root {
            let hint = format!(
                "documents one after another must share one name, but <{name}> follows <{}>",
                self.prolog.root
            );
            return Err(after_the_root(at).hint(hint).into());
        }
        let mut opening = Opening {
            name,
            attributes: Vec::new(),
            key: None,
            declarations: Vec::new(),
            is_cut: false,
            next: next_in_tag(text, at + 1 + name.len())?,
        };
        if !vocabulary.reads_attributes(self.paths[parent].role.meaning) {
            opening.is_cut = self.find_declarations(block, &mut opening).is_err();
            return Ok(opening);
        }
        let mut seen = foldhash::HashSet::default();
        while let Next::Attribute(attribute, start) = opening.next {
            let quote = text[start - 1];
            let (end, kind) =
                dispatch!(block.level, simd => self.checker.attribute(simd, block, start, quote))?;
            if !seen.insert(attribute) {
                return Err(repeated(
                    attribute,
                    memchr::memmem::rfind(&text[..start], attribute.as_bytes()).unwrap_or(start),
                )
                .into());
            }
            if vocabulary.is_significant(attribute) {
                let key = opening.key.get_or_insert_with(|| name.to_owned());
                key.extend([" ", attribute, "=", &String::from_utf8_lossy(&text[start - 1..=end])]);
                opening
                    .attributes
                    .push((attribute, self.checker.entities.decoded(&text[start..end], kind)));
            }
            opening.next = next_in_tag(text, end + 1)?;
        }
        Ok(opening)
    }

    /// Looks ahead for the tag's `xmlns` attributes, since they say what its names mean. Whatever
    /// is wrong with the tag is reported when its turn comes.
    fn find_declarations<'a>(&self, block: &Block<'a>, opening: &mut Opening<'a>) -> Step {
        let (text, mut next) = (block.text(), opening.next);
        while let Next::Attribute(attribute, start) = next {
            let quote = text[start - 1];
            let end = start + memchr::memchr(quote, &text[start..]).ok_or(Stop::Incomplete)?;
            if declared_prefix(attribute).is_some() && opening.declarations.len() < MOST_PREFIXES {
                let (_, kind) = dispatch!(block.level, simd => self.checker.attribute(simd, block, start, quote))?;
                let written = as_written(attribute, &text[start - 1..=end]);
                let key = opening.key.get_or_insert_with(|| opening.name.to_owned());
                key.extend([" ", &written]);
                opening.declarations.push(written);
                let namespace = self.checker.entities.decoded(&text[start..end], kind);
                opening.attributes.push((attribute, namespace));
            }
            next = next_in_tag(text, end + 1)?;
        }
        Ok(())
    }

    fn start_tag(&mut self, draft: &mut Draft, at: usize, parent: PathId) -> Step {
        let Opening { name, attributes, key, declarations, is_cut, next } =
            self.opening(draft.block, at, parent)?;
        let is_unsteady =
            !self.unsteady.is_empty() && self.unsteady.contains(&(parent, name.to_owned()));
        draft.edge.looks_ahead |= is_cut || is_unsteady;
        let (tag, key) = (Tag { name, attributes: &attributes }, key.as_deref().unwrap_or(name));
        let path = self.paths.child(parent, key, &tag, declarations, draft.spans);
        let path = path.map_err(|failure| Malformed { at, ..failure })?;
        draft.edge.to = self.paths.state(parent, Phase::Between);
        self.enter(draft, path, !self.paths.is_whole(parent));
        let has_attributes = matches!(next, Next::Attribute(..));
        if let (Content::Value { node, replaces: false }, true) =
            (self.paths[path].role.content, has_attributes)
        {
            // Inside the tag, so that it is not taken for an element that ends where this one starts.
            draft.move_to(at + 1);
            draft.edge.open(draft.spans, node, Kind::TEXT);
        }
        draft.edge.starts_group |= has_attributes;
        self.continue_tag(draft, path, next, has_attributes)
    }

    /// What an element's role does at its start.
    fn enter(&self, draft: &mut Draft, path: PathId, may_rest: bool) {
        let role = self.paths[path].role;
        let starts_record = role.starts_record || self.paths.is_cut(self.paths[path].parent);
        if (role.whole || starts_record) && may_rest {
            draft.edge.rest(starts_record);
        }
        draft.mark(role.mark, false);
        draft.edge.open(draft.spans, role.span.0, role.span.1);
    }

    /// Passes the `xmlns` attributes that come next. They are no values but a part of the markup,
    /// since they change what the names after them mean.
    fn pass_declarations<'a>(
        &mut self,
        block: &Block<'a>,
        mut path: PathId,
        mut next: Next<'a>,
    ) -> Step<(PathId, Next<'a>)> {
        let text = block.text();
        while let Next::Attribute(name, start) = next
            && declared_prefix(name).is_some()
        {
            let quote = text[start - 1];
            let (end, _) =
                dispatch!(block.level, simd => self.checker.attribute(simd, block, start, quote))?;
            let (passed, coming) = self.paths[path].declarations.split_at(self.paths[path].passed);
            if passed.iter().any(|written| written.split('=').next() == Some(name)) {
                return Err(repeated(name, start).into());
            }
            if passed.len() >= MOST_PREFIXES {
                let message = "an element declares more than the limit of 1,000 namespaces";
                return Err(Malformed::past_limit(start, message).into());
            }
            if coming.first() != Some(&as_written(name, &text[start - 1..=end])) {
                return Err(self.misled(path, start));
            }
            let after = self.paths.past_declaration(path);
            path = after.map_err(|failure| Malformed { at: start, ..failure })?;
            next = next_in_tag(text, end + 1)?;
        }
        match (next, &self.paths[path]) {
            (Next::End { after, .. }, own) if own.passed < own.declarations.len() => {
                Err(self.misled(path, after - 1))
            }
            _ => Ok((path, next)),
        }
    }

    /// Stops the block, which is then read again without a template for this element's start.
    fn misled(&mut self, path: PathId, at: usize) -> Stop {
        self.unsteady.insert((self.paths[path].parent, self.paths[path].name.to_string()));
        Malformed::new(at, "the tag declares other namespaces than it was taken to").into()
    }

    fn continue_tag(
        &mut self,
        draft: &mut Draft,
        path: PathId,
        next: Next,
        had_attributes: bool,
    ) -> Step {
        let text = draft.block.text();
        let (path, next) = self.pass_declarations(draft.block, path, next)?;
        let (after, is_empty) = match next {
            Next::End { after, is_empty } => (after, is_empty),
            Next::Attribute(name, start) => {
                let attribute = self
                    .paths
                    .attribute(path, name, draft.spans)
                    .map_err(|failure| Malformed { at: start, ..failure })?;
                draft.move_to(start);
                draft.edge.member = Some(attribute.number);
                let quote = text[start - 1];
                let class = if attribute.holds_tokens {
                    Class::Tokens(quote)
                } else {
                    Class::Attribute(quote)
                };
                draft.edge.capture(draft.spans, class, attribute.node, false);
                draft.edge.to = attribute.state + u32::from(quote == b'\'');
                return Ok(());
            }
        };
        draft.move_to(after);
        match self.paths[path].role.content {
            Content::Value { node, replaces } => {
                let (exists, first) = (replaces || had_attributes, skip_space(text, after));
                // If the block ends here, taking the space as a value is just as right.
                let has_children = matches!(text[first..], [b'<', next, ..] if !b"/!?".contains(&next))
                    && first - after < LONGEST_LITERAL;
                let kind = if is_empty { Kind::TEXT } else { Kind::OBJECT | Kind::ESCAPED };
                match (is_empty || has_children, exists) {
                    (true, true) if is_empty && !replaces => {}
                    (true, true) => draft.edge.reset(node, kind),
                    (true, false) => draft.edge.open(draft.spans, node, kind),
                    (false, _) => {
                        draft.edge.capture(draft.spans, Class::Content, node, exists);
                        draft.edge.to = self.paths.state(path, Phase::Fresh);
                        return Ok(());
                    }
                }
            }
            Content::Constant if !is_empty => {
                let (end, kind) = dispatch!(draft.block.level, simd => self.checker.content(simd, draft.block, after))?;
                if text[end + 1] != b'/' {
                    return Err(Malformed::new(
                        end,
                        format!("<{}> may only hold text", self.paths[path].name),
                    )
                    .into());
                }
                draft.move_to(end_tag(text, end, &self.paths[path].name)?);
                let (written, decoded) = (
                    String::from_utf8_lossy(&text[after..end]),
                    self.checker.entities.decoded(&text[after..end], kind),
                );
                return self.leave(draft, path, Some((&written, &decoded)));
            }
            Content::Constant | Content::Children(_) => {}
        }
        if is_empty {
            return self.leave(draft, path, None);
        }
        self.resume_in(draft, path);
        Ok(())
    }

    /// What follows the end of an element.
    fn leave(&mut self, draft: &mut Draft, path: PathId, constant: Option<(&str, &str)>) -> Step {
        let at = draft.start + draft.edge.len;
        let open = self
            .paths
            .closed(path, constant, draft.spans)
            .map_err(|failure| Malformed { at, ..failure })?;
        let (role, parent) = (self.paths[path].role, self.paths[path].parent);
        draft.edge.close(role.span.0);
        draft.mark(role.mark, true);
        if open != parent && constant.is_some() {
            // An element that has only now learned its name starts here, with no rest before it.
            self.enter(draft, open, false);
        }
        self.resume_in(draft, open);
        Ok(())
    }

    /// Goes on among the children of `path`.
    fn resume_in(&self, draft: &mut Draft, path: PathId) {
        draft.edge.to =
            self.paths.state(path, if path == DOCUMENT { Phase::Tail } else { Phase::Between });
        if !self.paths.is_whole(path) {
            draft.edge.rest(false);
        }
    }

    /// After a root element come comments and the like, or another with or without a prolog.
    fn after_root(&mut self, draft: &mut Draft, at: usize) -> Step {
        let text = draft.block.text();
        let len = match &text[at..] {
            rest if Prolog::is_next(rest) => {
                let len = self.prolog.next_len(rest, draft.block.is_last);
                let len = len.map_err(|stop| match stop {
                    Stop::Malformed(fault) => Malformed { at: at + fault.at, ..*fault }.into(),
                    Stop::Incomplete => Stop::Incomplete,
                })?;
                draft.move_to(at + len);
                draft.edge.to = self.paths.state(DOCUMENT, Phase::Between);
                return Ok(());
            }
            [b'<', b'!' | b'?', ..] => markup_len(text, at, false)?,
            [b'<', next, ..] if *next != b'/' => return self.start_tag(draft, at, DOCUMENT),
            [control, ..] if *control < b' ' && !self.prolog.entities.rules.strict => 1,
            _ => return Err(after_the_root(at).into()),
        };
        draft.move_to(at + len);
        self.resume_in(draft, DOCUMENT);
        Ok(())
    }

    fn add_token(&mut self, draft: &mut Draft) -> Step {
        let (text, at) = (draft.block.text(), draft.start + draft.edge.len);
        let (path, phase) = self.paths.place(draft.edge.to);
        let own = match self.paths[path].role.content {
            Content::Value { node, .. } | Content::Children(node) => node,
            Content::Constant => NodeId::SKIP,
        };
        let is_value = matches!(self.paths[path].role.content, Content::Value { .. });
        match (phase, &text[at..]) {
            (_, [] | [b'<']) => Err(Stop::Incomplete),
            (Phase::Quoted(_), _) => {
                self.continue_tag(draft, path, next_in_tag(text, at + 1)?, true)
            }
            (_, [first, ..]) if is_space(*first) => {
                draft.move_to(skip_space(text, at));
                self.resume_in(draft, path);
                Ok(())
            }
            (Phase::Tail, _) if path == DOCUMENT => self.after_root(draft, at),
            (_, [b'<', b'/', ..]) => {
                let after = end_tag(text, at, &self.paths[path].name)?;
                if phase == Phase::Tail {
                    draft.edge.promote(own);
                }
                if phase != Phase::Fresh && is_value {
                    draft.edge.close(own);
                }
                draft.move_to(after);
                self.leave(draft, path, None)
            }
            (_, [b'<', next, ..]) if !b"!?".contains(next) => {
                if phase != Phase::Between {
                    draft.edge.promote(own);
                }
                self.start_tag(draft, at, path)
            }
            (_, rest) => {
                let class = Class::Stray { is_markup: rest[0] == b'<' };
                draft.edge.capture(draft.spans, class, NodeId::SKIP, false);
                draft.edge.to = self.paths.state(path, Phase::Tail);
                Ok(())
            }
        }
    }
}

impl<V: Vocabulary> Grammar for Xml<V> {
    type Class = Class;

    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<Class>,
        spans: &mut Spans,
    ) -> Step {
        let (len, to, ops, last) = (edge.len, edge.to, edge.ops.len(), edge.ops.last().copied());
        self.add_token(&mut Draft { block, start, edge, spans }).inspect_err(|_| {
            // A later place to rest may have taken the place of the last op.
            edge.ops.truncate(ops.saturating_sub(1));
            edge.ops.extend(last);
            (edge.len, edge.to) = (len, to);
        })
    }

    #[inline(always)]
    fn admits(class: Class, next: &[u8; 64]) -> bool {
        let Class::Stray { is_markup } = class else { return true };
        std::hint::cold_path();
        if is_markup {
            matches!(next, [b'<', b'!' | b'?', ..])
        } else {
            next[0] != b'<' && !is_space(next[0])
        }
    }

    #[inline(always)]
    fn plain_value<S: Simd>(
        _: S,
        class: Class,
        block: &Block,
        start: usize,
    ) -> Option<(usize, Kind)> {
        let end = block.stops.next(start)?;
        let is_whole = match (class, block.bytes.get(end..end + 2)?) {
            (Class::Attribute(quote), after) => after[0] == quote,
            (Class::Content | Class::Stray { .. }, after) => after == b"</",
            (Class::Tokens(_), _) => false,
        };
        is_whole.then_some((end, Kind::TEXT))
    }

    #[inline(always)]
    fn value<S: Simd>(
        &mut self,
        simd: S,
        class: Class,
        block: &Block,
        start: usize,
    ) -> Step<(usize, Kind)> {
        match class {
            Class::Attribute(quote) => self.checker.attribute(simd, block, start, quote),
            Class::Tokens(quote) => {
                let (end, kind) = self.checker.attribute(simd, block, start, quote)?;
                Ok((end, kind | Kind::ESCAPED | QUOTED | TOKENS))
            }
            _ => self.checker.content(simd, block, start),
        }
    }

    fn end(
        &mut self,
        state: StateId,
        block: &Block,
        edge: &mut Edge<Class>,
    ) -> Result<(), Malformed> {
        let message = match self.paths.place(state) {
            (DOCUMENT, Phase::Tail) if edge.len == block.len => return Ok(()),
            (DOCUMENT, _) => "the document is truncated: it ends inside a tag".to_owned(),
            (path, _) => {
                format!("the document is truncated: it ends before </{}>", self.paths[path].name)
            }
        };
        Err(Malformed::new(block.len, message))
    }

    #[inline(never)]
    fn is_blank(&self, value: &[u8]) -> bool {
        match value.iter().find(|byte| !is_space(**byte)) {
            Some(b'<' | b'&') => {
                self.checker.entities.decoded(value, Kind::ESCAPED).bytes().all(is_space)
            }
            other => other.is_none(),
        }
    }

    fn repeated(&self, state: StateId, text: &[u8], at: usize) -> Malformed {
        let name = self.paths.attribute_name(state);
        repeated(name, memchr::memmem::rfind(&text[..at], name.as_bytes()).unwrap_or(at))
    }
}
