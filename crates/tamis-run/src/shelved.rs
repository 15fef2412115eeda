//! A chunk whose rows and rejects wait in a temporary file.

use std::sync::Arc;

use arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use serde::{Deserialize, Serialize};

use crate::shelf::Shelf;
use crate::sizes::bytes_in;
use crate::{Additions, Chunk, Error, ErrorKind, Fault, Origins, Result};

/// About how much memory a fault takes without its record. Messages quote only excerpts.
const FAULT_BYTES: usize = 768;

/// About how much memory a chunk takes.
pub(crate) fn bytes_held(chunk: &Chunk) -> usize {
    let of_fault = |fault: &Fault| FAULT_BYTES + fault.raw.len();
    let origins = chunk.origins.as_ref().map_or(0, |origins| bytes_in(&origins.to_batch()));
    chunk.batch.get_array_memory_size() + origins + chunk.faults.iter().map(of_fault).sum::<usize>()
}

pub(crate) struct Shelved {
    /// Without its rows, and with only its first fault, whose cause an error may yet need.
    chunk: Chunk,
    /// Places on the shelf.
    rows: u64,
    origins: Option<u64>,
    faults: Option<u64>,
    /// What the faults on the shelf refer to by number.
    stages: Vec<&'static str>,
}

#[derive(Serialize, Deserialize)]
struct ShelvedFault {
    record: u64,
    stage: usize,
    error: Error,
    raw: String,
}

impl Shelved {
    pub(crate) fn put(mut chunk: Chunk, shelf: &mut Shelf) -> Result<Self> {
        let origins = chunk.origins.as_ref().map(|origins| shelf.put(&origins.to_batch()));
        let (origins, rows) = (origins.transpose()?, shelf.put(&chunk.batch)?);
        // A slice would keep the buffers alive.
        chunk.take(&Vec::<u32>::new().into());
        chunk.additions = Additions::default();
        let mut shelved = Self { chunk, rows, origins, faults: None, stages: Vec::new() };
        let faults = &mut shelved.chunk.faults;
        if faults.len() > 1 && !faults.iter().any(|fault| fault.fatal) {
            let later = faults.split_off(1);
            faults.shrink_to_fit();
            let later: Vec<_> = later.into_iter().map(|fault| shelved.shrink(fault)).collect();
            let json = serde_json::to_vec(&later).expect("plain data");
            let column = Arc::new(LargeBinaryArray::from_vec(vec![&json]));
            shelved.faults = Some(shelf.put(&RecordBatch::try_from_iter([("", column as _)])?)?);
        }
        Ok(shelved)
    }

    pub(crate) fn get(&self, shelf: &mut Shelf) -> Result<Chunk> {
        let mut chunk = Chunk { batch: shelf.get(self.rows)?, ..self.chunk.clone() };
        if let Some((origins, place)) = chunk.origins.as_mut().zip(self.origins) {
            *origins = Origins::from_batch(&origins.source, &shelf.get(place)?);
        }
        if let Some(place) = self.faults {
            let json = shelf.get(place)?;
            let later: Vec<ShelvedFault> =
                serde_json::from_slice(json.column(0).as_binary::<i64>().value(0))
                    .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
            chunk.faults.extend(later.into_iter().map(|fault| self.restore(fault)));
        }
        Ok(chunk)
    }

    fn shrink(&mut self, Fault { record, stage, error, raw, .. }: Fault) -> ShelvedFault {
        let known = self.stages.iter().position(|known| *known == stage);
        let stage = known.unwrap_or_else(|| {
            self.stages.push(stage);
            self.stages.len() - 1
        });
        ShelvedFault { record, stage, error, raw }
    }

    fn restore(&self, ShelvedFault { record, stage, error, raw }: ShelvedFault) -> Fault {
        Fault { record, stage: self.stages[stage], error, raw, fatal: false }
    }
}
