//! Gathers the facts about each path of a block, before any filter.

use fearless_simd::dispatch;
use tamis_expr::convert::CastOptions;

use crate::assemble::Assembler;
use crate::shape::{Facts, FirstSeen};
use crate::{Content, Entry, Kind, MAX_COLUMNS, NodeId, Repeats, Spans};

/// Adds a block's facts to the morsel's, and returns whether any is news. With `infer`, they include
/// the types that text may have.
pub(crate) fn observe(assembler: &mut Assembler, infer: Option<&CastOptions>) -> bool {
    let mut has_news = std::mem::take(&mut assembler.block.spans.has_news);
    for index in 0..assembler.block.spans.nodes.len() {
        has_news |= observe_path(assembler, NodeId(index as u32), infer);
    }
    has_news
}

fn observe_path(assembler: &mut Assembler, id: NodeId, infer: Option<&CastOptions>) -> bool {
    let spans = &*assembler.block.spans;
    let node = &spans.nodes[id.index()];
    let entries = spans.entries(id);
    let is_field = node.field.is_some();
    if node.hidden || (entries.is_empty() && !is_field) {
        assembler.block.spans.nodes[id.index()].dense = is_field;
        return false;
    }
    let known = node.seen;
    let style = node.style;
    let Summary { kinds, most } =
        dispatch!(assembler.block.level, _ => Summary::of(entries, style.repeats));
    let dense = is_field || (most == 1 && entries.len() == spans.entries(node.parent).len());
    let found = Facts {
        first: match known {
            Some(known) => known.first,
            None => {
                let at = first_start(spans, id) as usize;
                let part = assembler.block.part_at(at);
                let offset = (part.offset + (at - part.start) as u64) as i64;
                FirstSeen { file: part.file.index, offset }
            }
        },
        kinds: kinds.without_encoding(),
        most: if style.repeats == Repeats::Last { 1 } else { most },
        ..Facts::default()
    };
    let mut facts = known.map_or(found, |known| known.merge(found));

    // Reading the path's text depends on its kinds.
    let node = &mut assembler.block.spans.nodes[id.index()];
    node.kinds = kinds;
    node.dense = dense;
    let has_text = (kinds.has(Kind::TEXT) || is_field) && style.content != Content::Typed;
    if style.content == Content::TextOrMembers {
        observe_mixing(assembler, id, kinds, &mut facts);
    }
    if let Some(options) = infer {
        if has_text && !facts.inference.is_text() {
            facts.inference.observe(assembler.texts_of(id, None, Kind::TEXT), options);
        }
        let rule = assembler.setting.null_words;
        if (has_text || style.content == Content::Cell) && !facts.words.is_settled(rule) {
            facts.words.observe(assembler.texts_of(id, None, Kind::TEXT), rule);
        }
    }
    assembler.block.spans.nodes[id.index()].seen = Some(facts);
    known != Some(facts)
}

/// Looks for [`Kind::UNMIXED`] and [`Kind::NOT_BLANK`] among occurrences that are of `kinds`.
fn observe_mixing(assembler: &mut Assembler, id: NodeId, kinds: Kind, facts: &mut Facts) {
    if kinds.has(Kind::OBJECT) && !facts.kinds.has(Kind::UNMIXED) {
        let is_unmixed = |entry: &Entry| {
            entry.kind.has(Kind::OBJECT) && !entry.kind.has(Kind::MIXED | Kind::OPEN)
        };
        if assembler.block.spans.entries(id).iter().any(is_unmixed) {
            facts.kinds |= Kind::UNMIXED;
        }
    }
    if kinds.has(Kind::TEXT) && !facts.kinds.has(Kind::NOT_BLANK) {
        let texts = assembler.texts_of(id, None, Kind::TEXT);
        if texts.spans.iter().any(|span| !texts.bytes_of(*span).trim_ascii().is_empty()) {
            facts.kinds |= Kind::NOT_BLANK;
        }
    }
}

/// Where a path first occurs in the block.
fn first_start(spans: &Spans, node: NodeId) -> u32 {
    spans.entries(node).iter().map(|entry| start_in_block(spans, node, entry)).min().unwrap_or(0)
}

/// A value from elsewhere stands where its owner ends, and so does all that is within it.
fn start_in_block(spans: &Spans, node: NodeId, entry: &Entry) -> u32 {
    let (parent, is_side) = (spans.parent(node), entry.kind.has(Kind::SIDE));
    match spans.entries(parent).get(entry.owner as usize) {
        Some(owner) if owner.kind.has(Kind::SIDE) && (is_side || entry.kind == Kind::NULL) => {
            start_in_block(spans, parent, owner)
        }
        // Its owner's end may be in a later fragment, and the cut must not move its column.
        Some(owner) if entry.kind.has(Kind::IMPLIED) => {
            end_of_written(spans, node, entry.owner as usize).max(owner.start)
        }
        Some(owner) if is_side => owner.start + owner.len,
        _ => entry.start,
    }
}

/// Just past the last value that `owner` has in the style of `node`, such as its last attribute.
fn end_of_written(spans: &Spans, node: NodeId, owner: usize) -> u32 {
    let siblings = spans.children(spans.parent(node)).iter().copied();
    let alike = siblings.filter(|sibling| spans.style(*sibling) == spans.style(node));
    let owned = alike.flat_map(|sibling| &spans.entries(sibling)[spans.owned_by(sibling, owner)]);
    let written = owned.filter(|entry| !entry.kind.has(Kind::SIDE));
    written.map(|entry| entry.start + entry.len + 1).max().unwrap_or(0)
}

/// What one pass over a path's occurrences finds.
struct Summary {
    kinds: Kind,
    /// The most that one owner has. Unless each makes a column, 2 stands for any repeat.
    most: u32,
}

impl Summary {
    #[inline(always)]
    fn of(entries: &[Entry], repeats: Repeats) -> Self {
        let mut kinds = entries.first().map_or(Kind::NULL, |first| first.kind);
        let mut has_repeats = false;
        for (previous, entry) in entries.iter().zip(entries.get(1..).unwrap_or_default()) {
            kinds |= entry.kind;
            has_repeats |= entry.owner == previous.owner;
        }
        if !has_repeats || repeats != Repeats::Columns {
            return Self { kinds, most: 1 + u32::from(has_repeats) };
        }
        let most = entries.chunk_by(|a, b| a.owner == b.owner).map(<[Entry]>::len).max();
        Self { kinds, most: most.unwrap_or(1).min(MAX_COLUMNS + 1) as u32 }
    }
}
