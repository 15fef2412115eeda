//! Two columns of text that hold numbers or dates, where ordering or joining them as text is
//! unlikely to be what was meant.

use std::cmp::Ordering;

use arrow::array::StringArray;

use super::number::Number;
use super::temporal::read_moment;
use super::{DateOrder, Mark};
use crate::{Failure, Function, excerpt};

/// The rows in which `function` of the texts differs from that of the values which they spell.
pub(crate) fn find(function: Function, left: &StringArray, right: &StringArray) -> Vec<Failure> {
    let doubt = |(row, pair): (usize, (Option<&str>, Option<&str>))| {
        let (a, b) = (pair.0?, pair.1?);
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
        let hint = "cast the columns with CastTypes; if text is meant, cast one to str";
        Some(Failure { hint: Some(hint.to_owned()), fatal: true, ..Failure::new(row, a, message) })
    };
    left.iter().zip(right).enumerate().filter_map(doubt).collect()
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
        let read = |text| read_moment(text, order).map(|moment| (moment.days, moment.clock.nanos));
        Some(read(texts[0])?.cmp(&read(texts[1])?))
    })
}
