//! Counts a document's elements by path, to find its rows or to say what they could be.

use foldhash::{HashMap, HashSet};
use tamis_error::{Phrase, PhrasePart, Remedy};
use tamis_io::Document;
use tamis_run::{Error, ErrorKind, Result, Run};

use super::counter::Counter;
use super::outline::{Summary, outline};
use super::paths::MOST_PATHS;
use super::prolog::Prolog;
use super::trail::{MergedTrail, Trail};

#[derive(Debug, Clone, Default)]
pub(crate) struct Counted {
    pub name: String,
    pub parent: usize,
    pub count: u64,
    pub(super) bytes: i64,
    /// The offsets of its first start and of its last end.
    pub(super) first: Option<i64>,
    pub(super) last: i64,
    /// The names of its attributes and children.
    pub(super) fields: HashSet<String>,
    pub(super) children: Vec<usize>,
}

/// Path 0 is the document, and a parent comes before its children.
pub(crate) struct Census {
    pub paths: Vec<Counted>,
    /// The same paths under the same numbers, for patterns to match. It has no namespaces.
    pub(super) trail: Trail,
    /// Those that the root element declares.
    pub(super) root_namespaces: HashSet<String>,
    /// What kept the count from reaching the end.
    pub failure: Option<Error>,
}

/// The counts of the morsels so far.
#[derive(Default)]
struct Sums {
    merged: MergedTrail,
    paths: Vec<Counted>,
    attributes: usize,
    root_namespaces: HashSet<String>,
    last_mark: i64,
}

impl Sums {
    fn add(&mut self, Summary { found: counts, vocabulary: counter }: Summary<Counter>) {
        let numbers = self.merged.merge(counter.trail);
        let trail = &self.merged.trail;
        for path in self.paths.len()..trail.len() {
            let (name, parent) = (trail.name(path).to_owned(), trail.parent(path));
            self.paths[parent].fields.insert(name.clone());
            self.paths[parent].children.push(path);
            self.paths.push(Counted { name, parent, ..Counted::default() });
        }
        for (path, name) in counter.attributes {
            self.attributes += usize::from(self.paths[numbers[path]].fields.insert(name));
        }
        for (tally, path) in counts.tallies.iter().zip(numbers) {
            let sum = &mut self.paths[path];
            sum.count += tally.starts;
            sum.bytes += tally.bytes;
            sum.first = sum.first.into_iter().chain(tally.first).min();
            sum.last = sum.last.max(tally.last);
        }
        self.root_namespaces.extend(counter.root_namespaces);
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
        let Self { paths, merged, root_namespaces, .. } = self;
        Census { paths, trail: merged.trail, root_namespaces, failure }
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

    pub(super) fn segments(&self, path: usize) -> Vec<String> {
        let mut names: Vec<_> = [path]
            .into_iter()
            .chain(self.ancestors(path))
            .map(|path| self.paths[path].name.clone())
            .collect();
        names.reverse();
        names
    }

    /// Whether nothing above it repeats.
    pub(super) fn is_outer(&self, path: usize) -> bool {
        self.ancestors(path).all(|above| self.paths[above].count == 1)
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
        self.paths.iter().any(|path| path.count > 1)
            || self.paths.get(1).is_some_and(|root| root.children.len() == 1)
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
        // Kinds of record come before what repeats inside them.
        let is_outer = |path: &usize| self.is_outer(*path);
        let outer = (1..self.paths.len()).filter(is_outer);
        let outer: HashSet<_> = outer.map(|path| self.paths[path].name.as_str()).collect();
        names.sort_by_key(|&(name, _, bytes, _)| (!outer.contains(name), -bytes, name));
        let mut hint: Vec<PhrasePart> = vec!["pass ".into(), Remedy::option("row_tag").into()];
        hint.push(" with one name, or a list of them, as in ".into());
        for (at, (name, count, ..)) in names.iter().take(12).enumerate() {
            hint.extend((at > 0).then(|| ", ".into()));
            hint.extend([Remedy::setting("row_tag", *name).into(), format!(" ({count})").into()]);
        }
        hint.into_iter().collect()
    }
}
