//! Stages as users write them.

use std::fmt;
use std::sync::Arc;

use tamis_expr::convert::{CastOptions, Target};
use tamis_expr::{Expr, PlanError};

use crate::{BatchFunction, RowPredicate};

/// What a stage does about a name that matches no column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Missing {
    #[default]
    Raise,
    Ignore,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExplodeOptions {
    /// Adds a column of this name, with each item's position in its list, from 0.
    pub index: Option<String>,
    /// Whether an empty or null list gives one row, with a null, as it does by default.
    pub keep_empty: bool,
}

impl Default for ExplodeOptions {
    fn default() -> Self {
        Self { index: None, keep_empty: true }
    }
}

/// User code that gives each column a new name. It is asked whenever the stage is bound.
pub trait Renamer: fmt::Debug + Send + Sync {
    fn rename(&self, name: &str) -> Result<String, PlanError>;
}

#[derive(Debug, Clone)]
pub enum Stage {
    Rename(Vec<(String, String)>, Missing),
    RenameWith(Arc<dyn Renamer>),
    Drop(Vec<String>, Missing),
    Select(Vec<String>, Missing),
    Filter(Expr, Missing),
    /// `field op value`, which unlike an expression refuses to order text by a quoted number.
    FilterField(Expr, Missing),
    FilterWith(Arc<dyn RowPredicate>),
    Cast(Vec<(String, Target)>, CastOptions, Missing),
    With(Vec<(String, Expr)>),
    /// Refuses an input that has this column, which a stream's `with_column` is about to add.
    RequireAbsent(String),
    Limit {
        rows: u64,
        offset: u64,
    },
    Flatten {
        names: Option<Vec<String>>,
        separator: String,
        missing: Missing,
    },
    Explode(String, ExplodeOptions, Missing),
    /// Exactly these columns and types: a source's `schema=`.
    Conform(Vec<(String, Target)>),
    /// User code that makes new rows. Nothing can be planned across it.
    Map(Arc<dyn BatchFunction>),
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
            Stage::Rename(..) | Stage::RenameWith(_) => "RenameFields",
            Stage::Drop(..) => "DropFields",
            Stage::Select(..) => "SelectFields",
            Stage::Filter(..) | Stage::FilterField(..) | Stage::FilterWith(_) => "FilterRows",
            Stage::Cast(..) => "CastTypes",
            Stage::With(_) => "WithFields",
            Stage::RequireAbsent(_) => "with_column",
            Stage::Limit { .. } => "Limit",
            Stage::Flatten { .. } => "Flatten",
            Stage::Explode(..) => "Explode",
            Stage::Conform(_) => "schema",
            Stage::Map(function) => function.name(),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use crate::explain::listed;
        let arguments = match self {
            Stage::Rename(pairs, _) => listed(pairs.iter().map(|(a, b)| format!("{a:?} -> {b:?}"))),
            Stage::RenameWith(function) => format!("{function:?}"),
            Stage::Drop(names, _)
            | Stage::Select(names, _)
            | Stage::Flatten { names: Some(names), .. } => {
                listed(names.iter().map(|name| format!("{name:?}")))
            }
            Stage::Flatten { names: None, .. } => String::new(),
            Stage::Filter(condition, _) | Stage::FilterField(condition, _) => condition.to_string(),
            Stage::FilterWith(function) => format!("{function:?}"),
            Stage::Map(function) => format!("{function:?}"),
            Stage::Cast(casts, ..) | Stage::Conform(casts) => {
                listed(casts.iter().map(|(name, to)| format!("{name:?}: {to}")))
            }
            Stage::With(fields) => listed(fields.iter().map(|(name, e)| format!("{name} = {e}"))),
            Stage::Limit { rows, offset: 0 } => rows.to_string(),
            Stage::Limit { rows, offset } => format!("{rows}, offset={offset}"),
            Stage::Explode(name, ExplodeOptions { index, keep_empty }, _) => {
                let index = index.as_ref().map(|index| format!(", index={index:?}"));
                let keep_empty = if *keep_empty { "" } else { ", keep_empty=False" };
                format!("{name:?}{}{keep_empty}", index.unwrap_or_default())
            }
            Stage::RequireAbsent(name) => format!("{name:?}"),
        };
        write!(f, "{}({arguments})", self.name())
    }
}
