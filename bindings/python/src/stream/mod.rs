//! Graphs of streams, from the tuples that Python keeps them as.

mod calls;
mod compiled;
mod elements;

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList};
use tamis::stream::{
    Edge, FanIn, FanOut, Flow, Metrics, Node, Number, Origin, Port, SinkResult, Terminal, VALUE,
};
use tamis::{ErrorKind, col};

use crate::arrow_ffi::{Schema, Table, import_schema};
use crate::errors::{detached, plan_error, to_python};
use crate::options::Keywords;
use crate::pipeline::{Pipeline, Run};
use crate::sinks::Sink;
use crate::stages::{Spec, expression, stage};
use calls::{Call, Calls, Iterable};

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Graph(tamis::stream::Graph);

type Measures = HashMap<&'static str, u128>;

#[pymethods]
impl Graph {
    #[new]
    fn new(
        py: Python,
        nodes: Vec<Spec>,
        edges: Vec<(usize, usize, usize, usize)>,
    ) -> PyResult<Self> {
        let nodes = nodes.into_iter().map(node).collect::<PyResult<_>>()?;
        let edge = |(from, outlet, to, inlet)| Edge {
            from: Port { node: from, index: outlet },
            to: Port { node: to, index: inlet },
        };
        let graph =
            tamis::stream::Graph::new(nodes, &edges.into_iter().map(edge).collect::<Vec<_>>());
        graph.map(Self).map_err(|mut error| {
            error.kind = ErrorKind::Build;
            to_python(py, &error)
        })
    }

    fn schemas(&self, py: Python) -> PyResult<Vec<Option<Schema>>> {
        let schemas = self.0.schemas().map_err(|error| to_python(py, &error))?;
        Ok(schemas.into_iter().map(|schema| schema.map(Schema)).collect())
    }

    fn run(
        &self,
        py: Python,
        run: &Run,
        metered: bool,
    ) -> PyResult<(Vec<Py<PyAny>>, Vec<Measures>)> {
        let (results, metrics) = detached(py, || match metered {
            true => self.0.run_metered(&run.0),
            false => self.0.run(&run.0).map(|results| (results, Vec::new())),
        })?;
        let results = results
            .into_iter()
            .map(|result| result_to_python(py, result))
            .collect::<PyResult<_>>()?;
        Ok((results, metrics.iter().map(measures).collect()))
    }
}

fn node((kind, subject, options): Spec) -> PyResult<Node> {
    let options = Keywords(options);
    let calls = |call| -> PyResult<Node> {
        let calls = Calls::new(call, subject.clone().unbind(), options.get("batch_size")?);
        Ok(Node::Flow(Flow::Transform(Arc::new(calls))))
    };
    let schema =
        |given: Option<Bound<PyAny>>| given.map(|schema| import_schema(&schema)).transpose();
    let initial = || match subject.cast::<PyFloat>() {
        Ok(float) => Ok(Number::Float(float.value())),
        Err(_) => subject.extract().map(Number::Int),
    };
    Ok(match kind.as_str() {
        "range" => {
            let (start, stop, step) = subject.extract()?;
            Node::Source(Origin::Range { start, stop, step })
        }
        "iter" => Node::Source(Origin::Feed(Arc::new(Iterable(subject.unbind())))),
        "pipeline" => {
            let pipeline = subject.cast::<Pipeline>()?.get().0.clone();
            Node::Source(Origin::Pipeline(pipeline, schema(options.get("schema")?)?))
        }
        "inlet" => Node::Source(Origin::Inlet(schema(subject.extract()?)?)),
        "stages" => {
            let specs: Vec<Spec> = subject.extract()?;
            Node::Flow(Flow::of_stages(
                &specs.into_iter().map(stage).collect::<PyResult<Vec<_>>>()?,
            ))
        }
        "map" => calls(Call::Map)?,
        "filter" => calls(Call::Filter)?,
        "flat_map" => calls(Call::FlatMap)?,
        "take" => Node::Flow(Flow::Take(subject.extract()?)),
        "drop" => Node::Flow(Flow::Drop(subject.extract()?)),
        "broadcast" => Node::FanOut(FanOut::BROADCAST, subject.extract()?),
        "balance" => Node::FanOut(FanOut::BALANCE, subject.extract()?),
        "partition" => {
            let by = options.get::<Bound<PyAny>>("by")?.map(|by| expression(&by)).transpose()?;
            let by = by.unwrap_or(col(VALUE) % subject.extract::<i64>()?);
            Node::FanOut(FanOut::partition(by), subject.extract()?)
        }
        "merge" => Node::FanIn(FanIn::Merge, subject.extract()?),
        "concat" => Node::FanIn(FanIn::Concat, subject.extract()?),
        "zip" => Node::FanIn(FanIn::Zip, subject.extract()?),
        "interleave" => {
            let (segment_size, eager_close) =
                (options.get("segment_size")?.unwrap_or(1), options.or_default("eager_close")?);
            Node::FanIn(FanIn::Interleave { segment_size, eager_close }, subject.extract()?)
        }
        "collect" => Node::Sink(Terminal::Collect),
        "table" => Node::Sink(Terminal::Table),
        "sum" => Node::Sink(Terminal::Sum(initial()?)),
        "product" => Node::Sink(Terminal::Product(initial()?)),
        "count" => Node::Sink(Terminal::Count),
        "count_batches" => Node::Sink(Terminal::CountBatches),
        "ignore" => Node::Sink(Terminal::Ignore),
        "write" => Node::Sink(Terminal::Write(Arc::clone(&subject.cast::<Sink>()?.get().0))),
        other => return Err(plan_error(subject.py(), format!("no node named {other:?}"))),
    })
}

fn result_to_python(py: Python, result: Option<SinkResult>) -> PyResult<Py<PyAny>> {
    match result {
        None => Ok(py.None()),
        Some(SinkResult::Number(Number::Int(total))) => total.into_py_any(py),
        Some(SinkResult::Number(Number::Float(total))) => total.into_py_any(py),
        Some(SinkResult::Table(table)) => Table(table).into_py_any(py),
        Some(SinkResult::Batches(batches)) => {
            let mut all = Vec::with_capacity(batches.iter().map(|batch| batch.num_rows()).sum());
            for batch in batches {
                all.append(&mut elements::to_objects(py, &tamis::stream::elements(&batch))?);
            }
            PyList::new(py, all)?.into_py_any(py)
        }
    }
}

fn measures(metrics: &Metrics) -> Measures {
    HashMap::from([
        ("rows_in", metrics.rows_in.into()),
        ("rows_out", metrics.rows_out.into()),
        ("batches_in", metrics.batches_in.into()),
        ("batches_out", metrics.batches_out.into()),
        ("processing_time_ns", metrics.processing.as_nanos()),
        ("backpressure_stall_time_ns", metrics.stalled.as_nanos()),
        ("queue_depth", metrics.queue_depth as u128),
    ])
}
