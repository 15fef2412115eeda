//! Facts about each path of an input. They merge in any grouping, so any thread can find some.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tamis_expr::convert::Inference;
use tamis_run::{Merge, Result};

use crate::crowding::Asked;
use crate::null_words::WordFacts;
use crate::spans::Node;
use crate::{ColumnSpec, Kind, NodeId, Reading, Spans, Style};

/// Where in the input a path first occurs. Earlier ones compare as less.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FirstSeen {
    pub file: usize,
    pub offset: i64,
}

const NEVER: FirstSeen = FirstSeen { file: usize::MAX, offset: 0 };

/// What is known of one path's occurrences.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// It orders the columns.
    pub first: FirstSeen,
    /// Of all its occurrences together.
    pub kinds: Kind,
    /// The most occurrences in one owner. Unless each makes a column, 2 stands for any repeat.
    pub most: u32,
    pub inference: Inference,
    pub(crate) words: WordFacts,
    /// The format's number for what a schema says of the path, if one has.
    pub declaration: Option<u32>,
}

impl Facts {
    /// Those of the path that a schema lists in that `place`. No occurrence of `kinds` is news.
    pub fn declared(place: usize, declaration: u32, kinds: Kind, is_list: bool) -> Self {
        // After the columns that options declare, and before any that the input shows.
        let first = FirstSeen { file: 0, offset: i64::MIN / 2 + place as i64 };
        let (most, declaration) = (1 + u32::from(is_list), Some(declaration));
        Self { first, kinds, most, declaration, ..Self::default() }
    }

    /// Those of a path that is only known from a record which was not read to its end.
    pub(crate) fn unseen() -> Self {
        Self { first: NEVER, ..Self::default() }
    }

    pub(crate) fn is_seen(&self) -> bool {
        self.first != NEVER
    }

    pub(crate) fn merge(self, other: Facts) -> Facts {
        Facts {
            first: self.first.min(other.first),
            kinds: self.kinds | other.kinds,
            most: self.most.max(other.most),
            inference: self.inference.merge(other.inference),
            words: self.words.merge(other.words),
            declaration: self.declaration.or(other.declaration),
        }
    }
}

/// A path with all that is below it. The root's occurrences are the records.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Shape {
    pub key: Arc<str>,
    pub style: Style,
    pub facts: Facts,
    /// In the order of their first occurrences.
    pub children: Vec<Shape>,
    /// On a root whose paths passed the limit, the columns that room was made for. It has no others.
    pub thinned_for: Option<Asked>,
}

impl Merge for Shape {
    fn merged(&self, other: &Self) -> Result<Self> {
        let mut merged = self.clone();
        merged.merge(other.clone());
        Ok(merged)
    }
}

impl Shape {
    pub fn merge(&mut self, other: Shape) {
        self.facts = self.facts.merge(other.facts);
        let known = self.children.iter().enumerate();
        let known: HashMap<_, _> = known.map(|(at, child)| (Arc::clone(&child.key), at)).collect();
        for child in other.children {
            match known.get(&child.key) {
                Some(&at) => self.children[at].merge(child),
                None => self.children.push(child),
            }
        }
        self.children.sort_by_key(|child| child.facts.first);
    }

    pub(crate) fn paths(&self) -> usize {
        self.children.iter().map(|child| 1 + child.paths()).sum()
    }

    /// How many of the paths of `other` it does not have.
    pub(crate) fn lacks(&self, other: &Shape) -> usize {
        let own: HashMap<_, _> = self.children.iter().map(|child| (&child.key, child)).collect();
        let lacking = |child: &Shape| match own.get(&child.key) {
            Some(known) => known.lacks(child),
            None => 1 + child.paths(),
        };
        other.children.iter().map(lacking).sum()
    }

    /// A column for each child, named by its key and read as `reading` says.
    pub fn columns(&self, reading: impl Fn(&Shape) -> Reading) -> Vec<ColumnSpec> {
        self.children.iter().map(|child| ColumnSpec::new(child, reading(child))).collect()
    }

    /// What the morsel over `spans` has seen, with whatever it was planned on.
    pub(crate) fn seen(spans: &Spans, id: NodeId) -> Shape {
        Self::of(spans, id, &|node| node.seen.is_some())
    }

    /// The same, with the paths of any record that the parser did not finish.
    pub(crate) fn met(spans: &Spans) -> Shape {
        Self::of(spans, NodeId::ROOT, &|_| true)
    }

    fn of(spans: &Spans, id: NodeId, counts: &impl Fn(&Node) -> bool) -> Shape {
        let node = &spans.nodes[id.index()];
        let counted = node.children.iter().filter(|child| counts(&spans.nodes[child.index()]));
        let mut children: Vec<_> = counted.map(|child| Shape::of(spans, *child, counts)).collect();
        children.sort_by_key(|child| child.facts.first);
        Shape {
            key: Arc::clone(&node.key),
            style: node.style,
            facts: node.seen.unwrap_or_else(Facts::unseen),
            children,
            thinned_for: None,
        }
    }

    /// Makes the children of `id` the paths of this shape.
    pub(crate) fn plant(&self, spans: &mut Spans, id: NodeId, wanted: bool) {
        spans.nodes[id.index()].expected = Some(self.facts).filter(Facts::is_seen);
        if let Some(asked) = &self.thinned_for {
            spans.asked = asked.clone();
        }
        for child in &self.children {
            let node = spans.add_node(id, Arc::clone(&child.key), child.style, false);
            spans.nodes[node.index()].wanted = wanted;
            child.plant(spans, node, wanted);
        }
    }
}
