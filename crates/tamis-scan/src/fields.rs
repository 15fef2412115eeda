//! Delimited records, whose columns are strided views and so need no entry for each value.

use tamis_expr::text::Span;
use tamis_run::steps::Selection;

use crate::Entry;
use crate::assemble::Decoded;

/// The position after each field of a block. A record's `owner` is the index of its first field,
/// and one byte separates a field from the next unless there are `starts`.
#[derive(Debug, Default)]
pub struct Fields {
    pub ends: Vec<u32>,
    /// Empty, or where each field starts.
    pub starts: Vec<u32>,
    /// Record `n` starts at field `n * stride`, for every record.
    pub stride: Option<usize>,
    /// Some field may hold more than its value. This and `escaped` are the parser's notes for
    /// [`crate::Dialect::read_fields`].
    pub has_markup: bool,
    pub escaped: Escaped,
}

impl Fields {
    /// Keeps the first `count` fields.
    pub fn truncate(&mut self, count: usize) {
        self.ends.truncate(count);
        self.starts.truncate(count);
        self.escaped.0.truncate(count / 64 + 1);
        if let Some(bits) = self.escaped.0.get_mut(count / 64) {
            *bits &= crate::vector::low_bits(count % 64);
        }
    }

    /// Adds the fields of a block that now starts `shift` bytes into this one.
    pub(crate) fn append(&mut self, other: &Fields, shift: u32) {
        let first = self.ends.len();
        self.ends.extend(other.ends.iter().map(|end| end + shift));
        self.stride = None;
        self.has_markup |= other.has_markup;
        if !other.escaped.is_empty() {
            let escaped = (0..other.ends.len()).filter(|field| other.escaped.contains(*field));
            escaped.for_each(|field| self.escaped.insert(first + field));
        }
    }

    pub(crate) fn clear(&mut self) {
        self.ends.clear();
        self.starts.clear();
        self.stride = None;
        self.has_markup = false;
        self.escaped.0.clear();
    }

    /// Appends where field number `field` is in each of `rows`. An empty field is null.
    pub(crate) fn find(
        &self,
        records: &[Entry],
        field: usize,
        rows: Selection,
        out: &mut Vec<Span>,
    ) {
        let ends = self.ends.as_slice();
        // A padded record repeats its last end, which makes the length negative.
        let span = |start: u32, end: u32| {
            Span::new(start, end.saturating_sub(start)).null_if(end <= start)
        };
        if !self.starts.is_empty() {
            let of_record = |record: &Entry| {
                let index = record.owner as usize + field;
                span(self.starts[index], ends[index])
            };
            return match rows {
                Some(rows) => out.extend(rows.iter().map(|row| of_record(&records[*row as usize]))),
                None => out.extend(records.iter().map(of_record)),
            };
        }
        let of_record = |record: &Entry| {
            let index = record.owner as usize + field;
            match field {
                0 => span(record.start, ends[index]),
                _ => span(ends[index - 1] + 1, ends[index]),
            }
        };
        match (rows, self.stride) {
            (Some(rows), Some(stride)) if (1..stride).contains(&field) => {
                let between = |after: usize| Span::between(ends[after - 1], ends[after]);
                out.extend(rows.iter().map(|row| between(*row as usize * stride + field)));
            }
            (Some(rows), _) => {
                out.extend(rows.iter().map(|row| of_record(&records[*row as usize])))
            }
            (None, Some(stride)) if (1..stride).contains(&field) => {
                let between = |ends: &[u32]| Span::between(ends[field - 1], ends[field]);
                out.extend(ends[..records.len() * stride].chunks_exact(stride).map(between));
            }
            (None, _) => out.extend(records.iter().map(of_record)),
        }
    }
}

/// The fields that need decoding, as a bit set.
#[derive(Debug, Default)]
pub struct Escaped(Vec<u64>);

impl Escaped {
    #[inline]
    pub fn insert(&mut self, field: usize) {
        if self.0.len() <= field / 64 {
            self.0.resize(field / 64 + 64, 0);
        }
        self.0[field / 64] |= 1 << (field % 64);
    }

    #[inline(always)]
    pub fn contains(&self, field: usize) -> bool {
        self.0.get(field / 64).is_some_and(|bits| bits >> (field % 64) & 1 != 0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// One field of each of a block's selected records, for its dialect to make values of.
pub struct FieldColumn<'a> {
    /// The block, with its padding.
    pub bytes: &'a [u8],
    /// One for each row: at first the whole field, and in the end its value.
    pub spans: &'a mut [Span],
    pub fields: &'a Fields,
    pub(crate) records: &'a [Entry],
    pub(crate) rows: Selection<'a>,
    pub(crate) field: usize,
    pub(crate) decoded: &'a mut Decoded,
}

impl FieldColumn<'_> {
    /// Whether the field of `row` is among [`Fields::escaped`].
    #[inline(always)]
    pub fn is_escaped(&self, row: usize) -> bool {
        let record = &self.records[self.rows.map_or(row, |rows| rows[row] as usize)];
        self.fields.escaped.contains(record.owner as usize + self.field)
    }

    /// Makes the value of `row` the text that `write` appends.
    #[inline]
    pub fn decode(&mut self, row: usize, write: impl FnOnce(&mut Vec<u8>)) {
        self.spans[row] = self.decoded.add(write);
    }
}
