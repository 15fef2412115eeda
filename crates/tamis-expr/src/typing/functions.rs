//! Typing of functions of one value and some constant options.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::datatypes::{DataType as T, Field, TimeUnit};
use regex::Regex;
use tamis_error::phrase;

use super::{Operand, Result, Typer, cast_remedy};
use crate::convert::relabel;
use crate::kernels::strings::unknown_group;
use crate::kernels::temporal::strftime;
use crate::kernels::text_methods::group_fields;
use crate::{Expr, Function as F, Op, PlanError, Typed};

/// What a function takes and gives.
struct Signature {
    input: InputKind,
    options: &'static [T],
    /// How many of the options must be given.
    required: usize,
    /// None if it is the type of the input.
    result: Option<T>,
}

fn signature(function: F) -> Option<Signature> {
    const TEXT: &[T] = &[T::Utf8];
    Some(match function {
        F::Negate | F::Abs | F::Truncate => {
            Signature { input: InputKind::Number, options: &[], required: 0, result: None }
        }
        F::Round | F::RoundScaled => {
            Signature { input: InputKind::Number, options: &[T::Int64], required: 0, result: None }
        }
        F::Upper
        | F::Lower
        | F::Title
        | F::UpperByLetter
        | F::LowerByLetter
        | F::TitleByLetter
        | F::SwapCase
        | F::CaseFold
        | F::FloatText
        | F::Sha256 => {
            Signature { input: InputKind::Text, options: &[], required: 0, result: None }
        }
        F::Strip | F::Lstrip | F::Rstrip => {
            Signature { input: InputKind::Text, options: TEXT, required: 0, result: None }
        }
        F::Length => {
            Signature { input: InputKind::Text, options: &[], required: 0, result: Some(T::Int64) }
        }
        F::Contains | F::Matches | F::StartsWith | F::EndsWith => Signature {
            input: InputKind::Text,
            options: TEXT,
            required: 1,
            result: Some(T::Boolean),
        },
        F::CountMatches | F::Find | F::FindLast => {
            Signature { input: InputKind::Text, options: TEXT, required: 1, result: Some(T::Int64) }
        }
        F::PadStart | F::PadEnd | F::Center => Signature {
            input: InputKind::Text,
            options: &[T::Int64, T::Utf8],
            required: 2,
            result: None,
        },
        F::Zfill => {
            Signature { input: InputKind::Text, options: &[T::Int64], required: 1, result: None }
        }
        F::IsNumeral => Signature {
            input: InputKind::Text,
            options: &[T::Boolean],
            required: 1,
            result: Some(T::Boolean),
        },
        F::Replace | F::ReplaceRegex => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Utf8],
            required: 2,
            result: None,
        },
        F::Slice => Signature {
            input: InputKind::Text,
            options: &[T::Int64, T::Int64],
            required: 0,
            result: None,
        },
        F::SliceByStep => Signature {
            input: InputKind::Text,
            options: &[T::Int64, T::Int64, T::Int64],
            required: 0,
            result: None,
        },
        F::Normalize => {
            Signature { input: InputKind::Text, options: TEXT, required: 1, result: None }
        }
        F::Translate => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Utf8, T::Utf8],
            required: 3,
            result: None,
        },
        F::ReplaceFirst => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Utf8, T::Int64],
            required: 3,
            result: None,
        },
        F::SplitRegex | F::FindAll | F::ExtractAll => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Int64],
            required: 1,
            result: Some(T::new_list(T::Utf8, true)),
        },
        F::Split | F::SplitFromEnd => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Int64],
            required: 0,
            result: Some(T::new_list(T::Utf8, true)),
        },
        F::Extract => Signature {
            input: InputKind::Text,
            options: &[T::Utf8, T::Int64],
            required: 1,
            result: None,
        },
        F::Year | F::Quarter | F::Month | F::Day | F::Weekday | F::DayOfYear => {
            Signature { input: InputKind::Date, options: &[], required: 0, result: Some(T::Int64) }
        }
        F::Hour | F::Minute | F::Second | F::Microsecond | F::Nanosecond => {
            Signature { input: InputKind::Time, options: &[], required: 0, result: Some(T::Int64) }
        }
        F::WallClock => {
            Signature { input: InputKind::Time, options: &[], required: 0, result: None }
        }
        F::MonthOfDay | F::FirstOfMonth => {
            Signature { input: InputKind::Integer, options: &[], required: 0, result: None }
        }
        F::CountUp => Signature {
            input: InputKind::Integer,
            options: &[],
            required: 0,
            result: Some(T::new_list(T::Int64, true)),
        },
        F::Strftime => {
            Signature { input: InputKind::Time, options: TEXT, required: 1, result: Some(T::Utf8) }
        }
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum InputKind {
    Number,
    Integer,
    Text,
    Date,
    Time,
}

impl InputKind {
    /// The type in which a function of this kind takes `given`, or what it needs instead.
    fn accept(self, given: &T) -> std::result::Result<T, &'static str> {
        match (self, given) {
            (InputKind::Number, T::Null) => Ok(T::Int64),
            (InputKind::Number, _) if given.is_numeric() || matches!(given, T::Duration(_)) => {
                Ok(given.clone())
            }
            (InputKind::Number, _) => Err("a number"),
            (InputKind::Integer, T::Int64 | T::Null) => Ok(T::Int64),
            (InputKind::Integer, _) => Err("an integer"),
            (InputKind::Text, T::Utf8 | T::Null) => Ok(T::Utf8),
            (InputKind::Text, _) => Err("text"),
            (InputKind::Time, T::Date32) | (_, T::Null) => Ok(T::Timestamp(TimeUnit::Second, None)),
            (InputKind::Time, T::Time64(_)) | (_, T::Date32 | T::Timestamp(..)) => {
                Ok(given.clone())
            }
            _ => Err("a date or a datetime"),
        }
    }
}

impl Typer<'_> {
    pub(super) fn function(
        &mut self,
        function: F,
        input: &Expr,
        options: &[Expr],
    ) -> Result<Typed> {
        let misuse = || PlanError::new(format!("{function} does not take these arguments"));
        let Signature { input: kind, options: option_types, required, result } =
            signature(function).ok_or_else(misuse)?;
        let input = self.operand(input)?;
        let accepted = kind.accept(input.data_type()).map_err(|needed| {
            let message = format!("{function} needs {needed}, not {}", input.describe());
            PlanError { column: input.written.label(), ..PlanError::new(message) }
                .hint(phrase!["cast it first, with ", cast_remedy()])
        })?;
        if !(required..=option_types.len()).contains(&options.len()) {
            return Err(misuse());
        }
        let mut args = vec![self.coerce(input, &accepted)?];
        for (index, (option, wanted)) in options.iter().zip(option_types).enumerate() {
            let Operand { typed, .. } = self.operand(option)?;
            let left_out = index >= required && typed.data_type == T::Null;
            let usable = typed.as_literal().is_some() && (&typed.data_type == wanted || left_out);
            args.push(usable.then_some(typed).ok_or_else(misuse)?);
        }
        let op = operation(function, &args)?;
        let result = match &op {
            Op::Pattern(F::ExtractAll, regex) => T::new_list(T::Struct(group_fields(regex)), true),
            _ => result.unwrap_or(accepted),
        };
        let result = match (function, result) {
            (F::WallClock, T::Timestamp(unit, _)) => T::Timestamp(unit, None),
            (_, result) => result,
        };
        Ok(Typed::new(op, args, result))
    }

    pub(super) fn tuple(&mut self, members: &[Expr]) -> Result<Typed> {
        // The first argument of a struct says where it may be null.
        let (mut args, mut fields) = (vec![Typed::literal(false.into())], Vec::new());
        for (number, member) in members.iter().enumerate() {
            let Operand { typed, .. } = self.operand(member)?;
            fields.push(Field::new(number.to_string(), typed.data_type.clone(), true));
            args.push(typed);
        }
        Ok(Typed::new(Op::Call(F::Struct), args, T::Struct(fields.into())))
    }
}

/// Compiles and checks the options, so that evaluation cannot fail on them.
fn operation(function: F, args: &[Typed]) -> Result<Op> {
    let option = |index: usize| args.get(index).and_then(Typed::as_literal);
    let text = option(1).and_then(|value| value.as_str());
    match (function, text) {
        (
            F::Matches
            | F::CountMatches
            | F::ReplaceRegex
            | F::ReplaceFirst
            | F::SplitRegex
            | F::FindAll
            | F::Extract
            | F::ExtractAll,
            Some(pattern),
        ) => {
            let regex = Regex::new(pattern)
                .map_err(|error| PlanError::new(format!("bad pattern {pattern:?}: {error}")))?;
            let group = option(2).and_then(|value| value.as_int()).unwrap_or(1);
            if matches!(function, F::Extract | F::ExtractAll)
                && !(0..regex.captures_len() as i64).contains(&group)
            {
                return Err(PlanError::new(format!(
                    "the pattern {pattern:?} has no group {group}"
                )));
            }
            let with = option(2).and_then(|value| value.as_str()).unwrap_or_default();
            if let Some(group) = unknown_group(&regex, with) {
                return Err(PlanError::new(format!(
                    "the pattern {pattern:?} has no group {group}"
                )));
            }
            Ok(Op::Pattern(function, regex))
        }
        (F::Split | F::SplitFromEnd, Some("")) => {
            Err(PlanError::new("split needs a separator that is not empty"))
        }
        (F::Strftime, Some(pattern)) => {
            let zero: ArrayRef = Arc::new(Int64Array::from(vec![0]));
            match strftime(&relabel(&zero, args[0].data_type.clone()), pattern).is_valid(0) {
                true => Ok(Op::Call(function)),
                false => Err(PlanError::new(format!("cannot format this type as {pattern:?}"))),
            }
        }
        _ => Ok(Op::Call(function)),
    }
}
