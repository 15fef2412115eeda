//! Objects whose keys are data. Such a path has two children in place of one for each key, so its
//! keys cost no more than its values do.
//!
//! ```text
//! {"m": {"ann": 1, "bob": 2}}     m       [owner 0]
//!                                  KEYS   [owner 0: "ann"] [owner 0: "bob"]
//!                                  VALUES [owner 0: 1]     [owner 0: 2]
//! ```

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::Target;
use tamis_expr::is_near_miss;
use tamis_expr::maps::key_and_value;
use tamis_run::{Error, Result};

use crate::{Shape, Spans, TextOptions};

/// The paths that options say are maps. Their keys are joined by dots; a list is no step in one, and
/// `*` stands for a map's values.
#[derive(Debug, Clone, Default)]
pub struct MapPaths(BTreeMap<String, Reach>);

/// Which of the objects at a path are maps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// Not the items of a list, which are the entries of the map that is declared there.
    Value,
    ValueOrItems,
}

impl MapPaths {
    pub(crate) fn of(options: &TextOptions) -> Self {
        let mut paths = Self::default();
        for named in &options.maps {
            // Only a map has a `*`.
            let above = named.match_indices(".*").map(|(at, _)| &named[..at]);
            let all = above.chain([named.as_str()]);
            paths.0.extend(all.map(|path| (path.to_owned(), Reach::ValueOrItems)));
        }
        for (name, target) in options.schema.iter().flatten() {
            if let Target::Exact(declared) = target {
                paths.add_within(name.clone(), declared, Reach::Value);
            }
        }
        paths
    }

    fn add_within(&mut self, path: String, declared: &DataType, reach: Reach) {
        if let Some((_, value)) = key_and_value(declared) {
            self.add_within(joined(&path, Spans::VALUES), value, Reach::Value);
            self.0.entry(path).and_modify(|known| *known = reach.max(*known)).or_insert(reach);
        } else if let DataType::List(item) | DataType::LargeList(item) = declared {
            self.add_within(path, item.data_type(), Reach::ValueOrItems);
        } else if let DataType::Struct(members) = declared {
            for member in members {
                self.add_within(joined(&path, member.name()), member.data_type(), Reach::Value);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the child `key` of the path `above` is one.
    pub(crate) fn contains(&self, above: &str, key: &str) -> bool {
        let reach = self.0.get(&joined(above, key));
        reach.is_some_and(|reach| key != Spans::ITEMS || *reach == Reach::ValueOrItems)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// The path of the child `key` of the path `above`.
pub(crate) fn joined(above: &str, key: &str) -> String {
    match (above, key) {
        (_, Spans::ITEMS) => above.to_owned(),
        ("", _) => key.to_owned(),
        _ => format!("{above}.{key}"),
    }
}

/// Refuses a path in `maps=` that no record has, while the input has one like it.
pub(crate) fn check_named(named: &[String], root: &Shape) -> Result<()> {
    if named.is_empty() {
        return Ok(());
    }
    let (mut paths, mut waiting) = (Vec::new(), vec![(String::new(), root)]);
    while let Some((path, shape)) = waiting.pop() {
        let below = shape.children.iter().rev();
        waiting.extend(below.map(|child| (joined(&path, &child.key), child)));
        paths.push(path);
    }
    for wanted in named.iter().filter(|wanted| !paths.contains(wanted)) {
        if wanted == "*" || wanted == "." {
            let message = phrase![Remedy::option("maps"), " cannot name the record itself"];
            let hint = phrase![Remedy::setting("records", "*"), " makes a row of each value"];
            return Err(Error::plan(message).hint(hint));
        }
        // It may start at the top of the document, as the path of the records does.
        let starts_above = |path: &str| {
            let above = wanted.strip_suffix(path).and_then(|above| above.strip_suffix('.'));
            let first = above.and_then(|above| above.split('.').next());
            first.is_some_and(|first| paths.iter().all(|own| own != first))
        };
        let last = format!(".{}", wanted.rsplit('.').next().unwrap_or(wanted));
        let is_like = |path: &&String| {
            is_near_miss(wanted, path) || path.ends_with(&last) || starts_above(path)
        };
        let is_free = |path: &&String| !path.is_empty() && !named.contains(path) && last != ".*";
        if let Some(near) = paths.iter().filter(is_free).find(is_like) {
            let message =
                phrase![Remedy::option("maps"), format!(" names {wanted:?}, which no record has")];
            return Err(Error::plan(message).hint(format!("did you mean {near:?}?")));
        }
    }
    Ok(())
}
