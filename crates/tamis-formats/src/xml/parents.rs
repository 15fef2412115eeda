//! `parents=`: finds the values of enclosing elements in a pass of its own.

use std::sync::{Arc, Mutex};

use tamis_run::{Error, Result, Run, lock};
use tamis_scan::input::Document;
use tamis_scan::{NodeId, Spans, Style, read_blocks};

use super::dialect::XmlDialect;
use super::pattern::{Pattern, Trail, name_matches};
use super::prolog::Prolog;
use super::scopes::{Inherited, Scopes};
use super::vocabulary::{Asked, Role, Tag, Vocabulary};

/// A path outside the rows.
#[derive(Debug, Clone, Default)]
struct Outer {
    parent: usize,
    names: Vec<String>,
    holds_rows: bool,
}

#[derive(Clone)]
struct Finder {
    rows: Vec<Pattern>,
    wanted: Vec<Pattern>,
    trail: Trail,
    outer: Arc<Mutex<Vec<Outer>>>,
}

impl Finder {
    /// Where the values of the patterns that `fits` go: a path named by their numbers.
    fn node(&self, fits: impl Fn(&Pattern) -> bool, spans: &mut Spans) -> Asked<NodeId> {
        let columns: Vec<_> = (0..self.wanted.len())
            .filter(|at| fits(&self.wanted[*at]))
            .map(|at| at.to_string())
            .collect();
        if columns.is_empty() {
            Ok(NodeId::SKIP)
        } else {
            spans.child(NodeId::SCRATCH, &columns.join(" "), Style::Element)
        }
    }
}

impl Vocabulary for Finder {
    /// The number of a path outside the rows.
    type Meaning = Option<usize>;

    fn begin(&mut self, _: &mut Spans) -> Asked<Self::Meaning> {
        Ok(Some(0))
    }

    fn element(
        &mut self,
        parent: Self::Meaning,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<Self::Meaning>> {
        let Some(mut parent) = parent else { return Ok(Role::value(None, NodeId::SKIP)) };
        let (names, mut outer) = (self.trail.names(parent, tag.name), lock(&self.outer));
        if self.rows.iter().any(|row| row.matches(&names)) {
            while !std::mem::replace(&mut outer[parent].holds_rows, true) {
                parent = outer[parent].parent;
            }
            return Ok(Role::value(None, NodeId::SKIP));
        }
        let path = self.trail.add(parent, tag.name);
        let on_the_way = |wanted: &Pattern| {
            (1..=wanted.segments.len()).any(|count| wanted.prefix_ends(count, &names))
        };
        let mark = self.wanted.iter().any(on_the_way).then_some(path as u32);
        let node = self.node(|wanted| wanted.matches(&names), spans)?;
        outer.push(Outer { parent, names, holds_rows: false });
        Ok(Role { mark, whole: node != NodeId::SKIP, ..Role::value(Some(path), node) })
    }

    fn attribute(
        &mut self,
        role: &Role<Self::Meaning>,
        name: &str,
        spans: &mut Spans,
    ) -> Asked<NodeId> {
        let Some(path) = role.meaning else { return Ok(NodeId::SKIP) };
        let names = &lock(&self.outer)[path].names;
        let fits = |wanted: &Pattern| match wanted.segments.split_last() {
            Some((last, before)) => {
                name_matches(last.trim_start_matches('@'), name)
                    && wanted.prefix_ends(before.len(), names)
            }
            None => false,
        };
        self.node(fits, spans)
    }
}

pub(super) fn find(
    document: &Document,
    prolog: &Prolog,
    rows: &[Pattern],
    parents: &[(String, String)],
    run: &Run,
) -> Result<Inherited> {
    let wanted = parents.iter().map(|(_, path)| Pattern::new(path)).collect();
    let outer = Arc::new(Mutex::new(vec![Outer::default()]));
    let finder =
        Finder { rows: rows.to_vec(), wanted, trail: Trail::default(), outer: Arc::clone(&outer) };
    let mut found = Scopes::<(Arc<str>, Box<str>)>::default();
    read_blocks(document, XmlDialect::new(document, prolog, finder), run, |block| {
        found.extend(block.offset, block.spans, |node, index| {
            let entry = block.spans.entries(node)[index];
            (
                Arc::clone(block.spans.key(node)),
                prolog.entities.decoded(&block.text()[entry.range()], entry.kind).into(),
            )
        });
        Ok(true)
    })?;

    // A value belongs to the nearest element above it that holds rows.
    let (outer, mut scopes) = (lock(&outer), found.emptied::<(usize, Box<str>)>());
    let mut used = vec![!outer[0].holds_rows; parents.len()];
    for (at, scope) in found.all.iter().enumerate() {
        let Some(home) = found
            .upward(Some(at))
            .find(|scope| outer[found.all[*scope].number as usize].holds_rows)
        else {
            continue;
        };
        for (columns, text) in &scope.values {
            for column in columns.split(' ').filter_map(|column| column.parse::<usize>().ok()) {
                let values = &mut scopes.all[home].values;
                match values.iter().find(|(other, _)| *other == column) {
                    Some((_, other)) if other != text => {
                        let message = format!(
                            "{:?} has several values around one row: {other:?} and {text:?}",
                            parents[column].1
                        );
                        return Err(Error::parse(message)
                            .in_column(&parents[column].0)
                            .hint("give parents= a path that occurs once"));
                    }
                    Some(_) => {}
                    None => values.push((column, text.clone())),
                }
                used[column] = true;
            }
        }
    }
    if let Some(column) = used.iter().position(|used| !used) {
        let around = outer
            .iter()
            .filter(|path| path.holds_rows)
            .filter_map(|path| path.names.last().map(String::as_str));
        return Err(Error::plan(format!("parents= finds nothing at {:?}", parents[column].1))
            .hint(format!(
                "give every step down from an element that encloses the rows: {}",
                around.collect::<Vec<_>>().join(", ")
            )));
    }
    Ok(Inherited { names: parents.iter().map(|(name, _)| name.clone()).collect(), scopes })
}
