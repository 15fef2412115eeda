//! A user's `BatchFunction`, `RowPredicate` and `Renamer` as stages.

use std::fmt;
use std::sync::{Arc, Mutex};

use tamis::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use tamis::arrow::datatypes::Int64Type;
use tamis::expr::{Failure, PlanError};
use tamis::plan::{
    BatchFunction, Mapped, Records, Refusal, Renamer, RowPredicate, UserError, Verdicts,
};
use tamis::{ErrorKind, JsonSource, Pipeline, Run, Stage, col, filter_rows, limit};

use crate::support::{Call, Recorder, column, numbered_lines, run, run_with_rejects, texts};

fn numbers(count: usize) -> Pipeline {
    JsonSource::new(numbered_lines(count).into_bytes()).into()
}

fn values_of_n(batch: &RecordBatch) -> Vec<i64> {
    batch.column_by_name("n").unwrap().as_primitive::<Int64Type>().values().to_vec()
}

fn refusal(row: usize, n: i64) -> Refusal {
    let failure = Failure::new(row, n.to_string(), "unlucky");
    Refusal { failure, is_verdict: true, cause: None, raw: None }
}

/// Gives the column `square`. Each field that is set adds a quirk.
#[derive(Default)]
struct Squares {
    refuses: Option<i64>,
    fails_at: Option<i64>,
    fails_at_end: bool,
    /// Batches that hold this number also get the column `late`.
    widens_at: Option<i64>,
    cancels: Option<Run>,
    seen: Mutex<Vec<i64>>,
}

const SQUARES_AT_ONCE: usize = 7;

impl fmt::Debug for Squares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("squares")
    }
}

impl BatchFunction for Squares {
    fn name(&self) -> &'static str {
        "Squares"
    }

    fn batch_rows(&self) -> usize {
        SQUARES_AT_ONCE
    }

    fn call(&self, records: Records) -> Result<Mapped, UserError> {
        let given = values_of_n(&records.batch);
        assert!(given.len() <= SQUARES_AT_ONCE);
        self.seen.lock().unwrap().extend(&given);
        if let Some(run) = &self.cancels {
            run.cancel();
        }
        let mut verdicts = Verdicts::default();
        let mut squares = Vec::new();
        for (row, &n) in given.iter().enumerate() {
            assert_eq!(records.numbers.value(row) as i64, n - 1);
            if self.fails_at == Some(n) {
                return Err(Arc::new(fmt::Error));
            }
            if self.refuses == Some(n) {
                verdicts.refusals.push(refusal(row, n));
            } else {
                verdicts.kept.push(row as u32);
                squares.push(n * n);
            }
        }
        let squares: ArrayRef = Arc::new(Int64Array::from(squares));
        let mut columns = vec![("square", Arc::clone(&squares))];
        if self.widens_at.is_some_and(|n| given.contains(&n)) {
            columns.push(("late", squares));
        }
        Ok(Mapped { batch: RecordBatch::try_from_iter(columns).unwrap(), verdicts: Some(verdicts) })
    }

    fn finish(&self) -> Result<(), UserError> {
        if self.fails_at_end { Err(Arc::new(fmt::Error)) } else { Ok(()) }
    }
}

fn squared(count: usize, function: Squares) -> Pipeline {
    numbers(count) | Stage::Map(Arc::new(function))
}

#[test]
fn a_function_stands_between_other_stages() {
    let rows = numbers(200)
        | filter_rows(col("n").gt(10))
        | Stage::Map(Arc::new(Squares::default()))
        | filter_rows(col("square").lt(10_000));
    let table = rows.to_arrow(&run()).unwrap();
    assert_eq!(column(&table.batches, "square"), texts((11..100).map(|n| n * n)));
}

#[test]
fn a_function_sees_each_row_once_though_a_late_column_restarts_the_sink() {
    let function = Arc::new(Squares { widens_at: Some(5000), ..Squares::default() });
    let sink = Recorder::restartable();
    (numbers(5000) | Stage::Map(function.clone())).write(&sink, &run()).unwrap();
    assert_eq!(*function.seen.lock().unwrap(), Vec::from_iter(1..=5000_i64));
    assert_eq!(sink.column("square"), texts((1..=5000).map(|n| n * n)));
    let late = sink.column("late");
    assert_eq!((late[0].as_str(), late[4999].as_str()), ("", "25000000"));
}

#[test]
fn a_row_that_a_function_refuses_is_a_bad_record() {
    let rows = squared(200, Squares { refuses: Some(113), ..Squares::default() });
    let error = rows.to_arrow(&run()).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Validation, Some(113)));

    let rejects = Recorder::default();
    let table = rows.to_arrow(&run_with_rejects(&rejects)).unwrap();
    let others = (1..=200).filter(|n| *n != 113);
    assert_eq!(column(&table.batches, "square"), texts(others.map(|n| n * n)));
    assert_eq!(rejects.column("line"), ["113"]);
    assert_eq!(rejects.column("stage"), ["Squares"]);
}

#[test]
fn the_error_of_a_function_is_the_cause_and_is_not_rejected() {
    let midway = Squares { fails_at: Some(113), ..Squares::default() };
    let at_end = Squares { fails_at_end: true, ..Squares::default() };
    for function in [midway, at_end] {
        let sink = Recorder::default();
        let run = run_with_rejects(&Recorder::default());
        let error = squared(200, function).write(&sink, &run).unwrap_err();
        assert_eq!(error.kind, ErrorKind::User);
        assert!(error.cause.as_ref().unwrap().is::<fmt::Error>());
        assert_eq!(sink.count(Call::Commit), 0);
    }
}

#[test]
fn a_function_is_not_called_after_the_run_is_cancelled() {
    let run = run();
    let function = Arc::new(Squares { cancels: Some(run.clone()), ..Squares::default() });
    let error = (numbers(200) | Stage::Map(function.clone())).to_arrow(&run).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
    assert!(function.seen.lock().unwrap().len() <= SQUARES_AT_ONCE);
}

/// Keeps even numbers, and refuses 113.
#[derive(Debug, Default)]
struct Evens {
    seen: Mutex<Vec<i64>>,
}

impl RowPredicate for Evens {
    fn test(&self, batch: &RecordBatch, stop_at_failure: bool) -> Result<Verdicts, UserError> {
        let mut verdicts = Verdicts::default();
        for (row, n) in values_of_n(batch).into_iter().enumerate() {
            self.seen.lock().unwrap().push(n);
            if n % 2 == 0 {
                verdicts.kept.push(row as u32);
            } else if n == 113 {
                verdicts.refusals.push(refusal(row, n));
                if stop_at_failure {
                    break;
                }
            }
        }
        Ok(verdicts)
    }
}

#[test]
fn a_predicate_sees_no_row_after_the_one_that_stops_the_run() {
    let predicate = Arc::new(Evens::default());
    let error = (numbers(200) | Stage::FilterWith(predicate.clone())).to_arrow(&run()).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Validation, Some(113)));
    assert_eq!(*predicate.seen.lock().unwrap(), Vec::from_iter(1..=113_i64));
}

#[test]
fn a_predicate_sees_each_row_once_though_the_last_has_a_new_column() {
    let source = JsonSource::new((numbered_lines(199) + "{\"n\":200,\"late\":1}\n").into_bytes());
    let predicate = Arc::new(Evens::default());
    let sink = Recorder::restartable();
    let run = run_with_rejects(&Recorder::restartable());
    let report = (source | Stage::FilterWith(predicate.clone())).write(&sink, &run).unwrap();
    assert_eq!(*predicate.seen.lock().unwrap(), Vec::from_iter(1..=200_i64));
    assert_eq!(sink.column("n"), texts((2..=200).step_by(2)));
    assert_eq!((report.rows_filtered, report.rows_rejected, report.rows_written), (99, 1, 100));
}

#[test]
fn a_refusal_past_a_limit_is_no_error() {
    let rows = numbers(200) | Stage::FilterWith(Arc::new(Evens::default())) | limit(56, 0);
    let table = rows.to_arrow(&run()).unwrap();
    assert_eq!(column(&table.batches, "n"), texts((2..=112).step_by(2)));
}

/// Makes names upper case, and refuses `secret`.
#[derive(Debug)]
struct Shouts;

impl Renamer for Shouts {
    fn rename(&self, name: &str) -> Result<String, PlanError> {
        if name == "secret" {
            return Err(PlanError::new("not so loud"));
        }
        Ok(name.to_uppercase())
    }
}

#[test]
fn a_renamer_is_asked_about_a_late_column() {
    let renamed = |last_key: &str| {
        let text = format!("{}{{\"{last_key}\":1}}\n", numbered_lines(200));
        (JsonSource::new(text.into_bytes()) | Stage::RenameWith(Arc::new(Shouts))).to_arrow(&run())
    };
    let table = renamed("late").unwrap();
    assert_eq!(column(&table.batches, "N")[199], "200");
    assert_eq!(column(&table.batches, "LATE")[200], "1");
    let error = renamed("secret").unwrap_err();
    assert_eq!(error.kind, ErrorKind::Plan);
    assert!(error.message.to_string().contains("not so loud"));
}
