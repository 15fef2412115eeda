//! The keys that objects which are cut have had in earlier blocks.
//!
//! Of a key that repeats, the last value counts. But the rows of an earlier fragment have gone out
//! by then, so there a repeat is an error.

use std::sync::Arc;

use tamis_error::{Remedy, phrase};
use tamis_scan::{Kind, Malformed, NodeId, Spans};

/// These bytes are in no UTF-8, and so in no key.
pub(super) const BEFORE_VALUE: u8 = 0xfe;
const BEFORE_KEY: u8 = 0xfd;

/// For each value that is open, from the record down, its keys in sorted order. An array has none,
/// and nor has a map, whose keys may be too many to keep.
#[derive(Default)]
pub(super) struct EarlierKeys(Vec<Vec<Arc<str>>>);

impl EarlierKeys {
    /// Fails if a block that has started inside the `reopened` values has one of their keys again.
    pub(super) fn check(&self, reopened: &[NodeId], spans: &Spans) -> Result<(), Malformed> {
        for (depth, (keys, &object)) in self.0.iter().zip(reopened).enumerate() {
            for key in keys {
                let Some(member) = spans.find(object, key) else { continue };
                let goes_on = reopened.get(depth + 1) == Some(&member);
                if let Some(again) = spans.owned_by(member, 0).nth(usize::from(goes_on)) {
                    return Err(repeated(key, spans.entries(member)[again].start as usize));
                }
            }
        }
        Ok(())
    }

    /// Those after that block, at whose end these values are `open`.
    pub(super) fn after(&self, reopened: &[NodeId], open: &[NodeId], spans: &Spans) -> Self {
        let keys_of = |(depth, &node): (usize, &NodeId)| -> Vec<Arc<str>> {
            let occurrences = spans.entries(node);
            let is_object = occurrences.last().is_some_and(|own| own.kind.has(Kind::OBJECT));
            if !is_object || spans.style(node).is_map {
                return Vec::new();
            }
            let last = occurrences.len() - 1;
            let members = spans.children(node).iter().copied();
            let members = members.filter(|member| !spans.owned_by(*member, last).is_empty());
            let mut keys: Vec<_> = members.map(|member| Arc::clone(spans.key(member))).collect();
            if last == 0 && reopened.get(depth) == Some(&node) {
                keys.extend(self.0.get(depth).into_iter().flatten().cloned());
            }
            keys.sort();
            keys.dedup();
            keys
        };
        Self(open.iter().enumerate().map(keys_of).collect())
    }

    pub(super) fn save(&self, state: &mut Vec<u8>) {
        for keys in &self.0 {
            state.push(BEFORE_VALUE);
            for key in keys {
                state.push(BEFORE_KEY);
                state.extend(key.as_bytes());
            }
        }
    }

    /// From what follows each [`BEFORE_VALUE`] of a state.
    pub(super) fn restored<'a>(values: impl Iterator<Item = &'a [u8]>) -> Self {
        let keys_of = |saved: &[u8]| -> Vec<Arc<str>> {
            let keys = saved.split(|byte| *byte == BEFORE_KEY).skip(1);
            keys.map(|key| String::from_utf8_lossy(key).into()).collect()
        };
        Self(values.map(keys_of).collect())
    }
}

fn repeated(key: &str, at: usize) -> Malformed {
    let message = format!("the key {key:?} is repeated in an object that is too large to hold");
    Malformed::past_limit(at, message).hint(phrase![
        "give one of them another name, or choose smaller records with ",
        Remedy::option("records")
    ])
}
