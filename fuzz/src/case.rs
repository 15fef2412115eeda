//! A fuzzer's input as a document, and the ways to read it.

use arrow::datatypes::DataType;
use tamis_expr::col;
use tamis_plan::stages::{drop_fields, filter_rows, limit};
use tamis_run::{Options, Pipeline, Tuning};
use tamis_scan::{TextFormat, TextOptions, TextSource};

use crate::outcome::Outcome;

/// Two bytes that give the sizes of a block and of a run, a line of switches, and a document.
///
/// A switch is one letter, so that one mutation turns it. Small letters are the format's options.
///
/// | Switch | Effect |
/// |---|---|
/// | `B`, `S`, `A` | Uses no vectors wider than the baseline, SSE 4.2 or AVX2 |
/// | `W` | Keeps the default sizes, with which a small document is one block |
/// | `T` | Reads on three threads, which guess their seams |
/// | `I` | Infers types |
/// | `R` | Rejects bad records |
/// | `D`, `F`, `L` | Drops the column `a`; filters on the column `b`; limits the rows |
pub struct Case<'a> {
    block_size: usize,
    run_size: usize,
    switches: &'a [u8],
    pub(crate) document: &'a [u8],
}

impl<'a> Case<'a> {
    /// None if the input ends before its document starts.
    pub fn new(input: &'a [u8]) -> Option<Self> {
        let [block, run, rest @ ..] = input else { return None };
        let line_end = rest.iter().position(|byte| *byte == b'\n')?;
        Some(Self {
            block_size: usize::from(*block) + 1,
            run_size: 3 * usize::from(*run) + 1,
            switches: &rest[..line_end],
            document: &rest[line_end + 1..],
        })
    }

    pub(crate) fn has(&self, switch: char) -> bool {
        self.switches.contains(&(switch as u8))
    }

    /// Panics unless the fast path gives the rows, rejects and error that the plain one does.
    pub(crate) fn compare_paths<F: TextFormat + Clone>(&self, format: F) {
        let mut plain_path = plain_path();
        // A limit after a filter or with rejects takes the schema of an input that fits one run.
        if self.has('L') && (self.has('F') || self.has('R')) {
            plain_path.tuning.run_size = self.fast_path().tuning.run_size;
        }
        // A source keeps its survey, so each path gets its own.
        let plain = Outcome::of(&self.pipeline(format.clone()), plain_path, self.has('R'));
        let fast = Outcome::of(&self.pipeline(format), self.fast_path(), self.has('R'));
        assert!(plain == fast, "the paths differ\nplain: {plain:?}\nfast: {fast:?}");
    }

    pub(crate) fn fast_path(&self) -> Options {
        let levels = [('B', "baseline"), ('S', "sse4.2"), ('A', "avx2")];
        let level = levels.into_iter().find(|(switch, _)| self.has(*switch));
        let is_cut = !self.has('W');
        let tuning = Tuning {
            block_size: is_cut.then_some(self.block_size),
            run_size: is_cut.then_some(self.run_size),
            simd: level.map(|(_, name)| name.to_owned()),
            plain_parser: false,
        };
        Options { threads: if self.has('T') { 3 } else { 1 }, tuning, ..Options::default() }
    }

    fn pipeline<F: TextFormat>(&self, format: F) -> Pipeline {
        let options = TextOptions { infer_types: self.has('I'), ..TextOptions::default() };
        let mut rows = Pipeline::from(TextSource::with(self.document.to_vec(), format, options));
        if self.has('D') {
            rows = rows | drop_fields(["a"]).ignore_missing();
        }
        if self.has('F') {
            // It fits a column of any type. One that did not would be a second fault beside a bad
            // record, and the size of the sample decides which of the two is met first.
            rows = rows | filter_rows(col("b").cast(DataType::Utf8).eq("x"));
        }
        if self.has('L') {
            rows = rows | limit(3, 1);
        }
        rows
    }
}

/// The plain parser, on one thread, with the document in one block.
fn plain_path() -> Options {
    let tuning = Tuning {
        block_size: Some(16 << 10),
        run_size: None,
        simd: Some("baseline".to_owned()),
        plain_parser: true,
    };
    Options { threads: 1, tuning, ..Options::default() }
}
