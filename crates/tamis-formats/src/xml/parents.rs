//! `parents=`: finds the values of enclosing elements in the document's outline.

use std::ops::ControlFlow;
use std::sync::Mutex;

use foldhash::HashSet;
use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run, lock};
use tamis_scan::{Block, ElementMark, NodeId, Spans};

use super::naming;
use super::nil;
use super::outline::{Outliner, SmallOutlines, Summary, outline};
use super::paths::DOCUMENT;
use super::pattern::Pattern;
use super::prolog::Prolog;
use super::scopes::{Occurrence, ScopeEvent, ScopeEvents, visit_marks};
use super::text::Entities;
use super::trail::{MergedTrail, Trail};
use super::vocabulary::{Asked, Role, Tag, Vocabulary};
use crate::inherited::{Enclosing, Inherited};

/// The key of the path that takes `xsi:nil`. Every other is made of the numbers of columns.
const NIL: &str = "nil";
/// Stands for the element of a value that has none around it.
const NOWHERE: u32 = u32::MAX;

/// The path of a row, or one outside the rows.
#[derive(Debug, Clone, Default)]
struct Outer {
    is_row: bool,
    /// The columns that the DTD has a value for, unless the element has the attribute.
    defaults: Vec<(u32, String)>,
}

/// Where a value belongs.
#[derive(Clone, Copy)]
struct Place {
    column: u32,
    is_nil: bool,
}

/// Marks the rows, and the elements on the way to a wanted value, with the numbers of their paths.
#[derive(Clone)]
struct Finder {
    rows: Vec<Pattern>,
    wanted: Vec<Pattern>,
    trail: Trail,
    /// By their numbers in the trail.
    outer: Vec<Outer>,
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

/// Whether the element at `path` is on the way to a wanted value.
pub(super) fn leads_to_any(wanted: &[Pattern], trail: &Trail, path: usize) -> bool {
    wanted
        .iter()
        .any(|one| (1..=one.segments.len()).any(|count| one.prefix_ends(count, trail, path)))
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

    fn element(
        &mut self,
        parent: Self::Meaning,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<Self::Meaning>> {
        let Some(parent) = parent else { return Ok(Role::value(None, NodeId::SKIP)) };
        let path = self.trail.add(parent, tag);
        let trail = &self.trail;
        if self.rows.iter().any(|row| row.matches(trail, path)) {
            self.outer.push(Outer { is_row: true, defaults: Vec::new() });
            let mark = Some(path as u32);
            return Ok(Role { mark, starts_record: true, ..Role::value(None, NodeId::SKIP) });
        }
        let mut defaults = Vec::new();
        for (name, value) in trail.attribute_lists.defaults(tag.name) {
            let columns = self.columns_of_attribute(path, name).into_iter();
            defaults.extend(columns.map(|column| (column, value.to_owned())));
        }
        self.outer.push(Outer { is_row: false, defaults });
        let mark = leads_to_any(&self.wanted, trail, path).then_some(path as u32);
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

/// The columns of a path from [`node_for`].
fn columns_of(node: NodeId, spans: &Spans) -> impl Iterator<Item = u32> {
    spans.key(node).split(' ').filter_map(|number| number.parse().ok())
}

impl Outliner for Finder {
    /// A row has only its start.
    type Found = ScopeEvents<Place>;

    fn add_block(
        &self,
        found: &mut Self::Found,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark> {
        let text_of = |value: &Occurrence| entities.text_of(value.entry, block.text(), spans);
        let nil_node = spans.find(NodeId::SCRATCH, NIL);
        let says_nil =
            |value: &Occurrence| Some(value.node) == nil_node && nil::is_true(&text_of(value));
        let mut last_row = None;
        visit_marks(spans, |mark, values| {
            let path = &self.outer[mark.number as usize];
            // One row shows as well as many that the paths above it hold rows.
            if path.is_row && (mark.is_end || last_row.replace(mark.number) == Some(mark.number)) {
                return;
            }
            found.add_mark(mark, block.offset);
            if mark.is_end {
                return;
            }
            for value in values {
                let text = text_of(value);
                let is_nil = text.trim().is_empty() && values.iter().any(says_nil);
                for column in columns_of(value.node, spans) {
                    found.add_value(Place { column, is_nil }, &text);
                }
            }
            for (column, text) in &path.defaults {
                let mut written = values.iter().flat_map(|value| columns_of(value.node, spans));
                if written.all(|written| written != *column) {
                    found.add_value(Place { column: *column, is_nil: false }, text);
                }
            }
        });
        ControlFlow::Continue(())
    }
}

/// Gives each value to the nearest marked element around it that holds rows, and keeps only those.
#[derive(Default)]
struct Collector {
    found: Inherited,
    /// For each value, the path of the last element that passed it up; 0 if none did.
    passed_by: Vec<u32>,
    open: Option<u32>,
    /// For each path, whether a row has been met below it so far.
    holds_rows: Vec<bool>,
    /// They are found, even if they never have a value.
    nil_columns: HashSet<u32>,
    first_row: Option<u64>,
}

impl Collector {
    /// `path_of` turns a number of the finder's into one of `trail`.
    fn add(
        &mut self,
        found: ScopeEvents<Place>,
        outer: &[Outer],
        trail: &Trail,
        path_of: impl Fn(u32) -> usize,
    ) {
        self.holds_rows.resize(trail.len(), false);
        for event in found.events {
            match event {
                ScopeEvent::Start { number, offset } if outer[number as usize].is_row => {
                    self.first_row.get_or_insert(offset);
                    self.note_row(trail, path_of(number));
                }
                ScopeEvent::Start { offset, .. } => {
                    let parent = self.open.replace(self.found.elements.len() as u32);
                    self.found.elements.push(Enclosing { start: offset, end: u64::MAX, parent });
                }
                ScopeEvent::End { number, offset } => self.close(path_of(number), offset),
                ScopeEvent::Value { key: Place { column, is_nil: true }, .. } => {
                    self.nil_columns.insert(column);
                }
                ScopeEvent::Value { key: Place { column, .. }, text } => {
                    self.found.add(self.open.unwrap_or(NOWHERE), column, &found.text[text]);
                    self.passed_by.push(0);
                }
            }
        }
    }

    fn take_all(
        mut self,
        summaries: impl Iterator<Item = Result<Summary<Finder>>>,
    ) -> Result<FoundParents> {
        let mut merged = MergedTrail::default();
        for summary in summaries {
            let Summary { found, vocabulary: finder } = summary?;
            let paths = merged.merge(finder.trail);
            self.add(found, &finder.outer, &merged.trail, |number| paths[number as usize]);
        }
        Ok(self.finish(&merged.trail))
    }

    fn note_row(&mut self, trail: &Trail, path: usize) {
        self.holds_rows[DOCUMENT] = true;
        for above in trail.upward(path).skip(1) {
            self.holds_rows[above] = true;
        }
    }

    fn close(&mut self, path: usize, end: u64) {
        let Some(element) = self.open else { return };
        let closed = &mut self.found.elements[element as usize];
        (closed.end, self.open) = (end, closed.parent);
        if self.holds_rows[path] {
            return;
        }
        // Nor does any inside it, so it is the last that is kept, and so are its values.
        self.found.elements.truncate(element as usize);
        let values = self.found.values.iter_mut().zip(&mut self.passed_by).rev();
        for (value, passed_by) in values.take_while(|(value, _)| value.element == element) {
            (value.element, *passed_by) = (self.open.unwrap_or(NOWHERE), path as u32);
        }
    }

    fn finish(mut self, trail: &Trail) -> FoundParents {
        let mut is_found = vec![false; self.found.names.len()];
        self.nil_columns.iter().for_each(|column| is_found[*column as usize] = true);
        let mut passed_by = self.passed_by.into_iter();
        self.found.values.retain(|value| {
            // An empty group passes its values up before any row shows that it is a group.
            let is_of_empty_group =
                passed_by.next().is_some_and(|path| path != 0 && self.holds_rows[path as usize]);
            is_found[value.column as usize] |= is_of_empty_group || value.element != NOWHERE;
            !is_of_empty_group && value.element != NOWHERE
        });
        let has_rows = self.holds_rows.first() == Some(&true);
        let around = (1..self.holds_rows.len()).filter(|path| self.holds_rows[*path]);
        let mut seen = HashSet::default();
        let names = around.map(|path| trail.name(path)).filter(|name| seen.insert(*name));
        let around_rows =
            (has_rows && is_found.contains(&false)).then(|| names.collect::<Vec<_>>().join(", "));
        FoundParents { inherited: self.found, is_found, around_rows, first_row: self.first_row }
    }
}

/// What one document has at the paths of `parents=`.
pub(super) struct FoundParents {
    pub inherited: Inherited,
    /// For each column, whether it has any value.
    pub is_found: Vec<bool>,
    /// The names of the elements that enclose its rows, if it has rows and lacks a column.
    pub around_rows: Option<String>,
    /// Where its first row starts.
    first_row: Option<u64>,
}

/// Finds `parents=` in any number of documents.
pub(super) struct Parents {
    rows: Vec<Pattern>,
    wanted: Vec<Pattern>,
    /// The name and the path of each column.
    columns: Vec<(String, String)>,
    /// Those that no thread is using.
    spare: Mutex<Vec<SmallOutlines<Finder>>>,
}

impl Parents {
    pub(super) fn new(
        rows: &[Pattern],
        columns: &[(String, String)],
        first: &Document,
    ) -> Result<Self> {
        let wanted = Self::patterns(columns, first)?;
        Ok(Self { rows: rows.to_vec(), wanted, columns: columns.to_vec(), spare: Mutex::default() })
    }

    pub(super) fn patterns(columns: &[(String, String)], first: &Document) -> Result<Vec<Pattern>> {
        Pattern::for_input(columns.iter().map(|(_, path)| Pattern::new(path)), first)
    }

    pub(super) fn find(
        &self,
        document: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<FoundParents> {
        let finder = || self.finder(prolog);
        let mut collector = self.collector();
        let mut found = if SmallOutlines::<Finder>::suit(document, prolog, run) {
            let spare = lock(&self.spare).pop().filter(|outlines| outlines.fit(prolog));
            let new = || SmallOutlines::new(document, prolog, finder(), run);
            let mut outlines = spare.map_or_else(new, Ok)?;
            let events = outlines.read(document, prolog, run)?;
            let Finder { outer, trail, .. } = outlines.vocabulary();
            collector.add(events, outer, trail, |number| number as usize);
            let found = collector.finish(trail);
            lock(&self.spare).extend(Some(outlines).filter(SmallOutlines::is_worth_keeping));
            found
        } else {
            collector.take_all(outline(document, prolog, finder(), run))?
        };
        found.inherited.settle(&self.columns).map(|()| found)
    }

    fn finder(&self, prolog: &Prolog) -> Finder {
        Finder {
            rows: self.rows.clone(),
            wanted: self.wanted.clone(),
            trail: Trail::new(&prolog.attribute_lists),
            outer: vec![Outer::default()],
        }
    }

    fn collector(&self) -> Collector {
        let mut collector = Collector::default();
        collector.found.names = self.columns.iter().map(|(name, _)| name.clone()).collect();
        collector
    }

    /// The values in a document that starts with `head`, and the offset of its first row. None
    /// unless they are all there, around rows that are still going on where `head` ends.
    pub(super) fn guess(
        &self,
        head: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<Option<(Inherited, u64)>> {
        // It ends in the error of a document that is cut short.
        let summaries = outline(head, prolog, self.finder(prolog), run).take_while(Result::is_ok);
        let FoundParents { mut inherited, is_found, first_row, .. } =
            self.collector().take_all(summaries)?;
        run.check()?;
        let is_clear = !is_found.contains(&false)
            && inherited.elements.iter().all(|element| element.end == u64::MAX)
            && inherited.settle(&self.columns).is_ok();
        Ok(first_row.filter(|_| is_clear).map(|first_row| (inherited, first_row)))
    }

    /// Refuses a column that is not found, in an input that has rows.
    pub(super) fn check_found(&self, is_found: &[bool], around_rows: Option<&str>) -> Result<()> {
        let missing = is_found.iter().position(|is_found| !is_found);
        let Some((column, around)) = missing.zip(around_rows) else { return Ok(()) };
        Err(Error::plan(phrase![
            Remedy::option("parents"),
            format!(" finds nothing at {:?}", self.columns[column].1)
        ])
        .hint(phrase![
            format!("give every step down from an element that encloses the rows: {around}. If the rows are other elements, name them with "),
            Remedy::option("row_tag")
        ]))
    }
}
