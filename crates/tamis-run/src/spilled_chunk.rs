//! A chunk whose rows and rejects wait in a temporary file.

use std::sync::Arc;

use arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use serde::{Deserialize, Serialize};

use crate::sizes::bytes_in;
use crate::spill_file::SpillFile;
use crate::{Additions, Chunk, Error, ErrorKind, Fault, Origins, Result};

/// About how much memory a fault takes without its record. Messages quote only excerpts.
const FAULT_BYTES: usize = 768;

/// About how much memory a chunk takes.
pub(crate) fn bytes_held(chunk: &Chunk) -> usize {
    let of_fault = |fault: &Fault| FAULT_BYTES + fault.raw.len();
    let origins = chunk.origins.as_ref().map_or(0, |origins| bytes_in(&origins.to_batch()));
    chunk.batch.get_array_memory_size() + origins + chunk.faults.iter().map(of_fault).sum::<usize>()
}

pub(crate) struct SpilledChunk {
    /// Without its rows, and with only its first fault, whose cause an error may yet need.
    chunk: Chunk,
    /// Offsets in the spill file.
    rows: u64,
    origins: Option<u64>,
    faults: Option<u64>,
    /// What the faults in the spill file refer to by number.
    stages: Vec<&'static str>,
}

#[derive(Serialize, Deserialize)]
struct SpilledFault {
    record: u64,
    stage: usize,
    error: Error,
    raw: String,
}

impl SpilledChunk {
    pub(crate) fn put(mut chunk: Chunk, spill_file: &mut SpillFile) -> Result<Self> {
        let origins = chunk.origins.as_ref().map(|origins| spill_file.put(&origins.to_batch()));
        let (origins, rows) = (origins.transpose()?, spill_file.put(&chunk.batch)?);
        // A slice would keep the buffers alive.
        chunk.take(&Vec::<u32>::new().into());
        chunk.additions = Additions::default();
        let mut spilled = Self { chunk, rows, origins, faults: None, stages: Vec::new() };
        let faults = &mut spilled.chunk.faults;
        if faults.len() > 1 && !faults.iter().any(|fault| fault.fatal) {
            let later = faults.split_off(1);
            faults.shrink_to_fit();
            let later: Vec<_> = later.into_iter().map(|fault| spilled.shrink(fault)).collect();
            let json = serde_json::to_vec(&later).expect("plain data");
            let column = Arc::new(LargeBinaryArray::from_vec(vec![&json]));
            spilled.faults =
                Some(spill_file.put(&RecordBatch::try_from_iter([("", column as _)])?)?);
        }
        Ok(spilled)
    }

    pub(crate) fn get(&self, spill_file: &mut SpillFile) -> Result<Chunk> {
        let mut chunk = Chunk { batch: spill_file.get(self.rows)?, ..self.chunk.clone() };
        if let Some((origins, offset)) = chunk.origins.as_mut().zip(self.origins) {
            *origins = Origins::from_batch(&origins.sources, &spill_file.get(offset)?);
        }
        if let Some(offset) = self.faults {
            let json = spill_file.get(offset)?;
            let later: Vec<SpilledFault> =
                serde_json::from_slice(json.column(0).as_binary::<i64>().value(0))
                    .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
            chunk.faults.extend(later.into_iter().map(|fault| self.restore(fault)));
        }
        Ok(chunk)
    }

    fn shrink(&mut self, Fault { record, stage, error, raw, .. }: Fault) -> SpilledFault {
        let known = self.stages.iter().position(|known| *known == stage);
        let stage = known.unwrap_or_else(|| {
            self.stages.push(stage);
            self.stages.len() - 1
        });
        SpilledFault { record, stage, error, raw }
    }

    fn restore(&self, SpilledFault { record, stage, error, raw }: SpilledFault) -> Fault {
        Fault { record, stage: self.stages[stage], error, raw, fatal: false }
    }
}
