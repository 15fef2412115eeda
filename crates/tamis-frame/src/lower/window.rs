//! Windows. Under a memory limit, rows are sorted so that a window never has to hold them.

use arrow::compute::SortOptions;
use tamis_expr::col;
use tamis_plan::Stage;
use tamis_run::Result;

use super::relation::{positioned, sorted};
use super::{Demand, Lowering, Relation, names, without_nan};
use crate::Window;
use crate::operators::{Key, Numbered, Windowed, node};
use crate::value::{Kind, Value};

impl Lowering {
    /// They have one function and the same keys.
    pub(super) fn windows(
        &mut self,
        windows: &[Value],
        input: Relation,
        demand: &Demand,
    ) -> Result<Relation> {
        let Kind::Window { function, value, keys } = &windows[0].0.kind else {
            unreachable!("it is a window")
        };
        let (keys, name): (Vec<_>, _) = (names(keys).collect(), windows[0].name());
        let (bytes, mut plan, mut function) = (input.bytes, self.plan(input)?, *function);
        let goes_backward = function == Window::Fill { forward: false };
        let needs_sort =
            !keys.is_empty() || goes_backward || matches!(function, Window::Rank { .. });
        let is_sorted = needs_sort && self.executor.limit().is_some();

        let mut first_order = Vec::new();
        if is_sorted {
            let (numbered, position) = positioned(plan)?;
            let mut order: Vec<_> = keys.iter().copied().map(Key::ascending).collect();
            if let (Window::Rank { ascending, nulls_first, .. }, Some(value)) = (function, value) {
                let options = SortOptions::new(!ascending, nulls_first.unwrap_or(false));
                order.push(Key { column: value.name().to_owned(), options });
            } else if goes_backward {
                order
                    .push(Key { column: position.clone(), options: SortOptions::new(true, false) });
                function = Window::Fill { forward: true };
            }
            plan = sorted(numbered, &order, |_| true, None)?;
            first_order.extend(demand.is_ordered.then(|| Key::ascending(position)));
        }
        let schema = plan.schema();
        let plan = match (function, value) {
            (_, None) => node(Numbered::positions(&schema, &keys, is_sorted, name)?, [plan]),
            (Window::Rank { method, nulls_first, .. }, Some(value)) if is_sorted => {
                let rank = (method, value.name(), nulls_first.is_some());
                node(Numbered::ranks(&schema, &keys, rank, name)?, [plan])
            }
            _ => {
                let columns = windows
                    .iter()
                    .filter_map(|own| Some((own.0.kind.inputs().pop()?.name(), own.name())));
                let columns: Vec<_> = columns.collect();
                node(Windowed::new(schema, function, &columns, (&keys, is_sorted))?, [plan])
            }
        };
        // Infinities can make a running sum or product NaN.
        let as_null = matches!(function, Window::Cumulative { .. }).then(|| {
            Stage::With(names(windows).map(|own| (own.to_owned(), without_nan(col(own)))).collect())
        });
        let plan = sorted(plan, &first_order, |_| true, demand.fetch)?;
        Ok(Relation::of_plan(plan, bytes).then(as_null))
    }
}
