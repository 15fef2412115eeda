//! User code whose compiler can give it as expressions. Those are fused like any others, and the
//! code is only called for the rows that they leave open.

use std::sync::Arc;

use arrow::datatypes::DataType;
use tamis_expr::{Function, Literal, Op, Typed};

use super::{Binder, Columns};
use crate::{Action, BatchFunction, Compiler, Precomputed, RowPredicate};

/// The slots of compiled code.
struct Slots {
    reads: Columns,
    fields: Columns,
    /// Null in the rows that are left open. None if there can be no such row.
    verdict: Option<usize>,
}

impl Binder<'_> {
    pub(super) fn filter_with(&mut self, function: &Arc<dyn RowPredicate>, columns: Columns) {
        let columns = self.as_inferred(columns);
        let compiler = function.compiler().ok_or_else(|| "it is opaque to Tamis".to_owned());
        let (columns, verdict) = match compiler.and_then(|code| self.compile(code, &columns)) {
            Ok(Slots { verdict: None, .. }) => return,
            Ok(Slots { reads, verdict: Some(verdict), .. }) => (reads, Ok(verdict)),
            Err(reason) => (columns, Err(reason)),
        };
        self.step(Action::FilterWith { function: Arc::clone(function), columns, verdict });
    }

    /// What the function is to be given: `columns`, or the outputs that [`Precomputed`] describes.
    pub(super) fn precompute(
        &mut self,
        function: &Arc<dyn BatchFunction>,
        columns: Columns,
    ) -> Columns {
        let Some(compiler) = function.compiler() else { return columns };
        let columns = self.as_inferred(columns);
        match self.compile(compiler, &columns) {
            Ok(Slots { reads, fields, verdict }) => {
                let schema = self.plan.schema_of(&fields);
                self.plan.precomputed =
                    Some(Ok(Precomputed { input: self.plan.schema_of(&columns), schema }));
                let verdict = verdict.unwrap_or_else(|| self.compute("verdict", literal(true)));
                let made = fields.into_iter().map(|(_, slot)| slot).chain([verdict]);
                // These names are never looked up. They only have to differ from all others.
                let made = made.enumerate().map(|(at, slot)| (format!("\0{at}"), slot));
                reads.into_iter().chain(made).collect()
            }
            Err(reason) => {
                self.plan.precomputed = Some(Err(reason));
                columns
            }
        }
    }

    /// Adds the code's steps, or nothing if it does not compile for `columns`.
    fn compile(&mut self, code: &dyn Compiler, columns: &Columns) -> Result<Slots, String> {
        let compiled = code.compile(self.plan.schema_of(columns).fields())?;
        let mut trial = self.clone();
        trial.plan.outputs = columns.clone();
        trial.keeps_quotes = true;
        let mut bind =
            |expr: &tamis_expr::Expr| expr.bind(&mut trial).map_err(|e| e.message.to_string());
        let mut verdict = bind(&compiled.verdict)?;
        let values = compiled.fields.iter().map(|(_, expr)| bind(expr));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        if verdict.data_type != DataType::Boolean {
            return Err("its result is not always true or false".to_owned());
        }
        // Binding makes steps of the parts of a long expression, whose failures would be faults.
        let parts = &trial.plan.steps[self.plan.steps.len()..];
        if parts.iter().any(|step| step.action.can_fail()) {
            return Err("it is too long".to_owned());
        }
        trial.plan.outputs = std::mem::take(&mut self.plan.outputs);
        *self = Self { keeps_quotes: false, ..trial };

        for value in values.iter().filter(|value| value.can_fail()) {
            let fails = value.clone().call(Function::Fails, DataType::Boolean);
            let open =
                Typed::literal(Literal::new(arrow::array::new_null_array(&DataType::Boolean, 1)));
            verdict = boolean(Function::When, vec![fails, open, verdict]);
        }
        let verdict = self.keep_unless_false(or_null(verdict));
        let fields = compiled.fields.into_iter().zip(values);
        let fields = fields.map(|((name, _), value)| {
            let slot = self.compute_final(&name, or_null(value));
            (name, slot)
        });
        let fields = fields.collect();
        self.plan.compiled.push(format!("compiled: {}({code:?})", self.stage));
        let reads_all = self.layout.rejects_show_columns && verdict.is_some();
        let reads = columns.iter().filter(|(name, _)| reads_all || compiled.reads.contains(name));
        Ok(Slots { reads: reads.cloned().collect(), fields, verdict })
    }

    /// Filters by the verdict, and gives its slot if rows in which it is null can remain.
    fn keep_unless_false(&mut self, verdict: Typed) -> Option<usize> {
        if !verdict.can_be_null() {
            self.step(Action::Filter(verdict));
            return None;
        }
        let slot = self.compute("verdict", verdict);
        let is_open = self.value_of(slot).call(Function::IsNull, DataType::Boolean);
        self.step(Action::Filter(boolean(Function::Or, vec![self.value_of(slot), is_open])));
        Some(slot)
    }
}

fn literal(value: bool) -> Typed {
    Typed::literal(value.into())
}

fn boolean(function: Function, args: Vec<Typed>) -> Typed {
    Typed::new(Op::Call(function), args, DataType::Boolean)
}

fn or_null(value: Typed) -> Typed {
    let data_type = value.data_type.clone();
    if value.can_fail() { value.call(Function::OrNull, data_type) } else { value }
}
