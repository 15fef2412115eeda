//! A `schema=` of flat types fixes the result's schema, so that its rows need not wait for a survey.

use arrow::array::RecordBatch;
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::Target;
use tamis_plan::{Stage, bind};

use crate::planner::{Planner, ScanRequest};
use crate::{Column, Error, ErrorKind, Extent, Interruption, Knowledge, Result};

impl Planner {
    /// Whether the sample and `schema=` agree on flat columns. A name that the sample lacks may be a
    /// slip, which only the whole input can show.
    pub(crate) fn schema_is_declared(&self) -> Result<bool> {
        let Some(Stage::Conform(declared)) = self.stages.first() else { return Ok(false) };
        let is_flat = |target: &Target| matches!(target, Target::Exact(to) if !to.is_nested());
        if !declared.iter().all(|(_, target)| is_flat(target)) {
            return Ok(false);
        }
        let sample = self.learn(&Knowledge::default(), Extent::Sample)?;
        if sample.is_complete() {
            return Ok(false);
        }
        let Ok(layout) = self.reader.layout(&sample) else { return Ok(false) };
        let Ok((_, probes)) = bind(&self.stages, &layout, &[]) else { return Ok(false) };
        let is_flat_in_sample = |name: &str| {
            layout.schema.field_with_name(name).is_ok_and(|field| !field.data_type().is_nested())
        };
        Ok(declared.iter().all(|(name, _)| is_flat_in_sample(name))
            && !probes.iter().any(|probe| probe.question.shapes_type()))
    }

    /// Fails unless the first `records`, which were given out as `guess` reads them, have the same
    /// declared values as `whole` reads them. They do not if, say, an element repeats further on, so
    /// that its column is of lists.
    pub(crate) fn verify(&self, guess: &Knowledge, whole: &Knowledge, records: u64) -> Result<()> {
        let mut given = self.declared_rows(guess, records)?;
        let mut right = self.declared_rows(whole, records)?;
        loop {
            let rows = given.waiting()?.min(right.waiting()?);
            if rows == 0 {
                let have_ended = given.waiting()? == right.waiting()?;
                return if have_ended { Ok(()) } else { Err(self.read_otherwise(None)) };
            }
            let (given, right) = (given.take(rows), right.take(rows));
            if let Some(at) =
                (0..given.num_columns()).find(|at| given.column(*at) != right.column(*at))
            {
                return Err(self.read_otherwise(Some(given.schema_ref().field(at).name())));
            }
        }
    }

    fn declared_rows(&self, knowledge: &Knowledge, records: u64) -> Result<Rows> {
        let bound = self.bind(&self.stages[..1], knowledge.clone(), Some(records))?;
        let chunks =
            self.start(&bound, ScanRequest { is_probe: true, ..ScanRequest::default() })?;
        let batches =
            chunks.map(|chunk| chunk.map(|chunk| chunk.batch).map_err(Interruption::into_error));
        Ok(Rows { batches: Box::new(batches), batch: RecordBatch::new_empty(bound.schema()) })
    }

    fn read_otherwise(&self, column: Option<&str>) -> Error {
        let named = column.map_or("a declared column".to_owned(), |name| format!("{name:?}"));
        let message = format!(
            "further on, {named} repeats, has members or holds another kind of value, which changes \
             the rows that have already been given"
        );
        let mut error = Error::new(ErrorKind::Cast, message).hint(phrase![
            "give it a list or struct type in ",
            Remedy::option("schema"),
            ", or leave that option out, so that the whole input is looked at first"
        ]);
        error.column = column.map(|name| Column::Name(name.to_owned()));
        error.in_file(self.reader.name())
    }
}

/// Rows that can be taken in any number, wherever their batches end.
struct Rows {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    batch: RecordBatch,
}

impl Rows {
    /// How many can be taken at once, which is none only at the end.
    fn waiting(&mut self) -> Result<usize> {
        while self.batch.num_rows() == 0
            && let Some(batch) = self.batches.next()
        {
            self.batch = batch?;
        }
        Ok(self.batch.num_rows())
    }

    fn take(&mut self, rows: usize) -> RecordBatch {
        let taken = self.batch.slice(0, rows);
        self.batch = self.batch.slice(rows, self.batch.num_rows() - rows);
        taken
    }
}
