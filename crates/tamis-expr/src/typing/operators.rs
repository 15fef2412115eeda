//! Typing of everything that brings two values together.

use std::sync::Arc;

use arrow::datatypes::{DataType as T, TimeUnit};
use tamis_error::phrase;

use super::{Operand, Reach, Result, Typer, boolean, cast_remedy};
use crate::convert::{CastOptions, Target};
use crate::kernels::compare::ValueSet;
use crate::{Expr, Function as F, Literal, Op, PlanError, Typed};

const MICROS: TimeUnit = TimeUnit::Microsecond;

/// The type that holds both, if they are of one family.
pub(super) fn common(left: &T, right: &T) -> Option<T> {
    let one_way = |left: &T, right: &T| match (left, right) {
        _ if left == right => Some(left.clone()),
        (_, T::Null) => Some(left.clone()),
        (T::Float64, T::Int64 | T::Decimal128(..)) => Some(T::Float64),
        (T::Decimal128(..), T::Int64) | (T::Timestamp(..), T::Date32) => Some(left.clone()),
        (T::Decimal128(_, a), T::Decimal128(_, b)) => Some(T::Decimal128(38, *a.max(b))),
        (T::Timestamp(a, zone), T::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Some(T::Timestamp(*a.max(b), zone.clone()))
        }
        (T::Time64(a), T::Time64(b)) => Some(T::Time64(*a.max(b))),
        (T::Duration(a), T::Duration(b)) => Some(T::Duration(*a.max(b))),
        _ => None,
    };
    one_way(left, right).or_else(|| one_way(right, left))
}

pub(super) fn clash(what: &str, left: &Operand, right: &Operand) -> PlanError {
    let hint = match (left.data_type(), right.data_type()) {
        (T::Timestamp(..), T::Timestamp(..)) => {
            phrase!["one has a time zone and the other does not"]
        }
        _ => phrase!["cast one of them first, with ", cast_remedy()],
    };
    let message = format!("cannot {what} {} and {}", left.describe(), right.describe());
    PlanError { column: left.written.label().or(right.written.label()), ..PlanError::new(message) }
        .hint(hint)
}

impl Typer<'_> {
    fn operation(&self, function: F, left: &Operand, right: &Operand) -> Op {
        let is_bare = |side: &Operand| {
            side.written.is_reference()
                && side.data_type() == &T::Utf8
                && self.scope.is_untyped(&side.typed)
        };
        let is_date = |side: &Operand| {
            let text = side.typed.as_literal().and_then(Literal::as_str);
            function.is_ordering() && text.is_some_and(crate::convert::text_comparison::is_date)
        };
        let may_spell_values = match (is_bare(left), is_bare(right)) {
            (true, true) => function.is_ordering() || function == F::Add,
            (true, false) => is_date(right),
            (false, true) => is_date(left),
            (false, false) => false,
        };
        match may_spell_values {
            true => Op::OfTexts(function),
            false => Op::Call(function),
        }
    }

    /// Reads a text operand as the kind of value that it is compared with.
    fn read_as(&mut self, text: &mut Operand, other: &Operand) -> Result<()> {
        self.read_as_type(text, other.data_type(), other.typed.as_literal())
    }

    /// Likewise for values of the type `other`, which may be a `constant`.
    pub(super) fn read_as_type(
        &mut self,
        text: &mut Operand,
        other: &T,
        constant: Option<&Literal>,
    ) -> Result<()> {
        if text.data_type() != &T::Utf8 || matches!(other, T::Utf8 | T::Null) {
            return Ok(());
        }
        let is_constant = text.typed.as_literal().is_some();
        let beyond_floats = constant.and_then(Literal::as_int);
        let beyond_floats = beyond_floats.is_some_and(|value| value.unsigned_abs() >= 1 << 53);
        // A constant tries the other side's own type first, then one that holds more.
        let wider = match other {
            T::Int64 if beyond_floats => Target::Exact(T::Decimal128(38, 9)),
            T::Int64 => Target::Exact(T::Float64),
            T::Decimal128(..) => Target::Decimal,
            T::Date32 if is_constant => Target::Exact(T::Timestamp(MICROS, None)),
            same => Target::Exact(same.clone()),
        };
        let exact =
            (is_constant && other != &T::Date32).then(|| self.coerce(text.clone(), other).ok());
        text.typed = match exact.flatten() {
            Some(typed) => typed,
            None => self.cast(text.clone(), &wider, &CastOptions::default())?,
        };
        Ok(())
    }

    pub(super) fn compare(&mut self, function: F, left: &Expr, right: &Expr) -> Result<Typed> {
        let (mut left, mut right) = (self.operand(left)?, self.operand(right)?);
        if left.data_type() == &T::Null || right.data_type() == &T::Null {
            return Ok(Typed::literal((function == F::NotEqual).into()));
        }
        self.read_as(&mut left, &right)?;
        self.read_as(&mut right, &left)?;
        if left.data_type().is_numeric() || right.data_type().is_numeric() {
            for side in [&mut left, &mut right] {
                if side.data_type() == &T::Boolean {
                    side.typed = self.coerce(side.clone(), &T::Int64)?;
                }
            }
        }
        // Made a float, a large integer would equal its neighbours.
        if let (T::Int64, T::Float64) | (T::Float64, T::Int64) =
            (left.data_type(), right.data_type())
        {
            let is_small = |side: &Operand| {
                side.typed
                    .as_literal()
                    .and_then(|value| value.as_int())
                    .is_some_and(|value| value.unsigned_abs() <= 1 << 53)
            };
            if !is_small(&left) && !is_small(&right) {
                return Ok(boolean(function, vec![left.typed, right.typed]));
            }
        }
        let shared = common(left.data_type(), right.data_type()).filter(|t| !t.is_nested());
        let shared = shared.ok_or_else(|| clash("compare", &left, &right))?;
        let op = self.operation(function, &left, &right);
        Ok(Typed::new(
            op,
            vec![self.coerce(left, &shared)?, self.coerce(right, &shared)?],
            T::Boolean,
        ))
    }

    pub(super) fn is_in(&mut self, input: &Expr, values: &[Expr]) -> Result<Typed> {
        let mut input = self.operand(input)?;
        let original = input.typed.clone();
        let values: Vec<_> =
            values.iter().map(|value| self.operand(value)).collect::<Result<_>>()?;
        if let Some(value) = values.iter().find(|value| value.typed.as_literal().is_none()) {
            return Err(PlanError::new(format!("isin takes constants, not {}", value.written)));
        }
        let (nulls, mut values): (Vec<_>, Vec<_>) =
            values.into_iter().partition(|value| value.data_type() == &T::Null);
        let size = |value: &&Operand| value.typed.as_literal()?.as_int().map(i64::unsigned_abs);
        if let Some(largest) = values.iter().max_by_key(size) {
            self.read_as(&mut input, largest)?;
        }
        if input.data_type() == &T::Int64 {
            // A float that is not a whole number equals no integer.
            values.retain_mut(|value| {
                value.data_type() != &T::Float64
                    || self
                        .coerce(value.clone(), &T::Int64)
                        .map(|whole| value.typed = whole)
                        .is_ok()
            });
        }
        let mut shared = input.data_type().clone();
        for value in &mut values {
            self.read_as(value, &input)?;
            let both = common(&shared, value.data_type()).filter(|t| !t.is_nested());
            shared = both.ok_or_else(|| clash("compare", &input, value))?;
        }
        let mut args = vec![self.coerce(input, &shared)?];
        let mut set = ValueSet::default();
        for value in values {
            let value = self.coerce(value, &shared)?;
            value.as_literal().inspect(|literal| set.extend(literal.array()));
            args.push(value);
        }
        let found = Typed::new(Op::In(Arc::new(set)), args, T::Boolean);
        Ok(match nulls.is_empty() {
            true => found,
            false => boolean(F::Or, vec![boolean(F::IsNull, vec![original]), found]),
        })
    }

    /// `when` or `fill_null`: one of two values, which must share a type.
    pub(super) fn choice(
        &mut self,
        function: F,
        condition: Option<Typed>,
        first: &Expr,
        second: &Expr,
    ) -> Result<Typed> {
        let mut one = self.reference(first, Reach::Structs)?;
        let mut other = self.reference(second, Reach::Structs)?;
        let types = [&one.data_type, &other.data_type];
        // Two elements of one type stay whole.
        if types[0] != types[1] && !types.contains(&&T::Null) {
            (one, other) = (self.plain(one)?, self.plain(other)?);
        }
        let (first, mut second) = (self.operand_of(one, first)?, self.operand_of(other, second)?);
        if function == F::FillNull && second.typed.as_literal().is_some() {
            let own = self.coerce(second.clone(), first.data_type());
            let usable = second.data_type() == &T::Utf8 && first.data_type() != &T::Null;
            if usable && let Ok(own) = own {
                second.typed = own;
            }
        }
        let shared = common(first.data_type(), second.data_type());
        let shared = shared.ok_or_else(|| clash("choose between", &first, &second))?;
        let values = [self.coerce(first, &shared)?, self.coerce(second, &shared)?];
        Ok(Typed::new(Op::Call(function), condition.into_iter().chain(values).collect(), shared))
    }

    pub(super) fn arithmetic(&mut self, function: F, left: &Expr, right: &Expr) -> Result<Typed> {
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        if let Some(scaled) = scaled_duration(function, &left, &right) {
            return self.typed(&scaled);
        }
        let Some([a, b, result]) = signature(function, left.data_type(), right.data_type()) else {
            return Err(clash(&format!("apply {function} to"), &left, &right));
        };
        // As in Python, a date moved by whole days is a date.
        let whole_days = |side: &Operand| {
            if side.data_type() != &T::Duration(MICROS) {
                return false;
            }
            let value = side.typed.as_literal();
            let micros =
                value.and_then(|value| arrow::compute::cast(value.array(), &T::Int64).ok());
            micros.and_then(|m| Literal::new(m).as_int()).is_some_and(|m| m % 86_400_000_000 == 0)
        };
        let stays_a_date = [(&left, &right), (&right, &left)]
            .iter()
            .any(|(date, step)| date.data_type() == &T::Date32 && whole_days(step));
        let (written, op) = (left.written, self.operation(function, &left, &right));
        let args = vec![self.coerce(left, &a)?, self.coerce(right, &b)?];
        let typed = Typed::new(op, args, result);
        if stays_a_date { self.coerce(Operand { typed, written }, &T::Date32) } else { Ok(typed) }
    }
}

/// A product or quotient with a duration, worked out on its ticks.
fn scaled_duration(function: F, left: &Operand, right: &Operand) -> Option<Expr> {
    let unit_of = |side: &Operand| match side.data_type() {
        T::Duration(unit) => Some(MICROS.max(*unit)),
        _ => None,
    };
    let duration = T::Duration(unit_of(left).max(unit_of(right))?);
    let ticks = |side: &Operand| match unit_of(side) {
        Some(_) => Some(side.written.clone().cast(duration.clone()).cast(T::Int64)),
        None => side.data_type().is_numeric().then(|| side.written.clone()),
    };
    let result = ticks(left)?.call(function, [ticks(right)?]);
    match (function, unit_of(left), unit_of(right)) {
        (F::Divide | F::FloorDivide, Some(_), Some(_)) => Some(result),
        (F::Multiply, None, _) | (F::Multiply | F::Divide | F::FloorDivide, _, None) => {
            Some(result.call(F::Truncate, []).cast(T::Int64).cast(duration))
        }
        _ => None,
    }
}

/// The types of the two operands and the result.
fn signature(function: F, left: &T, right: &T) -> Option<[T; 3]> {
    let all = |data_type: T| Some([data_type.clone(), data_type.clone(), data_type]);
    let number = |t: &T| if t == &T::Boolean { T::Int64 } else { t.clone() };
    let scale = |t: &T| if let T::Decimal128(_, scale) = t { *scale } else { 0 };
    let moment = |t: &T| match t {
        T::Date32 => Some((MICROS, None)),
        T::Timestamp(unit, zone) => Some((*unit, zone.clone())),
        _ => None,
    };
    match (function, left, right) {
        (F::Add | F::Subtract, _, T::Duration(step)) if moment(left).is_some() => {
            let (unit, zone) = moment(left)?;
            let time = T::Timestamp(unit.max(*step), zone);
            return Some([time.clone(), T::Duration(unit.max(*step)), time]);
        }
        (F::Add, T::Duration(_), _) if moment(right).is_some() => {
            return signature(function, right, left).map(|[a, b, result]| [b, a, result]);
        }
        _ => {}
    }
    match (function, common(&number(left), &number(right))?) {
        (F::Add, T::Utf8) => all(T::Utf8),
        (F::Add | F::Subtract, duration @ T::Duration(_)) => all(duration),
        (F::Subtract, shared @ (T::Date32 | T::Timestamp(..))) => {
            let (unit, zone) = moment(&shared)?;
            let time = T::Timestamp(unit, zone);
            Some([time.clone(), time, T::Duration(unit)])
        }
        (F::Multiply, T::Decimal128(..)) => {
            let scales = [scale(left), scale(right), scale(left) + scale(right)];
            (scales[2] <= 38).then(|| scales.map(|scale| T::Decimal128(38, scale)))
        }
        (F::FloorDivide, decimal @ T::Decimal128(..)) => {
            Some([decimal.clone(), decimal, T::Decimal128(38, 0)])
        }
        (F::Divide, T::Int64 | T::Null) | (F::Divide | F::Power, T::Decimal128(..)) => {
            all(T::Float64)
        }
        (_, T::Null) => all(T::Int64),
        (_, shared) => shared.is_numeric().then(|| all(shared))?,
    }
}
