//! Objects whose keys are data. Such a path has two children in place of one for each key, so its
//! keys cost no more than its values do.
//!
//! ```text
//! {"m": {"ann": 1, "bob": 2}}     m       [owner 0]
//!                                  KEYS   [owner 0: "ann"] [owner 0: "bob"]
//!                                  VALUES [owner 0: 1]     [owner 0: 2]
//! ```

use std::collections::BTreeSet;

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
pub struct MapPaths(BTreeSet<String>);

impl MapPaths {
    pub(crate) fn of(options: &TextOptions) -> Self {
        let mut paths = Self::default();
        for named in &options.maps {
            // Only a map has a `*`.
            let above = named.match_indices(".*").map(|(at, _)| &named[..at]);
            paths.0.extend(above.chain([named.as_str()]).map(str::to_owned));
        }
        for (name, target) in options.schema.iter().flatten() {
            if let Target::Exact(declared) = target {
                paths.add_within(name.clone(), declared);
            }
        }
        paths
    }

    fn add_within(&mut self, path: String, declared: &DataType) {
        if let Some((_, value)) = key_and_value(declared) {
            self.add_within(joined(&path, Spans::VALUES), value);
            self.0.insert(path);
        } else if let DataType::List(item) | DataType::LargeList(item) = declared {
            self.add_within(path, item.data_type());
        } else if let DataType::Struct(members) = declared {
            for member in members {
                self.add_within(joined(&path, member.name()), member.data_type());
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, path: &str) -> bool {
        self.0.contains(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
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
        let last = format!(".{}", wanted.rsplit('.').next().unwrap_or(wanted));
        let is_like = |path: &&String| is_near_miss(wanted, path) || path.ends_with(&last);
        let is_free = |path: &&String| !named.contains(path) && last != ".*";
        if let Some(near) = paths.iter().filter(is_free).find(is_like) {
            let message =
                phrase![Remedy::option("maps"), format!(" names {wanted:?}, which no record has")];
            return Err(Error::plan(message).hint(format!("did you mean {near:?}?")));
        }
    }
    Ok(())
}
