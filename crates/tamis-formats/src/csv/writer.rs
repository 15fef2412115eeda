use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Schema;
use tamis_expr::render::{self, JsonText};
use tamis_run::Result;

use crate::text_sink::{TextEncoder, TextSink};
use crate::unwritable::unwritable;

pub type CsvSink = TextSink<CsvWriter>;

/// Null is an empty field, empty text is `""`, and nested values are JSON.
#[derive(Debug, Clone, Copy)]
pub struct CsvWriter {
    pub delimiter: u8,
    pub header: bool,
}

impl Default for CsvWriter {
    fn default() -> Self {
        Self { delimiter: b',', header: true }
    }
}

impl CsvWriter {
    /// In a column that stands alone, any usual delimiter could mislead a reader.
    fn needs_quotes(&self, text: &[u8], is_alone: bool) -> bool {
        let any = |bytes: [u8; 2]| memchr::memchr2(bytes[0], bytes[1], text).is_some();
        any([b'"', self.delimiter])
            || any([b'\n', b'\r'])
            || (is_alone && (any(*b",;") || any(*b"\t|")))
    }

    /// Puts the field from `start` on in quotes.
    fn quote(out: &mut Vec<u8>, start: usize) {
        if out[start..].contains(&b'"') {
            let text = out.split_off(start);
            text.split_inclusive(|byte| *byte == b'"').for_each(|piece| {
                out.extend_from_slice(piece);
                out.extend(piece.last().filter(|last| **last == b'"'));
            });
        }
        out.insert(start, b'"');
        out.push(b'"');
    }
}

/// Writes the values whose types clashed, within a nested one, as the JSON that they were.
struct WithJsonText {
    writer: CsvWriter,
    json_text: JsonText,
}

impl TextEncoder for WithJsonText {
    fn header(&self, schema: &Schema) -> Vec<u8> {
        self.writer.header(schema)
    }

    fn encode(&self, batch: &RecordBatch, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        self.writer.encode(&self.json_text.in_cells(batch), is_first, out)
    }
}

impl TextEncoder for CsvWriter {
    fn for_json_text(&self, paths: &[String]) -> Option<Arc<dyn TextEncoder>> {
        Some(Arc::new(WithJsonText { writer: *self, json_text: JsonText::at(paths) }))
    }

    fn header(&self, schema: &Schema) -> Vec<u8> {
        let mut out = Vec::new();
        if !self.header {
            return out;
        }
        for field in schema.fields() {
            let (start, name) = (out.len(), field.name());
            out.extend_from_slice(name.as_bytes());
            if self.needs_quotes(name.as_bytes(), true)
                || (name.is_empty() && schema.fields().len() == 1)
                || name.starts_with('\u{feff}')
            {
                Self::quote(&mut out, start);
            }
            out.push(self.delimiter);
        }
        if let Some(last) = out.last_mut() {
            *last = b'\n';
        }
        out
    }

    fn encode(&self, batch: &RecordBatch, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let is_alone = batch.num_columns() == 1;
        let columns = batch.columns().iter().map(|array| {
            // One search of a whole column usually shows that no value in it needs quotes.
            let is_plain = match array.as_string_opt::<i32>() {
                Some(texts) => {
                    let ends = texts.value_offsets();
                    !self.needs_quotes(
                        &texts.value_data()[ends[0] as usize..ends[ends.len() - 1] as usize],
                        is_alone,
                    )
                }
                None => array.data_type().is_primitive() && b",;\t|".contains(&self.delimiter),
            };
            (render::text(array), array.logical_nulls(), is_plain)
        });
        let columns: Vec<_> = columns.collect();
        let typed = batch.columns().iter().position(|array| {
            array.data_type().is_primitive()
                || array.data_type().is_nested()
                || array.as_boolean_opt().is_some()
        });
        for row in 0..batch.num_rows() {
            let line = out.len();
            for (column, (render, nulls, is_plain)) in columns.iter().enumerate() {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    let start = out.len();
                    render(row, out).map_err(|why| unwritable(batch, column, row, &why))?;
                    if out.len() == start
                        || (!is_plain && self.needs_quotes(&out[start..], is_alone))
                    {
                        Self::quote(out, start);
                    }
                }
                out.push(self.delimiter);
            }
            // Readers skip a row with no values, but read `""` as null in a column that is not text.
            if out.len() - line == columns.len() && !columns.is_empty() {
                let at = line + typed.unwrap_or(0);
                out.splice(at..at, *b"\"\"");
            }
            out.extend(columns.is_empty().then_some(b'\n'));
            if let Some(last) = out.last_mut() {
                *last = b'\n';
            }
        }
        Ok(())
    }
}
