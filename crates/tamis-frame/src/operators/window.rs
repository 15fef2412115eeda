//! An input's rows with more columns, each the same window function of another.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{BatchCoalescer, take};
use arrow::datatypes::{Schema, SchemaRef};
use tamis_run::steps::batch_of;
use tamis_run::{Result, Run};

use super::groups::{Groups, joined, runs_of};
use super::{Operator, Stream, extended};
use crate::Window;
use crate::by_group::ByGroup;
use crate::executor::Executor;
use crate::functions::window::{Carry, Reach, WindowFunction};
use crate::long_text::long_type;

/// Without a memory limit, a window of more rows is quicker over all rows at once.
const MOST_CARRIED: usize = 16_384;

pub(crate) struct Windowed {
    window: Window,
    /// Each with the column that it reads.
    functions: Vec<(WindowFunction, usize)>,
    keys: Vec<usize>,
    /// The rows of each group come together.
    is_sorted: bool,
    input: SchemaRef,
    /// The input's columns, and then the new ones.
    schema: SchemaRef,
}

impl Windowed {
    /// `columns` are the name of each value and that of its result.
    pub(crate) fn new(
        input: SchemaRef,
        window: Window,
        columns: &[(&str, &str)],
        (keys, is_sorted): (&[&str], bool),
    ) -> Result<Self> {
        let function = |(value, _): &(&str, &str)| {
            let at = input.index_of(value)?;
            Ok((WindowFunction::new(window, &long_type(input.field(at).data_type()))?, at))
        };
        let functions = columns.iter().map(function).collect::<Result<Vec<_>>>()?;
        let added =
            columns.iter().zip(&functions).map(|((_, name), (own, _))| (*name, own.result_type()));
        let schema = extended(&input as &Schema, added);
        let keys = keys.iter().map(|key| input.index_of(key)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { window, is_sorted: is_sorted || keys.is_empty(), functions, keys, input, schema })
    }

    fn with(&self, batch: &RecordBatch, added: Vec<ArrayRef>) -> Result<RecordBatch> {
        batch_of(&self.schema, [batch.columns(), &added].concat(), batch.num_rows())
    }

    fn of_all_at_once(self: Arc<Self>, input: Stream, executor: &Executor) -> Result<Stream> {
        let (mut groups, mut numbers, mut batches) = (Groups::default(), Vec::new(), Vec::new());
        let (reservation, mut rows) = (executor.reservation("window"), 0);
        // Groups are found while the scan is still at work.
        for batch in input {
            let batch = batch?;
            if !self.keys.is_empty() {
                numbers.extend(
                    groups.of(self.keys.iter().map(|at| batch.column(*at)), batch.num_rows())?,
                );
            }
            reservation.grow(batch.get_array_memory_size());
            rows += batch.num_rows();
            batches.push(batch);
        }
        if rows == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        let ByGroup { rows: members, bounds } = ByGroup::sort(&mut numbers, groups.count());
        let members = UInt64Array::from(members);
        let places = UInt64Array::from_iter_values(numbers.into_iter().map(|place| place as u64));
        let result = |(function, at): &(WindowFunction, usize)| {
            let values = joined(batches.iter().map(|batch| batch.column(*at)))?;
            if self.keys.is_empty() {
                return function.apply(&values, &[0, rows], &executor.run);
            }
            let results =
                function.apply(&take(&values, &members, None)?, &bounds, &executor.run)?;
            Ok(take(&results, &places, None)?)
        };
        let results = self.functions.iter().map(result).collect::<Result<Vec<_>>>()?;
        let mut done = 0;
        Ok(Box::new(batches.into_iter().map(move |batch| {
            let (_held, first) = (&reservation, done);
            done += batch.num_rows();
            self.with(
                &batch,
                results.iter().map(|own| own.slice(first, batch.num_rows())).collect(),
            )
        })))
    }
}

impl Operator for Windowed {
    fn describe(&self) -> String {
        let keys: Vec<_> =
            self.keys.iter().map(|at| self.input.field(*at).name().as_str()).collect();
        format!("OrderedWindowExec: {:?}, by [{}]", self.window, keys.join(", "))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, inputs: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let input: Stream = Box::new(inputs.into_iter().flatten());
        let pays = |reach: &Reach| executor.limit().is_some() || reach.rows() <= MOST_CARRIED;
        let Some(reach) = self.window.reach().filter(|reach| self.is_sorted && pays(reach)) else {
            return self.of_all_at_once(input, executor);
        };
        // Where batches end must not depend on the threads, or a sum's last digit would.
        let input =
            match matches!(self.window, Window::Rolling { .. }) || reach.rows() > MOST_CARRIED {
                true => in_batches_of(reach.rows().max(MOST_CARRIED), input, &self.input),
                false => input,
            };
        let mut slide = Slide {
            keys: Vec::new(),
            carries: self.functions.iter().map(|(own, _)| own.no_carry()).collect(),
            windowed: self,
            reach,
            input,
            waiting: VecDeque::new(),
            run: executor.run.clone(),
        };
        Ok(Box::new(std::iter::from_fn(move || slide.next().transpose())))
    }
}

fn in_batches_of(rows: usize, input: Stream, schema: &SchemaRef) -> Stream {
    let (mut coalescer, mut input) = (BatchCoalescer::new(Arc::clone(schema), rows), input.fuse());
    let mut next = move || -> Result<_> {
        while !coalescer.has_completed_batch() {
            let Some(batch) = input.next() else {
                coalescer.finish_buffered_batch()?;
                break;
            };
            coalescer.push_batch(batch?)?;
        }
        Ok(coalescer.next_completed_batch())
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// A window that goes over its input a batch at a time, with the rows around it that it reaches.
struct Slide {
    windowed: Arc<Windowed>,
    reach: Reach,
    input: Stream,
    waiting: VecDeque<RecordBatch>,
    /// The keys of the rows that are carried.
    keys: Vec<ArrayRef>,
    carries: Vec<Carry>,
    run: Run,
}

impl Slide {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let mut rows_after: usize = self.waiting.iter().skip(1).map(RecordBatch::num_rows).sum();
        while (self.waiting.is_empty() || rows_after < self.reach.after)
            && let Some(batch) = self.input.next().transpose()?
        {
            rows_after += if self.waiting.is_empty() { 0 } else { batch.num_rows() };
            self.waiting.extend((batch.num_rows() > 0).then_some(batch));
        }
        let Some(batch) = self.waiting.pop_front() else { return Ok(None) };
        let (before, own) = (self.carries[0].values.len(), batch.num_rows());
        let rows = before + own + rows_after.min(self.reach.after);
        let from_here = |at: usize| {
            let later = self.waiting.iter().take_while(|_| self.reach.after > 0);
            Ok(joined([&batch].into_iter().chain(later).map(|own| own.column(at)))?
                .slice(0, rows - before))
        };
        let key = |(number, at): (usize, &usize)| {
            joined(self.keys.get(number).into_iter().chain([&from_here(*at)?]))
        };
        let keys = self.windowed.keys.iter().enumerate().map(key).collect::<Result<Vec<_>>>()?;
        let bounds = runs_of(&keys, rows)?;
        let mut results = Vec::new();
        for ((function, at), carry) in self.windowed.functions.iter().zip(&mut self.carries) {
            let values: Result<ArrayRef> = from_here(*at);
            results.push(function.resume(carry, &values?, own, &bounds, &self.run)?);
        }
        let carried = self.carries[0].values.len();
        self.keys = keys.iter().map(|key| key.slice(before + own - carried, carried)).collect();
        self.windowed.with(&batch, results).map(Some)
    }
}
