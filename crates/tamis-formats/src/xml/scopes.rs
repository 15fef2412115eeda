//! Marked elements, with the values that stand in them.

use tamis_scan::{NodeId, Spans};

use super::vocabulary::Mark;

/// One marked element.
#[derive(Debug, Clone)]
pub(crate) struct Scope<T> {
    pub number: u32,
    pub start: u64,
    pub end: u64,
    pub parent: Option<usize>,
    pub values: Vec<T>,
}

/// Marked elements in the order of their starts.
#[derive(Debug, Clone)]
pub(crate) struct Scopes<T> {
    pub all: Vec<Scope<T>>,
    open: Option<usize>,
    /// How many of them [`Scopes::dissolve`] has been over.
    dissolved: usize,
}

impl<T> Default for Scopes<T> {
    fn default() -> Self {
        Self { all: Vec::new(), open: None, dissolved: 0 }
    }
}

impl<T> Scopes<T> {
    /// Adds the marks of a block at `offset`. Each occurrence of a child of the scratch root goes,
    /// in order, to the scope that was open, as whatever `value` makes of its path and number.
    pub(crate) fn extend(
        &mut self,
        offset: u64,
        spans: &Spans,
        mut value: impl FnMut(NodeId, usize) -> T,
    ) {
        let open_after = spans.entries(NodeId::SCRATCH).iter().map(|entry| {
            let (mark, at) = (Mark::from(entry.kind), offset + u64::from(entry.start));
            match self.open {
                Some(open) if mark.is_end => {
                    (self.all[open].end, self.open) = (at, self.all[open].parent)
                }
                parent => {
                    self.open = Some(self.all.len());
                    self.all.push(Scope {
                        number: mark.number,
                        start: at,
                        end: u64::MAX,
                        parent,
                        values: Vec::new(),
                    });
                }
            }
            self.open
        });
        let open_after: Vec<_> = open_after.collect();
        let occurrences = |&node: &NodeId| {
            spans.entries(node).iter().enumerate().map(move |(index, entry)| (*entry, node, index))
        };
        let mut found: Vec<_> =
            spans.children(NodeId::SCRATCH).iter().flat_map(occurrences).collect();
        found.sort_by_key(|(entry, ..)| entry.start);
        for (entry, node, index) in found {
            if let Some(&Some(scope)) = open_after.get(entry.owner as usize) {
                self.all[scope].values.push(value(node, index));
            }
        }
    }

    /// Removes the scopes marked `number`, which have ended and hold no others, and gives their
    /// parents the values that `keep` takes, by the parent's number.
    pub(crate) fn dissolve(&mut self, number: u32, keep: impl Fn(u32, &T) -> bool) {
        let first = self.dissolved;
        let mut moved: Vec<usize> = Vec::new();
        for mut scope in self.all.split_off(first) {
            let renumber = |scope: usize| scope.checked_sub(first).map_or(scope, |at| moved[at]);
            scope.parent = scope.parent.map(renumber);
            moved.push(self.all.len());
            match scope.parent {
                _ if scope.number != number => self.all.push(scope),
                Some(parent) => {
                    let parent = &mut self.all[parent];
                    parent.values.extend(
                        scope.values.into_iter().filter(|value| keep(parent.number, value)),
                    );
                }
                None => {}
            }
        }
        self.open = self.open.map(|open| open.checked_sub(first).map_or(open, |at| moved[at]));
        self.dissolved = self.all.len();
    }

    /// The scopes around `offset`, from the innermost out.
    pub(crate) fn around(&self, offset: u64) -> impl Iterator<Item = usize> {
        let latest = self.all.partition_point(|scope| scope.start <= offset).checked_sub(1);
        self.upward(latest).filter(move |scope| offset < self.all[*scope].end)
    }

    fn upward(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |scope| self.all[*scope].parent)
    }
}
