//! The type of a value, as far as the start of each input tells. A run finds the true ones.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use tamis_expr::{type_name, with_stack};
use tamis_plan::{Missing, Stage};
use tamis_run::{BatchProgram, Error, Result};

use crate::functions::window::WindowFunction;
use crate::lower::{aggregate_type, distinct, row_wise};
use crate::rows::Op;
use crate::session::labelled;
use crate::value::{Kind, Value};

impl Value {
    /// It reads nothing, and fails if the value cannot be computed from such types.
    pub fn guessed_type(&self) -> Result<DataType> {
        self.0
            .guessed_type
            .get_or_init(|| with_stack(|| self.find_type()).map_err(labelled))
            .clone()
    }

    fn find_type(&self) -> Result<DataType> {
        let shared = |one: &Value, other: &Value| {
            key_type(&one.guessed_type()?, &other.guessed_type()?, one.label())
        };
        match (&self.0.kind, &self.0.home.0.op) {
            (Kind::Column { data_type, .. }, _) => Ok(data_type.clone()),
            (Kind::Apply(_, arguments), _) => {
                let field = |own: &Value| Ok(Field::new(own.name(), own.guessed_type()?, true));
                let fields = distinct(arguments).iter().map(field).collect::<Result<Vec<_>>>()?;
                let select = Stage::Select(vec![self.name().to_owned()], Missing::Raise);
                let stages = [row_wise(std::slice::from_ref(self)), vec![select]].concat();
                let program = BatchProgram::bind(&stages, Arc::new(Schema::new(fields)))?;
                Ok(program.output().field(0).data_type().clone())
            }
            (Kind::Window { function, value, .. }, _) => {
                let input = value.as_ref().map_or(Ok(DataType::Null), Value::guessed_type)?;
                Ok(WindowFunction::new(*function, &input)?.result_type().clone())
            }
            (Kind::Lookup { keys, other_keys, value, .. }, _) => {
                keys.iter()
                    .zip(other_keys)
                    .try_for_each(|(one, other)| shared(one, other).map(drop))?;
                value.guessed_type()
            }
            (Kind::Aggregate { function, value: Some(input), .. }, _) => {
                aggregate_type(*function, input)
            }
            (Kind::Aggregate { .. }, _) => Ok(DataType::Int64),
            (Kind::Left(inner) | Kind::Right(inner), _) => inner.guessed_type(),
            (Kind::Stack(parts), _) => {
                stacked_type(parts.iter().flatten().map(Value::guessed_type), self.label())
            }
            (Kind::Key(at), Op::Group { keys, .. }) => keys[*at].guessed_type(),
            (Kind::Key(at), Op::Join(join)) => shared(&join.keys[0][*at], &join.keys[1][*at]),
            (Kind::Item, Op::Explode(_, list)) => Ok(match list.guessed_type()? {
                DataType::List(item) => item.data_type().clone(),
                lone => lone,
            }),
            (Kind::Key(_) | Kind::Item, _) => Err(Error::internal("a value is not of its rows")),
        }
    }
}

/// The type in which two keys are compared.
pub(crate) fn key_type(left: &DataType, right: &DataType, label: &str) -> Result<DataType> {
    let shared = common_type(left, right, "merge on", label)?;
    Ok(if shared == DataType::Null { DataType::Boolean } else { shared })
}

/// The type of a column of a concatenation.
pub(crate) fn stacked_type(
    mut parts: impl Iterator<Item = Result<DataType>>,
    label: &str,
) -> Result<DataType> {
    parts.try_fold(DataType::Null, |shared, own| match (shared, own?) {
        (DataType::Null, only) | (only, DataType::Null) => Ok(only),
        (shared, own) => common_type(&shared, &own, "concatenate", label),
    })
}

/// The type that holds the values of both. `what` is what would be done with them.
fn common_type(one: &DataType, other: &DataType, what: &str, label: &str) -> Result<DataType> {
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
