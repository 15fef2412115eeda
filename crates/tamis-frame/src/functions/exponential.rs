//! Windows of all the rows so far, in which each step shrinks the weight of the earlier ones.

use tamis_run::Result;

use super::scan::{Point, Scan};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weighted {
    Sum,
    Mean,
    /// Of a column with itself, it is the variance.
    Covariance {
        is_biased: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Exponential {
    pub measure: Weighted,
    /// The share of their weight that the earlier rows lose in a step.
    pub alpha: f64,
    /// The time that makes a step. If None, each row is one.
    pub step: Option<f64>,
    /// Each new value has the weight 1. Otherwise it has `alpha`, and the earlier ones the rest.
    pub adjusts: bool,
    /// A null takes no step.
    pub ignores_nulls: bool,
    pub min_periods: usize,
}

impl Exponential {
    pub(super) fn scan(self) -> Box<dyn Scan> {
        Box::new(Decay { shape: self, past: Past::default() })
    }
}

/// The rows so far.
#[derive(Default)]
struct Past {
    count: usize,
    /// That of the last row.
    place: i64,
    weight: f64,
    squared_weights: f64,
    sum: f64,
    mean: f64,
    other_mean: f64,
    covariance: f64,
}

struct Decay {
    shape: Exponential,
    past: Past,
}

impl Decay {
    fn add(&mut self, point: Point) {
        let (shape, past) = (self.shape, &mut self.past);
        let elapsed = point.place.saturating_sub(std::mem::replace(&mut past.place, point.place));
        if past.count > 0 && !(point.is_null() && shape.ignores_nulls) {
            let kept = 1.0 - shape.alpha;
            let kept = shape.step.map_or(kept, |step| kept.powf(elapsed as f64 / step));
            past.weight *= kept;
            past.squared_weights *= kept * kept;
            past.sum *= kept;
        }
        if point.is_null() {
            return;
        }
        let own = match shape.step {
            _ if shape.adjusts || past.count == 0 => 1.0,
            Some(_) => 1.0 - past.weight,
            None => shape.alpha,
        };
        let total = past.weight + own;
        let (old, new) = (past.weight / total, own / total);
        let (gap, other_gap) = (point.value - past.mean, point.other - past.other_mean);
        past.mean += gap * new;
        past.other_mean += other_gap * new;
        past.covariance = old * (past.covariance + new * gap * other_gap);
        past.sum += point.value;
        past.count += 1;
        past.weight = total;
        past.squared_weights += own * own;
        if !shape.adjusts {
            past.weight = 1.0;
            past.squared_weights /= total * total;
        }
    }

    fn result(&self) -> f64 {
        let past = &self.past;
        match self.shape.measure {
            _ if past.count < self.shape.min_periods.max(1) => f64::NAN,
            Weighted::Sum => past.sum,
            Weighted::Mean => past.mean,
            Weighted::Covariance { is_biased: true } => past.covariance,
            Weighted::Covariance { is_biased: false } => {
                let whole = past.weight * past.weight;
                let free = whole - past.squared_weights;
                if past.count > 1 && free > 0.0 { past.covariance * whole / free } else { f64::NAN }
            }
        }
    }
}

impl Scan for Decay {
    fn restart(&mut self) {
        self.past = Past::default();
    }

    fn extend(&mut self, points: &[Point], results: &mut Vec<f64>) -> Result<()> {
        for point in points {
            self.add(*point);
            results.push(self.result());
        }
        Ok(())
    }
}
