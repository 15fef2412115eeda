//! What has to be found in XML before its rows can be read: which they are, and their `parents=`.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{Block, Several, Spans};

use super::Xml;
use super::detection::Rows;
use super::largest::Largest;
use super::parents::{Parents, leads_to_any};
use super::pattern::Pattern;
use super::prolog::Prolog;
use super::text::local_name;
use super::trail::Trail;
use crate::guess::{Guess, WATCHED};
use crate::inherited::Inherited;

/// Of more documents than the second, as many as the first are enough for a guess.
const FIRST_DOCUMENTS: usize = 64;
const FEW_DOCUMENTS: usize = 512;
/// So are this many starts of that length, of documents that have more than the third together.
const FIRST_STARTS: usize = 8;
const START_BYTES: usize = 64 << 10;
const FEW_BYTES: u64 = 2 << 20;

#[derive(Clone, Default)]
pub(super) struct Findings {
    pub rows: Rows,
    /// Of a lone document.
    pub inherited: Arc<Inherited>,
    /// Of several: the roots of those that hold something else than the rows that were detected.
    pub foreign_roots: HashSet<String>,
}

impl Findings {
    pub(super) fn in_whole(
        options: &Xml,
        document: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<Self> {
        let rows = match &options.row_tags[..] {
            _ if options.document_rows.is_some() => Rows::roots(&prolog.root),
            [] => Rows::detect(document, prolog, run)?,
            tags => Rows::named(tags, document)?,
        };
        if options.parents.is_empty() {
            return Ok(Self { rows, ..Self::default() });
        }
        let parents = Parents::new(&rows.patterns, &options.parents, document)?;
        let found = parents.find(document, prolog, run)?;
        parents.check_found(&found.is_found, found.around_rows.as_deref())?;
        Ok(Self { rows, inherited: Arc::new(found.inherited), ..Self::default() })
    }

    /// None if no document is well-formed.
    pub(super) fn among(all: &Largest) -> Result<Option<Self>> {
        let found = Rows::detect_among(all)?;
        Ok(found.map(|(rows, foreign_roots)| Self { rows, foreign_roots, ..Self::default() }))
    }
}

/// A guess, with the elements outside the rows that could show it to be wrong.
pub(super) struct Watch {
    pub guess: Guess<Findings>,
    watched: Watched,
}

enum Watched {
    /// In a lone document whose rows are guessed.
    All,
    /// In one whose rows are named: those on the way to `parents=`.
    OnTheWayTo(Vec<Pattern>),
    /// In several documents: any but these, each of which may come once in a document. They go by
    /// their names from the root down, and have numbers.
    AllBut(HashMap<Vec<String>, u32>),
}

impl Watch {
    /// None if there is nothing to find, or if the start does not tell.
    pub(super) fn of_one(
        options: &Xml,
        document: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<Option<Self>> {
        let watched = match (&options.row_tags[..], &options.parents[..]) {
            _ if options.document_rows.is_some() => return Ok(None),
            ([], _) => Watched::All,
            (_, []) => return Ok(None),
            (_, parents) => Watched::OnTheWayTo(Parents::patterns(parents, document)?),
        };
        let guess =
            Guess::from_start(document, run, |head| guess_from(head, options, prolog, run))?;
        Ok(guess.map(|guess| Self { guess, watched }))
    }

    /// None unless the first documents have the same plain rows, and nothing else that repeats.
    pub(super) fn of_several(options: &Xml, all: &Several) -> Result<Option<Self>> {
        let may_guess = options.row_tags.is_empty()
            && options.parents.is_empty()
            && options.document_rows.is_none();
        let count = all.stored().len();
        let bytes: u64 = all.stored().iter().filter_map(|file| file.len()).sum();
        if !may_guess || (count <= FEW_DOCUMENTS && bytes <= FEW_BYTES) || !all.can_be_corrected() {
            return Ok(None);
        }
        let are_small = count > FEW_DOCUMENTS && bytes <= (count * START_BYTES) as u64;
        let (rules, run) = (options.rules(), all.run());
        let largest = match are_small {
            true => Largest::of_group(&mut all.documents().take(FIRST_DOCUMENTS), rules, run)?,
            false => {
                Largest::of_starts(all.documents().take(FIRST_STARTS), START_BYTES, rules, run)?
            }
        };
        let (Ok(Some(findings)), [(name, root)]) =
            (Findings::among(&largest), &largest.children[..])
        else {
            return Ok(None);
        };
        let Some(outside) = findings.rows.lone_elements_beside(&root.census_as(name)) else {
            return Ok(None);
        };
        let is_few = outside.len() < u64::BITS as usize;
        let watched = Watched::AllBut(outside.into_iter().zip(0..).collect());
        Ok(is_few.then(|| Self { guess: Guess::new(findings, 0), watched }))
    }

    /// The mark for an element outside the rows.
    pub(super) fn mark(&self, trail: &Trail, path: usize) -> Option<u32> {
        match &self.watched {
            Watched::All => Some(WATCHED),
            Watched::OnTheWayTo(wanted) => leads_to_any(wanted, trail, path).then_some(WATCHED),
            Watched::AllBut(known) => {
                let upward = trail.upward(path).map(|step| local_name(trail.name(step)).to_owned());
                let names: Vec<_> = Vec::from_iter(upward).into_iter().rev().collect();
                Some(known.get(&names).map_or(WATCHED, |number| WATCHED + 1 + number))
            }
        }
    }

    pub(super) fn look_at(&self, block: &Block, spans: &Spans) {
        let Watched::AllBut(known) = &self.watched else { return self.guess.watch(block, spans) };
        let marks = spans.marks().filter(|mark| !mark.is_end);
        let numbers = marks.filter_map(|mark| mark.number.checked_sub(WATCHED));
        let mut met = 0u64;
        for number in numbers.filter(|number| *number as usize <= known.len()) {
            // A block without the root, which is the first of them, may lack earlier ones too.
            if number == 0 || met >> number & 1 == 1 || (met == 0) != (number == 1) {
                return self.guess.doubt();
            }
            met |= 1 << number;
        }
    }

    /// As [`Guess::correction`].
    pub(super) fn correction(
        &self,
        read: Option<u64>,
        find: impl FnOnce() -> Result<Findings>,
    ) -> Result<Option<Findings>> {
        let Findings { rows, inherited, .. } = &self.guess.findings;
        let is_right = |sure: &Findings, last_row| {
            sure.rows.patterns == rows.patterns
                && sure.foreign_roots.is_empty()
                && inherited.stands_for(&sure.inherited, last_row)
        };
        Ok(self.guess.correction(read, find, is_right)?.cloned())
    }
}

fn guess_from(
    head: &Document,
    options: &Xml,
    prolog: &Prolog,
    run: &Run,
) -> Result<Option<Guess<Findings>>> {
    if head.len_in_memory() <= Some(prolog.start.offset as usize) {
        return Ok(None);
    }
    let detected = match &options.row_tags[..] {
        [] => Rows::guess(head, prolog, run)?,
        tags => Some((Rows::named(tags, head)?, u64::MAX)),
    };
    let Some((rows, mut watched_from)) = detected else { return Ok(None) };
    let mut inherited = Arc::default();
    if !options.parents.is_empty() {
        let parents = Parents::new(&rows.patterns, &options.parents, head)?;
        let Some((found, first_row)) = parents.guess(head, prolog, run)? else { return Ok(None) };
        (inherited, watched_from) = (Arc::new(found), watched_from.min(first_row));
    }
    Ok(Some(Guess::new(Findings { rows, inherited, ..Findings::default() }, watched_from)))
}
