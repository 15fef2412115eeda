//! What a text format has to provide.

use std::any::Any;
use std::sync::Arc;

use encoding_rs::Encoding;
use fearless_simd::Level;
use tamis_error::Phrase;
use tamis_expr::convert::Marks;
use tamis_io::{Document, FileKind, Stored};
use tamis_run::{Error, Result, Run};

use crate::DeclaredShape;
use crate::vector::{BlockCensus, Stops};
use crate::{ColumnSpec, FieldColumn, Kind, Several, Shape, Spans, Traits, Typing};
use tamis_run::DocumentRows;

pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// A format with its options.
pub trait TextFormat: Send + Sync + 'static {
    /// The name of its source, such as `CSVSource`.
    fn name(&self) -> &'static str;

    /// Which files of a folder or an archive are its own. By default, all are.
    fn file_kind(&self) -> FileKind {
        FileKind::with_extensions(&[])
    }

    /// The encoding that the first bytes declare, if the format has a way to.
    fn declared_encoding(&self, _head: &[u8]) -> Result<Option<&'static Encoding>> {
        Ok(None)
    }

    /// The documents in a file, which may hold several, as a workbook holds sheets.
    fn documents(&self, file: &Arc<dyn Stored>, _run: &Run) -> Result<Vec<Arc<dyn Stored>>> {
        Ok(vec![Arc::clone(file)])
    }

    /// The text that a stored file stands for, if it is not that text itself.
    fn unpack(&self, stored: &Arc<dyn Stored>, _run: &Run) -> Result<Arc<dyn Stored>> {
        Ok(Arc::clone(stored))
    }

    /// Names the columns that the paths under `root` make, and says how each is read. The same
    /// facts must always give the same columns.
    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec>;

    /// For a path whose key has a namespace, that key without it. Paths that share one are
    /// namesakes. They are parsed together, since how they meet decides which are one column.
    fn plain_key(&self, _key: &str) -> Option<String> {
        None
    }

    /// The prefixes that a stage may leave out of those names, as `dc` in `dc:title`.
    fn prefixes(&self, _root: &Shape) -> Vec<String> {
        Vec::new()
    }

    /// Refuses options that are at odds with the names in the input's records.
    fn check_names(&self, _root: &Shape) -> Result<()> {
        Ok(())
    }

    /// What takes the place of [`TextFormat::prepare`] for each of several documents, if something
    /// has to be settled for them all, such as which element is a row.
    fn for_several(&self, _documents: &Several) -> Result<Option<Prepare>> {
        Ok(None)
    }

    /// Refuses a name in [`crate::TextOptions::maps`] that is surely a slip.
    fn check_maps(&self, named: &[String], root: &Shape) -> Result<()> {
        crate::maps::check_named(named, root)
    }

    /// Whether each value is written as JSON. Its parser then has to read any path as a map whose
    /// style says so.
    fn values_are_json(&self) -> bool {
        false
    }

    /// Where [records are JSON](Traits::records_are_json), the columns that come from around them.
    fn outer_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// See [`tamis_run::Source::as_documents`].
    fn as_documents(&self, _rows: DocumentRows) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// Whether its parsers cut large records into fragments.
    fn makes_fragments(&self) -> bool {
        false
    }

    /// Looks at one document and decides how to read it.
    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>>;
}

/// Decides how to read one of several documents. It serves every run while they stay the same.
pub type Prepare = Arc<dyn Fn(&Document, &Run) -> Result<Arc<dyn Dialect>> + Send + Sync>;

/// For a lone document, whose dialect is known.
pub fn always(dialect: Arc<dyn Dialect>) -> Prepare {
    Arc::new(move |_, _| Ok(Arc::clone(&dialect)))
}

/// How one document is read. Every thread shares it.
pub trait Dialect: Any + Send + Sync {
    fn start(&self) -> Start;

    /// What the scan has to know about the format. It is asked often, so it has to be cheap.
    fn traits(&self) -> Traits {
        Traits::default()
    }

    /// A parser that fills `spans`, and only ever those.
    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>>;

    /// Lines for `explain`: the format, and whatever was detected. An option in one is a remedy.
    fn explain(&self) -> Vec<Phrase>;

    /// See [`tamis_run::Reader::record_name`].
    fn record_name(&self) -> Option<String> {
        None
    }

    /// The paths that a schema gives the records, if there is one.
    fn declared_shape(&self) -> Option<DeclaredShape> {
        None
    }

    /// Which sheet the document is, if it is one.
    fn sheet(&self) -> Option<&SheetName> {
        None
    }

    /// Appends the text of a value whose kind has [`Kind::ESCAPED`].
    fn decode(&self, raw: &[u8], _kind: Kind, out: &mut Vec<u8>) {
        out.extend_from_slice(raw);
    }

    /// The same for the first `len` bytes of `padded`, for a format that reads whole vectors.
    fn decode_padded(&self, padded: &[u8], len: usize, kind: Kind, out: &mut Vec<u8>) {
        self.decode(&padded[..len], kind, out);
    }

    /// Narrows a column of [`crate::Fields`] to their values, all in one call.
    fn read_fields(&self, _column: &mut FieldColumn) {}

    /// A record as rejects show it, if that is not its bytes.
    fn shown(&self, _record: &[u8]) -> Option<String> {
        None
    }

    /// Whether a text that may have broken off is to be parsed if it ends with this byte: either it
    /// ends a record, or the parser would notice the cut.
    fn may_end_with(&self, last: u8) -> bool {
        matches!(last, b'\n' | b'\r')
    }

    /// The decimal marks that values show near the start.
    fn marks_nearby(&self) -> Marks {
        Marks::default()
    }

    /// Refuses the first character of a block's `text` that the format does not allow.
    fn check_characters(&self, _text: &[u8], _census: &BlockCensus) -> Result<(), Malformed> {
        Ok(())
    }

    /// How the input is rightly read, if this dialect is a guess from its start, and is wrong. The
    /// parsers have `read` that far in a lone document, or else all of several. With None they may
    /// never, and it has to find out for itself.
    fn correction(&self, _read: Option<u64>, _all: &Several) -> Result<Option<Prepare>> {
        Ok(None)
    }

    /// Called at the end of a lone document, when it is known what its options have matched.
    fn check_whole(&self, _document: &Document, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// The same at the end of several documents, for the dialect of the first.
    fn check_all(&self, _all: &Several) -> Result<()> {
        Ok(())
    }

    /// Called when no document of the input gave a record, which may well be a wrong option.
    fn check_empty(&self, _document: &Document, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Called when one of several documents gave no record. Refuses it if it is of another kind.
    fn check_kind(&self, _document: &Document, _all: &Several) -> Result<()> {
        Ok(())
    }
}

/// A dialect as the type that its format made, for [`Parser::adopt`].
pub fn as_dialect<D: Dialect>(dialect: &Arc<dyn Dialect>) -> Option<Arc<D>> {
    (Arc::clone(dialect) as Arc<dyn Any + Send + Sync>).downcast().ok()
}

#[derive(Debug, Clone)]
pub struct SheetName {
    /// The name of its file.
    pub workbook: String,
    pub name: String,
}

/// Everything that a parser carries from one record to the next. Two morsels join only where their
/// states are equal.
pub type State = Arc<[u8]>;

/// Where parsing begins: after any title or header.
#[derive(Debug, Clone, Default)]
pub struct Start {
    pub offset: u64,
    /// The line ends before `offset`.
    pub lines: u64,
    /// The rows before `offset` that are neither header nor data, for the report to count.
    pub skipped: u64,
    pub state: State,
}

/// Bytes to parse.
#[derive(Debug, Clone, Copy)]
pub struct Block<'a> {
    /// `len` bytes of UTF-8, then at least [`crate::vector::PADDING`] zeros. Unless the block is
    /// the last, it does not end between a carriage return and a line feed.
    pub bytes: &'a [u8],
    pub len: usize,
    pub stops: Stops<'a>,
    /// Where the block starts in the document.
    pub offset: u64,
    /// Parsing stops before the first record that starts here or later.
    pub stop: usize,
    pub is_last: bool,
    pub level: Level,
    /// The fast path is off, so that tests can compare the two.
    pub plain: bool,
}

impl<'a> Block<'a> {
    pub fn text(&self) -> &'a [u8] {
        &self.bytes[..self.len]
    }
}

#[derive(Debug, Default)]
pub struct Parsed {
    /// Where the next block starts. Records are whole up to here, and `spans` holds no others.
    pub consumed: usize,
    /// Whether a record starts at `consumed`, at or after [`Block::stop`].
    pub reached_stop: bool,
    pub plain_bytes: usize,
    /// What stops the document from being read any further.
    pub malformed: Option<Malformed>,
}

/// A parse error at a position in the block. The scan adds the file and the line.
#[derive(Debug, Clone)]
pub struct Malformed {
    pub at: usize,
    pub error: Error,
}

impl Malformed {
    pub fn new(at: usize, message: impl Into<Phrase>) -> Self {
        Self { at, error: Error::parse(message) }
    }

    /// The input is too large or too deep, whatever its syntax.
    pub fn past_limit(at: usize, message: impl Into<Phrase>) -> Self {
        Self { at, error: Error::parse(message).past_limit() }
    }

    pub fn hint(self, hint: impl Into<Phrase>) -> Self {
        Self { error: self.error.hint(hint), ..self }
    }

    /// Adds a hint of the format's, if it has one.
    pub(crate) fn maybe_hint(self, hint: Option<fn() -> Phrase>) -> Self {
        match hint {
            Some(hint) => self.hint(hint()),
            None => self,
        }
    }
}

pub trait Parser: Send {
    /// Finds the whole records of a block that starts where a record may.
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed;

    /// Guesses where the first record at or after `from` starts in `bytes`, which were cut from
    /// the document anywhere. A wrong guess costs time, never correctness.
    fn guess(&mut self, bytes: &[u8], from: usize, spans: &mut Spans) -> Option<usize>;

    fn state(&self) -> State {
        State::default()
    }

    fn restore(&mut self, _state: &State, _spans: &mut Spans) {}

    /// Goes on to another document of the source, with all that it has learned, and says whether it
    /// could. It only can if both dialects declare the same columns and decode values alike.
    fn adopt(&mut self, _dialect: &Arc<dyn Dialect>) -> bool {
        false
    }
}
