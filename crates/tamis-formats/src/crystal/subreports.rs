//! Gives the items of a subreport the values of the groups that they stand in.

use foldhash::HashMap;
use tamis_scan::{Entry, Kind, NodeId, Spans};

use super::vocabulary::taken_up;
use crate::xml::naming;
use crate::xml::scopes::{Occurrence, Scopes};
use crate::xml::vocabulary::Asked;

/// `items` has, for each subreport's mark, the path of its items.
pub(super) fn spread_groups(items: &[NodeId], spans: &mut Spans) -> Asked<()> {
    if spans.children(NodeId::SCRATCH).iter().all(|node| spans.entries(*node).is_empty()) {
        return Ok(());
    }
    let scopes = Scopes::of_block(spans);
    let subreports = || scopes.all.iter().enumerate().filter(|(_, scope)| scope.number > 0);
    let inside = |spans: &Spans, node, start: u64, end: u64| {
        let before = |at| spans.entries(node).partition_point(|item| u64::from(item.start) < at);
        before(start)..before(end)
    };

    // Without details, its innermost groups are its items, or else the subreport itself.
    let mut added = HashMap::<NodeId, Vec<Entry>>::default();
    for (at, subreport) in subreports() {
        let node = items[subreport.number as usize];
        if !inside(spans, node, subreport.start, subreport.end).is_empty() {
            continue;
        }
        let lists = spans.entries(spans.parent(node));
        let owner = lists
            .partition_point(|list| u64::from(list.start) <= subreport.start)
            .saturating_sub(1) as u32;
        for (index, scope) in scopes
            .all
            .iter()
            .enumerate()
            .skip(at)
            .take_while(|(_, scope)| scope.start < subreport.end)
        {
            let is_innermost =
                scopes.all.get(index + 1).is_none_or(|next| next.parent != Some(index));
            let has_field = || scope.values.iter().any(|value| !taken_up(spans.key(value.node)).0);
            if is_innermost && (index != at || has_field()) {
                let (start, len) = (scope.start as u32, (scope.end - scope.start) as u32);
                added.entry(node).or_default().push(Entry {
                    owner,
                    start,
                    len,
                    kind: Kind::OBJECT,
                });
            }
        }
    }
    added.iter().for_each(|(node, entries)| spans.insert(*node, entries));

    let mut columns = HashMap::default();
    for (_, subreport) in subreports() {
        let node = items[subreport.number as usize];
        for item in inside(spans, node, subreport.start, subreport.end) {
            let start = u64::from(spans.entries(node)[item].start);
            let around: Vec<_> = scopes.around(start).map(|scope| &scopes.all[scope]).collect();
            for scope in around.into_iter().rev().filter(|scope| scope.start >= subreport.start) {
                for &Occurrence { node: value, index, .. } in &scope.values {
                    // A group's texts are captions, unless the group is the item.
                    if taken_up(spans.key(value)).0 && scope.start != start {
                        continue;
                    }
                    let column = match columns.get(&(node, value)) {
                        Some(column) => *column,
                        None => spans.child(
                            node,
                            &format!("^{}", taken_up(spans.key(value)).1),
                            naming::INHERITED,
                        )?,
                    };
                    columns.insert((node, value), column);
                    spans.copy(value, index, column, item)?;
                }
            }
        }
    }
    Ok(())
}
