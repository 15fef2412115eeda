//! `maps=`: puts the pairs of a `keyed=` tag in one map, in place of a column for each name.

use foldhash::HashMap;
use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};
use tamis_scan::{Entry, Kind, NodeId, Spans, Style};

use super::naming::{self, REPEATED_KEY};
use super::vocabulary::Asked;

/// The name of the map of a tag, which may be given as a path.
pub(super) fn name_of_map(tag: &str) -> &str {
    tag.rsplit(['/', '}']).next().unwrap_or(tag)
}

/// Whether `path`, from `maps=` or `schema=`, stands for the pairs of this tag.
pub(super) fn names_tag(path: &str, tag: &str) -> bool {
    let is_above = |above: &str| above.is_empty() || above.ends_with('.');
    path == tag || path.strip_suffix(name_of_map(tag)).is_some_and(is_above)
}

pub(super) fn check_named(named: &[String], keyed: &[(String, String, String)]) -> Result<()> {
    let is_keyed = |path: &&String| keyed.iter().any(|(tag, ..)| names_tag(path, tag));
    let Some(stray) = named.iter().find(|path| !is_keyed(path)) else { return Ok(()) };
    let (maps, keyed) = (Remedy::option("maps"), Remedy::option("keyed"));
    Err(Error::plan(phrase![maps, format!(" names {stray:?}, which is no tag of pairs")])
        .hint(phrase!["say where its name and its value are with ", keyed]))
}

/// How many values each occurrence of a map has had for each key.
pub(super) type KeyCounts = HashMap<(NodeId, usize, String), usize>;

/// One owner's map.
#[derive(Clone, Copy)]
pub(super) struct PairMap {
    keys: NodeId,
    pub values: NodeId,
    /// The occurrence of the map, which owns its keys and values.
    pub index: usize,
}

impl PairMap {
    /// The map of the pair `at`, which is begun if this is the first pair of its owner.
    pub(super) fn of(owner: NodeId, name: &str, at: Entry, spans: &mut Spans) -> Asked<Self> {
        let map = spans.child(owner, &format!("^{name}"), naming::MAP)?;
        if spans.entries(map).last().is_none_or(|last| last.owner != at.owner) {
            spans.add(map, Entry { kind: Kind::OBJECT, ..at });
        }
        Ok(Self {
            keys: spans.child(map, Spans::KEYS, Style::TYPED)?,
            values: spans.child(map, Spans::VALUES, naming::KEYED)?,
            index: spans.entries(map).len().saturating_sub(1),
        })
    }

    pub(super) fn count(&self, key: &str, counts: &KeyCounts) -> usize {
        counts.get(&(self.keys, self.index, key.to_owned())).copied().unwrap_or(0)
    }

    /// Adds the key of a value that has just been added.
    pub(super) fn add_key(&self, key: &str, counts: &mut KeyCounts, spans: &mut Spans) {
        let count = counts.entry((self.keys, self.index, key.to_owned())).or_default();
        *count += 1;
        let mut entry = Entry { owner: self.index as u32, ..spans.side_entry(key) };
        if *count > 1 {
            entry.kind |= REPEATED_KEY;
        }
        spans.add(self.keys, entry);
    }
}
