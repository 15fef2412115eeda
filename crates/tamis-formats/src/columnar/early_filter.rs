//! The filters at the start of a scan's program, which a file may apply while it decodes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use foldhash::HashSet;
use tamis_plan::{Action, Program, Step};
use tamis_run::schemas::widen_for_program;
use tamis_run::{Chunk, Result, Scan};

use super::{ColumnarReader, may_stop_early};

/// The places of those rows of a batch that pass, in order.
pub type Passing = Box<dyn Fn(&RecordBatch) -> Result<Vec<u32>> + Send>;

/// A row that does not pass it has no effect on the scan, other than being counted. The program
/// still applies its filters to the rows that it is given.
pub struct EarlyFilter {
    /// The file's columns that `passing` reads.
    pub columns: Vec<usize>,
    pub passing: Passing,
}

impl ColumnarReader {
    /// None unless the program starts with filters that read only the file's own columns.
    pub(super) fn early_filter(&self, file: usize, scan: &Scan) -> Option<EarlyFilter> {
        if may_stop_early(scan) || self.files[file].1.is_in_memory() {
            return None;
        }
        let program = leading_filters(&scan.program)?;
        let tested = Arc::new(self.layout.schema.project(&program.columns()).ok()?);
        let columns = self.own_columns(file, &tested);
        let reads_folder =
            tested.fields().iter().any(|field| self.partition(field.name()).is_some());
        if columns.is_empty() || columns.len() < tested.fields().len() || reads_folder {
            return None;
        }
        let name = Arc::clone(&self.files[file].0);
        let scan = Scan { program: Arc::new(program), combining: None, ..scan.clone() };
        let passing = move |batch: &RecordBatch| -> Result<Vec<u32>> {
            let chunk = Chunk::numbered(widen_for_program(batch, &tested)?, &name, 0, 0);
            let origins = scan.apply_to(chunk)?.origins.expect("the rows are numbered");
            Ok(origins.records.values().iter().map(|record| *record as u32).collect())
        };
        Some(EarlyFilter { columns, passing: Box::new(passing) })
    }
}

/// The program up to the last filter that comes before anything can fail. It gives no columns.
fn leading_filters(program: &Program) -> Option<Program> {
    let safe = program.steps.iter().take_while(|step| match &step.action {
        Action::Compute { expr, .. } | Action::Filter(expr) => !expr.can_fail(),
        _ => false,
    });
    let safe = &program.steps[..safe.count()];
    let last = safe.iter().rposition(|step| matches!(step.action, Action::Filter(_)))?;
    let steps: Vec<Step> = safe[..=last].to_vec();
    let read: HashSet<usize> = steps.iter().flat_map(|step| step.action.reads()).collect();
    let inputs = program.inputs.iter().filter(|input| read.contains(&input.slot));
    Some(Program {
        inputs: inputs.cloned().collect(),
        steps,
        outputs: Vec::new(),
        schema: Arc::new(Schema::empty()),
        ..program.clone()
    })
}
