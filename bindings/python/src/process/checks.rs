//! A model's fields as checks by column, over a batch or over dicts.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray, RecordBatch, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use tamis::Function;
use tamis::expr::convert::{Check, conform};
use tamis::run::schemas::merge_types;

use super::Records;
use crate::errors::plan_error;
use crate::from_objects::{Value, array_of, batch_of_columns};
use crate::options::Keywords;
use crate::stages::literal;
use crate::to_objects::dicts;

#[derive(Default)]
struct ModelField {
    name: String,
    keys: Vec<String>,
    /// None if only the model can judge its values.
    check: Option<Check>,
    nullable: bool,
    is_required: bool,
    /// One value. None if only the model can fill in an absent one.
    default: Option<ArrayRef>,
}

/// A field's values. Where one is null, it is None, absent, or else left to the model.
struct FieldValues {
    values: ArrayRef,
    is_json_text: bool,
    none: BooleanBuffer,
    absent: BooleanBuffer,
}

impl FieldValues {
    fn without_values(rows: usize, absent: bool) -> Self {
        let (values, none) = (Arc::new(NullArray::new(rows)), BooleanBuffer::new_unset(rows));
        Self {
            values,
            is_json_text: false,
            absent: if absent { !&none } else { none.clone() },
            none,
        }
    }
}

fn null_rows(array: &ArrayRef) -> BooleanBuffer {
    array.logical_nulls().map_or(BooleanBuffer::new_unset(array.len()), |nulls| !nulls.inner())
}

impl ModelField {
    fn new(given: Keywords) -> PyResult<Self> {
        let (py, name) = (given.0.py(), given.or_default::<String>("name")?);
        let array = |values: Vec<Bound<PyAny>>| {
            let values: Vec<_> = values.into_iter().map(|v| (!v.is_none()).then_some(v)).collect();
            array_of(&PyString::new(py, &name), &values).ok()
        };
        let check = |kind: String| {
            let expected =
                kind.parse().map_err(|_| plan_error(py, format!("no kind named {kind:?}")))?;
            let Ok(mut check) = Check::new(expected, given.get::<String>("pattern")?.as_deref())
            else {
                return Ok(None);
            };
            use Function::{Greater, GreaterOrEqual, Less, LessOrEqual};
            for (key, function) in
                [("ge", GreaterOrEqual), ("gt", Greater), ("le", LessOrEqual), ("lt", Less)]
            {
                let Some(bound) = given.get::<Bound<PyAny>>(key)? else { continue };
                let Ok(bound) = literal(&bound) else { return Ok(None) };
                check.bounds.push((function, bound));
            }
            let most = |key| given.get(key).map(|most| most.unwrap_or(usize::MAX));
            check.strict = given.or_default("strict")?;
            check.trimmed = given.or_default("trimmed")?;
            check.lengths = given.or_default("min_length")?..=most("max_length")?;
            check.max_digits = most("max_digits")?;
            check.max_places = most("decimal_places")?;
            let choices = given.get("choices")?.map(array);
            check.choices = choices.clone().flatten();
            PyResult::Ok(choices.is_none_or(|choices| choices.is_some()).then_some(check))
        };
        Ok(Self {
            keys: given.or_default("keys")?,
            check: given.get("kind")?.map(check).transpose()?.flatten(),
            nullable: given.or_default("nullable")?,
            is_required: given.or_default("required")?,
            default: given.0.get_item("default")?.and_then(|default| array(vec![default])),
            name: name.clone(),
        })
    }

    /// Whether None and an absent value come to the same.
    fn defaults_to_none(&self) -> bool {
        self.nullable && self.default.as_ref().is_some_and(|value| value.data_type().is_null())
    }

    fn in_records(&self, records: &Records) -> FieldValues {
        let (batch, rows) = (&records.0.batch, records.0.batch.num_rows());
        let columns: Vec<_> =
            self.keys.iter().filter_map(|key| batch.schema_ref().index_of(key).ok()).collect();
        let &[column] = &columns[..] else {
            return FieldValues::without_values(rows, columns.is_empty());
        };
        let (values, none) = (Arc::clone(batch.column(column)), null_rows(batch.column(column)));
        let mut given = FieldValues { values, none, ..FieldValues::without_values(rows, false) };
        let Some((key, json)) = records.json_key(column).zip(records.0.json.as_ref()) else {
            return given;
        };
        given.is_json_text =
            records.0.layout.json_text.contains(&tamis::expr::path_step(key).into_owned());
        if records.is_outer(key) {
            return given;
        }
        // A column of nothing but `{}` is null too.
        if !self.defaults_to_none() || given.values.data_type().is_null() {
            let quoted = format!("\"{key}\"");
            let quoted = memchr::memmem::Finder::new(&quoted);
            let lacks = |record: &str| {
                record.trim_start().starts_with('{')
                    && quoted.find(record.as_bytes()).is_none()
                    && !record.contains('\\')
            };
            given.absent = BooleanBuffer::collect_bool(rows, |row| {
                given.none.value(row) && lacks(json.value(row))
            });
            given.none = BooleanBuffer::new_unset(rows);
        }
        given
    }

    fn in_dicts<'py>(&self, py: Python<'py>, rows: &[Bound<'py, PyDict>]) -> PyResult<FieldValues> {
        let keys: Vec<_> = self.keys.iter().map(|key| PyString::intern(py, key)).collect();
        let found = |row: &Bound<'py, PyDict>| {
            keys.iter().find_map(|key| row.get_item(key).transpose()).transpose()
        };
        let mut values: Vec<Value> = rows.iter().map(found).collect::<PyResult<_>>()?;
        let absent = BooleanBuffer::collect_bool(rows.len(), |row| values[row].is_none());
        // With several keys, whether a None hides the next depends on what None stands for.
        let is_none =
            |row: usize| keys.len() == 1 && values[row].as_ref().is_some_and(|v| v.is_none());
        let none = BooleanBuffer::collect_bool(rows.len(), is_none);
        let first = values.iter().flatten().find(|value| !value.is_none());
        let class = first
            .filter(|first| self.check.is_some() && is_scalar(first))
            .map(|first| first.get_type_ptr());
        values
            .iter_mut()
            .for_each(|value| _ = value.take_if(|value| Some(value.get_type_ptr()) != class));
        let nothing = FieldValues::without_values(rows.len(), false);
        let values = array_of(&PyString::new(py, &self.name), &values).unwrap_or(nothing.values);
        Ok(FieldValues { values, is_json_text: false, none, absent })
    }

    /// The validated values, and the rows in which they are sure.
    fn apply(&self, given: FieldValues, nulls_are_absent: bool) -> (ArrayRef, BooleanBuffer) {
        let FieldValues { values, is_json_text, mut none, mut absent } = given;
        let vouched = self.check.as_ref().map(|check| check.vouch(&values, is_json_text));
        let values = vouched.unwrap_or_else(|| Arc::new(NullArray::new(values.len())));
        let mut sure = !&null_rows(&values);
        if nulls_are_absent && !self.is_required {
            absent = &absent | &none;
            none = BooleanBuffer::new_unset(none.len());
        }
        if self.nullable {
            sure = &sure | &none;
        }
        let filled = |default: &ArrayRef| {
            let to = merge_types(values.data_type(), default.data_type()).ok()?;
            let keeps_type =
                values.data_type().is_null() || to.is_decimal() || &to == values.data_type();
            if !keeps_type {
                return None;
            }
            let default = conform(default, &to).ok()?;
            let values = conform(&values, &to).ok()?;
            zip(&BooleanArray::new(absent.clone(), None), &Scalar::new(default), &values).ok()
        };
        match &self.default {
            Some(_) if !absent.has_true() => (values, sure),
            Some(default) if default.data_type().is_null() => (values, &sure | &absent),
            Some(default) if let Some(filled) = filled(default) => (filled, &sure | &absent),
            _ => (values, sure),
        }
    }
}

fn is_scalar(value: &Bound<PyAny>) -> bool {
    use pyo3::types::{PyBool, PyFloat, PyInt};
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || crate::classes::Classes::get(value.py())
            .is_ok_and(|classes| value.get_type().is(&classes.date))
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Checks {
    fields: Vec<ModelField>,
    /// A key that no field reads leaves its row to the model.
    alone: bool,
}

#[pymethods]
impl Checks {
    #[new]
    fn new(fields: Vec<Bound<PyDict>>, alone: bool) -> PyResult<Self> {
        let fields = fields.into_iter().map(|field| ModelField::new(Keywords(field)));
        Ok(Self { fields: fields.collect::<PyResult<_>>()?, alone })
    }

    fn apply(&self, rows: &Bound<PyAny>, nulls_are_absent: bool) -> PyResult<Checked> {
        let py = rows.py();
        let (given, mut sure) = match rows.cast::<Records>() {
            Ok(records) => self.in_records(records.get()),
            Err(_) => self.in_dicts(rows.cast()?)?,
        };
        let apply = |(field, given): (&ModelField, FieldValues)| {
            let (values, in_field) = field.apply(given, nulls_are_absent);
            sure = &sure & &in_field;
            (field.name.clone(), values)
        };
        let columns =
            crate::errors::detached(py, || Ok(self.fields.iter().zip(given).map(apply).collect()))?;
        let undecided = (!&sure).set_indices().collect();
        Ok(Checked { batch: batch_of_columns(columns, sure.len())?, undecided })
    }
}

impl Checks {
    fn in_records(&self, records: &Records) -> (Vec<FieldValues>, BooleanBuffer) {
        let batch = &records.0.batch;
        let mut sure = BooleanBuffer::new_set(batch.num_rows());
        for field in batch.schema_ref().fields() {
            if self.alone && self.fields.iter().all(|read| !read.keys.contains(field.name())) {
                let other =
                    ModelField { keys: vec![field.name().clone()], ..ModelField::default() };
                sure = &sure & &other.in_records(records).absent;
            }
        }
        (self.fields.iter().map(|field| field.in_records(records)).collect(), sure)
    }

    fn in_dicts(&self, rows: &Bound<PyList>) -> PyResult<(Vec<FieldValues>, BooleanBuffer)> {
        let (py, nothing) = (rows.py(), PyDict::new(rows.py()));
        let dicts: Vec<_> = rows
            .iter()
            .map(|row| row.cast_into_exact::<PyDict>().unwrap_or_else(|_| nothing.clone()))
            .collect();
        let given = self
            .fields
            .iter()
            .map(|field| field.in_dicts(py, &dicts))
            .collect::<PyResult<Vec<_>>>()?;
        let mut keys: Vec<_> = self.fields.iter().flat_map(|field| &field.keys).collect();
        keys.sort();
        let shares_keys = keys.windows(2).any(|pair| pair[0] == pair[1]);
        let read = |row: usize| given.iter().filter(|field| !field.absent.value(row)).count();
        let is_sure = |row: usize| {
            !dicts[row].is(&nothing)
                && (!self.alone || (!shares_keys && read(row) == dicts[row].len()))
        };
        let sure = BooleanBuffer::collect_bool(dicts.len(), is_sure);
        Ok((given, sure))
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Checked {
    pub(super) batch: RecordBatch,
    /// The rows that did not pass every check, which the model has to judge.
    #[pyo3(get)]
    pub(super) undecided: Vec<usize>,
}

#[pymethods]
impl Checked {
    fn dicts<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        dicts(py, &self.batch)
    }
}
