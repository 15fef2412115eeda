//! `xsi:nil="true"`, which makes an empty element null.

use tamis_scan::{Block, Kind, NodeId, Spans};

use super::text::{Entities, local_name};
use super::trail::Trail;

/// The element is nil, but stays a struct for its other attributes.
pub(super) const HAS_NULL_TEXT: Kind = Kind::detail(2);

/// A fragment may well lack the declaration of its prefix.
pub(super) fn is_nil_attribute(trail: &Trail, path: usize, name: &str) -> bool {
    let namespace = || trail.attribute_namespace(path, name);
    name.contains(':')
        && local_name(name) == "nil"
        && (namespace().is_empty() || super::xsd::is_for_validators(namespace()))
}

pub(super) fn is_true(value: &str) -> bool {
    matches!(value.trim(), "true" | "1")
}

/// Applies the occurrences of the attribute at `nil`, and takes them away, so that they make no
/// column. An element that has content all the same keeps it.
pub(super) fn apply(nil: NodeId, block: &Block, entities: &Entities, spans: &mut Spans) {
    let element = spans.parent(nil);
    for attribute in std::mem::take(spans.entries_mut(nil)) {
        let owner = attribute.owner as usize;
        let content = spans.entries(element)[owner];
        let is_empty = content.kind.has(Kind::TEXT)
            && entities.text_of(content, block.bytes, spans).trim().is_empty();
        if is_empty && is_true(&entities.text_of(attribute, block.bytes, spans)) {
            let has_others = spans
                .children(element)
                .iter()
                .any(|other| !spans.owned_by(*other, owner).is_empty());
            spans.entries_mut(element)[owner].kind =
                if has_others { Kind::OBJECT | HAS_NULL_TEXT } else { Kind::NULL };
        }
    }
}
