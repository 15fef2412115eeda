//! The type of a result's column, as far as a model tells it.

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::plan_error;

#[derive(Debug, Clone)]
pub(super) enum ModelType {
    Exact(DataType),
    /// With a zone or without, as the values are.
    Datetime,
    /// With the largest scale of the values.
    Decimal,
    List(Box<ModelType>),
    Struct(Members),
    Any,
}

pub(super) type Members = Vec<(String, ModelType)>;

pub(super) fn members(pairs: Vec<(String, Bound<PyAny>)>) -> PyResult<Members> {
    pairs.into_iter().map(|(name, shape)| Ok((name, ModelType::of(&shape)?))).collect()
}

/// The members' types given those of some values, and after them any others that these have.
pub(super) fn fields(members: &Members, found: &Fields) -> Fields {
    let declared = members.iter().map(|(name, shape)| {
        let found = found.find(name).map_or(&DataType::Null, |(_, field)| field.data_type());
        Field::new(name, shape.given(found), true)
    });
    let others = found.iter().filter(|field| members.iter().all(|(name, _)| name != field.name()));
    declared.chain(others.map(|field| (**field).clone())).collect()
}

/// The members' types where there are no values.
pub(super) fn usual_fields(members: &Members) -> Fields {
    members.iter().map(|(name, shape)| Field::new(name, shape.usual(), true)).collect()
}

/// Whether no further value can change the members' types.
pub(super) fn are_settled(members: &Members, found: &Fields) -> bool {
    members.iter().all(|(name, shape)| {
        found.find(name).is_some_and(|(_, field)| shape.is_settled_by(field.data_type()))
    })
}

/// Whether values of the type `found` are still what they were as `wanted`, if it holds them.
pub(super) fn is_kin(found: &DataType, wanted: &DataType) -> bool {
    use DataType as T;
    match (found, wanted) {
        (T::Null, _) => true,
        (T::List(found), T::List(wanted)) => is_kin(found.data_type(), wanted.data_type()),
        (T::Struct(found), T::Struct(wanted)) => found.iter().all(|member| {
            wanted
                .find(member.name())
                .is_some_and(|(_, other)| is_kin(member.data_type(), other.data_type()))
        }),
        (T::Timestamp(_, zone), T::Timestamp(_, other)) => zone.is_some() == other.is_some(),
        // An integer past 64 bits comes as a decimal.
        (T::Int64 | T::Decimal128(_, 0), _) => wanted.is_numeric(),
        _ => std::mem::discriminant(found) == std::mem::discriminant(wanted),
    }
}

impl ModelType {
    fn of(given: &Bound<PyAny>) -> PyResult<Self> {
        if given.is_none() {
            return Ok(Self::Any);
        }
        let Ok(name) = given.cast::<PyString>() else {
            let (kind, inner): (String, Bound<PyAny>) = given.extract()?;
            return Ok(match kind.as_str() {
                "list" => Self::List(Box::new(Self::of(&inner)?)),
                _ => Self::Struct(members(inner.extract()?)?),
            });
        };
        Ok(match name.to_str()? {
            "datetime" => Self::Datetime,
            "decimal" => Self::Decimal,
            name => Self::Exact(
                name.parse()
                    .map_err(|_| plan_error(given.py(), format!("no type named {name:?}")))?,
            ),
        })
    }

    /// The type for values of the type `found`; null where that leaves it open.
    pub(super) fn given(&self, found: &DataType) -> DataType {
        use DataType as T;
        match (self, found) {
            (Self::Exact(exact), _) => exact.clone(),
            (Self::List(item), T::List(found)) => T::new_list(item.given(found.data_type()), true),
            (Self::List(item), _) => T::new_list(item.given(&T::Null), true),
            (Self::Struct(members), T::Struct(found)) => T::Struct(fields(members, found)),
            (Self::Struct(members), _) if !members.is_empty() => {
                T::Struct(fields(members, &Fields::empty()))
            }
            (Self::Datetime, T::Timestamp(_, Some(_))) => {
                T::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            (Self::Decimal, T::Decimal128(_, scale)) => T::Decimal128(38, *scale.max(&0)),
            (Self::Any, _) | (_, T::Null) | (Self::Decimal, T::Float64 | T::Utf8) => found.clone(),
            _ => self.usual(),
        }
    }

    fn usual(&self) -> DataType {
        match self {
            Self::Exact(exact) => exact.clone(),
            Self::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Decimal => DataType::Decimal128(38, 0),
            Self::List(item) => DataType::new_list(item.usual(), true),
            Self::Struct(members) if !members.is_empty() => DataType::Struct(usual_fields(members)),
            Self::Struct(_) | Self::Any => DataType::Null,
        }
    }

    fn is_settled_by(&self, found: &DataType) -> bool {
        match (self, found) {
            (Self::Exact(_), _) | (Self::Datetime, DataType::Timestamp(..)) => true,
            (Self::List(item), DataType::List(found)) => item.is_settled_by(found.data_type()),
            (Self::Struct(members), DataType::Struct(found)) => are_settled(members, found),
            _ => false,
        }
    }
}
