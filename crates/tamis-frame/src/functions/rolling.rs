//! Sliding windows, of a number of rows or of a span of time.

mod quantile;
mod ranks;
mod summaries;

use tamis_run::{Error, ErrorKind, Result};

use super::scan::{Point, Scan};
use super::window::RankMethod;
pub use quantile::Interpolation;
use quantile::RollingQuantile;
use ranks::{Distinct, RollingRank};
use summaries::{Ends, Extremes, Moments, Pairs, Queue, Spread, Total};

/// What is found of each window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Count,
    Distinct,
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
    Variance {
        ddof: i64,
    },
    Deviation {
        ddof: i64,
    },
    Skew,
    Kurtosis,
    Covariance {
        ddof: i64,
    },
    Correlation,
    Quantile(f64, Interpolation),
    /// Of the window's last value.
    Rank {
        method: RankMethod,
        ascending: bool,
        percent: bool,
    },
}

/// Which rows are in a row's window. Distances are in rows or in time, and both ends count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    /// None for all the rows so far.
    pub before: Option<i64>,
    /// Unless it is positive, no later row is in the window, even one of the same time.
    pub after: i64,
    pub by_time: bool,
}

impl Span {
    pub const EXPANDING: Self = Self { before: None, after: 0, by_time: false };

    /// pandas' window of this length. `closed` says whether it has its left end, and its right.
    pub fn of(length: i64, by_time: bool, centred: bool, closed: (bool, bool)) -> Self {
        let (after, (left, right)) = match (centred, by_time) {
            (false, _) => (0, closed),
            (true, false) => ((length - 1) / 2, closed),
            // The ends of an odd length lie between two ticks, so no row is on them.
            (true, true) => (length / 2, if length % 2 == 1 { (false, true) } else { closed }),
        };
        let before = length - 1 - after + i64::from(left);
        Self { before: Some(before), after: after - i64::from(!right), by_time }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rolling {
    pub measure: Measure,
    pub span: Span,
    pub min_periods: usize,
}

impl Rolling {
    pub(super) fn scan(self) -> Box<dyn Scan> {
        match self.measure {
            Measure::Count => self.of(Queue::new(|all: Total| all.count)),
            Measure::Distinct => self.of(Distinct::default()),
            Measure::Sum => self.of(Queue::new(|all: Total| all.sum)),
            Measure::Mean => self.of(Queue::new(|all: Total| all.sum / all.count)),
            Measure::Min => self.of(Queue::new(|all: Extremes| all.least)),
            Measure::Max => self.of(Queue::new(|all: Extremes| all.most)),
            Measure::First => self.of(Queue::new(|all: Ends| all.first)),
            Measure::Last => self.of(Queue::new(|all: Ends| all.last)),
            Measure::Variance { ddof } => self.of(Queue::new(move |all: Spread| all.shared(ddof))),
            Measure::Deviation { ddof } => {
                self.of(Queue::new(move |all: Spread| all.shared(ddof).sqrt()))
            }
            Measure::Skew => self.of(Queue::new(Moments::skew)),
            Measure::Kurtosis => self.of(Queue::new(Moments::kurtosis)),
            Measure::Covariance { ddof } => {
                self.of(Queue::new(move |all: Pairs| all.covariance(ddof)))
            }
            Measure::Correlation => self.of(Queue::new(Pairs::correlation)),
            Measure::Quantile(q, between) => self.of(RollingQuantile::new(q, between)),
            Measure::Rank { method, ascending, percent } => {
                self.of(RollingRank::new(method, ascending, percent))
            }
        }
    }

    fn of(self, empty: impl Contents) -> Box<dyn Scan> {
        Box::new(Slider::new(self, empty))
    }
}

/// What a measure keeps of the rows in a window. They leave in the order in which they entered.
trait Contents: Clone + Send + 'static {
    fn enter(&mut self, point: Point);

    /// The first of the window's `points` leaves.
    fn leave(&mut self, points: &[Point]);

    /// NaN for null.
    fn result(&self) -> f64;

    /// The memory that it holds.
    fn bytes(&self) -> usize;
}

/// Gives each row a place that never goes down.
#[derive(Default)]
struct Clock {
    rows: i64,
    last: Option<i64>,
    /// 1 if the times go up and -1 if they go down, once that shows.
    direction: i64,
    elapsed: i64,
}

impl Clock {
    fn next_row(&mut self) -> i64 {
        self.rows += 1;
        self.rows
    }

    fn next_time(&mut self, time: i64) -> Result<i64> {
        let step = self.last.replace(time).map_or(0, |last| time.saturating_sub(last));
        if self.direction == 0 {
            self.direction = step.signum();
        } else if step.signum() == -self.direction {
            let message = "the times of a window must be monotonic";
            return Err(Error::new(ErrorKind::UnfitValues, message).hint("sort by them first"));
        }
        self.elapsed = self.elapsed.saturating_add(step.saturating_abs());
        Ok(self.elapsed)
    }
}

struct Slider<C> {
    shape: Rolling,
    empty: C,
    contents: C,
    clock: Clock,
    /// The window is `points[start..end]`, but an expanding one does not keep its points.
    points: Vec<Point>,
    start: usize,
    end: usize,
    /// The points before this one have their results.
    answered: usize,
    /// How many rows of the window count towards `min_periods`.
    periods: usize,
}

impl<C: Contents> Slider<C> {
    fn new(shape: Rolling, empty: C) -> Self {
        let (contents, clock, points) = (empty.clone(), Clock::default(), Vec::new());
        Self { shape, empty, contents, clock, points, start: 0, end: 0, answered: 0, periods: 0 }
    }

    fn drop_needless_points(&mut self) {
        let needless = if self.shape.span.before.is_some() { self.start } else { self.end };
        let needless = needless.min(self.answered);
        // Only once they are most, or a long window would be moved for every piece.
        if needless * 2 > self.points.len() {
            self.points.drain(..needless);
            self.start = self.start.saturating_sub(needless);
            (self.end, self.answered) = (self.end - needless, self.answered - needless);
        }
    }

    fn answer_up_to(&mut self, rows: usize, results: &mut Vec<f64>) {
        let Rolling { measure, span, min_periods } = self.shape;
        let counts_nulls = measure == Measure::Count;
        let period = |point: Point| usize::from(counts_nulls || !point.is_null());
        let points = self.points.as_slice();
        for row in self.answered..rows {
            let (here, seen) =
                (points[row].place, if span.after > 0 { points.len() } else { row + 1 });
            let lowest = span.before.map_or(i64::MIN, |before| here.saturating_sub(before));
            while self.end < seen && points[self.end].place <= here.saturating_add(span.after) {
                self.contents.enter(points[self.end]);
                self.periods += period(points[self.end]);
                self.end += 1;
            }
            while self.start < self.end && points[self.start].place < lowest {
                self.contents.leave(&points[self.start..self.end]);
                self.periods -= period(points[self.start]);
                self.start += 1;
            }
            results.push(if self.periods < min_periods {
                f64::NAN
            } else {
                self.contents.result()
            });
        }
        self.answered = rows;
    }
}

impl<C: Contents> Scan for Slider<C> {
    fn restart(&mut self) {
        (self.contents, self.clock) = (self.empty.clone(), Clock::default());
        (self.start, self.end, self.answered, self.periods) = (0, 0, 0, 0);
        self.points.clear();
    }

    fn extend(&mut self, points: &[Point], results: &mut Vec<f64>) -> Result<()> {
        let span = self.shape.span;
        self.drop_needless_points();
        let first = self.points.len();
        self.points.extend_from_slice(points);
        for point in &mut self.points[first..] {
            point.place = if span.by_time {
                self.clock.next_time(point.place)?
            } else {
                self.clock.next_row()
            };
        }
        let last = self.points.last().map_or(0, |point| point.place);
        // A window is complete once a row beyond it has come.
        let is_complete =
            |point: &Point| span.after <= 0 || point.place.saturating_add(span.after) < last;
        self.answer_up_to(self.points.partition_point(is_complete), results);
        Ok(())
    }

    fn finish(&mut self, results: &mut Vec<f64>) {
        self.answer_up_to(self.points.len(), results);
    }

    fn bytes(&self) -> usize {
        self.points.capacity() * size_of::<Point>() + self.contents.bytes()
    }
}
