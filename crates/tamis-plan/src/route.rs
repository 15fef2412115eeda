//! Where a name such as `a.b.c` leads among columns and their members.
//!
//! Names may hold dots themselves. At each level the longest name that fits is tried first, so a
//! column that is called `a.b` wins over the member `b` of `a`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::maps::key_and_value;
use tamis_expr::{OWN_TEXT, PlanError, type_name};

use crate::Layout;

/// The columns or members that a name leads through, each with its position among its siblings.
#[derive(Default)]
pub(crate) struct Route {
    pub steps: Vec<(usize, FieldRef)>,
    pub ending: Ending,
}

#[derive(Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// At the last step.
    #[default]
    There,
    /// The last step is a plain value, which is its own `#text`.
    OwnText,
    /// The last step has no member of this name, but only because it is always null or empty, or an
    /// element that never has text.
    InNull(String),
}

/// The furthest that a name got.
pub(crate) struct DeadEnd {
    /// The steps that did fit.
    pub passed: Vec<(usize, FieldRef)>,
    /// The type of the last of those.
    pub within: DataType,
    /// What is left of the name.
    pub rest: String,
    /// Several names fit it loosely.
    pub is_ambiguous: bool,
    /// The last step is JSON text, whose objects may well have the rest.
    pub is_in_json: bool,
}

/// A search for one name.
pub(crate) struct Search<'a> {
    layout: &'a Layout,
    route: Route,
    /// The columns that were entered in vain. A member that is yet to show in one could fit.
    pub tried: Vec<usize>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self { layout, route: Route::default(), tried: Vec::new() }
    }

    /// The way to `name` from a value of the type `within`. It passes through lists too.
    pub(crate) fn route(&mut self, within: &DataType, name: &str) -> Result<Route, DeadEnd> {
        self.enter(within, name)?;
        Ok(std::mem::take(&mut self.route))
    }

    /// Likewise from a row with these columns. It has at least one step.
    pub(crate) fn route_from_row(
        &mut self,
        columns: &Fields,
        name: &str,
    ) -> Result<Route, DeadEnd> {
        self.choose(&DataType::Struct(columns.clone()), columns, name)?;
        Ok(std::mem::take(&mut self.route))
    }

    fn enter(&mut self, within: &DataType, name: &str) -> Result<(), DeadEnd> {
        self.route.ending = match innermost(within) {
            DataType::Struct(members) if !self.is_null_in(within, members, name) => {
                return self.choose(within, members, name);
            }
            map if let Some((_, value)) = key_and_value(map) => return self.look_up(value, name),
            DataType::Null | DataType::Struct(_) => Ending::InNull(name.to_owned()),
            plain if name == OWN_TEXT && !plain.is_nested() => Ending::OwnText,
            _ => return Err(self.dead_end(within, name)),
        };
        Ok(())
    }

    /// Whether `name` is null, and no slip: in an object that never has members, or as the text of
    /// an element that never has any.
    fn is_null_in(&self, within: &DataType, members: &Fields, name: &str) -> bool {
        let is_elements_text = name == OWN_TEXT && self.layout.cast_options.has_elements;
        (is_elements_text && members.find(OWN_TEXT).is_none())
            || matches!(within, DataType::Struct(own) if own.is_empty())
    }

    /// The way to the value of one key of a map, whatever dots it holds. None for any other type.
    pub(crate) fn of_key(within: &DataType, key: &str) -> Option<Route> {
        let (_, value) = key_and_value(innermost(within))?;
        Some(Route { steps: vec![key_step(key, value)], ending: Ending::There })
    }

    /// Any name may be a map's key. If the values have members, the key ends at the first dot after
    /// which the name leads on.
    fn look_up(&mut self, value: &DataType, name: &str) -> Result<(), DeadEnd> {
        let has_members = matches!(innermost(value), DataType::Struct(_) | DataType::Map(..));
        let leads_on = |dot: usize| has_members || name[dot + 1..] == *OWN_TEXT;
        let mut last = None;
        for (dot, _) in name.match_indices('.').filter(|(dot, _)| leads_on(*dot)) {
            self.route.steps.push(key_step(&name[..dot], value));
            let Err(dead_end) = self.enter(value, &name[dot + 1..]) else { return Ok(()) };
            self.tried.push(self.route.steps[0].0);
            self.route.steps.pop();
            last = Some(dead_end);
        }
        last.map_or(Ok(()), Err)?;
        self.route.steps.push(key_step(name, value));
        Ok(())
    }

    fn choose(&mut self, within: &DataType, members: &Fields, name: &str) -> Result<(), DeadEnd> {
        let mut furthest = self.dead_end(within, name);
        let dots = name.rmatch_indices('.').map(|(dot, _)| dot);
        for end in [name.len()].into_iter().chain(dots) {
            let position = match self.fitting(&name[..end], members)[..] {
                [] => continue,
                [only] => only,
                _ => return Err(DeadEnd { is_ambiguous: true, ..furthest }),
            };
            self.route.steps.push((position, members[position].clone()));
            let Some(rest) = name.get(end + 1..) else { return Ok(()) };
            let Err(dead_end) = self.enter(members[position].data_type(), rest) else {
                return Ok(());
            };
            self.tried.push(self.route.steps[0].0);
            self.route.steps.pop();
            if dead_end.rest.len() < furthest.rest.len() {
                furthest = dead_end;
            }
        }
        Err(furthest)
    }

    /// The position of the member with this very name, or else of those that it may stand for.
    fn fitting(&self, name: &str, members: &Fields) -> Vec<usize> {
        let names = members.iter().map(|member| member.name().as_str());
        match members.find(name) {
            Some((position, _)) => vec![position],
            None => self.layout.loosely_matching(name, names).collect(),
        }
    }

    fn dead_end(&self, within: &DataType, rest: &str) -> DeadEnd {
        DeadEnd {
            passed: self.route.steps.clone(),
            within: within.clone(),
            rest: rest.to_owned(),
            is_ambiguous: false,
            is_in_json: false,
        }
    }
}

impl DeadEnd {
    /// Whether the input surely has nothing of that name.
    pub(crate) fn is_absent(&self) -> bool {
        !self.is_ambiguous && !self.is_in_json
    }

    /// The names that did fit, each with a dot after it.
    pub(crate) fn above(&self) -> String {
        self.passed.iter().flat_map(|(_, step)| [step.name(), "."]).collect()
    }

    /// The path of the text that the name ran into, unless that is in a list.
    pub(crate) fn text(&self) -> Option<String> {
        let is_one =
            self.passed.iter().all(|(_, step)| !matches!(step.data_type(), DataType::List(_)));
        let path = self.above().strip_suffix('.')?.to_owned();
        (is_one && self.within == DataType::Utf8).then_some(path)
    }

    /// What the rest of the name was looked for among. None if the value there has no members.
    pub(crate) fn members(&self) -> Option<&Fields> {
        if let DataType::Struct(members) = innermost(&self.within) { Some(members) } else { None }
    }

    /// `owner` names the value that the search began in, unless that is the row.
    pub(crate) fn error(&self, owner: Option<&str>) -> PlanError {
        let (above, rest) = (self.above(), self.rest.as_str());
        let what = if owner.is_some() { "member" } else { "column" };
        let paths = self.members().map(paths_in).unwrap_or_default();
        let near =
            paths.iter().filter(|(path, member)| rest.contains('.') || path == member.name());
        let error =
            PlanError::unknown_within(&above, what, rest, near.map(|(path, _)| path.as_str()));

        let passed: Vec<_> = owner
            .into_iter()
            .chain(self.passed.iter().map(|(_, step)| step.name().as_str()))
            .collect();
        let holder = passed.join(".");
        let is_index = rest.starts_with(|first: char| first.is_ascii_digit());
        if self.is_in_json {
            return error.hint(format!(
                "{holder:?} holds values of several kinds, and so is JSON text; a cast to a struct \
                 type with errors=\"null\" keeps those that are objects"
            ));
        }
        if matches!(self.within, DataType::List(_)) && (is_index || self.members().is_none()) {
            return error.hint(list_hint(&holder, &holder));
        }
        if self.members().is_none() {
            let found = type_name(&self.within);
            return error.hint(format!("{holder:?} is a {found}, which has no members"));
        }
        let is_indexed = |(path, member): &&(String, &FieldRef)| {
            matches!(member.data_type(), DataType::List(_))
                && rest.strip_prefix(path.as_str()).is_some_and(|after| after.starts_with('['))
        };
        if let Some((list, _)) = paths.iter().find(is_indexed) {
            let list = format!("{above}{list}");
            return error.hint(list_hint(&list, &list));
        }
        let ending = format!(".{rest}");
        match paths.iter().find(|(path, member)| path != member.name() && path.ends_with(&ending)) {
            Some((deeper, _)) => {
                error.hint(format!("did you mean {:?}?", format!("{above}{deeper}")))
            }
            None => error,
        }
    }
}

/// What to do about a `path` that leads to or through `list`.
pub(crate) fn list_hint(list: &str, path: &str) -> Phrase {
    phrase![
        Remedy::step("explode", "Explode"),
        format!(" makes a row of each item of {list:?}; in an expression,"),
        format!(" col({path:?}).list has get, len, contains and join"),
    ]
}

/// These members and all within them, outside lists, with their paths. Outer ones come first.
pub(crate) fn paths_in(members: &Fields) -> Vec<(String, &FieldRef)> {
    let mut found: Vec<_> = members.iter().map(|member| (member.name().clone(), member)).collect();
    let mut next = 0;
    while let Some((path, member)) = found.get(next).cloned() {
        if let DataType::Struct(inner) = member.data_type() {
            found.extend(inner.iter().map(|own| (format!("{path}.{}", own.name()), own)));
        }
        next += 1;
    }
    found
}

/// A key has no position, so it takes the first.
fn key_step(key: &str, value: &DataType) -> (usize, FieldRef) {
    (0, Arc::new(Field::new(key, value.clone(), true)))
}

/// The type within any lists.
fn innermost(mut data_type: &DataType) -> &DataType {
    while let DataType::List(item) = data_type {
        data_type = item.data_type();
    }
    data_type
}
