//! A text source in one run: its columns, and its rows.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Int64Type, Schema};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::convert::CastOptions;
use tamis_plan::{AsWritten, Layout, Program};
use tamis_run::steps::batch_of;
use tamis_run::{
    Chunk, Chunks, Counts, Cursor, Error, Extent, Interruption, Knowledge, Needs, Outgrown,
    Partition, Reader, Result, Scan, Tracking,
};

use crate::blocks::{Fatal, Position};
use crate::columns::{self, ColumnSpec, Namer, Reading};
use crate::documents::Documents;
use crate::fragments::open_path_column;
use crate::seams::{Confirmed, Files, MorselResult, Morsels, TextCursor};
use crate::shape::Shape;
use crate::shards::Shard;
use crate::survey::SurveyCache;
use crate::worker::{Found, PassJob, RowJob};
use crate::{MAX_COLUMNS, MapPaths, Spans, TextOptions, Traits, Typing};

pub(crate) struct TextReader {
    pub name: Arc<str>,
    pub files: Arc<Documents>,
    pub options: TextOptions,
    pub partitions: Vec<Arc<Partition>>,
    pub surveyed: SurveyCache,
    /// What the run's rows come from, if not all of the input. Probes still look at all of it.
    pub part: Option<Shard>,
}

impl TextReader {
    pub(crate) fn infers_types(&self) -> bool {
        self.options.infer_types && self.options.schema.is_none()
    }

    fn namer(&self, as_written: AsWritten) -> Namer {
        let typing = Typing {
            infer_types: self.infers_types(),
            like_pandas: self.options.infer_like_pandas,
            null_words: self.options.null_words,
            text_columns: self.options.text_columns.clone(),
            cast_options: self.options.cast_options.clone(),
        };
        Namer {
            format: Arc::clone(&self.files.format),
            typing,
            as_written,
            partitions: self.partitions.clone(),
            schema: self.options.schema.clone().unwrap_or_default(),
        }
    }

    /// The input's own columns, and then those that options and folders add.
    pub(crate) fn columns(&self, knowledge: &Knowledge) -> Result<Vec<ColumnSpec>> {
        let shape: &Arc<Shape> = knowledge.shape()?;
        let mut columns = self.namer(knowledge.as_written.clone()).columns(shape);
        if shape.paths() > MAX_COLUMNS && knowledge.extent == Some(Extent::Sample) {
            // A survey may yet make room.
            return Err(Error::outgrown());
        }
        if shape.paths().max(columns.len()) > MAX_COLUMNS {
            let too_many = Spans::too_many_columns().maybe_hint(self.traits()?.many_columns_hint);
            return Err(too_many.error.in_file(self.name()));
        }
        let open_path = self.files.format.makes_fragments().then(|| open_path_column(&columns));
        for added in self.options.added_columns() {
            let taken = columns.iter().map(|column| column.name.as_str());
            let keys = self.partitions.iter().map(|partition| partition.name());
            TextOptions::check_added(&added.name, taken.chain(keys)).map_err(
                |error| match added.reading {
                    Reading::SheetName => error.hint(phrase![
                        "give ",
                        Remedy::option("sheet_column"),
                        " another name"
                    ]),
                    _ => error,
                },
            )?;
            columns.push(added);
        }
        for partition in &self.partitions {
            if columns.iter().all(|column| column.name != partition.name()) {
                columns.push(ColumnSpec::of_partition(partition, None));
            }
        }
        columns.extend(open_path);
        Ok(columns)
    }

    /// The first readable file's traits, which stand for all.
    pub(crate) fn traits(&self) -> Result<Traits> {
        let (_, dialect) = self.files.first()?;
        Ok(dialect.traits())
    }

    /// A pass that builds no rows, and looks at every path.
    pub(crate) fn survey_job(&self, shape: Arc<Shape>) -> Result<PassJob> {
        Ok(PassJob {
            run: self.files.run.clone(),
            namer: self.namer(AsWritten::default()),
            shape,
            maps: Arc::new(MapPaths::of(&self.options)),
            skipped: Vec::new(),
            cast_options: self.cast_options()?,
            null_values: self.options.null_values.clone(),
            rows: None,
        })
    }

    fn row_job(&self, scan: Scan, columns: Vec<ColumnSpec>) -> Result<PassJob> {
        let shape = Arc::clone(scan.knowledge.shape()?);
        let namer = self.namer(scan.knowledge.as_written.clone());
        let parsed_columns = columns.iter().filter(|column| !column.reading.is_added()).count();
        let rows = Some(RowJob { scan, columns: columns.into(), parsed_columns });
        Ok(PassJob { namer, rows, ..self.survey_job(shape)? })
    }

    fn cast_options(&self) -> Result<CastOptions> {
        let (_, dialect) = self.files.first()?;
        let traits = dialect.traits();
        Ok(CastOptions {
            decimal_comma_likely: traits.decimal_comma_likely,
            marks_nearby: dialect.marks_nearby(),
            nested_as_json: traits.nested_as_json,
            has_elements: traits.has_elements,
            ..self.options.cast_options.clone()
        })
    }

    /// Turns a morsel's rows and faults, numbered from its start, into the input's.
    fn deliver(
        &self,
        Confirmed { from, position, outcome }: Confirmed<Found>,
        numbered: &[usize],
    ) -> Vec<Result<Chunk, Interruption>> {
        let MorselResult { stretch, end, found: Found { chunk, shape, crowded } } = outcome;
        let Some(mut chunk) = chunk else {
            let found = Knowledge::of(Arc::new(shape.unwrap_or_default()), Extent::Sample);
            let resume = crowded.is_none().then(|| Cursor::new(from));
            return vec![Err(Outgrown { found, resume }.into())];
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
        let rows = batch.map(|batch| Chunk { batch, ..chunk });
        [rows].into_iter().chain(error.map(Err)).map(|item| Ok(item?)).collect()
    }
}

impl Reader for TextReader {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn record_name(&self) -> Option<String> {
        self.files.first().ok()?.1.record_name()
    }

    fn is_part(&self) -> bool {
        self.part.is_some()
    }

    fn can_read_ahead(&self) -> bool {
        // A pipe has no version.
        self.files.versions().is_some()
    }

    fn has_record_text(&self) -> bool {
        true
    }

    fn survey(&self, extent: Extent, needs: Needs) -> Result<Knowledge> {
        match &self.part {
            Some(part) => Ok(Knowledge::of(Arc::clone(&part.whole.shape), Extent::Whole)),
            None => self.survey_files(extent, needs),
        }
    }

    fn confirm(&self) -> Result<()> {
        // The surveys of all the shares have done so.
        if self.part.is_some() {
            return Ok(());
        }
        self.files.first().map_or(Ok(()), |(_, dialect)| self.files.confirm(&dialect, None))
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        let shape: &Arc<Shape> = knowledge.shape()?;
        // A name may be in the records that a limit or an error keeps the run from.
        if knowledge.stopped_by.is_none() && !matches!(knowledge.extent, Some(Extent::Records(_))) {
            self.files.format.check_names(shape).map_err(|error| error.in_file(self.name()))?;
            let checked = self.files.format.check_maps(&self.options.maps, shape);
            checked.map_err(|error| error.in_file(self.name()))?;
        }
        let mut columns = self.columns(knowledge)?;
        let traits = self.traits()?;
        Ok(Layout {
            nulls: traits.nulls,
            rejects_show_columns: false,
            follows_loaded_files: false,
            values_are_json: self.files.format.values_are_json(),
            records_are_json: traits.records_are_json,
            outer_columns: self.files.format.outer_columns(),
            schema: Arc::new(Schema::new(columns::fields(&columns))),
            has_header: traits.has_header,
            loose_names: traits.loose_names,
            prefixes: self.files.format.prefixes(shape),
            cast_options: CastOptions {
                child_elements: columns::child_elements(&columns),
                ..self.cast_options()?
            },
            json_text: columns::clashing(&mut columns),
            withheld: columns::withheld(&mut columns),
            declared_text: self.options.text_columns.clone(),
        })
    }

    fn reinterprets(&self, old: &Knowledge, new: &Knowledge) -> Result<bool> {
        Ok(columns::reinterprets(&self.columns(old)?, &self.columns(new)?))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let columns = self.columns(&scan.knowledge)?;
        let program = &scan.program;
        let is_number =
            |input: &&tamis_plan::SlotInput| columns[input.column].reading == Reading::RowNumber;
        let number = program.inputs.iter().find(is_number).map(|input| input.slot);
        if program
            .steps
            .iter()
            .any(|step| number.is_some_and(|slot| step.action.reads().contains(&slot)))
        {
            // A row's number is only known once its morsel is confirmed, so the steps must wait.
            let plain = Program::selecting(&program.source, &program.columns());
            let plain = Arc::new(Program { watched: program.watched.clone(), ..plain });
            let tracking =
                if scan.passes_faults() { Tracking::LinesAndRaw } else { Tracking::Lines };
            let chunks =
                self.scan(Scan { program: plain, tracking, combining: None, ..scan.clone() })?;
            return Ok(scan.apply(chunks));
        }
        let numbered: Vec<_> =
            (0..program.outputs.len()).filter(|at| Some(program.outputs[*at]) == number).collect();
        let combining = if numbered.is_empty() { scan.combining.clone() } else { None };
        let job = self.row_job(Scan { combining, ..scan.clone() }, columns)?;
        let (from, until) = match (&scan.from, &self.part) {
            (Some(cursor), _) => (cursor.get::<TextCursor>()?.clone(), None),
            (None, Some(part)) if !scan.is_probe => (part.from.clone(), part.until),
            (None, _) => (TextCursor::default(), None),
        };
        let morsels = Morsels::new(job, Arc::clone(&self.files) as _, from, scan.records);
        let mut morsels = Some(until.into_iter().fold(morsels, Morsels::up_to));
        let items = std::iter::from_fn(move || {
            let confirmed = morsels.as_mut()?.next().transpose()?;
            let items = confirmed.map_or_else(
                |error| vec![Err(error.into())],
                |morsel| self.deliver(morsel, &numbered),
            );
            morsels.take_if(|_| items.iter().any(Result::is_err));
            Some(items)
        });
        Ok(Box::new(items.flatten()))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        let Ok((document, dialect)) = self.files.first() else { return Vec::new() };
        let mut lines = dialect.explain();
        lines.extend(document.explain().map(Phrase::from));
        if self.files.count() > 1 {
            let documents = if dialect.sheet().is_some() { "sheets" } else { "files" };
            lines.push(format!("{documents}: {}", self.files.count()).into());
        }
        lines
    }
}
