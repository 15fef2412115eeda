//! The paths that a vocabulary has met, with the namespaces that are declared along them.

use std::sync::Arc;

use foldhash::HashMap;

use super::attribute_lists::AttributeLists;
use super::text::declared_prefix;
use super::vocabulary::Tag;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Step {
    parent: usize,
    name: String,
    /// Each prefix that the element binds, with its namespace. The default one's is empty.
    bindings: Vec<(Arc<str>, Arc<str>)>,
}

/// Paths go by number. Number 0 is the document.
#[derive(Debug, Clone, Default)]
pub(super) struct Trail {
    steps: Vec<Step>,
    pub attribute_lists: Arc<AttributeLists>,
}

pub(super) fn prefix_of(name: &str) -> &str {
    name.split_once(':').map_or("", |(prefix, _)| prefix)
}

impl Trail {
    pub(super) fn new(attribute_lists: &Arc<AttributeLists>) -> Self {
        Self { steps: Vec::new(), attribute_lists: Arc::clone(attribute_lists) }
    }

    /// How many paths it has, with the document's.
    pub(super) fn len(&self) -> usize {
        self.steps.len() + 1
    }

    pub(super) fn add(&mut self, parent: usize, tag: &Tag) -> usize {
        let mut attributes = self.attribute_lists.all_defaults(tag.name);
        attributes.extend(tag.attributes.iter().map(|(name, value)| (*name, value.as_str())));
        let bindings = attributes
            .into_iter()
            .filter_map(|(name, value)| Some((Arc::from(declared_prefix(name)?), Arc::from(value))))
            .collect();
        self.steps.push(Step { parent, name: tag.name.to_owned(), bindings });
        self.steps.len()
    }

    /// `path`, and then each above it but the document.
    pub(super) fn upward(&self, path: usize) -> impl Iterator<Item = usize> {
        let parent = move |path: &usize| Some(self.steps[path.checked_sub(1)?].parent);
        std::iter::successors(Some(path), parent).take_while(|path| *path != 0)
    }

    pub(super) fn parent(&self, path: usize) -> usize {
        self.steps[path - 1].parent
    }

    pub(super) fn name(&self, path: usize) -> &str {
        &self.steps[path - 1].name
    }

    /// What `prefix` stands for at `path`. It is empty for no namespace.
    pub(super) fn resolve(&self, path: usize, prefix: &str) -> &str {
        let mut bindings =
            self.upward(path).flat_map(|path| self.steps[path - 1].bindings.iter().rev());
        match bindings.find(|(bound, _)| **bound == *prefix) {
            Some((_, namespace)) => namespace,
            None if prefix == "xml" => "http://www.w3.org/XML/1998/namespace",
            None => "",
        }
    }

    pub(super) fn namespace(&self, path: usize) -> &str {
        self.resolve(path, prefix_of(self.name(path)))
    }

    /// The default namespace does not apply to attributes.
    pub(super) fn attribute_namespace(&self, path: usize, name: &str) -> &str {
        if name.contains(':') { self.resolve(path, prefix_of(name)) } else { "" }
    }
}

/// The trails of many parsers as one, with each path once, in the order in which they were met.
#[derive(Default)]
pub(super) struct MergedTrail {
    pub trail: Trail,
    numbers: HashMap<Step, usize>,
}

impl MergedTrail {
    /// Adds the paths of `other`, and returns for each of its numbers the number here.
    pub(super) fn merge(&mut self, other: Trail) -> Vec<usize> {
        let mut renumbered = vec![0];
        for step in other.steps {
            let step = Step { parent: renumbered[step.parent], ..step };
            renumbered.push(*self.numbers.entry(step).or_insert_with_key(|step| {
                self.trail.steps.push(step.clone());
                self.trail.steps.len()
            }));
        }
        renumbered
    }
}
