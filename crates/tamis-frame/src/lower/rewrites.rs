//! Operations in terms of others that give the same result more cheaply, or in less memory.

use std::slice::from_ref;

use arrow::datatypes::DataType;
use tamis_expr::{Expr, Function, col, when, with_stack};
use tamis_run::Result;

use super::distinct;
use crate::rows::{Op, Rows};
use crate::value::{Kind, Value};
use crate::{Aggregate, How, RankMethod, SortKey, Window};

/// The side of a join is summed up first only if it is this many times the size of the other, and that
/// is so small that each chunk of the first will repeat its keys.
const LEAST_RATIO: u64 = 8;
const MOST_BYTES_OF_FEW: u64 = 1 << 20;

/// Rows, and the values of theirs that stand for some given ones.
pub(super) type Replacement = (Rows, Vec<Value>);

/// `mask` is of the `sorted` rows, but does not depend on their order.
pub(super) fn filter_before_sort(
    unsorted: &Rows,
    keys: &[SortKey],
    mask: &Value,
    sorted: &Rows,
) -> Result<Rows> {
    fn moved(value: &Value, from: &Rows, to: &Rows) -> Result<Value> {
        match &value.0.kind {
            Kind::Apply(expr, arguments) if value.0.home.is(from) => {
                let arguments = arguments.iter().map(|own| with_stack(|| moved(own, from, to)));
                to.apply(expr.clone(), &arguments.collect::<Result<Vec<_>>>()?, value.label())
            }
            _ => Ok(value.clone()),
        }
    }
    unsorted.filter(&moved(mask, sorted, unsorted)?)?.sort(keys)
}

pub(super) fn first_of_each(input: &Rows, keys: &[Value]) -> Result<Rows> {
    let position = input.window(Window::Position, None, keys)?;
    input.filter(&input.apply(col("0").eq(0), &[position], "first")?)
}

/// The first row of each combination as a group, if nothing but the keys is wanted of it.
pub(super) fn distinct_keys(
    input: &Rows,
    keys: &[Value],
    given: &[Value],
) -> Result<Option<Replacement>> {
    let (groups, own) = input.group(keys, false, false)?;
    let values: Option<_> =
        given.iter().map(|value| Some(own[place_of(value, keys)?].clone())).collect();
    Ok(values.filter(|_| !keys.is_empty()).map(|values| (groups, values)))
}

fn place_of(value: &Value, among: &[Value]) -> Option<usize> {
    among.iter().position(|own| own.name() == value.name())
}

/// An aggregate of its group, in each row.
fn of_group(
    rows: &Rows,
    keys: &[Value],
    function: Aggregate,
    value: Option<&Value>,
) -> Result<Value> {
    let (groups, own) = rows.group(keys, false, false)?;
    rows.lookup(keys, &groups, &own, &groups.aggregate(function, value, true)?)
}

/// The ascending rank of each value that is not null.
pub(super) fn rank(
    rows: &Rows,
    keys: &[Value],
    value: &Value,
    method: RankMethod,
) -> Result<Value> {
    rows.window(
        Window::Rank { method, ascending: true, nulls_first: None, percent: false },
        Some(value),
        keys,
    )
}

/// A rank that depends on later rows of its sort, in terms of those that do not.
pub(super) fn rank_in_one_pass(ranked: &Value) -> Result<Option<Value>> {
    let Kind::Window { function, value: Some(value), keys } = &ranked.0.kind else {
        return Ok(None);
    };
    let Window::Rank { method, ascending, nulls_first, percent } = *function else {
        return Ok(None);
    };
    let rows = &ranked.0.home;
    let plain = |method| {
        rows.window(
            Window::Rank { method, ascending, nulls_first, percent: false },
            Some(value),
            keys,
        )
    };
    let (expr, arguments) = match method {
        _ if percent => {
            let own = plain(method)?;
            let whole = if method == RankMethod::Dense { Aggregate::Max } else { Aggregate::Count };
            (col("0") / col("1"), [own.clone(), of_group(rows, keys, whole, Some(&own))?])
        }
        RankMethod::Max | RankMethod::Average => {
            let ties = of_group(rows, &[keys, from_ref(value)].concat(), Aggregate::Size, None)?;
            let share = if method == RankMethod::Max { 1.0 } else { 0.5 };
            (col("0") + (col("1") - 1) * share, [plain(RankMethod::Min)?, ties])
        }
        _ => return Ok(None),
    };
    rows.apply(expr, &arguments, ranked.label()).map(Some)
}

/// What the quantiles of one value are found from, without holding a group's values.
pub(super) struct Ranked {
    /// The value, its rank from 1, and how many its group has.
    arguments: [Value; 3],
}

impl Ranked {
    pub(super) fn of(rows: &Rows, keys: &[Value], value: &Value) -> Result<Self> {
        let count = of_group(rows, keys, Aggregate::Count, Some(value))?;
        Ok(Self { arguments: [value.clone(), rank(rows, keys, value, RankMethod::First)?, count] })
    }

    /// Whether a row has one of the two values around the quantile, and how far that is between them.
    pub(super) fn around(&self, rows: &Rows, q: f64) -> Result<[Value; 2]> {
        let place = || (col("2") - 1) * q.clamp(0.0, 1.0);
        let below = || place().call(Function::FloorDivide, [1.0.into()]);
        let after = || col("1") - 1 - below();
        let is_near = after().eq(0) | (after().eq(1) & place().gt(below()));
        let apply = |expr: Expr| rows.apply(expr, &self.arguments, "quantile");
        Ok([apply(is_near)?, apply(place() - below())?])
    }
}

/// The size of the files that the rows are read from, if they come straight from there.
fn stored_bytes(mut rows: &Rows) -> Option<u64> {
    loop {
        match &rows.0.op {
            Op::Scan(pipeline, _) => return Some(pipeline.stored_bytes().unwrap_or(0)),
            Op::Filter(input, _) => rows = input,
            _ => return None,
        }
    }
}

/// Groups of a join of many rows with few, as groups of a join of the many rows' own groups.
pub(super) fn aggregate_before_join(
    groups: &Rows,
    given: &[Value],
    is_ordered: bool,
) -> Result<Option<Replacement>> {
    let Op::Group { input, keys, sort, drops_nulls } = &groups.0.op else { return Ok(None) };
    let Op::Join(join) = &input.0.op else { return Ok(None) };
    let (Some(left), Some(right)) = (stored_bytes(&join.sides[0]), stored_bytes(&join.sides[1]))
    else {
        return Ok(None);
    };
    let side = usize::from(right > left);
    let within = |value: &Value| match (&value.0.kind, side) {
        (Kind::Left(inner), 0) | (Kind::Right(inner), 1) => Some(inner.clone()),
        _ => None,
    };
    let is_number =
        |value: &Value| value.guessed_type().is_ok_and(|own| own.is_integer() || own.is_floating());
    let can_begin = |value: &Value| match &value.0.kind {
        Kind::Aggregate { function, value: Some(of), skips_nulls: true } => match function {
            Aggregate::Size | Aggregate::Count | Aggregate::Min | Aggregate::Max => {
                within(of).is_some()
            }
            Aggregate::Sum { min_count: 0 } | Aggregate::Mean => {
                within(of).is_some() && is_number(of)
            }
            _ => false,
        },
        other => matches!(other, Kind::Key(_) | Kind::Aggregate { value: None, .. }),
    };
    let is_plain =
        |key: &Value| matches!(key.0.kind, Kind::Left(_) | Kind::Right(_) | Kind::Key(_));
    let few = left.min(right);
    // A filter on the few would make the join drop most of the many, and cheaply.
    let is_whole = matches!(join.sides[1 - side].0.op, Op::Scan(..)) && join.how != How::Cross;
    let pays = is_whole && few <= MOST_BYTES_OF_FEW && left.max(right) > LEAST_RATIO * few;
    let needs_order = is_ordered && !sort && !keys.is_empty();
    if !pays || needs_order || !keys.iter().all(is_plain) || !given.iter().all(can_begin) {
        return Ok(None);
    }

    let many = &join.sides[side];
    let carried = distinct(&Vec::from_iter(
        join.keys[side].iter().cloned().chain(keys.iter().filter_map(within)),
    ));
    let (early, early_keys) = many.group(&carried, false, false)?;
    let early_key =
        |key: &Value| early_keys[place_of(key, &carried).expect("it is carried")].clone();
    let (mut sides, mut on) = (join.sides.clone(), join.keys.clone());
    (sides[side], on[side]) = (early.clone(), join.keys[side].iter().map(early_key).collect());
    let joined = sides[0].join(&sides[1], join.how, [&on[0], &on[1]], false)?;
    let of_side = |side: usize, value: &Value| {
        if side == 0 { joined.left(value) } else { joined.right(value) }
    };
    let key = |key: &Value| match (&key.0.kind, within(key)) {
        (_, Some(inner)) => of_side(side, &early_key(&inner)),
        (Kind::Key(number), _) => joined.key(*number),
        (other, _) => of_side(1 - side, other.inputs()[0]),
    };
    let (late, late_keys) =
        joined.group(&keys.iter().map(key).collect::<Result<Vec<_>>>()?, *sort, *drops_nulls)?;

    let sum = Aggregate::Sum { min_count: 0 };
    let begun = |function, of: Option<&Value>| of_side(side, &early.aggregate(function, of, true)?);
    let total =
        |function, of: Option<&Value>| late.aggregate(sum, Some(&begun(function, of)?), true);
    let value = |value: &Value| match &value.0.kind {
        Kind::Key(number) => Ok(late_keys[*number].clone()),
        Kind::Aggregate { function, value: Some(of), .. } if *function != Aggregate::Size => {
            let of = within(of).expect("it has been checked");
            match function {
                Aggregate::Min | Aggregate::Max => {
                    late.aggregate(*function, Some(&begun(*function, Some(&of))?), true)
                }
                Aggregate::Mean => {
                    let floats =
                        many.apply(col("0").cast(DataType::Float64), from_ref(&of), of.label())?;
                    let parts = [total(sum, Some(&floats))?, total(Aggregate::Count, Some(&of))?];
                    late.apply(
                        when(col("1").gt(0), col("0") / col("1"), f64::NAN),
                        &parts,
                        of.label(),
                    )
                }
                _ => total(*function, Some(&of)),
            }
        }
        // A row that an outer join has padded counts once.
        _ => late.aggregate(
            sum,
            Some(&joined.apply(col("0").fill_null(1), &[begun(Aggregate::Size, None)?], "size")?),
            true,
        ),
    };
    let values = given.iter().map(value).collect::<Result<_>>()?;
    Ok(Some((late, values)))
}
