//! Sliding windows. Nothing is ever subtracted from a total, so no rounding error lingers.

mod median;

use arrow::array::Float64Array;

use super::window::Statistic;
use median::RollingMedian;

#[derive(Debug, Clone, Copy)]
struct Summary {
    count: f64,
    sum: f64,
    mean: f64,
    /// Squared distances from the mean.
    squares: f64,
    least: f64,
    most: f64,
}

impl Summary {
    const EMPTY: Self = Self {
        count: 0.0,
        sum: 0.0,
        mean: 0.0,
        squares: 0.0,
        least: f64::INFINITY,
        most: f64::NEG_INFINITY,
    };

    fn of(value: Option<f64>) -> Self {
        value.map_or(Self::EMPTY, |value| Self {
            count: 1.0,
            sum: value,
            mean: value,
            squares: 0.0,
            least: value,
            most: value,
        })
    }

    /// Only the count and the sum, unless `ALL`.
    fn and<const ALL: bool>(self, other: Self) -> Self {
        if !ALL {
            return Self {
                count: self.count + other.count,
                sum: self.sum + other.sum,
                ..Self::EMPTY
            };
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let share = if count == 0.0 { 0.0 } else { other.count / count };
        Self {
            count,
            sum: self.sum + other.sum,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * gap * self.count * share,
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
}

/// The rows of an expanding window that came before.
#[derive(Clone, Copy)]
pub(super) struct Earlier {
    summary: Summary,
    pub rows: usize,
}

impl Earlier {
    pub(super) const NONE: Self = Self { summary: Summary::EMPTY, rows: 0 };
}

/// `earlier` is brought up to date, if the window expands.
pub(super) fn apply<const ALL: bool>(
    values: &[Option<f64>],
    statistic: Statistic,
    rows: Option<usize>,
    min_periods: usize,
    centred: bool,
    ddof: i64,
    earlier: &mut Earlier,
) -> Float64Array {
    let ahead = match rows {
        Some(rows) if centred => rows.saturating_sub(1) / 2,
        _ => 0,
    };
    // The window is `leaving`, whose every suffix is summed up, and then the values in `entered`.
    let (mut leaving, mut entered) = (Vec::<Summary>::new(), earlier.summary);
    let mut median = RollingMedian::default();
    let (mut start, mut end) = (0, 0);
    let results = (0..values.len()).map(|row| {
        while end < values.len().min(row + 1 + ahead) {
            entered = entered.and::<ALL>(Summary::of(values[end]));
            if let (Some(value), Statistic::Median) = (values[end], statistic) {
                median.enter(end, value);
            }
            end += 1;
        }
        while start < rows.map_or(0, |rows| (row + 1 + ahead).saturating_sub(rows)).min(end) {
            if leaving.is_empty() {
                for value in values[start..end].iter().rev() {
                    leaving.push(
                        Summary::of(*value)
                            .and::<ALL>(leaving.last().copied().unwrap_or(Summary::EMPTY)),
                    );
                }
                entered = Summary::EMPTY;
            }
            leaving.pop();
            if let (Some(value), Statistic::Median) = (values[start], statistic) {
                median.leave(start, value);
            }
            start += 1;
        }
        let window = leaving.last().copied().unwrap_or(Summary::EMPTY).and::<ALL>(entered);
        let variance =
            || (window.count > ddof as f64).then(|| window.squares / (window.count - ddof as f64));
        match statistic {
            Statistic::Count => (earlier.rows + end - start >= min_periods).then_some(window.count),
            _ if window.count < min_periods as f64 => None,
            Statistic::Sum => Some(window.sum),
            _ if window.count == 0.0 => None,
            Statistic::Mean => Some(window.sum / window.count),
            Statistic::Min => Some(window.least),
            Statistic::Max => Some(window.most),
            Statistic::Var => variance(),
            Statistic::Std => variance().map(f64::sqrt),
            Statistic::Median => median.get(),
            Statistic::Prod => None,
        }
    });
    let results = results.collect();
    if rows.is_none() {
        *earlier = Earlier { summary: entered, rows: earlier.rows + values.len() };
    }
    results
}
