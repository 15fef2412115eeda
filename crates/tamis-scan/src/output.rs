//! Runs the program on each block of a morsel, and gathers the rows into one chunk.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, StringArray, UInt64Array, make_array, new_empty_array,
};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::DataType;
use tamis_expr::Inputs;
use tamis_expr::text::{Span, TextBuilder, Texts};
use tamis_run::steps::{Evaluation, batch_of};
use tamis_run::{Additions, Chunk, Counts, Error, Fault, Origins, Result, Scan, Tracking};

use crate::assemble::Assembler;
use crate::blocks::ParsedBlock;
use crate::{Entry, vector};
use tamis_run::ErrorKind;

enum Builder {
    Text(TextBuilder),
    Arrays(Vec<ArrayRef>),
}

/// Record numbers and lines are counted from the start of the morsel.
pub(crate) struct ChunkBuilder<'a> {
    scan: &'a Scan,
    columns: Vec<Builder>,
    rows: usize,
    faults: Vec<Fault>,
    records: Vec<u64>,
    lines: Vec<u64>,
    /// The files of the tracked rows, and each row's place among them.
    sources: Vec<Arc<str>>,
    source_numbers: Vec<u32>,
    raw: TextBuilder,
}

/// A fault in a block, before it has its line and its text.
struct BadRecord {
    number: u64,
    range: Range<usize>,
    stage: &'static str,
    fatal: bool,
    error: Error,
}

/// Finds the lines of positions that are asked for in ascending order.
#[derive(Default)]
struct Lines {
    part: usize,
    at: usize,
    passed: u64,
}

impl Lines {
    /// The line of the block's first record, if each of the others starts on the next.
    fn of_first_if_even(&mut self, block: &ParsedBlock) -> Option<u64> {
        let (records @ [first, .., last], [_]) = (block.spans.records(), block.parts) else {
            return None;
        };
        let starts_line =
            |record: &Entry| matches!(block.buffer[record.start as usize - 1], b'\n' | b'\r');
        if !records[1..].iter().all(starts_line) {
            return None;
        }
        let (first, last) =
            (self.of(block, first.start as usize), self.of(block, last.start as usize));
        (last - first == records.len() as u64 - 1).then_some(first)
    }

    fn of(&mut self, block: &ParsedBlock, at: usize) -> u64 {
        let part = block.part_number(at);
        if at < self.at || part != self.part {
            *self = Self { part, at: block.parts[part].start, passed: 0 };
        }
        self.passed += vector::line_ends(block.level, block.buffer, self.at, at);
        self.at = at;
        block.parts[part].lines + self.passed + 1
    }
}

impl<'a> ChunkBuilder<'a> {
    pub(crate) fn new(scan: &'a Scan) -> Self {
        let builder = |field: &arrow::datatypes::FieldRef| match field.data_type() {
            DataType::Utf8 => Builder::Text(TextBuilder::default()),
            _ => Builder::Arrays(Vec::new()),
        };
        let columns = scan.program.schema.fields().iter().map(builder).collect();
        Self {
            scan,
            columns,
            rows: 0,
            faults: Vec::new(),
            records: Vec::new(),
            lines: Vec::new(),
            sources: Vec::new(),
            source_numbers: Vec::new(),
            raw: TextBuilder::default(),
        }
    }

    /// Whether a fault has been met that ends the run.
    pub(crate) fn is_stopped(&self) -> bool {
        self.faults.last().is_some_and(|fault| fault.fatal || !self.scan.passes_faults())
    }

    /// Makes room for `factor` times the rows so far, so that builders need not grow by copying.
    pub(crate) fn reserve_times(&mut self, factor: f64) {
        for column in &mut self.columns {
            if let Builder::Text(builder) = column {
                builder.reserve_times(factor);
            }
        }
    }

    pub(crate) fn add(&mut self, assembler: &mut Assembler) {
        let (program, spellings) = (&*self.scan.program, &*self.scan.spellings);
        let all = assembler.block.spans.records().len();
        let first_bad = assembler.block.spans.bad.first().map(|(range, _)| range.start);
        let records = assembler.block.spans.records();
        let before_bad = first_bad.map(|bad| records.partition_point(|r| (r.start as usize) < bad));

        let mut state = Evaluation::run(program, all, assembler, spellings);
        let failures = std::mem::take(&mut state.failures);
        let passes = self.scan.passes_faults();
        let first_failure = failures.iter().find(|(_, f)| f.fatal || !passes).map(|(_, f)| f.row);
        let first_unparsed = if passes { None } else { before_bad };
        if let Some(end) = first_failure.into_iter().chain(first_unparsed).min() {
            state.keep_before(end);
        }
        self.rows += state.rows();
        for (column, &slot) in self.columns.iter_mut().zip(&program.outputs) {
            match column {
                _ if state.rows() == 0 => {}
                Builder::Arrays(arrays) => arrays.push(state.array(slot)),
                Builder::Text(builder) => match state.texts(slot) {
                    Some(texts) => builder.extend(texts),
                    None => {
                        let array = state.array(slot);
                        let array = array.as_string::<i32>();
                        builder
                            .extend(Texts { bytes: array.values(), spans: &Span::of_array(array) });
                    }
                },
            }
        }
        let kept =
            (self.scan.tracking > Tracking::Faults).then(|| state.selection().map(Vec::from));
        if let Some(kept) = kept {
            self.track(assembler, kept.unwrap_or_else(|| (0..all as u32).collect()));
        }
        if first_bad.is_some() || !failures.is_empty() {
            self.add_faults(assembler, failures);
        }
    }

    fn track(&mut self, assembler: &Assembler, rows: Vec<u32>) {
        let (block, mut lines) = (&*assembler.block, Lines::default());
        let records = rows.iter().map(|row| block.spans.records()[*row as usize]);
        self.records.extend(assembler.record_numbers(Some(&rows)));
        match lines.of_first_if_even(block) {
            Some(first) => self.lines.extend(rows.iter().map(|row| first + u64::from(*row))),
            None => {
                self.lines.extend(records.clone().map(|own| lines.of(block, own.start as usize)))
            }
        }
        for record in records.clone() {
            let name = &block.part_at(record.start as usize).file.name;
            if self.sources.last().is_none_or(|last| !Arc::ptr_eq(last, name)) {
                self.sources.push(Arc::clone(name));
            }
            self.source_numbers.push(self.sources.len() as u32 - 1);
        }
        if self.scan.tracking == Tracking::LinesAndRaw {
            let spans: Vec<_> = records.map(|record| Span::new(record.start, record.len)).collect();
            let texts = Texts { bytes: block.buffer, spans: &spans };
            let shown =
                spans.iter().map(|span| assembler.setting.dialect.shown(texts.bytes_of(*span)));
            match shown.collect::<Option<Vec<_>>>().map(StringArray::from) {
                Some(shown) => {
                    self.raw.extend(Texts { bytes: shown.values(), spans: &Span::of_array(&shown) })
                }
                None => self.raw.extend(texts),
            }
        }
    }

    fn add_faults(
        &mut self,
        assembler: &Assembler,
        failures: Vec<(&'static str, tamis_expr::Failure)>,
    ) {
        let (block, mut lines) = (&*assembler.block, Lines::default());
        let records = block.spans.records();
        let rows: Vec<_> = failures.iter().map(|(_, failure)| failure.row as u32).collect();
        let failed = failures.into_iter().zip(assembler.record_numbers(Some(&rows)));
        let failed = failed.map(|((stage, failure), number)| BadRecord {
            number,
            range: records[failure.row].range(),
            stage,
            fatal: failure.fatal,
            error: Error::from(failure),
        });
        let unparsed = block.spans.bad.iter().enumerate().map(|(nth, (range, error))| {
            let good = records.partition_point(|record| (record.start as usize) < range.start);
            BadRecord {
                number: block.first_record + (good + nth) as u64,
                range: range.clone(),
                stage: if error.kind == ErrorKind::Cast { "cast" } else { "parse" },
                fatal: error.is_past_limit(),
                error: error.clone(),
            }
        });
        let mut bad: Vec<_> = failed.chain(unparsed).collect();
        bad.sort_by_key(|record| record.number);
        for BadRecord { number, range, stage, fatal, error } in bad {
            // An error may know how many lines into its record it is.
            let line = lines.of(block, range.start) + error.line.unwrap_or(0);
            let error =
                error.at_line(line).in_file(Arc::clone(&block.part_at(range.start).file.name));
            let (record_bytes, dialect) = (&block.buffer[range], &assembler.setting.dialect);
            let raw = dialect
                .shown(record_bytes)
                .unwrap_or_else(|| String::from_utf8_lossy(record_bytes).into_owned());
            self.faults.push(Fault { record: number, stage, error, raw, fatal });
            if self.is_stopped() {
                return;
            }
        }
    }

    /// Adds a damaged file, as one bad record with that number.
    pub(crate) fn add_damaged_file(&mut self, record: u64, error: Error) {
        let raw = error.text.clone().unwrap_or_default();
        self.faults.push(Fault { record, stage: "parse", error, raw, fatal: false });
    }

    pub(crate) fn finish(self) -> Result<Chunk> {
        let schema = &self.scan.program.schema;
        let columns =
            self.columns.into_iter().zip(schema.fields()).map(|(column, field)| match column {
                Builder::Text(builder) => Ok(Arc::new(builder.finish()) as ArrayRef),
                Builder::Arrays(arrays) => join(&arrays, field.data_type()),
            });
        let batch = batch_of(schema, columns.collect::<Result<_>>()?, self.rows)?;
        let origins = (self.scan.tracking > Tracking::Faults).then(|| Origins {
            source_numbers: (self.sources.len() > 1).then(|| self.source_numbers.into()),
            sources: self.sources.into(),
            records: UInt64Array::from(self.records),
            lines: UInt64Array::from(self.lines),
            raw: (self.scan.tracking == Tracking::LinesAndRaw).then(|| self.raw.finish()),
        });
        Ok(Chunk {
            batch,
            origins,
            faults: self.faults,
            counts: Counts::default(),
            additions: Additions::default(),
            is_combined: false,
        })
    }
}

fn join(arrays: &[ArrayRef], data_type: &DataType) -> Result<ArrayRef> {
    Ok(match (arrays, data_type) {
        ([], _) => new_empty_array(data_type),
        ([only], _) => Arc::clone(only),
        // Joined as they are, dictionaries would repeat their values, which pandas refuses.
        (_, DataType::Dictionary(..)) => {
            let coded = || arrays.iter().map(|array| array.as_any_dictionary());
            let values: Vec<_> = coded().map(|array| array.values().as_ref()).collect();
            let merged = cast(&concat(&values)?, data_type)?;
            let mut start = 0;
            let keys = coded().map(|array| {
                let own = merged.as_any_dictionary().keys().slice(start, array.values().len());
                start += own.len();
                take(&own, array.keys(), None)
            });
            let keys = keys.collect::<Result<Vec<_>, _>>()?;
            let keys = join(&keys, keys[0].data_type())?.to_data().into_builder();
            let values = vec![merged.as_any_dictionary().values().to_data()];
            make_array(keys.data_type(data_type.clone()).child_data(values).build()?)
        }
        _ => concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?,
    })
}
