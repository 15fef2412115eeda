//! The vocabulary of any XML: a row is an outermost element that matches, and its attributes and
//! children are the columns.

use std::sync::Arc;

use tamis_error::{Phrase, PhrasePart, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Block, Kind, NodeId, Prepare, Several, Spans, always};

use super::census::Census;
use super::dialect::XmlDialect;
use super::findings::{Findings, Watch};
use super::keyed::{Pairs, Spreader};
use super::largest::Largest;
use super::namespaces::Namesakes;
use super::naming;
use super::nil;
use super::pattern::Pattern;
use super::prolog::Prolog;
use super::slips::{self, MetNames};
use super::spelling::Spelling;
use super::tag_column::{TagColumn, tag_of};
use super::text::Entities;
use super::text::local_name;
use super::trail::Trail;
use super::vocabulary::{Asked, Content, Role, Tag, Vocabulary};
use super::xsd::{self, Constraint};
use super::{Xml, several};
use crate::inherited::InheritedColumns;
use tamis_scan::DeclaredShape;
use tamis_scan::TextFormat;

#[derive(Debug, Clone, Copy)]
pub(super) struct ElementContext {
    path: usize,
    /// None outside the rows.
    node: Option<NodeId>,
    /// How far below its row it is.
    depth: usize,
    /// Its type in the schema, if there is one and it knows the element.
    of_type: Option<usize>,
}

/// An attribute that the DTD has a value for.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Defaulted {
    element: String,
    node: NodeId,
    value: String,
}

#[derive(Clone)]
pub(super) struct General {
    options: Arc<Xml>,
    rows: Vec<Pattern>,
    /// What detection has found outside the rows.
    outside: Arc<[String]>,
    lists: Vec<Pattern>,
    keyed: Vec<Pattern>,
    namesakes: Namesakes,
    /// None where a misspelt tag would leave no rows, and so cannot go unnoticed.
    met: Option<MetNames>,
    trail: Trail,
    inherited_columns: InheritedColumns,
    watch: Option<Arc<Watch>>,
    spelling: Arc<Spelling>,
    tag_column: TagColumn,
    pairs: Vec<Pairs>,
    defaulted: Vec<Defaulted>,
    /// The paths of `xsi:nil`.
    nils: Vec<NodeId>,
    constraints: Vec<Constraint>,
}

impl Vocabulary for General {
    const HAS_TYPED_NUMBERS: bool = true;

    type Meaning = ElementContext;

    fn begin(&mut self, spans: &mut Spans) -> Asked<ElementContext> {
        if let Some(name) = &self.options.tag_column {
            self.tag_column = TagColumn::at(spans.declare(&format!("^{name}"), naming::INHERITED)?);
        }
        self.inherited_columns.begin(spans, naming::INHERITED).map(|()| ElementContext {
            path: 0,
            node: None,
            depth: 0,
            of_type: self.options.xsd.as_ref().map(|_| 0),
        })
    }

    fn element(
        &mut self,
        parent: ElementContext,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<ElementContext>> {
        if let Some(met) = &self.met {
            met.add(tag.name);
        }
        let role = self.role(parent, tag, spans)?;
        let attribute_lists = Arc::clone(&self.trail.attribute_lists);
        for (name, value) in attribute_lists.defaults(tag.name) {
            let node = self.attribute(&role, name, spans)?;
            let defaulted =
                Defaulted { element: tag.name.to_owned(), node, value: value.to_owned() };
            if node != NodeId::SKIP && !self.defaulted.contains(&defaulted) {
                self.defaulted.push(defaulted);
            }
        }
        Ok(role)
    }

    fn attribute(
        &mut self,
        role: &Role<ElementContext>,
        name: &str,
        spans: &mut Spans,
    ) -> Asked<NodeId> {
        let ElementContext { path, node: Some(owner), depth, of_type } = role.meaning else {
            return Ok(NodeId::SKIP);
        };
        if depth > 0 && nil::is_nil_attribute(&self.trail, path, name) {
            let node = spans.child(owner, &format!("@{name}"), naming::ATTRIBUTE)?;
            if node != NodeId::SKIP && !self.nils.contains(&node) {
                self.nils.push(node);
            }
            return Ok(node);
        }
        if depth == 0 {
            self.options.check_not_added(self.options.namespaces.shown(name))?;
        }
        let mut key = self.options.namespaces.attribute_key(&self.trail, path, name);
        if let Some((xsd, of_type)) = self.options.xsd.as_ref().zip(of_type) {
            let namespace = self.trail.attribute_namespace(path, name);
            match xsd.attribute(of_type, self.trail.name(path), namespace, name)? {
                Some(member) => key = member.path(true).0,
                // Where a wildcard lets it in, `xsi:type` is what says how to read the value.
                None if xsd.0[of_type].takes_other_attributes && local_name(name) == "type" => {}
                None if xsd::is_for_validators(namespace) => return Ok(NodeId::SKIP),
                None => {}
            }
        }
        let node = spans.child(owner, &key, naming::ATTRIBUTE)?;
        self.namesakes.add(node, spans);
        Ok(node)
    }

    fn finish(&mut self, block: &Block, entities: &Entities, spans: &mut Spans) -> Asked<()> {
        self.watch.iter().for_each(|watch| watch.look_at(block, spans));
        self.tag_column.fill(self.options.namespaces, block, spans);
        self.inherited_columns.finish(block, spans);
        for Defaulted { element, node, value } in &self.defaulted {
            // Rows of several tags share their columns, but not their defaults.
            let is_of_rows = spans.parent(*node) == NodeId::ROOT;
            spans.fill(*node, value, |owner| {
                // One that has begun in an earlier block, or only stands for one, has had its own.
                let is_old = owner.kind.has(Kind::CONTINUED) || (!is_of_rows && owner.start == 0);
                !is_old && (!is_of_rows || tag_of(owner, block) == element.as_str())
            });
        }
        self.nils.iter().for_each(|node| nil::apply(*node, block, entities, spans));
        self.namesakes.flag(spans)?;
        let broken =
            self.constraints.iter().filter_map(|own| own.check(block, entities, spans).err());
        broken.min_by_key(|failure| failure.at).map_or(Ok(()), Err)?;
        let Self { options, spelling, trail, .. } = &*self;
        Spreader { options, spelling, trail, block, entities }.spread_all(&self.pairs, spans)
    }

    fn makes_fragments(&self) -> bool {
        self.options.makes_fragments()
    }

    fn note_earlier_element(&mut self, node: NodeId, spans: &Spans) {
        self.namesakes.add(node, spans);
    }

    fn record_name(&self) -> Option<String> {
        let [row] = &self.rows[..] else { return None };
        Some(local_name(&row.segments.last()?.name).to_owned()).filter(|name| name != "*")
    }

    fn declared_shape(&self, document: &Document) -> Option<DeclaredShape> {
        Some(self.options.xsd.as_ref()?.shape(&self.rows, document))
    }

    fn adopt(&mut self, other: &Self) -> bool {
        self.rows == other.rows && self.inherited_columns.adopt(&other.inherited_columns)
    }

    fn explain(&self, _: &Document, _: &Prolog) -> Vec<Phrase> {
        let mut line = vec![PhrasePart::from("format: XML, rows ")];
        for (at, row) in self.rows.iter().map(Pattern::to_string).enumerate() {
            if at > 0 {
                line.push(", ".into());
            }
            // As a remedy, so that a program can pass on what was detected.
            line.push(Remedy::setting("row_tag", row.as_str()).worded(row).into());
        }
        if self.options.document_rows.is_some() {
            line.push(" (each document)".into());
        } else if self.options.row_tags.is_empty() {
            line.push(" (detected)".into());
        }
        let mut lines = vec![line.into_iter().collect()];
        let sure = self.watch.as_ref().and_then(|watch| watch.guess.sure());
        let outside = sure.map_or(&self.outside, |sure| &sure.rows.outside);
        if !outside.is_empty() {
            lines.push(phrase!["outside the rows, and not read: ", outside.join(", ")]);
        }
        lines
    }

    fn correction(
        &self,
        read: Option<u64>,
        document: &Document,
        prolog: &Prolog,
        all: &Several,
    ) -> Result<Option<Prepare>> {
        let (Some(watch), options) = (&self.watch, &*self.options) else { return Ok(None) };
        if all.stored().len() > 1 {
            let find =
                || Ok(Findings::among(&Largest::of(all, options.rules())?)?.unwrap_or_default());
            let Some(sure) = watch.correction(read, find)? else { return Ok(None) };
            return several::prepare_with(options, &sure, None, all);
        }
        let find = || Findings::in_whole(options, document, prolog, all.run());
        let Some(sure) = watch.correction(read, find)? else { return Ok(None) };
        let general = Self::new(options, &sure, None, document, prolog)?;
        Ok(Some(always(XmlDialect::new(document, prolog, general))))
    }

    fn check_whole(&self, document: &Document, prolog: &Prolog, run: &Run) -> Result<()> {
        self.check_slips(|| Census::take(document, prolog, run))
    }

    fn check_all(&self, all: &Several) -> Result<()> {
        self.check_slips(|| Ok(Largest::of(all, self.options.rules())?.census_of_roots()))
    }

    fn check_empty(&self, document: &Document, prolog: &Prolog, run: &Run) -> Result<()> {
        if self.options.row_tags.is_empty() {
            return Ok(());
        }
        let census = Census::take(document, prolog, run)?;
        // With a path, an empty parent is told from a misspelt name.
        let parent_is_there = |row: &Pattern| {
            let (row, count) = (row.in_any_namespace(), row.segments.len().saturating_sub(1));
            (1..census.paths.len()).any(|path| row.prefix_ends(count, &census.trail, path))
        };
        let nothing_repeats = census.paths.iter().all(|path| path.count <= 1);
        if !census.has_records() || (nothing_repeats && self.rows.iter().all(parent_is_there)) {
            return slips::check_tags(&self.rows, &[], &census);
        }
        let given = Remedy::setting("row_tag", self.options.row_tags.join(", ").as_str());
        Err(Error::parse(phrase![given, " matches no element"]).hint(census.candidates()))
    }
}

impl General {
    pub(super) fn new(
        options: &Xml,
        findings: &Findings,
        watch: Option<Watch>,
        first: &Document,
        prolog: &Prolog,
    ) -> Result<Self> {
        // A dot may be part of a name, or stand between two.
        let dotted = options.lists.iter().filter_map(|list| Pattern::dotted(list));
        let lists = options.lists.iter().map(|list| Pattern::new(list)).chain(dotted);
        let keyed = options.keyed.iter().map(|(tag, ..)| Pattern::new(tag));
        Ok(Self {
            options: Arc::new(options.clone()),
            rows: findings.rows.patterns.clone(),
            outside: Arc::clone(&findings.rows.outside),
            lists: Pattern::for_input(lists, first)?,
            keyed: Pattern::for_input(keyed, first)?,
            namesakes: Namesakes::default(),
            met: (options.row_tags.len() > 1 || !options.keyed.is_empty()).then(MetNames::default),
            trail: Trail::new(&prolog.attribute_lists),
            inherited_columns: InheritedColumns {
                inherited: Arc::clone(&findings.inherited),
                nodes: Vec::new(),
            },
            watch: watch.map(Arc::new),
            spelling: Arc::new(Spelling::of(first, options)?),
            tag_column: TagColumn::at(NodeId::SKIP),
            pairs: Vec::new(),
            defaulted: Vec::new(),
            nils: Vec::new(),
            constraints: Vec::new(),
        })
    }

    /// Only takes the census if the parsers have met a name that is like a missing one.
    fn check_slips(&self, census: impl FnOnce() -> Result<Census>) -> Result<()> {
        match &self.met {
            Some(met) if met.suggest_a_slip(&self.rows) || met.suggest_a_slip(&self.keyed) => {
                slips::check_tags(&self.rows, &self.keyed, &census()?)
            }
            _ => Ok(()),
        }
    }

    /// For one of several documents.
    pub(super) fn for_document(
        &self,
        inherited_columns: InheritedColumns,
        prolog: &Prolog,
    ) -> Self {
        let trail = Trail::new(&prolog.attribute_lists);
        Self { inherited_columns, trail, ..self.clone() }
    }

    fn role(
        &mut self,
        parent: ElementContext,
        tag: &Tag,
        spans: &mut Spans,
    ) -> Asked<Role<ElementContext>> {
        let path = self.trail.add(parent.path, tag);
        let options = Arc::clone(&self.options);
        let mut member = None;
        if let Some((xsd, owner)) = options.xsd.as_ref().zip(parent.of_type) {
            let above = (parent.path != 0).then(|| self.trail.name(parent.path));
            member = xsd.child(owner, above, self.trail.namespace(path), tag.name)?;
        }
        let of_type = member.map(|member| member.of_type);
        let constraint = |node, is_single| {
            let is_without_text = options.xsd.as_ref()?.0[of_type?].text.is_none();
            Some(Constraint { node, element: tag.name.to_owned(), is_single, is_without_text })
        };
        let matches = |pattern: &Pattern| pattern.matches(&self.trail, path);
        let Some(owner) = parent.node else {
            if !self.rows.iter().any(matches) {
                let role = Role::value(ElementContext { path, of_type, ..parent }, NodeId::SKIP);
                let mark = self.watch.as_ref().and_then(|watch| watch.mark(&self.trail, path));
                return Ok(Role { mark, ..role });
            }
            self.constrain(constraint(NodeId::ROOT, false));
            let place = ElementContext { path, node: Some(NodeId::ROOT), depth: 0, of_type };
            let respelt = self.spelling.respelt(tag.name, self.trail.namespace(path), false);
            return Ok(Role {
                mark: respelt.map(|name| self.tag_column.mark_for(name)),
                whole: true,
                starts_record: true,
                content: Content::Children(NodeId::ROOT),
                attributes: NodeId::ROOT,
                ..Role::spanning(place, NodeId::ROOT, Kind::OBJECT)
            });
        };
        let value = |node| {
            Role::value(
                ElementContext { path, node: Some(node), depth: parent.depth + 1, of_type },
                node,
            )
        };
        if owner != NodeId::SKIP
            && let Some(rule) = self.keyed.iter().position(matches)
        {
            let written = spans.child(NodeId::SCRATCH, &path.to_string(), naming::ELEMENT)?;
            self.pairs.push(Pairs { written, owner, rule, path });
            return Ok(Role { mark: Some(self.pairs.len() as u32 - 1), ..value(written) });
        }
        if parent.depth == 0 {
            self.options.check_not_added(self.options.namespaces.shown(tag.name))?;
        }
        let style = if self.lists.iter().any(matches) { naming::LIST } else { naming::ELEMENT };
        let key = self.options.namespaces.element_key(&self.trail, path);
        let (key, style) = member.map_or((key, style), |member| member.path(false));
        let node = spans.child(owner, &key, style)?;
        self.namesakes.add(node, spans);
        self.constrain(constraint(node, style == naming::ELEMENT));
        Ok(value(node))
    }

    fn constrain(&mut self, constraint: Option<Constraint>) {
        let is_new = |new: &Constraint| self.constraints.iter().all(|own| own.node != new.node);
        let constraint = constraint.filter(|new| new.node != NodeId::SKIP).filter(is_new);
        self.constraints.extend(constraint);
    }
}
