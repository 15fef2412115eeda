use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tamis_error::{Remedy, phrase};
use tamis_expr::render::{JsonText, json, text};
use tamis_run::Result;

use crate::text_sink::{TextEncoder, TextSink};
use crate::unwritable::unwritable;

pub type JsonSink = TextSink<JsonWriter>;

/// One object for each row: on lines of their own, or in an array.
#[derive(Debug, Clone, Copy, Default)]
pub struct JsonWriter {
    pub array: bool,
}

impl JsonWriter {
    fn encode_with(
        self,
        json_text: &JsonText,
        batch: &RecordBatch,
        is_first: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let object = json_text.object(names.zip(batch.columns()));
        for row in 0..batch.num_rows() {
            if self.array {
                out.extend_from_slice(if is_first && row == 0 { b"\n" } else { b",\n" });
            }
            object(row, out).map_err(|why| {
                let fails =
                    |column: &usize| json(batch.column(*column))(row, &mut Vec::new()).is_err();
                let column = (0..batch.num_columns()).find(fails).unwrap_or(0);
                let error = unwritable(batch, column, row, &why);
                if text(batch.column(column))(row, &mut Vec::new()).is_err() {
                    return error;
                }
                let cast = Remedy::step("cast", "CastTypes or .cast()");
                error.hint(phrase!["make text of the column with ", cast])
            })?;
            if !self.array {
                out.push(b'\n');
            }
        }
        Ok(())
    }
}

impl TextEncoder for JsonWriter {
    fn header(&self, _: &Schema) -> Vec<u8> {
        if self.array { b"[".to_vec() } else { Vec::new() }
    }

    fn encode(&self, batch: &RecordBatch, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        self.encode_with(&JsonText::default(), batch, is_first, out)
    }

    fn for_json_text(&self, paths: &[String]) -> Option<Arc<dyn TextEncoder>> {
        Some(Arc::new(WithJsonText { writer: *self, json_text: JsonText::at(paths) }))
    }

    fn footer(&self) -> &[u8] {
        if self.array { b"\n]\n" } else { b"" }
    }
}

/// Writes the values whose types clashed in a JSON input as the JSON that they were.
struct WithJsonText {
    writer: JsonWriter,
    json_text: JsonText,
}

impl TextEncoder for WithJsonText {
    fn header(&self, schema: &Schema) -> Vec<u8> {
        self.writer.header(schema)
    }

    fn encode(&self, batch: &RecordBatch, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        self.writer.encode_with(&self.json_text, batch, is_first, out)
    }

    fn footer(&self) -> &[u8] {
        self.writer.footer()
    }
}
