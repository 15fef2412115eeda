//! One of the related tables as a source.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tamis_plan::{Layout, Stage};

use super::Tables;
use super::splitter::{Numbering, Splitter};
use crate::planner::{Bound, Planner, ScanRequest};
use crate::{
    Additions, Chunk, Chunks, Error, Interruption, Note, Part, Pipeline, Reader, Result, Run,
    Source, Spool, Tasks, ask,
};

#[derive(Clone)]
struct TableSource {
    tables: Tables,
    name: String,
}

impl Tables {
    /// The rows of one table, from a pass of their own.
    pub fn table(&self, name: &str) -> Pipeline {
        Pipeline::from(self.source(name))
    }

    /// The same as a source.
    pub fn source(&self, name: &str) -> impl Source + use<> {
        TableSource { tables: self.clone(), name: name.to_owned() }
    }
}

impl Source for TableSource {
    fn describe(&self) -> String {
        let Pipeline { source, stages } = &self.tables.pipeline;
        let stages: String = stages.iter().map(|stage| format!(" | {stage}")).collect();
        format!("({}{stages}).tables()[{:?}]", source.describe(), self.name)
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.tables.pipeline.stored_bytes()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        self.reader(&[], Numbering::default(), run)
    }

    /// The nested rows are cut as any are. Tasks then count the rows of each table in each shard,
    /// which tells where its ids start.
    fn split(&self, most: usize, tasks: Tasks, run: &Run) -> Result<Vec<Note>> {
        let rows = self.tables.rows(run);
        // What a function makes has other columns in each part.
        if rows.has_limit() || rows.stages.iter().any(|stage| matches!(stage, Stage::Map(_))) {
            return Ok(Vec::new());
        }
        let of_rows = |questions: Vec<Note>| {
            tasks(questions.into_iter().map(|own| Note::of(&Question::OfRows(own))).collect())
        };
        let shards = rows.source.split(most, &of_rows, run)?;
        if shards.is_empty() {
            return Ok(shards);
        }
        let questions = Vec::from_iter(shards.iter().cloned().map(Question::Count));
        let counts: Vec<Option<Counted>> = ask(tasks, &questions)?;
        let (mut parts, mut numbering) = (Vec::<Shard>::new(), Numbering::default());
        for (shard, counted) in shards.into_iter().zip(counts) {
            let Some(Counted { wanted, parents, end }) = counted else { return Ok(Vec::new()) };
            match parts.last_mut() {
                // A row whose values lie on both sides of a cut has to be joined by one part.
                Some(last) if numbering.is_open(wanted) => last.rows.push(shard),
                _ => parts.push(Shard { rows: vec![shard], from: numbering.clone() }),
            }
            numbering = numbering.then(&end, &parents);
        }
        Ok(parts.iter().map(Note::of).collect())
    }

    fn answer(&self, question: &Note, run: &Run) -> Result<Note> {
        match question.read()? {
            Question::OfRows(question) => self.tables.rows(run).source.answer(&question, run),
            Question::Count(shard) => self.count(&shard, run).map(|counted| Note::of(&counted)),
        }
    }

    fn open_part(&self, shard: &Note, run: &Run) -> Result<Arc<dyn Reader>> {
        let Shard { rows, from } = shard.read()?;
        self.reader(&rows, from, run)
    }
}

/// A part of one table.
#[derive(Serialize, Deserialize)]
struct Shard {
    /// Consecutive shards of the nested rows.
    rows: Vec<Note>,
    from: Numbering,
}

#[derive(Serialize, Deserialize)]
enum Question {
    OfRows(Note),
    Count(Note),
}

#[derive(Serialize, Deserialize)]
struct Counted {
    /// The place of the source's table among them all, and that of each one's parent.
    wanted: usize,
    parents: Vec<Option<usize>>,
    end: Numbering,
}

impl TableSource {
    /// The nested rows, or a shard of them.
    fn plan(&self, shard: Option<&Note>, run: &Run) -> Result<(Planner, Bound)> {
        let mut rows = self.tables.rows(run);
        if let Some(shard) = shard.cloned() {
            rows.source = Arc::new(Part { whole: rows.source, shard });
        }
        let planner = Planner::open(&rows, run)?;
        planner.bind_to_needed().map(|bound| (planner, bound))
    }

    /// A splitter of those rows, and the place of this table among its own.
    fn splitter(&self, planner: &Planner, bound: &Bound) -> Result<(Splitter, usize)> {
        let layout = self.tables.layout_of(planner, bound, &HashSet::default());
        let Some(wanted) = layout.tables.iter().position(|table| table.name == self.name) else {
            let names: Vec<_> = layout.tables.iter().map(|table| table.name.as_str()).collect();
            let missing = Error::plan(format!("there is no table named {:?}", self.name));
            let missing = missing.hint(format!("the tables are {}", names.join(", ")));
            return Err(bound.knowledge.stopped_by.clone().unwrap_or(missing));
        };
        Ok((Splitter::new(Arc::new(layout), &[]), wanted))
    }

    /// None if a bad record ends the scan, so that the rows after it have no known ids.
    fn count(&self, shard: &Note, run: &Run) -> Result<Option<Counted>> {
        let (planner, bound) = self.plan(Some(shard), run)?;
        let (mut splitter, wanted) = self.splitter(&planner, &bound)?;
        for chunk in scan(&planner, &bound)? {
            let chunk = chunk.map_err(Interruption::into_error)?;
            if !chunk.faults.is_empty() && !run.is_rejecting() {
                return Ok(None);
            }
            splitter.split(chunk.batch)?;
        }
        let parents = splitter.tables().iter().map(|table| table.parent).collect();
        Ok(Some(Counted { wanted, parents, end: splitter.numbering() }))
    }

    /// Of these shards of the nested rows; without any, of them all.
    fn reader(&self, shards: &[Note], from: Numbering, run: &Run) -> Result<Arc<dyn Reader>> {
        let (planner, bound) = self.plan(shards.first(), run)?;
        let (splitter, wanted) = self.splitter(&planner, &bound)?;
        let (table, mut splitter) = (splitter.tables()[wanted].clone(), splitter.resuming(from));
        let (schema, mut first_record) = (Arc::clone(&table.schema), 0);
        let (this, own_run) = (self.clone(), run.clone());
        let later =
            Vec::from_iter(shards.iter().skip(1).cloned()).into_iter().flat_map(move |shard| {
                let planned = this.plan(Some(&shard), &own_run);
                let chunks = planned.and_then(|(planner, bound)| scan(&planner, &bound));
                chunks.unwrap_or_else(|error| Box::new([Err(error.into())].into_iter()))
            });
        let chunks = scan(&planner, &bound)?.chain(later);
        let chunks = chunks.map(move |chunk| -> Result<Chunk, Interruption> {
            let chunk = chunk?;
            let rows = splitter.split(chunk.batch.clone())?.into_iter();
            let rows: Vec<RecordBatch> =
                rows.filter(|own| own.0 == wanted).map(|own| own.1).collect();
            let batch = concat_batches(&schema, &rows)?;
            // The table's rows are the records from here on, with the bad ones before them.
            let mut faults = chunk.faults;
            faults.iter_mut().zip(first_record..).for_each(|(fault, at)| fault.record = at);
            let records = (faults.len() + batch.num_rows()) as u64;
            let counts = crate::Counts { first_record, records, added: 0, ..chunk.counts };
            first_record += records;
            let additions = Additions::default();
            Ok(Chunk { batch, origins: None, faults, counts, additions, is_combined: false })
        });
        let spool = Spool::new(planner.reader.name(), Box::new(chunks), Some(table.schema));
        let read_as = Layout {
            json_text: table.json_text,
            withheld: Vec::new(),
            records_are_json: false,
            values_are_json: false,
            ..bound.layout
        };
        Ok(Arc::new(spool.read_as(read_as).explained(vec![format!("table: {}", self.name)])))
    }
}

fn scan(planner: &Planner, bound: &Bound) -> Result<Chunks> {
    planner.start(bound, ScanRequest { is_last: true, ..ScanRequest::default() })
}
