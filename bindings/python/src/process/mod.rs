//! The stage behind `Validate` and a `Pipe`'s hooks. Python decides each batch's fate, with
//! [`Checks`] for the rows that are plainly valid; this puts the result together.

mod checks;
mod digits;
mod records;
mod shape;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{concat, filter_record_batch, interleave_record_batch};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tamis::expr::convert::Conversion;
use tamis::expr::{Failure, type_name};
use tamis::plan::{BatchFunction, Mapped, Refusal, UserError, Verdicts};
use tamis::run::lock;
use tamis::run::schemas::{merge, merge_types, widen, widened};
use tamis::{Remedy, phrase};

use crate::arrow_ffi::invalid;
use crate::errors::to_python;
use crate::from_objects::{ColumnConverter, RowBuilder, Value, batch_of_columns, type_among};
use crate::options::Keywords;
use crate::to_objects::objects;
use crate::user_code::attached;
pub(crate) use checks::{Checked, Checks};
use digits::Digits;
pub(crate) use records::Records;
use shape::{Members, ModelType};

pub(crate) struct Process {
    adapter: Py<PyAny>,
    stage: &'static str,
    shown: String,
    notes: Vec<String>,
    batch_rows: usize,
    /// The names that the model reads.
    keys: Vec<String>,
    columns: Members,
    closed: bool,
    /// The type that each column first had a value in.
    kinds: Mutex<HashMap<String, DataType>>,
    digits: Mutex<Digits>,
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// A record that Python refused. It arrives as a tuple of these.
#[derive(FromPyObject)]
struct Reported<'py> {
    #[pyo3(item(0))]
    record: usize,
    #[pyo3(item(1))]
    column: Option<String>,
    #[pyo3(item(2))]
    message: String,
    /// The record's text.
    #[pyo3(item(3))]
    raw: Option<String>,
    #[pyo3(item(4))]
    cause: Value<'py>,
    /// A number or a date could not be parsed.
    #[pyo3(item(5))]
    is_misspelt: bool,
}

/// What Python made of a batch. It arrives as a tuple of these.
#[derive(FromPyObject)]
struct Reply<'py> {
    #[pyo3(item(0))]
    checked: Option<Bound<'py, Checked>>,
    /// With `checked`, a replacement for each undecided row. None drops the row.
    #[pyo3(item(1))]
    rows: Vec<Value<'py>>,
    /// The record that each row came from, unless that is the one at its position.
    #[pyo3(item(2))]
    origins: Option<Vec<u32>>,
    #[pyo3(item(3))]
    reported: Vec<Reported<'py>>,
    /// How many rows the hooks added.
    #[pyo3(item(4))]
    added: u64,
}

/// The two batches that a result's rows are picked from.
const CHECKED: usize = 0;
const BUILT: usize = 1;

impl Process {
    pub(crate) fn new(adapter: Bound<PyAny>, options: &Keywords) -> PyResult<Self> {
        // A stage may be used in many runs, and what it learns in one must not reach another.
        let adapter = match adapter.getattr_opt("for_a_run")? {
            Some(for_a_run) => for_a_run.call0()?,
            None => adapter,
        };
        Ok(Self {
            adapter: adapter.unbind(),
            stage: options.choice("stage", &[("Validate", "Validate"), ("Pipe", "Pipe")])?,
            shown: options.or_default("shown")?,
            notes: options.or_default("notes")?,
            batch_rows: options.get("batch_rows")?.unwrap_or(usize::MAX).max(1),
            keys: options.or_default("keys")?,
            columns: shape::members(options.or_default("columns")?)?,
            closed: options.or_default("closed")?,
            kinds: Mutex::default(),
            digits: Mutex::default(),
        })
    }

    fn process(&self, py: Python, records: tamis::plan::Records) -> PyResult<Mapped> {
        let (count, stops) = (records.batch.num_rows(), records.stop_at_failure);
        let (adapter, given) = (self.adapter.bind(py), records.batch.schema());
        let reply =
            adapter.call_method1("process", (Records::spelled_as(records, &self.keys)?, stops))?;
        let Reply { checked, rows, origins, reported, added } = reply.extract()?;
        let checked = checked.as_ref().map(Bound::get);
        let candidates = checked.map_or(rows.len(), |checked| checked.batch.num_rows());
        let place = |at: usize| checked.map_or(at, |checked| checked.undecided[at]);
        let origin = |place: usize| origins.as_ref().map_or(place as u32, |origins| origins[place]);
        let is_sound = checked.is_none_or(|checked| checked.undecided.len() == rows.len())
            && origins.as_ref().map_or(candidates <= count, |origins| {
                origins.len() == candidates && origins.iter().all(|o| (*o as usize) < count)
            })
            && reported.iter().all(|reported| reported.record < count);
        if !is_sound {
            return Err(invalid("the result does not fit the batch"));
        }

        // For each candidate, its batch (checked or built) and its row there.
        let mut picks: Vec<_> = (0..candidates).map(|place| Some((CHECKED, place))).collect();
        let (mut builder, mut built) = (RowBuilder::new(py), Vec::new());
        for (at, row) in rows.iter().enumerate() {
            picks[place(at)] = row.as_ref().map(|_| (BUILT, built.len()));
            if let Some(row) = row {
                builder.push(row)?;
                built.push(place(at));
            }
        }
        let mut refusals: Vec<_> = reported.into_iter().map(refusal).collect();
        let mut refused = Vec::new();
        let mut refuse = |place: usize, failure: Failure| {
            if picks[place].take().is_some() {
                refused.push(place);
                let failure = Failure { row: origin(place) as usize, ..failure };
                // A row that a hook has added is in no record's text.
                let at =
                    checked.map_or(Ok(place), |checked| checked.undecided.binary_search(&place));
                let raw = match at.ok().and_then(|at| rows[at].as_ref()) {
                    Some(row) if added > 0 => Ok(Some(row.to_string())),
                    _ => adapter.call_method1("raw", (failure.row,)).and_then(|raw| raw.extract()),
                };
                refusals.push(Refusal {
                    failure,
                    is_verdict: true,
                    cause: None,
                    raw: raw.unwrap_or(None),
                });
            }
        };
        // Usual decimals count first, so that an unusual one does not crowd them out.
        if let Some(Checked { batch, .. }) = checked {
            for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                lock(&self.digits).admit(field.name(), array);
            }
        }
        let plain = adapter.getattr_opt("plain")?;
        let batch =
            self.build(py, builder, built.len(), given.fields(), plain.as_ref(), &mut |failure| {
                refuse(built[failure.row], failure)
            })?;
        let sure = checked.map(|checked| {
            let is_sure =
                |failure: &Failure| checked.undecided.binary_search(&failure.row).is_err();
            self.shaped(py, &checked.batch, &mut |failure| {
                if is_sure(&failure) {
                    refuse(failure.row, failure);
                }
            })
        });
        if !refused.is_empty()
            && let Some(tell) = adapter.getattr_opt("refused")?
        {
            tell.call1((refused,))?;
        }
        let kept = picks
            .iter()
            .enumerate()
            .filter_map(|(place, pick)| pick.map(|_| origin(place)))
            .collect();
        let batch =
            join(sure.transpose()?, batch, &picks).map_err(|error| to_python(py, &error))?;
        Ok(Mapped { batch, verdicts: Some(Verdicts { kept, refusals, added }) })
    }

    /// Python's rows in the declared shapes. `refuse` hears of values that these cannot hold.
    fn build<'py>(
        &self,
        py: Python<'py>,
        builder: RowBuilder<'py>,
        rows: usize,
        given: &Fields,
        plain: Option<&Bound<'py, PyAny>>,
        refuse: &mut dyn FnMut(Failure),
    ) -> PyResult<RecordBatch> {
        // A mistake in the model or a hook is not the fault of one row.
        let mistake = py.import("tamis.errors")?.getattr("PlanError")?;
        let mut columns = Vec::new();
        for (name, values) in builder.into_columns() {
            let (key, name) = (&name, name.to_str()?);
            let shape = self.columns.iter().find(|(declared, _)| declared == name);
            let like = type_among(given, name);
            let like = shape.map_or(like.clone(), |(_, shape)| shape.given(like));
            let column = ColumnConverter { name: key, plain, depth: 0, like: &like };
            let array = match column.array(&values) {
                Err(error) if error.is_instance(py, &mistake) => return Err(error),
                Err(error) if error.is_instance_of::<PyException>(py) => {
                    let (shape, known) =
                        (shape.map(|(_, shape)| shape), lock(&self.kinds).get(name).cloned());
                    one_by_one(column, &values, shape.unwrap_or(&ModelType::Any), known, refuse)?
                }
                array => array?,
            };
            columns.push((name.to_owned(), array));
        }
        self.shaped(py, &batch_of_columns(columns, rows)?, refuse)
    }

    /// Each column in its shape. Where user code may have given one values of another kind, their
    /// type wins; after that, and otherwise, such values are refused.
    fn shaped(
        &self,
        py: Python,
        batch: &RecordBatch,
        refuse: &mut dyn FnMut(Failure),
    ) -> PyResult<RecordBatch> {
        let (mut columns, mut failures) = (Vec::new(), Vec::new());
        let (mut kinds, mut digits) = (lock(&self.kinds), lock(&self.digits));
        let fit = |(field, array): (&FieldRef, &ArrayRef)| {
            let array = digits.fitted(py, field.name(), array, &mut failures)?;
            Ok((field.name().clone(), array))
        };
        let fitted = batch.schema_ref().fields().iter().zip(batch.columns()).map(fit);
        let batch = &batch_of_columns(fitted.collect::<PyResult<_>>()?, batch.num_rows())?;
        for field in &shape::fields(&self.columns, batch.schema_ref().fields()) {
            let (name, nothing) = (field.name(), new_null_array(&DataType::Null, batch.num_rows()));
            let array = batch.column_by_name(name).unwrap_or(&nothing);
            let (found, mut to) = (array.data_type(), field.data_type());
            if !self.closed && (found.is_null() || !shape::is_kin(found, to)) {
                to = found;
            }
            let known = kinds.get(name).filter(|known| merge_types(known, to).is_err()).cloned();
            let to = known.as_ref().unwrap_or(to).clone();
            let conversion =
                Conversion { column: Some(name.clone()), ..Conversion::new(to.clone()) };
            let array = match shape::is_kin(found, &to) {
                true => conversion.apply(array, &(), &mut failures),
                false => {
                    let values = objects(py, array)?.into_iter().enumerate();
                    let refused = values.filter(|(_, value)| !value.is_none());
                    failures.extend(
                        refused.map(|(row, value)| misfit(name, row, format!("{value:?}"), &to)),
                    );
                    new_null_array(&to, array.len())
                }
            };
            if array.logical_null_count() < array.len() {
                kinds.entry(name.clone()).or_insert(to);
            }
            digits.admit(name, &array);
            columns.push((name.clone(), array));
        }
        failures.into_iter().for_each(refuse);
        batch_of_columns(columns, batch.num_rows())
    }
}

fn refusal(reported: Reported) -> Refusal {
    let Reported { record: row, column, message, raw, cause, is_misspelt } = reported;
    let cause = cause.map(|cause| Arc::new(PyErr::from_value(cause)) as _);
    let hint = is_misspelt.then(|| {
        let cast = Remedy::step("cast_for_model", "CastTypes");
        phrase![cast, " before the model reads spellings such as 31/01/2014 and 1,200.50"]
    });
    Refusal {
        failure: Failure { column, hint, ..Failure::new(row, "", message) },
        is_verdict: true,
        cause,
        raw,
    }
}

/// A column whose values share no type: each that does not fit those before it is refused.
/// Those of earlier batches were of the type `known`.
fn one_by_one<'py>(
    column: ColumnConverter<'_, 'py>,
    values: &[Value<'py>],
    shape: &ModelType,
    known: Option<DataType>,
    refuse: &mut dyn FnMut(Failure),
) -> PyResult<ArrayRef> {
    let mut common = known.unwrap_or_else(|| shape.given(&DataType::Null));
    let mut fit = |value: &Value<'py>| {
        let array = column.array(std::slice::from_ref(value)).ok()?;
        let wider = merge_types(&common, &shape.given(array.data_type())).ok()?;
        if !shape::is_kin(array.data_type(), &wider) {
            return None;
        }
        let array = widened(&array, &wider).ok()?;
        common = wider;
        Some(array)
    };
    let (fitted, mut arrays) = (values.iter().map(&mut fit).collect::<Vec<_>>(), Vec::new());
    for (row, (array, value)) in fitted.into_iter().zip(values).enumerate() {
        let array = array.and_then(|array| widened(&array, &common).ok());
        if let (None, Some(value)) = (&array, value) {
            refuse(misfit(column.name.to_str()?, row, format!("{value:?}"), &common));
        }
        arrays.push(array.unwrap_or_else(|| new_null_array(&common, 1)));
    }
    concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(invalid)
}

fn misfit(column: &str, row: usize, value: String, to: &DataType) -> Failure {
    let text = tamis::expr::excerpt(&value).into_owned();
    let message = format!("a column of {} cannot hold {text}", type_name(to));
    Failure { column: Some(column.to_owned()), ..Failure::new(row, text, message) }
}

/// The picked rows of the checked batch and the built one.
fn join(
    checked: Option<RecordBatch>,
    built: RecordBatch,
    picks: &[Option<(usize, usize)>],
) -> tamis::Result<RecordBatch> {
    let from = |batch: usize| picks.iter().flatten().filter(move |pick| pick.0 == batch);
    let only = |batch: &RecordBatch, number: usize| {
        let mut kept = vec![false; batch.num_rows()];
        from(number).for_each(|(_, row)| kept[*row] = true);
        Ok(filter_record_batch(batch, &BooleanArray::from(kept))?)
    };
    // If none of its rows is picked, the checked batch must not bring its types into the result.
    let checked = match checked {
        Some(checked) if from(CHECKED).next().is_some() => checked,
        _ => return only(&built, BUILT),
    };
    if from(BUILT).next().is_none() {
        return only(&checked, CHECKED);
    }
    let schema =
        Arc::new(Schema::new(merge(checked.schema_ref().fields(), built.schema_ref().fields())?));
    let picks: Vec<_> = picks.iter().flatten().copied().collect();
    Ok(interleave_record_batch(&[&widen(&checked, &schema)?, &widen(&built, &schema)?], &picks)?)
}

impl BatchFunction for Process {
    fn keys(&self) -> &[String] {
        &self.keys
    }

    fn name(&self) -> &'static str {
        self.stage
    }

    fn explain(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn output_schema(&self) -> Option<SchemaRef> {
        let fields = shape::fields(&self.columns, &Fields::empty());
        self.is_settled_by(&fields).then(|| Arc::new(Schema::new(fields)))
    }

    fn least_schema(&self) -> Option<SchemaRef> {
        (!self.columns.is_empty())
            .then(|| Arc::new(Schema::new(shape::usual_fields(&self.columns))))
    }

    fn is_settled_by(&self, fields: &Fields) -> bool {
        self.closed && shape::are_settled(&self.columns, fields)
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    fn reads_json(&self) -> bool {
        true
    }

    fn call(&self, records: tamis::plan::Records) -> Result<Mapped, UserError> {
        attached(|py| self.process(py, records))
    }

    fn finish(&self) -> Result<(), UserError> {
        attached(|py| {
            self.adapter
                .bind(py)
                .getattr_opt("finish")?
                .map_or(Ok(()), |finish| finish.call0().map(drop))
        })
    }
}
