//! What each name in a source's `schema=` stands for, in a format whose records may lack any field.

use arrow::datatypes::{DataType, Fields};
use tamis_expr::convert::Target;
use tamis_expr::{Expr, PlanError, col, is_near_miss};

/// The column `name`, or else the member that it is the path of. None if no record has it.
pub(crate) fn find(
    name: &str,
    fields: &Fields,
    declared: &[(String, Target)],
) -> Result<Option<Expr>, PlanError> {
    let (mut fields, mut found, mut start) = (fields, None::<Expr>, 0);
    loop {
        let (above, rest) = name.split_at(start);
        let within = |name: &str| found.clone().map_or_else(|| col(name), |of| of.member(name));
        if fields.find(rest).is_some() {
            return Ok(Some(within(rest)));
        }
        let leads_on = |(dot, _): (usize, &str)| Some((dot, fields.find(&rest[..dot])?.1));
        let Some((dot, field)) = rest.match_indices('.').find_map(leads_on) else {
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
            return near.map_or(Ok(None), |own| Err(near_miss(name, &format!("{above}{own}"))));
        };
        let path = &name[..start + dot];
        match field.data_type() {
            DataType::Struct(members) => fields = members,
            DataType::List(_) => {
                let error = PlanError::new(format!("{name:?} leads through the list {path:?}"));
                return Err(error.hint("declare the list itself, and open it with Explode"));
            }
            // An element without attributes is its own text.
            _ if &rest[dot + 1..] == "#text" => return Ok(Some(within(field.name()))),
            _ => return Ok(None),
        }
        (found, start) = (Some(within(field.name())), start + dot + 1);
    }
}

/// The paths of the members that `name` may mean: with other separators, as `a/b` and `a_b` have,
/// or without the structs around them.
fn members_like(name: &str, fields: &Fields) -> Vec<String> {
    let mut waiting: Vec<_> = fields.iter().map(|field| (field.name().clone(), field)).collect();
    let mut found = Vec::new();
    while let Some((path, field)) = waiting.pop() {
        if let DataType::Struct(members) = field.data_type() {
            waiting.extend(members.iter().map(|own| (format!("{path}.{}", own.name()), own)));
        }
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

fn near_miss(name: &str, own: &str) -> PlanError {
    let hint = format!("did you mean {own:?}? If both are meant, declare both");
    let error = PlanError::new(format!("no record has {name:?}")).hint(hint);
    PlanError { column: Some(name.to_owned()), ..error }
}
