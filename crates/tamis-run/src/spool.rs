//! A reader over chunks that can only be produced once: an iterator, or the output of user code.
//!
//! It pulls no further than a survey or a scan asks, and keeps what it pulled, on disk past a
//! small amount, for as long as another scan might want it.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tamis_plan::{Layout, Program};

use crate::run::lock;
use crate::schemas::{merge, widen};
use crate::{
    Chunk, Chunks, Error, ErrorKind, Extent, Origins, Purpose, Reader, Result, Scan, Survey,
};

const IN_MEMORY: usize = 8 << 20;

pub struct Spool {
    name: Arc<str>,
    explanation: Vec<String>,
    /// Everything but the schema, which the chunks may widen unless it is `declared`.
    layout: Layout,
    declared: bool,
    /// Later runs will read it again.
    shared: bool,
    upstream: Option<Arc<dyn Reader>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    input: Option<Chunks>,
    /// The error that ended the input, and the first fault that may yet become one.
    failure: Option<Error>,
    first_fault: Option<Error>,
    kept: Vec<Option<Kept>>,
    /// The fields of all chunks so far, merged.
    fields: Fields,
    records: u64,
    in_memory: usize,
    file: Option<File>,
    resume_at: usize,
}

/// A chunk, or one emptied of its rows with their place in the file.
struct Kept(Chunk, Option<u64>);

impl Spool {
    pub fn new(name: impl Into<Arc<str>>, input: Chunks, schema: Option<SchemaRef>) -> Self {
        let state = State { input: Some(input), ..State::default() };
        Self {
            name: name.into(),
            explanation: Vec::new(),
            declared: schema.is_some(),
            layout: schema.unwrap_or_else(|| Arc::new(Schema::empty())).into(),
            shared: false,
            upstream: None,
            state: Mutex::new(state),
        }
    }

    /// Sets what `explain` says of the source.
    pub fn explained(self, explanation: Vec<String>) -> Self {
        Self { explanation, ..self }
    }

    /// Keeps every chunk, so that later runs can read them too.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// Reads names and values as `layout` does, and commits `upstream` when it is committed.
    /// If no row comes, the columns are those of `layout`.
    pub(crate) fn after(mut self, upstream: Arc<dyn Reader>, layout: Layout) -> Self {
        self.layout = Layout {
            schema: if self.declared { self.layout.schema } else { layout.schema },
            ..layout
        };
        Self { upstream: Some(upstream), ..self }
    }

    /// Chunk `index`, with the program's columns in the types that it was bound to.
    fn read(&self, index: usize, scan: &Scan) -> Result<Option<Chunk>> {
        let mut state = lock(&self.state);
        let Some(mut chunk) = state.get(index, self.shared || !scan.is_last, self.declared)? else {
            return Ok(None);
        };
        let bound = scan.program.source.fields();
        let checked = !self.declared && scan.purpose != Purpose::Probe;
        if checked && &merge(bound, chunk.batch.schema_ref().fields())? != bound {
            state.resume_at = index;
            return Err(Error::outgrown());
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

    fn survey(&self, extent: Extent) -> Result<Survey> {
        if self.declared {
            return Ok(Survey { one_pass: true, ..self.layout.clone().into() });
        }
        let mut state = lock(&self.state);
        let enough = |state: &State| match extent {
            Extent::Sample => !state.fields.is_empty(),
            Extent::Records(records) => state.records >= records,
            Extent::Whole => false,
        };
        while !enough(&state) && state.pull(true, false) {}
        if let Some(failure) = state.failure.as_ref().filter(|e| e.kind == ErrorKind::Cancelled) {
            return Err(failure.clone());
        }
        let has_none = state.fields.is_empty() && state.input.is_none();
        let fields = if has_none { self.layout.schema.fields() } else { &state.fields }.clone();
        Ok(Survey {
            layout: Layout { schema: Arc::new(Schema::new(fields)), ..self.layout.clone() },
            complete: state.input.is_none(),
            stopped_by: state.failure.clone().or(state.first_fault.clone()),
            one_pass: true,
            reinterprets: false,
        })
    }

    fn scan(self: Arc<Self>, scan: Scan) -> Result<Chunks> {
        let first = if scan.purpose == Purpose::Resume { lock(&self.state).resume_at } else { 0 };
        let request = scan.clone();
        let chunks = (first..).map_while(move |index| self.read(index, &request).transpose());
        Ok(scan.apply(Box::new(chunks)))
    }

    fn explain(&self, _: &Program, _: Option<u64>) -> Vec<String> {
        self.explanation.clone()
    }

    fn commit(&self) -> Result<()> {
        self.upstream.as_ref().map_or(Ok(()), |upstream| upstream.commit())
    }
}

impl State {
    /// Takes one more chunk from the input; false if there is none.
    fn pull(&mut self, may_spill: bool, declared: bool) -> bool {
        let next = self.input.as_mut().and_then(Iterator::next);
        match next.map(|chunk| self.keep(chunk?, may_spill, declared)) {
            Some(Ok(())) => return true,
            Some(Err(error)) => self.failure = Some(error),
            None => {}
        }
        self.input = None;
        false
    }

    fn keep(&mut self, mut chunk: Chunk, may_spill: bool, declared: bool) -> Result<()> {
        if !declared {
            self.fields = merge(&self.fields, chunk.batch.schema_ref().fields())?;
        }
        if self.first_fault.is_none() {
            self.first_fault = chunk.faults.first().map(|fault| fault.error.clone());
        }
        self.records += chunk.counts.records;
        self.in_memory += chunk.batch.get_array_memory_size();
        let mut offset = None;
        if may_spill && self.in_memory > IN_MEMORY {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            offset = Some(file.seek(SeekFrom::End(0))?);
            let origins = chunk.origins.as_ref().map(Origins::to_batch);
            for batch in [Some(&chunk.batch), origins.as_ref()].into_iter().flatten() {
                let mut writer = StreamWriter::try_new(BufWriter::new(&*file), batch.schema_ref())?;
                writer.write(batch)?;
                writer.finish()?;
            }
            // A slice would keep the buffers alive.
            chunk.take(&Vec::<u32>::new().into());
        }
        self.kept.push(Some(Kept(chunk, offset)));
        Ok(())
    }

    fn get(&mut self, index: usize, retain: bool, declared: bool) -> Result<Option<Chunk>> {
        if index == self.kept.len() && !self.pull(retain, declared) {
            return self.failure.clone().map_or(Ok(None), Err);
        }
        let Some(Kept(chunk, offset)) = &self.kept[index] else { return Err(Error::outgrown()) };
        let mut chunk = chunk.clone();
        if let (Some(offset), Some(file)) = (offset, &mut self.file) {
            file.seek(SeekFrom::Start(*offset))?;
            let mut file = BufReader::new(file);
            let mut read = || -> Result<RecordBatch> {
                let batches: Result<Vec<_>, _> = StreamReader::try_new(&mut file, None)?.collect();
                batches?.pop().ok_or_else(Error::outgrown)
            };
            chunk.batch = read()?;
            if let Some(origins) = &mut chunk.origins {
                *origins = Origins::from_batch(&origins.source, &read()?);
            }
        }
        // The chunk before is kept until now, in case it outgrew the scan.
        if let Some(before) = index.checked_sub(1).filter(|_| !retain) {
            self.kept[before] = None;
        }
        Ok(Some(chunk))
    }
}
