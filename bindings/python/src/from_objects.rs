//! Python dicts as Arrow columns. A key that any row has is a column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, ListArray, NullArray,
    RecordBatch, StringArray, StringBuilder, StructArray, new_empty_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use tamis::expr::convert::conform;
use tamis::expr::maps::{key_and_value, new_map};
use tamis::scan::MAX_DEPTH;

use crate::arrow_ffi::{import_batch, invalid};
use crate::classes::{Classes, EPOCH_ORDINAL};

pub(crate) type Value<'py> = Option<Bound<'py, PyAny>>;

pub(crate) struct RowBuilder<'py> {
    columns: Vec<(Bound<'py, PyString>, Vec<Value<'py>>)>,
    positions: Bound<'py, PyDict>,
    rows: usize,
}

impl<'py> RowBuilder<'py> {
    pub(crate) fn new(py: Python<'py>) -> Self {
        Self { columns: Vec::new(), positions: PyDict::new(py), rows: 0 }
    }

    pub(crate) fn push(&mut self, row: &Bound<'py, PyAny>) -> PyResult<()> {
        let row = match row.cast::<PyDict>() {
            Ok(row) => row.clone(),
            Err(_) if row.hasattr("keys")? => {
                row.py().get_type::<PyDict>().call1((row,))?.cast_into()?
            }
            Err(_) => {
                return Err(PyTypeError::new_err(format!(
                    "a row must be a dict, not {}",
                    row.get_type().name()?
                )));
            }
        };
        for (at, (key, value)) in row.iter().enumerate() {
            // Rows nearly always have the very same keys in the same order.
            let at = if self.columns.get(at).is_some_and(|(name, _)| name.is(&key)) {
                at
            } else {
                self.position(key)?
            };
            let values = &mut self.columns[at].1;
            values.resize(self.rows, None);
            values.push((!value.is_none()).then_some(value));
        }
        self.rows += 1;
        Ok(())
    }

    fn position(&mut self, key: Bound<'py, PyAny>) -> PyResult<usize> {
        if let Some(known) = self.positions.get_item(&key)? {
            return known.extract();
        }
        let name = key.cast::<PyString>().map_err(|_| {
            PyTypeError::new_err(format!("a column's name must be a str, not {key:?}"))
        })?;
        self.positions.set_item(name, self.columns.len())?;
        self.columns.push((name.clone(), Vec::new()));
        Ok(self.columns.len() - 1)
    }

    /// Each name, with a value for every row.
    pub(crate) fn into_columns(mut self) -> Vec<(Bound<'py, PyString>, Vec<Value<'py>>)> {
        self.columns.iter_mut().for_each(|(_, values)| values.resize(self.rows, None));
        self.columns
    }

    /// Dicts become maps where the columns in `like` have maps.
    pub(crate) fn finish(self, like: &Fields) -> PyResult<RecordBatch> {
        self.finish_with(|name, values| {
            let like = type_among(like, name.to_str()?);
            ColumnConverter { name, plain: None, depth: 0, like }.array(&values)
        })
    }

    fn finish_with(
        self,
        array_of: impl Fn(&Bound<'py, PyString>, Vec<Value<'py>>) -> PyResult<ArrayRef>,
    ) -> PyResult<RecordBatch> {
        let rows = self.rows;
        let column = |(name, values): (Bound<'py, PyString>, _)| {
            Ok((name.to_str()?.to_owned(), array_of(&name, values)?))
        };
        batch_of_columns(
            self.into_columns().into_iter().map(column).collect::<PyResult<_>>()?,
            rows,
        )
    }
}

pub(crate) fn batch_of_columns(
    columns: Vec<(String, ArrayRef)>,
    rows: usize,
) -> PyResult<RecordBatch> {
    let field = |(name, array): (String, ArrayRef)| {
        (Field::new(name, array.data_type().clone(), true), array)
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    tamis::run::steps::batch_of(&Arc::new(Schema::new(fields)), arrays, rows).map_err(invalid)
}

/// Each value by `read`; None if it refuses one.
fn each<'py, T, A: FromIterator<Option<T>>>(
    values: &[Value<'py>],
    read: impl Fn(&Bound<'py, PyAny>) -> Option<T>,
) -> Option<A> {
    values
        .iter()
        .map(|value| value.as_ref().map_or(Some(None), |value| read(value).map(Some)))
        .collect()
}

fn shared(array: Option<impl arrow::array::Array + 'static>) -> Option<ArrayRef> {
    array.map(|array| Arc::new(array) as _)
}

pub(crate) fn array_of<'py>(
    name: &Bound<'py, PyString>,
    values: &[Value<'py>],
) -> PyResult<ArrayRef> {
    ColumnConverter { name, plain: None, depth: 0, like: &DataType::Null }.array(values)
}

/// The type of the field `name` if it is nested, and else the type that says nothing.
pub(crate) fn type_among<'a>(fields: &'a Fields, name: &str) -> &'a DataType {
    let mut nested = fields.iter().filter(|field| field.data_type().is_nested());
    nested.find(|field| field.name() == name).map_or(&DataType::Null, |field| field.data_type())
}

/// How one column's values are built. Those of one usual type are built here, and pyarrow works
/// out the rest.
#[derive(Clone, Copy)]
pub(crate) struct ColumnConverter<'a, 'py> {
    pub name: &'a Bound<'py, PyString>,
    /// Gives a value of a usual type for any other.
    pub plain: Option<&'a Bound<'py, PyAny>>,
    pub depth: usize,
    /// The type that the values came from or are declared to have. Only its maps count.
    pub like: &'a DataType,
}

impl<'a, 'py> ColumnConverter<'a, 'py> {
    pub(crate) fn array(self, values: &[Value<'py>]) -> PyResult<ArrayRef> {
        let py = self.name.py();
        if self.depth > MAX_DEPTH {
            return Err(invalid(format!("a value is nested past the limit of depth {MAX_DEPTH}")));
        }
        if let Some(array) = self.of_one_type(values)? {
            return Ok(array);
        }
        let mut values = values.to_vec();
        if let Some(plain) = self.plain {
            let classes = Classes::get(py)?;
            for value in &mut values {
                if let Some(other) = value.take_if(|value| !is_usual(value, classes)) {
                    *value = Some(plain.call1((other,))?).filter(|value| !value.is_none());
                }
            }
            if let Some(array) = self.of_one_type(&values)? {
                return Ok(array);
            }
        }
        let arguments = (self.name, PyList::new(py, values)?);
        let table = py.import("tamis._arrow")?.call_method1("from_values", arguments)?;
        Ok(Arc::clone(import_batch(&table)?.column(0)))
    }

    fn of_one_type(self, values: &[Value<'py>]) -> PyResult<Option<ArrayRef>> {
        let Some(first) = values.iter().flatten().next() else {
            return Ok(Some(Arc::new(NullArray::new(values.len()))));
        };
        let class = first.get_type_ptr();
        if values.iter().flatten().any(|value| value.get_type_ptr() != class) {
            return Ok(shared(each::<_, Float64Array>(values, exact_float)));
        }
        Ok(if first.is_exact_instance_of::<PyString>() {
            let mut texts = StringBuilder::with_capacity(values.len(), values.len() * 16);
            let appended = values.iter().try_for_each(|value| {
                let text = value.as_ref().map(|value| value.cast::<PyString>().ok()?.to_str().ok());
                texts.append_option(text.map_or(Some(None), |text| text.map(Some))?);
                Some(())
            });
            shared(appended.map(|()| texts.finish()))
        } else if first.is_exact_instance_of::<PyInt>() {
            shared(each::<i64, Int64Array>(values, |value| value.extract().ok()))
        } else if first.is_exact_instance_of::<PyFloat>() {
            shared(each::<_, Float64Array>(values, exact_float))
        } else if first.is_exact_instance_of::<PyBool>() {
            shared(each::<bool, BooleanArray>(values, |value| value.extract().ok()))
        } else if first.is_exact_instance_of::<PyList>() {
            Some(self.lists(values)?)
        } else if first.is_instance_of::<PyDict>()
            && let Some((_, value)) = key_and_value(self.like)
        {
            Some(self.maps(values, value)?)
        } else if first.is_exact_instance_of::<PyDict>() {
            values.iter().flatten().all(has_text_keys).then(|| self.structs(values)).transpose()?
        } else {
            by_text(first, values, Classes::get(first.py())?)
        })
    }

    fn deeper(self, like: &'a DataType) -> Self {
        Self { depth: self.depth + 1, like, ..self }
    }

    fn maps(self, values: &[Value<'py>], like: &'a DataType) -> PyResult<ArrayRef> {
        let (mut keys, mut items, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
        for value in values {
            let dict = value.as_ref().map(|value| value.cast::<PyDict>()).transpose()?;
            lengths.push(dict.map_or(0, |dict| dict.len()));
            for (key, item) in dict.into_iter().flatten() {
                if key.is_none() {
                    return Err(PyTypeError::new_err("a map's key must not be None"));
                }
                keys.push(Some(key));
                items.push((!item.is_none()).then_some(item));
            }
        }
        let keys = match key_and_value(self.like) {
            Some((usual, _)) if keys.is_empty() => new_empty_array(usual),
            _ => self.deeper(&DataType::Null).array(&keys)?,
        };
        let (offsets, items) =
            (OffsetBuffer::from_lengths(lengths), self.deeper(like).array(&items)?);
        Ok(Arc::new(new_map(offsets, keys, items, nulls(values))))
    }

    fn lists(self, values: &[Value<'py>]) -> PyResult<ArrayRef> {
        let (mut items, mut lengths) = (Vec::new(), Vec::new());
        for value in values {
            let list = value.as_ref().map(|value| value.cast::<PyList>()).transpose()?;
            lengths.push(list.map_or(0, |list| list.len()));
            items.extend(list.into_iter().flatten().map(|item| (!item.is_none()).then_some(item)));
        }
        let like = match self.like {
            DataType::List(item) => item.data_type(),
            _ => &DataType::Null,
        };
        let items = self.deeper(like).array(&items)?;
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Ok(Arc::new(ListArray::new(
            field,
            OffsetBuffer::from_lengths(lengths),
            items,
            nulls(values),
        )))
    }

    fn structs(self, values: &[Value<'py>]) -> PyResult<ArrayRef> {
        let (mut members, empty) =
            (RowBuilder::new(self.name.py()), PyDict::new(self.name.py()).into_any());
        values.iter().try_for_each(|value| members.push(value.as_ref().unwrap_or(&empty)))?;
        let members = members.finish_with(|name, values| {
            let like = match self.like {
                DataType::Struct(members) => type_among(members, name.to_str()?),
                _ => &DataType::Null,
            };
            self.deeper(like).array(&values)
        })?;
        let (fields, columns) = (members.schema_ref().fields().clone(), members.columns().to_vec());
        // Dicts that are all empty make a struct without members, since they are not nulls.
        let structs =
            StructArray::try_new_with_length(fields, columns, nulls(values), values.len());
        Ok(Arc::new(structs.map_err(invalid)?))
    }
}

fn nulls(values: &[Value]) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect::<NullBuffer>()).filter(|n| n.null_count() > 0)
}

fn exact_float(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast_exact::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => {
            let whole: i64 = value.cast_exact::<PyInt>().ok()?.extract().ok()?;
            (whole.unsigned_abs() <= 1 << 53).then_some(whole as f64)
        }
    }
}

fn has_text_keys(value: &Bound<PyAny>) -> bool {
    value
        .cast_exact::<PyDict>()
        .is_ok_and(|dict| dict.iter().all(|(key, _)| key.is_instance_of::<PyString>()))
}

fn is_usual(value: &Bound<PyAny>, classes: &Classes) -> bool {
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyList>()
        || has_text_keys(value)
        || value.is_exact_instance_of::<PyBytes>()
        || classes.all().iter().any(|class| value.get_type().is(*class))
}

/// Dates, and what `str` spells as the casts read it.
fn by_text(first: &Bound<PyAny>, values: &[Value], classes: &Classes) -> Option<ArrayRef> {
    let (py, class) = (first.py(), first.get_type());
    if class.is(&classes.date) {
        let days = |value: &Bound<PyAny>| {
            value.call_method0(pyo3::intern!(py, "toordinal")).ok()?.extract::<i32>().ok()
        };
        return shared(each::<_, Date32Array>(values, |value| Some(days(value)? - EPOCH_ORDINAL)));
    }
    let texts = || each::<String, StringArray>(values, |value| value.str().ok()?.extract().ok());
    let (texts, to) = if class.is(&classes.decimal) {
        let texts = texts().filter(|texts| !texts.values().contains(&b'E'))?;
        let places = |text: &str| text.split_once('.').map_or(0, |(_, places)| places.len());
        let scale = texts.iter().flatten().map(places).max().filter(|scale| *scale <= 38)?;
        (texts, DataType::Decimal128(38, scale as i8))
    } else if class.is(&classes.datetime) && first.getattr("tzinfo").ok()?.is_none() {
        (texts()?, DataType::Timestamp(TimeUnit::Microsecond, None))
    } else {
        return None;
    };
    conform(&(Arc::new(texts) as _), &to).ok()
}
