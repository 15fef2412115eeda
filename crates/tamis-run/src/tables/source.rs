//! One of the related tables as a source.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use foldhash::HashSet;
use tamis_plan::Layout;

use super::Tables;
use super::splitter::Splitter;
use crate::planner::{Planner, ScanRequest};
use crate::{Additions, Chunk, Error, Interruption, Pipeline, Reader, Result, Run, Source, Spool};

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
        let planner = Planner::open(&self.tables.rows(run), run)?;
        let bound = planner.bind_to_needed()?;
        let layout = self.tables.layout_of(&planner, &bound, &HashSet::default());
        let Some(wanted) = layout.tables.iter().position(|table| table.name == self.name) else {
            let names: Vec<_> = layout.tables.iter().map(|table| table.name.as_str()).collect();
            let missing = Error::plan(format!("there is no table named {:?}", self.name));
            let missing = missing.hint(format!("the tables are {}", names.join(", ")));
            return Err(bound.knowledge.stopped_by.unwrap_or(missing));
        };
        let table = layout.tables[wanted].clone();
        let mut splitter = Splitter::new(Arc::new(layout), &[]);
        let (schema, mut first_record) = (Arc::clone(&table.schema), 0);
        let chunks =
            planner.start(&bound, ScanRequest { is_last: true, ..ScanRequest::default() })?;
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
