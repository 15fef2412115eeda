//! Columns of text that hold numbers or dates, where ordering or joining them as text is unlikely
//! to be what was meant.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use tamis_error::{Remedy, phrase};

use super::number::Number;
use super::temporal::read_moment;
use super::text_order::is_iso_date;
use super::{DateOrder, Mark};
use crate::kernels::Value;
use crate::{Failure, Function, excerpt};

/// The rows in which `function` of the texts differs from that of the values which they spell.
pub(crate) fn conflicts(
    function: Function,
    left: &Value,
    right: &Value,
    rows: usize,
) -> Vec<Failure> {
    let has_constant = left.scalar || right.scalar;
    let conflict = |(row, pair): (usize, (Option<&str>, Option<&str>))| {
        let (a, b) = (pair.0?, pair.1?);
        // A quoted ISO date bounds ISO values as a prefix, which is how people mean it.
        if has_constant && is_iso_date(a) && is_iso_date(b) {
            return None;
        }
        let as_text = function.holds_for(a.cmp(b));
        let differs = |order: Ordering| function.holds_for(order) != as_text;
        let values = [a, b].map(str::trim);
        let what = match function {
            _ if !values.iter().all(|text| could_be_value(text)) => None,
            Function::Add => as_numbers(values).next().map(|_| "numbers"),
            _ if as_numbers(values).any(differs) => Some("numbers"),
            _ => as_dates(values).any(differs).then_some("dates"),
        }?;
        let shown = format!("{:?} {function} {:?}", excerpt(a), excerpt(b));
        let message = format!("{shown} gives one result as text, and another as {what}");
        let hint = phrase![
            Remedy::step("cast_columns", "cast the columns with CastTypes"),
            "; if text is meant, cast one to str"
        ];
        Some(Failure { hint: Some(hint), fatal: true, ..Failure::new(row, a, message) })
    };
    texts(left, rows).zip(texts(right, rows)).enumerate().filter_map(conflict).collect()
}

pub(crate) fn is_date(text: &str) -> bool {
    as_dates([text.trim(); 2]).next().is_some()
}

fn texts(value: &Value, rows: usize) -> impl Iterator<Item = Option<&str>> {
    let texts = value.array.as_string::<i32>();
    let rows = (0..rows).map(|row| if value.scalar { 0 } else { row });
    rows.map(|row| texts.is_valid(row).then(|| texts.value(row)))
}

fn could_be_value(text: &str) -> bool {
    let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
    is_digit(text.as_bytes().first()) || is_digit(text.as_bytes().last())
}

fn as_numbers(texts: [&str; 2]) -> impl Iterator<Item = Ordering> {
    [Mark::Point, Mark::Comma].into_iter().filter_map(move |mark| {
        let read = |text| Number::read(text, mark)?.to_float::<f64>();
        read(texts[0])?.partial_cmp(&read(texts[1])?)
    })
}

fn as_dates(texts: [&str; 2]) -> impl Iterator<Item = Ordering> {
    use DateOrder::{DayFirst, MonthFirst, MonthName, YearFirst};
    [YearFirst, DayFirst, MonthFirst, MonthName].into_iter().filter_map(move |order| {
        let read = |text| {
            let moment = read_moment(text, order).or_else(|| read_moment(text, YearFirst))?;
            Some((moment.days, moment.clock.nanos))
        };
        Some(read(texts[0])?.cmp(&read(texts[1])?))
    })
}
