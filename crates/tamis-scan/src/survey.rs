//! Finds the shape of a text input, with a scan that builds no rows.

use std::sync::{Arc, Mutex};

use tamis_io::Version;
use tamis_run::{Error, ErrorKind, Extent, Knowledge, Needs, Reader, Result, lock};

use crate::DeclaredShape;
use crate::blocks::Position;
use crate::crowding::{Asked, SurveyPass};
use crate::reader::TextReader;
use crate::seams::{Confirmed, Files, Morsels, TextCursor};
use crate::shape::Shape;
use crate::worker::PassJob;
use crate::{MAX_COLUMNS, NodeId, Parser, Repeats, Spans};

/// With more paths than this, building rows on a guess risks more than a survey costs.
const WIDE: usize = 2000;

/// What one survey found.
#[derive(Clone)]
struct Findings {
    shape: Arc<Shape>,
    extent: Extent,
    /// The keys of the top-level paths that it passed over. Their facts are those of a sample.
    skipped: Vec<Arc<str>>,
    stopped_by: Option<Error>,
}

impl Findings {
    fn holds_for(&self, asked: &Asked) -> bool {
        self.shape.thinned_for.as_ref().is_none_or(|then| then == asked)
    }

    fn knowledge(&self, extent: Extent) -> Knowledge {
        let mut knowledge = Knowledge::of(Arc::clone(&self.shape), extent);
        knowledge.stopped_by.clone_from(&self.stopped_by);
        knowledge
    }
}

/// A source's last survey, which holds for as long as its files stay the same. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct SurveyCache(Arc<Mutex<Option<Cached>>>);

struct Cached {
    versions: Arc<[Version]>,
    is_corrected: bool,
    findings: Findings,
}

impl TextReader {
    pub(crate) fn survey_files(&self, extent: Extent, needs: Needs) -> Result<Knowledge> {
        if let Some(DeclaredShape { shape, is_closed: true }) = self.declared_shape()? {
            return Ok(Knowledge::of(Arc::new(shape), Extent::Whole));
        }
        if self.traits()?.fixed_columns && !self.infers_types() {
            return Ok(Knowledge::of(Arc::new(self.headers()?), Extent::Whole));
        }
        let asked = needs.names().map_or(Asked::All, |names| Asked::Only(names.into()));
        if let Extent::Records(_) = extent {
            let found = self.gather(extent, self.headers()?, Vec::new(), &asked)?;
            return Ok(found.knowledge(found.extent));
        }
        let mut found = match self.cached().filter(|found| found.holds_for(&asked)) {
            Some(found) => found,
            None => self.keep(self.gather(Extent::Sample, self.headers()?, Vec::new(), &asked)?),
        };
        // Twice at most: for what the sample says is needed, and if that falls short for everything.
        while !self.covers(&found, needs) {
            if extent == Extent::Sample {
                return Ok(found.knowledge(Extent::Sample));
            }
            let skipped = match found.extent {
                Extent::Whole => Vec::new(),
                _ => self.unneeded(&found, needs),
            };
            found = self.keep(self.gather(
                Extent::Whole,
                Shape::clone(&found.shape),
                skipped,
                &asked,
            )?);
        }
        Ok(found.knowledge(Extent::Whole))
    }

    /// Whether all of the input has been seen at each path that is needed.
    fn covers(&self, found: &Findings, needs: Needs) -> bool {
        if found.extent != Extent::Whole || found.skipped.is_empty() {
            return found.extent == Extent::Whole;
        }
        let unneeded: foldhash::HashSet<_> = self.unneeded(found, needs).into_iter().collect();
        found.skipped.iter().all(|key| unneeded.contains(key))
    }

    /// The keys of the top-level paths that a scan would not look at. There are none if the stages
    /// do not fit these findings, since their error is to be about the whole input.
    fn unneeded(&self, found: &Findings, needs: Needs) -> Vec<Arc<str>> {
        let knowledge = found.knowledge(found.extent);
        let program = self.layout(&knowledge).ok().and_then(|layout| needs.program(&layout));
        let (Some(program), Ok(columns), Ok(traits)) =
            (program, self.columns(&knowledge), self.traits())
        else {
            return Vec::new();
        };
        let plain = |key: &Arc<str>| match self.files.format.plain_key(key) {
            Some(plain) => Arc::from(plain),
            None => Arc::clone(key),
        };
        let read: foldhash::HashSet<_> = program
            .columns()
            .into_iter()
            .chain(program.watched)
            .flat_map(|at| columns[at].keys())
            .map(plain)
            .collect();
        let watches_repeats = program.sees_new_columns && !traits.fixed_columns;
        let is_needed = |path: &Shape| {
            read.contains(&plain(&path.key))
                || (watches_repeats && path.style.repeats == Repeats::Columns)
        };
        let unneeded = found.shape.children.iter().filter(|path| !is_needed(path));
        unneeded.map(|path| Arc::clone(&path.key)).collect()
    }

    /// The paths that a schema declares, with those that options add.
    fn declared_shape(&self) -> Result<Option<DeclaredShape>> {
        let (_, dialect) = self.files.first()?;
        let Some(declared) = dialect.declared_shape() else { return Ok(None) };
        let mut spans = Spans::default();
        declared.shape.plant(&mut spans, NodeId::ROOT, true);
        dialect.parser(&mut spans)?;
        spans.start_morsel(0);
        Ok(Some(DeclaredShape { shape: Shape::seen(&spans, NodeId::ROOT), ..declared }))
    }

    /// Whether the format has all its columns in headers, or its headers have to be lined up.
    pub(crate) fn needs_headers(&self) -> Result<bool> {
        let traits = self.traits()?;
        Ok(traits.fixed_columns || (traits.loose_names && self.files.count() > 1))
    }

    /// The columns of every file's header, if those are needed.
    pub(crate) fn headers(&self) -> Result<Shape> {
        if !self.needs_headers()? {
            return Ok(self.declared_shape()?.map(|declared| declared.shape).unwrap_or_default());
        }
        self.files.prepare_all();
        self.headers_of(0..self.files.count()).map(|(shape, _)| shape)
    }

    /// The columns of these files' headers, and the files that are not like the one before them.
    pub(crate) fn headers_of(
        &self,
        files: impl IntoIterator<Item = usize>,
    ) -> Result<(Shape, Vec<usize>)> {
        let (mut shape, mut unlike) = (Shape::default(), Vec::new());
        let mut last: Option<Box<dyn Parser>> = None;
        for index in files {
            let (_, dialect) = match self.files.prepared(index) {
                Err(error) if self.files.rejects(&error) => continue,
                prepared => prepared?,
            };
            if last.as_mut().is_some_and(|parser| parser.adopt(&dialect)) {
                continue;
            }
            let mut spans = Spans::default();
            shape.plant(&mut spans, NodeId::ROOT, true);
            last = Some(dialect.parser(&mut spans)?);
            spans.start_morsel(index);
            shape = Shape::seen(&spans, NodeId::ROOT);
            unlike.push(index);
        }
        Ok((shape, unlike))
    }

    /// Adds the facts of that much of the input to `shape`.
    fn gather(
        &self,
        extent: Extent,
        shape: Shape,
        skipped: Vec<Arc<str>>,
        asked: &Asked,
    ) -> Result<Findings> {
        let most_records = if let Extent::Records(records) = extent { Some(records) } else { None };
        let start = |job: PassJob, from: TextCursor| {
            let morsels = Morsels::new(job, Arc::clone(&self.files) as _, from, most_records);
            if extent == Extent::Sample { morsels.in_small_steps() } else { morsels }
        };
        let mut pass = SurveyPass::new(self, shape, skipped.clone(), asked.clone(), &start)?;
        let (mut has_rows, mut first_bad) = (false, None);
        while let Some(Confirmed { position, from, outcome }) = pass.next()? {
            let placed = |position: Position, mut error: Error| {
                position.place(&mut error);
                error.in_file(self.files.stored[from.file].name())
            };
            let end = outcome.end;
            has_rows |= end.records > end.bad_records;
            if first_bad.is_none() {
                first_bad =
                    end.first_bad.map(|error| placed(Position { bytes: 0, ..position }, error));
            }
            if let Some(fatal) = end.stopped_by {
                let error = placed(position, fatal.error);
                // Rows of so many columns are not worth building on the way to the same error.
                if error.kind != ErrorKind::Parse
                    || (error.is_past_limit() && pass.shape.paths() > WIDE)
                {
                    return Err(error);
                }
                // Without rejects, a scan would end at a bad record before it got this far.
                let error = match first_bad {
                    Some(bad) if !self.files.run.is_rejecting() => bad,
                    _ => error,
                };
                return Ok(Findings {
                    shape: Arc::new(pass.shape),
                    extent: Extent::Whole,
                    skipped,
                    stopped_by: Some(error),
                });
            }
            if pass.shape.paths() > MAX_COLUMNS || (extent == Extent::Sample && has_rows) {
                break;
            }
        }
        let SurveyPass { shape, morsels, .. } = pass;
        let may_grow = !self.traits()?.fixed_columns && !morsels.is_at_end();
        if extent == Extent::Sample && shape.paths() > WIDE && may_grow {
            return self.gather(Extent::Whole, shape, skipped, asked);
        }
        Ok(Findings {
            shape: Arc::new(shape),
            extent: if morsels.is_at_end() { Extent::Whole } else { extent },
            skipped,
            stopped_by: if has_rows { None } else { first_bad },
        })
    }

    fn cached(&self) -> Option<Findings> {
        let versions = self.files.versions()?;
        let is_corrected = self.files.is_corrected();
        let cache = lock(&self.surveyed.0);
        cache
            .as_ref()
            .filter(|cached| cached.versions == versions && cached.is_corrected == is_corrected)
            .map(|cached| cached.findings.clone())
    }

    fn keep(&self, findings: Findings) -> Findings {
        if let (Some(versions), None) = (self.files.versions(), &findings.stopped_by) {
            let is_corrected = self.files.is_corrected();
            *lock(&self.surveyed.0) =
                Some(Cached { versions, is_corrected, findings: findings.clone() });
        }
        findings
    }
}
