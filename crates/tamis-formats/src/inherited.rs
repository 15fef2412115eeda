//! Columns that rows take from the elements around them, which in JSON are objects and arrays. A
//! pass before the scan finds their values, since one may come long after its rows.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};
use tamis_scan::{Block, Entry, Malformed, NodeId, Spans, Style};

/// An element around rows. There may be millions, so it owns no allocation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Enclosing {
    pub start: u64,
    pub end: u64,
    pub parent: Option<u32>,
}

#[derive(Debug, Clone)]
pub(crate) struct Value {
    /// The number of an enclosing element.
    pub element: u32,
    pub column: u32,
    /// Where it is in [`Inherited::text`].
    pub text: Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Inherited {
    pub names: Vec<String>,
    /// In the order of their starts.
    pub elements: Vec<Enclosing>,
    /// In the order of their elements, by the time that they are read.
    pub values: Vec<Value>,
    pub text: String,
}

impl Inherited {
    pub(crate) fn add(&mut self, element: u32, column: u32, text: &str) {
        // A value that repeats, as a default does, is kept once.
        let latest = self.values.iter().rev().take(self.names.len()).find(|v| v.column == column);
        let same =
            latest.map(|value| value.text.clone()).filter(|at| self.text[at.clone()] == *text);
        let text = same.unwrap_or_else(|| {
            self.text.push_str(text);
            self.text.len() - text.len()..self.text.len()
        });
        self.values.push(Value { element, column, text });
    }

    pub(crate) fn text_of(&self, value: &Value) -> &str {
        &self.text[value.text.clone()]
    }

    /// Orders the values, and refuses two that differ around one row. `parents` has the name and
    /// the path of each column.
    pub(crate) fn settle(&mut self, parents: &[(String, String)]) -> Result<()> {
        self.values.sort_unstable_by_key(|value| (value.element, value.column, value.text.start));
        for (one, other) in self.values.iter().zip(self.values.iter().skip(1)) {
            let (first, second) = (self.text_of(one), self.text_of(other));
            if (one.element, one.column) == (other.element, other.column) && first != second {
                let (name, path) = &parents[one.column as usize];
                let message =
                    format!("{path:?} has several values around one row: {first:?} and {second:?}");
                let hint = phrase!["give ", Remedy::option("parents"), " a path that occurs once"];
                return Err(Error::parse(message).in_column(name).hint(hint));
            }
        }
        Ok(())
    }

    /// Whether these, whose elements never end, give what `other` does to the rows up to `last_row`.
    pub(crate) fn stands_for(&self, other: &Self, last_row: u64) -> bool {
        fn values(all: &Inherited) -> impl Iterator<Item = (u32, u32, &str)> {
            all.values.iter().map(|value| (value.element, value.column, all.text_of(value)))
        }
        let starts = |all: &Self| Vec::from_iter(all.elements.iter().map(|element| element.start));
        self.elements.len() == other.elements.len()
            && other.elements.iter().all(|element| element.end > last_row)
            && starts(self) == starts(other)
            && values(self).eq(values(other))
    }

    fn upward(&self, from: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(from, move |element| self.elements[*element as usize].parent)
    }

    /// The element around `offset`, and the offset up to which that stays so.
    fn innermost(&self, offset: u64) -> (Option<u32>, u64) {
        let started = self.elements.partition_point(|element| element.start <= offset);
        let latest = (started as u32).checked_sub(1);
        let end_of = |element: u32| self.elements[element as usize].end;
        let innermost = self.upward(latest).find(|element| offset < end_of(*element));
        let next = self.elements.get(started).map_or(u64::MAX, |element| element.start);
        (innermost, innermost.map_or(next, |element| next.min(end_of(element))))
    }

    fn values_of(&self, element: u32) -> impl Iterator<Item = &Value> {
        let first = self.values.partition_point(|value| value.element < element);
        self.values[first..].iter().take_while(move |value| value.element == element)
    }

    /// The values of an element and of those around it, from the innermost out.
    fn values_around(&self, innermost: Option<u32>) -> impl Iterator<Item = &Value> {
        self.upward(innermost).flat_map(move |element| self.values_of(element))
    }
}

/// One parser's use of [`Inherited`].
#[derive(Debug, Clone, Default)]
pub(crate) struct InheritedColumns {
    pub inherited: Arc<Inherited>,
    pub nodes: Vec<NodeId>,
}

impl InheritedColumns {
    /// Declares the columns in a style whose keys start with a mark.
    pub(crate) fn begin(&mut self, spans: &mut Spans, style: Style) -> Result<(), Malformed> {
        let declare = |name| spans.declare(&format!("^{name}"), style);
        self.nodes = self.inherited.names.iter().map(declare).collect::<Result<_, Malformed>>()?;
        Ok(())
    }

    /// Takes the values of another document, if they are for the same columns.
    pub(crate) fn adopt(&mut self, other: &Self) -> bool {
        let is_alike = self.inherited.names == other.inherited.names;
        if is_alike {
            self.inherited = Arc::clone(&other.inherited);
        }
        is_alike
    }

    pub(crate) fn finish(&self, block: &Block, spans: &mut Spans) {
        self.finish_with(block, spans, |spans, node, entry, _| spans.add(node, entry));
    }

    /// Calls `add` with each value of each row: its path, its copy in the spans, and its text.
    pub(crate) fn finish_with(
        &self,
        block: &Block,
        spans: &mut Spans,
        mut add: impl FnMut(&mut Spans, NodeId, Entry, &str),
    ) {
        let (all, mut until, mut values) =
            (&*self.inherited, 0, Vec::<(NodeId, Entry, &str)>::new());
        // An outer element's value comes again with each element inside it, and is copied once.
        let mut copied = HashMap::<Range<usize>, Entry>::default();
        for row in 0..if self.nodes.is_empty() { 0 } else { spans.records().len() } {
            let offset = block.offset + u64::from(spans.records()[row].start);
            if offset >= until {
                let innermost;
                (innermost, until) = all.innermost(offset);
                values.clear();
                for value in all.values_around(innermost) {
                    let node = self.nodes[value.column as usize];
                    if node != NodeId::SKIP && values.iter().all(|(other, ..)| *other != node) {
                        let text = all.text_of(value);
                        let copy = copied.entry(value.text.clone());
                        values.push((node, *copy.or_insert_with(|| spans.side_entry(text)), text));
                    }
                }
            }
            for &(node, entry, text) in &values {
                add(spans, node, Entry { owner: row as u32, ..entry }, text);
            }
        }
    }
}
