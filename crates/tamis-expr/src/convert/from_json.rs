//! Lists and structs from JSON text, which is how flat formats hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field};
use arrow::json::ReaderBuilder;

use super::{CastOptions, Conversion};
use crate::Failure;

/// The same nesting with text for leaves, so that they are converted by the usual rules.
fn with_text_leaves(data_type: &DataType) -> DataType {
    match data_type {
        DataType::List(item) => DataType::new_list(with_text_leaves(item.data_type()), true),
        DataType::Struct(members) => DataType::Struct(
            members
                .iter()
                .map(|m| Field::new(m.name(), with_text_leaves(m.data_type()), true))
                .collect(),
        ),
        _ => DataType::Utf8,
    }
}

/// One value for each text; None if any is not one.
fn decode<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
    shape: &DataType,
) -> Option<ArrayRef> {
    let builder = ReaderBuilder::new_with_field(Field::new("value", shape.clone(), true));
    let mut decoder = builder
        .with_coerce_primitive(true)
        .with_batch_size(texts.len() + 1)
        .build_decoder()
        .ok()?;
    for (row, text) in texts.enumerate() {
        let text = text.filter(|text| !text.trim().is_empty()).unwrap_or("null");
        decoder.decode(text.as_bytes()).and_then(|_| decoder.decode(b"\n")).ok()?;
        (decoder.len() == row + 1 && !decoder.has_partial_record()).then_some(())?;
    }
    Some(Arc::clone(decoder.flush().ok()??.column(0)))
}

impl Conversion {
    pub(super) fn read_json(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        let (texts, shape) = (array.as_string::<i32>(), with_text_leaves(&self.to));
        let decoded = decode(texts.iter(), &shape).or_else(|| {
            let rows = texts.iter().enumerate().map(|(row, text)| {
                decode([text].into_iter(), &shape).unwrap_or_else(|| {
                    self.refuse(array, row, "it is not JSON of that shape", failures);
                    new_null_array(&shape, 1)
                })
            });
            concat(&rows.collect::<Vec<_>>().iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())
                .ok()
        });
        let options =
            CastOptions { null_on_error: self.options.null_on_error, ..CastOptions::default() };
        let decoded = decoded.unwrap_or_else(|| new_null_array(&shape, 0));
        Conversion { options, ..self.clone() }.convert(&decoded, &(), failures)
    }
}
