//! Plans as text.

use arrow::datatypes::Schema;
use tamis_expr::{Op, type_name};

use crate::{Action, Barrier, Lowered, Plan, Program};

pub(crate) fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 40;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

const ONLY_IN_DOUBT: &str = "calls user code only for rows that its compiled form leaves open";

fn not_compiled(reason: &str) -> String {
    format!("calls user code; not compiled: {reason}")
}

impl Plan {
    /// What `explain` says of the user code that ends the plan, if that has a compiler.
    pub fn describe_precomputed(&self) -> Option<String> {
        let precomputed = self.precomputed.as_ref()?.as_ref();
        Some(precomputed.map_or_else(|reason| not_compiled(reason), |_| ONLY_IN_DOUBT.to_owned()))
    }
}

fn columns(schema: &Schema) -> String {
    let fields = schema.fields().iter();
    listed(fields.map(|field| format!("{}: {}", field.name(), type_name(field.data_type()))))
}

impl Program {
    fn describe_steps(&self) -> impl Iterator<Item = String> {
        self.steps.iter().filter_map(|step| {
            let name = |slot: usize| self.slots[slot].name.clone();
            Some(match &step.action {
                Action::Filter(condition) => format!("filter: {}", condition.display(&name)),
                Action::Compute { slot, expr } => match (&expr.op, expr.args.first()) {
                    (Op::Convert(_), Some(input)) if input.as_slot().is_some() => {
                        format!("cast: {} to {}", input.display(&name), type_name(&expr.data_type))
                    }
                    _ => format!("compute: {} = {}", name(*slot), expr.display(&name)),
                },
                _ => return None,
            })
        })
    }
}

impl Lowered {
    /// The lines of `explain` for the scan, and those for what is outside it.
    ///
    /// A limit is part of the scan: it stops the reading, and columns are pruned through it.
    pub fn describe(&self) -> (Vec<String>, Vec<String>) {
        let scan = &self.scan;
        let names = listed(scan.inputs.iter().map(|input| scan.slots[input.slot].name.clone()));
        let (read, all) = (scan.columns().len(), scan.source.fields().len());
        let mut inside = vec![format!("columns: {read} of {all} ({names})")];
        inside.extend(scan.describe_steps());
        let mut outside = Vec::new();
        for (barrier, program) in &self.later {
            let line = match barrier {
                Barrier::Limit { rows, offset: 0 } => format!("limit: {rows}"),
                Barrier::Limit { rows, offset } => format!("limit: {rows} after {offset}"),
                Barrier::StageEnd(stage) => {
                    format!("{stage}: optimize=False runs each stage alone")
                }
                Barrier::Explode { column, .. } => {
                    let list = &program.slots[program.inputs[*column].slot].name;
                    format!("Explode({list:?}): makes several rows of one")
                }
                Barrier::FilterWith { function, verdict: Ok(_), .. } => {
                    format!("FilterRows({function:?}): {ONLY_IN_DOUBT}")
                }
                Barrier::FilterWith { function, verdict: Err(reason), .. } => {
                    format!("FilterRows({function:?}): {}", not_compiled(reason))
                }
            };
            if outside.is_empty() && matches!(barrier, Barrier::Limit { .. }) {
                inside.push(line);
                inside.extend(program.describe_steps());
            } else {
                outside.push(line);
                outside.extend(
                    program.describe_steps().map(|step| format!("  then, natively, {step}")),
                );
            }
        }
        (inside, outside)
    }

    pub fn describe_output(&self) -> String {
        columns(&self.later.last().map_or(&self.scan, |(_, program)| program).schema)
    }
}
