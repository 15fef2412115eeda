//! Typing of the functions of frames that have more to them than a value and constant options.

use arrow::datatypes::DataType as T;

use super::{Result, Typer};
use crate::kernels::checksum;
use crate::kernels::math::Math;
use crate::{Expr, Function as F, Literal, Op, PlanError, Typed};

impl Typer<'_> {
    pub(super) fn math(&mut self, name: &Expr, operands: &[Expr]) -> Result<Typed> {
        let name = self.typed(name)?;
        let shown = name.as_literal().and_then(Literal::as_str).unwrap_or_default().to_owned();
        let signature = Math::named(&shown).map(Math::signature);
        let Some((_, data_type)) = signature.filter(|(count, _)| *count == operands.len()) else {
            return Err(PlanError::new(format!("no function {shown:?} takes these arguments")));
        };
        let mut args = vec![name];
        for operand in operands {
            args.push(self.number(&shown, operand, &data_type)?);
        }
        Ok(Typed::new(Op::Call(F::Math), args, data_type))
    }

    pub(super) fn repeat(&mut self, text: &Expr, count: &Expr) -> Result<Typed> {
        let text = self.operand(text)?;
        if !matches!(text.data_type(), T::Utf8 | T::Null) {
            return Err(PlanError::new(format!("repeat needs text, not {}", text.describe())));
        }
        let args = vec![self.coerce(text, &T::Utf8)?, self.number("repeat", count, &T::Int64)?];
        Ok(Typed::new(Op::Call(F::Repeat), args, T::Utf8))
    }

    pub(super) fn checksum(&mut self, members: &[Expr]) -> Result<Typed> {
        let all = self.tuple(members)?;
        if !checksum::takes(&all.data_type) {
            return Err(PlanError::new("values of these types have no checksum"));
        }
        Ok(all.call(F::Checksum, T::Int64))
    }

    /// A number or a boolean as `to`, which is `Float64` or `Int64`. Floats are no integers.
    fn number(&mut self, function: &str, given: &Expr, to: &T) -> Result<Typed> {
        let mut operand = self.operand(given)?;
        match operand.data_type().clone() {
            T::Boolean => operand.typed = self.coerce(operand.clone(), &T::Int64)?,
            T::Null | T::Int64 | T::Decimal128(_, 0) => {}
            other if other.is_numeric() && to == &T::Float64 => {}
            _ => {
                let needed = if to == &T::Float64 { "a number" } else { "an integer" };
                let message = format!("{function} needs {needed}, not {}", operand.describe());
                return Err(PlanError { column: given.label(), ..PlanError::new(message) });
            }
        }
        self.coerce(operand, to)
    }
}
