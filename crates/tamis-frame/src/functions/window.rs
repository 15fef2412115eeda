//! Functions of a whole partition in order, with pandas' treatment of nulls and ties.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, UInt32Array, make_comparator,
};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Field, FieldRef, Float64Type, Int64Type};
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDFImpl};
use tamis_expr::convert::conform;
use tamis_expr::type_name;
use tamis_run::{Error, ErrorKind, Result};

use super::rolling;
use crate::session::external;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Statistic {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Std,
    Var,
    Median,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Window {
    /// From 0.
    Position,
    Shift(i64),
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
    /// Over the last `rows` rows, or all so far.
    Rolling {
        statistic: Statistic,
        rows: Option<usize>,
        min_periods: usize,
        centred: bool,
        ddof: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct WindowFunction {
    window: Window,
    /// The type that the input is worked on in, and the result's.
    types: (DataType, DataType),
    signature: Signature,
}

impl WindowFunction {
    pub(crate) fn new(window: Window, input: &DataType) -> Result<Self> {
        let is_whole = input.is_integer() || input == &DataType::Boolean;
        let is_number = is_whole || input.is_numeric() || input.is_null();
        let types = match window {
            Window::Cumulative { statistic: Statistic::Min | Statistic::Max, .. } => {
                (input.clone(), input.clone())
            }
            Window::Rank { .. } | Window::Rolling { statistic: Statistic::Count, .. } => {
                (input.clone(), DataType::Float64)
            }
            Window::Cumulative { .. } if is_whole => (DataType::Int64, DataType::Int64),
            _ if is_number => (DataType::Float64, DataType::Float64),
            _ => {
                return Err(Error::plan(format!(
                    "a cumulative or rolling function needs numbers, not {}",
                    type_name(input)
                )));
            }
        };
        Ok(Self { window, types, signature: Signature::variadic_any(Volatility::Immutable) })
    }
}

impl WindowUDFImpl for WindowFunction {
    fn name(&self) -> &str {
        "window"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Outcome<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Outcome<FieldRef> {
        Ok(Arc::new(Field::new(arguments.name(), self.types.1.clone(), true)))
    }
}

impl PartitionEvaluator for WindowFunction {
    fn evaluate_all(&mut self, values: &[ArrayRef], _: usize) -> Outcome<ArrayRef> {
        let values =
            conform(&values[0], &self.types.0).map_err(|failure| external(failure.into()))?;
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
                let rows = (0..values.len())
                    .filter(|row| nulls_first.is_some() || is_valid(*row))
                    .collect();
                Arc::new(rank(&values, rows, options, method, percent)?)
            }
            Window::Rolling { statistic, rows, min_periods, centred, ddof } => {
                let numbers: Vec<_> = match values
                    .as_primitive_opt::<Float64Type>()
                    .filter(|_| statistic != Statistic::Count)
                {
                    // pandas leaves infinities out of a window.
                    Some(numbers) => numbers
                        .iter()
                        .map(|number| number.filter(|number| number.is_finite()))
                        .collect(),
                    None => (0..values.len()).map(|row| is_valid(row).then_some(0.0)).collect(),
                };
                Arc::new(rolling::apply(&numbers, statistic, rows, min_periods, centred, ddof))
            }
            Window::Position | Window::Shift(_) => unreachable!("DataFusion has these"),
        })
    }
}

fn running<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    counts: impl Fn(usize) -> bool,
    step: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Outcome<ArrayRef> {
    let mut total = None;
    let totals = values.as_primitive::<T>().values().iter().enumerate().map(|(row, &value)| {
        if !counts(row) {
            return Ok(None);
        }
        let overflow = || external(Error::new(ErrorKind::Cast, "a cumulative result overflows"));
        total = Some(total.map_or(Some(value), |total| step(total, value)).ok_or_else(overflow)?);
        Ok(total)
    });
    Ok(Arc::new(totals.collect::<Outcome<PrimitiveArray<T>>>()?))
}

fn running_extreme(
    values: &ArrayRef,
    descending: bool,
    counts: impl Fn(usize) -> bool,
) -> Outcome<ArrayRef> {
    let (compare, mut best) =
        (make_comparator(values, values, SortOptions { descending, nulls_first: false })?, None);
    let rows = (0..values.len()).map(|row| {
        counts(row).then(|| {
            *best.insert(best.filter(|best| compare(*best, row).is_le()).unwrap_or(row)) as u32
        })
    });
    Ok(take(values, &UInt32Array::from_iter(rows), None)?)
}

fn rank(
    values: &ArrayRef,
    mut rows: Vec<usize>,
    options: SortOptions,
    method: RankMethod,
    percent: bool,
) -> Outcome<Float64Array> {
    let compare = make_comparator(values, values, options)?;
    rows.sort_by(|a, b| compare(*a, *b));
    let (mut ranks, mut before, mut groups) = (vec![None; values.len()], 0.0, 0.0);
    for ties in rows.chunk_by(|a, b| compare(*a, *b).is_eq()) {
        let count = ties.len() as f64;
        groups += 1.0;
        for (nth, row) in ties.iter().enumerate() {
            ranks[*row] = Some(match method {
                RankMethod::Average => before + (count + 1.0) / 2.0,
                RankMethod::Min => before + 1.0,
                RankMethod::Max => before + count,
                RankMethod::First => before + nth as f64 + 1.0,
                RankMethod::Dense => groups,
            });
        }
        before += count;
    }
    let whole = if method == RankMethod::Dense { groups } else { before };
    Ok(ranks
        .into_iter()
        .map(|rank| rank.map(|rank| if percent { rank / whole } else { rank }))
        .collect())
}
