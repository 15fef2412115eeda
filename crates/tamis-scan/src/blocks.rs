//! Reads a stretch of a document one cache-sized block at a time, and has each parsed.

use std::sync::Arc;

use fearless_simd::Level;
use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::ReadAt;
use tamis_run::sizes::BATCH_BYTES;
use tamis_run::{Column, Error, Result, Run};

use crate::vector::{self, BlockCensus, PADDING, Stops};
use crate::{
    Block, Dialect, MAX_RECORD_BYTES, Malformed, Parsed, Parser, Spans, Start, State, Traits,
};

const BLOCK_BYTES: usize = 256 << 10;
const HUGE_BLOCK: usize = 16 << 20;
/// How far past its stop a morsel reads at first, to finish its last record.
const OVERSHOOT: usize = 16 << 10;

/// Line ends passed, and bytes since the last of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Position {
    pub lines: u64,
    pub bytes: u64,
}

impl Position {
    /// `next`, which is counted from here.
    pub(crate) fn then(self, next: Position) -> Position {
        let bytes = if next.lines == 0 { self.bytes + next.bytes } else { next.bytes };
        Position { lines: self.lines + next.lines, bytes }
    }

    /// Turns an error's place from one counted from here into one in the document.
    pub(crate) fn place(self, error: &mut Error) {
        if let (Some(1), Some(Column::Position(column))) = (error.line, &mut error.column) {
            *column += self.bytes;
        }
        error.line = error.line.map(|line| line + self.lines);
    }
}

/// What a morsel is to read.
#[derive(Debug, Clone)]
pub(crate) struct Stretch {
    pub from: u64,
    /// The morsel ends before the first record that starts here or later.
    pub stop: u64,
    pub state: State,
    /// `from` is a guess, so an error or a huge record more likely means that it was wrong.
    pub speculative: bool,
    pub most_records: Option<u64>,
}

impl Stretch {
    /// All of a document.
    pub(crate) fn whole(start: Start) -> Self {
        let Start { offset: from, state, .. } = start;
        Self { from, stop: u64::MAX, state, speculative: false, most_records: None }
    }
}

/// Where a morsel ended. Positions, also the error's, are counted from its start.
#[derive(Debug, Clone, Default)]
pub(crate) struct End {
    pub offset: u64,
    pub state: State,
    pub position: Position,
    pub records: u64,
    pub skipped: u64,
    /// How many of the records are bad.
    pub bad_records: u64,
    pub first_bad: Option<Error>,
    pub plain_bytes: u64,
    /// About how much its rows take beside their text.
    pub bytes_held: usize,
    /// A record starts at `offset`.
    pub reached_stop: bool,
    pub is_end_of_document: bool,
    pub stopped_by: Option<Fatal>,
}

/// An error after which a morsel cannot go on.
#[derive(Debug, Clone)]
pub(crate) struct Fatal {
    pub error: Error,
    /// Where it is in the document.
    pub offset: u64,
}

impl End {
    fn advance(&mut self, progress: Progress) {
        self.offset += progress.bytes;
        self.position = self.position.then(progress.position);
        self.records += progress.records;
        self.skipped += progress.skipped;
        self.plain_bytes += progress.plain_bytes;
    }
}

/// How far one block takes a morsel.
struct Progress {
    bytes: u64,
    position: Position,
    records: u64,
    skipped: u64,
    plain_bytes: u64,
}

/// Bytes that were read into the buffer.
struct Filled {
    len: usize,
    /// The document ends with them.
    is_last: bool,
}

/// The part of those that is whole and allowed characters, and so can be parsed.
struct Checked {
    len: usize,
    is_last: bool,
    line_ends: u64,
    /// What is wrong with the byte after it.
    unreadable: Option<Malformed>,
}

/// A block, with the spans that its parser found.
pub(crate) struct ParsedBlock<'a> {
    /// The block and its padding, then room for decoded values.
    pub buffer: &'a mut Vec<u8>,
    pub len: usize,
    pub spans: &'a mut Spans,
    /// The stretches of documents that it is made of, in order. Only a bundle's block has several.
    pub parts: &'a [BlockPart],
    /// Since the start of the morsel.
    pub first_record: u64,
    pub level: Level,
}

/// Which file of the input a document is.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileLabel {
    pub index: usize,
    pub name: Arc<str>,
}

/// What a block holds of one document.
#[derive(Debug, Clone)]
pub(crate) struct BlockPart {
    pub file: FileLabel,
    /// Where it starts in the block, and in the document.
    pub start: usize,
    pub offset: u64,
    /// The line ends before it, since the start of the morsel or, in a bundle, of the document.
    pub lines: u64,
    /// How many records of the morsel are from earlier documents.
    pub records_before: u64,
}

impl ParsedBlock<'_> {
    /// The number of the part that a place in the block is in.
    pub(crate) fn part_number(&self, at: usize) -> usize {
        self.parts.partition_point(|part| part.start <= at).saturating_sub(1)
    }

    pub(crate) fn part_at(&self, at: usize) -> &BlockPart {
        &self.parts[self.part_number(at)]
    }
}

/// A parser with its buffer, kept from morsel to morsel.
pub(crate) struct BlockReader<P: ?Sized = dyn Parser> {
    pub parser: Box<P>,
    pub spans: Spans,
    /// If rows are built of the spans, what each gains. A morsel then ends early if they grow large.
    pub bytes_added_to_rows: Option<usize>,
    /// The file that is being read.
    pub file: FileLabel,
    buffer: Vec<u8>,
    stops: Vec<[u8; 8]>,
    dialect: Arc<dyn Dialect>,
    traits: Traits,
    block_bytes: usize,
    level: Level,
    is_plain: bool,
}

impl<P: Parser + ?Sized> BlockReader<P> {
    pub(crate) fn new(
        dialect: Arc<dyn Dialect>,
        mut spans: Spans,
        new_parser: impl FnOnce(&mut Spans) -> Result<Box<P>>,
        run: &Run,
    ) -> Result<Self> {
        let traits = dialect.traits();
        spans.many_columns_hint = traits.many_columns_hint;
        let parser = new_parser(&mut spans)?;
        let tuning = &run.options().tuning;
        let block_bytes = tuning.block_size.unwrap_or_else(|| block_bytes_for(&spans));
        spans.longest_whole = spans.longest_whole.max(4 * tuning.block_size.unwrap_or(BLOCK_BYTES));
        Ok(Self {
            parser,
            spans,
            bytes_added_to_rows: None,
            file: FileLabel::default(),
            buffer: Vec::new(),
            stops: Vec::new(),
            dialect,
            traits,
            block_bytes,
            level: tamis_expr::simd::level(),
            is_plain: tuning.plain_parser,
        })
    }

    /// See [`Parser::adopt`].
    pub(crate) fn adopt(&mut self, dialect: &Arc<dyn Dialect>) -> bool {
        let is_adopted = self.parser.adopt(dialect);
        if is_adopted && !Arc::ptr_eq(&self.dialect, dialect) {
            (self.dialect, self.traits) = (Arc::clone(dialect), dialect.traits());
        }
        is_adopted
    }

    pub(crate) fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    /// Reads up to `wanted` bytes at `offset`.
    fn fill(&mut self, bytes: &dyn ReadAt, offset: u64, wanted: usize) -> Result<Filled> {
        let left = bytes
            .len()
            .map(|len| usize::try_from(len.saturating_sub(offset)).unwrap_or(usize::MAX));
        let wanted = wanted.min(left.unwrap_or(usize::MAX));
        if self.buffer.len() < wanted + PADDING {
            // Freed first, and zeroed by the system, so a huge record is not held twice.
            self.buffer = Vec::new();
            self.buffer = vec![0; wanted + PADDING];
        }
        let len = bytes.read_at(offset, &mut self.buffer[..wanted])?;
        Ok(Filled { len, is_last: len < wanted || Some(len) == left })
    }

    /// Where the first record of a stretch seems to start.
    pub(crate) fn guess(&mut self, bytes: &dyn ReadAt, stretch: &Stretch) -> Option<u64> {
        const BEHIND: u64 = 256;
        self.parser.restore(&stretch.state, &mut self.spans);
        let Stretch { mut from, stop, .. } = *stretch;
        let mut step = OVERSHOOT;
        while from < stop {
            let behind = from.min(BEHIND);
            let Filled { len, is_last } =
                self.fill(bytes, from - behind, step + 2 * BEHIND as usize).ok()?;
            if let Some(at) =
                self.parser.guess(&self.buffer[..len], len.min(behind as usize), &mut self.spans)
            {
                return Some(from - behind + at as u64).filter(|start| *start < stop);
            }
            from = if is_last { stop } else { from + step as u64 };
            step = BLOCK_BYTES;
        }
        None
    }

    /// Parses a stretch, showing each block to `visit`, which says whether to go on.
    pub(crate) fn read(
        &mut self,
        bytes: &dyn ReadAt,
        stretch: &Stretch,
        run: &Run,
        visit: &mut dyn FnMut(&mut ParsedBlock) -> Result<bool>,
    ) -> End {
        self.parser.restore(&stretch.state, &mut self.spans);
        let mut end = End { offset: stretch.from, ..End::default() };
        if let Err(error) = self.read_until_stop(bytes, stretch, run, &mut end, visit) {
            end.stopped_by = Some(Fatal { error, offset: end.offset });
        }
        if self.buffer.len() > HUGE_BLOCK {
            self.buffer = Vec::new();
            self.stops = Vec::new();
        }
        End { state: self.parser.state(), ..end }
    }

    fn read_until_stop(
        &mut self,
        bytes: &dyn ReadAt,
        stretch: &Stretch,
        run: &Run,
        end: &mut End,
        visit: &mut dyn FnMut(&mut ParsedBlock) -> Result<bool>,
    ) -> Result<()> {
        // A morsel that finds no record must still end, so that what it read can be let go.
        let give_up_at = stretch.stop.saturating_add(4 << 20);
        let mut needed = 0;
        loop {
            run.check()?;
            let stop =
                usize::try_from(stretch.stop.saturating_sub(end.offset)).unwrap_or(usize::MAX);
            let wanted = self.block_bytes.min(stop.saturating_add(OVERSHOOT)).max(needed);
            let filled = self.fill(bytes, end.offset, wanted)?;
            let mut checked = self.check(filled);
            let mut parsed = self.parse(&checked, stop, needed > HUGE_BLOCK, end)?;

            let is_full = self.keep_wanted_records(stretch, end);
            if !is_full && !parsed.reached_stop {
                let malformed = parsed.malformed.take().or(checked.unreadable.take());
                end.stopped_by =
                    malformed.map(|malformed| self.locate(malformed, end, checked.len));
            }
            self.note_bad_records(end);
            let progress = self.progress(&checked, &parsed);
            let go_on = visit(&mut ParsedBlock {
                buffer: &mut self.buffer,
                len: checked.len,
                spans: &mut self.spans,
                parts: &[BlockPart {
                    file: self.file.clone(),
                    start: 0,
                    offset: end.offset,
                    lines: end.position.lines,
                    records_before: 0,
                }],
                first_record: end.records,
                level: self.level,
            })?;
            end.advance(progress);

            let has_stopped = is_full || parsed.reached_stop || end.stopped_by.is_some();
            end.reached_stop = parsed.reached_stop;
            end.is_end_of_document = checked.is_last && !has_stopped;
            let has_enough = end.offset >= give_up_at
                || end.bytes_held > most_bytes_held((end.offset - stretch.from) as usize);
            if !go_on || checked.is_last || has_stopped || has_enough {
                return Ok(());
            }
            needed = if parsed.consumed == 0 { self.grown(wanted, stretch, end)? } else { 0 };
        }
    }

    /// Fills the spans from the block at the morsel's `end`. If the block `is_huge`, it is first tried
    /// without them, since they could take many times its size.
    fn parse(
        &mut self,
        checked: &Checked,
        stop: usize,
        is_huge: bool,
        end: &mut End,
    ) -> Result<Parsed> {
        self.spans.clear();
        let block = Block {
            bytes: &self.buffer,
            len: checked.len,
            stops: Stops(&self.stops),
            offset: end.offset,
            stop,
            is_last: checked.is_last,
            level: self.level,
            plain: self.is_plain,
        };
        if is_huge && !block.is_last && !self.holds_a_record(&block)? {
            return Ok(Parsed::default());
        }
        let Some(added) = self.bytes_added_to_rows else {
            return Ok(self.parser.parse(&block, &mut self.spans));
        };
        let (parsed, bytes_held) = parse_bounded(&mut *self.parser, block, &mut self.spans, added);
        end.bytes_held += bytes_held;
        Ok(parsed)
    }

    /// The records that start in the block, good and bad.
    fn records(&self) -> u64 {
        let records = self.spans.records();
        let continued = records.first().is_some_and(|first| first.kind.has(crate::Kind::CONTINUED));
        (records.len() - usize::from(continued) + self.spans.bad.len()) as u64
    }

    /// Drops any records past the most that the morsel may have, and says whether it has that many.
    fn keep_wanted_records(&mut self, stretch: &Stretch, end: &End) -> bool {
        let Some(most) = stretch.most_records else { return false };
        let room = most - end.records;
        let is_full = self.records() >= room;
        if is_full {
            self.spans.keep_first(room as usize);
        }
        is_full
    }

    fn note_bad_records(&self, end: &mut End) {
        end.bad_records += self.spans.bad.len() as u64;
        if let (None, Some((range, error))) = (&end.first_bad, self.spans.bad.first()) {
            let lines = vector::line_ends(self.level, &self.buffer, 0, range.start);
            end.first_bad = Some(error.clone().at_line(end.position.lines + lines + 1));
        }
    }

    fn progress(&self, checked: &Checked, parsed: &Parsed) -> Progress {
        let unconsumed = vector::line_ends(self.level, &self.buffer, parsed.consumed, checked.len);
        Progress {
            bytes: parsed.consumed as u64,
            position: self.position_of(parsed.consumed, checked.line_ends - unconsumed),
            records: self.records(),
            skipped: self.spans.skipped.len() as u64,
            plain_bytes: parsed.plain_bytes.min(parsed.consumed) as u64,
        }
    }

    /// Whether parsing `block` would get anywhere, found without keeping a span for each value.
    fn holds_a_record(&self, block: &Block) -> Result<bool> {
        let line_end = || memchr::memchr2(b'\n', b'\r', block.text());
        if self.traits.one_record_a_line && line_end().is_none() {
            return Ok(false);
        }
        let mut spans = Spans::unread();
        let mut parser = Arc::clone(&self.dialect).parser(&mut spans)?;
        parser.restore(&self.parser.state(), &mut spans);
        let parsed = parser.parse(block, &mut spans);
        Ok(parsed.consumed > 0 || parsed.reached_stop || parsed.malformed.is_some())
    }

    /// The next size to try for a record that `tried` bytes did not hold.
    fn grown(&self, tried: usize, stretch: &Stretch, end: &End) -> Result<usize> {
        let limit = if stretch.speculative { 8 << 20 } else { MAX_RECORD_BYTES };
        if tried < limit {
            return Ok(if tried * 32 > limit { limit + OVERSHOOT } else { tried * 4 });
        }
        let too_long = Malformed::past_limit(0, "a record is longer than the limit of 256 MiB");
        Err(self.locate(too_long.maybe_hint(self.traits.long_record_hint), end, tried).error)
    }

    /// Finds the readable part of what was read, and pads it.
    fn check(&mut self, filled: Filled) -> Checked {
        let Filled { len: read, is_last } = filled;
        // A line feed may follow in the next block.
        let whole = read - usize::from(!is_last && self.buffer[..read].ends_with(b"\r"));
        let mut census = self.pad_at(whole);
        let text = &self.buffer[..whole];
        let (mut len, mut unreadable) = valid_utf8(text, &census, is_last);
        if let Err(forbidden) = self.dialect.check_characters(&text[..len], &census) {
            len = forbidden.at;
            unreadable = Some(forbidden);
        }
        if len < whole {
            census = self.pad_at(len);
        }
        let is_last = is_last && unreadable.is_none();
        Checked { len, is_last, line_ends: census.line_ends, unreadable }
    }

    /// Ends the block after `len` bytes, and looks through them.
    fn pad_at(&mut self, len: usize) -> BlockCensus {
        self.buffer[len..len + PADDING].fill(0);
        match self.traits.stop_bytes {
            Some(wanted) => {
                vector::census_and_stops(self.level, &self.buffer, len, wanted, &mut self.stops)
            }
            None => vector::census(self.level, &self.buffer, len),
        }
    }

    fn position_of(&self, at: usize, lines: u64) -> Position {
        let line_end =
            (lines > 0).then(|| memchr::memrchr2(b'\n', b'\r', &self.buffer[..at])).flatten();
        Position { lines, bytes: (at - line_end.map_or(0, |end| end + 1)) as u64 }
    }

    fn locate(&self, Malformed { at, mut error }: Malformed, end: &End, len: usize) -> Fatal {
        let at = at.min(len);
        let within = self.position_of(at, vector::line_ends(self.level, &self.buffer, 0, at));
        let position = end.position.then(within);
        error.line = Some(position.lines + 1);
        error.column.get_or_insert(Column::Position(position.bytes + 1));
        Fatal { error: error.quoting_text(), offset: end.offset + at as u64 }
    }
}

/// Each column that is read costs a little for each block, so wide records get larger blocks.
fn block_bytes_for(spans: &Spans) -> usize {
    let columns = spans.nodes.iter().filter(|node| node.wanted).count();
    if columns <= 256 {
        (columns << 13).clamp(BLOCK_BYTES, 768 << 10)
    } else if spans.nodes.iter().any(|node| node.field.is_some()) {
        (columns * 1100).clamp(4 << 20, HUGE_BLOCK / 2)
    } else {
        // Entries take more cache than the ends of fields do.
        (columns << 9).clamp(768 << 10, HUGE_BLOCK / 2)
    }
}

/// How much of `text` is UTF-8, and what is wrong with the rest, unless that is only the start of
/// a character which the next block will finish.
fn valid_utf8(text: &[u8], census: &BlockCensus, is_last: bool) -> (usize, Option<Malformed>) {
    let mut parts = census.non_ascii.iter().map(|part| &text[part.clone()]);
    if parts.all(|part| simdutf8::basic::from_utf8(part).is_ok()) {
        return (text.len(), None);
    }
    let Err(invalid) = simdutf8::compat::from_utf8(text) else { return (text.len(), None) };
    let len = invalid.valid_up_to();
    if !is_last && invalid.error_len().is_none() {
        return (len, None);
    }
    let message = "the text is not valid UTF-8, or not in the encoding that it is said to be";
    (len, Some(Malformed::new(len, message).hint(encoding_hint())))
}

/// What to do about text that is not UTF-8. Its bytes do not tell which encoding is right.
pub fn encoding_hint() -> Phrase {
    phrase![
        "pass the encoding that it was saved in, since a wrong one garbles letters: shift_jis for \
         Japanese, gb18030 for Chinese, cp1251 for Cyrillic, or a Western European one such as ",
        Remedy::setting("encoding", "cp1252")
    ]
}

/// How much the rows of so much input may take. Those of a dense table are within this.
fn most_bytes_held(input: usize) -> usize {
    (2 * BATCH_BYTES).max(8 * input)
}

/// Parses the block, or as much of it as makes rows of a bounded size, and says what they take.
fn parse_bounded(
    parser: &mut (impl Parser + ?Sized),
    mut block: Block,
    spans: &mut Spans,
    bytes_added_to_rows: usize,
) -> (Parsed, usize) {
    let start = parser.state();
    loop {
        let parsed = parser.parse(&block, spans);
        let (records, most) = (spans.records(), most_bytes_held(parsed.consumed));
        let held = spans.bytes_as_arrays() + bytes_added_to_rows * records.len();
        let fitting = (records.len() * (most / 2) / held.max(1)).max(1);
        match records.get(fitting).map(|first_left| first_left.start as usize) {
            Some(stop) if held > most && stop < block.stop => block.stop = stop,
            _ => return (parsed, held),
        }
        spans.clear();
        parser.restore(&start, spans);
    }
}
