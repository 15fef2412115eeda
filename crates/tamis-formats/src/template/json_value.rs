//! A value as pandas writes it in JSON.

use std::io::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use tamis_expr::render::Render;

use super::floats::rounded;

const PANDAS_DECIMALS: u32 = 10;

#[derive(Debug, Clone, Copy)]
pub struct JsonValue {
    /// Of a float, at most 15. Without it, there are as many as it takes to read the float back.
    pub decimals: Option<u32>,
    /// Whether every other character is escaped.
    pub is_ascii: bool,
    /// The spaces for each level of nesting. With 0, all is on one line.
    pub indent: usize,
    /// The number of levels around the value.
    pub depth: usize,
}

impl JsonValue {
    /// `compact` gives the JSON of a row as Tamis spells it.
    pub(super) fn render<'a>(self, array: &'a dyn Array, compact: Render<'a>) -> Render<'a> {
        let float = move |value: f64, row: usize, out: &mut Vec<u8>| {
            self.float(if array.is_null(row) { f64::NAN } else { value }, out);
        };
        match array.data_type() {
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>().values();
                Box::new(move |row, out| {
                    float(values[row], row, out);
                    Ok(())
                })
            }
            DataType::Float32 => {
                let values = array.as_primitive::<Float32Type>().values();
                Box::new(move |row, out| {
                    float(values[row].into(), row, out);
                    Ok(())
                })
            }
            other if other.is_integer() || other == &DataType::Boolean => compact,
            _ => Box::new(move |row, out| {
                let start = out.len();
                compact(row, out)?;
                let is_plain = |byte: &u8| byte.is_ascii() && !matches!(byte, b'/' | b'\\');
                if out[start] != b'"' || !out[start..].iter().all(is_plain) {
                    let json = out.split_off(start);
                    self.respell(&String::from_utf8_lossy(&json), out);
                }
                Ok(())
            }),
        }
    }

    fn float(self, value: f64, out: &mut Vec<u8>) {
        if !value.is_finite() {
            return out.extend_from_slice(b"null");
        }
        let start = out.len();
        rounded(value, self.decimals.unwrap_or(PANDAS_DECIMALS), out);
        let is_exact = || str::from_utf8(&out[start..]).is_ok_and(|text| text.parse() == Ok(value));
        if self.decimals.is_none() && !is_exact() {
            out.truncate(start);
            out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
        }
    }

    fn new_line(self, depth: usize, out: &mut Vec<u8>) {
        if self.indent > 0 {
            out.push(b'\n');
            out.resize(out.len() + depth * self.indent, b' ');
        }
    }

    /// Copies valid JSON with pandas' escapes, floats and indentation.
    fn respell(self, mut json: &str, out: &mut Vec<u8>) {
        let mut depth = self.depth;
        while let Some(first) = json.bytes().next() {
            let mut len = 1;
            match first {
                b'"' => len = self.string(json, out),
                b'[' | b'{' => {
                    out.push(first);
                    depth += 1;
                    let is_empty = json[1..].trim_start().starts_with([']', '}']);
                    self.new_line(if is_empty { 0 } else { depth }, out);
                }
                b']' | b'}' => {
                    depth = depth.saturating_sub(1);
                    self.new_line(depth, out);
                    out.push(first);
                }
                b',' => {
                    out.push(first);
                    self.new_line(depth, out);
                }
                b':' => out.push(first),
                b' ' | b'\t' => {}
                _ => {
                    len = json.find([',', ']', '}', ' ', '\t']).unwrap_or(json.len());
                    let word = &json[..len];
                    match word.parse() {
                        Ok(value) if word.contains(['.', 'e', 'E', 'N', 'I']) => {
                            self.float(value, out);
                        }
                        _ => out.extend_from_slice(word.as_bytes()),
                    }
                }
            }
            json = &json[len..];
        }
    }

    /// Copies the string that `json` starts with, and returns its length there.
    fn string(self, json: &str, out: &mut Vec<u8>) -> usize {
        let mut at = 1;
        out.push(b'"');
        while let Some(next) = json[at..].chars().next() {
            let rest = &json[at..];
            let (len, written) = match next {
                '"' => {
                    out.push(b'"');
                    return at + 1;
                }
                '/' => (1, r"\/"),
                '\\' if rest.starts_with(r"\u0008") => (6, r"\b"),
                '\\' if rest.starts_with(r"\u000c") => (6, r"\f"),
                '\\' => rest.get(..2).map_or((1, ""), |escape| (2, escape)),
                _ if self.is_ascii && !next.is_ascii() => {
                    for unit in next.encode_utf16(&mut [0; 2]) {
                        _ = write!(out, "\\u{unit:04x}");
                    }
                    (next.len_utf8(), "")
                }
                _ => (next.len_utf8(), &rest[..next.len_utf8()]),
            };
            out.extend_from_slice(written.as_bytes());
            at += len;
        }
        at
    }
}
