//! `tag_column=`: gives each row the name of its element.

use tamis_scan::{Block, Entry, Kind, NodeId, Spans};

use super::namespaces::Namespaces;
use super::text::name_at;

/// The marks of rows start here, far above those of pairs.
const FIRST_MARK: u32 = 1 << 30;

#[derive(Clone)]
pub(super) struct TagColumn {
    node: NodeId,
    /// The names of the rows that are written with another prefix, by their marks.
    respelt: Vec<String>,
}

/// The name of a row, as it is written.
pub(super) fn tag_of<'a>(row: &Entry, block: &Block<'a>) -> &'a str {
    name_at(block.text(), row.start as usize + 1).unwrap_or_default()
}

impl TagColumn {
    pub(super) fn at(node: NodeId) -> Self {
        Self { node, respelt: Vec::new() }
    }

    /// The mark for rows that are to have this name in place of their own.
    pub(super) fn mark_for(&mut self, name: String) -> u32 {
        self.respelt.push(name);
        FIRST_MARK + self.respelt.len() as u32 - 1
    }

    pub(super) fn fill(&self, namespaces: Namespaces, block: &Block, spans: &mut Spans) {
        if self.node == NodeId::SKIP {
            return;
        }
        let marks = spans.marks().filter(|mark| mark.number >= FIRST_MARK && !mark.is_end);
        let mut marks = marks.collect::<Vec<_>>().into_iter().peekable();
        for row in 0..spans.records().len() {
            let record = spans.records()[row];
            let name = match marks.next_if(|mark| mark.at == record.start) {
                Some(mark) => spans.side_entry(&self.respelt[(mark.number - FIRST_MARK) as usize]),
                None => {
                    let tag = tag_of(&record, block);
                    let len = namespaces.shown(tag).len() as u32;
                    let start = record.start + 1 + tag.len() as u32 - len;
                    Entry { owner: 0, start, len, kind: Kind::TEXT }
                }
            };
            spans.add(self.node, Entry { owner: row as u32, ..name });
        }
    }
}
