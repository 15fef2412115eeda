//! The algebra under `tamis.frame`.

use std::str::FromStr;
use std::sync::Arc;

use arrow::datatypes::{self, Field};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tamis::frame::{
    self, Aggregate, Exponential, Interpolation, Measure, Rolling, Settings, SortKey, Span,
    Weighted, Window,
};
use tamis::{Error, ErrorKind, Remedy, phrase};

use crate::arrow_ffi::Schema;
use crate::errors::{detached, plan_error, to_python};
use crate::options::Keywords;
use crate::pipeline::{Pipeline, Run};
use crate::sources::Source;
use crate::stages::expression;

#[pyclass(frozen, from_py_object, module = "tamis._native")]
#[derive(Clone)]
pub(crate) struct Value(frame::Value);

#[pymethods]
impl Value {
    fn schema(&self) -> PyResult<Schema> {
        let field = Field::new("", raised(self.0.guessed_type())?, true);
        Ok(Schema(Arc::new(datatypes::Schema::new(vec![field]))))
    }

    fn spells_numbers(&self, py: Python) -> PyResult<bool> {
        let run = Run::new(None, true, None, None, None, false, false);
        detached(py, || self.0.spells_numbers(&run.0))
    }
}

#[pyclass(frozen, from_py_object, module = "tamis._native")]
#[derive(Clone)]
pub(crate) struct Rows(frame::Rows);

#[pyclass(frozen, from_py_object, module = "tamis._native")]
#[derive(Clone)]
pub(crate) struct Frame(frame::Frame);

fn raised<T>(result: tamis::Result<T>) -> PyResult<T> {
    result.map_err(|error| Python::attach(|py| to_python(py, &error)))
}

fn inner(values: Vec<Value>) -> Vec<frame::Value> {
    values.into_iter().map(|value| value.0).collect()
}

fn word<T: FromStr>(py: Python, what: &str, given: &str) -> PyResult<T> {
    given.parse().map_err(|_| plan_error(py, format!("no {what} named {given:?}")))
}

fn window(function: &str, given: &Keywords) -> PyResult<Window> {
    let py = given.0.py();
    Ok(match (function, function.strip_prefix("cum")) {
        ("position", _) => Window::Position,
        ("shift", _) => Window::Shift(given.get("periods")?.unwrap_or(1)),
        ("ffill" | "bfill", _) => Window::Fill { forward: function == "ffill" },
        ("rank", _) => Window::Rank {
            method: word(
                py,
                "rank method",
                &given.get("method")?.unwrap_or_else(|| "average".to_owned()),
            )?,
            ascending: given.get("ascending")?.unwrap_or(true),
            nulls_first: given.choice(
                "na_option",
                &[("keep", None), ("top", Some(true)), ("bottom", Some(false))],
            )?,
            percent: given.or_default("pct")?,
        },
        (_, Some(statistic)) => Window::Cumulative {
            statistic: word(py, "function", statistic)?,
            skips_nulls: given.get("skipna")?.unwrap_or(true),
        },
        ("ewm_sum", _) => exponential(Weighted::Sum, given)?,
        ("ewm_mean", _) => exponential(Weighted::Mean, given)?,
        ("ewm_cov", _) => {
            exponential(Weighted::Covariance { is_biased: given.or_default("bias")? }, given)?
        }
        _ => rolling(measure(function, given)?, given)?,
    })
}

fn exponential(measure: Weighted, given: &Keywords) -> PyResult<Window> {
    Ok(Window::Exponential(Exponential {
        measure,
        alpha: given.get("alpha")?.ok_or_else(|| given.refuse("alpha"))?,
        step: given.get("step")?,
        adjusts: given.get("adjust")?.unwrap_or(true),
        ignores_nulls: given.or_default("ignore_na")?,
        min_periods: given.or_default("min_periods")?,
    }))
}

fn rolling(measure: Measure, given: &Keywords) -> PyResult<Window> {
    let ends = [
        ("right", (false, true)),
        ("left", (true, false)),
        ("both", (true, true)),
        ("neither", (false, false)),
    ];
    let (by_time, centred) = (given.or_default("by_time")?, given.or_default("center")?);
    let span = match given.get("window")? {
        Some(length) => Span::of(length, by_time, centred, given.choice("closed", &ends)?),
        None => Span::EXPANDING,
    };
    let min_periods = given.get("min_periods")?.unwrap_or(1);
    Ok(Window::Rolling(Rolling { measure, span, min_periods }))
}

fn measure(function: &str, given: &Keywords) -> PyResult<Measure> {
    let (py, ddof) = (given.0.py(), given.get("ddof")?.unwrap_or(1));
    let text = |name: &str| given.or_default::<String>(name);
    Ok(match function {
        "count" => Measure::Count,
        "nunique" => Measure::Distinct,
        "sum" => Measure::Sum,
        "mean" => Measure::Mean,
        "min" => Measure::Min,
        "max" => Measure::Max,
        "first" => Measure::First,
        "last" => Measure::Last,
        "var" => Measure::Variance { ddof },
        "std" => Measure::Deviation { ddof },
        "skew" => Measure::Skew,
        "kurt" => Measure::Kurtosis,
        "cov" => Measure::Covariance { ddof },
        "corr" => Measure::Correlation,
        "median" => Measure::Quantile(0.5, Interpolation::Midpoint),
        "quantile" => Measure::Quantile(
            given.get("q")?.unwrap_or(0.5),
            word(py, "interpolation", &text("interpolation")?)?,
        ),
        "rank_of_last" => Measure::Rank {
            method: word(py, "rank method", &text("method")?)?,
            ascending: given.get("ascending")?.unwrap_or(true),
            percent: given.or_default("pct")?,
        },
        other => return Err(plan_error(py, format!("no function named {other:?}"))),
    })
}

fn aggregate(function: &str, given: &Keywords) -> PyResult<Aggregate> {
    Ok(match function {
        "size" => Aggregate::Size,
        "count" => Aggregate::Count,
        "nunique" => Aggregate::Distinct,
        "sum" => Aggregate::Sum { min_count: given.or_default("min_count")? },
        "prod" => Aggregate::Product { min_count: given.or_default("min_count")? },
        "mean" => Aggregate::Mean,
        "min" => Aggregate::Min,
        "max" => Aggregate::Max,
        "std" | "var" => Aggregate::Variance { ddof: given.get("ddof")?.unwrap_or(1) },
        "skew" => Aggregate::Skewness,
        "kurt" => Aggregate::Kurtosis,
        "list" => Aggregate::List,
        "inversions" => Aggregate::Inversions,
        "median" => Aggregate::Quantile(0.5),
        "quantile" => Aggregate::Quantile(given.get("q")?.unwrap_or(0.5)),
        "first" => Aggregate::First,
        "last" => Aggregate::Last,
        "any" => Aggregate::Any,
        "all" => Aggregate::All,
        other => return Err(plan_error(given.0.py(), format!("no aggregate named {other:?}"))),
    })
}

fn settings(given: Bound<PyDict>) -> PyResult<Settings> {
    let given = Keywords(given);
    Ok(Settings {
        memory_limit: given.get("memory_limit")?,
        temp_directory: given.get("temp_directory")?,
        max_temp_directory_size: given.get("max_temp_directory_size")?,
        keeps_nothing: given.get("cache")? == Some(false),
        thrift: Some(crate::memory::thrift),
    })
}

type Columns = Vec<(String, Value)>;

fn wrapped(columns: frame::Columns) -> Columns {
    columns.into_iter().map(|(name, value)| (name, Value(value))).collect()
}

#[pymethods]
impl Rows {
    #[staticmethod]
    fn start(py: Python, pipeline: &Pipeline, ordered: bool) -> PyResult<(Rows, Columns, bool)> {
        let run = Run::new(None, true, None, None, None, false, false);
        let (rows, columns, is_complete) =
            detached(py, || frame::Rows::scan(pipeline.0.clone(), ordered, &run.0))?;
        Ok((Rows(rows), wrapped(columns), is_complete))
    }

    fn all_columns(&self, py: Python) -> PyResult<Columns> {
        let run = Run::new(None, true, None, None, None, false, false);
        detached(py, || self.0.all_columns(&run.0)).map(wrapped)
    }

    #[staticmethod]
    fn concat(parts: Vec<Rows>) -> PyResult<Rows> {
        raised(frame::Rows::concat(parts.into_iter().map(|part| part.0).collect())).map(Rows)
    }

    fn stack(&self, values: Vec<Option<Value>>) -> PyResult<Value> {
        raised(self.0.stack(&values.into_iter().map(|value| Some(value?.0)).collect::<Vec<_>>()))
            .map(Value)
    }

    #[getter]
    fn ordered(&self) -> bool {
        self.0.is_ordered()
    }

    #[getter]
    fn known_count(&self) -> Option<u64> {
        self.0.known_count()
    }

    fn may_change(&self, py: Python, values: Vec<Value>) -> bool {
        py.detach(|| self.0.may_change(&inner(values)))
    }

    fn adopt(&self, value: Value) -> PyResult<Value> {
        raised(self.0.adopt(&value.0)).map(Value)
    }

    fn apply(&self, node: Bound<PyAny>, arguments: Vec<Value>, label: &str) -> PyResult<Value> {
        raised(self.0.apply(expression(&node)?, &inner(arguments), label)).map(Value)
    }

    fn noted(&self, value: Value, note: &str) -> PyResult<Value> {
        raised(self.0.noted(&value.0, note)).map(Value)
    }

    fn window(
        &self,
        function: &str,
        value: Option<Value>,
        keys: Vec<Value>,
        options: Bound<PyDict>,
    ) -> PyResult<Value> {
        raised(self.0.window(
            window(function, &Keywords(options))?,
            value.as_ref().map(|value| &value.0),
            &inner(keys),
        ))
        .map(Value)
    }

    fn lookup(
        &self,
        keys: Vec<Value>,
        other: Rows,
        other_keys: Vec<Value>,
        value: Value,
    ) -> PyResult<Value> {
        raised(self.0.lookup(&inner(keys), &other.0, &inner(other_keys), &value.0)).map(Value)
    }

    fn filter(&self, mask: Value) -> PyResult<Rows> {
        raised(self.0.filter(&mask.0)).map(Rows)
    }

    fn first_of_each(&self, keys: Vec<Value>) -> PyResult<Rows> {
        raised(self.0.first_of_each(&inner(keys))).map(Rows)
    }

    fn sort(&self, keys: Vec<(Value, bool, bool)>) -> PyResult<Rows> {
        let keys = keys.into_iter().map(|(value, ascending, nulls_first)| SortKey {
            value: value.0,
            ascending,
            nulls_first,
        });
        raised(self.0.sort(&keys.collect::<Vec<_>>())).map(Rows)
    }

    fn slice(&self, offset: u64, count: Option<u64>) -> Rows {
        Rows(self.0.slice(offset, count))
    }

    fn explode(&self, value: Value) -> PyResult<(Rows, Value)> {
        raised(self.0.explode(&value.0)).map(|(rows, item)| (Rows(rows), Value(item)))
    }

    fn require_empty(&self, py: Python, other: Rows, error: &str, message: &str) -> PyResult<Rows> {
        let kind = match error {
            "MergeError" => ErrorKind::Merge,
            "KeyError" => ErrorKind::MissingLabel,
            "ValueError" => ErrorKind::UnfitValues,
            _ => return Err(plan_error(py, format!("no error named {error:?}"))),
        };
        Ok(Rows(self.0.require_empty(&other.0, Error::new(kind, message))))
    }

    fn group(&self, keys: Vec<Value>, sort: bool, dropna: bool) -> PyResult<(Rows, Vec<Value>)> {
        raised(self.0.group(&inner(keys), sort, dropna))
            .map(|(rows, keys)| (Rows(rows), keys.into_iter().map(Value).collect()))
    }

    fn aggregate(
        &self,
        function: &str,
        value: Option<Value>,
        options: Bound<PyDict>,
    ) -> PyResult<Value> {
        let given = Keywords(options);
        let result = self.0.aggregate(
            aggregate(function, &given)?,
            value.as_ref().map(|value| &value.0),
            given.get("skipna")?.unwrap_or(true),
        );
        raised(result.and_then(|result| {
            if function == "std" { self.0.deviation(&result) } else { Ok(result) }
        }))
        .map(Value)
    }

    #[allow(clippy::too_many_arguments)]
    fn join(
        &self,
        py: Python,
        right: Rows,
        how: &str,
        left_keys: Vec<Value>,
        right_keys: Vec<Value>,
        sort: bool,
        validate: Option<&str>,
    ) -> PyResult<Rows> {
        let (left_keys, right_keys) = (inner(left_keys), inner(right_keys));
        let (left_is_one, right_is_one) = match validate.unwrap_or("m:m") {
            "1:1" | "one_to_one" => (true, true),
            "1:m" | "one_to_many" => (true, false),
            "m:1" | "many_to_one" => (false, true),
            "m:m" | "many_to_many" => (false, false),
            other => {
                return Err(plan_error(
                    py,
                    phrase![Remedy::setting("validate", other), " must be 1:1, 1:m, m:1 or m:m"],
                ));
            }
        };
        let checked = |rows: &frame::Rows, keys: &[frame::Value], is_one: bool, side: &str| {
            let error = Error::new(
                ErrorKind::Merge,
                format!("the merge keys are not unique in the {side} frame"),
            );
            raised(if is_one { rows.require_unique(keys, error) } else { Ok(rows.clone()) })
        };
        let (left, right) = (
            checked(&self.0, &left_keys, left_is_one, "left")?,
            checked(&right.0, &right_keys, right_is_one, "right")?,
        );
        raised(left.join(&right, word(py, "kind of merge", how)?, [&left_keys, &right_keys], sort))
            .map(Rows)
    }

    fn left(&self, value: Value) -> PyResult<Value> {
        raised(self.0.left(&value.0)).map(Value)
    }

    fn right(&self, value: Value) -> PyResult<Value> {
        raised(self.0.right(&value.0)).map(Value)
    }

    fn key(&self, number: usize) -> PyResult<Value> {
        raised(self.0.key(number)).map(Value)
    }
}

#[pymethods]
impl Frame {
    #[new]
    fn new(rows: Rows, columns: Vec<(String, Value)>, settings: Bound<PyDict>) -> PyResult<Self> {
        let columns: Vec<_> = columns.into_iter().map(|(name, value)| (name, value.0)).collect();
        raised(frame::Frame::new(&rows.0, &columns, self::settings(settings)?)).map(Self)
    }

    #[staticmethod]
    fn tables_in(query: &str) -> PyResult<Vec<String>> {
        raised(frame::tables_in(query))
    }

    #[staticmethod]
    fn sql(
        query: &str,
        tables: Vec<(String, Frame)>,
        settings: Bound<PyDict>,
    ) -> PyResult<(Source, bool)> {
        let tables = tables.into_iter().map(|(name, frame)| (name, frame.0)).collect();
        raised(frame::sql(query, tables, self::settings(settings)?))
            .map(|(source, is_ordered)| (Source(source), is_ordered))
    }

    fn source(&self) -> Source {
        Source(Arc::new(self.0.clone()))
    }

    fn for_json(&self) -> Self {
        Self(self.0.for_json())
    }

    fn explain(&self, py: Python, mode: &str, run: &Run) -> PyResult<String> {
        let mode = word(py, "kind of explanation", mode)?;
        detached(py, || self.0.explain(mode, &run.0))
    }
}
