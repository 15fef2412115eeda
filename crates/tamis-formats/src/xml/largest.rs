//! The census of several documents, which is that of one with each element at its largest.

use foldhash::{HashMap, HashSet};
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::Several;

use super::census::{Census, Counted};
use super::counter::{Counter, Counts, Tally};
use super::outline::SmallOutlines;
use super::prolog::Prolog;
use super::text::Rules;
use super::trail::Trail;
use super::vocabulary::Tag;

/// An element, as often and as long as it is in any one document.
#[derive(Debug, Clone, Default)]
pub(super) struct Largest {
    count: u64,
    pub bytes: i64,
    /// Of a root: how many documents have it, and the namespaces that they declare.
    pub documents: u64,
    namespaces: HashSet<String>,
    /// The names of its attributes and children.
    fields: HashSet<String>,
    /// In the order in which they were met.
    pub children: Vec<(String, Largest)>,
    places: HashMap<String, usize>,
}

impl Largest {
    /// Its children are the roots of the documents that are well-formed.
    pub(super) fn of(all: &Several, rules: Rules) -> Result<Self> {
        let run = all.run().clone();
        let mut largest = Self::default();
        for group in all.in_groups(move |documents| Self::of_group(documents, rules, &run)) {
            largest.merge(&group?);
        }
        Ok(largest)
    }

    /// The same of the starts of some documents, each of about `bytes`.
    pub(super) fn of_starts(
        documents: impl Iterator<Item = Document>,
        bytes: usize,
        rules: Rules,
        run: &Run,
    ) -> Result<Self> {
        let mut largest = Self::default();
        for document in documents {
            let Ok(prolog) = Prolog::read(&document, rules, run) else { continue };
            match document.cut_after(bytes) {
                Ok(None) => {
                    largest.merge(&Self::of_group(&mut [document].into_iter(), rules, run)?);
                }
                Ok(Some(head)) if head.len_in_memory() > Some(prolog.start.offset as usize) => {
                    let census = Census::take(&head, &prolog, run)?;
                    if census.paths.len() > 1 {
                        largest.add_census(&census);
                    }
                }
                _ => {}
            }
        }
        Ok(largest)
    }

    pub(super) fn of_group(
        documents: &mut dyn Iterator<Item = Document>,
        rules: Rules,
        run: &Run,
    ) -> Result<Self> {
        let mut largest = Self::default();
        let mut small: Option<SmallDocuments> = None;
        for document in documents {
            let Ok(prolog) = Prolog::read(&document, rules, run) else { continue };
            if !SmallOutlines::<Counter>::suit(&document, &prolog, run) {
                let census = Census::take(&document, &prolog, run)?;
                if census.failure.is_none() {
                    largest.add_census(&census);
                }
                continue;
            }
            if let Some(unfit) = small.take_if(|small| !small.outlines.fit(&prolog)) {
                largest.add_small(unfit);
            }
            let reader = match &mut small {
                Some(reader) => reader,
                none => none.insert(SmallDocuments::new(&document, &prolog, run)?),
            };
            match reader.outlines.read(&document, &prolog, run) {
                Ok(counts) => reader.add(&counts),
                Err(_) => small.take().into_iter().for_each(|spent| largest.add_small(spent)),
            }
        }
        small.into_iter().for_each(|small| largest.add_small(small));
        Ok(largest)
    }

    fn child(&mut self, name: &str) -> &mut Self {
        let place = *self.places.entry(name.to_owned()).or_insert(self.children.len());
        if place == self.children.len() {
            self.fields.insert(name.to_owned());
            self.children.push((name.to_owned(), Self::default()));
        }
        &mut self.children[place].1
    }

    /// The element at the end of a path.
    fn at(&mut self, trail: &Trail, path: usize) -> &mut Self {
        let steps: Vec<_> = trail.upward(path).collect();
        steps.into_iter().rev().fold(self, |parent, step| parent.child(trail.name(step)))
    }

    fn widen(&mut self, count: u64, bytes: i64) {
        (self.count, self.bytes) = (self.count.max(count), self.bytes.max(bytes));
    }

    fn add_census(&mut self, census: &Census) {
        for (path, counted) in census.paths.iter().enumerate().skip(1) {
            let element = self.at(&census.trail, path);
            element.widen(counted.count, counted.bytes);
            element.fields.extend(counted.fields.iter().cloned());
        }
        let root = self.at(&census.trail, 1);
        root.documents += 1;
        root.namespaces.extend(census.root_namespaces.iter().cloned());
    }

    fn add_small(&mut self, SmallDocuments { outlines, most, documents }: SmallDocuments) {
        let Counter { trail, attributes, root_namespaces } = outlines.vocabulary();
        // A path that only a damaged document has was never counted.
        let is_counted = |path: usize| most.tallies.get(path).is_some_and(|tally| tally.starts > 0);
        for path in (1..trail.len()).filter(|path| is_counted(*path)) {
            self.at(trail, path).widen(most.tallies[path].starts, most.tallies[path].bytes);
        }
        for (path, name) in attributes.iter().filter(|(path, _)| is_counted(*path)) {
            self.at(trail, *path).fields.insert(name.clone());
        }
        if documents > 0 {
            let root = self.at(trail, 1);
            root.documents += documents;
            root.namespaces.extend(root_namespaces.iter().cloned());
            root.fields.extend(most.is_root_text.then(|| "#text".to_owned()));
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.widen(other.count, other.bytes);
        self.documents += other.documents;
        self.namespaces.extend(other.namespaces.iter().cloned());
        self.fields.extend(other.fields.iter().cloned());
        other.children.iter().for_each(|(name, child)| self.child(name).merge(child));
    }

    /// Whether it has a descendant by these names.
    pub(super) fn has(&self, names: &[impl AsRef<str>]) -> bool {
        let Some((name, rest)) = names.split_first() else { return true };
        self.places.get(name.as_ref()).is_some_and(|place| self.children[*place].1.has(rest))
    }

    /// The census of a document with this root.
    pub(super) fn census_as(&self, root: &str) -> Census {
        Self::census([(root, self)])
    }

    /// The census of the paths under all of its roots.
    pub(super) fn census_of_roots(&self) -> Census {
        Self::census(self.children.iter().map(|(name, root)| (name.as_str(), root)))
    }

    /// The order of the paths stands in for their offsets.
    fn census<'a>(roots: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Census {
        let mut census = Census {
            paths: vec![Counted::default()],
            trail: Trail::default(),
            root_namespaces: HashSet::default(),
            failure: None,
        };
        for (name, root) in roots {
            census.root_namespaces.extend(root.namespaces.iter().cloned());
            root.add_to(&mut census, 0, name);
        }
        census
    }

    fn add_to(&self, census: &mut Census, parent: usize, name: &str) {
        let path = census.trail.add(parent, &Tag { name, attributes: &[] });
        census.paths[parent].children.push(path);
        census.paths.push(Counted {
            name: name.to_owned(),
            parent,
            count: self.count,
            bytes: self.bytes,
            first: Some(path as i64),
            fields: self.fields.clone(),
            ..Counted::default()
        });
        self.children.iter().for_each(|(name, child)| child.add_to(census, path, name));
        census.paths[path].last = census.paths.len() as i64;
    }
}

/// Small documents with one root, which one parser counts.
struct SmallDocuments {
    outlines: SmallOutlines<Counter>,
    /// The largest counts of any one of them.
    most: Counts,
    documents: u64,
}

impl SmallDocuments {
    fn new(document: &Document, prolog: &Prolog, run: &Run) -> Result<Self> {
        let outlines = SmallOutlines::new(document, prolog, Counter::default(), run)?;
        Ok(Self { outlines, most: Counts::default(), documents: 0 })
    }

    fn add(&mut self, counts: &Counts) {
        self.most.tallies.resize(counts.tallies.len(), Tally::default());
        for (most, own) in self.most.tallies.iter_mut().zip(&counts.tallies) {
            (most.starts, most.bytes) = (most.starts.max(own.starts), most.bytes.max(own.bytes));
        }
        self.most.is_root_text |= counts.is_root_text;
        self.documents += 1;
    }
}
