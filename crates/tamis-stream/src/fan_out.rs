//! Junctions that share one stream among several outlets.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use tamis_expr::render::value_text;
use tamis_expr::{Expr, type_name};
use tamis_plan::{Missing, Stage};
use tamis_run::{Error, ErrorKind, Result, SharedRejects, take_rows};

use crate::flow::ByRow;
use crate::queue::Queue;

#[derive(Clone)]
pub struct FanOut(Rule);

#[derive(Clone)]
enum Rule {
    Broadcast,
    Balance,
    Partition(Arc<ByRow>),
}

impl FanOut {
    /// Every row goes to every outlet.
    pub const BROADCAST: Self = Self(Rule::Broadcast);
    /// The outlets get a row each in turn or, while one may end early, when they ask for it.
    pub const BALANCE: Self = Self(Rule::Balance);

    /// Each row goes to the outlet that `by` numbers; false is 0 and true is 1.
    pub fn partition(by: Expr) -> Self {
        let name = || "outlet".to_owned();
        let stages =
            vec![Stage::With(vec![(name(), by)]), Stage::Select(vec![name()], Missing::Raise)];
        Self(Rule::Partition(Arc::new(ByRow::new(stages))))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.0 {
            Rule::Broadcast => "Broadcast",
            Rule::Balance => "Balance",
            Rule::Partition(_) => "Partition",
        }
    }

    pub(crate) fn check(&self, input: &SchemaRef) -> Result<()> {
        let Rule::Partition(by) = &self.0 else { return Ok(()) };
        match by.program(input)?.output().field(0).data_type() {
            found if found.is_integer() || found == &DataType::Boolean => Ok(()),
            found => Err(Error::plan(format!(
                "Partition needs an integer or a boolean, not {}",
                type_name(found)
            ))),
        }
    }
}

pub(crate) struct Dealer {
    kind: FanOut,
    /// None once the outlet wants no more.
    pub outlets: Vec<Option<Queue>>,
    /// The outlet that is next for `Balance`.
    turn: usize,
    /// For each outlet, whether it may end while others go on.
    may_end: Vec<bool>,
    pub undealt: Queue,
    rejects: SharedRejects,
}

impl Dealer {
    pub(crate) fn new(kind: FanOut, may_end: Vec<bool>, rejects: SharedRejects) -> Self {
        let outlets = may_end.iter().map(|_| Some(Queue::default())).collect();
        Self { kind, outlets, turn: 0, may_end, undealt: Queue::default(), rejects }
    }

    /// Rows for an outlet, if there are any.
    pub(crate) fn give(&mut self, outlet: usize) -> Result<Option<RecordBatch>> {
        // What an outlet holds when it ends would be lost to the others.
        let is_at_risk = |(queue, may_end): (&Option<Queue>, &bool)| queue.is_some() && *may_end;
        if matches!(self.kind.0, Rule::Balance)
            && self.outlets.iter().zip(&self.may_end).any(is_at_risk)
        {
            return self.undealt.pop(1);
        }
        while let Some(batch) = self.undealt.pop(usize::MAX)? {
            self.deal(&batch)?;
        }
        self.outlets[outlet].as_mut().map_or(Ok(None), |queue| queue.pop(usize::MAX))
    }

    fn deal(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut shares = vec![Vec::new(); self.outlets.len()];
        match &self.kind.0 {
            Rule::Broadcast => {
                return self
                    .outlets
                    .iter_mut()
                    .flatten()
                    .try_for_each(|queue| queue.push(batch.clone()));
            }
            Rule::Balance => {
                let in_turn = (0..shares.len()).map(|step| (self.turn + step) % shares.len());
                let open: Vec<_> =
                    in_turn.filter(|outlet| self.outlets[*outlet].is_some()).collect();
                for (first, outlet) in (0..).zip(&open) {
                    shares[*outlet].extend((first..batch.num_rows() as u32).step_by(open.len()));
                }
                self.turn = open[batch.num_rows() % open.len()];
            }
            Rule::Partition(by) => {
                self.kind.check(batch.schema_ref())?;
                let program = by.program(batch.schema_ref())?;
                let (chosen, kept, faults) = program.apply_past_failures(batch.clone())?;
                self.rejects.take(faults)?;
                let numbers = cast(chosen.column(0), &DataType::Int64)?;
                for (row, number) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
                    let share =
                        number.and_then(|number| shares.get_mut(usize::try_from(number).ok()?));
                    share.ok_or_else(|| no_outlet(chosen.column(0), row))?.push(kept[row] as u32);
                }
            }
        }
        let open = self
            .outlets
            .iter_mut()
            .zip(shares)
            .filter_map(|(queue, rows)| Some((queue.as_mut()?, rows)));
        { open }.try_for_each(|(queue, rows)| queue.push(take_rows(batch, &rows.into())))
    }
}

fn no_outlet(chosen: &dyn Array, row: usize) -> Error {
    let number = if chosen.is_null(row) { "null".to_owned() } else { value_text(chosen, row) };
    Error::new(ErrorKind::Cast, format!("Partition has no outlet {number}"))
}
