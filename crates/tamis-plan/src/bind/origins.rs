//! Which part of the source a value is, by a path such as `a`, `a.b` or `a[]`. The source uses these
//! to say what it has kept as written, and what is JSON text.

use arrow::datatypes::DataType;
use tamis_expr::convert::{CastOptions, Target};
use tamis_expr::{Function, Inferred, OWN_TEXT, Op, Typed, maps, path_step};

use super::{Binder, Columns};
use crate::written;

impl Binder<'_> {
    /// None if it is computed.
    pub(super) fn path_of(&self, value: &Typed) -> Option<String> {
        match &value.op {
            Op::Slot(slot) => match self.layout.schema.fields().get(*slot) {
                Some(column) => Some(path_step(column.name()).into_owned()),
                None => self.paths.get(slot).cloned(),
            },
            Op::Member(name) if value.args[0].item_type().is_none() => {
                Some(self.path_of(&value.args[0])? + &step_to(name, &value.args[0].data_type))
            }
            Op::Call(Function::ListGet) => self.path_of_items(&value.args[0]),
            _ => None,
        }
    }

    /// The list itself may have no path, if it was gathered from within another.
    pub(super) fn path_of_items(&self, list: &Typed) -> Option<String> {
        match &list.op {
            Op::Member(name) if let Some(item) = list.args[0].item_type() => {
                Some(self.path_of_items(&list.args[0])? + &step_to(name, item))
            }
            Op::Call(Function::ListFlatten) => Some(self.path_of_items(&list.args[0])? + "[]"),
            Op::Call(Function::ListOfOne) => self.path_of(&list.args[0]),
            _ => Some(self.path_of(list)? + "[]"),
        }
    }

    /// Notes which parts of the source a cast of `value` needs the text of.
    pub(super) fn note_cast(&mut self, value: &Typed, target: &Target, options: &CastOptions) {
        if let (Some(parts), Target::Exact(DataType::Struct(to))) = (self.parts_of(value), target) {
            for (name, slot) in parts.members.clone() {
                let Some((_, to)) = to.find(&name) else { continue };
                self.note_cast(&self.value_of(slot), &to.data_type().clone().into(), options);
            }
        } else if let (Some(parts), true) = (self.parts_of(value), target.is_plain()) {
            if let Some(&(_, text)) = parts.members.iter().find(|(name, _)| name == OWN_TEXT) {
                self.note_cast(&self.value_of(text), target, options);
            }
        } else if let (Some(item), Target::Exact(DataType::List(to))) = (value.item_type(), target)
        {
            let Some(path) = self.path_of_items(value) else { return };
            self.plan.as_written.add_cast(path, item, &to.data_type().clone().into(), options);
        } else if let Some(path) = self.path_of(value) {
            self.plan.as_written.add_cast(path, &value.data_type, target, options);
        }
    }

    /// The conversions that the texts within `value` have been spared.
    pub(super) fn withheld_from(&self, value: &Typed) -> Option<Inferred> {
        let withheld = &self.layout.withheld;
        if let Some(parts) = self.parts_of(value) {
            let of_member = |(_, slot): &(String, usize)| self.withheld_from(&self.value_of(*slot));
            let members: Vec<_> = parts.members.iter().map(of_member).collect();
            return members.iter().any(Option::is_some).then_some(Inferred::Members(members));
        }
        match value.item_type() {
            Some(item) => written::inferred(&self.path_of_items(value)?, item, withheld)
                .map(|items| Inferred::Items(Box::new(items))),
            None => written::inferred(&self.path_of(value)?, &value.data_type, withheld),
        }
    }

    /// Where these columns hold the source's JSON text unchanged. Their paths start with `above`.
    pub(super) fn json_text_in(&self, above: &str, columns: &Columns) -> Vec<String> {
        let mut found = Vec::new();
        for (name, slot) in columns.iter().filter(|_| !self.layout.json_text.is_empty()) {
            let (name, value) = (path_step(name), self.value_of(*slot));
            if let Some(parts) = self.parts_of(&value) {
                found.extend(self.json_text_in(&format!("{above}{name}."), &parts.members));
            } else if let Some(own) = self.path_of(&value) {
                let rests = self.layout.json_text.iter().filter_map(|path| path.strip_prefix(&own));
                let rests = rests.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
                found.extend(rests.map(|rest| format!("{above}{name}{rest}")));
            }
        }
        found
    }
}

/// What a path gains from the member `name` of a value of this type. A map's values share one path.
fn step_to(name: &str, within: &DataType) -> String {
    match within {
        DataType::Map(..) => format!("[].{}", maps::VALUE),
        _ => format!(".{}", path_step(name)),
    }
}
