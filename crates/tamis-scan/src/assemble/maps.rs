//! Builds the array of a map's path. An Arrow map may have each key only once.
//!
//! Fragments are the exception. A key's first value may have gone out with an earlier one, so they
//! keep every pair, wherever the cuts fall. No user sees their maps, but only a row for each pair.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::Field;
use foldhash::HashMap;
use tamis_expr::maps::new_map;
use tamis_run::steps::Selection;

use super::Assembler;
use crate::{Kind, NodeId, Pick, Reading, Spans};

/// Up to this many keys, comparing each with each is quicker than hashing them.
const FEW_KEYS: usize = 8;

impl Assembler<'_, '_> {
    /// `repeats` says what becomes of the values of a key that one map has more than once.
    pub(super) fn map(
        &mut self,
        node: NodeId,
        rows: Selection,
        values: &Reading,
        repeats: Pick,
    ) -> ArrayRef {
        let child = |key| self.block.spans.find(node, key).unwrap_or(NodeId::SKIP);
        let (key_node, value_node) = (child(Spans::KEYS), child(Spans::VALUES));
        let nulls = self.validity(node, rows, Kind::OBJECT | Kind::ARRAY);
        let (offsets, chosen) = self.owned(node, rows, key_node);
        let keys = self.keys_of(key_node, chosen.as_deref());
        let keeps_every_pair = self.setting.makes_fragments && repeats != Pick::All;
        let firsts = if keeps_every_pair { Vec::new() } else { first_places(&keys, &offsets) };
        if repeats != Pick::All && firsts.iter().enumerate().all(|(at, first)| at == *first) {
            let values = self.values(values, value_node, chosen.as_deref());
            return Arc::new(new_map(offsets, Arc::new(keys), values, nulls));
        }

        // As in a dict, a key stays in the place where it first came.
        let mut places: Vec<_> = (0..keys.len()).collect();
        places.sort_by_key(|at| firsts[*at]);
        let groups = || places.chunk_by(|a, b| firsts[*a] == firsts[*b]);
        let occurrence = |at: &usize| chosen.as_ref().map_or(*at as u32, |chosen| chosen[*at]);
        let values: ArrayRef = if repeats == Pick::All {
            let all: Vec<_> = places.iter().map(occurrence).collect();
            let items = self.values(values, value_node, Some(&all));
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            let offsets = OffsetBuffer::from_lengths(groups().map(<[usize]>::len));
            Arc::new(ListArray::new(item, offsets, items, None))
        } else {
            let lasts: Vec<_> = groups().filter_map(<[usize]>::last).map(occurrence).collect();
            self.values(values, value_node, Some(&lasts))
        };
        let distinct = UInt32Array::from_iter_values(groups().map(|group| group[0] as u32));
        let keys = take(&keys, &distinct, None).expect("in bounds");
        let lengths = ranges(&offsets).map(|own| own.filter(|at| firsts[*at] == *at).count());
        Arc::new(new_map(OffsetBuffer::from_lengths(lengths), keys, values, nulls))
    }
}

fn ranges(offsets: &OffsetBuffer<i32>) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

/// For each key, the first place at which its own map has it.
fn first_places(keys: &StringArray, offsets: &OffsetBuffer<i32>) -> Vec<usize> {
    let mut firsts = Vec::with_capacity(keys.len());
    let mut known = HashMap::default();
    for own in ranges(offsets) {
        if own.len() <= FEW_KEYS {
            let first = |at| (own.start..at).find(|other| keys.value(*other) == keys.value(at));
            firsts.extend(own.clone().map(|at| first(at).unwrap_or(at)));
            continue;
        }
        // Clearing takes as long as the table is large, so one huge map must not leave it so.
        known.clear();
        known.shrink_to(4 * own.len());
        firsts.extend(own.map(|at| *known.entry(keys.value(at)).or_insert(at)));
    }
    firsts
}
