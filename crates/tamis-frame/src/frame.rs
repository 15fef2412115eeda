//! Named values of some rows, as a source.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::logical_expr::{LogicalPlan, ident};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use tamis_error::Phrase;
use tamis_expr::{Function, Literal, col};
use tamis_plan::{Layout, Missing, Program, Stage};
use tamis_run::{
    Batches, Chunks, Error, Extent, Knowledge, Merge, Needs, Pipeline, Policy, Reader, Result, Run,
    Scan, Source,
};

use crate::lower::{Fused, Lowering, Relation};
use crate::ordered::{Stream, deferred};
use crate::session::{Executor, failed, labelled, schema_of};
use crate::uncast::{Checker, Language, Use};
use crate::value::with_labels;
use crate::{Rows, Settings, Value, json_text, provider};

pub(crate) const NAME: &str = "<frame>";
/// DataFusion's plans recurse on its own threads, and take quadratic time to make.
const DEEPEST: usize = 1000;

#[derive(Clone)]
pub struct Frame {
    rows: Rows,
    columns: Arc<[(String, Value)]>,
    settings: Settings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Explain {
    Logical,
    Optimized,
    Physical,
    /// Runs the plan, and shows what each operator did.
    Analyze,
}

/// A frame, ready to run.
struct Query {
    body: Body,
    checks: Vec<(LogicalPlan, Error)>,
    uses: Vec<(Use, Policy)>,
    scans: Vec<Pipeline>,
    combined: Option<Arc<provider::Partition>>,
    /// The paths of its values that are JSON text.
    json_text: Vec<String>,
    is_guess: bool,
    is_small: bool,
}

enum Body {
    /// Nothing but a scan, which DataFusion is not needed for.
    Fused(Box<Batches>),
    Planned(Box<LogicalPlan>),
}

impl Query {
    fn schema(&self) -> SchemaRef {
        match &self.body {
            Body::Fused(batches) => batches.schema(),
            Body::Planned(plan) => schema_of(plan),
        }
    }
}

impl Frame {
    pub fn new(rows: &Rows, columns: &[(String, Value)], settings: Settings) -> Result<Self> {
        let columns = columns.iter().map(|(name, value)| Ok((name.clone(), rows.adopt(value)?)));
        let columns: Arc<[_]> = columns.collect::<Result<_>>()?;
        if columns.iter().map(|(_, value)| value.0.depth).fold(rows.0.depth, usize::max) > DEEPEST {
            let limit =
                format!("the limit of {DEEPEST} filters, sorts, joins or windows on one another");
            return Err(Error::plan(format!("the frame is past {limit}"))
                .hint("in a loop, call persist() on it now and then"));
        }
        Ok(Self { rows: rows.clone(), columns, settings })
    }

    /// The same frame for a sink that writes JSON: a column whose values clash is their JSON text.
    pub fn for_json(&self) -> Self {
        let quoted =
            |(name, value): &(String, Value)| (name.clone(), json_text::with_quotes(value));
        Self { columns: self.columns.iter().map(quoted).collect(), ..self.clone() }
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Value> {
        self.columns.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// The rows in which `column` compares so with `constant`.
    pub(crate) fn filtered(
        self,
        (column, function, constant): (usize, Function, Literal),
    ) -> Result<Self> {
        let value = self.columns[column].1.clone();
        // SQL has checked its own comparisons, and a computed value is not checked again.
        let is_text = constant.as_str().is_some() && function.is_ordering();
        let input = if is_text { col("0").call(Function::NanToNull, []) } else { col("0") };
        let mask = self.rows.apply(input.call(function, [constant.into()]), &[value], "mask")?;
        Ok(Self { rows: self.rows.filter(&mask)?, ..self })
    }

    fn query(&self, columns: &[usize], is_exact: bool, run: &Run) -> Result<Query> {
        let columns: Vec<_> = columns.iter().map(|at| &self.columns[*at]).collect();
        let wanted: Vec<_> = columns.iter().map(|(_, value)| value.clone()).collect();
        let mut lowering = Lowering::new(run, &self.settings, is_exact);
        let mut json_text = Vec::new();
        // With no columns, all rows are alike.
        let body = match lowering.lower(&self.rows, &wanted, !wanted.is_empty())? {
            Relation::Fused(fused) => {
                let policy = lowering.policy(&fused);
                let Fused { pipeline, .. } = fused;
                // Beside the source's own columns, a label such as `a.b` would be taken for a path.
                let values: BTreeSet<_> = wanted.iter().map(|v| v.name().to_owned()).collect();
                let pipeline = pipeline
                    | Stage::Select(values.into_iter().collect(), Missing::Raise)
                    | Stage::With(
                        columns
                            .iter()
                            .map(|(name, value)| (name.clone(), col(value.name())))
                            .collect(),
                    )
                    | Stage::Select(
                        columns.iter().map(|(name, _)| name.clone()).collect(),
                        Missing::Raise,
                    );
                let batches = pipeline.to_batches_with(policy, &run.child())?;
                lowering.has_guessed |= batches.is_guess();
                lowering.scans.push(pipeline);
                json_text.extend_from_slice(batches.json_text());
                Body::Fused(Box::new(batches))
            }
            Relation::Planned(planned) => {
                let named = columns.iter().map(|(name, value)| ident(value.name()).alias(name));
                let plan =
                    planned.sorted()?.then(|plan| plan.project(named.collect::<Vec<_>>()))?.plan;
                Body::Planned(Box::new(plan))
            }
        };
        for (name, value) in &columns {
            let parts = json_text::parts(value, &lowering.json_text);
            let name = tamis_expr::path_step(name);
            json_text.extend(parts.into_iter().map(|part| format!("{name}{part}")));
        }
        Ok(Query {
            body,
            json_text,
            is_small: lowering.is_small(),
            checks: lowering.checks,
            uses: lowering.uses,
            scans: lowering.scans,
            combined: lowering.combined,
            is_guess: lowering.has_guessed,
        })
    }

    fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    fn check(&self, query: &Query, run: &Run) -> Result<()> {
        let mut checker = Checker::new(Language::Pandas, run);
        for (usage, policy) in &query.uses {
            checker.check(usage, *policy)?;
        }
        for (plan, error) in &query.checks {
            for batch in provider::execute(plan, &self.settings, query.is_small, run)? {
                if batch?.num_rows() > 0 {
                    return Err(error.clone());
                }
            }
        }
        Ok(())
    }

    fn batches(&self, query: Query, run: &Run) -> Result<Stream> {
        self.check(&query, run)?;
        query.combined.iter().for_each(|scan| scan.start_early());
        Ok(match query.body {
            Body::Fused(batches) => batches,
            Body::Planned(plan) => {
                Box::new(provider::execute(&plan, &self.settings, query.is_small, run)?)
            }
        })
    }

    /// DataFusion's plan, if there is one, and then each fused scan.
    pub fn explain(&self, mode: Explain, run: &Run) -> Result<String> {
        let explain = || {
            let query = self.query(&self.all_columns(), true, run)?;
            let mut text = match &query.body {
                Body::Fused(_) => "DataFusion: not needed\n".to_owned(),
                Body::Planned(plan) => {
                    let executor = Executor::new(&self.settings, query.is_small, run)?;
                    format!(
                        "DataFusion\n{}\n",
                        Self::explain_plan(executor, plan, mode)?.trim_end()
                    )
                }
            };
            for scan in &query.scans {
                let analyze = mode == Explain::Analyze && matches!(query.body, Body::Fused(_));
                let explanation = scan.explanation(analyze, &run.child())?;
                let title = format!("Fused scan of {}", explanation.source);
                text += &explanation.how_it_runs(&title).to_string();
            }
            Ok(with_labels(&text))
        };
        explain().map_err(labelled)
    }

    fn explain_plan(executor: Executor, plan: &LogicalPlan, mode: Explain) -> Result<String> {
        Ok(match mode {
            Explain::Logical => plan.display_indent().to_string(),
            Explain::Optimized => {
                executor.state.optimize(plan).map_err(failed)?.display_indent().to_string()
            }
            Explain::Physical => {
                DisplayableExecutionPlan::new(&*executor.physical(plan)?).indent(false).to_string()
            }
            Explain::Analyze => {
                let physical = executor.physical(plan)?;
                executor
                    .stream(Arc::clone(&physical), schema_of(plan))
                    .try_for_each(|batch| batch.map(drop))?;
                DisplayableExecutionPlan::with_metrics(&*physical).indent(false).to_string()
            }
        })
    }
}

impl Source for Frame {
    fn describe(&self) -> String {
        NAME.to_owned()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(FrameReader { frame: self.clone(), run: run.clone() }))
    }
}

/// What is known of a frame's columns.
struct FrameShape {
    fields: Fields,
    json_text: Vec<String>,
}

impl Merge for FrameShape {
    fn merged(&self, other: &Self) -> Result<Self> {
        let json_text = [self.json_text.as_slice(), other.json_text.as_slice()].concat();
        Ok(Self { fields: self.fields.merged(&other.fields)?, json_text })
    }
}

/// It first takes each input's types from its start. If they are outgrown, the run that reads the
/// frame asks for the schema again, and starts over with exact ones.
struct FrameReader {
    frame: Frame,
    run: Run,
}

impl Reader for FrameReader {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn survey(&self, extent: Extent, _: Needs) -> Result<Knowledge> {
        let is_exact = extent != Extent::Sample;
        let query =
            self.frame.query(&self.frame.all_columns(), is_exact, &self.run).map_err(labelled)?;
        let extent = if query.is_guess { Extent::Sample } else { Extent::Whole };
        let fields = query.schema().fields().clone();
        Ok(Knowledge::of(FrameShape { fields, json_text: query.json_text }, extent))
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        let FrameShape { fields, json_text } = knowledge.shape::<FrameShape>()?;
        Ok(Layout { json_text: json_text.clone(), ..Arc::new(Schema::new(fields.clone())).into() })
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let chunks = deferred(scan, move |scan| {
            let columns = scan.program.columns();
            let query = self.frame.query(&columns, scan.knowledge.is_complete(), &self.run)?;
            // Another run may have surveyed an input since its types were guessed.
            let guessed = columns.iter().map(|at| scan.program.source.field(*at).data_type());
            let known = &scan.knowledge.shape::<FrameShape>()?.json_text;
            if !guessed.eq(query.schema().fields().iter().map(|field| field.data_type()))
                || query.json_text.iter().any(|path| !known.contains(path))
            {
                return Err(Error::outgrown());
            }
            self.frame.batches(query, &self.run)
        });
        Ok(Box::new(chunks.map(|chunk| chunk.map_err(|stop| stop.map_error(labelled)))))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        let text = self.frame.explain(Explain::Optimized, &self.run).unwrap_or_default();
        text.lines().map(Phrase::from).collect()
    }
}
