//! How each column is read from the paths of a [`Shape`]. The format chooses, and names them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use foldhash::HashMap;
use tamis_expr::convert::{Conversion, Target};
use tamis_expr::maps::{self, map_type};
use tamis_expr::path_step;
use tamis_plan::AsWritten;
use tamis_run::Partition;

use crate::declared::keep_as_text;
use crate::{Kind, Repeats, Shape, Spans, TextFormat, Typing};

/// A column, or a struct's member: its name, where its values are, and how they are read.
#[derive(Debug, Clone, PartialEq)]
pub struct ColumnSpec {
    pub name: String,
    /// The path under the owner's.
    pub key: Arc<str>,
    /// Other paths there, whose occurrences are read as if they were that one's.
    pub aliases: Vec<Arc<str>>,
    pub pick: Pick,
    pub reading: Reading,
}

/// Which of an owner's occurrences are the column's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    Last,
    Nth(u32),
    /// All, as a list that is null where there are none.
    All,
    /// The owner itself.
    Own,
}

/// How occurrences become values.
#[derive(Debug, Clone, PartialEq)]
pub enum Reading {
    /// Nothing but nulls, or nothing but objects without text or members.
    Null {
        objects: bool,
    },
    /// The text of occurrences of these kinds, converted or not. Any other is null.
    Text(Kind, Option<Box<Conversion>>),
    /// The same in a type that a schema gives it. A value that does not fit makes its record bad.
    Declared(Kind, Box<Conversion>),
    /// Each occurrence as it stands in the input, which has to be JSON, for kinds that clash.
    JsonText {
        /// The bytes on each side of a [`Kind::TEXT`] that its span leaves out.
        quote_len: u32,
    },
    Struct(Vec<ColumnSpec>),
    /// An array's items.
    Items(Box<Reading>),
    /// A map's keys, each with its [last](Pick::Last) value or with [all](Pick::All) as a list.
    Map(Box<Reading>, Pick),
    /// Text that the scan leaves as it is for a cast that wants that, in place of this conversion.
    AsWritten(Kind, Box<Conversion>),
    /// The scan adds these where the source's options ask for them.
    FileName,
    SheetName,
    RowNumber,
    /// How the fragments of a record with these columns join.
    OpenPath(Vec<ColumnSpec>),
    /// The value in the name of each row's folder, with the input's own column of that name.
    Partition(Arc<Partition>, Option<Box<ColumnSpec>>),
}

impl ColumnSpec {
    /// A path's column, named by its key. It is a list if the path's repeats count.
    pub fn new(path: &Shape, reading: Reading) -> Self {
        let pick = match path.style.repeats {
            Repeats::AlwaysList => Pick::All,
            Repeats::List | Repeats::Columns if path.facts.most > 1 => Pick::All,
            _ => Pick::Last,
        };
        let (name, key) = (path.key.to_string(), Arc::clone(&path.key));
        Self { name, key, aliases: Vec::new(), pick, reading }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        [&self.key].into_iter().chain(&self.aliases)
    }

    pub(crate) fn of_partition(partition: &Arc<Partition>, own: Option<ColumnSpec>) -> Self {
        let key = own.as_ref().map_or_else(|| partition.name().into(), |own| Arc::clone(&own.key));
        let reading = Reading::Partition(Arc::clone(partition), own.map(Box::new));
        Self {
            name: partition.name().to_owned(),
            key,
            aliases: Vec::new(),
            pick: Pick::Last,
            reading,
        }
    }

    pub(crate) fn field(&self) -> Field {
        Field::new(&self.name, self.pick.data_type(&self.reading), true)
    }
}

impl Pick {
    fn data_type(self, reading: &Reading) -> DataType {
        let value = reading.data_type();
        if self == Pick::All { DataType::new_list(value, true) } else { value }
    }
}

pub(crate) fn fields(columns: &[ColumnSpec]) -> Fields {
    columns.iter().map(ColumnSpec::field).collect()
}

impl Reading {
    /// The text of occurrences of these kinds, which all spell values of the type `to`.
    pub fn converted(kinds: Kind, to: DataType) -> Self {
        Reading::Text(kinds, Some(Box::new(Conversion::new(to))))
    }

    /// The items of a [`Kind::ARRAY`], each read as `reading` says.
    pub fn items(array: &Shape, reading: impl FnOnce(&Shape) -> Reading) -> Self {
        let items = array.children.iter().find(|child| &*child.key == Spans::ITEMS);
        Reading::Items(Box::new(items.map_or(Reading::Null { objects: false }, reading)))
    }

    /// The pairs of a [map](crate::Style::is_map), whose values are read as `reading` says.
    pub fn map(map: &Shape, repeats: Pick, reading: impl FnOnce(&Shape) -> Reading) -> Self {
        let values = map.children.iter().find(|child| &*child.key == Spans::VALUES);
        Reading::Map(Box::new(values.map_or(Reading::Null { objects: false }, reading)), repeats)
    }

    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Reading::Null { .. } => DataType::Null,
            Reading::Text(_, Some(conversion)) | Reading::Declared(_, conversion) => {
                conversion.to.clone()
            }
            Reading::OpenPath(_) => DataType::new_list(DataType::Utf8, true),
            Reading::Text(_, None)
            | Reading::AsWritten(..)
            | Reading::JsonText { .. }
            | Reading::FileName
            | Reading::SheetName => DataType::Utf8,
            Reading::Struct(members) => DataType::Struct(fields(members)),
            Reading::Items(item) => DataType::new_list(item.data_type(), true),
            Reading::Map(value, repeats) => map_type(&DataType::Utf8, &repeats.data_type(value)),
            Reading::RowNumber => DataType::Int64,
            Reading::Partition(partition, own) => partition
                .data_type(own.as_ref().map(|own| own.field()).as_ref().map(Field::data_type)),
        }
    }

    /// Whether each occurrence is read as one text, with all that is in it.
    pub(crate) fn is_text(&self) -> bool {
        match self {
            Reading::Struct(members) => has_own_text(members),
            other => !matches!(other, Reading::Items(_) | Reading::Map(..) | Reading::Null { .. }),
        }
    }

    /// Whether it comes from no path of the input.
    pub(crate) fn is_added(&self) -> bool {
        matches!(
            self,
            Reading::FileName
                | Reading::SheetName
                | Reading::RowNumber
                | Reading::OpenPath(_)
                | Reading::Partition(_, None)
        )
    }

    /// Whether values read as `self` differ from those read as `new` by more than added nulls.
    fn is_changed_by(&self, new: &Reading) -> bool {
        match (self, new) {
            (Reading::Null { objects: false }, _) => false,
            (Reading::Struct(old), Reading::Struct(new)) => {
                // Once a struct has text of its own, an empty one has empty text, and not a null.
                has_own_text(old) != has_own_text(new) || reinterprets(old, new)
            }
            (Reading::OpenPath(old), Reading::OpenPath(new)) => {
                has_own_text(old) != has_own_text(new)
            }
            (Reading::Items(old), Reading::Items(new)) => old.is_changed_by(new),
            (Reading::Map(old, before), Reading::Map(new, after)) => {
                before != after || old.is_changed_by(new)
            }
            _ => self != new,
        }
    }
}

pub(crate) fn has_own_text(members: &[ColumnSpec]) -> bool {
    members.iter().any(|member| member.pick == Pick::Own)
}

pub(crate) fn reinterprets(old: &[ColumnSpec], new: &[ColumnSpec]) -> bool {
    let new: HashMap<_, _> = new.iter().map(|column| (&column.name, column)).collect();
    old.iter().any(|old| {
        new.get(&old.name).is_none_or(|new| {
            (&old.key, old.pick) != (&new.key, new.pick)
                || old.aliases.iter().any(|alias| !new.aliases.contains(alias))
                || old.reading.is_changed_by(&new.reading)
        })
    })
}

/// Visits each reading before those within it, with its path, such as `a`, `a.b`, `a[]` or, in a map, `a[].value`.
fn each_value(columns: &mut [ColumnSpec], above: &str, visit: &mut impl FnMut(&str, &mut Reading)) {
    for column in columns {
        each_within(
            &mut column.reading,
            column.pick,
            format!("{above}{}", path_step(&column.name)),
            visit,
        );
    }
}

fn each_within(
    reading: &mut Reading,
    pick: Pick,
    path: String,
    visit: &mut impl FnMut(&str, &mut Reading),
) {
    let path = if pick == Pick::All { path + "[]" } else { path };
    visit(&path, reading);
    match reading {
        Reading::Struct(members) => each_value(members, &format!("{path}."), visit),
        Reading::Items(item) => each_within(item, Pick::All, path, visit),
        Reading::Map(value, repeats) => {
            each_within(value, *repeats, format!("{path}[].{}", maps::VALUE), visit);
        }
        _ => {}
    }
}

/// The names of the members at any depth that are no attributes and stand beside own text, sorted.
pub(crate) fn child_elements(columns: &[ColumnSpec]) -> Arc<[String]> {
    let mut names = BTreeSet::new();
    let mut waiting: Vec<_> = columns.iter().map(|column| &column.reading).collect();
    while let Some(reading) = waiting.pop() {
        match reading {
            Reading::Items(item) => waiting.push(item),
            Reading::Struct(members) => {
                if has_own_text(members) {
                    let is_child =
                        |own: &&ColumnSpec| own.pick != Pick::Own && !own.key.starts_with('@');
                    names.extend(members.iter().filter(is_child).map(|own| own.name.clone()));
                }
                waiting.extend(members.iter().map(|member| &member.reading));
            }
            _ => {}
        }
    }
    names.into_iter().collect()
}

/// The paths of the values that clash, and so are JSON text.
pub(crate) fn clashing(columns: &mut [ColumnSpec]) -> Vec<String> {
    let mut paths = Vec::new();
    each_value(columns, "", &mut |path, reading| {
        if matches!(reading, Reading::JsonText { .. }) && !AsWritten::is_twin(path) {
            paths.push(path.to_owned());
        }
    });
    paths
}

/// The paths of the values that are kept as written, with the conversions that they are spared.
pub(crate) fn withheld(columns: &mut [ColumnSpec]) -> Vec<(String, Conversion)> {
    let mut found = Vec::new();
    each_value(columns, "", &mut |path, reading| {
        if let Reading::AsWritten(_, conversion) = reading {
            found.push((path.to_owned(), (**conversion).clone()));
        }
    });
    found
}

/// A copy of the column that has these paths, with the text of any value at one of them.
fn twin(columns: &[ColumnSpec], paths: &[String]) -> Option<ColumnSpec> {
    let any = Kind::TEXT | Kind::INT | Kind::FLOAT | Kind::BOOL | Kind::OBJECT | Kind::ARRAY;
    let above = columns.iter().filter(|column| paths[0].starts_with(&*path_step(&column.name)));
    above.cloned().find_map(|mut column| {
        let mut has_paths = false;
        each_value(std::slice::from_mut(&mut column), "", &mut |path, reading| {
            if paths.iter().any(|wanted| wanted == path) {
                (*reading, has_paths) = (Reading::Text(any, None), true);
            }
        });
        has_paths.then(|| ColumnSpec { name: AsWritten::twin_name(paths), ..column })
    })
}

/// Turns shapes into the columns that a run reads.
#[derive(Clone)]
pub(crate) struct Namer {
    pub format: Arc<dyn TextFormat>,
    pub typing: Typing,
    pub as_written: AsWritten,
    pub partitions: Vec<Arc<Partition>>,
    /// See [`crate::TextOptions::schema`].
    pub schema: Vec<(String, Target)>,
}

impl Namer {
    pub(crate) fn columns(&self, root: &Shape) -> Vec<ColumnSpec> {
        let mut columns = self.format.columns(root, &self.typing);
        for (name, target) in self.schema.iter().filter(|_| root.facts.declaration.is_some()) {
            if let Target::Exact(to) = target {
                keep_as_text(&mut columns, name, to);
            }
        }
        for partition in &self.partitions {
            if let Some(own) = columns.iter_mut().find(|column| column.name == partition.name()) {
                *own = ColumnSpec::of_partition(partition, Some(own.clone()));
            }
        }
        if !self.as_written.is_empty() {
            each_value(&mut columns, "", &mut |path, reading| self.withhold(path, reading));
        }
        let twins = self.as_written.twins.iter().filter_map(|paths| twin(&columns, paths));
        let twins: Vec<_> = twins.collect();
        columns.extend(twins);
        columns
    }

    /// Leaves the value at `path` as text, if a cast wants that.
    fn withhold(&self, path: &str, reading: &mut Reading) {
        let Reading::Text(kinds, Some(conversion)) = reading else { return };
        let is_among = |paths: &[String]| paths.iter().any(|wanted| wanted == path);
        let is_fraction =
            kinds.has(Kind::FLOAT) && !conversion.to.is_integer() && conversion.to.is_numeric();
        // Only an inferred conversion knows the words for null. A number that is also text has the
        // spelling that its format gave it, and none of its own.
        let is_spelled = conversion.null_words || (is_fraction && !kinds.has(Kind::TEXT));
        if ((is_fraction || is_spelled) && is_among(&self.as_written.decimals))
            || (is_spelled && is_among(&self.as_written.texts))
        {
            *reading = Reading::AsWritten(*kinds, conversion.clone());
        }
    }
}
