//! Names and paths as users write them in options.

use super::text::local_name;

/// `item`, `channel/item` or `/rss/channel/item`. A name without a prefix is in any namespace.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    pub segments: Vec<String>,
    pub from_root: bool,
}

pub(super) fn name_matches(wanted: &str, name: &str) -> bool {
    wanted == name || wanted == local_name(name) || wanted == "*"
}

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        // ElementTree writes {namespace}name, where the namespace may hold slashes.
        let bare: String = written
            .split('{')
            .map(|part| part.split_once('}').map_or(part, |(_, name)| name))
            .collect();
        let segments =
            bare.split('/').filter(|segment| !matches!(*segment, "" | ".")).map(str::to_owned);
        Self {
            segments: segments.collect(),
            from_root: bare.starts_with('/') && !bare.starts_with("//"),
        }
    }

    /// Whether the first `count` segments end `path`.
    pub(super) fn prefix_ends(&self, count: usize, path: &[String]) -> bool {
        let Some(start) =
            path.len().checked_sub(count).filter(|start| *start == 0 || !self.from_root)
        else {
            return false;
        };
        count > 0
            && self.segments[..count]
                .iter()
                .zip(&path[start..])
                .all(|(wanted, name)| name_matches(wanted, name))
    }

    pub(super) fn matches(&self, path: &[String]) -> bool {
        self.prefix_ends(self.segments.len(), path)
    }
}

/// The paths that a vocabulary has met, by number. Number 0 is the document.
#[derive(Debug, Clone, Default)]
pub(super) struct Trail(Vec<(usize, String)>);

impl Trail {
    /// The names from the root down to `name` under `parent`.
    pub(super) fn names(&self, parent: usize, name: &str) -> Vec<String> {
        let steps = std::iter::successors(self.step(parent), |(above, _)| self.step(*above));
        let mut names: Vec<_> =
            [name.to_owned()].into_iter().chain(steps.map(|(_, name)| name.clone())).collect();
        names.reverse();
        names
    }

    fn step(&self, path: usize) -> Option<&(usize, String)> {
        self.0.get(path.checked_sub(1)?)
    }

    pub(super) fn add(&mut self, parent: usize, name: &str) -> usize {
        self.0.push((parent, name.to_owned()));
        self.0.len()
    }
}
