//! Typing of the functions of lists.

use arrow::datatypes::DataType as T;
use tamis_error::{Remedy, phrase};

use super::operators::{clash, common};
use super::{Operand, Reach, Result, Typer, widest};
use crate::convert::{CastOptions, Target};
use crate::maps::as_entries;
use crate::{Expr, Function as F, Literal, OWN_TEXT, Op, PlanError, Typed, own_text};

/// Text is read as this to be compared with exact numbers. It holds every 64-bit integer.
const EXACT_NUMBER: T = T::Decimal128(38, 18);

impl Typer<'_> {
    /// The item as the source has it, like a column or a member.
    pub(super) fn list_get(&mut self, input: &Expr, index: &Expr) -> Result<Typed> {
        let index = self.operand(index)?;
        let Some(number) = index.typed.as_literal().and_then(Literal::as_int) else {
            let given = index.describe();
            return Err(PlanError::new(format!("list.get takes a constant integer, not {given}")));
        };
        let value = self.reference(input, Reach::Lists)?;
        if matches!(number, 0 | -1) && self.is_lone(&value) {
            return Ok(value);
        }
        let list = self.list(value, input)?;
        let item = item_of(&list).clone();
        Ok(Typed::new(Op::Call(F::ListGet), vec![list, index.typed], item))
    }

    pub(super) fn list_length(&mut self, input: &Expr) -> Result<Typed> {
        let value = self.reference(input, Reach::Lists)?;
        if self.is_lone(&value)
            && let Some(error) = PlanError::only_wraps_a_list(input.label(), &value.data_type)
        {
            return Err(error);
        }
        if let Some(entries) = as_entries(&value.data_type) {
            let entries = self.coerce(Operand { typed: value, written: input }, &entries)?;
            return Ok(entries.call(F::ListLength, T::Int64));
        }
        // An owner without the element holds a null for it only in a file where it never repeats.
        let is_gathered = matches!(value.op, Op::Member(_)) && value.args[0].item_type().is_some();
        let skips_nulls = is_gathered && self.scope.cast_options().has_elements;
        let function = if skips_nulls { F::ListCount } else { F::ListLength };
        Ok(self.list(value, input)?.call(function, T::Int64))
    }

    /// `parts` are the start, the stop and the step. Only a constant integer counts as given.
    pub(super) fn list_slice(&mut self, input: &Expr, parts: &[Expr]) -> Result<Typed> {
        let value = self.reference(input, Reach::Lists)?;
        let list = self.list(value, input)?;
        let list = self.read(list);
        let result = T::new_list(item_of(&list).clone(), true);
        let mut args = vec![list];
        for part in parts {
            args.push(self.operand(part)?.typed);
        }
        Ok(Typed::new(Op::Call(F::ListSlice), args, result))
    }

    pub(super) fn list_scatter(
        &mut self,
        items: &Expr,
        places: &Expr,
        length: &Expr,
    ) -> Result<Typed> {
        let mut args = Vec::new();
        for input in [items, places] {
            let value = self.reference(input, Reach::Lists)?;
            let list = self.list(value, input)?;
            args.push(self.read(list));
        }
        let length = self.operand(length)?.typed;
        let is_length = length.as_literal().and_then(Literal::as_int).is_some_and(|own| own >= 0);
        if !is_length || item_of(&args[1]) != &T::Int64 {
            return Err(PlanError::new("list_scatter takes integers, and a constant length"));
        }
        let result = T::new_list(item_of(&args[0]).clone(), true);
        args.push(length);
        Ok(Typed::new(Op::Call(F::ListScatter), args, result))
    }

    pub(super) fn list_join(&mut self, input: &Expr, separator: &Expr) -> Result<Typed> {
        let separator = self.operand(separator)?;
        if separator.typed.as_literal().and_then(Literal::as_str).is_none() {
            let given = separator.describe();
            return Err(PlanError::new(format!("list.join takes constant text, not {given}")));
        }
        let (list, texts) = (self.plain_items("join", input)?, T::new_list(T::Utf8, true));
        let typed =
            self.read_for_cast(list, &Target::Exact(texts.clone()), &CastOptions::default());
        let list = self.coerce(Operand { typed, written: input }, &texts)?;
        Ok(Typed::new(Op::Call(F::ListJoin), vec![list, separator.typed], T::Utf8))
    }

    pub(super) fn list_contains(&mut self, input: &Expr, wanted: &Expr) -> Result<Typed> {
        let list = self.plain_items("contains", input)?;
        let list = Operand { typed: self.read(list), written: input };
        let mut wanted = self.operand(wanted)?;
        let own = widest(item_of(&list.typed));
        self.read_as_type(&mut wanted, &own, None)?;
        let (item, value) = match (&own, wanted.data_type()) {
            // The kernel looks for null items, or compares an integer with a float exactly.
            (_, T::Null) | (T::Int64, T::Float64) | (T::Float64, T::Int64) => {
                (own.clone(), wanted.data_type().clone())
            }
            (T::Utf8, T::Int64 | T::Decimal128(..)) => (EXACT_NUMBER, EXACT_NUMBER),
            (T::Utf8, other) if !other.is_nested() => (other.clone(), other.clone()),
            (own, other) => {
                let shared = common(own, other).filter(|shared| !shared.is_nested());
                let shared = shared.ok_or_else(|| clash("compare the items of", &list, &wanted))?;
                (shared.clone(), shared)
            }
        };
        let args = vec![self.coerce(list, &T::new_list(item, true))?, self.coerce(wanted, &value)?];
        Ok(Typed::new(Op::Call(F::ListContains), args, T::Boolean))
    }

    /// A list of values that are no structs or lists, as the source has them.
    fn plain_items(&mut self, function: &str, input: &Expr) -> Result<Typed> {
        let value = self.reference(input, Reach::Lists)?;
        let list = self.list(value, input)?;
        if let Some(text) = own_text(item_of(&list)) {
            let texts = T::new_list(text.clone(), true);
            return Ok(Typed::new(Op::Member(OWN_TEXT.to_owned()), vec![list], texts));
        }
        if self.scope.holds_json_text(&list) {
            return Ok(list.call(F::Unquote, T::new_list(T::Utf8, true)));
        }
        if !item_of(&list).is_nested() {
            return Ok(list);
        }
        let hint = match item_of(&list) {
            T::Struct(members) if !members.is_empty() => {
                format!("name a member of its items, as in {input}[{:?}]", members[0].name())
            }
            _ => "take one of its items first, with .list.get(0)".to_owned(),
        };
        let given = Operand { typed: list, written: input }.describe();
        let error = PlanError::new(format!("list.{function} needs plain items, not {given}"));
        Err(PlanError { column: input.label(), ..error }.hint(hint))
    }

    /// Whether `value` is no list, but could be one in another file.
    fn is_lone(&self, value: &Typed) -> bool {
        value.data_type == T::Null || self.scope.may_repeat(value)
    }

    /// `value` as the one kind of list that kernels are written for.
    fn list(&mut self, value: Typed, written: &Expr) -> Result<Typed> {
        if self.is_lone(&value) {
            return Ok(value.list_of_one());
        }
        if self.scope.is_json_text(&value) {
            return Err(PlanError::of_several_kinds(&written.label().unwrap_or_default(), "list"));
        }
        let operand = Operand { typed: value, written };
        match operand.data_type().clone() {
            T::List(item) | T::LargeList(item) | T::FixedSizeList(item, _) => {
                self.coerce(operand, &T::List(item))
            }
            T::Map(..) => {
                let error = PlanError::new(format!("{} is not a list", operand.describe()));
                let hint = phrase![
                    format!("{written}[\"key\"] is the value of one key, and "),
                    Remedy::step("explode", "Explode"),
                    " makes a row of each"
                ];
                Err(PlanError { column: written.label(), ..error }.hint(hint))
            }
            other => {
                let error = PlanError::new(format!("{} is not a list", operand.describe()));
                let is_text = other == T::Utf8 && !self.scope.is_json_text(&operand.typed);
                let hint = is_text.then(|| ".str.split() makes a list of text".into());
                Err(PlanError { column: written.label(), hint, ..error })
            }
        }
    }
}

fn item_of(list: &Typed) -> &T {
    list.item_type().expect("typed as a list")
}
