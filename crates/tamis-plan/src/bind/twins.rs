//! Casts that want the JSON of an object or an array itself. Its struct or list would not do, since
//! that has the keys of every record and the types that hold all their numbers.
//!
//! The source is asked for a *twin* of the column, in which those values are text. Whatever led from
//! the column to the value that is cast is then done to the twin as well.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use tamis_expr::convert::{Conversion, Target};
use tamis_expr::{Function, Op, Typed, maps, path_step};

use super::Binder;
use super::reshape::ITEM;
use crate::{Action, AsWritten, Step};

/// Beside [`ITEM`] in the pairs that [`Function::ListZip`] makes.
const TWIN: &str = "twin";

impl Binder<'_> {
    /// What a cast to `target` should read in place of `value`, once the source has been asked for it.
    pub(super) fn twin_for_cast(&mut self, value: &Typed, target: &Target) -> Option<Typed> {
        let Target::Exact(to) = target else { return None };
        if !self.layout.values_are_json || !value.data_type.is_nested() {
            return None;
        }
        let mut paths = Vec::new();
        match (value.item_type(), to) {
            (Some(item), DataType::List(to)) => {
                self.find_texts(self.path_of_items(value)?, item, to.data_type(), &mut paths);
            }
            _ => self.find_texts(self.path_of(value)?, &value.data_type, to, &mut paths),
        }
        if paths.is_empty() {
            return None;
        }
        let column = self.layout.schema.index_of(&AsWritten::twin_name(&paths));
        self.plan.as_written.twins.insert(paths);
        self.twin_of(value, column.ok()?)
    }

    /// Adds the paths, at or within `path`, that a cast from `from` to `to` should read as text.
    fn find_texts(&self, path: String, from: &DataType, to: &DataType, paths: &mut Vec<String>) {
        let values = maps::key_and_value(from).zip(maps::key_and_value(to));
        match (from, to) {
            (DataType::Struct(from), DataType::Struct(to)) => {
                for member in to {
                    let Some((_, own)) = from.find(member.name()) else { continue };
                    let path = format!("{path}.{}", path_step(member.name()));
                    self.find_texts(path, own.data_type(), member.data_type(), paths);
                }
            }
            (DataType::List(from), DataType::List(to)) => {
                self.find_texts(path + "[]", from.data_type(), to.data_type(), paths);
            }
            _ if let Some(((_, from), (_, to))) = values => {
                self.find_texts(format!("{path}[].{}", maps::VALUE), from, to, paths);
            }
            (DataType::Struct(_), DataType::Map(..)) => paths.push(path),
            _ if from.is_nested() && Target::Exact(to.clone()).is_text() => paths.push(path),
            // Among values that clash, a string is to lose its quotes.
            _ if !to.is_nested() && self.layout.json_text.contains(&path) => paths.push(path),
            _ => {}
        }
    }

    /// `value`, but made of the source's column with that number. None if it is computed.
    fn twin_of(&mut self, value: &Typed, column: usize) -> Option<Typed> {
        let Some(slot) = value.as_slot() else {
            let input = self.twin_of(value.args.first()?, column)?;
            return with_input(value, input);
        };
        if slot < self.layout.schema.fields().len() {
            return Some(self.value_of(column));
        }
        match self.plan.steps[self.step_of(slot)?].action.clone() {
            Action::Compute { expr, .. } => self.twin_of(&expr, column),
            Action::Explode { list, item } => {
                let twins = self.twin_of(&self.value_of(list), column)?;
                self.explode_beside(list, item, twins)
            }
            _ => None,
        }
    }

    fn step_of(&self, slot: usize) -> Option<usize> {
        self.plan.steps.iter().position(|step| step.action.writes() == Some(slot))
    }

    /// Has the step that made rows of `list` make them of pairs instead, and returns the twin's item.
    fn explode_beside(&mut self, list: usize, item: usize, twins: Typed) -> Option<Typed> {
        let (own, twin) = (self.value_of(item).data_type, twins.item_type()?.clone());
        let members =
            vec![Field::new(ITEM, own.clone(), true), Field::new(TWIN, twin.clone(), true)];
        let pair = DataType::Struct(members.into());
        let zipped = Typed::new(
            Op::Call(Function::ListZip),
            vec![self.value_of(list), twins],
            DataType::new_list(pair.clone(), true),
        );
        let name = self.plan.slots[item].name.clone();
        let pairs = self.plan.add_slot(&name, zipped.data_type.clone());
        let pair = Typed::slot(self.plan.add_slot(&name, pair.clone()), pair);
        let member = |name: &str, own| Typed::new(Op::Member(name.into()), vec![pair.clone()], own);
        let actions = [
            Action::Compute { slot: pairs, expr: zipped },
            Action::Explode { list: pairs, item: pair.as_slot()? },
            Action::Compute { slot: item, expr: member(ITEM, own) },
        ];
        let at = self.step_of(item)?;
        let stage = self.plan.steps[at].stage;
        self.plan.steps.splice(at..=at, actions.map(|action| Step { stage, action }));
        Some(member(TWIN, twin))
    }
}

/// The same operation on another first argument. None unless it only picks or arranges parts of that.
fn with_input(value: &Typed, input: Typed) -> Option<Typed> {
    let mut op = value.op.clone();
    let data_type = match &value.op {
        Op::Member(name) => member_type(&input.data_type, name)?,
        Op::Call(Function::ListGet | Function::ListFlatten) => input.item_type()?.clone(),
        Op::Call(Function::ListEnumerate | Function::ListZip) => {
            let (DataType::Struct(pair), item) = (value.item_type()?, input.item_type()?) else {
                return None;
            };
            let retyped = |member: &FieldRef| match member.name() == ITEM {
                true => Arc::new(Field::new(ITEM, item.clone(), true)),
                false => Arc::clone(member),
            };
            DataType::new_list(DataType::Struct(pair.iter().map(retyped).collect()), true)
        }
        Op::Convert(_) => {
            let entries = maps::as_entries(&input.data_type)?;
            op = Op::Convert(Box::new(Conversion::new(entries.clone())));
            entries
        }
        _ => return None,
    };
    let args = [input].into_iter().chain(value.args[1..].iter().cloned());
    Some(Typed::new(op, args.collect(), data_type))
}

fn member_type(within: &DataType, name: &str) -> Option<DataType> {
    match within {
        DataType::List(item) => {
            Some(DataType::new_list(member_type(item.data_type(), name)?, true))
        }
        DataType::Struct(members) => Some(members.find(name)?.1.data_type().clone()),
        map => maps::key_and_value(map).map(|(_, value)| value.clone()),
    }
}
