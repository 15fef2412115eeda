//! An input's rows with more columns, each the same window function of another.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array, new_empty_array};
use arrow::compute::{BatchCoalescer, concat, take};
use arrow::datatypes::{Schema, SchemaRef};
use tamis_run::sizes::bytes_in;
use tamis_run::steps::batch_of;
use tamis_run::{Result, Run};

use super::groups::{Groups, joined, runs_of};
use super::{Operator, Stream, extended};
use crate::Window;
use crate::by_group::ByGroup;
use crate::executor::{Executor, WindowRoom};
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
        // The rows that are carried are copied for each batch.
        let input = match reach.rows() > MOST_CARRIED {
            true => in_batches_of(reach.rows(), input, &self.input),
            false => input,
        };
        let no_results = |(own, _): &(WindowFunction, usize)| new_empty_array(own.result_type());
        let mut slide = Slide {
            keys: Vec::new(),
            carries: self.functions.iter().map(|(own, _)| own.no_carry()).collect(),
            results: self.functions.iter().map(no_results).collect(),
            windowed: self,
            reach,
            input,
            waiting: VecDeque::new(),
            unanswered: VecDeque::new(),
            room: executor.limit().map(|_| executor.room_for_window()),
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
    /// The batches that the functions have seen, and the results that they have given for them.
    unanswered: VecDeque<RecordBatch>,
    results: Vec<ArrayRef>,
    room: Option<WindowRoom>,
    /// The keys of the rows that are carried.
    keys: Vec<ArrayRef>,
    carries: Vec<Carry>,
    run: Run,
}

impl Slide {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let rows = self.unanswered.front().map_or(usize::MAX, RecordBatch::num_rows);
            if self.answered() >= rows
                && let Some(batch) = self.unanswered.pop_front()
            {
                let added = self.results.iter().map(|own| own.slice(0, rows)).collect();
                self.results.iter_mut().for_each(|own| *own = own.slice(rows, own.len() - rows));
                return self.windowed.with(&batch, added).map(Some);
            }
            let more = match self.advance()? {
                Some(more) => more,
                None if self.unanswered.is_empty() => return Ok(None),
                None => self.carries.iter_mut().map(Carry::finish).collect(),
            };
            for (own, more) in self.results.iter_mut().zip(more) {
                *own = if own.is_empty() { more } else { concat(&[&**own, &*more])? };
            }
            self.reserve()?;
        }
    }

    fn answered(&self) -> usize {
        self.results.iter().map(|own| own.len()).min().unwrap_or(0)
    }

    /// Counts what is carried, and the rows that are held for the sake of others.
    fn reserve(&self) -> Result<()> {
        let (Some(room), Some(last)) = (&self.room, self.unanswered.back()) else { return Ok(()) };
        let rows_in =
            |all: &VecDeque<RecordBatch>| -> usize { all.iter().map(RecordBatch::num_rows).sum() };
        let rows = rows_in(&self.unanswered) - self.answered()
            + rows_in(&self.waiting).min(self.reach.after);
        let carried: usize = self.carries.iter().map(Carry::bytes).sum();
        room.resize(carried + rows * bytes_in(last).div_ceil(last.num_rows()))
    }

    /// Shows the functions one more batch, and returns the results that they then give.
    fn advance(&mut self) -> Result<Option<Vec<ArrayRef>>> {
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
        self.unanswered.push_back(batch);
        Ok(Some(results))
    }
}
