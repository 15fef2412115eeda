//! What each element of a report does, for the scan and for the pass that finds group values.

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{Block, Kind, NodeId, Spans};

use super::parts::{self, Object, ReportElement};
use super::{Crystal, Names, Values, groups, subreports};
use crate::inherited::InheritedColumns;
use crate::xml::naming;
use crate::xml::prolog::Prolog;
use crate::xml::text::{Entities, local_name};
use crate::xml::vocabulary::{Asked, Content, Role, Tag, Vocabulary};

/// Where an object stands, which decides where its value goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    /// In the main report, outside any row, under this many groups.
    Outside(u32),
    /// In a row or a list item, which is an occurrence of this path.
    Owned(NodeId),
    /// In a subreport but outside its details, which are occurrences of this path.
    Subreport(NodeId),
    Ignored,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Meaning {
    Container(Zone),
    /// A legacy object before its name, with the number of its `FieldName`.
    Unnamed(Zone, Object, usize),
    ObjectName,
    /// A field or a text, and the best of its values so far.
    Field(NodeId, Rank),
    Value(Rank),
    /// Inside a cross-tab or the like, which is read as general XML.
    Nested(NodeId),
}

/// The other spelling of a value only stands in where the chosen one is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Missing,
    Other,
    Chosen,
}

#[derive(Clone)]
pub(super) struct Report {
    options: Arc<Crystal>,
    /// Instead of rows, this pass gathers what the main report's groups hold.
    gathers_groups: bool,
    pub inherited_columns: InheritedColumns,
    field_names: Vec<Option<String>>,
    /// For each marked subreport, the path of its items. Mark 0 is a group within one.
    subreports: Vec<NodeId>,
}

impl Report {
    pub(super) fn new(options: &Crystal, gathers_groups: bool) -> Self {
        let (options, inherited_columns) = (Arc::new(options.clone()), InheritedColumns::default());
        Self {
            options,
            gathers_groups,
            inherited_columns,
            field_names: Vec::new(),
            subreports: vec![NodeId::SKIP],
        }
    }

    fn is_row(&self, part: ReportElement, tag: &Tag) -> bool {
        self.options.subreport.is_none()
            && match self.options.row_tag.as_str() {
                "Details" => part == ReportElement::Details,
                "Group" => part == ReportElement::Group,
                other => other == local_name(tag.name),
            }
    }

    fn part(&mut self, zone: Zone, tag: &Tag, spans: &mut Spans) -> Asked<Role<Meaning>> {
        let part = ReportElement::of(tag);
        let container = |zone| Role::container(Meaning::Container(zone));
        let owning =
            |node| Role::spanning(Meaning::Container(Zone::Owned(node)), node, Kind::OBJECT);
        let passed_row = Role { starts_record: true, ..container(Zone::Ignored) };
        let is_row = matches!(zone, Zone::Outside(_)) && self.is_row(part, tag);
        Ok(match (zone, part) {
            (Zone::Ignored, _) | (_, ReportElement::Picture) => container(Zone::Ignored),
            _ if is_row && self.gathers_groups => passed_row,
            _ if is_row => Role { whole: true, starts_record: true, ..owning(NodeId::ROOT) },
            (Zone::Outside(depth), ReportElement::Group) => Role {
                mark: self.gathers_groups.then_some(depth + 1),
                ..container(Zone::Outside(depth + 1))
            },
            (Zone::Outside(_), ReportElement::Details) if self.gathers_groups => passed_row,
            (Zone::Outside(0), ReportElement::Layout)
                if self.gathers_groups && parts::is_root(tag.name) =>
            {
                Role { mark: Some(0), ..container(zone) }
            }
            // An unknown wrapper may well hold the report.
            (Zone::Outside(_), ReportElement::Details | ReportElement::Object(Object::Other))
            | (_, ReportElement::Layout) => container(zone),
            (Zone::Owned(owner), ReportElement::Group) => {
                owning(spans.child(owner, "Group", naming::LIST)?)
            }
            (Zone::Owned(owner), ReportElement::Details) => {
                owning(spans.child(owner, "Details", naming::LIST)?)
            }
            (Zone::Subreport(_), ReportElement::Group) => Role { mark: Some(0), ..container(zone) },
            (Zone::Subreport(items), ReportElement::Details) => owning(items),
            (_, ReportElement::Unnamed(object)) => {
                self.field_names.push(tag.get("FieldName").map(str::to_owned));
                Role::container(Meaning::Unnamed(zone, object, self.field_names.len() - 1))
            }
            (_, ReportElement::Object(object)) => {
                let name = tag.get("Name").or(tag.get("FieldName")).unwrap_or(tag.name);
                self.object(zone, object, name, tag.get("FieldName"), spans)?
            }
        })
    }

    fn object(
        &mut self,
        zone: Zone,
        object: Object,
        name: &str,
        field_name: Option<&str>,
        spans: &mut Spans,
    ) -> Asked<Role<Meaning>> {
        let by_field = if self.options.names == Names::Field { field_name } else { None };
        let name = by_field.map_or(name, parts::without_braces);
        let is_text = object == Object::Text;
        let node = match zone {
            Zone::Owned(owner) => spans.child(owner, name, naming::NUMBERED)?,
            Zone::Subreport(_) if object != Object::Subreport => {
                spans.child(NodeId::SCRATCH, &set_aside(name, is_text), naming::NUMBERED)?
            }
            Zone::Outside(_)
                if self.gathers_groups && matches!(object, Object::Field | Object::Text) =>
            {
                spans.child(NodeId::SCRATCH, &set_aside(name, is_text), naming::NUMBERED)?
            }
            _ => NodeId::SKIP,
        };
        let is_source = matches!(zone, Zone::Outside(_))
            && !self.gathers_groups
            && self.options.subreport.as_deref() == Some(name);
        Ok(match object {
            Object::Subreport if is_source => {
                Role { whole: true, starts_record: true, ..self.subreport(NodeId::ROOT) }
            }
            _ if node == NodeId::SKIP && !matches!(object, Object::Field | Object::Text) => {
                Role::container(Meaning::Container(Zone::Ignored))
            }
            Object::Subreport => Role {
                span: (node, Kind::ARRAY),
                ..self.subreport(spans.child(node, Spans::ITEMS, naming::ELEMENT)?)
            },
            Object::Other => Role::value(Meaning::Nested(node), node),
            Object::Field | Object::Text => {
                // Its value has to be in the same block as the mark of its group.
                let alone = matches!(zone, Zone::Outside(_)) && node != NodeId::SKIP;
                Role {
                    whole: alone,
                    mark: alone.then_some(groups::FIELD),
                    ..Role::container(Meaning::Field(node, Rank::Missing))
                }
            }
        })
    }

    fn subreport(&mut self, items: NodeId) -> Role<Meaning> {
        self.subreports.push(items);
        Role {
            mark: Some(self.subreports.len() as u32 - 1),
            ..Role::container(Meaning::Container(Zone::Subreport(items)))
        }
    }
}

/// The key under which a value of a group waits: `F` or `T`, then its name.
fn set_aside(name: &str, is_text: bool) -> String {
    format!("{}{name}", if is_text { 'T' } else { 'F' })
}

/// Whether a key from [`set_aside`] is a text's, and its name.
pub(super) fn taken_up(key: &str) -> (bool, &str) {
    (key.starts_with('T'), &key[1..])
}

impl Vocabulary for Report {
    type Meaning = Meaning;

    fn begin(&mut self, spans: &mut Spans) -> Asked<Meaning> {
        self.inherited_columns
            .begin(spans, naming::INHERITED)
            .map(|()| Meaning::Container(Zone::Outside(0)))
    }

    fn reads_attributes(&self, parent: Meaning) -> bool {
        !matches!(parent, Meaning::Nested(_))
    }

    fn is_significant(&self, attribute: &str) -> bool {
        parts::is_significant(attribute)
    }

    fn element(&mut self, parent: Meaning, tag: &Tag, spans: &mut Spans) -> Asked<Role<Meaning>> {
        let chosen = if self.options.values == Values::Raw { "Value" } else { "FormattedValue" };
        Ok(match (parent, local_name(tag.name)) {
            (Meaning::Container(zone), _) => return self.part(zone, tag, spans),
            (Meaning::Unnamed(..), "ObjectName") => {
                Role { content: Content::Constant, ..Role::container(Meaning::ObjectName) }
            }
            (Meaning::Unnamed(Zone::Owned(_), ..), _) => {
                return Err(tamis_scan::Malformed::new(
                    0,
                    "a report object must start with its ObjectName",
                ));
            }
            (Meaning::Field(node, best), name @ ("Value" | "FormattedValue" | "TextValue")) => {
                let rank =
                    if name == chosen || name == "TextValue" { Rank::Chosen } else { Rank::Other };
                let node = if rank >= best { node } else { NodeId::SKIP };
                let content =
                    Content::Value { node, replaces: rank > best && best != Rank::Missing };
                Role { content, ..Role::container(Meaning::Value(rank)) }
            }
            (Meaning::Nested(owner), _) => {
                let node = spans.child(owner, tag.name, naming::ELEMENT)?;
                Role::value(Meaning::Nested(node), node)
            }
            _ => Role::value(Meaning::Nested(NodeId::SKIP), NodeId::SKIP),
        })
    }

    fn after(
        &mut self,
        parent: &Role<Meaning>,
        child: Meaning,
        text: &str,
        spans: &mut Spans,
    ) -> Asked<Option<Role<Meaning>>> {
        Ok(match (parent.meaning, child) {
            (Meaning::Unnamed(zone, object, field_name), Meaning::ObjectName) => {
                let field_name = self.field_names[field_name].clone();
                let role = self.object(zone, object, text.trim(), field_name.as_deref(), spans)?;
                Some(match role.content {
                    // Its start tag is behind it, so it can only hold children.
                    Content::Value { node, .. } => Role::spanning(role.meaning, node, Kind::OBJECT),
                    _ => role,
                })
            }
            (Meaning::Field(node, best), Meaning::Value(rank))
                if rank > best && node != NodeId::SKIP =>
            {
                Some(Role { meaning: Meaning::Field(node, rank), ..*parent })
            }
            _ => None,
        })
    }

    fn finish(&mut self, block: &Block, _: &Entities, spans: &mut Spans) -> Asked<()> {
        if !self.gathers_groups {
            subreports::spread_groups(&self.subreports, spans)?;
            self.inherited_columns.finish(block, spans);
        }
        Ok(())
    }

    fn adopt(&mut self, other: &Self) -> bool {
        self.inherited_columns.adopt(&other.inherited_columns)
    }

    fn record_name(&self) -> Option<String> {
        Some(self.options.row_tag.clone())
    }

    fn explain(&self, document: &Document, prolog: &Prolog) -> Vec<Phrase> {
        let rows = self
            .options
            .subreport
            .as_ref()
            .map_or(self.options.row_tag.clone(), |name| format!("of subreport {name:?}"));
        let offer = groups::on_offer(&self.options, document, prolog);
        let mut lines = vec![phrase!["format: Crystal Reports XML, rows ", rows]];
        if !offer.is_empty() {
            lines.push(phrase!["on offer for ", Remedy::option("groups"), ": ", offer.join(", ")]);
        }
        lines
    }

    fn check_empty(&self, document: &Document, prolog: &Prolog, run: &Run) -> Result<()> {
        super::outline::check_empty(&self.options, document, prolog, run)
    }
}
