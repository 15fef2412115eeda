//! Arrow values as Python objects.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, downcast_integer_array};
use arrow::datatypes::{DataType, Date32Type, Float64Type, TimeUnit, TimestampMicrosecondType};
use chrono::{Datelike, Timelike};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::arrow_ffi::{Table, invalid};
use crate::classes::{Classes, EPOCH_ORDINAL};

type Objects<'py> = Vec<Bound<'py, PyAny>>;

/// Converted a slice at a time, objects are still in cache when they are used.
const SLICE_ROWS: usize = 512;

/// Gives `visit` each row's number and dict, until it says no.
pub(crate) fn each_row<'py>(
    py: Python<'py>,
    batch: &RecordBatch,
    mut visit: impl FnMut(usize, Bound<'py, PyDict>) -> PyResult<bool>,
) -> PyResult<()> {
    let names: Vec<_> = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| PyString::intern(py, field.name()))
        .collect();
    // A copy of a dict that has the keys needs no hashing and no growing.
    let template = PyDict::new(py);
    names.iter().try_for_each(|name| template.set_item(name, py.None()))?;
    for offset in (0..batch.num_rows()).step_by(SLICE_ROWS) {
        py.check_signals()?;
        let slice = batch.slice(offset, SLICE_ROWS.min(batch.num_rows() - offset));
        let columns =
            slice.columns().iter().map(|array| objects(py, array)).collect::<PyResult<Vec<_>>>()?;
        for row in 0..slice.num_rows() {
            let dict = template.copy()?;
            names
                .iter()
                .zip(&columns)
                .try_for_each(|(name, column)| dict.set_item(name, &column[row]))?;
            if !visit(offset + row, dict)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

pub(crate) fn dicts<'py>(
    py: Python<'py>,
    batch: &RecordBatch,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let mut dicts = Vec::with_capacity(batch.num_rows());
    each_row(py, batch, |_, dict| {
        dicts.push(dict);
        Ok(true)
    })?;
    Ok(dicts)
}

/// Codes and categories come again and again, and one object then serves for all.
fn strings<'py>(py: Python<'py>, texts: &StringArray) -> Objects<'py> {
    let mut recent: [Option<(&str, Bound<'py, PyAny>)>; 64] = [const { None }; 64];
    let object = |text: Option<_>| {
        let Some(text) = text else { return py.None().into_bound(py) };
        let bytes = str::as_bytes(text);
        let byte = |byte: Option<&u8>| byte.copied().map_or(0, usize::from);
        let hash = bytes.len() + 5 * byte(bytes.first()) + 11 * byte(bytes.last());
        let slot = &mut recent[hash % 64];
        slot.take_if(|(known, _)| *known != text);
        slot.get_or_insert_with(|| (text, PyString::new(py, text).into_any())).1.clone()
    };
    texts.iter().map(object).collect()
}

/// Each value by a constructor that reads its text.
fn by_text<'py>(array: &ArrayRef, make: Bound<'py, PyAny>) -> PyResult<Objects<'py>> {
    let texts = tamis::expr::render::to_text(array, |_, _| {});
    let none = make.py().None().into_bound(make.py());
    texts.iter().map(|text| text.map_or(Ok(none.clone()), |text| make.call1((text,)))).collect()
}

/// A list of pairs instead if a key is repeated, since a dict would lose a value.
fn dict_of<'py>(
    py: Python<'py>,
    keys: &[Bound<'py, PyAny>],
    values: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    keys.iter().zip(values).try_for_each(|(key, value)| dict.set_item(key, value))?;
    if dict.len() == keys.len() {
        return Ok(dict.into_any());
    }
    PyList::new(py, keys.iter().zip(values)).map(Bound::into_any)
}

pub(crate) fn objects<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Objects<'py>> {
    fn all<'py, T: IntoPyObject<'py>>(
        py: Python<'py>,
        values: impl Iterator<Item = T>,
    ) -> PyResult<Objects<'py>> {
        values.map(|value| value.into_bound_py_any(py)).collect()
    }
    let or_none = |row: usize, make: &mut dyn FnMut() -> PyResult<Bound<'py, PyAny>>| {
        if array.is_valid(row) { make() } else { Ok(py.None().into_bound(py)) }
    };
    let rows = 0..array.len();
    let plain: &dyn Array = array;
    downcast_integer_array!(
        plain => all(py, plain.iter()),
        DataType::Utf8 => Ok(strings(py, array.as_string())),
        DataType::Float64 => all(py, array.as_primitive::<Float64Type>().iter()),
        DataType::Boolean => all(py, array.as_boolean().iter()),
        DataType::Null => all(py, rows.map(|_| py.None())),
        DataType::Date32 => {
            let (make, mut made) = (Classes::get(py)?.date.bind(py).getattr("fromordinal")?, HashMap::new());
            let days = array.as_primitive::<Date32Type>().values();
            rows.map(|row| or_none(row, &mut || match made.get(&days[row]) {
                Some(date) => Ok(Bound::clone(date)),
                None => make.call1((days[row].saturating_add(EPOCH_ORDINAL),)).inspect(|date| _ = made.insert(days[row], date.clone())),
            })).collect()
        }
        DataType::Decimal128(..) => by_text(array, Classes::get(py)?.decimal.bind(py).clone()),
        DataType::Timestamp(TimeUnit::Microsecond, None) => {
            let make = Classes::get(py)?.datetime.bind(py);
            let moments = array.as_primitive::<TimestampMicrosecondType>();
            rows.map(|row| or_none(row, &mut || {
                let at = moments.value_as_datetime(row).ok_or_else(|| invalid("a datetime is out of range"))?;
                make.call1((at.year(), at.month(), at.day(), at.hour(), at.minute(), at.second(), at.nanosecond() / 1000))
            })).collect()
        }
        DataType::List(_) => {
            let (list, ends) = (array.as_list::<i32>(), array.as_list::<i32>().value_offsets());
            let at = |row: usize| (ends[row] - ends[0]) as usize;
            let items = objects(py, &list.values().slice(ends[0] as usize, at(list.len())))?;
            rows.map(|row| or_none(row, &mut || PyList::new(py, &items[at(row)..at(row + 1)]).map(Bound::into_any))).collect()
        }
        DataType::Map(..) if !array.as_map().key_type().is_nested() => {
            let entries = tamis::expr::maps::entries(array.as_map());
            let (pairs, ends) = (entries.values().as_struct(), entries.value_offsets());
            let (keys, values) = (objects(py, pairs.column(0))?, objects(py, pairs.column(1))?);
            let own = |row: usize| ends[row] as usize..ends[row + 1] as usize;
            rows.map(|row| or_none(row, &mut || dict_of(py, &keys[own(row)], &values[own(row)]))).collect()
        }
        DataType::Struct(_) => {
            let (members, mut dicts) = (array.as_struct(), Vec::new());
            let schema = Arc::new(arrow::datatypes::Schema::new(tamis::run::schemas::plain(members.fields())));
            let batch = tamis::run::steps::batch_of(&schema, members.columns().to_vec(), members.len()).map_err(invalid)?;
            each_row(py, &batch, |row, dict| or_none(row, &mut || Ok(dict.clone().into_any())).map(|dict| dicts.push(dict)).map(|()| true))?;
            Ok(dicts)
        }
        _ => {
            let table = Table::from(RecordBatch::try_from_iter([("value", Arc::clone(array))]).map_err(invalid)?);
            py.import("tamis._arrow")?.call_method1("to_values", (table,))?.extract()
        }
    )
}
