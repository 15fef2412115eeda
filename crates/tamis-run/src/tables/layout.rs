//! Which tables nested rows make, and what their columns are called.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use foldhash::HashSet;
use sha2::{Digest, Sha256};
use tamis_expr::path_step;

use crate::ledger::hexadecimal;

pub const ID: &str = "_id";
pub const PARENT_ID: &str = "_parent_id";
pub const INDEX: &str = "_index";
/// The column of an item that is no struct.
const VALUE: &str = "value";

/// One of the tables that nested rows make. Parents come before their children.
#[derive(Debug, Clone, PartialEq)]
pub struct RelatedTable {
    /// No other table has it, in any letter case.
    pub name: String,
    /// Its parent's place among the tables. The root has none.
    pub parent: Option<usize>,
    /// The name that its list would have as a column of its parent.
    pub path: String,
    /// Its keys, and then flat columns.
    pub schema: SchemaRef,
    /// The columns that hold JSON, as steps of a path.
    pub json_text: Vec<String>,
}

/// Where a value of the nested rows goes.
#[derive(Debug, Clone)]
pub(super) enum Target {
    /// To the next column of the table that it is in.
    Column,
    /// Each member that has a target, by its place in the struct.
    Members(Vec<(usize, Target)>),
    /// To rows of that table: one for each item of a list, or for a value that `is_single`, one.
    Rows { table: usize, item: Box<Target>, is_single: bool },
}

pub(super) struct TableLayout {
    pub tables: Vec<RelatedTable>,
    /// Where a whole row goes.
    pub root: Target,
    /// The names that would be tables if the values at those paths were lists.
    pub singles: Vec<String>,
}

/// A place in the nested rows.
#[derive(Clone)]
struct Place {
    table: usize,
    /// The names that lead to it from the table's item.
    names: Vec<String>,
    /// From the row down, as [`tamis_plan::Plan::json_text`] spells it.
    path: String,
}

impl Place {
    fn column_name(&self) -> String {
        if self.names.is_empty() { VALUE.to_owned() } else { self.names.join(".") }
    }
}

/// A table whose columns still have the names that they wish for.
struct Draft {
    name: String,
    parent: Option<usize>,
    path: String,
    /// Each with whether it holds JSON.
    columns: Vec<(Field, bool)>,
}

struct Builder<'a> {
    json_text: HashSet<&'a str>,
    /// The names of the single values that are to be tables all the same.
    single_tables: &'a HashSet<String>,
    tables: Vec<Draft>,
    taken: HashSet<String>,
    singles: Vec<String>,
}

impl TableLayout {
    pub(super) fn new(
        root: &str,
        fields: &Fields,
        json_text: &[String],
        single_tables: &HashSet<String>,
    ) -> Self {
        let mut builder = Builder {
            json_text: json_text.iter().map(String::as_str).collect(),
            single_tables,
            tables: Vec::new(),
            taken: HashSet::default(),
            singles: Vec::new(),
        };
        let table = builder.add_table(root.to_owned(), None, String::new());
        let root =
            builder.members(fields, &Place { table, names: Vec::new(), path: String::new() });
        let tables = builder.tables.into_iter().map(Draft::finish);
        Self { tables: tables.collect(), root, singles: builder.singles }
    }
}

impl Builder<'_> {
    fn add_table(&mut self, wished: String, parent: Option<usize>, path: String) -> usize {
        let numbered = (2..).map(|number| format!("{wished}_{number}"));
        let mut choices = [wished.clone()].into_iter().chain(numbered);
        let name = choices.find(|name| self.taken.insert(name.to_lowercase())).unwrap_or_default();
        self.tables.push(Draft { name, parent, path, columns: Vec::new() });
        self.tables.len() - 1
    }

    fn table_name(&self, place: &Place) -> String {
        let own = if place.names.is_empty() { VALUE.to_owned() } else { place.names.join("_") };
        format!("{}_{own}", self.tables[place.table].name)
    }

    fn members(&mut self, fields: &Fields, owner: &Place) -> Target {
        let mut members = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            if owner.path.is_empty() && field.name() == super::OPEN_PATH {
                continue;
            }
            let mut place = owner.clone();
            place.names.push(field.name().clone());
            place
                .path
                .extend([if place.path.is_empty() { "" } else { "." }, &path_step(field.name())]);
            let (name, data_type) = (self.table_name(&place), field.data_type());
            let is_single = item_type(data_type).is_none();
            let target = match is_single && self.single_tables.contains(&name) {
                true => self.rows(data_type, place, true),
                false => self.value(data_type, place),
            };
            self.singles.extend(is_single.then_some(name));
            members.push((at, target));
        }
        Target::Members(members)
    }

    fn value(&mut self, data_type: &DataType, place: Place) -> Target {
        if let Some(item) = item_type(data_type) {
            return self.rows(item, Place { path: format!("{}[]", place.path), ..place }, false);
        }
        if let DataType::Struct(fields) = data_type {
            return self.members(fields, &place);
        }
        let name = place.column_name();
        let is_json = self.json_text.contains(place.path.as_str());
        self.tables[place.table].columns.push((Field::new(name, data_type.clone(), true), is_json));
        Target::Column
    }

    fn rows(&mut self, item: &DataType, place: Place, is_single: bool) -> Target {
        let table = self.add_table(self.table_name(&place), Some(place.table), place.column_name());
        let item = self.value(item, Place { table, names: Vec::new(), path: place.path });
        Target::Rows { table, item: Box::new(item), is_single }
    }
}

/// The type of a list's items, or of a map's pairs.
pub(super) fn item_type(data_type: &DataType) -> Option<&DataType> {
    use DataType as T;
    match data_type {
        T::List(item) | T::LargeList(item) | T::FixedSizeList(item, _) | T::Map(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

impl Draft {
    /// Adds the keys, and an underscore to each name that is taken.
    fn finish(self) -> RelatedTable {
        const KEYS: [&str; 3] = [ID, PARENT_ID, INDEX];
        let Self { name, parent, path, columns } = self;
        let keys = &KEYS[..if parent.is_some() { KEYS.len() } else { 1 }];
        let mut fields =
            Vec::from_iter(keys.iter().map(|key| Field::new(*key, DataType::Int64, false)));
        let wished: HashSet<_> = columns.iter().map(|(column, _)| column.name().clone()).collect();
        let (mut taken, mut json_text) = (HashSet::default(), Vec::new());
        for (column, is_json) in columns {
            let mut name = column.name().clone();
            while KEYS.iter().any(|key| key.eq_ignore_ascii_case(&name))
                || (name != *column.name() && wished.contains(&name))
                || !taken.insert(name.clone())
            {
                name.push('_');
            }
            json_text.extend(is_json.then(|| path_step(&name).into_owned()));
            fields.push(column.with_name(name));
        }
        RelatedTable { name, parent, path, schema: Arc::new(Schema::new(fields)), json_text }
    }
}

/// `name`, for a target that allows only some characters and at most `most` bytes. One that has to
/// change ends in a hash of itself, so it clashes with no other, and is the same in every run.
pub fn fitted_name(name: &str, most: usize, is_allowed: impl Fn(usize, char) -> bool) -> String {
    let fit = |(at, own)| if is_allowed(at, own) { own } else { '-' };
    let fitted: String = name.char_indices().map(fit).collect();
    if fitted == name && (1..=most).contains(&name.len()) {
        return fitted;
    }
    let hash = hexadecimal(&Sha256::digest(name)[..3]);
    let room = most - hash.len() - 1;
    if fitted.len() <= room {
        return format!("{fitted}_{hash}");
    }
    // Related tables start alike, so it is their ends that tell them apart.
    let start = &fitted[..fitted.floor_char_boundary(room / 3)];
    let end = &fitted[fitted.ceil_char_boundary(fitted.len() - (room - start.len() - 1))..];
    format!("{start}~{end}_{hash}")
}
