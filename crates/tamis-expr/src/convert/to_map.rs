//! Conversions to a map: of another map, of a list of entries, or of a struct's members.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray, UInt32Array,
    new_empty_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::{DataType, Fields};

use super::{Conversion, Spellings};
use crate::maps::{self, KEY, VALUE, entries_type, key_and_value};
use crate::{Failure, member};

impl Conversion {
    pub(super) fn is_possible_to_map(from: &DataType, to: &DataType) -> bool {
        let (key, value) = key_and_value(to).expect("a map");
        match from {
            DataType::Utf8 => true,
            DataType::Map(..) => Self::is_possible(from, &entries_type(key, value)),
            DataType::Struct(members) => {
                members.iter().all(|member| Self::is_possible(member.data_type(), value))
            }
            DataType::List(item) => {
                let are_entries =
                    matches!(item.data_type(), DataType::Struct(members) if is_entry(members));
                (are_entries || item.data_type().is_null())
                    && Self::is_possible(from, &entries_type(key, value))
            }
            _ => false,
        }
    }

    pub(super) fn convert_to_map(
        &self,
        array: &ArrayRef,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> ArrayRef {
        let (key, value) = key_and_value(&self.to).expect("a map");
        let entries: ArrayRef = match array.data_type() {
            DataType::Struct(_) => Arc::new(self.of_members(array, value, spellings, failures)),
            _ => Arc::clone(array),
        };
        let before = failures.len();
        let entries = self.part(&entries_type(key, value)).convert(&entries, spellings, failures);
        let (entries, mut keyless) = (entries.as_list::<i32>(), Vec::new());
        let result = self.of_entries(entries, &mut keyless);
        let failed: foldhash::HashSet<_> = failures[before..].iter().map(|f| f.row).collect();
        for row in keyless.into_iter().filter(|row| !failed.contains(row)) {
            self.refuse(array, row, "a key would be null", failures);
        }
        result.unwrap_or_else(|error| self.refuse_all(array, &error.to_string(), failures))
    }

    /// A map for each list. One with a null for a key is null instead, and is added to `keyless`.
    fn of_entries(
        &self,
        entries: &ListArray,
        keyless: &mut Vec<usize>,
    ) -> arrow::error::Result<ArrayRef> {
        let DataType::Map(entry, is_sorted) = &self.to else { unreachable!("a map") };
        let DataType::Struct(members) = entry.data_type() else { unreachable!("a map's entry") };
        let keys = member(entries.values(), KEY).expect("converted to entries");
        let values = member(entries.values(), VALUE).expect("converted to entries");
        let absent_keys = keys.logical_nulls();
        let (mut kept, mut lengths, mut valid) = (Vec::new(), Vec::new(), Vec::new());
        for (row, ends) in entries.offsets().windows(2).enumerate() {
            let own = if entries.is_valid(row) { ends[0] as u32..ends[1] as u32 } else { 0..0 };
            let lacks_key = (absent_keys.as_ref())
                .is_some_and(|absent| own.clone().any(|at| absent.is_null(at as usize)));
            let own = if lacks_key { 0..0 } else { own };
            keyless.extend(lacks_key.then_some(row));
            valid.push(entries.is_valid(row) && !lacks_key);
            lengths.push(own.len());
            kept.extend(own);
        }
        let kept = UInt32Array::from(kept);
        let pairs = vec![take(&keys, &kept, None)?, take(&values, &kept, None)?];
        let pairs = StructArray::try_new(members.clone(), pairs, None)?;
        let nulls = Some(NullBuffer::from(valid)).filter(|nulls| nulls.null_count() > 0);
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(Arc::new(MapArray::try_new(Arc::clone(entry), offsets, pairs, nulls, *is_sorted)?))
    }

    /// An entry for each member that is not null, since a struct cannot tell that from an absent one.
    fn of_members(
        &self,
        array: &ArrayRef,
        value: &DataType,
        spellings: &dyn Spellings,
        failures: &mut Vec<Failure>,
    ) -> MapArray {
        let names = array.as_struct().column_names();
        let (mut columns, mut nulls) = (Vec::new(), Vec::new());
        for name in &names {
            let own = member(array, name).expect("one of its members");
            nulls.push(own.logical_nulls());
            columns.push(self.part(value).apply(&own, spellings, failures));
        }
        let (mut present, mut lengths) = (Vec::new(), Vec::new());
        for row in 0..array.len() {
            let is_there = |at: &usize| nulls[*at].as_ref().is_none_or(|own| own.is_valid(row));
            let before = present.len();
            present.extend((0..names.len()).filter(is_there).map(|at| (at, row)));
            lengths.push(present.len() - before);
        }
        let keys = StringArray::from_iter_values(present.iter().map(|(at, _)| names[*at]));
        let columns: Vec<&dyn Array> = columns.iter().map(AsRef::as_ref).collect();
        let values = match present.is_empty() {
            true => new_empty_array(value),
            false => interleave(&columns, &present).expect("one type"),
        };
        let offsets = OffsetBuffer::from_lengths(lengths);
        maps::new_map(offsets, Arc::new(keys), values, array.nulls().cloned())
    }
}

fn is_entry(members: &Fields) -> bool {
    members.len() == 2 && members.find(KEY).is_some() && members.find(VALUE).is_some()
}
