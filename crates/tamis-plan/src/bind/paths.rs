//! Finds the value that a name stands for: a column, or what the name is the path of.

use arrow::datatypes::{DataType, FieldRef};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::{Function, Literal, OWN_TEXT, Op, PlanError, Reach, Scope, Typed};

use super::{Binder, Result};
use crate::Missing;
use crate::route::{DeadEnd, Ending, Route, Search, list_hint};

/// What a name has led to.
pub(super) struct Place {
    pub value: Typed,
    /// That of its column, and then of each member on the way. There are none if it is within
    /// something that is always null, where there is nothing to change.
    pub positions: Vec<usize>,
    /// The steps of its path, as the input spells them.
    pub names: Vec<String>,
    /// How many of those lead to the first list that it passes through.
    pub list_after: Option<usize>,
    /// It is the `#text` of a plain value.
    is_own_text: bool,
}

impl Place {
    fn at(value: Typed, positions: Vec<usize>, names: Vec<String>) -> Self {
        Self { value, positions, names, list_after: None, is_own_text: false }
    }

    pub(super) fn name(&self, separator: &str) -> String {
        self.names.join(separator)
    }
}

impl Binder<'_> {
    /// None if there is no such thing, and the stage lets that pass.
    pub(super) fn find(&mut self, name: &str, reach: Reach) -> Result<Option<Place>> {
        let found = self.search(name);
        self.accept(found, None, reach)
    }

    /// Like `find`, within the value `of`, which messages call `label`.
    pub(super) fn find_within(
        &mut self,
        of: Typed,
        label: &str,
        name: &str,
        reach: Reach,
    ) -> Result<Option<Place>> {
        let mut search = Search::new(self.layout);
        let route = Search::of_key(&of.data_type, name)
            .map_or_else(|| search.route(&of.data_type, name), Ok);
        if route.is_err() || !search.tried.is_empty() {
            self.watch(of.slots());
        }
        let start = Place::at(of, Vec::new(), Vec::new());
        let found = match route {
            Ok(route) => Ok(self.follow(start, &route.steps, route.ending)),
            Err(end) => Err(DeadEnd { is_in_json: self.is_json_at(start, &end.passed), ..end }),
        };
        self.accept(found, Some(label), reach)
    }

    /// The place that each item names.
    pub(super) fn find_all<'i, T>(
        &mut self,
        items: &'i [T],
        name: impl Fn(&T) -> &String,
        missing: Missing,
    ) -> Result<Vec<(Place, &'i T)>> {
        self.missing = missing;
        let found = items
            .iter()
            .map(|item| Ok(self.find(name(item), Reach::Structs)?.map(|place| (place, item))));
        found.filter_map(Result::transpose).collect()
    }

    /// The positions of what a new value of this name would replace.
    pub(super) fn existing(&mut self, name: &str) -> Option<Vec<usize>> {
        if !name.match_indices('.').any(|(dot, _)| self.positions.contains_key(&name[..dot])) {
            return self.positions.get(name).map(|position| vec![*position]);
        }
        let place = self.search(name).ok()?;
        let is_there = place.list_after.is_none() && !place.positions.is_empty();
        (is_there && place.name(".") == name).then_some(place.positions)
    }

    pub(super) fn search(&mut self, name: &str) -> std::result::Result<Place, DeadEnd> {
        if let Some(&position) = self.positions.get(name) {
            return Ok(self.column_at(position));
        }
        let columns = || self.plan.schema().fields().clone();
        let row = self.row.get_or_insert_with(columns);
        let mut search = Search::new(self.layout);
        let route = search.route_from_row(row, name);
        self.watch(search.tried.iter().map(|at| self.plan.outputs[*at].1).collect());
        let Route { steps, ending } = route.map_err(|end| {
            let is_in_json = end.passed.split_first().is_some_and(|((column, _), members)| {
                self.is_json_at(self.column_at(*column), members)
            });
            DeadEnd { is_in_json, ..end }
        })?;
        let place = self.follow(self.column_at(steps[0].0), &steps[1..], ending);
        if !place.positions.is_empty() {
            let names = steps.iter().map(|(_, step)| step.name().clone());
            self.plan.followed.insert((name.to_owned(), names.collect()));
        }
        Ok(place)
    }

    /// The column of a place's value, named by its path.
    pub(super) fn column_of(&mut self, place: Place) -> (String, usize) {
        let name = place.name(".");
        let slot = self.compute_member(&name, place.value);
        (name, slot)
    }

    /// Like `compute`. What has given a struct its type has given its members theirs.
    pub(super) fn compute_member(&mut self, name: &str, value: Typed) -> usize {
        let is_typed = value.slots().first().is_some_and(|slot| self.typed.contains(slot));
        let slot = self.compute(name, value);
        self.typed.extend(is_typed.then_some(slot));
        slot
    }

    /// The member at `position` of a struct, or of each struct in a list.
    pub(super) fn member_of(&self, value: Typed, position: usize, member: &FieldRef) -> Typed {
        if let Some(parts) = self.parts_of(&value) {
            return self.value_of(parts.members[position].1);
        }
        let (value, own) = (without_inner_lists(value), member.data_type().clone());
        let own = if value.item_type().is_some() { DataType::new_list(own, true) } else { own };
        Typed::new(Op::Member(member.name().clone()), vec![value], own)
    }

    /// Says that what is yet to show within these slots could change the result.
    pub(super) fn watch(&mut self, slots: Vec<usize>) {
        if !slots.is_empty() {
            self.plan.watched.extend(self.plan.columns_behind(slots));
        }
    }

    /// Whether these steps lead to JSON text, or to a list of it.
    fn is_json_at(&mut self, start: Place, steps: &[(usize, FieldRef)]) -> bool {
        let value = without_inner_lists(self.follow(start, steps, Ending::There).value);
        self.is_json_text(&value) || self.holds_json_text(&value)
    }

    /// A `schema=` has said which columns there are, whatever the files have.
    fn may_be_in_loaded_files(&self) -> bool {
        self.layout.follows_loaded_files && !self.has_schema
    }

    fn column_at(&self, position: usize) -> Place {
        let (name, slot) = &self.plan.outputs[position];
        Place::at(self.value_of(*slot), vec![position], vec![name.clone()])
    }

    fn follow(&mut self, mut place: Place, steps: &[(usize, FieldRef)], ending: Ending) -> Place {
        let note_list = |place: &mut Place| {
            let is_list = place.value.item_type().is_some();
            place.list_after = place.list_after.or(is_list.then_some(place.names.len()));
        };
        for (position, member) in steps {
            note_list(&mut place);
            place.value = self.member_of(place.value, *position, member);
            place.positions.push(*position);
            place.names.push(member.name().clone());
        }
        match ending {
            Ending::There => {}
            Ending::OwnText => {
                note_list(&mut place);
                // Attributes that are yet to show would stay, if a stage removes the text.
                self.watch(place.value.slots());
                place.names.push(OWN_TEXT.to_owned());
                place.is_own_text = true;
            }
            Ending::InNull(rest) => {
                note_list(&mut place);
                self.watch(place.value.slots());
                if place.list_after.is_none() {
                    place.value = Typed::literal(Literal::null());
                }
                place.positions.clear();
                place.names.push(rest);
            }
        }
        if place.list_after.is_some() {
            place.value = without_inner_lists(place.value);
        }
        place
    }

    /// `owner` names the value that the search began in, unless that is the row.
    fn accept(
        &self,
        found: std::result::Result<Place, DeadEnd>,
        owner: Option<&str>,
        reach: Reach,
    ) -> Result<Option<Place>> {
        let place = match found {
            Ok(place) => place,
            Err(end) if self.missing == Missing::Ignore && end.is_absent() => return Ok(None),
            Err(end) if end.is_absent() && self.may_be_in_loaded_files() => {
                return Err(with_hint_for_later_load(end.error(owner)));
            }
            Err(end) => return Err(end.error(owner)),
        };
        let path_to = |end: usize| {
            let names = place.names[..end].iter().map(String::as_str);
            owner.into_iter().chain(names).collect::<Vec<_>>().join(".")
        };
        let refusal = |why: String, hint| {
            let path = path_to(place.names.len());
            let error = PlanError::new(format!("{path:?} leads {why}"));
            Err(PlanError { column: Some(path), hint: Some(hint), ..error })
        };
        if let (Some(end), Reach::Structs) = (place.list_after, reach) {
            let (list, path) = (path_to(end), path_to(place.names.len()));
            return refusal(format!("through the list {list:?}"), list_hint(&list, &path));
        }
        if place.is_own_text && self.is_json_text(&place.value) {
            let holder = path_to(place.names.len() - 1);
            let why = format!("into {holder:?}, whose values are of several kinds");
            return refusal(why, format!("{holder:?} gives each as it is written").into());
        }
        let is_key =
            place.value.args.first().is_some_and(|of| matches!(of.data_type, DataType::Map(..)));
        if let (None, true, [above @ .., key]) = (owner, is_key, &place.names[..])
            && key.contains('.')
            && self.is_json_text(&place.value)
        {
            let map = above.join(".");
            let why = format!("into the values of {map:?}, which are of several kinds");
            let hint = format!(
                "cast one key's value to a struct type first; col({map:?})[{key:?}] takes a key \
                 with dots in it"
            );
            return refusal(why, hint.into());
        }
        Ok(Some(place))
    }
}

fn with_hint_for_later_load(error: PlanError) -> PlanError {
    let own = error.hint.clone().map(|own| phrase!["; if it is misspelt, ", own]);
    error.hint(phrase![
        Remedy::setting("skip_loaded", true),
        " reads only the new files. If they may lack it, list the source's columns in ",
        Remedy::option("schema"),
        " to read it as null",
        own.unwrap_or_else(|| Phrase::from(""))
    ])
}

/// One list of the items of any lists within a list.
fn without_inner_lists(mut value: Typed) -> Typed {
    while let Some(inner @ DataType::List(_)) = value.item_type().cloned() {
        value = value.call(Function::ListFlatten, inner);
    }
    value
}
