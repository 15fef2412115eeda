//! Decides which paths are one column, by their namespaces, and which prefix it takes.
//!
//! Names in one namespace are one, however they are spelt. So are names without a prefix in
//! different namespaces, as the versions of a standard have, unless they meet in one record.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tamis_scan::{ColumnSpec, FirstSeen, Reading, Shape};

use super::namespaces::{HAS_NAMESAKE, IS_RESPELT, Name};
use super::naming::{ATTRIBUTE, ELEMENT, LIST};

/// An input's shape with one path for each column, whose key is its name.
pub(super) struct LinedUp<'a> {
    pub shape: Cow<'a, Shape>,
    sources: Sources,
}

/// For each child of a path that is lined up, the keys of those that it is made of.
#[derive(Default)]
struct Sources(HashMap<Arc<str>, (Vec<Arc<str>>, Sources)>);

impl<'a> LinedUp<'a> {
    pub(super) fn of(root: &'a Shape) -> Self {
        let prefixes = Prefixes::of(root);
        if prefixes.0.is_empty() {
            return Self { shape: Cow::Borrowed(root), sources: Sources::default() };
        }
        let mut shape = root.clone();
        let sources = line_up(&mut shape, &prefixes);
        Self { shape: Cow::Owned(shape), sources }
    }

    /// Has columns of the lined-up shape read from the input's own paths.
    pub(super) fn with_sources(&self, mut columns: Vec<ColumnSpec>) -> Vec<ColumnSpec> {
        self.sources.give_to(&mut columns);
        columns
    }
}

impl Sources {
    fn give_to(&self, columns: &mut [ColumnSpec]) {
        for column in columns {
            let Some((keys, inner)) = self.0.get(&column.key) else { continue };
            (column.key, column.aliases) = (Arc::clone(&keys[0]), keys[1..].to_vec());
            if let Reading::Struct(members) = &mut column.reading {
                inner.give_to(members);
            }
            if let Reading::Map(value, _) = &mut column.reading
                && let Reading::Struct(members) = &mut **value
                && let Some((_, of_values)) = inner.0.get(tamis_scan::Spans::VALUES)
            {
                of_values.give_to(members);
            }
        }
    }
}

/// The prefixes that columns may have.
pub(super) fn prefixes(root: &Shape) -> Vec<String> {
    let firsts = Prefixes::of(root).0.into_values().map(|(_, prefix)| prefix);
    firsts.filter(|prefix| !prefix.is_empty()).map(str::to_owned).collect()
}

/// None for a path that the data has named, as with `keyed=`.
fn name_of(path: &Shape) -> Option<Name<'_>> {
    matches!(path.style, ELEMENT | LIST | ATTRIBUTE).then(|| Name::of(&path.key))
}

/// The first prefix of each namespace: for attributes (true), which always have one, and elements.
#[derive(Default)]
struct Prefixes<'a>(HashMap<(&'a str, bool), (FirstSeen, &'a str)>);

impl<'a> Prefixes<'a> {
    fn of(root: &'a Shape) -> Self {
        let (mut prefixes, mut waiting) = (Self::default(), vec![root]);
        while let Some(path) = waiting.pop() {
            waiting.extend(&path.children);
            let Some(name @ Name { namespace: Some(namespace), .. }) = name_of(path) else {
                continue;
            };
            let own = (path.facts.first, name.prefix());
            let suits_attributes = !name.prefix().is_empty() || path.style == ATTRIBUTE;
            for for_attributes in [false].into_iter().chain(suits_attributes.then_some(true)) {
                let first = prefixes.0.entry((namespace, for_attributes)).or_insert(own);
                *first = own.min(*first);
            }
        }
        prefixes
    }

    fn first<'b>(&'b self, namespace: &'b str, is_attribute: bool) -> &'b str {
        let prefixes: &HashMap<(&'b str, bool), (FirstSeen, &'b str)> = &self.0;
        prefixes.get(&(namespace, is_attribute)).map_or("", |(_, prefix)| *prefix)
    }
}

/// Lines up the children of `owner`, and all below them.
fn line_up(owner: &mut Shape, prefixes: &Prefixes) -> Sources {
    let children = std::mem::take(&mut owner.children);
    let groups = groups_among(&children);
    let names = names_of(&groups, prefixes);
    let mut sources = Sources::default();
    for (group, name) in groups.iter().zip(names) {
        let mut path = Shape { key: name, ..group[0].clone() };
        group[1..].iter().for_each(|other| path.merge(Shape::clone(other)));
        if path.facts.kinds.has(IS_RESPELT) {
            path.facts.most = 2;
        }
        if group.iter().any(|other| other.style == LIST) {
            path.style = LIST;
        }
        let keys = group.iter().map(|other| Arc::clone(&other.key)).collect();
        let inner = line_up(&mut path, prefixes);
        sources.0.insert(Arc::clone(&path.key), (keys, inner));
        owner.children.push(path);
    }
    sources
}

/// The paths of each column. Columns, and the paths of each, are in the order of first occurrence.
fn groups_among(children: &[Shape]) -> Vec<Vec<&Shape>> {
    let (mut namesakes, mut groups) = (HashMap::<String, Vec<&Shape>>::default(), Vec::new());
    for child in children {
        match name_of(child) {
            Some(name) => namesakes.entry(name.with_prefix("")).or_default().push(child),
            None => groups.push(vec![child]),
        }
    }
    groups.extend(namesakes.into_values().flat_map(|paths| split(&paths)));
    let places: HashMap<_, _> = children.iter().map(|child| &child.key).zip(0_usize..).collect();
    groups.sort_by_key(|group| places[&group[0].key]);
    groups
}

/// Splits paths that have one name, but for their prefixes, into columns.
fn split<'a>(paths: &[&'a Shape]) -> Vec<Vec<&'a Shape>> {
    let names: Vec<_> = paths.iter().map(|path| Name::of(&path.key)).collect();
    // A path's meaning is its namespace, or None for its parent's if some path says no more.
    let has_plain = names.iter().any(|name| name.namespace.is_none());
    let is_plain = |name: &Name| has_plain && name.is_as_parent;
    let meanings: Vec<_> =
        names.iter().map(|name| name.namespace.filter(|_| !is_plain(name))).collect();

    // The meanings that are somewhere written without a prefix.
    let mut open: HashSet<_> = HashSet::default();
    for (name, meaning) in names.iter().zip(&meanings) {
        if name.prefix().is_empty() || is_plain(name) {
            open.extend([*meaning, name.namespace]);
        }
    }
    let flagged = paths
        .iter()
        .zip(&meanings)
        .filter(|(path, meaning)| path.facts.kinds.has(HAS_NAMESAKE) && open.contains(*meaning));
    let may_meet = flagged.map(|(_, meaning)| *meaning).collect::<HashSet<_>>().len() > 1;

    let mut columns = HashMap::<_, Vec<_>>::default();
    for (path, meaning) in paths.iter().zip(meanings) {
        let column = meaning.filter(|_| may_meet || !open.contains(&meaning));
        columns.entry(column).or_default().push(*path);
    }
    columns.into_values().collect()
}

/// A name for each column. One that is already taken gets a suffix.
fn names_of(groups: &[Vec<&Shape>], prefixes: &Prefixes) -> Vec<Arc<str>> {
    let is_plain = |path: &&Shape| name_of(path).is_none_or(|name| name.namespace.is_none());
    // A column that is written both ways shows the parent's namespace, and its first prefix.
    let inherited = groups.iter().filter(|group| group.iter().any(is_plain)).find_map(|group| {
        let mut names = group.iter().filter_map(|path| name_of(path));
        let namespace = names.find_map(|name| name.namespace.filter(|_| name.is_as_parent))?;
        Some((namespace, name_of(group[0])?.prefix()))
    });
    let wished = |first: &Shape| {
        let Some(name) = name_of(first) else { return first.key.to_string() };
        let is_attribute = first.style == ATTRIBUTE;
        name.with_prefix(match (name.namespace, inherited.filter(|_| !is_attribute)) {
            (own, Some((namespace, prefix))) if own.is_none_or(|own| own == namespace) => prefix,
            (Some(own), _) => prefixes.first(own, is_attribute),
            (None, _) => "",
        })
    };
    let mut order: Vec<_> = (0..groups.len()).collect();
    order.sort_by_key(|at| !groups[*at].iter().any(is_plain));
    let (mut names, mut taken) = (vec![Arc::from(""); groups.len()], HashSet::default());
    for at in order {
        let wished = wished(groups[at][0]);
        let numbered = (1..).map(|suffix| format!("{wished}.{suffix}"));
        let mut choices = [wished.clone()].into_iter().chain(numbered);
        names[at] = choices.find(|name| taken.insert(name.clone())).unwrap_or_default().into();
    }
    names
}
