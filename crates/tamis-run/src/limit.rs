//! How far into its input a pipeline with a limit reads, which is how far it has to be surveyed.

use tamis_plan::Stage;

use crate::planner::{Planner, ScanRequest};
use crate::{ErrorKind, Extent, Knowledge, Result, Tracking};

const FIRST_TRIAL: u64 = 1024;

impl Planner {
    /// How many records it takes to fill the first limit; None if all may be needed.
    pub(crate) fn needed_records(&self) -> Result<Option<u64>> {
        let limit = self.stages.iter().enumerate().find_map(|(at, stage)| match stage {
            Stage::Limit { rows, offset } => Some((at, rows.saturating_add(*offset).max(1))),
            _ => None,
        });
        // A part has the schema of the whole, and its records do not count from its own start.
        let Some((at, rows)) = limit.filter(|_| !self.reader.is_part()) else { return Ok(None) };
        let before = &self.stages[..at];
        if before.iter().any(|stage| matches!(stage, Stage::FilterWith(_))) {
            return Ok(None);
        }
        let filters = |stage: &Stage| matches!(stage, Stage::Filter(..) | Stage::FilterField(..));
        let may_lose_rows =
            before.iter().any(filters) || self.run.is_rejecting() || self.reader.is_one_pass();
        if !may_lose_rows {
            return Ok(Some(rows));
        }
        match self.records_giving(rows, before) {
            Err(error) if matches!(error.kind, ErrorKind::Plan | ErrorKind::Outgrown) => Ok(None),
            other => other,
        }
    }

    /// Only running the stages can tell, so they are tried on ever more of the input.
    fn records_giving(&self, rows: u64, stages: &[Stage]) -> Result<Option<u64>> {
        let nothing = Knowledge::default();
        if self.learn(&nothing, Extent::Sample)?.is_complete() {
            return Ok(None);
        }
        let trial = [stages, &[Stage::Limit { rows, offset: 0 }]].concat();
        let more = |records: &u64| records.checked_mul(8);
        for records in std::iter::successors(Some(rows.max(FIRST_TRIAL)), more) {
            let knowledge = self.learn(&nothing, Extent::Records(records))?;
            let bound = self.bind(&trial, knowledge, Some(records))?;
            let pass =
                ScanRequest { is_probe: true, tracking: Tracking::Lines, ..ScanRequest::default() };
            let (mut found, mut read) = (0, 0);
            for chunk in self.start(&bound, pass)?.map_while(Result::ok) {
                found += chunk.batch.num_rows() as u64;
                read += chunk.counts.records;
            }
            self.run.check()?;
            if found == rows || read < records {
                return Ok((found == rows).then_some(read));
            }
        }
        Ok(None)
    }
}
