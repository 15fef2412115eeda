//! Any number of row-wise steps as one scalar function, on the pipelines' own evaluator.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::StructArray;
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use tamis_run::BatchProgram;
use tamis_run::steps::batch_of;

use crate::long_text::{long_batch, long_schema, usual};
use crate::session::external;

#[derive(Debug)]
pub(crate) struct ProgramFunction {
    name: String,
    program: BatchProgram,
    signature: Signature,
}

impl PartialEq for ProgramFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for ProgramFunction {}

impl Hash for ProgramFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ProgramFunction {
    /// `program` over `arguments`. Several results are a struct.
    pub(crate) fn call(program: BatchProgram, arguments: Vec<Expr>, may_move: bool) -> Expr {
        // As volatile, it is never copied into each use of its result, nor moved past a filter.
        let volatility = if may_move { Volatility::Immutable } else { Volatility::Volatile };
        let (name, signature) =
            (crate::value::fresh_name("compute"), Signature::variadic_any(volatility));
        ScalarUDF::new_from_impl(Self { name, program, signature })
            .call(arguments.into_iter().chain([lit(true)]).collect())
    }
}

impl ScalarUDFImpl for ProgramFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(match &long_schema(self.program.output()).fields()[..] {
            [only] => only.data_type().clone(),
            fields => DataType::Struct(fields.into()),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let arguments = call.args.iter().take(self.program.input().fields().len());
        let columns = arguments
            .map(|argument| usual(&argument.to_array(call.number_rows)?).map_err(external))
            .collect::<DataFusionResult<_>>()?;
        let batch = batch_of(self.program.input(), columns, call.number_rows)
            .and_then(|batch| self.program.apply(batch))
            .and_then(|batch| long_batch(&batch, &long_schema(self.program.output())));
        let batch = batch.map_err(external)?;
        Ok(ColumnarValue::Array(match batch.columns() {
            [only] => Arc::clone(only),
            _ => Arc::new(StructArray::from(batch)),
        }))
    }
}
