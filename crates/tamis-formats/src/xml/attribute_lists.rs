//! What the `<!ATTLIST>` declarations of a document type say of attributes' values.

use std::collections::{BTreeSet, HashMap};

use tamis_run::Result;
use tamis_scan::Kind;
use tamis_scan::template::Stop;

use super::dtd::DeclaredAttribute;
use super::text::{Entities, QUOTED, TOKENS, declared_prefix};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Attribute {
    name: String,
    holds_tokens: bool,
    default: Option<String>,
}

/// By the name of their element.
#[derive(Debug, Default)]
pub(crate) struct AttributeLists {
    lists: HashMap<String, Vec<Attribute>>,
}

impl AttributeLists {
    pub(super) fn new(declared: Vec<DeclaredAttribute>, entities: &Entities) -> Result<Self> {
        let mut lists = HashMap::<String, Vec<Attribute>>::new();
        for DeclaredAttribute { element, name, holds_tokens, default } in declared {
            let written = default.as_deref().unwrap_or_default();
            for at in memchr::memchr_iter(b'&', written) {
                if let Err(Stop::Malformed(failure)) = entities.reference(written, at) {
                    let hint = format!("see the default of {name:?} in the DTD");
                    return Err(failure.error.hint(hint));
                }
            }
            // Of two declarations the first counts, even if it gives no default.
            let list = lists.entry(element).or_default();
            if list.iter().all(|other| other.name != name) {
                let tokens = if holds_tokens { TOKENS } else { Kind::NULL };
                let kind = Kind::ESCAPED | QUOTED | tokens;
                let default = default.map(|written| entities.decoded(&written, kind));
                list.push(Attribute { name, holds_tokens, default });
            }
        }
        Ok(Self { lists })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// Whether both do the same to every value.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.effective() == other.effective()
    }

    fn effective(&self) -> BTreeSet<(&String, &Attribute)> {
        let lists = self.lists.iter();
        let all = lists.flat_map(|(element, list)| list.iter().map(move |one| (element, one)));
        all.filter(|(_, one)| one.holds_tokens || one.default.is_some()).collect()
    }

    fn of(&self, element: &str) -> &[Attribute] {
        self.lists.get(element).map_or(&[], Vec::as_slice)
    }

    /// Whether the attribute has a type other than `CDATA`, so that its spaces are trimmed.
    pub(super) fn holds_tokens(&self, element: &str, name: &str) -> bool {
        self.of(element).iter().any(|attribute| attribute.holds_tokens && attribute.name == name)
    }

    /// The attributes that an element has even where they are not written, but for `xmlns`.
    pub(super) fn defaults(&self, element: &str) -> Vec<(&str, &str)> {
        let mut defaults = self.all_defaults(element);
        defaults.retain(|(name, _)| declared_prefix(name).is_none());
        defaults
    }

    pub(super) fn all_defaults(&self, element: &str) -> Vec<(&str, &str)> {
        let attributes = self.of(element).iter();
        attributes.filter_map(|one| Some((one.name.as_str(), one.default.as_deref()?))).collect()
    }
}
