//! Joins and lookups, on DataFusion's hash join or, under a memory limit, its merge join.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion::common::NullEquality;
use datafusion::logical_expr::{Expr, JoinType, cast, ident, lit, when};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use foldhash::HashSet;
use tamis_run::Result;

use super::aggregates::comparable;
use super::demand::Node;
use super::relation::{positioned, projected, sorted, type_of};
use super::{Demand, Lowering, Relation, in_one_partition};
use crate::combiners::with_join_keys;
use crate::long_text::long_type;
use crate::operators::{self, Gathered, Key, Plan};
use crate::rows::Join;
use crate::session::failed;
use crate::types::key_type;
use crate::value::{Kind, Value, fresh_name};
use crate::{How, Window};

struct Joining<'a> {
    keys: [&'a [Value]; 2],
    how: How,
    /// The rows are in the order of their keys.
    sort: bool,
    /// The right side is one row at most, which is held whatever the limit.
    is_scalar: bool,
    /// It is a lookup whose one key, on the right side, is a row's position.
    is_by_position: bool,
    /// The result's.
    columns: Vec<(&'a str, Taken<'a>)>,
}

enum Taken<'a> {
    FromSide(usize, &'a Value),
    Key(usize),
}

/// One input of a join, with names that the other does not have.
struct Side {
    plan: Plan,
    keys: Vec<String>,
}

impl Side {
    fn has_integer_key(&self) -> bool {
        self.plan.schema().field(0).data_type() == &DataType::Int64
    }
}

fn is_position(value: &Value) -> bool {
    matches!(&value.0.kind, Kind::Window { function: Window::Position, keys, .. } if keys.is_empty())
}

impl Lowering {
    pub(super) fn join(
        &mut self,
        join: &Join,
        node: &Node,
        sides: [Relation; 2],
    ) -> Result<Relation> {
        let columns = node.given.iter().map(|value| {
            let taken = match &value.0.kind {
                Kind::Left(inner) => Taken::FromSide(0, inner),
                Kind::Right(inner) => Taken::FromSide(1, inner),
                Kind::Key(number) => Taken::Key(*number),
                _ => unreachable!("a join has no other values"),
            };
            (value.name(), taken)
        });
        let (keys, sort) =
            ([&join.keys[0][..], &join.keys[1]], join.sort || join.how == How::Outer);
        let (how, columns) = (join.how, columns.collect());
        let joining = Joining { keys, how, sort, is_scalar: false, is_by_position: false, columns };
        self.joined(&joining, sides, &node.demand)
    }

    /// They have the same keys, and look in the same rows.
    pub(super) fn lookups(
        &mut self,
        node: &Node,
        lookups: &[Value],
        sides: [Relation; 2],
    ) -> Result<Relation> {
        let Kind::Lookup { keys, other_keys, .. } = &lookups[0].0.kind else {
            unreachable!("it is a lookup")
        };
        let made: HashSet<_> = lookups.iter().map(Value::name).collect();
        let columns = node.given.iter().map(|given| match &given.0.kind {
            Kind::Lookup { value, .. } if made.contains(given.name()) => {
                (given.name(), Taken::FromSide(1, value))
            }
            _ => (given.name(), Taken::FromSide(0, given)),
        });
        let (is_scalar, columns) = (keys.is_empty(), columns.collect());
        let is_by_position = matches!(&other_keys[..], [key] if is_position(key));
        let keys = [&keys[..], &other_keys[..]];
        let joining =
            Joining { keys, how: How::Left, sort: false, is_scalar, is_by_position, columns };
        self.joined(&joining, sides, &node.demand)
    }

    fn joined(
        &mut self,
        joining: &Joining,
        [left, right]: [Relation; 2],
        demand: &Demand,
    ) -> Result<Relation> {
        let (bytes, is_left_smaller) = (left.bytes.max(right.bytes), left.bytes < right.bytes);
        let plans = [self.long_plan(left)?, self.long_plan(right)?];
        let mut sides = [joining.side(0, &plans)?, joining.side(1, &plans)?];
        let merges = self.executor.limit().is_some() && !joining.is_scalar;
        if joining.is_by_position && !merges && sides.iter().all(Side::has_integer_key) {
            let [left, right] = sides.map(|side| side.plan);
            let gathered = Gathered::new(&left.schema(), right.schema());
            return Ok(Relation::of_plan(operators::node(gathered, [left, right]), bytes));
        }
        // pandas' order is that of the side that it goes through, and then that of the other.
        let leading = usize::from(joining.how == How::Right);
        let needs_sort = demand.is_ordered && (joining.sort || merges);
        let mut order = Vec::new();
        for side in [leading, 1 - leading] {
            // A hash join keeps its probe side's unmatched rows in place only if it knows of an order.
            if needs_sort || (demand.is_ordered && side == leading) {
                let (plan, position) = positioned(Arc::clone(&sides[side].plan))?;
                sides[side].plan = plan;
                order.extend(needs_sort.then_some(position));
            }
        }
        let kind = match joining.how {
            How::Inner | How::Cross => JoinType::Inner,
            How::Left => JoinType::Left,
            How::Right => JoinType::Right,
            How::Outer => JoinType::Full,
        };
        let [left, right] = &sides;
        let follows = joining.is_scalar || (demand.is_ordered && !needs_sort);
        let plan = if merges {
            merge_join(left, right, kind)?
        } else if (follows && leading == 1) || (!follows && is_left_smaller) {
            hash_join(left, right, kind)?
        } else {
            hash_join(right, left, kind.swap())?
        };

        let key = |at: usize| match (joining.how, ident(&left.keys[at]), ident(&right.keys[at])) {
            (How::Outer, left, right) => {
                when(left.clone().is_not_null(), left).otherwise(right).map_err(failed)
            }
            (How::Right, _, right) => Ok(right),
            (_, left, _) => Ok(left),
        };
        let column = |(name, taken): &(&str, Taken)| match taken {
            Taken::FromSide(..) => Ok((ident(*name), (*name).to_owned())),
            Taken::Key(at) => Ok((key(*at)?, (*name).to_owned())),
        };
        let mut columns = joining.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        columns.extend(order.iter().map(|position| (ident(position), position.clone())));
        for at in (0..joining.keys[0].len()).rev().filter(|_| needs_sort && joining.sort) {
            order.insert(0, fresh_name("order"));
            columns.push((key(at)?, order[0].clone()));
        }
        let keys: Vec<_> = order.iter().map(Key::ascending).collect();
        let is_kept = |name: &str| !order.iter().any(|own| own == name);
        Ok(Relation::of_plan(
            sorted(projected(&plan, columns)?, &keys, is_kept, demand.fetch)?,
            bytes,
        ))
    }
}

impl Joining<'_> {
    /// The side's columns under the result's names, and its keys in the types that both sides share.
    fn side(&self, side: usize, plans: &[Plan; 2]) -> Result<Side> {
        let key = |at: usize| {
            let type_on = |side: usize| type_of(&plans[side], self.keys[side][at].name());
            let shared = key_type(&type_on(0)?, &type_on(1)?, self.keys[0][at].label())?;
            Ok(comparable(cast(ident(self.keys[side][at].name()), long_type(&shared)), &shared))
        };
        let mut keys = (0..self.keys[side].len()).map(key).collect::<Result<Vec<Expr>>>()?;
        // With no key, every row matches every other.
        keys.extend(keys.is_empty().then(|| lit(0)));
        let names: Vec<_> = keys.iter().map(|_| fresh_name("key")).collect();
        let own = self.columns.iter().filter_map(|(name, taken)| match taken {
            Taken::FromSide(from, value) if *from == side => {
                Some((ident(value.name()), (*name).to_owned()))
            }
            _ => None,
        });
        let plan = projected(&plans[side], keys.into_iter().zip(names.clone()).chain(own))?;
        Ok(Side { plan, keys: names })
    }
}

fn on(left: &Side, right: &Side) -> Vec<(PhysicalExprRef, PhysicalExprRef)> {
    let column =
        |side: &Side, at: usize| Arc::new(Column::new(&side.keys[at], at)) as PhysicalExprRef;
    (0..left.keys.len()).map(|at| (column(left, at), column(right, at))).collect()
}

/// It holds `build` in memory, and keeps the order of `probe`.
fn hash_join(build: &Side, probe: &Side, kind: JoinType) -> Result<Plan> {
    let [held, probing] = [build, probe].map(|side| Arc::clone(&side.plan));
    let [held, probing] = match kind {
        JoinType::Inner | JoinType::Left => with_join_keys(held, probing),
        _ => [held, probing],
    };
    let join = HashJoinExec::try_new(
        in_one_partition(held),
        probing,
        on(build, probe),
        None,
        &kind,
        None,
        PartitionMode::CollectLeft,
        NullEquality::NullEqualsNull,
        false,
    );
    Ok(Arc::new(join.map_err(failed)?))
}

fn merge_join(left: &Side, right: &Side, kind: JoinType) -> Result<Plan> {
    let in_order = |side: &Side| {
        sorted(
            Arc::clone(&side.plan),
            &Vec::from_iter(side.keys.iter().map(Key::ascending)),
            |_| true,
            None,
        )
    };
    let options = vec![SortOptions::new(false, false); left.keys.len()];
    let (equal, on) = (NullEquality::NullEqualsNull, on(left, right));
    let join = SortMergeJoinExec::try_new(
        in_order(left)?,
        in_order(right)?,
        on,
        None,
        kind,
        options,
        equal,
    );
    Ok(Arc::new(join.map_err(failed)?))
}
