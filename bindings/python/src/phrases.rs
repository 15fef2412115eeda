//! Messages and hints in both directions, with their remedies.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};
use tamis::{OptionValue, Phrase, PhrasePart, Remedy};

/// A `tamis.errors.Phrase`, or a plain `str` if it has no remedy.
pub(crate) fn phrase_to_python<'py>(
    py: Python<'py>,
    phrase: &Phrase,
) -> PyResult<Bound<'py, PyAny>> {
    if phrase.remedies().is_empty() {
        return phrase.to_string().into_bound_py_any(py);
    }
    let parts = phrase.parts().iter().map(|part| match part {
        PhrasePart::Prose(prose) => prose.as_str().into_bound_py_any(py),
        PhrasePart::Remedy(remedy) => remedy_to_python(py, remedy),
        PhrasePart::Clause(clause) => phrase_to_python(py, clause),
    });
    let parts = PyTuple::new(py, parts.collect::<PyResult<Vec<_>>>()?)?;
    py.import("tamis.errors")?.call_method1("Phrase", parts)
}

fn remedy_to_python<'py>(py: Python<'py>, remedy: &Remedy) -> PyResult<Bound<'py, PyAny>> {
    let value = match &remedy.value {
        None => py.None().into_bound(py),
        Some(OptionValue::Bool(value)) => (*value).into_bound_py_any(py)?,
        Some(OptionValue::Number(digits)) => {
            let digits = (digits.as_str(),);
            py.get_type::<PyInt>()
                .call1(digits)
                .or_else(|_| py.get_type::<PyFloat>().call1(digits))?
        }
        Some(OptionValue::Numbers(list)) => list.as_slice().into_bound_py_any(py)?,
        Some(OptionValue::Text(text)) => text.as_str().into_bound_py_any(py)?,
    };
    let wording =
        remedy.wording.as_ref().map(|wording| phrase_to_python(py, wording)).transpose()?;
    py.import("tamis.errors")?.call_method1("Remedy", (&*remedy.option, value, wording))
}

/// Takes a `tamis.errors.Phrase`, a plain `str` or None.
pub(crate) fn phrase_from_python(text: &Bound<PyAny>) -> PyResult<Option<Phrase>> {
    if text.is_none() {
        return Ok(None);
    }
    let Some(parts) = text.getattr_opt("parts")? else {
        return Ok(Some(Phrase::from(text.extract::<String>()?)));
    };
    let mut converted = Vec::new();
    for part in parts.try_iter()? {
        let part = part?;
        if part.is_instance_of::<PyString>() {
            converted.extend(phrase_from_python(&part)?.map(PhrasePart::Clause));
        } else {
            converted.push(PhrasePart::Remedy(Remedy {
                option: part.getattr("option")?.extract::<String>()?.into(),
                value: option_value(&part.getattr("value")?),
                wording: phrase_from_python(&part.getattr("wording")?)?,
            }));
        }
    }
    Ok(Some(converted.into_iter().collect()))
}

/// None unless it is a bool, a number, a list of counts or text.
pub(crate) fn option_value(value: &Bound<PyAny>) -> Option<OptionValue> {
    if let Ok(flag) = value.cast::<PyBool>() {
        Some(OptionValue::Bool(flag.is_true()))
    } else if value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        Some(OptionValue::number(value))
    } else if value.is_instance_of::<PyList>() {
        value.extract().ok().map(OptionValue::Numbers)
    } else {
        value.extract::<String>().ok().map(OptionValue::Text)
    }
}
