//! Makes -0.0 and 0.0 one key of a window, as they are of a groupby or a join.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, lit};

pub(super) fn joined(plan: LogicalPlan) -> DataFusionResult<Transformed<LogicalPlan>> {
    let LogicalPlan::Window(window) = &plan else { return Ok(Transformed::no(plan)) };
    let (schema, names) = (window.input.schema().clone(), NamePreserver::new(&plan));
    let with_one_zero = |expr: Expr| {
        let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
        let (params, mut has_floats) = (&mut call.params, false);
        for key in params
            .partition_by
            .iter_mut()
            .chain(params.order_by.iter_mut().map(|own| &mut own.expr))
        {
            let data_type = key.get_type(&schema)?;
            if data_type.is_floating() {
                (*key, has_floats) = (key.clone() + lit(ScalarValue::new_zero(&data_type)?), true);
            }
        }
        Ok(Transformed::new_transformed(Expr::WindowFunction(call), has_floats))
    };
    plan.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(with_one_zero)?.update_data(|expr| name.restore(expr)))
    })
}
