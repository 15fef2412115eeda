//! Batches in memory as a source, which several threads can scan.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_expr::convert::Target;
use tamis_run::{Reader, Result, Run, Source, Table, in_slices};
use tamis_scan::TextOptions;

use crate::columnar::{self, Batches, ColumnarFile, ColumnarInput};

const PART_ROWS: usize = 1 << 17;

/// Of the options it takes `schema` and `cast_options`.
pub struct TableSource {
    name: Arc<str>,
    slices: Arc<Slices>,
    options: TextOptions,
}

struct Slices {
    schema: SchemaRef,
    /// Consecutive batches, about one job for a worker in each part.
    parts: Vec<Vec<RecordBatch>>,
}

impl TableSource {
    pub fn new(
        name: impl Into<Arc<str>>,
        Table { schema, batches }: Table,
        options: TextOptions,
    ) -> Self {
        let (mut parts, mut rows) = (vec![Vec::new()], 0);
        for slice in batches.into_iter().flat_map(|batch| in_slices(batch, PART_ROWS)) {
            if rows >= PART_ROWS {
                rows = 0;
                parts.push(Vec::new());
            }
            rows += slice.num_rows();
            parts.last_mut().expect("one part").push(slice);
        }
        Self { name: name.into(), slices: Arc::new(Slices { schema, parts }), options }
    }
}

impl Source for TableSource {
    fn describe(&self) -> String {
        self.name.to_string()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.options.declared_schema()
    }

    fn rows_in_memory(&self) -> Option<u64> {
        // A declared type can make a row fail.
        self.declared_schema().is_none().then(|| ColumnarFile::parts(&*self.slices).iter().sum())
    }

    fn open(&self, _: &Run) -> Result<Arc<dyn Reader>> {
        let files = vec![(Arc::clone(&self.name), Arc::clone(&self.slices) as _)];
        let name = Arc::clone(&self.name);
        let explanation = "Arrow, in memory";
        let input = ColumnarInput { name, explanation, files, ..ColumnarInput::default() };
        columnar::reader(input, &self.options)
    }
}

impl ColumnarFile for Slices {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn parts(&self) -> Vec<u64> {
        self.parts
            .iter()
            .map(|slices| slices.iter().map(|slice| slice.num_rows() as u64).sum())
            .collect()
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let slices: Vec<_> =
            self.parts[part].iter().map(|slice| Ok(slice.project(columns)?)).collect();
        Ok(Box::new(slices.into_iter()))
    }
}
