//! Text that a source has kept as written for the sake of a cast, as every other use of it sees it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef};

use crate::convert::Conversion;
use crate::{Failure, Op, Typed};

/// The conversions that a value's texts would have had.
#[derive(Debug, Clone)]
pub enum Inferred {
    Text(Box<Conversion>),
    /// For each member of a struct, None if it stays as it is.
    Members(Vec<Option<Inferred>>),
    Items(Box<Inferred>),
}

impl Inferred {
    pub fn of(self, value: Typed) -> Typed {
        let to = self.data_type(&value.data_type);
        match self {
            Self::Text(conversion) => Typed::new(Op::Convert(conversion), vec![value], to),
            nested => Typed::new(Op::Infer(nested), vec![value], to),
        }
    }

    fn data_type(&self, written: &DataType) -> DataType {
        match (self, written) {
            (Self::Text(conversion), _) => conversion.to.clone(),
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
            _ => unreachable!("it was made for this type"),
        }
    }

    pub(crate) fn apply(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        match (self, self.data_type(array.data_type())) {
            (Self::Text(conversion), _) => conversion.apply(array, &(), failures),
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
            _ => unreachable!("it was made for this type"),
        }
    }
}
