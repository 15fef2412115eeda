//! Conversions between typed values. One that would change a value fails instead.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, StructArray, make_array,
    new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{can_cast_types, cast, nullif, take};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Int64Type, TimeUnit};

use super::number::Misfit;
use super::problem::Problem;
use super::temporal::{NANOS_PER_SECOND, nanos_in};
use super::{Conversion, Spellings};
use crate::elements::children_of;
use crate::render::{to_text, value_text};
use crate::text::{Span, Texts};
use crate::{Failure, OWN_TEXT, excerpt, maps, member, own_text, type_name};

/// The same bits under another type of the same width.
pub(crate) fn relabel(array: &dyn Array, data_type: DataType) -> ArrayRef {
    let data = array.to_data().into_builder().data_type(data_type).build();
    make_array(data.expect("both types have one layout"))
}

/// `array` as the wider type `to`, with nulls for the members that it lacks.
pub fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, Failure> {
    let mut failures = Vec::new();
    let array = Conversion::new(to.clone()).apply(array, &(), &mut failures);
    failures.into_iter().next().map_or(Ok(array), Err)
}

impl Conversion {
    /// Whether values of type `from` can be converted at all.
    pub(crate) fn is_possible(from: &DataType, to: &DataType) -> bool {
        match (from, to) {
            _ if from == to => true,
            (DataType::Null, _) | (_, DataType::Utf8 | DataType::Null) => true,
            (DataType::Utf8, DataType::Struct(_) | DataType::List(_)) => true,
            (_, DataType::Map(..)) => Self::is_possible_to_map(from, to),
            (_, DataType::List(_)) if let Some(entries) = maps::as_entries(from) => {
                Self::is_possible(&entries, to)
            }
            (DataType::Struct(from), DataType::Struct(to)) => to.iter().all(|to| {
                let from = from.find(to.name());
                from.is_none_or(|(_, from)| Self::is_possible(from.data_type(), to.data_type()))
            }),
            (DataType::List(from), DataType::List(to)) => {
                Self::is_possible(from.data_type(), to.data_type())
            }
            (_, DataType::List(to)) if is_one_value(from) || to.data_type().is_nested() => {
                Self::is_possible(from, to.data_type())
            }
            _ if from.is_nested() != to.is_nested() && is_one_value(from) && is_one_value(to) => {
                Self::is_possible(own_text(from).unwrap_or(from), own_text(to).unwrap_or(to))
            }
            (_, DataType::Dictionary(_, values)) => Self::is_possible(from, values),
            _ => can_cast_types(from, to) && !(from.is_nested() && to.is_primitive()),
        }
    }

    /// Converts an array of any type. Rows that are added to `failures` become null.
    pub fn apply(
        &self,
        array: &ArrayRef,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        match array.as_string_opt::<i32>() {
            Some(array) if self.to != DataType::Utf8 => {
                let texts = Texts { bytes: array.values(), spans: &Span::of_array(array) };
                self.read_text(texts, spellings, failures)
            }
            _ => self.convert(array, spellings, failures),
        }
    }

    pub(super) fn convert(
        &self,
        array: &ArrayRef,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let from = array.data_type();
        match (from, &self.to) {
            (from, to) if from == to => Arc::clone(array),
            (DataType::Null, to) => new_null_array(to, array.len()),
            (_, to) if !to.is_nested() && own_text(from).is_some() => {
                let texts = member(array, OWN_TEXT).expect("it has that member");
                self.refuse_only_children(array, &texts, failures);
                self.apply(&texts, spellings, failures)
            }
            (_, DataType::Null) => self.refuse_all(array, "the type holds no values", failures),
            (_, DataType::Struct(fields)) if self.makes_element_of(from) => {
                let text = Arc::new(Field::new(OWN_TEXT, from.clone(), true));
                let texts = vec![Arc::clone(array)];
                let elements = StructArray::new(vec![text].into(), texts, array.logical_nulls());
                self.convert_struct(&(Arc::new(elements) as ArrayRef), fields, spellings, failures)
            }
            (_, DataType::Utf8) if from.is_string() => self.by_arrow(array, failures),
            (_, DataType::Utf8) => {
                Arc::new(to_text(array, |row, why| self.refuse(array, row, &why, failures)))
            }
            (DataType::Utf8, DataType::List(_)) if self.options.nested_as_json => {
                self.read_json(array, failures)
            }
            (DataType::Utf8, DataType::Struct(_) | DataType::Map(..)) => {
                self.read_json(array, failures)
            }
            (_, DataType::Map(..)) => self.convert_to_map(array, spellings, failures),
            (DataType::Map(..), DataType::List(_)) => {
                let entries: ArrayRef = Arc::new(maps::entries(array.as_map()));
                self.convert(&entries, spellings, failures)
            }
            (DataType::Timestamp(unit, None), DataType::Timestamp(_, zone @ Some(_))) => {
                let instants = self.localize(array, *unit, failures);
                let instants = relabel(&instants, DataType::Timestamp(*unit, zone.clone()));
                self.convert(&instants, spellings, failures)
            }
            (DataType::Date32 | DataType::Date64, DataType::Timestamp(unit, Some(_))) => {
                let midnights =
                    self.part(&DataType::Timestamp(*unit, None)).by_arrow(array, failures);
                self.convert(&midnights, spellings, failures)
            }
            (DataType::Struct(_), DataType::Struct(fields)) => {
                self.convert_struct(array, fields, spellings, failures)
            }
            (DataType::LargeList(item), DataType::List(_)) => {
                let narrow = self.part(&DataType::List(Arc::clone(item))).by_arrow(array, failures);
                self.convert(&narrow, spellings, failures)
            }
            (_, DataType::List(item)) if !matches!(from, DataType::FixedSizeList(..)) => {
                self.convert_list(array, item, spellings, failures)
            }
            (_, DataType::Dictionary(_, values)) if from != &**values => {
                self.by_arrow(&self.part(values).apply(array, spellings, failures), failures)
            }
            _ => self.by_arrow(array, failures),
        }
    }

    /// An element that has children in place of text holds something, so it is no null.
    fn refuse_only_children(
        &self,
        elements: &ArrayRef,
        texts: &ArrayRef,
        failures: &mut Vec<Failure>,
    ) {
        if self.options.null_on_error {
            return;
        }
        let Some(has_text) = texts.logical_nulls() else { return };
        let children = children_of(elements.data_type(), &self.options.child_elements);
        let children = children.filter_map(|name| Some((name, member(elements, name)?)));
        let children: Vec<_> = children.map(|(name, own)| (name, own.logical_nulls())).collect();
        for row in (!has_text.inner()).set_indices() {
            let is_there =
                |nulls: &Option<NullBuffer>| nulls.as_ref().is_none_or(|n| n.is_valid(row));
            let Some((child, _)) = children.iter().find(|(_, nulls)| is_there(nulls)) else {
                continue;
            };
            let message = format!("the element has the child {child:?}, and no text of its own");
            let hint = format!(
                "a path that ends in .{child} names that child, and one that ends in .{OWN_TEXT} \
                 is null here"
            );
            failures.push(Failure {
                column: self.column.clone(),
                hint: Some(hint.into()),
                ..Failure::new(row, value_text(elements, row), message)
            });
        }
    }

    /// Whether a plain value becomes the own text of a struct. Outside XML, text is read as JSON.
    fn makes_element_of(&self, from: &DataType) -> bool {
        let is_json = from == &DataType::Utf8 && !self.options.has_elements;
        !from.is_nested() && !is_json && own_text(&self.to).is_some()
    }

    pub(super) fn part(&self, to: &DataType) -> Conversion {
        Conversion { to: to.clone(), probe: None, ..self.clone() }
    }

    /// The instants at which the local zone's clocks show these times.
    fn localize(
        &self,
        array: &ArrayRef,
        unit: TimeUnit,
        failures: &mut Vec<Failure>,
    ) -> Int64Array {
        let (zone, per_second) = (self.local_zone(), NANOS_PER_SECOND / nanos_in(unit));
        let instant = |wall: i64| -> Result<i64, Problem> {
            let offset =
                zone.ok_or(Problem::UnknownZone)?.offset_of_local(wall.div_euclid(per_second))?;
            wall.checked_sub(i64::from(offset) * per_second).ok_or(Problem::Misfit(Misfit::Range))
        };
        let walls = relabel(array, DataType::Int64);
        let instants = walls.as_primitive::<Int64Type>().iter().enumerate().map(|(row, wall)| {
            let fail = |problem| {
                failures.extend(self.failure(row, &value_text(array, row), problem, false))
            };
            instant(wall?).map_err(fail).ok()
        });
        instants.collect()
    }

    fn convert_struct(
        &self,
        array: &ArrayRef,
        fields: &Fields,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let members = fields.iter().map(|field| match member(array, field.name()) {
            Some(values) => self.part(field.data_type()).apply(&values, spellings, failures),
            None => new_null_array(field.data_type(), array.len()),
        });
        let (members, nulls) = (members.collect(), array.nulls().cloned());
        match StructArray::try_new_with_length(fields.clone(), members, nulls, array.len()) {
            Ok(result) => Arc::new(result),
            Err(error) => self.refuse_all(array, &error.to_string(), failures),
        }
    }

    /// A lone value becomes a list of one, as XML cannot tell the two apart.
    fn convert_list(
        &self,
        array: &ArrayRef,
        item: &FieldRef,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let (offsets, items) = match array.as_list_opt::<i32>() {
            Some(list) => (list.offsets().clone(), Arc::clone(list.values())),
            None => (OffsetBuffer::from_repeated_length(1, array.len()), Arc::clone(array)),
        };
        let mut failed = Vec::new();
        let items = self.part(item.data_type()).apply(&items, spellings, &mut failed);
        failures.extend(failed.into_iter().filter_map(|failure| {
            let after = offsets.partition_point(|&offset| offset as usize <= failure.row);
            let row = after.checked_sub(1).filter(|row| *row < array.len())?;
            Some(Failure { row, ..failure })
        }));
        match ListArray::try_new(Arc::clone(item), offsets, items, array.logical_nulls()) {
            Ok(result) => Arc::new(result),
            Err(error) => self.refuse_all(array, &error.to_string(), failures),
        }
    }

    fn by_arrow(&self, array: &ArrayRef, failures: &mut Vec<Failure>) -> ArrayRef {
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            return match take(dictionary.values(), dictionary.keys(), None) {
                Ok(values) => self.apply(&values, &(), failures),
                Err(error) => self.refuse_all(array, &error.to_string(), failures),
            };
        }
        let (from, to) = (array.data_type(), &self.to);
        let result = match cast(array, to) {
            Ok(result) => result,
            Err(error) => return self.refuse_all(array, &error.to_string(), failures),
        };
        // A float is expected to round, and a date or a time of day to drop the rest.
        let may_round = to.is_floating()
            || (matches!(from, DataType::Timestamp(..)) && !matches!(to, DataType::Timestamp(..)));
        let exact = from.is_primitive() && (to.is_primitive() || to == &DataType::Boolean);
        let changed = (exact && !may_round)
            .then(|| distinct(&zero_unsigned(array), &cast(&result, from).ok()?).ok())
            .flatten();
        let may_overflow = to.is_floating() && to != &DataType::Float64;
        if !may_overflow
            && result.logical_null_count() == array.logical_null_count()
            && changed.as_ref().is_none_or(|changed| changed.true_count() == 0)
        {
            return result;
        }
        let overflowed = |row| {
            let infinite = |array: &ArrayRef| value_text(array, row).ends_with("inf");
            may_overflow && infinite(&result) && !infinite(array)
        };
        let nulls =
            |array: &ArrayRef| array.logical_nulls().unwrap_or(NullBuffer::new_valid(array.len()));
        let (before, after) = (nulls(array), nulls(&result));
        let bad = BooleanArray::from_iter((0..array.len()).map(|row| {
            let changed = changed.as_ref().is_some_and(|changed| changed.value(row));
            Some(before.is_valid(row) && (after.is_null(row) || changed || overflowed(row)))
        }));
        for row in bad.values().set_indices() {
            self.refuse(array, row, "the type cannot hold it", failures);
        }
        if bad.true_count() == 0 { result } else { nullif(&result, &bad).unwrap_or(result) }
    }

    pub(super) fn refuse(
        &self,
        array: &ArrayRef,
        row: usize,
        why: &str,
        failures: &mut Vec<Failure>,
    ) {
        if !self.options.null_on_error {
            let text = value_text(array, row);
            let message =
                format!("cannot convert {} to {}: {why}", excerpt(&text), type_name(&self.to));
            failures
                .push(Failure { column: self.column.clone(), ..Failure::new(row, text, message) });
        }
    }

    /// Nulls, and a failure for each value.
    pub(super) fn refuse_all(
        &self,
        array: &ArrayRef,
        why: &str,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let nulls = array.logical_nulls();
        (0..array.len())
            .filter(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
            .for_each(|row| self.refuse(array, row, why, failures));
        new_null_array(&self.to, array.len())
    }
}

/// A plain value, or an element whose own text is one.
fn is_one_value(data_type: &DataType) -> bool {
    !data_type.is_nested() || own_text(data_type).is_some()
}

/// Arrow tells -0.0 from 0.0, though both are the integer zero.
fn zero_unsigned(array: &ArrayRef) -> ArrayRef {
    use arrow::datatypes::Float64Type;
    match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0)),
        None => Arc::clone(array),
    }
}
