//! Lists and structs from JSON text, which is how flat formats hold them.
//!
//! Each cell is checked whole and then cut into text, so that no number passes through a float
//! and every leaf is converted by the usual rules.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Fields};
use serde::de::IgnoredAny;

use super::{CastOptions, Conversion, Mark, Marks};
use crate::Failure;

/// The row of a cell, and one JSON value in it. None is null, or a member that is absent.
type Value<'a> = (usize, Option<&'a str>);

impl Conversion {
    pub(super) fn read_json(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        let mut cutter = Cutter { mark: self.options.decimal, misfits: vec![false; array.len()] };
        let mut cells = Vec::with_capacity(array.len());
        for (row, text) in array.as_string::<i32>().iter().enumerate() {
            let text = text.map(str::trim).filter(|text| !text.is_empty());
            let json = text.filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
            cutter.misfits[row] = text.is_some() && json.is_none();
            cells.push((row, json.and_then(not_null)));
        }
        let texts = cutter.cut(&cells, &self.to);
        let misfits = BooleanArray::from(cutter.misfits);
        for row in misfits.values().set_indices() {
            self.refuse(array, row, "it is not JSON of that shape", failures);
        }
        let texts = nullif(&texts, &misfits).expect("one length");
        // What the file's other columns show says nothing about JSON.
        let options = CastOptions {
            decimal_comma_likely: false,
            marks_nearby: Marks::default(),
            ..self.options.clone()
        };
        Conversion { options, ..self.clone() }.convert(&texts, &(), failures)
    }
}

struct Cutter {
    /// The decimal mark that leaves will be read with.
    mark: Option<Mark>,
    /// For each cell, whether it is not JSON of the type's shape.
    misfits: Vec<bool>,
}

impl Cutter {
    /// The nesting of `to`, with text for leaves.
    fn cut(&mut self, values: &[Value], to: &DataType) -> ArrayRef {
        match to {
            DataType::List(item) => self.lists(values, item.data_type()),
            DataType::Struct(fields) => self.structs(values, fields),
            _ => {
                let leaves = values.iter().map(|&(row, json)| self.leaf(row, json?, to));
                Arc::new(leaves.collect::<StringArray>())
            }
        }
    }

    fn lists(&mut self, values: &[Value], item: &DataType) -> ArrayRef {
        let (mut items, mut lengths) = (Vec::new(), Vec::new());
        for &(row, json) in values {
            let parts = self.parts(row, json, '[');
            lengths.push(parts.len());
            items.extend(parts.into_iter().map(|part| (row, not_null(part))));
        }
        let items = self.cut(&items, item);
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(lengths), items, nulls(values)))
    }

    fn structs(&mut self, values: &[Value], fields: &Fields) -> ArrayRef {
        let absent: Vec<Value> = values.iter().map(|&(row, _)| (row, None)).collect();
        let mut members = vec![absent; fields.len()];
        for (at, &(row, json)) in values.iter().enumerate() {
            for [key, value] in self.parts(row, json, '{').as_chunks::<2>().0 {
                if let Some((member, _)) = unquote(key).and_then(|key| fields.find(&key)) {
                    members[member][at].1 = not_null(value);
                }
            }
        }
        let (mut shape, mut arrays) = (Vec::new(), Vec::new());
        for (field, member) in fields.iter().zip(&members) {
            let array = self.cut(member, field.data_type());
            shape.push(Field::new(field.name(), array.data_type().clone(), true));
            arrays.push(array);
        }
        let structs =
            StructArray::try_new_with_length(shape.into(), arrays, nulls(values), values.len());
        Arc::new(structs.expect("the fields are those of the arrays"))
    }

    fn leaf<'a>(&mut self, row: usize, json: &'a str, to: &DataType) -> Option<Cow<'a, str>> {
        if json.starts_with('"') {
            let text = unquote(json);
            self.misfits[row] |= text.is_none();
            return text;
        }
        let needs_comma = self.mark == Some(Mark::Comma) && to.is_primitive();
        Some(if needs_comma { json.replace('.', ",").into() } else { json.into() })
    }

    /// The items of an array, or the keys and values of an object in turn.
    fn parts<'a>(&mut self, row: usize, json: Option<&'a str>, opening: char) -> Vec<&'a str> {
        let inside = json.and_then(|json| json.strip_prefix(opening));
        self.misfits[row] |= json.is_some() && inside.is_none();
        inside.map(split).unwrap_or_default()
    }
}

/// Splits what follows the opening bracket of valid JSON at its own commas and colons.
fn split(inside: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut in_string) = (Vec::new(), 0, 0usize, false);
    let mut bytes = inside.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b',' | b':' | b']' | b'}' if depth == 0 => {
                parts.extend(Some(inside[start..at].trim()).filter(|part| !part.is_empty()));
                start = at + 1;
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    parts
}

/// None if the string holds half of a surrogate pair.
fn unquote(string: &str) -> Option<Cow<'_, str>> {
    match string.contains('\\') {
        true => serde_json::from_str::<String>(string).ok().map(Cow::Owned),
        false => Some(string.trim_matches('"').into()),
    }
}

fn not_null(json: &str) -> Option<&str> {
    (json != "null").then_some(json)
}

fn nulls(values: &[Value]) -> Option<NullBuffer> {
    let valid: NullBuffer = values.iter().map(|(_, json)| json.is_some()).collect();
    (valid.null_count() > 0).then_some(valid)
}
