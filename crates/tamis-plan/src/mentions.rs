//! The columns that stages can read, as far as their own words tell it without a schema.

use tamis_expr::Expr;

use crate::Stage;

/// Every name or path that the stages mention, up to one that keeps only columns which it names.
/// None if there is no such stage, or if one before it can use a column without naming it.
pub fn mentioned_names(stages: &[Stage]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for stage in stages {
        match stage {
            Stage::Rename(pairs, _) => names.extend(pairs.iter().map(|(old, _)| old.clone())),
            Stage::Drop(own, _)
            | Stage::Select(own, _)
            | Stage::Flatten { names: Some(own), .. } => {
                names.extend_from_slice(own);
            }
            Stage::Filter(condition, _) | Stage::FilterField(condition, _) => {
                add_columns(condition, &mut names);
            }
            Stage::Cast(casts, ..) | Stage::Conform(casts) => {
                names.extend(casts.iter().map(|(name, _)| name.clone()));
            }
            Stage::With(fields) => fields.iter().for_each(|(_, e)| add_columns(e, &mut names)),
            Stage::RequireAbsent(name) | Stage::Explode(name, ..) => names.push(name.clone()),
            Stage::Limit { .. } => {}
            // The columns that it makes are named as their paths are.
            Stage::Flatten { separator, .. } if separator == "." => {}
            Stage::Flatten { .. } | Stage::RenameWith(_) | Stage::FilterWith(_) | Stage::Map(_) => {
                return None;
            }
        }
        if matches!(stage, Stage::Select(..) | Stage::Conform(_)) {
            return Some(names);
        }
    }
    None
}

fn add_columns(expr: &Expr, names: &mut Vec<String>) {
    let mut waiting = vec![expr];
    while let Some(expr) = waiting.pop() {
        match expr {
            Expr::Column(name) => names.push(name.clone()),
            Expr::Call(_, arguments) => waiting.extend(arguments),
            Expr::Member(input, _) | Expr::Cast(input, ..) => waiting.push(input),
            Expr::InParts(parts, whole) => waiting.extend(parts.iter().chain([&**whole])),
            Expr::Literal(_) | Expr::Part(..) => {}
        }
    }
}
