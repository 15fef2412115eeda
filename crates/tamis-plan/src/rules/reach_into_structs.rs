//! Makes a member of an input struct an input of its own, so that its siblings can be pruned.
//! Where only its nulls are asked for, the struct is read without any members.

use arrow::datatypes::{DataType, Fields};
use foldhash::HashMap;
use tamis_expr::{Function, Op, Typed};

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    let mut steps = std::mem::take(&mut plan.steps);
    let mut inputs: HashMap<_, _> = plan.inputs.iter().map(|i| (i.slot, i.clone())).collect();
    let mut reached = HashMap::default();
    for step in &mut steps {
        let Some(expr) = step.action.expr_mut() else { continue };
        expr.rewrite(&mut |node| {
            let (member, data_type) = match &node.op {
                Op::Member(member) => (Some(member.clone()), node.data_type.clone()),
                Op::Call(Function::IsNull) => (None, DataType::Struct(Fields::empty())),
                _ => return,
            };
            // A list or a map is read whole.
            let is_struct = matches!(node.args[0].data_type, DataType::Struct(_));
            let owner = node.args[0].as_slot().filter(|_| is_struct);
            let Some(parent) = owner.and_then(|slot| inputs.get(&slot)) else { return };
            let mut input = parent.clone();
            let slot = *reached.entry((parent.slot, member.clone())).or_insert_with(|| {
                let owner = &plan.slots[input.slot].name;
                let name = member.as_ref().map_or(owner.clone(), |own| format!("{owner}.{own}"));
                input.slot = plan.add_slot(name, data_type.clone());
                input.members.extend(member.clone());
                plan.inputs.push(input.clone());
                input.slot
            });
            inputs.entry(slot).or_insert(input);
            let replaced = if member.is_some() { node } else { &mut node.args[0] };
            *replaced = Typed::slot(slot, data_type);
        });
        // A column that is just a member can be reached into in its turn.
        if let Action::Compute { slot, expr } = &step.action
            && let Some(input) = expr.as_slot().and_then(|slot| inputs.get(&slot))
        {
            inputs.insert(*slot, input.clone());
        }
    }
    plan.steps = steps;
}
