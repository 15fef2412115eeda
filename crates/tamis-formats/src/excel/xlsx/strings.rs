//! The strings that a workbook's cells refer to by number.

use std::ops::ControlFlow;
use std::sync::Arc;

use tamis_io::Stored;
use tamis_run::{Result, Run};
use tamis_scan::{Block, ElementMark, Kind, NodeId, Spans};

use super::rich_text::{BlockText, Strings, TextNodes};
use crate::excel::cells::write_text;
use crate::xml::outline::Outliner;
use crate::xml::text::{Entities, local_name};
use crate::xml::vocabulary::{Asked, Role, Tag, Vocabulary};

/// Each is kept as the cell that it makes.
#[derive(Default)]
pub(super) struct SharedStrings {
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl SharedStrings {
    pub(super) fn read(part: &Arc<dyn Stored>, run: &Run) -> Result<Self> {
        let mut all = Self::default();
        for found in super::findings(part, StringTable(TextNodes::NONE), run)? {
            let Self { cells, ends } = found?;
            all.ends.extend(ends.into_iter().map(|end| all.cells.len() + end));
            all.cells.extend(cells);
        }
        Ok(all)
    }

    #[inline(always)]
    pub(super) fn cell(&self, number: u32) -> Option<&[u8]> {
        let end = *self.ends.get(number as usize)?;
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        Some(&self.cells[start..end])
    }
}

#[derive(Clone)]
struct StringTable(TextNodes);

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Document,
    Table,
    /// A string, or one of its runs.
    String,
    Text,
    /// Such as a font, or a guide to pronunciation.
    Other,
}

impl Vocabulary for StringTable {
    type Meaning = Place;

    fn begin(&mut self, spans: &mut Spans) -> Asked<Place> {
        self.0 = TextNodes::under(NodeId::ROOT, spans)?;
        Ok(Place::Document)
    }

    fn element(&mut self, parent: Place, tag: &Tag, _: &mut Spans) -> Asked<Role<Place>> {
        Ok(match (parent, local_name(tag.name)) {
            (Place::Document, _) => Role::container(Place::Table),
            (Place::Table, "si") => {
                let role = Role::spanning(Place::String, NodeId::ROOT, Kind::OBJECT);
                Role { whole: true, starts_record: true, ..role }
            }
            (Place::String, "r") => Role::container(Place::String),
            (Place::String, "t") => Role::value(Place::Text, self.0.text),
            _ => Role::container(Place::Other),
        })
    }

    fn attribute(&mut self, role: &Role<Place>, name: &str, _: &mut Spans) -> Asked<NodeId> {
        Ok(if (role.meaning, name) == (Place::Text, "xml:space") {
            self.0.space
        } else {
            NodeId::SKIP
        })
    }
}

impl Outliner for StringTable {
    type Found = SharedStrings;

    fn add_block(
        &self,
        found: &mut SharedStrings,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark> {
        let mut strings = Strings::new(self.0, BlockText { bytes: block.bytes, entities }, spans);
        for record in 0..spans.records().len() {
            write_text(strings.of(record).unwrap_or_default(), &mut found.cells);
            found.ends.push(found.cells.len());
        }
        ControlFlow::Continue(())
    }
}
