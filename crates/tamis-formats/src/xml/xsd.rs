//! What an XML schema says of elements, as far as it fixes their shape and their types.

mod columns;

use std::sync::Arc;

use arrow::datatypes::DataType;
use tamis_error::{Remedy, phrase};
use tamis_scan::{Block, Kind, Malformed, NodeId, Spans};

use super::text::{Entities, local_name};
use super::vocabulary::Asked;
pub(super) use columns::columns;

/// Its types refer to each other by their places in the list, and may be recursive. The first is
/// that of the document, whose children are the elements that may be its root.
#[derive(Debug, Clone, Default)]
pub struct Xsd(pub Arc<[XsdType]>);

#[derive(Debug, Clone, Default)]
pub struct XsdType {
    /// None if it holds no text.
    pub text: Option<XsdText>,
    pub attributes: Vec<XsdMember>,
    pub children: Vec<XsdMember>,
    /// It has a wildcard. What that lets in is read as it is without a schema.
    pub takes_other_elements: bool,
    pub takes_other_attributes: bool,
}

#[derive(Debug, Clone)]
pub enum XsdText {
    Of(DataType),
    /// A time that may or may not have a zone.
    DateTime,
}

/// A child or an attribute.
#[derive(Debug, Clone)]
pub struct XsdMember {
    /// It is no other child's, or no other attribute's.
    pub column: String,
    pub namespace: String,
    pub local_name: String,
    pub of_type: usize,
    pub is_list: bool,
}

/// The member of this name. Versions of a standard differ in their namespace, so where a name is
/// enough to tell, it does.
fn find<'a>(members: &'a [XsdMember], namespace: &str, name: &str) -> Option<&'a XsdMember> {
    let mut named = members.iter().filter(|member| member.local_name == local_name(name));
    let exact = named.clone().find(|member| member.namespace == namespace);
    exact.or_else(|| named.next().filter(|_| named.next().is_none()))
}

fn refused(at: usize, message: String) -> Malformed {
    let hint = phrase!["give ", Remedy::option("xsd"), " the schema that the file was written for"];
    Malformed::new(at, message).hint(hint)
}

impl Xsd {
    /// The child `name` of the element `parent`, whose type is `owner`. None if a wildcard takes it.
    pub(super) fn child(
        &self,
        owner: usize,
        parent: Option<&str>,
        namespace: &str,
        name: &str,
    ) -> Asked<Option<&XsdMember>> {
        let XsdType { children, takes_other_elements, .. } = &self.0[owner];
        match (find(children, namespace, name), parent) {
            (None, None) => Err(refused(0, format!("the schema has no root element <{name}>"))),
            (None, Some(parent)) if !takes_other_elements => {
                Err(refused(0, format!("the schema has no element <{name}> in <{parent}>")))
            }
            (found, _) => Ok(found),
        }
    }

    /// The same for an attribute.
    pub(super) fn attribute(
        &self,
        owner: usize,
        element: &str,
        namespace: &str,
        name: &str,
    ) -> Asked<Option<&XsdMember>> {
        let XsdType { attributes, takes_other_attributes, .. } = &self.0[owner];
        let found = find(attributes, namespace, name);
        // `xsi:type` is not `type`.
        match found.filter(|found| found.namespace.is_empty() == namespace.is_empty()) {
            None if !takes_other_attributes && !is_for_validators(namespace) => {
                Err(refused(0, format!("the schema has no attribute {name} in <{element}>")))
            }
            found => Ok(found),
        }
    }
}

/// Whether attributes of this namespace are allowed anywhere, and are about the schema.
pub(super) fn is_for_validators(namespace: &str) -> bool {
    namespace.ends_with("/XMLSchema-instance")
}

/// A path in which a repeat or a text would have no column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Constraint {
    pub node: NodeId,
    pub element: String,
    pub is_single: bool,
    pub is_without_text: bool,
}

impl Constraint {
    pub(super) fn check(&self, block: &Block, entities: &Entities, spans: &Spans) -> Asked<()> {
        let (entries, element) = (spans.entries(self.node), &self.element);
        if self.is_single
            && let Some(pair) = entries.windows(2).find(|pair| pair[0].owner == pair[1].owner)
        {
            let message = format!("<{element}> is repeated where the schema has only one");
            return Err(refused(pair[1].start as usize, message));
        }
        let mut entries = entries.iter().filter(|entry| entry.kind.has(Kind::MIXED | Kind::TEXT));
        if self.is_without_text
            && let Some(entry) = entries.find(|entry| {
                entry.kind.has(Kind::MIXED)
                    || !entities.text_of(**entry, block.bytes, spans).trim().is_empty()
            })
        {
            let message = format!("<{element}> holds text where the schema has none");
            return Err(refused(entry.start as usize, message));
        }
        Ok(())
    }
}
