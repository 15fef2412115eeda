//! From rows and values to a pipeline, or to one physical plan.
//!
//! Rows whose order is needed are one partition, and in that order, so nothing is ever sorted back.

mod aggregates;
mod demand;
mod group;
mod join;
mod outline;
mod relation;
mod rewrites;
mod window;

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use foldhash::{HashMap, HashSet};
use tamis_expr::{Expr, Function, col};
use tamis_plan::{ExplodeOptions, Missing, Stage};
use tamis_run::{Error, Pipeline, Policy, Result};

use crate::executor::Executor;
use crate::operators::{Concatenated, Key, Plan, SharedInput, USUAL_ROW_BYTES, node};
use crate::rows::{Op, Rows};
use crate::types::stacked_type;
use crate::uncast::Use;
use crate::value::{Kind, Value, fresh_name, substitute};

pub(crate) use aggregates::aggregate_type;
pub(crate) use demand::Demand;
use demand::{Graph, Node, Step, stacked};
pub(crate) use outline::outline;
pub(crate) use relation::{Relation, Start};
use relation::{sorted, type_of};

pub(crate) struct Lowering {
    pub executor: Arc<Executor>,
    /// Some scan's types are a guess, which the run may outgrow.
    pub has_guessed: bool,
    /// Plans that must have no rows, with the error if one has.
    pub checks: Vec<(Plan, Error)>,
    /// What is ordered, compared or added, and how its types are found.
    pub uses: Vec<(Use, Policy)>,
    /// Every fused scan, for `explain`.
    pub scans: Vec<Pipeline>,
    /// The paths of the scans' values that are JSON text.
    pub json_text: Vec<String>,
}

fn names(values: &[Value]) -> impl Iterator<Item = &str> {
    values.iter().map(Value::name)
}

pub(crate) fn distinct<'v>(values: impl IntoIterator<Item = &'v Value>) -> Vec<Value> {
    let mut seen = HashSet::default();
    values.into_iter().filter(|value| seen.insert(value.name())).cloned().collect()
}

fn without_nan(expr: Expr) -> Expr {
    expr.call(Function::NanToNull, [])
}

/// The stages that compute these values, each of which comes after its arguments. There is one for
/// each step of the longest chain.
pub(crate) fn row_wise(values: &[Value]) -> Vec<Stage> {
    let (mut stages, mut stage_of) = (Vec::<Vec<_>>::new(), HashMap::default());
    for value in values {
        let Kind::Apply(expr, arguments) = &value.0.kind else { continue };
        let stage = names(arguments)
            .filter_map(|name| stage_of.get(name))
            .map(|own| own + 1)
            .max()
            .unwrap_or(0);
        stage_of.insert(value.name(), stage);
        stages.resize_with(stages.len().max(stage + 1), Vec::new);
        let mut argument = |number: usize| col(arguments.get(number).map_or("", Value::name));
        stages[stage].push((value.name().to_owned(), without_nan(substitute(expr, &mut argument))));
    }
    stages.into_iter().map(Stage::With).collect()
}

fn in_one_partition(plan: Plan) -> Plan {
    match plan.output_partitioning().partition_count() {
        1 => plan,
        _ => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}

impl Lowering {
    pub(crate) fn new(executor: &Arc<Executor>) -> Self {
        let (checks, uses, scans, json_text) = Default::default();
        Self { executor: Arc::clone(executor), has_guessed: false, checks, uses, scans, json_text }
    }

    /// The rows with the wanted values as columns.
    pub(crate) fn lower(&mut self, rows: &Rows, demand: Demand) -> Result<Relation> {
        let Graph { nodes, order, uses, .. } = Graph::of(rows, demand, &self.executor.settings)?;
        self.uses = uses;
        let bytes = nodes.iter().filter_map(|node| match (&node.step, &node.rows.0.op) {
            (Step::Operation, Op::Scan(pipeline, _)) => {
                let in_memory = pipeline.rows_in_memory().map(|rows| rows * USUAL_ROW_BYTES);
                Some(in_memory.or_else(|| pipeline.stored_bytes()))
            }
            _ => None,
        });
        let one_morsel = self.executor.run.options().tuning.run_size.unwrap_or(2 << 20);
        self.executor
            .set_small(bytes.sum::<Option<u64>>().is_some_and(|bytes| bytes < one_morsel as u64));

        let mut lowered = HashMap::<(usize, usize), Relation>::default();
        for &number in order.iter().rev() {
            let node = &nodes[number];
            let inputs =
                node.inputs.iter().filter_map(|input| lowered.remove(&(input.node, input.reader)));
            let relation = self.step(node, inputs.collect())?.then(row_wise(&node.computed));
            let for_readers =
                self.shared(relation.keep(names(&node.demand.wanted)), node, number)?;
            lowered.extend(
                for_readers.into_iter().enumerate().map(|(reader, own)| ((number, reader), own)),
            );
        }
        Ok(lowered.remove(&(0, 0)).expect("the result has one reader"))
    }

    /// The relation as each of the node's readers gets it.
    fn shared(&mut self, relation: Relation, node: &Node, number: usize) -> Result<Vec<Relation>> {
        if node.readers.len() == 1 {
            return Ok(vec![relation]);
        }
        let (bytes, plan) = (relation.bytes, self.plan(relation)?);
        let places: HashMap<_, _> = names(&node.demand.wanted).zip(0..).collect();
        let columns =
            node.readers.iter().map(|wanted| names(wanted).map(|name| places[name]).collect());
        let readers = SharedInput::readers(number, plan, columns.collect())?;
        Ok(readers.into_iter().map(|plan| Relation::of_plan(plan, bytes)).collect())
    }

    /// The node's rows with at least its given values.
    fn step(&mut self, node: &Node, mut inputs: Vec<Relation>) -> Result<Relation> {
        if let Step::Operation = node.step {
            return self.operation(node, inputs);
        }
        let (input, second) = (inputs.remove(0), inputs.pop());
        Ok(match (&node.step, second) {
            (Step::Same(pairs), _) if !pairs.is_empty() => {
                let pairs =
                    pairs.iter().map(|(own, given)| (given.name().to_owned(), col(own.name())));
                input.then([Stage::With(pairs.collect())])
            }
            (Step::Filter(condition), _) => {
                input.then([Stage::Filter(condition.clone(), Missing::Raise)]).scaled(0.25)
            }
            (Step::Require(error), Some(empty)) => {
                let check = self.plan(empty)?;
                self.checks.push((check, error.clone()));
                input
            }
            (Step::Group(grouping), _) => self.group(grouping, input, &node.demand)?,
            (Step::Pass(lookups), Some(other)) => self.lookups(node, lookups, [input, other])?,
            (Step::Pass(windows), None) => self.windows(windows, input, &node.demand)?,
            _ => input,
        })
    }

    fn operation(&mut self, node: &Node, mut inputs: Vec<Relation>) -> Result<Relation> {
        let Node { rows, given, demand, .. } = node;
        Ok(match &rows.0.op {
            Op::Scan(pipeline, kept) => {
                let settings = &self.executor.settings;
                // Only files are known to give the same rows each time.
                let pipeline = match settings.keeps_nothing || pipeline.stored_bytes().is_none() {
                    true => pipeline.clone(),
                    false => pipeline.keeping(kept, settings.memory() / 4),
                };
                Relation::of_scan(pipeline, demand.is_exact)
                    .then([Stage::With(given.iter().filter_map(read).collect())])
            }
            Op::Sort(_, keys) => {
                let key = |key: &crate::SortKey| Key {
                    column: key.value.name().to_owned(),
                    options: SortOptions::new(!key.ascending, key.nulls_first),
                };
                let (keys, kept): (Vec<_>, HashSet<_>) =
                    (keys.iter().map(key).collect(), names(given).collect());
                let (bytes, input) = (inputs[0].bytes, self.plan(inputs.remove(0))?);
                Relation::of_plan(
                    sorted(input, &keys, |name| kept.contains(name), demand.fetch)?,
                    bytes,
                )
            }
            &Op::Slice { offset, count, .. } => {
                let input = inputs.remove(0).scaled(if count.is_some() { 0.0 } else { 1.0 });
                if let Start::Scan { .. } = input.start {
                    return Ok(
                        input.then([Stage::Limit { rows: count.unwrap_or(u64::MAX), offset }])
                    );
                }
                let (bytes, plan) = (input.bytes, in_one_partition(self.plan(input)?));
                let limit =
                    GlobalLimitExec::new(plan, offset as usize, count.map(|count| count as usize));
                Relation::of_plan(Arc::new(limit), bytes)
            }
            Op::Explode(_, list) => {
                let item = given.iter().find(|value| value.0.home.is(rows));
                let item =
                    item.map_or_else(|| fresh_name(list.label()), |item| item.name().to_owned());
                self.as_pipeline(inputs.remove(0)).then([
                    Stage::With(vec![(item.clone(), col(list.name()))]),
                    Stage::Explode(item, ExplodeOptions::default(), Missing::Raise),
                ])
            }
            Op::Join(join) => {
                let left = inputs.remove(0);
                self.join(join, node, [left, inputs.remove(0)])?
            }
            Op::Concat(_) => self.concat(given, inputs)?,
            Op::Filter(..) | Op::FirstOfEach(..) | Op::Require { .. } | Op::Group { .. } => {
                unreachable!("they have steps of their own")
            }
        })
    }

    fn concat(&mut self, given: &[Value], inputs: Vec<Relation>) -> Result<Relation> {
        let bytes = inputs.iter().map(|input| input.bytes).sum();
        let parts = inputs.into_iter().map(|input| self.plan(input)).collect::<Result<Vec<_>>>()?;
        let type_in_all = |value: &Value| {
            let own = parts
                .iter()
                .enumerate()
                .filter_map(|(part, plan)| Some(type_of(plan, stacked(value, part)?.name())));
            stacked_type(own, value.label())
        };
        let types = given.iter().map(type_in_all).collect::<Result<Vec<_>>>()?;
        let places = parts.iter().enumerate().map(|(part, plan)| {
            let schema = plan.schema();
            given.iter().map(|value| schema.index_of(stacked(value, part)?.name()).ok()).collect()
        });
        let concatenated = Concatenated::new(places.collect(), names(given).zip(&types));
        Ok(Relation::of_plan(node(concatenated, parts), bytes))
    }
}

/// A column of a scan, under its value's name.
fn read(value: &Value) -> Option<(String, Expr)> {
    let Kind::Column { name, keeps_quotes, .. } = &value.0.kind else { return None };
    let function = if *keeps_quotes { Function::KeepQuotes } else { Function::NanToNull };
    Some((value.name().to_owned(), col(name).call(function, [])))
}
