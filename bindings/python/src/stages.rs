//! Expressions and stages, from the tuples that Python keeps them as.

use std::fmt;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyString, PyTuple};
use tamis::expr::PlanError;
use tamis::plan::{Missing, Renamer};
use tamis::{Expr, Literal, Stage};

use crate::arrow_ffi::import_schema;
use crate::errors::plan_error;
use crate::options::{Keywords, target, targets};
use crate::process::Process;
use crate::user_code::{Callable, MapBatches, MapRows};

/// Evaluation recurses, on threads whose stacks are not ours to size.
const DEEPEST_EXPRESSION: usize = 400;

pub(crate) fn expression(node: &Bound<PyAny>) -> PyResult<Expr> {
    nested(node, 0)
}

fn nested(node: &Bound<PyAny>, depth: usize) -> PyResult<Expr> {
    let (py, node) = (node.py(), node.cast::<PyTuple>()?);
    if depth > DEEPEST_EXPRESSION {
        return Err(plan_error(
            py,
            format!(
                "an expression is nested past the limit of depth {DEEPEST_EXPRESSION}; isin takes any number of values"
            ),
        ));
    }
    let (kind, first) = (node.get_item(0)?.extract::<String>()?, node.get_item(1)?);
    Ok(match kind.as_str() {
        "col" => Expr::Column(first.extract()?),
        "lit" => Expr::Literal(literal(&first)?),
        "member" => nested(&first, depth + 1)?.member(node.get_item(2)?.extract::<String>()?),
        "cast" => {
            let options = Keywords(node.get_item(3)?.cast_into()?).cast_options()?;
            Expr::Cast(
                Box::new(nested(&first, depth + 1)?),
                target(&node.get_item(2)?)?,
                Box::new(options),
            )
        }
        name => {
            let function =
                name.parse().map_err(|_| plan_error(py, format!("no function named {name:?}")))?;
            Expr::Call(
                function,
                node.iter().skip(1).map(|arg| nested(&arg, depth + 1)).collect::<PyResult<_>>()?,
            )
        }
    })
}

pub(crate) fn literal(value: &Bound<PyAny>) -> PyResult<Literal> {
    Ok(match value {
        _ if value.is_none() => Literal::null(),
        _ if value.is_instance_of::<PyBool>() => value.extract::<bool>()?.into(),
        _ if value.is_instance_of::<PyFloat>() => value.extract::<f64>()?.into(),
        _ if value.is_instance_of::<PyString>() => value.extract::<String>()?.into(),
        _ => value.extract::<i64>()?.into(),
    })
}

/// A Python function from a column's name to its new one.
struct NameFunction {
    function: Py<PyAny>,
    shown: String,
}

impl fmt::Debug for NameFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Renamer for NameFunction {
    fn rename(&self, name: &str) -> Result<String, PlanError> {
        let refuse = |what: String| {
            let error = PlanError::new(format!("{self:?}({name:?}) {what}"));
            PlanError { column: Some(name.to_owned()), ..error }
        };
        Python::attach(|py| {
            let new = self.function.bind(py).call1((name,));
            let new = new.map_err(|error| refuse(format!("raised {error}")))?;
            new.extract::<String>().map_err(|_| refuse(format!("gave {new:?}, which is not text")))
        })
    }
}

/// A stage or a node: its kind, its subject and its options.
pub(crate) type Spec<'py> = (String, Bound<'py, PyAny>, Bound<'py, PyDict>);

pub(crate) fn stage((kind, subject, options): Spec) -> PyResult<Stage> {
    let options = Keywords(options);
    let missing =
        options.choice("missing", &[("raise", Missing::Raise), ("ignore", Missing::Ignore)])?;
    Ok(match kind.as_str() {
        "rename" => Stage::Rename(subject.extract()?, missing),
        "rename_with" => {
            let shown = options.or_default("name")?;
            Stage::RenameWith(Arc::new(NameFunction { function: subject.unbind(), shown }))
        }
        "drop" => Stage::Drop(subject.extract()?, missing),
        "select" => Stage::Select(subject.extract()?, missing),
        "filter" => Stage::Filter(expression(&subject)?, missing),
        "filter_field" => Stage::FilterField(expression(&subject)?, missing),
        "filter_with" => Stage::FilterWith(Arc::new(Callable::new(subject))),
        "cast" => Stage::Cast(targets(subject.extract()?)?, options.cast_options()?, missing),
        "with" => {
            let fields = subject.extract::<Vec<(String, Bound<PyAny>)>>()?.into_iter();
            Stage::With(
                fields
                    .map(|(name, node)| Ok((name, expression(&node)?)))
                    .collect::<PyResult<_>>()?,
            )
        }
        "require_absent" => Stage::RequireAbsent(subject.extract()?),
        "limit" => Stage::Limit { rows: subject.extract()?, offset: options.or_default("offset")? },
        "flatten" => Stage::Flatten {
            names: subject.extract()?,
            separator: options.or_default("separator")?,
            missing,
        },
        "explode" => Stage::Explode(subject.extract()?, missing),
        "map_rows" => Stage::Map(Arc::new(MapRows(Callable::new(subject)))),
        "process" => Stage::Map(Arc::new(Process::new(subject, &options)?)),
        "map_batches" => {
            let schema = options
                .get::<Bound<PyAny>>("output_schema")?
                .map(|schema| import_schema(&schema))
                .transpose()?;
            Stage::Map(Arc::new(MapBatches { function: Callable::new(subject), schema }))
        }
        other => return Err(plan_error(subject.py(), format!("no stage named {other:?}"))),
    })
}
