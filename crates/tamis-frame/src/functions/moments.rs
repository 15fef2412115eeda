//! The variance of a population; and skewness and kurtosis, corrected for bias as pandas does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Accumulator, Expr, Volatility, create_udaf};

pub(crate) fn variance(floats: Expr) -> Expr {
    of("variance", |moments| Some(moments.squares / moments.count), floats)
}

pub(crate) fn skewness(floats: Expr) -> Expr {
    of("skewness", Moments::skewness, floats)
}

pub(crate) fn kurtosis(floats: Expr) -> Expr {
    of("kurtosis", Moments::kurtosis, floats)
}

fn of(name: &str, result: fn(&Moments) -> Option<f64>, floats: Expr) -> Expr {
    let function = create_udaf(
        name,
        vec![DataType::Float64],
        Arc::new(DataType::Float64),
        Volatility::Immutable,
        Arc::new(move |_| Ok(Box::new(Shape { moments: Moments::default(), result }))),
        Arc::new(vec![DataType::Float64; 5]),
    );
    function.call(vec![floats])
}

/// Of some values: the sums of the powers of their distances from their mean.
#[derive(Debug, Default, Clone, Copy)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
    cubes: f64,
    fourths: f64,
}

impl Moments {
    fn of(values: &Float64Array) -> Self {
        match values.null_count() {
            0 => Self::of_all(values.values()),
            _ => Self::of_all(&Vec::from_iter(values.iter().flatten())),
        }
    }

    fn of_all(values: &[f64]) -> Self {
        let Some(first) = values.first() else { return Self::default() };
        let count = values.len() as f64;
        // Taken from the first, the mean of equal values is exact, and they have no spread.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let mut own = Self { count, mean, ..Self::default() };
        for distance in values.iter().map(|value| value - mean) {
            let square = distance * distance;
            own.squares += square;
            own.cubes += square * distance;
            own.fourths += square * square;
        }
        own
    }

    /// The same sums for distances from `mean`, by the binomial theorem.
    fn around(self, mean: f64) -> [f64; 3] {
        let (Self { count, squares, cubes, fourths, .. }, by) = (self, self.mean - mean);
        [
            squares + count * by.powi(2),
            cubes + 3.0 * by * squares + count * by.powi(3),
            fourths + 4.0 * by * cubes + 6.0 * by.powi(2) * squares + count * by.powi(4),
        ]
    }

    fn add(&mut self, other: Self) {
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let count = self.count + other.count;
            let mean = self.mean + (other.mean - self.mean) * other.count / count;
            let (ours, theirs) = (self.around(mean), other.around(mean));
            let [squares, cubes, fourths] = [0, 1, 2].map(|at| ours[at] + theirs[at]);
            *self = Self { count, mean, squares, cubes, fourths };
        }
    }

    fn skewness(&self) -> Option<f64> {
        let n = self.count;
        let value = n * (n - 1.0).sqrt() / (n - 2.0) * self.cubes / self.squares.powf(1.5);
        (n >= 3.0).then_some(value)
    }

    fn kurtosis(&self) -> Option<f64> {
        let n = self.count;
        let ratio = n * (n + 1.0) * self.fourths / self.squares.powi(2);
        (n >= 4.0).then_some((n - 1.0) * (ratio - 3.0 * (n - 1.0)) / ((n - 2.0) * (n - 3.0)))
    }
}

/// A result that is NaN, as the skewness of equal values would be, is null.
#[derive(Debug)]
struct Shape {
    moments: Moments,
    result: fn(&Moments) -> Option<f64>,
}

impl Accumulator for Shape {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        self.moments.add(Moments::of(values[0].as_primitive()));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        for row in 0..states[0].len() {
            let [count, mean, squares, cubes, fourths] =
                [0, 1, 2, 3, 4].map(|at| states[at].as_primitive::<Float64Type>().value(row));
            self.moments.add(Moments { count, mean, squares, cubes, fourths });
        }
        Ok(())
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        let Moments { count, mean, squares, cubes, fourths } = self.moments;
        Ok([count, mean, squares, cubes, fourths].map(ScalarValue::from).to_vec())
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        Ok(ScalarValue::Float64((self.result)(&self.moments).filter(|value| !value.is_nan())))
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
