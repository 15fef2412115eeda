//! Constructors for stages, under the names that Python uses, and chaining with `|`.

use std::fmt;
use std::ops::BitOr;
use std::sync::Arc;

use tamis_expr::convert::{CastOptions, Target};
use tamis_expr::{Expr, PlanError};

use crate::{ExplodeOptions, Missing, Renamer, Stage};

/// One stage or a chain of them.
#[derive(Debug, Clone, Default)]
pub struct Stages(pub Vec<Stage>);

impl Stages {
    /// Lets these stages name columns that do not exist.
    pub fn ignore_missing(mut self) -> Self {
        for stage in &mut self.0 {
            if let Stage::Rename(_, missing)
            | Stage::Drop(_, missing)
            | Stage::Select(_, missing)
            | Stage::Filter(_, missing)
            | Stage::FilterField(_, missing)
            | Stage::Cast(_, _, missing)
            | Stage::Flatten { missing, .. }
            | Stage::Explode(_, _, missing) = stage
            {
                *missing = Missing::Ignore;
            }
        }
        self
    }
}

impl From<Stage> for Stages {
    fn from(stage: Stage) -> Self {
        Self(vec![stage])
    }
}

impl<T: Into<Stages>> BitOr<T> for Stages {
    type Output = Stages;

    fn bitor(mut self, next: T) -> Stages {
        self.0.extend(next.into().0);
        self
    }
}

fn owned(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

fn named<T>(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>,
) -> Vec<(String, T)> {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// Renames all at once, so swaps work.
pub fn rename_fields(
    mapping: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Stages {
    Stage::Rename(named(mapping), Missing::Raise).into()
}

/// Gives every column the name that `function` makes of its own.
pub fn rename_fields_with(function: impl Fn(&str) -> String + Send + Sync + 'static) -> Stages {
    Stage::RenameWith(Arc::new(Closure(function))).into()
}

struct Closure<F>(F);

impl<F> fmt::Debug for Closure<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a function")
    }
}

impl<F: Fn(&str) -> String + Send + Sync> Renamer for Closure<F> {
    fn rename(&self, name: &str) -> Result<String, PlanError> {
        Ok((self.0)(name))
    }
}

pub fn drop_fields(names: impl IntoIterator<Item = impl Into<String>>) -> Stages {
    Stage::Drop(owned(names), Missing::Raise).into()
}

/// Keeps these columns, in this order.
pub fn select_fields(names: impl IntoIterator<Item = impl Into<String>>) -> Stages {
    Stage::Select(owned(names), Missing::Raise).into()
}

pub fn filter_rows(condition: Expr) -> Stages {
    Stage::Filter(condition, Missing::Raise).into()
}

pub fn cast_types(
    types: impl IntoIterator<Item = (impl Into<String>, impl Into<Target>)>,
) -> Stages {
    cast_types_with(types, CastOptions::default())
}

pub fn cast_types_with(
    types: impl IntoIterator<Item = (impl Into<String>, impl Into<Target>)>,
    options: CastOptions,
) -> Stages {
    Stage::Cast(named(types), options, Missing::Raise).into()
}

/// Adds or replaces columns. Every expression sees the columns from before the stage.
pub fn with_fields(fields: impl IntoIterator<Item = (impl Into<String>, Expr)>) -> Stages {
    Stage::With(named(fields)).into()
}

pub fn limit(rows: u64, offset: u64) -> Stages {
    Stage::Limit { rows, offset }.into()
}

/// Turns every struct into columns named `struct.member`.
pub fn flatten() -> Stages {
    Stage::Flatten { names: None, separator: ".".to_owned(), missing: Missing::Raise }.into()
}

/// Makes a row of each item of a list, and one null row of an empty list.
pub fn explode(name: impl Into<String>) -> Stages {
    explode_with(name, ExplodeOptions::default())
}

pub fn explode_with(name: impl Into<String>, options: ExplodeOptions) -> Stages {
    Stage::Explode(name.into(), options, Missing::Raise).into()
}
