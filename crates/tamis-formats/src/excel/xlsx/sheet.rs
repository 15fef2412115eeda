//! The vocabulary of a sheet. Each morsel's rows become lines on its worker, and are joined in order.

use std::ops::ControlFlow;
use std::sync::Arc;

use calamine::Dimensions;
use tamis_io::Stored;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Block, ElementMark, Kind, NodeId, Spans, Style};

use super::Context;
use super::rich_text::{BlockText, TextNodes};
use super::rows::{Nodes, Rows, place_of};
use crate::excel::cells::LineWriter;
use crate::excel::unreadable;
use crate::xml::outline::Outliner;
use crate::xml::text::{Entities, local_name};
use crate::xml::vocabulary::{Asked, Role, Tag, Vocabulary};

/// Writes the cells of the sheet in `part`, and returns its merged ranges.
pub(super) fn write(
    part: &Arc<dyn Stored>,
    context: Arc<Context>,
    lines: &mut LineWriter,
    run: &Run,
) -> Result<Vec<Dimensions>> {
    let sheet = Sheet { context, nodes: None, merges: NodeId::SKIP, run: run.clone() };
    let (mut next_row, mut merges) = (0, Vec::new());
    for found in super::findings(part, sheet, run)? {
        let found = found?;
        if let Some(rows) = found.rows {
            next_row = rows.append_to(lines, next_row)?;
        }
        found.failure.map_or(Ok(()), Err)?;
        merges.extend(found.merges);
    }
    Ok(merges)
}

#[derive(Clone)]
struct Sheet {
    context: Arc<Context>,
    /// They are made when its parser begins.
    nodes: Option<Nodes>,
    merges: NodeId,
    run: Run,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Document,
    Sheet,
    Rows,
    Row,
    Cell,
    /// A string within its cell, or one of its runs.
    String,
    Text,
    Merges,
    Merge,
    Other,
}

impl Sheet {
    fn nodes(&self) -> Nodes {
        self.nodes.expect("the parser has begun")
    }
}

impl Vocabulary for Sheet {
    type Meaning = Place;

    fn begin(&mut self, spans: &mut Spans) -> Asked<Place> {
        let cell = spans.child(NodeId::ROOT, "c", Style::TEXT)?;
        self.nodes = Some(Nodes {
            row_number: spans.child(NodeId::ROOT, "@r", Style::TEXT)?,
            cell,
            address: spans.child(cell, "@r", Style::TEXT)?,
            style: spans.child(cell, "@s", Style::TEXT)?,
            cell_type: spans.child(cell, "@t", Style::TEXT)?,
            value: spans.child(cell, "v", Style::TEXT)?,
            formula: spans.child(cell, "f", Style::TEXT)?,
            string: TextNodes::under(cell, spans)?,
        });
        self.merges = spans.child(NodeId::SCRATCH, "@ref", Style::TEXT)?;
        Ok(Place::Document)
    }

    fn element(&mut self, parent: Place, tag: &Tag, _: &mut Spans) -> Asked<Role<Place>> {
        let nodes = self.nodes();
        Ok(match (parent, local_name(tag.name)) {
            (Place::Document, _) => Role::container(Place::Sheet),
            (Place::Sheet, "sheetData") => Role::container(Place::Rows),
            (Place::Rows, "row") => {
                let role = Role::spanning(Place::Row, NodeId::ROOT, Kind::OBJECT);
                Role { whole: true, starts_record: true, ..role }
            }
            (Place::Row, "c") => Role::spanning(Place::Cell, nodes.cell, Kind::OBJECT),
            (Place::Cell, "v") => Role::value(Place::Other, nodes.value),
            (Place::Cell, "f") => Role::value(Place::Other, nodes.formula),
            (Place::Cell, "is") | (Place::String, "r") => Role::container(Place::String),
            (Place::String, "t") => Role::value(Place::Text, nodes.string.text),
            (Place::Sheet, "mergeCells") => Role::container(Place::Merges),
            (Place::Merges, "mergeCell") => {
                Role { whole: true, mark: Some(0), ..Role::container(Place::Merge) }
            }
            _ => Role::container(Place::Other),
        })
    }

    fn attribute(&mut self, role: &Role<Place>, name: &str, _: &mut Spans) -> Asked<NodeId> {
        let nodes = self.nodes();
        Ok(match (role.meaning, name) {
            (Place::Row, "r") => nodes.row_number,
            (Place::Cell, "r") => nodes.address,
            (Place::Cell, "s") => nodes.style,
            (Place::Cell, "t") => nodes.cell_type,
            (Place::Text, "xml:space") => nodes.string.space,
            (Place::Merge, "ref") => self.merges,
            _ => NodeId::SKIP,
        })
    }
}

/// What one morsel holds.
#[derive(Default)]
struct Found {
    rows: Option<Rows>,
    merges: Vec<Dimensions>,
    /// What is wrong with the cell after those.
    failure: Option<Error>,
}

impl Outliner for Sheet {
    type Found = Found;

    fn add_block(
        &self,
        found: &mut Found,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark> {
        let mut add = || {
            let rows = found.rows.get_or_insert_with(|| Rows::new(&self.run));
            let text = BlockText { bytes: block.bytes, entities };
            rows.add(&self.context, self.nodes(), text, spans)?;
            for merge in spans.entries(self.merges) {
                found.merges.push(range_of(&block.bytes[merge.range()])?);
            }
            Ok(())
        };
        if found.failure.is_none() {
            found.failure = add().err();
        }
        ControlFlow::Continue(())
    }
}

/// Of `A1:B2`, or of `A1`.
fn range_of(written: &[u8]) -> Result<Dimensions> {
    let mut corners = written.split(|byte| *byte == b':').map(place_of);
    match (corners.next(), corners.next()) {
        (Some(Some(start)), None) => Ok(Dimensions { start, end: start }),
        (Some(Some(start)), Some(Some(end))) => Ok(Dimensions { start, end }),
        _ => {
            Err(unreadable(format!("{:?} is no range of cells", String::from_utf8_lossy(written))))
        }
    }
}
