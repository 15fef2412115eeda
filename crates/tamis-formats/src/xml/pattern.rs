//! Names and paths as users write them in options.

use tamis_io::Document;
use tamis_run::Result;

use super::text::local_name;
use super::trail::{Trail, prefix_of};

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
    /// What the input first declares the name's prefix to stand for.
    first_meaning: Option<String>,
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
                first_meaning: None,
            },
            None => Self::plain(written.to_owned()),
        }
    }

    fn plain(name: String) -> Self {
        Self { name, namespace: None, first_meaning: None }
    }

    /// Whether it is this name, which stands at `path`, but for how its prefix is spelt.
    fn means(&self, name: &str, namespace: &str, trail: &Trail, path: usize) -> bool {
        let written = self.name.trim_start_matches('@');
        let Some((prefix, local)) = written.split_once(':') else { return false };
        local == local_name(name)
            && !namespace.is_empty()
            && (namespace == trail.resolve(path, prefix)
                || Some(namespace) == self.first_meaning.as_deref())
    }

    /// Whether it names the element at the end of `path`.
    fn matches(&self, trail: &Trail, path: usize) -> bool {
        let name = trail.name(path);
        let is_meant = || self.means(name, trail.namespace(path), trail, path);
        !self.name.starts_with('@')
            && (name_matches(&self.name, name) || is_meant())
            && self.namespace.as_deref().is_none_or(|wanted| wanted == trail.namespace(path))
    }

    /// Whether it names this attribute of that element.
    pub(super) fn matches_attribute(&self, trail: &Trail, path: usize, name: &str) -> bool {
        let namespace = trail.attribute_namespace(path, name);
        let is_meant = || self.means(name, namespace, trail, path);
        (name_matches(self.name.trim_start_matches('@'), name) || is_meant())
            && self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
    }
}

/// The text between the slashes of a path.
fn steps(written: &str) -> impl Iterator<Item = &str> {
    // A namespace may hold slashes.
    let mut is_braced = false;
    let is_separator = move |c: char| {
        is_braced = (is_braced || c == '{') && c != '}';
        c == '/' && !is_braced
    };
    written.split(is_separator).filter(|step| *step != ".")
}

/// Whether it has XPath's `//` after a name, which a pattern cannot express.
pub(super) fn skips_steps(written: &str) -> bool {
    steps(written.trim_end_matches('/')).skip_while(|step| step.is_empty()).any(str::is_empty)
}

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        Self {
            segments: steps(written).filter(|step| !step.is_empty()).map(Segment::new).collect(),
            from_root: written.starts_with('/') && !written.starts_with("//"),
        }
    }

    /// `items.item` as the path `items/item`, unless it has no dot or is a path already.
    pub(super) fn dotted(written: &str) -> Option<Self> {
        let is_dotted = written.contains('.') && !written.contains(['/', '{']);
        is_dotted.then(|| Self::new(&written.replace('.', "/")))
    }

    /// The path of these names, from the root.
    pub(super) fn exactly(names: Vec<String>) -> Self {
        let segments = names.into_iter().map(Segment::plain);
        Self { segments: segments.collect(), from_root: true }
    }

    /// Takes each prefix to mean what the start of `first`, the input's first document, declares.
    pub(super) fn for_input(
        patterns: impl IntoIterator<Item = Self>,
        first: &Document,
    ) -> Result<Vec<Self>> {
        let mut patterns = Vec::from_iter(patterns);
        if patterns.iter().flat_map(|own| &own.segments).any(|own| own.name.contains(':')) {
            let head = String::from_utf8_lossy(&first.head(1 << 20)?).into_owned();
            patterns.iter_mut().for_each(|pattern| pattern.look_up_prefixes(&head));
        }
        Ok(patterns)
    }

    fn look_up_prefixes(&mut self, head: &str) {
        for segment in self.segments.iter_mut().filter(|segment| segment.name.contains(':')) {
            let attribute = format!("xmlns:{}", prefix_of(segment.name.trim_start_matches('@')));
            segment.first_meaning = head.split(&attribute).skip(1).find_map(|after| {
                let quoted = after.trim_start().strip_prefix('=')?.trim_start();
                let quote = quoted.chars().next()?;
                Some(quoted.split(quote).nth(1)?.to_owned())
            });
        }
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

    /// False if it is sure to match nothing inside the element at the end of `path`.
    pub(super) fn may_match_below(&self, trail: &Trail, path: usize) -> bool {
        let depth = trail.upward(path).count();
        !self.from_root
            || depth < self.segments.len()
                && self.in_any_namespace().prefix_ends(depth, trail, path)
    }

    pub(super) fn matches(&self, trail: &Trail, path: usize) -> bool {
        self.prefix_ends(self.segments.len(), trail, path)
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let written = self.segments.iter().map(|Segment { name, namespace, .. }| match namespace {
            Some(namespace) => format!("{{{namespace}}}{name}"),
            None => name.clone(),
        });
        f.write_str(&written.collect::<Vec<_>>().join("/"))
    }
}
