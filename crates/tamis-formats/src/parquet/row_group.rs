//! Decodes some rows of some columns of one row group.

use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::ProjectionMask;
use ::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use ::parquet::column::page::PageReader;
use ::parquet::file::metadata::ColumnChunkMetaData;
use ::parquet::file::serialized_reader::SerializedPageReader;
use tamis_io::Stored;
use tamis_run::Result;
use tamis_run::sizes::BATCH_BYTES;

use super::{FileBytes, damaged};
use crate::columnar::Batches;

const BATCH_ROWS: usize = 32_768;

/// Less than this is not worth a job of its own.
const LEAST_PIECE_BYTES: usize = 2 << 20;
/// A piece is at least this many times the work that it has to repeat.
const PIECE_TO_REPEATED: usize = 3;
/// Passing over a page takes about as long as decoding this much.
const SKIPPED_PAGE_BYTES: usize = 1024;

/// A row group whose bytes are at hand, or on their way.
pub(super) struct RowGroup {
    metadata: ArrowReaderMetadata,
    index: usize,
    bytes: FileBytes,
    batch_rows: usize,
}

impl RowGroup {
    /// Starts to fetch the columns, which any number of decoders then share.
    pub(super) fn open(
        stored: &dyn Stored,
        metadata: ArrowReaderMetadata,
        index: usize,
        columns: &[usize],
    ) -> Result<Self> {
        let chunks = chunks_of(&metadata, index, columns);
        let ranges: Vec<Range<u64>> = chunks
            .iter()
            .map(|chunk| {
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                start as u64..start.saturating_add(chunk.compressed_size()) as u64
            })
            .collect();
        let batch_rows = rows_in_a_batch(&chunks, rows_in(&metadata, index));
        let bytes = FileBytes::of(stored.open_ranges(&ranges)?)?;
        Ok(Self { metadata, index, bytes, batch_rows })
    }

    pub(super) fn rows(&self) -> usize {
        rows_in(&self.metadata, self.index)
    }

    /// About how many bytes a row has in each leaf of these columns.
    pub(super) fn mean_width(&self, columns: &[usize]) -> usize {
        let chunks = chunks_of(&self.metadata, self.index, columns);
        decoded_bytes(&chunks) / chunks.len().max(1) / self.rows().max(1)
    }

    /// The ranges are in order. A page that holds none of their rows is not even decompressed.
    pub(super) fn decode(&self, columns: &[usize], ranges: &[Range<usize>]) -> Result<Batches> {
        let projection =
            ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.metadata.clone(),
        )
        .with_projection(projection)
        .with_row_groups(vec![self.index])
        .with_batch_size(self.batch_rows);
        let is_whole = matches!(ranges, [only] if only.len() == self.rows());
        if !is_whole {
            // A damaged file may have more values than it has rows.
            let rows = ranges.last().map_or(0, |last| last.end).max(self.rows());
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges(
                    ranges.iter().cloned(),
                    rows,
                ))
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        Ok(Box::new(builder.build().map_err(damaged)?.map(|batch| batch.map_err(damaged))))
    }
}

/// See [`crate::columnar::ColumnarFile::piece_rows`]. Each piece decodes the dictionaries again,
/// and the page in which it starts, so few and large pages leave a row group whole.
pub(super) fn piece_rows(
    stored: &dyn Stored,
    metadata: &ArrowReaderMetadata,
    index: usize,
    columns: &[usize],
    pieces: usize,
    most_bytes: usize,
) -> Option<u64> {
    let (chunks, rows) = (chunks_of(metadata, index, columns), rows_in(metadata, index));
    let bytes = decoded_bytes(&chunks);
    let wanted = pieces.max(bytes.div_ceil(most_bytes)).min(bytes / LEAST_PIECE_BYTES);
    // Only decoding a list's pages is sure to tell how many rows they have.
    if wanted < 2 || chunks.iter().any(|chunk| chunk.column_descr().max_rep_level() > 0) {
        return None;
    }
    // Whatever fails here fails again when the row group is decoded.
    let file = Arc::new(stored.open().and_then(FileBytes::of).ok()?);
    let mut repeated = 1usize;
    for chunk in &chunks {
        repeated = repeated.saturating_add(repeated_bytes(&file, chunk, rows)?);
    }
    let pieces = wanted.min(bytes / repeated / PIECE_TO_REPEATED);
    if pieces < 2 {
        return None;
    }
    // With whole batches, a sum of floats is rounded alike however many threads there are.
    let piece_rows = rows.div_ceil(pieces).next_multiple_of(rows_in_a_batch(&chunks, rows));
    (piece_rows < rows).then_some(piece_rows as u64)
}

/// About how much of a column is decoded once more for each piece.
fn repeated_bytes(
    file: &Arc<FileBytes>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> Option<usize> {
    let mut reader = SerializedPageReader::new(Arc::clone(file), chunk, rows, None).ok()?;
    let mut pages = 0usize;
    while let Some(page) = reader.peek_next_page().ok()? {
        pages += usize::from(!page.is_dict);
        reader.skip_next_page().ok()?;
    }
    let dictionary = chunk
        .dictionary_page_offset()
        .map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
    let page = size(chunk.uncompressed_size()) / pages.max(1);
    Some(size(dictionary).saturating_add(page).saturating_add(pages * SKIPPED_PAGE_BYTES))
}

fn rows_in(metadata: &ArrowReaderMetadata, index: usize) -> usize {
    size(metadata.metadata().row_group(index).num_rows())
}

/// The chunks of all the leaves of these columns.
fn chunks_of<'a>(
    metadata: &'a ArrowReaderMetadata,
    index: usize,
    columns: &[usize],
) -> Vec<&'a ColumnChunkMetaData> {
    let leaves = metadata.parquet_schema();
    let chunks = metadata.metadata().row_group(index).columns().iter().enumerate();
    chunks
        .filter(|(leaf, _)| columns.contains(&leaves.get_column_root_idx(*leaf)))
        .map(|(_, chunk)| chunk)
        .collect()
}

fn rows_in_a_batch(chunks: &[&ColumnChunkMetaData], rows: usize) -> usize {
    let row_bytes = decoded_bytes(chunks) / rows.max(1);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS)
}

/// About how much the columns take in memory. Text that is spelled out of a dictionary takes more
/// than its pages do, which not every writer notes.
fn decoded_bytes(chunks: &[&ColumnChunkMetaData]) -> usize {
    let each = chunks.iter().map(|chunk| {
        let text = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
        size(chunk.uncompressed_size().max(text).max(chunk.num_values().saturating_mul(4)))
    });
    each.fold(0, usize::saturating_add)
}

/// A footer's numbers have a sign, and in a damaged one they may use it.
fn size(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}
