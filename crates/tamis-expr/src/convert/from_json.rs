//! Lists, structs and maps from JSON text, which is how flat formats hold them.
//!
//! Each cell is checked whole and then cut into text, so that no number passes through a float
//! and every leaf is converted by the usual rules.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Fields};

use super::{CastOptions, Conversion, Mark, Marks};
use crate::Failure;
use crate::json::{Parser, Values};
use crate::maps::{key_and_value, new_map};

/// One JSON value in a cell.
#[derive(Clone, Copy)]
struct CellValue {
    row: usize,
    /// Its index among the [`Values`]. None for null, or for a member that is absent.
    value: Option<usize>,
}

impl CellValue {
    fn new(row: usize, value: Option<usize>, values: &Values) -> Self {
        Self { row, value: value.filter(|value| values.get(*value).written != "null") }
    }
}

impl Conversion {
    pub(super) fn read_json(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        let mut parser = Parser::default();
        let mut values = Values::default();
        let mut misfits = vec![false; array.len()];
        let mut cells = Vec::with_capacity(array.len());
        for (row, text) in array.as_string::<i32>().iter().enumerate() {
            let text = text.map(str::trim).filter(|text| !text.is_empty());
            let root = text.and_then(|text| parser.parse(text, &mut values));
            misfits[row] = text.is_some() && root.is_none();
            cells.push(CellValue::new(row, root, &values));
        }
        let mut cutter = Cutter { values: &values, mark: self.options.decimal, misfits };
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

struct Cutter<'a> {
    values: &'a Values<'a>,
    /// The decimal mark that leaves will be read with.
    mark: Option<Mark>,
    /// For each cell, whether it is not JSON of the type's shape.
    misfits: Vec<bool>,
}

impl<'a> Cutter<'a> {
    /// The nesting of `to`, with text for leaves.
    fn cut(&mut self, items: &[CellValue], to: &DataType) -> ArrayRef {
        match to {
            DataType::List(inner) => self.lists(items, inner.data_type()),
            DataType::Struct(fields) => self.structs(items, fields),
            map if let Some((_, value)) = key_and_value(map) => self.maps(items, value),
            _ => {
                let leaves = items.iter().map(|item| Some(self.leaf(item.value?, to)));
                Arc::new(leaves.collect::<StringArray>())
            }
        }
    }

    fn lists(&mut self, lists: &[CellValue], inner: &DataType) -> ArrayRef {
        let values = self.values;
        let mut items = Vec::new();
        let mut lengths = Vec::with_capacity(lists.len());
        for list in lists {
            let before = items.len();
            if let Some(array) = self.container(*list, '[') {
                let children = values.children(array);
                items.extend(children.map(|child| CellValue::new(list.row, Some(child), values)));
            }
            lengths.push(items.len() - before);
        }
        let items = self.cut(&items, inner);
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(lengths), items, nulls(lists)))
    }

    fn structs(&mut self, items: &[CellValue], fields: &Fields) -> ArrayRef {
        let values = self.values;
        let absent: Vec<_> = items.iter().map(|item| CellValue { value: None, ..*item }).collect();
        let mut members = vec![absent; fields.len()];
        for (at, item) in items.iter().enumerate() {
            let Some(object) = self.container(*item, '{') else { continue };
            let mut children = values.children(object);
            while let (Some(key), Some(value)) = (children.next(), children.next()) {
                let key = values.get(key).string.as_deref();
                if let Some((member, _)) = key.and_then(|key| fields.find(key)) {
                    members[member][at] = CellValue::new(item.row, Some(value), values);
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
            StructArray::try_new_with_length(shape.into(), arrays, nulls(items), items.len());
        Arc::new(structs.expect("the fields are those of the arrays"))
    }

    /// A key that is repeated keeps its first place and its last value, as in a dict.
    fn maps(&mut self, maps: &[CellValue], inner: &DataType) -> ArrayRef {
        let values = self.values;
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        let mut lengths = Vec::with_capacity(maps.len());
        for map in maps {
            let mut places = foldhash::HashMap::default();
            let object = self.container(*map, '{');
            let mut children = object.into_iter().flat_map(|object| values.children(object));
            while let (Some(key), Some(value)) = (children.next(), children.next()) {
                let key = values.get(key).string.as_deref().unwrap_or_default();
                let item = CellValue::new(map.row, Some(value), values);
                match places.get(key) {
                    Some(&place) => items[place] = item,
                    None => {
                        places.insert(key, items.len());
                        keys.push(key);
                        items.push(item);
                    }
                }
            }
            lengths.push(places.len());
        }
        let (keys, items) = (Arc::new(StringArray::from(keys)), self.cut(&items, inner));
        Arc::new(new_map(OffsetBuffer::from_lengths(lengths), keys, items, nulls(maps)))
    }

    fn leaf(&self, value: usize, to: &DataType) -> Cow<'a, str> {
        let value = self.values.get(value);
        if let Some(string) = value.string.as_deref() {
            return string.into();
        }
        let needs_comma = self.mark == Some(Mark::Comma) && to.is_primitive();
        if needs_comma { value.written.replace('.', ",").into() } else { value.written.into() }
    }

    /// The item's value, if it opens with that bracket. Any other but null is a misfit.
    fn container(&mut self, item: CellValue, bracket: char) -> Option<usize> {
        let value = item.value?;
        let fits = self.values.get(value).written.starts_with(bracket);
        self.misfits[item.row] |= !fits;
        fits.then_some(value)
    }
}

fn nulls(items: &[CellValue]) -> Option<NullBuffer> {
    let valid: NullBuffer = items.iter().map(|item| item.value.is_some()).collect();
    (valid.null_count() > 0).then_some(valid)
}
