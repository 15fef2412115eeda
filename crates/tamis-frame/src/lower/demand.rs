//! Finds what is wanted of each operation, from the result down, so that nothing is read, computed or
//! sorted in vain. Readers that ask the same rows for something get one node between them.

use std::collections::BTreeMap;

use foldhash::HashSet;
use tamis_expr::{Expr, col};
use tamis_run::{Error, Policy, Recovery, Result};

use super::group::Grouping;
use super::{distinct, rewrites, without_nan};
use crate::rows::{Op, Rows};
use crate::uncast::{Operand, Use};
use crate::value::{Kind, Value, next_id, substitute};
use crate::{Aggregate, Settings, SortKey, Statistic, Window};

/// What one reader, or all together, want of some rows.
#[derive(Clone)]
pub(crate) struct Demand {
    pub wanted: Vec<Value>,
    pub is_ordered: bool,
    /// Types come from a survey of each whole input, not from its start.
    pub is_exact: bool,
    /// No row after this many is needed.
    pub fetch: Option<u64>,
}

impl Demand {
    pub(crate) fn of_result<'a>(columns: impl Iterator<Item = &'a Value>, is_exact: bool) -> Self {
        let wanted: Vec<_> = columns.cloned().collect();
        // With no columns, all rows are alike.
        Self { is_ordered: !wanted.is_empty(), wanted, is_exact, fetch: None }
    }
}

pub(super) struct Node {
    pub rows: Rows,
    pub demand: Demand,
    /// The values that each reader wants.
    pub readers: Vec<Vec<Value>>,
    pub step: Step,
    pub inputs: Vec<Input>,
    /// What the step has to give.
    pub given: Vec<Value>,
    /// What is then computed row by row, each after its arguments.
    pub computed: Vec<Value>,
}

/// A node, and which of its readers this is.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub node: usize,
    pub reader: usize,
}

/// How a node makes its rows of its inputs.
pub(super) enum Step {
    /// By the operation of its rows.
    Operation,
    /// They are the input's, in which the first value of each pair has the name of the second.
    Same(Vec<(Value, Value)>),
    Filter(Expr),
    /// The first input's, if the second has none.
    Require(Error),
    Group(Grouping),
    /// One more column for each of these windows, or of these lookups, which are all alike.
    Pass(Vec<Value>),
}

/// Whatever a node reads has a lower key, so all of its readers are known when its turn comes. It is
/// the id of the last thing that the node needs, that of its rows, and that of its last own pass.
type Turn = (u64, u64, u64);

pub(super) struct Graph {
    /// The first is the result.
    pub nodes: Vec<Node>,
    /// The nodes, each before its inputs.
    pub order: Vec<usize>,
    /// What is ordered, compared or added, and how its types are found.
    pub uses: Vec<(Use, Policy)>,
    waiting: BTreeMap<Turn, usize>,
    /// Rows and values from this id on come from rewrites, and so are no uses of the user's.
    first_own: u64,
    has_limit: bool,
}

impl Graph {
    pub(super) fn of(rows: &Rows, demand: Demand, settings: &Settings) -> Result<Self> {
        let mut graph = Self {
            nodes: Vec::new(),
            order: Vec::new(),
            uses: Vec::new(),
            waiting: BTreeMap::new(),
            first_own: next_id(),
            has_limit: settings.memory_limit.is_some(),
        };
        graph.ask(rows, demand);
        while let Some(((.., last_pass), number)) = graph.waiting.pop_last() {
            graph.order.push(number);
            graph.decide(number, last_pass)?;
        }
        Ok(graph)
    }

    fn ask(&mut self, rows: &Rows, demand: Demand) -> Input {
        let wanted = distinct(&demand.wanted);
        let last = wanted.iter().map(|value| value.0.last_pass).fold(rows.0.id, u64::max);
        let last_own = wanted.iter().map(|value| value.last_pass_on(rows)).fold(0, u64::max);
        let node = *self.waiting.entry((last, rows.0.id, last_own)).or_insert(self.nodes.len());
        if let Some(Node { demand: all, .. }) = self.nodes.get_mut(node) {
            all.wanted.extend(demand.wanted);
            all.is_ordered |= demand.is_ordered;
            all.is_exact |= demand.is_exact;
            all.fetch = all.fetch.zip(demand.fetch).map(|(one, other)| one.max(other));
        } else {
            let (readers, inputs, given, computed) = Default::default();
            self.nodes.push(Node {
                rows: rows.clone(),
                demand,
                readers,
                step: Step::Operation,
                inputs,
                given,
                computed,
            });
        }
        self.nodes[node].readers.push(wanted);
        Input { node, reader: self.nodes[node].readers.len() - 1 }
    }

    fn decide(&mut self, number: usize, last_pass: u64) -> Result<()> {
        let Node { rows, demand, .. } = &mut self.nodes[number];
        demand.wanted = distinct(&demand.wanted);
        let (rows, demand) = (rows.clone(), demand.clone());
        let passes = self.passes_done_last(&rows, &demand.wanted, last_pass);
        let made: HashSet<_> = passes.iter().map(|value| value.0.id).collect();
        let is_due = |value: &Value| last_pass == 0 || made.contains(&value.0.last_own_pass);
        let (computed, given) = dependencies(&rows, &demand.wanted, is_due);
        let of_user = |value: &&Value| value.0.id < self.first_own;
        let mut uses: Vec<_> = computed.iter().filter(of_user).flat_map(Use::within).collect();
        uses.extend(given.iter().filter(of_user).filter_map(ordered_for).map(Use::ordered));
        if rows.0.id < self.first_own && passes.is_empty() {
            uses.extend(uses_of_operation(&rows, demand.is_ordered));
        }
        let policy =
            if demand.is_exact { Policy::SurveyWhole } else { Policy::Guess(Recovery::Report) };
        self.uses.extend(uses.into_iter().map(|usage| (usage, policy)));

        let below = Demand { wanted: given.clone(), ..demand };
        let (step, asked) = if passes.is_empty() {
            self.operation(&rows, below)?
        } else {
            self.pass(&rows, passes, below)?
        };
        let inputs = asked.into_iter().map(|(rows, demand)| self.ask(&rows, demand)).collect();
        let node = &mut self.nodes[number];
        (node.step, node.inputs, node.given, node.computed) = (step, inputs, given, computed);
        Ok(())
    }

    /// The pass with that id, and those like it that no other one needs.
    fn passes_done_last(&self, rows: &Rows, wanted: &[Value], last: u64) -> Vec<Value> {
        let (_, mut passes) = dependencies(rows, wanted, |value| value.0.last_own_pass > 0);
        passes.retain(|value| value.0.kind.is_pass() && value.0.home.is(rows));
        let Some(latest) = passes.iter().find(|value| value.0.id == last).cloned() else {
            return Vec::new();
        };
        let needs = |value: &Value| {
            let other = if let Kind::Lookup { other, .. } = &value.0.kind { other.0.id } else { 0 };
            value.0.kind.inputs().iter().map(|input| input.0.last_pass).fold(other, u64::max)
        };
        let needed = passes.iter().map(needs).fold(0, u64::max);
        passes.retain(|value| {
            value.0.id == last || (value.0.id > needed && are_alike(value, &latest))
        });
        passes
    }

    fn pass(&self, rows: &Rows, passes: Vec<Value>, demand: Demand) -> Result<Decision> {
        let made: HashSet<_> = passes.iter().map(Value::name).collect();
        let mut wanted: Vec<_> =
            demand.wanted.iter().filter(|own| !made.contains(own.name())).cloned().collect();
        if self.has_limit
            && let Some(same) = rewrites::rank_in_one_pass(&passes[0])?
        {
            wanted.push(same.clone());
            return Ok((
                Step::Same(vec![(same, passes[0].clone())]),
                vec![(rows.clone(), Demand { wanted, ..demand })],
            ));
        }
        wanted.extend(passes.iter().filter_map(Value::arguments).flatten().cloned());
        let own = Demand { wanted, fetch: None, ..demand };
        let asked = match &passes[0].0.kind {
            Kind::Lookup { other, other_keys, .. } => {
                let found = passes.iter().filter_map(|own| own.0.kind.inputs().pop());
                let wanted = other_keys.iter().chain(found).cloned().collect();
                let found = Demand { wanted, is_ordered: false, ..own.clone() };
                vec![(rows.clone(), own), (other.clone(), found)]
            }
            _ => vec![(rows.clone(), Demand { is_ordered: true, ..own })],
        };
        Ok((Step::Pass(passes), asked))
    }

    fn operation(&self, rows: &Rows, demand: Demand) -> Result<Decision> {
        let given = &demand.wanted;
        let of = |rows: &Rows, wanted: Vec<Value>, is_ordered: bool| {
            (rows.clone(), Demand { wanted, is_ordered, is_exact: demand.is_exact, fetch: None })
        };
        let with = |more: &[Value]| [given, more].concat();
        let same = |rows: Rows| (Step::Same(Vec::new()), vec![(rows, demand.clone())]);
        let renamed = |(rows, values): (Rows, Vec<Value>)| {
            let pairs = values.iter().cloned().zip(given.iter().cloned()).collect();
            (Step::Same(pairs), vec![(rows, Demand { wanted: values, ..demand.clone() })])
        };
        let is_ordered = demand.is_ordered;
        let asked = match &rows.0.op {
            Op::Scan(..) => Vec::new(),
            Op::Filter(input, mask) => {
                let mut leaves = Vec::new();
                let condition = inlined(mask, input, &mut leaves, &mut 64);
                let wanted = with(&leaves);
                return Ok(match &input.0.op {
                    Op::Sort(unsorted, keys)
                        if !wanted.iter().any(|value| value.0.home.is(input)) =>
                    {
                        same(rewrites::filter_before_sort(unsorted, keys, mask, input)?)
                    }
                    _ => (Step::Filter(condition), vec![of(input, wanted, is_ordered)]),
                });
            }
            Op::FirstOfEach(input, keys) => {
                let may_group = !is_ordered || self.has_limit;
                return Ok(
                    match rewrites::distinct_keys(input, keys, given)?.filter(|_| may_group) {
                        Some(groups) => renamed(groups),
                        None => same(rewrites::first_of_each(input, keys)?),
                    },
                );
            }
            Op::Sort(input, _) if !is_ordered => return Ok(same(input.clone())),
            Op::Sort(input, keys) => vec![of(input, with(&values_of(keys)), true)],
            &Op::Slice { ref input, offset, count } => {
                // Unless it has to read everything, a slice could stop before a guess is disproved.
                let is_exact =
                    demand.is_exact || !matches!(input.0.op, Op::Sort(..) | Op::Group { .. });
                let fetch = count.map(|count| count.saturating_add(offset));
                vec![(
                    input.clone(),
                    Demand { wanted: given.clone(), is_ordered: true, is_exact, fetch },
                )]
            }
            Op::Explode(input, list) => {
                let inherited = given.iter().filter(|value| !value.0.home.is(rows));
                vec![of(input, inherited.chain([list]).cloned().collect(), is_ordered)]
            }
            Op::Require { input, empty, error } => {
                let asked = vec![(input.clone(), demand.clone()), of(empty, Vec::new(), false)];
                return Ok((Step::Require(error.clone()), asked));
            }
            Op::Group { input, .. } => {
                if let Some(early) = rewrites::aggregate_before_join(rows, given, is_ordered)? {
                    return Ok(renamed(early));
                }
                let grouping = Grouping::of(rows, given, is_ordered, self.has_limit)?;
                let asked = of(input, grouping.wanted(), grouping.by_appearance);
                return Ok((Step::Group(grouping), vec![asked]));
            }
            Op::Join(join) => {
                let side = |number: usize| {
                    let own = given.iter().filter_map(|value| match (&value.0.kind, number) {
                        (Kind::Left(inner), 0) | (Kind::Right(inner), 1) => Some(inner),
                        _ => None,
                    });
                    of(
                        &join.sides[number],
                        own.chain(&join.keys[number]).cloned().collect(),
                        is_ordered,
                    )
                };
                vec![side(0), side(1)]
            }
            Op::Concat(parts) => {
                let part = |(number, rows)| {
                    let own = given.iter().filter_map(|value| stacked(value, number));
                    of(rows, own.cloned().collect(), is_ordered)
                };
                parts.iter().enumerate().map(part).collect()
            }
        };
        Ok((Step::Operation, asked))
    }
}

/// A step, and what it asks of its inputs.
type Decision = (Step, Vec<(Rows, Demand)>);

/// What a value of a concatenation is in one of its parts.
pub(super) fn stacked(value: &Value, part: usize) -> Option<&Value> {
    if let Kind::Stack(values) = &value.0.kind { values[part].as_ref() } else { None }
}

fn values_of(keys: &[SortKey]) -> Vec<Value> {
    keys.iter().map(|key| key.value.clone()).collect()
}

/// Whether one node can compute both.
fn are_alike(one: &Value, other: &Value) -> bool {
    let same = |one: &[Value], other: &[Value]| {
        one.iter().map(Value::name).eq(other.iter().map(Value::name))
    };
    match (&one.0.kind, &other.0.kind) {
        (
            Kind::Window { function, keys, .. },
            Kind::Window { function: its, keys: its_keys, .. },
        ) => {
            function == its
                && same(keys, its_keys)
                && !matches!(its, Window::Position | Window::Rank { .. })
        }
        (
            Kind::Lookup { keys, other, other_keys, .. },
            Kind::Lookup { keys: its_keys, other: its, other_keys: its_other_keys, .. },
        ) => other.is(its) && same(keys, its_keys) && same(other_keys, its_other_keys),
        _ => false,
    }
}

/// The row-wise values of `rows` that are due for `wanted`, each after its arguments, and the other
/// values that those need.
fn dependencies(
    rows: &Rows,
    wanted: &[Value],
    is_due: impl Fn(&Value) -> bool,
) -> (Vec<Value>, Vec<Value>) {
    let (mut computed, mut given, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    let mut stack: Vec<_> = wanted.iter().rev().map(|value| (value, false)).collect();
    while let Some((value, is_ready)) = stack.pop() {
        match &value.0.kind {
            _ if is_ready => computed.push(value.clone()),
            _ if !seen.insert(value.name()) => {}
            Kind::Apply(_, arguments) if value.0.home.is(rows) && is_due(value) => {
                // It comes off the stack again once its arguments have.
                stack.push((value, true));
                stack.extend(arguments.iter().rev().map(|argument| (argument, false)));
            }
            _ => given.push(value.clone()),
        }
    }
    (computed, given)
}

fn uses_of_operation(rows: &Rows, is_ordered: bool) -> Vec<Use> {
    match &rows.0.op {
        Op::Filter(input, mask) => {
            let (computed, _) = dependencies(input, std::slice::from_ref(mask), |_| true);
            // A sort below may be moved above, and is then no longer the user's.
            let sort =
                matches!(input.0.op, Op::Sort(..)).then(|| uses_of_operation(input, is_ordered));
            computed.iter().flat_map(Use::within).chain(sort.into_iter().flatten()).collect()
        }
        Op::Sort(_, keys) if is_ordered => values_of(keys).iter().map(Use::ordered).collect(),
        Op::Group { keys, sort: true, .. } if is_ordered => keys.iter().map(Use::ordered).collect(),
        Op::Join(join) if is_ordered && join.sort => {
            let both = |(left, right): (&Value, &Value)| {
                Use::Ordered([left, right].map(|key| Operand::Value(key.clone())).into())
            };
            join.keys[0].iter().zip(&join.keys[1]).map(both).collect()
        }
        _ => Vec::new(),
    }
}

/// The value whose order decides this one.
fn ordered_for(value: &Value) -> Option<&Value> {
    use Statistic::{Max, Min};
    match &value.0.kind {
        Kind::Aggregate { function: Aggregate::Min | Aggregate::Max, value, .. }
        | Kind::Window {
            function: Window::Rank { .. } | Window::Cumulative { statistic: Min | Max, .. },
            value,
            ..
        } => value.as_ref(),
        _ => None,
    }
}

/// A condition as one expression, so that a source can see what it compares. `leaves` gets what
/// it reads, and `room` bounds its size.
fn inlined(value: &Value, home: &Rows, leaves: &mut Vec<Value>, room: &mut usize) -> Expr {
    match &value.0.kind {
        Kind::Apply(expr, arguments) if value.0.home.is(home) && *room > 0 => {
            *room -= 1;
            without_nan(substitute(expr, &mut |number| match arguments.get(number) {
                Some(argument) => inlined(argument, home, leaves, room),
                None => col(number.to_string()),
            }))
        }
        _ => {
            leaves.push(value.clone());
            col(value.name())
        }
    }
}
