use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, TimeUnit};
use tamis_error::{Remedy, phrase};

use super::{Operand, Result, Typer, type_name};
use crate::convert::{CastOptions, Conversion, Mark, Question, Spelling, Target, WrittenZone};
use crate::{Literal, OWN_TEXT, Op, PlanError, Typed};

impl Typer<'_> {
    pub(super) fn coerce(&mut self, operand: Operand, to: &DataType) -> Result<Typed> {
        self.cast(operand, &Target::Exact(to.clone()), &CastOptions::default())
    }

    pub(super) fn cast(
        &mut self,
        mut operand: Operand,
        target: &Target,
        given: &CastOptions,
    ) -> Result<Typed> {
        let mut options = given.or(self.scope.cast_options());
        options.check()?;
        let from = operand.data_type().clone();
        if target == &Target::Exact(from.clone()) {
            return Ok(operand.typed);
        }
        let as_text = is_read_from_spelling(&from, target, given);
        let text_in_disguise = match &from {
            DataType::Dictionary(_, values) => values.is_string(),
            other => other.is_string(),
        };
        if (as_text || text_in_disguise) && target != &Target::Exact(DataType::Utf8) {
            operand.typed = self.coerce(operand.clone(), &DataType::Utf8)?;
        }
        if as_text {
            options.decimal = Some(Mark::Point);
        }
        // An instant has the day and the time of day of the zone that is asked for.
        if let (DataType::Timestamp(_, Some(_)), Target::Exact(to)) = (&from, target)
            && given.time_zone.is_some()
            && matches!(
                to,
                DataType::Date32 | DataType::Date64 | DataType::Time32(_) | DataType::Time64(_)
            )
        {
            operand.typed = self.cast(operand.clone(), &Target::Datetime, given)?;
        }

        let is_text = operand.data_type() == &DataType::Utf8;
        let question = question(target, &options)
            .filter(|question| is_text && !(as_text && *question == Question::Mark));
        let constant = operand.typed.as_literal().cloned();
        let question = question.filter(|question| constant.is_none() || question.shapes_type());
        let probe = question.map(|question| self.scope.probe(&operand.typed, question, &options));
        let known = probe.map(|(_, known)| known).unwrap_or_default();

        let to = result_type(target, &from, &options, known);
        check_zones(&to, &options)?;
        if !Conversion::is_possible(operand.data_type(), &to) {
            return Err(impossible(&operand, &from, &to, &options));
        }
        if operand.data_type() == &to {
            return Ok(operand.typed);
        }
        if constant.is_some() && question.is_none() {
            // A constant is written in the program, not in the file's spelling.
            options = given.clone();
            if as_text {
                options.decimal = None;
            }
        }
        let local_times = question != Some(Question::OrderAndZone) || options.time_zone.is_some();
        let conversion = Conversion {
            options,
            probe: probe.map(|(number, _)| number),
            column: operand.written.label(),
            local_times,
            ..Conversion::new(to.clone())
        };
        match constant {
            Some(constant) if question.is_none() => fold(&constant, &conversion),
            _ => Ok(Typed::new(Op::Convert(Box::new(conversion)), vec![operand.typed], to)),
        }
    }
}

/// Whether a number is converted by way of its text: 0.1 is that decimal, and 20250304 that date.
fn is_read_from_spelling(from: &DataType, target: &Target, given: &CastOptions) -> bool {
    match target {
        Target::Decimal => from.is_floating(),
        Target::Datetime => from.is_numeric(),
        Target::Exact(DataType::Duration(_)) => from.is_numeric() && given.unit.is_some(),
        Target::Exact(to) => {
            (from.is_numeric() && to.is_temporal()) || (from.is_floating() && to.is_decimal())
        }
    }
}

/// Fills in what `target` leaves to the data, from the input's type or its spelling.
fn result_type(
    target: &Target,
    from: &DataType,
    options: &CastOptions,
    known: Spelling,
) -> DataType {
    let zone = options.time_zone.as_deref();
    match (target, from) {
        (Target::Exact(to), _) => to.clone(),
        (Target::Decimal, from) if from.is_decimal() => from.clone(),
        (Target::Decimal, _) => DataType::Decimal128(38, known.scale),
        (Target::Datetime, DataType::Timestamp(unit, own)) => {
            DataType::Timestamp(*unit, zone.map(Into::into).or(own.clone()))
        }
        (Target::Datetime, _) => {
            let kept = |own: WrittenZone| {
                if options.like_pandas { own.name() } else { "UTC".to_owned() }
            };
            let zone = zone.map(str::to_owned).or(known.zone.map(kept));
            let is_fine = options.like_pandas && known.has_nanos;
            let unit = if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
            DataType::Timestamp(unit, zone.map(Into::into))
        }
    }
}

fn check_zones(to: &DataType, options: &CastOptions) -> Result<()> {
    let own = if let DataType::Timestamp(_, own) = to { own.as_deref() } else { None };
    for zone in options.time_zone.as_deref().into_iter().chain(own) {
        if zone.parse::<Tz>().is_err() {
            return Err(PlanError::new(format!("no time zone named {zone:?}"))
                .hint("use a name such as \"Europe/Berlin\" or \"UTC\""));
        }
    }
    Ok(())
}

fn impossible(
    operand: &Operand,
    from: &DataType,
    to: &DataType,
    options: &CastOptions,
) -> PlanError {
    let message = format!("cannot cast {} to {}", operand.describe(), type_name(to));
    let error = PlanError { column: operand.written.label(), ..PlanError::new(message) };
    match (from, operand.written.label()) {
        (DataType::Struct(members), Some(name)) if !members.is_empty() && !to.is_nested() => {
            let path = format!("{name}.{}", members[0].name());
            let mut hint = format!("name one of its members, such as {path:?}");
            if options.has_elements {
                let text = format!("{name}.{OWN_TEXT}");
                hint += &format!(", or {text:?} for its own text, which is null in this input");
            }
            error.hint(hint)
        }
        (DataType::List(_), _) if !to.is_nested() => error.hint(phrase![
            Remedy::step("explode", "Explode"),
            " makes a row of each item, and .list.get(0) takes the first"
        ]),
        _ => error,
    }
}

/// What a cast of text has to learn from its column.
fn question(target: &Target, options: &CastOptions) -> Option<Question> {
    match target {
        Target::Decimal => Some(Question::MarkAndScale),
        Target::Exact(to) if !to.is_temporal() => to.is_numeric().then_some(Question::Mark),
        _ if options.unit.is_some() => Some(Question::Mark),
        Target::Datetime if options.time_zone.is_none() || options.like_pandas => {
            Some(Question::OrderAndZone)
        }
        Target::Datetime
        | Target::Exact(DataType::Date32 | DataType::Date64 | DataType::Timestamp(..)) => {
            Some(Question::Order)
        }
        Target::Exact(_) => None,
    }
}

fn fold(constant: &Literal, conversion: &Conversion) -> Result<Typed> {
    let mut failures = Vec::new();
    let value = conversion.apply(constant.array(), &(), &mut failures);
    match failures.pop() {
        Some(failure) => Err(PlanError::new(failure.message)
            .hint("write constants plainly: 1234.5, 2025-03-04, 2025-03-04T12:30:00")),
        None => Ok(Typed::literal(Literal::new(value))),
    }
}
