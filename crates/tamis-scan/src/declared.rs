//! Paths whose shape and types a schema fixes, where others take them from the data.

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::{Conversion, Target};
use tamis_run::Error;

use crate::assemble::{ABSENT, Assembler};
use crate::{ColumnSpec, Kind, NodeId, Pick, Reading, Shape, Spans, vector};

pub struct DeclaredShape {
    pub shape: Shape,
    /// The input can have no other paths, so there is nothing to survey.
    pub is_closed: bool,
}

/// A path whose text has to fit a type.
pub(crate) struct TypedPath {
    node: NodeId,
    kinds: Kind,
    conversion: Conversion,
}

/// Adds those of these columns' paths that are read.
pub(crate) fn typed_paths(
    spans: &Spans,
    owner: NodeId,
    columns: &[ColumnSpec],
    found: &mut Vec<TypedPath>,
) {
    for column in columns {
        let node =
            if column.pick == Pick::Own { Some(owner) } else { spans.find(owner, &column.key) };
        match (node.filter(|node| spans.nodes[node.index()].wanted), &column.reading) {
            (Some(node), Reading::Declared(kinds, conversion)) => {
                found.push(TypedPath { node, kinds: *kinds, conversion: (**conversion).clone() });
            }
            (Some(node), Reading::Struct(members)) => typed_paths(spans, node, members, found),
            _ => {}
        }
    }
}

/// Takes their declared types from those values of the column `name` that the user wants as text,
/// by asking for the type `to`.
pub(crate) fn keep_as_text(columns: &mut [ColumnSpec], name: &str, to: &DataType) {
    for column in columns.iter_mut().filter(|column| column.name == name) {
        keep_text_in(&mut column.reading, to);
    }
}

fn keep_text_in(reading: &mut Reading, to: &DataType) {
    if let DataType::List(item) = to {
        return keep_text_in(reading, item.data_type());
    }
    match (&mut *reading, to) {
        (Reading::Struct(members), DataType::Struct(fields)) => {
            for field in fields.iter() {
                keep_as_text(members, field.name(), field.data_type());
            }
        }
        (Reading::Struct(members), _) => {
            for own_text in members.iter_mut().filter(|member| member.pick == Pick::Own) {
                keep_text_in(&mut own_text.reading, to);
            }
        }
        (Reading::Declared(kinds, _), _) if Target::Exact(to.clone()).is_text() => {
            let kinds = *kinds;
            *reading = Reading::Text(kinds, None);
        }
        _ => {}
    }
}

/// A value that does not fit its type.
struct Misfit {
    record: usize,
    /// Where it is in the block.
    at: usize,
    error: Error,
}

impl Assembler<'_, '_> {
    /// Converts the block's typed paths, and makes bad records of those with a value that fails.
    pub(crate) fn convert_declared(&mut self) {
        let mut misfits = self.convert_all();
        if misfits.is_empty() {
            return;
        }
        misfits.sort_by_key(|misfit| (misfit.record, misfit.at));
        misfits.dedup_by_key(|misfit| misfit.record);
        let block = &mut *self.block;
        for Misfit { record, at, error } in &misfits {
            let entry = block.spans.records()[*record];
            let range = entry.range();
            let lines = vector::line_ends(block.level, block.buffer, range.start, *at);
            let mut error = error.clone().at_line(lines);
            // Its other fragments have gone out, or will.
            if entry.kind.has(Kind::OPEN | Kind::CONTINUED) {
                error = error.past_limit();
            }
            block.spans.bad.push((range, error));
        }
        block.spans.remove_bad(&Vec::from_iter(misfits.iter().map(|misfit| misfit.record)));
        self.convert_all();
    }

    fn convert_all(&mut self) -> Vec<Misfit> {
        self.scratch.converted.clear();
        let mut misfits = Vec::new();
        for TypedPath { node, kinds, conversion } in &self.setting.typed_paths {
            if self.block.spans.entries(*node).is_empty() {
                continue;
            }
            let (array, failures) = conversion.read_xsd_text(self.texts_of(*node, None, *kinds));
            self.scratch.converted.insert(*node, array);
            let spans = &*self.block.spans;
            for failure in failures {
                let (mut place, mut names) = ((*node, failure.row), Vec::new());
                let value = spans.entries(*node)[failure.row];
                while place.0 != NodeId::ROOT {
                    names.insert(0, spans.key(place.0).trim_start_matches('@'));
                    place = (spans.parent(place.0), spans.entries(place.0)[place.1].owner as usize);
                }
                let start =
                    if value.kind.has(Kind::SIDE) { spans.records()[place.1] } else { value };
                let mut error = Error::from(failure).in_column(names.join("."));
                // The usual hints are about options of a cast, of which only the zone applies here.
                error
                    .hint
                    .take_if(|hint| hint.remedies().iter().all(|own| own.option != "time_zone"));
                error.hint.get_or_insert_with(|| {
                    phrase!["a text type in ", Remedy::option("schema"), " reads it as it is"]
                });
                misfits.push(Misfit { record: place.1, at: start.start as usize, error });
            }
        }
        misfits
    }

    /// Some of the values that [`Self::convert_declared`] has made.
    pub(crate) fn converted(
        &self,
        node: NodeId,
        rows: Option<&[u32]>,
        to: &Conversion,
    ) -> ArrayRef {
        match (self.scratch.converted.get(&node), rows) {
            (None, _) => new_null_array(&to.to, self.count(node, rows)),
            (Some(all), None) => all.clone(),
            (Some(all), Some(rows)) => {
                let places =
                    UInt32Array::from_iter(rows.iter().map(|at| (*at != ABSENT).then_some(*at)));
                take(all, &places, None).expect("occurrences of this path")
            }
        }
    }
}
