//! Batches in memory as a source, which several threads can scan.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tamis_expr::convert::Target;
use tamis_run::{Reader, Result, Run, Source, Table};
use tamis_scan::TextOptions;

use crate::columnar::{self, Batches, ColumnarFile};

/// Slices short enough for a program's steps to find them in cache.
const SLICE_ROWS: usize = 16_384;
const SLICES_A_PART: usize = 8;

/// Of the options it takes `schema` and `cast_options`.
pub struct TableSource {
    name: Arc<str>,
    slices: Arc<Slices>,
    options: TextOptions,
}

struct Slices(Table);

impl TableSource {
    pub fn new(
        name: impl Into<Arc<str>>,
        Table { schema, batches }: Table,
        options: TextOptions,
    ) -> Self {
        let slices = batches.iter().flat_map(|batch| {
            let starts = (0..batch.num_rows()).step_by(SLICE_ROWS);
            starts.map(|start| batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start)))
        });
        Self {
            name: name.into(),
            slices: Arc::new(Slices(Table { schema, batches: slices.collect() })),
            options,
        }
    }
}

impl Source for TableSource {
    fn describe(&self) -> String {
        self.name.to_string()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.options.declared_schema()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        let files = vec![(Arc::clone(&self.name), Arc::clone(&self.slices) as _)];
        columnar::reader(Arc::clone(&self.name), "Arrow, in memory", files, &self.options, run)
    }
}

impl ColumnarFile for Slices {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    fn parts(&self) -> Vec<u64> {
        let parts = self.0.batches.chunks(SLICES_A_PART);
        let rows = parts.map(|slices| slices.iter().map(|slice| slice.num_rows() as u64).sum());
        rows.chain(self.0.batches.is_empty().then_some(0)).collect()
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let slices = self.0.batches.iter().skip(part * SLICES_A_PART).take(SLICES_A_PART);
        let slices: Vec<_> = slices.map(|slice| Ok(slice.project(columns)?)).collect();
        Ok(Box::new(slices.into_iter()))
    }
}
