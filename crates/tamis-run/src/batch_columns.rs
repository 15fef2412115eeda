//! A batch's columns as a program's inputs. Text in a dictionary is only spelled out for the rows
//! that are asked for.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::Int32Type;
use foldhash::HashMap;
use tamis_expr::text::{Span, Texts};

use crate::steps::{Columns, Selection};

/// Short values are copied a vector at a time if that much follows them.
const PADDING: usize = 64;

pub(crate) struct BatchColumns<'a> {
    /// By slot, each with whether it is a dictionary that stands for text.
    arrays: &'a HashMap<usize, (ArrayRef, bool)>,
    spans: Vec<Span>,
    padded: Vec<u8>,
}

/// `take`, but quicker for short text. Unlike a selection, `rows` may be in any order.
pub fn gathered(array: &ArrayRef, rows: &[u32]) -> ArrayRef {
    match array.as_string_opt::<i32>() {
        Some(_) => {
            let arrays = HashMap::from_iter([(0, (Arc::clone(array), false))]);
            BatchColumns::new(&arrays).array(0, Some(rows))
        }
        None => take(array, &UInt32Array::from(rows.to_vec()), None).expect("in bounds"),
    }
}

pub(crate) fn selected(array: &ArrayRef, rows: Selection) -> ArrayRef {
    match rows {
        Some(&[first, .., last])
            if let Some(rows) = rows
                && (last - first) as usize == rows.len() - 1 =>
        {
            array.slice(first as usize, rows.len())
        }
        Some(rows) => take(array, &UInt32Array::from(rows.to_vec()), None).expect("in bounds"),
        None => Arc::clone(array),
    }
}

impl<'a> BatchColumns<'a> {
    pub(crate) fn new(arrays: &'a HashMap<usize, (ArrayRef, bool)>) -> Self {
        Self { arrays, spans: Vec::new(), padded: Vec::new() }
    }

    fn fill(&mut self, array: &dyn Array, rows: Selection, span_of: impl Fn(usize) -> Span) {
        let nulls = array.nulls();
        let span = |row| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { Span::NULL } else { span_of(row) }
        };
        self.spans.clear();
        match rows {
            Some(rows) => self.spans.extend(rows.iter().map(|row| span(*row as usize))),
            None => self.spans.extend((0..array.len()).map(span)),
        }
    }
}

impl Columns for BatchColumns<'_> {
    fn array(&mut self, slot: usize, rows: Selection) -> ArrayRef {
        let (array, is_coded) = &self.arrays[&slot];
        match (*is_coded || rows.is_some()).then(|| self.texts(slot, rows)).flatten() {
            Some(texts) => Arc::new(texts.to_array()),
            None => selected(array, rows),
        }
    }

    fn texts(&mut self, slot: usize, rows: Selection) -> Option<Texts<'_>> {
        let (array, is_coded) = self.arrays.get(&slot)?;
        let coded = if *is_coded { array.as_dictionary_opt::<Int32Type>() } else { None };
        let texts = coded.map_or(array, |coded| coded.values()).as_string_opt::<i32>()?;
        let (ends, mut bytes) = (texts.value_offsets(), texts.value_data());
        let span = |at: usize| Span::new(ends[at] as u32, (ends[at + 1] - ends[at]) as u32);
        match coded.map(|coded| coded.keys().values()) {
            Some(keys) => self.fill(array, rows, |row| span(keys[row] as usize)),
            None => self.fill(array, rows, span),
        }
        if bytes.len() < 64 * PADDING {
            self.padded = [bytes, &[0; PADDING]].concat();
            bytes = &self.padded;
        }
        Some(Texts { bytes, spans: &self.spans })
    }
}
