//! An input that several nodes read. It runs once, and what one reader is ahead of another waits in
//! memory or, past the executor's room for that, on disk.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use tamis_run::sizes::bytes_in;
use tamis_run::{Error, Result, lock};

use super::{Operator, Plan, Stream, node};
use crate::executor::Executor;
use crate::spill::Spill;

pub(crate) struct SharedInput {
    number: usize,
    plan: Plan,
    /// The places in the input of the columns that each reader wants.
    readers: Vec<Vec<usize>>,
    /// The pass that some readers have yet to join.
    open: Mutex<Option<OpenPass>>,
}

struct OpenPass {
    pass: Arc<Mutex<Pass>>,
    has_joined: Vec<bool>,
}

struct Pass {
    input: Stream,
    failure: Option<Error>,
    /// What each reader has yet to take. None once it has left.
    queues: Vec<Option<VecDeque<Arc<Waiting>>>>,
    spill: Spill,
}

enum Waiting {
    InMemory { batch: RecordBatch, _room: MemoryReservation },
    Spilled { offset: u64 },
}

struct SharedRead {
    input: Arc<SharedInput>,
    reader: usize,
    schema: SchemaRef,
}

impl SharedInput {
    /// A node for each reader. Only the first has `plan` as its child, so that a walk of the whole
    /// meets it once.
    pub(crate) fn readers(
        number: usize,
        plan: Plan,
        readers: Vec<Vec<usize>>,
    ) -> Result<Vec<Plan>> {
        let input = Arc::new(Self { number, plan, readers, open: Mutex::default() });
        let read = |(reader, columns): (usize, &Vec<usize>)| {
            let schema = Arc::new(input.plan.schema().project(columns)?);
            let children = Vec::from_iter((reader == 0).then(|| Arc::clone(&input.plan)));
            Ok(node(SharedRead { input: Arc::clone(&input), reader, schema }, children))
        };
        input.readers.iter().enumerate().map(read).collect()
    }

    /// A reader that comes a second time, as one does that looks ahead, begins a new pass.
    fn join(&self, reader: usize, executor: &Arc<Executor>) -> Arc<Mutex<Pass>> {
        let mut open = lock(&self.open);
        let mut own = open.take().filter(|own| !own.has_joined[reader]).unwrap_or_else(|| {
            let (input, queues) =
                (executor.rows_anew(&self.plan), vec![Some(VecDeque::new()); self.readers.len()]);
            let pass = Pass { input, failure: None, queues, spill: executor.spill() };
            OpenPass {
                pass: Arc::new(Mutex::new(pass)),
                has_joined: vec![false; self.readers.len()],
            }
        });
        own.has_joined[reader] = true;
        let pass = Arc::clone(&own.pass);
        *open = own.has_joined.contains(&false).then_some(own);
        pass
    }
}

impl Pass {
    fn next(&mut self, reader: usize, executor: &Executor) -> Result<Option<RecordBatch>> {
        match self.queues[reader].as_mut().and_then(VecDeque::pop_front).as_deref() {
            Some(Waiting::InMemory { batch, .. }) => Ok(Some(batch.clone())),
            Some(Waiting::Spilled { offset }) => self.spill.get(*offset).map(Some),
            None if let Some(error) = &self.failure => Err(error.clone()),
            None => {
                self.read(reader, executor).inspect_err(|error| self.failure = Some(error.clone()))
            }
        }
    }

    fn read(&mut self, reader: usize, executor: &Executor) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.input.next().transpose()? else { return Ok(None) };
        let others = self.queues.iter_mut().enumerate().filter(|(other, _)| *other != reader);
        let others: Vec<_> = others.filter_map(|(_, queue)| queue.as_mut()).collect();
        if !others.is_empty() {
            let waiting = Arc::new(match executor.room_to_wait(bytes_in(&batch)) {
                Some(room) => Waiting::InMemory { batch: batch.clone(), _room: room },
                None => Waiting::Spilled { offset: self.spill.put(&batch)? },
            });
            others.into_iter().for_each(|queue| queue.push_back(Arc::clone(&waiting)));
        }
        Ok(Some(batch))
    }
}

/// A reader's part in a pass, which holds nothing more for it once this is dropped.
struct Seat {
    pass: Arc<Mutex<Pass>>,
    reader: usize,
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.pass).queues[self.reader] = None;
    }
}

impl Operator for SharedRead {
    fn describe(&self) -> String {
        let SharedInput { number, readers, .. } = &*self.input;
        format!("SharedExec: input {number}, reader {} of {}", self.reader + 1, readers.len())
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, _: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let seat = Seat { pass: self.input.join(self.reader, executor), reader: self.reader };
        let executor = Arc::clone(executor);
        Ok(Box::new(std::iter::from_fn(move || {
            let Seat { pass, reader } = &seat;
            let batch = executor.run.check().and_then(|()| lock(pass).next(*reader, &executor));
            Some(
                batch
                    .transpose()?
                    .and_then(|batch| Ok(batch.project(&self.input.readers[*reader])?)),
            )
        })))
    }
}
