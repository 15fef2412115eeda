//! Text whose layout the caller gives as a template for each row. Frames write pandas' CSV, JSON
//! and XML with it.

mod csv_field;
mod floats;
mod json_value;

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use tamis_expr::render::{self, JsonText, Render};
use tamis_run::Result;

use crate::text_sink::{TextEncoder, TextSink};
use crate::unwritable::unwritable;
pub use csv_field::{CsvField, Quoting};
pub use floats::{FloatFormat, Notation};
pub use json_value::JsonValue;

pub type TemplateSink = TextSink<Template>;
/// Turns a piece of UTF-8 into another encoding.
pub type Transcode = Arc<dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync>;

#[derive(Debug, Clone)]
pub enum Spelling {
    /// The value's text as it is, and nothing for null.
    Plain,
    Csv(CsvField),
    Json(JsonValue),
}

/// The place of a value in a row's text.
#[derive(Debug, Clone)]
pub struct Slot {
    pub before: String,
    pub column: usize,
    pub spelling: Spelling,
}

/// A part of the text that has something for every row.
#[derive(Debug, Clone)]
pub struct Section {
    /// What comes before its rows, in the encoding of the output.
    pub opening: Vec<u8>,
    pub between_rows: String,
    pub slots: Vec<Slot>,
    pub row_end: String,
}

#[derive(Clone)]
pub struct Template {
    /// There is at least one.
    sections: Arc<[Section]>,
    /// The one that this encodes.
    own: usize,
    /// What follows the last section, in the encoding of the output.
    pub closing: Vec<u8>,
    pub transcode: Option<Transcode>,
    /// Sets the compression, in place of the extension of the output.
    pub extension: Option<String>,
    json_text: JsonText,
}

impl Template {
    pub fn new(first: Section, later: Vec<Section>) -> Self {
        Self {
            sections: std::iter::once(first).chain(later).collect(),
            own: 0,
            closing: Vec::new(),
            transcode: None,
            extension: None,
            json_text: JsonText::default(),
        }
    }

    fn render<'a>(&self, slot: &'a Slot, batch: &'a RecordBatch) -> Render<'a> {
        let array = batch.column(slot.column);
        match &slot.spelling {
            Spelling::Plain => {
                let (text, nulls) = (render::text(array), array.logical_nulls());
                Box::new(move |row, out| match &nulls {
                    Some(nulls) if nulls.is_null(row) => Ok(()),
                    _ => text(row, out),
                })
            }
            Spelling::Csv(field) => field.render(array),
            Spelling::Json(value) => {
                let name = batch.schema_ref().field(slot.column).name();
                value.render(array, self.json_text.column(name, array))
            }
        }
    }
}

impl TextEncoder for Template {
    fn header(&self, _: &Schema) -> Vec<u8> {
        self.sections[self.own].opening.clone()
    }

    fn encode(&self, batch: &RecordBatch, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        let (section, start) = (&self.sections[self.own], out.len());
        let renders: Vec<_> = section.slots.iter().map(|slot| self.render(slot, batch)).collect();
        for row in 0..batch.num_rows() {
            if row > 0 || !is_first {
                out.extend_from_slice(section.between_rows.as_bytes());
            }
            for (slot, render) in section.slots.iter().zip(&renders) {
                out.extend_from_slice(slot.before.as_bytes());
                render(row, out).map_err(|why| unwritable(batch, slot.column, row, &why))?;
            }
            out.extend_from_slice(section.row_end.as_bytes());
        }
        if let Some(transcode) = &self.transcode {
            let encoded = transcode(&out[start..])?;
            out.truncate(start);
            out.extend(encoded);
        }
        Ok(())
    }

    fn extension(&self) -> Option<String> {
        self.extension.clone()
    }

    fn later_sections(&self) -> Vec<Arc<dyn TextEncoder>> {
        let of = |own| Arc::new(Self { own, ..self.clone() }) as Arc<dyn TextEncoder>;
        (1..self.sections.len()).map(of).collect()
    }

    fn for_json_text(&self, paths: &[String]) -> Option<Arc<dyn TextEncoder>> {
        Some(Arc::new(Self { json_text: JsonText::at(paths), ..self.clone() }))
    }

    fn footer(&self) -> &[u8] {
        &self.closing
    }
}
