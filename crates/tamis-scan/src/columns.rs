//! The columns that a [`Shape`] makes: their names, their types, and how each is read.

use std::sync::Arc;

use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{DataType, Field, Fields};
use foldhash::{HashMap, HashSet};
use tamis_expr::convert::Conversion;
use tamis_plan::AsWritten;

use crate::shape::Shape;
use crate::{Kind, NullWords, Spans, Style};

const OWN_TEXT: &str = "#text";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    /// The path under the owner's.
    pub key: Arc<str>,
    pub pick: Pick,
    pub reading: Reading,
}

/// Which of an owner's occurrences are the column's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pick {
    Last,
    Nth(u32),
    /// All, as a list that is null where there are none.
    All,
    /// The owner itself.
    Own,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Reading {
    /// Nothing but nulls, or nothing but elements without text or members.
    Null {
        objects: bool,
    },
    /// The text of occurrences of these kinds, converted or not.
    Text(Kind, Option<Box<Conversion>>),
    /// Such text, left as it is for a cast that wants that, in place of this conversion.
    AsWritten(Kind, Box<Conversion>),
    JsonText,
    Struct(Vec<Column>),
    /// An array's items.
    Items(Box<Reading>),
    FileName,
    RowNumber,
}

impl Column {
    pub(crate) fn field(&self) -> Field {
        let value = self.reading.data_type();
        Field::new(
            &self.name,
            if self.pick == Pick::All { DataType::new_list(value, true) } else { value },
            true,
        )
    }
}

pub(crate) fn fields(columns: &[Column]) -> Fields {
    columns.iter().map(Column::field).collect()
}

impl Reading {
    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Reading::Null { .. } => DataType::Null,
            Reading::Text(_, Some(conversion)) => conversion.to.clone(),
            Reading::Text(_, None)
            | Reading::AsWritten(..)
            | Reading::JsonText
            | Reading::FileName => DataType::Utf8,
            Reading::Struct(members) => DataType::Struct(fields(members)),
            Reading::Items(item) => DataType::new_list(item.data_type(), true),
            Reading::RowNumber => DataType::Int64,
        }
    }

    /// Whether values read as `self` differ from those read as `new` by more than added nulls.
    fn is_changed_by(&self, new: &Reading) -> bool {
        match (self, new) {
            (Reading::Null { objects: false }, _) => false,
            (Reading::Struct(old), Reading::Struct(new)) => reinterprets(old, new),
            (Reading::Items(old), Reading::Items(new)) => old.is_changed_by(new),
            _ => self != new,
        }
    }
}

pub(crate) fn reinterprets(old: &[Column], new: &[Column]) -> bool {
    let new: HashMap<_, _> = new.iter().map(|column| (&column.name, column)).collect();
    old.iter().any(|old| {
        new.get(&old.name).is_none_or(|new| {
            (&old.key, old.pick) != (&new.key, new.pick) || old.reading.is_changed_by(&new.reading)
        })
    })
}

/// Visits whatever is neither a struct nor a list, with its path, such as `a`, `a.b` or `a[]`.
fn each_value(columns: &mut [Column], above: &str, visit: &mut impl FnMut(&str, &mut Reading)) {
    for column in columns {
        let mut path = format!("{above}{}", column.name);
        if column.pick == Pick::All {
            path += "[]";
        }
        let mut reading = &mut column.reading;
        while let Reading::Items(item) = reading {
            path += "[]";
            reading = item;
        }
        match reading {
            Reading::Struct(members) => each_value(members, &format!("{path}."), visit),
            value => visit(&path, value),
        }
    }
}

/// The paths of the values that clash, and so are JSON text.
pub(crate) fn clashing(columns: &mut [Column]) -> Vec<String> {
    let mut paths = Vec::new();
    each_value(columns, "", &mut |path, reading| {
        paths.extend((*reading == Reading::JsonText).then(|| path.to_owned()));
    });
    paths
}

/// The paths of the values that are kept as written, with the conversions that they are spared.
pub(crate) fn withheld(columns: &mut [Column]) -> Vec<(String, Conversion)> {
    let mut found = Vec::new();
    each_value(columns, "", &mut |path, reading| {
        if let Reading::AsWritten(_, conversion) = reading {
            found.push((path.to_owned(), (**conversion).clone()));
        }
    });
    found
}

fn has_attributes(shape: &Shape) -> bool {
    shape.children.iter().any(|child| child.style == Style::Attribute || has_attributes(child))
}

fn holds_one_value(shape: &Shape) -> bool {
    let mut elements = shape.children.iter().filter(|child| child.style != Style::Attribute);
    let is_single = |only: &Shape| only.facts.most <= 1 && holds_one_value(only);
    elements.next().is_none_or(is_single) && elements.next().is_none()
}

/// Turns shapes into columns.
#[derive(Debug, Clone)]
pub(crate) struct Namer {
    pub infer_types: bool,
    pub like_pandas: bool,
    pub null_words: NullWords,
    /// Paths that stay text.
    pub text_columns: Vec<String>,
    pub as_written: AsWritten,
}

impl Namer {
    pub(crate) fn records(&self, root: &Shape) -> Vec<Column> {
        let own_text = root.facts.kinds.has(Kind::MIXED).then(|| self.text(root, Kind::MIXED));
        let mut columns = self.members(root.children.iter(), own_text);
        if !self.as_written.is_empty() {
            each_value(&mut columns, "", &mut |path, reading| self.withhold(path, reading));
        }
        columns
    }

    /// Leaves the value at `path` as text, if a cast wants that.
    fn withhold(&self, path: &str, reading: &mut Reading) {
        let Reading::Text(kinds, Some(conversion)) = reading else { return };
        let is_among = |paths: &[String]| paths.iter().any(|wanted| wanted == path);
        let is_fraction =
            kinds.has(Kind::FLOAT) && !conversion.to.is_integer() && conversion.to.is_numeric();
        // Only an inferred conversion knows the words for null. A sheet's numbers have no spelling.
        let is_spelled = conversion.null_words || (is_fraction && !kinds.has(Kind::TEXT));
        if ((is_fraction || is_spelled) && is_among(&self.as_written.decimals))
            || (is_spelled && is_among(&self.as_written.texts))
        {
            *reading = Reading::AsWritten(*kinds, conversion.clone());
        }
    }

    fn members<'a>(
        &self,
        children: impl Iterator<Item = &'a Shape> + Clone,
        own_text: Option<Reading>,
    ) -> Vec<Column> {
        let yields = |shape: &Shape| {
            matches!(shape.style, Style::Attribute | Style::Inherited | Style::Keyed)
        };
        let plain = children.clone().filter(|child| !yields(child));
        let mut taken: HashSet<String> = plain.map(|child| child.key.to_string()).collect();
        let mut suffixes = HashMap::default();
        let mut claim = |name: &str, first_choice: Option<String>| {
            let suffix = suffixes.entry(name.to_owned()).or_insert(1..);
            let numbered = suffix.map(|number: u32| format!("{name}.{number}"));
            let mut choices = [name.to_owned()].into_iter().chain(first_choice).chain(numbered);
            choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default()
        };
        let mut columns = Vec::new();
        for child in children {
            let (key, reading) = (&child.key, self.reading(child));
            let (name, pick) = match child.style {
                Style::Attribute => (claim(&key[1..], Some(key.to_string())), Pick::Last),
                Style::Inherited => (claim(&key[1..], None), Pick::Nth(0)),
                Style::Keyed if child.facts.most > 1 => (claim(&key[1..], None), Pick::All),
                Style::Keyed => (claim(&key[1..], None), Pick::Last),
                Style::Element if child.facts.most > 1 => (key.to_string(), Pick::All),
                Style::List => (key.to_string(), Pick::All),
                Style::Numbered => (key.to_string(), Pick::Nth(0)),
                _ => (key.to_string(), Pick::Last),
            };
            columns.push(Column { name, key: Arc::clone(key), pick, reading: reading.clone() });
            for nth in (1..child.facts.most).filter(|_| pick == Pick::Nth(0)) {
                let (name, reading) =
                    (claim(&key[usize::from(yields(child))..], None), reading.clone());
                columns.push(Column { name, key: Arc::clone(key), pick: Pick::Nth(nth), reading });
            }
        }
        let own = |reading| Column {
            name: claim(OWN_TEXT, None),
            key: "".into(),
            pick: Pick::Own,
            reading,
        };
        columns.extend(own_text.map(own));
        columns
    }

    fn reading(&self, shape: &Shape) -> Reading {
        let kinds = shape.facts.kinds;
        if shape.style == Style::TYPED {
            return self.typed(shape);
        }
        if shape.style == Style::CELL {
            return self.cells(shape);
        }
        if kinds.has(Kind::ARRAY) {
            return self.items(shape);
        }
        // The children of an element with mixed content are part of its text. They are members too
        // if they elsewhere stand without text, where joining them would make one value of several.
        // So they are if they have attributes, which the text lacks.
        let mixed = kinds.has(Kind::MIXED);
        let is_prose = mixed
            && (!kinds.has(Kind::UNMIXED) || holds_one_value(shape))
            && !shape.children.iter().any(has_attributes);
        let read_as_text = match (is_prose, mixed) {
            (true, _) => Kind::TEXT | Kind::OBJECT,
            (false, true) => Kind::TEXT | Kind::MIXED,
            (false, false) => Kind::TEXT,
        };
        let text = self.text(shape, read_as_text);
        let children =
            shape.children.iter().filter(|child| !is_prose || child.style == Style::Attribute);
        if children.clone().next().is_some() {
            let has_text = mixed || kinds.has(Kind::NOT_BLANK);
            return Reading::Struct(self.members(children, has_text.then_some(text)));
        }
        if kinds | Kind::UNMIXED == Kind::OBJECT | Kind::UNMIXED {
            Reading::Null { objects: true }
        } else {
            text
        }
    }

    fn text(&self, shape: &Shape, kinds: Kind) -> Reading {
        let is_kept =
            self.text_columns.iter().any(|name| name == shape.key.trim_start_matches('@'));
        let is_kept = is_kept || shape.facts.words.has_kept_words;
        let plain = self.infer_types && !is_kept && !shape.facts.kinds.has(Kind::MIXED);
        Reading::Text(
            kinds | self.words_in(shape),
            shape.facts.inference.conversion(self.like_pandas).filter(|_| plain).map(Box::new),
        )
    }

    /// How the words for null in a path's text are read.
    fn words_in(&self, shape: &Shape) -> Kind {
        // Without inference, nothing has looked whether the values are codes.
        let may_be_codes = shape.facts.words.are_codes() || !self.infer_types;
        match self.null_words {
            NullWords::Everywhere if may_be_codes => Kind::NULL_WORDS | Kind::KEEPS_NA,
            NullWords::Everywhere => Kind::NULL_WORDS,
            NullWords::AmongValues | NullWords::Nowhere => Kind::NULL,
        }
    }

    /// Whether a sheet's column holds dates, and text that is only words for null or more dates.
    fn has_dates_and_null_words(&self, shape: &Shape) -> bool {
        let inferred = shape.facts.inference.conversion(false).map(|conversion| conversion.to);
        self.null_words == NullWords::Everywhere
            && self.infer_types
            && shape.facts.kinds.has(Kind::DATE | Kind::DATETIME)
            && matches!(inferred, Some(DataType::Date32 | DataType::Timestamp(_, None)))
    }

    fn items(&self, array: &Shape) -> Reading {
        let items = array.children.iter().find(|child| &*child.key == Spans::ITEMS);
        Reading::Items(Box::new(
            items.map_or(Reading::Null { objects: false }, |items| self.reading(items)),
        ))
    }

    fn cells(&self, shape: &Shape) -> Reading {
        let kinds = shape.facts.kinds;
        let only = |allowed: Kind| kinds.has(allowed) && kinds | allowed == allowed | Kind::TEXT;
        let to = match () {
            () if self.text_columns.iter().any(|name| **name == *shape.key) => None,
            () if shape.facts.words.has_kept_words => None,
            () if only(Kind::INT) && self.like_pandas => return self.text(shape, Kind::TEXT),
            () if only(Kind::INT) => Some(DataType::Int64),
            () if only(Kind::INT | Kind::FLOAT) => Some(DataType::Float64),
            () if only(Kind::BOOL) => Some(DataType::Boolean),
            () if only(Kind::DATE) && !self.like_pandas => Some(DataType::Date32),
            () if only(Kind::DATE | Kind::DATETIME) => Some(DataType::Timestamp(Microsecond, None)),
            () if only(Kind::TIME) => Some(DataType::Time64(Microsecond)),
            () if only(Kind::TIME | Kind::DURATION) => Some(DataType::Duration(Microsecond)),
            () if self.has_dates_and_null_words(shape) => {
                let dates = Conversion::new(DataType::Timestamp(Microsecond, None));
                let dates = Box::new(Conversion { null_words: true, ..dates });
                return Reading::Text(Kind::TEXT | self.words_in(shape), Some(dates));
            }
            () => None,
        };
        to.map_or_else(
            || self.text(shape, Kind::TEXT),
            |to| Reading::Text(Kind::TEXT | Kind::FLOAT, Some(Box::new(Conversion::new(to)))),
        )
    }

    /// A value whose format says what type it is.
    fn typed(&self, shape: &Shape) -> Reading {
        let kinds = shape.facts.kinds;
        let numbers = Kind::INT | Kind::FLOAT;
        let families = [Kind::TEXT, numbers, Kind::BOOL, Kind::OBJECT, Kind::ARRAY];
        let mut present = families.into_iter().filter(|family| kinds.has(*family));
        let converted = |kinds, to| Reading::Text(kinds, Some(Box::new(Conversion::new(to))));
        match (present.next(), present.next()) {
            (None, _) => Reading::Null { objects: false },
            (_, Some(_)) => Reading::JsonText,
            (Some(Kind::TEXT), _) => Reading::Text(Kind::TEXT, None),
            (Some(Kind::BOOL), _) => converted(Kind::BOOL, DataType::Boolean),
            (Some(Kind::ARRAY), _) => self.items(shape),
            (Some(Kind::OBJECT), _) => Reading::Struct(self.members(shape.children.iter(), None)),
            _ if kinds.has(Kind::PAST_DECIMAL) => Reading::JsonText,
            _ if kinds.has(Kind::LONG_AMOUNT) && kinds.has(Kind::PAST_AMOUNT | Kind::PAST_INT) => {
                Reading::JsonText
            }
            _ if kinds.has(Kind::LONG_AMOUNT) => converted(numbers, DataType::Decimal128(38, 4)),
            _ if kinds.has(Kind::FLOAT) && kinds.has(Kind::PAST_FLOAT) => Reading::JsonText,
            _ if kinds.has(Kind::FLOAT) => converted(numbers, DataType::Float64),
            _ if kinds.has(Kind::PAST_INT) => converted(numbers, DataType::Decimal128(38, 0)),
            _ => converted(numbers, DataType::Int64),
        }
    }
}
