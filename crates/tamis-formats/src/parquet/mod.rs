//! Parquet, with columns, row-group statistics and selective filters pushed down.

mod checksums;
mod dataset;
mod filtered;
mod footers;
mod int96;
mod nulls;
mod row_group;
mod types;
mod writer;

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use ::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use ::parquet::basic::{Encoding, Type as PhysicalType};
use ::parquet::errors::ParquetError;
use ::parquet::file::reader::{ChunkReader, Length};
use arrow::array::{Array, Scalar};
use arrow::compute::cast;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use tamis_expr::Function;
use tamis_io::{FileId, ReadAt, Sequential, Stored};
use tamis_plan::Condition;
use tamis_run::{Error, Result};

use crate::columnar::{
    Batches, ColumnarFile, ColumnarFormat, ColumnarSource, Decoding, EarlyFilter,
};
pub use dataset::{DatasetMode, DatasetSink};
pub use nulls::has_nulls;
use row_group::RowGroup;
pub use writer::ParquetSink;

pub type ParquetSource = ColumnarSource<Parquet>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Parquet;

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::parse(format!("cannot read it as Parquet: {error}"))
}

impl ColumnarFormat for Parquet {
    fn names(&self) -> (&'static str, &'static str) {
        ("ParquetSource", "Parquet")
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::PARQUET
    }

    fn open(&self, stored: &Arc<dyn Stored>) -> Result<Arc<dyn ColumnarFile>> {
        let metadata = cached_footer(stored)?;
        Ok(Arc::new(ParquetFile { stored: Arc::clone(stored), metadata }))
    }
}

/// Whether it is a file on a disk, where one more read costs next to nothing.
fn is_local(stored: &dyn Stored) -> bool {
    matches!(stored.id(), Some(FileId::Inode { .. } | FileId::Path(_)))
}

fn cached_footer(stored: &Arc<dyn Stored>) -> Result<ArrowReaderMetadata> {
    footers::cached(&**stored, || {
        with_exact_timestamps(footer_of(stored)?, &**stored).map_err(damaged)
    })
}

fn footer_of(stored: &Arc<dyn Stored>) -> Result<ArrowReaderMetadata> {
    // One request then brings the whole of most footers.
    let tail = stored.len().map(|len| len.saturating_sub(128 << 10)..len);
    let bytes = FileBytes::of(stored.open_ranges(tail.as_slice())?)?;
    ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).map_err(damaged)
}

fn with_exact_timestamps(
    metadata: ArrowReaderMetadata,
    stored: &dyn Stored,
) -> Result<ArrowReaderMetadata, ParquetError> {
    let open =
        || stored.open().and_then(FileBytes::of).map_err(|e| ParquetError::External(e.into()));
    let Some(unit) = int96::unit(metadata.metadata(), open)? else { return Ok(metadata) };
    let fields = types::with_int96_as(unit, metadata.schema().fields(), metadata.parquet_schema());
    let schema = Schema::new_with_metadata(fields, metadata.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options)
}

struct ParquetFile {
    stored: Arc<dyn Stored>,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    fn row_group(&self, part: usize, columns: &[usize]) -> Result<RowGroup> {
        let metadata = self.with_text_types(part, columns).unwrap_or_else(|| self.metadata.clone());
        RowGroup::open(&*self.stored, metadata, part, columns)
    }

    /// Metadata by which text needs no cast, and is read as a dictionary if it is all in one.
    fn with_text_types(&self, part: usize, columns: &[usize]) -> Option<ArrowReaderMetadata> {
        let (leaves, mut fields) =
            (self.metadata.parquet_schema(), self.metadata.schema().fields().to_vec());
        for (leaf, chunk) in self.metadata.metadata().row_group(part).columns().iter().enumerate() {
            let root = leaves.get_column_root_idx(leaf);
            if !fields[root].data_type().is_string() || !columns.contains(&root) {
                continue;
            }
            let is_coded = match chunk.page_encoding_stats_mask() {
                Some(pages) => {
                    pages.is_only(Encoding::RLE_DICTIONARY)
                        || pages.is_only(Encoding::PLAIN_DICTIONARY)
                }
                // Outside a dictionary, each value takes four bytes for its length alone.
                None => {
                    chunk.dictionary_page_offset().is_some()
                        && chunk.uncompressed_size() / 4 < chunk.num_values()
                }
            };
            let coded = || DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            let read = if is_coded { coded() } else { DataType::Utf8 };
            fields[root] = Arc::new(Field::clone(&fields[root]).with_data_type(read));
        }
        let schema = Schema::new(fields);
        let options = (schema.fields() != self.metadata.schema().fields())
            .then(|| ArrowReaderOptions::new().with_schema(Arc::new(schema)))?;
        ArrowReaderMetadata::try_new(Arc::clone(self.metadata.metadata()), options).ok()
    }
}

impl ColumnarFile for ParquetFile {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.metadata.schema())
    }

    fn parts(&self) -> Vec<u64> {
        let rows: Vec<_> = self
            .metadata
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as u64)
            .collect();
        if rows.is_empty() { vec![0] } else { rows }
    }

    fn may_pass(
        &self,
        part: usize,
        column: &str,
        Condition { function, value, .. }: &Condition,
    ) -> bool {
        let rules_out = || {
            let statistics = StatisticsConverter::try_new(
                column,
                self.metadata.schema(),
                self.metadata.parquet_schema(),
            )
            .ok()?;
            let (group, value) = (self.metadata.metadata().row_groups().get(part)?, value.array());
            // Old writers ordered bytes and unsigned numbers as if they had a sign.
            let chunk = group.column(statistics.parquet_column_index()?);
            let is_plain_number = !matches!(
                chunk.column_type(),
                PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY
            ) && chunk.column_descr().sort_order().is_signed();
            if chunk.statistics()?.is_min_max_deprecated() && !is_plain_number {
                return None;
            }
            let bound = |bounds: std::result::Result<_, _>| {
                cast(&bounds.ok().map(|b: arrow::array::ArrayRef| b)?, value.data_type())
                    .ok()
                    .filter(|b| b.is_valid(0))
            };
            let (least, most) = (
                bound(statistics.row_group_mins([group]))?,
                bound(statistics.row_group_maxes([group]))?,
            );
            // Arrow would order NaN and the two zeros, which a comparison does not.
            let is_odd = |array: &dyn Array| {
                matches!(tamis_expr::render::value_text(array, 0).as_str(), "NaN" | "-0.0" | "0.0")
            };
            if [&least, &most, value]
                .iter()
                .any(|array| array.data_type().is_floating() && is_odd(array))
            {
                return None;
            }
            let value = Scalar::new(value);
            let holds = |result: std::result::Result<arrow::array::BooleanArray, _>| {
                result.is_ok_and(|result| result.value(0))
            };
            Some(match function {
                Function::Less => holds(cmp::gt_eq(&least, &value)),
                Function::LessOrEqual => holds(cmp::gt(&least, &value)),
                Function::Greater => holds(cmp::lt_eq(&most, &value)),
                Function::GreaterOrEqual => holds(cmp::lt(&most, &value)),
                _ => holds(cmp::gt(&least, &value)) || holds(cmp::lt(&most, &value)),
            })
        };
        rules_out() != Some(true)
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let group = self.row_group(part, columns)?;
        let rows = 0..group.rows();
        group.decode(columns, std::slice::from_ref(&rows))
    }

    fn piece_rows(
        &self,
        part: usize,
        columns: &[usize],
        pieces: usize,
        most_bytes: usize,
    ) -> Option<u64> {
        // Each piece of a remote row group would fetch all of it.
        if !is_local(&*self.stored) {
            return None;
        }
        row_group::piece_rows(&*self.stored, &self.metadata, part, columns, pieces, most_bytes)
    }

    fn read_rows(
        &self,
        part: usize,
        columns: &[usize],
        rows: Range<u64>,
        filter: Option<EarlyFilter>,
    ) -> Result<Decoding> {
        let (group, columns) = (self.row_group(part, columns)?, columns.to_vec());
        let rows = rows.start as usize..group.rows().min(rows.end as usize);
        Ok(Box::new(move || filtered::decode(&group, &columns, rows, filter)))
    }
}

/// A file's bytes, as the parquet crate reads them.
#[derive(Clone)]
struct FileBytes {
    bytes: Arc<dyn ReadAt>,
    len: u64,
}

impl FileBytes {
    fn of(bytes: Arc<dyn ReadAt>) -> Result<Self> {
        let len = std::io::Seek::seek(
            &mut Sequential { bytes: Arc::clone(&bytes), offset: 0 },
            std::io::SeekFrom::End(0),
        )?;
        Ok(Self { bytes, len })
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<Sequential>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, Sequential { bytes: Arc::clone(&self.bytes), offset }))
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes, ParquetError> {
        if offset.saturating_add(len as u64) > self.len {
            return Err(ParquetError::EOF("the file is truncated".to_owned()));
        }
        let mut bytes = vec![0; len];
        self.bytes
            .read_at(offset, &mut bytes)
            .map_err(|error| ParquetError::External(error.into()))?;
        Ok(bytes.into())
    }
}
