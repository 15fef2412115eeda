//! A sum of floats that carries its rounding errors along. A plain one depends on the order in
//! which threads finish, so a frame that uses a total twice could find it unequal to itself.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, GroupsAccumulator, Signature,
    Volatility,
};

use super::compensated::CompensatedSum;

/// Zero where there is no value. It takes no FILTER.
pub(crate) fn of_floats(input: Expr) -> Expr {
    let signature = Signature::exact(vec![DataType::Float64], Volatility::Immutable);
    AggregateUDF::new_from_impl(Function(signature)).call(vec![input])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function(Signature);

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        "float_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::Float64)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        let field =
            |part| Field::new(format!("{}[{part}]", arguments.name), DataType::Float64, true);
        Ok(["sum", "error"].map(field).map(Arc::new).to_vec())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(OneSum::default()))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        _: AccumulatorArgs,
    ) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(GroupSums::default()))
    }
}

#[derive(Debug, Default)]
struct OneSum(CompensatedSum);

impl Accumulator for OneSum {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.add_all(values);
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![self.0.sum.into(), self.0.error().into()])
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        Ok(self.0.value().into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Default)]
struct GroupSums(Vec<CompensatedSum>);

fn floats(totals: &[CompensatedSum], part: impl Fn(&CompensatedSum) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(totals.iter().map(part)))
}

impl GroupsAccumulator for GroupSums {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.merge_batch(values, groups, count)
    }

    fn merge_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        count: usize,
    ) -> DataFusionResult<()> {
        self.0.resize(count, CompensatedSum::default());
        CompensatedSum::add_by_group(&mut self.0, values, groups);
        Ok(())
    }

    fn state(&mut self, groups: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        let totals = groups.take_needed(&mut self.0);
        Ok(vec![floats(&totals, |total| total.sum), floats(&totals, CompensatedSum::error)])
    }

    fn evaluate(&mut self, groups: EmitTo) -> DataFusionResult<ArrayRef> {
        Ok(floats(&groups.take_needed(&mut self.0), CompensatedSum::value))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        Ok(vec![Arc::clone(&values[0]), Arc::new(Float64Array::new_null(values[0].len()))])
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<CompensatedSum>()
    }
}
