//! Functions of each group's values in order, with pandas' treatment of nulls and ties.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, UInt64Array, make_comparator,
    new_empty_array, new_null_array,
};
use arrow::compute::{SortOptions, cast, concat, take};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type};
use tamis_expr::convert::conform;
use tamis_expr::type_name;
use tamis_run::sizes::bytes_of;
use tamis_run::{Error, ErrorKind, Result, Run};

use super::exponential::Exponential;
use super::order::{KeyedRow, Order};
use super::rolling::{Measure, Rolling};
use super::scan::{self, Scan};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Statistic {
    Sum,
    Min,
    Max,
    Prod,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RankMethod {
    Average,
    Min,
    Max,
    First,
    Dense,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    /// From 0.
    Position,
    Shift(i64),
    /// A null takes the nearest value before it, or else after it.
    Fill {
        forward: bool,
    },
    /// A running sum, product, minimum or maximum. A null stays null, and unless it is skipped
    /// so does all that follows.
    Cumulative {
        statistic: Statistic,
        skips_nulls: bool,
    },
    /// `nulls_first` is None to leave nulls unranked.
    Rank {
        method: RankMethod,
        ascending: bool,
        nulls_first: Option<bool>,
        percent: bool,
    },
    /// Like the next, it takes a tuple if it needs a second column or the times.
    Rolling(Rolling),
    Exponential(Exponential),
}

/// How many rows on either side of a batch a function needs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reach {
    before: usize,
    pub after: usize,
    /// The last result stands for all the rows before.
    is_running: bool,
}

impl Reach {
    pub(crate) fn rows(self) -> usize {
        self.before.saturating_add(self.after)
    }
}

impl Window {
    /// None if it needs all of a group's rows at once.
    pub(crate) fn reach(self) -> Option<Reach> {
        let (before, after) = match self {
            Window::Shift(periods) => {
                (periods.max(0) as usize, periods.min(0).unsigned_abs() as usize)
            }
            Window::Fill { forward: true }
            | Window::Cumulative { .. }
            | Window::Rolling(_)
            | Window::Exponential(_) => {
                return Some(Reach { before: 1, after: 0, is_running: true });
            }
            _ => return None,
        };
        Some(Reach { before, after, is_running: false })
    }

    fn scan(self) -> Option<Box<dyn Scan>> {
        match self {
            Window::Rolling(rolling) => Some(rolling.scan()),
            Window::Exponential(exponential) => Some(exponential.scan()),
            _ => None,
        }
    }

    fn only_counts(self) -> bool {
        matches!(self, Window::Rolling(Rolling { measure: Measure::Count, .. }))
    }
}

/// All that a function needs of the rows before a batch.
pub(crate) struct Carry {
    pub values: ArrayRef,
    /// If there is one, it knows those rows, and `values` only stands for the last of them.
    scan: Option<Box<dyn Scan>>,
}

impl Carry {
    pub(crate) fn bytes(&self) -> usize {
        let of_values = || bytes_of(&self.values, 0..self.values.len());
        self.scan.as_ref().map_or_else(of_values, |scan| scan.bytes())
    }

    /// The results that were waiting for later rows, of which there are none.
    pub(crate) fn finish(&mut self) -> ArrayRef {
        let mut results = Vec::new();
        if let Some(scan) = &mut self.scan {
            scan.finish(&mut results);
        }
        scan::with_nulls(results)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct WindowFunction {
    pub window: Window,
    /// The input is converted to it first.
    working_type: DataType,
    result_type: DataType,
}

impl WindowFunction {
    pub(crate) fn new(window: Window, input: &DataType) -> Result<Self> {
        let is_whole = input.is_integer() || input == &DataType::Boolean;
        let is_number = is_whole || input.is_numeric() || input.is_null();
        let (working_type, result_type) = match window {
            Window::Position => (input.clone(), DataType::Int64),
            Window::Shift(_)
            | Window::Fill { .. }
            | Window::Cumulative { statistic: Statistic::Min | Statistic::Max, .. } => {
                (input.clone(), input.clone())
            }
            Window::Rank { .. } => (input.clone(), DataType::Float64),
            Window::Rolling(_) | Window::Exponential(_)
                if window.only_counts() || scan::is_tuple(input) =>
            {
                (input.clone(), DataType::Float64)
            }
            Window::Cumulative { .. } if is_whole => (DataType::Int64, DataType::Int64),
            _ if is_number => (DataType::Float64, DataType::Float64),
            _ => {
                return Err(Error::plan(format!(
                    "a cumulative or rolling function needs numbers, not {}",
                    type_name(&crate::long_text::usual_type(input))
                )));
            }
        };
        Ok(Self { window, working_type, result_type })
    }

    pub(crate) fn result_type(&self) -> &DataType {
        &self.result_type
    }

    pub(crate) fn no_carry(&self) -> Carry {
        Carry { values: new_empty_array(&self.working_type), scan: self.window.scan() }
    }

    /// The results for the first `rows` of `values`, which come after those of `carry`. That is then
    /// brought up to date. `bounds` are those of the groups among the values of both. A centred
    /// window gives its results late, as the rows after them come.
    pub(crate) fn resume(
        &self,
        carry: &mut Carry,
        values: &ArrayRef,
        rows: usize,
        bounds: &[usize],
        run: &Run,
    ) -> Result<ArrayRef> {
        let (values, first) = (conform(values, &self.working_type)?, carry.values.len());
        if let Some(scan) = &mut carry.scan {
            // A null takes the place of the last row, whose keys say if its group goes on.
            carry.values = new_null_array(&self.working_type, 1);
            let bounds: Vec<_> = bounds.iter().map(|bound| bound.saturating_sub(first)).collect();
            return scan::over_groups(
                &mut **scan,
                &values,
                self.window.only_counts(),
                (bounds.as_slice(), false),
                run,
            );
        }
        let all = concat(&[&carry.values, &values])?;
        let results = self.apply(&all, bounds, run)?;
        let (end, reach) =
            (first + rows, self.window.reach().expect("only such windows are resumed"));
        carry.values = if reach.is_running {
            let keeps_null = matches!(self.window, Window::Cumulative { skips_nulls: false, .. });
            let last_group = bounds[bounds.len() - 2]..end;
            let last = last_group.rev().find(|row| keeps_null || results.is_valid(*row));
            results.slice(last.unwrap_or(end - 1), 1)
        } else {
            all.slice(end.saturating_sub(reach.before), reach.before.min(end))
        };
        // Each batch would otherwise add its dictionary to that of the rows carried.
        if let DataType::Dictionary(_, plain) = &self.working_type {
            carry.values = cast(&cast(&carry.values, plain)?, &self.working_type)?;
        }
        Ok(results.slice(first, rows))
    }

    /// `values` holds one group after another, and `bounds` says where each starts and ends.
    pub(crate) fn apply(&self, values: &ArrayRef, bounds: &[usize], run: &Run) -> Result<ArrayRef> {
        if let Some(mut scan) = self.window.scan() {
            let only_counts = self.window.only_counts();
            return scan::over_groups(&mut *scan, values, only_counts, (bounds, true), run);
        }
        let groups = bounds.windows(2).map(|ends| ends[0]..ends[1]);
        if let Window::Shift(periods) = self.window {
            let rows = groups.flat_map(|rows| {
                let source =
                    move |row: usize| usize::try_from((row as i64).checked_sub(periods)?).ok();
                rows.clone()
                    .map(move |row| Some(source(row).filter(|row| rows.contains(row))? as u64))
            });
            return Ok(take(values, &UInt64Array::from_iter(rows), None)?);
        }
        if let Window::Fill { forward } = self.window {
            let (nulls, mut sources) = (values.logical_nulls(), vec![None; values.len()]);
            for mut rows in groups {
                let mut nearest = None;
                while let Some(row) = if forward { rows.next() } else { rows.next_back() } {
                    if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                        nearest = Some(row as u64);
                    }
                    sources[row] = nearest;
                }
            }
            return Ok(take(values, &UInt64Array::from(sources), None)?);
        }
        let values = conform(values, &self.working_type)?;
        let results = groups.enumerate().map(|(number, rows)| {
            if number % 1024 == 0 || rows.len() > 1024 {
                run.check()?;
            }
            self.of_group(values.slice(rows.start, rows.len()), run)
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    fn of_group(&self, values: ArrayRef, run: &Run) -> Result<ArrayRef> {
        let nulls = values.logical_nulls();
        let is_valid = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        Ok(match self.window {
            Window::Cumulative { statistic, skips_nulls } => {
                let end =
                    if skips_nulls { None } else { (0..values.len()).find(|row| !is_valid(*row)) };
                let counts = |row: usize| is_valid(row) && end.is_none_or(|end| row < end);
                match (statistic, values.data_type()) {
                    (Statistic::Min | Statistic::Max, _) => {
                        running_extreme(&values, statistic == Statistic::Max, counts)?
                    }
                    (Statistic::Sum, DataType::Int64) => {
                        running::<Int64Type>(&values, counts, i64::checked_add)?
                    }
                    (_, DataType::Int64) => {
                        running::<Int64Type>(&values, counts, i64::checked_mul)?
                    }
                    (Statistic::Sum, _) => {
                        running::<Float64Type>(&values, counts, |a, b| Some(a + b))?
                    }
                    _ => running::<Float64Type>(&values, counts, |a, b| Some(a * b))?,
                }
            }
            Window::Rank { method, ascending, nulls_first, percent } => {
                let options = SortOptions {
                    descending: !ascending,
                    nulls_first: nulls_first.unwrap_or(false),
                };
                let mut order = Order::new(vec![options]);
                order.add([&values].into_iter())?;
                let ranked = values.len() - nulls_first.map_or(values.logical_null_count(), |_| 0);
                Arc::new(rank(&values, &order.finish(run)?[..ranked], method, percent))
            }
            _ => unreachable!("the others are scans, or only move or count rows"),
        })
    }
}

fn running<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    counts: impl Fn(usize) -> bool,
    step: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let (mut total, mut totals) = (None, values.as_primitive::<T>().values().to_vec());
    for (_, value) in totals.iter_mut().enumerate().filter(|(row, _)| counts(*row)) {
        let overflow = || Error::new(ErrorKind::Cast, "a cumulative result overflows");
        *value = total.map_or(Some(*value), |total| step(total, *value)).ok_or_else(overflow)?;
        total = Some(*value);
    }
    let nulls = (values.null_count() > 0).then(|| (0..totals.len()).map(counts).collect());
    Ok(Arc::new(PrimitiveArray::<T>::new(totals.into(), nulls)))
}

fn running_extreme(
    values: &ArrayRef,
    descending: bool,
    counts: impl Fn(usize) -> bool,
) -> Result<ArrayRef> {
    let (compare, mut best) =
        (make_comparator(values, values, SortOptions { descending, nulls_first: false })?, None);
    let rows = (0..values.len()).map(|row| {
        counts(row).then(|| {
            *best.insert(best.filter(|best| compare(*best, row).is_le()).unwrap_or(row)) as u64
        })
    });
    Ok(take(values, &UInt64Array::from_iter(rows), None)?)
}

/// Only the rows in `order` get a rank.
fn rank(values: &ArrayRef, order: &[KeyedRow], method: RankMethod, percent: bool) -> Float64Array {
    let (mut ranks, mut before, mut groups) = (vec![0.0; values.len()], 0.0, 0.0);
    for ties in order.chunk_by(KeyedRow::ties_with) {
        let count = ties.len() as f64;
        groups += 1.0;
        for (nth, place) in ties.iter().enumerate() {
            ranks[place.row()] = match method {
                RankMethod::Average => before + (count + 1.0) / 2.0,
                RankMethod::Min => before + 1.0,
                RankMethod::Max => before + count,
                RankMethod::First => before + nth as f64 + 1.0,
                RankMethod::Dense => groups,
            };
        }
        before += count;
    }
    let whole = if method == RankMethod::Dense { groups } else { before };
    if percent {
        ranks.iter_mut().for_each(|rank| *rank /= whole);
    }
    let nulls = if order.len() < values.len() { values.logical_nulls() } else { None };
    Float64Array::new(ranks.into(), nulls)
}
