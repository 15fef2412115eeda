//! Named values of some rows, as a source.

use std::sync::{Arc, Mutex};

use arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use tamis_error::Phrase;
use tamis_expr::{Function, Literal, col, with_stack};
use tamis_plan::{Layout, Program, Stage};
use tamis_run::{
    Batches, Chunks, Error, Extent, Knowledge, Merge, Needs, Pipeline, Policy, Reader, Result, Run,
    Scan, Source, lock,
};

use crate::executor::Owner;
use crate::json_text;
use crate::long_text::with_usual_types;
use crate::lower::{Demand, Lowering, Start, outline};
use crate::notes::notes;
use crate::operators::{Plan, Stream, deferred};
use crate::plan_source::{chunks, result_schema};
use crate::rows::Rows;
use crate::session::{Settings, labelled};
use crate::uncast::{Checker, Language};
use crate::value::{Value, with_labels};

pub(crate) const NAME: &str = "<frame>";
/// DataFusion's plans recurse on its own threads.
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
    lowering: Lowering,
    /// The paths of its values that are JSON text.
    json_text: Vec<String>,
    owner: Owner,
}

enum Body {
    /// Nothing but a scan, which stays a pipeline.
    Fused(Box<Batches>),
    Planned(Plan),
}

impl Query {
    fn schema(&self) -> SchemaRef {
        match &self.body {
            Body::Fused(batches) => batches.schema(),
            Body::Planned(plan) => result_schema(&plan.schema()),
        }
    }

    fn check(&self) -> Result<()> {
        let Lowering { executor, uses, checks, .. } = &self.lowering;
        let mut checker = Checker::new(Language::Pandas, &executor.run);
        for (usage, policy) in uses {
            checker.check(usage, *policy)?;
        }
        for (plan, error) in checks {
            for batch in executor.rows(plan) {
                if batch?.num_rows() > 0 {
                    return Err(error.clone());
                }
            }
        }
        Ok(())
    }

    fn rows(self) -> Result<Stream> {
        self.check()?;
        let schema = self.schema();
        let rows = match self.body {
            Body::Fused(batches) => batches,
            Body::Planned(plan) => with_usual_types(self.owner.0.rows(&plan), schema),
        };
        Ok(self.owner.until_end_of(rows))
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
        let owner = Owner::new(&self.settings, run);
        let mut lowering = Lowering::new(&owner.0);
        let demand = Demand::of_result(columns.iter().map(|(_, value)| value), is_exact);
        let named = columns.iter().map(|(name, value)| (name.clone(), col(value.name())));
        let relation = lowering.lower(&self.rows, demand)?.then([Stage::With(named.collect())]);
        let relation = relation.keep(columns.iter().map(|(name, _)| name.as_str()));
        let scanned = lowering.json_text.clone();
        let (body, mut json_text) = match relation.start {
            Start::Scan { .. } => {
                let (.., batches) = lowering.fused(relation)?;
                let json_text = batches.json_text().to_vec();
                (Body::Fused(Box::new(batches)), json_text)
            }
            Start::Plan(_) => (Body::Planned(lowering.plan(relation)?), Vec::new()),
        };
        for (name, value) in &columns {
            let name = tamis_expr::path_step(name);
            json_text.extend(
                json_text::parts(value, &scanned).into_iter().map(|part| format!("{name}{part}")),
            );
        }
        Ok(Query { body, lowering, json_text, owner })
    }

    fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    /// These columns as a pipeline. If they are nothing but a scan, it is that scan's own.
    pub(crate) fn pipeline(&self, columns: &[usize], run: &Run) -> Result<Pipeline> {
        let mut query = self.query(columns, true, run).map_err(labelled)?;
        let is_bare = matches!(query.body, Body::Fused(_)) && query.lowering.scans.len() == 1;
        if is_bare && let Some(scan) = query.lowering.scans.pop().filter(|scan| !scan.has_limit()) {
            query.check().map_err(labelled)?;
            return Ok(scan);
        }
        let columns = columns.iter().map(|at| self.columns[*at].clone()).collect();
        Ok(Self { columns, ..self.clone() }.into())
    }

    /// The plan, if there is more to it than a scan, and then each fused scan.
    pub fn explain(&self, mode: Explain, run: &Run) -> Result<String> {
        let explain = || {
            let Query { body, lowering, owner, .. } = self.query(&self.all_columns(), true, run)?;
            let mut text = match &body {
                Body::Fused(_) => "DataFusion: not needed\n".to_owned(),
                Body::Planned(_) if matches!(mode, Explain::Logical | Explain::Optimized) => {
                    let demand =
                        Demand::of_result(self.columns.iter().map(|(_, value)| value), true);
                    outline(&self.rows, demand, &self.settings, mode == Explain::Optimized)?
                }
                Body::Planned(plan) => {
                    let shown = if mode == Explain::Analyze {
                        owner.0.rows(plan).try_for_each(|batch| batch.map(drop))?;
                        DisplayableExecutionPlan::with_metrics(&**plan)
                    } else {
                        DisplayableExecutionPlan::new(&**plan)
                    };
                    format!("DataFusion\n{}", with_stack(|| shown.indent(false).to_string()))
                }
            };
            for scan in &lowering.scans {
                let analyze = mode == Explain::Analyze && matches!(body, Body::Fused(_));
                let explanation = scan.explanation(analyze, &run.child())?;
                let title = format!("Fused scan of {}", explanation.source);
                text += &explanation.how_it_runs(&title).to_string();
            }
            for note in notes(&self.rows, self.columns.iter().map(|(_, value)| value).collect()) {
                text += &format!("{note}\n");
            }
            Ok(with_labels(&text))
        };
        explain().map_err(labelled)
    }
}

impl Source for Frame {
    fn describe(&self) -> String {
        NAME.to_owned()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(FrameReader {
            frame: self.clone(),
            run: run.clone(),
            surveyed: Mutex::default(),
        }))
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
    /// What the last survey has planned, so that the first scan need not plan it again.
    surveyed: Mutex<Option<Query>>,
}

impl FrameReader {
    fn query(&self, columns: &[usize], is_exact: bool) -> Result<Query> {
        let fits = |query: &Query| {
            columns.len() == self.frame.columns.len() && query.lowering.has_guessed != is_exact
        };
        let surveyed = lock(&self.surveyed).take();
        let Some(mut query) = surveyed.filter(fits) else {
            return self.frame.query(columns, is_exact, &self.run);
        };
        // A survey of the start may have found types that are certain.
        for (_, policy) in query.lowering.uses.iter_mut().filter(|_| is_exact) {
            *policy = Policy::SurveyWhole;
        }
        Ok(query)
    }
}

impl Reader for FrameReader {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn survey(&self, extent: Extent, _: Needs) -> Result<Knowledge> {
        let is_exact = extent != Extent::Sample;
        lock(&self.surveyed).take();
        let query =
            self.frame.query(&self.frame.all_columns(), is_exact, &self.run).map_err(labelled)?;
        let extent = if query.lowering.has_guessed { Extent::Sample } else { Extent::Whole };
        let fields = query.schema().fields().clone();
        let shape = FrameShape { fields, json_text: query.json_text.clone() };
        *lock(&self.surveyed) = Some(query);
        Ok(Knowledge::of(shape, extent))
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        let FrameShape { fields, json_text } = knowledge.shape::<FrameShape>()?;
        Ok(Layout { json_text: json_text.clone(), ..Arc::new(Schema::new(fields.clone())).into() })
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let own = scan.clone();
        let rows = deferred(move || {
            let scan = own;
            let columns = scan.program.columns();
            let query = self.query(&columns, scan.knowledge.is_complete())?;
            // Another run may have surveyed an input since its types were guessed.
            let guessed = columns.iter().map(|at| scan.program.source.field(*at).data_type());
            let known = &scan.knowledge.shape::<FrameShape>()?.json_text;
            if !guessed.eq(query.schema().fields().iter().map(|field| field.data_type()))
                || query.json_text.iter().any(|path| !known.contains(path))
            {
                return Err(Error::outgrown());
            }
            query.rows()
        });
        Ok(Box::new(
            chunks(NAME.into(), rows, scan)
                .map(|chunk| chunk.map_err(|stop| stop.map_error(labelled))),
        ))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        let text = self.frame.explain(Explain::Optimized, &self.run).unwrap_or_default();
        text.lines().map(Phrase::from).collect()
    }
}
