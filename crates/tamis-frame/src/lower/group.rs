//! Groups, as DataFusion's two halves of an aggregation, of which the scan does the first if it can.

use std::sync::Arc;

use datafusion::functions_aggregate::expr_fn::min;
use datafusion::logical_expr::{Expr, ident};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::{AggregateFunctionExpr, LoweredAggregateBuilder};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use foldhash::HashMap;
use tamis_run::Result;

use super::aggregates::{Asked, Call, comparable};
use super::relation::{Binder, positioned, projected, sorted, type_of};
use super::rewrites::{Ranked, rank};
use super::{Demand, Lowering, Relation, distinct, in_one_partition, names};
use crate::combiners::absorb;
use crate::operators::{Key, Plan};
use crate::rows::{Op, Rows};
use crate::session::failed;
use crate::value::{Kind, Value, fresh_name};
use crate::{Aggregate, RankMethod, Window};
use arrow::datatypes::DataType;

/// What is wanted of some groups.
pub(super) struct Grouping {
    keys: Vec<Value>,
    drops_nulls: bool,
    /// They are wanted in the order of their first rows.
    pub by_appearance: bool,
    /// Only the distinct values of this one are counted, for which one table of distinct rows is far
    /// cheaper than a set for each group.
    counted: Option<Value>,
    columns: Vec<(String, Column)>,
}

enum Column {
    Key(usize),
    Size,
    Call(Call),
}

impl Grouping {
    pub(super) fn of(
        groups: &Rows,
        given: &[Value],
        is_ordered: bool,
        has_limit: bool,
    ) -> Result<Self> {
        let Op::Group { input: rows, keys, sort, drops_nulls } = &groups.0.op else {
            unreachable!("they are groups")
        };
        let by_appearance = is_ordered && !sort && !keys.is_empty();
        let has_own_count = |value: &Value| {
            keys.is_empty()
                && !has_limit
                && value.guessed_type().is_ok_and(|own| own == DataType::Int64)
        };
        let counted = only_counted(given).filter(|value| !by_appearance && !has_own_count(value));
        let (position, mut ranked) =
            (rows.window(Window::Position, None, &[])?, HashMap::default());
        let mut column = |value: &Value| -> Result<Column> {
            let (function, input, skips_nulls) = match &value.0.kind {
                Kind::Key(number) => return Ok(Column::Key(*number)),
                Kind::Aggregate { function, value: Some(input), skips_nulls }
                    if *function != Aggregate::Size =>
                {
                    (
                        if counted.is_some() { Aggregate::Count } else { *function },
                        input.clone(),
                        *skips_nulls,
                    )
                }
                _ => return Ok(Column::Size),
            };
            let helpers = match function {
                Aggregate::First | Aggregate::Last | Aggregate::List | Aggregate::Inversions => {
                    vec![position.clone()]
                }
                Aggregate::Distinct if has_limit => {
                    vec![rank(rows, keys, &input, RankMethod::Dense)?]
                }
                Aggregate::Quantile(q) if has_limit => {
                    let own = ranked.entry(input.0.id).or_insert(Ranked::of(rows, keys, &input)?);
                    own.around(rows, q)?.into()
                }
                _ => Vec::new(),
            };
            Ok(Column::Call(Call {
                function,
                input,
                skips_nulls,
                is_of_all_rows: keys.is_empty(),
                helpers,
            }))
        };
        let columns = given.iter().map(|value| Ok((value.name().to_owned(), column(value)?)));
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self { keys: keys.clone(), drops_nulls: *drops_nulls, by_appearance, counted, columns })
    }

    /// The values of the input that it reads.
    pub(super) fn wanted(&self) -> Vec<Value> {
        let calls = self
            .columns
            .iter()
            .filter_map(|(_, own)| if let Column::Call(call) = own { Some(call) } else { None });
        self.keys
            .iter()
            .chain(calls.flat_map(|call| call.helpers.iter().chain([&call.input])))
            .cloned()
            .collect()
    }
}

fn only_counted(given: &[Value]) -> Option<Value> {
    let inputs =
        given.iter().filter(|value| !matches!(value.0.kind, Kind::Key(_))).map(
            |value| match &value.0.kind {
                Kind::Aggregate { function: Aggregate::Distinct, value, skips_nulls: true } => {
                    value.as_ref()
                }
                _ => None,
            },
        );
    <[Value; 1]>::try_from(distinct(inputs.collect::<Option<Vec<_>>>()?)).ok().map(|[only]| only)
}

impl Lowering {
    pub(super) fn group(
        &mut self,
        grouping: &Grouping,
        input: Relation,
        demand: &Demand,
    ) -> Result<Relation> {
        let Grouping { keys, by_appearance, .. } = grouping;
        let bytes = if keys.is_empty() { 0.0 } else { input.bytes / 8.0 };
        let mut plan = self.long_plan(input)?;
        if let Some(counted) = &grouping.counted {
            let all = distinct(keys.iter().chain([counted]));
            let (halves, states) = self.first_half(plan, &all, &[], None)?;
            // Dealt out by the groups' keys alone, the rows need not be dealt out again to be counted.
            let dealt_by = if keys.is_empty() { all.len() } else { distinct(keys).len() };
            plan = halves.second(states, dealt_by, self.partitions())?;
        }
        let mut asked = Asked::default();
        let mut column = |(name, column): &(String, Column)| {
            let expr = match column {
                Column::Key(number) => ident(keys[*number].name()),
                Column::Size => asked.count(None),
                Column::Call(call) => asked.result(call, &type_of(&plan, call.input.name())?)?,
            };
            Ok((expr, name.clone()))
        };
        let mut columns = grouping.columns.iter().map(&mut column).collect::<Result<Vec<_>>>()?;
        if asked.aggregates.is_empty() && keys.is_empty() {
            asked.count(None);
        }
        let first_row = by_appearance.then(|| fresh_name("first row"));
        let own_keys = distinct(keys);
        let mut plan = if grouping.counted.is_some() && !keys.is_empty() {
            let halves = Halves::new(&plan, &own_keys, &asked.aggregates)?;
            halves.node(AggregateMode::SinglePartitioned, halves.keys.clone(), plan)?
        } else {
            let (halves, states) =
                self.first_half(plan, &own_keys, &asked.aggregates, first_row.as_deref())?;
            halves.second(states, own_keys.len(), self.partitions())?
        };
        if keys.is_empty() {
            // DataFusion knows that one row's columns are constant, and takes quadratic time to
            // follow that through a projection. Above a node of ours, it knows nothing.
            (plan, _) = positioned(plan)?;
        }
        // It is cheaper to drop the groups of null keys than their rows.
        let is_complete = names(keys).map(|key| ident(key).is_not_null()).reduce(Expr::and);
        if let Some(is_complete) = is_complete.filter(|_| grouping.drops_nulls) {
            let condition = Binder::new(plan.schema())?.bind(&is_complete)?;
            plan = Arc::new(FilterExec::try_new(condition, plan).map_err(failed)?);
        }

        let by = first_row
            .map_or_else(|| Vec::from_iter(names(keys).map(ident)), |own| vec![ident(own)]);
        let order: Vec<_> = by
            .iter()
            .filter(|_| demand.is_ordered)
            .map(|_| Key::ascending(fresh_name("order")))
            .collect();
        columns.extend(by.into_iter().zip(&order).map(|(expr, key)| (expr, key.column.clone())));
        let is_kept = |name: &str| !order.iter().any(|key| key.column == name);
        Ok(Relation::of_plan(
            sorted(projected(&plan, columns)?, &order, is_kept, demand.fetch)?,
            bytes,
        ))
    }

    /// Each would take a share of a memory limit.
    fn partitions(&self) -> usize {
        if self.executor.limit().is_some() { 1 } else { self.executor.threads() }
    }

    /// Rows with the keys, the states of the aggregates and, if it is given a name, a number that is
    /// lower for a group that appears earlier.
    fn first_half(
        &self,
        input: Plan,
        keys: &[Value],
        asked: &[(Expr, String)],
        first_row: Option<&str>,
    ) -> Result<(Halves, Plan)> {
        let threads = self.partitions();
        let first_of =
            |position: String| first_row.map(|name| (min(ident(position)), name.to_owned()));
        let mut halves = Halves::new(&input, keys, asked)?;
        let partial = match absorb(&halves.first(Arc::clone(&input))?) {
            Some(scan) if first_row.is_none() => scan,
            // The scan leaves keys in their order, and a position is the state of its own minimum.
            Some(scan) => {
                let (scan, position) = positioned(scan)?;
                halves.add(&Binder::new(scan.schema())?, first_of(position).as_slice())?;
                scan
            }
            None => {
                let mut input = input;
                if first_row.is_some() {
                    let position;
                    (input, position) = positioned(input)?;
                    halves = Halves::new(
                        &input,
                        keys,
                        &[asked, first_of(position).as_slice()].concat(),
                    )?;
                }
                if threads > input.output_partitioning().partition_count() {
                    input = repartitioned(input, Partitioning::RoundRobinBatch(threads))?;
                }
                halves.first(input)?
            }
        };
        Ok((halves, partial))
    }
}

fn repartitioned(plan: Plan, partitioning: Partitioning) -> Result<Plan> {
    Ok(Arc::new(RepartitionExec::try_new(plan, partitioning).map_err(failed)?))
}

/// What the two nodes of an aggregation share.
struct Halves {
    input: Binder,
    keys: PhysicalGroupBy,
    aggregates: Vec<Arc<AggregateFunctionExpr>>,
    filters: Vec<Option<PhysicalExprRef>>,
}

impl Halves {
    fn new(plan: &Plan, keys: &[Value], asked: &[(Expr, String)]) -> Result<Self> {
        let input = Binder::new(plan.schema())?;
        let key = |name: &str| {
            Ok((input.bind(&comparable(ident(name), &type_of(plan, name)?))?, name.to_owned()))
        };
        let keys = PhysicalGroupBy::new_single(names(keys).map(key).collect::<Result<_>>()?);
        let mut halves = Self {
            input: Binder::new(plan.schema())?,
            keys,
            aggregates: Vec::new(),
            filters: Vec::new(),
        };
        halves.add(&input, asked)?;
        Ok(halves)
    }

    fn add(&mut self, input: &Binder, asked: &[(Expr, String)]) -> Result<()> {
        let Binder { schema, properties, context } = input;
        for (expr, name) in asked {
            let own =
                LoweredAggregateBuilder::new(expr, schema, schema.as_arrow(), properties, context);
            let own = own.with_name(name).build().map_err(failed)?;
            self.aggregates.push(own.aggregate);
            self.filters.push(own.filter);
        }
        Ok(())
    }

    fn node(&self, mode: AggregateMode, keys: PhysicalGroupBy, input: Plan) -> Result<Plan> {
        let (aggregates, schema) = (self.aggregates.clone(), Arc::clone(self.input.schema.inner()));
        let node =
            AggregateExec::try_new(mode, keys, aggregates, self.filters.clone(), input, schema);
        Ok(Arc::new(node.map_err(failed)?))
    }

    fn first(&self, input: Plan) -> Result<Plan> {
        self.node(AggregateMode::Partial, self.keys.clone(), input)
    }

    /// The groups are dealt out to the partitions by that many of their first keys.
    fn second(&self, states: Plan, dealt_by: usize, partitions: usize) -> Result<Plan> {
        let keys = self.keys.as_final();
        if partitions == 1 || dealt_by == 0 {
            return self.node(AggregateMode::Final, keys, in_one_partition(states));
        }
        let states = repartitioned(
            states,
            Partitioning::Hash(keys.input_exprs()[..dealt_by].to_vec(), partitions),
        )?;
        self.node(AggregateMode::FinalPartitioned, keys, states)
    }
}
