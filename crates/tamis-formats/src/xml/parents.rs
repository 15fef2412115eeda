//! `parents=`: finds the values of enclosing elements in a pass of its own.

use std::sync::{Arc, Mutex};

use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run, lock};
use tamis_scan::{Entry, NodeId, ParsedBlock, Spans, read_blocks};

use super::dialect::XmlDialect;
use super::inherited::{Enclosing, Inherited};
use super::naming;
use super::nil;
use super::pattern::Pattern;
use super::prolog::Prolog;
use super::text::Entities;
use super::trail::Trail;
use super::vocabulary::{Asked, Mark, Role, Tag, Vocabulary};

/// The key of the path that takes `xsi:nil`. Every other is made of the numbers of columns.
const NIL: &str = "nil";
/// Stands for the element of a value that has none around it.
const NOWHERE: u32 = u32::MAX;

/// A path outside the rows.
#[derive(Debug, Clone, Default)]
struct Outer {
    parent: usize,
    name: String,
    holds_rows: bool,
    /// The columns that the DTD has a value for, unless the element has the attribute.
    defaults: Vec<(u32, String)>,
}

#[derive(Clone)]
struct Finder {
    rows: Vec<Pattern>,
    wanted: Vec<Pattern>,
    trail: Trail,
    /// By their numbers in the trail.
    outer: Arc<Mutex<Vec<Outer>>>,
}

impl Finder {
    fn columns(&self, fits: impl Fn(&Pattern) -> bool) -> Vec<u32> {
        (0..self.wanted.len()).filter(|at| fits(&self.wanted[*at])).map(|at| at as u32).collect()
    }

    fn columns_of_attribute(&self, path: usize, name: &str) -> Vec<u32> {
        self.columns(|wanted| {
            wanted.segments.split_last().is_some_and(|(last, before)| {
                last.matches_attribute(&self.trail, path, name)
                    && wanted.prefix_ends(before.len(), &self.trail, path)
            })
        })
    }
}

/// Where the values of these columns go: a path named by their numbers.
fn node_for(columns: &[u32], spans: &mut Spans) -> Asked<NodeId> {
    if columns.is_empty() {
        return Ok(NodeId::SKIP);
    }
    let numbers: Vec<_> = columns.iter().map(u32::to_string).collect();
    spans.child(NodeId::SCRATCH, &numbers.join(" "), naming::ELEMENT)
}

impl Vocabulary for Finder {
    /// The number of a path outside the rows.
    type Meaning = Option<usize>;

    fn begin(&mut self, _: &mut Spans) -> Asked<Self::Meaning> {
        Ok(Some(0))
    }

    fn depends_on_namespaces(&self) -> bool {
        self.rows.iter().chain(&self.wanted).any(Pattern::names_a_namespace)
    }

    fn element(
        &mut self,
        parent: Self::Meaning,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<Self::Meaning>> {
        let Some(mut parent) = parent else { return Ok(Role::value(None, NodeId::SKIP)) };
        let path = self.trail.add(parent, tag);
        let (trail, mut outer) = (&self.trail, lock(&self.outer));
        outer.push(Outer { parent, name: tag.name.to_owned(), ..Outer::default() });
        if self.rows.iter().any(|row| row.matches(trail, path)) {
            while !std::mem::replace(&mut outer[parent].holds_rows, true) {
                parent = outer[parent].parent;
            }
            return Ok(Role::value(None, NodeId::SKIP));
        }
        for (name, value) in trail.attribute_lists.defaults(tag.name) {
            let columns = self.columns_of_attribute(path, name).into_iter();
            outer[path].defaults.extend(columns.map(|column| (column, value.to_owned())));
        }
        let on_the_way = |wanted: &Pattern| {
            (1..=wanted.segments.len()).any(|count| wanted.prefix_ends(count, trail, path))
        };
        let mark = self.wanted.iter().any(on_the_way).then_some(path as u32);
        let node = node_for(&self.columns(|wanted| wanted.matches(trail, path)), spans)?;
        Ok(Role { mark, whole: node != NodeId::SKIP, ..Role::value(Some(path), node) })
    }

    fn attribute(
        &mut self,
        role: &Role<Self::Meaning>,
        name: &str,
        spans: &mut Spans,
    ) -> Asked<NodeId> {
        let Some(path) = role.meaning else { return Ok(NodeId::SKIP) };
        let columns = self.columns_of_attribute(path, name);
        if columns.is_empty() && role.whole && nil::is_nil_attribute(&self.trail, path, name) {
            return spans.child(NodeId::SCRATCH, NIL, naming::ELEMENT);
        }
        node_for(&columns, spans)
    }
}

/// Gives each value to the nearest marked element around it that holds rows, and keeps only those.
#[derive(Default)]
struct Collector {
    found: Inherited,
    /// For each value, the path of the last element that passed it up; 0 if none did.
    passed_by: Vec<u32>,
    open: Option<u32>,
}

impl Collector {
    fn take(&mut self, block: &ParsedBlock, outer: &[Outer], entities: &Entities) {
        let spans: &Spans = block.spans;
        let text_of = |entry: Entry| entities.text_of(entry, block.text(), spans);
        let nils = spans.find(NodeId::SCRATCH, NIL).map_or(&[][..], |node| spans.entries(node));
        let nils = nils.iter().filter(|entry| nil::is_true(&text_of(**entry)));
        let nils: Vec<u32> = nils.map(|entry| entry.owner).collect();
        // A value's owner is the mark at the start of its element.
        let mut values = Vec::<(Entry, u32)>::new();
        for &node in spans.children(NodeId::SCRATCH) {
            for column in spans.key(node).split(' ').filter_map(|number| number.parse::<u32>().ok())
            {
                values.extend(spans.entries(node).iter().map(|entry| (*entry, column)));
            }
        }
        values.sort_by_key(|(entry, _)| entry.owner);
        let mut rest = values.as_slice();
        for (number, entry) in (0u32..).zip(spans.entries(NodeId::SCRATCH)) {
            let (mark, at) = (Mark::from(entry.kind), block.offset + u64::from(entry.start));
            let path = &outer[mark.number as usize];
            if mark.is_end {
                self.close(mark.number, path.holds_rows, at);
                continue;
            }
            let element = self.found.elements.len() as u32;
            self.found.elements.push(Enclosing { start: at, end: u64::MAX, parent: self.open });
            self.open = Some(element);
            let count = rest.iter().take_while(|(entry, _)| entry.owner <= number).count();
            let (own, later) = rest.split_at(count);
            for (entry, column) in own {
                let text = text_of(*entry);
                if !(text.trim().is_empty() && nils.binary_search(&number).is_ok()) {
                    self.found.add(element, *column, &text);
                }
            }
            for (column, text) in &path.defaults {
                if own.iter().all(|(_, written)| written != column) {
                    self.found.add(element, *column, text);
                }
            }
            self.passed_by.resize(self.found.values.len(), 0);
            rest = later;
        }
    }

    fn close(&mut self, path: u32, holds_rows: bool, end: u64) {
        let Some(element) = self.open else { return };
        let closed = &mut self.found.elements[element as usize];
        (closed.end, self.open) = (end, closed.parent);
        if holds_rows {
            return;
        }
        // Nor does any inside it, so it is the last that is kept, and so are its values.
        self.found.elements.truncate(element as usize);
        let values = self.found.values.iter_mut().zip(&mut self.passed_by).rev();
        for (value, passed_by) in values.take_while(|(value, _)| value.element == element) {
            (value.element, *passed_by) = (self.open.unwrap_or(NOWHERE), path);
        }
    }

    /// The values, and for each column whether it has any.
    fn finish(mut self, outer: &[Outer]) -> (Inherited, Vec<bool>) {
        let mut is_found = vec![false; self.found.names.len()];
        let mut passed_by = self.passed_by.into_iter();
        self.found.values.retain(|value| {
            // An empty group passes its values up before any row shows that it is a group.
            let is_of_empty_group =
                passed_by.next().is_some_and(|path| path != 0 && outer[path as usize].holds_rows);
            is_found[value.column as usize] |= is_of_empty_group || value.element != NOWHERE;
            !is_of_empty_group && value.element != NOWHERE
        });
        self.found
            .values
            .sort_unstable_by_key(|value| (value.element, value.column, value.text.start));
        (self.found, is_found)
    }
}

pub(super) fn find(
    document: &Document,
    prolog: &Prolog,
    rows: &[Pattern],
    parents: &[(String, String)],
    run: &Run,
) -> Result<Inherited> {
    let outer = Arc::new(Mutex::new(vec![Outer::default()]));
    let finder = Finder {
        rows: rows.to_vec(),
        wanted: parents.iter().map(|(_, path)| Pattern::new(path)).collect(),
        trail: Trail::new(&prolog.attribute_lists),
        outer: Arc::clone(&outer),
    };
    let mut collector = Collector::default();
    collector.found.names = parents.iter().map(|(name, _)| name.clone()).collect();
    read_blocks(document, XmlDialect::new(document, prolog, finder), run, |block| {
        collector.take(block, &lock(&outer), &prolog.entities);
        Ok(true)
    })?;

    let outer = lock(&outer);
    let (inherited, is_found) = collector.finish(&outer);
    for (one, other) in inherited.values.iter().zip(inherited.values.iter().skip(1)) {
        let (first, second) = (inherited.text_of(one), inherited.text_of(other));
        if (one.element, one.column) == (other.element, other.column) && first != second {
            let (name, path) = &parents[one.column as usize];
            let message =
                format!("{path:?} has several values around one row: {first:?} and {second:?}");
            return Err(Error::parse(message).in_column(name).hint(phrase![
                "give ",
                Remedy::option("parents"),
                " a path that occurs once"
            ]));
        }
    }
    if let Some(column) = is_found.iter().position(|is_found| !is_found && outer[0].holds_rows) {
        let around = outer.iter().skip(1).filter(|path| path.holds_rows);
        let around: Vec<_> = around.map(|path| path.name.as_str()).collect();
        return Err(Error::plan(phrase![
            Remedy::option("parents"),
            format!(" finds nothing at {:?}", parents[column].1)
        ])
        .hint(format!(
            "give every step down from an element that encloses the rows: {}",
            around.join(", ")
        )));
    }
    Ok(inherited)
}
