//! Builds Arrow arrays from spans, for any format and any nesting.

mod maps;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray, NullArray, StringArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::Field;
use fearless_simd::dispatch;
use tamis_error::{Remedy, phrase};
use tamis_expr::Failure;
use tamis_expr::text::{Span, Texts};
use tamis_run::Error;
use tamis_run::steps::{Columns, Selection};

use crate::blocks::{BlockPart, ParsedBlock};
use crate::columns::{self, ColumnSpec, Pick, Reading};
use crate::declared::TypedPath;
use crate::null_words::blank_out;
use crate::vector::PADDING;
use crate::{Content, Dialect, Entry, FieldColumn, Kind, NodeId, NullWords, Spans};

/// Stands for an occurrence that is not there.
pub(crate) const ABSENT: u32 = u32::MAX;

/// Where a walk down the paths has got to.
struct Picked {
    node: NodeId,
    /// One for each row of the array being built; None if they have their owners' numbers.
    occurrences: Option<Vec<u32>>,
}

impl Picked {
    fn or<'a>(&'a self, rows: Selection<'a>) -> Selection<'a> {
        self.occurrences.as_deref().or(rows)
    }
}

/// Buffers that outlive a block.
#[derive(Default)]
pub(crate) struct Scratch {
    spans: Vec<Span>,
    decoded: Decoded,
    /// All the values of the block's typed paths.
    pub converted: foldhash::HashMap<NodeId, ArrayRef>,
}

/// The values of one column that are not in the block as they stand.
#[derive(Default)]
pub(crate) struct Decoded {
    bytes: Vec<u8>,
    /// Where they will be placed in the block's buffer: after its padding.
    start: usize,
}

impl Decoded {
    /// Adds the text that `write` appends, and returns where it will be.
    #[inline]
    pub(crate) fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let before = self.bytes.len();
        write(&mut self.bytes);
        self.span(before, self.bytes.len() - before)
    }

    #[inline]
    fn span(&self, offset: usize, len: usize) -> Span {
        let start = if len == 0 { 0 } else { self.start + offset };
        Span::new(start as u32, len as u32)
    }

    fn place_in(&self, buffer: &mut Vec<u8>) {
        if !self.bytes.is_empty() {
            let end = self.start + self.bytes.len();
            buffer.resize(buffer.len().max(end + PADDING), 0);
            buffer[self.start..end].copy_from_slice(&self.bytes);
        }
    }
}

/// What stays the same for every block that one parser reads.
pub(crate) struct Setting {
    pub dialect: Arc<dyn Dialect>,
    pub null_values: Vec<String>,
    pub null_words: NullWords,
    /// For each input slot, the columns from the record down to it.
    pub paths: Vec<Vec<ColumnSpec>>,
    pub typed_paths: Vec<TypedPath>,
    /// See [`crate::TextFormat::makes_fragments`].
    pub makes_fragments: bool,
}

pub(crate) struct Assembler<'a, 'b> {
    pub block: &'a mut ParsedBlock<'b>,
    pub setting: &'a Setting,
    pub scratch: &'a mut Scratch,
    /// The first value that did not convert to the type which the facts gave its column.
    pub misfit: Option<Error>,
}

impl Columns for Assembler<'_, '_> {
    fn array(&mut self, slot: usize, rows: Selection) -> ArrayRef {
        let (column, owners) = self.descend(slot, rows);
        self.column(column, owners.node, owners.or(rows))
    }

    fn texts(&mut self, slot: usize, rows: Selection) -> Option<Texts<'_>> {
        let column = self.setting.paths[slot].last()?;
        let (Reading::Text(kinds, None) | Reading::AsWritten(kinds, _), false) =
            (&column.reading, column.pick == Pick::All)
        else {
            return None;
        };
        let (column, owners) = self.descend(slot, rows);
        let rows = owners.or(rows);
        let picked = self.pick(column, owners.node, rows);
        Some(self.texts_of(picked.node, picked.or(rows), *kinds))
    }
}

impl<'a> Assembler<'a, '_> {
    fn spans(&self) -> &Spans {
        self.block.spans
    }

    /// A slot's column, and the occurrences that own it.
    fn descend(&self, slot: usize, rows: Selection) -> (&'a ColumnSpec, Picked) {
        let (last, structs) = self.setting.paths[slot].split_last().expect("an input slot");
        let mut owners = Picked { node: NodeId::ROOT, occurrences: None };
        for column in structs {
            let Picked { node, occurrences } = self.pick(column, owners.node, owners.or(rows));
            owners = Picked { node, occurrences: occurrences.or(owners.occurrences) };
        }
        (last, owners)
    }

    pub(crate) fn count(&self, node: NodeId, rows: Selection) -> usize {
        rows.map_or(self.spans().entries(node).len(), <[u32]>::len)
    }

    /// The column's path, and its occurrence in each owner.
    fn pick(&self, column: &ColumnSpec, owner: NodeId, owners: Selection) -> Picked {
        let spans = self.spans();
        if column.pick == Pick::Own {
            return Picked { node: owner, occurrences: None };
        }
        let node = spans.find(owner, &column.key).unwrap_or(NodeId::SKIP);
        let dense = spans.nodes.get(node.index()).is_some_and(|node| node.dense);
        if dense && matches!(column.pick, Pick::Last | Pick::Nth(0)) {
            return Picked { node, occurrences: None };
        }
        let mut by_owner = vec![ABSENT; spans.entries(owner).len()];
        let (mut previous, mut nth) = (ABSENT, 0);
        for (index, entry) in spans.entries(node).iter().enumerate() {
            nth = if entry.owner == previous { nth + 1 } else { 0 };
            previous = entry.owner;
            if column.pick == Pick::Last || column.pick == Pick::Nth(nth) {
                by_owner[entry.owner as usize] = index as u32;
            }
        }
        let of = |owner: &u32| by_owner.get(*owner as usize).copied().unwrap_or(ABSENT);
        let occurrences = match owners {
            Some(owners) => owners.iter().map(of).collect(),
            None => by_owner,
        };
        Picked { node, occurrences: Some(occurrences) }
    }

    fn column(&mut self, column: &ColumnSpec, owner: NodeId, owners: Selection) -> ArrayRef {
        match (&column.reading, column.pick) {
            (Reading::FileName, _) if let Some(sheet) = self.setting.dialect.sheet() => {
                Arc::new(StringArray::new_repeated(&sheet.workbook, self.count(owner, owners)))
            }
            (Reading::SheetName, _) => {
                let name = self.setting.dialect.sheet().map_or("", |sheet| &sheet.name);
                Arc::new(StringArray::new_repeated(name, self.count(owner, owners)))
            }
            (Reading::FileName, _) => Arc::new(match self.block.parts {
                [only] => StringArray::new_repeated(&only.file.name, self.count(owner, owners)),
                _ => StringArray::from_iter_values(self.parts_of(owners).map(|of| &of.file.name)),
            }),
            (Reading::RowNumber, _) => {
                let numbers = self.record_numbers(owners).into_iter().zip(self.parts_of(owners));
                let in_file =
                    numbers.map(|(number, part)| (number - part.records_before) as i64 + 1);
                Arc::new(Int64Array::from_iter_values(in_file))
            }
            (Reading::Partition(partition, own), _) => {
                let files = match self.block.parts {
                    [only] => vec![only.file.index as u32; self.count(owner, owners)],
                    _ => self.parts_of(owners).map(|of| of.file.index as u32).collect(),
                };
                let own = own.as_ref().map(|own| self.column(own, owner, owners));
                let rows = files.len();
                partition.column(&files.into(), own.as_ref()).unwrap_or_else(|contradiction| {
                    self.misfit.get_or_insert(contradiction);
                    arrow::array::new_null_array(&column.reading.data_type(), rows)
                })
            }
            (Reading::OpenPath(columns), _) => self.spans().open_paths(columns, owners),
            (reading, Pick::All) => self.list(owner, owners, &column.key, reading, None),
            (reading, _) => {
                let picked = self.pick(column, owner, owners);
                self.values(reading, picked.node, picked.or(owners))
            }
        }
    }

    /// The part of the block that each record is in.
    fn parts_of(&self, rows: Selection) -> impl Iterator<Item = &BlockPart> {
        let starts = gather(self.spans().records(), rows, |record| record.start as usize);
        starts.into_iter().map(|start| self.block.part_at(start.unwrap_or(0)))
    }

    /// The number of each record within the morsel, where bad records count too.
    pub(crate) fn record_numbers(&self, rows: Selection) -> Vec<u64> {
        let (records, bad) = (self.spans().records(), &self.spans().bad);
        let number = |row: usize| {
            let start = records[row].start as usize;
            self.block.first_record
                + (row + bad.partition_point(|(range, _)| range.start < start)) as u64
        };
        match rows {
            Some(rows) => rows.iter().map(|row| number(*row as usize)).collect(),
            None => (0..records.len()).map(number).collect(),
        }
    }

    fn values(&mut self, reading: &Reading, node: NodeId, rows: Selection) -> ArrayRef {
        match reading {
            Reading::Text(kinds, None) | Reading::AsWritten(kinds, _) => {
                Arc::new(self.texts_of(node, rows, *kinds).to_array())
            }
            Reading::Text(kinds, Some(conversion)) => {
                // The conversion knows the words for null, so they need no pass of their own.
                let kinds = kinds.without(Kind::NULL_WORDS);
                let mut failures = Vec::new();
                let array =
                    conversion.read_text(self.texts_of(node, rows, kinds), &(), &mut failures);
                if let (Some(failure), None) = (failures.into_iter().next(), &self.misfit) {
                    self.misfit = Some(self.misfit_in(node, failure));
                }
                array
            }
            Reading::Declared(_, conversion) => self.converted(node, rows, conversion),
            Reading::JsonText { quote_len } => {
                let side = self.place_side(node);
                let spans = gather(self.spans().entries(node), rows, |entry| {
                    let quotes = if entry.kind.has(Kind::TEXT) { *quote_len } else { 0 };
                    let start = entry.start + if entry.kind.has(Kind::SIDE) { side } else { 0 };
                    let span = Span::new(start - quotes, entry.len + 2 * quotes);
                    if entry.kind == Kind::NULL { Span::NULL } else { span }
                });
                let spans: Vec<_> =
                    spans.into_iter().map(|span| span.unwrap_or(Span::NULL)).collect();
                Arc::new(Texts { bytes: self.block.buffer, spans: &spans }.to_array())
            }
            Reading::Struct(members) => {
                let arrays = members.iter().map(|member| self.column(member, node, rows)).collect();
                let nulls = self.validity(node, rows, Kind::OBJECT | Kind::TEXT);
                let (fields, len) = (columns::fields(members), self.count(node, rows));
                Arc::new(
                    StructArray::try_new_with_length(fields, arrays, nulls, len)
                        .expect("one length"),
                )
            }
            Reading::Items(item) => {
                let nulls = self.validity(node, rows, Kind::ARRAY);
                self.list(node, rows, Spans::ITEMS, item, Some(nulls))
            }
            Reading::Map(values, repeats) => self.map(node, rows, values, *repeats),
            _ => Arc::new(NullArray::new(self.count(node, rows))),
        }
    }

    /// Copies [`Spans::side`] into the block's buffer if `node` needs it, and says where it starts.
    fn place_side(&mut self, node: NodeId) -> u32 {
        let (spans, decoded) = (&*self.block.spans, &mut self.scratch.decoded);
        decoded.start = self.block.len + PADDING;
        if spans.nodes.get(node.index()).is_some_and(|node| node.kinds.has(Kind::SIDE)) {
            decoded.bytes.clone_from(&spans.side);
            decoded.place_in(self.block.buffer);
        }
        decoded.start as u32
    }

    fn misfit_in(&self, mut node: NodeId, failure: Failure) -> Error {
        while [Spans::ITEMS, Spans::VALUES].contains(&&**self.spans().key(node))
            && self.spans().parent(node) != NodeId::ROOT
        {
            node = self.spans().parent(node);
        }
        let mut error = Error::from(failure).in_column(&**self.spans().key(node));
        error.message += ", which is the type that was found for the column";
        error.hint(phrase!["give the column its type with ", Remedy::option("schema")])
    }

    fn validity(&self, node: NodeId, rows: Selection, kinds: Kind) -> Option<NullBuffer> {
        let entries = self.spans().entries(node);
        let is_valid = |at: usize| entries.get(at).is_some_and(|entry| entry.kind.has(kinds));
        let valid = match rows {
            Some(rows) => {
                BooleanBuffer::collect_bool(rows.len(), |row| is_valid(rows[row] as usize))
            }
            None => BooleanBuffer::collect_bool(entries.len(), is_valid),
        };
        Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
    }

    /// Each owner's occurrences of `key`. Without `nulls` of its own, an empty list is null.
    fn list(
        &mut self,
        owner: NodeId,
        owners: Selection,
        key: &str,
        item: &Reading,
        nulls: Option<Option<NullBuffer>>,
    ) -> ArrayRef {
        let node = self.spans().find(owner, key).unwrap_or(NodeId::SKIP);
        let (offsets, items) = self.owned(owner, owners, node);
        let values = self.values(item, node, items.as_deref());
        let filled = || offsets.windows(2).map(|ends| ends[0] < ends[1]).collect::<NullBuffer>();
        let nulls = nulls.unwrap_or_else(|| Some(filled()).filter(|nulls| nulls.null_count() > 0));
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        Arc::new(ListArray::new(field, offsets, values, nulls))
    }

    /// Where each owner's occurrences of `node` start, and which they are unless they are all.
    fn owned(
        &self,
        owner: NodeId,
        owners: Selection,
        node: NodeId,
    ) -> (OffsetBuffer<i32>, Option<Vec<u32>>) {
        let mut offsets = vec![0i32; self.spans().entries(owner).len() + 1];
        // Occurrences are in the order of their owners, so an owner's last one says where it ends.
        for (entry, end) in self.spans().entries(node).iter().zip(1..) {
            offsets[entry.owner as usize + 1] = end;
        }
        let mut end = 0;
        for offset in &mut offsets {
            end = end.max(*offset);
            *offset = end;
        }
        let mut items = None;
        if let Some(owners) = owners {
            let items: &mut Vec<u32> = items.insert(Vec::new());
            let ends = owners.iter().map(|&owner| {
                if owner != ABSENT {
                    items
                        .extend(offsets[owner as usize] as u32..offsets[owner as usize + 1] as u32);
                }
                items.len() as i32
            });
            offsets = [0].into_iter().chain(ends).collect();
        }
        (OffsetBuffer::new(offsets.into()), items)
    }

    /// The decoded keys of a map, to which no word for null applies.
    fn keys_of(&mut self, node: NodeId, rows: Selection) -> StringArray {
        self.find(node, rows, Kind::TEXT);
        Texts { bytes: self.block.buffer, spans: &self.scratch.spans }.to_array()
    }

    /// Leaves the spans of the occurrences' decoded text in the scratch.
    fn find(&mut self, node: NodeId, rows: Selection, kinds: Kind) {
        self.scratch.spans.clear();
        self.scratch.decoded.bytes.clear();
        self.scratch.decoded.start = self.block.len + PADDING;
        match self.spans().nodes.get(node.index()).and_then(|node| node.field) {
            Some(field) => self.find_fields(field, rows),
            None => self.find_entries(node, rows, kinds),
        }
        self.scratch.decoded.place_in(self.block.buffer);
    }

    /// The decoded text of the given occurrences; null for those that are not of `kinds`.
    pub(crate) fn texts_of(&mut self, node: NodeId, rows: Selection, kinds: Kind) -> Texts<'_> {
        self.find(node, rows, kinds);
        let path = self.spans().nodes.get(node.index());
        let keeps_empty = self.setting.null_words == NullWords::Nowhere
            && path.is_some_and(|path| path.field.is_some() || path.style.content == Content::Cell);
        let buffer = &mut *self.block.buffer;
        let spans = &mut self.scratch.spans;
        if keeps_empty {
            spans.iter_mut().filter(|span| span.is_null()).for_each(|span| *span = Span::new(0, 0));
        }
        if kinds.has(Kind::NULL_WORDS) {
            blank_out(buffer, spans, kinds);
        }
        for null in &self.setting.null_values {
            let is_null =
                |span: Span| buffer[span.start()..][..span.len()].trim_ascii() == null.as_bytes();
            spans.iter_mut().filter(|span| is_null(**span)).for_each(|span| *span = Span::NULL);
        }
        Texts { bytes: buffer, spans }
    }

    fn find_entries(&mut self, node: NodeId, rows: Selection, kinds: Kind) {
        let spans = &*self.block.spans;
        let Scratch { spans: out, decoded, .. } = &mut *self.scratch;
        let entries = spans.entries(node);
        let absent = Entry { owner: 0, start: 0, len: 0, kind: Kind::NULL };
        let at = |row: u32| entries.get(row as usize).unwrap_or(&absent);
        let span_of = move |entry: &Entry| {
            let is_wanted = entry.kind.has(kinds);
            if is_wanted { Span::new(entry.start, entry.len) } else { Span::NULL }
        };
        match rows {
            Some(rows) => out.extend(rows.iter().map(|row| span_of(at(*row)))),
            None => {
                out.resize(entries.len(), Span::NULL);
                let pairs = out.iter_mut().zip(entries);
                dispatch!(self.block.level, _ => for (span, entry) in pairs { *span = span_of(entry) });
            }
        }
        let encoded = Kind::ESCAPED | Kind::SIDE;
        if !spans.nodes.get(node.index()).is_some_and(|node| node.kinds.has(encoded)) {
            return;
        }
        // A value from elsewhere may stand in every row, so they all point to one copy.
        if spans.nodes[node.index()].kinds.has(Kind::SIDE) {
            decoded.bytes.extend_from_slice(&spans.side);
        }
        let dialect = &*self.setting.dialect;
        let bytes = self.block.buffer.as_slice();
        for (index, span) in out.iter_mut().enumerate() {
            let entry = at(rows.map_or(index as u32, |rows| rows[index]));
            let Range { start, end } = entry.range();
            if entry.kind.has(Kind::ESCAPED) && entry.kind.has(kinds) {
                let bytes = if entry.kind.has(Kind::SIDE) { spans.side.as_slice() } else { bytes };
                *span = decoded.add(|text| {
                    dialect.decode_padded(&bytes[start..], end - start, entry.kind, text);
                });
            } else if entry.kind.has(Kind::SIDE) && entry.kind.has(kinds) {
                *span = decoded.span(start, end - start);
            }
        }
    }

    fn find_fields(&mut self, field: usize, rows: Selection) {
        let records = self.block.spans.records();
        let fields = &self.block.spans.fields;
        let Scratch { spans, decoded, .. } = &mut *self.scratch;
        fields.find(records, field, rows, spans);
        self.setting.dialect.read_fields(&mut FieldColumn {
            bytes: self.block.buffer.as_slice(),
            spans: spans.as_mut_slice(),
            fields,
            records,
            rows,
            field,
            decoded,
        });
    }
}

fn gather<T>(entries: &[Entry], rows: Selection, of: impl Fn(&Entry) -> T) -> Vec<Option<T>> {
    match rows {
        Some(rows) => rows.iter().map(|row| entries.get(*row as usize).map(&of)).collect(),
        None => entries.iter().map(|entry| Some(of(entry))).collect(),
    }
}
