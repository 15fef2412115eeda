//! A reader over chunks that can only be produced once: an iterator, or the output of user code.
//!
//! It pulls no further than a survey or a scan asks, and keeps what it pulled, on disk past a
//! small amount, for as long as another scan might want it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use tamis_error::Phrase;
use tamis_plan::{BatchFunction, Layout, Program};

use crate::lock;
use crate::schemas::{merge, widen};
use crate::spill_file::{IN_MEMORY, SpillFile};
use crate::spilled_chunk::{SpilledChunk, bytes_held};
use crate::{
    Chunk, Chunks, Cursor, Error, ErrorKind, Extent, Interruption, Knowledge, Needs, Outgrown,
    Reader, Receipts, Result, Run, Scan,
};

pub struct Spool {
    name: Arc<str>,
    explanation: Vec<String>,
    /// Everything but the schema, which the chunks may widen unless it is `declared`.
    layout: Layout,
    declared: bool,
    /// The user code that the chunks come from.
    maker: Option<Arc<dyn BatchFunction>>,
    receipts: Option<Arc<dyn Receipts>>,
    /// Other parts of the input may have values where this one has none.
    is_part: bool,
    state: Mutex<SpoolState>,
}

#[derive(Default)]
struct SpoolState {
    input: Option<Chunks>,
    /// The error that ended the input, and the first fault that may yet become one.
    failure: Option<Error>,
    first_fault: Option<Error>,
    /// By their numbers, those of the `pulled` chunks that may still be read.
    kept: BTreeMap<usize, Kept>,
    pulled: usize,
    /// The fields of all chunks so far, merged.
    fields: Fields,
    records: u64,
    has_rows: bool,
    in_memory: usize,
    spill_file: SpillFile,
}

enum Kept {
    InMemory(Chunk),
    OnDisk(SpilledChunk),
}

impl Spool {
    pub fn new(name: impl Into<Arc<str>>, input: Chunks, schema: Option<SchemaRef>) -> Self {
        let state = SpoolState { input: Some(input), ..SpoolState::default() };
        Self {
            name: name.into(),
            explanation: Vec::new(),
            declared: schema.is_some(),
            layout: schema.unwrap_or_else(|| Arc::new(Schema::empty())).into(),
            maker: None,
            is_part: false,
            receipts: None,
            state: Mutex::new(state),
        }
    }

    /// Sets what `explain` says of the source.
    pub fn explained(self, explanation: Vec<String>) -> Self {
        Self { explanation, ..self }
    }

    /// Reads names and values as `layout` does.
    pub fn read_as(self, layout: Layout) -> Self {
        Self { layout: Layout { schema: self.layout.schema, ..layout }, ..self }
    }

    pub fn with_receipts(self, receipts: Option<Arc<dyn Receipts>>) -> Self {
        Self { receipts, ..self }
    }

    /// Reads names and values as `layout` does. If no row comes, its columns are the result's,
    /// unless `maker` knows better.
    pub(crate) fn made_by(self, maker: &Arc<dyn BatchFunction>, layout: Layout, run: &Run) -> Self {
        let is_part = run.options().is_shard;
        let schema = maker.output_schema().or(maker.least_schema()).unwrap_or(layout.schema);
        Self {
            is_part,
            maker: Some(Arc::clone(maker)),
            layout: Layout { schema, ..layout },
            ..self
        }
    }

    /// An endless input cannot be waited for, so its first rows fix the columns.
    fn is_endless(&self) -> bool {
        self.receipts.as_ref().is_some_and(|input| input.is_endless())
    }

    fn is_settled(&self, state: &SpoolState) -> bool {
        state.input.is_none()
            || (self.is_endless() && state.has_rows)
            || self.maker.as_ref().is_some_and(|maker| maker.is_settled_by(&state.fields))
    }

    /// The fields so far. Once no more rows can come, those without a value take their usual types.
    fn fields(&self, state: &SpoolState) -> Fields {
        let least = self.maker.as_ref().and_then(|maker| maker.least_schema());
        let usual = |field: &FieldRef| {
            let (_, usual) = least.as_ref()?.fields().find(field.name())?;
            field.data_type().is_null().then(|| Arc::clone(usual))
        };
        let has_ended = state.input.is_none();
        if has_ended && state.fields.is_empty() && !state.has_rows {
            return self.layout.schema.fields().clone();
        }
        if self.is_part || (!has_ended && !self.is_endless()) {
            return state.fields.clone();
        }
        state.fields.iter().map(|f| usual(f).unwrap_or_else(|| Arc::clone(f))).collect()
    }

    /// What the chunks so far show, which is at least `extent` of them.
    fn knowledge(&self, state: &SpoolState, extent: Extent) -> Knowledge {
        let extent = if self.is_settled(state) { Extent::Whole } else { extent };
        let mut knowledge = Knowledge::of(self.fields(state), extent);
        knowledge.stopped_by = state.failure.clone().or(state.first_fault.clone());
        knowledge
    }

    /// Chunk `index`, with the program's columns in the types that it was bound to.
    fn read(&self, index: usize, scan: &Scan) -> Result<Option<Chunk>, Interruption> {
        let mut state = lock(&self.state);
        let Some(mut chunk) = state.get(index, !scan.is_last, self.declared)? else {
            return Ok(None);
        };
        let bound = scan.program.source.fields();
        let checked = !self.declared && !scan.is_probe;
        if checked && &merge(bound, chunk.batch.schema_ref().fields())? != bound {
            if self.is_endless() {
                let error = Error::plan("a row has a column or a type that the first rows did not");
                return Err(error
                    .hint("with an endless source, give every column a value from the start")
                    .into());
            }
            let found = self.knowledge(&state, Extent::Sample);
            return Err(Outgrown { found, resume: Some(Cursor::new(index)) }.into());
        }
        let schema = Arc::new(scan.program.source.project(&scan.program.columns())?);
        chunk.batch = widen(&chunk.batch, &schema)?;
        Ok(Some(chunk))
    }
}

impl Reader for Spool {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn is_one_pass(&self) -> bool {
        true
    }

    fn survey(&self, extent: Extent, _: Needs) -> Result<Knowledge> {
        if self.declared {
            return Ok(Knowledge::complete());
        }
        let mut state = lock(&self.state);
        let enough = |state: &SpoolState| match extent {
            Extent::Sample => !state.fields.is_empty(),
            Extent::Records(records) => state.records >= records,
            Extent::Whole => false,
        };
        while !enough(&state) && !self.is_settled(&state) && state.pull(true, false) {}
        if let Some(failure) = state.failure.as_ref().filter(|e| e.kind == ErrorKind::Cancelled) {
            return Err(failure.clone());
        }
        Ok(self.knowledge(&state, extent))
    }

    fn layout(&self, knowledge: &Knowledge) -> Result<Layout> {
        if self.declared {
            return Ok(self.layout.clone());
        }
        let schema = Arc::new(Schema::new(knowledge.shape::<Fields>()?.clone()));
        Ok(Layout { schema, ..self.layout.clone() })
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let first: usize = scan.from.as_ref().map_or(Ok(0), |cursor| cursor.get().copied())?;
        let request = scan.clone();
        let chunks = (first..).map_while(move |index| self.read(index, &request).transpose());
        Ok(scan.apply(Box::new(chunks)))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<Phrase> {
        self.explanation.iter().map(Phrase::from).collect()
    }

    fn receipts(&self) -> Option<Arc<dyn Receipts>> {
        self.receipts.clone()
    }
}

impl SpoolState {
    /// Takes one more chunk from the input; false if there is none.
    fn pull(&mut self, may_spill: bool, declared: bool) -> bool {
        let next = tamis_expr::with_stack(|| self.input.as_mut()?.next());
        match next
            .map(|chunk| self.keep(chunk.map_err(Interruption::into_error)?, may_spill, declared))
        {
            Some(Ok(())) => return true,
            Some(Err(error)) => self.failure = Some(error),
            None => {}
        }
        self.input = None;
        false
    }

    fn keep(&mut self, chunk: Chunk, may_spill: bool, declared: bool) -> Result<()> {
        if !declared {
            self.fields = merge(&self.fields, chunk.batch.schema_ref().fields())?;
        }
        if self.first_fault.is_none() {
            self.first_fault = chunk.faults.first().map(|fault| fault.error.clone());
        }
        self.has_rows |= chunk.batch.num_rows() > 0;
        self.records += chunk.counts.records;
        self.in_memory += bytes_held(&chunk);
        let kept = match may_spill && self.in_memory > IN_MEMORY {
            true => Kept::OnDisk(SpilledChunk::put(chunk, &mut self.spill_file)?),
            false => Kept::InMemory(chunk),
        };
        self.kept.insert(self.pulled, kept);
        self.pulled += 1;
        Ok(())
    }

    fn get(&mut self, index: usize, retain: bool, declared: bool) -> Result<Option<Chunk>> {
        if index == self.pulled && !self.pull(retain, declared) {
            return self.failure.clone().map_or(Ok(None), Err);
        }
        let chunk = match self
            .kept
            .get(&index)
            .ok_or_else(|| Error::internal("a spool was read again after its last scan"))?
        {
            Kept::InMemory(chunk) => chunk.clone(),
            Kept::OnDisk(spilled) => spilled.get(&mut self.spill_file)?,
        };
        // The chunk before is kept until now, in case it outgrew the scan.
        if !retain && let Some(before) = index.checked_sub(1) {
            self.kept.remove(&before);
        }
        Ok(Some(chunk))
    }
}
