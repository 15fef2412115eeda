//! Runs a program's steps over a shrinking selection, for parsed blocks and Arrow batches alike.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, StructArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use foldhash::HashMap;
use tamis_expr::convert::Spellings;
use tamis_expr::text::Texts;
use tamis_expr::{Failure, Inputs, evaluate, evaluate_predicate, member};
use tamis_plan::{Action, Program};

use crate::batch_columns::{BatchColumns, selected};
use crate::schemas::{is_coded_text, retyped};
use crate::{Chunk, Result};

/// The rows still in play, in order; None is all of them.
pub type Selection<'a> = Option<&'a [u32]>;

/// A program's input slots, which are only built for the rows that are asked for.
pub trait Columns {
    fn array(&mut self, slot: usize, rows: Selection) -> ArrayRef;

    /// A text slot where it lies, if that is cheaper than an array.
    fn texts(&mut self, _slot: usize, _rows: Selection) -> Option<Texts<'_>> {
        None
    }
}

/// The state of a program's run over one batch of rows.
pub struct Evaluation<'a> {
    columns: &'a mut dyn Columns,
    rows: usize,
    selection: Option<Vec<u32>>,
    /// The slots built so far, each over the current selection.
    values: Vec<Option<ArrayRef>>,
    /// The rows that failed, each once, by their number among all rows, with the stage.
    pub failures: Vec<(&'static str, Failure)>,
}

impl Inputs for Evaluation<'_> {
    fn rows(&self) -> usize {
        self.selection.as_ref().map_or(self.rows, Vec::len)
    }

    fn array(&mut self, slot: usize) -> ArrayRef {
        let build = || self.columns.array(slot, self.selection.as_deref());
        Arc::clone(self.values[slot].get_or_insert_with(build))
    }

    fn texts(&mut self, slot: usize) -> Option<Texts<'_>> {
        self.values[slot].is_none().then(|| self.columns.texts(slot, self.selection.as_deref()))?
    }
}

impl<'a> Evaluation<'a> {
    pub fn run(
        program: &Program,
        rows: usize,
        columns: &'a mut dyn Columns,
        spellings: &dyn Spellings,
    ) -> Self {
        let values = vec![None; program.slots.len()];
        let mut state = Self { columns, rows, selection: None, values, failures: Vec::new() };
        let mut failed = Vec::new();
        for step in &program.steps {
            let (name, keep) = match &step.action {
                Action::Compute { slot, expr } => {
                    state.values[*slot] = Some(evaluate(expr, &mut state, spellings, &mut failed));
                    (Some(&program.slots[*slot].name), None)
                }
                Action::Filter(condition) => {
                    (None, Some(evaluate_predicate(condition, &mut state, spellings, &mut failed)))
                }
                other => unreachable!("{other:?} is a barrier"),
            };
            let sound = (!failed.is_empty()).then(|| state.note(step.stage, name, &mut failed));
            match (keep, sound) {
                (Some(keep), Some(sound)) => state.narrow(&keep & &sound),
                (Some(keep), None) | (None, Some(keep)) => state.narrow(keep),
                (None, None) => {}
            }
        }
        state.failures.sort_by_key(|(_, failure)| failure.row);
        state
    }

    pub fn selection(&self) -> Selection<'_> {
        self.selection.as_deref()
    }

    /// Drops the rows from number `end` on.
    pub fn keep_before(&mut self, end: usize) {
        let kept =
            self.selection().map_or(end, |rows| rows.partition_point(|row| (*row as usize) < end));
        self.narrow(BooleanBuffer::collect_bool(self.rows(), |index| index < kept));
    }

    /// Keeps each row's first failure, and returns the rows that have none.
    fn note(
        &mut self,
        stage: &'static str,
        name: Option<&String>,
        failed: &mut Vec<Failure>,
    ) -> BooleanBuffer {
        let mut sound = BooleanBufferBuilder::new(self.rows());
        sound.append_n(self.rows(), true);
        for failure in failed.drain(..) {
            if sound.get_bit(failure.row) {
                sound.set_bit(failure.row, false);
                let row = self.selection().map_or(failure.row, |rows| rows[failure.row] as usize);
                let column = failure.column.or_else(|| name.cloned());
                self.failures.push((stage, Failure { row, column, ..failure }));
            }
        }
        sound.finish()
    }

    fn narrow(&mut self, keep: BooleanBuffer) {
        let kept = keep.count_set_bits();
        if kept == keep.len() {
            return;
        }
        let (mut rows, mut next) = (vec![0; kept], 0);
        for (first, mut bits) in (0..).step_by(64).zip(keep.bit_chunks().iter_padded()) {
            let count = bits.count_ones() as usize;
            for row in &mut rows[next..next + count] {
                (*row, bits) = (first + bits.trailing_zeros(), bits & (bits - 1));
            }
            next += count;
        }
        for value in self.values.iter_mut().flatten() {
            *value = selected(value, Some(&rows));
        }
        if let Some(before) = &self.selection {
            rows.iter_mut().for_each(|row| *row = before[*row as usize]);
        }
        self.selection = Some(rows);
    }
}

/// A batch with `rows` rows, even if it has no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

/// A batch whose schema has these names, and whatever types the columns have.
pub fn named_batch(
    names: impl Iterator<Item = impl Into<String>>,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let fields =
        names.zip(&columns).map(|(name, own)| Field::new(name, own.data_type().clone(), true));
    batch_of(&Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns, rows)
}

/// Whether a column that is text to the program may leave it as the dictionary that it came as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Text {
    Plain,
    AsGiven,
}

/// Runs `program` on a chunk, whose columns it finds by name.
pub(crate) fn apply(
    program: &Program,
    chunk: Chunk,
    spellings: &dyn Spellings,
    passes_faults: bool,
) -> Result<Chunk> {
    apply_giving(Text::Plain, program, chunk, spellings, passes_faults)
}

pub(crate) fn apply_giving(
    text: Text,
    program: &Program,
    mut chunk: Chunk,
    spellings: &dyn Spellings,
    passes_faults: bool,
) -> Result<Chunk> {
    let schema = chunk.batch.schema();
    let names = schema.fields().iter().map(|field| field.name().as_str());
    let by_name: HashMap<_, _> = names.zip(chunk.batch.columns()).collect();
    let inputs = program.inputs.iter().map(|input| {
        let column = Arc::clone(by_name.get(program.source.field(input.column).name().as_str())?);
        let array = input.members.iter().try_fold(column, |array, name| member(&array, name))?;
        let array: ArrayRef = match program.slots[input.slot].is_empty_struct() {
            true => Arc::new(StructArray::new_empty_fields(array.len(), array.logical_nulls())),
            false => array,
        };
        let wanted = &program.slots[input.slot].data_type;
        let is_coded = is_coded_text(array.data_type(), wanted);
        (is_coded || array.data_type() == wanted).then_some((input.slot, (array, is_coded)))
    });
    let inputs: HashMap<_, _> = inputs
        .collect::<Option<_>>()
        .ok_or_else(|| crate::Error::internal("a chunk lacks a column that its program reads"))?;
    let mut columns = BatchColumns::new(&inputs);

    let mut state = Evaluation::run(program, chunk.batch.num_rows(), &mut columns, spellings);
    for (stage, failure) in std::mem::take(&mut state.failures) {
        let (row, fatal) = (failure.row, failure.fatal);
        chunk.add_fault(row, stage, failure.into(), fatal);
        if !passes_faults {
            break;
        }
    }
    let outputs = program.outputs.iter().map(|slot| match inputs.get(slot) {
        Some((coded, true)) if text == Text::AsGiven => selected(coded, state.selection()),
        _ => state.array(*slot),
    });
    let outputs: Vec<_> = outputs.collect();
    let schema = if text == Text::Plain {
        Arc::clone(&program.schema)
    } else {
        retyped(&program.schema, &outputs)
    };
    chunk.batch = batch_of(&schema, outputs, state.rows())?;
    if let (Some(origins), Some(rows)) = (&mut chunk.origins, state.selection) {
        *origins = origins.take(&rows.into());
    }
    chunk.order_faults(passes_faults);
    Ok(chunk)
}
