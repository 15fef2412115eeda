//! Refuses a name in an option that no element has, while the input has one like it.

use std::sync::{Arc, Mutex};

use foldhash::HashSet;
use tamis_error::{Remedy, phrase};
use tamis_expr::is_near_miss;
use tamis_run::{Error, Result, lock};

use super::census::Census;
use super::pattern::Pattern;
use super::text::local_name;

/// The names along these patterns, without their prefixes.
fn names_in(patterns: &[Pattern]) -> Vec<&str> {
    let segments = patterns.iter().flat_map(|pattern| &pattern.segments);
    segments.map(|segment| local_name(&segment.name)).collect()
}

fn slip(option: &'static str, wanted: &str, near: &str) -> Error {
    Error::plan(phrase![Remedy::option(option), format!(" names {wanted:?}, which no record has")])
        .hint(format!("did you mean {near:?}?"))
}

/// `elements` are those in the records of the whole input.
pub(super) fn check_lists(lists: &[Pattern], elements: &[&str]) -> Result<()> {
    // An empty <items/> is no slip for the item of "items/item".
    let meant = names_in(lists);
    let names = || elements.iter().map(|element| local_name(element));
    for wanted in lists.iter().filter_map(|list| list.segments.last()) {
        let wanted = local_name(&wanted.name);
        if names().all(|name| name != wanted)
            && let Some(near) =
                names().find(|name| is_near_miss(wanted, name) && !meant.contains(name))
        {
            return Err(slip("lists", wanted, near));
        }
    }
    Ok(())
}

/// The names that the parsers of one document have met. A parser that starts at a guess may meet
/// more than there are, so they only tell whether a census is worth its pass.
#[derive(Clone, Default)]
pub(super) struct MetNames(Arc<Mutex<HashSet<String>>>);

impl MetNames {
    pub(super) fn add(&self, name: &str) {
        lock(&self.0).insert(local_name(name).to_owned());
    }

    pub(super) fn suggest_a_slip(&self, patterns: &[Pattern]) -> bool {
        let met = lock(&self.0);
        names_in(patterns).into_iter().any(|wanted| {
            !met.contains(wanted) && met.iter().any(|name| is_near_miss(wanted, name))
        })
    }
}

/// Rows are missed among the elements outside the rows, and pairs among those inside them.
pub(super) fn check_tags(rows: &[Pattern], keyed: &[Pattern], census: &Census) -> Result<()> {
    let (trail, paths) = (&census.trail, 1..census.paths.len());
    let name = |path: usize| local_name(&census.paths[path].name);
    let plain_rows: Vec<_> = rows.iter().map(Pattern::in_any_namespace).collect();
    let is_row = |path: usize| plain_rows.iter().any(|row| row.matches(trail, path));
    let meant = [names_in(rows), names_in(keyed)].concat();
    for (option, patterns, is_inside) in [("row_tag", rows, false), ("keyed", keyed, true)] {
        for wanted in names_in(patterns) {
            // A lone <orders> is where the orders would be, on a day that has any.
            let is_holder = |path: usize| {
                let own = &census.paths[path];
                name(path).eq_ignore_ascii_case(&format!("{wanted}s"))
                    && own.count <= census.paths[own.parent].count.max(1)
            };
            let is_slip = |path: &usize| {
                is_near_miss(wanted, name(*path))
                    && !meant.contains(&name(*path))
                    && !is_holder(*path)
                    && trail.upward(*path).any(is_row) == is_inside
            };
            if paths.clone().all(|path| name(path) != wanted)
                && let Some(near) = paths.clone().find(is_slip)
            {
                return Err(slip(option, wanted, name(near)));
            }
        }
    }
    Ok(())
}
