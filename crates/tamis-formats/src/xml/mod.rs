//! Any XML: a row is an outermost element that matches, and its attributes and children are
//! the columns.

pub(crate) mod census;
pub(crate) mod dialect;
mod dtd;
mod grammar;
mod parents;
mod paths;
mod pattern;
pub(crate) mod prolog;
pub(crate) mod scopes;
pub(crate) mod text;
pub(crate) mod vocabulary;

use std::sync::Arc;

use encoding_rs::Encoding;
use tamis_run::{Error, Result, Run};
use tamis_scan::input::Document;
use tamis_scan::{
    Block, Dialect, Entry, Kind, Malformed, NodeId, Spans, Style, TextFormat, TextSource,
};

use census::Census;
use dialect::XmlDialect;
use pattern::{Pattern, Trail, name_matches};
use prolog::{Defaults, Prolog};
use scopes::Heir;
use text::{Entities, name_at};
use vocabulary::{Asked, Content, Mark, Role, Tag, Vocabulary};

pub type XmlSource = TextSource<Xml>;

#[derive(Debug, Clone, Default)]
pub struct Xml {
    /// Names or paths. With none, the repeated element is found, at the cost of one more pass.
    pub row_tags: Vec<String>,
    /// Adds a column with each row's tag.
    pub tag_column: Option<String>,
    /// Children that are lists even where they never repeat.
    pub lists: Vec<String>,
    /// Elements that are name and value pairs: the tag, and where the name and the value are.
    pub keyed: Vec<(String, String, String)>,
    /// Columns from enclosing elements: a name and a path.
    pub parents: Vec<(String, String)>,
    pub html_entities: bool,
}

impl TextFormat for Xml {
    fn name(&self) -> &'static str {
        "XMLSource"
    }

    fn declared_encoding(&self, head: &[u8]) -> Result<Option<&'static Encoding>> {
        prolog::declared_encoding(head)
    }

    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        let prolog = Prolog::read(document, self.html_entities)?;
        let mut rows: Vec<_> = self.row_tags.iter().map(|tag| Pattern::new(tag)).collect();
        if rows.is_empty() {
            let census = Census::take(document, &prolog, run)?;
            rows = match (census.detect(), &census.failure) {
                (Some(paths), _) => paths
                    .into_iter()
                    .map(|segments| Pattern { segments, from_root: true })
                    .collect(),
                (None, Some(failure)) => return Err(failure.clone()),
                (None, None) if census.is_bare() => Vec::new(),
                (None, None) => {
                    return Err(Error::parse("cannot tell which element is a row")
                        .hint(census.candidates()));
                }
            };
        }
        let mut heir = Heir::default();
        if !self.parents.is_empty() {
            heir.inherited = Arc::new(parents::find(document, &prolog, &rows, &self.parents, run)?);
        }
        let lists = self.lists.iter().map(|list| Pattern::new(list)).collect();
        let (options, trail, pairs) = (Arc::new(self.clone()), Trail::default(), Vec::new());
        Ok(XmlDialect::new(
            document,
            &prolog,
            General {
                options,
                rows,
                lists,
                trail,
                heir,
                pairs,
                defaults: Arc::clone(&prolog.defaults),
                defaulted: Vec::new(),
                tag_node: NodeId::SKIP,
            },
        ))
    }
}

#[derive(Debug, Clone, Copy)]
struct Place {
    path: usize,
    /// None outside the rows.
    node: Option<NodeId>,
}

/// A path whose elements are name and value pairs.
#[derive(Debug, Clone, Copy)]
struct Pairs {
    /// Where they are kept as written, and whose columns they become.
    written: NodeId,
    owner: NodeId,
    rule: usize,
}

#[derive(Clone)]
struct General {
    options: Arc<Xml>,
    rows: Vec<Pattern>,
    lists: Vec<Pattern>,
    trail: Trail,
    heir: Heir,
    pairs: Vec<Pairs>,
    defaults: Arc<Defaults>,
    /// Attributes that have a default, with it.
    defaulted: Vec<(NodeId, String)>,
    tag_node: NodeId,
}

impl Vocabulary for General {
    const HAS_TYPED_NUMBERS: bool = true;

    type Meaning = Place;

    fn begin(&mut self, spans: &mut Spans) -> Asked<Place> {
        if let Some(name) = &self.options.tag_column {
            self.tag_node = spans.declare(&format!("^{name}"), Style::Inherited)?;
        }
        self.heir.begin(spans).map(|()| Place { path: 0, node: None })
    }

    fn element(&mut self, parent: Place, tag: &Tag, spans: &mut Spans) -> Asked<Role<Place>> {
        let role = self.role(parent, tag, spans)?;
        for (name, value) in Arc::clone(&self.defaults).get(tag.name).into_iter().flatten() {
            let node = self.attribute(&role, name, spans)?;
            self.defaulted.retain(|(other, _)| *other != node);
            self.defaulted.push((node, value.clone()));
        }
        Ok(role)
    }

    fn finish(&mut self, block: &Block, entities: &Entities, spans: &mut Spans) -> Asked<()> {
        for row in 0..if self.tag_node == NodeId::SKIP { 0 } else { spans.records().len() } {
            let start = spans.records()[row].start + 1;
            let len = name_at(block.text(), start as usize).map_or(0, str::len) as u32;
            spans.add(self.tag_node, Entry { owner: row as u32, start, len, kind: Kind::TEXT });
        }
        self.heir.finish(block, spans);
        self.defaulted.iter().for_each(|(node, value)| spans.fill(*node, value));
        // A pair inside a pair's value must be in place before that value is copied.
        let (mut open, mut counts) = (Vec::new(), vec![0; self.pairs.len()]);
        for at in 0..spans.entries(NodeId::SCRATCH).len() {
            let entry = spans.entries(NodeId::SCRATCH)[at];
            let Mark { number, is_end } = entry.kind.into();
            if !is_end {
                open.push(entry.start);
                continue;
            }
            let (pairs, start) = (self.pairs[number as usize], open.pop().unwrap_or(0));
            self.spread(pairs, counts[number as usize], start, block, entities, spans)
                .map_err(|e| Malformed { at: start as usize, ..e })?;
            counts[number as usize] += 1;
        }
        Ok(())
    }

    fn explain(&self, _: &Document, _: &Prolog) -> Vec<String> {
        let rows: Vec<_> = self.rows.iter().map(|row| row.segments.join("/")).collect();
        let how = if self.options.row_tags.is_empty() { " (detected)" } else { "" };
        vec![format!("format: XML, rows {}{how}", rows.join(", "))]
    }

    fn check_empty(&self, document: &Document, prolog: &Prolog, run: &Run) -> Result<()> {
        let census = Census::take(document, prolog, run)?;
        // With a path, an empty parent is told from a misspelt name.
        let parent_is_there = |row: &Pattern| {
            census.has(|path| row.prefix_ends(row.segments.len().saturating_sub(1), path))
        };
        let nothing_repeats = census.paths.iter().all(|path| path.count <= 1);
        if !census.has_records() || (nothing_repeats && self.rows.iter().all(parent_is_there)) {
            return Ok(());
        }
        Err(Error::parse(format!(
            "row_tag={:?} matches no element",
            self.options.row_tags.join(", ")
        ))
        .hint(census.candidates()))
    }
}

impl General {
    fn role(&mut self, parent: Place, tag: &Tag, spans: &mut Spans) -> Asked<Role<Place>> {
        let names = self.trail.names(parent.path, tag.name);
        let path = self.trail.add(parent.path, tag.name);
        let place = |node| Place { path, node };
        let Some(owner) = parent.node else {
            if !self.rows.iter().any(|row| row.matches(&names)) {
                return Ok(Role::value(place(None), NodeId::SKIP));
            }
            let row = Role::spanning(place(Some(NodeId::ROOT)), NodeId::ROOT, Kind::OBJECT);
            return Ok(Role {
                whole: true,
                content: Content::Children(NodeId::ROOT),
                attributes: NodeId::ROOT,
                ..row
            });
        };
        let rule =
            self.options.keyed.iter().position(|(wanted, ..)| name_matches(wanted, tag.name));
        if let Some(rule) = rule.filter(|_| owner != NodeId::SKIP) {
            let written = spans.child(NodeId::SCRATCH, &path.to_string(), Style::Element)?;
            self.pairs.push(Pairs { written, owner, rule });
            return Ok(Role {
                mark: Some(self.pairs.len() as u32 - 1),
                ..Role::value(place(Some(written)), written)
            });
        }
        let style = if self.lists.iter().any(|list| list.matches(&names)) {
            Style::List
        } else {
            Style::Element
        };
        let node = spans.child(owner, tag.name, style)?;
        Ok(Role::value(place(Some(node)), node))
    }

    /// Makes a column's value of pair number `index`, which starts at `start`.
    fn spread(
        &self,
        pairs: Pairs,
        index: usize,
        start: u32,
        block: &Block,
        entities: &Entities,
        spans: &mut Spans,
    ) -> Asked<()> {
        let (tag, key, value) = &self.options.keyed[pairs.rule];
        let part = |spans: &Spans, wanted: &str| -> Vec<(NodeId, usize)> {
            if wanted == "#text" {
                return vec![(pairs.written, index)];
            }
            let fits = |node: &&NodeId| {
                name_matches(
                    wanted.trim_start_matches('@'),
                    spans.key(**node).trim_start_matches('@'),
                )
            };
            let nodes = spans.children(pairs.written).iter().filter(fits);
            nodes.flat_map(|node| spans.owned_by(*node, index).map(|at| (*node, at))).collect()
        };
        let [(node, at)] = part(spans, key)[..] else {
            return Err(Malformed::new(
                0,
                format!("<{tag}> needs exactly one {key}, which keyed= takes its name from"),
            ));
        };
        let name = spans.entries(node)[at];
        let name = format!("^{}", entities.decoded(&block.bytes[name.range()], name.kind));
        let column = spans.child(pairs.owner, &name, Style::Keyed)?;
        let owner = spans
            .entries(pairs.owner)
            .partition_point(|owner| owner.start <= start)
            .saturating_sub(1);
        let own = spans.entries(pairs.written)[index];
        let has_text = key != "#text"
            && own.kind.has(Kind::TEXT)
            && !block.bytes[own.range()].trim_ascii().is_empty();
        match (value.as_str(), part(spans, value)) {
            ("#text", _) => spans
                .add(column, Entry { owner: owner as u32, ..spans.entries(pairs.written)[index] }),
            (_, values) if values.is_empty() && has_text => {
                let message = format!(
                    "<{tag}> has text but no {value}; in keyed=, \"#text\" names that text"
                );
                return Err(Malformed::new(0, message));
            }
            (_, values) if values.is_empty() => {
                spans.add(column, Entry { owner: owner as u32, start, len: 0, kind: Kind::NULL })
            }
            (_, values) => {
                values.into_iter().try_for_each(|(node, at)| spans.copy(node, at, column, owner))?
            }
        }
        Ok(())
    }
}
