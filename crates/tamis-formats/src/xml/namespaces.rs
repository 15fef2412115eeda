//! Columns are named as elements are written, so a name and what it means must go together
//! throughout a document. Otherwise two things would share a column, or one be spread over two.

use std::sync::Mutex;

use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_run::lock;
use tamis_scan::Malformed;

use super::text::local_name;
use super::vocabulary::Asked;

/// How the prefixes of names come into columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Namespaces {
    #[default]
    Keep,
    Strip,
}

/// An element or an attribute in a row.
pub(super) struct Member<'a> {
    /// The names that lead to it from the row, which end in `@` for an attribute.
    pub owner: String,
    pub name: &'a str,
    pub namespace: &'a str,
    /// It is simply in the namespace of its row, as versions of one standard are.
    pub is_in_default: bool,
}

/// A member's name as it is written, with any prefix.
#[derive(Debug, PartialEq, Eq, Hash)]
struct WrittenName {
    owner: String,
    name: String,
}

/// A member's name as it is meant.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ExpandedName {
    owner: String,
    namespace: String,
    local_name: String,
}

#[derive(Debug)]
struct SeenNamespace {
    uri: String,
    is_default: bool,
}

#[derive(Debug, Default)]
struct Seen {
    /// The namespace in which each name was first met.
    namespaces: HashMap<WrittenName, SeenNamespace>,
    /// How each name was first written.
    names: HashMap<ExpandedName, String>,
}

/// What every parser of one document has met.
#[derive(Debug, Default)]
pub(super) struct Members(Mutex<Seen>);

impl Members {
    pub(super) fn admit(&self, member: Member) -> Asked<()> {
        let Member { owner, name, namespace, is_in_default } = member;
        let mut seen = lock(&self.0);
        let SeenNamespace { uri: known, is_default: was_in_default } = seen
            .namespaces
            .entry(WrittenName { owner: owner.clone(), name: name.to_owned() })
            .or_insert_with(|| SeenNamespace {
                uri: namespace.to_owned(),
                is_default: is_in_default,
            });
        if known.as_str() != namespace && !(is_in_default && *was_in_default) {
            let (one, other) = (namespace.min(known.as_str()), namespace.max(known.as_str()));
            let message = format!("the name {name} is in two namespaces, {one:?} and {other:?}");
            return Err(Malformed::new(0, message).hint(phrase![
                Remedy::setting("namespaces", "strip"),
                " reads them as one column, if they mean the same"
            ]));
        }
        if namespace.is_empty() {
            return Ok(());
        }
        let meaning = ExpandedName {
            owner,
            namespace: namespace.to_owned(),
            local_name: local_name(name).to_owned(),
        };
        let known = seen.names.entry(meaning).or_insert_with(|| name.to_owned()).as_str();
        if known == name {
            return Ok(());
        }
        let (one, other) = (name.min(known), name.max(known));
        let message = format!("{one} and {other} are one name in the namespace {namespace:?}");
        Err(Malformed::new(0, message).hint(phrase![
            "pass ",
            Remedy::setting("namespaces", "strip"),
            " to read them as one column"
        ]))
    }
}
