//! A frame as a table. Columns and simple comparisons reach its fused scans.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use tamis_expr::{Function, Literal};
use tamis_plan::Stage;
use tamis_run::{Pipeline, Policy, Result, Run};

use crate::Frame;
use crate::long_text::{long_schema, usual};
use crate::operators::{FusedScan, node};
use crate::session::external;

pub(super) struct Table {
    frame: Frame,
    schema: SchemaRef,
    run: Run,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.fmt(f)
    }
}

impl Table {
    pub(super) fn of(frame: &Frame, run: &Run) -> Result<Self> {
        let schema = long_schema(&*Pipeline::from(frame.clone()).schema(&run.child())?);
        Ok(Self { frame: frame.clone(), schema, run: run.clone() })
    }

    /// The filter as a column, a comparison and a constant, if it is that plain.
    fn condition(&self, filter: &Expr) -> Option<(usize, Function, Literal)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
        let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else {
            return None;
        };
        let (at, field) = self.schema.column_with_name(&column.name)?;
        let data_type = field.data_type();
        let function = match op {
            _ if value.data_type() != *data_type || data_type.is_nested() || value.is_null() => {
                return None;
            }
            Operator::Eq => Function::Equal,
            Operator::Lt => Function::Less,
            Operator::LtEq => Function::LessOrEqual,
            Operator::Gt => Function::Greater,
            Operator::GtEq => Function::GreaterOrEqual,
            _ => return None,
        };
        Some((at, function, Literal::new(usual(&value.to_array().ok()?).ok()?)))
    }
}

#[async_trait::async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters
            .iter()
            .map(|filter| self.condition(filter).map_or(Unsupported, |_| Inexact))
            .collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let frame = filters
            .iter()
            .filter_map(|filter| self.condition(filter))
            .try_fold(self.frame.clone(), Frame::filtered);
        let all = Vec::from_iter(0..self.schema.fields().len());
        let scan = || {
            let mut pipeline = frame?.pipeline(projection.unwrap_or(&all), &self.run)?;
            if let Some(rows) = limit.filter(|_| filters.is_empty()) {
                pipeline = pipeline | Stage::Limit { rows: rows as u64, offset: 0 };
            }
            let planned = pipeline.to_batches_with(Policy::SurveyWhole, &self.run.child())?;
            Ok(FusedScan::new(pipeline, Policy::SurveyWhole, planned).with_long_text())
        };
        Ok(node(scan().map_err(external)?, []))
    }
}
