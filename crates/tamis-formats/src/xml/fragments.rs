//! What a block has to know of the elements that were open when the one before it ended.

use std::sync::Arc;

use tamis_scan::{Entry, Kind, NodeId, Spans};

use super::naming;
use super::vocabulary::Vocabulary;

/// These bytes are in no UTF-8, and so in no key or markup.
pub(super) const BEFORE_ELEMENT: u8 = 0xff;
const BEFORE_KEY: u8 = 0xfe;
const ALWAYS_LIST: u8 = 0xfd;

/// An element that is cut, with what its earlier fragments add to the facts of its later ones.
#[derive(Debug, Clone, Default)]
pub(super) struct OpenElement {
    is_mixed: bool,
    /// The keys of the children that it has had, each with whether it is a [`naming::LIST`].
    met: Vec<(Arc<str>, bool)>,
}

impl OpenElement {
    /// The last occurrence of `node`, at the end of a block.
    pub(super) fn of(node: NodeId, spans: &Spans) -> Self {
        let Some(own) = spans.entries(node).last() else { return Self::default() };
        let last = spans.entries(node).len() as u32 - 1;
        let is_met = |child: &NodeId| {
            let occurs = spans.entries(*child).last().is_some_and(|entry| entry.owner == last)
                || (last == 0 && spans.earlier_lists.contains(child));
            let is_element = matches!(spans.style(*child), naming::ELEMENT | naming::LIST);
            occurs && (is_element || spans.is_taken_for_single(*child))
        };
        let noted = |child| (Arc::clone(spans.key(child)), spans.style(child) == naming::LIST);
        let mut met: Vec<_> =
            spans.children(node).iter().copied().filter(is_met).map(noted).collect();
        met.sort();
        Self { is_mixed: own.kind.has(Kind::MIXED), met }
    }

    pub(super) fn save(&self, state: &mut Vec<u8>) {
        state.extend([BEFORE_ELEMENT, u8::from(self.is_mixed)]);
        for (key, is_always_list) in &self.met {
            state.push(BEFORE_KEY);
            state.extend(is_always_list.then_some(ALWAYS_LIST));
            state.extend(key.as_bytes());
        }
    }

    pub(super) fn restored(saved: &[u8]) -> Self {
        let keys = saved.split(|byte| *byte == BEFORE_KEY).skip(1);
        let noted = |key: &[u8]| -> (Arc<str>, bool) {
            let of_list = key.strip_prefix(&[ALWAYS_LIST]);
            (String::from_utf8_lossy(of_list.unwrap_or(key)).into(), of_list.is_some())
        };
        Self { is_mixed: saved.first() == Some(&1), met: keys.map(noted).collect() }
    }
}

/// Starts a block inside these elements. Each child that one has had gets a null occurrence, so that
/// another is seen to be a repeat, under any prefix. A list is only noted, for its namesakes' sake.
pub(super) fn reopen(
    elements: &[OpenElement],
    nodes: &[NodeId],
    vocabulary: &mut impl Vocabulary,
    spans: &mut Spans,
) {
    for (depth, (element, &node)) in elements.iter().zip(nodes).enumerate() {
        let mixed = if element.is_mixed { Kind::MIXED } else { Kind::NULL };
        spans.reopen(&[(node, Kind::OBJECT | Kind::ESCAPED | mixed)]);
        for (key, is_always_list) in &element.met {
            let style = match (key.starts_with('^'), *is_always_list) {
                (true, _) => naming::KEYED,
                (false, true) => naming::LIST,
                (false, false) => naming::ELEMENT,
            };
            let child = spans.child(node, key, style).unwrap_or(NodeId::SKIP);
            let is_open = nodes.get(depth + 1) == Some(&child);
            if child == NodeId::SKIP || is_open {
                continue;
            }
            if spans.is_taken_for_single(child) {
                spans.add(child, Entry { owner: 0, start: 0, len: 0, kind: Kind::NULL });
            } else {
                spans.earlier_lists.push(child);
            }
            if style != naming::KEYED {
                vocabulary.note_earlier_element(child, spans);
            }
        }
    }
}

/// Where the first child of the element `parent` seems to start, at or after `from`. Any tag may be
/// one, so it is the first of those that stand least deep.
pub(super) fn guess_child(bytes: &[u8], from: usize, parent: &str) -> Option<usize> {
    const LOOK_AHEAD: usize = 64 << 10;
    let (mut depth, mut best) = (0_isize, None);
    for at in memchr::memchr_iter(b'<', &bytes[from..]).map(|at| from + at) {
        let Some(end) = memchr::memchr(b'>', &bytes[at..]) else { break };
        match bytes[at + 1] {
            _ if best.is_some_and(|(_, start)| at > start + LOOK_AHEAD) => break,
            b'!' | b'?' => {}
            b'/' => {
                let ends_parent = bytes[at + 2..at + end].trim_ascii_end() == parent.as_bytes();
                if ends_parent && best.is_some_and(|(least, _)| least == depth) {
                    break;
                }
                depth -= 1;
            }
            _ => {
                if best.is_none_or(|(least, _)| depth < least) {
                    best = Some((depth, at));
                }
                depth += isize::from(bytes[at + end - 1] != b'/');
            }
        }
    }
    best.map(|(_, at)| at)
}
