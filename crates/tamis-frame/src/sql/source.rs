//! A query as a source. Each run plans it anew.

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use tamis_error::Phrase;
use tamis_plan::{Layout, Program};
use tamis_run::{Chunks, Knowledge, Reader, Result, Run, Scan, Source};

use super::syntax::with_stack_for;
use super::{physical, planned};
use crate::executor::Owner;
use crate::long_text::with_usual_types;
use crate::plan_source::{chunks, result_schema};
use crate::session::labelled;
use crate::{Frame, Settings};

const NAME: &str = "<query>";

pub(super) struct QuerySource {
    pub text: String,
    pub tables: Vec<(String, Frame)>,
    pub settings: Settings,
}

struct QueryReader {
    plan: LogicalPlan,
    settings: Settings,
}

impl Source for QuerySource {
    fn describe(&self) -> String {
        NAME.to_owned()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        let plan =
            with_stack_for(&self.text, || planned(&self.text, &self.tables, &self.settings, run))?;
        Ok(Arc::new(QueryReader { plan, settings: self.settings.clone() }))
    }
}

impl Reader for QueryReader {
    fn name(&self) -> Arc<str> {
        NAME.into()
    }

    fn layout(&self, _: &Knowledge) -> Result<Layout> {
        Ok(Layout::from(result_schema(self.plan.schema().as_arrow())))
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let owner = Owner::new(&self.settings, &scan.run);
        let has_limit = self.settings.memory_limit.is_some();
        let plan =
            owner.0.complete(|context| physical::planned(self.plan.clone(), context, has_limit));
        let rows = owner.0.rows(&plan.map_err(labelled)?);
        let rows = Box::new(rows.map(|batch| batch.map_err(labelled)));
        let rows = with_usual_types(
            owner.until_end_of(rows),
            result_schema(self.plan.schema().as_arrow()),
        );
        Ok(chunks(self.name(), rows, scan))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        self.plan.display_indent().to_string().lines().map(Phrase::from).collect()
    }
}
