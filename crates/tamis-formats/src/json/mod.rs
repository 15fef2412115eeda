//! JSON Lines, a JSON array, or the array at a path. Values keep their own types.

mod arrangement;
mod grammar;
mod naming;
mod text;
mod writer;

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::Document;
use tamis_plan::Nulls;
use tamis_run::{Result, Run};
use tamis_scan::{
    ColumnSpec, Dialect, Kind, Parser, Shape, Spans, Start, TextFormat, TextSource, Traits, Typing,
};

use arrangement::{Arrangement, Framing};
pub use writer::{JsonSink, JsonWriter};

pub type JsonSource = TextSource<Json>;

#[derive(Debug, Clone, Default)]
pub struct Json {
    /// The keys that lead to the array of records, joined by dots; `.` is the document itself.
    pub records: Option<String>,
}

impl TextFormat for Json {
    fn name(&self) -> &'static str {
        "JSONSource"
    }

    fn columns(&self, root: &Shape, _: &Typing) -> Vec<ColumnSpec> {
        naming::columns(root)
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        let arrangement = Arrangement::detect(document, self.records.as_deref())?;
        Ok(Arc::new(JsonDialect { arrangement, offset: document.start() }))
    }
}

struct JsonDialect {
    arrangement: Arrangement,
    offset: u64,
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
                    Remedy::option("records")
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

    fn parser(self: Arc<Self>, _: &mut Spans) -> Result<Box<dyn Parser>> {
        Ok(Box::new(grammar::JsonParser::new(self.arrangement.clone())))
    }

    fn explain(&self) -> Vec<Phrase> {
        vec![match (&self.arrangement.records, self.arrangement.framing) {
            (Some(path), _) => format!("format: JSON, records at {path:?}").into(),
            (None, Framing::Lines) => "format: JSON Lines".into(),
            (None, Framing::Values) => "format: JSON, one record for each value".into(),
            (None, Framing::Array) => "format: JSON array".into(),
        }]
    }

    fn decode_padded(&self, padded: &[u8], len: usize, _: Kind, out: &mut Vec<u8>) {
        text::decode(padded, len, out);
    }

    fn check_empty(&self, document: &Document, _: &Run) -> Result<()> {
        self.arrangement.check_empty(document)
    }
}
