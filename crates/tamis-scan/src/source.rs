//! A [`Source`] for any [`TextFormat`].

use std::ops::BitOr;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::AsArray;
use arrow::datatypes::{Int64Type, Schema};
use encoding_rs::Encoding;
use tamis_expr::convert::{CastOptions, Target};
use tamis_io::{Input, Version};
use tamis_plan::{AsWritten, Layout, Program, Stages};
use tamis_run::steps::batch_of;
use tamis_run::{
    Chunk, Chunks, Counts, Error, ErrorKind, Extent, Pipeline, Purpose, Reader, Result, Run, Scan,
    Shard, Source, Survey, Tracking, lock,
};

use crate::blocks::{Fatal, Position};
use crate::columns::{self, ColumnSpec, Namer, Pick, Reading};
use crate::documents::{Documents, Examined};
use crate::seams::{Confirmed, Cursor, Files, Morsels};
use crate::shape::Shape;
use crate::shards::{self, Part};
use crate::worker::{Job, Outcome, RowJob};
use crate::{MAX_COLUMNS, NodeId, NullWords, Spans, TextFormat, Traits, Typing};

/// With more paths than this, building rows on a guess risks more than a survey costs.
const WIDE: usize = 2000;

/// The options that every text source has.
#[derive(Debug, Clone, Default)]
pub struct TextOptions {
    /// Used unless a byte order mark says otherwise.
    pub encoding: Option<&'static Encoding>,
    /// Exactly the columns that come out, and their types.
    pub schema: Option<Vec<(String, Target)>>,
    pub infer_types: bool,
    /// Infers as pandas does: no dates, and floats for integers with gaps.
    pub infer_like_pandas: bool,
    /// Columns whose types are not inferred.
    pub text_columns: Vec<String>,
    /// Text that is null in any column.
    pub null_values: Vec<String>,
    pub null_words: NullWords,
    /// Defaults for every cast of the source's text.
    pub cast_options: CastOptions,
    /// Adds a column with the name of each row's file.
    pub source_column: Option<String>,
    /// Adds a column with the number of each row in its file, from 1.
    pub row_number_column: Option<String>,
}

impl TextOptions {
    /// `schema`, with the added columns after it.
    pub fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        let declared = self.schema.as_ref()?;
        let added = added_columns(self)
            .filter(|column| declared.iter().all(|(name, _)| name != &column.name));
        Some(
            declared
                .iter()
                .cloned()
                .chain(added.map(|column| (column.name, column.reading.data_type().into())))
                .collect(),
        )
    }

    /// Refuses an added column that has the name of one of the input's.
    pub fn check_added<'a>(name: &str, mut columns: impl Iterator<Item = &'a str>) -> Result<()> {
        if !columns.any(|column| column == name) {
            return Ok(());
        }
        let error = Error::plan(format!("the input already has a column named {name:?}"));
        Err(error.hint("give source_column= or row_number_column= another name"))
    }
}

/// What the last survey found, which holds for as long as the files stay the same.
#[derive(Clone)]
struct LastSurvey {
    versions: Vec<Version>,
    shape: Arc<Shape>,
    complete: bool,
}

type Surveyed = Arc<Mutex<Option<LastSurvey>>>;

pub struct TextSource<F> {
    input: Input,
    format: Arc<F>,
    options: TextOptions,
    surveyed: Surveyed,
    examined: Examined,
}

impl<F: TextFormat + Default> TextSource<F> {
    /// Reads with the format's default options.
    pub fn new(input: impl Into<Input>) -> Self {
        Self::with(input, F::default(), TextOptions::default())
    }
}

impl<F: TextFormat> TextSource<F> {
    pub fn with(input: impl Into<Input>, format: F, options: TextOptions) -> Self {
        let (surveyed, examined) = Default::default();
        Self { input: input.into(), format: Arc::new(format), options, surveyed, examined }
    }
}

impl<F: TextFormat, T: Into<Stages>> BitOr<T> for TextSource<F> {
    type Output = Pipeline;

    fn bitor(self, stages: T) -> Pipeline {
        Pipeline::from(self) | stages
    }
}

impl<F: TextFormat> Source for TextSource<F> {
    fn describe(&self) -> String {
        format!("{}({})", self.format.name(), self.input)
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.options.declared_schema()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.input.stored_bytes()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        let stored = run.open_input(&self.input)?;
        let format: Arc<dyn TextFormat> = Arc::clone(&self.format) as _;
        let files = Documents {
            prepared: vec![OnceLock::new(); stored.len()],
            stored,
            format,
            encoding: self.options.encoding,
            examined: Arc::clone(&self.examined),
            run: run.clone(),
        };
        let part = run.options().shard.as_ref().map(|shard| Part::of(shard, &files.stored));
        Ok(Arc::new(TextReader {
            part: part.transpose()?.flatten(),
            name: self.input.name(),
            files: Arc::new(files),
            options: self.options.clone(),
            surveyed: Arc::clone(&self.surveyed),
            known: Mutex::default(),
            as_written: Mutex::default(),
        }))
    }
}

fn added_columns(options: &TextOptions) -> impl Iterator<Item = ColumnSpec> {
    let added = [
        (options.source_column.clone(), Reading::FileName),
        (options.row_number_column.clone(), Reading::RowNumber),
    ];
    added.into_iter().filter_map(|(name, reading)| {
        Some(ColumnSpec { name: name?, key: "".into(), pick: Pick::Last, reading })
    })
}

struct TextReader {
    name: Arc<str>,
    files: Arc<Documents>,
    options: TextOptions,
    surveyed: Surveyed,
    known: Mutex<Known>,
    as_written: Mutex<AsWritten>,
    /// What the run's rows come from, if not all of the input. Probes still look at all of it.
    part: Option<Part>,
}

/// What the latest survey found, and what has outgrown it since.
#[derive(Default, Clone)]
struct Known {
    shape: Arc<Shape>,
    columns: Arc<[ColumnSpec]>,
    complete: bool,
    stopped_by: Option<Error>,
    /// Facts that the next sample is to include, and where the scan that met them stopped.
    sample: Option<Shape>,
    resume: Cursor,
}

impl TextReader {
    fn namer(&self) -> Namer {
        let typing = Typing {
            infer_types: self.options.infer_types && self.options.schema.is_none(),
            like_pandas: self.options.infer_like_pandas,
            null_words: self.options.null_words,
            text_columns: self.options.text_columns.clone(),
        };
        let as_written = lock(&self.as_written).clone();
        Namer { format: Arc::clone(&self.files.format), typing, as_written }
    }

    /// The first file's traits, which stand for all.
    fn traits(&self) -> Result<Traits> {
        let (_, dialect) = self.files.prepared(0)?;
        Ok(dialect.traits())
    }

    fn job(&self, shape: Arc<Shape>, rows: Option<RowJob>) -> Result<Job> {
        Ok(Job {
            run: self.files.run.clone(),
            namer: self.namer(),
            shape,
            cast_options: self.cast_options()?,
            null_values: self.options.null_values.clone(),
            rows,
        })
    }

    fn cast_options(&self) -> Result<CastOptions> {
        let (_, dialect) = self.files.prepared(0)?;
        let traits = dialect.traits();
        Ok(CastOptions {
            decimal_comma_likely: traits.decimal_comma_likely,
            marks_nearby: dialect.marks_nearby(),
            nested_as_json: traits.nested_as_json,
            ..self.options.cast_options.clone()
        })
    }

    /// The columns of every file's header.
    fn headers(&self) -> Result<Shape> {
        let mut shape = Shape::default();
        self.files.prepare_all();
        for index in 0..self.files.count() {
            let mut spans = Spans::default();
            shape.plant(&mut spans, NodeId::ROOT, true);
            self.files.prepared(index)?.1.parser(&mut spans)?;
            spans.start_run(index);
            shape = Shape::seen(&spans, NodeId::ROOT);
        }
        Ok(shape)
    }

    /// The shape of that much of the input, whether it is all of it, and what cut it short.
    fn gather(&self, extent: Extent, mut shape: Shape) -> Result<(Shape, bool, Option<Error>)> {
        let most_records = if let Extent::Records(records) = extent { Some(records) } else { None };
        let morsels = Morsels::new(
            self.job(Arc::new(shape.clone()), None)?,
            Arc::clone(&self.files) as _,
            Cursor::default(),
            most_records,
        );
        let mut morsels = if extent == Extent::Sample { morsels.in_small_steps() } else { morsels };
        let (mut has_rows, mut first_bad) = (false, None);
        while let Some(Confirmed { position, from, outcome }) = morsels.next()? {
            let Outcome { end, shape: found, .. } = outcome;
            shape.merge(found.unwrap_or_default());
            let placed = |from: Position, mut error: Error| {
                from.place(&mut error);
                error
            };
            let file = || self.files.stored[from.file].name();
            has_rows |= end.records > end.bad_records;
            first_bad = first_bad.or(end
                .first_bad
                .map(|error| placed(Position { bytes: 0, ..position }, error).in_file(file())));
            if let Some(error) =
                end.stopped_by.map(|fatal| placed(position, fatal.error).in_file(file()))
            {
                // Rows of so many columns are not worth building on the way to the same error.
                let is_final = error.kind != ErrorKind::Parse
                    || (error.is_past_limit() && shape.paths() > WIDE);
                return if is_final { Err(error) } else { Ok((shape, true, Some(error))) };
            }
            if shape.paths() > MAX_COLUMNS || (extent == Extent::Sample && has_rows) {
                break;
            }
        }
        let may_grow = !self.traits()?.fixed_columns && !morsels.is_at_end();
        if extent == Extent::Sample && shape.paths() > WIDE && may_grow {
            return self.gather(Extent::Whole, shape);
        }
        Ok((shape, morsels.is_at_end(), first_bad.filter(|_| !has_rows)))
    }

    fn find_shape(
        &self,
        extent: Extent,
        known: &Known,
    ) -> Result<(Arc<Shape>, bool, Option<Error>)> {
        if let Some(part) = &self.part {
            return Ok((Arc::clone(&part.shape), true, None));
        }
        let fixed = self.traits()?.fixed_columns;
        let versions: Option<Vec<_>> =
            self.files.stored.iter().map(|stored| stored.version()).collect();
        let cached =
            lock(&self.surveyed).clone().filter(|last| Some(&last.versions) == versions.as_ref());
        match (extent, cached, &known.sample) {
            (Extent::Sample | Extent::Whole, Some(last), _) if last.complete => {
                return Ok((last.shape, true, None));
            }
            (Extent::Sample, _, Some(sample)) => {
                return Ok((Arc::new(sample.clone()), false, None));
            }
            (Extent::Sample, Some(last), None) if !known.complete => {
                return Ok((last.shape, false, None));
            }
            _ => {}
        }
        let infers = self.namer().typing.infer_types;
        if known.complete && ((fixed && !infers) || !matches!(extent, Extent::Records(_))) {
            return Ok((Arc::clone(&known.shape), true, known.stopped_by.clone()));
        }
        let headers = if fixed { self.headers()? } else { Shape::default() };
        if fixed && !infers {
            return Ok((Arc::new(headers), true, None));
        }
        let (shape, complete, stopped_by) = self.gather(extent, headers)?;
        let shape = Arc::new(shape);
        let is_kept = stopped_by.is_none() && (complete || extent == Extent::Sample);
        if let Some(versions) = versions.filter(|_| is_kept) {
            *lock(&self.surveyed) =
                Some(LastSurvey { versions, shape: Arc::clone(&shape), complete });
        }
        Ok((shape, complete, stopped_by))
    }

    /// Turns a morsel's rows and faults, numbered from its start, into the input's.
    fn deliver(
        &self,
        Confirmed { from, position, outcome }: Confirmed,
        numbered: &[usize],
    ) -> Vec<Result<Chunk>> {
        let Outcome { stretch, end, chunk, shape } = outcome;
        let Some(mut chunk) = chunk else {
            let mut known = lock(&self.known);
            let mut sample = (*known.shape).clone();
            sample.merge(shape.unwrap_or_default());
            (known.sample, known.resume) = (Some(sample), from);
            return vec![Err(Error::outgrown())];
        };
        let bytes = end.offset - if from.within.is_some() { stretch.from } else { 0 };
        chunk.counts = Counts {
            first_record: from.records,
            records: end.records,
            skipped: end.skipped,
            added: 0,
            bytes,
            fast_bytes: bytes - end.plain_bytes,
        };
        for fault in &mut chunk.faults {
            fault.record += from.records;
            Position { bytes: 0, ..position }.place(&mut fault.error);
        }
        if let Some(origins) = &mut chunk.origins {
            origins.records = origins.records.unary(|record| record + from.records);
            origins.lines = origins.lines.unary(|line| line + position.lines);
        }
        let mut columns = chunk.batch.columns().to_vec();
        for &at in numbered {
            let numbers = columns[at].as_primitive::<Int64Type>();
            columns[at] = Arc::new(
                numbers.unary::<_, Int64Type>(|number| number + from.records_in_file as i64),
            );
        }
        let batch = batch_of(chunk.batch.schema_ref(), columns, chunk.batch.num_rows());
        let error = end.stopped_by.map(|Fatal { mut error, .. }| {
            position.place(&mut error);
            error.in_file(self.files.stored[from.file].name())
        });
        [batch.map(|batch| Chunk { batch, ..chunk })].into_iter().chain(error.map(Err)).collect()
    }
}

impl Reader for TextReader {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn keep_as_written(&self, values: &AsWritten) -> bool {
        let add = |known: &mut Vec<String>, paths: &[String]| {
            let before = known.len();
            known.extend_from_slice(paths);
            known.sort();
            known.dedup();
            known.len() > before
        };
        let kept = &mut *lock(&self.as_written);
        add(&mut kept.decimals, &values.decimals) | add(&mut kept.texts, &values.texts)
    }

    fn survey(&self, extent: Extent) -> Result<Survey> {
        let known = lock(&self.known).clone();
        let (shape, complete, stopped_by) = self.find_shape(extent, &known)?;
        match self.files.format.check_names(&shape) {
            Err(error) if complete && stopped_by.is_none() => {
                return Err(error.in_file(self.name()));
            }
            // A name that the start of the input lacks may yet come.
            Err(_) if !complete && extent == Extent::Sample => return self.survey(Extent::Whole),
            _ => {}
        }
        let mut columns = self.namer().columns(&shape);
        let traits = self.traits()?;
        if shape.paths().max(columns.len()) > MAX_COLUMNS {
            let too_many = Spans::too_many_columns().maybe_hint(traits.many_columns_hint);
            return Err(too_many.error.in_file(self.name()));
        }
        for added in added_columns(&self.options) {
            TextOptions::check_added(
                &added.name,
                columns.iter().map(|column| column.name.as_str()),
            )?;
            columns.push(added);
        }
        let layout = Layout {
            nulls: traits.nulls,
            records_are_json: traits.records_are_json,
            schema: Arc::new(Schema::new(columns::fields(&columns))),
            has_header: traits.has_header,
            loose_names: traits.loose_names,
            cast_options: self.cast_options()?,
            json_text: columns::clashing(&mut columns),
            withheld: columns::withheld(&mut columns),
            declared_text: self.options.text_columns.clone(),
        };
        let reinterprets = columns::reinterprets(&known.columns, &columns);
        *lock(&self.known) = Known {
            shape,
            columns: columns.into(),
            complete,
            stopped_by: stopped_by.clone(),
            ..known
        };
        Ok(Survey { layout, complete, stopped_by, one_pass: false, reinterprets })
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let Known { shape, columns, resume, .. } = lock(&self.known).clone();
        let program = &scan.program;
        let is_number =
            |input: &&tamis_plan::Input| columns[input.column].reading == Reading::RowNumber;
        let number = program.inputs.iter().find(is_number).map(|input| input.slot);
        if program
            .steps
            .iter()
            .any(|step| number.is_some_and(|slot| step.action.reads().contains(&slot)))
        {
            // A row's number is only known once its morsel is confirmed, so the steps must wait.
            let plain = Arc::new(Program::selecting(&program.source, &program.columns()));
            let tracking =
                if scan.passes_faults() { Tracking::LinesAndRaw } else { Tracking::Lines };
            let chunks =
                self.scan(Scan { program: plain, tracking, combining: None, ..scan.clone() })?;
            return Ok(scan.apply(chunks));
        }
        let numbered: Vec<_> =
            (0..program.outputs.len()).filter(|at| Some(program.outputs[*at]) == number).collect();
        let combining = scan.combining.clone().filter(|_| numbered.is_empty());
        let parsed_columns = columns.len() - added_columns(&self.options).count();
        let job = self.job(
            shape,
            Some(RowJob { scan: Scan { combining, ..scan.clone() }, columns, parsed_columns }),
        )?;
        let (from, until) = match (scan.purpose, &self.part) {
            (Purpose::Rows, Some(part)) => (part.from.clone(), part.until.as_ref()),
            (Purpose::Resume, _) => (resume, None),
            _ => (Cursor::default(), None),
        };
        let mut morsels =
            Some(Morsels::new(job, Arc::clone(&self.files) as _, from, scan.records).until(until));
        let items = std::iter::from_fn(move || {
            let confirmed = morsels.as_mut()?.next().transpose()?;
            let items = confirmed
                .map_or_else(|error| vec![Err(error)], |morsel| self.deliver(morsel, &numbered));
            morsels.take_if(|_| items.iter().any(Result::is_err));
            Some(items)
        });
        Ok(Box::new(items.flatten()))
    }

    fn split(&self, most: usize) -> Result<Vec<Shard>> {
        if self.files.stored.iter().any(|stored| stored.version().is_none()) {
            return Ok(Vec::new());
        }
        let fixed = self.traits()?.fixed_columns;
        let headers = if fixed { self.headers()? } else { Shape::default() };
        let job = self.job(Arc::new(headers.clone()), None)?;
        let morsels = Morsels::new(job, Arc::clone(&self.files) as _, Cursor::default(), None);
        shards::split(morsels, headers, &self.files.stored, most)
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<String> {
        let Ok((document, dialect)) = self.files.prepared(0) else { return Vec::new() };
        let mut lines = dialect.explain();
        lines.extend(document.explain());
        lines.extend((self.files.count() > 1).then(|| format!("files: {}", self.files.count())));
        let clashing = columns::clashing(&mut lock(&self.known).columns.to_vec());
        lines.extend(
            (!clashing.is_empty())
                .then(|| format!("JSON text, as their types clash: {}", clashing.join(", "))),
        );
        lines
    }
}
