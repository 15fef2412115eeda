//! The logical plan: steps over numbered slots, each of which is written once.
//!
//! Names are gone from it, so renames, drops and selects need no step at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use foldhash::HashMap;
use tamis_expr::Typed;
use tamis_expr::convert::{CastOptions, Question};

use crate::{AsWritten, RowPredicate};

#[derive(Debug, Clone)]
pub struct Plan {
    pub source: SchemaRef,
    pub slots: Vec<Slot>,
    pub inputs: Vec<SlotInput>,
    pub steps: Vec<Step>,
    pub outputs: Vec<(String, usize)>,
    /// A column that the source has yet to reveal could change the result.
    pub sees_new_columns: bool,
    /// The source's columns in which a member, a list or a type that is yet to show could change the
    /// result, even if nothing is read of them now.
    pub watched: BTreeSet<usize>,
    /// Each name that is no column's own, with the names that it led through. A column or a member
    /// that is yet to show could lead it elsewhere.
    pub followed: BTreeSet<(String, Vec<String>)>,
    /// What the source should keep as text, after which the stages are to be bound again.
    pub as_written: AsWritten,
    /// The outputs that are text only because their format has no other type.
    pub uncast: Vec<String>,
    /// The values in the outputs that are JSON text, by paths such as `a`, `a.b` and `a[]`.
    pub json_text: Vec<String>,
    /// Each piece of user code that has been compiled, as `explain` shows it.
    pub compiled: Vec<String>,
    /// What has been done for the [`crate::Stage::Map`] that ends the plan, or why nothing could be.
    pub precomputed: Option<Result<Precomputed, String>>,
}

/// The outputs of a plan whose last stage is compiled user code that makes rows. They are the
/// columns that the code reads, then the new row's, and last a verdict, which is null where the
/// code has to be called.
#[derive(Debug, Clone)]
pub struct Precomputed {
    /// All the columns before the code.
    pub input: SchemaRef,
    /// The new row's columns.
    pub schema: SchemaRef,
}

#[derive(Debug, Clone)]
pub struct Slot {
    pub name: String,
    pub data_type: DataType,
}

impl Slot {
    /// Whether it is a struct without members. Of an input that has some, it takes only the nulls.
    pub fn is_empty_struct(&self) -> bool {
        matches!(&self.data_type, DataType::Struct(members) if members.is_empty())
    }
}

/// A slot that is filled from a column, or from a member within it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlotInput {
    pub slot: usize,
    pub column: usize,
    pub members: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Step {
    /// The name of the stage that the step came from.
    pub stage: &'static str,
    pub action: Action,
}

#[derive(Debug, Clone)]
pub enum Action {
    Compute {
        slot: usize,
        expr: Typed,
    },
    Filter(Typed),
    /// The end of a stage as written, where these slots are a batch.
    Materialize(Vec<usize>),
    Limit {
        rows: u64,
        offset: u64,
    },
    Explode {
        list: usize,
        item: usize,
    },
    FilterWith {
        function: Arc<dyn RowPredicate>,
        columns: Vec<(String, usize)>,
        /// The slot that is null in the rows which compiled code has left to the function. Or why
        /// it is not compiled, and so is called for all.
        verdict: Result<usize, String>,
    },
}

/// Text whose spelling a cast needs.
#[derive(Debug, Clone)]
pub struct Probe {
    pub input: Typed,
    pub question: Question,
    pub options: CastOptions,
}

impl Action {
    pub fn reads(&self) -> Vec<usize> {
        match self {
            Action::Compute { expr, .. } | Action::Filter(expr) => expr.slots(),
            Action::Materialize(slots) => slots.clone(),
            Action::Limit { .. } => Vec::new(),
            Action::Explode { list, .. } => vec![*list],
            Action::FilterWith { columns, verdict, .. } => {
                columns.iter().map(|(_, slot)| slot).chain(verdict).copied().collect()
            }
        }
    }

    pub(crate) fn can_fail(&self) -> bool {
        match self {
            Action::Compute { expr, .. } | Action::Filter(expr) => expr.can_fail(),
            _ => true,
        }
    }

    pub(crate) fn writes(&self) -> Option<usize> {
        match self {
            Action::Compute { slot, .. } | Action::Explode { item: slot, .. } => Some(*slot),
            _ => None,
        }
    }

    pub(crate) fn expr_mut(&mut self) -> Option<&mut Typed> {
        match self {
            Action::Compute { expr, .. } | Action::Filter(expr) => Some(expr),
            _ => None,
        }
    }
}

impl Plan {
    pub(crate) fn add_slot(&mut self, name: impl Into<String>, data_type: DataType) -> usize {
        self.slots.push(Slot { name: name.into(), data_type });
        self.slots.len() - 1
    }

    /// Whether a filter calls user code for every row, which may have effects.
    pub fn has_uncompiled_filter(&self) -> bool {
        let mut actions = self.steps.iter().map(|step| &step.action);
        actions.any(|action| matches!(action, Action::FilterWith { verdict: Err(_), .. }))
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema_of(&self.outputs)
    }

    pub(crate) fn schema_of(&self, columns: &[(String, usize)]) -> SchemaRef {
        let field = |(name, slot): &(String, usize)| {
            Field::new(name, self.slots[*slot].data_type.clone(), true)
        };
        Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
    }

    /// The source's columns that these slots are, or are computed from.
    pub(crate) fn columns_behind(&self, slots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut slots: BTreeSet<_> = slots.into_iter().collect();
        for Step { action, .. } in self.steps.iter().rev() {
            if action.writes().is_some_and(|slot| slots.contains(&slot)) {
                slots.extend(action.reads());
            }
        }
        let inputs = self.inputs.iter().filter(|input| slots.contains(&input.slot));
        inputs.map(|input| input.column).collect()
    }

    /// Removes the steps whose slot nothing reads, unless `keep` wants them.
    pub(crate) fn retain_live(&mut self, keep: impl Fn(&Action) -> bool) {
        let mut live = vec![false; self.slots.len()];
        self.outputs.iter().for_each(|(_, slot)| live[*slot] = true);
        self.steps.reverse();
        self.steps.retain(|Step { action, .. }| {
            let needed = action.writes().is_some_and(|slot| live[slot]) || keep(action);
            if needed {
                action.reads().into_iter().for_each(|slot| live[slot] = true);
            }
            needed
        });
        self.steps.reverse();
    }

    /// A plan for the probes' texts in every row, before any filter or limit.
    pub fn probing<'a>(&self, probes: impl Iterator<Item = &'a Probe>) -> Plan {
        let mut plan = Plan {
            outputs: Vec::new(),
            sees_new_columns: false,
            watched: BTreeSet::new(),
            ..self.clone()
        };
        for probe in probes {
            let slot = plan.add_slot("probe", DataType::Utf8);
            let action = Action::Compute { slot, expr: probe.input.clone() };
            plan.steps.push(Step { stage: "probe", action });
            plan.outputs.push((slot.to_string(), slot));
        }
        plan.retain_live(|_| false);
        crate::optimize(plan)
    }

    /// For each output that is a column of the source as it is, its name there.
    pub fn passed_through(&self) -> Vec<Option<String>> {
        let whole = self.inputs.iter().filter(|input| input.members.is_empty());
        let names: HashMap<_, _> =
            whole.map(|input| (input.slot, self.source.field(input.column).name())).collect();
        self.outputs.iter().map(|(_, slot)| names.get(slot).map(|name| (*name).clone())).collect()
    }

    /// The source's columns that steps read, as opposed to those that only pass through.
    pub fn inspected(&self) -> Vec<(&str, &[String], &DataType)> {
        let mut read = vec![false; self.slots.len()];
        self.steps.iter().flat_map(|step| step.action.reads()).for_each(|slot| read[slot] = true);
        let inputs = self.inputs.iter().filter(|input| read[input.slot]);
        let described = inputs.map(|input| {
            let name = self.source.field(input.column).name().as_str();
            (name, input.members.as_slice(), &self.slots[input.slot].data_type)
        });
        described.collect()
    }
}
