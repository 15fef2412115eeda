//! Makes one path of several that are one column, once a block's facts have been gathered.

use std::mem::take;
use std::sync::Arc;

use foldhash::HashMap;

use crate::{ColumnSpec, NodeId, Pick, Reading, Spans, TextFormat};

/// Has the namesakes of the wanted paths parsed too, at any depth below `owner`.
pub(crate) fn want_namesakes(spans: &mut Spans, owner: NodeId, format: &dyn TextFormat) {
    let children = spans.children(owner).to_vec();
    let mut groups = HashMap::<String, Vec<NodeId>>::default();
    for &child in &children {
        let Some(plain) = format.plain_key(spans.key(child)) else { continue };
        let bare = spans.find(owner, &plain);
        groups.entry(plain).or_insert_with(|| Vec::from_iter(bare)).push(child);
    }
    for group in groups.values() {
        let is_wanted = group.iter().any(|node| spans.nodes[node.index()].wanted);
        group.iter().for_each(|node| spans.nodes[node.index()].wanted = is_wanted);
    }
    for child in children {
        if spans.nodes[child.index()].wanted {
            want_namesakes(spans, child, format);
        }
    }
}

/// Moves the occurrences of each column's aliases to its own path, at any depth below `owner`.
pub(crate) fn resolve(spans: &mut Spans, owner: NodeId, columns: &[ColumnSpec]) {
    for column in columns {
        for alias in &column.aliases {
            if let Some(from) = spans.find(owner, alias) {
                move_occurrences(spans, from, owner, &column.key);
            }
        }
        if column.pick == Pick::All
            && let Some(node) = spans.find(owner, &column.key)
        {
            spans.drop_stand_ins(node);
        }
        if let Reading::Struct(members) = &column.reading
            && let Some(node) = spans.find(owner, &column.key)
        {
            resolve(spans, node, members);
        }
        if let Reading::Map(value, _) = &column.reading
            && let Reading::Struct(members) = &**value
            && let Some(map) = spans.find(owner, &column.key)
            && let Some(values) = spans.find(map, Spans::VALUES)
        {
            resolve(spans, values, members);
        }
    }
}

/// Moves those of `from`, with all that they own, among those of the path `key` under `owner`.
fn move_occurrences(spans: &mut Spans, from: NodeId, owner: NodeId, key: &Arc<str>) {
    if spans.entries(from).is_empty() {
        return;
    }
    let (style, kinds) = (spans.style(from), spans.nodes[from.index()].kinds);
    let into = spans.find(owner, key);
    let into = into.unwrap_or_else(|| spans.add_node(owner, Arc::clone(key), style, false));
    let (kept, moved) = (take(spans.entries_mut(into)), take(spans.entries_mut(from)));
    let mut all: Vec<_> = kept.iter().chain(&moved).copied().enumerate().collect();
    // A map's keys and values have to stay in step, wherever they are written.
    let is_in_map = spans.style(owner).is_map;
    all.sort_by_key(|(_, entry)| (entry.owner, if is_in_map { 0 } else { entry.start }));
    let mut numbers = vec![0; all.len()];
    for (new, (old, _)) in all.iter().enumerate() {
        numbers[*old] = new as u32;
    }
    *spans.entries_mut(into) = all.into_iter().map(|(_, entry)| entry).collect();
    spans.nodes[into.index()].kinds |= kinds;
    spans.nodes[into.index()].dense = false;

    for (node, numbers) in [(into, &numbers[..kept.len()]), (from, &numbers[kept.len()..])] {
        for child in spans.children(node).to_vec() {
            spans.nodes[child.index()].dense = false;
            for entry in spans.entries_mut(child) {
                entry.owner = numbers[entry.owner as usize];
            }
        }
    }
    for child in spans.children(from).to_vec() {
        let key = Arc::clone(spans.key(child));
        move_occurrences(spans, child, into, &key);
    }
}
