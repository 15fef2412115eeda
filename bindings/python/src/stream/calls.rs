//! Python's iterables and functions in a stream. Python is entered once for a batch, and elements
//! pass from one function to the next as objects.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::array::{NullArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use pyo3::exceptions::{PyException, PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyIterator, PyList};
use tamis::Result;
use tamis::run::{Fault, in_slices};
use tamis::stream::{Emitted, Emitter, Feed, OnFault, Transform, batch_of_elements, elements};

use super::compiled::Function;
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

impl Call {
    fn name(self) -> &'static str {
        match self {
            Call::Map => "map",
            Call::Filter => "filter",
            Call::FlatMap => "flat_map",
        }
    }
}

#[derive(Default)]
pub(super) struct Calls {
    functions: Vec<(Call, Arc<Function>)>,
    batch_size: Option<usize>,
    /// How often the batches have doubled from one element, without a `batch_size`.
    doublings: AtomicU32,
}

impl Calls {
    pub(super) fn new(call: Call, function: Py<PyAny>, batch_size: Option<usize>) -> Self {
        Self {
            functions: vec![(call, Arc::new(Function::new(function)))],
            batch_size,
            ..Self::default()
        }
    }

    /// What the first calls make of these elements, as far as they are compiled, and how many they are.
    fn apply_compiled(&self, mut batch: RecordBatch) -> (RecordBatch, usize) {
        for (done, (call, function)) in self.functions.iter().enumerate() {
            let is_filter = *call == Call::Filter;
            match (*call != Call::FlatMap).then(|| function.apply_compiled(&batch, is_filter)) {
                Some(Some(made)) => batch = made,
                _ => return (batch, done),
            }
        }
        (batch, self.functions.len())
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

    fn apply(self: Arc<Self>, batch: RecordBatch, on_fault: OnFault) -> Emitter {
        Box::new(in_slices(batch, MOST_ELEMENTS).flat_map(move |slice| {
            let (slice, done) = self.apply_compiled(slice);
            if done == self.functions.len() {
                return Box::new([Ok(Emitted::Rows(slice))].into_iter()) as Emitter;
            }
            let start = |py: Python| {
                Ok(PyList::new(py, to_objects(py, &elements(&slice))?)?.try_iter()?.unbind())
            };
            Flowing::start(Arc::clone(&self), done, on_fault, start)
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
    fn open(&self) -> Result<Emitter> {
        let start = |py: Python| self.0.bind(py).try_iter().map(Bound::unbind);
        Ok(Flowing::start(Arc::default(), 0, OnFault::Fail, start))
    }
}

/// Elements on their way through some calls.
struct Flowing {
    calls: Arc<Calls>,
    on_fault: OnFault,
    /// The iterators under way, each with the number of the call that its elements go to.
    sources: Vec<(Py<PyIterator>, usize)>,
}

fn failed(error: PyErr) -> Result<Emitted> {
    Err(from_python("a function or iterable of the stream")(error))
}

/// The bad record of an element for which a function raised, unless that must stop any run.
fn fault(call: Call, element: &Bound<PyAny>, error: PyErr) -> PyResult<Fault> {
    let py = element.py();
    if !error.is_instance_of::<PyException>(py) || error.is_instance_of::<PyMemoryError>(py) {
        return Err(error);
    }
    let error = from_python("the function")(error);
    Ok(Fault { record: 0, stage: call.name(), error, raw: element.to_string(), fatal: false })
}

impl Flowing {
    /// The elements have been through the calls that are `done`.
    fn start(
        calls: Arc<Calls>,
        done: usize,
        on_fault: OnFault,
        first: impl FnOnce(Python) -> PyResult<Py<PyIterator>>,
    ) -> Emitter {
        let mut flowing = match Python::attach(first) {
            Ok(first) => Self { calls, on_fault, sources: vec![(first, done)] },
            Err(error) => return Box::new([failed(error)].into_iter()),
        };
        let steps = std::iter::from_fn(move || {
            (!flowing.sources.is_empty()).then(|| Python::attach(|py| flowing.step(py)))
        });
        Box::new(steps.flatten())
    }

    /// Something, if only an empty batch, and then any error.
    fn step(&mut self, py: Python) -> Vec<Result<Emitted>> {
        let mut gathered = Gatherer::default();
        let failure = self.advance(py, &mut gathered).err();
        let failure = gathered.flush().err().or(failure).inspect(|_| self.sources.clear());
        if gathered.emitted.is_empty() {
            gathered.emitted.push(Emitted::Rows(batch_of_elements(Arc::new(NullArray::new(0)))));
        }
        gathered.emitted.into_iter().map(Ok).chain(failure.map(failed)).collect()
    }

    /// Takes a batch of elements from the innermost iterator through the calls.
    fn advance<'py>(&mut self, py: Python<'py>, gathered: &mut Gatherer<'py>) -> PyResult<()> {
        let (started, doublings) = (Instant::now(), self.calls.doublings.load(Relaxed));
        let mut left = self.calls.batch_size.unwrap_or(1 << doublings).max(1);
        let functions: Vec<_> = self
            .calls
            .functions
            .iter()
            .map(|(call, function)| (*call, function.object.bind(py)))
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
                    let result = match call_with(function, &element) {
                        Err(error) if self.on_fault != OnFault::Fail => {
                            gathered.reject(fault(*call, &element, error)?)?;
                            continue 'elements;
                        }
                        result => result?,
                    };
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
