//! Checked operations on one another's results, as one function. DataFusion names and types a call
//! by walking all the calls inside it, at each level, so a deep nest of them takes seconds to plan.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use tamis_run::BatchProgram;
use tamis_run::steps::batch_of;

use crate::session::external;

/// The steps are in postfix order, and work on a stack.
#[derive(Debug, Clone)]
enum Step {
    /// Pushes the call's next argument.
    Argument,
    /// Replaces the top two values with what the program makes of them.
    Operation(Arc<BatchProgram>),
}

#[derive(Debug)]
struct Chain {
    name: String,
    steps: Vec<Step>,
    result: DataType,
    signature: Signature,
}

/// A call of `operation`, which makes one column of two. It takes in a side that is such a call.
pub(super) fn call(operation: BatchProgram, sides: [Expr; 2]) -> Expr {
    let (mut steps, mut arguments) = (Vec::new(), Vec::new());
    for side in sides {
        let inner_steps = chain_of(&side).map(|chain| chain.steps.clone());
        match (inner_steps, side) {
            (Some(inner_steps), Expr::ScalarFunction(inner)) => {
                steps.extend(inner_steps);
                arguments.extend(inner.args);
            }
            (_, side) => {
                steps.push(Step::Argument);
                arguments.push(side);
            }
        }
    }
    let result = operation.output().field(0).data_type().clone();
    steps.push(Step::Operation(Arc::new(operation)));
    let name = crate::value::fresh_name("compute");
    let signature = Signature::variadic_any(Volatility::Immutable);
    ScalarUDF::new_from_impl(Chain { name, steps, result, signature }).call(arguments)
}

/// The type of such a call, without the look at each argument that DataFusion would take.
pub(super) fn result_of(expr: &Expr) -> Option<DataType> {
    chain_of(expr).map(|chain| chain.result.clone())
}

fn chain_of(expr: &Expr) -> Option<&Chain> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().downcast_ref::<Chain>()
}

impl PartialEq for Chain {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Chain {}

impl Hash for Chain {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Chain {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let mut arguments = call.args.iter();
        let mut stack: Vec<ArrayRef> = Vec::new();
        for step in &self.steps {
            let value = match step {
                Step::Argument => {
                    let argument = arguments.next().expect("an argument for each such step");
                    argument.to_array(call.number_rows)?
                }
                Step::Operation(operation) => {
                    let sides = stack.split_off(stack.len() - 2);
                    apply(operation, &sides, call.number_rows)?
                }
            };
            stack.push(value);
        }
        Ok(ColumnarValue::Array(stack.pop().expect("the last operation's result")))
    }
}

fn apply(operation: &BatchProgram, sides: &[ArrayRef], rows: usize) -> DataFusionResult<ArrayRef> {
    let failing = CastOptions { safe: false, ..CastOptions::default() };
    let mut columns = Vec::new();
    for (side, field) in sides.iter().zip(operation.input().fields().iter()) {
        columns.push(cast_with_options(side.as_ref(), field.data_type(), &failing)?);
    }
    let batch = batch_of(operation.input(), columns, rows).map_err(external)?;
    let batch = operation.apply(batch).map_err(external)?;
    Ok(Arc::clone(batch.column(0)))
}
