//! Operations on several sets of rows: joins, lookups and concatenation.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, NullEquality, ScalarValue};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{
    ColumnarValue, Expr, JoinType, Volatility, cast, create_udf, ident, lit,
};
use tamis_run::Result;

use super::relation::{Key, Planned, common_type};
use super::{Lowering, Relation, names};
use crate::rows::Join;
use crate::session::failed;
use crate::value::{Kind, fresh_name};
use crate::{How, Rows, Value};

/// Joins on keys of one type each, and returns the names that each side's keys have. The two
/// sides must have no other column in common.
fn joined(
    mut sides: [Planned; 2],
    keys: [Vec<String>; 2],
    label: impl Fn(usize) -> String,
    kind: JoinType,
) -> Result<(Planned, [Vec<String>; 2])> {
    let types = keys[0].iter().zip(&keys[1]).enumerate().map(|(at, (left, right))| {
        let shared = common_type(
            &sides[0].type_of(left)?,
            &sides[1].type_of(right)?,
            "merge on",
            &label(at),
        )?;
        Ok(if shared == DataType::Null { DataType::Boolean } else { shared })
    });
    let types = types.collect::<Result<Vec<_>>>()?;
    let on = [0, 1].map(|_| (0..types.len().max(1)).map(|_| fresh_name("key")).collect::<Vec<_>>());
    for ((side, keys), on) in sides.iter_mut().zip(keys).zip(&on) {
        // With no key, every row matches every other.
        let keys = keys
            .iter()
            .zip(&types)
            .map(|(key, to)| cast(ident(key), to.clone()))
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

/// `value` as that type, with nothing known of its order. DataFusion pushes a sort into the parts
/// of a union that have the order already, and may then fail to prove that the union has it.
fn opaque(value: Expr, to: &DataType) -> Expr {
    let same = Arc::new(|arguments: &[ColumnarValue]| Ok(arguments[0].clone()));
    create_udf(&fresh_name("part"), vec![to.clone()], to.clone(), Volatility::Immutable, same)
        .call(vec![cast(value, to.clone())])
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        join: &Join,
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Planned> {
        let mut side = |number: usize| {
            let own = given.iter().filter_map(|value| match (&value.0.kind, number) {
                (Kind::Left(inner), 0) | (Kind::Right(inner), 1) => {
                    Some((inner.clone(), ident(inner.name()).alias(value.name())))
                }
                _ => None,
            });
            let (mut wanted, columns): (Vec<_>, Vec<_>) = own.unzip();
            wanted.extend_from_slice(&join.keys[number]);
            renamed(
                self.lower_to_plan(&join.sides[number], &wanted, is_ordered)?,
                columns,
                &join.keys[number],
            )
        };
        let ((left, left_keys), (right, right_keys)) = (side(0)?, side(1)?);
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
        Ok(Planned { order, ..planned.with(columns)? })
    }

    pub(super) fn lookup(
        &mut self,
        relation: Relation,
        keys: &[Value],
        (other, other_keys): (&Rows, &[Value]),
        value: &Value,
        name: &str,
    ) -> Result<Relation> {
        let own = self.planned(relation)?;
        let found =
            self.lower_to_plan(other, &[other_keys, std::slice::from_ref(value)].concat(), false)?;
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

    pub(super) fn concat(
        &mut self,
        parts: &[Rows],
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Planned> {
        let of_part = |value: &Value, part: usize| {
            if let Kind::Stack(values) = &value.0.kind { values[part].clone() } else { None }
        };
        let (mut lowered, mut types) = (Vec::new(), vec![DataType::Null; given.len()]);
        for (part, rows) in parts.iter().enumerate() {
            let wanted: Vec<_> = given.iter().filter_map(|value| of_part(value, part)).collect();
            let planned = self.lower_to_plan(rows, &wanted, is_ordered)?;
            for (value, shared) in given.iter().zip(&mut types) {
                let own = of_part(value, part)
                    .map_or(Ok(DataType::Null), |own| planned.type_of(own.name()))?;
                if own != DataType::Null {
                    *shared = if *shared == DataType::Null {
                        own
                    } else {
                        common_type(shared, &own, "concatenate", value.label())?
                    };
                }
            }
            lowered.push(if is_ordered {
                planned.with_single_key()?
            } else {
                (planned, String::new())
            });
        }
        let order = if is_ordered {
            ["part", "position"].map(|label| Key::ascending(fresh_name(label))).to_vec()
        } else {
            Vec::new()
        };
        let (mut all, filler) = (None::<Planned>, fresh_name("row"));
        for (part, (planned, position)) in lowered.into_iter().enumerate() {
            let mut columns = vec![lit(true).alias(&filler)];
            for (value, to) in given.iter().zip(&types) {
                let null = || ScalarValue::try_from(to).map(lit).map_err(failed);
                columns.push(
                    of_part(value, part)
                        .map_or_else(null, |own| Ok(opaque(ident(own.name()), to)))?
                        .alias(value.name()),
                );
            }
            columns.extend(
                [lit(part as i64), ident(position)]
                    .into_iter()
                    .zip(&order)
                    .map(|(expr, key)| expr.alias(&key.column)),
            );
            let planned = planned.project(columns)?;
            all = Some(match all {
                Some(before) => Planned { bytes: before.bytes + planned.bytes, ..before }
                    .then(|plan| plan.union(planned.plan))?,
                None => planned,
            });
        }
        Ok(Planned { order, ..all.expect("a concatenation has parts") })
    }
}
