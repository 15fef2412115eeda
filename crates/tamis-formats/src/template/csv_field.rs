//! A value as pandas writes it through Python's `csv`.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use tamis_expr::render::{self, Refusal, Render};

use super::floats::{FloatFormat, shortest};

/// The sizes from which numpy gives a float an exponent.
const LARGE_DOUBLE: f64 = 1e16;
const LARGE_SINGLE: f64 = 1e6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    WhereNeeded,
    Always,
    Never,
}

/// The delimiter, the quote, the escape and the decimal mark are one ASCII character each.
#[derive(Debug, Clone)]
pub struct CsvField {
    pub delimiter: u8,
    pub quote: u8,
    pub escape: Option<u8>,
    /// Whether a quote within a value is doubled, and not escaped.
    pub doubles_quotes: bool,
    pub quoting: Quoting,
    /// The whole field for null, with any quotes.
    pub null: String,
    /// The same for empty text.
    pub empty: String,
    pub float_format: Option<FloatFormat>,
    pub decimal: u8,
}

impl CsvField {
    pub(super) fn render<'a>(&'a self, array: &'a dyn Array) -> Render<'a> {
        let (text, nulls) = (self.text(array), array.logical_nulls());
        let mut is_special = [false; 256];
        for byte in [self.delimiter, self.quote, b'\n', b'\r'].into_iter().chain(self.escape) {
            is_special[usize::from(byte)] = true;
        }
        Box::new(move |row, out| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                out.extend_from_slice(self.null.as_bytes());
                return Ok(());
            }
            let start = out.len();
            text(row, out)?;
            if out.len() == start {
                out.extend_from_slice(self.empty.as_bytes());
            } else if out[start..].iter().any(|byte| is_special[usize::from(*byte)]) {
                self.write_special(&out.split_off(start), out)?;
            } else if self.quoting == Quoting::Always {
                out.insert(start, self.quote);
                out.push(self.quote);
            }
            Ok(())
        })
    }

    fn text<'a>(&'a self, array: &'a dyn Array) -> Render<'a> {
        match array.data_type() {
            DataType::Float64 => {
                self.floats(array.as_primitive::<Float64Type>().values(), LARGE_DOUBLE)
            }
            DataType::Float32 => {
                self.floats(array.as_primitive::<Float32Type>().values(), LARGE_SINGLE)
            }
            DataType::Boolean => Box::new(move |row, out| {
                let word = if array.as_boolean().value(row) { "True" } else { "False" };
                out.extend_from_slice(word.as_bytes());
                Ok(())
            }),
            _ => render::text(array),
        }
    }

    fn floats<'a, F>(&'a self, values: &'a [F], large: f64) -> Render<'a>
    where
        F: zmij::Float + Copy + std::fmt::LowerExp + Into<f64>,
    {
        Box::new(move |row, out| {
            let start = out.len();
            match self.float_format {
                Some(format) => format.write(values[row].into(), out),
                None => shortest(values[row], large, out),
            }
            if self.decimal != b'.'
                && let Some(point) = out[start..].iter_mut().find(|byte| **byte == b'.')
            {
                *point = self.decimal;
            }
            Ok(())
        })
    }

    /// Writes text that has a character which must be quoted or escaped.
    fn write_special(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), Refusal> {
        let (start, mut is_quoted) = (out.len(), self.quoting == Quoting::Always);
        for &byte in text {
            let is_mark = [self.delimiter, self.quote, b'\n', b'\r'].contains(&byte);
            let cannot_be_quoted =
                self.quoting == Quoting::Never || (byte == self.quote && !self.doubles_quotes);
            if Some(byte) == self.escape || (is_mark && cannot_be_quoted) {
                out.push(self.escape.ok_or("it needs an escapechar")?);
            } else if is_mark {
                is_quoted = true;
                out.extend((byte == self.quote).then_some(byte));
            }
            out.push(byte);
        }
        if is_quoted {
            out.insert(start, self.quote);
            out.push(self.quote);
        }
        Ok(())
    }
}
