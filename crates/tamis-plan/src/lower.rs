//! Cuts a plan where rows are multiplied, or must be seen in order or by user code.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tamis_expr::{Function, Literal, Op, Typed};

use crate::{Action, Plan, RowPredicate, Slot, SlotInput, Step};

/// Computes and filters that treat each row alone, so any thread can run them on any rows.
#[derive(Debug, Clone)]
pub struct Program {
    /// The columns that `inputs` point into.
    pub source: SchemaRef,
    pub slots: Arc<[Slot]>,
    pub inputs: Vec<SlotInput>,
    /// Only [`Action::Compute`] and [`Action::Filter`].
    pub steps: Vec<Step>,
    /// The slot of each column of `schema`.
    pub outputs: Vec<usize>,
    pub schema: SchemaRef,
    /// See [`Plan::sees_new_columns`].
    pub sees_new_columns: bool,
    /// See [`Plan::watched`].
    pub watched: BTreeSet<usize>,
}

/// `column function value`, where the function is `==` or an ordering.
#[derive(Debug, Clone)]
pub struct Condition {
    pub column: usize,
    pub function: Function,
    pub value: Literal,
}

/// A step between two programs. Columns are positions in the batch that it is given.
#[derive(Debug, Clone)]
pub enum Barrier {
    StageEnd(&'static str),
    Limit {
        rows: u64,
        offset: u64,
    },
    /// Adds the items of a list as the last column; the list itself is nulled unless `keep_list`.
    Explode {
        column: usize,
        keep_list: bool,
    },
    FilterWith {
        function: Arc<dyn RowPredicate>,
        columns: Vec<usize>,
        schema: SchemaRef,
        /// See [`Action::FilterWith`].
        verdict: Result<usize, String>,
    },
}

#[derive(Debug, Clone)]
pub struct Lowered {
    /// What the source is given.
    pub scan: Program,
    pub later: Vec<(Barrier, Program)>,
}

impl Plan {
    /// Works from the end, where it is known which slots each program has to hand on.
    pub fn lower(&self) -> Lowered {
        let slots: Arc<[Slot]> = self.slots.as_slice().into();
        let numbered = |slots: &[usize]| {
            self.schema_of(&slots.iter().map(|slot| (slot.to_string(), *slot)).collect::<Vec<_>>())
        };
        let mut outputs: Vec<_> = self.outputs.iter().map(|(_, slot)| *slot).collect();
        let mut schema = self.schema();
        let (mut rest, mut later) = (self.steps.as_slice(), Vec::new());
        let row_wise =
            |step: &Step| matches!(step.action, Action::Compute { .. } | Action::Filter(_));
        while let Some(at) = rest.iter().rposition(|step| !row_wise(step)) {
            let mut live: BTreeSet<_> = outputs.iter().copied().collect();
            let mut read_later = false;
            for (index, Step { action, .. }) in rest.iter().enumerate().skip(at).rev() {
                read_later = index == at && action.reads().iter().any(|slot| live.contains(slot));
                action.writes().map(|slot| live.remove(&slot));
                live.extend(action.reads());
            }
            let before: Vec<_> = live.into_iter().collect();
            let column = |slot: &usize| before.partition_point(|other| other < slot);
            let barrier = match &rest[at].action {
                &Action::Limit { rows, offset } => Barrier::Limit { rows, offset },
                Action::Explode { list, .. } => {
                    Barrier::Explode { column: column(list), keep_list: read_later }
                }
                Action::FilterWith { function, columns, verdict } => Barrier::FilterWith {
                    function: Arc::clone(function),
                    columns: columns.iter().map(|(_, slot)| column(slot)).collect(),
                    schema: self.schema_of(columns),
                    verdict: verdict.as_ref().map(column).map_err(Clone::clone),
                },
                _ => Barrier::StageEnd(rest[at].stage),
            };
            let after: Vec<_> = before.iter().copied().chain(rest[at].action.writes()).collect();
            let input = |(column, &slot)| SlotInput { slot, column, members: Vec::new() };
            let program = Program {
                source: numbered(&after),
                slots: Arc::clone(&slots),
                inputs: after.iter().enumerate().map(input).collect(),
                steps: rest[at + 1..].to_vec(),
                outputs,
                schema,
                sees_new_columns: false,
                watched: BTreeSet::new(),
            };
            later.push((barrier, program));
            (schema, outputs, rest) = (numbered(&before), before, &rest[..at]);
        }
        later.reverse();
        let (source, inputs) = (Arc::clone(&self.source), self.inputs.clone());
        Lowered {
            scan: Program {
                source,
                slots,
                inputs,
                steps: rest.to_vec(),
                outputs,
                schema,
                sees_new_columns: self.sees_new_columns,
                watched: self.watched.clone(),
            },
            later,
        }
    }
}

impl Program {
    /// The columns of `source` that are read, in order.
    pub fn columns(&self) -> Vec<usize> {
        let columns: BTreeSet<_> = self.inputs.iter().map(|input| input.column).collect();
        columns.into_iter().collect()
    }

    pub fn can_fail(&self) -> bool {
        self.steps.iter().any(|step| step.action.can_fail())
    }

    /// Comparisons of a column with a constant that every row must pass before anything can
    /// fail. A source may use them to skip rows; the program still applies them.
    pub fn conditions(&self) -> Vec<Condition> {
        let safe = self.steps.iter().map_while(|step| match &step.action {
            Action::Compute { expr, .. } => (!expr.can_fail()).then_some(None),
            Action::Filter(expr) => (!expr.can_fail()).then_some(Some(expr)),
            _ => None,
        });
        let simple = safe.flatten().filter_map(|expr| {
            let (Op::Call(function), [left, right]) = (&expr.op, expr.args.as_slice()) else {
                return None;
            };
            // Widening a number or a string does not change how it compares.
            let widened = matches!(left.op, Op::Convert(_))
                && (left.data_type.is_integer() || left.args[0].data_type.is_string())
                && !left.args[0].data_type.is_floating()
                && left.data_type.is_string() == left.args[0].data_type.is_string();
            let slot = self.read_slot(if widened { &left.args[0] } else { left })?;
            let input = self.inputs.iter().find(|i| i.slot == slot && i.members.is_empty())?;
            let is_usable =
                |value: &&Literal| !value.is_null() && right.data_type == left.data_type;
            let value = right.as_literal().filter(is_usable)?.clone();
            (function.is_ordering() || *function == Function::Equal).then_some(Condition {
                column: input.column,
                function: *function,
                value,
            })
        });
        simple.collect()
    }

    /// The slot whose values `expr` has. A NaN that has become null passes no comparison, so that
    /// makes no difference.
    fn read_slot(&self, expr: &Typed) -> Option<usize> {
        fn without_nan(expr: &Typed) -> Option<&Typed> {
            expr.args.first().filter(|_| matches!(expr.op, Op::Call(Function::NanToNull)))
        }
        let mut expr = expr;
        loop {
            let computed = self.steps.iter().find_map(|step| match &step.action {
                Action::Compute { slot, expr: own } if Some(*slot) == expr.as_slot() => {
                    without_nan(own)
                }
                _ => None,
            });
            match without_nan(expr).or(computed) {
                Some(inner) => expr = inner,
                None => return expr.as_slot(),
            }
        }
    }

    /// A program that hands on the given columns of `source` unchanged.
    pub fn selecting(source: &SchemaRef, columns: &[usize]) -> Program {
        let schema = Arc::new(source.project(columns).expect("columns of the source"));
        let fields = schema.fields().iter();
        let slots =
            fields.map(|f| Slot { name: f.name().clone(), data_type: f.data_type().clone() });
        let input = |(slot, &column)| SlotInput { slot, column, members: Vec::new() };
        Program {
            source: Arc::clone(source),
            slots: slots.collect(),
            inputs: columns.iter().enumerate().map(input).collect(),
            steps: Vec::new(),
            outputs: (0..columns.len()).collect(),
            sees_new_columns: true,
            watched: BTreeSet::new(),
            schema,
        }
    }
}

impl Lowered {
    pub fn has_limit(&self) -> bool {
        self.later.iter().any(|(barrier, _)| matches!(barrier, Barrier::Limit { .. }))
    }

    /// Whether something after the scan can fail, and so needs to know where rows came from.
    pub fn needs_origins(&self) -> bool {
        self.later.iter().any(|(barrier, program)| {
            matches!(barrier, Barrier::Limit { .. } | Barrier::FilterWith { .. })
                || program.can_fail()
        })
    }
}
