//! The stable order of rows by any keys.
//!
//! Arrow's row format turns keys into bytes that compare as they do. Twelve of those bytes and the
//! row's number make one integer, so sorting touches nothing else, and only ties need more bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use tamis_run::{Error, Result, Run};

const PREFIX: usize = 12;
/// Keys that agree in this many bytes are compared whole.
const DEEPEST: usize = 16 * PREFIX;
const ROWS_PER_THREAD: usize = 16_384;

/// Arrow tells -0.0 from 0.0, and adding zero makes them one.
pub(crate) fn comparable(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Dictionary(_, plain) => comparable(&cast(values, plain)?)?,
        float if float.is_floating() || float.is_null() => {
            let floats = cast(values, &DataType::Float64)?;
            Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| x + 0.0))
        }
        _ => Arc::clone(values),
    })
}

/// The first bytes of a row's key above the row's number, so that one compare orders two rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyedRow(u128);

impl KeyedRow {
    fn new(bytes: &[u8], row: usize) -> Self {
        let word = |at: usize| u64::from_be_bytes(bytes[at..at + 8].try_into().expect("eight"));
        let prefix = match bytes.len().min(PREFIX) {
            len @ 8.. => u128::from(word(0)) << 64 | u128::from(word(len - 8)) << (128 - 8 * len),
            _ => (0..).zip(bytes).map(|(at, byte)| u128::from(*byte) << (120 - 8 * at)).sum(),
        };
        Self(prefix | row as u128)
    }

    pub(crate) fn row(self) -> usize {
        self.0 as u32 as usize
    }

    /// Of neighbours in a finished order: whether their keys are equal.
    pub(crate) fn ties_with(&self, other: &Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

/// Keys as bytes that compare as the keys do.
struct EncodedKeys {
    converter: RowConverter,
    keys: Rows,
}

/// The keys of the rows so far.
pub(crate) struct Order {
    options: Vec<SortOptions>,
    keys: Option<EncodedKeys>,
    entries: Vec<KeyedRow>,
    longest: usize,
}

impl Order {
    pub(crate) fn new(options: Vec<SortOptions>) -> Self {
        Self { options, keys: None, entries: Vec::new(), longest: 0 }
    }

    pub(crate) fn add<'a>(&mut self, columns: impl Iterator<Item = &'a ArrayRef>) -> Result<()> {
        let columns = columns.map(comparable).collect::<Result<Vec<_>>>()?;
        let EncodedKeys { converter, keys } = match &mut self.keys {
            Some(keys) => keys,
            none => {
                let fields = columns.iter().zip(&self.options).map(|(column, options)| {
                    SortField::new_with_options(column.data_type().clone(), *options)
                });
                let converter = RowConverter::new(fields.collect())?;
                let keys = converter.empty_rows(0, 0);
                none.insert(EncodedKeys { converter, keys })
            }
        };
        let (before, first) = (keys.num_rows(), self.entries.len());
        converter.append(keys, &columns)?;
        if u32::try_from(first + keys.num_rows() - before).is_err() {
            return Err(Error::plan("cannot order more than 4,294,967,295 rows in memory")
                .hint("with a memory_limit, a sort spills to disk"));
        }
        let added = before..keys.num_rows();
        self.longest = added.clone().map(|row| keys.row_len(row)).fold(self.longest, usize::max);
        let entry = |(at, row): (usize, usize)| KeyedRow::new(keys.row(at).data(), row);
        self.entries.extend(added.zip(first..).map(entry));
        if self.longest <= PREFIX && columns.iter().all(|key| key.data_type().is_primitive()) {
            keys.clear();
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, run: &Run) -> Result<Vec<KeyedRow>> {
        // Keys that fit their prefix are not needed again, so their memory is freed before the sort.
        if self.longest <= PREFIX {
            self.keys = None;
        }
        sort(&mut self.entries, run.threads(), run)?;
        if let Some(EncodedKeys { keys, .. }) = self.keys {
            break_ties(&mut self.entries, 0, (&keys, PREFIX), run.threads(), run)?;
        }
        Ok(self.entries)
    }
}

fn is_shared(entries: &[KeyedRow], threads: usize) -> bool {
    threads > 1 && entries.len() >= 2 * ROWS_PER_THREAD
}

/// Runs both, each with its share of the threads.
fn both(
    run: &Run,
    threads: usize,
    one: impl FnOnce(usize) -> Result<()> + Send,
    other: impl FnOnce(usize) -> Result<()>,
) -> Result<()> {
    if threads == 1 {
        return one(1).and_then(|()| other(1));
    }
    run.workers().join(|| one(threads / 2), || other(threads - threads / 2))
}

/// Splits at the median, to give each thread a part and so that a long sort can be stopped.
fn sort(entries: &mut [KeyedRow], threads: usize, run: &Run) -> Result<()> {
    if entries.is_sorted() {
        return Ok(());
    }
    if !is_shared(entries, threads) && entries.len() < 1 << 22 {
        entries.sort_unstable();
        return Ok(());
    }
    run.check()?;
    let (low, _, high) = entries.select_nth_unstable(entries.len() / 2);
    both(run, threads, |threads| sort(low, threads, run), |threads| sort(high, threads, run))
}

/// Orders the rows that agree up to `depth`, and gives equal keys the position of the first of
/// them in place of their bytes. `entries` start at position `first`.
fn break_ties(
    entries: &mut [KeyedRow],
    mut first: usize,
    (keys, depth): (&Rows, usize),
    threads: usize,
    run: &Run,
) -> Result<()> {
    if entries.len() >= ROWS_PER_THREAD {
        run.check()?;
    }
    if is_shared(entries, threads) && !entries[0].ties_with(&entries[entries.len() - 1]) {
        let middle = entries[entries.len() / 2].0 >> 32;
        let cut = match entries.partition_point(|entry| entry.0 >> 32 < middle) {
            0 => entries.partition_point(|entry| entry.0 >> 32 == middle),
            cut => cut,
        };
        let (low, high) = entries.split_at_mut(cut);
        return both(
            run,
            threads,
            |threads| break_ties(low, first, (keys, depth), threads, run),
            |threads| break_ties(high, first + cut, (keys, depth), threads, run),
        );
    }
    let number = |equal: &mut [KeyedRow], at: usize| {
        equal.iter_mut().for_each(|entry| entry.0 = (at as u128) << 32 | entry.row() as u128);
        at + equal.len()
    };
    for ties in entries.chunk_by_mut(KeyedRow::ties_with) {
        // No key is the start of another, so if one has ended, all have.
        if ties.len() == 1 || keys.row_len(ties[0].row()) <= depth {
            number(ties, first);
        } else if depth >= DEEPEST {
            let key = |entry: &KeyedRow| keys.row(entry.row());
            ties.sort_by_key(key);
            ties.chunk_by_mut(|a, b| key(a) == key(b)).fold(first, |at, equal| number(equal, at));
        } else {
            // Finding all the keys before reading any lets their cache misses overlap.
            for some in ties.chunks_mut(64) {
                let mut rest = [&[][..]; 64];
                rest.iter_mut()
                    .zip(&*some)
                    .for_each(|(rest, at)| *rest = keys.row(at.row()).data());
                some.iter_mut()
                    .zip(rest)
                    .for_each(|(at, key)| *at = KeyedRow::new(&key[depth..], at.row()));
            }
            sort(ties, threads, run)?;
            break_ties(ties, first, (keys, depth + PREFIX), threads, run)?;
        }
        first += ties.len();
    }
    Ok(())
}
