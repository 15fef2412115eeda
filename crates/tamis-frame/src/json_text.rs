//! Follows the values whose types clashed in a JSON input, so that sinks write them back as JSON.

use tamis_expr::{path_step, with_stack};

use crate::Value;
use crate::rows::Op;
use crate::value::Kind;

/// The same value, in which a string among values that clash still has its quotes.
pub(crate) fn with_quotes(value: &Value) -> Value {
    let kind = with_stack(|| match &value.0.kind {
        Kind::Column { name, data_type, may_be_uncast, .. } => Some(Kind::Column {
            data_type: data_type.clone(),
            name: name.clone(),
            may_be_uncast: *may_be_uncast,
            keeps_quotes: true,
        }),
        Kind::Left(inner) => Some(Kind::Left(with_quotes(inner))),
        Kind::Right(inner) => Some(Kind::Right(with_quotes(inner))),
        _ => None,
    });
    kind.map_or_else(|| value.clone(), |kind| Value::new(value.label(), &value.0.home, kind))
}

/// The parts of `value` that are JSON text, such as `.a` and `[]`, given the paths of all the scans'.
pub(crate) fn parts<'a>(value: &Value, scanned: &'a [String]) -> Vec<&'a str> {
    let name = path_step(value.name());
    let rests = scanned.iter().filter_map(|path| path.strip_prefix(&*name));
    let mut own: Vec<_> =
        rests.filter(|rest| rest.is_empty() || rest.starts_with(['.', '['])).collect();
    own.sort_unstable();
    own.dedup();
    if !own.is_empty() || scanned.is_empty() {
        return own;
    }
    with_stack(|| match &value.0.kind {
        Kind::Left(inner) | Kind::Right(inner) => parts(inner, scanned),
        Kind::Stack(stacked) => {
            let each = stacked.iter().flatten().map(|inner| parts(inner, scanned));
            let in_both = |mut all: Vec<_>, other: Vec<_>| {
                all.retain(|part| other.contains(part));
                all
            };
            each.reduce(in_both).unwrap_or_default()
        }
        Kind::Item if let Op::Explode(_, list) = &value.0.home.0.op => {
            parts(list, scanned).into_iter().filter_map(|part| part.strip_prefix("[]")).collect()
        }
        _ => own,
    })
}
