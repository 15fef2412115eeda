//! Reads a stretch of a document one cache-sized block at a time, and has each parsed.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use tamis_io::{Document, ReadAt};
use tamis_run::sizes::BATCH_BYTES;
use tamis_run::{Column, Error, Result, Run};

use crate::vector::{self, PADDING, Stops};
use crate::{Block, Dialect, MAX_RECORD_BYTES, Malformed, Parsed, Parser, Spans, State};

const BLOCK_BYTES: usize = 256 << 10;
const HUGE_BLOCK: usize = 16 << 20;
/// How far past its stop a run reads at first, to finish its last record.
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

/// What a run is to read.
#[derive(Debug, Clone)]
pub(crate) struct Stretch {
    pub from: u64,
    /// The run ends before the first record that starts here or later.
    pub stop: u64,
    pub state: State,
    /// `from` is a guess, so an error or a huge record more likely means that it was wrong.
    pub speculative: bool,
    pub most_records: Option<u64>,
}

/// Where a run ended. Positions, also the error's, are counted from its start.
#[derive(Debug, Clone, Default)]
pub(crate) struct End {
    pub offset: u64,
    pub state: State,
    pub position: Position,
    pub records: u64,
    pub skipped: u64,
    /// How many of the records are bad, and the first of those.
    pub bad: (u64, Option<Error>),
    pub plain_bytes: u64,
    /// About how much its rows take beside their text.
    pub bytes_held: usize,
    /// A record starts at `offset`.
    pub reached_stop: bool,
    pub is_end_of_document: bool,
    /// What stopped the run, and where.
    pub error: Option<(Error, u64)>,
}

/// A block, with the spans that its parser found.
pub struct ParsedBlock<'a> {
    /// The block and its padding, then room for decoded values.
    pub(crate) buffer: &'a mut Vec<u8>,
    pub(crate) len: usize,
    pub spans: &'a mut Spans,
    /// Where the block starts in the document.
    pub offset: u64,
    /// Since the start of the run.
    pub(crate) lines: u64,
    pub(crate) first_record: u64,
    pub(crate) level: Level,
}

impl ParsedBlock<'_> {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

/// A parser with its buffer, kept from run to run.
pub(crate) struct BlockReader {
    pub parser: Box<dyn Parser>,
    pub spans: Spans,
    /// If rows are built of the spans, what each gains. A run then ends early if they grow large.
    pub bytes_added_to_rows: Option<usize>,
    buffer: Vec<u8>,
    stops: Vec<[u8; 8]>,
    dialect: Arc<dyn Dialect>,
    block_bytes: usize,
    level: Level,
    run: Run,
}

/// Parses a document on this thread until `visit` says no, for a format that has to look before
/// it reads.
pub fn read_blocks(
    document: &Document,
    dialect: Arc<dyn Dialect>,
    run: &Run,
    mut visit: impl FnMut(&mut ParsedBlock) -> Result<bool>,
) -> Result<()> {
    let (bytes, start) = (document.open()?, dialect.start());
    let mut reader = BlockReader::new(dialect, Spans::default(), run)?;
    let stretch = Stretch {
        from: start.offset,
        stop: u64::MAX,
        state: start.state,
        speculative: false,
        most_records: None,
    };
    let end = reader.read(&*bytes, &stretch, &mut |block| {
        bytes.release(block.offset);
        visit(block)
    });
    end.error.map_or(Ok(()), |(mut error, _)| {
        Position { lines: start.lines, bytes: 0 }.place(&mut error);
        Err(error.in_file(document.name()))
    })
}

impl BlockReader {
    pub(crate) fn new(dialect: Arc<dyn Dialect>, mut spans: Spans, run: &Run) -> Result<Self> {
        let (parser, tuning) = (Arc::clone(&dialect).parser(&mut spans)?, &run.options().tuning);
        // Each column that is read costs a little per block, so wide records get more in one.
        let columns = spans.nodes.iter().filter(|node| node.wanted).count();
        let for_width = match columns {
            ..=256 => (columns << 13).clamp(BLOCK_BYTES, 768 << 10),
            // Spans take more cache than the ends of fields do.
            _ if !dialect.has_fixed_columns() => (columns << 9).clamp(768 << 10, HUGE_BLOCK / 2),
            _ => (columns * 1100).clamp(4 << 20, HUGE_BLOCK / 2),
        };
        let (block_bytes, level) = (tuning.block_size.unwrap_or(for_width), vector::level(tuning));
        Ok(Self {
            parser,
            spans,
            bytes_added_to_rows: None,
            buffer: Vec::new(),
            stops: Vec::new(),
            dialect,
            block_bytes,
            level,
            run: run.clone(),
        })
    }

    /// Reads up to `wanted` bytes at `offset`, and says how many and whether they are the last.
    fn fill(&mut self, bytes: &dyn ReadAt, offset: u64, wanted: usize) -> Result<(usize, bool)> {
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
        Ok((len, len < wanted || Some(len) == left))
    }

    /// Where the first record in `from..stop` seems to start.
    pub(crate) fn guess(&mut self, bytes: &dyn ReadAt, mut from: u64, stop: u64) -> Option<u64> {
        const BEHIND: u64 = 256;
        let mut step = OVERSHOOT;
        while from < stop {
            let behind = from.min(BEHIND);
            let (len, is_last) =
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
        visit: &mut dyn FnMut(&mut ParsedBlock) -> Result<bool>,
    ) -> End {
        self.parser.restore(&stretch.state, &mut self.spans);
        let mut end = End { offset: stretch.from, ..End::default() };
        if let Err(error) = self.read_until_stop(bytes, stretch, &mut end, visit) {
            end.error = Some((error, end.offset));
        }
        if self.buffer.len() > HUGE_BLOCK {
            (self.buffer, self.stops) = Default::default();
        }
        End { state: self.parser.state(), ..end }
    }

    fn read_until_stop(
        &mut self,
        bytes: &dyn ReadAt,
        stretch: &Stretch,
        end: &mut End,
        visit: &mut dyn FnMut(&mut ParsedBlock) -> Result<bool>,
    ) -> Result<()> {
        // A run that finds no record must still end, so that what it read can be let go.
        let give_up_at = stretch.stop.saturating_add(4 << 20);
        let mut needed = 0;
        loop {
            self.run.check()?;
            let stop =
                usize::try_from(stretch.stop.saturating_sub(end.offset)).unwrap_or(usize::MAX);
            let reach = stop.saturating_add(OVERSHOOT);
            let wanted = self.block_bytes.min(reach).max(needed);
            let (read, is_last) = self.fill(bytes, end.offset, wanted)?;
            let (len, line_ends, unreadable) = self.check(read, is_last);
            let is_last = is_last && unreadable.is_none();

            self.spans.clear();
            let plain = self.run.options().tuning.plain_parser;
            let block = Block {
                bytes: &self.buffer,
                len,
                stops: Stops(&self.stops),
                offset: end.offset,
                stop,
                is_last,
                level: self.level,
                plain,
            };
            let (parsed, held) = match needed > HUGE_BLOCK
                && !is_last
                && !self.holds_a_record(&block)?
            {
                true => (Parsed::default(), 0),
                false => parse(&mut *self.parser, block, &mut self.spans, self.bytes_added_to_rows),
            };
            end.bytes_held += held;
            let room = stretch.most_records.map(|most| most - end.records);
            let found = |spans: &Spans| (spans.records().len() + spans.bad.len()) as u64;
            let is_full = room.is_some_and(|room| found(&self.spans) >= room);
            if let Some(room) = room.filter(|_| is_full) {
                self.spans.keep_first(room as usize);
            }
            let malformed =
                parsed.malformed.or(unreadable).filter(|_| !is_full && !parsed.reached_stop);
            end.error = malformed.map(|malformed| self.locate(malformed, end, len));
            let unconsumed = vector::line_ends(self.level, &self.buffer, parsed.consumed, len);
            let passed = self.position_of(parsed.consumed, line_ends - unconsumed);
            let (records, skipped) = (found(&self.spans), self.spans.skipped.len() as u64);

            end.bad.0 += self.spans.bad.len() as u64;
            if let (None, Some((range, error))) = (&end.bad.1, self.spans.bad.first()) {
                let lines = vector::line_ends(self.level, &self.buffer, 0, range.start);
                end.bad.1 = Some(error.clone().at_line(end.position.lines + lines + 1));
            }

            let (buffer, spans, level) = (&mut self.buffer, &mut self.spans, self.level);
            let (offset, lines, first_record) = (end.offset, end.position.lines, end.records);
            let go_on =
                visit(&mut ParsedBlock { buffer, len, spans, offset, lines, first_record, level })?;
            end.offset += parsed.consumed as u64;
            end.position = end.position.then(passed);
            end.records += records;
            end.skipped += skipped;
            end.plain_bytes += parsed.plain_bytes.min(parsed.consumed) as u64;
            end.reached_stop = parsed.reached_stop;
            end.is_end_of_document =
                is_last && !parsed.reached_stop && !is_full && end.error.is_none();
            if !go_on
                || is_full
                || is_last
                || parsed.reached_stop
                || end.error.is_some()
                || end.offset >= give_up_at
                || end.bytes_held > most_bytes_held((end.offset - stretch.from) as usize)
            {
                return Ok(());
            }
            needed = if parsed.consumed == 0 { self.grown(wanted, stretch, end)? } else { 0 };
        }
    }

    /// Whether parsing `block` would get anywhere, found without keeping a span for each value.
    fn holds_a_record(&self, block: &Block) -> Result<bool> {
        let line_end = || memchr::memchr2(b'\n', b'\r', block.text());
        if self.dialect.has_a_record_a_line() && line_end().is_none() {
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
        let too_long = Malformed::new(0, "a record is longer than the limit of 256 MiB");
        let hint = match self.dialect.has_fixed_columns() {
            true => "look for a quote that is never closed",
            false => "row_tag= or records= can choose smaller records",
        };
        Err(self.locate(too_long.hint(hint), end, tried).0)
    }

    /// Pads the readable part of what was read, and returns its length, its line ends, and what
    /// is wrong with the byte after it.
    fn check(&mut self, read: usize, is_last: bool) -> (usize, u64, Option<Malformed>) {
        let mut len = read - usize::from(!is_last && self.buffer[..read].ends_with(b"\r"));
        self.buffer[len..len + PADDING].fill(0);
        let census = self.census(len);
        let (text, mut problem) = (&self.buffer[..len], None);
        if census
            .non_ascii
            .iter()
            .any(|part| simdutf8::basic::from_utf8(&text[part.clone()]).is_err())
        {
            let cut = simdutf8::compat::from_utf8(text).err();
            len = cut.map_or(len, |cut| cut.valid_up_to());
            problem = (is_last || cut.is_some_and(|cut| cut.error_len().is_some())).then(|| {
                Malformed::new(
                    len,
                    "the text is not valid UTF-8, or not in the encoding that it is said to be",
                )
                .hint("pass its encoding, such as encoding=\"cp1252\"")
            });
        }
        if let Some(at) =
            self.dialect.forbids_controls().then(|| forbidden(&text[..len], &census)).flatten()
        {
            (len, problem) =
                (at, Some(Malformed::new(at, "a control character is not allowed here")));
        }
        if len == text.len() {
            return (len, census.line_ends, problem);
        }
        self.buffer[len..len + PADDING].fill(0);
        (len, self.census(len).line_ends, problem)
    }

    fn census(&mut self, len: usize) -> vector::Census {
        match self.dialect.stop_bytes() {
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

    fn locate(
        &self,
        Malformed { at, mut error }: Malformed,
        end: &End,
        len: usize,
    ) -> (Error, u64) {
        let at = at.min(len);
        let within = self.position_of(at, vector::line_ends(self.level, &self.buffer, 0, at));
        let position = end.position.then(within);
        error.line = Some(position.lines + 1);
        error.column.get_or_insert(Column::Position(position.bytes + 1));
        (error.quoting_text(), end.offset + at as u64)
    }
}

/// How much the rows of so much input may take. Those of a dense table are within this.
fn most_bytes_held(input: usize) -> usize {
    (2 * BATCH_BYTES).max(8 * input)
}

/// Parses the block, or as much of it as makes rows of a bounded size, and says what they take.
fn parse(
    parser: &mut dyn Parser,
    mut block: Block,
    spans: &mut Spans,
    bytes_added_to_rows: Option<usize>,
) -> (Parsed, usize) {
    let Some(added) = bytes_added_to_rows else { return (parser.parse(&block, spans), 0) };
    let start = parser.state();
    loop {
        let parsed = parser.parse(&block, spans);
        let (records, most) = (spans.records(), most_bytes_held(parsed.consumed));
        let held = spans.bytes_as_arrays() + added * records.len();
        let fitting = (records.len() * (most / 2) / held.max(1)).max(1);
        match records.get(fitting).map(|first_left| first_left.start as usize) {
            Some(stop) if held > most && stop < block.stop => block.stop = stop,
            _ => return (parsed, held),
        }
        spans.clear();
        parser.restore(&start, spans);
    }
}

/// The first character that XML does not allow: a control, U+FFFE or U+FFFF.
fn forbidden(text: &[u8], census: &vector::Census) -> Option<usize> {
    let is_control = |byte: &u8| *byte < 0x20 && !matches!(byte, b'\t' | b'\n' | b'\r');
    let control = census.controls.then(|| text.iter().position(is_control)).flatten();
    let is_non_character =
        |at: &usize| matches!(text.get(at + 1..at + 3), Some([0xbf, 0xbe | 0xbf]));
    let leads = |part: &Range<usize>| {
        let start = part.start.min(text.len());
        memchr::memchr_iter(0xef, &text[start..part.end.min(text.len())]).map(move |at| start + at)
    };
    let other = census.non_ascii.iter().flat_map(leads).find(is_non_character);
    control.into_iter().chain(other).min()
}
