//! Expressions and stages, from the tuples that Python keeps them as.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyString, PyTuple};
use tamis::expr::PlanError;
use tamis::expr::{ExprBuilder, Subexpression};
use tamis::plan::{Missing, Renamer};
use tamis::{ExplodeOptions, Expr, Literal, Stage};

use crate::arrow_ffi::import_schema;
use crate::errors::plan_error;
use crate::options::{Keywords, target, targets};
use crate::process::Process;
use crate::user_code::{Callable, MapBatches, MapRows};

/// A loop can nest nodes to any depth, and use one many times, so each is read once and without
/// recursion.
pub(crate) fn expression(root: &Bound<PyAny>) -> PyResult<Expr> {
    let (mut parts, mut done) = (ExprBuilder::default(), HashMap::new());
    let mut waiting = vec![root.cast::<PyTuple>()?.clone()];
    while let Some(node) = waiting.pop() {
        if done.contains_key(&node.as_ptr()) {
            continue;
        }
        let arguments = arguments(&node)?;
        let piece = |argument: &Bound<PyTuple>| done.get(&argument.as_ptr()).cloned();
        match arguments.iter().all(|argument| done.contains_key(&argument.as_ptr())) {
            true => {
                let piece = added(&mut parts, &node, arguments.iter().filter_map(piece).collect())?;
                done.insert(node.as_ptr(), piece);
            }
            false => waiting.extend([node].into_iter().chain(arguments.into_iter().rev())),
        }
    }
    Ok(parts.finish(done.remove(&root.as_ptr()).expect("it was read last")))
}

fn arguments<'py>(node: &Bound<'py, PyTuple>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let count = match node.get_item(0)?.extract::<String>()?.as_str() {
        "col" | "lit" => 0,
        "member" | "cast" => 1,
        _ => node.len() - 1,
    };
    (1..=count).map(|at| Ok(node.get_item(at)?.cast_into()?)).collect()
}

fn added(
    parts: &mut ExprBuilder,
    node: &Bound<PyTuple>,
    arguments: Vec<Subexpression>,
) -> PyResult<Subexpression> {
    Ok(match node.get_item(0)?.extract::<String>()?.as_str() {
        "col" => {
            let name = node.get_item(1)?.extract()?;
            parts.add(arguments, |_| Expr::Column(name))
        }
        "lit" => {
            let value = literal(&node.get_item(1)?)?;
            parts.add(arguments, |_| Expr::Literal(value))
        }
        "member" => {
            let name: String = node.get_item(2)?.extract()?;
            parts.add(arguments, |mut input| input.remove(0).member(name))
        }
        "cast" => {
            let to = target(&node.get_item(2)?)?;
            let options = Box::new(Keywords(node.get_item(3)?.cast_into()?).cast_options()?);
            parts.add(arguments, |mut input| Expr::Cast(Box::new(input.remove(0)), to, options))
        }
        name => {
            let unknown = |_| plan_error(node.py(), format!("no function named {name:?}"));
            let function = name.parse().map_err(unknown)?;
            parts.add(arguments, |arguments| Expr::Call(function, arguments))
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
        "explode" => {
            let index = options.get("index")?;
            let keep_empty = options.get("keep_empty")?.unwrap_or(true);
            Stage::Explode(subject.extract()?, ExplodeOptions { index, keep_empty }, missing)
        }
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
