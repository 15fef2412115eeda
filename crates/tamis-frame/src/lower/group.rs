//! Groups and their aggregates, with pandas' results for nulls and for empty groups.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_aggregate::expr_fn as aggregates;
use datafusion::logical_expr::{Expr, ExprFunctionExt, cast, ident, lit, when};
use tamis_expr::type_name;
use tamis_run::{Error, Result};

use super::combine::PartialRows;
use super::relation::{Key, Planned, comparable};
use super::{Lowering, names};
use crate::combiners::AggregatePart;
use crate::functions::{quantile, sum};
use crate::session::failed;
use crate::uncast::Use;
use crate::value::{Kind, fresh_name};
use crate::{Aggregate, Rows, Value};

/// The aggregates that DataFusion is asked for, each once.
struct Asked {
    /// Each with the name of its column.
    aggregates: Vec<(Expr, String)>,
    /// What they are computed from, if the scan has begun them.
    partial: Option<PartialRows>,
}

/// What a group operation does about its keys.
#[derive(Clone, Copy)]
pub(super) struct Grouping {
    pub sort: bool,
    pub drops_nulls: bool,
}

impl Asked {
    fn part(&self, part: AggregatePart, of: Option<&Value>) -> Option<&str> {
        self.partial.as_ref()?.part(part, of)
    }

    /// The column that an aggregate of `input` reads.
    fn column(&self, function: Aggregate, input: &Value) -> String {
        let part = match function {
            Aggregate::Count => AggregatePart::Count,
            Aggregate::Min => AggregatePart::Min,
            Aggregate::Max => AggregatePart::Max,
            Aggregate::Quantile(_) => AggregatePart::Values,
            _ => AggregatePart::Sum,
        };
        self.part(part, Some(input)).unwrap_or(input.name()).to_owned()
    }

    /// Whether that column has a list of values in each row.
    fn is_listed(&self, function: Aggregate) -> bool {
        self.partial.is_some() && matches!(function, Aggregate::Quantile(_))
    }

    /// The values of `input` that are not null, or with none the rows.
    fn count(&mut self, input: Option<&Value>) -> Expr {
        let part = self
            .part(if input.is_some() { AggregatePart::Count } else { AggregatePart::Size }, input);
        let counts = match (part.map(ident), input) {
            (Some(counts), Some(_)) => counts,
            (Some(sizes), None) => coalesce(vec![sizes, lit(1i64)]),
            (None, _) => {
                return self
                    .ask(aggregates::count(input.map_or(lit(1), |input| ident(input.name()))));
            }
        };
        coalesce(vec![self.ask(aggregates::sum(counts)), lit(0i64)])
    }

    fn float_sum(&mut self, floats: Expr, of: &Value) -> Expr {
        let error = self.part(AggregatePart::SumError, Some(of)).map(ident);
        self.ask(sum::of_floats([floats].into_iter().chain(error).collect()))
    }

    /// An aggregate of `input`, which is one of the values of `planned`.
    fn result(
        &mut self,
        function: Aggregate,
        input: &Value,
        planned: &Planned,
        position: &str,
    ) -> Result<Expr> {
        let data_type = match planned.type_of(&self.column(function, input))? {
            DataType::List(item) if self.is_listed(function) => item.data_type().clone(),
            other => other,
        };
        let result = aggregate(function, input, &data_type, position, self).map_err(failed)?;
        result.ok_or_else(|| {
            let (label, found) = (input.label(), type_name(&data_type));
            let hint = "to_numeric converts text, a reader's na_values= makes marks null, and \
                numeric_only=True leaves such columns out";
            Error::plan(format!("cannot take that aggregate of {label:?}, which is {found}"))
                .hint(hint)
        })
    }

    /// `result`, or null for a group in which `input` has a null.
    fn unless_any_null(&mut self, result: Expr, input: &Value) -> Result<Expr> {
        let is_complete = self.count(Some(input)).eq(self.count(None));
        when(is_complete, result).end().map_err(failed)
    }

    fn ask(&mut self, aggregate: Expr) -> Expr {
        if let Some((_, name)) = self.aggregates.iter().find(|(other, _)| *other == aggregate) {
            return ident(name);
        }
        self.aggregates.push((aggregate, fresh_name("aggregate")));
        ident(&self.aggregates[self.aggregates.len() - 1].1)
    }
}

impl Lowering<'_> {
    pub(super) fn group(
        &mut self,
        input: &Rows,
        keys: &[Value],
        Grouping { sort, drops_nulls }: Grouping,
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Planned> {
        let aggregates = given.iter().filter_map(|value| match &value.0.kind {
            Kind::Aggregate { function, value, .. } => Some((*function, value.clone())),
            _ => None,
        });
        let (functions, inputs): (Vec<_>, Vec<_>) = aggregates.unzip();
        if is_ordered && sort {
            self.note(keys.iter().map(Use::ordered));
        }
        let by_appearance = is_ordered && !sort && !keys.is_empty();
        let needs_order = by_appearance
            || functions
                .iter()
                .any(|function| matches!(function, Aggregate::First | Aggregate::Last));
        let partial = if needs_order { None } else { PartialRows::of(input, keys, given) };
        let (input, keys, inputs) = match &partial {
            Some(partial) => (partial.rows.clone(), partial.keys.clone(), partial.parts.clone()),
            None => (input.clone(), keys.to_vec(), inputs.into_iter().flatten().collect()),
        };
        let keys = &keys[..];
        let wanted = [keys, &inputs].concat();
        let mut planned = self.lower_to_plan(&input, &wanted, needs_order)?;
        let mut position = String::new();
        if needs_order {
            (planned, position) = planned.with_single_key()?;
        }
        if drops_nulls {
            planned = planned.without_null_keys(keys)?;
        }

        // One table of distinct rows is far cheaper than a set for each group.
        let counts_rows = !needs_order && !keys.is_empty() && only_counts_distinct(given, &inputs);
        if counts_rows {
            planned = planned.grouped_by(&wanted, Vec::new())?;
        }

        let mut asked = Asked { aggregates: Vec::new(), partial };
        let mut columns = Vec::new();
        for value in given {
            let column = match &value.0.kind {
                Kind::Key(number) => ident(keys[*number].name()),
                Kind::Aggregate { function, value: Some(input), skips_nulls }
                    if *function != Aggregate::Size =>
                {
                    let function = if counts_rows { Aggregate::Count } else { *function };
                    let result = asked.result(function, input, &planned, &position)?;
                    if *skips_nulls { result } else { asked.unless_any_null(result, input)? }
                }
                _ => asked.count(None),
            };
            columns.push(column.alias(value.name()));
        }
        let by = if by_appearance {
            vec![asked.ask(aggregates::min(ident(position)))]
        } else if is_ordered {
            names(keys).map(ident).collect()
        } else {
            Vec::new()
        };
        let order: Vec<_> = by.iter().map(|_| Key::ascending(fresh_name("order"))).collect();
        columns.extend(by.into_iter().zip(&order).map(|(expr, key)| expr.alias(&key.column)));
        if asked.aggregates.is_empty() && keys.is_empty() {
            asked.ask(aggregates::count(lit(1)));
        }
        let aggregates =
            asked.aggregates.into_iter().map(|(aggregate, name)| aggregate.alias(name));
        let grouped = planned.grouped_by(keys, aggregates.collect())?;
        Planned { order, bytes: if keys.is_empty() { 0.0 } else { grouped.bytes / 8.0 }, ..grouped }
            .project(columns)
    }

    /// Each combination of `keys` once, in the order of first appearance.
    pub(super) fn distinct_keys(
        &mut self,
        input: &Rows,
        keys: &[Value],
        is_ordered: bool,
    ) -> Result<Planned> {
        let planned = self.lower_to_plan(input, keys, is_ordered)?;
        let planned = Planned { bytes: planned.bytes / 8.0, ..planned };
        if !is_ordered {
            return planned.grouped_by(keys, Vec::new());
        }
        let ((planned, position), first) = (planned.with_single_key()?, fresh_name("order"));
        let grouped =
            planned.grouped_by(keys, vec![aggregates::min(ident(position)).alias(&first)])?;
        Ok(Planned { order: vec![Key::ascending(first)], ..grouped })
    }
}

/// Whether all that is wanted beside the keys is the number of distinct values of one input.
fn only_counts_distinct(given: &[Value], inputs: &[Value]) -> bool {
    let fits = |value: &Value| {
        matches!(
            value.0.kind,
            Kind::Key(_) | Kind::Aggregate { function: Aggregate::Distinct, skips_nulls: true, .. }
        )
    };
    given.iter().all(fits) && super::distinct(inputs).len() == 1
}

impl Planned {
    fn without_null_keys(self, keys: &[Value]) -> Result<Self> {
        match names(keys).map(|key| ident(key).is_not_null()).reduce(Expr::and) {
            Some(complete) => self.then(|plan| plan.filter(complete)),
            None => Ok(self),
        }
    }

    fn grouped_by(self, keys: &[Value], aggregates: Vec<Expr>) -> Result<Self> {
        let keys: Vec<_> = names(&super::distinct(keys)).map(ident).collect();
        self.then(|plan| plan.aggregate(keys, aggregates))
    }
}

/// The result as an expression over what it asks for; None if the type has no such aggregate.
fn aggregate(
    function: Aggregate,
    value: &Value,
    data_type: &DataType,
    position: &str,
    asked: &mut Asked,
) -> DataFusionResult<Option<Expr>> {
    use DataType as T;
    let input = ident(asked.column(function, value));
    let is_listed = asked.is_listed(function);
    let each = |to: T| if is_listed { T::new_list(to, true) } else { to };
    let (input, data_type) = match data_type {
        T::Null => (cast(input, each(T::Float64)), &T::Float64),
        T::Dictionary(_, values) => (cast(input, each((**values).clone())), &**values),
        other => (input, other),
    };
    let is_number = data_type.is_numeric() || data_type == &T::Boolean;
    let is_time = matches!(data_type, T::Timestamp(..) | T::Duration(_));
    let as_number = || if is_time { cast(input.clone(), each(T::Int64)) } else { input.clone() };
    let as_float = || cast(as_number(), each(T::Float64));
    let from_float =
        |result| if is_time { cast(cast(result, T::Int64), data_type.clone()) } else { result };
    let as_truth = || {
        if data_type == &T::Utf8 {
            input.clone().not_eq(lit(""))
        } else {
            cast(as_number(), T::Boolean)
        }
    };
    let count = |asked: &mut Asked| asked.count(Some(value));
    Ok(Some(match function {
        Aggregate::Size | Aggregate::Count => count(asked),
        Aggregate::Distinct => asked.ask(aggregates::count_distinct(comparable(input, data_type))),
        Aggregate::Min if !data_type.is_nested() => asked.ask(aggregates::min(input)),
        Aggregate::Max if !data_type.is_nested() => asked.ask(aggregates::max(input)),
        Aggregate::First | Aggregate::Last => {
            let order = vec![ident(position).sort(function == Aggregate::First, false)];
            asked.ask(
                aggregates::first_value(input.clone(), order.clone())
                    .order_by(order)
                    .filter(input.is_not_null())
                    .build()?,
            )
        }
        Aggregate::Any => coalesce(vec![asked.ask(aggregates::bool_or(as_truth())), lit(false)]),
        Aggregate::All => coalesce(vec![asked.ask(aggregates::bool_and(as_truth())), lit(true)]),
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
                T::Float64 => asked.float_sum(cast(input, wide), value),
                _ => asked.ask(aggregates::sum(cast(as_number(), wide))),
            };
            let sum = cast(sum, narrow.clone());
            let sum = match min_count {
                0 => coalesce(vec![sum, lit(ScalarValue::new_zero(&narrow)?)]),
                _ => when(count(asked).gt_eq(lit(min_count as i64)), sum).end()?,
            };
            if is_time { cast(sum, data_type.clone()) } else { sum }
        }
        Aggregate::Mean if is_number || is_time => {
            let (count, sum) = (cast(count(asked), T::Float64), asked.float_sum(as_float(), value));
            from_float(when(count.clone().gt(lit(0.0)), sum / count).end()?)
        }
        Aggregate::Quantile(q) if is_number || is_time => {
            let lists = asked.ask(aggregates::array_agg(as_float()));
            from_float(quantile::of_lists(lists, each(T::Float64), q))
        }
        Aggregate::Variance { ddof } if is_number => {
            let (count, variance) =
                (cast(count(asked), T::Float64), asked.ask(aggregates::var_pop(as_float())));
            when(
                count.clone().gt(lit(ddof as f64)),
                variance * count.clone() / (count - lit(ddof as f64)),
            )
            .end()?
        }
        _ => return Ok(None),
    }))
}
