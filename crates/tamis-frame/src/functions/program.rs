//! Any number of row-wise steps as one scalar function, on the pipelines' own evaluator.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::StructArray;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use tamis_expr::convert::{DateOrder, Mark, Spelling, Spellings};
use tamis_plan::{Probe, Program, Stage, bind, optimize};
use tamis_run::Result;
use tamis_run::steps::{apply_to_batch, batch_of};

use crate::session::external;

#[derive(Debug)]
pub(crate) struct ProgramFunction {
    name: String,
    program: Program,
    spellings: Given,
    signature: Signature,
}

/// With no input to look ahead in, text is in the spelling that the options give, or the plain one.
#[derive(Debug)]
struct Given(Vec<Probe>);

impl Spellings for Given {
    fn known(&self, probe: usize) -> Option<Spelling> {
        Some(self.settle(probe))
    }

    fn settle(&self, probe: usize) -> Spelling {
        let options = &self.0[probe].options;
        let order = options.dayfirst.map_or(DateOrder::YearFirst, |dayfirst| {
            if dayfirst { DateOrder::DayFirst } else { DateOrder::MonthFirst }
        });
        Spelling {
            mark: options.decimal.or(Some(Mark::Point)),
            order: Some(order),
            ..Spelling::default()
        }
    }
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
    /// `stages` over `arguments`, which are the columns of `inputs`. Several results are a struct.
    pub(crate) fn call(
        stages: &[Stage],
        inputs: SchemaRef,
        arguments: Vec<Expr>,
        may_move: bool,
    ) -> Result<Expr> {
        let (plan, probes) = bind(stages, &inputs.into(), &[]).map_err(|unbound| unbound.error)?;
        // As volatile, it is never copied into each use of its result, nor moved past a filter.
        let volatility = if may_move { Volatility::Immutable } else { Volatility::Volatile };
        let (name, signature) =
            (crate::value::fresh_name("compute"), Signature::variadic_any(volatility));
        let function = Self {
            name,
            program: optimize(plan).lower().scan,
            spellings: Given(probes),
            signature,
        };
        Ok(ScalarUDF::new_from_impl(function)
            .call(arguments.into_iter().chain([lit(true)]).collect()))
    }
}

impl ScalarUDFImpl for ProgramFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Outcome<DataType> {
        Ok(match &self.program.schema.fields()[..] {
            [only] => only.data_type().clone(),
            fields => DataType::Struct(fields.into()),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Outcome<ColumnarValue> {
        let arguments = call.args.iter().take(self.program.source.fields().len());
        let columns = arguments
            .map(|argument| argument.to_array(call.number_rows))
            .collect::<Outcome<_>>()?;
        let batch = batch_of(&self.program.source, columns, call.number_rows)
            .and_then(|batch| apply_to_batch(&self.program, batch, &self.spellings));
        let batch = batch.map_err(external)?;
        Ok(ColumnarValue::Array(match batch.columns() {
            [only] => Arc::clone(only),
            _ => Arc::new(StructArray::from(batch)),
        }))
    }
}
