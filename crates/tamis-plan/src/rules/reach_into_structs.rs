//! Makes a member of an input struct an input of its own, so that its siblings can be pruned.

use foldhash::HashMap;
use tamis_expr::{Op, Typed};

use crate::{Action, Plan};

pub(super) fn apply(plan: &mut Plan) {
    let mut steps = std::mem::take(&mut plan.steps);
    let mut inputs: HashMap<_, _> = plan.inputs.iter().map(|i| (i.slot, i.clone())).collect();
    let mut reached = HashMap::default();
    for step in &mut steps {
        let Some(expr) = step.action.expr_mut() else { continue };
        expr.rewrite(&mut |node| {
            let Op::Member(member) = &node.op else { return };
            // A list is read whole.
            let owner = node.args[0].as_slot().filter(|_| node.args[0].item_type().is_none());
            let Some(parent) = owner.and_then(|slot| inputs.get(&slot)) else { return };
            let mut input = parent.clone();
            let slot = *reached.entry((parent.slot, member.clone())).or_insert_with(|| {
                let name = format!("{}.{member}", plan.slots[input.slot].name);
                input.slot = plan.add_slot(name, node.data_type.clone());
                input.members.push(member.clone());
                plan.inputs.push(input.clone());
                input.slot
            });
            inputs.entry(slot).or_insert(input);
            *node = Typed::slot(slot, node.data_type.clone());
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
