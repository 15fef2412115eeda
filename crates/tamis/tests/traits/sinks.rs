//! A user's `Sink` and `Writer`, for rows and for rejects.

use std::sync::Arc;

use tamis::{Error, ErrorKind, JsonSource, Options, Pipeline, Run, col, filter_rows};

use crate::support::{Call, Recorder, finely_cut, numbered_lines, run, run_with_rejects, texts};

fn json(text: String) -> Pipeline {
    JsonSource::new(text.into_bytes()).into()
}

/// The last record turns the integers of `n` into floats, long after the first rows are out.
fn late_float() -> Pipeline {
    json(numbered_lines(500) + "{\"n\":0.5}\n")
}

fn floats() -> Vec<String> {
    (1..=500).map(|n| format!("{n}.0")).chain(["0.5".to_owned()]).collect()
}

#[test]
fn gets_every_row_in_order_and_one_commit() {
    let sink = Recorder::default();
    let rows = json(numbered_lines(500)) | filter_rows(col("n").gt(100));
    let report = rows.write(&sink, &run()).unwrap();
    assert_eq!(sink.column("n"), texts(101..=500));
    assert_eq!((report.rows_read, report.rows_filtered, report.rows_written), (500, 100, 400));
    assert!(sink.count(Call::Write) > 1);
    assert_eq!([Call::Open, Call::Commit, Call::Abandon].map(|call| sink.count(call)), [1, 1, 0]);
}

#[test]
fn is_committed_even_without_rows() {
    let sink = Recorder::default();
    let rows = json(numbered_lines(5)) | filter_rows(col("n").gt(100));
    rows.write(&sink, &run()).unwrap();
    assert_eq!([Call::Write, Call::Commit].map(|call| sink.count(call)), [0, 1]);
}

#[test]
fn is_abandoned_at_a_bad_record() {
    let sink = Recorder::restartable();
    let error = json(numbered_lines(500) + "{\n").write(&sink, &run()).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Parse, Some(501)));
    assert!(sink.count(Call::Write) > 0);
    assert_eq!([Call::Commit, Call::Abandon].map(|call| sink.count(call)), [0, 1]);
}

#[test]
fn its_own_error_ends_the_run() {
    for call in [Call::Open, Call::Write, Call::Commit] {
        let sink = Recorder::failing_at(call);
        let error = json(numbered_lines(500)).write(&sink, &run()).unwrap_err();
        assert_eq!(
            (error.kind, error.message.to_string().as_str()),
            (ErrorKind::Sink, "the shelf is full")
        );
        assert_eq!(sink.count(call), 1);
        assert!(sink.column("n").is_empty());
    }
}

#[test]
fn is_abandoned_when_the_run_is_cancelled() {
    let sink = Recorder::cancelling_at(Call::Write);
    let error = json(numbered_lines(500)).write(&sink, &run()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
    assert_eq!([Call::Write, Call::Commit, Call::Abandon].map(|call| sink.count(call)), [1, 0, 1]);
}

#[test]
fn the_watcher_is_asked_before_the_commit() {
    let sink = Recorder::default();
    let run = Run::new(Options {
        watcher: Some(Arc::new(|_| Err(Error::plan("not today")))),
        ..finely_cut()
    });
    let error = json(numbered_lines(2)).write(&sink, &run).unwrap_err();
    assert_eq!(error.message.to_string(), "not today");
    assert_eq!(sink.count(Call::Commit), 0);
}

#[test]
fn is_opened_again_after_a_wrong_guess_if_it_can_restart() {
    let sink = Recorder::restartable();
    let report = late_float().write(&sink, &run()).unwrap();
    assert_eq!(sink.column("n"), floats());
    assert_eq!((report.rows_read, report.rows_written), (501, 501));
    assert_eq!([Call::Open, Call::Commit, Call::Abandon].map(|call| sink.count(call)), [2, 1, 1]);
}

#[test]
fn is_opened_once_if_it_cannot_restart() {
    let sink = Recorder::default();
    late_float().write(&sink, &run()).unwrap();
    assert_eq!(sink.column("n"), floats());
    assert_eq!(sink.count(Call::Open), 1);
}

#[test]
fn takes_each_reject_once_across_a_restart() {
    for rejects in [Recorder::default(), Recorder::restartable()] {
        let rows = json(format!("{{\"n\":0}}\nnonsense\n{}{{\"n\":0.5}}\n", numbered_lines(500)));
        let report = rows.write(&Recorder::restartable(), &run_with_rejects(&rejects)).unwrap();
        assert_eq!((report.rows_rejected, report.rows_written), (1, 502));
        assert_eq!(rejects.column("line"), ["2"]);
        assert_eq!(rejects.column("raw"), ["nonsense"]);
        assert_eq!(rejects.count(Call::Commit), 1);
    }
}

#[test]
fn too_many_rejects_commit_them_and_not_the_rows() {
    let sink = Recorder::default();
    let rejects = Recorder::default();
    let run = Run::new(Options {
        rejects: Some(Arc::new(rejects.clone())),
        max_errors: Some(1),
        ..finely_cut()
    });
    let error = json(numbered_lines(3) + "x\ny\nz\n").write(&sink, &run).unwrap_err();
    assert_eq!(error.line, Some(5));
    assert_eq!(rejects.column("raw"), ["x", "y"]);
    assert_eq!(sink.count(Call::Commit), 0);
}

#[test]
fn rejects_that_cannot_be_committed_keep_the_rows_back() {
    let sink = Recorder::default();
    let run = run_with_rejects(&Recorder::failing_at(Call::Commit));
    let error = json(numbered_lines(3) + "x\n").write(&sink, &run).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Sink);
    assert_eq!(sink.count(Call::Commit), 0);
}
