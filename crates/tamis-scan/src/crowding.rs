//! What a survey does when the input's paths pass the limit on columns.
//!
//! First it forgets the columns that are not asked for. If that is not enough, the objects with the
//! most keys become maps. Both are decided at the very path that passes the limit, so that the result
//! does not depend on where morsels end.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tamis_expr::is_near_miss;
use tamis_run::Result;

use crate::reader::TextReader;
use crate::seams::{Confirmed, Morsels, TextCursor};
use crate::worker::{Found, PassJob};
use crate::{Facts, Kind, MAX_COLUMNS, Shape, Spans, Style};

/// An object with fewer keys than this is taken to have names, whatever lies below it.
const FEWEST_KEYS: usize = 8;
/// An object that saves this many paths as a map becomes one, whatever else has more keys.
const MANY_PATHS: usize = 1000;

/// The columns that a pipeline may read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Asked {
    All,
    /// Names, or paths that start with one.
    Only(Arc<[String]>),
}

impl Asked {
    /// A near miss counts, so that an error can name it.
    pub(crate) fn includes(&self, key: &str, style: Style) -> bool {
        let Asked::Only(names) = self else { return true };
        let bare = if style.is_marked { &key[1..] } else { key };
        let spellings = [key, bare, bare.rsplit(':').next().unwrap_or(bare)];
        names.iter().any(|name| {
            let leads_on = |rest: &str| rest.is_empty() || rest.starts_with('.');
            spellings.iter().any(|own| name.strip_prefix(own).is_some_and(leads_on))
                || is_near_miss(name, bare)
        })
    }
}

/// The morsels of a survey, with the shape that they add up to.
pub(crate) struct SurveyPass<'a> {
    reader: &'a TextReader,
    pub shape: Shape,
    skipped: Vec<Arc<str>>,
    asked: Asked,
    start: &'a dyn Fn(PassJob, TextCursor) -> Morsels<PassJob>,
    pub morsels: Morsels<PassJob>,
    /// The next morsel's worker starts with all of `shape` and no other paths, so its count is exact.
    is_exact: bool,
}

impl<'a> SurveyPass<'a> {
    pub(crate) fn new(
        reader: &'a TextReader,
        shape: Shape,
        skipped: Vec<Arc<str>>,
        asked: Asked,
        start: &'a dyn Fn(PassJob, TextCursor) -> Morsels<PassJob>,
    ) -> Result<Self> {
        let morsels = start(job(reader, &shape, &skipped)?, TextCursor::default());
        Ok(Self { reader, shape, skipped, asked, start, morsels, is_exact: true })
    }

    /// The next morsel, whose facts have been added. It ends in an error if no room could be made.
    pub(crate) fn next(&mut self) -> Result<Option<Confirmed<Found>>> {
        while let Some(mut morsel) = self.morsels.next()? {
            let found = morsel.outcome.found.shape.take().unwrap_or_default();
            let is_exact = std::mem::take(&mut self.is_exact);
            let is_too_much = self.shape.paths() + self.shape.lacks(&found) > MAX_COLUMNS;
            let crowded = morsel.outcome.found.crowded.take();
            let crowded = crowded.or_else(|| is_too_much.then(|| found.clone()));
            let goes_back = crowded.is_some_and(|crowded| !is_exact || self.make_room(crowded));
            if !goes_back {
                self.shape.merge(found);
                return Ok(Some(morsel));
            }
            self.morsels = (self.start)(job(self.reader, &self.shape, &self.skipped)?, morsel.from);
            self.is_exact = true;
        }
        Ok(None)
    }

    /// `crowded` has every path up to the one that passed the limit. False if none can be spared.
    fn make_room(&mut self, crowded: Shape) -> bool {
        let mut shape = self.shape.clone();
        shape.merge(crowded);
        let is_first_time = shape.thinned_for.is_none();
        shape.thinned_for = Some(self.asked.clone());
        shape.children.retain(|column| self.asked.includes(&column.key, column.style));
        let has_room = (is_first_time && self.asked != Asked::All)
            || (self.reader.files.format.values_are_json() && make_maps(&mut shape));
        if has_room {
            forget_unseen(&mut shape);
            self.shape = shape;
        }
        has_room
    }
}

fn job(reader: &TextReader, shape: &Shape, skipped: &[Arc<str>]) -> Result<PassJob> {
    Ok(PassJob { skipped: skipped.to_vec(), ..reader.survey_job(Arc::new(shape.clone()))? })
}

/// Makes maps of the objects that save the most paths by it. False if the record's own keys are data.
fn make_maps(record: &mut Shape) -> bool {
    let (mut best, mut waiting) = ((0, 0), Vec::from_iter(&record.children));
    while let Some(path) = waiting.pop() {
        best = best.max((saving(path), path.children.len()));
        waiting.extend(&path.children);
    }
    let (most_saved, keys) = best;
    if most_saved == 0 || (most_saved < MANY_PATHS && keys < record.children.len()) {
        return false;
    }
    // Objects that grow side by side are treated alike.
    let mut waiting = Vec::from_iter(&mut record.children);
    while let Some(path) = waiting.pop() {
        if saving(path) >= most_saved.div_ceil(2).min(MANY_PATHS) {
            *path = as_map(std::mem::take(path));
        } else {
            waiting.extend(&mut path.children);
        }
    }
    true
}

/// How many paths fewer there would be if this one were a map.
fn saving(path: &Shape) -> usize {
    if path.children.len() < FEWEST_KEYS {
        return 0;
    }
    path.paths().saturating_sub(as_map(path.clone()).paths())
}

/// What would have been found of an object if it had been read as a map.
fn as_map(mut object: Shape) -> Shape {
    if std::mem::replace(&mut object.style.is_map, true) {
        return object;
    }
    let has_items = object.facts.kinds.has(Kind::ARRAY);
    let (items, members): (Vec<_>, Vec<_>) = std::mem::take(&mut object.children)
        .into_iter()
        .partition(|child| has_items && &*child.key == Spans::ITEMS);
    object.children = items;
    if !members.is_empty() {
        let values = Shape { key: Spans::VALUES.into(), ..union(members) };
        let facts = Facts { kinds: Kind::TEXT, ..values.facts };
        let keys =
            Shape { key: Spans::KEYS.into(), style: Style::TYPED, facts, ..Shape::default() };
        object.children.extend([keys, values]);
    }
    object
}

/// One path with the occurrences of all of these, of which there is at least one.
fn union(mut paths: Vec<Shape>) -> Shape {
    if paths.iter().any(|path| path.style.is_map) {
        paths = paths.into_iter().map(as_map).collect();
    }
    let mut by_key: HashMap<Arc<str>, Vec<Shape>> = HashMap::default();
    for child in paths.iter_mut().flat_map(|path| path.children.drain(..)) {
        by_key.entry(Arc::clone(&child.key)).or_default().push(child);
    }
    let mut children: Vec<_> = by_key.into_values().map(union).collect();
    children.sort_by(|a, b| (a.facts.first, &a.key).cmp(&(b.facts.first, &b.key)));
    let facts = paths.iter().fold(Facts::unseen(), |all, path| all.merge(path.facts));
    Shape { facts, children, ..paths.swap_remove(0) }
}

/// Drops the paths of the record that passed the limit, which is read again, but not its maps.
fn forget_unseen(shape: &mut Shape) {
    shape.children.retain_mut(|child| {
        forget_unseen(child);
        child.facts.is_seen() || child.style.is_map || !child.children.is_empty()
    });
}
