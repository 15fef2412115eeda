//! A part of a query that runs once and is written to disk, so that all its readers get the same
//! rows. It is a table, since the optimizer would change each copy of a plan for its own reader.

use std::sync::{Arc, Mutex, Weak};

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use tamis_run::steps::batch_of;
use tamis_run::{Result, lock};

use super::{Names, columns_of, named_as, rewritten_with};
use crate::executor::Executor;
use crate::operators::{Operator, Plan, Stream, node};
use crate::spill::Spill;
use crate::sql::with_exact_values;

/// A plan with the same columns, which reads them from such a table.
pub(super) fn spooled(plan: &LogicalPlan, names: &mut Names) -> DataFusionResult<LogicalPlan> {
    // Columns of two tables may share a name.
    let columns: Vec<_> =
        columns_of(plan).into_iter().map(|own| own.alias(names.fresh())).collect();
    let inner = LogicalPlanBuilder::new(plan.clone()).project(columns)?.build()?;
    let inner = with_exact_values(rewritten_with(inner, names)?, names.state)?;
    let fields = inner.schema().fields().iter();
    let fields = fields.map(|field| Field::new(field.name(), field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let table = Arc::new(Spooled { plan: inner, schema, spool: Mutex::default() });
    let scan = LogicalPlanBuilder::scan(names.fresh(), provider_as_source(table), None)?;
    named_as(scan, plan.schema())
}

#[derive(Debug)]
struct Spooled {
    plan: LogicalPlan,
    schema: SchemaRef,
    /// Its file goes with the last reader.
    spool: Mutex<Weak<Spool>>,
}

struct Spool {
    plan: Plan,
    /// With the offset of each batch.
    written: Mutex<Option<(Spill, Vec<u64>)>>,
}

#[async_trait::async_trait]
impl TableProvider for Spooled {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> DataFusionResult<Plan> {
        let plan = session.create_physical_plan(&self.plan).await?;
        let mut shared = lock(&self.spool);
        let spool =
            shared.upgrade().unwrap_or_else(|| Arc::new(Spool { plan, written: Mutex::default() }));
        *shared = Arc::downgrade(&spool);
        let all = || Vec::from_iter(0..self.schema.fields().len());
        let columns = projection.map_or_else(all, <[usize]>::to_vec);
        let schema = Arc::new(self.schema.project(&columns)?);
        Ok(node(SpoolRead { spool, columns, schema }, []))
    }
}

impl Spool {
    /// The first reader to ask writes the batches, and the others wait for it.
    fn offsets(&self, executor: &Arc<Executor>) -> Result<Vec<u64>> {
        let mut written = lock(&self.written);
        if let Some((_, offsets)) = &*written {
            return Ok(offsets.clone());
        }
        let mut spill = executor.spill();
        let batches = executor.rows_anew(&self.plan);
        let offsets = batches.map(|batch| spill.put(&batch?)).collect::<Result<Vec<_>>>()?;
        *written = Some((spill, offsets.clone()));
        Ok(offsets)
    }
}

struct SpoolRead {
    spool: Arc<Spool>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Operator for SpoolRead {
    fn describe(&self) -> String {
        "SpoolExec".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn rows(self: Arc<Self>, _: Vec<Stream>, executor: &Arc<Executor>) -> Result<Stream> {
        let offsets = self.spool.offsets(executor)?;
        Ok(Box::new(offsets.into_iter().map(move |offset| {
            let batch = lock(&self.spool.written).as_mut().expect("it is written").0.get(offset)?;
            let columns = self.columns.iter().map(|at| Arc::clone(batch.column(*at)));
            batch_of(&self.schema, columns.collect(), batch.num_rows())
        })))
    }
}
