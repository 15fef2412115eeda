//! Text that a source has kept as written for the sake of a cast, as every other use of it sees it.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef};

use crate::convert::{CastOptions, Conversion, Mark, Target, is_null_word};
use crate::{Failure, OWN_TEXT, Op, Typed, maps, own_text};

/// Whether a cast would make something else of text than of the `from` that is inferred for it.
pub fn reads_otherwise(from: &DataType, to: &Target, options: &CastOptions) -> bool {
    // A pattern with the day before the month is the only one that fits an ISO date and differs.
    let swaps_day = options.date_format.as_ref().is_some_and(|format| format.starts_with("%Y-%d"));
    let is_number = matches!(to, Target::Exact(to) if to.is_numeric());
    let is_date = matches!(to, Target::Exact(DataType::Date32 | DataType::Date64));
    match from {
        // Inference may have taken the other mark for the decimal one.
        DataType::Float64 => to.is_decimal() || (is_number && options.decimal.is_some()),
        // The day is that of the offset which was written.
        DataType::Timestamp(_, Some(_)) if is_date => true,
        DataType::Date32 | DataType::Timestamp(..) => swaps_day,
        _ => false,
    }
}

/// The conversions that a value's texts would have had.
#[derive(Debug, Clone)]
pub enum Inferred {
    Text(Box<Conversion>),
    /// It stays text for a cast, but has the nulls and means the numbers that it would have.
    ForCast {
        null_words: bool,
        /// The cast reads a decimal comma, and the format's own numbers have a point.
        needs_comma: bool,
    },
    /// For each member of a struct, None if it stays as it is.
    Members(Vec<Option<Inferred>>),
    Items(Box<Inferred>),
    /// For a map, that of the list of its entries.
    Entries(Box<Inferred>),
}

impl Inferred {
    pub fn of(self, value: Typed) -> Typed {
        let to = self.data_type(&value.data_type);
        match self {
            Self::Text(conversion) => Typed::new(Op::Convert(conversion), vec![value], to),
            nested => Typed::new(Op::Infer(nested), vec![value], to),
        }
    }

    /// What is left to do before a cast to `to` of a value of the type `written`. A cast to text,
    /// or one that [`reads_otherwise`], takes the text itself.
    pub(crate) fn before_cast(
        self,
        written: &DataType,
        to: &Target,
        options: &CastOptions,
    ) -> Option<Self> {
        let part = |to: &FieldRef| Target::Exact(to.data_type().clone());
        match (self, written, to) {
            (Self::Items(items), DataType::List(item), Target::Exact(DataType::List(to))) => {
                let items = items.before_cast(item.data_type(), &part(to), options)?;
                Some(Self::Items(Box::new(items)))
            }
            (Self::Entries(entries), _, Target::Exact(to)) if to.is_nested() => {
                let to = maps::as_entries(to).unwrap_or_else(|| to.clone()).into();
                let entries = entries.before_cast(&maps::as_entries(written)?, &to, options)?;
                Some(Self::Entries(Box::new(entries)))
            }
            // A lone value becomes a list of one.
            (lone, _, Target::Exact(DataType::List(to))) => {
                lone.before_cast(written, &part(to), options)
            }
            (
                Self::Members(members),
                DataType::Struct(fields),
                Target::Exact(DataType::Struct(to)),
            ) => {
                let members = members.into_iter().zip(fields).map(|(member, field)| {
                    member?.before_cast(field.data_type(), &part(to.find(field.name())?.1), options)
                });
                let members: Vec<_> = members.collect();
                members.iter().any(Option::is_some).then_some(Self::Members(members))
            }
            // Only an element's own text is cast.
            (Self::Members(members), DataType::Struct(fields), _)
                if to.is_plain() && own_text(written).is_some() =>
            {
                let members = members.into_iter().zip(fields).map(|(member, field)| {
                    let text = member.filter(|_| field.name() == OWN_TEXT)?;
                    text.before_cast(field.data_type(), to, options)
                });
                Some(Self::Members(members.collect()))
            }
            (text @ Self::Text(_), _, Target::Exact(element @ DataType::Struct(_))) => {
                match own_text(element) {
                    Some(to) => text.before_cast(written, &to.clone().into(), options),
                    None => Some(text),
                }
            }
            (Self::Text(_), ..) if to.is_text() => None,
            (Self::Text(conversion), ..) if reads_otherwise(&conversion.to, to, options) => {
                // Only an inferred conversion knows the words for null.
                let null_words = conversion.null_words;
                let needs_comma = !null_words && options.decimal == Some(Mark::Comma);
                (null_words || needs_comma).then_some(Self::ForCast { null_words, needs_comma })
            }
            (other, ..) => Some(other),
        }
    }

    fn data_type(&self, written: &DataType) -> DataType {
        match (self, written) {
            (Self::Text(conversion), _) => conversion.to.clone(),
            (Self::ForCast { .. }, _) => DataType::Utf8,
            (Self::Members(members), DataType::Struct(fields)) => {
                let typed = |(member, field): (&Option<Self>, &FieldRef)| match member {
                    Some(member) => Arc::new(Field::new(
                        field.name(),
                        member.data_type(field.data_type()),
                        true,
                    )),
                    None => Arc::clone(field),
                };
                DataType::Struct(members.iter().zip(fields).map(typed).collect())
            }
            (Self::Items(items), DataType::List(item)) => {
                DataType::new_list(items.data_type(item.data_type()), true)
            }
            (Self::Entries(entries), map) if let Some(written) = maps::as_entries(map) => {
                maps::of_entries_type(&entries.data_type(&written))
            }
            _ => unreachable!("it was made for this type"),
        }
    }

    pub(crate) fn apply(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        match (self, self.data_type(array.data_type())) {
            (Self::Text(conversion), _) => conversion.apply(array, &(), failures),
            (&Self::ForCast { null_words, needs_comma }, _) => {
                let texts = array.as_string::<i32>().iter().map(|text| {
                    let text = text.filter(|text| !(null_words && is_null_word(text.trim())))?;
                    Some(if needs_comma {
                        Cow::Owned(text.replace('.', ","))
                    } else {
                        Cow::Borrowed(text)
                    })
                });
                Arc::new(texts.collect::<StringArray>())
            }
            (Self::Members(members), DataType::Struct(fields)) => {
                let columns = members.iter().zip(array.as_struct().columns());
                let columns = columns.map(|(member, column)| match member {
                    Some(member) => member.apply(column, failures),
                    None => Arc::clone(column),
                });
                Arc::new(StructArray::new(fields, columns.collect(), array.nulls().cloned()))
            }
            (Self::Items(items), DataType::List(item)) => {
                let (list, mut of_items) = (array.as_list::<i32>(), Vec::new());
                let values = items.apply(list.values(), &mut of_items);
                for mut failure in of_items {
                    let after =
                        list.offsets().partition_point(|start| *start as usize <= failure.row);
                    if (1..=list.len()).contains(&after) {
                        failure.row = after - 1;
                        failures.push(failure);
                    }
                }
                Arc::new(ListArray::new(
                    item,
                    list.offsets().clone(),
                    values,
                    list.nulls().cloned(),
                ))
            }
            (Self::Entries(entries), map) => {
                let written: ArrayRef = Arc::new(maps::entries(array.as_map()));
                Conversion::new(map).apply(&entries.apply(&written, failures), &(), failures)
            }
            _ => unreachable!("it was made for this type"),
        }
    }
}
