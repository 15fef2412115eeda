//! Measures that can be put together from those of a window's parts. Nothing is ever subtracted
//! from a total, so no rounding error lingers.

use super::{Contents, Point};

pub(super) trait Summary: Copy + Send + 'static {
    const EMPTY: Self;

    /// The point is not null.
    fn of(point: Point) -> Self;

    fn and(self, later: Self) -> Self;
}

/// The window is `leaving`, whose every suffix is summed up, and then the values in `entered`.
#[derive(Clone)]
pub(super) struct Queue<S, F> {
    leaving: Vec<S>,
    entered: S,
    finish: F,
}

impl<S: Summary, F: Fn(S) -> f64> Queue<S, F> {
    pub(super) fn new(finish: F) -> Self {
        Self { leaving: Vec::new(), entered: S::EMPTY, finish }
    }
}

impl<S: Summary, F: Fn(S) -> f64 + Clone + Send + 'static> Contents for Queue<S, F> {
    fn enter(&mut self, point: Point) {
        if !point.is_null() {
            self.entered = self.entered.and(S::of(point));
        }
    }

    fn leave(&mut self, points: &[Point]) {
        if self.leaving.is_empty() {
            let mut suffix = S::EMPTY;
            self.leaving.extend(points.iter().rev().map(|point| {
                if !point.is_null() {
                    suffix = S::of(*point).and(suffix);
                }
                suffix
            }));
            self.entered = S::EMPTY;
        }
        self.leaving.pop();
    }

    fn result(&self) -> f64 {
        (self.finish)(self.leaving.last().map_or(self.entered, |older| older.and(self.entered)))
    }

    fn bytes(&self) -> usize {
        self.leaving.capacity() * size_of::<S>()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Total {
    pub count: f64,
    pub sum: f64,
}

impl Summary for Total {
    const EMPTY: Self = Self { count: 0.0, sum: 0.0 };

    fn of(point: Point) -> Self {
        Self { count: 1.0, sum: point.value }
    }

    fn and(self, later: Self) -> Self {
        Self { count: self.count + later.count, sum: self.sum + later.sum }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Extremes {
    pub least: f64,
    pub most: f64,
}

impl Summary for Extremes {
    const EMPTY: Self = Self { least: f64::NAN, most: f64::NAN };

    fn of(point: Point) -> Self {
        Self { least: point.value, most: point.value }
    }

    fn and(self, later: Self) -> Self {
        Self { least: self.least.min(later.least), most: self.most.max(later.most) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub first: f64,
    pub last: f64,
}

impl Summary for Ends {
    const EMPTY: Self = Self { first: f64::NAN, last: f64::NAN };

    fn of(point: Point) -> Self {
        Self { first: point.value, last: point.value }
    }

    fn and(self, later: Self) -> Self {
        Self {
            first: if self.first.is_nan() { later.first } else { self.first },
            last: if later.last.is_nan() { self.last } else { later.last },
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Spread {
    count: f64,
    mean: f64,
    /// Squared distances from the mean.
    squares: f64,
}

impl Spread {
    fn at(value: f64) -> Self {
        Self { count: 1.0, mean: value, squares: 0.0 }
    }

    /// The variance: the squares, shared among the degrees of freedom.
    pub(super) fn shared(self, ddof: i64) -> f64 {
        let free = self.count - ddof as f64;
        if free > 0.0 && self.count > 0.0 { self.squares / free } else { f64::NAN }
    }

    /// The part of the values of both that are `later`'s.
    fn share_of(self, later: Self) -> f64 {
        if later.count == 0.0 { 0.0 } else { later.count / (self.count + later.count) }
    }
}

impl Summary for Spread {
    const EMPTY: Self = Self { count: 0.0, mean: 0.0, squares: 0.0 };

    fn of(point: Point) -> Self {
        Self::at(point.value)
    }

    fn and(self, later: Self) -> Self {
        let (gap, share) = (later.mean - self.mean, self.share_of(later));
        Self {
            count: self.count + later.count,
            mean: self.mean + gap * share,
            squares: self.squares + later.squares + self.count * share * gap * gap,
        }
    }
}

/// The third and fourth powers of the distances from the mean.
#[derive(Clone, Copy)]
pub(super) struct Moments {
    spread: Spread,
    cubes: f64,
    fourths: f64,
}

impl Moments {
    pub(super) fn skew(self) -> f64 {
        let Spread { count, squares, .. } = self.spread;
        if count < 3.0 {
            return f64::NAN;
        }
        count * (count - 1.0).sqrt() / (count - 2.0) * self.cubes / (squares * squares.sqrt())
    }

    pub(super) fn kurtosis(self) -> f64 {
        let Spread { count, squares, .. } = self.spread;
        if count < 4.0 {
            return f64::NAN;
        }
        let excess =
            (count + 1.0) * count * self.fourths / (squares * squares) - 3.0 * (count - 1.0);
        excess * (count - 1.0) / ((count - 2.0) * (count - 3.0))
    }

    /// The cubes and the fourth powers, from a centre that is `by` below the mean.
    fn moved(self, by: f64) -> (f64, f64) {
        let Spread { count, squares, .. } = self.spread;
        let cubes = self.cubes + by * (3.0 * squares + count * by * by);
        (cubes, self.fourths + by * (4.0 * self.cubes + by * (6.0 * squares + count * by * by)))
    }
}

impl Summary for Moments {
    const EMPTY: Self = Self { spread: Spread::EMPTY, cubes: 0.0, fourths: 0.0 };

    fn of(point: Point) -> Self {
        Self { spread: Spread::of(point), ..Self::EMPTY }
    }

    fn and(self, later: Self) -> Self {
        let (gap, share) =
            (later.spread.mean - self.spread.mean, self.spread.share_of(later.spread));
        let (one, other) = (self.moved(-gap * share), later.moved(gap * (1.0 - share)));
        Self {
            spread: self.spread.and(later.spread),
            cubes: one.0 + other.0,
            fourths: one.1 + other.1,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pairs {
    values: Spread,
    others: Spread,
    /// Of the two distances from the means.
    products: f64,
}

impl Pairs {
    pub(super) fn covariance(self, ddof: i64) -> f64 {
        Spread { squares: self.products, ..self.values }.shared(ddof)
    }

    pub(super) fn correlation(self) -> f64 {
        self.products / (self.values.squares * self.others.squares).sqrt()
    }
}

impl Summary for Pairs {
    const EMPTY: Self = Self { values: Spread::EMPTY, others: Spread::EMPTY, products: 0.0 };

    fn of(point: Point) -> Self {
        Self { values: Spread::at(point.value), others: Spread::at(point.other), products: 0.0 }
    }

    fn and(self, later: Self) -> Self {
        let weight = self.values.count * self.values.share_of(later.values);
        let gaps = (later.values.mean - self.values.mean) * (later.others.mean - self.others.mean);
        Self {
            values: self.values.and(later.values),
            others: self.others.and(later.others),
            products: self.products + later.products + weight * gaps,
        }
    }
}
