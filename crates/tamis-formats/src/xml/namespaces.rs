//! The keys of elements and attributes, which say what their names mean.
//!
//! A parser sees only a part of the input, so it keeps apart whatever may differ, and notes which
//! paths meet in one record. [`super::line_up`] then decides which of them are one column.
//!
//! | Key | Name |
//! |---|---|
//! | `x`, `@x` | It has no prefix and is in its parent's namespace, whichever that is; or in none, for an attribute |
//! | `p:x =urn:a` | It has a prefix, and is in its parent's namespace |
//! | `p:x !urn:a`, `x !urn:a` | It is in another namespace |

use foldhash::HashMap;
use tamis_scan::{Kind, Malformed, NodeId, Spans};

use super::naming;
use super::text::local_name;
use super::trail::{Trail, prefix_of};
use super::vocabulary::Asked;

/// A sibling of this occurrence has its name in another namespace.
pub(super) const HAS_NAMESAKE: Kind = Kind::detail(0);
/// A sibling of this occurrence has its name and its namespace, but another prefix.
pub(super) const IS_RESPELT: Kind = Kind::detail(1);

/// How the prefixes of names come into columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Namespaces {
    #[default]
    Keep,
    Strip,
}

impl Namespaces {
    pub(super) fn shown(self, name: &str) -> &str {
        if self == Self::Strip { local_name(name) } else { name }
    }

    /// The key of the element at the end of `path`.
    pub(super) fn element_key(self, trail: &Trail, path: usize) -> String {
        let (name, namespace) = (trail.name(path), trail.namespace(path));
        let is_declared = !namespace.is_empty() || !name.contains(':');
        let is_as_parent = is_declared && namespace == trail.namespace(trail.parent(path));
        match self.shown(name) {
            shown if is_as_parent && !shown.contains(':') => shown.to_owned(),
            shown if is_as_parent => format!("{shown} ={namespace}"),
            _ => self.foreign_key(name, namespace),
        }
    }

    /// The key of one of that element's attributes.
    pub(super) fn attribute_key(self, trail: &Trail, path: usize, name: &str) -> String {
        match name.contains(':') {
            true => format!("@{}", self.foreign_key(name, trail.attribute_namespace(path, name))),
            false => format!("@{name}"),
        }
    }

    /// A prefix that is not declared stands for itself.
    fn foreign_key(self, name: &str, namespace: &str) -> String {
        let namespace = if namespace.is_empty() { prefix_of(name) } else { namespace };
        format!("{} !{namespace}", self.shown(name))
    }
}

/// What a key says. An attribute's `@` is a part of its name.
#[derive(Debug, Clone, Copy)]
pub(super) struct Name<'a> {
    pub written: &'a str,
    /// None if it is simply its parent's.
    pub namespace: Option<&'a str>,
    pub is_as_parent: bool,
}

impl<'a> Name<'a> {
    pub(super) fn of(key: &'a str) -> Self {
        match key.split_once(' ') {
            Some((written, rest)) => {
                Self { written, namespace: rest.get(1..), is_as_parent: rest.starts_with('=') }
            }
            None => Self { written: key, namespace: None, is_as_parent: true },
        }
    }

    pub(super) fn prefix(&self) -> &'a str {
        prefix_of(self.written.trim_start_matches('@'))
    }

    /// As it would be with another prefix, or with none.
    pub(super) fn with_prefix(&self, prefix: &str) -> String {
        let mark = if self.written.starts_with('@') { "@" } else { "" };
        let colon = if prefix.is_empty() { "" } else { ":" };
        format!("{mark}{prefix}{colon}{}", local_name(&self.written[mark.len()..]))
    }

    /// Whether two children of one element are in one namespace.
    fn is_beside(&self, other: &Name) -> bool {
        (self.is_as_parent && other.is_as_parent) || self.namespace == other.namespace
    }
}

/// The paths of one parser whose keys have a namespace, by their owner and their plain key.
#[derive(Debug, Clone, Default)]
pub(super) struct Namesakes(HashMap<(NodeId, String), Vec<NodeId>>);

impl Namesakes {
    pub(super) fn add(&mut self, node: NodeId, spans: &Spans) {
        if node == NodeId::SKIP || Name::of(spans.key(node)).namespace.is_none() {
            return;
        }
        let plain = Name::of(spans.key(node)).with_prefix("");
        let nodes = self.0.entry((spans.parent(node), plain)).or_default();
        if !nodes.contains(&node) {
            nodes.push(node);
        }
    }

    /// Flags the occurrences of a block that share their owner with one of a namesake.
    pub(super) fn flag(&self, spans: &mut Spans) -> Asked<()> {
        for ((owner, plain), nodes) in &self.0 {
            let nodes = nodes.iter().copied().chain(spans.find(*owner, plain));
            let occurs = |node: &NodeId| {
                !spans.entries(*node).is_empty() || spans.earlier_lists.contains(node)
            };
            let nodes: Vec<_> = nodes.filter(occurs).collect();
            if nodes.len() > 1 {
                flag_among(&nodes, spans)?;
            }
        }
        Ok(())
    }
}

fn flag_among(nodes: &[NodeId], spans: &mut Spans) -> Asked<()> {
    // The first occurrence of each path in each owner. One in an earlier fragment has no index.
    let mut firsts = Vec::new();
    for &node in nodes {
        if spans.earlier_lists.contains(&node) {
            firsts.push((0, node, None));
        }
        let entries = spans.entries(node).iter().enumerate();
        firsts.extend(entries.map(|(index, entry)| (entry.owner, node, Some(index))));
    }
    firsts.dedup_by_key(|(owner, node, _)| (*owner, *node));
    firsts.sort_by_key(|(owner, ..)| *owner);
    for siblings in firsts.chunk_by(|one, other| one.0 == other.0) {
        for &(_, node, index) in siblings {
            let (name, mut flags) = (Name::of(spans.key(node)), Kind::NULL);
            for (_, other, _) in siblings.iter().filter(|(_, other, _)| *other != node) {
                let is_beside = name.is_beside(&Name::of(spans.key(*other)));
                flags |= if is_beside { IS_RESPELT } else { HAS_NAMESAKE };
            }
            let Some(index) = index else {
                spans.flag_earlier(node, flags);
                continue;
            };
            if flags.has(IS_RESPELT) && spans.style(node) == naming::ATTRIBUTE {
                let name = &name.written[1..];
                let message = format!("the attribute {name} is repeated, under another prefix");
                return Err(Malformed::new(spans.entries(node)[index].start as usize, message));
            }
            spans.entries_mut(node)[index].kind |= flags;
        }
    }
    Ok(())
}
