//! Finds the rows of a document from its census: the element that holds nearly all of the data.
//! In doubt it finds none, since whatever lies outside the rows is not read.

use std::sync::Arc;

use foldhash::HashSet;
use tamis_io::Document;
use tamis_run::{Error, Result, Run};

use super::census::{Census, Counted};
use super::largest::Largest;
use super::pattern::Pattern;
use super::prolog::Prolog;
use tamis_error::{Remedy, phrase};

/// So many bytes may describe the rows, however few those are today.
const SMALL: i64 = 1024;
/// An element that holds nothing but so many of one child is a batch of records, and not one.
const BATCH: u64 = 100;
const MOST_SHOWN: usize = 20;

/// Feeds and dumps, whose rows are known even where there is only one, or none: a namespace that
/// the root declares, if its name is not enough, and the path of the rows.
const STANDARDS: [(Option<&str>, &[&str]); 5] = [
    (None, &["rss", "channel", "item"]),
    (Some("http://purl.org/rss/1.0/"), &["RDF", "item"]),
    (Some("http://www.w3.org/2005/Atom"), &["feed", "entry"]),
    (None, &["mediawiki", "page"]),
    (None, &["mediawiki", "logitem"]),
];

/// Which elements are rows.
#[derive(Debug, Clone, Default)]
pub(super) struct Rows {
    pub patterns: Vec<Pattern>,
    /// If they were detected, the paths of what lies outside them.
    pub outside: Arc<[String]>,
    /// If they were detected within an element that has other values, and is not the root.
    in_a_record: Option<Arc<str>>,
}

impl Rows {
    pub(super) fn named(tags: &[String], document: &Document) -> Result<Self> {
        let patterns = Pattern::for_input(tags.iter().map(|tag| Pattern::new(tag)), document)?;
        Ok(Self { patterns, ..Self::default() })
    }

    /// Under a ledger only the new files are looked at. There, a record that happens to be alone
    /// would be taken for the mere surroundings of its own lines.
    pub(super) fn check_for_ledger(&self, run: &Run) -> Result<()> {
        let Some(record) = &self.in_a_record else { return Ok(()) };
        let why = format!(
            "cannot tell from the new files whether <{record}> is a row, or holds the rows"
        );
        run.refuse_ledger(&why)
            .map_err(|error| error.hint(phrase!["name the rows with ", Remedy::option("row_tag")]))
    }

    /// The root elements of this name.
    pub(super) fn roots(name: &str) -> Self {
        Self { patterns: vec![Pattern::exactly(vec![name.to_owned()])], ..Self::default() }
    }

    pub(super) fn detect(document: &Document, prolog: &Prolog, run: &Run) -> Result<Self> {
        let census = Census::take(document, prolog, run)?;
        Self::at(census.detect(), &census)
    }

    /// The rows of a document that starts with `head`, and the offset after the last one there.
    pub(super) fn guess(
        head: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<Option<(Self, u64)>> {
        let census = Census::take(head, prolog, run)?;
        let Some(paths) = census.detect() else { return Ok(None) };
        let rows = Self::at(Some(paths), &census)?;
        let last = rows.plain_records(&census).map(|row| census.paths[row].last as u64);
        Ok(last.map(|last| (rows, last)))
    }

    /// The one path of the rows, if they are plainly records, which more of them could not change.
    fn plain_records(&self, census: &Census) -> Option<usize> {
        let [pattern] = &self.patterns[..] else { return None };
        let row = (1..census.paths.len()).find(|path| pattern.matches(&census.trail, *path))?;
        (census.paths[row].count > 1 && census.paths[row].fields.len() > 1).then_some(row)
    }

    /// The paths outside such rows, from the root's on. None if any repeats.
    pub(super) fn lone_elements_beside(&self, census: &Census) -> Option<Vec<Vec<String>>> {
        let row = self.plain_records(census)?;
        let is_outside =
            |path: &usize| *path != row && census.ancestors(*path).all(|above| above != row);
        let outside = (1..census.paths.len()).filter(is_outside);
        outside.map(|path| (census.paths[path].count == 1).then(|| census.segments(path))).collect()
    }

    fn at(paths: Option<Vec<Vec<String>>>, census: &Census) -> Result<Self> {
        match (paths, &census.failure) {
            (Some(paths), _) => Ok(Self {
                outside: census.outside(&paths).into(),
                in_a_record: paths.iter().find_map(|row| census.record_around(row)),
                patterns: paths.into_iter().map(Pattern::exactly).collect(),
            }),
            (None, Some(failure)) => Err(failure.clone()),
            (None, None) if census.is_bare() => Ok(Self::default()),
            (None, None) => {
                let hint = phrase![census.candidates(), crate::hints::or_tables()];
                Err(Error::parse("cannot tell which element is a row").hint(hint))
            }
        }
    }

    /// The rows of several documents, found in those with the commonest root, and the roots of the
    /// documents that hold something else. None if no document is well-formed.
    pub(super) fn detect_among(all: &Largest) -> Result<Option<(Self, HashSet<String>)>> {
        let roots = || all.children.iter().filter(|(name, root)| !root.census_as(name).is_bare());
        let weight = |(name, root): &&(String, Largest)| {
            (root.documents, !name.eq_ignore_ascii_case("html"), root.bytes)
        };
        let Some((name, usual)) = roots().max_by_key(weight) else { return Ok(None) };
        let first_found = usual.census_as(name).detect_in_each().unwrap_or_default();
        // A root that is named for its day or its branch holds the same rows.
        let has_rows =
            |root: &Largest| first_found.iter().any(|path| path.len() > 1 && root.has(&path[1..]));
        let (alike, foreign): (Vec<_>, Vec<_>) =
            roots().partition(|(own, root)| own == name || has_rows(root));
        let mut joined = Largest::default();
        alike.iter().for_each(|(_, root)| joined.merge(root));
        let census = joined.census_as(name);
        let mut rows = Self::at(census.detect_in_each(), &census)?;
        if alike.len() > 1 {
            rows.patterns.iter_mut().for_each(|row| "*".clone_into(&mut row.segments[0].name));
        }
        Ok(Some((rows, foreign.into_iter().map(|(name, _)| name.clone()).collect())))
    }
}

impl Census {
    /// The name of an element between the root and these rows that holds more than them.
    fn record_around(&self, row: &[String]) -> Option<Arc<str>> {
        let mut around =
            (2..row.len()).filter_map(|depth| self.find(&row[..depth])).map(|at| &self.paths[at]);
        around.find(|own| own.fields.len() > 1).map(|own| Arc::from(&*own.name))
    }

    /// The paths of the rows, from the root; None if it is not clear which they are.
    fn detect(&self) -> Option<Vec<Vec<String>>> {
        let root = self.paths.get(1)?;
        if let Some(path) = self.standard_path() {
            let rows = Vec::from_iter(self.find(path));
            let in_rows: i64 = rows.iter().map(|row| self.paths[*row].bytes).sum();
            let room = if rows.is_empty() { 0 } else { (in_rows / 4).max(4 * SMALL) };
            let has_rival = self.apart_from(&rows).into_iter().any(|other| {
                let Counted { name, count, children, bytes, .. } = &self.paths[other];
                let is_record =
                    !children.is_empty() && !["author", "contributor"].contains(&&**name);
                is_record && *count > root.count && *bytes > room
            });
            return (!has_rival).then(|| vec![path.iter().map(|&name| name.to_owned()).collect()]);
        }
        let rows = match root.children[..] {
            // <orders><order>…: one record, whatever repeats inside it.
            [only] if self.has_fields(only) && self.is_listed(only) => vec![only],
            _ if root.count > 1 => vec![self.unbatched(1)],
            _ => self.repeated_rows()?,
        };
        Some(rows.into_iter().map(|row| self.segments(row)).collect())
    }

    /// The same for one of several documents. Where no element stands out and none has a rival,
    /// each document is a row.
    fn detect_in_each(&self) -> Option<Vec<Vec<String>>> {
        let is_repeated = |path: &usize| {
            self.paths[*path].count > 1 && self.has_fields(*path) && self.is_outer(*path)
        };
        let has_rivals = (2..self.paths.len()).filter(is_repeated).count() > 1;
        self.detect().or_else(|| (!has_rivals).then(|| vec![self.segments(1)]))
    }

    fn standard_path(&self) -> Option<&'static [&'static str]> {
        let fitting = STANDARDS.into_iter().filter(|(namespace, path)| {
            namespace.is_none_or(|namespace| self.root_namespaces.contains(namespace))
                && self.find(&path[..path.len() - 1]).is_some()
        });
        let paths: Vec<_> = fitting.map(|(_, path)| path).collect();
        let is_elsewhere =
            |path: &[&str]| self.paths.iter().any(|other| path.last() == Some(&&*other.name));
        let present = paths.iter().find(|path| self.find(path).is_some());
        present.or(paths.first().filter(|path| !is_elsewhere(path))).copied()
    }

    fn find(&self, names: &[impl AsRef<str>]) -> Option<usize> {
        names.iter().try_fold(0, |path: usize, name| {
            let mut children = self.paths[path].children.iter().copied();
            children.find(|child| self.paths[*child].name == name.as_ref())
        })
    }

    fn has_fields(&self, path: usize) -> bool {
        !self.paths[path].fields.is_empty()
    }

    /// Whether its parent is named as a list of it.
    fn is_listed(&self, path: usize) -> bool {
        let Counted { name, parent, .. } = &self.paths[path];
        is_plural_of(&self.paths[*parent].name, name)
    }

    fn encloses(&self, path: usize, rows: &[usize]) -> bool {
        rows.iter().any(|row| self.ancestors(*row).any(|above| above == path))
    }

    /// The paths that are neither above the rows nor in them.
    fn apart_from(&self, rows: &[usize]) -> Vec<usize> {
        let mut inside: HashSet<_> = rows.iter().copied().collect();
        let above: HashSet<_> = rows.iter().flat_map(|row| self.ancestors(*row)).collect();
        let mut apart = Vec::new();
        for path in 2..self.paths.len() {
            if inside.contains(&self.paths[path].parent) {
                inside.insert(path);
            } else if !inside.contains(&path) && !above.contains(&path) {
                apart.push(path);
            }
        }
        apart
    }

    /// The records in an element that only batches them, as a track's segments do with its points.
    fn unbatched(&self, path: usize) -> usize {
        let Counted { name, count, fields, children, .. } = &self.paths[path];
        let [only] = children[..] else { return path };
        // Documents one after another have the rows that they would have in files of their own.
        let is_list = self.paths[only].count > *count || names_records(&self.paths[only].name);
        let is_batch = self.paths[only].count >= BATCH * count || (path == 1 && is_list);
        let is_record = fields.len() > 1 || names_records(name) || self.is_listed(path);
        if is_batch && !is_record && self.has_fields(only) { self.unbatched(only) } else { path }
    }

    /// The outermost repeated element that holds the most, if it has no rival.
    fn repeated_rows(&self) -> Option<Vec<usize>> {
        let outer: Vec<_> = (2..self.paths.len()).filter(|path| self.is_outer(*path)).collect();
        let mut repeated: Vec<_> =
            outer.iter().copied().filter(|path| self.paths[*path].count > 1).collect();
        if repeated.iter().any(|path| self.has_fields(*path)) {
            repeated.retain(|path| self.has_fields(*path));
        }
        let Some(&row) = repeated.iter().max_by_key(|path| self.paths[**path].bytes) else {
            return self.lone_record().map(|path| vec![path]);
        };
        let is_row = |path: &usize| {
            self.paths[*path].name == self.paths[row].name && !self.encloses(*path, &[row])
        };
        let rows: Vec<_> = outer.iter().copied().filter(is_row).collect();
        let choice = Choice {
            census: self,
            row,
            bytes: rows.iter().map(|row| self.paths[*row].bytes).sum(),
            start: rows.iter().filter_map(|row| self.paths[*row].first).min()?,
            apart: self.apart_from(&rows).into_iter().collect(),
        };
        let held: i64 = rows.iter().map(|row| self.paths[self.paths[*row].parent].bytes).sum();
        let is_clear = repeated.iter().all(|path| is_row(path) || choice.is_in_heading(*path))
            && !outer.iter().any(|other| choice.has_rival_in(*other))
            && choice.holds_nearly_all()
            && 4 * held >= self.paths[1].bytes;
        is_clear.then(|| rows.into_iter().map(|row| self.unbatched(row)).collect())
    }

    /// With nothing repeated, the end of a chain of only children.
    fn lone_record(&self) -> Option<usize> {
        let only_child = |path: &usize| match self.paths[*path].children[..] {
            [only] if self.has_fields(only) => Some(only),
            _ => None,
        };
        std::iter::successors(only_child(&1), only_child)
            .take_while(|path| {
                let parent = self.paths[*path].parent;
                parent == 1 || self.paths[parent].fields.len() == 1
            })
            .last()
    }

    /// The attributes and the other children of the elements around the rows.
    fn outside(&self, rows: &[Vec<String>]) -> Vec<String> {
        let parents = rows.iter().filter_map(|row| self.find(&row[..row.len() - 1]));
        let parents = parents.filter(|parent| *parent != 0);
        let mut around: Vec<_> =
            parents.flat_map(|parent| self.ancestors(parent).chain([parent])).collect();
        around.sort_unstable();
        around.dedup();
        let rows = rows.iter().filter_map(|row| self.find(row));
        let taken: HashSet<_> = rows.chain(around.iter().copied()).collect();
        let mut shown = Vec::new();
        for Counted { name, fields, children, .. } in around.iter().map(|path| &self.paths[*path]) {
            let elements: HashSet<_> = children.iter().map(|at| &self.paths[*at].name).collect();
            let is_attribute = |field: &&String| {
                !elements.contains(*field) && !field.starts_with("xsi:") && !field.starts_with('#')
            };
            let mut attributes: Vec<_> = fields.iter().filter(is_attribute).collect();
            attributes.sort();
            shown.extend(attributes.into_iter().map(|own| format!("{name}/@{own}")));
            for other in children.iter().filter(|child| !taken.contains(*child)) {
                shown.push(match &self.paths[*other] {
                    Counted { name: own, count: 1, .. } => format!("{name}/{own}"),
                    Counted { name: own, count, .. } => format!("{name}/{own} ({count})"),
                });
            }
        }
        if shown.len() > MOST_SHOWN {
            let more = shown.split_off(MOST_SHOWN).len();
            shown.push(format!("and {more} more"));
        }
        shown
    }
}

/// A repeated element that may be the row, to weigh the rest of the document against.
struct Choice<'a> {
    census: &'a Census,
    row: usize,
    /// What all elements of its name hold, and where the first starts.
    bytes: i64,
    start: i64,
    /// The paths that are neither above them nor in them.
    apart: HashSet<usize>,
}

impl Choice<'_> {
    fn path(&self, path: usize) -> &Counted {
        &self.census.paths[path]
    }

    /// `path`, and the elements above it that hold no rows.
    fn branch(&self, path: usize) -> impl Iterator<Item = &Counted> {
        let upward = [path].into_iter().chain(self.census.ancestors(path));
        upward.take_while(|path| self.apart.contains(path)).map(|path| self.path(path))
    }

    /// Whether a repeated element only describes the rows that follow it, as a feed's links and a
    /// wiki's namespaces do. One with children is a kind of record, unless it is in a header.
    fn is_in_heading(&self, path: usize) -> bool {
        let (own, Some(top)) = (self.path(path), self.branch(path).last()) else { return false };
        let is_among_others = self.branch(path).skip(1).any(|above| above.fields.len() > 1);
        let describes = self.branch(path).skip(1).any(|above| names_a_frame(&above.name))
            || (own.children.is_empty() && (is_among_others || names_a_description(&own.name)));
        describes && top.last <= self.start && top.bytes <= (self.bytes / 4).max(SMALL)
    }

    /// A small header or footer describes the rows, however few they are today.
    fn is_in_frame(&self, path: usize) -> bool {
        let is_frame = |own: &Counted| {
            names_a_frame(&own.name) && own.count == 1 && own.bytes <= self.bytes.max(SMALL)
        };
        self.census.has_fields(self.row) && self.branch(path).any(is_frame)
    }

    fn has_rival_in(&self, path: usize) -> bool {
        let (row, other) = (self.path(self.row), self.path(path));
        let describes = self.is_in_frame(path) || (other.count > 1 && self.is_in_heading(path));
        if describes || !self.apart.contains(&path) {
            return false;
        }
        let (has_fields, row_is_named_so) = (!other.fields.is_empty(), names_records(&row.name));
        // A lone sibling that looks like a row is a second kind of record, not a header.
        let shared = other.fields.intersection(&row.fields).count();
        let may_be_kin = shared > 0 && !other.children.is_empty() && other.last > self.start;
        let looks_alike =
            other.parent == row.parent && (2 * shared > row.fields.len() || may_be_kin);
        // On a quiet day the data has one record or none, and only what describes it repeats.
        let is_named_so = names_records(&other.name) && (has_fields || other.name.ends_with('s'));
        let may_be_lone = has_fields
            && 4 * other.bytes > row.bytes
            && (self.census.is_listed(path) || row.fields.is_empty());
        let holds_much = match (other.last > self.start, row_is_named_so) {
            (true, false) => 10 * other.bytes > self.bytes,
            (true, true) => 4 * other.bytes > self.bytes,
            (false, false) => other.bytes > self.bytes,
            (false, true) => false,
        };
        looks_alike
            || (!row_is_named_so && (is_named_so || may_be_lone))
            || (holds_much && (has_fields || other.count > 1))
    }

    /// Many elements that are no rivals may still hold much together.
    fn holds_nearly_all(&self) -> bool {
        let (mut before, mut after) = (0, 0);
        for &path in &self.apart {
            let Counted { parent, last, bytes, .. } = self.path(path);
            if !self.apart.contains(parent) && !self.is_in_frame(path) {
                *(if *last > self.start { &mut after } else { &mut before }) += *bytes;
            }
        }
        // Plain values that repeat beside others are more likely one field of a record.
        if !self.census.has_fields(self.row) {
            return 4 * (before + after) <= self.bytes;
        }
        after <= (self.bytes / 4).max(SMALL)
            && (before <= self.bytes.max(SMALL) || names_records(&self.path(self.row).name))
    }
}

fn names_records(name: &str) -> bool {
    let name = name.to_lowercase();
    ["row", "record", "item", "entry", "entrie"].contains(&name.trim_end_matches('s'))
}

fn names_a_frame(name: &str) -> bool {
    let name = name.to_lowercase();
    let frames = ["header", "footer", "trailer", "summary", "totals", "pagination", "paging"];
    name == "head" || frames.iter().chain(&["meta", "metadata"]).any(|end| name.ends_with(*end))
}

fn names_a_description(name: &str) -> bool {
    let names = ["link", "category", "keyword", "column", "field", "param", "parameter", "meta"];
    names.contains(&name.to_lowercase().as_str())
}

fn is_plural_of(plural: &str, singular: &str) -> bool {
    let (plural, singular) = (plural.to_lowercase(), singular.to_lowercase());
    plural != singular && plural.starts_with(singular.strip_suffix('y').unwrap_or(&singular))
}
