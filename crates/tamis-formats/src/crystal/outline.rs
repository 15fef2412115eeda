//! Explains a report that gave no rows, unless it really has no data.

use std::ops::ControlFlow;

use tamis_error::{Remedy, phrase};
use tamis_expr::PlanError;
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Block, ElementMark, Spans};

use super::Crystal;
use super::parts::{self, Object, ReportElement};
use crate::xml::census::Census;
use crate::xml::outline::{Outliner, outline};
use crate::xml::prolog::Prolog;
use crate::xml::text::{Entities, local_name};
use crate::xml::vocabulary::{Asked, Content, Role, Tag, Vocabulary};

/// What a report has. As a vocabulary, it notes that of each path that it is asked about.
#[derive(Debug, Clone, Default)]
struct Contents {
    is_report: bool,
    has_details: bool,
    has_groups: bool,
    has_cross_tab: bool,
    has_subreport_data: bool,
    subreports: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Where {
    Main,
    UnnamedSubreport,
    Subreport,
}

impl Contents {
    fn merge(&mut self, other: Contents) {
        self.is_report |= other.is_report;
        self.has_details |= other.has_details;
        self.has_groups |= other.has_groups;
        self.has_cross_tab |= other.has_cross_tab;
        self.has_subreport_data |= other.has_subreport_data;
        self.subreports.extend(other.subreports);
        self.subreports.sort();
        self.subreports.dedup();
    }
}

impl Outliner for Contents {
    type Found = ();

    fn add_block(
        &self,
        (): &mut (),
        _: &Block,
        _: &Entities,
        _: &Spans,
    ) -> ControlFlow<ElementMark> {
        ControlFlow::Continue(())
    }
}

impl Vocabulary for Contents {
    type Meaning = Where;

    fn begin(&mut self, _: &mut Spans) -> Asked<Where> {
        Ok(Where::Main)
    }

    fn reads_attributes(&self, _: Where) -> bool {
        true
    }

    fn is_significant(&self, attribute: &str) -> bool {
        parts::is_significant(attribute)
    }

    fn element(&mut self, parent: Where, tag: &Tag, _: &mut Spans) -> Asked<Role<Where>> {
        let part = ReportElement::of(tag);
        self.is_report |= parts::is_root(tag.name)
            || matches!(part, ReportElement::Group | ReportElement::Details);
        match (parent, part) {
            (Where::Main, ReportElement::Details) => self.has_details = true,
            (Where::Main, ReportElement::Group) => self.has_groups = true,
            (Where::Main, ReportElement::Unnamed(Object::Subreport)) => {
                return Ok(Role::container(Where::UnnamedSubreport));
            }
            (Where::Main, ReportElement::Object(Object::Subreport)) => {
                self.subreports.push(tag.get("Name").unwrap_or(tag.name).to_owned());
                return Ok(Role::container(Where::Subreport));
            }
            (Where::Main, _) => self.has_cross_tab |= local_name(tag.name) == "CrossTab",
            (Where::UnnamedSubreport, _) => {
                return Ok(Role { content: Content::Constant, ..Role::container(parent) });
            }
            (Where::Subreport, _) => {
                self.has_subreport_data |=
                    matches!(part, ReportElement::Group | ReportElement::Details)
            }
        }
        let starts_record = (parent, part) == (Where::Main, ReportElement::Details);
        Ok(Role { starts_record, ..Role::container(parent) })
    }

    fn after(
        &mut self,
        parent: &Role<Where>,
        _: Where,
        text: &str,
        _: &mut Spans,
    ) -> Asked<Option<Role<Where>>> {
        let is_named = parent.meaning == Where::UnnamedSubreport;
        self.subreports.extend(is_named.then(|| text.trim().to_owned()));
        Ok(is_named.then_some(Role::container(Where::Subreport)))
    }
}

pub(super) fn check_empty(
    options: &Crystal,
    document: &Document,
    prolog: &Prolog,
    run: &Run,
) -> Result<()> {
    let mut contents = Contents::default();
    for summary in outline(document, prolog, Contents::default(), run) {
        contents.merge(summary?.vocabulary);
    }
    if let Some(name) = &options.subreport {
        let known = contents.subreports.iter().map(String::as_str);
        return if contents.subreports.contains(name) {
            Ok(())
        } else {
            Err(PlanError::unknown("subreport", name, known).into())
        };
    }
    let subreports =
        phrase![Remedy::option("subreport"), " with one of ", contents.subreports.join(", ")];
    let row_tag = |tag: &str| Remedy::setting("row_tag", tag);
    let hint = match contents {
        Contents { is_report: false, .. } => {
            let hint = phrase![
                "read it with XMLSource, and ",
                Census::take(document, prolog, run)?.candidates()
            ];
            return Err(Error::parse("this is not a Crystal Reports export").hint(hint));
        }
        Contents { has_details: true, .. } => phrase!["pass ", row_tag("Details")],
        Contents { has_groups: true, has_subreport_data: true, .. } => {
            phrase!["pass ", row_tag("Group"), ", or ", subreports]
        }
        Contents { has_groups: true, .. } => phrase!["pass ", row_tag("Group")],
        Contents { has_subreport_data: true, .. } => phrase!["pass ", subreports],
        Contents { has_cross_tab: true, .. } => {
            phrase!["pass ", row_tag("CrystalReport"), " to read its cross-tab"]
        }
        _ => return Ok(()),
    };
    Err(Error::parse(format!(
        "the report has data, but no {} outside its subreports",
        options.row_tag
    ))
    .hint(hint))
}
