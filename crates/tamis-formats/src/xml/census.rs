//! Counts a document's elements by path, to find its rows or to say what they could be.

use foldhash::{HashMap, HashSet};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, ErrorKind, Result, Run};

use super::counter::Counter;
use super::outline::{Summary, outline};
use super::paths::MOST_PATHS;
use super::prolog::Prolog;
use super::text::local_name;
use super::trail::{MergedTrail, Trail};

#[derive(Debug, Clone, Default)]
pub(crate) struct Counted {
    pub name: String,
    pub parent: usize,
    pub count: u64,
    bytes: i64,
    /// The names of its attributes and children.
    fields: HashSet<String>,
}

/// Path 0 is the document, and a parent comes before its children.
pub(crate) struct Census {
    pub paths: Vec<Counted>,
    /// The same paths under the same numbers, for patterns to match. It has no namespaces.
    pub(super) trail: Trail,
    /// What kept the count from reaching the end.
    pub failure: Option<Error>,
}

/// The counts of the morsels so far.
#[derive(Default)]
struct Sums {
    merged: MergedTrail,
    paths: Vec<Counted>,
    attributes: usize,
    last_mark: i64,
}

impl Sums {
    fn add(&mut self, Summary { found: counts, vocabulary: counter }: Summary<Counter>) {
        let numbers = self.merged.merge(counter.trail);
        let trail = &self.merged.trail;
        for path in self.paths.len()..trail.len() {
            let (name, parent) = (trail.name(path).to_owned(), trail.parent(path));
            self.paths[parent].fields.insert(name.clone());
            self.paths.push(Counted { name, parent, ..Counted::default() });
        }
        for (path, name) in counter.attributes {
            self.attributes += usize::from(self.paths[numbers[path]].fields.insert(name));
        }
        for (tally, path) in counts.tallies.iter().zip(numbers) {
            self.paths[path].count += tally.starts;
            self.paths[path].bytes += tally.bytes;
        }
        if counts.is_root_text {
            self.paths[1].fields.insert("#text".to_owned());
        }
        self.last_mark = counts.last_mark.unwrap_or(self.last_mark);
    }

    fn finish(mut self, failure: Option<Error>) -> Census {
        // In a document that is cut short, some elements never end.
        for path in self.paths.iter_mut().filter(|path| path.bytes <= 0 && path.count > 0) {
            path.bytes += self.last_mark;
        }
        Census { paths: self.paths, trail: self.merged.trail, failure }
    }
}

impl Census {
    pub(crate) fn take(document: &Document, prolog: &Prolog, run: &Run) -> Result<Self> {
        let summaries = || outline(document, prolog, Counter::default(), run);
        if let Some(census) = Self::merge(summaries(), MOST_PATHS)? {
            return Ok(census);
        }
        // The limit on paths is a parser's, and only one that meets them all can say where it is.
        Ok(Self::merge(summaries().on_this_thread(), usize::MAX)?.expect("no limit is set"))
    }

    /// None if the summaries have more than `most_paths` paths of elements and attributes.
    fn merge(
        summaries: impl Iterator<Item = Result<Summary<Counter>>>,
        most_paths: usize,
    ) -> Result<Option<Self>> {
        let mut sums = Sums { paths: vec![Counted::default()], ..Sums::default() };
        for summary in summaries {
            match summary {
                Ok(summary) => sums.add(summary),
                Err(error) if error.kind == ErrorKind::Parse => {
                    return Ok(Some(sums.finish(Some(error))));
                }
                Err(error) => return Err(error),
            }
            if sums.paths.len() + sums.attributes > most_paths {
                return Ok(None);
            }
        }
        Ok(Some(sums.finish(None)))
    }

    pub(crate) fn ancestors(&self, path: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(path), |path| Some(self.paths[*path].parent))
            .skip(1)
            .take_while(|path| *path != 0)
    }

    fn children(&self, parent: usize) -> Vec<usize> {
        (1..self.paths.len()).filter(|path| self.paths[*path].parent == parent).collect()
    }

    fn segments(&self, path: usize) -> Vec<String> {
        let mut names: Vec<_> = [path]
            .into_iter()
            .chain(self.ancestors(path))
            .map(|path| self.paths[path].name.clone())
            .collect();
        names.reverse();
        names
    }

    /// Whether the root element holds nothing at all.
    pub(crate) fn is_bare(&self) -> bool {
        self.paths
            .iter()
            .skip(1)
            .flat_map(|path| &path.fields)
            .all(|field| field.starts_with("xsi:"))
    }

    /// Whether anything in the document could be a row.
    pub(crate) fn has_records(&self) -> bool {
        self.paths.iter().skip(2).any(|path| path.count > 1) || self.children(1).len() == 1
    }

    /// The elements that could be rows, with their counts, as a hint.
    pub(crate) fn candidates(&self) -> Phrase {
        // A name counts where it is outermost, as it would as a row tag.
        let mut names = HashMap::<&str, (u64, i64, bool)>::default();
        let repeats = |path: &&Counted| path.count > self.paths[path.parent].count.max(1);
        // A lone element beside repeated ones may be a kind of record that has only one today.
        let holders: HashSet<_> =
            self.paths.iter().filter(repeats).map(|path| path.parent).collect();
        for (at, path) in self.paths.iter().enumerate().skip(1) {
            let is_lone_record = !path.fields.is_empty()
                && (path.parent == 1 || (path.count == 1 && holders.contains(&path.parent)));
            let is_likely =
                repeats(&path) || is_lone_record || (path.parent == 1 && self.paths.len() == 3);
            if self.ancestors(at).any(|above| self.paths[above].name == path.name) {
                continue;
            }
            let known = names.entry(&path.name).or_default();
            *known = (known.0 + path.count, known.1 + path.bytes, known.2 || is_likely);
        }
        let mut names: Vec<_> = names
            .into_iter()
            .map(|(name, (count, bytes, likely))| (name, count, bytes, likely))
            .collect();
        if names.iter().any(|(.., is_likely)| *is_likely) {
            names.retain(|(.., is_likely)| *is_likely);
        }
        names.sort_by_key(|&(name, _, bytes, _)| (-bytes, name));
        let shown = names.iter().take(12).map(|(name, count, ..)| format!("{name:?} ({count})"));
        let shown = shown.collect::<Vec<_>>().join(", ");
        phrase![
            "pass ",
            Remedy::option("row_tag"),
            " with one of these, or a list of them: ",
            shown
        ]
    }

    /// The paths of the rows, from the root; None if it is not clear which they are.
    pub(crate) fn detect(&self) -> Option<Vec<Vec<String>>> {
        let (root, top) = (self.paths.get(1)?, self.children(1));
        let structured = |path: &usize| !self.paths[*path].fields.is_empty();
        // <orders><order>…: one record, whatever repeats inside it.
        if let [only] = top[..]
            && structured(&only)
            && is_plural_of(&root.name, &self.paths[only].name)
        {
            return Some(vec![self.segments(only)]);
        }
        let outermost =
            |path: &usize| self.ancestors(*path).all(|above| self.paths[above].count == 1);
        let outer: Vec<_> = (2..self.paths.len()).filter(outermost).collect();
        let mut repeated: Vec<_> =
            outer.iter().copied().filter(|path| self.paths[*path].count > 1).collect();
        if repeated.iter().any(structured) {
            repeated.retain(structured);
        }
        let Some(&row) = repeated.first() else {
            return self.lone_record().map(|path| vec![self.segments(path)]);
        };
        let Counted { name, fields, parent, .. } = &self.paths[row];
        let is_above = |path: usize| self.ancestors(row).any(|above| above == path);
        let (rows, others): (Vec<_>, Vec<_>) = outer
            .iter()
            .filter(|path| !is_above(**path))
            .partition(|path| &self.paths[**path].name == name);
        // A lone sibling that looks like a row is a second kind of record, not a header.
        let looks_alike = |other: &usize| {
            let other = &self.paths[*other];
            other.parent == *parent && 2 * other.fields.intersection(fields).count() > fields.len()
        };
        // On a quiet day the data has one record or none, and only what describes it repeats.
        let is_rival = |other: &usize| {
            let Counted { name: own, parent, bytes, .. } = &self.paths[*other];
            let is_listed = structured(other) && is_plural_of(&self.paths[*parent].name, own);
            let outweighs = 4 * bytes > self.paths[row].bytes;
            let is_named_so = names_records(own) && (structured(other) || own.ends_with('s'));
            !names_records(name)
                && (is_named_so
                    || (outweighs && (is_listed || (structured(other) && !structured(&row)))))
        };
        // The rows must hold nearly all of the data, but for a heading before them.
        let in_rows: i64 = rows.iter().map(|row: &usize| self.paths[*row].bytes).sum();
        let holds_much = |other: &usize| {
            let Counted { bytes, count, .. } = self.paths[*other];
            let outweighs = match (*other > row, names_records(name)) {
                (true, false) => 10 * bytes > in_rows,
                (true, true) => 4 * bytes > in_rows,
                (false, false) => bytes > in_rows,
                (false, true) => false,
            };
            outweighs && (structured(other) || count > 1)
        };
        // A small header or footer describes the rows, however few they are today.
        let is_frame = |path: usize| {
            let Counted { name, count, bytes, .. } = &self.paths[path];
            names_a_frame(name) && *count == 1 && *bytes <= in_rows.max(1024) && !is_above(path)
        };
        let is_in_frame = |other: usize| {
            structured(&row) && (is_frame(other) || self.ancestors(other).any(is_frame))
        };
        let held: i64 =
            rows.iter().map(|row: &usize| self.paths[self.paths[*row].parent].bytes).sum();
        let clear = repeated.iter().all(|path| &self.paths[*path].name == name)
            && !others
                .iter()
                .filter(|other| !is_in_frame(**other))
                .any(|other| looks_alike(other) || is_rival(other) || holds_much(other))
            && 4 * held >= root.bytes;
        clear.then(|| rows.into_iter().map(|row| self.segments(row)).collect())
    }

    /// With nothing repeated, the end of a chain of only children.
    fn lone_record(&self) -> Option<usize> {
        let only_child = |path: &usize| match self.children(*path)[..] {
            [only] if !self.paths[only].fields.is_empty() => Some(only),
            _ => None,
        };
        std::iter::successors(only_child(&1), only_child)
            .take_while(|path| {
                let parent = self.paths[*path].parent;
                parent == 1 || self.paths[parent].fields.len() == 1
            })
            .last()
    }
}

fn names_records(name: &str) -> bool {
    let name = local_name(name).to_lowercase();
    ["row", "record", "item", "entry", "entrie"].contains(&name.trim_end_matches('s'))
}

fn names_a_frame(name: &str) -> bool {
    let name = name.to_lowercase();
    ["header", "footer", "trailer", "summary", "totals", "meta", "metadata", "pagination", "paging"]
        .iter()
        .any(|frame| name.ends_with(*frame))
}

fn is_plural_of(plural: &str, singular: &str) -> bool {
    let (plural, singular) =
        (local_name(plural).to_lowercase(), local_name(singular).to_lowercase());
    plural != singular && plural.starts_with(singular.strip_suffix('y').unwrap_or(&singular))
}
