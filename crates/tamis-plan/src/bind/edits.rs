//! Changes columns, and members at any depth within them.
//!
//! A struct whose member changes is taken apart and put together again. A later path goes straight
//! to a part, so the struct is only built if something reads it whole.

use arrow::datatypes::{DataType, Field};
use tamis_expr::{Function, Op, PlanError, Typed};

use super::{Binder, Columns, Result, refuse_repeated_names};
use crate::Missing;

/// What happens to a column or a member.
pub(super) enum Edit {
    Remove,
    Rename(String),
    /// It has the values of this slot instead.
    Replace(usize),
    /// These follow it.
    AddAfter(Columns),
}

/// Each with the positions of its [`super::paths::Place`].
pub(super) type Edits = Vec<(Vec<usize>, Edit)>;

/// The slots that a struct is made of.
#[derive(Clone)]
pub(super) struct Parts {
    is_null: usize,
    pub members: Columns,
}

impl Binder<'_> {
    /// The columns after all of these edits at once.
    pub(super) fn edit(&mut self, mut edits: Edits) -> Result<Columns> {
        edits.retain(|(positions, _)| !positions.is_empty());
        edits.sort_by_key(|(positions, _)| positions[0]);
        self.edit_among(self.plan.outputs.clone(), edits)
    }

    /// A member that is renamed becomes a column, unless its new path is within the same struct.
    pub(super) fn rename(
        &mut self,
        names: &[(String, String)],
        missing: Missing,
    ) -> Result<Columns> {
        let (mut edits, mut added) = (Vec::new(), Vec::new());
        for (place, (_, new)) in self.find_all(names, |pair| &pair.0, missing)? {
            let Some(&column) = place.positions.first() else {
                added.push((new.clone(), self.compute(new, place.value)));
                continue;
            };
            let owners = &place.names[..place.positions.len() - 1];
            let above: String = owners.iter().flat_map(|name| [name, "."]).collect();
            if let Some(own) = new.strip_prefix(&above) {
                edits.push((place.positions, Edit::Rename(own.to_owned())));
            } else {
                let slot = self.compute_member(&place.name("."), place.value.clone());
                edits.push((vec![column], Edit::AddAfter(vec![(new.clone(), slot)])));
                edits.push((place.positions, Edit::Remove));
            }
        }
        Ok([self.edit(edits)?, added].concat())
    }

    pub(super) fn parts_of(&self, value: &Typed) -> Option<&Parts> {
        self.parts.get(&value.as_slot()?)
    }

    /// Takes apart each struct on the way to a place now, so that later steps need not read it.
    pub(super) fn take_apart_around(&mut self, positions: &[usize]) {
        let Some((&column, members)) = positions.split_first() else { return };
        let mut slot = self.plan.outputs[column].1;
        for &member in members {
            if self.is_map(slot) {
                return;
            }
            slot = self.take_apart(slot).members[member].1;
        }
    }

    /// `edits` are in the order of their first positions.
    fn edit_among(&mut self, siblings: Columns, edits: Edits) -> Result<Columns> {
        let mut edits = edits.into_iter().peekable();
        let mut edited = Vec::with_capacity(siblings.len());
        for (position, (mut name, slot)) in siblings.into_iter().enumerate() {
            let (mut kept, mut within, mut after) = (Some(slot), Vec::new(), Vec::new());
            while let Some((positions, edit)) = edits.next_if(|(at, _)| at[0] == position) {
                match edit {
                    _ if positions.len() > 1 => within.push((positions[1..].to_vec(), edit)),
                    Edit::Remove => kept = None,
                    Edit::Rename(new) => name = new,
                    Edit::Replace(new) => kept = Some(new),
                    Edit::AddAfter(columns) => after.extend(columns),
                }
            }
            if let Some(own) = kept.filter(|_| !within.is_empty()) {
                if own != slot {
                    let error = format!("the stage changes both {name:?} and a member of it");
                    return Err(PlanError::new(error).hint("change them in separate stages"));
                }
                kept = self.edit_struct(&name, slot, within)?;
            }
            edited.extend(kept.map(|slot| (name, slot)));
            edited.extend(after);
        }
        Ok(edited)
    }

    /// None if no member is left.
    fn edit_struct(&mut self, name: &str, slot: usize, mut edits: Edits) -> Result<Option<usize>> {
        if self.is_map(slot) {
            let error = PlanError::new(format!(
                "{name:?} is a map, whose keys cannot be changed one by one"
            ));
            return Err(error.hint("make a column of the key first, with WithFields"));
        }
        let Parts { is_null, members } = self.take_apart(slot);
        edits.sort_by_key(|(positions, _)| positions[0]);
        let members = self.edit_among(members, edits)?;
        refuse_repeated_names(&format!("members of {name:?}"), &members)?;
        if members.is_empty() {
            // A member that is yet to show would be left.
            self.watch(vec![slot]);
            return Ok(None);
        }
        let field = |(name, slot): &(String, usize)| {
            Field::new(name, self.plan.slots[*slot].data_type.clone(), true)
        };
        let data_type = DataType::Struct(members.iter().map(field).collect());
        let slots = [is_null].into_iter().chain(members.iter().map(|(_, slot)| *slot));
        let args = slots.map(|slot| self.value_of(slot)).collect();
        let whole = self.compute(name, Typed::new(Op::Call(Function::Struct), args, data_type));
        self.parts.insert(whole, Parts { is_null, members });
        Ok(Some(whole))
    }

    fn is_map(&self, slot: usize) -> bool {
        matches!(self.plan.slots[slot].data_type, DataType::Map(..))
    }

    fn take_apart(&mut self, slot: usize) -> Parts {
        if let Some(parts) = self.parts.get(&slot) {
            return parts.clone();
        }
        let (value, name) = (self.value_of(slot), self.plan.slots[slot].name.clone());
        let DataType::Struct(fields) = &value.data_type else { unreachable!("a path led into it") };
        let members = fields.iter().enumerate().map(|(position, field)| {
            let member = self.member_of(value.clone(), position, field);
            (field.name().clone(), self.compute_member(&format!("{name}.{}", field.name()), member))
        });
        let members = members.collect();
        let is_null = value.clone().call(Function::IsNull, DataType::Boolean);
        let parts = Parts { is_null: self.compute(&format!("{name} is null"), is_null), members };
        self.parts.insert(slot, parts.clone());
        parts
    }
}
