//! The paths of open elements that a parser has met, each with its role, and the states at them.

use std::sync::Arc;

use foldhash::HashMap;
use tamis_scan::template::StateId;
use tamis_scan::{MAX_DEPTH, Malformed, NodeId, Spans};

use super::attribute_lists::AttributeLists;
use super::naming::many_columns_hint;
use super::vocabulary::{Asked, Role, Tag, Vocabulary};

pub(super) const MOST_PATHS: usize = 400_000;
/// A parser that has met more does not go on to another document.
pub(super) const MOST_PATHS_KEPT: usize = 20_000;
pub(super) const MOST_PREFIXES: usize = 1000;

pub(super) type PathId = usize;
pub(super) const DOCUMENT: PathId = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Among an element's children. For the document, before the root.
    Between,
    /// After the text that follows the start tag.
    Fresh,
    /// After text that follows a child. For the document, after the root.
    Tail,
    /// In the start tag, at the closing quote of a value.
    Quoted(u8),
}

pub(super) struct Path<M> {
    pub name: Box<str>,
    pub parent: PathId,
    pub role: Role<M>,
    /// It is, or is inside, an element that is never split unless it [is cut](Paths::cut).
    whole: bool,
    is_cut: bool,
    depth: usize,
    /// The markup that leads here from the parent, which also tells it from its siblings.
    markup: Arc<str>,
    /// The state of [`Phase::Between`]; `Fresh` and `Tail` follow it.
    first_state: StateId,
    children: HashMap<Box<str>, PathId>,
    attributes: HashMap<Box<str>, Attribute>,
    /// The `xmlns` attributes of its start tag as written, and how many of them have been passed.
    pub declarations: Arc<[String]>,
    pub passed: usize,
    /// The path of the same element after one more of them, and before any.
    next: Option<PathId>,
    origin: PathId,
    /// The numbers of attributes, which all the paths of one origin share.
    numbers: HashMap<Box<str>, u32>,
    /// The path that is open once this element has ended.
    closes_to: Option<PathId>,
}

#[derive(Clone, Copy)]
pub(super) struct Attribute {
    pub node: NodeId,
    /// The state at a closing `"`; that at a `'` follows it.
    pub state: StateId,
    /// Its number among the element's.
    pub number: u32,
    pub holds_tokens: bool,
}

pub(super) struct Paths<V: Vocabulary> {
    pub vocabulary: V,
    attribute_lists: Arc<AttributeLists>,
    paths: Vec<Path<V::Meaning>>,
    states: Vec<(PathId, Phase)>,
}

impl<V: Vocabulary> std::ops::Index<PathId> for Paths<V> {
    type Output = Path<V::Meaning>;

    fn index(&self, path: PathId) -> &Self::Output {
        &self.paths[path]
    }
}

impl<V: Vocabulary> Paths<V> {
    pub(super) fn new(
        mut vocabulary: V,
        attribute_lists: Arc<AttributeLists>,
        spans: &mut Spans,
    ) -> Asked<Self> {
        let role = Role::container(vocabulary.begin(spans)?);
        let mut paths = Self { vocabulary, attribute_lists, paths: Vec::new(), states: Vec::new() };
        paths.add("", DOCUMENT, Arc::default(), role)?;
        Ok(paths)
    }

    pub(super) fn len(&self) -> usize {
        self.paths.len()
    }

    /// Whether no block may end inside it.
    pub(super) fn is_whole(&self, path: PathId) -> bool {
        self.paths[path].whole && !self.is_cut(path)
    }

    pub(super) fn is_cut(&self, path: PathId) -> bool {
        self.paths[self.paths[path].origin].is_cut
    }

    /// Lets blocks end between its children, and says whether that is new.
    pub(super) fn cut(&mut self, path: PathId) -> bool {
        let origin = self.paths[path].origin;
        !std::mem::replace(&mut self.paths[origin].is_cut, true)
    }

    /// The elements from a record down to `path`; none if that is in no record.
    pub(super) fn record_down_to(&self, path: PathId) -> Vec<PathId> {
        let upward = std::iter::successors(Some(path), |path| Some(self.paths[*path].parent));
        let mut open: Vec<_> = upward.take_while(|path| self.paths[*path].whole).collect();
        open.reverse();
        open
    }

    pub(super) fn place(&self, state: StateId) -> (PathId, Phase) {
        self.states[state as usize]
    }

    pub(super) fn state(&self, path: PathId, phase: Phase) -> StateId {
        let step = [Phase::Between, Phase::Fresh].iter().position(|other| *other == phase);
        self.paths[path].first_state + step.unwrap_or(2) as StateId
    }

    fn add(
        &mut self,
        name: &str,
        parent: PathId,
        markup: Arc<str>,
        role: Role<V::Meaning>,
    ) -> Asked<PathId> {
        let (id, above) = (self.paths.len(), self.paths.get(parent));
        let depth = above.map_or(0, |above| above.depth + 1);
        if depth > MAX_DEPTH {
            return Err(Spans::too_deep(0));
        }
        if self.states.len() > 3 * MOST_PATHS {
            return Err(Malformed::past_limit(
                0,
                "the document has more than the limit of 400,000 distinct paths",
            ));
        }
        let (whole, first_state) =
            (role.whole || above.is_some_and(|above| above.whole), self.states.len() as StateId);
        self.states.extend([Phase::Between, Phase::Fresh, Phase::Tail].map(|phase| (id, phase)));
        self.paths.push(Path {
            name: name.into(),
            parent,
            role,
            whole,
            is_cut: false,
            depth,
            markup,
            first_state,
            children: Default::default(),
            attributes: Default::default(),
            declarations: Arc::default(),
            passed: 0,
            next: None,
            origin: id,
            numbers: HashMap::default(),
            closes_to: None,
        });
        Ok(id)
    }

    /// The path of a child. `key` is its name, with its significant attributes as written.
    pub(super) fn child(
        &mut self,
        parent: PathId,
        key: &str,
        tag: &Tag,
        declarations: Vec<String>,
        spans: &mut Spans,
    ) -> Asked<PathId> {
        if let Some(child) = self.known_child(parent, key) {
            return Ok(child);
        }
        let role = self.vocabulary.element(self.paths[parent].role.meaning, tag, spans)?;
        let child = self.add(tag.name, parent, format!("<{key}>").into(), role)?;
        self.paths[child].declarations = declarations.into();
        self.paths[parent].children.insert(key.into(), child);
        Ok(child)
    }

    pub(super) fn known_child(&self, parent: PathId, key: &str) -> Option<PathId> {
        self.paths[parent].children.get(key).copied()
    }

    /// The path of the same element after the next of its declarations. Each has states of its own,
    /// so that no template can pass over one that is missing.
    pub(super) fn past_declaration(&mut self, path: PathId) -> Asked<PathId> {
        let before = &self.paths[path];
        if let Some(known) = before.next {
            return Ok(known);
        }
        let (declarations, passed) = (Arc::clone(&before.declarations), before.passed + 1);
        let (name, markup, origin) =
            (before.name.clone(), Arc::clone(&before.markup), before.origin);
        let (parent, role) = (before.parent, before.role);
        let next = self.add(&name, parent, markup, role)?;
        let after = &mut self.paths[next];
        (after.declarations, after.passed, after.origin) = (declarations, passed, origin);
        self.paths[path].next = Some(next);
        Ok(next)
    }

    pub(super) fn attribute(
        &mut self,
        path: PathId,
        name: &str,
        spans: &mut Spans,
    ) -> Asked<Attribute> {
        if let Some(attribute) = self.paths[path].attributes.get(name) {
            return Ok(*attribute);
        }
        if self.states.len() > 3 * MOST_PATHS {
            return Err(Spans::too_many_columns().hint(many_columns_hint()));
        }
        let node = self.vocabulary.attribute(&self.paths[path].role, name, spans)?;
        let origin = self.paths[path].origin;
        let numbers = &mut self.paths[origin].numbers;
        let next = numbers.len() as u32;
        let number = *numbers.entry(name.into()).or_insert(next);
        let holds_tokens = self.attribute_lists.holds_tokens(&self.paths[path].name, name);
        let attribute =
            Attribute { node, number, holds_tokens, state: self.states.len() as StateId };
        self.states.extend([b'"', b'\''].map(|quote| (path, Phase::Quoted(quote))));
        self.paths[path].attributes.insert(name.into(), attribute);
        Ok(attribute)
    }

    pub(super) fn attribute_name(&self, state: StateId) -> &str {
        let attributes = &self.paths[self.place(state).0].attributes;
        attributes
            .iter()
            .find(|(_, attribute)| state.wrapping_sub(attribute.state) < 2)
            .map_or("", |(name, _)| name)
    }

    /// The path that is open after `child` ends: its parent, perhaps in a new role. `constant`
    /// is the child's text, as written and decoded, if that names something.
    pub(super) fn closed(
        &mut self,
        child: PathId,
        constant: Option<(&str, &str)>,
        spans: &mut Spans,
    ) -> Asked<PathId> {
        if let (Some(known), None) = (self.paths[child].closes_to, constant) {
            return Ok(known);
        }
        let (parent, (written, text)) = (self.paths[child].parent, constant.unwrap_or_default());
        let key = format!("{}{written}</{}>", self.paths[child].markup, self.paths[child].name);
        if let Some(known) = self.paths[parent].children.get(key.as_str()) {
            return Ok(*known);
        }
        let open = match self.vocabulary.after(
            &self.paths[parent].role,
            self.paths[child].role.meaning,
            text,
            spans,
        )? {
            Some(role) => {
                let Path { name, parent, markup, .. } = &self.paths[parent];
                self.add(&name.clone(), *parent, format!("{markup}{key}").into(), role)?
            }
            None => parent,
        };
        self.paths[parent].children.insert(key.into(), open);
        self.paths[child].closes_to = constant.is_none().then_some(open);
        Ok(open)
    }

    /// The path that is open around an element with this mark, which has to tell its path.
    pub(super) fn around_mark(&self, number: u32) -> PathId {
        let marked = self.paths.iter().find(|path| path.role.mark == Some(number));
        marked.expect("a mark comes from a role").parent
    }

    /// Markup that leads from the start of a document to `path`.
    pub(super) fn markup(&self, path: PathId) -> String {
        let chain = std::iter::successors(Some(path), |path| {
            (*path != DOCUMENT).then(|| self.paths[*path].parent)
        });
        chain.collect::<Vec<_>>().into_iter().rev().map(|path| &*self.paths[path].markup).collect()
    }
}
