//! pandas' aggregates in terms of DataFusion's, with its results for nulls and for empty groups.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_aggregate::expr_fn as aggregates;
use datafusion::logical_expr::{Expr, ExprFunctionExt, ExprSchemable, cast, ident, lit, when};
use foldhash::HashMap;
use tamis_expr::type_name;
use tamis_run::{Error, Result};

use super::relation::Binder;
use crate::functions::{distinct, lists, moments, product, quantile, sum};
use crate::long_text::{long_type, usual_type};
use crate::session::failed;
use crate::value::fresh_name;
use crate::{Aggregate, Value};

/// An aggregate of a value.
pub(super) struct Call {
    pub function: Aggregate,
    pub input: Value,
    pub skips_nulls: bool,
    /// There are no keys, and so one group, for which some functions have a quicker form.
    pub is_of_all_rows: bool,
    /// What else it reads: the position for the first or the last value; and where a group's values
    /// cannot be held, their dense rank for a distinct count, or what [`Ranked::around`] gives.
    ///
    /// [`Ranked::around`]: super::rewrites::Ranked::around
    pub helpers: Vec<Value>,
}

/// The aggregates that DataFusion is asked for, each once.
#[derive(Default)]
pub(super) struct Asked {
    /// Each with the name of its column.
    pub aggregates: Vec<(Expr, String)>,
    places: HashMap<Expr, usize>,
}

impl Asked {
    pub(super) fn ask(&mut self, aggregate: Expr) -> Expr {
        let place = *self.places.entry(aggregate.clone()).or_insert(self.aggregates.len());
        if place == self.aggregates.len() {
            self.aggregates.push((aggregate, fresh_name("aggregate")));
        }
        ident(&self.aggregates[place].1)
    }

    /// The values of `input` that are not null, or with none the rows.
    pub(super) fn count(&mut self, input: Option<&Value>) -> Expr {
        self.ask(aggregates::count(input.map_or(lit(1i64), |input| ident(input.name()))))
    }

    /// The call's result, where its input has that type.
    pub(super) fn result(&mut self, call: &Call, data_type: &DataType) -> Result<Expr> {
        let result = aggregate(call, data_type, self).map_err(failed)?.ok_or_else(|| {
            let (label, found) = (call.input.label(), type_name(data_type));
            let hint = "to_numeric converts text, a reader's na_values= makes marks null, and \
                        numeric_only=True leaves such columns out";
            Error::plan(format!("cannot take that aggregate of {label:?}, which is {found}"))
                .hint(hint)
        })?;
        if call.skips_nulls {
            return Ok(result);
        }
        when(self.count(Some(&call.input)).eq(self.count(None)), result).end().map_err(failed)
    }
}

pub(crate) fn aggregate_type(function: Aggregate, input: &Value) -> Result<DataType> {
    let (data_type, mut asked) = (input.guessed_type()?, Asked::default());
    let call = Call {
        function,
        input: input.clone(),
        skips_nulls: true,
        is_of_all_rows: false,
        helpers: Vec::new(),
    };
    let result = asked.result(&call, &data_type)?;
    let type_in = |expr: &Expr, fields: Vec<Field>| {
        expr.get_type(&Binder::new(Arc::new(Schema::new(fields)))?.schema).map_err(failed)
    };
    let read = || vec![Field::new(input.name(), long_type(&data_type), true)];
    let field = |(own, name): &(Expr, String)| Ok(Field::new(name, type_in(own, read())?, true));
    Ok(usual_type(&type_in(&result, asked.aggregates.iter().map(field).collect::<Result<_>>()?)?))
}

/// Arrow tells -0.0 from 0.0, and adding zero makes them one.
pub(super) fn comparable(value: Expr, data_type: &DataType) -> Expr {
    if data_type.is_floating() {
        cast(cast(value, DataType::Float64) + lit(0.0), data_type.clone())
    } else {
        value
    }
}

fn or_else(value: Expr, default: Expr) -> DataFusionResult<Expr> {
    when(value.clone().is_not_null(), value).otherwise(default)
}

/// Infinities can make a NaN, which is null in a frame. Arrow orders it outside of them.
fn null_if_nan(float: Expr) -> DataFusionResult<Expr> {
    let is_number =
        float.clone().gt_eq(lit(f64::NEG_INFINITY)).and(float.clone().lt_eq(lit(f64::INFINITY)));
    when(is_number, float).end()
}

/// The result as an expression over what it asks for; None if the type has no such aggregate.
fn aggregate(
    call: &Call,
    data_type: &DataType,
    asked: &mut Asked,
) -> DataFusionResult<Option<Expr>> {
    use DataType as T;
    let (function, input) = (call.function, ident(call.input.name()));
    let helpers: Vec<_> = call.helpers.iter().map(|own| ident(own.name())).collect();
    let (input, data_type) = match data_type {
        T::Null => (cast(input, T::Float64), &T::Float64),
        T::Dictionary(_, values) => (cast(input, long_type(values)), &**values),
        other => (input, other),
    };
    let is_number = data_type.is_numeric() || data_type == &T::Boolean;
    let is_time = matches!(data_type, T::Timestamp(..) | T::Duration(_));
    let as_number = || if is_time { cast(input.clone(), T::Int64) } else { input.clone() };
    let as_float = || cast(as_number(), T::Float64);
    let from_float =
        |result| if is_time { cast(cast(result, T::Int64), data_type.clone()) } else { result };
    let as_truth = || match data_type {
        T::Utf8 => input.clone().not_eq(lit(ScalarValue::LargeUtf8(Some(String::new())))),
        _ => cast(as_number(), T::Boolean),
    };
    let count = |asked: &mut Asked| asked.count(Some(&call.input));
    let if_enough = |asked: &mut Asked, least: u64, result: Expr| match least {
        0 => Ok(result),
        _ => when(count(asked).gt_eq(lit(least as i64)), result).end(),
    };
    let in_order = |asked: &mut Asked, values: Expr, item: &T| {
        // There is no position where only the type is wanted.
        let position = helpers.first().cloned().unwrap_or(lit(0i64));
        let positions = asked.ask(aggregates::array_agg(position));
        lists::in_order(asked.ask(aggregates::array_agg(values)), positions, item)
    };
    Ok(Some(match function {
        Aggregate::List => in_order(asked, cast(input.clone(), data_type.clone()), data_type),
        Aggregate::Inversions if is_number => {
            lists::inversions(in_order(asked, as_float(), &T::Float64))
        }
        Aggregate::Skewness if is_number => asked.ask(moments::skewness(as_float())),
        Aggregate::Kurtosis if is_number => asked.ask(moments::kurtosis(as_float())),
        Aggregate::Size => asked.count(None),
        Aggregate::Count => count(asked),
        Aggregate::Distinct if let [rank] = &helpers[..] => {
            or_else(cast(asked.ask(aggregates::max(rank.clone())), T::Int64), lit(0i64))?
        }
        Aggregate::Distinct if call.is_of_all_rows && data_type == &T::Int64 => {
            asked.ask(distinct::count_of(input))
        }
        Aggregate::Distinct => asked.ask(aggregates::count_distinct(comparable(input, data_type))),
        Aggregate::Min if !data_type.is_nested() => asked.ask(aggregates::min(input)),
        Aggregate::Max if !data_type.is_nested() => asked.ask(aggregates::max(input)),
        Aggregate::First | Aggregate::Last => {
            let order: Vec<_> = helpers
                .iter()
                .map(|own| own.clone().sort(function == Aggregate::First, false))
                .collect();
            let first = aggregates::first_value(input.clone(), order.clone());
            asked.ask(first.order_by(order).filter(input.is_not_null()).build()?)
        }
        Aggregate::Any => or_else(asked.ask(aggregates::bool_or(as_truth())), lit(false))?,
        Aggregate::All => or_else(asked.ask(aggregates::bool_and(as_truth())), lit(true))?,
        Aggregate::Sum { min_count } if is_number || matches!(data_type, T::Duration(_)) => {
            // DataFusion's sum wraps, so integers are added in a wider type and checked after.
            let (wide, narrow) = match data_type {
                T::Decimal128(_, scale) => (data_type.clone(), T::Decimal128(38, *scale)),
                T::UInt64 => (T::Decimal128(20, 0), T::UInt64),
                T::Int64 | T::Duration(_) => (T::Decimal128(20, 0), T::Int64),
                other if other.is_floating() => (T::Float64, other.clone()),
                _ => (T::Int64, T::Int64),
            };
            let sum = match wide {
                T::Float64 => cast(null_if_nan(asked.ask(sum::of_floats(as_float())))?, narrow),
                _ => {
                    let sum = asked.ask(aggregates::sum(cast(as_number(), wide)));
                    or_else(cast(sum, narrow.clone()), lit(ScalarValue::new_zero(&narrow)?))?
                }
            };
            let sum = if_enough(asked, min_count, sum)?;
            if is_time { cast(sum, data_type.clone()) } else { sum }
        }
        Aggregate::Product { min_count } if is_number => {
            let is_whole = data_type.is_integer() || data_type == &T::Boolean;
            let product =
                asked.ask(product::of(input, if is_whole { T::Int64 } else { T::Float64 }));
            if_enough(asked, min_count, if is_whole { product } else { null_if_nan(product)? })?
        }
        Aggregate::Mean if is_number || is_time => {
            let (count, sum) =
                (cast(count(asked), T::Float64), asked.ask(sum::of_floats(as_float())));
            from_float(when(count.clone().gt(lit(0.0)), null_if_nan(sum)? / count).end()?)
        }
        Aggregate::Quantile(q) if is_number || is_time => {
            let (values, q) = match &helpers[..] {
                [is_near, between] => (
                    aggregates::array_agg(as_float()).filter(is_near.clone()).build()?,
                    asked.ask(aggregates::max(between.clone())),
                ),
                _ => (aggregates::array_agg(as_float()), lit(q)),
            };
            from_float(quantile::of_lists(asked.ask(values), q))
        }
        Aggregate::Variance { ddof } if is_number => {
            let of = if call.is_of_all_rows { moments::variance } else { aggregates::var_pop };
            let (count, variance) = (cast(count(asked), T::Float64), asked.ask(of(as_float())));
            when(
                count.clone().gt(lit(ddof as f64)),
                null_if_nan(variance)? * count.clone() / (count - lit(ddof as f64)),
            )
            .end()?
        }
        _ => return Ok(None),
    }))
}
