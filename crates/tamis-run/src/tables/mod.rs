//! Related tables: each list of a pipeline's rows as a table of its own, with keys.

mod layout;
mod source;
mod splitter;

use std::sync::Arc;

use foldhash::HashSet;
use tamis_plan::Stage;

use crate::execution::{Event, Execution};
use crate::planner::{Bound, Planner};
use crate::schemas::widen;
use crate::{
    DocumentRows, Error, Explanation, Extent, Knowledge, Pipeline, Policy, Recovery, Report,
    Result, Run, Sink, Source, Table,
};
use layout::TableLayout;
pub use layout::{ID, INDEX, PARENT_ID, RelatedTable, fitted_name};
use splitter::Splitter;
pub use splitter::open_paths;

/// The last column of a source that reads [in fragments](DocumentRows::InFragments). It is null in a
/// row that ends its document. In any other it lists the steps to the innermost value that the next
/// row goes on with: the name of each member, and any word for each item of a list.
pub const OPEN_PATH: &str = "\0open";

/// The root table's name where the input has none for its records.
const RECORDS: &str = "records";

/// Like a pipeline, it is immutable and reusable, and reads nothing until a terminal is called.
#[derive(Debug, Clone)]
pub struct Tables {
    pipeline: Pipeline,
    name: Option<String>,
    /// The source with a row for each document, if it was not told what its rows are.
    whole_documents: Option<Arc<dyn Source>>,
    fragments: Option<Arc<dyn Source>>,
}

impl Pipeline {
    /// The root table is called `name`, or else after the input's records.
    pub fn tables(&self, name: Option<String>) -> Tables {
        Tables {
            pipeline: self.clone(),
            name,
            whole_documents: self.source.as_documents(DocumentRows::Whole),
            fragments: self.source.as_documents(DocumentRows::InFragments),
        }
    }

    /// The same input as whole documents, [in fragments](OPEN_PATH). None if it has been told what
    /// its rows are, or if a stage or a schema has to see all of a row.
    pub fn in_fragments(&self) -> Option<Self> {
        let is_bare = self.stages.is_empty() && self.source.declared_schema().is_none();
        self.source.as_documents(DocumentRows::InFragments).filter(|_| is_bare).map(Self::new)
    }

    /// Whether the stages that can be planned name columns which the start of `source` has, and a
    /// model that follows them finds any of its fields.
    fn stages_fit(&self, source: &Arc<dyn Source>, run: &Run) -> bool {
        let planned = self.stages.iter().take_while(|stage| !matches!(stage, Stage::Map(_)));
        let pipeline = Pipeline { source: Arc::clone(source), stages: planned.cloned().collect() };
        let bind = || {
            let planner = Planner::open(&pipeline, &run.apart())?;
            let sample = planner.learn(&Knowledge::default(), Extent::Sample)?;
            planner.bind(&planner.stages, sample, None)
        };
        bind().is_ok_and(|Bound { layout, .. }| {
            let has = |name: &String| layout.schema.column_with_name(name).is_some();
            let keys: &[String] = match self.stages.get(pipeline.stages.len()) {
                Some(Stage::Map(function)) => function.keys(),
                _ => &[],
            };
            let declared = source.declared_schema();
            (keys.is_empty() || keys.iter().any(has))
                && declared.is_none_or(|declared| declared.iter().any(|(name, _)| has(name)))
        })
    }
}

impl Tables {
    /// The pipeline whose rows are the root table's.
    fn rows(&self, run: &Run) -> Pipeline {
        let Self { pipeline, whole_documents: Some(whole), fragments: Some(fragments), .. } = self
        else {
            return self.pipeline.clone();
        };
        // A stage has to see all of a row.
        if pipeline.stages.is_empty() && pipeline.source.declared_schema().is_none() {
            return Pipeline::new(Arc::clone(fragments));
        }
        if !pipeline.stages_fit(fragments, run) && pipeline.stages_fit(&pipeline.source, run) {
            return pipeline.clone();
        }
        Pipeline { source: Arc::clone(whole), stages: pipeline.stages.clone() }
    }

    fn root_name(&self, found: Option<String>) -> String {
        self.name.clone().or(found).unwrap_or_else(|| RECORDS.to_owned())
    }

    fn layout_of(
        &self,
        planner: &Planner,
        bound: &Bound,
        singles: &HashSet<String>,
    ) -> TableLayout {
        let root = self.root_name(planner.origin.record_name());
        TableLayout::new(&root, bound.schema().fields(), &bound.plan.json_text, singles)
    }

    fn splitter(&self, execution: &Execution) -> Splitter {
        let layout = self.layout_of(execution.planner(), execution.bound(), &HashSet::default());
        Splitter::new(Arc::new(layout), &[])
    }

    /// The tables and their columns, which may take a pass over the input.
    pub fn layout(&self, run: &Run) -> Result<Vec<RelatedTable>> {
        let execution = Execution::plan(&self.rows(run), run, Policy::SurveyNeeded)?;
        execution.check_survey()?;
        Ok(self.splitter(&execution).tables().to_vec())
    }

    /// The names of the tables, as far as the start of the input tells.
    pub fn names_at_start(&self, run: &Run) -> Result<Vec<String>> {
        let planner = Planner::open(&self.rows(run), run)?;
        let sample = planner.learn(&Knowledge::default(), Extent::Sample)?;
        let bound = planner.bind(&planner.stages, sample, None)?;
        let layout = self.layout_of(&planner, &bound, &HashSet::default());
        Ok(layout.tables.iter().map(|table| table.name.clone()).collect())
    }

    /// The plan of the one pass that makes them all.
    pub fn explanation(&self, run: &Run) -> Result<Explanation> {
        let mut explanation = self.rows(run).explanation(false, run)?;
        explanation.in_scan.retain(|line| !line.contains(OPEN_PATH));
        Ok(explanation)
    }

    /// Every table, with its name.
    pub fn to_arrow(&self, run: &Run) -> Result<Vec<(String, Table)>> {
        let mut execution = Execution::plan(&self.rows(run), run, Policy::Guess(Recovery::Widen))?;
        // Tables share their values with the nested rows, so keeping both costs little.
        let (mut nested, mut flat) = (Vec::new(), Vec::new());
        let mut splitter = Some(self.splitter(&execution));
        while let Some(event) = execution.next()? {
            match event {
                Event::Rows(batch) => {
                    nested.push(batch.clone());
                    if let Some(splitter) = &mut splitter {
                        flat.extend(splitter.split(batch)?);
                    }
                }
                Event::Idle => {}
                Event::Widened => (flat, splitter) = (Vec::new(), None),
                Event::Restarted => {
                    (nested, flat) = (Vec::new(), Vec::new());
                    splitter = Some(self.splitter(&execution));
                }
            }
        }
        let splitter = match splitter {
            Some(splitter) => splitter,
            None => {
                let (mut anew, schema) = (self.splitter(&execution), execution.schema());
                for batch in &nested {
                    flat.extend(anew.split(widen(batch, &schema)?)?);
                }
                anew
            }
        };
        splitter.finish()?;
        let empty = |table: &RelatedTable| {
            (table.name.clone(), Table { schema: Arc::clone(&table.schema), batches: Vec::new() })
        };
        let mut tables: Vec<_> = splitter.tables().iter().map(empty).collect();
        flat.into_iter().for_each(|(table, batch)| tables[table].1.batches.push(batch));
        Ok(tables)
    }

    /// Writes all of the tables or none. The report counts the rows of the root table.
    pub fn write(&self, sink: &dyn Sink, run: &Run) -> Result<Report> {
        let rows = self.rows(run);
        let name = match (&self.name, sink.skips_loaded()) {
            // The ledger goes by this name, so it cannot depend on which files are new.
            (None, true) => match rows.source.open(&run.apart()) {
                Ok(reader) => Some(self.root_name(reader.record_name())),
                // The error stands unless the run itself finds that there is nothing to load.
                Err(error) => {
                    let fail = || rows.source.open(run).and(Err(error));
                    return rows.write_new_files(sink, Some(RECORDS), run, fail);
                }
            },
            (name, _) => name.clone(),
        };
        let named = Self { name, ..self.clone() };
        rows.write_new_files(sink, named.name.as_deref(), run, || {
            named.write_rows(&rows, sink, run)
        })
    }

    fn write_rows(&self, rows: &Pipeline, sink: &dyn Sink, run: &Run) -> Result<Report> {
        let mut execution = Execution::plan(rows, run, Policy::for_sink(sink))?;
        execution.await_output();
        let open = |execution: &Execution| -> Result<_> {
            let layout = self.layout_for(sink, execution, run)?;
            let mut writer = run.open_tables(sink, &layout.tables)?;
            Ok((Splitter::new(Arc::new(layout), &writer.last_ids()?), writer))
        };
        let (mut splitter, mut writer) = open(&execution)?;
        while let Some(event) = execution.next()? {
            match event {
                Event::Rows(batch) => {
                    let mut tables = splitter.split(batch)?.into_iter();
                    tables.try_for_each(|(table, rows)| writer.write(table, rows))?;
                }
                Event::Idle | Event::Widened => {}
                Event::Restarted => {
                    drop(writer);
                    (splitter, writer) = open(&execution)?;
                }
            }
        }
        splitter.finish()?;
        run.check_now()?;
        writer.commit()?;
        execution.acknowledge().map(|()| run.report())
    }

    /// An element that has a table from an earlier load stays one, although it does not repeat now.
    fn layout_for(&self, sink: &dyn Sink, execution: &Execution, run: &Run) -> Result<TableLayout> {
        let (planner, bound) = (execution.planner(), execution.bound());
        let layout = self.layout_of(planner, bound, &HashSet::default());
        if !bound.layout.cast_options.has_elements {
            return Ok(layout);
        }
        let is_free = |name: &&String| layout.tables.iter().all(|table| table.name != **name);
        let singles: Vec<_> = layout.singles.iter().filter(is_free).cloned().collect();
        let found = sink.has_tables(&singles, run)?;
        let singles = singles.into_iter().zip(found).filter_map(|(name, has)| has.then_some(name));
        Ok(self.layout_of(planner, bound, &singles.collect()))
    }
}

/// The error of a sink that is asked to.
pub fn cannot_hold_tables() -> Error {
    Error::plan("this sink holds one table, and there are several").hint(
        "write them to a database, a workbook or a folder of Parquet; or choose one by its name",
    )
}
