//! What each name in a source's `schema=` stands for, in a format whose records may lack any field.

use arrow::datatypes::{DataType, Field, Fields};
use tamis_expr::convert::Target;
use tamis_expr::{Expr, PlanError, col, is_near_miss};

use crate::Layout;
use crate::route::{DeadEnd, paths_in};

/// The value of a path that has run into text, which may hold JSON. It is read as if that text were
/// declared as a struct, so a value that is no object is a bad record.
pub(crate) fn within_json(
    end: &DeadEnd,
    target: &Target,
    declared: &[(String, Target)],
    layout: &Layout,
) -> Option<Expr> {
    let text = end.text()?;
    let is_plain =
        layout.cast_options.has_elements || declared.iter().any(|(name, _)| *name == text);
    if is_plain && !end.is_in_json {
        return None;
    }
    let own = match target {
        Target::Exact(nested) if nested.is_nested() => nested.clone(),
        _ => DataType::Utf8,
    };
    let around = |own, step: &str| DataType::Struct(vec![Field::new(step, own, true)].into());
    let objects = col(text).cast(end.rest.rsplit('.').fold(own, around));
    Some(Expr::Member(Box::new(objects), end.rest.clone()).cast(target.clone()))
}

/// Refuses a name that no record has, where the records have a near miss of it that is not declared.
pub(crate) fn check_absent(
    name: &str,
    end: &DeadEnd,
    declared: &[(String, Target)],
) -> Result<(), PlanError> {
    if end.is_in_json {
        return Err(end.error(None));
    }
    let Some(fields) = end.members() else { return Ok(()) };
    let (above, rest) = (end.above(), end.rest.as_str());
    let is_declared = |path: &str| {
        let within = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}."));
        let leads_to = |other: &str| within(other, path) || within(path, other);
        declared.iter().any(|(other, _)| other == path || leads_to(other))
    };
    let step = rest.split('.').next().unwrap_or(rest);
    let names = fields.iter().map(|field| field.name());
    let beside = names.filter(|own| is_near_miss(rest, own) || is_near_miss(step, own));
    let mut near = beside.cloned().chain(members_like(rest, fields));
    let near = near.find(|own| !is_declared(&format!("{above}{own}")));
    near.map_or(Ok(()), |own| Err(near_miss(name, &format!("{above}{own}"))))
}

/// The paths of the members that `name` may mean: with other separators, as `a/b` and `a_b` have,
/// or without the structs around them.
fn members_like(name: &str, fields: &Fields) -> Vec<String> {
    let mut found = Vec::new();
    for (path, field) in paths_in(fields) {
        let is_indexed = name.strip_prefix(&path).is_some_and(|rest| rest.starts_with(['[', '/']));
        if field.name() == name
            || (path != *field.name() && is_near_miss(name, &path))
            || (is_indexed && matches!(field.data_type(), DataType::List(_)))
        {
            found.push(path);
        }
    }
    found
}

/// Refuses a member of the type `to` that no record has, where the records have a near miss of it.
pub(crate) fn check_members(path: &str, from: &DataType, to: &DataType) -> Result<(), PlanError> {
    match (from, to) {
        (DataType::Struct(own), DataType::Struct(declared)) => {
            declared.iter().try_for_each(|member| {
                let within = |name: &str| format!("{path}.{name}");
                if let Some((_, own)) = own.find(member.name()) {
                    return check_members(
                        &within(member.name()),
                        own.data_type(),
                        member.data_type(),
                    );
                }
                let mut others =
                    own.iter().map(|own| own.name()).filter(|own| declared.find(own).is_none());
                let near = others.find(|own| is_near_miss(member.name(), own));
                near.map_or(Ok(()), |own| Err(near_miss(&within(member.name()), &within(own))))
            })
        }
        (DataType::List(from), to) => check_members(path, from.data_type(), to),
        (from, DataType::List(to)) => check_members(path, from, to.data_type()),
        _ => Ok(()),
    }
}

/// The path `name`, which starts at `column`, is declared as one value, but has several.
pub(crate) fn through_list(name: &str, column: &str) -> PlanError {
    let hint = format!("give it a list type, or declare {column:?} and open the list with Explode");
    let error = PlanError::new(format!("{name:?} leads through a list")).hint(hint);
    PlanError { column: Some(name.to_owned()), ..error }
}

fn near_miss(name: &str, own: &str) -> PlanError {
    let hint = format!("did you mean {own:?}? If both are meant, declare both");
    let error = PlanError::new(format!("no record has {name:?}")).hint(hint);
    PlanError { column: Some(name.to_owned()), ..error }
}
