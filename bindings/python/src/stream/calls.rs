//! Python's iterables and functions in a stream. Python is entered once for a batch, and elements
//! pass from one function to the next as objects.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::array::{NullArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyIterator, PyList};
use tamis::Result;
use tamis::run::in_slices;
use tamis::stream::{Batches, Feed, Transform, batch_of_elements, elements};

use super::elements::{Gatherer, to_objects};
use crate::call::call_with;
use crate::errors::from_python;

const MOST_ELEMENTS: usize = 4096;
/// Batches grow only while they take less than this, so that a slow stream can be cancelled.
const PROMPT: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Map,
    Filter,
    FlatMap,
}

#[derive(Default)]
pub(super) struct Calls {
    functions: Vec<(Call, Arc<Py<PyAny>>)>,
    batch_size: Option<usize>,
    /// How often the batches have doubled from one element, without a `batch_size`.
    doublings: AtomicU32,
}

impl Calls {
    pub(super) fn new(call: Call, function: Py<PyAny>, batch_size: Option<usize>) -> Self {
        Self { functions: vec![(call, Arc::new(function))], batch_size, ..Self::default() }
    }
}

impl Transform for Calls {
    fn output(&self, input: Option<SchemaRef>) -> Result<Option<SchemaRef>> {
        let only_filters = self.functions.iter().all(|(call, _)| *call == Call::Filter);
        Ok(input.filter(|input| {
            only_filters
                && input.index_of(tamis::stream::VALUE).is_ok()
                && input.fields().len() == 1
        }))
    }

    fn apply(self: Arc<Self>, batch: RecordBatch) -> Batches {
        Box::new(in_slices(batch, MOST_ELEMENTS).flat_map(move |slice| {
            let start = |py: Python| {
                Ok(PyList::new(py, to_objects(py, &elements(&slice))?)?.try_iter()?.unbind())
            };
            Flowing::start(Arc::clone(&self), start)
        }))
    }

    fn keeps_count(&self) -> bool {
        self.functions.iter().all(|(call, _)| *call == Call::Map)
    }

    fn joined(&self, next: &dyn Transform) -> Option<Arc<dyn Transform>> {
        let next = (next as &dyn Any).downcast_ref::<Self>()?;
        let batch_size = self.batch_size.into_iter().chain(next.batch_size).min();
        Some(Arc::new(Self {
            functions: [&self.functions[..], &next.functions].concat(),
            batch_size,
            ..Self::default()
        }))
    }
}

pub(super) struct Iterable(pub Py<PyAny>);

impl Feed for Iterable {
    fn open(&self) -> Result<Batches> {
        Ok(Flowing::start(Arc::default(), |py| self.0.bind(py).try_iter().map(Bound::unbind)))
    }
}

/// Elements on their way through some calls.
struct Flowing {
    calls: Arc<Calls>,
    /// The iterators under way, each with the number of the call that its elements go to.
    sources: Vec<(Py<PyIterator>, usize)>,
}

fn failed(error: PyErr) -> Result<RecordBatch> {
    Err(from_python("a function or iterable of the stream")(error))
}

impl Flowing {
    fn start(calls: Arc<Calls>, first: impl FnOnce(Python) -> PyResult<Py<PyIterator>>) -> Batches {
        let mut flowing = match Python::attach(first) {
            Ok(first) => Self { calls, sources: vec![(first, 0)] },
            Err(error) => return Box::new([failed(error)].into_iter()),
        };
        let steps = std::iter::from_fn(move || {
            (!flowing.sources.is_empty()).then(|| Python::attach(|py| flowing.step(py)))
        });
        Box::new(steps.flatten())
    }

    /// At least one batch, even if it is empty, and then any error.
    fn step(&mut self, py: Python) -> Vec<Result<RecordBatch>> {
        let mut gathered = Gatherer::default();
        let failure = self.advance(py, &mut gathered).err();
        let failure = gathered.flush().err().or(failure).inspect(|_| self.sources.clear());
        if gathered.batches.is_empty() {
            gathered.batches.push(batch_of_elements(Arc::new(NullArray::new(0))));
        }
        gathered.batches.into_iter().map(Ok).chain(failure.map(failed)).collect()
    }

    /// Takes a batch of elements from the innermost iterator through the calls.
    fn advance<'py>(&mut self, py: Python<'py>, gathered: &mut Gatherer<'py>) -> PyResult<()> {
        let (started, doublings) = (Instant::now(), self.calls.doublings.load(Relaxed));
        let mut left = self.calls.batch_size.unwrap_or(1 << doublings).max(1);
        let functions: Vec<_> = self
            .calls
            .functions
            .iter()
            .map(|(call, function)| (*call, function.bind(py)))
            .collect();
        'sources: while let Some((source, first)) = self.sources.last() {
            let (mut source, first) = (source.bind(py).clone(), *first);
            'elements: while left > 0 {
                let Some(mut element) = source.next().transpose()? else {
                    self.sources.pop();
                    continue 'sources;
                };
                left -= 1;
                for (at, (call, function)) in functions.iter().enumerate().skip(first) {
                    let result = call_with(function, &element)?;
                    match call {
                        Call::Map => element = result,
                        Call::Filter if is_true(&result)? => {}
                        Call::Filter => continue 'elements,
                        Call::FlatMap => {
                            self.sources.push((result.try_iter()?.unbind(), at + 1));
                            continue 'sources;
                        }
                    }
                }
                gathered.push(element)?;
            }
            break;
        }
        if left == 0 && 1 << doublings <= MOST_ELEMENTS && started.elapsed() < PROMPT {
            self.calls.doublings.store(doublings + 1, Relaxed);
        }
        Ok(())
    }
}

fn is_true(verdict: &Bound<PyAny>) -> PyResult<bool> {
    match verdict.cast::<PyBool>() {
        Ok(verdict) => Ok(verdict.is_true()),
        // numpy's is no subclass.
        Err(_) if verdict.get_type().name()? == "bool" => verdict.is_truthy(),
        Err(_) => Err(PyTypeError::new_err(format!(
            "a filter must return a bool, not {}",
            verdict.get_type().name()?
        ))),
    }
}
