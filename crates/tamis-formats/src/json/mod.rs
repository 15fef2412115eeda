//! JSON Lines, a JSON array, or the records at a path. Values keep their own types.

mod added;
mod arrangement;
mod grammar;
mod guess;
mod naming;
mod offers;
mod path;
mod several;
mod surroundings;
mod syntax;
mod text;
mod tokens;
mod writer;

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_plan::Nulls;
use tamis_run::{Result, Run};
use tamis_scan::{
    ColumnSpec, Dialect, Kind, Parser, Prepare, Several, Shape, Spans, Start, TextFormat,
    TextSource, Traits, Typing, always,
};

use crate::guess::Guess;
use added::Added;
use arrangement::{Arrangement, Framing};
use tamis_run::DocumentRows;
pub use writer::{JsonSink, JsonWriter};

pub type JsonSource = TextSource<Json>;

/// The column of a record that is not an object.
pub const VALUE_COLUMN: &str = "value";

#[derive(Debug, Clone, Default)]
pub struct Json {
    /// The keys that lead to the records, joined by dots. `*` stands for every value of an object,
    /// and `.` is the document itself.
    pub records: Option<String>,
    /// Adds a column with the key that the last `*` of `records` stands for.
    pub key_column: Option<String>,
    /// Columns from the objects around the records: a name and a path.
    pub parents: Vec<(String, String)>,
    /// A large record is several rows: see [`DocumentRows::InFragments`].
    pub makes_fragments: bool,
}

impl TextFormat for Json {
    fn name(&self) -> &'static str {
        "JSONSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::JSON
    }

    fn columns(&self, root: &Shape, _: &Typing) -> Vec<ColumnSpec> {
        naming::columns(root)
    }

    fn values_are_json(&self) -> bool {
        true
    }

    fn outer_columns(&self) -> Vec<String> {
        self.key_column.iter().chain(self.parents.iter().map(|(name, _)| name)).cloned().collect()
    }

    fn as_documents(&self, rows: DocumentRows) -> Option<Self> {
        let has_records = Arrangement::path(self.records.as_deref()).is_some();
        let (records, makes_fragments) = (Some(".".to_owned()), rows == DocumentRows::InFragments);
        (!has_records).then(|| Self { records, makes_fragments, ..self.clone() })
    }

    fn makes_fragments(&self) -> bool {
        self.makes_fragments
    }

    fn for_several(&self, documents: &Several) -> Result<Option<Prepare>> {
        several::settle(self, documents).map(Some)
    }

    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        self.check_added(Arrangement::path(self.records.as_deref()).as_ref())?;
        if let Some(dialect) = self.guessed_dialect(document, run)? {
            return Ok(Arc::new(dialect));
        }
        let dialect = self.dialect(document, false, run)?;
        let JsonDialect { arrangement, added, .. } = &dialect;
        match added.lacking.first().zip(arrangement.records.as_ref()) {
            Some((column, records)) if added.has_rows => {
                Err(added.nothing_at(*column, document, records, run))
            }
            _ => Ok(Arc::new(dialect)),
        }
    }
}

impl Json {
    fn guessed_dialect(&self, document: &Document, run: &Run) -> Result<Option<JsonDialect>> {
        if self.parents.is_empty() {
            return Ok(None);
        }
        let arrangement = Arrangement::detect(document, self.records.as_deref(), false)?;
        let Some(records) = &arrangement.records else { return Ok(None) };
        let Some(guess) = Added::guess(self, document, records, run)? else { return Ok(None) };
        let dialect = JsonDialect::new(document, arrangement, guess.findings.clone());
        let watch = Watch { guess, options: self.clone(), document: document.clone() };
        Ok(Some(JsonDialect { watch: Some(Arc::new(watch)), ..dialect }))
    }

    fn dialect(&self, document: &Document, has_others: bool, run: &Run) -> Result<JsonDialect> {
        let arrangement = Arrangement::detect(document, self.records.as_deref(), has_others)?;
        let added = match &arrangement.records {
            Some(records) => Added::find(self, document, records, run)?,
            None => Added::default(),
        };
        // A line has to be whole, so that reading can go on after a bad one.
        let makes_fragments = self.makes_fragments && arrangement.framing != Framing::Lines;
        Ok(JsonDialect { makes_fragments, ..JsonDialect::new(document, arrangement, added) })
    }
}

struct JsonDialect {
    arrangement: Arrangement,
    added: Added,
    offset: u64,
    watch: Option<Arc<Watch>>,
    makes_fragments: bool,
}

/// A guess at `parents=`, with what it takes to make sure of it.
struct Watch {
    guess: Guess<Added>,
    options: Json,
    document: Document,
}

impl JsonDialect {
    fn new(document: &Document, arrangement: Arrangement, added: Added) -> Self {
        Self { arrangement, added, offset: document.start(), watch: None, makes_fragments: false }
    }
}

impl Dialect for JsonDialect {
    fn traits(&self) -> Traits {
        Traits {
            nulls: Nulls::Either,
            records_are_json: true,
            one_record_a_line: self.arrangement.framing == Framing::Lines,
            stop_bytes: Some(b"\"\\"),
            long_record_hint: Some(|| {
                phrase![Remedy::option("records"), " can choose smaller records"]
            }),
            many_columns_hint: Some(|| {
                phrase![
                    "if its names are data, such as ids, make rows of what they name with ",
                    Remedy::setting("records", "*"),
                    ", after the path of their object if it has one"
                ]
            }),
            ..Traits::default()
        }
    }

    fn may_end_with(&self, last: u8) -> bool {
        match self.arrangement.framing {
            // A line that is cut would only be one bad record.
            Framing::Lines => matches!(last, b'\n' | b'\r' | b'}' | b']'),
            _ => !last.is_ascii_digit(),
        }
    }

    fn start(&self) -> Start {
        Start { offset: self.offset, ..Start::default() }
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        Ok(Box::new(grammar::JsonParser::new(&self, spans)?))
    }

    fn explain(&self) -> Vec<Phrase> {
        vec![match (&self.arrangement.records, self.arrangement.framing) {
            (Some(path), _) => format!("format: JSON, records at {:?}", path.written).into(),
            (None, Framing::Lines) => "format: JSON Lines".into(),
            (None, Framing::Values) => "format: JSON, one record for each value".into(),
            (None, Framing::Array) => "format: JSON array".into(),
        }]
    }

    fn decode_padded(&self, padded: &[u8], len: usize, _: Kind, out: &mut Vec<u8>) {
        text::decode(padded, len, out);
    }

    fn correction(&self, read: Option<u64>, all: &Several) -> Result<Option<Prepare>> {
        let (Some(watch), Some(records)) = (&self.watch, &self.arrangement.records) else {
            return Ok(None);
        };
        let Watch { guess, options, document } = &**watch;
        let find = || Added::find(options, document, records, all.run());
        let sure =
            guess.correction(read, find, |sure, last_row| self.added.stands_for(sure, last_row))?;
        Ok(sure.map(|sure| {
            always(Arc::new(Self::new(document, self.arrangement.clone(), sure.clone())))
        }))
    }

    fn check_empty(&self, document: &Document, run: &Run) -> Result<()> {
        self.arrangement.check_empty(document, run)
    }

    fn check_kind(&self, document: &Document, all: &Several) -> Result<()> {
        let records = self.arrangement.records.as_ref();
        records.map_or(Ok(()), |records| several::check_kind(document, records, all))
    }
}
