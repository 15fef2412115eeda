//! The parts of a report, as either dialect writes them.

use crate::xml::text::local_name;
use crate::xml::vocabulary::Tag;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Object {
    Field,
    Text,
    Subreport,
    /// A cross-tab, or anything else that is read as it is nested.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReportElement {
    /// A section, a header and the like: its objects belong to whatever holds it.
    Layout,
    Group,
    Details,
    Picture,
    Object(Object),
    /// An object of the legacy dialect, whose `ObjectName` is yet to come.
    Unnamed(Object),
}

pub(super) fn is_significant(attribute: &str) -> bool {
    matches!(local_name(attribute), "Name" | "FieldName" | "Type" | "type")
}

pub(super) fn is_root(name: &str) -> bool {
    matches!(local_name(name), "CrystalReport" | "FormattedReport")
}

impl ReportElement {
    pub(super) fn of(tag: &Tag) -> ReportElement {
        match (local_name(tag.name), tag.get("Type")) {
            ("Group", _) | ("FormattedAreaPair", Some("Group")) => ReportElement::Group,
            ("Details", _) | ("FormattedAreaPair", Some("Details")) => ReportElement::Details,
            ("Field", _) => ReportElement::Object(Object::Field),
            ("Text", _) => ReportElement::Object(Object::Text),
            ("Subreport", _) => ReportElement::Object(Object::Subreport),
            ("Picture", _) => ReportElement::Picture,
            ("FormattedReportObject", _) => {
                let kind = tag.attributes.iter().find(|(name, _)| local_name(name) == "type");
                ReportElement::Unnamed(match kind.map(|(_, kind)| local_name(kind)) {
                    Some("CTFormattedField") => Object::Field,
                    Some("CTFormattedText") => Object::Text,
                    Some("CTFormattedSubreport") => Object::Subreport,
                    _ => Object::Other,
                })
            }
            (
                "CrystalReport"
                | "ReportHeader"
                | "ReportFooter"
                | "GroupHeader"
                | "GroupFooter"
                | "PageHeader"
                | "PageFooter"
                | "Section"
                | "FormattedReport"
                | "FormattedAreaPair"
                | "FormattedArea"
                | "FormattedSections"
                | "FormattedSection"
                | "FormattedReportObjects",
                _,
            ) => ReportElement::Layout,
            _ => ReportElement::Object(Object::Other),
        }
    }
}

/// `{Orders.Id}` as `Orders.Id`. An expression such as `{a} + {b}` keeps its braces.
pub(super) fn without_braces(field_name: &str) -> &str {
    let inner = field_name.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    inner.filter(|inner| !inner.contains('}')).unwrap_or(field_name)
}
