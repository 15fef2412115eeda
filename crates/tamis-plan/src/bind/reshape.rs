//! `Flatten` and `Explode`, which make columns of a struct and rows of a list.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::CastOptions;
use tamis_expr::{Function, Literal, Op, PlanError, Reach, Scope, Typed, maps, type_name};

use super::edits::Edit;
use super::paths::Place;
use super::{Binder, Columns, Result};
use crate::{Action, ExplodeOptions, Missing};

/// The members of the pairs that [`Function::ListEnumerate`] makes.
const INDEX: &str = "index";
pub(super) const ITEM: &str = "item";

impl Binder<'_> {
    pub(super) fn flatten(
        &mut self,
        names: Option<&[String]>,
        separator: &str,
        missing: Missing,
    ) -> Result<Columns> {
        let Some(names) = names else {
            let (mut columns, all) = (Vec::new(), self.plan.outputs.clone());
            self.flattened.extend(self.plan.columns_behind(all.iter().map(|(_, slot)| *slot)));
            for (name, slot) in all {
                self.spread(name, self.value_of(slot), separator, &mut columns);
            }
            return Ok(columns);
        };
        let mut named = self.find_all(names, |name| name, missing)?;
        named.retain(|(place, _)| !place.positions.is_empty());
        named.sort_by(|(one, _), (other, _)| one.positions.cmp(&other.positions));
        named.dedup_by(|(inner, _), (outer, _)| inner.positions.starts_with(&outer.positions));
        let mut edits = Vec::new();
        for (place, _) in named {
            if place.value.item_type().is_some() {
                let hint = phrase![Remedy::step("explode", "Explode"), " turns a list into rows"];
                return Err(wrong_shape(&place, "struct").hint(hint));
            }
            let mut columns = Vec::new();
            self.flattened.extend(self.plan.columns_behind(place.value.slots()));
            self.spread(place.name(separator), place.value.clone(), separator, &mut columns);
            edits.push((vec![place.positions[0]], Edit::AddAfter(columns)));
            edits.push((place.positions, Edit::Remove));
        }
        self.edit(edits)
    }

    fn spread(&mut self, name: String, value: Typed, separator: &str, out: &mut Columns) {
        let DataType::Struct(fields) = &value.data_type else {
            let slot = self.compute_member(&name, value);
            return out.push((name, slot));
        };
        for (position, field) in fields.iter().enumerate() {
            let member = self.member_of(value.clone(), position, field);
            self.spread(format!("{name}{separator}{}", field.name()), member, separator, out);
        }
    }

    /// The items take the place of their list, also within a struct.
    pub(super) fn explode(&mut self, name: &str, options: &ExplodeOptions) -> Result<Columns> {
        let (edits, index) = match self.find(name, Reach::Structs)? {
            None => (Vec::new(), self.explode_lone(Typed::literal(Literal::null()), options)),
            Some(place)
                if place.value.data_type == DataType::Null || self.may_repeat(&place.value) =>
            {
                let name = Some(place.name("."));
                if let Some(error) = PlanError::only_wraps_a_list(name, &place.value.data_type) {
                    self.wrappers.push((self.plan.outputs[place.positions[0]].1, error));
                }
                (Vec::new(), self.explode_lone(place.value, options))
            }
            Some(place) => {
                let (item, index) = self.explode_list(&place, options)?;
                (vec![(place.positions, Edit::Replace(item))], index)
            }
        };
        let mut columns = self.edit(edits)?;
        if let Some((name, index)) = options.index.clone().zip(index) {
            let slot = self.compute(&name, index);
            columns.push((name, slot));
        }
        Ok(columns)
    }

    /// The slot of the items, and their indices if those are asked for.
    fn explode_list(
        &mut self,
        place: &Place,
        options: &ExplodeOptions,
    ) -> Result<(usize, Option<Typed>)> {
        let name = place.name(".");
        if self.is_json_text(&place.value) {
            return Err(PlanError::of_several_kinds(&name, "list"));
        }
        let entries = maps::as_entries(&place.value.data_type);
        let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) =
            entries.as_ref().unwrap_or(&place.value.data_type)
        else {
            return Err(wrong_shape(place, "list"));
        };
        // A struct that held the list would otherwise be repeated with it, once for each item.
        self.take_apart_around(&place.positions);
        let plain = DataType::List(Arc::clone(item)).into();
        let list = match place.value.item_type() {
            Some(_) => self.compute_member(&name, place.value.clone()),
            None => self.cast(&name, &plain, &CastOptions::default())?,
        };
        let (list, item) = (self.value_of(list), item.data_type().clone());
        if !options.keep_empty {
            let length = list.clone().call(Function::ListLength, DataType::Int64);
            let args = vec![length, Typed::literal(0.into())];
            let has_items = Typed::new(Op::Call(Function::Greater), args, DataType::Boolean);
            self.step(Action::Filter(has_items));
        }
        let (item, index) = if options.index.is_some() {
            let pair = [(INDEX, DataType::Int64), (ITEM, item.clone())];
            let pair = pair.into_iter().map(|(name, own)| Field::new(name, own, true));
            let pairs = DataType::new_list(DataType::Struct(pair.collect()), true);
            let pair = self.rows_of(&name, list.call(Function::ListEnumerate, pairs));
            let pair = self.value_of(pair);
            let member =
                |name: &str, own| Typed::new(Op::Member(name.into()), vec![pair.clone()], own);
            (self.compute(&name, member(ITEM, item)), Some(member(INDEX, DataType::Int64)))
        } else {
            (self.rows_of(&name, list), None)
        };
        self.paths.extend(self.path_of_items(&place.value).map(|path| (item, path)));
        Ok((item, index))
    }

    /// The slot of the items of `list`, each in a row of its own.
    fn rows_of(&mut self, name: &str, list: Typed) -> usize {
        let item = list.item_type().expect("a list").clone();
        let (list, item) = (self.compute(name, list), self.plan.add_slot(name, item));
        self.step(Action::Explode { list, item });
        item
    }

    /// A value that this input never repeats is its own only item, unless it is null. Returns its index.
    fn explode_lone(&mut self, value: Typed, options: &ExplodeOptions) -> Option<Typed> {
        self.watch(value.slots());
        let is_null = value.call(Function::IsNull, DataType::Boolean);
        if !options.keep_empty {
            self.step(Action::Filter(is_null.clone().call(Function::Not, DataType::Boolean)));
        }
        options.index.as_ref().map(|_| {
            let none = Literal::new(arrow::array::new_null_array(&DataType::Int64, 1));
            let args = vec![is_null, Typed::literal(none), Typed::literal(0.into())];
            Typed::new(Op::Call(Function::When), args, DataType::Int64)
        })
    }

    /// `Explode("items")` of `<items><item/><item/></items>` is a slip, if nothing goes on to `item`.
    pub(super) fn refuse_exploded_wrapper(&self) -> Result<()> {
        let is_output = |slot: usize| self.plan.outputs.iter().any(|(_, output)| *output == slot);
        let is_entered = |name: &String| {
            self.plan
                .followed
                .iter()
                .any(|(_, steps)| steps.join(".").starts_with(&format!("{name}.")))
        };
        let mut slips = self.wrappers.iter().filter(|(slot, _)| is_output(*slot));
        match slips.find(|(_, error)| !error.column.as_ref().is_some_and(is_entered)) {
            Some((_, error)) => Err(PlanError { stage: Some("Explode".into()), ..error.clone() }),
            None => Ok(()),
        }
    }
}

fn wrong_shape(place: &Place, wanted: &str) -> PlanError {
    let (name, found) = (place.name("."), type_name(&place.value.data_type));
    let error = PlanError::new(format!("{name:?} is a {found}, not a {wanted}"));
    PlanError { column: Some(name), ..error }
}
