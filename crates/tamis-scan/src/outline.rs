//! The outline: a pass over one document for a format that has to look before it reads, as XML
//! does for its row tag.
//!
//! It is cut into morsels and joined at confirmed seams, as a scan is. But it builds no rows: the
//! format's parser makes a *summary* of each morsel, and the format merges them in order.

use std::sync::Arc;

use tamis_io::Document;
use tamis_run::{Error, Result, Run};

use crate::blocks::{BlockReader, Fatal, Position, Stretch};
use crate::seams::InputOffset;
use crate::seams::{
    Confirmed, MorselResult, MorselSize, Morsels, OneFile, OpenFile, Pass, TextCursor,
};
use crate::{Dialect, MAX_COLUMNS, Parser, Spans, Start};

/// A parser that sums up what it parses.
///
/// A summary may rely on all that its parser has met, such as the paths that it has numbered.
/// Nothing that was met at a wrong guess is among that, since each guess gets a new parser.
pub trait OutlineParser: Parser + Sized + 'static {
    type Dialect: Dialect;
    type Summary: Send;

    fn new(dialect: &Self::Dialect, spans: &mut Spans) -> Result<Self>;

    /// How many paths it has met, each of which a new parser has to learn again.
    fn paths(&self) -> usize;

    /// Sums up the blocks since the last call.
    fn take_summary(&mut self) -> Self::Summary;
}

/// The summaries of a document, in order. Where the document is malformed, the summary up to
/// there comes before the error, which is the last item.
pub struct Outline<P: OutlineParser> {
    /// None once they have failed.
    morsels: Option<Morsels<OutlinePass<P>>>,
    failure: Option<Error>,
    document: Document,
}

impl<P: OutlineParser> Outline<P> {
    pub fn new(document: &Document, dialect: Arc<P::Dialect>, run: &Run) -> Self {
        let file = OneFile { document: document.clone(), dialect: Arc::clone(&dialect) as _ };
        let pass = OutlinePass { dialect, run: run.clone() };
        let morsels = Morsels::new(pass, Arc::new(file), TextCursor::default(), None);
        Self { morsels: Some(morsels), failure: None, document: document.clone() }
    }

    /// Reads on this thread only, and so with one parser from start to end.
    pub fn on_this_thread(self) -> Self {
        Self { morsels: self.morsels.map(Morsels::on_this_thread), ..self }
    }

    /// Ends at the first seam from that offset on.
    pub fn up_to(self, offset: u64) -> Self {
        Self {
            morsels: self.morsels.map(|morsels| morsels.up_to(InputOffset { file: 0, offset })),
            ..self
        }
    }

    fn next_summary(&mut self) -> Result<Option<P::Summary>> {
        let Some(morsels) = &mut self.morsels else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        let Some(Confirmed { position, outcome, .. }) = morsels.next()? else { return Ok(None) };
        morsels.fit_to_paths(outcome.found.paths.min(MAX_COLUMNS));
        if let Some(Fatal { mut error, .. }) = outcome.end.stopped_by {
            position.place(&mut error);
            self.failure = Some(error.in_file(self.document.name()));
            self.morsels = None;
        }
        Ok(Some(outcome.found.summary))
    }
}

impl<P: OutlineParser> Iterator for Outline<P> {
    type Item = Result<P::Summary>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_summary().inspect_err(|_| self.morsels = None).transpose()
    }
}

/// Outlines one small document after another on this thread, with a parser that outlives them.
pub struct OutlineReader<P: OutlineParser>(BlockReader<P>);

impl<P: OutlineParser> OutlineReader<P> {
    pub fn new(dialect: &Arc<P::Dialect>, run: &Run) -> Result<Self> {
        let new_parser = |spans: &mut Spans| P::new(dialect, spans).map(Box::new);
        BlockReader::new(Arc::clone(dialect) as _, Spans::default(), new_parser, run).map(Self)
    }

    /// Whether a document is too small to be shared among workers.
    pub fn suits(document: &Document, run: &Run) -> bool {
        let morsel = MorselSize::new(run, 1).bytes(Some(0));
        document.len_in_memory().is_some_and(|len| len as u64 <= morsel)
    }

    pub fn parser(&self) -> &P {
        &self.0.parser
    }

    /// Parses all of a document that the reader's dialect fits, and returns the parser.
    pub fn read(&mut self, document: &Document, start: Start, run: &Run) -> Result<&mut P> {
        let position = Position { lines: start.lines, bytes: 0 };
        let end = self.0.read(&*document.open()?, &Stretch::whole(start), run, &mut |_| Ok(true));
        let Some(Fatal { mut error, .. }) = end.stopped_by else { return Ok(&mut self.0.parser) };
        position.place(&mut error);
        Err(error.in_file(document.name()))
    }
}

struct OutlinePass<P: OutlineParser> {
    dialect: Arc<P::Dialect>,
    run: Run,
}

struct OutlineWorker<P> {
    reader: BlockReader<P>,
    /// Its parser may have met what is not in the document, such as markup in a comment.
    has_guessed: bool,
}

struct Outlined<T> {
    summary: T,
    paths: usize,
}

impl<P: OutlineParser> Pass for OutlinePass<P> {
    type Worker = OutlineWorker<P>;
    type Found = Outlined<P::Summary>;

    /// A small document is spared the workers, and a parser sees what repeats in a large one.
    const FIRST_MORSEL_BYTES: u64 = 256 << 10;

    fn run(&self) -> &Run {
        &self.run
    }

    fn morsel_size(&self, files: usize) -> MorselSize {
        MorselSize::new(&self.run, files)
    }

    fn worker(&self, file: &OpenFile) -> Result<Self::Worker> {
        let new_parser = |spans: &mut Spans| P::new(&self.dialect, spans).map(Box::new);
        let reader =
            BlockReader::new(Arc::clone(&file.dialect), Spans::default(), new_parser, &self.run)?;
        Ok(OutlineWorker { reader, has_guessed: false })
    }

    fn guess(&self, worker: &mut Self::Worker, file: &OpenFile, stretch: &Stretch) -> Option<u64> {
        worker.has_guessed = true;
        worker.reader.guess(&*file.bytes, stretch)
    }

    fn read(
        &self,
        worker: &mut Self::Worker,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<Self::Found>> {
        if worker.has_guessed {
            let renewed = self.worker(file)?;
            worker.reader.parser = renewed.reader.parser;
            worker.reader.spans = renewed.reader.spans;
        }
        worker.has_guessed = stretch.speculative;
        let end = worker.reader.read(&*file.bytes, &stretch, &self.run, &mut |_| Ok(true));
        let parser = &mut worker.reader.parser;
        let found = Outlined { summary: parser.take_summary(), paths: parser.paths() };
        Ok(MorselResult { stretch, end, found })
    }
}
