//! Marked elements, with the values that stand in them.

use std::ops::Range;

use tamis_scan::{ElementMark, Entry, NodeId, Spans};

/// An occurrence of a child of [`NodeId::SCRATCH`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Occurrence {
    pub node: NodeId,
    /// Its number among the node's.
    pub index: usize,
    pub entry: Entry,
}

/// Visits a block's marks in order, each with the occurrences between it and the next.
pub(crate) fn visit_marks(spans: &Spans, mut visit: impl FnMut(ElementMark, &[Occurrence])) {
    let mut occurrences = Vec::<Occurrence>::new();
    for &node in spans.children(NodeId::SCRATCH) {
        let entries = spans.entries(node).iter().enumerate();
        occurrences.extend(entries.map(|(index, &entry)| Occurrence { node, index, entry }));
    }
    occurrences.sort_by_key(|found| (found.entry.owner, found.entry.start));
    let mut rest = occurrences.as_slice();
    for (owner, mark) in (0..).zip(spans.marks()) {
        let count = rest.iter().take_while(|found| found.entry.owner == owner).count();
        let (own, later) = rest.split_at(count);
        visit(mark, own);
        rest = later;
    }
}

/// What happens to the marked elements in a morsel, which may start or end inside any of them.
pub(crate) enum ScopeEvent<K> {
    Start {
        number: u32,
        offset: u64,
    },
    End {
        number: u32,
        offset: u64,
    },
    /// It stands in the innermost open element. Its text is a part of [`ScopeEvents::text`].
    Value {
        key: K,
        text: Range<usize>,
    },
}

/// The events of one morsel, in order. `K` says what a value is.
pub(crate) struct ScopeEvents<K> {
    pub events: Vec<ScopeEvent<K>>,
    pub text: String,
}

impl<K> Default for ScopeEvents<K> {
    fn default() -> Self {
        Self { events: Vec::new(), text: String::new() }
    }
}

impl<K> ScopeEvents<K> {
    pub(crate) fn add_mark(
        &mut self,
        ElementMark { number, is_end, at }: ElementMark,
        block_offset: u64,
    ) {
        let offset = block_offset + u64::from(at);
        self.events.push(match is_end {
            false => ScopeEvent::Start { number, offset },
            true => ScopeEvent::End { number, offset },
        });
    }

    pub(crate) fn add_value(&mut self, key: K, text: &str) {
        let start = self.text.len();
        self.text.push_str(text);
        self.events.push(ScopeEvent::Value { key, text: start..self.text.len() });
    }
}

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
}

impl<T> Default for Scopes<T> {
    fn default() -> Self {
        Self { all: Vec::new(), open: None }
    }
}

impl Scopes<Occurrence> {
    /// Those of a block that no marked element reaches out of. Offsets are the block's own.
    pub(crate) fn of_block(spans: &Spans) -> Self {
        let mut scopes = Self::default();
        visit_marks(spans, |mark, values| {
            match mark.is_end {
                false => scopes.start(mark.number, u64::from(mark.at)),
                true => scopes.end(u64::from(mark.at)),
            }
            if let Some(scope) = scopes.innermost_open() {
                scope.values.extend(values);
            }
        });
        scopes
    }
}

impl<T> Scopes<T> {
    pub(crate) fn start(&mut self, number: u32, start: u64) {
        let parent = self.open.replace(self.all.len());
        self.all.push(Scope { number, start, end: u64::MAX, parent, values: Vec::new() });
    }

    /// Ends the innermost open scope.
    pub(crate) fn end(&mut self, end: u64) {
        if let Some(scope) = self.innermost_open() {
            scope.end = end;
            self.open = scope.parent;
        }
    }

    pub(crate) fn innermost_open(&mut self) -> Option<&mut Scope<T>> {
        self.all.get_mut(self.open?)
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
