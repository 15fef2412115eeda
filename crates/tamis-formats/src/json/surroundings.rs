//! What stands around the records: the values of `parents=`, and the keys that wildcards pass.
//!
//! The outline gives the text between the records, and one walk through it finds the values.

use std::sync::Arc;

use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Block, Outline, OutlineParser, Parsed, Parser, Spans, State};

use super::JsonDialect;
use super::added::Added;
use super::arrangement::{Arrangement, Framing};
use super::grammar::JsonParser;
use super::path::{Path, Region, Step, Via};
use super::tokens::{Token, Tokens, unquoted};
use crate::inherited::{Enclosing, Inherited};

/// A document of up to this many bytes is walked whole, which costs less than its outline.
const SMALL_DOCUMENT: usize = 64 << 10;

/// Where a column's values are.
#[derive(Debug, Clone)]
pub(super) enum Wanted {
    /// At a path. Each belongs to the rows in the object or array that step `fork` is taken from.
    Value { path: Path, fork: usize },
    /// The key that this step of the records' path matches, or else the last that any does.
    Key { step: Option<usize> },
}

impl Wanted {
    /// A path of `parents=`, which starts at the top or, as in XML, at a key above the records.
    pub(super) fn parent(written: &str, records: &Path) -> Self {
        let mut path = Path::new(written);
        if let [first @ Step::Key(_), _, ..] = &path.steps[..]
            && !written.starts_with(['$', '.', '/'])
            && let Some(above) = records.steps.iter().position(|step| step == first)
        {
            path.steps.splice(..0, records.steps[..above].iter().cloned());
            path.written = format!("{} {written}", records.written);
        }
        if path.ends_in_wildcard() && records.steps.starts_with(&path.steps) {
            return Self::Key { step: Some(path.steps.len() - 1) };
        }
        let mut theirs = records.steps.iter().filter(|step| **step != Step::Any);
        let forks = |step: &Step| *step != Step::Any && theirs.next() != Some(step);
        let fork = path.steps.iter().position(forks).unwrap_or(0);
        Self::Value { path, fork }
    }
}

/// What a document has around its records.
#[derive(Debug, Default)]
pub(super) struct Surroundings {
    /// Each value is JSON text.
    pub inherited: Inherited,
    /// For each column, whether anything is at its path.
    pub is_found: Vec<bool>,
    pub has_rows: bool,
    /// The records' path leads to an array or an object, even if an empty one.
    has_path: bool,
    /// Somewhere it ends early, and not for an array that is empty.
    has_dead_end: bool,
}

impl Surroundings {
    /// Whether the document shows the records' path to be wrong for it.
    pub(super) fn lacks_path(&self) -> bool {
        self.has_dead_end && !self.has_path
    }

    /// It may pass over faults of syntax, which the scan will meet.
    pub(super) fn find(
        document: &Document,
        records: &Path,
        wanted: &[Wanted],
        run: &Run,
    ) -> Result<Self> {
        let (mut walk, head) = (Walk::new(records, wanted), document.head(SMALL_DOCUMENT)?);
        let is_small = head.len() < SMALL_DOCUMENT;
        if is_small && walk.add(document.start(), &head).is_ok() && walk.open.is_empty() {
            return Ok(walk.found);
        }
        Self::find_in_outline(document, records, wanted, run)
    }

    pub(super) fn find_in_outline(
        document: &Document,
        records: &Path,
        wanted: &[Wanted],
        run: &Run,
    ) -> Result<Self> {
        let mut walk = Walk::new(records, wanted);
        walk.add_outline(document, run).map(|()| walk.found)
    }

    /// What a document that starts with `head` has, and the offset of its first record. None unless
    /// only a later key of its top object could add to that, and the records are still going on.
    pub(super) fn guess(
        head: &Document,
        records: &Path,
        wanted: &[Wanted],
        run: &Run,
    ) -> Result<Option<(Self, u64)>> {
        let is_beside = |wanted: &Wanted| match (wanted, records.steps.first()) {
            (Wanted::Value { path, .. }, Some(theirs @ Step::Key(_))) => {
                matches!(path.steps.first(), Some(own @ Step::Key(_)) if own != theirs)
            }
            _ => false,
        };
        if !wanted.iter().all(is_beside) {
            return Ok(None);
        }
        let mut walk = Walk::new(records, wanted);
        // It ends in the error of a document that is cut short.
        _ = walk.add_outline(head, run);
        run.check()?;
        let Walk { mut found, first_record, drafts, .. } = walk;
        found.inherited.elements.truncate(1);
        let is_clear = !found.is_found.contains(&false)
            && drafts.is_empty()
            && found.inherited.values.iter().all(|value| value.element == 0)
            && found.inherited.elements.iter().all(|top| top.end == u64::MAX);
        Ok(first_record.filter(|_| is_clear).map(|first_record| (found, first_record)))
    }
}

impl Walk<'_> {
    fn add_outline(&mut self, document: &Document, run: &Run) -> Result<()> {
        let records = self.records;
        let arrangement = Arrangement { framing: Framing::Values, records: Some(records.clone()) };
        let dialect = JsonDialect::new(document, arrangement, Added::default());
        for gaps in Outline::<GapParser>::new(document, Arc::new(dialect), run) {
            let Gaps { text, pieces } = gaps?;
            let mut start = 0;
            for (offset, end) in pieces {
                self.add(offset, &text[std::mem::replace(&mut start, end)..end])?;
            }
        }
        Ok(())
    }
}

/// The text of a morsel, with `{}` in place of each series of records.
#[derive(Default)]
struct Gaps {
    text: Vec<u8>,
    /// Where each piece starts in the document, and where it ends in `text`.
    pieces: Vec<(u64, usize)>,
}

impl Gaps {
    fn add(&mut self, offset: u64, gap: &[u8], after: &[u8]) {
        self.text.extend_from_slice(gap);
        self.text.extend_from_slice(after);
        self.pieces.push((offset, self.text.len()));
    }
}

struct GapParser {
    parser: JsonParser,
    /// Whatever follows a record and a comma is another record.
    ends_in_wildcard: bool,
    gaps: Gaps,
}

impl OutlineParser for GapParser {
    type Dialect = JsonDialect;
    type Summary = Gaps;

    fn new(dialect: &JsonDialect, spans: &mut Spans) -> Result<Self> {
        *spans = Spans::unread();
        let records = dialect.arrangement.records.as_ref();
        Ok(Self {
            parser: JsonParser::new(dialect, spans)?,
            ends_in_wildcard: records.is_some_and(Path::ends_in_wildcard),
            gaps: Gaps::default(),
        })
    }

    fn paths(&self) -> usize {
        self.parser.paths()
    }

    fn take_summary(&mut self) -> Gaps {
        std::mem::take(&mut self.gaps)
    }
}

impl Parser for GapParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let parsed = self.parser.parse(block, spans);
        let (text, mut at) = (block.text(), 0);
        for record in spans.records() {
            let gap = &text[at..record.range().start];
            let after_comma = gap.trim_ascii().strip_prefix(b",");
            let is_in_series =
                at > 0 && after_comma.is_some_and(|rest| rest.is_empty() || self.ends_in_wildcard);
            if !is_in_series {
                self.gaps.add(block.offset + at as u64, gap, b"{}");
            }
            at = record.range().end;
        }
        self.gaps.add(block.offset + at as u64, &text[at..parsed.consumed], b"");
        parsed
    }

    fn guess(&mut self, bytes: &[u8], from: usize, spans: &mut Spans) -> Option<usize> {
        self.parser.guess(bytes, from, spans)
    }

    fn state(&self) -> State {
        self.parser.state()
    }

    fn restore(&mut self, state: &State, spans: &mut Spans) {
        self.parser.restore(state, spans);
    }
}

/// How far an open object or array is along the path of a column.
#[derive(Clone, Copy)]
struct Progress {
    column: usize,
    done: usize,
    /// The element at the path's fork, once that is passed.
    holder: Option<u32>,
}

/// An open object or array.
struct Container {
    is_array: bool,
    /// The commas that it has had.
    commas: usize,
    is_empty: bool,
    /// One of its values is on the way to the records.
    leads_on: bool,
    region: Region,
    /// Its number in [`Inherited::elements`], if it may enclose rows.
    element: Option<u32>,
    /// Where its part of [`Walk::progress`] starts.
    first_progress: usize,
    /// How many values had been found when it opened.
    values_before: usize,
}

/// A wanted value whose end has not been reached.
struct Draft {
    column: usize,
    holder: u32,
    depth: usize,
    text: Vec<u8>,
}

/// Follows the paths through a document's text, which may come in pieces.
struct Walk<'a> {
    records: &'a Path,
    wanted: &'a [Wanted],
    open: Vec<Container>,
    progress: Vec<Progress>,
    /// The latest key, with its quotes.
    key: Vec<u8>,
    /// How deep it is in a value that no path goes into.
    skipped_depth: usize,
    drafts: Vec<Draft>,
    first_record: Option<u64>,
    found: Surroundings,
}

impl<'a> Walk<'a> {
    fn new(records: &'a Path, wanted: &'a [Wanted]) -> Self {
        Self {
            records,
            wanted,
            open: Vec::new(),
            progress: Vec::new(),
            key: Vec::new(),
            skipped_depth: 0,
            drafts: Vec::new(),
            first_record: None,
            found: Surroundings { is_found: vec![false; wanted.len()], ..Default::default() },
        }
    }

    /// Takes whole tokens that start at `offset` in the document.
    fn add(&mut self, offset: u64, text: &[u8]) -> Result<()> {
        let (mut tokens, mut copied) = (Tokens::new(text), 0);
        while let Some((at, token)) = tokens.next() {
            self.extend_drafts_by_space(&text[std::mem::replace(&mut copied, tokens.at)..at]);
            match token {
                Token::Object | Token::Array if self.skipped_depth > 0 => self.skipped_depth += 1,
                Token::End if self.skipped_depth > 0 => self.skipped_depth -= 1,
                _ if self.skipped_depth > 0 => {}
                Token::End => self.close(offset + at as u64),
                Token::Comma => self.open.last_mut().into_iter().for_each(|last| last.commas += 1),
                Token::Key(key) => key.clone_into(&mut self.key),
                _ => self.value(offset + at as u64, token)?,
            }
            if !self.drafts.is_empty() {
                self.extend_drafts(token, &text[at..tokens.at]);
            }
        }
        self.extend_drafts_by_space(&text[copied..]);
        Ok(())
    }

    /// Takes the first token of a value.
    fn value(&mut self, offset: u64, token: Token) -> Result<()> {
        let first_progress = self.progress.len();
        let region = match self.step_down() {
            Region::Target if token == Token::Object => Region::Record,
            region => region,
        };
        let is_container = matches!(token, Token::Object | Token::Array);
        if region == Region::Record {
            self.progress.truncate(first_progress);
            self.first_record.get_or_insert(offset);
            self.note_record()?;
        }
        self.start_drafts(first_progress);
        let may_enclose = is_container && matches!(region, Region::Path(_) | Region::Target);
        match self.open.last_mut() {
            Some(above) => {
                above.is_empty = false;
                above.leads_on |= may_enclose;
            }
            None => self.found.has_dead_end |= !is_container,
        }
        if !may_enclose && (!is_container || self.progress.len() == first_progress) {
            self.progress.truncate(first_progress);
            self.skipped_depth = usize::from(is_container);
            return Ok(());
        }

        let values_before = self.found.inherited.values.len();
        let element = may_enclose.then(|| self.add_element(offset));
        let is_before_last_wildcard =
            self.records.ends_in_wildcard() && region == Region::Path(self.records.steps.len() - 1);
        self.found.has_path |= region == Region::Target || is_before_last_wildcard;
        self.open.push(Container {
            is_array: token == Token::Array,
            commas: 0,
            is_empty: true,
            leads_on: false,
            region,
            element,
            first_progress,
            values_before,
        });
        Ok(())
    }

    /// Adds the progress of each column at the next value, and returns that value's region.
    fn step_down(&mut self) -> Region {
        let Some(above) = self.open.last() else {
            let start = |column| Progress { column, done: 0, holder: None };
            self.progress.extend((0..self.wanted.len()).map(start));
            return Region::Path(0);
        };
        let key = (!above.is_array && !self.key.is_empty()).then(|| unquoted(&self.key));
        let via = key.as_deref().map_or(Via::Item(above.commas), Via::Key);
        for at in above.first_progress..self.progress.len() {
            let Progress { column, done, holder } = self.progress[at];
            if let Wanted::Value { path, fork } = &self.wanted[column]
                && let Some(further) = path.advance(done, via)
            {
                let holder = if (done..further).contains(fork) { above.element } else { holder };
                self.progress.push(Progress { column, done: further, holder });
            }
        }
        self.records.region_below(above.region, via)
    }

    /// The columns that take the latest key.
    fn key_columns(&self) -> Vec<usize> {
        let is_at_wildcard = |above: &&Container| {
            !above.is_array && self.records.step_from(above.region) == Some(&Step::Any)
        };
        let Some(above) = self.open.last().filter(is_at_wildcard) else { return Vec::new() };
        let takes_key = |column: &usize| match self.wanted[*column] {
            Wanted::Key { step } => step.is_none_or(|step| above.region == Region::Path(step)),
            Wanted::Value { .. } => false,
        };
        (0..self.wanted.len()).filter(takes_key).collect()
    }

    fn note_record(&mut self) -> Result<()> {
        (self.found.has_rows, self.found.has_path) = (true, true);
        for column in self.key_columns() {
            // A record's own key is read with the record, for `key_column=` only.
            self.found.is_found[column] |=
                matches!(self.wanted[column], Wanted::Key { step: None });
        }
        if self.drafts.is_empty() {
            return Ok(());
        }
        let parents = Remedy::option("parents");
        Err(Error::plan(phrase![parents, " names a value that holds the records"])
            .hint("give the path of a value beside them"))
    }

    fn add_element(&mut self, start: u64) -> u32 {
        let element = self.found.inherited.elements.len() as u32;
        let parent = self.open.last().and_then(|above| above.element);
        self.found.inherited.elements.push(Enclosing { start, end: u64::MAX, parent });
        for column in self.key_columns() {
            self.found.is_found[column] = true;
            self.found.inherited.add(element, column as u32, &String::from_utf8_lossy(&self.key));
        }
        element
    }

    /// Starts to copy the next value, for each column whose path ends there.
    fn start_drafts(&mut self, first_progress: usize) {
        for &Progress { column, done, holder } in &self.progress[first_progress..] {
            if let (Wanted::Value { path, .. }, Some(holder)) = (&self.wanted[column], holder)
                && done == path.steps.len()
            {
                self.drafts.push(Draft { column, holder, depth: 0, text: Vec::new() });
            }
        }
    }

    /// A value keeps its spacing, since a cast to text gives it as it is written.
    fn extend_drafts_by_space(&mut self, space: &[u8]) {
        self.drafts.iter_mut().for_each(|draft| draft.text.extend_from_slice(space));
    }

    fn extend_drafts(&mut self, token: Token, written: &[u8]) {
        self.drafts.retain_mut(|draft| {
            draft.text.extend_from_slice(written);
            match token {
                Token::Object | Token::Array => draft.depth += 1,
                Token::End => draft.depth -= 1,
                _ => {}
            }
            if draft.depth == 0 {
                let text = String::from_utf8_lossy(&draft.text);
                self.found.is_found[draft.column] = true;
                self.found.inherited.add(draft.holder, draft.column as u32, &text);
            }
            draft.depth > 0
        });
    }

    fn close(&mut self, end: u64) {
        let Some(closed) = self.open.pop() else { return };
        self.progress.truncate(closed.first_progress);
        if let Some(step) = self.records.step_from(closed.region) {
            let may_be_empty = closed.is_array || *step == Step::Any;
            self.found.has_dead_end |= !(closed.leads_on || closed.is_empty && may_be_empty);
        }
        let (Some(element), all) = (closed.element, &mut self.found.inherited) else { return };
        all.elements[element as usize].end = end;
        // Most are arrays of records, which have nothing to give them.
        if all.values.len() == closed.values_before {
            all.elements.truncate(element as usize);
        }
    }
}
