//! A stream's elements as Python objects, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StructArray};
use arrow::datatypes::{DataType, Field, Int64Type};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyTuple};
use tamis::run::Fault;
use tamis::scan::MAX_DEPTH;
use tamis::stream::{Emitted, VALUE, batch_of_elements};

use crate::call::untrack;
use crate::from_objects::array_of;
use crate::to_objects::objects;

/// A struct whose members are numbered is a tuple.
pub(super) fn to_objects<'py>(
    py: Python<'py>,
    array: &ArrayRef,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    if let Some(whole) =
        array.as_primitive_opt::<Int64Type>().filter(|whole| whole.null_count() == 0)
    {
        return Ok(whole.values().iter().map(|value| PyInt::new(py, *value).into_any()).collect());
    }
    let is_tuple = |members: &&StructArray| {
        members.null_count() == 0
            && members.fields().iter().zip(0..).all(|(field, at)| field.name().parse() == Ok(at))
    };
    let Some(members) = array.as_struct_opt().filter(is_tuple) else { return objects(py, array) };
    let columns = members
        .columns()
        .iter()
        .map(|member| to_objects(py, member))
        .collect::<PyResult<Vec<_>>>()?;
    let is_flat = members.fields().iter().all(|field| !field.data_type().is_nested());
    let mut columns: Vec<_> = columns.into_iter().map(Vec::into_iter).collect();
    let tuple = |_| {
        let tuple = PyTuple::new(py, columns.iter_mut().map(Iterator::next))?;
        if is_flat && !columns.is_empty() {
            untrack(&tuple);
        }
        Ok(tuple.into_any())
    };
    (0..array.len()).map(tuple).collect()
}

/// Gathers elements into batches. A change of type starts a new one, so that no value changes.
#[derive(Default)]
pub(super) struct Gatherer<'py> {
    pub emitted: Vec<Emitted>,
    whole: Vec<i64>,
    others: Vec<Bound<'py, PyAny>>,
    /// The type of `others`.
    kind: Option<DataType>,
}

impl<'py> Gatherer<'py> {
    #[inline]
    pub(super) fn push(&mut self, element: Bound<'py, PyAny>) -> PyResult<()> {
        if self.others.is_empty()
            && element.is_exact_instance_of::<PyInt>()
            && let Ok(value) = element.extract()
        {
            self.whole.push(value);
            return Ok(());
        }
        self.push_other(element)
    }

    fn push_other(&mut self, element: Bound<'py, PyAny>) -> PyResult<()> {
        let is_like_last = self.kind.as_ref().is_some_and(|kind| has_type(&element, kind));
        let (element, kind) = if is_like_last {
            (element, None)
        } else {
            plain(element, 0).map(|(element, kind)| (element, Some(kind)))?
        };
        if kind.is_some() && kind != self.kind {
            self.flush()?;
            self.kind = kind;
        }
        self.others.push(element);
        Ok(())
    }

    /// Puts a bad record after the elements so far.
    pub(super) fn reject(&mut self, fault: Fault) -> PyResult<()> {
        self.flush()?;
        self.emitted.push(Emitted::Faults(vec![fault]));
        Ok(())
    }

    pub(super) fn flush(&mut self) -> PyResult<()> {
        if !self.whole.is_empty() {
            let whole = Int64Array::from(std::mem::take(&mut self.whole));
            self.emitted.push(Emitted::Rows(batch_of_elements(Arc::new(whole))));
        }
        if let Some(kind) = self.kind.take() {
            let others = array(std::mem::take(&mut self.others), &kind)?;
            self.emitted.push(Emitted::Rows(batch_of_elements(others)));
        }
        Ok(())
    }
}

fn has_type(element: &Bound<PyAny>, kind: &DataType) -> bool {
    match kind {
        DataType::Int64 => {
            element.is_exact_instance_of::<PyInt>() && element.extract::<i64>().is_ok()
        }
        DataType::Float64 => element.is_exact_instance_of::<PyFloat>(),
        DataType::Utf8 => element.is_exact_instance_of::<PyString>(),
        DataType::Boolean => element.is_exact_instance_of::<PyBool>(),
        DataType::Struct(members) => element.cast_exact::<PyTuple>().is_ok_and(|tuple| {
            tuple.len() == members.len()
                && tuple
                    .iter()
                    .zip(members)
                    .all(|(item, member)| has_type(&item, member.data_type()))
        }),
        _ => false,
    }
}

/// The element as an exact int, float, bool, str or tuple of these, with its type.
fn plain<'py>(element: Bound<'py, PyAny>, depth: usize) -> PyResult<(Bound<'py, PyAny>, DataType)> {
    let py = element.py();
    if depth < MAX_DEPTH
        && let Ok(tuple) = element.cast::<PyTuple>()
    {
        let (items, kinds): (Vec<_>, Vec<_>) =
            tuple.iter().map(|item| plain(item, depth + 1)).collect::<PyResult<_>>()?;
        let members =
            kinds.into_iter().enumerate().map(|(at, kind)| Field::new(at.to_string(), kind, true));
        return Ok((PyTuple::new(py, items)?.into_any(), DataType::Struct(members.collect())));
    }
    if element.is_instance_of::<PyBool>() {
        return Ok((element, DataType::Boolean));
    }
    if let Ok(text) = element.cast::<PyString>() {
        return Ok((PyString::new(py, text.to_str()?).into_any(), DataType::Utf8));
    }
    if let Ok(float) = element.cast::<PyFloat>() {
        return Ok((PyFloat::new(py, float.value()).into_any(), DataType::Float64));
    }
    // numpy's scalars come first, since in numpy 1 a bool has `__index__` too.
    if depth < MAX_DEPTH
        && !element.is_instance_of::<PyInt>()
        && element.hasattr("dtype")?
        && element.getattr("shape")?.is_empty()?
    {
        return plain(element.call_method0("item")?, depth + 1);
    }
    if element.hasattr("__index__")? {
        let overflow = |_| PyOverflowError::new_err(format!("{element} overflows 64 bits"));
        let value = element.extract::<i64>().map_err(overflow)?;
        return Ok((PyInt::new(py, value).into_any(), DataType::Int64));
    }
    let class = element.get_type().name()?;
    let message =
        format!("an element must be an int, float, bool, str or a tuple of them, not {class}");
    Err(PyTypeError::new_err(message))
}

fn array(elements: Vec<Bound<PyAny>>, kind: &DataType) -> PyResult<ArrayRef> {
    let DataType::Struct(fields) = kind else {
        let name = PyString::intern(elements[0].py(), VALUE);
        return array_of(&name, &elements.into_iter().map(Some).collect::<Vec<_>>());
    };
    let member = |(at, field): (usize, &Arc<Field>)| {
        let items = elements.iter().map(|tuple| tuple.cast::<PyTuple>()?.get_item(at));
        array(items.collect::<PyResult<_>>()?, field.data_type())
    };
    let members = fields.iter().enumerate().map(member).collect::<PyResult<_>>()?;
    let tuples = StructArray::try_new_with_length(fields.clone(), members, None, elements.len());
    Ok(Arc::new(tuples.map_err(crate::arrow_ffi::invalid)?))
}
