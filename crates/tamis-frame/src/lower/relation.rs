//! Rows on their way to being a plan. They stay a pipeline, and so fused, for as long as they can.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::error::Result as DataFusionResult;
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, SortExpr, WindowFrame, cast, ident, lit,
};
use foldhash::HashSet;
use tamis_expr::type_name;
use tamis_plan::{Missing, Stage};
use tamis_run::{BatchProgram, Error, Pipeline, Result};

use crate::functions::program::ProgramFunction;
use crate::long_text::usual_type;
use crate::session::failed;
use crate::value::fresh_name;
use crate::{SortKey, Value};

pub(crate) enum Relation {
    Fused(Fused),
    Planned(Planned),
}

impl Fused {
    pub(crate) fn then(self, stage: Stage) -> Relation {
        Relation::Fused(Self { pipeline: self.pipeline | stage, ..self })
    }

    pub(crate) fn bytes(&self) -> f64 {
        self.pipeline.stored_bytes().unwrap_or(0) as f64 * self.share
    }
}

impl Relation {
    /// A rough guess at the size of its rows.
    pub(crate) fn bytes(&self) -> f64 {
        match self {
            Self::Fused(fused) => fused.bytes(),
            Self::Planned(planned) => planned.bytes,
        }
    }

    /// Only these columns, and those of the order.
    pub(crate) fn keep<'a>(self, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        Ok(match self {
            Self::Fused(fused) => {
                fused.then(Stage::Select(names.map(str::to_owned).collect(), Missing::Raise))
            }
            Self::Planned(planned) => Self::Planned(planned.keep(names)?),
        })
    }
}

pub(crate) struct Fused {
    pub pipeline: Pipeline,
    /// Its order will be needed.
    pub is_ordered: bool,
    /// The user's own stages limit the rows, and with them what types are found from.
    pub has_own_limit: bool,
    /// A rough guess at the share of the source that is left, which only chooses the side of a join to hold in memory.
    pub share: f64,
}

#[derive(Clone)]
pub(crate) struct Planned {
    pub plan: LogicalPlan,
    /// Keys that put the rows in their order, with no ties; empty if that is not needed.
    pub order: Vec<Key>,
    pub bytes: f64,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub column: String,
    pub ascending: bool,
    pub nulls_first: bool,
}

impl Key {
    pub(crate) fn ascending(column: impl Into<String>) -> Self {
        Self { column: column.into(), ascending: true, nulls_first: false }
    }
}

impl Planned {
    pub(crate) fn then(
        self,
        step: impl FnOnce(LogicalPlanBuilder) -> DataFusionResult<LogicalPlanBuilder>,
    ) -> Result<Self> {
        let plan = step(LogicalPlanBuilder::new(self.plan))
            .and_then(LogicalPlanBuilder::build)
            .map_err(failed)?;
        Ok(Self { plan, ..self })
    }

    pub(crate) fn project(self, columns: Vec<Expr>) -> Result<Self> {
        // With no column at all, the rows could no longer be counted.
        let columns =
            if columns.is_empty() { vec![lit(true).alias(fresh_name("row"))] } else { columns };
        self.then(|plan| plan.project(columns))
    }

    pub(crate) fn with(self, added: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let columns = self
            .plan
            .schema()
            .fields()
            .iter()
            .map(|field| ident(field.name()))
            .chain(added)
            .collect();
        self.project(columns)
    }

    /// Only these columns, and those of the order.
    pub(crate) fn keep<'a>(self, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let names: HashSet<String> = names
            .map(str::to_owned)
            .chain(self.order.iter().map(|key| key.column.clone()))
            .collect();
        let fields = self.plan.schema().fields();
        let columns: Vec<_> = fields
            .iter()
            .filter(|field| names.contains(field.name()))
            .map(|field| ident(field.name()))
            .collect();
        if columns.len() == fields.len() { Ok(self) } else { self.project(columns) }
    }

    pub(crate) fn type_of(&self, name: &str) -> Result<DataType> {
        Ok(usual_type(
            self.plan.schema().field_with_unqualified_name(name).map_err(failed)?.data_type(),
        ))
    }

    pub(crate) fn comparable(&self, name: &str) -> Result<Expr> {
        Ok(comparable(ident(name), &self.type_of(name)?))
    }

    /// With `keys` before its order so far, which makes the sort stable.
    pub(crate) fn ordered_by(mut self, keys: &[SortKey]) -> Result<Self> {
        let mut first = Vec::new();
        for SortKey { value, ascending, nulls_first } in keys {
            let mut column = value.name().to_owned();
            if self.type_of(&column)?.is_floating() {
                let key = self.comparable(&column)?;
                column = fresh_name(value.label());
                self = self.with([key.alias(&column)])?;
            }
            first.push(Key { column, ascending: *ascending, nulls_first: *nulls_first });
        }
        let mut seen = HashSet::default();
        let order = first.into_iter().chain(self.order);
        Ok(Self { order: order.filter(|key| seen.insert(key.column.clone())).collect(), ..self })
    }

    pub(crate) fn sort_exprs(&self) -> Vec<SortExpr> {
        self.order
            .iter()
            .map(|key| ident(&key.column).sort(key.ascending, key.nulls_first))
            .collect()
    }

    pub(crate) fn sorted(self) -> Result<Self> {
        let keys = self.sort_exprs();
        if keys.is_empty() { Ok(self) } else { self.then(|plan| plan.sort(keys)) }
    }

    /// Adds a window function of the rows in order.
    pub(crate) fn window(self, function: Expr, keys: Vec<Expr>, name: &str) -> Result<Self> {
        let function = function
            .partition_by(keys)
            .order_by(self.sort_exprs())
            .window_frame(WindowFrame::new(Some(true)));
        let function = function.build().map_err(failed)?.alias(name);
        self.then(|plan| plan.window([function]))
    }

    /// Adds each row's position in its group, from 0.
    pub(crate) fn with_position(self, keys: Vec<Expr>, name: &str) -> Result<Self> {
        let number = fresh_name("number");
        self.window(row_number(), keys, &number)?
            .with([(cast(ident(number), DataType::Int64) - lit(1i64)).alias(name)])
    }

    /// The same order as one ascending column of integers, and its name.
    pub(crate) fn with_single_key(self) -> Result<(Self, String)> {
        if let [key] = &self.order[..]
            && key.ascending
            && !self
                .plan
                .schema()
                .field_with_unqualified_name(&key.column)
                .is_ok_and(|field| field.is_nullable() || field.data_type() != &DataType::Int64)
        {
            return Ok((self.clone(), key.column.clone()));
        }
        let name = fresh_name("position");
        Ok((
            Self { order: vec![Key::ascending(&name)], ..self.with_position(Vec::new(), &name)? },
            name,
        ))
    }

    /// Adds the columns `outputs`, which `stages` compute from `inputs`. None if they need a
    /// pipeline, which can look ahead to learn how some text spells its dates or numbers.
    pub(crate) fn compute(
        &self,
        mut stages: Vec<Stage>,
        inputs: &[Value],
        outputs: Vec<String>,
    ) -> Result<Option<Self>> {
        let inputs = inputs.iter().map(Value::name);
        let fields = inputs.clone().map(|name| Ok(Field::new(name, self.type_of(name)?, true)));
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        stages.push(Stage::Select(outputs.clone(), Missing::Raise));
        let program = BatchProgram::bind(&stages, schema)?;
        if program.assumes_spellings() {
            return Ok(None);
        }
        let call = ProgramFunction::call(program, inputs.map(ident).collect(), false);
        if let [only] = &outputs[..] {
            return self.clone().with([call.alias(only)]).map(Some);
        }
        let all = fresh_name("computed");
        self.clone()
            .with([call.alias(&all)])?
            .with(outputs.iter().map(|name| get_field(ident(&all), name.as_str()).alias(name)))
            .map(Some)
    }
}

/// Arrow sorts -0.0 apart from 0.0, and adding zero makes them one.
pub(crate) fn comparable(value: Expr, data_type: &DataType) -> Expr {
    if data_type.is_floating() { cast(value, DataType::Float64) + lit(0.0) } else { value }
}

/// The type that holds the values of both. `what` is what would be done with them.
pub(crate) fn common_type(
    one: &DataType,
    other: &DataType,
    what: &str,
    label: &str,
) -> Result<DataType> {
    let plain = |data_type: &DataType| match data_type {
        DataType::Dictionary(_, values) if one != other => (**values).clone(),
        DataType::Date32
            if matches!(
                (one, other),
                (DataType::Timestamp(..), _) | (_, DataType::Timestamp(..))
            ) =>
        {
            DataType::Timestamp(arrow::datatypes::TimeUnit::Second, None)
        }
        narrow if narrow.is_integer() && narrow != &DataType::UInt64 && one != other => {
            DataType::Int64
        }
        same => same.clone(),
    };
    let field = |data_type| Fields::from(vec![Field::new("", plain(data_type), true)]);
    let merged = tamis_run::schemas::merge(&field(one), &field(other)).map_err(|_| {
        let message = format!(
            "cannot {what} {label:?}, which is {} on one side and {} on the other",
            type_name(one),
            type_name(other)
        );
        Error::plan(message).hint("give both sides one type, with astype")
    })?;
    Ok(merged[0].data_type().clone())
}
