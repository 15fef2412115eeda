//! Names and paths as users write them in options.

use super::text::local_name;
use super::trail::Trail;

/// `item`, `channel/item` or `/rss/channel/item`. A name without a prefix is in any namespace,
/// unless it follows one in braces, as in `{urn:shop}item`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Pattern {
    pub segments: Vec<Segment>,
    from_root: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Segment {
    pub name: String,
    namespace: Option<String>,
}

pub(super) fn name_matches(wanted: &str, name: &str) -> bool {
    wanted == name || wanted == local_name(name) || wanted == "*"
}

impl Segment {
    fn new(written: &str) -> Self {
        let braced = written.trim_start_matches('@').strip_prefix('{');
        match braced.and_then(|rest| rest.split_once('}')) {
            Some((namespace, name)) => Self {
                name: name.to_owned(),
                namespace: (namespace != "*").then(|| namespace.to_owned()),
            },
            None => Self { name: written.to_owned(), namespace: None },
        }
    }

    /// Whether it names the element at the end of `path`.
    fn matches(&self, trail: &Trail, path: usize) -> bool {
        name_matches(&self.name, trail.name(path))
            && self.namespace.as_deref().is_none_or(|wanted| wanted == trail.namespace(path))
    }

    /// Whether it names this attribute of that element.
    pub(super) fn matches_attribute(&self, trail: &Trail, path: usize, name: &str) -> bool {
        let namespace = trail.attribute_namespace(path, name);
        name_matches(self.name.trim_start_matches('@'), name)
            && self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
    }
}

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        // A namespace may hold slashes.
        let mut is_braced = false;
        let segments = written.split(|c: char| {
            is_braced = (is_braced || c == '{') && c != '}';
            c == '/' && !is_braced
        });
        Self {
            segments: segments.filter(|one| !matches!(*one, "" | ".")).map(Segment::new).collect(),
            from_root: written.starts_with('/') && !written.starts_with("//"),
        }
    }

    /// The path of these names, from the root.
    pub(super) fn exactly(names: Vec<String>) -> Self {
        let segments = names.into_iter().map(|name| Segment { name, namespace: None });
        Self { segments: segments.collect(), from_root: true }
    }

    pub(super) fn names_a_namespace(&self) -> bool {
        self.segments.iter().any(|segment| segment.namespace.is_some())
    }

    pub(super) fn in_any_namespace(&self) -> Self {
        let names = self.segments.iter().map(|segment| local_name(&segment.name).to_owned());
        Self { from_root: self.from_root, ..Self::exactly(names.collect()) }
    }

    /// Whether the first `count` segments end `path`.
    pub(super) fn prefix_ends(&self, count: usize, trail: &Trail, path: usize) -> bool {
        let mut steps = trail.upward(path);
        let fits =
            |segment: &Segment| steps.next().is_some_and(|step| segment.matches(trail, step));
        count > 0
            && self.segments[..count].iter().rev().all(fits)
            && !(self.from_root && steps.next().is_some())
    }

    pub(super) fn matches(&self, trail: &Trail, path: usize) -> bool {
        self.prefix_ends(self.segments.len(), trail, path)
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let written = self.segments.iter().map(|Segment { name, namespace }| match namespace {
            Some(namespace) => format!("{{{namespace}}}{name}"),
            None => name.clone(),
        });
        f.write_str(&written.collect::<Vec<_>>().join("/"))
    }
}
