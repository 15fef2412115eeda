//! Joins and lookups.

use arrow::datatypes::DataType;
use datafusion::common::{Column, NullEquality};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{Expr, JoinType, cast, ident, lit};
use tamis_run::Result;

use super::in_order::ordered_relation;
use super::relation::{Key, Planned, common_type};
use super::{Lowering, Relation, names};
use crate::long_text::long_type;
use crate::ordered::{Joined, Taken};
use crate::rows::Join;
use crate::uncast::{Operand, Use};
use crate::value::{Kind, fresh_name};
use crate::{How, Rows, Value};

fn key_type(left: &DataType, right: &DataType, label: &str) -> Result<DataType> {
    let shared = common_type(left, right, "merge on", label)?;
    Ok(if shared == DataType::Null { DataType::Boolean } else { shared })
}

/// Joins on keys of one type each, and returns the names that each side's keys have. The two
/// sides must have no other column in common.
fn joined(
    mut sides: [Planned; 2],
    keys: [Vec<String>; 2],
    label: impl Fn(usize) -> String,
    kind: JoinType,
) -> Result<(Planned, [Vec<String>; 2])> {
    let types = keys[0].iter().zip(&keys[1]).enumerate().map(|(at, (left, right))| {
        key_type(&sides[0].type_of(left)?, &sides[1].type_of(right)?, &label(at))
    });
    let types = types.collect::<Result<Vec<_>>>()?;
    let on = [0, 1].map(|_| (0..types.len().max(1)).map(|_| fresh_name("key")).collect::<Vec<_>>());
    for ((side, keys), on) in sides.iter_mut().zip(keys).zip(&on) {
        // With no key, every row matches every other.
        let keys = keys
            .iter()
            .zip(&types)
            .map(|(key, to)| cast(ident(key), long_type(to)))
            .chain([lit(true)]);
        *side = side.clone().with(keys.zip(on).map(|(key, name)| key.alias(name)))?;
    }
    let columns = |side: usize| on[side].iter().map(Column::new_unqualified).collect::<Vec<_>>();
    let ([left, right], mut pairs) = (sides, (columns(0), columns(1)));
    let bytes = left.bytes.max(right.bytes);
    // DataFusion holds its left side in memory.
    let (held, streamed, kind) = match left.bytes < right.bytes {
        true => (left, right, kind),
        false => {
            pairs = (pairs.1, pairs.0);
            (right, left, kind.swap())
        }
    };
    let plan = held
        .then(|plan| {
            plan.join_detailed(streamed.plan, kind, pairs, None, NullEquality::NullEqualsNull)
        })?
        .plan;
    Ok((Planned { plan, order: Vec::new(), bytes }, on))
}

/// Only `columns`, and `keys` and the order under new names, which it returns for the keys.
fn renamed(
    planned: Planned,
    mut columns: Vec<Expr>,
    keys: &[Value],
) -> Result<(Planned, Vec<String>)> {
    let mut rename = |name: &str| {
        let new = fresh_name("side");
        columns.push(ident(name).alias(&new));
        new
    };
    let keys = names(keys).map(&mut rename).collect();
    let order = planned
        .order
        .iter()
        .map(|key| Key { column: rename(&key.column), ..key.clone() })
        .collect();
    Ok((Planned { order, ..planned.project(columns)? }, keys))
}

impl Lowering<'_> {
    /// Whether the right side can be held while the left goes by as a pipeline.
    fn can_pass_through(&self, [left, right]: &[Relation; 2]) -> bool {
        self.settings.memory_limit.is_none()
            && matches!(left, Relation::Fused(_))
            && right.bytes() <= left.bytes()
    }

    fn passed_through(
        &mut self,
        [left, right]: [Relation; 2],
        keys: [&[Value]; 2],
        keeps_unmatched: bool,
        columns: Vec<(&str, Taken)>,
    ) -> Result<Relation> {
        let (bytes, sides) = (left.bytes(), [self.input(left)?, self.input(right)?]);
        let keys = keys[0].iter().zip(keys[1]).map(|(left, right)| {
            let types = (sides[0].type_of(left.name())?, sides[1].type_of(right.name())?);
            let names = [left, right].map(|key| key.name().to_owned());
            Ok((names, key_type(types.0, types.1, left.label())?))
        });
        let keys = keys.collect::<Result<_>>()?;
        Ok(ordered_relation(Joined::new(sides, keys, keeps_unmatched, columns)?, bytes))
    }

    pub(super) fn join(
        &mut self,
        join: &Join,
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Relation> {
        if is_ordered && join.sort {
            let pairs = join.keys[0].iter().zip(&join.keys[1]);
            self.note(pairs.map(|(left, right)| {
                Use::Ordered(vec![Operand::Value(left.clone()), Operand::Value(right.clone())])
            }));
        }
        let own = |number: usize| {
            given.iter().filter_map(move |value| match (&value.0.kind, number) {
                (Kind::Left(inner), 0) | (Kind::Right(inner), 1) => Some((inner, value.name())),
                _ => None,
            })
        };
        let mut side = |number: usize| {
            let wanted = own(number).map(|(inner, _)| inner).chain(&join.keys[number]);
            self.lower(&join.sides[number], &wanted.cloned().collect::<Vec<_>>(), is_ordered)
        };
        let sides = [side(0)?, side(1)?];
        let follows_left = !join.sort && !matches!(join.how, How::Right | How::Outer);
        if is_ordered && follows_left && self.can_pass_through(&sides) {
            let columns = given.iter().map(|value| {
                let taken = match &value.0.kind {
                    Kind::Left(inner) => Taken::Left(inner.name().to_owned()),
                    Kind::Right(inner) => Taken::Right(inner.name().to_owned()),
                    Kind::Key(number) => Taken::Key(*number),
                    _ => unreachable!("a join has no other values"),
                };
                (value.name(), taken)
            });
            let keys = [&join.keys[0][..], &join.keys[1]];
            return self.passed_through(sides, keys, join.how == How::Left, columns.collect());
        }
        let mut side = |number: usize, relation: Relation| {
            let columns = own(number).map(|(inner, name)| ident(inner.name()).alias(name));
            renamed(self.planned(relation)?, columns.collect(), &join.keys[number])
        };
        let [left, right] = sides;
        let ((left, left_keys), (right, right_keys)) = (side(0, left)?, side(1, right)?);
        let mut order = match join.how {
            How::Right => [right.order.clone(), left.order.clone()].concat(),
            _ => [left.order.clone(), right.order.clone()].concat(),
        };
        let kind = match join.how {
            How::Inner | How::Cross => JoinType::Inner,
            How::Left => JoinType::Left,
            How::Right => JoinType::Right,
            How::Outer => JoinType::Full,
        };
        let (planned, [left, right]) = joined(
            [left, right],
            [left_keys, right_keys],
            |at| join.keys[0][at].label().to_owned(),
            kind,
        )?;
        let key = |at: usize| match join.how {
            How::Outer => coalesce(vec![ident(&left[at]), ident(&right[at])]),
            How::Right => ident(&right[at]),
            _ => ident(&left[at]),
        };
        let keys = given.iter().filter_map(|value| {
            if let Kind::Key(at) = value.0.kind { Some(key(at).alias(value.name())) } else { None }
        });
        let mut columns: Vec<_> = keys.collect();
        if is_ordered && (join.sort || join.how == How::Outer) {
            let sorted: Vec<_> =
                join.keys[0].iter().map(|_| Key::ascending(fresh_name("order"))).collect();
            columns.extend(sorted.iter().enumerate().map(|(at, by)| key(at).alias(&by.column)));
            order.splice(..0, sorted);
        }
        Ok(Relation::Planned(Planned { order, ..planned.with(columns)? }))
    }

    /// Of `relation`'s columns, only those that are `kept` come out.
    pub(super) fn lookup(
        &mut self,
        (relation, kept): (Relation, &[&str]),
        keys: &[Value],
        (other, other_keys, value): (&Rows, &[Value], &Value),
        name: &str,
    ) -> Result<Relation> {
        let wanted = [other_keys, std::slice::from_ref(value)].concat();
        let sides = [relation.keep(kept.iter().copied())?, self.lower(other, &wanted, false)?];
        if self.can_pass_through(&sides) {
            let own = kept.iter().map(|name| (*name, Taken::Left((*name).to_owned())));
            let columns = own.chain([(name, Taken::Right(value.name().to_owned()))]).collect();
            return self.passed_through(sides, [keys, other_keys], true, columns);
        }
        let [own, found] = sides;
        let (own, found) = (self.planned(own)?, self.planned(found)?);
        let (found, found_keys) =
            renamed(found, vec![ident(value.name()).alias(name)], other_keys)?;
        let (order, bytes, own_keys) =
            (own.order.clone(), own.bytes, names(keys).map(str::to_owned).collect());
        let (planned, _) = joined(
            [own, found],
            [own_keys, found_keys],
            |at| keys[at].label().to_owned(),
            JoinType::Left,
        )?;
        Ok(Relation::Planned(Planned { order, bytes, ..planned }))
    }
}
