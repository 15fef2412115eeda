//! A user's `Source` and `Reader`, whose columns only show as it is read.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tamis::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tamis::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis::plan::{Layout, Program};
use tamis::run::{
    Chunk, Chunks, Combiner, Cursor, Extent, Interruption, Knowledge, Merge, Needs, Outgrown,
    Policy, Reader, Receipts, Scan,
};
use tamis::{
    ErrorKind, Phrase, Pipeline, Result, Run, Source, Target, col, filter_rows, select_fields,
};

use crate::support::{Call, Recorder, column, run, texts};

type Record = Vec<(&'static str, i64)>;

/// The keys that some records have.
struct Keys(BTreeSet<&'static str>);

impl Keys {
    fn of(records: &[Record]) -> Self {
        Self(records.iter().flatten().map(|(key, _)| *key).collect())
    }

    fn schema(&self) -> SchemaRef {
        let fields = self.0.iter().map(|key| Field::new(*key, DataType::Int64, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn row(&self, record: &Record) -> Result<RecordBatch> {
        let columns = self.0.iter().map(|wanted| {
            let value = record.iter().find(|(key, _)| key == wanted).map(|(_, value)| *value);
            Arc::new(Int64Array::from(vec![value])) as ArrayRef
        });
        Ok(RecordBatch::try_new(self.schema(), columns.collect())?)
    }
}

impl Merge for Keys {
    fn merged(&self, other: &Self) -> Result<Self> {
        Ok(Self(&self.0 | &other.0))
    }
}

/// What the driver has asked of a source.
#[derive(Default)]
struct Log {
    surveys: Vec<Extent>,
    /// The columns that the last survey was told are needed. None for all.
    needed: Option<Vec<usize>>,
    /// The record at which each scan began.
    scans: Vec<usize>,
    acknowledged: Vec<u64>,
}

/// Its sample is its first record. Clones share their log.
#[derive(Clone, Default)]
struct Records {
    records: Vec<Record>,
    declared: Option<Vec<(String, Target)>>,
    /// A survey sees only the first record, as if the others had been added after it.
    grows: bool,
    log: Arc<Mutex<Log>>,
}

impl Records {
    /// Only the third record has `c`.
    fn with_a_late_key() -> Self {
        let records = vec![
            vec![("a", 1), ("b", 10)],
            vec![("a", 2)],
            vec![("a", 3), ("c", 30)],
            vec![("a", 4)],
        ];
        Self { records, ..Self::default() }
    }

    fn pipeline(&self) -> Pipeline {
        self.clone().into()
    }

    fn surveys(&self) -> Vec<Extent> {
        self.log.lock().unwrap().surveys.clone()
    }

    fn scans(&self) -> Vec<usize> {
        self.log.lock().unwrap().scans.clone()
    }

    fn read(&self, number: usize, known: &Keys) -> Result<Chunk, Interruption> {
        let keys = Keys::of(&self.records[number..=number]);
        if !keys.0.is_subset(&known.0) {
            let found = Knowledge::of(keys, Extent::Sample);
            return Err(Outgrown { found, resume: Some(Cursor::new(number)) }.into());
        }
        let row = known.row(&self.records[number])?;
        Ok(Chunk::numbered(row, &self.name(), number as u64, number as u64))
    }
}

impl Source for Records {
    fn describe(&self) -> String {
        "Records".to_owned()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.declared.clone()
    }

    fn open(&self, _: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Reader for Records {
    fn name(&self) -> Arc<str> {
        "records".into()
    }

    fn survey(&self, extent: Extent, needs: Needs) -> Result<Knowledge> {
        let sees_all = extent != Extent::Sample && !self.grows;
        let keys = Keys::of(if sees_all { &self.records } else { &self.records[..1] });
        let mut log = self.log.lock().unwrap();
        log.surveys.push(extent);
        log.needed = needs.program(&keys.schema().into()).map(|program| program.columns());
        Ok(Knowledge::of(keys, extent))
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        Ok(knowledge.shape::<Keys>()?.schema().into())
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let first = match &scan.from {
            Some(cursor) => *cursor.get::<usize>()?,
            None => 0,
        };
        self.log.lock().unwrap().scans.push(first);
        let knowledge = scan.knowledge.clone();
        let numbers = first..self.records.len();
        Ok(scan.apply(Box::new(numbers.map(move |number| self.read(number, knowledge.shape()?)))))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        Vec::new()
    }

    fn receipts(&self) -> Option<Arc<dyn Receipts>> {
        Some(Arc::new(self.clone()))
    }
}

impl Receipts for Records {
    fn acknowledge(&self, records: u64) -> Result<()> {
        self.log.lock().unwrap().acknowledged.push(records);
        Ok(())
    }

    fn is_endless(&self) -> bool {
        false
    }
}

const LATE_COLUMN: [&str; 4] = ["", "", "30", ""];

fn all_batches(pipeline: &Pipeline) -> Result<Vec<RecordBatch>> {
    pipeline.to_batches(&run())?.collect()
}

#[test]
fn a_table_takes_a_late_column_in_place() {
    let source = Records::with_a_late_key();
    let table = source.pipeline().to_arrow(&run()).unwrap();
    assert_eq!(column(&table.batches, "a"), texts(1..=4));
    assert_eq!(column(&table.batches, "c"), LATE_COLUMN);
    assert_eq!(source.surveys(), [Extent::Sample]);
    assert_eq!(source.scans(), [0, 2]);
}

#[test]
fn a_sink_that_can_start_over_gets_a_guess_and_then_the_whole() {
    let (source, sink) = (Records::with_a_late_key(), Recorder::restartable());
    let report = source.pipeline().write(&sink, &run()).unwrap();
    assert_eq!(sink.column("c"), LATE_COLUMN);
    assert_eq!([Call::Open, Call::Abandon, Call::Commit].map(|call| sink.count(call)), [2, 1, 1]);
    assert_eq!(source.surveys(), [Extent::Sample, Extent::Whole]);
    assert_eq!(source.scans(), [0, 0]);
    assert_eq!(report.rows_read, 4);
}

#[test]
fn batches_wait_for_a_survey() {
    let source = Records::with_a_late_key();
    assert_eq!(column(&all_batches(&source.pipeline()).unwrap(), "c"), LATE_COLUMN);
    assert_eq!(source.surveys(), [Extent::Whole]);
    assert_eq!(source.scans(), [0]);
}

#[test]
fn a_survey_is_told_which_columns_are_needed() {
    let source = Records::with_a_late_key();
    let rows = source.pipeline() | filter_rows(col("a").gt(2)) | select_fields(["c"]);
    assert_eq!(column(&all_batches(&rows).unwrap(), "c"), ["30", ""]);
    let mut needed = source.log.lock().unwrap().needed.clone().unwrap();
    needed.sort_unstable();
    assert_eq!(needed, [0, 2]);
}

#[test]
fn a_declared_schema_needs_only_a_sample() {
    let declared = Some(vec![("a".to_owned(), DataType::Float64.into())]);
    let source = Records { declared, ..Records::with_a_late_key() };
    let batches = all_batches(&source.pipeline()).unwrap();
    assert_eq!(column(&batches, "a"), ["1.0", "2.0", "3.0", "4.0"]);
    assert!(batches.iter().all(|batch| batch.num_columns() == 1));
    assert_eq!(source.surveys().into_iter().max(), Some(Extent::Sample));
}

#[test]
fn outgrowing_a_whole_survey_is_an_error() {
    let source = Records { grows: true, ..Records::with_a_late_key() };
    let error = all_batches(&source.pipeline()).unwrap_err();
    assert_eq!((error.kind, error.file.as_deref()), (ErrorKind::Outgrown, Some("records")));
}

#[test]
fn records_are_acknowledged_only_after_a_commit() {
    let source = Records::with_a_late_key();
    source.pipeline().write(&Recorder::failing_at(Call::Commit), &run()).unwrap_err();
    assert!(source.log.lock().unwrap().acknowledged.is_empty());
    source.pipeline().write(&Recorder::default(), &run()).unwrap();
    assert_eq!(source.log.lock().unwrap().acknowledged, [4]);
}

/// Gives the number of rows in a batch.
struct Count;

impl Combiner for Count {
    fn schema(&self, _: &Schema) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("count", DataType::Int64, false)]))
    }

    fn combine(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        assert_ne!(batch.schema(), *schema, "rows are combined once");
        let count = Int64Array::from(vec![batch.num_rows() as i64]);
        Ok(RecordBatch::try_new(Arc::clone(schema), vec![Arc::new(count)])?)
    }
}

#[test]
fn a_combiner_sees_each_row_once() {
    let rows = Records::with_a_late_key().pipeline() | filter_rows(col("a").gt(1));
    let batches = rows.to_batches_with(Policy::SurveyWhole, &run()).unwrap();
    let counts: Vec<_> = batches.combined(Arc::new(Count)).map(Result::unwrap).collect();
    let counts = column(&counts, "count");
    assert_eq!(counts.iter().map(|count| count.parse::<i64>().unwrap()).sum::<i64>(), 3);
}
