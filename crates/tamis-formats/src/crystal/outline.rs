//! Explains a report that gave no rows, unless it really has no data.

use std::sync::{Arc, Mutex};

use tamis_error::{Remedy, phrase};
use tamis_expr::PlanError;
use tamis_io::Document;
use tamis_run::{Error, Result, Run, lock};
use tamis_scan::{Spans, read_blocks};

use super::Crystal;
use super::parts::{self, Object, Part};
use crate::xml::census::Census;
use crate::xml::dialect::XmlDialect;
use crate::xml::prolog::Prolog;
use crate::xml::text::local_name;
use crate::xml::vocabulary::{Asked, Content, Role, Tag, Vocabulary};

#[derive(Debug, Default)]
struct Outline {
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

#[derive(Clone, Default)]
struct Outliner(Arc<Mutex<Outline>>);

impl Vocabulary for Outliner {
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
        let (mut outline, part) = (lock(&self.0), Part::of(tag));
        outline.is_report |=
            parts::is_root(tag.name) || matches!(part, Part::Group | Part::Details);
        match (parent, part) {
            (Where::Main, Part::Details) => outline.has_details = true,
            (Where::Main, Part::Group) => outline.has_groups = true,
            (Where::Main, Part::Unnamed(Object::Subreport)) => {
                return Ok(Role::container(Where::UnnamedSubreport));
            }
            (Where::Main, Part::Object(Object::Subreport)) => {
                outline.subreports.push(tag.get("Name").unwrap_or(tag.name).to_owned());
                return Ok(Role::container(Where::Subreport));
            }
            (Where::Main, _) => outline.has_cross_tab |= local_name(tag.name) == "CrossTab",
            (Where::UnnamedSubreport, _) => {
                return Ok(Role { content: Content::Constant, ..Role::container(parent) });
            }
            (Where::Subreport, _) => {
                outline.has_subreport_data |= matches!(part, Part::Group | Part::Details)
            }
        }
        Ok(Role::container(parent))
    }

    fn after(
        &mut self,
        parent: &Role<Where>,
        _: Where,
        text: &str,
        _: &mut Spans,
    ) -> Asked<Option<Role<Where>>> {
        let is_named = parent.meaning == Where::UnnamedSubreport;
        lock(&self.0).subreports.extend(is_named.then(|| text.trim().to_owned()));
        Ok(is_named.then_some(Role::container(Where::Subreport)))
    }
}

pub(super) fn check_empty(
    options: &Crystal,
    document: &Document,
    prolog: &Prolog,
    run: &Run,
) -> Result<()> {
    let outliner = Outliner::default();
    read_blocks(document, XmlDialect::new(document, prolog, outliner.clone()), run, |_| Ok(true))?;
    let mut outline = lock(&outliner.0);
    outline.subreports.sort();
    outline.subreports.dedup();
    if let Some(name) = &options.subreport {
        let known = outline.subreports.iter().map(String::as_str);
        return if outline.subreports.contains(name) {
            Ok(())
        } else {
            Err(PlanError::unknown("subreport", name, known).into())
        };
    }
    let subreports =
        phrase![Remedy::option("subreport"), " with one of ", outline.subreports.join(", ")];
    let row_tag = |tag: &str| Remedy::setting("row_tag", tag);
    let hint = match *outline {
        Outline { is_report: false, .. } => {
            let hint = phrase![
                "read it with XMLSource, and ",
                Census::take(document, prolog, run)?.candidates()
            ];
            return Err(Error::parse("this is not a Crystal Reports export").hint(hint));
        }
        Outline { has_details: true, .. } => phrase!["pass ", row_tag("Details")],
        Outline { has_groups: true, has_subreport_data: true, .. } => {
            phrase!["pass ", row_tag("Group"), ", or ", subreports]
        }
        Outline { has_groups: true, .. } => phrase!["pass ", row_tag("Group")],
        Outline { has_subreport_data: true, .. } => phrase!["pass ", subreports],
        Outline { has_cross_tab: true, .. } => {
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
