//! From rows and values to a pipeline or a DataFusion plan.
//!
//! Lowering asks each operation for just the values that are wanted of it, and for its order only
//! if that matters, so nothing is read or sorted in vain.

mod combine;
mod concat;
mod group;
mod in_order;
mod join;
mod relation;

use std::sync::Arc;

use datafusion::logical_expr::{LogicalPlan, ident};
use foldhash::HashSet;
use tamis_expr::{Expr, Function, col, with_stack};
use tamis_plan::{ExplodeOptions, Missing, Stage};
use tamis_run::{Combiner, Error, Pipeline, Policy, Recovery, Result, Run};

use crate::frame::NAME;
use crate::provider::{self, PlanSource};
use crate::rows::Op;
use crate::uncast::Use;
use crate::value::{Kind, fresh_name, substitute};
use crate::{Aggregate, Rows, Settings, SortKey, Statistic, Value, Window};
use group::Grouping;
pub(crate) use relation::{Fused, Relation};
use relation::{Key, Planned};

pub(crate) struct Lowering<'a> {
    pub run: &'a Run,
    pub settings: &'a Settings,
    /// Types come from a survey of each whole input, not from its start.
    pub is_exact: bool,
    /// Only the first rows are wanted, so a sort need not hold the rest.
    is_top_k: bool,
    /// Some scan's types are a guess, which the run may outgrow.
    pub has_guessed: bool,
    /// Plans that must have no rows, with the error if one has.
    pub checks: Vec<(LogicalPlan, Error)>,
    /// What is ordered, compared or added, and how its types are found.
    pub uses: Vec<(Use, Policy)>,
    /// Every fused scan, for `explain`.
    pub scans: Vec<Pipeline>,
    /// The first scan that leaves so few rows that it can start before they are wanted.
    pub combined: Option<Arc<provider::Partition>>,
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

fn with_keys(values: &[Value], keys: &[SortKey]) -> Vec<Value> {
    values.iter().chain(keys.iter().map(|key| &key.value)).cloned().collect()
}

fn without_nan(expr: Expr) -> Expr {
    expr.call(Function::NanToNull, [])
}

/// What must be computed on `rows` for `wanted`, each after its arguments, and what those need
/// that comes with the rows.
fn dependencies(rows: &Rows, wanted: &[Value]) -> (Vec<Value>, Vec<Value>) {
    let (mut computed, mut given, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    let mut stack: Vec<_> = wanted.iter().rev().map(|value| (value, false)).collect();
    while let Some((value, is_ready)) = stack.pop() {
        if is_ready {
            computed.push(value.clone());
            continue;
        }
        if !seen.insert(value.name()) {
            continue;
        }
        match value.arguments() {
            Some(arguments) if value.0.home.is(rows) => {
                // It comes off the stack again once its arguments have.
                stack.push((value, true));
                stack.extend(arguments.into_iter().rev().map(|argument| (argument, false)));
            }
            _ => given.push(value.clone()),
        }
    }
    (computed, given)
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

fn is_row_wise(value: &Value) -> bool {
    matches!(value.0.kind, Kind::Apply(..))
}

/// Moves forward what needs no window or lookup, so that it can stay in the scan.
fn row_wise_first(computed: Vec<Value>) -> Vec<Value> {
    let mut waiting = HashSet::default();
    let (first, later): (Vec<_>, Vec<_>) = computed.into_iter().partition(|value| {
        let waits = |argument: &Value| waiting.contains(argument.name());
        let is_free = is_row_wise(value) && !value.arguments().into_iter().flatten().any(waits);
        waiting.extend((!is_free).then(|| value.name().to_owned()));
        is_free
    });
    [first, later].concat()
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

impl<'a> Lowering<'a> {
    pub(crate) fn new(run: &'a Run, settings: &'a Settings, is_exact: bool) -> Self {
        Self {
            run,
            settings,
            is_exact,
            is_top_k: false,
            has_guessed: false,
            checks: Vec::new(),
            uses: Vec::new(),
            scans: Vec::new(),
            combined: None,
            json_text: Vec::new(),
        }
    }

    /// The rows with the `wanted` values as columns, and with their order if `is_ordered`.
    pub(crate) fn lower(
        &mut self,
        rows: &Rows,
        wanted: &[Value],
        is_ordered: bool,
    ) -> Result<Relation> {
        let wanted = distinct(wanted);
        let (computed, given) = dependencies(rows, &wanted);
        let has_window = computed.iter().any(|value| matches!(value.0.kind, Kind::Window { .. }));
        self.note(computed.iter().chain(&given).filter_map(ordered_for).map(Use::ordered));
        self.note(computed.iter().flat_map(Use::within));
        let mut relation = with_stack(|| self.operation(rows, &given, is_ordered || has_window))?;
        let computed = row_wise_first(computed);
        let needed_from = |first: usize| {
            let later = computed[first..].iter().filter_map(Value::arguments).flatten();
            wanted.iter().chain(later).map(Value::name).collect::<HashSet<_>>()
        };
        let mut done = 0;
        for values in computed.chunk_by(|a, b| is_row_wise(a) && is_row_wise(b)) {
            let (first, name) = (done, values[0].name());
            done += values.len();
            // A pipeline would otherwise hand over every column of its source.
            let still_needed = || {
                let needed = needed_from(first);
                let made = names(&given).chain(names(&computed[..first]));
                made.filter(|name| needed.contains(name)).collect::<Vec<_>>()
            };
            relation = match &values[0].0.kind {
                Kind::Window { function, value, keys } => {
                    let window = (*function, value.as_ref().map(Value::name));
                    self.window(relation.keep(still_needed().into_iter())?, window, keys, name)?
                }
                Kind::Lookup { keys, other, other_keys, value } => self.lookup(
                    (relation, &still_needed()),
                    keys,
                    (other, other_keys, value),
                    name,
                )?,
                _ => self.compute(relation, values, &needed_from(done))?,
            };
        }
        let relation = match relation {
            Relation::Fused(fused) => Relation::Fused(Fused { is_ordered, ..fused }),
            Relation::Planned(planned) if !is_ordered => {
                Relation::Planned(Planned { order: Vec::new(), ..planned })
            }
            ordered => ordered,
        };
        relation.keep(names(&wanted))
    }

    fn note(&mut self, uses: impl Iterator<Item = Use>) {
        let policy =
            if self.is_exact { Policy::SurveyWhole } else { Policy::Guess(Recovery::Report) };
        self.uses.extend(uses.map(|usage| (usage, policy)));
    }

    fn lower_to_plan(
        &mut self,
        rows: &Rows,
        wanted: &[Value],
        is_ordered: bool,
    ) -> Result<Planned> {
        let relation = self.lower(rows, wanted, is_ordered)?;
        self.planned(relation)
    }

    /// Whether so little is read that sharing DataFusion's work would cost more than it saves.
    pub(crate) fn is_small(&self) -> bool {
        let bytes = self.scans.iter().map(Pipeline::stored_bytes).sum::<Option<u64>>();
        let one_morsel = self.run.options().tuning.run_size.unwrap_or(2 << 20);
        bytes.is_some_and(|bytes| bytes < one_morsel as u64)
    }

    pub(crate) fn policy(&self, fused: &Fused) -> Policy {
        if fused.has_own_limit {
            Policy::SurveyNeeded
        } else if self.is_exact || fused.pipeline.has_limit() {
            Policy::SurveyWhole
        } else {
            Policy::Guess(Recovery::Report)
        }
    }

    pub(crate) fn planned(&mut self, relation: Relation) -> Result<Planned> {
        match relation {
            Relation::Planned(planned) => Ok(planned),
            Relation::Fused(fused) => self.scanned(fused, None),
        }
    }

    fn scanned(&mut self, fused: Fused, combiner: Option<Arc<dyn Combiner>>) -> Result<Planned> {
        let (row, policy) = (fused.is_ordered.then(|| fresh_name("row")), self.policy(&fused));
        self.scans.push(fused.pipeline.clone());
        let (bytes, is_combined) = (fused.bytes(), combiner.is_some());
        let (plan, is_guess, partition) =
            provider::scan(fused.pipeline, policy, combiner, row.as_deref(), self.run)?;
        self.has_guessed |= is_guess;
        self.json_text.extend_from_slice(&partition.json_text);
        self.combined = self.combined.take().or(is_combined.then_some(partition));
        Ok(Planned { plan, order: row.into_iter().map(Key::ascending).collect(), bytes })
    }

    /// The rows as their operation makes them, with the `given` values.
    fn operation(&mut self, rows: &Rows, given: &[Value], is_ordered: bool) -> Result<Relation> {
        Ok(match &rows.0.op {
            Op::Scan(pipeline) => {
                let columns = given.iter().filter_map(|value| match &value.0.kind {
                    Kind::Column { name, keeps_quotes: true, .. } => {
                        Some((value.name().to_owned(), col(name).call(Function::KeepQuotes, [])))
                    }
                    Kind::Column { name, .. } => {
                        Some((value.name().to_owned(), without_nan(col(name))))
                    }
                    _ => None,
                });
                let fused = Fused {
                    pipeline: pipeline.clone(),
                    is_ordered,
                    has_own_limit: pipeline.has_limit(),
                    share: 1.0,
                };
                fused.then(Stage::With(columns.collect()))
            }
            Op::Filter(input, mask) => {
                let (computed, _) = dependencies(input, std::slice::from_ref(mask));
                self.note(computed.iter().flat_map(Use::within));
                let mut leaves = Vec::new();
                let condition = inlined(mask, input, &mut leaves, &mut 64);
                self.filter(input, condition, &leaves, given, is_ordered)?
            }
            Op::FirstOfEach(input, keys)
                if !keys.is_empty()
                    && (!is_ordered || self.settings.memory_limit.is_some())
                    && names(given).all(|name| names(keys).any(|key| key == name)) =>
            {
                Relation::Planned(self.distinct_keys(input, keys, is_ordered)?)
            }
            Op::FirstOfEach(input, keys) => {
                let position = input.window(Window::Position, None, keys)?;
                self.filter(input, col(position.name()).eq(0), &[position], given, is_ordered)?
            }
            Op::Sort(input, keys) if is_ordered => {
                let unsorted = self.lower(input, &with_keys(given, keys), true)?;
                self.sort(unsorted, keys, given)?
            }
            Op::Sort(input, _) => self.lower(input, given, false)?,
            &Op::Slice { ref input, offset, count } => {
                // Unless it has to read everything, a slice could stop before a guess is disproved.
                let (was_exact, was_top_k) = (self.is_exact, self.is_top_k);
                self.is_top_k = count.is_some();
                self.is_exact |= !matches!(input.0.op, Op::Sort(..) | Op::Group { .. });
                let needed = count.map_or(u64::MAX, |count| count.saturating_add(offset));
                let top_k = self.top_k(input, given, needed).transpose();
                let relation = top_k.unwrap_or_else(|| self.lower(input, given, true));
                self.is_exact = was_exact;
                self.is_top_k = was_top_k;
                match relation? {
                    Relation::Fused(fused) => {
                        let share = if count.is_some() { 0.0 } else { fused.share };
                        Fused { share, is_ordered, ..fused }
                            .then(Stage::Limit { rows: count.unwrap_or(u64::MAX), offset })
                    }
                    Relation::Planned(planned) => {
                        let bytes = if count.is_some() { 0.0 } else { planned.bytes };
                        let sliced = planned.sorted()?.then(|plan| {
                            plan.limit(offset as usize, count.map(|count| count as usize))
                        })?;
                        Relation::Planned(Planned { bytes, ..sliced })
                    }
                }
            }
            Op::Explode(input, list) => self.explode(rows, input, list, given, is_ordered)?,
            Op::Require { input, empty, error } => {
                let check = self.lower_to_plan(empty, &[], false)?;
                self.checks.push((check.then(|plan| plan.limit(0, Some(1)))?.plan, error.clone()));
                self.lower(input, given, is_ordered)?
            }
            Op::Group { input, keys, sort, drops_nulls } => Relation::Planned(self.group(
                input,
                keys,
                Grouping { sort: *sort, drops_nulls: *drops_nulls },
                given,
                is_ordered,
            )?),
            Op::Combine { input, keys } => Relation::Planned(self.combine(input, keys, given)?),
            Op::Join(join) => self.join(join, given, is_ordered)?,
            Op::Concat(parts) => self.concat(parts, given, is_ordered)?,
        })
    }

    /// The rows of `input` where `condition`, which reads `leaves`, holds.
    fn filter(
        &mut self,
        input: &Rows,
        condition: Expr,
        leaves: &[Value],
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Relation> {
        let wanted = [given, leaves].concat();
        if let Op::Sort(unsorted, keys) = &input.0.op
            && !wanted.iter().any(|value| value.0.home.is(input))
        {
            if !is_ordered {
                return self.filter(unsorted, condition, leaves, given, false);
            }
            let kept = self.filter(unsorted, condition, leaves, &with_keys(given, keys), true)?;
            return self.sort(kept, keys, given);
        }
        let fused = match self.lower(input, &wanted, is_ordered)? {
            Relation::Fused(fused) => fused,
            Relation::Planned(planned) => {
                let name = fresh_name("mask");
                let stage = Stage::With(vec![(name.clone(), condition.clone() & true)]);
                if let Some(masked) =
                    planned.compute(vec![stage], &distinct(leaves), vec![name.clone()])?
                {
                    let masked = Planned { bytes: masked.bytes / 4.0, ..masked };
                    return masked.then(|plan| plan.filter(ident(name))).map(Relation::Planned);
                }
                self.as_source(planned)?
            }
        };
        Ok(Fused { share: fused.share / 4.0, ..fused }
            .then(Stage::Filter(condition, Missing::Raise)))
    }

    /// Only pipelines can explode.
    fn explode(
        &mut self,
        rows: &Rows,
        input: &Rows,
        list: &Value,
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Relation> {
        let (items, mut inherited): (Vec<_>, Vec<_>) =
            given.iter().cloned().partition(|value| value.0.home.is(rows));
        inherited.push(list.clone());
        let lowered = self.lower(input, &inherited, is_ordered)?;
        let fused = self.fused(lowered)?;
        let item =
            items.first().map_or_else(|| fresh_name(list.label()), |item| item.name().to_owned());
        let pipeline = fused.pipeline | Stage::With(vec![(item.clone(), col(list.name()))]);
        Ok(Fused { pipeline, ..fused }.then(Stage::Explode(
            item,
            ExplodeOptions::default(),
            Missing::Raise,
        )))
    }

    fn fused(&self, relation: Relation) -> Result<Fused> {
        match relation {
            Relation::Fused(fused) => Ok(fused),
            Relation::Planned(planned) => self.as_source(planned),
        }
    }

    fn as_source(&self, planned: Planned) -> Result<Fused> {
        let Planned { plan, bytes, .. } = planned.sorted()?;
        let source = PlanSource {
            name: NAME.into(),
            bytes: bytes as u64,
            plan: Arc::new(move |_| Ok(plan.clone())),
            settings: self.settings.clone(),
            is_small: self.is_small(),
        };
        Ok(Fused { pipeline: source.into(), is_ordered: true, has_own_limit: false, share: 1.0 })
    }

    /// Adds consecutive row-wise values, of which only those that are `needed` must come out.
    fn compute(
        &self,
        relation: Relation,
        values: &[Value],
        needed: &HashSet<&str>,
    ) -> Result<Relation> {
        let stages = values.iter().filter_map(|value| {
            let Kind::Apply(expr, arguments) = &value.0.kind else { return None };
            let mut argument = |number: usize| col(arguments.get(number).map_or("", Value::name));
            Some(Stage::With(vec![(
                value.name().to_owned(),
                without_nan(substitute(expr, &mut argument)),
            )]))
        });
        let fused = match relation {
            Relation::Fused(fused) => fused,
            Relation::Planned(planned) => {
                let own: HashSet<_> = names(values).collect();
                let arguments = values.iter().filter_map(Value::arguments).flatten();
                let inputs = distinct(arguments.filter(|value| !own.contains(value.name())));
                let outputs = names(values).filter(|name| needed.contains(name)).map(str::to_owned);
                match planned.compute(stages.clone().collect(), &inputs, outputs.collect())? {
                    Some(computed) => return Ok(Relation::Planned(computed)),
                    None => self.as_source(planned)?,
                }
            }
        };
        let pipeline = stages.fold(fused.pipeline, |pipeline, stage| pipeline | stage);
        Ok(Relation::Fused(Fused { pipeline, ..fused }))
    }
}
