//! Moves most of a group's or a top-k's work into the scan below it, through any joins.

use std::sync::Arc;

use tamis_run::Result;

use super::relation::Planned;
use super::{Lowering, Relation, dependencies, distinct, with_keys};
use crate::combiners::{AggregatePart, KeyColumn, PartColumn, PartialAggregate, TopK};
use crate::rows::Op;
use crate::uncast::Use;
use crate::value::Kind;
use crate::{Aggregate, Rows, SortKey, Value};

/// A part of an aggregate, and the value that it sums up. A group's size needs none.
struct AskedPart {
    part: AggregatePart,
    of: Option<Value>,
}

/// New rows, with their values for the keys and for the parts that were asked for.
struct CombinedRows {
    rows: Rows,
    keys: Vec<Value>,
    parts: Vec<Value>,
}

/// Rows that each stand for several of a group's input.
pub(super) struct PartialRows {
    pub rows: Rows,
    pub keys: Vec<Value>,
    asked: Vec<AskedPart>,
    /// One for each that was asked. It is null in a row that an outer join has padded.
    pub parts: Vec<Value>,
}

impl PartialRows {
    /// None if an aggregate cannot be made of parts, or the values do not come from one scan.
    pub(super) fn of(input: &Rows, keys: &[Value], given: &[Value]) -> Option<Self> {
        let mut asked = Vec::new();
        for value in given {
            let Kind::Aggregate { function, value, skips_nulls } = &value.0.kind else { continue };
            let parts: &[AggregatePart] = match function {
                Aggregate::Size => &[AggregatePart::Size],
                Aggregate::Count => &[AggregatePart::Count],
                Aggregate::Sum { min_count: 0 } => &[AggregatePart::Sum, AggregatePart::SumError],
                Aggregate::Sum { .. } | Aggregate::Mean => {
                    &[AggregatePart::Count, AggregatePart::Sum, AggregatePart::SumError]
                }
                Aggregate::Min => &[AggregatePart::Min],
                Aggregate::Max => &[AggregatePart::Max],
                Aggregate::Quantile(_) => &[AggregatePart::Values],
                _ => return None,
            };
            let for_nulls =
                if *skips_nulls { &[][..] } else { &[AggregatePart::Size, AggregatePart::Count] };
            for &part in parts.iter().chain(for_nulls) {
                let of = if part == AggregatePart::Size { None } else { value.clone() };
                if position(&asked, part, of.as_ref()).is_none() {
                    asked.push(AskedPart { part, of });
                }
            }
        }
        if asked.is_empty() {
            return None;
        }
        let CombinedRows { rows, keys, parts } = combined(input, keys, &asked)?;
        Some(Self { rows, keys, asked, parts })
    }

    pub(super) fn part(&self, part: AggregatePart, of: Option<&Value>) -> Option<&str> {
        position(&self.asked, part, of).map(|at| self.parts[at].name())
    }
}

fn position(parts: &[AskedPart], part: AggregatePart, of: Option<&Value>) -> Option<usize> {
    parts.iter().position(|AskedPart { part: other, of: input }| {
        *other == part && input.as_ref().map(Value::name) == of.map(Value::name)
    })
}

/// Whether these values of these rows lower to a pipeline.
fn stays_fused(rows: &Rows, values: &[Value]) -> bool {
    let (computed, given) = dependencies(rows, values);
    computed.iter().all(|value| matches!(value.0.kind, Kind::Apply(..)))
        && match &rows.0.op {
            Op::Scan(_) => true,
            Op::Filter(input, mask) => stays_fused(input, &[given, vec![mask.clone()]].concat()),
            _ => false,
        }
}

fn combined(input: &Rows, keys: &[Value], parts: &[AskedPart]) -> Option<CombinedRows> {
    let inputs = || parts.iter().filter_map(|asked| asked.of.as_ref());
    let Op::Join(join) = &input.0.op else {
        if !stays_fused(input, &keys.iter().chain(inputs()).cloned().collect::<Vec<_>>()) {
            return None;
        }
        let own = distinct(keys);
        let rows = Rows::new(Op::Combine { input: input.clone(), keys: own.clone() }, false);
        let made: Vec<_> =
            (0..own.len()).map(|at| Value::new(own[at].label(), &rows, Kind::Key(at))).collect();
        let key =
            |key: &Value| Some(made[own.iter().position(|own| own.name() == key.name())?].clone());
        let part = |AskedPart { part, of }: &AskedPart| {
            Value::new(
                of.as_ref().map_or("size", Value::label),
                &rows,
                Kind::Part(*part, of.clone()),
            )
        };
        let keys = keys.iter().map(key).collect::<Option<_>>()?;
        let parts = parts.iter().map(part).collect();
        return Some(CombinedRows { rows, keys, parts });
    };
    let side = usize::from(inputs().any(|value| matches!(value.0.kind, Kind::Right(_))));
    let within = |value: &Value| match (&value.0.kind, side) {
        (Kind::Left(inner), 0) | (Kind::Right(inner), 1) => Some(inner.clone()),
        _ => None,
    };
    let inner = |AskedPart { part, of }: &AskedPart| {
        let of = match of {
            Some(of) => Some(within(of)?),
            None => None,
        };
        Some(AskedPart { part: *part, of })
    };
    let carried: Vec<_> =
        join.keys[side].iter().cloned().chain(keys.iter().filter_map(within)).collect();
    let inner_parts = parts.iter().map(inner).collect::<Option<Vec<_>>>()?;
    let CombinedRows { rows, keys: carried, parts } =
        combined(&join.sides[side], &carried, &inner_parts)?;

    let (mut sides, mut on) = (join.sides.clone(), [&join.keys[0][..], &join.keys[1][..]]);
    let (own_keys, carried) = carried.split_at(on[side].len());
    sides[side] = rows;
    on[side] = own_keys;
    let joined = sides[0].join(&sides[1], join.how, on, false).ok()?;
    let of_side = |side: usize, value: &Value| {
        if side == 0 { joined.left(value) } else { joined.right(value) }.ok()
    };
    let mut carried = carried.iter();
    let key = |key: &Value| match &key.0.kind {
        _ if within(key).is_some() => of_side(side, carried.next()?),
        Kind::Left(other) | Kind::Right(other) => of_side(1 - side, other),
        Kind::Key(number) => joined.key(*number).ok(),
        _ => None,
    };
    let keys = keys.iter().map(key).collect::<Option<_>>()?;
    let parts = parts.iter().map(|part| of_side(side, part)).collect::<Option<_>>()?;
    Some(CombinedRows { rows: joined, keys, parts })
}

impl Lowering<'_> {
    pub(super) fn combine(
        &mut self,
        input: &Rows,
        keys: &[Value],
        given: &[Value],
    ) -> Result<Planned> {
        let (mut named, mut parts, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        // In the order of their making, which has each sum just before its error.
        let mut given = given.to_vec();
        given.sort_by_key(Value::number);
        for value in &given {
            let name = value.name().to_owned();
            match &value.0.kind {
                Kind::Part(part, of) => {
                    let input = of.as_ref().map(|of| of.name().to_owned());
                    parts.push(PartColumn { name, part: *part, input });
                    wanted.extend(of.clone());
                }
                Kind::Key(number) => {
                    named.push(KeyColumn { name, input: keys[*number].name().to_owned() });
                    wanted.push(keys[*number].clone());
                }
                _ => {}
            }
        }
        let Relation::Fused(fused) = self.lower(input, &wanted, false)? else {
            unreachable!("only rows that stay fused are combined");
        };
        self.scanned(fused, Some(Arc::new(PartialAggregate::new(named, parts))))
    }

    /// At least the first `count` rows of a sort, unless its input is more than a scan.
    pub(super) fn top_k(
        &mut self,
        sorted: &Rows,
        given: &[Value],
        count: u64,
    ) -> Result<Option<Relation>> {
        let Op::Sort(input, keys) = &sorted.0.op else { return Ok(None) };
        let (computed, _) = dependencies(sorted, given);
        let wanted = with_keys(given, keys);
        if !computed.is_empty() || !stays_fused(input, &wanted) {
            return Ok(None);
        }
        let Some(SortKey { value, ascending, nulls_first }) = keys.first() else {
            return Ok(None);
        };
        let Relation::Fused(fused) = self.lower(input, &wanted, true)? else { return Ok(None) };
        self.note(keys.iter().map(|key| Use::ordered(&key.value)));
        let (key, count) = (value.name().to_owned(), usize::try_from(count).unwrap_or(usize::MAX));
        let top_k = TopK { key, ascending: *ascending, nulls_first: *nulls_first, count };
        Ok(Some(Relation::Planned(self.scanned(fused, Some(Arc::new(top_k)))?.ordered_by(keys)?)))
    }
}
