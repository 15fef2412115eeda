//! A [`Source`] for any [`TextFormat`].

use std::ops::BitOr;
use std::sync::Arc;

use tamis_expr::convert::Target;
use tamis_io::Input;
use tamis_plan::Stages;
use tamis_run::{ErrorKind, Note, Partition, Pipeline, Reader, Result, Run, Source, Tasks};

use crate::documents::{Documents, Examined, Opener};
use crate::reader::TextReader;
use crate::shards::{Request, Shard, Whole};
use crate::survey::SurveyCache;
use crate::{TextFormat, TextOptions};
use tamis_run::DocumentRows;

pub struct TextSource<F> {
    input: Input,
    format: Arc<F>,
    options: TextOptions,
    surveyed: SurveyCache,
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
        Self {
            input: input.into().of_kind(format.file_kind()),
            format: Arc::new(format),
            options,
            surveyed: SurveyCache::default(),
            examined: Examined::default(),
        }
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

    fn as_documents(&self, rows: DocumentRows) -> Option<Arc<dyn Source>> {
        // A fragment has no number of its own.
        let rows =
            if self.options.row_number_column.is_some() { DocumentRows::Whole } else { rows };
        let format = self.format.as_documents(rows)?;
        Some(Arc::new(Self::with(self.input.clone(), format, self.options.clone())))
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(self.reader(self.examined.clone(), false, run)?))
    }

    fn split(&self, most: usize, tasks: Tasks, run: &Run) -> Result<Vec<Note>> {
        let trusting = self.reader(self.examined.clone(), true, run)?;
        let shards = trusting.split(most, tasks);
        let may_be_damaged =
            shards.as_ref().map_or_else(|error| error.kind == ErrorKind::Parse, Vec::is_empty);
        if may_be_damaged && trusting.files.rejects_files() {
            return self.reader(self.examined.clone(), false, run)?.split(most, tasks);
        }
        shards
    }

    fn answer(&self, question: &Note, run: &Run) -> Result<Note> {
        let request: Request = question.read()?;
        self.reader_of_share(request.whole(), run)?.answer(&request)
    }

    fn open_part(&self, shard: &Note, run: &Run) -> Result<Arc<dyn Reader>> {
        let shard: Shard = shard.read()?;
        let reader = self.reader_of_share(&shard.whole, run)?;
        Ok(Arc::new(TextReader { part: Some(shard), ..reader }))
    }
}

impl<F: TextFormat> TextSource<F> {
    /// It takes nothing from earlier runs, so that it reads alike in every process.
    fn reader_of_share(&self, whole: &Whole, run: &Run) -> Result<TextReader> {
        if !whole.may_guess {
            run.stop_guessing();
        }
        let reader = self.reader(Examined::default(), whole.trusts_large_files, run)?;
        whole.fingerprint.check(&reader.files.stored).map(|()| reader)
    }

    fn reader(&self, examined: Examined, trusts_large: bool, run: &Run) -> Result<TextReader> {
        let listing = run.open_input(&self.input)?;
        let listing = Arc::new(listing.expanded(|file| self.format.documents(file, run))?);
        let opener = Opener {
            format: Arc::clone(&self.format) as _,
            encoding: self.options.encoding,
            run: run.clone(),
            kept: Arc::default(),
        };
        let mut files = Documents::new(listing.files.clone(), opener, examined);
        files.trusts_large_files = trusts_large;
        Ok(TextReader {
            part: None,
            name: self.input.name(),
            partitions: Partition::all_of(&listing, self.options.partitioning)?,
            files: Arc::new(files),
            options: self.options.clone(),
            surveyed: self.surveyed.clone(),
        })
    }
}
