//! Holds the JSON source to simd-json's verdict and values, which catches what the fast path and
//! the plain one both get wrong.
//!
//! The two differ on purpose in these ways:
//!
//! - Tamis reads a sequence of values that each start on a new line, and simd-json one value.
//! - Tamis decompresses and decodes its input, and has a lower limit on nesting.
//! - Tamis reads `NaN` and `Infinity`, which simd-json refuses.
//! - Tamis keeps a number that no float holds as text, and simd-json refuses it.
//! - Tamis keeps integers of over 64 bits and long amounts exact. simd-json rounds them to floats,
//!   so they are compared as floats.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray, StructArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use simd_json::{Node, StaticNode};
use tamis_formats::json::{Json, JsonSource};
use tamis_run::Pipeline;
use tamis_scan::{MAX_DEPTH, TextOptions};

use crate::Case;
use crate::outcome::Outcome;

#[derive(Debug, PartialEq)]
enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    String(String),
    Array(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

pub(crate) fn check(case: &Case) {
    let document = case.document;
    if may_be_encoded(document) || may_be_too_deep(document) || may_be_non_finite(document) {
        return;
    }
    let format = Json { records: Some(".".to_owned()), ..Json::default() };
    let source = JsonSource::with(document.to_vec(), format, TextOptions::default());
    match Outcome::of(&Pipeline::from(source), case.fast_path(), false) {
        Outcome::Failed { error } => {
            let mut lines = document.split(|byte| *byte == b'\n');
            let is_json_lines = lines.all(|line| is_blank(line) || parse(line).is_some());
            assert!(parse(document).is_none() && !is_json_lines, "valid JSON is refused: {error}");
        }
        Outcome::Read { rows, .. } => {
            let records = records(document).expect("invalid JSON is accepted");
            assert_eq!(rows.num_rows(), records.len(), "{rows:?}");
            let rows = StructArray::from(rows);
            for (row, record) in records.into_iter().enumerate() {
                let record = as_row(record);
                assert!(holds(&rows, row, &record), "row {row} is not {record:?} in {rows:?}");
            }
        }
    }
}

/// Byte order marks, UTF-16 and compressed formats all show in the first four bytes.
fn may_be_encoded(document: &[u8]) -> bool {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    !document.iter().take(4).all(is_text)
}

fn may_be_too_deep(document: &[u8]) -> bool {
    document.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() >= MAX_DEPTH
}

fn may_be_non_finite(document: &[u8]) -> bool {
    let text = String::from_utf8_lossy(document);
    let mut numbers = text.split(|c| !matches!(c, '0'..='9' | '+' | '-' | '.' | 'e' | 'E'));
    text.contains("NaN")
        || text.contains("Infinity")
        || numbers.any(|number| number.parse::<f64>().is_ok_and(f64::is_infinite))
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'))
}

/// The items of a lone array, or else the values that each start on a new line.
fn records(document: &[u8]) -> Option<Vec<Value>> {
    if let Some(Value::Array(items)) = parse(document) {
        return Some(items);
    }
    let mut values = Vec::new();
    let mut pending = Vec::new();
    for line in document.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        pending.extend_from_slice(line);
        if let Some(value) = parse(&pending) {
            values.push(value);
            pending.clear();
        }
    }
    is_blank(&pending).then_some(values)
}

/// A record that is not an object goes whole in the column `value`.
fn as_row(record: Value) -> Value {
    match record {
        Value::Object(_) => record,
        other => Value::Object(BTreeMap::from([("value".to_owned(), other)])),
    }
}

fn parse(text: &[u8]) -> Option<Value> {
    let mut copy = text.to_vec();
    let tape = simd_json::to_tape(&mut copy).ok()?;
    Some(next_value(&mut tape.0.iter()))
}

fn next_value(tape: &mut std::slice::Iter<Node>) -> Value {
    match *tape.next().expect("a whole value") {
        Node::Static(StaticNode::Null) => Value::Null,
        Node::Static(StaticNode::Bool(value)) => Value::Bool(value),
        Node::Static(StaticNode::I64(value)) => Value::Integer(value.into()),
        Node::Static(StaticNode::U64(value)) => Value::Integer(value.into()),
        Node::Static(StaticNode::F64(value)) => Value::Float(value),
        Node::String(text) => Value::String(text.to_owned()),
        Node::Array { len, .. } => Value::Array((0..len).map(|_| next_value(tape)).collect()),
        Node::Object { len, .. } => {
            let mut members = BTreeMap::new();
            for _ in 0..len {
                let Value::String(key) = next_value(tape) else { panic!("a key is a string") };
                // A repeated key keeps its last value.
                members.insert(key, next_value(tape));
            }
            Value::Object(members)
        }
    }
}

/// Whether that row of the column is the value, in one of the types that the manual gives it.
fn holds(column: &dyn Array, row: usize, value: &Value) -> bool {
    if column.data_type().is_null() || column.is_null(row) {
        return *value == Value::Null;
    }
    match (column.data_type(), value) {
        (DataType::Boolean, Value::Bool(value)) => column.as_boolean().value(row) == *value,
        (DataType::Int64, Value::Integer(value)) => {
            i128::from(column.as_primitive::<Int64Type>().value(row)) == *value
        }
        (DataType::Float64, Value::Integer(value)) => {
            let float = column.as_primitive::<Float64Type>().value(row);
            float.fract() == 0.0 && float as i128 == *value
        }
        (DataType::Float64, Value::Float(value)) => {
            column.as_primitive::<Float64Type>().value(row) == *value
        }
        (DataType::Decimal128(_, scale), Value::Integer(value)) => {
            column.as_primitive::<Decimal128Type>().value(row) == value * 10_i128.pow(*scale as u32)
        }
        (DataType::Decimal128(..), Value::Float(value)) => {
            let digits = column.as_primitive::<Decimal128Type>().value_as_string(row);
            digits.parse::<f64>() == Ok(*value)
        }
        (DataType::Utf8, _) => {
            let text = column.as_string::<i32>().value(row);
            let is_the_string = matches!(value, Value::String(string) if string == text);
            // Where types clash, the column has the JSON text of each value.
            is_the_string || parse(text.as_bytes()).as_ref() == Some(value)
        }
        (DataType::List(_), Value::Array(items)) => {
            let list = column.as_list::<i32>().value(row);
            list.len() == items.len()
                && items.iter().enumerate().all(|(at, item)| holds(list.as_ref(), at, item))
        }
        (DataType::Struct(fields), Value::Object(members)) => {
            let mut children = fields.iter().zip(column.as_struct().columns());
            members.keys().all(|key| fields.find(key).is_some())
                && children.all(|(field, child)| {
                    holds(child.as_ref(), row, members.get(field.name()).unwrap_or(&Value::Null))
                })
        }
        _ => false,
    }
}
