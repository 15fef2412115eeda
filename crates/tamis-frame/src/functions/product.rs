//! The product of some numbers, which is one where there are none.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{product, product_checked};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Accumulator, Expr, Volatility, cast, create_udaf};

/// `data_type` is `Int64`, in which an overflow is an error, or `Float64`.
pub(crate) fn of(input: Expr, data_type: DataType) -> Expr {
    let own = data_type.clone();
    let function = create_udaf(
        "product",
        vec![data_type.clone()],
        Arc::new(data_type.clone()),
        Volatility::Immutable,
        Arc::new(move |_| Ok(Box::new(Product(ScalarValue::new_one(&own)?)))),
        Arc::new(vec![data_type.clone()]),
    );
    function.call(vec![cast(input, data_type)])
}

#[derive(Debug)]
struct Product(ScalarValue);

impl Accumulator for Product {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        let own = match values[0].as_primitive_opt::<Int64Type>() {
            Some(whole) if whole.iter().any(|own| own == Some(0)) => 0i64.into(),
            Some(whole) => product_checked(whole)?.unwrap_or(1).into(),
            None => {
                ScalarValue::from(product(values[0].as_primitive::<Float64Type>()).unwrap_or(1.0))
            }
        };
        self.0 = self.0.mul_checked(own)?;
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![self.0.clone()])
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        Ok(self.0.clone())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
